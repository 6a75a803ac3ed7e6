//! The memory that one access touches, before or after lowering, and whether two can meet.

use tepui_ir::{Addressing, Inst, Mode, Modes, Module, Site, Type, Value, Variable};

use crate::alias::{Overlap, aliasing_modes, are_disjoint, compare_derefs, split_sum};

/// The most variables of a site that are compared one by one.
const MAX_VARIABLES: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) modes: Modes,
    pub(super) path: Path,
}

#[derive(Clone, Copy)]
pub(super) enum Path {
    Anywhere,
    Pointer(Value),
    Address(Address),
}

#[derive(Clone, Copy)]
pub(super) struct Address {
    site: Site,
    buffer: Option<Value>,
    offset: Value,
    size: u32,
}

/// Equal keys are the same memory, though perhaps at another type.
#[derive(Clone, Copy)]
pub(super) enum Key {
    Pointer(Value),
    Address(AddressKey),
}

/// A mode, a buffer, an offset and an immediate.
pub(super) type AddressKey = (Mode, Option<Value>, Value, i32);

impl Place {
    pub(super) fn anywhere(modes: Modes) -> Self {
        Self { modes, path: Path::Anywhere }
    }

    #[inline]
    pub(super) fn pointer(module: &Module, pointer: Value) -> Self {
        Self { modes: module.modes_of(pointer), path: Path::Pointer(pointer) }
    }

    /// What a load, store or atomic of that type touches.
    #[inline]
    pub(super) fn of(module: &Module, access: Inst, ty: Type) -> Self {
        let first = module.operand(access, 0);
        let Some(site) = module.op(access).site() else { return Self::pointer(module, first) };
        let (buffer, offset) = match module[site].addressing {
            Addressing::Indexed => (Some(first), module.operand(access, 1)),
            _ => (None, first),
        };
        let types = module.types();
        let size = types.scalar_size(ty).unwrap_or(8) * types.lanes(ty);
        Self { modes: module[site].mode.into(), path: Path::Address(Address { site, buffer, offset, size }) }
    }

    #[inline]
    pub(super) fn key(&self, module: &Module) -> Option<Key> {
        match self.path {
            Path::Anywhere => None,
            Path::Pointer(pointer) => Some(Key::Pointer(pointer)),
            Path::Address(at) => {
                let site = &module[at.site];
                Some(Key::Address((site.mode, at.buffer, at.offset, site.immediate)))
            }
        }
    }

    pub(super) fn compare(&self, module: &Module, other: &Self) -> Overlap {
        if !aliasing_modes(self.modes).intersects(other.modes) {
            return Overlap::Disjoint;
        }
        // The code that an earlier place came from may have been removed as unreachable.
        let exists = |value| module.has_value(value);
        match (self.path, other.path) {
            (Path::Pointer(a), Path::Pointer(b)) if exists(a) && exists(b) => compare_derefs(module, a, b),
            (Path::Address(a), Path::Address(b)) if exists(a.offset) && exists(b.offset) => {
                a.compare(module, &b)
            }
            _ => Overlap::MayAlias,
        }
    }
}

impl Address {
    fn compare(&self, module: &Module, other: &Self) -> Overlap {
        let (first, second) = (&module[self.site], &module[other.site]);
        let ((a_base, a), (b_base, b)) = (split_sum(module, self.offset), split_sum(module, other.offset));
        let bits = |address: &Self| module.types().bits(module.type_of(address.offset));
        if (first.mode, first.addressing, self.buffer, a_base, bits(self))
            == (second.mode, second.addressing, other.buffer, b_base, bits(other))
        {
            // Offsets wrap at their width.
            let spare = 64 - bits(self).min(64);
            let immediates = i64::from(second.immediate) - i64::from(first.immediate);
            let start = b.wrapping_sub(a).wrapping_add(immediates) << spare >> spare;
            let (end, size) = (start.saturating_add(other.size.into()), i64::from(self.size));
            return match () {
                () if start >= size || end <= 0 => Overlap::Disjoint,
                () if start == 0 && end == size => Overlap::Equal,
                () if start >= 0 && end <= size => Overlap::Contains,
                () => Overlap::MayAlias,
            };
        }
        let is_few = |variables: &[Variable]| (1..=MAX_VARIABLES).contains(&variables.len());
        let are_apart = is_few(&first.variables)
            && is_few(&second.variables)
            && first.variables.iter().all(|&a| second.variables.iter().all(|&b| are_disjoint(module, a, b)));
        if are_apart { Overlap::Disjoint } else { Overlap::MayAlias }
    }
}
