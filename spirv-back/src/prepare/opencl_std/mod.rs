//! Picks the instructions of `OpenCL.std` for a kernel, which may not use `GLSL.std.450`.
//!
//! ```text
//! %low = umin %a, %b                =>  %low = ext.OpenCL.std u_min %a, %b
//! %exponent = opencl.frexp_exponent %x  %_ = ext.OpenCL.std frexp %x, %local
//!                                       %exponent = load %local
//! ```
//!
//! Each op that the set has becomes an intrinsic which names its instruction, and which the writer encodes as it does any
//! other. What only a shader has, such as `find_lsb`, is expanded by the legalizer, and the ops of that expansion are
//! picked in turn. Ops on types that OpenCL lacks are left for a second run, once those types are gone. Some loads and stores
//! become [instructions of the set](transfers) too, and so do the [expansions](idioms) of integer functions and shuffles.

mod idioms;
mod transfers;

use std::collections::HashMap;

use tepui_ir::{AluOp, Argument, Builder, Effects, Error, Inst, InstView, IntrinsicData, Module};
use tepui_ir::{Op, OpenClFunction, PointerUse, Progress, SideTable, Type, Value, Values};
use tepui_lower::{Features, Target, legalize};
use tepui_spirv::intrinsics::EXTENDED_PREFIX;
use tepui_spirv::opencl::{self, Instruction as Cl, is_opencl_number};
use tepui_spirv::ops;

/// The features that expand the ops which only a shader has, and what their expansions need.
const SHADER_ONLY: Features = Features::FIND_BITS
    .union(Features::BIT_FIELDS)
    .union(Features::BIT_REVERSE)
    .union(Features::MIN_MAX)
    .union(Features::FLOAT_FORMULAS)
    .union(Features::FREXP)
    .union(Features::QUANTIZE)
    .union(Features::PACKING)
    .union(Features::HALF_PACKING)
    .union(Features::MATRICES)
    .union(Features::SCALARIZE_REDUCTIONS)
    .union(Features::SATURATING)
    .union(Features::OVERFLOW)
    .union(Features::SATURATE)
    .union(Features::SPLATS);

/// Rewrites a kernel's ALU ops and [`OpenClFunction`]s as the instructions of `OpenCL.std` that SPIR-V needs for them.
///
/// The result is meant for the writer alone: no other pass, nor the interpreter, knows what those instructions do.
///
/// # Errors
///
/// If an intrinsic has the name of a function and other types.
#[inline]
pub fn select_opencl_std(module: &mut Module) -> Result<Progress, Error> {
    if module.is_kernel() { select_all(module) } else { Ok(Progress::Unchanged) }
}

#[cold]
fn select_all(module: &mut Module) -> Result<Progress, Error> {
    let mut progress =
        transfers::select_transfers(module) | idioms::select_idioms(module) | select_direct(module)?;
    if module.views_in_any_order().any(|view| is_shader_only(module, view.inst)) {
        progress |= legalize(module, &Target::new(SHADER_ONLY))?;
        progress |= select_direct(module)?;
    }
    Ok(progress | match_shift_counts(module))
}

/// Gives each shift a count as wide as what it shifts. SPIR-V does not ask that, but the translator to LLVM that PoCL
/// uses does, and expansions shift 64-bit integers by 32-bit counts.
fn match_shift_counts(module: &mut Module) -> Progress {
    let mut progress = Progress::Unchanged;
    let is_shift = |view: &InstView| matches!(view.op(), Op::Alu(AluOp::Shl | AluOp::UShr | AluOp::SShr));
    let shifts: Vec<_> = module.views_in_any_order().filter(is_shift).map(|view| view.inst).collect();
    for inst in shifts {
        let (ty, count) = (module.type_of(module.result(inst)), module.operand(inst, 1));
        let is_as_wide = module.types().bits(module.type_of(count)) == module.types().bits(ty);
        if !is_as_wide && has_opencl_types(module, inst) && !module.has_implicit_splat(inst) {
            let count = Builder::before(module, inst).zero_extend(count, ty);
            module.set_operand(inst, 1, count);
            progress = Progress::Changed;
        }
    }
    progress
}

fn is_shader_only(module: &Module, inst: Inst) -> bool {
    use AluOp::*;
    let Op::Alu(op) = module.op(inst) else { return false };
    let needs_shader = matches!(op, BitFieldInsert | UBitField | SBitField | BitReverse | QuantizeToF16);
    (needs_shader || ops::alu_glsl(op).is_some()) && has_opencl_types(module, inst)
}

fn has_opencl_types(module: &Module, inst: Inst) -> bool {
    let mut values = module.iter_operands(inst).chain(module.results(inst).iter().copied());
    values.all(|value| is_opencl_number(module.types(), module.type_of(value)))
}

