//! Splits loads, stores and copies into scalars and vectors, which leaves padding untouched.
//!
//! ```text
//! %pair = load %p  // { u32 at 0, f32 at 8 }  =>  %a: u32 = load_at offset shared(@p) 0
//!                                                 %b: f32 = load_at offset shared(@p) 8
//!                                                 %pair = construct %a, %b
//! ```
//!
//! The type is taken apart recursively, as [`Split`] says. A long array, or one whose length is a specialization
//! constant, is copied in a loop. A value cannot be indexed by the loop's counter, so a load or a store of such an
//! array goes through a local variable.

use tepui_ir::{Access, Alignment, Builder, Error, Extent, Mode, Op, Type, TypeKind, Types, Value, Values};

use super::Lowerer;
use super::access::AccessKind;
use super::derefs::pointer_of;
use super::lowered_pointer::LoweredPointer;
use crate::util::extent::no_layout;

/// The most parts that are moved without a loop.
const MOST_UNROLLED: u32 = 64;

/// One end of a copy.
#[derive(Clone, Copy)]
pub(super) enum CopyEnd<'a> {
    Lowered(LoweredPointer<'a>, Type, Access),
    Deref(Value, Access),
}

impl CopyEnd<'_> {
    fn ty(&self, b: &Builder<'_>) -> Result<Type, Error> {
        match *self {
            Self::Lowered(_, ty, _) => Ok(ty),
            Self::Deref(pointer, _) => Ok(pointer_of(b, pointer)?.pointee),
        }
    }

    fn part(&self, b: &mut Builder<'_>, index: u32) -> Result<Self, Error> {
        let whole = self.ty(b)?;
        Ok(match *self {
            Self::Lowered(lowered, _, access) => {
                let (lowered, ty) = lowered.part(b, whole, index)?;
                Self::Lowered(lowered, ty, of_part(b.types(), whole, index, access))
            }
            Self::Deref(pointer, access) => {
                Self::Deref(b.deref_part(pointer, index), of_part(b.types(), whole, index, access))
            }
        })
    }

    fn element(&self, b: &mut Builder<'_>, index: Value) -> Result<Self, Error> {
        Ok(match *self {
            Self::Lowered(lowered, ty, access) => {
                Self::Lowered(lowered.element(b, ty, index)?, b.types().element(ty).unwrap_or(ty), access)
            }
            Self::Deref(pointer, access) => {
                Self::Deref(b.deref_array(pointer, index), access.aligned(Alignment::default()))
            }
        })
    }
}

/// The access to a part: it has a member's qualifiers too, and not the whole's alignment.
fn of_part(types: &Types, whole: Type, index: u32, access: Access) -> Access {
    let member = types.members(whole).get(index as usize);
    access
        .aligned(Alignment::default())
        .with(member.map(|member| member.attributes.qualifiers).unwrap_or_default())
}

pub(super) fn needs_loop(types: &Types, ty: Type) -> bool {
    fn spend(types: &Types, ty: Type, copies: u32, budget: &mut u32) -> Option<()> {
        match types.kind(ty) {
            TypeKind::Array { element, length, .. } => {
                spend(types, element, copies.checked_mul(length?.fixed()?)?, budget)
            }
            TypeKind::Struct { .. } if !types.members(ty).is_empty() => {
                types.members(ty).iter().try_for_each(|member| spend(types, member.ty, copies, budget))
            }
            _ => budget.checked_sub(copies).map(|left| *budget = left),
        }
    }
    types.is_aggregate(ty) && spend(types, ty, 1, &mut { MOST_UNROLLED }).is_none()
}

/// How a load or a store of a type is split into accesses.
enum Split {
    /// In one access.
    Whole,
    /// As 32-bit integers of this type.
    Booleans(Type),
    /// A row-major matrix: as that many rows of this type, this far apart.
    Rows { count: u32, row: Type, stride: u32 },
    /// Part by part.
    Parts(u32),
}

