//! What each feature promises, written apart from the legalizer.

use tepui_ir::{AluOp, Constant, Inst, Module, Op, Subgroup, SubgroupOp, Type, TypeKind, Types, Value};
use tepui_lower::Features as F;

/// Names the first instruction that is left against a feature.
pub(super) fn check(module: &Module, features: F) -> Result<(), String> {
    for inst in module.all_insts() {
        let broken = features & (by_types(module, inst, features) | by_operation(module, inst, features));
        if !broken.is_empty() {
            return Err(module
                .error_at(inst, tepui_ir::Error::invalid(format!("left by {broken}")))
                .to_string());
        }
    }
    Ok(())
}

fn when(condition: bool, features: F) -> F {
    if condition { features } else { F::empty() }
}

fn leaves(types: &Types, ty: Type, found: &mut Vec<Type>) {
    match types.kind(ty) {
        TypeKind::Array { element, .. } => leaves(types, element, found),
        TypeKind::Struct { .. } => {
            types.members(ty).iter().for_each(|member| leaves(types, member.ty, found))
        }
        TypeKind::Pointer(pointer) => leaves(types, pointer.pointee, found),
        _ => found.push(ty),
    }
}

fn by_types(module: &Module, inst: Inst, features: F) -> F {
    let (types, op, operands) = (module.types(), module.op(inst), module.operands(inst));
    let touches_memory =
        op.is_deref() || op.access().is_some() || matches!(op, Op::Copy(..) | Op::ArrayLength);
    let is_resize = matches!(op, Op::Alu(AluOp::UConvert | AluOp::SConvert));
    // The way between 64-bit memory and words.
    let is_unpacking = matches!(op, Op::Alu(AluOp::Bitcast) | Op::Extract(_) | Op::Construct);
    let mut broken = F::empty();
    for &value in operands.iter().chain(module.results(inst)) {
        let mut found = Vec::new();
        leaves(types, module.type_of(value), &mut found);
        for ty in found {
            let bits = if types.is_int(ty) { types.bits(ty) } else { 32 };
            let is_laid_out = module.modes_of(value).intersects(tepui_ir::Modes::EXTERNAL);
            broken |= when(types.is_vector(ty) && !(2..=4).contains(&types.lanes(ty)), F::VECTOR_LENGTHS)
                | when(bits < 8 || !bits.is_power_of_two(), F::ODD_WIDTHS)
                | when(bits == 8 && !touches_memory && !is_resize, F::WIDEN_INT8)
                | when(bits == 16 && !touches_memory && !is_resize, F::WIDEN_INT16)
                | when(bits > 64, F::WIDE_INTEGERS)
                | when(bits > 32 && !(bits == 64 && (touches_memory || is_unpacking)), F::SPLIT_INT64)
                | when(bits > 32, F::SPLIT_INT64_MEMORY)
                | when(is_laid_out && types.is_bool(ty), F::MEMORY_BOOLEANS);
        }
    }
    let crosses = op.is_construct() || module.exit_target(inst).is_some();
    let has_vector =
        operands.iter().chain(module.results(inst)).any(|&value| types.is_vector(module.type_of(value)));
    let may_splat = features.contains(F::SCALAR_SHIFTS) && is_shift(op);
    let is_shuffle = op == Op::Subgroup(Subgroup::Basic(SubgroupOp::Shuffle));
    broken
        | when(is_shuffle && !has_vector && types.bits(module.type_of(operands[0])) != 32, F::WORD_SHUFFLES)
        | when(crosses && has_vector, F::SCALARIZE_PHIS)
        | when(module.has_implicit_splat(inst) && !may_splat, F::SPLATS)
}

fn is_shift(op: Op) -> bool {
    matches!(op, Op::Alu(AluOp::Shl | AluOp::UShr | AluOp::SShr | AluOp::UShlSat | AluOp::SShlSat))
}

