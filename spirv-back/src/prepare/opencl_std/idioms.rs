//! Turns the ops that an integer function or a shuffle was read as back into one instruction.
//!
//! ```text
//! %differing = ixor %x, %y
//! %flipped = iand %differing, %mask   =>   %picked = ext.OpenCL.std bitselect %x, %y, %mask
//! %picked = ixor %x, %flipped
//! ```
//!
//! A device often has hardware for these, which its compiler would not find in the expansion. This is instruction
//! selection by tree patterns. It walks the code backwards, so that a large tree is matched before a smaller one inside
//! it, and it removes what each match leaves unused.

use tepui_ir::{AluOp, Builder, Constant, Inst, Module, Op, Progress, SideTable, Value, Values};
use tepui_spirv::opencl::Instruction as Cl;

use super::{call, has_opencl_types};

enum Pattern {
    /// The function's operand at this index.
    Operand(usize),
    /// An op whose operands are in this order.
    Alu(AluOp, &'static [Pattern]),
    /// An op whose two operands are in either order.
    Commuted(AluOp, &'static [Pattern; 2]),
    /// One result of an extended product of the first two operands.
    Product(AluOp, usize),
    /// A constant in every lane, given the bits of the result's lanes.
    Splat(fn(u64) -> u64),
}

use AluOp::*;
use Pattern::{Alu, Commuted, Operand, Product, Splat};
use tepui_spirv::opencl::is_opencl_number;

const X: Pattern = Operand(0);
const Y: Pattern = Operand(1);
const Z: Pattern = Operand(2);
const ONE: Pattern = Splat(|_| 1);
const LAST_BIT: Pattern = Splat(|bits| bits - 1);
const DIFFERING: Pattern = Commuted(IXor, &[X, Y]);
/// The two words of the signed `x * y + z`, and the high one before the carry.
const LOW: Pattern = Commuted(IAdd, &[Product(SMulExtended, 0), Z]);
const UNCARRIED: Pattern = Commuted(IAdd, &[Product(SMulExtended, 1), Alu(SShr, &[Z, LAST_BIT])]);
const HIGH: Pattern = Alu(Select, &[Alu(ULt, &[LOW, Z]), Alu(IAdd, &[UNCARRIED, ONE]), UNCARRIED]);
const LIMIT: Pattern = Alu(IXor, &[Alu(SShr, &[HIGH, LAST_BIT]), Splat(|bits| (1 << (bits - 1)) - 1)]);
const ROTATED_UP: Pattern = Alu(Shl, &[X, Alu(IAnd, &[Y, LAST_BIT])]);
const ROTATED_DOWN: Pattern = Alu(UShr, &[X, Alu(IAnd, &[Alu(INeg, &[Y]), LAST_BIT])]);
const UPPER_HALF: Pattern = Alu(Shl, &[Alu(UConvert, &[X]), Splat(|bits| bits / 2)]);

const IDIOMS: &[(Cl, Pattern)] = &[
    (Cl::s_abs_diff, Alu(ISub, &[Commuted(SMax, &[X, Y]), Commuted(SMin, &[X, Y])])),
    (Cl::u_abs_diff, Alu(ISub, &[Commuted(UMax, &[X, Y]), Commuted(UMin, &[X, Y])])),
    (Cl::s_hadd, Commuted(IAdd, &[Commuted(IAnd, &[X, Y]), Alu(SShr, &[DIFFERING, ONE])])),
    (Cl::u_hadd, Commuted(IAdd, &[Commuted(IAnd, &[X, Y]), Alu(UShr, &[DIFFERING, ONE])])),
    (Cl::s_rhadd, Alu(ISub, &[Commuted(IOr, &[X, Y]), Alu(SShr, &[DIFFERING, ONE])])),
    (Cl::u_rhadd, Alu(ISub, &[Commuted(IOr, &[X, Y]), Alu(UShr, &[DIFFERING, ONE])])),
    (Cl::s_mad_hi, Commuted(IAdd, &[Product(SMulExtended, 1), Z])),
    (Cl::u_mad_hi, Commuted(IAdd, &[Product(UMulExtended, 1), Z])),
    (Cl::s_mad_sat, Alu(Select, &[Commuted(IEq, &[HIGH, Alu(SShr, &[LOW, LAST_BIT])]), LOW, LIMIT])),
    (Cl::u_mad_sat, Commuted(UAddSat, &[Alu(UMulSat, &[X, Y]), Z])),
    (Cl::rotate, Commuted(IOr, &[ROTATED_UP, ROTATED_DOWN])),
    (Cl::u_upsample, Commuted(IOr, &[UPPER_HALF, Alu(UConvert, &[Y])])),
    (Cl::bitselect, Commuted(IXor, &[X, Commuted(IAnd, &[DIFFERING, Z])])),
];

pub(super) fn select_idioms(module: &mut Module) -> Progress {
    let may_be_root = |&inst: &Inst| {
        matches!(module.op(inst), Op::Construct | Op::Alu(IAdd | ISub | IOr | IXor | UAddSat | Select))
    };
    let (roots, mut uses): (Vec<_>, _) = (module.all_insts().filter(may_be_root).collect(), None);
    for &root in roots.iter().rev() {
        if !module.has_inst(root) || !has_opencl_result(module, root) {
            continue;
        }
        let (result, replaced) = (module.result(root), module.operands(root));
        let Some((instruction, operands)) = idiom(module, root).or_else(|| shuffle(module, result)) else {
            continue;
        };
        let (uses, ty) = (uses.get_or_insert_with(|| count_uses(module)), module.type_of(result));
        let new = call(&mut Builder::before(module, root), instruction, &operands, ty);
        operands.iter().for_each(|&operand| uses[operand] += 1);
        uses[new] = uses[result];
        module.replace(root, &[new]);
        release(module, uses, replaced.to_vec());
    }
    uses.is_some().into()
}

fn has_opencl_result(module: &Module, inst: Inst) -> bool {
    is_opencl_number(module.types(), module.type_of(module.result(inst)))
}

fn idiom(module: &Module, root: Inst) -> Option<(Cl, Values)> {
    let (types, op, result) = (module.types(), module.op(root), module.result(root));
    let ty = module.type_of(result);
    IDIOMS.iter().find_map(|&(instruction, ref pattern)| {
        if !matches!(*pattern, Alu(own, _) | Commuted(own, _) if op == own.into()) {
            return None;
        }
        let matcher = Matcher { module, bits: types.bits(ty).into() };
        let operands: Values = matcher.bind(pattern, result, [None; 3])?.into_iter().flatten().collect();
        let fits = |&operand: &Value| {
            let own = module.type_of(operand);
            if instruction == Cl::u_upsample {
                own == module.type_of(operands[0])
                    && is_opencl_number(types, own)
                    && (types.bits(own) * 2, types.lanes(own)) == (types.bits(ty), types.lanes(ty))
            } else {
                own == ty
            }
        };
        operands.iter().all(fits).then_some((instruction, operands))
    })
}

/// The function's operands, as far as they are known.
type Bindings = [Option<Value>; 3];

struct Matcher<'m> {
    module: &'m Module,
    bits: u64,
}

impl Matcher<'_> {
    fn bind(&self, pattern: &Pattern, value: Value, mut bound: Bindings) -> Option<Bindings> {
        let module = self.module;
        let operands_of = |op: AluOp| {
            module
                .producer(value)
                .filter(|&inst| module.op(inst) == op.into())
                .map(|inst| module.operands(inst))
        };
        match *pattern {
            Operand(index) => (*bound[index].get_or_insert(value) == value).then_some(bound),
            Splat(number) => (splat(module, value)? == number(self.bits)).then_some(bound),
            Alu(op, patterns) => self.bind_all(patterns, &operands_of(op)?, bound),
            Commuted(op, patterns) => {
                let operands = operands_of(op)?;
                let swapped = || self.bind_all(patterns, &[operands[1], operands[0]], bound);
                self.bind_all(patterns, &operands, bound).or_else(swapped)
            }
            Product(op, index) => {
                let operands = operands_of(op)?;
                let is_that_result = module.results(module.producer(value)?)[index] == value;
                self.bind_all(&[X, Y], &operands, bound).filter(|_| is_that_result)
            }
        }
    }

