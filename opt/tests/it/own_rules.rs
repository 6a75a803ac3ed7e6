//! A driver's own ops and rules: what they rewrite, that the result runs, and how wrong ones are refused.

use tepui_exec::{Buffer, Intrinsics, Job, Program};
use tepui_ir::LaneType::{AnyFloat, AnyInt, Int};
use tepui_ir::Module;
use tepui_ir::eval::OwnOp;
use tepui_opt::rules::{Rule, RuleSet};
use tepui_opt::{Options, optimize, rules};

static MAD24: OwnOp = OwnOp::new("gpu.mad24", &[Int(32); 3], Int(32), |lane| {
    Some((lane.bits(0) & 0xff_ffff) * (lane.bits(1) & 0xff_ffff) + lane.bits(2))
})
.commutative();

static AND_NOT: OwnOp =
    OwnOp::new("gpu.and_not", &[AnyInt; 2], AnyInt, |lane| Some(lane.bits(0) & !lane.bits(1)));

static DOUBLE: OwnOp =
    OwnOp::new("gpu.double", &[AnyFloat], AnyFloat, |lane| lane.float_result(2.0 * lane.float(0)?));

static EARLY: &[Rule] = rules! {
    (IAnd a (INot b)) => (#AND_NOT a b);
    (#AND_NOT a a) => 0;
    (#MAD24 a 0 c) => c;
    (IAnd (#AND_NOT a b) b) => 0;
    (FAdd a a) => (#DOUBLE a);
};

static LATE: &[Rule] = rules! {
    (IAdd (IMul a b) c) => (#MAD24 a b c)
        if UsedOnce && Known(a, |a| a.max() < 1 << 24) && Known(b, |b| b.max() < 1 << 24);
    (FAdd (FMul a b) c) => (Fma a b c) if UsedOnce, CONTRACT;
    // tepui has the opposite rule.
    (ISub a b) => (IAdd a (INeg b));
    (UShr (Shl (U32: a) K) L) => (IAnd a (UShr (U32: minus_one) K)) if BothBits(K, L, |left, right| left == right);
    (FNeg (F32: a)) => (Bitcast (IXor (U32: (Bitcast a)) 0x8000_0000u32));
    (FMul a K) => (#DOUBLE a) if Float(K, |factor| factor == 2.0);
    (IMul a K) => (Shl a (FindLsb K)) if Bits(K, u64::is_power_of_two);
    (UMin a b) => (Select (ULt a b) a b);
    (Pow a K) => (FMul (FMul a a) (Pow a 3)) if Float(K, |power| power == 5.0), TRANSFORM;
    (Scale a b) => (FMul a b) if Primitive;
};

fn driver() -> RuleSet {
    RuleSet::new().with_early(EARLY).unwrap().with_late(LATE).unwrap()
}

fn late(rules: &'static [Rule]) -> RuleSet {
    RuleSet::new().with_late(rules).unwrap()
}

fn optimized(text: &str, rules: RuleSet) -> Result<Module, String> {
    let (mut module, mut options) = (Module::parse(text).unwrap(), Options::default());
    options.rules = rules;
    let outcome = optimize(&mut module, &options);
    module.validate().unwrap();
    outcome.map(|_| module).map_err(|error| error.to_string())
}

/// The optimized text of a function of `%x`, `%y` and `%z` that returns `%r`.
fn function(ty: &str, code: &str, rules: RuleSet) -> Result<String, String> {
    let text = format!("tepui 1\nfn @f(%x: {ty}, %y: {ty}, %z: {ty}) -> {ty} {{\n{code}\nreturn %r\n}}");
    optimized(&text, rules).map(|module| module.to_string())
}

#[track_caller]
fn assert_has(text: &str, part: &str, is_wanted: bool) {
    assert_eq!(text.contains(part), is_wanted, "`{part}` in:\n{text}");
}

#[test]
fn right_rules_pass_the_check() {
    driver().check().unwrap();
}

#[test]
fn wrong_rules_fail_the_check() {
    static SUBTRACT: OwnOp =
        OwnOp::new("gpu.sub", &[AnyInt; 2], AnyInt, |lane| Some(lane.bits(0).wrapping_sub(lane.bits(1))))
            .commutative();
    static WRONG: &[Rule] = rules! {
        (IMul a b) => (#MAD24 a b 0) if Known(a, |a| a.max() < 1 << 25) && Known(b, |b| b.max() < 1 << 24);
        (FAdd (FMul a b) c) => (Fma a b c);
        (FAbs a) => a, NO_NAN | NO_SIGNED_ZERO;
        (FSub a a) => 0, NO_NAN | NO_SIGNED_ZERO | NO_INF;
        (FSub a b) => (FSub b a), REASSOCIATE;
        (IMul a K) => (Shl a (FindLsb K)) if Bits(K, |factor| factor % 2 == 0);
        (SToF a) => (UToF a);
    };
    for (index, rule) in WRONG.iter().enumerate() {
        let verdict = late(std::slice::from_ref(rule)).check().map_err(|error| error.to_string());
        // One right rule shows that the others do not fail for some shared reason.
        assert_eq!(
            verdict.as_ref().is_err_and(|fault| fault.contains("it gives")),
            index != 3,
            "{rule:?}: {verdict:?}"
        );
    }
    let fault = |rules: RuleSet| rules.check().unwrap_err().to_string();
    assert_has(&fault(RuleSet::new().with_ops(&[&SUBTRACT])), "`gpu.sub` does not commute", true);
    assert_has(&fault(late(rules! { (INeg a) => (#DOUBLE a); })), "compared only 0 times", true);
}

#[test]
fn malformed_rules_are_refused() {
    let fault = |rules| RuleSet::new().with_early(rules).unwrap_err().to_string();
    assert_eq!(fault(rules! { (IAdd a) => a; }), "the rule `(IAdd a) => a`: `iadd` takes 2 operands, not 1");
    assert_has(&fault(rules! { (INeg a) => (#MAD24 a a a a a); }), "takes 3 operands, not 5", true);
    assert_has(&fault(rules! { (INeg a) => b; }), "its pattern has no `b`", true);
    assert_has(&fault(rules! { (INeg a) => a if PowerOfTwo; }), "its pattern has no `K`", true);
    assert_has(&fault(rules! { (AddCarry a b) => a; }), "two results", true);
    assert_has(&fault(rules! { (INeg (VOID: a)) => a; }), "must be a scalar", true);
}

#[test]
fn ill_typed_replacements_are_errors() {
    static ILL_TYPED: &[Rule] = rules! {
        (IAdd a b) => (FAdd a b);
        (IAdd a b) => (IEq a b);
        (IAdd a b) => (INeg (Dot a 1));
        (IAdd a b) => (MatMul (Transpose a) (Determinant 2));
    };
    for rule in ILL_TYPED.chunks(1) {
        assert_has(&function("u32", "%r = iadd %x, %y", late(rule)).unwrap_err(), "is ill typed", true);
        assert_has(&late(rule).check().unwrap_err().to_string(), "is ill typed", true);
    }
}

#[test]
fn rules_that_never_settle_end() {
    function("u32", "%r = iadd %x, %y", late(rules! { (IAdd a b) => (IAdd b a); })).unwrap();
    let growing = late(rules! { (IAdd a b) => (IAdd (IAdd a 1) (IAdd b minus_one)); });
    assert_has(&function("u32", "%r = iadd %x, %y", growing).unwrap_err(), "keep applying", true);
}

#[test]
fn conditions_signatures_and_permissions_limit_a_rule() {
    let run = |ty, code: &str| function(ty, code, driver()).unwrap();
    let product = "%a = iand %x, 255\n %b = iand %y, 255\n %p = imul %a, %b\n";
    assert_has(&run("u32", &format!("{product} %r = iadd %z, %p")), "#gpu.mad24(%a, %b, %z)", true);
    assert_has(&run("u32", &format!("{product} %q = imul %x, %y\n %r = iadd %q, %p")), "(%a, %b, %q)", true);
    assert_has(&run("u32", &format!("{product} %s = iadd %z, %p\n %r = ixor %s, %p")), "mad24", false);
    assert_has(&run("u32", "%p = imul %x, %y\n %r = iadd %p, %z"), "mad24", false);
    assert_has(
        &run("u64", &format!("{product} %r = iadd %z, %p").replace("255", "u64(255)")),
        "mad24",
        false,
    );
    assert_has(&run("f32", "%p = fmul %x, %y\n %r = fadd %p, %z"), "fma", true);
    assert_has(&run("f32", "%p = fmul %x, %y [exact]\n %r = fadd %p, %z"), "fma", false);
    assert_has(&run("f32", "%p = fmul %x, %y [relaxed]\n %r = fadd %p, %z [relaxed]"), "%z [relaxed]", true);
    assert_has(&run("f32", "%r = fneg %x [relaxed]"), "relaxed", false);
    assert_has(&run("vec2<f32>", "%s = extract %y, 0\n %r = scale %x, %s"), "fmul", true);
}

#[test]
fn tepui_simplifies_after_early_rules_but_not_after_late_ones() {
    let code = "%n = inot %y\n %m = iand %x, %n\n %zero = iand %m, %y\n %r = ior %zero, %z";
    assert_has(&function("u32", code, driver()).unwrap(), "return %z", true);
    assert_has(&function("u32", "%r = isub %x, %y", driver()).unwrap(), "ineg", true);
}

#[test]
fn a_stored_op_is_folded_only_if_its_signature_is_the_drivers() {
    let text = |lane| {
        format!(
            "tepui 1
             intrinsic #gpu.and_not(_, _) [pure, signature({lane}, {lane}) -> {lane}]
             fn @f() -> u32 {{ %r = #gpu.and_not(15, 6)\n return %r }}"
        )
    };
    let run = |lane| optimized(&text(lane), RuleSet::new().with_ops(&[&AND_NOT])).unwrap().to_string();
    assert_has(&run("int"), "return 9", true);
    assert_has(&run("int32"), "return 9", false);
}

#[test]
fn the_rewritten_shader_computes_the_same() {
    let text = r#"tepui 1
        struct $Data block { pair: vec2<u32> [offset(0)], sum: u32 [offset(8)], real: f32 [offset(12)] }
        var @data: ssbo $Data [binding(0, 0)]
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() {
          %data = deref.var @data
          %pair_at = deref.struct %data, 0
          %sum_at = deref.struct %data, 1
          %real_at = deref.struct %data, 2
          %pair = load %pair_at
          %shifted = ushr %pair, 3
          %inverse = inot %shifted
          %edges = iand %pair, %inverse
          store %pair_at, %edges
          %sum = load %sum_at
          %top = ushr %sum, 12
          %product = imul %top, 1920
          %total = iadd %product, %sum
          store %sum_at, %total
          %real = load %real_at
          %twice = fadd %real, %real
          %minus = fneg %twice
          store %real_at, %minus
          return
        }"#;
    let after = optimized(text, driver()).unwrap();
    for op in ["#gpu.and_not", "#gpu.mad24", "#gpu.double", "ixor"] {
        assert_has(&after.to_string(), op, true);
    }
    let stored =
        [Module::parse(&after.to_string()).unwrap(), Module::from_binary(&after.to_binary()).unwrap()];
    let (before, rules, mut random) = (Module::parse(text).unwrap(), driver(), fastrand::Rng::with_seed(1));
    for module in stored.iter().cycle().take(20) {
        let words = [random.u32(..), random.u32(..), random.u32(..), random.f32().to_bits()];
        let job = Job::new([Buffer::of_words("data", &words).bound_at(0, 0)]);
        let found =
            Program::new(module, &job).unwrap().run_with(Intrinsics::new().define_ops(rules.ops())).unwrap();
        assert_eq!(found.buffers[0].words(), tepui_exec::run(&before, &job).unwrap().buffers[0].words());
    }
}

#[test]
fn fma_is_fused_only_where_it_is_allowed_and_saves_the_product() {
    let mut options = Options::default();
    options.rules = RuleSet::new().with_late(rules::FUSE_FMA).unwrap();
    options.rules.check().unwrap();
    for (body, fused) in [
        ("%p = fmul %x, %y\n %r = fsub %z, %p", 1),
        ("%p = fmul %x, %y\n %r = fsub %p, %z", 1),
        ("%p = fmul %x, %y\n %r = fadd %p, %p", 0),
        ("%p = fmul %x, %y [exact]\n %r = fadd %p, %z", 0),
        ("%p = fmul %x, %y\n %r = fadd %p, %z [exact]", 0),
        ("%p = fmul %x, %y\n %sum = fadd %p, %z\n %r = fmax %sum, %p", 0),
    ] {
        let text = format!("tepui 1 fn @f(%x: f32, %y: f32, %z: f32) -> f32 {{ {body}\n return %r }}");
        let mut module = Module::parse(&text).unwrap();
        optimize(&mut module, &options).unwrap();
        assert_eq!(module.to_string().matches("= fma ").count(), fused, "{module}");
    }
}

#[test]
fn the_rules_for_scalar_machines_are_right() {
    let early = RuleSet::new().with_early(rules::SCALAR_ALGEBRA).unwrap();
    early
        .with_late(rules::SCALAR_LATE_ALGEBRA)
        .unwrap()
        .with_late(rules::FUSE_BIT_FIELDS)
        .unwrap()
        .check()
        .unwrap();
}
