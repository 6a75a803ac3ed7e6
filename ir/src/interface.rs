//! A module's declarations: its environment, entry points, variables and functions.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::{
    BuiltIn, Capability, DecorationKind, ExecutionModeKind, Extent, Function, Mode, Name, Qualifiers, Region,
    Stage, Type, Value, Variable,
};

/// A version of SPIR-V, as major and minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version(pub u8, pub u8);

impl Default for Version {
    /// SPIR-V 1.3, which every Vulkan 1.1 device takes.
    fn default() -> Self {
        Self(1, 3)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

named_enum! {
    /// The rules that say when one invocation sees another's stores.
    #[derive(Default)]
    pub enum MemoryModel {
        /// Visibility comes from `coherent` variables and barriers.
        #[default]
        Glsl450 = "glsl450",
        /// Visibility comes from each access's own availability and visibility operations.
        Vulkan = "vulkan",
        /// OpenCL's. It makes the module one of [kernels](crate::Module::is_kernel).
        OpenCl = "opencl",
    }
}

named_enum! {
    /// When storage buffers at different bindings may be the same memory.
    #[derive(Default)]
    pub enum Aliasing {
        /// Unless one is `Restrict`. This is the rule of GLSL and HLSL, which cannot say `Aliased`.
        #[default]
        UnlessRestrict = "unless_restrict",
        /// Only if one is `Aliased`. This is SPIR-V's rule.
        Strict = "strict",
    }
}

/// What a module was compiled from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Source {
    /// The language, by its number in SPIR-V's registry.
    pub language: u32,
    /// The language's version.
    pub version: u32,
    /// The file's name.
    pub file: Name,
    /// The file's contents.
    pub text: Name,
}

/// A place in a shader's source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file's name.
    pub file: Name,
    /// The line, from 1. It is 0 if only the scope is known.
    pub line: u32,
    /// The column, or 0 if it is not known.
    pub column: u32,
    /// Where it ends, if source-level debug information says so.
    pub range: Option<crate::SourceRange>,
    /// The innermost function or lexical block of the source that it is in.
    pub scope: Option<crate::DebugNode>,
    /// The call at which that function was inlined; see [`Module::debug_frames`](crate::Module::debug_frames).
    pub inlined_at: Option<crate::DebugNode>,
}

impl Location {
    /// The place at this line and column of a file.
    pub fn new(file: impl Into<Name>, line: u32, column: u32) -> Self {
        Self { file: file.into(), line, column, range: None, scope: None, inlined_at: None }
    }

    /// The debug nodes that it names.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = crate::DebugNode> {
        [self.range.map(|range| range.source), self.scope, self.inlined_at].into_iter().flatten()
    }
}

/// Only the end of the file's name is hashed. Many locations share one name, so with a very long one, interning them
/// all would otherwise take quadratic time.
impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self { file, line, column, range, scope, inlined_at } = self;
        (&file.as_bytes()[file.len().saturating_sub(256)..], line, column).hash(state);
        if scope.is_some() || range.is_some() {
            (range.map(|it| (it.source, it.end_line, it.end_column)), scope, inlined_at).hash(state);
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column != 0 { write!(f, ":{}", self.column) } else { Ok(()) }
    }
}

/// What a module asks of the device that runs it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Environment {
    /// The version of SPIR-V that it is written as.
    pub version: Version,
    /// Its memory model.
    pub memory_model: MemoryModel,
    /// Which of its buffers the application may bind to the same memory.
    pub aliasing: Aliasing,
    /// The width of the integers that its images and samplers convert to, with `SPV_NV_bindless_texture`.
    pub handle_bits: Option<u32>,
    /// The capabilities that it declares.
    pub capabilities: Vec<Capability>,
    /// The SPIR-V extensions that it declares.
    pub extensions: Vec<Name>,
    /// What it was compiled from.
    pub sources: Vec<Source>,
    /// Whether pointers have 32 bits. [`Module::set_pointer_bits`](crate::Module::set_pointer_bits) tells the types too.
    pub(crate) has_narrow_pointers: bool,
}

