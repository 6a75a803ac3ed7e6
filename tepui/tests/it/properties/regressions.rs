//! The faults that random compilations have found, each cut down to a module of its own.

use tepui::ir::Capability;
use tepui::spirv::{back, front};
use tepui::{Module, Options, Pipeline};
use tepui_exec::{Buffer, Descriptor, Job};
use tepui_testing::{LayoutRules, assert_valid};

/// Compiles a shader of two invocations whose `%out` points to its own word, and gives it as read back from SPIR-V.
fn compile(declarations: &str, body: &str, options: Options, passes: &[&str]) -> Module {
    let text = format!(
        r#"tepui 1
        spirv 1.5
        capability Shader
        {declarations}
        struct $Words block {{ words: array<u32, stride(4)> [offset(0)] }}
        var @data: ssbo $Words [binding(0, 0)]
        var @id: input u32 [built_in(LocalInvocationIndex)]
        entry compute "main" @main [workgroup_size(2, 1, 1)]
        fn @main() {{
          %id.pointer = deref.var @id
          %id = load %id.pointer
          %data = deref.var @data
          %words = deref.struct %data, 0
          %out = deref.array %words, %id
          {body}
        }}"#
    );
    let mut module = Module::parse(&text).unwrap_or_else(|error| panic!("{error}"));
    let mut pipeline = Pipeline::new(options);
    passes.iter().for_each(|name| _ = pipeline.push_named(name).unwrap());
    pipeline.validate_each(true).run(&mut module).unwrap_or_else(|error| panic!("{error}"));
    let words = back::write(&module).unwrap_or_else(|error| panic!("{error}\n{module}"));
    assert_valid(&words, LayoutRules::Scalar);
    front::read_words(&words).unwrap()
}

/// The two invocations' words. The pair of buffers at binding 1 hold 10 and 11.
#[track_caller]
fn results(module: &Module) -> Vec<u32> {
    let mut job = Job::new([Buffer::of_words("data", &[5, 6]).bound_at(0, 0)]).unforgiving();
    for element in 0..2 {
        let mut buffer = Buffer::of_words(format!("pair{element}"), &[10 + element]);
        buffer.descriptor = Some(Descriptor::new(0, 1, element));
        job.buffers.push(buffer);
    }
    let outcome = tepui_exec::run(module, &job).unwrap_or_else(|error| panic!("{error}\n{module}"));
    assert_eq!(outcome.warnings, [], "{module}");
    outcome.buffers[0].words()
}

#[test]
fn robust_access_asks_a_varying_descriptor_for_its_length_as_non_uniform() {
    let declarations = "capability ShaderNonUniform
        capability StorageBufferArrayNonUniformIndexing
        struct $List block { items: array<u32, stride(4)> [offset(0)] }
        var @pair: ssbo array<$List, 2> [binding(0, 1)]";
    let body = "%pair = deref.var @pair
        %list = deref.array %pair, %id
        %items = deref.struct %list, 0
        %item = deref.array %items, 0
        %x = load %item [non_uniform_descriptor]
        store %out, %x";
    assert_eq!(results(&compile(declarations, body, Options::default(), &["clamp-indices"])), [10, 11]);
}

#[test]
fn a_guard_lets_a_widened_access_reach_the_last_byte_of_its_variable() {
    let mut options = Options::default();
    options.lower_io = Some("private=offset32".parse().unwrap());
    options.shape_accesses = Some("narrowest=4".parse().unwrap());
    let body = "%bytes = deref.var @bytes
        %last = deref.array %bytes, 4
        store %last, u8(7)
        %byte = load %last
        %x: u32 = uconvert %byte
        store %out, %x";
    let passes = ["assign-layout", "lower-explicit-io", "split-accesses", "guard-accesses"];
    assert_eq!(
        results(&compile("capability Int8\nvar @bytes: private array<u8, 5>", body, options, &passes)),
        [7, 7]
    );
}

#[test]
fn a_width_that_nothing_computes_on_costs_no_capability() {
    let parameter =
        ("fn @seven(%unused: u64) -> u32 { return 7 }", "%x = call @seven(u64(1))\nstore %out, %x");
    let member = (
        "struct $Link block { next: u64 [offset(0)] }\nvar @link: ssbo $Link [binding(0, 2)]",
        "store %out, 7",
    );
    let phi = (
        "",
        "%odd = ieq %id, 1\n%short: u16 = if %odd { yield u16(7) } else { yield u16(7) }\n%x: u32 = uconvert %short\nstore %out, %x",
    );
    for (declarations, body) in [parameter, member, phi] {
        let module = compile(declarations, body, Options::default(), &[]);
        assert_eq!(module.environment().capabilities, [Capability::Shader]);
        assert_eq!(results(&module), [7, 7]);
    }
}

