//! Rewrites one lowered access as derefs into a view.

use tepui_ir::internal::StoredOnly;
use tepui_ir::{
    Access, Addressing, Alignment, Builder, Capability, Cursor, Error, Extent, Flags, Function, Inst, Mode,
    Op, Pointer, Qualifiers, Site, Type, Value, Values,
};
use tepui_lower::internal::{alignment_of, size_of};

use super::plan::{Plan, data_type, from_start, unaliased};
use super::spot::{Spot, flagged};
use super::table::{Key, View, Views, declared_part};

pub(super) fn access(
    b: &mut Builder<'_>,
    plan: &Plan,
    views: &mut Views,
    function: Function,
    inst: Inst,
) -> Result<(), Error> {
    let op = b.op(inst);
    let Some(site) = op.site() else { return Ok(()) };
    let mut rewriter = Rewriter { b, views, function, inst, site };
    let result = match op {
        Op::BufferSize(_, granule) => Some(rewriter.buffer_size(granule)?),
        _ if rewriter.b[site].addressing == Addressing::Global => rewriter.through_device_address(op)?,
        _ => rewriter.through_view(plan, op)?,
    };
    let flags = b.flags(inst);
    if let Some(producer) = result.filter(|_| !flags.is_empty()).and_then(|value| b.producer(value)) {
        let flags = flags | b.flags(producer);
        b.set_flags(producer, flags);
    }
    b.replace(inst, result.as_slice());
    Ok(())
}

struct Rewriter<'r, 'm> {
    b: &'r mut Builder<'m>,
    views: &'r mut Views,
    function: Function,
    inst: Inst,
    site: Site,
}

fn uniformity(access: Access) -> Flags {
    if access.qualifiers.contains(Qualifiers::NON_UNIFORM) { Flags::NON_UNIFORM } else { Flags::empty() }
}

fn points_to_array(b: &Builder<'_>, pointer_at: Inst) -> bool {
    b.pointer_of(b.result(pointer_at)).is_some_and(|to| b.types().without_arrays(to.pointee) != to.pointee)
}

fn check_element(b: &Builder<'_>, ty: Type) -> Result<(), Error> {
    if b.types().is_primitive(ty) && !b.types().is_bool(ty) && b.types().packed_size(ty).is_power_of_two() {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "an intrinsic that walks over {} in lowered memory",
        b.types().display(ty)
    )))
}

impl Rewriter<'_, '_> {
    /// A pointer to the array of the view with this element type, and that view.
    fn array(
        &mut self,
        element: Type,
        qualifiers: Qualifiers,
        skew: u32,
        flags: Flags,
    ) -> Result<(Value, View), Error> {
        let b = &mut *self.b;
        let data = &b[self.site];
        let index =
            (data.addressing == Addressing::Indexed).then(|| b.producer(b.operand(self.inst, 0))).flatten();
        let variable = match index.map(|index| b.op(index)) {
            Some(Op::ResourceIndex(variable)) => Some(variable),
            Some(_) => None,
            None => data.variables.first().copied(),
        };
        let mode = data.mode;
        let qualifiers = if mode == Mode::Ssbo { declared_part(b, qualifiers) } else { Qualifiers::empty() };
        let view = self.views.get(b, Key { variable, mode, element, qualifiers, skew })?;
        view.is_written |= !matches!(b.op(self.inst), Op::LoadAt(..) | Op::BufferSize(..));
        if let Some((_, array)) = view.array.filter(|&(function, _)| function == self.function) {
            return Ok((array, *view));
        }
        let operand = index.map(|index| b.operand(index, 0));
        let Some(variable) = view.variable else {
            let block = heap_buffer(b, operand, Pointer::new(mode, view.ty), flags)?;
            let array = b.deref_struct(block, 0);
            return Ok((flagged(b, array, flags), *view));
        };
        let ty = b.types().as_pointer(view.element_pointer).map(|pointer| pointer.modes).unwrap_or_default();
        let ty = b.types_mut().pointer(ty, view.ty);
        if let Some(element) = operand.filter(|_| b.types().element(view.ty).is_some()) {
            let blocks = b.typed(Op::DerefVar(variable), &[], ty);
            let block = b.deref_array(blocks, element);
            let array = b.deref_struct(block, 0);
            flagged(b, block, flags);
            return Ok((flagged(b, array, flags), *view));
        }
        let start: Cursor = b.start_of(b[self.function].body());
        let top = &mut Builder::new(b, start);
        let whole = top.typed(Op::DerefVar(variable), &[], ty);
        let array = if top.types().is_block(view.ty) { top.deref_struct(whole, 0) } else { whole };
        view.array = Some((self.function, array));
        Ok((array, *view))
    }

