//! Where the scalars of a type lie, in registers and in memory.
//!
//! A type's own layout is used where it has one. Where it has none, its parts follow one another with no gaps.

use std::sync::Arc;

use tepui_ir::eval::words_per_lane;
use tepui_ir::{Error, Extent, Type, TypeKind};

use super::state::{Compiler, PartLayout, Parts, SIZE_LIMIT, TypeLayout};
use crate::memory::low_bits;
use crate::program::step::Leaf;

impl Compiler<'_> {
    pub(super) fn layout(&mut self, ty: Type) -> Result<Arc<TypeLayout>, Error> {
        if let Some(layout) = &self.layouts[ty] {
            return Ok(layout.clone());
        }
        let types = self.module.types();
        let whole = |size, registers| TypeLayout { size, registers, parts: Parts::None };
        let layout = match (types.kind(ty), types.element(ty), types.scalar_size(ty)) {
            (TypeKind::Struct { .. }, ..) => self.struct_layout(ty)?,
            (TypeKind::Opaque { .. }, ..)
                if types.as_opaque(ty).is_some_and(|it| &*it.name == "spv.TypeEvent") =>
            {
                whole(8, 1)
            }
            (TypeKind::Opaque { .. }, ..) => {
                return Err(Error::unsupported(format!("values of {}", types.display(ty))));
            }
            (_, Some(element), _) => self.array_layout(ty, element)?,
            (_, _, Some(size)) => whole(size.into(), words_per_lane(types.bits(ty)) as u64),
            (TypeKind::Void, ..) => whole(0, 0),
            // A handle is the pointer to its descriptor.
            (TypeKind::SampledImage(_), ..) => whole(16, 2),
            _ => whole(8, 1),
        };
        Ok(self.layouts[ty].insert(Arc::new(layout)).clone())
    }

    fn array_layout(&mut self, ty: Type, element: Type) -> Result<TypeLayout, Error> {
        let (types, inner) = (self.module.types(), self.layout(element)?);
        let stride = types.stride(ty).map_or(Ok(inner.size), |stride| self.extent(stride))?;
        let length = types.length(ty).map(|length| self.extent(length)).transpose()?;
        let count = length.unwrap_or(0);
        Ok(TypeLayout {
            size: count
                .checked_sub(1)
                .map_or(0, |last| last.saturating_mul(stride).saturating_add(inner.size)),
            registers: count.saturating_mul(inner.registers),
            parts: Parts::Elements { ty: element, stride, length },
        })
    }

    fn struct_layout(&mut self, ty: Type) -> Result<TypeLayout, Error> {
        let (mut size, mut registers, mut members) = (0, 0, Vec::new());
        for member in self.module.types().members(ty) {
            let inner = self.layout(member.ty)?;
            let offset = member.offset.map_or(Ok(size), |offset| self.extent(offset))?;
            members.push(PartLayout { ty: member.ty, offset, register: registers });
            size = size.max(offset.saturating_add(inner.size));
            registers = registers.saturating_add(inner.registers);
        }
        Ok(TypeLayout { size, registers, parts: Parts::Members(members) })
    }

    /// The lane, column, element or member at `index`, if there is one.
    pub(super) fn part(&mut self, ty: Type, index: u64) -> Result<Option<PartLayout>, Error> {
        Ok(match self.layout(ty)?.parts {
            Parts::Members(ref members) => members.get(index as usize).copied(),
            Parts::Elements { ty, stride, length } if Some(index) < length => {
                let register = index.saturating_mul(self.layout(ty)?.registers);
                Some(PartLayout { ty, offset: index.saturating_mul(stride), register })
            }
            _ => None,
        })
    }

    /// A length, stride or offset, with the job's specialization constants.
    pub(super) fn extent(&mut self, extent: Extent) -> Result<u64, Error> {
        match extent {
            Extent::Fixed(number) => Ok(number.into()),
            Extent::Symbolic(value) => {
                let span = self.span(value)?;
                let cell = self.registers[span.start];
                let fits = cell.undefined == 0 && cell.bits <= i32::MAX as u64;
                let cause = "a length, stride or offset is undefined, negative or too large once specialized";
                if fits { Ok(cell.bits) } else { Err(Error::invalid(cause)) }
            }
        }
    }

    /// One leaf for each register of the type.
    pub(super) fn leaves(&mut self, ty: Type) -> Result<Arc<[Leaf]>, Error> {
        if let Some(leaves) = &self.leaves[ty] {
            return Ok(leaves.clone());
        }
        let mut leaves = Vec::with_capacity(self.register_count(ty)?);
        self.append_leaves(ty, 0, &mut leaves)?;
        Ok(self.leaves[ty].insert(leaves.into()).clone())
    }

    pub(super) fn register_count(&mut self, ty: Type) -> Result<usize, Error> {
        match self.layout(ty)?.registers {
            count @ ..=SIZE_LIMIT => Ok(count as usize),
            _ => Err(Error::unsupported(format!("a value of more than {SIZE_LIMIT} scalars"))),
        }
    }

    fn append_leaves(&mut self, ty: Type, start: u64, leaves: &mut Vec<Leaf>) -> Result<(), Error> {
        let layout = self.layout(ty)?;
        if layout.registers == 0 {
            return Ok(());
        }
        if let Parts::None = layout.parts {
            let bits = Some(self.module.types().bits(ty)).filter(|&bits| bits != 0).unwrap_or(128);
            leaves.extend((0..layout.registers).map(|word| Leaf {
                offset: start.saturating_add((8 * word).min(layout.size)),
                mask: low_bits(bits.saturating_sub(64 * word as u32)),
                size: layout.size.saturating_sub(8 * word).min(8) as u8,
                is_bool: ty == Type::BOOL,
            }));
        }
        for index in 0.. {
            let Some(part) = self.part(ty, index)? else { break };
            self.append_leaves(part.ty, start.saturating_add(part.offset), leaves)?;
        }
        Ok(())
    }
}
