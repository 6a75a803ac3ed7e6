//! Checks rules against the evaluator, tepui's and a driver's alike.
//!
//! The matcher rewrites a random [instance](super::instance) of the pattern, and both expressions are then evaluated on
//! random inputs. Where the pattern is defined, the replacement must be defined and agree with it. A rule that needs
//! no float permission must keep every bit. Each permission excuses only the differences that it names.

use tepui_ir::eval::{self, OwnOp};
use tepui_ir::{Builder, Constant, Definition, Error, FastMath, Flags, Module, Op, Traits, Value, Values};

use super::instance::{Instance, Typings};
use super::own::OwnRules;
use super::random::Random;
use crate::rules::{Operator, Pattern, Phase, Rule, Variable};
use crate::simplify::mod_ref::ModRefSummaries;
use crate::simplify::{CurrentInst, Rewrite, Rewrites, Simplifier};

/// How many inputs each instance is evaluated on.
const INPUTS: usize = 8;

/// A rule that is compared fewer times than this has not been checked.
const FEWEST_COMPARISONS: usize = 12;

/// How many instances of each of a driver's rules are tried.
const OWN_INSTANCES: usize = 2000;

/// How the simplifier applies a rule.
type Apply = fn(&mut Simplifier<'_>, &Rule, &CurrentInst) -> Option<Rewrite>;

pub(super) struct Checker<'a> {
    ops: &'a [&'static OwnOp],
    typings: Typings,
    apply: Apply,
    instances: usize,
}

/// Checks a driver's ops and rules.
pub(crate) fn check_own<'r>(
    ops: &[&'static OwnOp],
    mut rules: impl Iterator<Item = &'r Rule>,
) -> Result<(), Error> {
    let mut checker = Checker::new(ops, |walk, rule, current| walk.apply_own(rule, current), OWN_INSTANCES);
    for &op in ops.iter().filter(|op| op.traits().contains(Traits::COMMUTATIVE)) {
        checker.check_commutes(op)?;
    }
    rules.try_for_each(|rule| checker.check(rule))
}

impl<'a> Checker<'a> {
    pub(super) fn new(ops: &'a [&'static OwnOp], apply: Apply, instances: usize) -> Self {
        Self { ops, typings: Typings::new(ops), apply, instances }
    }

    /// Checks the rule that exchanges the op's first two operands.
    fn check_commutes(&mut self, op: &'static OwnOp) -> Result<(), Error> {
        use Pattern::Variable as Any;
        use Variable::{A, B, C, D};
        const ORDERS: [&[Pattern]; 2] =
            [&[Any(A), Any(B), Any(C), Any(D)], &[Any(B), Any(A), Any(C), Any(D)]];
        let [operands, swapped] = ORDERS.map(|order| &order[..op.arity()]);
        let (text, op, needs) = (op.name(), Operator::Own(op), FastMath::empty());
        let rule = Rule { text, op, operands, replacement: Pattern::Op(op, swapped), conditions: &[], needs };
        let explain = |error: Error| format!("`{text}` does not commute: {}", error.kind());
        self.check(&rule).map_err(|error| Error::invalid(explain(error)))
    }

    pub(super) fn check(&mut self, rule: &Rule) -> Result<(), Error> {
        let (mut random, mut compared) = (Random::new(rule.needs), 0);
        let types = self.typings.of_pattern(&rule.pattern());
        for &ty in types.iter().cycle().take(self.instances) {
            if let Some(mut instance) = Instance::new(rule, ty, &mut self.typings, &mut random)
                && let Some(after) = self.rewrite(rule, &mut instance)?
            {
                for _ in 0..INPUTS {
                    compared += usize::from(self.compare(rule, &mut instance, after, &mut random)?);
                }
            }
        }
        if compared < FEWEST_COMPARISONS {
            return Err(rule.error(format_args!(
                "it could be compared only {compared} times: its types or its conditions hardly ever fit"
            )));
        }
        Ok(())
    }

    /// The value that the rule puts in the place of the instance's result, if it applies.
    fn rewrite(&self, rule: &Rule, instance: &mut Instance) -> Result<Option<Value>, Error> {
        let module = &mut instance.module;
        let inst = module.producer(instance.result).expect("a pattern starts with an op");
        let (current, own) = (CurrentInst::of(module.view(inst)), OwnRules::new(module, Phase::default()));
        let mut simplifier = Simplifier::new(module, Rewrites::empty(), ModRefSummaries::default());
        simplifier.own = own;
        let rewrite = (self.apply)(&mut simplifier, rule, &current);
        if let Some(fault) = simplifier.own.fault {
            return Err(fault);
        }
        Ok(rewrite.map(|rewrite| match rewrite {
            Rewrite::Value(value) => value,
            Rewrite::Inst(op, operands) => Builder::before(module, inst).typed(op, &operands, current.ty),
        }))
    }

    /// Compares both sides on one random input. Returns false if the rule promises nothing for it.
    fn compare(
        &self,
        rule: &Rule,
        instance: &mut Instance,
        after: Value,
        random: &mut Random,
    ) -> Result<bool, Error> {
        let module = &mut instance.module;
        let types: Vec<_> = module.parameters(instance.body).iter().map(|&it| module.type_of(it)).collect();
        let inputs = types.into_iter().map(|ty| random.constant(module, ty)).collect();
        let mut run = Evaluation { module, ops: self.ops, inputs, excluded: rule.needs };
        let Some(expected) = run.value(instance.result) else { return Ok(false) };
        run.excluded = FastMath::empty();
        let found = run.value(after);
        if found.is_some_and(|found| agree(run.module, expected, found, rule.needs)) {
            return Ok(true);
        }

        let mut bound = Vec::new();
        rule.pattern().visit(&mut |part| {
            if let Pattern::Variable(variable) = *part {
                let value = instance.bindings[variable as usize].and_then(|value| run.value(value));
                bound.push(format!("{variable} = {}", describe(run.module, value)));
            }
        });
        bound.sort();
        bound.dedup();
        let [expected, found] = [Some(expected), found].map(|value| describe(run.module, value));
        Err(rule
            .error(format_args!("it gives {found} in the place of {expected}, where {}", bound.join(", "))))
    }
}