/// Replaces each op that is one instruction of the set.
fn select_direct(module: &mut Module) -> Result<Progress, Error> {
    let is_due = |view: InstView| match *view.op() {
        Op::Alu(op) => alu_instruction(module, view.inst, op).is_some(),
        Op::Intrinsic(row) => OpenClFunction::of_row(&module[row]).is_some(),
        _ => false,
    };
    if !module.views_in_any_order().any(is_due) {
        return Ok(Progress::Unchanged);
    }
    let (mut is_used, mut frexps) = (None, HashMap::new());
    module.try_rewrite(|b, inst| {
        let instruction = match b.op(inst) {
            Op::Alu(op) => alu_instruction(b, inst, op),
            Op::Intrinsic(row) => {
                OpenClFunction::of_row(&b[row]).map(|it| checked(b, inst, it)).transpose()?
            }
            _ => None,
        };
        let is_legal = || has_opencl_types(b, inst) && !b.has_implicit_splat(inst);
        let Some(instruction) = instruction.filter(|_| is_legal()) else { return Ok(None) };
        let (mut operands, ty) = (b.operands(inst), b.type_of(b.results(inst)[0]));
        let first = b.type_of(operands[0]);
        Ok(Some(match instruction {
            Cl::s_mul_hi | Cl::u_mul_hi => {
                let is_used = is_used.get_or_insert_with(|| used_low_halves(b));
                let low = if is_used[inst] { b.imul(operands[0], operands[1]) } else { b.undef(ty) };
                Values::from([low, call(b, instruction, &operands, ty)])
            }
            Cl::modf => call_with_pointer(b, instruction, operands, ty).into(),
            Cl::fract => call_with_pointer(b, instruction, operands, ty)[0].into(),
            // One instruction gives both the fraction and the exponent.
            Cl::frexp => {
                let exponents = b.types_mut().with_scalar(ty, Type::U32);
                let both = frexps.entry((b.parent(inst), operands[0]));
                let both = both.or_insert_with(|| call_with_pointer(b, instruction, operands, exponents));
                both[usize::from(ty != first)].into()
            }
            Cl::remquo | Cl::lgamma_r => call_with_pointer(b, instruction, operands, ty)[1].into(),
            Cl::ldexp => {
                operands[1] = as_int(b, operands[1]);
                call(b, instruction, &operands, ty).into()
            }
            _ => call(b, instruction, &operands, ty).into(),
        }))
    })
}

/// An instruction that gives at least what the op promises.
fn alu_instruction(module: &Module, inst: Inst, op: AluOp) -> Option<Cl> {
    use AluOp::*;
    let (types, first) = (module.types(), module.type_of(module.operand(inst, 0)));
    Some(match op {
        SMulExtended => Cl::s_mul_hi,
        UMulExtended => Cl::u_mul_hi,
        // The core instruction can change the width.
        BitCount if types.bits(first) != types.bits(module.type_of(module.result(inst))) => return None,
        FSign => Cl::sign,
        FClamp => Cl::fclamp,
        Round => Cl::rint,
        Pow => Cl::pow,
        Atan2 => Cl::atan2,
        Asinh => Cl::asinh,
        Acosh => Cl::acosh,
        Atanh => Cl::atanh,
        Cross => Cl::cross,
        Length if types.lanes(first) <= 4 => Cl::length,
        Distance if types.lanes(first) <= 4 => Cl::distance,
        Normalize if types.lanes(first) <= 4 => Cl::normalize,
        _ => opencl::integer_instruction(op)
            .or_else(|| opencl::function_instruction(OpenClFunction::from_alu(op)?))?,
    })
}

/// The instruction of an intrinsic, whose types must be the function's.
fn checked(module: &Module, inst: Inst, function: OpenClFunction) -> Result<Cl, Error> {
    let types_of = |values: &[Value]| values.iter().map(|&value| module.type_of(value)).collect::<Vec<_>>();
    function.check(module.types(), &types_of(&module.operands(inst)), &types_of(module.results(inst)))?;
    let whole = if function == OpenClFunction::FrexpExponent { OpenClFunction::Frexp } else { function };
    Ok(opencl::function_instruction(whole).expect("every other function has an instruction"))
}

/// The instructions whose first result is used, which for an extended product is its low half.
fn used_low_halves(module: &Module) -> SideTable<Inst, bool> {
    let mut is_used = SideTable::new();
    for value in module.all_insts().flat_map(|inst| module.iter_operands(inst)) {
        if let Some(producer) = module.producer(value) {
            is_used[producer] |= module.results(producer)[0] == value;
        }
    }
    is_used
}

/// A signed integer of any width as the nearest one of 32 bits.
fn as_int(b: &mut Builder<'_>, mut value: Value) -> Value {
    let ty = b.type_of(value);
    if b.types().bits(ty) == 32 {
        return value;
    }
    if b.types().bits(ty) > 32 {
        let [low, high] = [i32::MIN, i32::MAX].map(|bound| b.const_int(ty, bound.into()));
        value = call(b, Cl::s_clamp, &[value, low, high], ty);
    }
    let words = b.types_mut().with_scalar(ty, Type::U32);
    b.sconvert(value, words)
}

/// The intrinsic that the writer encodes as this instruction, with a literal after its operands if one is given.
fn declare(module: &mut Module, instruction: Cl, operands: &[Value], literal: Option<u32>) -> Op {
    let has_pointer = operands.iter().any(|&operand| module.pointer_of(operand).is_some());
    let effects = if has_pointer { Effects::default() } else { Effects::PURE };
    let mut row = IntrinsicData::new(format!("{EXTENDED_PREFIX}{}", opencl::SET), operands.len(), effects);
    row.arguments.insert(0, Argument::Literal(instruction as u32));
    row.arguments.extend(literal.map(Argument::Literal));
    if matches!(instruction, Cl::vloadn | Cl::vload_half | Cl::vload_halfn) {
        row.pointers = vec![PointerUse::READ; 2];
    }
    Op::Intrinsic(module.declare_intrinsic(row))
}

fn call(b: &mut Builder<'_>, instruction: Cl, operands: &[Value], ty: Type) -> Value {
    let op = declare(b, instruction, operands, None);
    b.typed(op, operands, ty)
}

/// Both results of an instruction that stores its second, of type `stored`, through a pointer.
fn call_with_pointer(b: &mut Builder<'_>, instruction: Cl, mut operands: Values, stored: Type) -> [Value; 2] {
    let (local, ty) = (b.local("", stored), b.type_of(operands[0]));
    operands.push(local);
    [call(b, instruction, &operands, ty), b.load(local)]
}
