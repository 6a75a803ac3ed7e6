//! Linkage: the functions and variables that a module shares with other modules, by name.
//!
//! ```text
//! var @seed: private u32 = 7 [export("seed")]
//! fn @hash(%x: u32) -> u32 [import("hash")]
//! ```
//!
//! A declaration holds its linkage as SPIR-V does, in a `LinkageAttributes` decoration, and [`Linkage`] is the typed view of
//! that. A module that has any declares the `Linkage` capability, so [`Module::may_have_linkage`] is one quick test.
//!
//! An imported function has no code, yet it has a region like any other. That holds a *stand-in*: one intrinsic that takes the
//! parameters, gives the result, and may do anything. So whatever looks into a callee draws the right conclusion with no
//! special case. Neither the text form nor SPIR-V shows the stand-in.

use rustc_hash::FxHashSet;

use crate::analysis::CallGraph;
use crate::{
    Argument, Capability, Cursor, Decoration, DecorationKind, Effects, Error, Function, FunctionData, Inst,
    IntrinsicData, Module, Name, Op, Progress, SideTable, Type, Values, Variable, VariableData,
};

/// The name of the intrinsic that stands in for an imported function's code.
const STAND_IN: &str = "link.imported";

/// The extension that [`LinkageKind::LinkOnce`] needs.
const LINK_ONCE_EXTENSION: &str = "SPV_KHR_linkonce_odr";

named_enum! {
    /// How a function or a variable takes part in linking. The order is that of SPIR-V's numbers.
    pub enum LinkageKind {
        /// It is defined here, and other modules may use it.
        Export = "export",
        /// Another module defines it.
        Import = "import",
        /// It is exported, and other modules may export an equivalent definition. SPIR-V's `LinkOnceODR`.
        LinkOnce = "link_once",
    }
}

/// The symbol by which other modules know a function or a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linkage {
    /// The symbol. It is independent of the debug name, and survives stripping.
    pub name: Name,
    /// Which side defines it.
    pub kind: LinkageKind,
}

impl Linkage {
    /// A symbol of that kind.
    pub fn new(name: impl Into<Name>, kind: LinkageKind) -> Self {
        Self { name: name.into(), kind }
    }

    /// What a decoration says, if it is a well-formed `LinkageAttributes`.
    pub fn from_decoration(decoration: &Decoration) -> Option<Self> {
        match (decoration.kind, &decoration.arguments[..]) {
            (DecorationKind::LinkageAttributes, [Argument::Text(name), Argument::Literal(kind)]) => {
                Some(Self::new(name.clone(), *LinkageKind::ALL.get(*kind as usize)?))
            }
            _ => None,
        }
    }

    #[inline]
    fn among(decorations: &[Decoration]) -> Option<Self> {
        decorations.iter().find(|decoration| is_linkage(decoration)).and_then(Self::from_decoration)
    }
}

impl From<Linkage> for Decoration {
    fn from(Linkage { name, kind }: Linkage) -> Self {
        let arguments = vec![Argument::Text(name), Argument::Literal(kind as u32)];
        Self { kind: DecorationKind::LinkageAttributes, arguments }
    }
}

pub(crate) fn is_linkage(decoration: &Decoration) -> bool {
    decoration.kind == DecorationKind::LinkageAttributes
}

impl FunctionData {
    /// Its symbol, if other modules can name it.
    #[inline]
    pub fn linkage(&self) -> Option<Linkage> {
        Linkage::among(&self.decorations)
    }

    /// Whether another module holds its code. A call to it may do anything.
    #[inline]
    pub fn is_imported(&self) -> bool {
        self.linkage().is_some_and(|linkage| linkage.kind == LinkageKind::Import)
    }

    /// Whether other modules may call it, with any arguments and from any entry point.
    #[inline]
    pub fn is_exported(&self) -> bool {
        self.linkage().is_some_and(|linkage| linkage.kind != LinkageKind::Import)
    }
}

