//! The rules on one instruction's operands and results. The op table (`op/table.rs`) says which apply to each op.

use smallvec::SmallVec;

use super::{alu, memory};
use crate::{AluOp, Error, Image, ImageOp, Inst, Mode, Module, Op, Scan, Shuffle, Subgroup, SubgroupOp};
use crate::{Function, IntrinsicData, Type, TypeKind, Types, Value};

pub(super) fn check(module: &Module, inst: Inst) -> Result<(), Error> {
    let (op, results) = (module.op(inst), module.results(inst));
    let types = |values: &[Value]| values.iter().map(|&it| module.type_of(it)).collect::<SmallVec<[_; 8]>>();
    check_signature(module, op, &types(&module.operands(inst)), &types(results))?;
    if module.parent(inst) == module.globals() {
        let is_pure = module.effects(inst).traits.contains(crate::Traits::PURE);
        // The initializers of a kernel's variables may hold addresses.
        let is_address = module.is_kernel() && (op.is_deref() || op == Op::PtrToInt);
        let fits = is_pure && (is_on_values(op) || is_address) && !results.is_empty();
        ensure!(fits, "only pure operations on values may stand at module level");
    }
    if let Op::SpecConstant(_) = op {
        ensure!(module.parent(inst) == module.globals(), "a specialization constant must be at module level");
        ensure!(module.constant(module.operand(inst, 0)).is_some(), "its default must be a constant");
    }
    Ok(())
}

/// Passes that rewrite or remove variables, pointers and handles look for their uses in functions alone.
fn is_on_values(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Alu(_) | Construct | Extract(_) | Insert(_) | Shuffle(_) | Reshape | SpecConstant(_) | Intrinsic(_)
    )
}

/// The commonest ops are told apart first, so that a caller who knows the op pays for its rule alone.
#[inline(always)]
pub(super) fn check_signature(
    module: &Module,
    op: Op,
    operands: &[Type],
    results: &[Type],
) -> Result<(), Error> {
    let types = module.types();
    match (op, operands, results) {
        (Op::Load(_), &[source], &[result]) => memory::check_load(module, source, result),
        (Op::Store(_), &[target, value], []) => memory::check_store(module, target, value),
        (Op::Alu(op), &[a, b], &[ty]) if a == ty && b == ty && alu::keeps_type(types, op, ty) => Ok(()),
        (Op::Alu(op), ..) => check_alu(types, op, operands, results),
        _ => op.check(module, operands, results),
    }
    .map_err(|error| with_types(types, error, operands, results))?;
    for &ty in results {
        check_value_type(types, ty)?;
    }
    Ok(())
}

#[inline]
pub(crate) fn check_alu(types: &Types, op: AluOp, operands: &[Type], results: &[Type]) -> Result<(), Error> {
    ensure!(alu::fits(types, op, operands, results), "{}", alu::rule(op));
    ensure!(op != AluOp::Select || may_cross_exits(types, results[0]), "a handle cannot be selected");
    Ok(())
}

#[inline(always)]
pub(super) fn check_value_type(types: &Types, ty: Type) -> Result<(), Error> {
    let fits = ty != Type::VOID && types.is_bare(ty) && !types.holds_runtime_array(ty);
    if fits { Ok(()) } else { Err(no_value_type(types, ty)) }
}

#[cold]
fn no_value_type(types: &Types, ty: Type) -> Error {
    match ty {
        Type::VOID => Error::invalid("a value cannot be `void`"),
        _ if types.is_bare(ty) => Error::invalid("a value cannot hold a runtime array"),
        _ => Error::invalid(format!("a value has a bare type, not {}", types.display(ty))),
    }
}

#[cold]
fn with_types(types: &Types, error: Error, operands: &[Type], results: &[Type]) -> Error {
    let list = |list: &[Type]| {
        let shown = list.iter().take(8).map(|&ty| types.display(ty).to_string());
        shown.chain((list.len() > 8).then(|| "...".into())).collect::<Vec<_>>().join(", ")
    };
    Error::invalid(format!("{}; found ({}) -> ({})", error.kind(), list(operands), list(results)))
}

