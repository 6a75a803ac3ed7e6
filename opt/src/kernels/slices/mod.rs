//! Splits locals that are reached through casts and sized copies, by the bytes that each access touches.
//!
//! ```text
//! var @union: u64                                 var @low: f32
//! %u = deref.var @union                           var @high: u32
//! %f: ptr<function, f32> = deref.cast %u    =>    store @low, %x
//! store %f, %x                                    %0 = load @low
//! %w: ptr<function, u32> = deref.cast %u          %bits: u32 = bitcast %0
//! %bits = load %w
//! ```
//!
//! This is scalar replacement of aggregates as LLVM does it, where a local's declared type is only a hint. [`uses`]
//! finds the locals whose every access is at a constant offset. [`partition`] cuts each into *slices*, so that every
//! write covers whole slices, and each slice becomes a local of its own. Then every access is rewritten as a read
//! of some values, each at an offset, from which [`bytes`] builds the values that are wanted. A sized copy is a read
//! of its source followed by a write of its target. The new locals are only loaded and stored whole, so
//! [`variables_to_ssa`](crate::variables_to_ssa) turns them into values.

mod bytes;
mod partition;
mod uses;

use std::ops::Range;

use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    Access, Alignment, Builder, Error, Flags, Inst, InstView, Mode, Module, Op, Progress, SideTable, Type,
    Value, Variable,
};

use super::cast;
use super::layout::constant_distance;
use super::sized_copy::SizedCopy;
use crate::edit::is_optimizable;
use crate::tables::contents_of;
use bytes::{Piece, Pieces};
use partition::Slice;
use uses::LocalUses;

/// Replaces each local of a kernel that is reached through casts or sized copies by locals that need neither.
///
/// A local stays as it is if an offset into it is computed, if its address is used for anything but plain loads, stores
/// and sized copies, or if it is large. Follow it with [`variables_to_ssa`](crate::variables_to_ssa).
pub fn slice_locals(module: &mut Module) -> Result<Progress, Error> {
    let may_reinterpret = |view: InstView| {
        matches!(view.op(), Op::DerefCast(_) | Op::Intrinsic(_))
            && view.iter_operands().any(|operand| module.modes_of(operand).has(Mode::Function))
    };
    if !module.is_kernel() || !has_locals(module) || !module.views_in_any_order().any(may_reinterpret) {
        return Ok(Progress::Unchanged);
    }
    let uses = LocalUses::of(module);
    let mut slices = SideTable::<Variable, Option<Vec<(Slice, Variable)>>>::new();
    let mut changed = false;
    for local in uses.locals.iter().filter(|local| local.is_reinterpreted && !local.escapes) {
        let Some(parts) = partition::partition(module, local) else { continue };
        let name = module[local.variable].name.clone();
        let declare = |slice: Slice| (slice, module.add_local(local.function, name.clone(), slice.ty));
        slices[local.variable] = Some(parts.into_iter().map(declare).collect());
        changed = true;
    }
    if changed {
        let rewriter = Rewriter { uses: &uses, slices: &slices };
        uses.accesses.iter().for_each(|&access| rewriter.access(module, access));
        for &deref in uses.derefs.iter().rev() {
            if rewriter.sliced(module.result(deref)).is_some() {
                module.remove(deref);
            }
        }
        module.retain_variables(|variable, _| slices[variable].is_none());
    }
    Ok(changed.into())
}

pub(super) fn has_locals(module: &Module) -> bool {
    module.iter_functions().any(|it| is_optimizable(module, it) && !module[it].locals().is_empty())
}

struct Rewriter<'a> {
    uses: &'a LocalUses,
    /// For each local that is replaced, its slices in order, with their variables.
    slices: &'a SideTable<Variable, Option<Vec<(Slice, Variable)>>>,
}

/// A pointer into a local that is replaced.
#[derive(Clone, Copy)]
struct SlicedPointer<'a> {
    slices: &'a [(Slice, Variable)],
    offset: i64,
}