impl VariableData {
    /// The variables that its decorations name, such as its `CounterBuffer`.
    #[inline]
    pub fn decorating_variables(&self) -> impl Iterator<Item = crate::Variable> {
        let arguments = self.attributes.decorations.iter().flat_map(|it| &it.arguments);
        arguments.filter_map(|it| {
            if let crate::Argument::Variable(variable) = *it { Some(variable) } else { None }
        })
    }

    /// Its symbol, if other modules can read and write it.
    ///
    /// A built-in has none. OpenCL's compilers decorate those as imports, but it is the device that provides them.
    #[inline]
    pub fn linkage(&self) -> Option<Linkage> {
        let linkage = Linkage::among(&self.attributes.decorations)?;
        (linkage.kind != LinkageKind::Import || self.attributes.built_in.is_none()).then_some(linkage)
    }

    /// Whether another module defines it, so that its first contents are not known.
    #[inline]
    pub fn is_imported(&self) -> bool {
        self.linkage().is_some_and(|linkage| linkage.kind == LinkageKind::Import)
    }
}

impl Module {
    /// Whether anything may be imported or exported. It lets a pass skip a search.
    #[inline]
    pub fn may_have_linkage(&self) -> bool {
        self.environment().has(Capability::Linkage)
    }

    /// Imports or exports a function, and declares the capability for that. Importing drops any code that it has.
    pub fn set_function_linkage(&mut self, function: Function, linkage: Linkage) {
        self.enable_linkage(linkage.kind);
        if linkage.kind == LinkageKind::Import {
            self.make_stand_in(function);
        }
        self[function].decorations.retain(|decoration| !is_linkage(decoration));
        self[function].decorations.push(linkage.into());
    }

    /// Imports or exports a module-level variable, and declares the capability for that. Importing drops its initializer.
    pub fn set_variable_linkage(&mut self, variable: Variable, linkage: Linkage) {
        self.enable_linkage(linkage.kind);
        let data = &mut self[variable];
        data.initializer.take_if(|_| linkage.kind == LinkageKind::Import);
        data.attributes.decorations.retain(|decoration| !is_linkage(decoration));
        data.attributes.decorations.push(linkage.into());
    }

    /// Checks that nothing is imported or exported, for a pass that must see every use of a function or a variable.
    #[inline]
    pub fn require_whole_program(&self) -> Result<(), Error> {
        if self.may_have_linkage() && self.symbols().next().is_some() {
            return Err(Error::missing_pass("a whole program, with no imports or exports", "internalize"));
        }
        Ok(())
    }

    /// Makes the module a whole program, which will be linked no further.
    ///
    /// Its exports become ordinary functions and variables. The functions that no entry point reaches are removed, and so
    /// are the imports that nothing then uses.
    ///
    /// # Errors
    ///
    /// If it uses an import, or is a library with no entry point. It is then unchanged.
    pub fn internalize(&mut self) -> Result<Progress, Error> {
        if !self.may_have_linkage() {
            return Ok(Progress::Unchanged);
        }
        if self.entry_points().is_empty() {
            return Err(Error::invalid("it is a library with no entry point; link it into a program first"));
        }
        let reached = self.reached_from_entry_points()?;
        let is_named = self.variables_named_by(&reached);
        let functions = reached.iter().filter_map(|&function| self[function].linkage());
        let variables =
            self.variables().filter(|&(it, _)| is_named[it]).filter_map(|(_, data)| data.linkage());
        if let Some(open) = functions.chain(variables).find(|linkage| linkage.kind == LinkageKind::Import) {
            let cause =
                format!("it imports `{}`; link it with the module that exports that first", open.name);
            return Err(Error::invalid(cause));
        }

        let has_symbols = self.symbols().next().is_some();
        let (count, reached) = (self.iter_functions().len(), FxHashSet::from_iter(reached));
        for function in self.functions() {
            if reached.contains(&function) {
                self[function].decorations.retain(|decoration| !is_linkage(decoration));
            } else {
                self.remove_function(function);
            }
        }
        self.retain_variables(|_, data| !data.is_imported());
        // OpenCL's drivers expect a kernel's built-ins to stay as their compilers decorate them.
        let is_kernel = self.environment().has(Capability::Kernel);
        let variables = self.variables().filter(|(_, data)| !is_kernel || data.linkage().is_some());
        for variable in variables.map(|(variable, _)| variable).collect::<Vec<_>>() {
            self[variable].attributes.decorations.retain(|decoration| !is_linkage(decoration));
        }
        if !self.variables().any(|(_, data)| data.attributes.decorations.iter().any(is_linkage)) {
            self.environment_mut().capabilities.retain(|&capability| capability != Capability::Linkage);
        }
        self.environment_mut().extensions.retain(|name| &**name != LINK_ONCE_EXTENSION);
        Ok((has_symbols || reached.len() < count || !self.may_have_linkage()).into())
    }

