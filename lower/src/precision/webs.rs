//! Chooses the values that are held in 16 bits.
//!
//! Operands *flow* into the result of their instruction, or into the phi that an exit gives them to. A result may be
//! narrowed if it is relaxed. A move, a phi or a comparison of floats may also be if all that flows into it is, since
//! it then loses nothing; that is assumed at first and withdrawn where it fails, so that it holds around loops. The
//! values that are left form connected webs. A web with no arithmetic in it would only gain conversions, so it stays.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::{AluOp, Constant, Flags, FloatFormat, Inst, Module, Op, Region, SideTable, Type, Value};

use super::Precision;

/// The magnitudes of normal halves. A device may flush anything less.
const NORMAL_HALVES: std::ops::RangeInclusive<f64> = 1.0 / 16384.0..=65504.0;

/// The operand at `index` flows into `to`.
#[derive(Clone, Copy)]
pub(super) struct Flow {
    pub(super) inst: Inst,
    pub(super) index: usize,
    pub(super) to: Value,
}

/// Why a value may be narrowed.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    RelaxedArithmetic,
    RelaxedMove,
    /// It is not relaxed, and needs all that flows into it to be narrow.
    Lossless,
}

/// The values to narrow, and the operands that flow into them. A comparison's result counts, though it keeps its type.
pub(super) struct Webs {
    pub(super) values: Vec<Value>,
    pub(super) flows: Vec<Flow>,
}

impl Webs {
    pub(super) fn of(module: &Module, precision: &Precision) -> Self {
        let mut graph =
            Graph { module, precision, reasons: SideTable::new(), values: Vec::new(), flows: Vec::new() };
        let mut next_cases = SideTable::new();
        for inst in module.all_insts() {
            graph.add_result(inst);
            graph.add_phis(inst, &mut next_cases);
        }
        let Graph { mut reasons, mut values, mut flows, .. } = graph;

        let (mut users, mut sources) = (Neighbours::default(), Neighbours::default());
        let mut refused = Vec::new();
        for &Flow { inst, index, to } in &flows {
            let (from, is_lossless) = (module.operand(inst, index), reasons[to] == Some(Reason::Lossless));
            users.entry(from).or_default().push(to);
            sources.entry(to).or_default().push(from);
            let is_fit = match module.constant(from) {
                Some(_) => fits(module, from, is_lossless),
                None => !is_lossless || reasons[from].is_some(),
            };
            refused.extend((!is_fit).then_some(to));
        }
        while let Some(value) = refused.pop() {
            if reasons.take(value).is_some() {
                refused.extend(
                    neighbours(&users, value).filter(|&user| reasons[user] == Some(Reason::Lossless)),
                );
            }
        }

        let mut is_reached = SideTable::<Value, bool>::new();
        let mut pending: Vec<_> =
            values.iter().copied().filter(|&it| reasons[it] == Some(Reason::RelaxedArithmetic)).collect();
        while let Some(value) = pending.pop() {
            if reasons[value].is_some() && !std::mem::replace(&mut is_reached[value], true) {
                pending.extend(neighbours(&users, value).chain(neighbours(&sources, value)));
            }
        }
        values.retain(|&value| is_reached[value]);
        flows.retain(|flow| is_reached[flow.to]);
        Self { values, flows }
    }
}

type Neighbours = FxHashMap<Value, SmallVec<[Value; 2]>>;

fn neighbours(all: &Neighbours, value: Value) -> impl Iterator<Item = Value> {
    all.get(&value).into_iter().flatten().copied()
}

/// Whether a constant keeps its value in 16 bits: exactly, or else but for rounding.
///
/// A relaxed operation may narrow any constant. But one such as `1e-6`, which guards a division, would become zero.
pub(super) fn fits(module: &Module, constant: Value, must_be_exact: bool) -> bool {
    match module.constant(constant) {
        Some(Constant::Composite(lanes)) => lanes.iter().all(|&lane| fits(module, lane, must_be_exact)),
        Some(Constant::Undef) => true,
        _ => match (module.as_float(constant), module.as_signed(constant)) {
            (Some(number), _) => {
                let half = FloatFormat::F16.encode(number).and_then(|bits| FloatFormat::F16.decode(bits));
                (number == 0.0 || NORMAL_HALVES.contains(&number.abs()))
                    && (!must_be_exact || half == Some(number))
            }
            (_, Some(number)) if module.types().is_signed(module.type_of(constant)) => {
                i16::try_from(number).is_ok()
            }
            (_, number) => number.is_some_and(|number| u16::try_from(number).is_ok()),
        },
    }
}

struct Graph<'a> {
    module: &'a Module,
    precision: &'a Precision,
    reasons: SideTable<Value, Option<Reason>>,
    /// The values that have a reason, in program order.
    values: Vec<Value>,
    flows: Vec<Flow>,
}

