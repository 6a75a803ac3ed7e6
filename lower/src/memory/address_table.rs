//! The address table: a descriptor layout in which one storage buffer says where the others are.
//!
//! ```text
//! %x = load (deref.struct (deref.var @data), 0)
//! =>
//! %table = resource_index @address_table, 0
//! %entry: vec4<u32> = load_at indexed ssbo(@address_table) %table, 0
//! %address: u64 = bitcast (shuffle %entry, %entry [lanes(0, 1)])
//! %x = load_at global ssbo(@data) %address
//! ```
//!
//! Each binding gets a run of entries, one for each of its descriptors, and its variables record where that run
//! starts. The usual lowering then runs with a [`Resources`] callback that loads a buffer's address and size from its
//! entry.

use std::cell::Cell;
use std::collections::BTreeMap;

use tepui_ir::{
    Access, Addressing, Alignment, Binding, Builder, Descriptor, Error, Extent, Member, Mode, Module, Op,
    Progress, Qualifiers, SiteData, StructType, Type, TypeKind, Value, Variable, VariableData,
};

use crate::memory::shaping::advance;
use crate::util::extent::{greater, product, sum};
use crate::{AddressFormats, Base, Resources, lower_explicit_io_with};

const ENTRY_BYTES: u32 = 16;
const MOST_ENTRIES: usize = 1 << 20;

/// As [`lower_explicit_io`](crate::lower_explicit_io), with buffers in a global format found in a table.
///
/// The table is a storage buffer at `table`. An entry has 16 bytes: the device address (`u64`), the size in
/// bytes (`u32`) and 0 (`u32`). [`address_table`] then gives the entries' order. An array of buffers with
/// no size stays bound by descriptor.
///
/// # Errors
///
/// If the module uses that binding itself.
pub fn lower_explicit_io_through_table(
    module: &mut Module,
    formats: &AddressFormats,
    table: Binding,
) -> Result<Progress, Error> {
    module.require_whole_program()?;
    let modes = formats.modes() - module.properties().lowered;
    let mut buffers = BTreeMap::<Binding, Vec<(Variable, Extent)>>::new();
    for (variable, data) in module.variables() {
        let Some(own) = data.binding else { continue };
        if own == table || data.offset.is_some() {
            let cause = match data.offset {
                None => format!("it is bound at {own}, where the address table is to go"),
                Some(_) => "it is in an address table already".into(),
            };
            return Err(Error::invalid(cause).at(format!("variable {:?}", data.name)));
        }
        if modes.has(data.mode)
            && formats.has_device_addresses(data.mode)
            && let Some(count) = descriptor_count(module, data)
        {
            buffers.entry(own).or_default().push((variable, count));
        }
    }
    // Fixed counts go first, so that specializing moves none of their entries.
    let mut bindings: Vec<_> = buffers.into_values().collect();
    bindings.sort_by_key(|aliases| aliases.iter().any(|(_, count)| count.fixed().is_none()));
    let mut next = Extent::Fixed(0);
    for aliases in bindings {
        let start = product(module, next, ENTRY_BYTES.into())?;
        let count = aliases.into_iter().fold(Extent::Fixed(0), |most, (variable, count)| {
            module[variable].offset = Some(start);
            greater(module, most, count)
        });
        next = sum(module, next, count)?;
        check_entry_count(next.fixed().unwrap_or(0) as usize)?;
    }
    let is_lowered = (modes | module.properties().lowered).has(Mode::Ssbo);
    let resources = AddressTable { binding: table, is_lowered, variable: Cell::new(None) };
    lower_explicit_io_with(module, formats, &resources)
}

