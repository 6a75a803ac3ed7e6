//! Turns a kernel's lowered accesses back into derefs. Its pointers can be cast, so it needs no views.
//!
//! ```text
//! %x: f32 = load_at offset shared(@tile) %at  =>  %bytes: ptr<shared, u8, stride(1)> = deref.cast (deref.var @block)
//!                                                 %x = load (deref.cast (deref.ptr_as_array %bytes, %at))
//! ```
//!
//! Shared and constant memory each become one array. So do the locals, in each function that has any.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use tepui_ir::{
    Addressing, Alignment, Argument, Builder, Decoration, DecorationKind, Error, Function, Inst, Mode, Modes,
    Module, Op, Pointer, SideTable, Type, Value, Values, Variable, VariableData,
};
use tepui_lower::internal::advance;
use tepui_lower::{block_size, constant_data};

use super::LoweredInsts;
use super::plan::data_type;
use super::table::count_of;

const BLOCKS: Modes = Modes::SHARED.union(Modes::FUNCTION).union(Modes::CONSTANT);

pub(super) fn replace_accesses(module: &mut Module) -> Result<(), Error> {
    let mut is_entry = SideTable::<Function, bool>::new();
    for entry in module.entry_points() {
        is_entry[entry.function] = true;
        if module
            .parameters(module[entry.function].body())
            .iter()
            .any(|&it| module.modes_of(it) == Modes::SHARED)
        {
            let error = Error::unsupported("a lowered `local` argument in SPIR-V, where it is in no block");
            return Err(error.at(format!("entry point {:?}", entry.name)));
        }
    }
    let (lowered, mut blocks) = (LoweredInsts::find(module), Blocks::default());
    // Making a block asks where the old variables lie, so all are made before any is declared.
    for &(function, inst) in &lowered.accesses {
        let site = &module[module.op(inst).site().expect("it is lowered")];
        if site.addressing != Addressing::Offset {
            continue;
        }
        if site.mode == Mode::Function && site.variables.is_empty() && !is_entry[function] {
            let error =
                Error::missing_pass("the function whose local this may reach", "inline-all-functions");
            return Err(module.error_at(inst, error));
        }
        let mode = site.mode;
        if let Entry::Vacant(slot) = blocks.shapes.entry(mode) {
            slot.insert(block_of(module, mode)?);
        }
    }
    module.retain_variables(|_, data| !BLOCKS.has(data.mode));
    *module.properties_mut() = Default::default();
    for &(function, inst) in &lowered.accesses {
        let results = blocks.raise(&mut Builder::before(module, inst), function, inst);
        module.replace(inst, &results);
    }
    Ok(())
}

/// The array of words that holds all of a mode's memory.
fn block_of(module: &mut Module, mode: Mode) -> Result<VariableData, Error> {
    let bytes = if mode == Mode::Constant { constant_data(module)? } else { Vec::new() };
    let words: Vec<_> =
        bytes.as_chunks().0.iter().map(|&word| module.const_u32(u32::from_le_bytes(word))).collect();
    let size = if words.is_empty() { block_size(module, mode)? } else { (bytes.len() as u32).into() };
    let length = count_of(module, size, 0, 4);
    let mut data =
        VariableData::new("block", mode, module.types_mut().strided_array(Type::U32, Some(length), 4));
    data.initializer =
        (!words.is_empty()).then(|| module.const_composite(module.types().bare(data.ty), &words));
    let arguments = vec![Argument::Literal(Alignment::MAX)];
    data.attributes.decorations.push(Decoration { kind: DecorationKind::Alignment, arguments });
    Ok(data)
}

#[derive(Default)]
struct Blocks {
    shapes: FxHashMap<Mode, VariableData>,
    /// The variables that have been declared, by their mode and, for locals, their function.
    declared: FxHashMap<(Mode, Option<Function>), Variable>,
}

impl Blocks {
    /// Builds the access through a deref, and gives its results.
    fn raise(&mut self, b: &mut Builder<'_>, function: Function, inst: Inst) -> Values {
        let (op, mut operands) = (b.op(inst), b.operands(inst));
        let site = b[op.site().expect("it is lowered")].clone();
        let mut address = operands[0];
        if site.immediate != 0 {
            address = advance(b, address, site.immediate.into());
        }
        if b.types().is_vector(b.type_of(address)) {
            address = b.bitcast(address, Type::U64);
        }
        address = b.zero_extend(address, b.types().size_type());
        if site.addressing == Addressing::Offset {
            let start = self.start(b, site.mode, function);
            address = b.deref_ptr_as_array(start, address);
        }
        let op = match op {
            Op::LoadAt(_, access) => Op::Load(access),
            Op::StoreAt(_, access) => Op::Store(access),
            Op::AtomicAt(_, atomic) => Op::Atomic(atomic),
            _ => {
                return b
                    .typed(Op::DerefCast(Alignment::default()), &[address], b.type_of(b.result(inst)))
                    .into();
            }
        };
        operands[0] =
            b.deref_cast(address, Pointer::new(site.mode, data_type(b, inst)), Alignment::default());
        b.inferred(op, &operands)
    }

    /// A pointer to the first byte of a mode's block.
    fn start(&mut self, b: &mut Builder<'_>, mode: Mode, function: Function) -> Value {
        let owner = (mode == Mode::Function).then_some(function);
        let variable = *self.declared.entry((mode, owner)).or_insert_with(|| {
            let data = self.shapes[&mode].clone();
            let Some(function) = owner else { return b.add_variable(data) };
            let local = b.add_local(function, "", data.ty);
            b[local] = data;
            local
        });
        let whole = b.deref_var(variable);
        b.deref_cast(whole, Pointer::new(mode, Type::U8).with_stride(Some(1)), Alignment::default())
    }
}
