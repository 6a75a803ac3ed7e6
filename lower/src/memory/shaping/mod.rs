//! Passes that fit lowered accesses to the sizes, alignments and immediates that the hardware has. The driver
//! describes those with callbacks.

mod bytes;
mod limits;
mod merge;
mod offsets;
mod origin;
mod split;

use tepui_ir::analysis::{MemoryAccess, split_constant};
use tepui_ir::{Access, Addressing, Builder, Error, Inst, Module, Op, Site, Type, Value, Values};

pub use limits::AccessLimits;
pub use merge::merge_accesses;
pub use offsets::{fold_offsets, infer_alignment};
pub use split::{AccessRequest, AccessShape, split_accesses};

use crate::memory::address::advance_words;

/// A lowered load or store, taken apart.
#[derive(Clone)]
struct LoadOrStore {
    site: Site,
    access: Access,
    /// The address operands. The last is the offset or the device address.
    address: Values,
    stored: Option<Value>,
    ty: Type,
}

impl LoadOrStore {
    #[inline]
    fn of(module: &Module, inst: Inst) -> Option<Self> {
        let (Op::LoadAt(site, _) | Op::StoreAt(site, _)) = module.op(inst) else { return None };
        let MemoryAccess { access, base, offset, data, ty, .. } = MemoryAccess::of(module, inst)?;
        Some(Self { site, access, address: base.into_iter().chain(offset).collect(), stored: data, ty })
    }

    fn moving_operand(addressing: Addressing) -> usize {
        addressing.operand_count() - 1
    }

    /// The address, that many bytes on.
    fn address_at(&self, b: &mut Builder<'_>, bytes: i64) -> Values {
        let mut address = self.address.clone();
        let offset = &mut address[Self::moving_operand(b[self.site].addressing)];
        *offset = advance(b, *offset, bytes);
        address
    }
}

/// The offset or device address that is an operand of a lowered access, that many bytes on.
pub fn advance(b: &mut Builder<'_>, offset: Value, bytes: i64) -> Value {
    let ty = b.type_of(offset);
    match b.as_signed(offset) {
        _ if bytes == 0 => offset,
        Some(known) => b.const_int(ty, known.wrapping_add(bytes)),
        None if b.types().is_vector(ty) => advance_words(b, offset, bytes),
        None => match split_constant(b, offset) {
            (Some(base), added) if added.wrapping_add(bytes) == 0 && b.type_of(base) == ty => base,
            _ => b.iadd(offset, bytes),
        },
    }
}

/// Refuses a module with no lowered memory, on which shaping or guarding would silently do nothing.
pub(crate) fn require_addresses(module: &Module) -> Result<(), Error> {
    if module.properties().lowered.is_empty() {
        return Err(Error::missing_pass("addresses in place of derefs", "lower-explicit-io"));
    }
    Ok(())
}