    fn bind_all(&self, patterns: &[Pattern], values: &[Value], bound: Bindings) -> Option<Bindings> {
        patterns
            .iter()
            .zip(values)
            .try_fold(bound, |bound, (pattern, &value)| self.bind(pattern, value, bound))
    }
}

/// The bits in every lane of a constant.
fn splat(module: &Module, value: Value) -> Option<u64> {
    let Constant::Composite(lanes) = module.constant(value)? else { return module.as_bits(value) };
    module.as_bits(lanes[0]).filter(|_| lanes.iter().all(|&lane| lane == lanes[0]))
}

/// Matches `shuffle`, which is one gather, and `shuffle2`, which chooses between two by the mask's next bit.
fn shuffle(module: &Module, value: Value) -> Option<(Cl, Values)> {
    let Some([is_first, first, second]) = module.match_alu(value, Select) else {
        return gather(module, value).map(|operands| (Cl::shuffle, operands.into()));
    };
    let ([x, mask], [y, same_mask]) = (gather(module, first)?, gather(module, second)?);
    let [side, zero] = module.match_alu(is_first, IEq)?;
    let [tested, bit] = module.match_alu(side, IAnd)?;
    let choices = module.types().lanes(module.type_of(x));
    let is_shuffle = (same_mask, tested, module.type_of(y)) == (mask, mask, module.type_of(x))
        && (splat(module, bit), splat(module, zero)) == (Some(choices.into()), Some(0));
    is_shuffle.then(|| (Cl::shuffle2, [x, y, mask].into()))
}