pub(crate) fn check_call(
    module: &Module,
    callee: Function,
    operands: &[Type],
    results: &[Type],
) -> Result<(), Error> {
    ensure!(module.has_function(callee), "the callee has been removed");
    let parameters = module.parameters(module[callee].body());
    ensure!(have_types(module, parameters, operands), "the arguments must match the parameters");
    let returned = Some(module[callee].return_type).filter(|&ty| ty != Type::VOID);
    ensure!(results == returned.as_slice(), "a call gives what its callee returns");
    Ok(())
}

pub(crate) fn check_intrinsic(
    types: &Types,
    row: &IntrinsicData,
    operands: &[Type],
    results: &[Type],
) -> Result<(), Error> {
    ensure!(operands.len() == row.operand_count(), "`{}` takes {} operands", row.name, row.operand_count());
    let commutes = row.effects.traits.contains(crate::Traits::COMMUTATIVE);
    ensure!(!commutes || operands.len() >= 2, "`{}` is commutative, so it needs two operands", row.name);
    if let Some(signature) = &row.signature {
        ensure!(signature.admits(types, operands, results), "`{}` is {signature}, lane for lane", row.name);
    }
    Ok(())
}

/// Whether values of the type may be a construct's results or its regions' parameters.
pub(crate) fn may_cross_exits(types: &Types, ty: Type) -> bool {
    !types.holds_handle(ty) && !types.held_pointers(ty).has(Mode::Uniform)
}

pub(super) fn have_types(module: &Module, values: &[Value], types: &[Type]) -> bool {
    values.iter().map(|&value| module.type_of(value)).eq(types.iter().copied())
}

pub(crate) fn is_made_of(types: &Types, ty: Type, parts: &[Type]) -> bool {
    if types.is_vector(ty) {
        return parts.iter().all(|&part| types.scalar(part) == types.scalar(ty))
            && (parts.iter().map(|&part| types.lanes(part)).sum::<u32>() == types.lanes(ty)
                || *parts == [types.scalar(ty)]);
    }
    // An array whose length is symbolic is right only for one value of it, which cannot be checked.
    types.length(ty).is_some_and(|length| length.fixed().is_none_or(|count| count as usize == parts.len()))
        && parts.iter().zip(0..).all(|(&part, index)| types.part(ty, index) == Some(part))
}

pub(crate) fn shuffle_fits(types: &Types, shuffle: Shuffle, a: Type, b: Type, result: Type) -> bool {
    let available = types.lanes(a) + types.lanes(b);
    [a, b, result].iter().all(|&ty| types.is_vector(ty) && types.scalar(ty) == types.scalar(result))
        && shuffle.lanes().len() == types.lanes(result) as usize
        && shuffle.lanes().iter().all(|&lane| lane == Shuffle::UNDEFINED || u32::from(lane) < available)
}

pub(crate) fn check_image(
    types: &Types,
    image: Image,
    operands: &[Type],
    results: &[Type],
) -> Result<(), Error> {
    let count = image.fixed_operand_count() + image.options.operand_count();
    ensure!(operands.len() == count, "this image operation takes {count} operands");
    let needs_sampler = matches!(image.op, ImageOp::Sample | ImageOp::Gather | ImageOp::Lod);
    match types.kind(operands[0]) {
        TypeKind::SampledImage(_) => ensure!(needs_sampler, "it takes an image without a sampler"),
        TypeKind::Image(_) => ensure!(!needs_sampler, "it takes a sampled image"),
        _ => ensure!(false, "its first operand must be an image"),
    }
    let reads = matches!(image.op, ImageOp::Sample | ImageOp::Gather | ImageOp::Fetch | ImageOp::Read);
    ensure!(!image.sparse || reads, "only an operation that reads texels can be sparse");
    ensure!(!image.project || image.op == ImageOp::Sample, "only sampling can be projective");
    ensure!(!image.compare || (reads && needs_sampler), "only sampling and gathering can compare");
    ensure!(image.options.is_empty() || reads || image.op == ImageOp::Write, "a query takes no options");
    let is_data = |&ty: &Type| types.is_primitive(types.without_arrays(ty));
    ensure!(operands[1..].iter().chain(results).all(is_data), "its other operands and results are numbers");
    let count = usize::from(image.op != ImageOp::Write) + usize::from(image.sparse);
    ensure!(results.len() == count, "this image operation gives {count} results");
    Ok(())
}

