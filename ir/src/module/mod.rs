//! The module, which owns everything, and its declarations.

mod append;
mod clone;
mod code;
mod constructs;
mod debug;
mod debug_info;
mod declared_values;
mod flags;
mod float_controls;
mod forwarding;
mod interning;
mod lists;
mod non_uniform;
mod pool;
mod presence;
mod retype;
mod rewrite;
mod splats;
mod use_counts;
mod used_types;
mod values;
mod view;
mod walk;

use std::ops::{Index, IndexMut};
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

pub(crate) use append::Appender;
pub use clone::Cloner;
pub use code::{Cursor, Owner};
pub use constructs::Case;
pub use debug::{
    DebugFrame, DebugKind, DebugNode, DebugNodeData, DebugOperand, DebugRecord, DebugTarget, DebugView,
    InlineMark, SourceRange,
};
pub use float_controls::FloatControls;
pub use retype::TypeMap;
pub use values::Definition;
pub use view::InstView;
pub use walk::Walk;

use crate::arena::Arena;
use crate::reuse::{Reusable, Scratch};
use crate::{
    Constant, Decoration, EntryPoint, Environment, Flags, Function, FunctionData, FunctionHints, Inst,
    Intrinsic, IntrinsicData, Mode, Name, Properties, Region, SideTable, Site, SiteData, Tags, Type, Types,
    Value, Variable, VariableData,
};
use code::{InstData, RegionData};
use debug_info::DebugInfo;
use interning::{InternTable, InternedConstants};
use lists::Pools;
use values::ValueData;

/// A shader module: types, variables, functions and entry points.
///
/// A handle is good only for the module that gave it, and that module's clones. Methods panic on a handle
/// to something that has been removed. `Display` prints the text form, and [`Module::parse`] reads it.
///
/// ```
/// use tepui_ir::{AluOp, Module, Op};
///
/// let module = Module::parse(
///     "tepui 1
///      fn @twice(%x: u32) -> u32 {
///        %sum = iadd %x, %x
///        return %sum
///      }",
/// )?;
/// let ops: Vec<_> = module.all_insts().map(|inst| module.op(inst)).collect();
/// assert_eq!(ops, [Op::Alu(AluOp::IAdd), Op::Return]);
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Module {
    environment: Environment,
    properties: Properties,
    entry_points: Vec<EntryPoint>,
    types: Types,
    variables: Arena<Variable, VariableData>,
    functions: Arena<Function, FunctionData>,
    regions: Arena<Region, RegionData>,
    insts: Arena<Inst, InstData>,
    pools: Pools,
    values: Arena<Value, ValueData>,
    /// When each region of a `switch` is chosen.
    cases: SideTable<Region, Case>,
    /// The values that have been replaced; see [`forwarding`].
    is_forwarded: SideTable<Value, bool>,
    /// How many operands each value is. It is empty unless a pass has asked.
    use_counts: OnceLock<SideTable<Value, i32>>,
    globals: Region,
    constants: Vec<Constant>,
    interned_constants: InternedConstants,
    intrinsics: InternTable<IntrinsicData>,
    sites: InternTable<SiteData>,
    /// The names in each [`Tags`] but the empty one.
    tags: Vec<Vec<Name>>,
    /// The flags of parameters and of the results of constructs.
    phi_flags: SideTable<Value, Flags>,
    /// The union of all the flags that have ever been set.
    flags_seen: Flags,
    decorations: FxHashMap<Value, Vec<Decoration>>,
    debug_info: DebugInfo,
    source_debug: Option<Box<debug::SourceDebug>>,
    instruction_limit: Option<usize>,
    scratch: Scratch,
}

impl Default for Module {
    fn default() -> Self {
        Self::new()
    }
}

impl Module {
    /// An empty module.
    pub fn new() -> Self {
        Self::with_capacity(0)
    }

