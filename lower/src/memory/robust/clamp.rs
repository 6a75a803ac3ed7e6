//! Clamps the indices of derefs.
//!
//! An index into a sized array, a matrix or a vector is clamped to the last element:
//!
//! ```text
//! %item = deref.array %four_items, %i    =>    %last = umin %i, 3
//!                                              %item = deref.array %four_items, %last
//! ```
//!
//! A runtime array may have no last element, so its accesses are guarded instead, here or after lowering.

use tepui_ir::{
    AluOp, Argument, Builder, BuiltIn, Error, ExecutionModeKind, Extent, Flags, Inst, IoFlags, Mode, Modes,
    Module, Op, Progress, Stage, Value,
};

use super::cooperative::component_count;
use super::lost_bounds::{modes_that_lose_bounds, points_to_runtime_array};
use super::runtime_arrays::guard_runtime_arrays;
use super::{at_least_32_bits, guard_each};
use crate::{AddressFormats, LayoutRules, assign_layout, lower_explicit_io};

/// The modes that have variables.
const COVERED: Modes = Modes::all().difference(Modes::GLOBAL).difference(Modes::IMAGE);

/// Keeps each deref within its array, matrix or vector, and each access within its runtime array.
///
/// `formats` are those that the module will be lowered to. Where one is [bounded](AddressFormats::bounded),
/// or [`guard_accesses`](crate::guard_accesses) can check it, pointer arithmetic and runtime arrays are left
/// to that. Elsewhere the part of a block before its runtime array must be bound, since a deref cannot ask.
///
/// A mode that was to stay logical is lowered and guarded here, with 32-bit offsets, if its pointers are
/// stepped, cast or handed on so that derefs do not tell their bounds, if a cooperative access reaches past one, or if a
/// half that the module may only store is copied out of a runtime array.
///
/// # Errors
///
/// If that is so of a mode that cannot be lowered, or whose format is global and not bounded. Also if
/// nothing says how far an intrinsic reaches, or how long an array in a shader record is.
pub fn clamp_indices(module: &mut Module, formats: &AddressFormats) -> Result<Progress, Error> {
    // A kernel's pointers carry no bounds.
    if module.is_kernel() {
        return Err(Error::unsupported("robust access in an OpenCL kernel"));
    }
    module.require_whole_program()?;
    module.infer_flags();
    let is_checked_later = |&mode: &Mode| {
        formats.get(mode).is_some_and(|format| format.is_bounded() || !formats.has_device_addresses(mode))
    };
    // Images are in arrays with a length to clamp to, or in a heap or an array that has no bounds at all.
    let strict = COVERED - Modes::UNIFORM - COVERED.modes().filter(is_checked_later).map(Modes::of).collect();
    let lowerable = AddressFormats::plain(strict - formats.modes()).modes();
    let mut lost = modes_that_lose_bounds(module, strict, lowerable)?;
    if lost.intersects(Modes::FUNCTION | Modes::PRIVATE) {
        // Such memory can hold pointers, and they need addresses once it is lowered.
        lost = lowerable;
    }
    let mut clamper = Clamper {
        strict: strict - lost,
        is_wide: module.has_64_bit_indexing(),
        patch_size: largest_output_patch(module),
        has_marked_operands: false,
    };
    let mut progress = super::drop_no_wrap_flags(module);
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        progress |= clamper.visit(module, inst);
    }
    progress |= guard_runtime_arrays(module, strict - lost)?;
    if !lost.is_empty() {
        let formats = AddressFormats::plain(lost);
        assign_layout(module, lost, &LayoutRules::scalar().with_pointers_of(&formats))?;
        progress |= lower_explicit_io(module, &formats)?;
    }
    if module.properties().lowered.intersects(strict) {
        let is_due = |&inst: &Inst| module.op(inst).site().is_some_and(|site| strict.has(module[site].mode));
        let accesses: Vec<Inst> = module.all_insts().filter(is_due).collect();
        progress |= guard_each(module, &accesses, &[])?;
    }
    Ok(progress)
}

struct Clamper {
    /// The modes in which no later pass checks anything.
    strict: Modes,
    /// Whether the module has 64-bit indexing.
    is_wide: bool,
    /// What every `InvocationId` is below, if that is known.
    patch_size: Option<u32>,
    /// Whether the pointers that lead to non-uniform accesses have been marked so.
    has_marked_operands: bool,
}

impl Clamper {
    fn visit(&mut self, module: &mut Module, inst: Inst) -> Progress {
        let operands = module.operands(inst);
        match module.op(inst) {
            Op::Alu(AluOp::LaneAt | AluOp::WithLaneAt) => {
                let lanes = module.types().lanes(module.type_of(operands[0]));
                clamp(module, inst, operands.len() - 1, lanes.into())
            }
            // The same two, on a vector whose length is a specialization constant.
            Op::Intrinsic(row)
                if matches!(&*module[row].name, "spv.VectorExtractDynamic" | "spv.VectorInsertDynamic")
                    && operands.len() > 1 =>
            {
                let ty = module.type_of(operands[0]);
                let count = component_count(&mut Builder::before(module, inst), ty);
                count.map_or(Progress::Unchanged, |count| clamp(module, inst, operands.len() - 1, count))
            }
            Op::ResourceIndex(buffers) => {
                let (types, ty) = (module.types(), module[buffers].ty);
                let length = types.element(ty).and(types.length(ty));
                length.map_or(Progress::Unchanged, |length| clamp(module, inst, 0, length))
            }
            Op::Io(io) => {
                let vertices = module.types().length(module[io.variable].ty);
                let vertices = vertices.filter(|_| io.flags.contains(IoFlags::ARRAYED));
                clamp(module, inst, 0, u32::from(io.span).into())
                    | vertices.map_or(Progress::Unchanged, |vertices| clamp(module, inst, 1, vertices))
            }
            Op::DerefArray if module.modes_of(operands[0]).intersects(COVERED) => self.index(module, inst),
            Op::DerefPtrAsArray if self.is_long_and_lowered(module, inst) && !self.is_wide => {
                limit_step(&mut Builder::before(module, inst), inst)
            }
            _ => Progress::Unchanged,
        }
    }

