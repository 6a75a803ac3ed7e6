//! Legalizes the module-level expressions over specialization constants.
//!
//! ```text
//! @scale: f32 = utof @n  =>  fn @f() -> f32 {
//! fn @f() -> f32 {             %scale: f32 = utof @n
//!   return @scale              return %scale
//! }                          }
//! ```
//!
//! Few operations are allowed at module level, so the general rewrites cannot run there. Instead an illegal
//! expression, and every expression that depends on it, is copied to the start of each function that uses it, where
//! it is legalized like any other code. Integer minimum and maximum often size arrays, so they stay at module level
//! as selects.

use std::collections::BTreeSet;

use tepui_ir::{
    AluOp, Builder, Cloner, Error, GrowthLimit, Inst, Module, Op, Progress, SideTable, Type, Value, Values,
};

use super::number::Number;
use super::type_rules::{TypeRules, memory_bits, with_bits};
use super::{Features, Target};

pub(super) fn legalize_globals(
    module: &mut Module,
    target: &Target,
    rules: TypeRules,
    growth: GrowthLimit,
) -> Result<Progress, Error> {
    let mut progress = Progress::Unchanged;
    let is_strict = target.features.contains(Features::SPEC_EXPRESSIONS);
    for inst in module.insts(module.globals()).collect::<Vec<_>>() {
        progress |= widen_spec_constant(module, inst, rules).map_err(|error| module.error_at(inst, error))?;
        if is_strict {
            progress |= expand_in_place(module, inst);
        }
    }
    let mut is_sunk = SideTable::<Value, bool>::new();
    let mut sunk = Vec::new();
    for inst in module.insts(module.globals()) {
        let operands = module.operands(inst);
        let is_lacking =
            |&value: &Value| is_sunk[value] || holds_lacking(module, rules, module.type_of(value));
        if operands.iter().chain(module.results(inst)).any(is_lacking)
            || (is_strict && !is_spec_op(module, inst))
        {
            module.results(inst).iter().for_each(|&result| is_sunk[result] = true);
            sunk.push(inst);
        }
    }
    if !sunk.is_empty() {
        sink(module, &sunk, growth)?;
        progress = Progress::Changed;
    }
    Ok(progress)
}

fn holds_lacking(module: &Module, rules: TypeRules, ty: Type) -> bool {
    let types = module.types();
    let mut pending = vec![ty];
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(ty) = pending.pop().map(|ty| types.without_arrays(ty)) {
        if rules.lacks_in_memory(types, ty) {
            return true;
        }
        pending
            .extend(types.members(ty).iter().map(|member| member.ty).filter(|&member| seen.insert(member)));
    }
    false
}

/// Declares a specialization constant of an odd width with the bytes that it takes in memory.
fn widen_spec_constant(module: &mut Module, inst: Inst, rules: TypeRules) -> Result<Progress, Error> {
    let (op @ Op::SpecConstant(_), &[result]) = (module.op(inst), module.results(inst)) else {
        return Ok(Progress::Unchanged);
    };
    let (ty, types) = (module.type_of(result), module.types());
    if !rules.lacks_in_memory(types, ty) {
        return Ok(Progress::Unchanged);
    }
    let bits = memory_bits(types.bits(ty));
    if !rules.stores_natively(bits) {
        return Err(Error::unsupported("a specialization constant that is wider than the target's integers"));
    }
    let wider = with_bits(module.types_mut(), ty, bits);
    let default = Number::of(module, module.operand(inst, 0)).unwrap_or(Number::ZERO).constant(module, wider);
    let declared = Builder::before(module, inst).value(op, &[default]);
    let name = module.name(result).clone();
    module.set_name(declared, name);
    module.set_op(inst, AluOp::UConvert.into());
    module.set_operands(inst, &[declared]);
    Ok(Progress::Changed)
}

/// Expands what is likely to size an array, and so must stay at module level.
fn expand_in_place(module: &mut Module, inst: Inst) -> Progress {
    let had_splat = module.has_implicit_splat(inst);
    module.expand_splats_of(inst);
    let comparison = match module.op(inst) {
        Op::Alu(AluOp::UMin) => AluOp::ULt,
        Op::Alu(AluOp::UMax) => AluOp::UGt,
        Op::Alu(AluOp::SMin) => AluOp::SLt,
        Op::Alu(AluOp::SMax) => AluOp::SGt,
        _ => return had_splat.into(),
    };
    let (operands, ty) = (module.operands(inst), module.type_of(module.result(inst)));
    let mut b = Builder::before(module, inst);
    let [first, second] = [0, 1].map(|index| b.reinterpret(operands[index], ty));
    let keeps_first = b.value(comparison, &operands);
    module.set_op(inst, AluOp::Select.into());
    module.set_operands(inst, &[keeps_first, first, second]);
    Progress::Changed
}

/// Whether `OpSpecConstantOp` or its kin can say a module-level instruction in a shader.
///
/// [`Features::SPEC_EXPRESSIONS`] leaves no other.
pub fn is_spec_op(module: &Module, inst: Inst) -> bool {
    use AluOp::*;
    let types = module.types();
    match module.op(inst) {
        Op::Alu(Bitcast) => {
            let [from, to] =
                [module.operand(inst, 0), module.result(inst)].map(|value| module.type_of(value));
            types.is_int(from) && types.is_int(to) && types.lanes(from) == types.lanes(to)
        }
        Op::Alu(op) => {
            matches!(op, IAdd | ISub | IMul | INeg | UDiv | SDiv | UMod | SRem | SMod | Shl | UShr | SShr)
                || matches!(
                    op,
                    IAnd | IOr | IXor | INot | And | Or | Xor | Xnor | Not | Select | QuantizeToF16
                )
                || matches!(op, IEq | INe | ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe)
                || matches!(op, UConvert | SConvert | FConvert)
        }
        op => op != Op::Reshape,
    }
}

fn sink(module: &mut Module, sunk: &[Inst], growth: GrowthLimit) -> Result<(), Error> {
    let (mut positions, mut cloner) = (SideTable::<Value, Option<usize>>::new(), Cloner::new());
    for (position, &inst) in sunk.iter().enumerate() {
        module.results(inst).iter().for_each(|&result| positions[result] = Some(position));
    }
    for function in module.functions() {
        let body = module[function].body();
        let users: Vec<Inst> = module.insts_within(body).collect();
        let (mut needed, mut pending) = (BTreeSet::new(), users.clone());
        while let Some(inst) = pending.pop() {
            let used = module.iter_operands(inst).filter_map(|operand| positions[operand]);
            pending.extend(used.filter(|&position| needed.insert(position)).map(|position| sunk[position]));
        }
        let start = module.start_of(body);
        for position in needed {
            cloner.clone_inst(module, sunk[position], start);
        }
        growth.check(module)?;
        for inst in users {
            let operands: Values = module.operands(inst).iter().map(|&value| cloner.value(value)).collect();
            module.set_operands(inst, &operands);
        }
    }
    // Only types and declarations can still mention them, and the validator knows every such place.
    let refusal = module.error_at(sunk[0], Error::unsupported(
        "a type or a declaration depends on an expression that the target cannot compute at module level, \
         such as this one",
    ));
    sunk.iter().for_each(|&inst| module.remove(inst));
    module.validate().map_err(|_| refusal)
}
