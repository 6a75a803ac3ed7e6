//! Checks every rule of tepui's table against the evaluator.

use tepui_ir::FastMath;

use super::check::Checker;
use crate::rules::Rule;
use crate::simplify::rules::RULES;

fn checker() -> Checker<'static> {
    Checker::new(&[], |walk, rule, current| walk.apply(rule, current), 150)
}

#[test]
fn every_rule_is_well_formed_and_agrees_with_the_evaluator() {
    crate::rules::RuleSet::new().with_early(RULES).unwrap();
    let mut checker = checker();
    let faults: Vec<_> =
        RULES.iter().filter_map(|rule| Some(checker.check(rule).err()?.to_string())).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_check_catches_a_rule_that_is_wrong_only_for_minus_zero() {
    let inexact = RULES.iter().find(|rule| rule.text == "(FAdd a 0) => a").unwrap();
    let fault = checker().check(&Rule { needs: FastMath::empty(), ..*inexact }).unwrap_err().to_string();
    assert!(fault.contains("(-0.0)"), "{fault}");
}