fn by_operation(module: &Module, inst: Inst, features: F) -> F {
    use AluOp::*;
    let Op::Alu(op) = module.op(inst) else { return F::empty() };
    let (types, operands, name) = (module.types(), module.operands(inst), op.name());
    let (first, result) = (module.type_of(operands[0]), module.type_of(module.result(inst)));
    let is_vector = types.is_vector(result);
    let is_nonzero = |value: Value| match module.constant(value) {
        Some(Constant::Composite(lanes)) => {
            lanes.iter().all(|&lane| module.as_bits(lane).is_some_and(|bits| bits != 0))
        }
        _ => module.as_bits(value).is_some_and(|bits| bits != 0),
    };
    let on_32_bits = when(types.bits(first) != 32, F::BIT_OPS_32);
    let expansion = match op {
        _ if name.ends_with("_sat") => F::SATURATING,
        _ if name.ends_with("_overflow") => F::OVERFLOW,
        _ if name.starts_with("reduce_") || op == Parity => F::REDUCTIONS,
        AddCarry | SubBorrow => F::CARRIES,
        UMulExtended | SMulExtended => F::EXTENDED_MULTIPLY,
        UMin | UMax | SMin | SMax | UClamp | SClamp | SAbs | SSign => F::MIN_MAX,
        BitFieldInsert | UBitField | SBitField => F::BIT_FIELDS | on_32_bits,
        Clz | Ctz => F::ZERO_COUNTS,
        FindLsb | UFindMsb | SFindMsb => F::FIND_BITS | on_32_bits,
        BitCount => F::BIT_COUNT | on_32_bits,
        BitReverse => F::BIT_REVERSE | on_32_bits,
        ByteSwap => F::BYTE_SWAP,
        UDiv | SDiv | UMod | SRem | SMod => {
            when(is_nonzero(operands[1]), F::CONSTANT_DIVISION)
                | when(op == SMod, F::SIGNED_MODULO)
                | F::INTEGER_DIVISION
        }
        FDiv => F::FLOAT_DIVISION,
        Reciprocal => when(!features.contains(F::FLOAT_DIVISION), F::RECIPROCAL),
        Saturate => when(!features.contains(F::UNIT_CLAMPS), F::SATURATE),
        Fma => F::FMA,
        Asin | Acos | Atan | Atan2 => F::INVERSE_TRIGONOMETRY,
        Ldexp => F::LDEXP,
        Frexp => F::FREXP,
        QuantizeToF16 => F::QUANTIZE,
        PackHalf2x16 | UnpackHalf2x16 => F::HALF_PACKING,
        FClamp | NClamp | Mix | Step | SmoothStep | FSign | Fract | Modf | Radians | Degrees => {
            F::FLOAT_FORMULAS
        }
        FRem | FMod => F::FLOAT_REMAINDERS,
        FEq | FUNe | FLt | FGe => F::empty(),
        _ if types.is_float(first) && types.is_bool(result) && op.is_lane_wise() => F::FLOAT_COMPARISONS,
        Exp | Log | Pow | Tan | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => F::EXPONENTIALS,
        _ if name.contains("pack_") && name.contains("norm") => F::PACKING,
        LaneAt | WithLaneAt => F::DYNAMIC_LANES,
        FMul => when(module.has_implicit_splat(inst), F::SCALE_SPLATS),
        _ => F::empty(),
    };
    let is_reduction = op.combiner().is_some() || op == Dot;
    let shape = match op {
        _ if types.is_matrix(first) || matches!(op, MatMul | OuterProduct) => F::MATRICES,
        Bitcast => bitcast(types, first, result, features),
        Select => when(is_vector, F::SCALARIZE_SELECTS),
        // Memory that keeps its width is converted a whole vector at a time.
        UConvert | SConvert if types.bits(first).min(types.bits(result)) < 32 => F::empty(),
        UConvert | SConvert | FConvert | UToF | SToF | FToU | FToS => {
            when(is_vector, F::SCALARIZE_CONVERSIONS)
        }
        Length | Distance | Cross | Normalize | FaceForward | Reflect | Refract => {
            when(types.is_vector(first), F::SCALARIZE_REDUCTIONS)
        }
        _ if is_reduction => {
            when(types.is_vector(first), F::SCALARIZE_REDUCTIONS)
                | when(types.lanes(first) == 1, F::SINGLE_LANE_REDUCTIONS)
        }
        _ if !op.is_lane_wise() && op != Scale => F::empty(),
        _ if types.is_bool(result) && !types.is_bool(first) => when(is_vector, F::SCALARIZE_COMPARISONS),
        _ => when(is_vector, F::SCALARIZE_ARITHMETIC),
    };
    let is_by_splat = is_shift(op.into())
        && matches!(module.constant(operands[1]), Some(Constant::Composite(lanes)) if lanes.iter().all(|&lane| lane == lanes[0]));
    expansion | shape | by_format(module, inst, op) | when(is_by_splat, F::SCALAR_SHIFTS)
}

fn by_format(module: &Module, inst: Inst, op: AluOp) -> F {
    use AluOp::*;
    if matches!(op, Select | Bitcast | LaneAt | WithLaneAt) {
        return F::empty();
    }
    let types = module.types();
    let has = |scalar| {
        let mut involved =
            module.iter_operands(inst).chain([module.result(inst)]).map(|it| module.type_of(it));
        involved.any(|ty| types.scalar(types.element(ty).unwrap_or(ty)) == scalar)
    };
    let of_doubles = match op {
        FDiv | Reciprocal | Sqrt | InverseSqrt => F::DOUBLE_DIVISION,
        Round | RoundEven | Trunc | Floor | Ceil | Fract | Modf => F::DOUBLE_ROUNDING,
        _ => F::empty(),
    };
    when(has(Type::F16), if op == FConvert { F::HALF_CONVERSIONS } else { F::WIDEN_FLOAT16 })
        | when(has(Type::F64), F::SOFT_DOUBLES | of_doubles)
}

fn bitcast(types: &Types, from: Type, to: Type, features: F) -> F {
    let is_array = |ty| matches!(types.kind(ty), TypeKind::Array { .. });
    let is_padded = |ty| {
        let bits = types.bits(types.without_arrays(ty));
        types.is_bool(types.without_arrays(ty))
            || (!types.is_scalar(ty) && (bits < 8 || !bits.is_power_of_two()))
    };
    let has_array = is_array(from) || is_array(to);
    let splits_doubles = features.intersects(F::SPLIT_INT64 | F::SPLIT_INT64_MEMORY)
        && types.bits(from).max(types.bits(to)) == 64;
    let pairs_halves = features.contains(F::WIDEN_INT16)
        && [from, to].iter().any(|&ty| types.scalar(ty) == Type::F16 && types.lanes(ty) == 2);
    let regroups = types.lanes(from) != types.lanes(to) && !splits_doubles && !pairs_halves;
    when(has_array, F::ARRAY_BITCASTS)
        | when(is_padded(from) || is_padded(to), F::PADDED_BITCASTS)
        | when(!has_array && regroups, F::VECTOR_BITCASTS)
        | when(
            types.is_vector(from) && types.is_vector(to) && types.lanes(from) == types.lanes(to),
            F::SCALARIZE_CONVERSIONS,
        )
}