impl Rewriter<'_> {
    fn sliced(&self, pointer: Value) -> Option<SlicedPointer<'_>> {
        let (local, offset) = self.uses.pointers[pointer]?;
        let slices = self.slices[self.uses.locals[local as usize].variable].as_deref()?;
        Some(SlicedPointer { slices, offset })
    }

    fn access(&self, module: &mut Module, inst: Inst) {
        if let Some(copy) = SizedCopy::of(module, inst) {
            return self.copy(module, inst, copy);
        }
        let pointer = module.operand(inst, 0);
        let Some(local) = self.sliced(pointer) else { return };
        let ty = module.pointer_of(pointer).expect("a pointer").pointee;
        let size = module.types().size(ty).expect("an access of known size") as u32;
        let b = &mut Builder::before(module, inst);
        if let Op::Load(_) = b.op(inst) {
            let pieces = local.read(b, size);
            let value = bytes::assemble(b, &pieces, 0, ty);
            module.replace(inst, &[value]);
        } else {
            let (mut pieces, value) = (Pieces::new(), b.operand(inst, 1));
            bytes::take_apart(b, Piece { offset: 0, value }, ty, &(0..size.into()), &mut pieces);
            local.write(b, size, &pieces);
            module.remove(inst);
        }
    }

    /// The slices of the end that is replaced decide how the other end is accessed.
    fn copy(&self, module: &mut Module, inst: Inst, copy: SizedCopy) {
        let b = &mut Builder::before(module, inst);
        match (self.sliced(copy.target), self.sliced(copy.source)) {
            (None, None) => return,
            (Some(target), Some(source)) => {
                let pieces = source.read(b, copy.size);
                target.write(b, copy.size, &pieces);
            }
            (Some(target), None) => {
                let pieces = read_constant(b, copy.source, copy.size).unwrap_or_else(|| {
                    let load = |(offset, ty, _)| {
                        let pointer = at_offset(b, copy.source, offset, ty);
                        let access = aligned(b, pointer, copy.alignment.plus(offset));
                        Piece { offset, value: b.load_with(pointer, access) }
                    };
                    target.within(copy.size).map(load).collect()
                });
                target.write(b, copy.size, &pieces);
            }
            (None, Some(source)) => {
                for Piece { offset, value } in source.read(b, copy.size) {
                    let pointer = at_offset(b, copy.target, offset, b.type_of(value));
                    let access = aligned(b, pointer, copy.alignment.plus(offset));
                    b.store_with(pointer, value, access);
                }
            }
        }
        module.remove(inst);
    }
}

impl SlicedPointer<'_> {
    /// The slices that overlap the next `size` bytes: the offset of each from this pointer, its type and its variable.
    fn within(self, size: u32) -> impl Iterator<Item = (i64, Type, Variable)> {
        let first = self.slices.partition_point(|(slice, _)| i64::from(slice.end) <= self.offset);
        self.slices[first..]
            .iter()
            .map(move |&(slice, variable)| (i64::from(slice.start) - self.offset, slice.ty, variable))
            .take_while(move |&(offset, ..)| offset < size.into())
    }

    fn read(self, b: &mut Builder, size: u32) -> Pieces {
        let load = |(offset, _, variable)| {
            let pointer = b.deref_var(variable);
            Piece { offset, value: b.load(pointer) }
        };
        self.within(size).map(load).collect()
    }

    fn write(self, b: &mut Builder, size: u32, pieces: &[Piece]) {
        for (offset, ty, variable) in self.within(size) {
            let (value, pointer) = (bytes::assemble(b, pieces, offset, ty), b.deref_var(variable));
            b.store(pointer, value);
        }
    }
}

/// The next `size` bytes at a pointer, if it points into a constant. Clang initializes a local by such a copy.
fn read_constant(b: &mut Builder, pointer: Value, size: u32) -> Option<Pieces> {
    let variable = DerefPath::root_variable(b, pointer)?;
    let (value, ty) = (contents_of(&b[variable])?, b[variable].ty);
    let mut steps = DerefPath::ancestors(b, pointer).filter(|(_, op)| !matches!(op, Op::DerefVar(_)));
    let start = steps.try_fold(0i64, |sum, (step, _)| sum.checked_add(constant_distance(b, step)?))?;
    drop(steps);
    let (start, mut pieces) = (i64::from(u32::try_from(start).ok()?), Pieces::new());
    let wanted: Range<i64> = 0..size.into();
    bytes::is_data(b.types(), ty).then(|| {
        bytes::take_apart(b, Piece { offset: -start, value }, ty, &wanted, &mut pieces);
        pieces
    })
}

/// A pointer to a `ty` that lies some bytes after `base`.
fn at_offset(b: &mut Builder, mut base: Value, offset: i64, ty: Type) -> Value {
    let pointer = b.pointer_of(base).expect("a pointer");
    if offset != 0 {
        let (byte, address) = (b.types_mut().int(8, false), b.types().size_type());
        let (bytes, index) =
            (cast(b, base, pointer.to(byte).with_stride(Some(1))), b.const_int(address, offset));
        base = b.deref_ptr_as_array(bytes, index);
        b.set_value_flags(base, Flags::IN_BOUNDS);
    }
    cast(b, base, pointer.to(ty).with_stride(None))
}

/// An access to a slice's bytes at the other end of a copy. If that may be a local, it states no more than the slice's own
/// alignment, since the rest would stop being true if the local were split.
fn aligned(module: &Module, pointer: Value, known: Alignment) -> Access {
    let pointer = module.pointer_of(pointer).expect("a pointer");
    let mut bytes = known.bytes();
    if pointer.modes.has(Mode::Function) {
        bytes = bytes.min(module.types().packed_size(pointer.pointee).next_power_of_two());
    }
    Access::default().aligned(Alignment::new(bytes, 0))
}
