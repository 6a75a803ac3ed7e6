//! Makes random instances of a rule's pattern, for the [check](super::check).
//!
//! Types are chosen from the top down: first the result's, and then for each op a list of operand types that the
//! validator accepts with its result. A variable becomes a parameter of the function, or a constant.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tepui_ir::analysis::{KnownInt, known_int};
use tepui_ir::eval::OwnOp;
use tepui_ir::{AluOp, Builder, Cursor, Module, Op, Region, Type, Types, Value, Values};

use super::constants::{all_lanes, has_lanes, number_constant};
use super::random::Random;
use crate::rules::{Condition, Operator, Pattern, Rule, Variable};

/// How many constants are drawn for a variable, in search of one that its conditions accept.
const DRAWS: usize = 200;

/// A function that computes a pattern from its parameters.
pub(super) struct Instance {
    pub(super) module: Module,
    pub(super) body: Region,
    pub(super) result: Value,
    pub(super) bindings: [Option<Value>; Variable::COUNT],
}

/// The types that rules are checked at, and the ways in which each op may be typed with them.
pub(super) struct Typings {
    /// It declares the types, and each instance starts as a copy of it.
    module: Module,
    types: Vec<Type>,
    operands: FxHashMap<(Op, Type), Rc<[Vec<Type>]>>,
}

impl Typings {
    /// The common scalars and those that the driver's ops name, pairs of each, and a few longer float types.
    pub(super) fn new(ops: &[&OwnOp]) -> Self {
        let mut module = Module::new();
        let mut types = vec![Type::BOOL, Type::I8, Type::U16, Type::U32, Type::I32, Type::I64];
        types.extend([Type::F16, Type::F32, Type::F64]);
        for signature in ops.iter().map(|op| op.signature()) {
            for &lane in signature.operands.iter().chain([&signature.result]) {
                if !types.iter().any(|&ty| lane.admits(module.types(), ty)) {
                    types.extend(signature.resolve(module.types_mut(), lane, &[], Type::BOOL));
                }
            }
        }
        let table = module.types_mut();
        let pairs: Vec<_> = types.iter().map(|&scalar| table.vector(scalar, 2)).collect();
        let [two, three, four] = [2, 3, 4].map(|lanes| table.vector(Type::F32, lanes));
        types.extend(pairs.into_iter().chain([three, four, table.matrix(two, 2)]));
        Self { module, types, operands: FxHashMap::default() }
    }

    /// The types that a pattern might have.
    pub(super) fn of_pattern(&mut self, pattern: &Pattern) -> Vec<Type> {
        self.types.clone().into_iter().filter(|&ty| self.may_have(pattern, ty)).collect()
    }

    /// Whether a pattern might have a type, judging by its outermost op alone.
    fn may_have(&mut self, pattern: &Pattern, ty: Type) -> bool {
        match *pattern {
            Pattern::Variable(_) => true,
            Pattern::Number(_) => self.module.types().is_primitive(ty),
            Pattern::Typed(scalar, inner) => {
                has_lanes(self.module.types(), ty, scalar) && self.may_have(inner, ty)
            }
            Pattern::Op(op, _) => !self.of_operands(op, ty).is_empty(),
        }
    }

    /// The lists of operand types with which an op gives `result`. None has an implicit splat, as the matcher meets none.
    fn of_operands(&mut self, operator: Operator, result: Type) -> Rc<[Vec<Type>]> {
        let op = operator.declare(&mut self.module);
        let (module, all) = (&self.module, &self.types[..]);
        let find = || {
            let lists = match operator {
                Operator::Alu(op) => alu_operands(module.types(), op, result, all),
                Operator::Own(op) => op.signature().operands.iter().fold(vec![vec![]], |lists, lane| {
                    let types = module.types();
                    let fits = |&ty: &Type| lane.admits(types, ty) && types.lanes(ty) == types.lanes(result);
                    let longer =
                        |list| all.iter().copied().filter(fits).map(move |ty| [list, &[ty][..]].concat());
                    lists.iter().map(Vec::as_slice).flat_map(longer).collect()
                }),
            };
            lists.into_iter().filter(|list| module.validate_signature(op, list, &[result]).is_ok()).collect()
        };
        self.operands.entry((op, result)).or_insert_with(find).clone()
    }
}

/// The lists in which each operand has the result's type or one other. Few ALU ops can be typed in no such way.
fn alu_operands(types: &Types, op: AluOp, result: Type, all: &[Type]) -> Vec<Vec<Type>> {
    let mut lists = vec![vec![result; op.arity()]];
    for &other in all.iter().filter(|&&other| other != result) {
        for places in 1..1u32 << op.arity() {
            lists.push(
                (0..op.arity()).map(|index| if places >> index & 1 == 1 { other } else { result }).collect(),
            );
        }
    }
    let is_splat =
        |(index, &ty): (usize, &Type)| op.accepts_splat(index) && types.lanes(ty) != types.lanes(result);
    lists.retain(|list: &Vec<Type>| !list.iter().enumerate().any(is_splat));
    lists
}