/// The source and the mask of a vector whose every lane is `source[mask[lane] & (lanes of source - 1)]`.
fn gather(module: &Module, value: Value) -> Option<[Value; 2]> {
    let construct = module.producer(value).filter(|&inst| module.op(inst) == Op::Construct)?;
    let mut lanes = module.iter_operands(construct).zip(0..).map(|(lane, position)| {
        let [source, index] = module.match_alu(lane, LaneAt)?;
        let [indices] = module.operands_if(module.producer(index)?, Op::Extract(position))?;
        Some((source, indices))
    });
    let (source, indices) = lanes.next()??;
    let [mask, last] = module.match_alu(indices, IAnd)?;
    let types = module.types();
    let [result, from, by] = [value, source, mask].map(|it| module.type_of(it));
    let is_gather = lanes.all(|lane| lane == Some((source, indices)))
        && has_opencl_types(module, construct)
        && [result, from].iter().all(|&ty| matches!(types.lanes(ty), 2 | 4 | 8 | 16))
        && (types.lanes(by), types.bits(by)) == (types.lanes(result), types.bits(result))
        && splat(module, last) == Some(u64::from(types.lanes(from)) - 1);
    is_gather.then_some([source, mask])
}

fn count_uses(module: &Module) -> SideTable<Value, u32> {
    let mut uses = SideTable::new();
    module.all_insts().flat_map(|inst| module.iter_operands(inst)).for_each(|value| uses[value] += 1);
    uses
}

/// Takes one use from each value, and removes the arithmetic that this leaves unused.
fn release(module: &mut Module, uses: &mut SideTable<Value, u32>, mut values: Vec<Value>) {
    while let Some(value) = values.pop() {
        uses[value] -= 1;
        let is_unused = |&inst: &Inst| {
            matches!(module.op(inst), Op::Alu(_) | Op::Extract(_) | Op::Construct)
                && module.results(inst).iter().all(|&result| uses[result] == 0)
        };
        if let Some(inst) =
            module.producer(value).filter(|_| !module.is_module_level(value)).filter(is_unused)
        {
            values.extend(module.iter_operands(inst));
            module.remove(inst);
        }
    }
}