    /// An empty module with room for about that many instructions.
    pub fn with_capacity(instructions: usize) -> Self {
        let mut regions = Arena::with_capacity(3 + instructions / 32);
        let globals = regions.insert(RegionData::new(Owner::Module));
        Self {
            environment: Environment::default(),
            properties: Properties::default(),
            entry_points: Vec::new(),
            types: Types::default(),
            variables: Arena::with_capacity(15 + instructions / 32),
            functions: Arena::with_capacity(1),
            regions,
            insts: Arena::with_capacity(instructions),
            pools: Pools::with_capacity(instructions),
            values: Arena::with_capacity(instructions),
            cases: SideTable::new(),
            is_forwarded: SideTable::new(),
            use_counts: OnceLock::new(),
            globals,
            constants: Vec::with_capacity(28),
            interned_constants: InternedConstants::with_capacity(28),
            intrinsics: InternTable::default(),
            sites: InternTable::default(),
            tags: Vec::new(),
            phi_flags: SideTable::new(),
            flags_seen: Flags::empty(),
            decorations: FxHashMap::default(),
            debug_info: DebugInfo::default(),
            source_debug: None,
            instruction_limit: None,
            scratch: Scratch::default(),
        }
    }

    /// Empties the module, and keeps its memory for the next. It then behaves as a [new](Self::new) one does.
    ///
    /// From now on it also keeps the tables that passes [hand back](Self::keep_scratch).
    pub fn clear(&mut self) {
        // Every field is named, so that a new one cannot be forgotten.
        #[rustfmt::skip]
        let Self {
            environment, properties, entry_points, types, variables, functions, regions, insts, pools, values, cases,
            is_forwarded, use_counts, globals, constants, interned_constants, intrinsics,
            sites, tags, phi_flags, flags_seen, decorations, debug_info, source_debug, instruction_limit, scratch,
        } = self;
        environment.reset();
        entry_points.clear();
        types.reset();
        variables.reset();
        functions.reset();
        regions.reset();
        insts.reset();
        pools.clear();
        values.reset();
        cases.clear();
        use_counts.take();
        constants.clear();
        interned_constants.reset();
        intrinsics.reset();
        sites.reset();
        tags.clear();
        phi_flags.clear();
        decorations.clear();
        debug_info.reset();
        *source_debug = None;
        is_forwarded.clear();
        (*properties, *flags_seen, *instruction_limit) = Default::default();
        *globals = regions.insert(RegionData::new(Owner::Module));
        scratch.is_kept = true;
    }

    /// The most instructions that passes may grow it to, if that has been [set](Self::set_instruction_limit).
    pub fn instruction_limit(&self) -> Option<usize> {
        self.instruction_limit
    }

    /// Sets the [`GrowthLimit`](crate::GrowthLimit) for all later passes and the writer. No stored form keeps it.
    pub fn set_instruction_limit(&mut self, limit: Option<usize>) {
        self.instruction_limit = limit;
    }

    /// Makes room for about that many more instructions.
    pub fn reserve(&mut self, instructions: usize) {
        self.insts.reserve(instructions);
        self.values.reserve(instructions);
    }

    pub(crate) fn scratch_mut(&mut self) -> &mut Scratch {
        &mut self.scratch
    }

    /// Its types.
    #[inline]
    pub fn types(&self) -> &Types {
        &self.types
    }

    /// Its types, to make new ones.
    #[inline]
    pub fn types_mut(&mut self) -> &mut Types {
        &mut self.types
    }

    /// What it asks of a device.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// What it asks of a device, to change.
    pub fn environment_mut(&mut self) -> &mut Environment {
        &mut self.environment
    }

    /// What passes have established.
    #[inline]
    pub fn properties(&self) -> Properties {
        self.properties
    }

    /// What passes have established, for a pass to add to.
    pub fn properties_mut(&mut self) -> &mut Properties {
        &mut self.properties
    }

    /// Its entry points.
    pub fn entry_points(&self) -> &[EntryPoint] {
        &self.entry_points
    }

    /// Its entry points, to add, change or remove some.
    pub fn entry_points_mut(&mut self) -> &mut Vec<EntryPoint> {
        &mut self.entry_points
    }

    /// Whether any entry point may index a storage buffer past 4 GiB.
    pub fn has_64_bit_indexing(&self) -> bool {
        let is_wide =
            |mode: &crate::ExecutionMode| mode.kind == crate::ExecutionModeKind::Shader64BitIndexingEXT;
        self.entry_points.iter().any(|entry| entry.modes.iter().any(is_wide))
    }