    fn index(&mut self, module: &mut Module, deref: Inst) -> Progress {
        let (parent, index) = (module.operand(deref, 0), module.operand(deref, 1));
        let Some(pointer) = module.pointer_of(parent) else { return Progress::Unchanged };
        let length = module.types().length(pointer.pointee);
        // Drivers look for this very index to tell that an invocation writes only its own vertex.
        if length.and_then(Extent::fixed).zip(self.patch_size).is_some_and(|(length, size)| size <= length)
            && is_invocation_id(module, index)
        {
            return Progress::Unchanged;
        }
        if module.as_bits(index) == Some(0) {
            return Progress::Unchanged;
        }
        match length.or_else(|| component_count(&mut Builder::before(module, deref), pointer.pointee)) {
            Some(length) => clamp(module, deref, 1, length),
            None if self.is_long_and_lowered(module, deref) && points_to_runtime_array(module, parent) => {
                self.limit_index(module, deref)
            }
            None => Progress::Unchanged,
        }
    }

    /// Whether a deref's index has over 32 bits, which lowering may cut before the offset is checked.
    fn is_long_and_lowered(&self, module: &Module, deref: Inst) -> bool {
        module.types().bits(module.type_of(module.operand(deref, 1))) > 32
            && module.modes_of(module.operand(deref, 0)).intersects(COVERED - Modes::UNIFORM - self.strict)
    }

    /// Makes an index that is past the end of a runtime array pick the first element that is wholly outside.
    fn limit_index(&mut self, module: &mut Module, deref: Inst) -> Progress {
        if !std::mem::replace(&mut self.has_marked_operands, true) {
            module.mark_non_uniform_operands();
        }
        let b = &mut Builder::before(module, deref);
        let (array, index) = (b.operand(deref, 0), b.operand(deref, 1));
        let (ty, flags) = (b.type_of(index), b.value_flags(array) & Flags::NON_UNIFORM);
        let length =
            if self.is_wide { b.typed(Op::ArrayLength, &[array], ty) } else { b.array_length(array) };
        b.set_value_flags(length, flags);
        let length = b.zero_extend(length, ty);
        let outside = b.iadd(length, 1);
        let limited = b.umin(index, outside);
        b.set_operand(deref, 1, limited);
        Progress::Changed
    }
}

/// Makes a `ptr_as_array` step of 4 GiB or more, in either direction, a step of 2 GiB. That is as far from its start
/// as a 32-bit offset can get.
fn limit_step(b: &mut Builder<'_>, deref: Inst) -> Progress {
    let (pointer, index) = (b.pointer_of(b.operand(deref, 0)), b.operand(deref, 1));
    let stride = pointer.and_then(|to| to.stride.map(u64::from).or_else(|| b.types().size(to.pointee)));
    let most = u64::from(u32::MAX) / stride.unwrap_or(1).max(1);
    if b.as_signed(index).is_some_and(|index| index.unsigned_abs() <= most) {
        return Progress::Unchanged;
    }
    let shifted = b.iadd(index, most);
    let is_near = b.ule(shifted, 2 * most);
    let limited = b.select(is_near, index, most.div_ceil(2));
    b.set_operand(deref, 1, limited);
    Progress::Changed
}

/// The most invocations that a tessellation control shader has for a patch, if all entry points are such and say.
fn largest_output_patch(module: &Module) -> Option<u32> {
    module.entry_points().iter().try_fold(None, |largest, entry| {
        let stated = entry.modes.iter().find(|mode| mode.kind == ExecutionModeKind::OutputVertices)?;
        match (entry.stage, &stated.arguments[..]) {
            (Stage::TessellationControl, &[Argument::Literal(size)]) => Some(largest.max(Some(size))),
            _ => None,
        }
    })?
}

fn is_invocation_id(module: &Module, index: Value) -> bool {
    let built_in = match module.produced_by(index) {
        Some((Op::SystemValue(built_in), _)) => Some(built_in),
        Some((Op::Load(_), pointer)) => match module.producing_op(pointer[0]) {
            Some(&Op::DerefVar(variable)) => module[variable].attributes.built_in,
            _ => None,
        },
        _ => None,
    };
    built_in == Some(BuiltIn::InvocationId)
}

fn clamp(module: &mut Module, inst: Inst, operand: usize, length: Extent) -> Progress {
    let index = module.operand(inst, operand);
    let known = module.as_signed(index);
    if known.is_some_and(|index| (0..length.fixed().map_or(1, i64::from)).contains(&index)) {
        return Progress::Unchanged;
    }
    let flags =
        module.producer(index).map_or(Flags::empty(), |source| module.flags(source) & Flags::NON_UNIFORM);
    let b = &mut Builder::before(module, inst);
    b.use_flags(flags);
    let index = at_least_32_bits(b, index);
    let ty = b.type_of(index);
    let clamped = match length {
        Extent::Fixed(length) if known.is_some() => b.const_bits(ty, (length - 1).into()),
        Extent::Fixed(length) => b.umin(index, length - 1),
        Extent::Symbolic(length) => {
            let length = b.zero_extend(length, ty);
            let last = b.isub(length, 1);
            b.umin(index, last)
        }
    };
    module.set_operand(inst, operand, clamped);
    Progress::Changed
}
