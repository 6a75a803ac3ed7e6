//! Shapes that strain the passes that make a module fit a back end.

use super::{COMPUTE, FRAGMENT, Template};
use crate::SCALAR;

pub(super) const TEMPLATES: &[Template] = &[
    // Local arrays with computed indices.
    Template {
        name: "scratch",
        options: SCALAR,
        body: "
            | var @local?: array<u32, 32>
            | %local? = deref.var @local?
            | %to? = deref.array %local?, %x~
            | store %to?, ?
            | %at? = deref.array %local?, %x0
            | %x? = load %at?
            store %word, %x&",
        ..COMPUTE
    },
    // Neighbouring loads and then neighbouring stores, with nothing to end a run.
    Template {
        name: "accesses",
        options: SCALAR,
        body: "
            | %i? = iadd %x0, ?
            | %from? = deref.array %floats, %i?
            | %f? = load %from?

            | %to? = deref.array %words, %i?
            | %bits?: u32 = bitcast %f?
            | store %to?, %bits?",
        ..COMPUTE
    },
    // Divisions, powers and 64-bit arithmetic, which the target lacks.
    Template {
        name: "expansion",
        options: SCALAR,
        declarations: "capability Int64",
        body: "
            %l0: u64 = uconvert %x0
            | %x? = umod %x0, %x~
            | %w?: u64 = uconvert %x?
            | %m? = imul %l~, %w?
            | %l? = ushr %m?, %x0
            | %g? = pow %f~, %f0
            | %f? = fdiv %g?, %f~
            %x: u32 = uconvert %l&
            store %word, %x
            store %float, %f&",
        ..COMPUTE
    },
    // Atomics at uniform addresses, and scans.
    Template {
        name: "subgroups",
        options: "--target scalar --passes lower-subgroup-ops",
        declarations: "capability GroupNonUniformArithmetic",
        body: "
            | %at? = deref.array %words, ?
            | %old? = atomic.iadd %at?, %x~ [scope(device)]
            | %a? = imul %old?, %old?
            | %b? = ixor %a?, %x0
            | %c? = ushr %b?, 1
            | %x?: u32 = subgroup.umax.inclusive %c?
            store %word, %x&",
        ..COMPUTE
    },
    // Loads and sums of cooperative matrices.
    Template {
        name: "matrices",
        options: SCALAR,
        declarations: r#"
            memory_model vulkan
            capability VulkanMemoryModel
            capability CooperativeMatrixKHR
            extension "SPV_KHR_cooperative_matrix"
            alias $Sum = opaque<"spv.TypeCooperativeMatrixKHR"(type(f32), value(3), value(4), value(4), value(2)), element(f32)>
            intrinsic #spv.CooperativeMatrixLoadKHR(_, _, _, 0) [convergent, side_effect, pointers(read|address)]
            intrinsic #spv.FAdd(_, _) [convergent]
            intrinsic #spv.CooperativeMatrixStoreKHR(_, _, _, _, 0) [convergent, pointers(write|address)]"#,
        body: "
            %m0: $Sum = #spv.CooperativeMatrixLoadKHR(%float, 0, 4)
            | %at? = deref.array %floats, ?
            | %term?: $Sum = #spv.CooperativeMatrixLoadKHR(%at?, 0, 4)
            | %m?: $Sum = #spv.FAdd(%m~, %term?)
            #spv.CooperativeMatrixStoreKHR(%float, %m&, 0, 4)",
        ..COMPUTE
    },
    // Combined image-samplers, each with a projected sample.
    Template {
        name: "textures",
        options: "--target scalar --split-samplers --lower-textures projection,fetch-offsets",
        declarations: "| var @texture?: uniform sampled<image<f32, d2>> [binding(0, ?)]",
        body: "
            | %texture? = deref.var @texture?
            | %both? = load %texture?
            | %at? = shuffle %v~, %v~ [lanes(0, 1, 2)]
            | %v?: vec4<f32> = image.sample %both?, %at? [project]",
        ..FRAGMENT
    },
    // Samples whose descriptors vary.
    Template {
        name: "waterfalls",
        options: SCALAR,
        declarations: "
            capability ShaderNonUniform
            capability SampledImageArrayNonUniformIndexing
            var @textures: uniform array<sampled<image<f32, d2>>, 64> [binding(0, 0)]",
        body: "
            %textures = deref.var @textures
            | %x? = iadd %x0, ? [non_uniform]
            | %texture? = deref.array %textures, %x?
            | %both? = load %texture?
            | %at? = shuffle %v~, %v~ [lanes(0, 1)]
            | %v?: vec4<f32> = image.sample %both?, %at?, 0.0 [options(lod), non_uniform]",
        ..FRAGMENT
    },
    // Writes that a demoted invocation must skip, since derivatives follow them.
    Template {
        name: "demotion",
        options: "--target scalar --passes demote-to-discard",
        declarations: "
            capability DemoteToHelperInvocation
            struct $Words block { words: array<u32, stride(4)> [offset(0)] }
            var @words: ssbo $Words [binding(0, 0)]",
        body: "
            %block = deref.var @words
            %words = deref.struct %block, 0
            | %hidden? = ieq %x0, ?
            | if %hidden? { demote }
            | %at? = deref.array %words, ?
            | %old? = atomic.iadd %at?, %x0 [scope(device)]
            | %v? = derivative.fine_x %v~",
        ..FRAGMENT
    },
    // One web of relaxed vectors, whose lanes pair up.
    Template {
        name: "precision",
        options: "--target scalar --passes narrow-relaxed,fold-conversions,pair-operations",
        body: "
            | %product? = fmul %v~, %v0 [relaxed]
            | %turned? = shuffle %product?, %product? [lanes(1, 0, 3, 2)]
            | %v? = fmax %turned?, %v~ [relaxed]",
        ..FRAGMENT
    },
    // A uniform chain, every link of which is a candidate.
    Template {
        name: "preamble",
        options: "--target scalar --passes move-to-preamble",
        declarations: "
            struct $Settings block { scale: f32 [offset(0)] }
            var @settings: ubo $Settings [binding(0, 2)]",
        body: "
            %settings = deref.var @settings
            %scale = deref.struct %settings, 0
            %u0 = load %scale
            | %u? = sin %u~
            | %f? = fmax %f~, %u?
            store %float, %f&",
        ..COMPUTE
    },
    // Entry points that each get a preamble.
    Template {
        name: "entry-points",
        options: "--target scalar --passes move-to-preamble",
        declarations: r#"
            struct $Settings block { scale: f32 [offset(0)] }
            var @settings: ubo $Settings [binding(0, 2)]
            | entry compute "entry?" @entry? [workgroup_size(32, 1, 1)]
            | fn @entry?() {
            |   %settings = deref.var @settings
            |   %scale = deref.struct %settings, 0
            |   %u = load %scale
            |   %sine = sin %u
            |   %block = deref.var @floats
            |   %floats = deref.struct %block, 0
            |   %at = deref.array %floats, ?
            |   store %at, %sine
            | }"#,
        ..COMPUTE
    },
    // Entry points that each pass a variable of their own to one function.
    Template {
        name: "shared-callee",
        options: "--lower-io --robust --zero-shared",
        declarations: r#"
            fn @bump(%p: ptr<shared, u32>) [dont_inline] { %old = atomic.iadd %p, 1 [scope(workgroup)] }
            | var @s?: shared u32
            | entry compute "k?" @k? [workgroup_size(32, 1, 1)]
            | fn @k?() {
            | %s = deref.var @s?
            | call @bump(%s)
            | }"#,
        ..COMPUTE
    },
];