impl Instance {
    /// An instance of the rule's pattern that has this type. `None` if the random choices did not fit together.
    pub(super) fn new(rule: &Rule, ty: Type, typings: &mut Typings, random: &mut Random) -> Option<Self> {
        let mut module = typings.module.clone();
        let function = module.add_function("instance", &[], Type::VOID);
        let body = module[function].body();
        let mut maker =
            InstanceBuilder { module, body, rule, typings, random, bindings: [None; Variable::COUNT] };
        let result = maker.expression(&rule.pattern(), ty)?;
        Some(Self { module: maker.module, body, result, bindings: maker.bindings })
    }
}

struct InstanceBuilder<'a> {
    module: Module,
    body: Region,
    rule: &'a Rule,
    typings: &'a mut Typings,
    random: &'a mut Random,
    bindings: [Option<Value>; Variable::COUNT],
}

impl InstanceBuilder<'_> {
    fn expression(&mut self, pattern: &Pattern, ty: Type) -> Option<Value> {
        match *pattern {
            Pattern::Variable(variable) => {
                let value = self.bindings[variable as usize].or_else(|| self.variable(variable, ty))?;
                Some(*self.bindings[variable as usize].insert(value))
            }
            Pattern::Number(number) => number_constant(&mut self.module, ty, number),
            Pattern::Typed(_, inner) => self.expression(inner, ty),
            Pattern::Op(operator, patterns) => {
                let lists = self.typings.of_operands(operator, ty);
                let mut fits = |list: &&[Type]| {
                    patterns.iter().zip(*list).all(|(it, &ty)| self.typings.may_have(it, ty))
                };
                let lists: Vec<_> = lists.iter().map(Vec::as_slice).filter(&mut fits).collect();
                // The first list is the plainest, and so the likeliest to suit a variable that appears twice.
                let (plainest, any) = (*lists.first()?, self.random.pick(&lists));
                let types = self.random.pick(&[plainest, any]);
                let operands: Option<Values> =
                    patterns.iter().zip(types).map(|(pattern, &ty)| self.expression(pattern, ty)).collect();
                let op = operator.declare(&mut self.module);
                let value = Builder::new(&mut self.module, Cursor::End(self.body)).typed(op, &operands?, ty);
                self.module.validate_inst(self.module.producer(value)?).is_ok().then_some(value)
            }
        }
    }

    /// A value for a variable, which has a fair chance of meeting the conditions on it.
    fn variable(&mut self, variable: Variable, ty: Type) -> Option<Value> {
        let conditions = self.rule.conditions.iter().filter(|it| it.variables().contains(&variable));
        let (mut must_be_constant, mut known) = (variable.is_constant(), Vec::new());
        for condition in conditions.clone() {
            match *condition {
                Condition::Known(_, test) => known.push(test),
                Condition::Bits(..) | Condition::Float(..) | Condition::BothBits(..) => {
                    must_be_constant = true
                }
                _ => {}
            }
        }
        if must_be_constant {
            let accepts = |module: &Module, constant| {
                let passes = |lane| {
                    conditions.clone().all(|condition| match *condition {
                        Condition::Bits(_, test) => module.as_bits(lane).is_some_and(test),
                        Condition::Float(_, test) => module.as_float(lane).is_some_and(test),
                        _ => true,
                    })
                };
                all_lanes(module, constant, &passes)
            };
            return (0..DRAWS).find_map(|draw| {
                let make = if draw == 0 { Random::constant } else { Random::any_constant };
                let constant = make(self.random, &mut self.module, ty);
                accepts(&self.module, constant).then_some(constant)
            });
        }
        let parameter = self.module.add_parameter(self.body, ty);
        if known.is_empty() { Some(parameter) } else { self.masked(parameter, &known) }
    }

    /// A parameter with enough of its bits fixed to pass the tests. It is mostly as few as will do, since a wrong rule
    /// tends to fail at the edge of its condition.
    fn masked(&mut self, parameter: Value, tests: &[fn(KnownInt) -> bool]) -> Option<Value> {
        let ty = self.module.type_of(parameter);
        let width = self.module.types().bits(ty);
        if !self.module.types().is_int(ty) || width > u64::BITS {
            return None;
        }
        let keeps_low_bits = self.random.pick(&[true, true, false]);
        let (fill, any_width) =
            (self.random.constant(&mut self.module, ty), self.random.below(width.into()) as u32);
        let fill = self.random.pick(&[self.module.const_int(ty, 0), fill]);
        (self.random.pick(&[0, 0, any_width])..width).find_map(|fixed| {
            let free =
                if keeps_low_bits { u64::MAX >> (u64::BITS - width + fixed) } else { u64::MAX << fixed };
            let [free, rest] = [free, !free].map(|bits| self.module.const_bits(ty, bits));
            let mut b = Builder::new(&mut self.module, Cursor::End(self.body));
            let (varying, set) = (b.iand(parameter, free), b.iand(fill, rest));
            let value = b.ior(varying, set);
            let known = known_int(&self.module, value)?;
            tests.iter().all(|test| test(known)).then_some(value)
        })
    }
}
