//! Rewrites one lowered access as derefs into a view.
//!
//! ```text
//! %x: u32 = load_at indexed ssbo(@data) %buffer, %at  =>  %words = deref.struct (deref.var @data), 0
//!                                                         %x = load (deref.array %words, (ushr %at, 2))
//! ```
//!
//! The plan gives the element type, which with the variable and the qualifiers picks the view. The byte offset is
//! made relative to the view's start and divided by its stride. An access at a device address needs no view: the
//! address is cast to a pointer.

use tepui_ir::analysis::alignment_of;
use tepui_ir::{
    Access, Addressing, Alignment, AluOp, Builder, Capability, Cursor, Error, Extent, Flags, Function, Inst,
    Mode, Op, Pointer, Qualifiers, Site, StorageOnlyTypes, Type, Value, Values,
};
use tepui_lower::size_of;

use super::index::Quotients;
use super::members::{ByteOffset, load_declared, position_in_member};
use super::plan::{Element, ViewPlan, data_type, from_start};
use super::position::ViewPosition;
use super::table::{View, ViewKey, Views, declared_part};

pub(super) fn access(
    b: &mut Builder<'_>,
    plan: &ViewPlan,
    views: &mut Views,
    quotients: &mut Quotients,
    function: Function,
    inst: Inst,
) -> Result<(), Error> {
    let op = b.op(inst);
    let Some(site) = op.site() else { return Ok(()) };
    let mut rewriter = AccessRewriter { b, views, quotients, function, inst, site };
    let result = match op {
        Op::BufferSize(_, granule) => Some(rewriter.buffer_size(granule)?),
        _ if rewriter.b[site].addressing == Addressing::Global => rewriter.through_device_address(op)?,
        _ => rewriter.through_view(plan, op)?,
    };
    // The bits of a relaxed float may have travelled as an integer, which a relaxed bitcast could cut.
    if let Some(value) = result.filter(|_| !b.flags(inst).is_empty()) {
        let mut flags = b.flags(inst) | b.value_flags(value);
        if b.match_alu::<1>(value, AluOp::Bitcast).is_some() {
            flags -= Flags::RELAXED;
        }
        b.set_value_flags(value, flags);
    }
    b.replace(inst, result.as_slice());
    Ok(())
}

struct AccessRewriter<'r, 'm> {
    b: &'r mut Builder<'m>,
    views: &'r mut Views,
    quotients: &'r mut Quotients,
    function: Function,
    inst: Inst,
    site: Site,
}

fn points_to_array(b: &Builder<'_>, pointer_at: Inst) -> bool {
    b.pointer_of(b.result(pointer_at)).is_some_and(|to| b.types().without_arrays(to.pointee) != to.pointee)
}

fn check_element(b: &Builder<'_>, ty: Type) -> Result<(), Error> {
    if b.types().is_primitive(ty) && !b.types().is_bool(ty) {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "an intrinsic that walks over {} in lowered memory",
        b.types().display(ty)
    )))
}

impl AccessRewriter<'_, '_> {
    /// The key of a view of all of the memory that the access is in.
    #[inline]
    fn key(&self, element: Option<Element>, qualifiers: Qualifiers) -> ViewKey {
        let data = &self.b[self.site];
        let variable = match self.buffer_index().map(|index| self.b.op(index)) {
            Some(Op::ResourceIndex(variable)) => Some(variable),
            Some(_) => None,
            None => data.variables.first().copied(),
        };
        let qualifiers =
            if data.mode == Mode::Ssbo { declared_part(self.b, qualifiers) } else { Qualifiers::empty() };
        ViewKey { qualifiers, ..ViewKey::new(variable, data.mode, element) }
    }

    /// The instruction that picks the buffer, if the access is to one by its index.
    #[inline]
    fn buffer_index(&self) -> Option<Inst> {
        let is_indexed = self.b[self.site].addressing == Addressing::Indexed;
        is_indexed.then(|| self.b.producer(self.b.operand(self.inst, 0))).flatten()
    }

    /// A pointer to the flat array of a view, or to its block if that keeps its type, and the view.
    fn array(&mut self, key: ViewKey) -> Result<(Value, View), Error> {
        let operand = self.buffer_index().map(|index| self.b.operand(index, 0));
        let b = &mut *self.b;
        let view = self.views.get(b, key)?;
        view.is_read |= matches!(b.op(self.inst), Op::LoadAt(..))
            || matches!(b.op(self.inst), Op::AtomicAt(..)) && !b.results(self.inst).is_empty();
        view.is_written |= !matches!(b.op(self.inst), Op::LoadAt(..) | Op::BufferSize(..));
        if let Some((_, array)) = view.array.filter(|&(function, _)| function == self.function) {
            return Ok((array, *view));
        }
        let Some(variable) = view.variable else {
            let block = heap_buffer(b, operand, Pointer::new(key.mode, view.ty))?;
            return Ok((b.deref_struct(block, 0), *view));
        };
        let modes =
            b.types().as_pointer(view.element_pointer).map(|pointer| pointer.modes).unwrap_or_default();
        let ty = b.types_mut().pointer(modes, view.ty);
        let is_wrapped = key.element.is_some() && b.types().is_block(b.types().without_arrays(view.ty));
        let unwrap = |b: &mut Builder<'_>, whole| if is_wrapped { b.deref_struct(whole, 0) } else { whole };
        if let Some(element) = operand.filter(|_| b.types().element(view.ty).is_some()) {
            let blocks = b.typed(Op::DerefVar(variable), &[], ty);
            let block = b.deref_array(blocks, element);
            return Ok((unwrap(b, block), *view));
        }
        let start: Cursor = b.start_of(b[self.function].body());
        let top = &mut Builder::new(b, start);
        let whole = top.typed(Op::DerefVar(variable), &[], ty);
        let array = unwrap(top, whole);
        view.array = Some((self.function, array));
        Ok((array, *view))
    }