    /// The linkage of each function and variable that has any.
    pub(crate) fn symbols(&self) -> impl Iterator<Item = Linkage> {
        let functions = self.iter_functions().filter_map(|function| self[function].linkage());
        functions.chain(self.variables().filter_map(|(_, data)| data.linkage()))
    }

    /// The functions that an entry point or a module-level instruction leads to.
    fn reached_from_entry_points(&self) -> Result<Vec<Function>, Error> {
        let mut roots: Vec<_> = self.entry_points().iter().map(|entry| entry.function).collect();
        for inst in self.insts(self.globals()) {
            let Op::Intrinsic(row) = self.op(inst) else { continue };
            roots.extend(self[row].arguments.iter().filter_map(|argument| match *argument {
                Argument::Function(named) => Some(named),
                _ => None,
            }));
        }
        CallGraph::new(self).callees_first(roots)
    }

    /// The variables that these functions, module-level instructions or declarations name.
    fn variables_named_by(&self, functions: &[Function]) -> SideTable<Variable, bool> {
        let mut is_named = SideTable::new();
        let regions = functions.iter().map(|&function| self[function].body()).chain([self.globals()]);
        for inst in regions.flat_map(|region| self.insts_within(region)) {
            self.for_each_named_variable(self.op(inst), |variable| is_named[variable] = true);
        }
        let decorations = self.variables().flat_map(|(_, data)| &data.attributes.decorations);
        let modes = self.entry_points().iter().flat_map(|entry| &entry.modes);
        for argument in decorations.flat_map(|it| &it.arguments).chain(modes.flat_map(|it| &it.arguments)) {
            if let Argument::Variable(variable) = *argument {
                is_named[variable] = true;
            }
        }
        is_named
    }

    /// Declares the capability and the extension that a symbol of this kind needs.
    pub(crate) fn enable_linkage(&mut self, kind: LinkageKind) {
        let environment = self.environment_mut();
        if !environment.has(Capability::Linkage) {
            environment.capabilities.push(Capability::Linkage);
        }
        if kind == LinkageKind::LinkOnce && !environment.has_extension(LINK_ONCE_EXTENSION) {
            environment.extensions.push(LINK_ONCE_EXTENSION.into());
        }
    }

    /// Replaces a function's code with the stand-in.
    pub(crate) fn make_stand_in(&mut self, function: Function) {
        let (body, return_type) = (self[function].body(), self[function].return_type);
        while let Some(inst) = self.last(body) {
            self.remove(inst);
        }
        let locals = FxHashSet::from_iter(self[function].locals().iter().copied());
        if !locals.is_empty() {
            self.retain_variables(|variable, _| !locals.contains(&variable));
        }
        let parameters = Values::from(self.parameters(body));
        let row = self.declare_intrinsic(IntrinsicData::new(STAND_IN, parameters.len(), Effects::UNKNOWN));
        let types = if return_type == Type::VOID { &[][..] } else { &[return_type] };
        let stand_in = self.insert(Cursor::End(body), Op::Intrinsic(row), &parameters, types);
        let results = Values::from(self.results(stand_in));
        self.insert(Cursor::End(body), Op::Return, &results, &[]);
    }

    /// Whether the instruction stands in for the code of an imported function.
    pub(crate) fn is_stand_in(&self, inst: Inst) -> bool {
        self.intrinsic_name(inst) == Some(STAND_IN)
    }
}