impl<'a> Lowerer<'a> {
    #[inline]
    fn split_of(&mut self, b: &mut Builder<'_>, ty: Type) -> Result<Split, Error> {
        self.growth.visit(b)?;
        let types = b.types_mut();
        Ok(match types.kind(ty) {
            TypeKind::Vector { stride: Some(_), lanes, .. } => Split::Parts(lanes),
            _ if types.is_bool(ty) => Split::Booleans(types.with_scalar(ty, Type::U32)),
            _ if types.is_primitive(ty) => Split::Whole,
            TypeKind::Pointer(_) => Split::Whole,
            TypeKind::Matrix { column, columns, layout: Some(layout) } if layout.row_major => {
                let row = types.vector(types.scalar(column), columns);
                Split::Rows { count: types.lanes(column), row, stride: layout.stride }
            }
            _ => match types.length(ty) {
                Some(Extent::Fixed(count)) => Split::Parts(count),
                Some(_) => {
                    let what =
                        "the value of an array sized by a specialization constant, with `function` lowered";
                    return Err(Error::unsupported(what));
                }
                None => return Err(no_layout(b, ty)),
            },
        })
    }

    /// A local to stage a long value in, unless locals are reached by address themselves.
    fn staging_local(&self, b: &mut Builder<'_>, ty: Type) -> Option<Value> {
        let properties = b.properties();
        if !needs_loop(b.types(), ty) || (self.modes | properties.laid_out).has(Mode::Function) {
            return None;
        }
        // Private memory alone is lowered to be scratch, where a new indexed local would need lowering in turn.
        if self.modes == Mode::Private.into() && b.types().size(ty).is_some() {
            return None;
        }
        let bare = b.types().bare(ty);
        let local = b.add_local(self.function, "", bare);
        Some(b.deref_var(local))
    }

    pub(super) fn load_whole(
        &mut self,
        b: &mut Builder<'_>,
        lowered: &LoweredPointer<'a>,
        ty: Type,
        access: Access,
    ) -> Result<Value, Error> {
        let Some(local) = self.staging_local(b, ty) else { return self.load(b, lowered, ty, access) };
        self.copy(b, &CopyEnd::Deref(local, Access::default()), &CopyEnd::Lowered(*lowered, ty, access))?;
        Ok(b.load(local))
    }

    pub(super) fn store_whole(
        &mut self,
        b: &mut Builder<'_>,
        lowered: &LoweredPointer<'a>,
        ty: Type,
        value: Value,
        access: Access,
    ) -> Result<(), Error> {
        if b.types().is_aggregate(ty) && b.constant(value) == Some(&tepui_ir::Constant::Zero) {
            return self.clear(b, &CopyEnd::Lowered(*lowered, ty, access));
        }
        let Some(local) = self.staging_local(b, ty) else { return self.store(b, lowered, ty, value, access) };
        b.store(local, value);
        self.copy(b, &CopyEnd::Lowered(*lowered, ty, access), &CopyEnd::Deref(local, Access::default()))
    }

    fn load(
        &mut self,
        b: &mut Builder<'_>,
        lowered: &LoweredPointer<'a>,
        ty: Type,
        access: Access,
    ) -> Result<Value, Error> {
        let mut parts = Values::new();
        match self.split_of(b, ty)? {
            Split::Whole => {
                self.access(b, lowered, AccessKind::Load(access), ty, &[])?.ok_or_else(|| no_layout(b, ty))
            }
            Split::Booleans(words) => self.load(b, lowered, words, access).map(|words| b.ine(words, 0)),
            Split::Rows { count, row, stride } => {
                for index in 0..count {
                    let start = lowered.plus(i64::from(index) * i64::from(stride));
                    parts.push(self.load(b, &start, row, access)?);
                }
                let transposed = b.types_mut().matrix(row, count);
                let rows = b.construct(transposed, &parts);
                Ok(b.transpose(rows))
            }
            Split::Parts(count) => {
                for index in 0..count {
                    let (lowered, part) = lowered.part(b, ty, index)?;
                    let access = of_part(b.types(), ty, index, access);
                    parts.push(self.load(b, &lowered, part, access)?);
                }
                let bare = b.types().bare(ty);
                Ok(b.construct(bare, &parts))
            }
        }
    }

