use std::collections::BTreeSet;

use tepui_ir::{AluOp, Module, Op, Progress};
use tepui_testing::{Features, RandomProgram};

#[test]
fn a_seed_always_gives_the_same_program() {
    let [a, b, other] = [7, 7, 8].map(|seed| RandomProgram::new(seed, Features::all()));
    assert_eq!((a.module.to_string(), &a.job), (b.module.to_string(), &b.job));
    assert_ne!(a.module.to_string(), other.module.to_string());
}

#[test]
fn programs_use_what_they_may_and_nothing_else() {
    let words = |features| -> BTreeSet<String> {
        let text: String =
            (0..64).map(|seed| RandomProgram::new(seed, features).module.to_string()).collect();
        text.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from).collect()
    };
    let (all, plain) = (words(Features::all()), words(Features::empty()));
    for word in ["loop", "switch", "fallthrough", "break_if", "continue", "block", "copy", "array_length"] {
        assert!(plain.contains(word), "{word}");
    }
    let optional =
        "u8 i64 row_major call barrier atomic subgroup aliased pointer ptr_as_array spec_constant wildcard";
    let newer =
        "f64 f16 small partial relaxed exact denormals non_uniform_descriptor image texel_pointer output";
    for word in optional.split(' ').chain(newer.split(' ')) {
        assert!(all.contains(word) && !plain.contains(word), "{word}");
    }
}

#[test]
fn a_wrong_pass_is_caught() {
    let drop_a_store = |module: &mut Module| {
        let stores: Vec<_> =
            module.all_insts().filter(|&inst| matches!(module.op(inst), Op::Store(_))).collect();
        module.remove(stores[stores.len() - 1]);
        Ok(Progress::Changed)
    };
    let subtract_quietly = |module: &mut Module| {
        let sum = module.all_insts().find(|&inst| module.op(inst) == AluOp::IAdd.into()).unwrap();
        module.set_op(sum, AluOp::ISub.into());
        Ok(Progress::Unchanged)
    };
    let program = RandomProgram::new(1, Features::all());
    let original = program.outcome();
    assert!(program.check(&original, drop_a_store).unwrap_err().contains("`results` has"));
    assert!(program.check(&original, subtract_quietly).unwrap_err().contains("reports no progress"));
}