    /// The region of specialization constants and of expressions over them.
    ///
    /// Its values are visible everywhere, types included. It alone has no exit.
    #[inline]
    pub fn globals(&self) -> Region {
        self.globals
    }

    /// Declares a module-level variable.
    pub fn add_variable(&mut self, variable: VariableData) -> Variable {
        self.variables.insert(variable)
    }

    /// Declares a local variable.
    pub fn add_local(&mut self, function: Function, name: impl Into<Name>, ty: Type) -> Variable {
        let variable = self.variables.insert(VariableData::new(name, Mode::Function, ty));
        self.functions[function].locals.push(variable);
        variable
    }

    /// Turns a module-level variable into a local one. The caller must change the pointer types of its derefs.
    pub fn make_local(&mut self, variable: Variable, function: Function) {
        self.variables[variable].mode = Mode::Function;
        self.functions[function].locals.push(variable);
    }

    /// Hands all of one function's locals to another, which is about to take over its code.
    pub fn move_locals(&mut self, from: Function, to: Function) {
        let locals = std::mem::take(&mut self.functions[from].locals);
        self.functions[to].locals.extend(locals);
    }

    /// The module-level variables.
    pub fn variables(&self) -> impl Iterator<Item = (Variable, &VariableData)> {
        self.variables.iter().filter(|(_, data)| data.mode != Mode::Function)
    }

    /// Visits the variables that an op names: itself, in its site, or in its intrinsic's row.
    #[inline]
    pub fn for_each_named_variable(&self, op: crate::Op, mut visit: impl FnMut(Variable)) {
        if let crate::Op::Intrinsic(intrinsic) = op {
            for argument in &self[intrinsic].arguments {
                if let crate::Argument::Variable(variable) = *argument {
                    visit(variable);
                }
            }
        } else if let Some(site) = op.site() {
            self[site].variables.iter().copied().for_each(visit);
        } else if let Some(variable) = op.variable() {
            visit(variable);
        }
    }

    /// The qualifiers that hold for all of a variable: its own, and those that every member of its block declares.
    pub fn variable_qualifiers(&self, variable: Variable) -> crate::Qualifiers {
        let data = &self[variable];
        data.attributes.qualifiers | self.types.common_qualifiers(self.types.without_arrays(data.ty))
    }

    /// Whether it is one of the blocks of shared memory, which all start at one address.
    pub fn is_shared_block(&self, variable: Variable) -> bool {
        let data = &self[variable];
        data.mode == Mode::Shared && (data.ty == Type::VOID || self.types.is_block(data.ty))
    }

    /// Whether the variable has not been removed.
    pub fn has_variable(&self, variable: Variable) -> bool {
        self.variables.contains(variable)
    }

    /// Removes the variables, local ones too, that `keep` refuses, and their places in interfaces.
    pub fn retain_variables(&mut self, mut keep: impl FnMut(Variable, &VariableData) -> bool) {
        self.variables.retain(|variable, data| keep(variable, data));
        let locals = self.functions.values_mut().map(|function| &mut function.locals);
        for list in locals.chain(self.entry_points.iter_mut().map(|entry| &mut entry.interface)) {
            list.retain(|&variable| self.variables.contains(variable));
        }
    }

    /// Declares a function, whose body is empty.
    pub fn add_function(
        &mut self,
        name: impl Into<Name>,
        parameters: &[Type],
        return_type: Type,
    ) -> Function {
        let function = self.functions.next_handle();
        self.functions.insert(FunctionData {
            name: name.into(),
            return_type,
            hints: FunctionHints::empty(),
            decorations: Vec::new(),
            body: self.regions.insert(RegionData::new(Owner::Function(function))),
            locals: Vec::new(),
        });
        for &ty in parameters {
            self.add_parameter(self[function].body, ty);
        }
        function
    }

    /// The functions. The list is a copy, so the module may change while it is read.
    pub fn functions(&self) -> Vec<Function> {
        self.functions.handles().collect()
    }

    /// The functions, with no copy. The module stays borrowed while they are read.
    pub fn iter_functions(&self) -> impl ExactSizeIterator<Item = Function> {
        self.functions.handles()
    }

