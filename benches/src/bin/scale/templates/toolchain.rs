//! Shapes that strain what kernels, debug information, HLSL and linking need.

use super::{COMPUTE, FRAGMENT, KERNEL, Template};
use crate::{LOWER_IO, SCALAR};

pub(super) const TEMPLATES: &[Template] = &[
    // A chain of steps and selects of generic pointers, whose mode can be inferred.
    Template {
        name: "generic",
        options: "-O --target-env vulkan1.3",
        body: "
            %g0: ptr<function|shared|global, u32, stride(4)> = deref.cast %words
            | %step? = deref.ptr_as_array %g~, %x~
            | %odd? = ugt %x~, ?
            | %g? = select %odd?, %step?, %g0
            | %x? = load %g?
            store %words, %x&",
        ..KERNEL
    },
    // Generic accesses that may each reach any of many variables.
    Template {
        name: "generic-shared",
        options: SCALAR,
        declarations: "| var @s?: shared array<u32, 4>",
        body: "
            | %s? = deref.var @s?
            | %at? = deref.array %s?, %x~
            | %g?: ptr<function|shared|global, u32> = deref.cast %at?
            | %h?: ptr<function|shared|global, u32> = deref.cast %words
            | %c? = ugt %x~, ?
            | %p? = select %c?, %g?, %h?
            | %x? = load %p?
            | store %at?, %x?
            store %words, %x&",
        ..KERNEL
    },
    // Locals that are read through casts.
    Template {
        name: "slices",
        options: "-O --target-env vulkan1.3",
        body: "
            | var @union?: u64
            | %union? = deref.var @union?
            | %wide?: u64 = uconvert %x~
            | store %union?, %wide?
            | %halves?: ptr<function, u32> = deref.cast %union?
            | %low? = load %halves?
            | %x? = imul %low?, %low?
            store %words, %x&",
        ..KERNEL
    },
    // Records whose values die, so that they all come to stand at one place.
    Template {
        name: "debug-dead",
        options: LOWER_IO,
        declarations: r#"
            extension "SPV_KHR_non_semantic_info"
            debug "NonSemantic.Shader.DebugInfo.100"
            debug !0 = TypeBasic("uint", 32, 6, 0)
            debug !1 = TypeFunction(3, void)
            debug !2 = Source("a.comp")
            debug !3 = CompilationUnit(1, 4, !2, 2)
            debug !4 = Function("main", !1, !2, 1, 0, !3, "main", 3, 1)
            | debug !?0 = LocalVariable("v?", !0, !2, ?, 0, !4, 4)"#,
        body: r#"
            | %x? = imul %x~, %x~ [at("a.comp", ?, 0, in(!4))]
            | debug.value !?0 = %x? [at("a.comp", ?, 0, in(!4))]
            store %word, %x0"#,
        ..COMPUTE
    },
    // One variable that is passed down a chain of calls, and assigned in each.
    Template {
        name: "debug-calls",
        options: LOWER_IO,
        declarations: r#"
            extension "SPV_KHR_non_semantic_info"
            debug "NonSemantic.Shader.DebugInfo.100"
            debug !0 = TypeBasic("uint", 32, 6, 0)
            debug !1 = TypeFunction(3, void)
            debug !2 = Source("a.comp")
            debug !3 = CompilationUnit(1, 4, !2, 2)
            debug !4 = Function("main", !1, !2, 1, 0, !3, "main", 3, 1)
            fn @step0(%x: ptr<function, u32>) [debug(!4)] { return }
            | debug !?0 = Function("step?", !1, !2, ?, 0, !3, "step?", 3, ?)
            | debug !?1 = LocalVariable("x", !0, !2, ?, 0, !?0, 4, 1)
            | fn @step?(%x: ptr<function, u32>) [debug(!?0)] {
            |   debug.pointee !?1 = %x [at("a.comp", ?, 0, in(!?0))]
            |   %old = load %x
            |   %new = imul %old, %old [at("a.comp", ?, 1, in(!?0))]
            |   store %x, %new [at("a.comp", ?, 2, in(!?0))]
            |   call @step~(%x) [at("a.comp", ?, 3, in(!?0))]
            | }"#,
        body: r#"
            var @state: u32
            %state = deref.var @state
            store %state, %x0
            call @step&(%state) [at("a.comp", 1, 0, in(!4))]
            %x = load %state
            store %word, %x"#,
        ..COMPUTE
    },
    // Textures in local structs, each assigned in a branch.
    Template {
        name: "hlsl",
        options: "--legalize-hlsl -O",
        declarations: "
            struct $Material { texture: sampled<image<f32, d2>>, tint: vec4<f32> }
            | var @texture?: uniform sampled<image<f32, d2>> [binding(0, ?)]",
        body: "
            | var @material?: $Material
            | %material? = deref.var @material?
            | %held? = deref.struct %material?, 0
            | %texture? = deref.var @texture?
            | %bound? = load %texture?
            | %taken? = ugt %x0, ?
            | if %taken? { store %held?, %bound? }
            | %both? = load %held?
            | %at? = shuffle %v~, %v~ [lanes(0, 1)]
            | %v?: vec4<f32> = image.sample %both?, %at?",
        needs_legalizing: true,
        ..FRAGMENT
    },
    // An array of textures that is copied from local to local.
    Template {
        name: "hlsl-copies",
        options: "--legalize-hlsl -O",
        declarations: "var @copy0: uniform array<sampled<image<f32, d2>>, 1024> [binding(0, 0)]",
        body: "
            %copy0 = deref.var @copy0
            | var @copy?: array<sampled<image<f32, d2>>, 1024>
            | %copy? = deref.var @copy?
            | %all? = load %copy~
            | store %copy?, %all?
            | %one? = deref.array %copy?, %x0
            | %both? = load %one?
            | %at? = shuffle %v~, %v~ [lanes(0, 1)]
            | %v?: vec4<f32> = image.sample %both?, %at?",
        needs_legalizing: true,
        ..FRAGMENT
    },
    // Imports, each with a struct to match with that of its export.
    Template {
        name: "linking",
        options: LOWER_IO,
        declarations: r#"
            | struct $Pair? { first: u32, rest: array<u32, ?> }
            | fn @step?(%pair: $Pair?) -> u32 [import("step?")]"#,
        body: "
            | %pair? = insert $Pair?(zero), %x~, 0
            | %x? = call @step?(%pair?)
            store %word, %x&",
        library: Some(
            r#"
            tepui 1
            capability Shader
            | struct $Pair? { first: u32, rest: array<u32, ?> }
            | fn @step?(%pair: $Pair?) -> u32 [export("step?")] {
            |   %first = extract %pair, 0
            |   %square = imul %first, %first
            |   return %square
            | }"#,
        ),
        ..COMPUTE
    },
];
