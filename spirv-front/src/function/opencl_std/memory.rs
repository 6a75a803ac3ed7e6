//! `vloadn`, `vstoren` and their forms for halves, as one access through a cast.
//!
//! ```text
//! vload_half4(offset, p)  =>  %first = deref.ptr_as_array %p, (imul %offset, 4)
//!                             %halves = load (%first, cast to a pointer to four halves and aligned to one)
//!                             %floats = fconvert %halves
//! ```

use tepui_ir::{Access, Alignment, Error, Flags, Rounding, Type, Value};
use tepui_spirv::opencl::Instruction as Cl;
use tepui_spirv::opencl::is_opencl_number;

use crate::binary::Result;
use crate::reader::Reader;

/// What an instruction that loads or stores a vector does.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    op: Cl,
    is_store: bool,
    is_vector: bool,
    /// Whether memory holds halves, and the value is wider.
    converts: bool,
    /// Whether the vector is aligned to its size, for which three lanes count as four.
    is_aligned: bool,
    has_rounding: bool,
}

impl Transfer {
    pub(super) fn of(op: Cl) -> Option<Self> {
        use Cl::*;
        (vloadn as u32..=vstorea_halfn_r as u32).contains(&(op as u32)).then_some(Self {
            op,
            is_store: !matches!(op, vloadn | vload_half | vload_halfn | vloada_halfn),
            is_vector: !matches!(op, vload_half | vstore_half | vstore_half_r),
            converts: !matches!(op, vloadn | vstoren),
            is_aligned: matches!(op, vloada_halfn | vstorea_halfn | vstorea_halfn_r),
            has_rounding: matches!(op, vstore_half_r | vstore_halfn_r | vstorea_halfn_r),
        })
    }
}

impl Reader<'_> {
    /// Reads a load, whose value it gives, or a store.
    pub(super) fn transfer(
        &mut self,
        transfer: Transfer,
        words: &[u32],
        result: Type,
    ) -> Result<Option<Value>> {
        let misfit = || super::misfit(transfer.op);
        let (data, words) = words.split_at_checked(transfer.is_store.into()).ok_or_else(misfit)?;
        let &[offset, pointer, ref literals @ ..] = words else { return Err(misfit()) };
        let data = data.first().map(|&id| self.value(id)).transpose()?;
        let (offset, source) = (self.value(offset)?, self.value_info(pointer)?);
        let pointer = self.cast_to_declared(source)?;
        let scalars = self.pointer_type_of(self.module.type_of(pointer))?;

        let ty = data.map_or(result, |data| self.module.type_of(data));
        let (types, index) = (self.module.types(), self.module.type_of(offset));
        let (lanes, element) =
            (types.lanes(ty), if transfer.converts { Type::F16 } else { types.scalar(ty) });
        let rounding = match *literals {
            [mode @ 0..4] if transfer.has_rounding => Rounding::ALL[mode as usize],
            [] if !transfer.has_rounding && (transfer.is_store || !transfer.is_vector) => {
                Rounding::NearestEven
            }
            [count] if !transfer.is_store && count == lanes => Rounding::NearestEven,
            _ => return Err(misfit()),
        };
        // clang writes the scalar `vloada_half` and `vstorea_half` with the opcodes for vectors.
        let fits = is_opencl_number(types, ty)
            && (types.is_vector(ty) == transfer.is_vector || transfer.is_aligned)
            && (!transfer.converts || matches!(types.scalar(ty), Type::F32 | Type::F64))
            && (types.is_int(index) && types.is_scalar(index));
        if !fits {
            return Err(misfit());
        }
        if ![element, Type::VOID].contains(&scalars.pointee) {
            return Err(Error::invalid(format!("its pointer must point to {}", types.display(element))));
        }
        let (size, step) =
            (types.bits(element) / 8, if transfer.is_aligned { lanes.next_power_of_two() } else { lanes });
        let alignment = Alignment::new(if transfer.is_aligned { size * step } else { size }, 0);
        let access = Access::default().with(source.qualifiers).aligned(alignment);

        self.build(|b| {
            let mut place = pointer;
            if !b.is_zero(offset) {
                if scalars.pointee != element || scalars.stride.map_or(b.is_kernel(), |stride| stride != size)
                {
                    place = b.deref_cast(
                        place,
                        scalars.to(element).with_stride(Some(size)),
                        Alignment::default(),
                    );
                }
                let index = match b.as_bits(offset) {
                    _ if step == 1 => offset,
                    Some(offset) => b.const_bits(index, offset.wrapping_mul(step.into())),
                    None => b.imul(offset, step),
                };
                place = b.deref_ptr_as_array(place, index);
            }
            let stored = b.types_mut().with_scalar(ty, element);
            if b.pointer_of(place).is_none_or(|it| it.pointee != stored) {
                place = b.deref_cast(place, scalars.to(stored), Alignment::default());
            }
            let Some(mut data) = data else {
                let loaded = b.load_with(place, access);
                return Some(if transfer.converts { b.fconvert(loaded, ty) } else { loaded });
            };
            if transfer.converts {
                b.use_flags(Flags::empty().with_rounding(Some(rounding)));
                data = b.fconvert(data, stored);
                b.use_flags(Flags::empty());
            }
            b.store_with(place, data, access);
            None
        })
    }
}
