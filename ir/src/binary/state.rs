//! The encoder and the decoder, whose tables turn handles into numbers and back.
//!
//! Each kind of thing is numbered from 0, in the order in which the decoder comes to make it. Values are in two
//! sequences, which the lowest bit of an operand tells apart:
//!
//! | Bit | Values | The other bits hold |
//! |---|---|---|
//! | 1 | Module-level: the results of module-level instructions, and then constants | Its number |
//! | 0 | Those of functions | How many values have been defined since, which is usually few |

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Result;
use super::stream::{Input, Output};
use super::wire::Wire;
use crate::{
    Function, Inst, Intrinsic, Module, Name, Op, SideTable, Site, SourceLoc, Tags, Type, Value, Variable,
};

/// What is written for a handle to something that is not there, as an invalid module may have. The decoder refuses it.
const DANGLING: u64 = u32::MAX as u64;

/// The types that every file has without defining them, in the order of their numbers.
#[rustfmt::skip]
const PREDEFINED_TYPES: [Type; 13] = [
    Type::VOID, Type::BOOL, Type::U8, Type::I8, Type::U16, Type::I16, Type::U32, Type::I32, Type::U64, Type::I64,
    Type::F16, Type::F32, Type::F64,
];

/// Gives consecutive numbers to things. `Map` holds them: a dense table if the things are handles, or else a hash map.
#[derive(Default)]
pub(super) struct Numbering<Map> {
    numbers: Map,
    count: u32,
}

type Dense<K> = Numbering<SideTable<K, Option<u32>>>;
type Hashed<K> = Numbering<FxHashMap<K, u32>>;

impl<K: crate::Handle> Dense<K> {
    pub(super) fn get(&self, key: K) -> Option<u32> {
        self.numbers[key]
    }

    pub(super) fn add(&mut self, key: K) -> u32 {
        self.numbers[key] = Some(self.count);
        self.count += 1;
        self.count - 1
    }
}

impl<K: Eq + std::hash::Hash> Hashed<K> {
    pub(super) fn get(&self, key: K) -> Option<u32> {
        self.numbers.get(&key).copied()
    }

    pub(super) fn add(&mut self, key: K) -> u32 {
        self.numbers.insert(key, self.count);
        self.count += 1;
        self.count - 1
    }
}

/// The number that each thing has been given so far.
#[derive(Default)]
pub(super) struct Numbers {
    pub(super) types: Dense<Type>,
    pub(super) module_values: Dense<Value>,
    pub(super) function_values: Dense<Value>,
    pub(super) variables: Dense<Variable>,
    pub(super) functions: Dense<Function>,
    pub(super) intrinsics: Dense<Intrinsic>,
    pub(super) sites: Dense<Site>,
    pub(super) ops: Hashed<Op>,
    pub(super) tags: Hashed<Tags>,
    pub(super) locations: Hashed<SourceLoc>,
    pub(super) names: Hashed<Name>,
}

/// The state of writing one module.
pub(super) struct Encoder<'m> {
    pub(super) module: &'m Module,
    pub(super) debug: crate::DebugView<'m>,
    pub(super) output: Output,
    /// The [definitions](super::definitions) that have been needed so far.
    pub(super) definitions: Output,
    pub(super) definition_count: usize,
    pub(super) numbers: Numbers,
    /// Every value that has a number, in the order in which they got them.
    pub(super) values: Vec<Value>,
    /// Structs that a pointer has had declared, and that may still lack their definition.
    pub(super) pointees: VecDeque<Type>,
    pub(super) is_struct_defined: SideTable<Type, bool>,
    /// The constructs around the instruction that is being written, from the outermost in.
    pub(super) constructs: Vec<Inst>,
}

impl<'m> Encoder<'m> {
    pub(super) fn new(module: &'m Module) -> Self {
        let mut numbers = Numbers::default();
        PREDEFINED_TYPES.into_iter().for_each(|ty| _ = numbers.types.add(ty));
        Self {
            module,
            debug: crate::DebugView::new(module),
            output: Output::default(),
            definitions: Output::default(),
            definition_count: 0,
            numbers,
            values: Vec::with_capacity(module.value_count()),
            pointees: VecDeque::new(),
            is_struct_defined: SideTable::new(),
            constructs: Vec::new(),
        }
    }

    /// Writes a count and then the items, which are read as a `Vec`.
    pub(super) fn list<T: Wire>(&mut self, items: &[T]) {
        self.output.count(items.len());
        items.iter().for_each(|item| item.write(self));
    }

    pub(super) fn add_module_value(&mut self, value: Value) -> u32 {
        self.values.push(value);
        self.numbers.module_values.add(value)
    }

    pub(super) fn add_function_value(&mut self, value: Value) {
        self.values.push(value);
        self.numbers.function_values.add(value);
    }