impl crate::Reusable for Environment {
    fn reset(&mut self) {
        let Self { mut capabilities, mut extensions, mut sources, .. } = std::mem::take(self);
        capabilities.clear();
        extensions.clear();
        sources.clear();
        *self = Self { capabilities, extensions, sources, ..Self::default() };
    }
}

impl Environment {
    /// Whether it declares the capability itself; [`enables`](Self::enables) also counts those that others imply.
    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    /// Whether it declares the extension.
    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|extension| &**extension == name)
    }
}

/// A fixed argument of a decoration, an execution mode, an opaque type or an intrinsic.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Argument {
    /// A number.
    Literal(u32),
    /// A string.
    Text(Name),
    /// A module-level value: a constant, or an expression over specialization constants.
    Value(Value),
    /// A type.
    Type(Type),
    /// A module-level variable.
    Variable(Variable),
    /// A function, which an intrinsic may call.
    Function(Function),
    /// In an intrinsic, the place of the instruction's next operand.
    Operand,
}

/// A fact that has no field of its own, such as `Flat` or `Component`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Decoration {
    /// What it states.
    pub kind: DecorationKind,
    /// Its arguments.
    pub arguments: Vec<Argument>,
}

impl From<DecorationKind> for Decoration {
    fn from(kind: DecorationKind) -> Self {
        Self { kind, arguments: Vec::new() }
    }
}

/// A setting of an entry point, such as `OriginUpperLeft`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExecutionMode {
    /// Which setting.
    pub kind: ExecutionModeKind,
    /// Its arguments.
    pub arguments: Vec<Argument>,
}

/// What is declared of a variable or of a struct's member.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attributes {
    /// Its place among a stage's inputs or outputs.
    pub location: Option<u32>,
    /// The built-in that it stands for.
    pub built_in: Option<BuiltIn>,
    /// How its memory may be accessed.
    pub qualifiers: Qualifiers,
    /// Everything else.
    pub decorations: Vec<Decoration>,
}

impl Attributes {
    /// The decoration of that kind.
    pub fn decoration(&self, kind: DecorationKind) -> Option<&Decoration> {
        self.decorations.iter().find(|decoration| decoration.kind == kind)
    }

    /// The number that a decoration such as `Component` states.
    pub fn literal(&self, kind: DecorationKind) -> Option<u32> {
        match self.decoration(kind)?.arguments[..] {
            [Argument::Literal(number)] => Some(number),
            _ => None,
        }
    }
}

/// A descriptor's place in the pipeline layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Binding {
    /// The descriptor set.
    pub set: u32,
    /// The binding in that set.
    pub binding: u32,
}

impl Binding {
    /// The sum of the sets and of the bindings, if both fit.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self {
            set: self.set.checked_add(other.set)?,
            binding: self.binding.checked_add(other.binding)?,
        })
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.set, self.binding)
    }
}

/// One descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Descriptor {
    /// Its set and binding.
    pub binding: Binding,
    /// Its index in an array of descriptors, and otherwise 0.
    pub element: u32,
}

impl Descriptor {
    /// The descriptor at these coordinates.
    pub fn new(set: u32, binding: u32, element: u32) -> Self {
        Self { binding: Binding { set, binding }, element }
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "set {}, binding {}", self.binding.set, self.binding.binding)?;
        if self.element == 0 { Ok(()) } else { write!(f, ", element {}", self.element) }
    }
}

/// The declaration of a [`Variable`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VariableData {
    /// Its name.
    pub name: Name,
    /// The memory that it lives in.
    pub mode: Mode,
    /// What it holds: for a buffer a block or an array of blocks, and `void` if it is untyped.
    pub ty: Type,
    /// Its descriptor.
    pub binding: Option<Binding>,
    /// Its first byte in its mode's one block, once that mode is laid out.
    ///
    /// A buffer that has one is no longer bound by descriptor: its entries in an address table start there.
    pub offset: Option<Extent>,
    /// Whether lowering has replaced a buffer's descriptor with code of the driver's, or with an address table.
    ///
    /// The variable stays to say what the buffer is, for the sites that list it. SPIR-V does not declare it.
    pub indirect: bool,
    /// The module-level value that it starts with. A local has none: a store does that.
    pub initializer: Option<Value>,
    /// What else is declared of it.
    pub attributes: Attributes,
}

