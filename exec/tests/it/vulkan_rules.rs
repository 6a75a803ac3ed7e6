//! The warnings for what Vulkan forbids, and the valid code beside it that must get none.

use tepui_exec::FindingKind::{self, *};
use tepui_exec::{Buffer, Descriptor, Image, Job};
use tepui_ir::ImageFormat;

use crate::{job, kernel, run};

const DECLARATIONS: &str = "struct $Cell block { word: u32 [offset(0)] }
    var @cells: ssbo array<$Cell, 2> [binding(0, 1)]
    var @pictures: uniform array<image<u32, d1>, 2> [binding(0, 2)]
    struct $Push block { list: array<u32, 2, stride(4)> [offset(0)], pair: vec2<u32> [offset(8)] }
    var @push: push_constant $Push
    var @four: private array<u32, 4>";

/// The kinds of warning from two workgroups of two subgroups, in which `%odd`, `%subgroup` and `%group` are 0 or 1.
fn warnings_with(body: &str, change: impl FnOnce(&mut Job)) -> Vec<FindingKind> {
    let mut job = job(&[0; 8]);
    (job.workgroups[0], job.subgroup_size, job.push_constants) = (2, 2, vec![0; 16]);
    for (binding, element) in [(1, 0), (1, 1), (2, 0), (2, 1)] {
        let mut buffer = Buffer::of_words(format!("{binding}.{element}"), &[0]);
        buffer.descriptor = Some(Descriptor::new(0, binding, element));
        buffer.image = (binding == 2).then(|| Image::new(ImageFormat::R32ui, [1; 3]));
        job.buffers.push(buffer);
    }
    change(&mut job);
    let body = format!("%odd = iand %id, 1\n%subgroup = ubit_field %id, 1, 1\n%group = ushr %id, 2\n{body}");
    run(&kernel(DECLARATIONS, 4, &body), &job).warnings.iter().map(|warning| warning.kind).collect()
}

fn warnings(body: &str) -> Vec<FindingKind> {
    warnings_with(body, |_| {})
}

fn cell(index: &str, flags: &str) -> String {
    format!(
        "%cells = deref.var @cells\n%cell = deref.array %cells, {index}\n%word = deref.struct %cell, 0\n%x = load %word {flags}"
    )
}

#[test]
fn a_descriptor_that_varies_in_a_subgroup_must_be_marked() {
    assert_eq!(warnings(&cell("%odd", "")), [VaryingDescriptor]);
    assert_eq!(warnings(&cell("%odd", "[non_uniform_descriptor]")), []);
    assert_eq!(warnings(&cell("%subgroup", "")), []);
    assert_eq!(warnings_with(&cell("%subgroup", ""), |job| job.subgroup_size = 1), [VaryingDescriptor]);
    assert_eq!(warnings_with(&cell("%group", ""), |job| job.subgroup_size = 1), []);

    let fetch = "%all = deref.var @pictures\n%one = deref.array %all, %odd\n%image = load %one
        %texel: vec4<u32> = image.fetch %image, 0";
    assert_eq!(warnings(fetch), [VaryingDescriptor]);
    assert_eq!(warnings(&format!("{fetch} [non_uniform]")), []);

    let lowered = "%index = resource_index @cells, %odd\n%x: u32 = load_at indexed ssbo(@cells) %index, 0";
    assert_eq!(warnings(lowered), [VaryingDescriptor]);
    assert_eq!(warnings(&format!("{lowered} [non_uniform_descriptor]")), []);
}

#[test]
fn only_invocations_at_one_dynamic_instance_must_agree() {
    // Each iteration serves the invocations that have one index.
    let load = cell("%odd", "");
    let waterfall = format!(
        "^each: loop (%turn = 0) {{
          %is_mine = ieq %turn, %odd
          if %is_mine {{ {load}\n break ^each }}
          %next = iadd %turn, 1
          continue ^each, %next
        }}"
    );
    assert_eq!(warnings(&waterfall), []);
}

#[test]
fn an_index_into_an_array_of_push_constants_must_be_uniform_in_a_workgroup() {
    let load = |member: u32, index: &str| {
        warnings(&format!(
            "%push = deref.var @push\n%part = deref.struct %push, {member}\n%item = deref.array %part, {index}\n%x = load %item"
        ))
    };
    assert_eq!(load(0, "%odd"), [VaryingPushConstantIndex]);
    assert_eq!(load(0, "%subgroup"), [VaryingPushConstantIndex]);
    assert_eq!(load(0, "%group"), []);
    assert_eq!(load(1, "%odd"), []);
}

#[test]
fn a_deref_out_of_range_is_found_though_nothing_accesses_it() {
    let four =
        |index: &str| warnings(&format!("%four = deref.var @four\n%item = deref.array %four, {index}"));
    assert_eq!([four("3"), four("4"), four("-1")], [vec![], vec![OutOfRangeDeref], vec![OutOfRangeDeref]]);
    assert_eq!(warnings("%cells = deref.var @cells\n%cell = deref.array %cells, 2"), [OutOfRangeDeref]);

    let past_the_buffer = "%item = deref.array %words, 8";
    assert_eq!(warnings(past_the_buffer), [OutOfRangeDeref]);
    assert_eq!(warnings_with(past_the_buffer, |job| job.robust_buffer_access = true), []);
    let address =
        "%far: ptr<global, array<u32, 2, stride(4)>> = deref.cast u64(64)\n%item = deref.array %far, 5";
    assert_eq!(warnings(address), []);
}
