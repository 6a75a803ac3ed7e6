//! Indexes a view, and moves values whose lanes need not line up with its elements.

use tepui_ir::{Access, Alignment, AluOp, Builder, DecorationKind, Flags, Op, Type, Value, Values};

/// A position in a view.
pub(super) struct Spot {
    pub(super) array: Value,
    pub(super) element: Type,
    pub(super) element_pointer: Type,
    /// The bytes from the view's first element, and what is known of them.
    pub(super) offset: Value,
    pub(super) alignment: Alignment,
    /// The offset shifted right by some count, kept so that the lanes of one access share it.
    pub(super) shifted: Option<(u32, Value)>,
    pub(super) flags: Flags,
}

impl Spot {
    /// `(offset >> shift) + more`.
    fn index(&mut self, b: &mut Builder<'_>, shift: u32, more: u32) -> Value {
        if let Some(offset) = b.as_bits(self.offset) {
            return b.const_u32((offset as u32 >> shift).wrapping_add(more));
        }
        let index = match self.shifted {
            Some((count, index)) if count == shift => index,
            _ if shift == 0 => self.offset,
            _ => b.ushr(self.offset, shift),
        };
        self.shifted = Some((shift, index));
        if more == 0 { index } else { b.iadd(index, more) }
    }

    fn element_at(&self, b: &mut Builder<'_>, index: Value) -> Value {
        let pointer = b.typed(Op::DerefArray, &[self.array, index], self.element_pointer);
        flagged(b, pointer, self.flags)
    }

    /// A pointer to the element that holds the first byte.
    pub(super) fn whole(&mut self, b: &mut Builder<'_>) -> Value {
        let index = self.index(b, b.types().packed_size(self.element).ilog2(), 0);
        self.element_at(b, index)
    }

    /// A pointer to the scalar that is `lane` scalars on.
    pub(super) fn scalar(&mut self, b: &mut Builder<'_>, lane: u32) -> Value {
        let (lanes, bytes) = (b.types().lanes(self.element), b.types().packed_size(self.element));
        let scalar_size = bytes / lanes;
        if lanes == 1 {
            let index = self.index(b, bytes.ilog2(), lane);
            return self.element_at(b, index);
        }
        let (index, lane) = if self.alignment.multiple() >= bytes {
            let lane = self.alignment.offset() % bytes / scalar_size + lane;
            (self.index(b, bytes.ilog2(), lane / lanes), b.const_u32(lane % lanes))
        } else {
            let scalar = self.index(b, scalar_size.ilog2(), lane);
            (b.ushr(scalar, lanes.ilog2()), b.iand(scalar, lanes - 1))
        };
        let element = self.element_at(b, index);
        let pointer = b.deref_array(element, lane);
        flagged(b, pointer, self.flags)
    }

    /// Whether a `ty` here is exactly one element.
    pub(super) fn is_one_element(&self, b: &Builder<'_>, ty: Type) -> bool {
        let types = b.types();
        (types.lanes(ty), types.is_vector(ty)) == (types.lanes(self.element), types.is_vector(self.element))
            && (!types.is_vector(ty) || self.alignment.bytes() >= types.packed_size(ty))
    }

    /// `readable` is how many bytes from here on are sure to be in the buffer.
    pub(super) fn load(&mut self, b: &mut Builder<'_>, ty: Type, access: Access, readable: u32) -> Value {
        let (unit, lanes) = (b.types().scalar(self.element), b.types().lanes(ty));
        let bytes = b.types().packed_size(self.element);
        let is_prefix = (2..b.types().lanes(self.element)).contains(&lanes)
            && self.alignment.bytes() >= bytes
            && readable >= bytes;
        let value = if is_prefix || self.is_one_element(b, ty) {
            let pointer = self.whole(b);
            let element = b.typed(Op::Load(access), &[pointer], self.element);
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
            let (pointer, value) = (self.whole(b), b.reinterpret(value, self.element));
            return b.store_with(pointer, value, access);
        }
        let stored = b.types().scalar(self.element);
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
    let rounding =
        b.decorations(vector).iter().find(|decoration| decoration.kind == DecorationKind::FPRoundingMode);
    let Some((rounding, [source])) = rounding.cloned().zip(b.match_alu(vector, AluOp::FConvert)) else {
        return b.part(vector, lane);
    };
    let (source, ty) = (b.part(source, lane), b.types().scalar(b.type_of(vector)));
    let converted = b.fconvert(source, ty);
    b.decorate(converted, rounding);
    converted
}

#[inline]
pub(super) fn flagged(b: &mut Builder<'_>, value: Value, flags: Flags) -> Value {
    if let Some(producer) = b.producer(value).filter(|_| !flags.is_empty()) {
        b.set_flags(producer, flags);
    }
    value
}