impl std::str::FromStr for Binding {
    type Err = crate::Error;

    /// Reads `SET:BINDING`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = |(set, binding): (&str, &str)| {
            Some(Self { set: set.parse().ok()?, binding: binding.parse().ok()? })
        };
        text.split_once(':')
            .and_then(numbers)
            .ok_or_else(|| crate::Error::invalid("expected SET:BINDING, such as 7:0"))
    }
}

impl VariableData {
    /// A variable of which nothing else is declared.
    pub fn new(name: impl Into<Name>, mode: Mode, ty: Type) -> Self {
        let attributes = Attributes::default();
        Self {
            name: name.into(),
            mode,
            ty,
            binding: None,
            offset: None,
            indirect: false,
            initializer: None,
            attributes,
        }
    }

    /// The same, at a descriptor.
    #[must_use]
    pub fn bound_at(self, set: u32, binding: u32) -> Self {
        Self { binding: Some(Binding { set, binding }), ..self }
    }

    /// The same, standing for a built-in.
    #[must_use]
    pub fn built_in(mut self, built_in: BuiltIn) -> Self {
        self.attributes.built_in = Some(built_in);
        self
    }
}

bitflags::bitflags! {
    /// What a function's author asks for or promises.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FunctionHints: u32 {
        /// Inline it if possible.
        const INLINE = 1;
        /// Do not inline it.
        const DONT_INLINE = 2;
        /// It writes no memory that outlives it.
        const PURE = 4;
        /// It touches no memory that outlives it.
        const CONST = 8;
        /// Do not optimize it.
        const DONT_OPTIMIZE = 1 << 16;
    }
}

/// The declaration of a [`Function`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionData {
    /// Its name.
    pub name: Name,
    /// What it returns, or `void`.
    pub return_type: Type,
    /// What its author asks for.
    pub hints: FunctionHints,
    /// What else is declared of it.
    pub decorations: Vec<Decoration>,
    pub(crate) body: Region,
    pub(crate) locals: Vec<Variable>,
}

impl FunctionData {
    /// Its code, or a stand-in if it [is imported](Self::is_imported). The region's parameters are the function's.
    pub fn body(&self) -> Region {
        self.body
    }

    /// Its variables, whose contents are undefined at the start of each call.
    pub fn locals(&self) -> &[Variable] {
        &self.locals
    }
}

/// A function that a pipeline can start at.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EntryPoint {
    /// The name that the application asks for.
    pub name: Name,
    /// Its stage.
    pub stage: Stage,
    /// The function, which returns nothing. Only a kernel's has parameters.
    pub function: Function,
    /// Variables that belong to its interface even if its code does not use them.
    pub interface: Vec<Variable>,
    /// Invocations per workgroup along each axis, as module-level 32-bit integers.
    pub workgroup_size: Option<[Value; 3]>,
    /// Whether SPIR-V states the size with `LocalSizeId`, which not every device takes.
    pub workgroup_size_by_id: bool,
    /// Whether it runs once for each sample, though lowering has removed the input that said so.
    pub sample_shading: bool,
    /// Its other settings.
    pub modes: Vec<ExecutionMode>,
}

impl EntryPoint {
    /// An entry point with no settings.
    pub fn new(name: impl Into<Name>, stage: Stage, function: Function) -> Self {
        Self {
            name: name.into(),
            stage,
            function,
            interface: Vec::new(),
            workgroup_size: None,
            workgroup_size_by_id: false,
            sample_shading: false,
            modes: Vec::new(),
        }
    }

    /// Whether its invocations come in quads, across which they can take derivatives.
    pub fn has_derivatives(&self) -> bool {
        use ExecutionModeKind as Kind;
        let groups = [Kind::DerivativeGroupQuadsKHR, Kind::DerivativeGroupLinearKHR];
        self.stage == Stage::Fragment || self.modes.iter().any(|mode| groups.contains(&mode.kind))
    }
}
