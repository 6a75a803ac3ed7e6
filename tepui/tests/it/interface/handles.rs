use tepui::ir::{Binding, Flags, Mode, Op};
use tepui::lower::{HandleKind, HandleTable, lower_handles};
use tepui_exec::{Descriptor, Job};

use super::{assert_keeps_job, glsl, made_up_job, ops, run_passes};

/// Gives each image and sampler of the job the number that a driver would know it by.
pub(super) fn number(job: &mut Job, number: impl Fn(HandleKind, Descriptor) -> Option<u64>) {
    for buffer in &mut job.buffers {
        buffer.handle = buffer.descriptor.and_then(|descriptor| number(HandleKind::Image, descriptor));
    }
    for (&descriptor, sampler) in &mut job.samplers {
        sampler.handle = number(HandleKind::Sampler, descriptor);
    }
}

pub(crate) fn number_by_table(job: &mut Job, table: &HandleTable) {
    number(job, |kind, at| Some((table.first(kind, at.binding)? + at.element).into()));
}

const TEXTURES: &str = "#extension GL_EXT_nonuniform_qualifier : require
    layout(set = 1, binding = 0) uniform sampler2D combined[3];
    layout(set = 0, binding = 7) uniform texture2D plain;
    layout(set = 0, binding = 2) uniform sampler samplers[3];
    layout(set = 0, binding = 3, r32ui) uniform uimage2D counts[2];
    layout(set = 2, binding = 0) uniform texture2D bindless[];
    layout(location = 0) flat in int i;
    layout(location = 1) in vec2 uv;
    layout(location = 0) out vec4 colour;
    vec4 look_up(sampler2D from) { return texture(from, 3 * uv) + texelFetch(from, ivec2(i), 0); }
    void main() {
        colour = look_up(combined[2]) + texture(nonuniformEXT(sampler2D(plain, samplers[nonuniformEXT(i)])), 2 * uv);
        colour *= texture(nonuniformEXT(sampler2D(bindless[nonuniformEXT(i)], samplers[0])), uv);
        imageAtomicAdd(counts[1], ivec2(i, 0), 1u);
    }";

#[test]
fn a_table_numbers_each_kind_in_the_order_of_bindings() {
    let mut module = glsl("frag", TEXTURES);
    let table = HandleTable::new(&module).unwrap();
    let first = |kind, set, binding| table.first(kind, Binding { set, binding });
    let images =
        [(0, 3), (0, 7), (1, 0), (2, 0)].map(|(set, binding)| first(HandleKind::Image, set, binding));
    assert_eq!(images, [0, 2, 3, 6].map(Some));
    let samplers = [(0, 2), (0, 7), (1, 0)].map(|(set, binding)| first(HandleKind::Sampler, set, binding));
    assert_eq!(samplers, [Some(0), None, Some(3)]);

    let refusal = run_passes(&mut module.clone(), &["lower-handles"]).unwrap_err().to_string();
    assert!(refusal.contains("inline-all-functions"), "{refusal}");
    let mut job = made_up_job(&module).unwrap();
    number_by_table(&mut job, &table);
    assert_keeps_job(&mut module, &job, |module| run_passes(module, &["optimize", "lower-handles"]));
    assert!(!ops(&module).any(|op| matches!(op, Op::DerefVar(it) if module[it].mode == Mode::Uniform)));
    assert_keeps_job(&mut module, &job, |module| run_passes(module, &["optimize"]));

    let is_non_uniform = |&inst: &_| module.flags(inst).contains(Flags::NON_UNIFORM);
    let marked = module.all_insts().filter(is_non_uniform).filter_map(|inst| module.op(inst).variable());
    let marked: Vec<_> = marked.map(|variable| &*module[variable].name).collect();
    assert!(
        marked.contains(&"bindless") && marked.contains(&"samplers") && !marked.contains(&"combined"),
        "{marked:?}"
    );
}

#[test]
fn a_driver_may_build_handles_of_two_words() {
    let mut module = glsl("frag", TEXTURES);
    let mut job = made_up_job(&module).unwrap();
    let high = |kind, at: Binding| 100 * at.set + 2 * at.binding + u32::from(kind == HandleKind::Sampler);
    number(&mut job, |kind, at| Some(u64::from(high(kind, at.binding)) << 32 | u64::from(32 * at.element)));
    run_passes(&mut module, &["optimize"]).unwrap();
    assert_keeps_job(&mut module, &job, |module| {
        lower_handles(module, |b, request| {
            let high = high(request.kind, b[request.variable].binding.unwrap());
            let words = [b.imul(request.element, 32), b.const_u32(high)];
            Ok(b.vector(&words))
        })
    });
}

#[test]
fn a_table_has_an_array_of_no_length_last() {
    let table = HandleTable::new(&glsl("frag", &TEXTURES.replace("set = 2", "set = 0"))).unwrap();
    let firsts = [0, 3]
        .map(|binding| table.first(tepui::lower::HandleKind::Image, tepui::ir::Binding { set: 0, binding }));
    assert_eq!(firsts, [Some(6), Some(0)]);
}
