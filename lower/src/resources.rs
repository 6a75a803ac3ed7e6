//! How buffers are found: a driver's descriptor layout, and the address table that is built on it.

use std::cell::Cell;
use std::collections::BTreeMap;

use tepui_ir::{
    Access, Addressing, Alignment, Binding, Builder, Error, Extent, Member, Mode, Module, Op, Progress,
    Qualifiers, SiteData, StructType, Type, TypeKind, Value, Variable, VariableData,
};

use crate::{AddressFormats, Base, lower_explicit_io_with};

/// A driver's descriptor layout, which takes the place of `resource_index`.
///
/// A closure with the signature of [`base`](Self::base) is one.
pub trait Resources {
    /// Builds the code that finds a buffer variable's descriptor. Outside arrays `element` is 0.
    fn base(&self, b: &mut Builder<'_>, variable: Variable, element: Value) -> Result<Base, Error>;

    /// Whether it finds this buffer variable. Any other keeps `resource_index`.
    fn covers(&self, _module: &Module, _variable: Variable) -> bool {
        true
    }

    /// What is known of the device address at which each buffer of this mode starts.
    fn alignment(&self, _mode: Mode) -> Alignment {
        Alignment::default()
    }
}

impl<F: Fn(&mut Builder<'_>, Variable, Value) -> Result<Base, Error>> Resources for F {
    fn base(&self, b: &mut Builder<'_>, variable: Variable, element: Value) -> Result<Base, Error> {
        self(b, variable, element)
    }
}

/// A storage buffer that holds the address and size of each buffer that is in a global format.
///
/// An entry has 16 bytes: the device address (`u64`), the size in bytes (`u32`) and 0 (`u32`). Entries are
/// in the order of set, binding and element. An array of buffers with no size stays bound by descriptor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddressTable {
    binding: Binding,
    slots: BTreeMap<Binding, Slots>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Slots {
    first: u32,
    count: u32,
}

const ENTRY_BYTES: u32 = 16;

impl AddressTable {
    /// The table, at `binding`, for the buffers of this module that `formats` gives a global format.
    ///
    /// # Errors
    ///
    /// If the module uses `binding` itself, or sizes an array of such buffers by a specialization constant.
    pub fn new(module: &Module, formats: &AddressFormats, binding: Binding) -> Result<Self, Error> {
        let mut slots = BTreeMap::<Binding, Slots>::new();
        for (_, data) in module.variables() {
            let Some(own) = data.binding else { continue };
            let refuse = |error: Error| Err(error.at(format!("variable {:?}", data.name)));
            if own == binding {
                return refuse(Error::invalid(format!(
                    "it is bound at {own}, where the address table is to go"
                )));
            }
            if !has_address(formats, data.mode) {
                continue;
            }
            let count = match module.types().kind(data.ty) {
                TypeKind::Array { length: None, .. } => continue,
                TypeKind::Array { length: Some(Extent::Fixed(count)), .. } => count,
                TypeKind::Array { .. } => {
                    let what =
                        "an address table for an array of buffers whose length is yet to be specialized";
                    return refuse(Error::unsupported(what));
                }
                _ => 1,
            };
            let entry = slots.entry(own).or_default();
            entry.count = entry.count.max(count);
        }
        let mut next = 0u32;
        for entry in slots.values_mut() {
            entry.first = next;
            let fitting = next.checked_add(entry.count).filter(|&end| end <= 1 << 24);
            next =
                fitting.ok_or_else(|| Error::unsupported("an address table of over 16 million entries"))?;
        }
        Ok(Self { binding, slots })
    }

    /// The binding and the array element that each entry describes, in order.
    pub fn entries(&self) -> impl Iterator<Item = (Binding, u32)> {
        self.slots
            .iter()
            .flat_map(|(&binding, slots)| (0..slots.count).map(move |element| (binding, element)))
    }

    /// Runs [`lower_explicit_io_with`] with this table as the descriptor layout.
    pub fn lower_explicit_io(
        &self,
        module: &mut Module,
        formats: &AddressFormats,
    ) -> Result<Progress, Error> {
        lower_explicit_io_with(module, formats, &Lookup { table: self, formats, variable: Cell::new(None) })
    }
}

fn has_address(formats: &AddressFormats, mode: Mode) -> bool {
    formats.get(mode).and_then(|format| format.addressing(mode)) == Some(Addressing::Global)
}

struct Lookup<'a> {
    table: &'a AddressTable,
    formats: &'a AddressFormats,
    /// The table's own variable, once some code needs it.
    variable: Cell<Option<Variable>>,
}

impl Lookup<'_> {
    fn slots(&self, module: &Module, variable: Variable) -> Option<Slots> {
        let data = &module[variable];
        let is_unsized = matches!(module.types().kind(data.ty), TypeKind::Array { length: None, .. });
        self.table
            .slots
            .get(&data.binding?)
            .copied()
            .filter(|_| !is_unsized && has_address(self.formats, data.mode))
    }

    fn variable(&self, module: &mut Module, entry: Type) -> Variable {
        let variable = self.variable.get().unwrap_or_else(|| {
            let entries = module.types_mut().strided_array(entry, None, ENTRY_BYTES);
            let members = vec![Member::new("entries", entries).at(0)];
            let block = module.types_mut().add_struct(StructType::block("AddressTable", members));
            let mut data = VariableData::new("address_table", Mode::Ssbo, block);
            data.binding = Some(self.table.binding);
            data.attributes.qualifiers = Qualifiers::NON_WRITABLE | Qualifiers::RESTRICT;
            module.add_variable(data)
        });
        self.variable.set(Some(variable));
        variable
    }
}

impl Resources for Lookup<'_> {
    fn covers(&self, module: &Module, variable: Variable) -> bool {
        self.slots(module, variable).is_some()
    }

    fn base(&self, b: &mut Builder<'_>, variable: Variable, element: Value) -> Result<Base, Error> {
        let slots =
            self.slots(b, variable).ok_or_else(|| Error::invalid("the address table lacks this buffer"))?;
        let element = b.sign_extend(element, Type::U32);
        let slot = match b.as_bits(element) {
            Some(element) => b.const_u32(slots.first.wrapping_add(element as u32)),
            None => b.iadd(element, slots.first),
        };
        let entry_type = b.types_mut().vector(Type::U32, 4);
        let table = self.variable(b, entry_type);
        let entry = if self.formats.modes().has(Mode::Ssbo) || b.properties().lowered.has(Mode::Ssbo) {
            let offset = match b.as_bits(slot) {
                Some(slot) => b.const_u32((slot as u32).wrapping_mul(ENTRY_BYTES)),
                None => b.imul(slot, ENTRY_BYTES),
            };
            let (zero, site) =
                (b.const_u32(0), b.site(SiteData::new(Mode::Ssbo, Addressing::Indexed, vec![table])));
            let index = b.value(Op::ResourceIndex(table), &[zero]);
            let access = Access::default().with(b[table].attributes.qualifiers);
            b.typed(
                Op::LoadAt(site, access.aligned(Alignment::new(ENTRY_BYTES, 0))),
                &[index, offset],
                entry_type,
            )
        } else {
            let block = b.deref_var(table);
            let entries = b.deref_struct(block, 0);
            let entry = b.deref_array(entries, slot);
            b.load(entry)
        };
        Ok(Base::Device { address: b.shuffle(entry, entry, &[0, 1]), size: b.extract(entry, 2) })
    }
}