pub(crate) fn check_handle_op(
    types: &Types,
    op: Op,
    operands: &[Type],
    results: &[Type],
) -> Result<(), Error> {
    // SPIR-V lets an image and its sampled form disagree on whether it holds depths.
    let pairs = |image: Type, combined: Type| {
        let without_depth = |ty| types.as_image(ty).map(|image| crate::ImageType { depth: None, ..image });
        matches!((types.kind(image), types.kind(combined)), (TypeKind::Image(_), TypeKind::SampledImage(_)))
            && without_depth(image) == without_depth(combined)
    };
    let fits = match (op, operands, results) {
        (Op::SampledImage, &[image, sampler], &[both]) => {
            pairs(image, both) && matches!(types.kind(sampler), TypeKind::Sampler { .. })
        }
        (Op::ImageOf, &[both], &[image]) => pairs(image, both),
        (Op::TexelPointer, &[image, coordinate, sample], &[texel]) => {
            matches!(
                types.kind(types.as_pointer(image).map_or(image, |image| image.pointee)),
                TypeKind::Image(_)
            ) && types.is_int(coordinate)
                && types.is_int(sample)
                && types.as_pointer(texel).is_some_and(|texel| texel.modes == Mode::Image.into())
        }
        _ => false,
    };
    ensure!(fits, "the types do not fit this operation on an image's handle");
    Ok(())
}

pub(crate) fn subgroup_fits(types: &Types, subgroup: Subgroup, operands: &[Type], result: Type) -> bool {
    use SubgroupOp::*;
    let is_index = |ty| types.is_int(ty) && types.is_scalar(ty);
    let is_ballot = |ty| types.is_int(ty) && types.bits(ty) == 32 && types.lanes(ty) == 4;
    let keeps = |ty| types.is_primitive(ty) && ty == result;
    match (subgroup, operands) {
        (Subgroup::Basic(Elect), []) | (Subgroup::Basic(All | Any), [Type::BOOL]) => result == Type::BOOL,
        (Subgroup::Basic(AllEqual), &[ty]) => types.is_primitive(ty) && result == Type::BOOL,
        (Subgroup::Basic(BroadcastFirst), &[ty]) => keeps(ty),
        (Subgroup::Basic(Ballot), [Type::BOOL]) => is_ballot(result),
        (Subgroup::Basic(InverseBallot), &[ballot]) => is_ballot(ballot) && result == Type::BOOL,
        (Subgroup::Basic(BallotBit), &[ballot, bit]) => {
            is_ballot(ballot) && is_index(bit) && result == Type::BOOL
        }
        (Subgroup::BallotCount(Scan::Clustered), _) => false,
        (Subgroup::Basic(BallotFindLsb | BallotFindMsb) | Subgroup::BallotCount(_), &[ballot]) => {
            is_ballot(ballot) && is_index(result)
        }
        (
            Subgroup::Basic(
                Broadcast | Shuffle | ShuffleXor | ShuffleUp | ShuffleDown | QuadBroadcast | QuadSwap,
            ),
            &[ty, index],
        ) => keeps(ty) && is_index(index),
        (Subgroup::Combine(op, scan), &[ty, ref cluster @ ..]) => {
            Subgroup::COMBINERS.contains(&op)
                && alu::fits(types, op, &[ty, ty], &[result])
                && cluster.len() == usize::from(scan == Scan::Clustered)
                && cluster.iter().all(|&size| is_index(size))
        }
        _ => false,
    }
}
