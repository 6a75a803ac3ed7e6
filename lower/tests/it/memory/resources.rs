//! Buffers that are found through a callback or an address table.

use tepui_exec::{Buffer, Descriptor, Job};
use tepui_ir::{Binding, Builder, Op, Type, Value, Variable};
use tepui_lower::{
    AddressFormats, Base, LayoutRules, address_table, assign_layout, lower_explicit_io_through_table,
    lower_explicit_io_with,
};
use tepui_testing::{count_if, parse};

const TABLE: Binding = Binding { set: 7, binding: 0 };

/// Stores the length of `sized[1]` to the element of `endless[0]` that `single` names.
const SHADER: &str = r#"tepui 1
struct $Words block { words: array<u32, stride(4)> [offset(0)] }
var @single: ssbo $Words [binding(1, 0)]
var @sized: ssbo array<$Words, 2> [binding(0, 3)]
var @endless: ssbo array<$Words> [binding(0, 4)]
entry compute "main" @main [workgroup_size(1, 1, 1)]
fn @main() {
  %single = deref.var @single
  %indices = deref.struct %single, 0
  %first = deref.array %indices, 0
  %index = load %first
  %sized = deref.var @sized
  %second = deref.array %sized, 1
  %measured = deref.struct %second, 0
  %length = array_length %measured
  %endless = deref.var @endless
  %buffer = deref.array %endless, 0
  %words = deref.struct %buffer, 0
  %word = deref.array %words, %index
  store %word, %length
  return
}"#;

fn job(index: u32) -> Job {
    let mut sized = Buffer::of_words("sized", &[0; 5]);
    sized.descriptor = Some(Descriptor::new(0, 3, 1));
    let single = Buffer::of_words("single", &[index]).bound_at(1, 0);
    Job::new([Buffer::of_words("endless", &[0; 2]).bound_at(0, 4), single, sized])
}

fn run_through_table(shader: &str, formats: &str, index: u32) -> Vec<u32> {
    let (mut module, formats) = (parse(shader), formats.parse::<AddressFormats>().unwrap());
    assign_layout(&mut module, formats.modes(), &LayoutRules::scalar().with_pointers_of(&formats)).unwrap();
    lower_explicit_io_through_table(&mut module, &formats, TABLE).unwrap();
    let entries = address_table(&module).unwrap();
    assert_eq!(entries, [(0, 3, 0), (0, 3, 1), (1, 0, 0)].map(|(s, b, e)| Descriptor::new(s, b, e)));
    let mut job = job(index);
    job.add_address_table(TABLE, entries);
    tepui_exec::run(&module, &job).unwrap().buffers[0].words()
}

#[test]
fn the_table_replaces_all_but_arrays_with_no_size() {
    assert_eq!(run_through_table(SHADER, "ssbo=global64", 1), [0, 5]);
}

#[test]
fn a_bounded_format_also_checks_what_stays_bound_by_descriptor() {
    assert_eq!(run_through_table(SHADER, "ssbo=bounded-global64", 1), [0, 5]);
    assert_eq!(run_through_table(SHADER, "ssbo=bounded-global64", 2), [0, 0]);
}

#[test]
fn a_callback_takes_the_place_of_resource_index() {
    let (mut module, mut job) = (parse(SHADER), job(1));
    for (buffer, slot) in job.buffers.iter_mut().zip([4, 0, 3 + 8]) {
        buffer.address = Some((1 << 20) + (slot << 16));
    }
    let at_fixed_addresses = |b: &mut Builder<'_>, variable: Variable, element: Value| {
        let binding = b[variable].binding.expect("a descriptor").binding;
        let slot = b.imul(element, 8);
        let slot = b.iadd(slot, binding + 16);
        let address = b.shl(slot, 16);
        Ok(Base::Device { address: b.zero_extend(address, Type::U64), size: b.const_u32(12) })
    };
    let formats = "ssbo=global64,shared=logical".parse().unwrap();
    lower_explicit_io_with(&mut module, &formats, &at_fixed_addresses).unwrap();
    assert_eq!(module.variables().map(|(_, data)| data.indirect).collect::<Vec<_>>(), [true; 3]);
    assert_eq!(count_if(&module, |op| matches!(op, Op::ResourceIndex(_))), 0);
    assert_eq!(tepui_exec::run(&module, &job).unwrap().buffers[0].words(), [0, 3]);
}

#[test]
fn a_flat_pointer_that_is_asked_for_a_length_holds_the_size() {
    let measure = "fn @measure(%block: ptr<ssbo, $Words>) -> u32 {
        var @held: ptr<ssbo, $Words>
        %held = deref.var @held
        store %held, %block
        %again = load %held
        %words = deref.struct %again, 0
        %length = array_length %words
        return %length
    }";
    let shader = SHADER.replace("array_length %measured", "call @measure(%second)") + "\n" + measure;
    for formats in ["ssbo=global32", "ssbo=global64,function=offset32", "ssbo=global2x32"] {
        assert_eq!(run_through_table(&shader, formats, 1), [0, 5]);
    }
}
