//! Turns an offset in a view into derefs, and loads and stores values whose lanes need not line up with its elements.

use tepui_ir::{Access, Alignment, AluOp, Builder, Op, Type, Value, Values};

use super::index::{divide, element_index};
use super::plan::Element;

/// Where an access starts in a view: the view's array, and an offset into it.
pub(super) struct ViewPosition {
    pub(super) array: Value,
    pub(super) element: Element,
    pub(super) element_pointer: Type,
    /// The distance from the view's first element, in units of `unit` bytes.
    pub(super) offset: Value,
    pub(super) unit: u32,
    /// What is known of that distance in bytes.
    pub(super) alignment: Alignment,
    /// The offset divided by some number, kept so that the lanes of one access share it.
    pub(super) quotient: Option<(u32, Value)>,
}

impl ViewPosition {
    /// The offset in units of `step` bytes, plus `more`.
    fn index(&mut self, b: &mut Builder<'_>, step: u32, more: u32) -> Value {
        let divisor = step / self.unit;
        if let Some(offset) = b.as_bits(self.offset) {
            let (index, ty) =
                ((offset / u64::from(divisor)).wrapping_add(more.into()), b.type_of(self.offset));
            return b.const_bits(ty, index);
        }
        let index = match self.quotient {
            Some((known, index)) if known == divisor => index,
            _ => element_index(b, self.offset, divisor, b.modes_of(self.array)),
        };
        self.quotient = Some((divisor, index));
        if more == 0 { index } else { b.iadd(index, more) }
    }

    fn element_at(&self, b: &mut Builder<'_>, index: Value) -> Value {
        b.typed(Op::DerefArray, &[self.array, index], self.element_pointer)
    }

    /// A pointer to the element that holds the first byte.
    pub(super) fn whole(&mut self, b: &mut Builder<'_>) -> Value {
        let index = self.index(b, self.element.stride, 0);
        self.element_at(b, index)
    }

    /// A pointer to the scalar that is `lane` scalars on.
    pub(super) fn scalar(&mut self, b: &mut Builder<'_>, lane: u32) -> Value {
        let (stride, scalar_size) =
            (self.element.stride, b.types().scalar_size(self.element.ty).unwrap_or(1));
        if !b.types().is_vector(self.element.ty) {
            let index = self.index(b, stride, lane);
            return self.element_at(b, index);
        }
        let lanes = stride / scalar_size;
        let (index, lane) = if self.alignment.multiple().is_multiple_of(stride) {
            let lane = self.alignment.offset() % stride / scalar_size + lane;
            (self.index(b, stride, lane / lanes), b.const_u32(lane % lanes))
        } else {
            let scalar = self.index(b, scalar_size, lane);
            let lane =
                if lanes.is_power_of_two() { b.iand(scalar, lanes - 1) } else { b.umod(scalar, lanes) };
            (divide(b, scalar, lanes), lane)
        };
        let element = self.element_at(b, index);
        b.deref_array(element, lane)
    }

    /// Whether a `ty` here is exactly one element.
    pub(super) fn is_one_element(&self, b: &Builder<'_>, ty: Type) -> bool {
        let types = b.types();
        (types.lanes(ty), types.is_vector(ty))
            == (types.lanes(self.element.ty), types.is_vector(self.element.ty))
            && (!types.is_vector(ty) || self.alignment.bytes().is_multiple_of(self.element.stride))
    }

    /// `readable` is how many bytes from here on are sure to be in the buffer.
    pub(super) fn load(&mut self, b: &mut Builder<'_>, ty: Type, access: Access, readable: u32) -> Value {
        let (unit, lanes) = (b.types().scalar(self.element.ty), b.types().lanes(ty));
        let bytes = b.types().packed_size(self.element.ty);
        let is_prefix = (2..b.types().lanes(self.element.ty)).contains(&lanes)
            && self.alignment.bytes() >= bytes
            && readable >= bytes;
        let value = if is_prefix || self.is_one_element(b, ty) {
            let pointer = self.whole(b);
            let element = b.typed(Op::Load(access), &[pointer], self.element.ty);
            if is_prefix { b.shuffle(element, element, &[0, 1, 2][..lanes as usize]) } else { element }
        } else {
            let load = |lane| {
                let pointer = self.scalar(b, lane);
                b.typed(Op::Load(access), &[pointer], unit)
            };
            let scalars: Values = (0..lanes).map(load).collect();
            if b.types().is_vector(ty) { b.vector(&scalars) } else { scalars[0] }
        };
        b.reinterpret(value, ty)
    }

    pub(super) fn store(&mut self, b: &mut Builder<'_>, value: Value, access: Access) {
        let ty = b.type_of(value);
        if self.is_one_element(b, ty) {
            let (pointer, value) = (self.whole(b), b.reinterpret(value, self.element.ty));
            return b.store_with(pointer, value, access);
        }
        let stored = b.types().scalar(self.element.ty);
        let stored = b.types_mut().with_scalar(ty, stored);
        let value = b.reinterpret(value, stored);
        for lane in 0..b.types().lanes(ty) {
            let pointer = self.scalar(b, lane);
            let scalar = if b.types().is_vector(ty) { stored_lane(b, value, lane) } else { value };
            b.store_with(pointer, scalar, access);
        }
    }
}

/// A lane to store. A conversion with a rounding mode must feed its store directly, so it is made again.
fn stored_lane(b: &mut Builder<'_>, vector: Value, lane: u32) -> Value {
    let flags = b.value_flags(vector);
    let Some([source]) = b.match_alu(vector, AluOp::FConvert).filter(|_| flags.rounding().is_some()) else {
        return b.part(vector, lane);
    };
    let (source, ty) = (b.part(source, lane), b.types().scalar(b.type_of(vector)));
    let converted = b.fconvert(source, ty);
    b.set_value_flags(converted, flags);
    converted
}