    /// Whether the function has not been removed.
    pub fn has_function(&self, function: Function) -> bool {
        self.functions.contains(function)
    }

    /// Removes a function, with its code and its locals.
    pub fn remove_function(&mut self, function: Function) {
        let Some(data) = self.functions.remove(function) else { return };
        self.discard_regions(smallvec::smallvec![data.body]);
        for local in data.locals {
            self.variables.remove(local);
        }
    }

    /// Adds a row to the table of intrinsics, or finds an equal one.
    pub fn declare_intrinsic(&mut self, row: IntrinsicData) -> Intrinsic {
        Intrinsic(self.intrinsics.intern(row))
    }

    /// The table of intrinsics, which may have rows that no instruction uses any more.
    pub(crate) fn intrinsic_rows(&self) -> &[IntrinsicData] {
        &self.intrinsics.rows
    }

    /// The site with these contents.
    pub fn site(&mut self, site: SiteData) -> Site {
        Site(self.sites.intern(site))
    }

    /// The tags with these names. `None` if the module has 255 other combinations already.
    pub fn tags(&mut self, names: impl IntoIterator<Item = impl Into<Name>>) -> Option<Tags> {
        let mut names: Vec<Name> = names.into_iter().map(Into::into).collect();
        names.sort_unstable();
        names.dedup();
        if names.is_empty() {
            return Some(Tags::default());
        }
        let index = self.tags.iter().position(|known| *known == names).unwrap_or(self.tags.len());
        let tags = Tags(u8::try_from(index + 1).ok()?);
        self.tags.extend((index == self.tags.len()).then_some(names));
        Some(tags)
    }

    /// The names of some tags, in order.
    pub fn tag_names(&self, tags: Tags) -> &[Name] {
        tags.0.checked_sub(1).map_or(&[], |index| &self.tags[usize::from(index)])
    }

    /// The decorations of a value that no [flag](Flags) stands for. They may change what its instruction means.
    #[inline]
    pub fn decorations(&self, value: Value) -> &[Decoration] {
        self.decorations.get(&value).map_or(&[], Vec::as_slice)
    }

    /// Whether any result of an instruction has [decorations](Self::decorations).
    #[inline(always)]
    pub fn is_decorated(&self, inst: Inst) -> bool {
        !self.decorations.is_empty() && self.has_decorated_result(inst)
    }

    #[inline(never)]
    fn has_decorated_result(&self, inst: Inst) -> bool {
        self.results(inst).iter().any(|&result| !self.decorations(result).is_empty())
    }

    /// Adds a decoration to a value, or the [flags](Self::value_flags) that stand for it.
    pub fn decorate(&mut self, value: Value, decoration: Decoration) {
        if self.decorate_with_flags(value, &decoration) {
            return;
        }
        let decorations = self.decorations.entry(value).or_default();
        if !decorations.contains(&decoration) {
            decorations.push(decoration);
        }
    }

    /// Removes the decorations of a value for which `keep` is false.
    pub fn retain_decorations(&mut self, value: Value, keep: impl FnMut(&Decoration) -> bool) {
        if let Some(decorations) = self.decorations.get_mut(&value) {
            decorations.retain(keep);
        }
    }
}

macro_rules! index {
    ($key:ty => $data:ty, |$module:ident, $handle:ident| $place:expr $(, $mutable:ident)?) => {
        impl Index<$key> for Module {
            type Output = $data;

            #[inline]
            fn index(&self, $handle: $key) -> &$data {
                let $module = self;
                &$place
            }
        }
        $(impl $mutable<$key> for Module {
            #[inline]
            fn index_mut(&mut self, $handle: $key) -> &mut $data {
                let $module = self;
                &mut $place
            }
        })?
    };
}
index!(Variable => VariableData, |module, variable| module.variables[variable], IndexMut);
index!(Function => FunctionData, |module, function| module.functions[function], IndexMut);
index!(Intrinsic => IntrinsicData, |module, intrinsic| module.intrinsics.rows[intrinsic.0 as usize]);
index!(Site => SiteData, |module, site| module.sites.rows[site.0 as usize]);
