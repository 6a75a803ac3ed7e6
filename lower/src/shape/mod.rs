//! Passes that shape lowered accesses for the hardware, each under a callback of the driver's.

mod bytes;
mod limits;
mod merge;
mod offsets;
mod split;

use tepui_ir::{
    Access, Addressing, AluOp, Builder, Error, Inst, Modes, Module, Op, Qualifiers, Site, Type, Value, Values,
};

pub use limits::AccessLimits;
pub use merge::merge_accesses;
pub use offsets::{fold_offsets, infer_alignment};
pub use split::{AccessRequest, AccessShape, split_accesses};

use crate::address::advance_words;

/// A lowered load or store, taken apart.
#[derive(Clone)]
struct Transfer {
    site: Site,
    access: Access,
    /// The operands that find the memory. The last is the one that moves.
    address: Values,
    stored: Option<Value>,
    ty: Type,
}

impl Transfer {
    fn of(module: &Module, inst: Inst) -> Option<Self> {
        let (Op::LoadAt(site, access) | Op::StoreAt(site, access)) = module.op(inst) else { return None };
        let operands = module.operands(inst);
        let (address, data) = operands.split_at(module[site].addressing.operand_count());
        let stored = data.first().copied();
        let ty = module.type_of(stored.unwrap_or_else(|| module.result(inst)));
        Some(Self { site, access, address: address.into(), stored, ty })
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
        None => match peel_constant(b, offset) {
            (Some(base), added) if added.wrapping_add(bytes) == 0 && b.type_of(base) == ty => base,
            _ => b.iadd(offset, bytes),
        },
    }
}

/// Shaping a module that has only derefs would do nothing, in silence.
fn require_addresses(module: &Module) -> Result<(), Error> {
    if module.properties().lowered.is_empty() {
        let needs = "addresses in place of derefs";
        return Err(Error::missing_pass(needs, "lower-explicit-io"));
    }
    Ok(())
}

/// An offset or an address as a value, unless it is a constant, and the bytes that are added to that.
fn peel_constant(module: &Module, offset: Value) -> (Option<Value>, i64) {
    const MOST_ADDITIONS: usize = 8;
    let (mut base, mut bytes) = (offset, 0i64);
    for _ in 0..MOST_ADDITIONS {
        if let Some(constant) = module.as_signed(base) {
            return (None, bytes.wrapping_add(constant));
        }
        let terms =
            module.match_alu(base, AluOp::IAdd).filter(|_| module.types().is_scalar(module.type_of(base)));
        let constant = |[rest, term]: [Value; 2]| Some((rest, module.as_signed(term)?));
        let Some((rest, term)) = terms.and_then(|[a, b]| constant([a, b]).or_else(|| constant([b, a])))
        else {
            break;
        };
        (base, bytes) = (rest, bytes.wrapping_add(term));
    }
    (Some(base), bytes)
}

/// What an access must state once it no longer has the scalar type that its memory was declared with.
///
/// The same bytes may then be reached as two types, which a target without pointer casts has to know.
pub(crate) fn when_retyped(modes: Modes) -> Qualifiers {
    let is_typed = modes.intersects(Modes::SHARED | Modes::FUNCTION | Modes::PRIVATE);
    if is_typed { Qualifiers::ALIASED } else { Qualifiers::empty() }
}