    fn buffer_size(&mut self, granule: u32) -> Result<Value, Error> {
        use Capability as C;
        let any = |list: [C; 2]| list.into_iter().any(|capability| self.b.environment().has(capability));
        let has_halves = any([C::StorageBuffer16BitAccess, C::UniformAndStorageBuffer16BitAccess])
            || self.b.environment().has(C::Int16)
                && !any([C::StorageBuffer8BitAccess, C::UniformAndStorageBuffer8BitAccess]);
        // A granule of 2 comes from 16-bit data, or else from pairs of bytes.
        let (element, granule) = match (self.b[self.site].mode, granule) {
            (Mode::Ubo, _) => return self.declared_size(),
            (_, 4..) => (Type::U32, 4u32),
            (_, 2) if has_halves => (Type::U16, 2),
            _ => (Type::U8, 1),
        };
        let (array, _) =
            self.array(element, Qualifiers::empty(), 0, self.b.flags(self.inst) & Flags::NON_UNIFORM)?;
        let b = &mut *self.b;
        let (length, ty) = (b.array_length(array), b.type_of(b.result(self.inst)));
        let bytes = if granule == 1 { length } else { b.imul(length, granule) };
        Ok(b.zero_extend(bytes, ty))
    }

    /// SPIR-V cannot ask for a uniform buffer's size, and Vulkan has the whole of its block bound.
    fn declared_size(&mut self) -> Result<Value, Error> {
        let b = &mut *self.b;
        let block = match b.producer(b.operand(self.inst, 0)).map(|index| b.op(index)) {
            Some(Op::ResourceIndex(variable)) => b.types().without_arrays(b[variable].ty),
            _ => Type::VOID,
        };
        if block == Type::VOID || b.types().holds_runtime_array(block) {
            return Err(Error::unsupported("the size of a uniform buffer whose type does not give it"));
        }
        let (size, ty) = (size_of(b, block)?, b.type_of(b.result(self.inst)));
        let size = b.extent_value(size);
        Ok(b.zero_extend(size, ty))
    }

    /// A view that starts where a `pointer_at` points. Only a block can have one start anywhere.
    fn whole_array(&mut self, planned: Type, own: Type, access: Access) -> Result<Value, Error> {
        let b = &*self.b;
        let (data, offset) = (&b[self.site], b.operand(self.inst, b.operand_count(self.inst) - 1));
        let (element, skew) = match unaliased(b, self.site) {
            Some(variable) => (planned, (b[variable].offset == Some(b.extent(offset))).then_some(0)),
            None if matches!(data.mode, Mode::Ssbo | Mode::Shared) => (own, b.extent(offset).fixed()),
            None => (own, None),
        };
        let skew =
            skew.ok_or_else(|| Error::unsupported("an intrinsic's array that no flat array starts at"))?;
        Ok(self.array(element, access.qualifiers, skew, uniformity(access))?.0)
    }

    fn through_view(&mut self, plan: &Plan, op: Op) -> Result<Option<Value>, Error> {
        let (mut access, ty) = (op.access().unwrap_or_default(), data_type(self.b, self.inst));
        let (mut element, mut skew) = (plan.element(self.b, self.site, ty, access.alignment), 0);
        if let Op::PointerAt(..) = op {
            check_element(self.b, ty)?;
            if points_to_array(self.b, self.inst) {
                return self.whole_array(element, ty, access).map(Some);
            }
            let (bytes, mode) = (self.b.types().packed_size(ty), self.b[self.site].mode);
            if matches!(mode, Mode::Ssbo | Mode::Shared) && unaliased(self.b, self.site).is_none() {
                (element, skew) = (ty, access.alignment.offset() % bytes);
            }
            if element != ty
                || (access.alignment.multiple() < bytes && unaliased(self.b, self.site).is_none())
            {
                return Err(Error::unsupported(
                    "an intrinsic's pointer that no flat array has an element at",
                ));
            }
        }
        let flags = uniformity(access);
        let (array, view) = self.array(element, access.qualifiers, skew, flags)?;
        let b = &mut *self.b;
        let operands = b.operands(self.inst);
        let (address, data) = operands.split_at(b[self.site].addressing.operand_count());
        let offset = address[address.len() - 1];
        let known = b.as_bits(offset).map(|offset| offset as u32);
        let (mut offset, mut alignment) = match (known, view.start) {
            (Some(offset), Extent::Fixed(start)) => {
                let within = offset.wrapping_sub(start);
                (b.const_u32(within), Alignment::new(0, within))
            }
            (_, Extent::Fixed(0)) => (offset, access.alignment),
            (_, start) => {
                let start_value = b.extent_value(start);
                (b.isub(offset, start_value), from_start(access.alignment, alignment_of(b, start)))
            }
        };
        if let Some(packing) = self.views.packing(view.key) {
            let (within, bytes) = (b.extent(offset), b.types().packed_size(ty));
            let packed = packing.locate(b, within, bytes);
            (offset, alignment) = (b.extent_value(packed), Alignment::new(b.types().packed_size(element), 0));
        }
        let element_pointer = view.element_pointer;
        let mut spot = Spot { array, element, element_pointer, offset, alignment, shifted: None, flags };
        access.qualifiers -= Qualifiers::RESTRICT;
        access.alignment = Alignment::default();
        Ok(match op {
            Op::LoadAt(..) => {
                let end = view.end.filter(|_| b[self.site].mode == Mode::Ubo);
                let readable = end.zip(known).map_or(0, |(end, offset)| end.saturating_sub(offset));
                Some(spot.load(b, ty, access, readable))
            }
            Op::StoreAt(..) => {
                spot.store(b, data[0], access);
                None
            }
            Op::AtomicAt(_, mut atomic) => {
                let is_whole = spot.is_one_element(b, ty);
                if !is_whole && b.types().is_vector(ty) {
                    return Err(Error::unsupported("an atomic on a vector that is not aligned as a whole"));
                }
                let pointer = if is_whole { spot.whole(b) } else { spot.scalar(b, 0) };
                let held = if is_whole { element } else { b.types().scalar(element) };
                let mut operands = Values::from(pointer);
                data.iter().for_each(|&value| operands.push(b.reinterpret(value, held)));
                atomic.access = access;
                b.inferred(Op::Atomic(atomic), &operands).first().map(|&old| b.reinterpret(old, ty))
            }
            _ => Some(spot.whole(b)),
        })
    }