    fn store(
        &mut self,
        b: &mut Builder<'_>,
        lowered: &LoweredPointer<'a>,
        ty: Type,
        value: Value,
        access: Access,
    ) -> Result<(), Error> {
        match self.split_of(b, ty)? {
            Split::Whole => self.access(b, lowered, AccessKind::Store(access), ty, &[value]).map(drop),
            Split::Booleans(words) => {
                let [one, zero] = [1, 0].map(|bits| b.const_bits(words, bits));
                let value = b.select(value, one, zero);
                self.store(b, lowered, words, value, access)
            }
            Split::Rows { count, row, stride } => {
                let rows = b.transpose(value);
                (0..count).try_for_each(|index| {
                    let value = b.part(rows, index);
                    self.store(b, &lowered.plus(i64::from(index) * i64::from(stride)), row, value, access)
                })
            }
            Split::Parts(count) => (0..count).try_for_each(|index| {
                let (lowered, part) = lowered.part(b, ty, index)?;
                let (value, access) = (b.part(value, index), of_part(b.types(), ty, index, access));
                self.store(b, &lowered, part, value, access)
            }),
        }
    }

    pub(super) fn copy(
        &mut self,
        b: &mut Builder<'_>,
        target: &CopyEnd<'a>,
        source: &CopyEnd<'a>,
    ) -> Result<(), Error> {
        self.for_each_leaf(b, &[*target, *source], &|this, b, ends| {
            let value = match ends[1] {
                CopyEnd::Lowered(lowered, ty, access) => this.load(b, &lowered, ty, access)?,
                CopyEnd::Deref(pointer, access) => b.load_with(pointer, access),
            };
            this.store_to(b, &ends[0], value)
        })
    }

    fn clear(&mut self, b: &mut Builder<'_>, target: &CopyEnd<'a>) -> Result<(), Error> {
        self.for_each_leaf(b, &[*target], &|this, b, ends| {
            let bare = b.types().bare(ends[0].ty(b)?);
            let zero = b.const_zero(bare);
            this.store_to(b, &ends[0], zero)
        })
    }

    pub(super) fn store_to(
        &mut self,
        b: &mut Builder<'_>,
        target: &CopyEnd<'a>,
        value: Value,
    ) -> Result<(), Error> {
        match *target {
            CopyEnd::Lowered(lowered, ty, access) => self.store(b, &lowered, ty, value, access),
            CopyEnd::Deref(pointer, access) => {
                b.inst(Op::Store(access), &[pointer, value], &[]);
                Ok(())
            }
        }
    }

    /// Takes aggregates of one shape apart in step, and visits the parts that are no arrays or structs.
    fn for_each_leaf(
        &mut self,
        b: &mut Builder<'_>,
        ends: &[CopyEnd<'a>],
        visit: &impl Fn(&mut Self, &mut Builder<'_>, &[CopyEnd<'a>]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let ty = ends[0].ty(b)?;
        if !b.types().is_aggregate(ty) {
            return visit(self, b, ends);
        }
        if let TypeKind::Array { length: Some(length), .. } = b.types().kind(ty)
            && needs_loop(b.types(), ty)
        {
            let (count, mut outcome) = (b.extent_value(length), Ok(()));
            b.for_each_index(count, |b, index| {
                let elements: Result<Vec<_>, _> = ends.iter().map(|end| end.element(b, index)).collect();
                outcome = elements.and_then(|elements| self.for_each_leaf(b, &elements, visit));
            });
            return outcome;
        }
        let Split::Parts(count) = self.split_of(b, ty)? else { return Err(no_layout(b, ty)) };
        (0..count).try_for_each(|index| {
            let parts = ends.iter().map(|end| end.part(b, index)).collect::<Result<Vec<_>, _>>()?;
            self.for_each_leaf(b, &parts, visit)
        })
    }
}
