//! What a pass outside the workspace sees, and keeps without trying: float flags, speculation and aliasing.

use tepui_ir::analysis::{AliasAnalysis, MemoryAccess, MemoryLocation, Overlap};
use tepui_ir::{AluOp, Denormals, FastMath, Flags, Inst, Module, Rounding};

fn parse(text: &str) -> Module {
    let mut module = Module::parse(&format!("tepui 1\n{text}")).unwrap();
    module.validate().unwrap();
    module.infer_flags();
    module
}

fn named(module: &Module, name: &str) -> Inst {
    let has_name = |&inst: &Inst| module.results(inst).iter().any(|&result| &**module.name(result) == name);
    module.all_insts().find(has_name).unwrap_or_else(|| panic!("no %{name} in {module}"))
}

#[test]
fn an_entry_points_modes_reach_the_arithmetic_of_their_width() {
    let module = parse(
        r#"entry compute "main" @main [workgroup_size(1, 1, 1), RoundingModeRTZ(32), DenormFlushToZero(16)]
        fn @main() { %single = fadd 1.0, 2.0
          %half = fadd f16(1.0), f16(2.0) }"#,
    );
    let modes = |name| {
        (module.flags(named(&module, name)).rounding(), module.flags(named(&module, name)).denormals())
    };
    assert_eq!(modes("single"), (Some(Rounding::TowardZero), None));
    assert_eq!(modes("half"), (None, Some(Denormals::Flush)));
}

#[test]
fn an_invariant_output_forbids_fusing() {
    let module = parse(
        r#"var @place: output f32 [location(0), Invariant]
        entry vertex "main" @main
        fn @main() { %product = fmul 2.0, 3.0
          %place = deref.var @place
          store %place, %product }"#,
    );
    assert!(!module.flags(named(&module, "product")).fast_math().contains(FastMath::CONTRACT));
}

#[test]
fn a_replacement_is_as_strict_as_the_strictest_that_it_replaces_and_is_not_relaxed() {
    let mut module = parse(
        "fn @f(%x: f32) -> f32 {
          %product = fmul %x, %x [exact, allow(contract|no_nan)]
          %sum = fadd %product, %x [exact, relaxed, allow(contract|no_inf)]
          return %sum }",
    );
    let progress = module.rewrite(|b, inst| {
        let [product, z] = b.operands_if(inst, AluOp::FAdd)?;
        let [x, y] = b.match_alu(product, AluOp::FMul)?;
        Some(b.fma(x, y, z))
    });
    assert!(progress.changed());
    assert_eq!(module.flags(named(&module, "sum")), Flags::empty().with_fast_math(FastMath::CONTRACT));
}

#[test]
fn what_may_be_undefined_behaviour_is_not_speculated() {
    let module = parse(
        "var @table: private array<u32, 4>
        var @samplers: uniform array<sampler, 2> [binding(0, 0)]
        fn @f(%i: i32, %x: f32) {
          %shifted = shl %i, %i
          %halved = sdiv %i, 2
          %negated = sdiv %i, -1
          %whole: u32 = ftou %x
          %table = deref.var @table
          %last = deref.array %table, 3
          %any = deref.array %table, %i
          %samplers = deref.var @samplers
          %first = deref.array %samplers, 0
          %handle = load %first }",
    );
    for name in ["shifted", "halved", "last"] {
        assert!(module.may_speculate(named(&module, name)), "{name}");
    }
    for name in ["negated", "whole", "any", "handle"] {
        assert!(!module.may_speculate(named(&module, name)), "{name}");
    }
}

#[test]
fn lowered_accesses_keep_what_their_variables_declare() {
    let module = parse(
        "lowered ssbo
        struct $Words block { words: array<u32, stride(4)> [offset(0)] }
        var @a: ssbo $Words [binding(0, 0)]
        var @b: ssbo $Words [binding(0, 1)]
        var @alone: ssbo $Words [binding(0, 2), restrict]
        fn @f(%at: u32) {
          %a = resource_index @a, 0
          %b = resource_index @b, 0
          %alone = resource_index @alone, 0
          %next = iadd %at, 4
          %here: u32 = load_at indexed ssbo(@a) %a, %at
          %after: u32 = load_at indexed ssbo(@a) %a, %next
          %other: u32 = load_at indexed ssbo(@b) %b, %next
          %restricted: u32 = load_at indexed ssbo(@alone) %alone, %at }",
    );
    let location =
        |name| MemoryLocation::of(&module, &MemoryAccess::of(&module, named(&module, name)).unwrap());
    let analysis = AliasAnalysis::new(&module);
    let overlaps = ["here", "after", "other", "restricted"]
        .map(|name| analysis.compare(&module, &location("here"), &location(name)));
    assert_eq!(overlaps, [Overlap::Equal, Overlap::Disjoint, Overlap::MayAlias, Overlap::Disjoint]);
}

#[test]
fn a_replacement_takes_the_signedness_of_what_it_replaces() {
    let mut module = parse("fn @f(%x: u32) -> i32 { %y: i32 = imul %x, 2\n return %y }");
    let progress = module.rewrite(|b, inst| b.operands_if(inst, AluOp::IMul).map(|[x, _]| b.iadd(x, x)));
    assert!(progress.changed());
    module.validate().unwrap();
}
