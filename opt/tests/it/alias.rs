//! Comparing derefs.

use tepui_ir::{Aliasing, Module};
use tepui_opt::Overlap::{self, *};
use tepui_opt::compare_derefs;

const POINTERS: &str = r#"tepui 1
struct $Item { x: u32 [offset(0)], y: u32 [offset(4)] }
struct $Data block { count: u32 [offset(0)], items: array<$Item, 8, stride(8)> [offset(8)] }
var @a: ssbo $Data [binding(0, 0)]
var @view: ssbo $Data [binding(0, 0)]
var @b: ssbo $Data [binding(0, 1)]
var @aliased: ssbo $Data [binding(0, 2), aliased]
var @restrict: ssbo $Data [binding(0, 3), restrict]
var @many: ssbo array<$Data, 2> [binding(0, 4)]
var @tile: shared u32
fn @f(%i: i32, %j: i32, %address: u64, %unknown: ptr<ssbo, u32>) {
  %a = deref.var @a
  %a_again = deref.var @a
  %view = deref.var @view
  %b = deref.var @b
  %aliased = deref.var @aliased
  %restrict = deref.var @restrict
  %tile = deref.var @tile
  %many = deref.var @many
  %first_descriptor = deref.array %many, 0
  %second_descriptor = deref.array %many, 1

  %count = deref.struct %a, 0
  %items = deref.struct %a, 1
  %every = deref.wildcard %items
  %every_x = deref.struct %every, 0
  %at_i = deref.array %items, %i
  %at_j = deref.array %items, %j
  %next = iadd %i, 1
  %at_next = deref.array %items, %next
  %at_two = deref.array %items, 2
  %at_signed_two = deref.array %items, i64(2)
  %i_x = deref.struct %at_i, 0
  %j_y = deref.struct %at_j, 1
  %stepping: ptr<ssbo, $Item, stride(8)> = deref.cast %at_i
  %stepped = deref.ptr_as_array %stepping, 1

  %p: ptr<global, $Item, stride(8)> = deref.cast %address
  %p_again: ptr<global, $Item, stride(8)> = deref.cast %address
  %p_x = deref.struct %p, 0
  %p_0 = deref.ptr_as_array %p, 0
  %p_1 = deref.ptr_as_array %p, 1
  %p_i = deref.ptr_as_array %p, %i
  %p_i_y = deref.struct %p_i, 1
  %p_1_back = deref.ptr_as_array %p_1, i32(-1)
  %tight: ptr<global, $Item, stride(4)> = deref.cast %address
  %tight_1 = deref.ptr_as_array %tight, 1
  %word: ptr<global, u32> = deref.cast %address
  return
}"#;

#[track_caller]
fn check(cases: &[(&str, &str, Overlap)]) {
    check_with(Aliasing::default(), cases);
}

#[track_caller]
fn check_with(aliasing: Aliasing, cases: &[(&str, &str, Overlap)]) {
    let mut module = Module::parse(POINTERS).unwrap();
    module.environment_mut().aliasing = aliasing;
    check_in(&module, cases);
}

#[track_caller]
fn check_in(module: &Module, cases: &[(&str, &str, Overlap)]) {
    let results = module.all_insts().flat_map(|inst| module.results(inst));
    let values: Vec<_> = results.chain(module.parameters(module[module.functions()[0]].body())).collect();
    let named = |name| **values.iter().find(|&&&value| &**module.name(value) == name).unwrap();
    for &(a, b, expected) in cases {
        assert_eq!(compare_derefs(module, named(a), named(b)), expected, "{a} and {b}");
        let mirrored = if expected == Contains { ContainedIn } else { expected };
        assert_eq!(compare_derefs(module, named(b), named(a)), mirrored, "{b} and {a}");
    }
}

#[test]
fn strict_aliasing_tells_bindings_apart_unless_they_are_declared_aliased() {
    check_with(
        Aliasing::Strict,
        &[
            ("a", "b", Disjoint),
            ("stepped", "b", Disjoint),
            ("a", "view", MayAlias),
            ("a", "aliased", MayAlias),
            ("a", "p", MayAlias),
        ],
    );
}

#[test]
fn buffers_may_overlap_unless_one_is_restrict() {
    check(&[
        ("a", "a_again", Equal),
        ("a", "b", MayAlias),
        ("a", "restrict", Disjoint),
        ("a", "view", MayAlias),
        ("a", "aliased", MayAlias),
        ("restrict", "aliased", Disjoint),
        ("a", "p", MayAlias),
        ("restrict", "p", Disjoint),
        ("tile", "p", Disjoint),
        ("restrict", "unknown", MayAlias),
        ("first_descriptor", "second_descriptor", MayAlias),
    ]);
}

#[test]
fn steps_tell_parts_apart() {
    check(&[
        ("a_again", "i_x", Contains),
        ("count", "at_i", Disjoint),
        ("at_i", "at_j", MayAlias),
        ("at_i", "at_next", Disjoint),
        ("at_two", "at_signed_two", Equal),
        ("i_x", "j_y", Disjoint),
        ("every", "at_i", Contains),
        ("every_x", "at_i", MayAlias),
        ("every_x", "j_y", Disjoint),
    ]);
}

#[test]
fn paths_may_start_at_casts_and_step_as_arrays() {
    check(&[
        ("p_again", "p_x", Contains),
        ("p", "p_0", Equal),
        ("p", "p_1", Disjoint),
        ("p_1", "p_i", MayAlias),
        ("p_x", "p_i_y", Disjoint),
        ("p", "p_1_back", MayAlias),
        ("tight", "tight_1", MayAlias),
        ("p_1", "tight_1", MayAlias),
        ("p_x", "word", MayAlias),
        ("stepped", "at_next", MayAlias),
        ("stepped", "restrict", Disjoint),
    ]);
}

#[test]
fn a_kernels_index_may_leave_its_array() {
    let text = "tepui 1
        memory_model opencl
        capability Kernel
        struct $Row { items: array<u32, 4, stride(4)> [offset(0)], count: u32 [offset(16)] }
        fn @f(%rows: ptr<global, $Row, stride(20)>, %i: u32, %j: u32) {
          %count = deref.struct %rows, 1
          %items = deref.struct %rows, 0
          %at_i = deref.array %items, %i
          %next = iadd %i, 1
          %at_next = deref.array %items, %next
          %low = iand %i, 3
          %at_low = deref.array %items, %low
          %at_five = deref.array %items, 5
          %second = deref.ptr_as_array %rows, 1
          %second_items = deref.struct %second, 0
          %second_i = deref.array %second_items, %i
          %second_j = deref.array %second_items, %j
          %any = deref.ptr_as_array %rows, %j
          %any_items = deref.struct %any, 0
          %any_first = deref.array %any_items, 0
          return
        }";
    let cases = [
        ("at_i", "count", MayAlias),
        ("at_low", "count", Disjoint),
        ("items", "at_i", MayAlias),
        ("items", "at_low", Contains),
        ("at_i", "at_next", Disjoint),
        ("at_i", "second_i", Disjoint),
        ("at_i", "second_j", MayAlias),
        ("at_five", "any_first", MayAlias),
    ];
    check_in(&Module::parse(text).unwrap(), &cases);
}