/// Evaluates the expressions of an instance on one input.
struct Evaluation<'a> {
    module: &'a mut Module,
    ops: &'a [&'static OwnOp],
    inputs: Vec<Value>,
    /// The permissions that rule out some floats.
    excluded: FastMath,
}

impl Evaluation<'_> {
    /// The constant that a value has. `None` if it is ill typed or undefined, or involves a float that is ruled out.
    fn value(&mut self, value: Value) -> Option<Value> {
        let constant = match self.module.definition(value) {
            Definition::Constant => self.module.resolve(value),
            Definition::Parameter(_, index) => self.inputs[index],
            Definition::Result(inst, _) => {
                self.module.validate_inst(inst).ok()?;
                let operands: Option<Values> =
                    self.module.operands(inst).iter().map(|&it| self.value(it)).collect();
                let (operands, ty) = (operands?, self.module.type_of(value));
                match self.module.op(inst) {
                    Op::Alu(op) => eval::fold(self.module, op, &operands, &[ty]).ok()?[0],
                    Op::Intrinsic(row) => {
                        let op = self.ops.iter().find(|op| op.has_row(&self.module[row]))?;
                        op.fold(self.module, Flags::empty(), &operands, ty).ok()?
                    }
                    // The simplifier writes out an implicit splat as a `construct`.
                    _ => {
                        let lanes = vec![operands[0]; self.module.types().lanes(ty) as usize];
                        self.module.const_composite(ty, &lanes)
                    }
                }
            }
        };
        (!self.is_ruled_out(constant)).then_some(constant)
    }

    fn is_ruled_out(&self, constant: Value) -> bool {
        if let Some(Constant::Composite(lanes)) = self.module.constant(constant) {
            return lanes.iter().any(|&lane| self.is_ruled_out(lane));
        }
        // Identities of the real numbers say nothing of NaNs or infinities.
        let assumes = |permission| self.excluded.intersects(permission | FastMath::ALGEBRAIC);
        self.module.as_float(constant).is_some_and(|number| {
            number.is_nan() && assumes(FastMath::NO_NAN) || number.is_infinite() && assumes(FastMath::NO_INF)
        })
    }
}

/// Whether two constants are the same, apart from the differences that these permissions allow.
fn agree(module: &Module, a: Value, b: Value, allowed: FastMath) -> bool {
    match (module.constant(a), module.constant(b), module.as_float(a).zip(module.as_float(b))) {
        _ if module.type_of(a) != module.type_of(b) => false,
        (Some(Constant::Composite(a)), Some(Constant::Composite(b)), _) => {
            a.iter().zip(b).all(|(&a, &b)| agree(module, a, b, allowed))
        }
        (_, _, Some((x, y))) if x.is_nan() && y.is_nan() => true,
        (_, _, Some((x, y))) if allowed.intersects(FastMath::ALGEBRAIC) => {
            // A sum may cancel, and its error then depends on the size of its terms, so small results get slack.
            let tolerance = if module.types().bits(module.type_of(a)) == 16 { 1e-2 } else { 1e-5 };
            (x - y).abs() <= tolerance * x.abs().max(8.0)
        }
        (_, _, Some((x, y))) if allowed.contains(FastMath::NO_SIGNED_ZERO) => x == y,
        _ => a == b,
    }
}

/// A constant as a message shows it, such as `u32(0xff)`.
fn describe(module: &Module, constant: Option<Value>) -> String {
    let Some(constant) = constant else { return "an undefined value".into() };
    let contents = match (module.constant(constant), module.as_float(constant)) {
        (Some(Constant::Composite(lanes)), _) => {
            lanes.iter().map(|&lane| describe(module, Some(lane))).collect::<Vec<_>>().join(", ")
        }
        (_, Some(number)) => format!("{number:?}"),
        _ => format!("{:#x}", module.as_bits(constant).unwrap_or_default()),
    };
    format!("{}({contents})", module.types().display(module.type_of(constant)))
}