    fn through_device_address(&mut self, op: Op) -> Result<Option<Value>, Error> {
        let b = &mut *self.b;
        let (operands, ty) = (b.operands(self.inst), data_type(b, self.inst));
        if b.types().packed_size(b.type_of(operands[0])) != 8 {
            return Err(Error::unsupported(
                "a device address of other than 64 bits, which Vulkan cannot express",
            ));
        }
        let mut access = op.access().unwrap_or_default();
        access.qualifiers -= Qualifiers::NON_UNIFORM;
        let qualifiers = declared_part(b, access.qualifiers);
        let cast = |b: &mut Builder<'_>, pointee| {
            b.deref_cast(operands[0], Pointer::new(Mode::Global, pointee), Alignment::default())
        };
        if let Op::PointerAt(..) = op {
            check_element(b, ty)?;
            let key = Key { variable: None, mode: Mode::Global, element: ty, qualifiers, skew: 0 };
            let block = self.views.get(b, key)?.ty;
            let block = cast(b, block);
            let array = b.deref_struct(block, 0);
            return Ok(Some(if points_to_array(b, self.inst) { array } else { b.deref_array(array, 0u32) }));
        }
        // Only a member can be declared coherent, and only a pointer to a struct can be declared forward.
        let pointer = if qualifiers.is_empty() && !StoredOnly::of(b.environment()).has(b.types(), ty) {
            cast(b, ty)
        } else {
            let block = self.views.block(b, ty, 0, qualifiers);
            let block = cast(b, block);
            b.deref_struct(block, 0)
        };
        let op = match op {
            Op::AtomicAt(_, mut atomic) => {
                atomic.access = access;
                Op::Atomic(atomic)
            }
            Op::StoreAt(..) => Op::Store(access),
            _ => Op::Load(access),
        };
        let operands: Values = [pointer].into_iter().chain(operands[1..].iter().copied()).collect();
        Ok(b.inferred(op, &operands).first().copied())
    }
}

/// Asks a descriptor heap for the same buffer again, as another type.
fn heap_buffer(
    b: &mut Builder<'_>,
    original: Option<Value>,
    to: Pointer,
    flags: Flags,
) -> Result<Value, Error> {
    let found = original.and_then(|original| Some((original, b.producer(original)?)));
    let Some((original, intrinsic)) = found.filter(|&(_, inst)| matches!(b.op(inst), Op::Intrinsic(_)))
    else {
        return Err(Error::unsupported("a buffer that is neither a variable nor from a descriptor heap"));
    };
    let (op, operands, ty) =
        (b.op(intrinsic), b.operands(intrinsic), b.types_mut().intern(tepui_ir::TypeKind::Pointer(to)));
    let pointer = b.typed(op, &operands, ty);
    for decoration in b.decorations(original).to_vec() {
        b.decorate(pointer, decoration);
    }
    let flags = flags | b.flags(intrinsic);
    Ok(flagged(b, pointer, flags))
}