    fn buffer_size(&mut self, granule: u32) -> Result<Value, Error> {
        use Capability as C;
        let any = |list: [C; 2]| list.into_iter().any(|capability| self.b.environment().enables(capability));
        let has_halves = any([C::StorageBuffer16BitAccess, C::UniformAndStorageBuffer16BitAccess])
            || self.b.environment().enables(C::Int16)
                && !any([C::StorageBuffer8BitAccess, C::UniformAndStorageBuffer8BitAccess]);
        // A granule of 2 comes from 16-bit data, or else from pairs of bytes.
        let (element, granule) = match (self.b[self.site].mode, granule) {
            (Mode::Ubo, _) => return self.declared_size(),
            (_, 4..) => (Type::U32, 4u32),
            (_, 2) if has_halves => (Type::U16, 2),
            _ => (Type::U8, 1),
        };
        let element = Element::packed(self.b.types(), element);
        let (array, _) = self.array(self.key(Some(element), Qualifiers::empty()))?;
        let b = &mut *self.b;
        let ty = b.type_of(b.result(self.inst));
        let length = b.typed(Op::ArrayLength, &[array], if b.has_64_bit_indexing() { ty } else { Type::U32 });
        let flags = b.flags(self.inst) & Flags::NON_UNIFORM;
        b.set_value_flags(length, flags);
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

    /// The access's offset operand, counted from the start of a view.
    #[inline]
    fn offset_in(&mut self, view: &View, access: Access) -> (Value, Alignment) {
        let b = &mut *self.b;
        let offset = b.operand(self.inst, b[self.site].addressing.operand_count() - 1);
        match (b.as_bits(offset), view.start) {
            (Some(known), Extent::Fixed(start)) => {
                let (within, ty) = (known.wrapping_sub(start.into()), b.type_of(offset));
                (b.const_bits(ty, within), Alignment::new(0, within as u32))
            }
            (_, Extent::Fixed(0)) => (offset, access.alignment),
            (_, start) => {
                let start_value = b.extent_value(start);
                let start_value = b.zero_extend(start_value, b.type_of(offset));
                (b.isub(offset, start_value), from_start(access.alignment, alignment_of(b, start)))
            }
        }
    }

    /// Where the access starts in the view with this key.
    #[inline]
    fn position(
        &mut self,
        plan: &ViewPlan,
        mut key: ViewKey,
        element: Element,
        access: Access,
    ) -> Result<(ViewPosition, View), Error> {
        key.member = plan.is_by_member(self.b, self.site).then_some(self.site);
        let (array, view) = self.array(key)?;
        let (offset, alignment) = self.offset_in(&view, access);
        let element_pointer = view.element_pointer;
        let mut position =
            ViewPosition { array, element, element_pointer, offset, unit: 1, alignment, quotient: None };
        if let Some(variable) = key.member.and(key.variable) {
            let b = &mut *self.b;
            let (ty, members, lanes) =
                (b[variable].ty, b[self.site].members.clone(), b.types().lanes(data_type(b, self.inst)));
            let offset = ByteOffset { bytes: b.extent(offset), alignment };
            position.offset = position_in_member(b, ty, &members, element, offset, lanes)?;
            position.unit = b.types().scalar_size(element.ty).unwrap_or(1);
            // An atomic on a vector is at the start of one.
            let is_pinned = lanes > 1 && !matches!(b.op(self.inst), Op::LoadAt(..) | Op::StoreAt(..));
            position.alignment = Alignment::new(if is_pinned { element.stride } else { position.unit }, 0);
        } else if !self.b.types().is_vector(element.ty) {
            position.quotient =
                self.quotients.index(self.b, offset, element.stride).map(|it| (element.stride, it));
        }
        Ok((position, view))
    }

    /// The pointer that an intrinsic takes: to an element of a view, or to a whole view.
    fn pointer(&mut self, plan: &ViewPlan, access: Access) -> Result<Value, Error> {
        let b = &*self.b;
        let (needed, chosen) = (Element::needed_by(b, self.inst), plan.chosen(b, self.site));
        check_element(b, needed.ty)?;
        let is_array = points_to_array(b, self.inst);
        let offset = b.extent(b.operand(self.inst, b.operand_count(self.inst) - 1));
        // Only the array in a block can be made to start anywhere.
        let padding = match (chosen, b[self.site].mode) {
            (Some(chosen), _) => {
                let is_at_start =
                    !plan.is_by_member(b, self.site) && b[b[self.site].variables[0]].offset == Some(offset);
                (if is_array { is_at_start } else { chosen == needed }).then_some(0)
            }
            (None, Mode::Ssbo | Mode::Shared) => match offset.fixed() {
                Some(offset) => Some(if is_array { offset } else { offset % needed.stride }),
                None => (!is_array && access.alignment.multiple().is_multiple_of(needed.stride))
                    .then(|| access.alignment.offset() % needed.stride),
            },
            _ => None,
        };
        let padding = padding
            .ok_or_else(|| Error::unsupported("an intrinsic's pointer that no flat array lines up with"))?;
        let element = chosen.unwrap_or(needed);
        let key = ViewKey { padding, ..self.key(Some(element), access.qualifiers) };
        let pointer = if is_array {
            self.array(key)?.0
        } else {
            self.position(plan, key, element, access)?.0.whole(self.b)
        };
        Ok(self.untyped_as_before(pointer))
    }

    /// An intrinsic counts strides differently through an untyped pointer, so it must get one again.
    fn untyped_as_before(&mut self, pointer: Value) -> Value {
        let b = &mut *self.b;
        let is_typed = b
            .pointer_of(b.result(self.inst))
            .is_some_and(|to| b.types().is_primitive(b.types().without_arrays(to.pointee)));
        if is_typed {
            return pointer;
        }
        b.deref_cast(pointer, Pointer::new(b.modes_of(pointer), Type::VOID), Alignment::default())
    }

    fn through_view(&mut self, plan: &ViewPlan, op: Op) -> Result<Option<Value>, Error> {
        let (lowered, ty) = (op.access().unwrap_or_default(), data_type(self.b, self.inst));
        let mut access = lowered.aligned(Alignment::default());
        access.qualifiers -= Qualifiers::RESTRICT;
        if let Op::PointerAt(..) = op {
            return self.pointer(plan, lowered).map(Some);
        }
        if plan.keeps_type(self.b, self.site, ty) {
            let (block, view) = self.array(self.key(None, access.qualifiers))?;
            let (offset, alignment) = self.offset_in(&view, lowered);
            let (offset, members) =
                (ByteOffset { bytes: self.b.extent(offset), alignment }, self.b[self.site].members.clone());
            return load_declared(self.b, block, &members, offset, ty, access).map(Some);
        }
        let element = plan.element(self.b, self.site, ty, lowered.alignment);
        let (mut position, view) =
            self.position(plan, self.key(Some(element), access.qualifiers), element, lowered)?;
        let b = &mut *self.b;
        let data = &b.operands(self.inst)[b[self.site].addressing.operand_count()..];
        Ok(match op {
            Op::StoreAt(..) => {
                position.store(b, data[0], access);
                None
            }
            Op::AtomicAt(_, mut atomic) => {
                let is_whole = position.is_one_element(b, ty);
                if !is_whole && b.types().is_vector(ty) {
                    return Err(Error::unsupported("an atomic on a vector that is not aligned as a whole"));
                }
                let pointer = if is_whole { position.whole(b) } else { position.scalar(b, 0) };
                let held = if is_whole { element.ty } else { b.types().scalar(element.ty) };
                let mut operands = Values::from(pointer);
                data.iter().for_each(|&value| operands.push(b.reinterpret(value, held)));
                atomic.access = access;
                b.inferred(Op::Atomic(atomic), &operands).first().map(|&old| b.reinterpret(old, ty))
            }
            _ => {
                let end = view.end.filter(|_| b[self.site].mode == Mode::Ubo).map(u64::from);
                let readable =
                    end.zip(b.as_bits(position.offset)).map_or(0, |(end, offset)| end.saturating_sub(offset));
                Some(position.load(b, ty, access, readable as u32))
            }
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
            let key = ViewKey {
                qualifiers,
                ..ViewKey::new(None, Mode::Global, Some(Element::needed_by(b, self.inst)))
            };
            let block = self.views.get(b, key)?.ty;
            let block = cast(b, block);
            let array = b.deref_struct(block, 0);
            let pointer = if points_to_array(b, self.inst) { array } else { b.deref_array(array, 0u32) };
            return Ok(Some(self.untyped_as_before(pointer)));
        }
        // Only a member can be declared coherent, and only a pointer to a struct can be declared forward.
        let pointer = if qualifiers.is_empty() && !StorageOnlyTypes::of(b.environment()).has(b.types(), ty) {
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
fn heap_buffer(b: &mut Builder<'_>, original: Option<Value>, to: Pointer) -> Result<Value, Error> {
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
    let flags = b.flags(intrinsic);
    b.set_value_flags(pointer, flags);
    Ok(pointer)
}
