//! Lowers the pointers that escape from their chain of derefs: into exits, selects, calls, memory or intrinsics.
//!
//! ```text
//! %p = select %c, %in_left, %in_right  =>  %0 = construct %left, 0
//! store %p, %x                             %1 = construct %right, 4
//!                                          %p: vec2<u32> = select %c, %0, %1
//!                                          store_at indexed ssbo(@left, @right) (extract %p, 0), (extract %p, 1), %x
//! ```
//!
//! Where a pointer escapes, its address is packed into one value of its format. Where an escaped pointer is used,
//! that value is unpacked. The module's pointer types are replaced by the formats' value types once, at the end. An
//! intrinsic that needs a real pointer gets one from a `pointer_at`.

use rustc_hash::FxHashMap;
use tepui_ir::{
    Argument, Builder, DecorationKind, Error, Extent, Inst, Intrinsic, Mode, Modes, Module, Op, PointerUse,
    Qualifiers, Type, TypeKind, Value,
};

use super::Lowerer;
use super::access::{AccessKind, cannot_check};
use super::derefs::{Pointee, pointer_of};
use super::lowered_pointer::LoweredPointer;
use super::points_to::Root;
use crate::AddressFormats;
use crate::memory::address::fits_value;
use crate::memory::robust::footprint;
use crate::util::extent::variables_of;

/// The decorations of a pointer that every access through it inherits as qualifiers, wherever the pointer goes.
const INHERITED: [(DecorationKind, Qualifiers); 2] =
    [(DecorationKind::Coherent, Qualifiers::COHERENT), (DecorationKind::Volatile, Qualifiers::VOLATILE)];

impl<'a> Lowerer<'a> {
    /// Packs the address of each operand, from `first` on, that is a lowered deref.
    #[inline]
    pub(super) fn pack_operands(
        &mut self,
        module: &mut Module,
        inst: Inst,
        first: usize,
    ) -> Result<(), Error> {
        for index in first..module.operand_count(inst) {
            let operand = module.operand(inst, index);
            if self.holds_pointer(module, module.type_of(operand)) {
                self.escapes = true;
                if self.traced(operand).is_some() {
                    let packed = self.pack(&mut Builder::before(module, inst), operand)?;
                    module.set_operand(inst, index, packed);
                }
            }
        }
        Ok(())
    }

    pub(super) fn pack(&mut self, b: &mut Builder<'_>, pointer: Value) -> Result<Value, Error> {
        let (lowered, format) = (self.resolve(b, pointer)?, self.formats.of_pointer(b.modes_of(pointer))?);
        if lowered.format.name() != format.name() {
            let name = format.name();
            return Err(Error::unsupported(format!(
                "holding a buffer that has no address in a `{name}` pointer"
            )));
        }
        self.points_to.flows.push((lowered.root, b.type_of(pointer)));
        let declared = b.declared_access(pointer).qualifiers & (Qualifiers::COHERENT | Qualifiers::VOLATILE);
        self.points_to.carry(lowered.modes, declared | lowered.qualifiers);
        let address = lowered.address(b);
        Ok(format.pack(b, address))
    }