    /// Writes the number of a value itself, even if it has been replaced.
    pub(super) fn unresolved_value(&mut self, value: Value) {
        let values = &self.numbers.function_values;
        let number = match values.get(value) {
            Some(number) => u64::from(values.count - 1 - number) << 1,
            None => (self.numbers.module_values.get(value))
                .or_else(|| self.define_constant(value))
                .map_or(DANGLING, |number| u64::from(number) << 1 | 1),
        };
        self.output.number(number);
    }
}

/// The thing that each number stands for. A module that is reused keeps these for the next load.
///
/// Values and variables need no table, since the decoder makes them in the order of their numbers. It makes all
/// module-level values first, so an operand counts from one end of the module's values or from the other.
#[derive(Default)]
pub(super) struct Tables {
    pub(super) types: Vec<Type>,
    pub(super) functions: SmallVec<[Function; 4]>,
    pub(super) intrinsics: Vec<Intrinsic>,
    pub(super) sites: Vec<Site>,
    pub(super) ops: Vec<Op>,
    pub(super) tags: Vec<Tags>,
    pub(super) locations: Vec<SourceLoc>,
    pub(super) names: Vec<Name>,
    /// The constructs around the instruction that is being read, from the outermost in.
    pub(super) constructs: SmallVec<[Inst; 4]>,
    /// The operands of that instruction if it has many, or the parts of a constant.
    pub(super) operands: SmallVec<[Value; 8]>,
}

crate::reusable!(Tables {
    types,
    functions,
    intrinsics,
    sites,
    ops,
    tags,
    locations,
    names,
    constructs,
    operands,
});

/// The state of reading one module.
pub(super) struct Decoder<'d> {
    pub(super) module: &'d mut Module,
    pub(super) input: Input<'d>,
    pub(super) tables: Box<Tables>,
    /// Whether something has named a debug node, which may turn out not to be there.
    pub(super) names_debug_nodes: bool,
}

impl<'d> Decoder<'d> {
    pub(super) fn new(module: &'d mut Module, input: Input<'d>) -> Self {
        let tables = module.take_scratch();
        Self { module, input, tables, names_debug_nodes: false }
    }

    /// Enters the predefined types, and makes room for that many more.
    pub(super) fn predefine_types(&mut self, count: usize) {
        self.tables.types.reserve(PREDEFINED_TYPES.len() + count);
        self.tables.types.extend(PREDEFINED_TYPES);
    }

    #[inline(always)]
    pub(super) fn read<T: Wire>(&mut self) -> Result<T> {
        T::read(self)
    }

    #[inline(always)]
    pub(super) fn value(&self, number: usize) -> Result<Value> {
        let from_end = self.module.values_made().wrapping_sub(1 + (number >> 1));
        let value = self.module.nth_value(if number & 1 == 0 { from_end } else { number >> 1 });
        value.ok_or_else(|| self.input.malformed("it names a value that is not defined yet"))
    }

    #[inline(always)]
    pub(super) fn ty(&self, number: usize) -> Result<Type> {
        let ty = self.tables.types.get(number);
        ty.copied().ok_or_else(|| self.input.malformed("it names a type that is not defined yet"))
    }

    /// Fills [`Tables::operands`] with these values, and then reads that many more into it.
    #[inline(always)]
    pub(super) fn read_operands(&mut self, first: &[Value], count: usize) -> Result<()> {
        self.tables.operands.clear();
        first.iter().for_each(|&operand| self.tables.operands.push(operand));
        for _ in 0..self.input.claim(count)? {
            let operand = self.read()?;
            self.tables.operands.push(operand);
        }
        Ok(())
    }
}

impl Input<'_> {
    /// Reads a number, and gives what it stands for in the table.
    #[inline(always)]
    pub(super) fn entry_of<'t, T>(&mut self, table: &'t [T], missing: &'static str) -> Result<&'t T> {
        table.get(self.index()?).ok_or_else(|| self.malformed(missing))
    }
}

impl Wire for Value {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.unresolved_value(encoder.module.resolve(*self));
    }

    #[inline(always)]
    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let number = decoder.input.index()?;
        decoder.value(number)
    }
}

impl Wire for Variable {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.output.number(encoder.numbers.variables.get(*self).map_or(DANGLING, u64::from));
    }

    #[inline(always)]
    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let variable = decoder.module.nth_variable(decoder.input.index()?);
        variable.ok_or_else(|| decoder.input.malformed("it names a variable that is not there"))
    }
}

impl Wire for Function {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.output.number(encoder.numbers.functions.get(*self).map_or(DANGLING, u64::from));
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.input.entry_of(&decoder.tables.functions, "it names a function that is not there").copied()
    }
}

/// The construct that an exit names, as the count of constructs that lie between the two.
impl Wire for Inst {
    fn write(&self, encoder: &mut Encoder<'_>) {
        let between = encoder.constructs.iter().rev().position(|construct| construct == self);
        encoder.output.number(between.map_or(DANGLING, |count| count as u64));
    }

    #[inline]
    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let construct = decoder.tables.constructs.iter().nth_back(decoder.input.index()?);
        construct.copied().ok_or_else(|| decoder.input.malformed("an exit names no enclosing construct"))
    }
}