/// The descriptor that each entry of the module's address table stands for, in order.
///
/// It is empty until [`lower_explicit_io_through_table`] has run.
///
/// # Errors
///
/// If the number of entries depends on a specialization constant that has no value yet.
pub fn address_table(module: &Module) -> Result<Vec<Descriptor>, Error> {
    let mut counts = BTreeMap::<(u32, Binding), u32>::new();
    for (_, data) in module.variables() {
        let (Some(binding), Some(start)) = (data.binding, data.offset) else { continue };
        let Some((start, count)) = start.fixed().zip(descriptor_count(module, data).and_then(Extent::fixed))
        else {
            let what = "listing an address table whose length is yet to be specialized";
            return Err(Error::unsupported(what).at(format!("variable {:?}", data.name)));
        };
        counts.entry((start, binding)).and_modify(|most| *most = count.max(*most)).or_insert(count);
    }
    check_entry_count(counts.values().fold(0, |total, &count| total.saturating_add(count as usize)))?;
    let elements = |((_, binding), count)| (0..count).map(move |element| Descriptor { binding, element });
    Ok(counts.into_iter().flat_map(elements).collect())
}

fn check_entry_count(count: usize) -> Result<(), Error> {
    if count > MOST_ENTRIES {
        return Err(Error::unsupported("an address table of over a million entries"));
    }
    Ok(())
}

/// `None` for an array with no size.
fn descriptor_count(module: &Module, buffer: &VariableData) -> Option<Extent> {
    match module.types().kind(buffer.ty) {
        TypeKind::Array { length, .. } => length,
        _ => Some(1.into()),
    }
}

struct AddressTable {
    binding: Binding,
    /// Whether storage buffers, and so the table itself, are reached by address.
    is_lowered: bool,
    /// Its own variable, once some code needs it.
    variable: Cell<Option<Variable>>,
}

impl AddressTable {
    fn variable(&self, module: &mut Module, entry: Type) -> Variable {
        let variable = self.variable.get().unwrap_or_else(|| {
            let entries = module.types_mut().strided_array(entry, None, ENTRY_BYTES);
            let members = vec![Member::new("entries", entries).at(0)];
            let block = module.types_mut().add_struct(StructType::block("AddressTable", members));
            let mut data = VariableData::new("address_table", Mode::Ssbo, block);
            data.binding = Some(self.binding);
            data.attributes.qualifiers = Qualifiers::NON_WRITABLE | Qualifiers::RESTRICT;
            module.add_variable(data)
        });
        self.variable.set(Some(variable));
        variable
    }

    /// Loads the entry that is `element` entries past the offset `start`.
    fn load(&self, b: &mut Builder<'_>, start: Extent, element: Value) -> Value {
        let ty = b.types_mut().vector(Type::U32, 4);
        let table = self.variable(b, ty);
        let start = b.extent_value(start);
        let offset = match b.as_bits(element) {
            Some(element) => advance(b, start, element as i64 * i64::from(ENTRY_BYTES)),
            None => {
                let within = b.imul(element, ENTRY_BYTES);
                b.iadd(within, start)
            }
        };
        if !self.is_lowered {
            let block = b.deref_var(table);
            let (entries, index) = (b.deref_struct(block, 0), b.udiv(offset, ENTRY_BYTES));
            let entry = b.deref_array(entries, index);
            return b.load(entry);
        }
        let (zero, site) =
            (b.const_u32(0), b.site(SiteData::new(Mode::Ssbo, Addressing::Indexed, vec![table])));
        let index = b.value(Op::ResourceIndex(table), &[zero]);
        let access = Access::default().with(b[table].attributes.qualifiers);
        b.typed(Op::LoadAt(site, access.aligned(Alignment::new(ENTRY_BYTES, 0))), &[index, offset], ty)
    }
}

impl Resources for AddressTable {
    fn covers(&self, module: &Module, variable: Variable) -> bool {
        module[variable].offset.is_some()
    }

    fn may_read_early(&self) -> bool {
        true
    }

    fn base(&self, b: &mut Builder<'_>, variable: Variable, element: Value) -> Result<Base, Error> {
        let start =
            b[variable].offset.ok_or_else(|| Error::invalid("the address table lacks this buffer"))?;
        let element = b.sign_extend(element, Type::U32);
        let entry = self.load(b, start, element);
        Ok(Base::Device { address: b.shuffle(entry, entry, &[0, 1]), size: b.extract(entry, 2) })
    }
}