#[test]
fn a_type_that_may_only_be_stored_passes_through_every_kind_of_exit() {
    let declarations = "capability StorageBuffer16BitAccess
        struct $Short block { low: u16 [offset(0)] }
        var @pair: ssbo array<$Short, 2> [binding(0, 1)]";
    let body = "%pair = deref.var @pair
        %second = deref.array %pair, 1
        %place = deref.struct %second, 0
        %last: u16 = ^turns: loop (%i = 0, %so_far: u16 = u16(0)) {
          continue ^turns, %i, %so_far
        } continuing (%j: u32, %kept: u16) {
          %loaded = load %place
          %next = iadd %j, 1
          %done = ieq %next, 2
          break_if %done, %next, %loaded, %kept
        }
        %chosen: u16 = switch %id {
          case 0 { fallthrough %last }
          default (%given: u16 = u16(3)) { yield %given }
        }
        %x: u32 = uconvert %chosen
        store %out, %x";
    assert_eq!(results(&compile(declarations, body, Options::default(), &[])), [11, 3]);
}

#[test]
fn a_byte_is_zero_extended_to_a_signed_type_that_may_only_be_stored() {
    let declarations = "capability StorageBuffer8BitAccess
        capability StorageBuffer16BitAccess
        struct $Narrow block { byte: i8 [offset(0)], short: i16 [offset(2)] }
        var @pair: ssbo array<$Narrow, 2> [binding(0, 1)]";
    let body = "%pair = deref.var @pair
        %first = deref.array %pair, 0
        %place = deref.struct %first, 0
        store %place, i8(-1)
        %byte = load %place
        %short: i16 = uconvert %byte
        %unsigned: u16 = sconvert %short
        %x: u32 = sconvert %unsigned
        store %out, %x";
    assert_eq!(results(&compile(declarations, body, Options::default(), &[])), [255, 255]);
}

#[test]
fn raising_keeps_the_layout_of_memory_that_was_not_lowered() {
    let mut options = Options::default();
    options.lower_io = Some("ubo=logical,ssbo=logical,push-constant=logical".parse().unwrap());
    let body = "var @list: array<u32, 2>
        %list = deref.var @list
        %item = deref.array %list, %id
        store %item, 7
        %x = load %item
        store %out, %x";
    let passes = ["assign-layout", "locals-to-scratch", "raise-explicit-io"];
    assert_eq!(results(&compile("var @tile: shared array<u32, 2>", body, options, &passes)), [7, 7]);
}

#[test]
fn a_conversion_through_a_width_that_the_module_lacks_adds_no_capability() {
    for (declarations, source) in [("", "%id"), ("capability StorageBuffer16BitAccess", "u16(1)")] {
        let body = format!(
            "%half: u16 = uconvert {source}
            %x: u32 = uconvert %half
            store %out, %x"
        );
        let module = compile(declarations, &body, Options::default(), &[]);
        assert!(!module.environment().has(Capability::Int16));
        assert_eq!(results(&module)[1], 1);
    }
}

#[test]
fn a_varying_lane_of_a_split_push_constant_does_not_become_an_index() {
    let declarations = "capability Int64
        struct $Push block { pair: vec2<u64> [offset(0)] }
        var @push: push_constant $Push";
    let body = "%push = deref.var @push
        %pair = deref.struct %push, 0
        %lane = deref.array %pair, %id
        %wide = load %lane
        %x: u32 = uconvert %wide
        store %out, %x";
    let module = compile(declarations, body, Options::default(), &["legalize=split-int64-memory"]);
    let mut job = Job::new([Buffer::of_words("data", &[0, 0]).bound_at(0, 0)]);
    job.push_constants = [3u64, 4].into_iter().flat_map(u64::to_le_bytes).collect();
    let outcome = tepui_exec::run(&module, &job).unwrap();
    assert_eq!((outcome.buffers[0].words(), outcome.warnings), (vec![3, 4], vec![]));
}

#[test]
fn a_half_that_may_only_be_stored_can_be_cast_to_and_from_its_bits() {
    let body = "%number: f32 = utof %id
        %half: f16 = fconvert %number
        %bits: u16 = bitcast %half
        %raised = ior %bits, u16(0x0200)
        %again: f16 = bitcast %raised
        %wide: f32 = fconvert %again
        %x: u32 = ftou %wide
        %y: u32 = uconvert %bits
        %sum = iadd %x, %y
        store %out, %sum";
    let capabilities = "capability Int16\ncapability StorageBuffer16BitAccess";
    // The bits of 1.0 are 0x3c00, and 0x3e00 is 1.5.
    assert_eq!(results(&compile(capabilities, body, Options::default(), &[])), [0, 0x3c00 + 1]);
}