    pub(super) fn unpack(
        &mut self,
        b: &mut Builder<'_>,
        pointer: Value,
    ) -> Result<LoweredPointer<'a>, Error> {
        let modes = pointer_of(b, pointer)?.modes;
        let format = self.formats.of_pointer(modes)?;
        let ty = format.value_type(b.types_mut());
        let placeholder = b.inst(Op::Reshape, &[pointer], &[ty]);
        self.placeholders.push(placeholder);
        self.escapes = true;
        let value = b.result(placeholder);
        let mut lowered =
            LoweredPointer::new(format, format.unpack(b, value), modes, Root::Escaped(b.type_of(pointer)));
        for (kind, qualifier) in INHERITED {
            lowered.qualifiers.set(qualifier, b.decorations(pointer).iter().any(|it| it.kind == kind));
        }
        Ok(self.kernel.as_ref().map_or(lowered, |kernel| kernel.narrow(lowered)))
    }

    pub(super) fn lower_intrinsic(
        &mut self,
        module: &mut Module,
        inst: Inst,
        intrinsic: Intrinsic,
    ) -> Result<(), Error> {
        let refuse = |module: &Module, verb: &str, ty| {
            let (name, modes) = (&module[intrinsic].name, module.types().held_pointers(ty));
            Err(Error::unsupported(format!(
                "`{name}` {verb} a {modes} pointer, and has no form with an address"
            )))
        };
        for argument in &module[intrinsic].arguments {
            let &Argument::Function(callback) = argument else { continue };
            let mut given = module.parameters(module[callback].body()).iter().map(|&it| module.type_of(it));
            if let Some(ty) = given.find(|&ty| self.holds_pointer(module, ty)) {
                return refuse(module, "calls a function with", ty);
            }
        }
        for index in 0..module.operand_count(inst) {
            let operand = module.operand(inst, index);
            if !self.holds_pointer(module, module.type_of(operand)) {
                continue;
            }
            // In a kernel every pointer is an address.
            if !module[intrinsic].pointer_use(index).contains(PointerUse::ADDRESS) && self.kernel.is_none() {
                return refuse(module, "takes", module.type_of(operand));
            }
            let b = &mut Builder::before(module, inst);
            let mut access = b.declared_access(operand);
            access.qualifiers.set(Qualifiers::NON_UNIFORM, b.is_non_uniform(inst));
            let (mut lowered, ty) = self.accessed(b, operand, access)?;
            if !b.types().members(b.types().without_arrays(ty)).is_empty() {
                lowered.members = None;
            }
            let stride = Some(ty)
                .filter(|&ty| b.types().is_vector(ty) && b.types().lanes(ty) == 3)
                .and_then(|_| b.producer(operand).filter(|&deref| b.op(deref) == Op::DerefArray))
                .and_then(|deref| b.types().stride(b.pointer_of(b.operand(deref, 0))?.pointee)?.fixed());
            if lowered.format.is_bounded() {
                let (size, offset) = lowered.size_and_offset(b).ok_or_else(|| cannot_check(&lowered))?;
                let bytes = footprint(b, inst, index, stride, b.type_of(offset))?;
                self.conditions.push((inst, fits_value(b, offset, bytes, size)));
            }
            if let Some(pointer) = self.access(b, &lowered, AccessKind::Pointer(access, stride), ty, &[])? {
                b.set_operand(inst, index, pointer);
                self.kept_pointers.push((pointer, b.type_of(pointer)));
            }
        }
        for index in 0..module.results(inst).len() {
            let result = module.results(inst)[index];
            let ty = module.type_of(result);
            if !self.holds_pointer(module, ty) {
                continue;
            }
            let Some(mode @ (Mode::Ubo | Mode::Ssbo)) = module.modes_of(result).single() else {
                return refuse(module, "gives", ty);
            };
            let after = module.after(inst);
            let b = &mut Builder::new(module, after);
            let index = b.value(Op::BufferIndex, &[result]);
            let lowered = self.indexed_buffer(b, index, mode, Root::Unknown)?;
            self.remember(result, Pointee::Memory(lowered));
            self.kept_pointers.push((result, ty));
        }
        Ok(())
    }

    /// Swaps each pointer type of the chosen modes for the type that its format holds it in.
    pub(super) fn swap_pointer_types(&mut self, module: &mut Module) -> Result<(), Error> {
        let (formats, chosen) = (self.formats, self.modes);
        let (mut failure, mut nulls) = (None, FxHashMap::default());
        let map = module.retype(
            |module, ty| {
                let modes = module.types().as_pointer(ty)?.modes;
                Some(
                    formats
                        .of_pointer(modes)
                        .ok()
                        .filter(|_| modes.intersects(chosen))?
                        .value_type(module.types_mut()),
                )
            },
            |module, old, new| {
                null_of(module, formats, chosen, [old, new], &mut nulls).unwrap_or_else(|error| {
                    failure = Some(error);
                    module.undef(new)
                })
            },
        );
        for &(value, ty) in &self.kept_pointers {
            if let Some(mut pointer) = module.types().as_pointer(ty).filter(|_| module.has_value(value)) {
                pointer.pointee = map.get(pointer.pointee);
                let ty = module.types_mut().intern(TypeKind::Pointer(pointer));
                module.set_type(value, ty);
            }
        }
        for &placeholder in &self.placeholders {
            module.replace(placeholder, &[module.operand(placeholder, 0)]);
        }
        drop_pointer_decorations(module, chosen);
        failure.map_or(Ok(()), Err)
    }
}

/// The constant of type `new` that replaces the zero of type `old`. A format's null pointer need not be all zeros.
fn null_of(
    module: &mut Module,
    formats: &AddressFormats,
    chosen: Modes,
    [old, new]: [Type; 2],
    known: &mut FxHashMap<Type, Value>,
) -> Result<Value, Error> {
    if let Some(&null) = known.get(&old) {
        return Ok(null);
    }
    let held = module.types().held_pointers(old) & chosen;
    if module.types().as_pointer(old).is_some() && !held.is_empty() {
        return Ok(formats.of_pointer(held)?.null(module));
    }
    let is_zero = |module: &mut Module, mode| {
        let null = formats.get(mode).map(|format| format.null(module));
        null.is_none_or(|null| null == module.const_zero(module.type_of(null)))
    };
    if held.modes().all(|mode| is_zero(module, mode)) {
        return Ok(module.const_zero(new));
    }
    const MOST_PARTS: u32 = u16::MAX as u32;
    let Some(Extent::Fixed(count @ ..=MOST_PARTS)) = module.types().length(old) else {
        return Err(Error::unsupported(
            "a null array of pointers that is very long or sized by specialization",
        ));
    };
    let part = |index| {
        let types = [old, new].map(|ty| module.types().part(ty, index).unwrap_or(ty));
        null_of(module, formats, chosen, types, known)
    };
    let parts = (0..count).map(part).collect::<Result<Vec<_>, _>>()?;
    Ok(*known.entry(old).or_insert(module.const_composite(new, &parts)))
}

/// Removes the decorations that are valid only on pointers, from parameters and variables that now hold integers.
fn drop_pointer_decorations(module: &mut Module, chosen: Modes) {
    use DecorationKind as Kind;
    let is_about_held = |kind| matches!(kind, Kind::AliasedPointer | Kind::RestrictPointer);
    let is_about_pointee = |kind| {
        matches!(kind, Kind::Aliased | Kind::Restrict | Kind::NonWritable | Kind::NonReadable)
            || INHERITED.iter().any(|&(qualifier, _)| qualifier == kind)
    };
    let holds_numbers = chosen.has(Mode::Global);
    for function in module.functions() {
        for parameter in module.parameters(module[function].body()).to_vec() {
            let is_number = module.types().is_primitive(module.type_of(parameter));
            module.retain_decorations(parameter, |decoration| {
                !(is_number && is_about_pointee(decoration.kind)
                    || (is_number || holds_numbers) && is_about_held(decoration.kind))
            });
        }
    }
    if holds_numbers {
        for variable in [Mode::Function, Mode::Private].map(|mode| variables_of(module, mode)).concat() {
            module[variable].attributes.decorations.retain(|decoration| !is_about_held(decoration.kind));
        }
    }
}