impl Graph<'_> {
    fn has_narrow_form(&self, value: Value) -> bool {
        let (types, ty) = (self.module.types(), self.module.type_of(value));
        types.is_primitive(ty)
            && match types.scalar(ty) {
                Type::F32 => self.precision.floats,
                Type::I32 | Type::U32 => self.precision.integers,
                _ => false,
            }
    }

    fn add(&mut self, value: Value, if_relaxed: Reason, may_be_lossless: bool) -> bool {
        let is_relaxed = self.module.value_flags(value).contains(Flags::RELAXED);
        let reason = if is_relaxed { Some(if_relaxed) } else { may_be_lossless.then_some(Reason::Lossless) };
        self.reasons[value] = reason.filter(|_| self.module.decorations(value).is_empty());
        self.values.extend(self.reasons[value].map(|_| value));
        self.reasons[value].is_some()
    }

    /// Adds the result of arithmetic, a comparison or a move, if all its numbers are of one kind that can be narrowed.
    fn add_result(&mut self, inst: Inst) {
        let (module, types) = (self.module, self.module.types());
        let &[result] = module.results(inst) else { return };
        let operands = module.operands(inst);
        let Some(is_float) = operands.last().map(|&last| types.is_float(module.type_of(last))) else {
            return;
        };
        let (is_move, first) = match module.op(inst) {
            Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_) => (true, 0),
            Op::Alu(AluOp::Select) if (self.precision.has_op)(AluOp::Select) => (true, 1),
            Op::Alu(op) if works_in_16_bits(op, is_float) && (self.precision.has_op)(op) => (false, 0),
            _ => return,
        };
        let is_alike =
            |&it: &Value| self.has_narrow_form(it) && types.is_float(module.type_of(it)) == is_float;
        let compares = types.is_bool(module.type_of(result));
        // A rounding or denormal mode that was asked of `f32` cannot be promised of `f16`.
        let has_modes = module.flags(inst).intersects(Flags::MODES);
        if has_modes || !operands[first..].iter().all(is_alike) || !(compares || is_alike(&result)) {
            return;
        }
        let reason = if is_move { Reason::RelaxedMove } else { Reason::RelaxedArithmetic };
        if self.add(result, reason, is_move || (compares && is_float)) {
            self.flows.extend((first..operands.len()).map(|index| Flow { inst, index, to: result }));
        }
    }

    /// Adds the phis of a construct, and the flows from a construct or an exit into phis.
    fn add_phis(&mut self, inst: Inst, next_cases: &mut SideTable<Region, Option<Region>>) {
        let module = self.module;
        if module.op(inst).is_construct() {
            let parameters = module.regions(inst).iter().flat_map(|&region| module.parameters(region));
            for &phi in module.results(inst).iter().chain(parameters) {
                if self.has_narrow_form(phi) {
                    self.add(phi, Reason::RelaxedMove, true);
                }
            }
        }
        let target = module.exit_target(inst).unwrap_or(inst);
        let parameters = |region: usize| module.parameters(module.regions(target)[region]);
        match module.op(inst) {
            Op::Loop | Op::Repeat => self.connect(inst, 0, parameters(0)),
            Op::Continue(_) => self.connect(inst, 0, parameters(1)),
            Op::Break(_) => self.connect(inst, 0, module.results(target)),
            Op::BreakIf(_) => {
                self.connect(inst, 1, parameters(0));
                self.connect(inst, 1 + parameters(0).len(), module.results(target));
            }
            Op::Switch => {
                module.regions(inst).windows(2).for_each(|pair| next_cases[pair[0]] = Some(pair[1]));
                module
                    .cases(inst)
                    .for_each(|(case, range)| self.connect(inst, range.start, module.parameters(case)));
            }
            Op::Fallthrough => {
                let next = next_cases[module.parent(inst)].expect("the last case does not fall through");
                self.connect(inst, 0, module.parameters(next));
            }
            _ => {}
        }
    }

    fn connect(&mut self, inst: Inst, first: usize, phis: &[Value]) {
        let flows = phis.iter().zip(first..).map(|(&to, index)| Flow { inst, index, to });
        self.flows.extend(flows.filter(|flow| self.reasons[flow.to].is_some()));
    }
}

/// Whether an op on numbers of one kind means on 16 bits what it does on 32.
///
/// That leaves out ops that depend on the width, and integer ops that a cut operand could make undefined.
fn works_in_16_bits(op: AluOp, is_float: bool) -> bool {
    use AluOp::*;
    if is_float {
        return !matches!(op, QuantizeToF16 | FConvert | Bitcast);
    }
    matches!(op, IAdd | ISub | IMul | INeg | SAbs | SSign | UMin | UMax | SMin | SMax | UClamp | SClamp)
        || matches!(op, IAnd | IOr | IXor | INot | IEq | INe | ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe)
}
