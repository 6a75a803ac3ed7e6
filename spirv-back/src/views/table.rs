//! The views of a module, and their declarations.
//!
//! A variable's first view takes over its handle, so whatever names the variable stays good. Declarations
//! change only at the end, since until then the old types are needed.

use rustc_hash::FxHashMap;
use tepui_ir::{
    Builder, DecorationKind, Error, Extent, Function, Member, MemoryModel, Mode, Modes, Module, Qualifiers,
    SideTable, StructType, Type, TypeKind, Value, Variable, VariableData,
};
use tepui_lower::internal::size_of;

use super::packing::Packing;
use super::plan::cannot_alias;

/// The size of a uniform buffer whose type does not tell it: the most that common devices bind.
const UNTYPED_UBO_BYTES: u32 = 1 << 16;

/// What tells one view from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    /// `None` for memory that is reached by device address or from a descriptor heap.
    pub(super) variable: Option<Variable>,
    pub(super) mode: Mode,
    pub(super) element: Type,
    pub(super) qualifiers: Qualifiers,
    /// The bytes before the first element, where an intrinsic needs an array that is not aligned.
    pub(super) skew: u32,
}

#[derive(Clone, Copy)]
pub(super) struct View {
    pub(super) key: Key,
    pub(super) variable: Option<Variable>,
    /// The type of the variable, or of the block where there is no variable.
    pub(super) ty: Type,
    /// The offset of its first element.
    pub(super) start: Extent,
    /// Where the original's data ends, if that is known.
    pub(super) end: Option<u32>,
    /// The type of a pointer to an element.
    pub(super) element_pointer: Type,
    /// A pointer to the array, made at the start of this function.
    pub(super) array: Option<(Function, Value)>,
    pub(super) is_written: bool,
}

#[derive(Default)]
pub(super) struct Views {
    views: Vec<View>,
    indices: FxHashMap<Key, usize>,
    blocks: FxHashMap<(Type, u32, Qualifiers), Type>,
    /// How many views each variable has. One that was added as a view counts itself.
    counts: SideTable<Variable, u32>,
    packings: FxHashMap<(Variable, Type), Packing>,
}

/// The qualifiers of an access that must be declared on what it goes through.
#[inline]
pub(super) fn declared_part(module: &Module, qualifiers: Qualifiers) -> Qualifiers {
    match module.environment().memory_model {
        MemoryModel::Glsl450 => qualifiers & (Qualifiers::COHERENT | Qualifiers::VOLATILE),
        _ => Qualifiers::empty(),
    }
}

impl Views {
    pub(super) fn new(packings: FxHashMap<(Variable, Type), Packing>) -> Self {
        Self { packings, ..Self::default() }
    }

    /// What the view holds of its variable, unless that is all of it.
    #[inline]
    pub(super) fn packing(&self, key: Key) -> Option<&Packing> {
        self.packings.get(&(key.variable?, key.element))
    }

    #[inline]
    pub(super) fn get(&mut self, module: &mut Module, key: Key) -> Result<&mut View, Error> {
        let index = match self.indices.get(&key) {
            Some(&index) => index,
            None => {
                let view = self.make(module, key)?;
                self.views.push(view);
                self.indices.insert(key, self.views.len() - 1);
                self.views.len() - 1
            }
        };
        Ok(&mut self.views[index])
    }

    /// A block of one member.
    pub(super) fn block(
        &mut self,
        module: &mut Module,
        ty: Type,
        offset: u32,
        qualifiers: Qualifiers,
    ) -> Type {
        *self.blocks.entry((ty, offset, qualifiers)).or_insert_with(|| {
            let mut member = Member::new("", ty).at(offset);
            member.attributes.qualifiers = qualifiers;
            module.types_mut().add_struct(StructType::block("", vec![member]))
        })
    }

    fn make(&mut self, module: &mut Module, key: Key) -> Result<View, Error> {
        let Key { mode, element, .. } = key;
        let declared = key.variable.map_or(Type::VOID, |variable| module[variable].ty);
        let is_buffer = matches!(mode, Mode::Ubo | Mode::Ssbo | Mode::Global);
        let contents = if is_buffer { module.types().without_arrays(declared) } else { declared };
        let mut start = key.variable.and_then(|variable| module[variable].offset).unwrap_or(key.skew.into());
        let size = match mode {
            Mode::Ubo if contents == Type::VOID => Some(UNTYPED_UBO_BYTES.into()),
            Mode::Ssbo | Mode::Global => None,
            _ if module.types().holds_runtime_array(contents) => None,
            _ => Some(size_of(module, contents)?),
        };
        let end = size.and_then(Extent::fixed).filter(|_| contents != Type::VOID);
        let stride = module.types().packed_size(element);

        let ty = if key.variable.is_some_and(|variable| cannot_alias(module, variable)) {
            let size = self.packing(key).map(|packing| packing.size).or(size);
            let length = count_of(module, size.unwrap_or(0.into()), 0, stride);
            module.types_mut().array(element, length)
        } else {
            // The application's range of push constants need not begin at 0.
            let offsets = module.types().members(contents).iter().map(|member| member.offset?.fixed());
            let first =
                if mode == Mode::PushConstant { offsets.min().flatten().unwrap_or(0) & !3 } else { key.skew };
            start = first.into();
            let length = size.map(|size| count_of(module, size, first, stride));
            let array = module.types_mut().strided_array(element, length, stride);
            let on_member = if key.variable.is_none() { key.qualifiers } else { Qualifiers::empty() };
            let block = self.block(module, array, first, on_member);
            match module.types().kind(declared) {
                TypeKind::Array { length, .. } => {
                    module.types_mut().intern(TypeKind::Array { element: block, length, stride: None })
                }
                _ => block,
            }
        };
        // A pointer to a local may have been handed to another function, which a private variable is in reach of.
        let mode = if mode == Mode::Function { Mode::Private } else { mode };
        let variable = key.variable.map(|original| {
            self.counts[original] += 1;
            if self.counts[original] == 1 && mode == key.mode {
                return original;
            }
            let mut data = module[original].clone();
            data.mode = mode;
            let further = module.add_variable(data);
            self.counts[further] = 1;
            further
        });
        let element_pointer = module.types_mut().pointer(mode, element);
        Ok(View { key, variable, ty, start, end, element_pointer, array: None, is_written: false })
    }

    /// Gives each variable of these modes its view's type, whether or not it is in use.
    pub(super) fn declare(mut self, module: &mut Module, modes: Modes) -> Result<(), Error> {
        // The address table has taken the place of these buffers' descriptors.
        if module.variables().any(|(_, data)| is_in_table(data)) {
            check_table_is_alone(module)?;
            module.retain_variables(|_, data| !is_in_table(data));
        }
        let is_unused = |&(variable, data): &(Variable, &VariableData)| {
            modes.has(data.mode) && self.counts[variable] == 0
        };
        let unused: Vec<_> =
            module.variables().filter(is_unused).map(|(variable, data)| (variable, data.mode)).collect();
        for (variable, mode) in unused {
            let element = if mode == Mode::Ubo { module.types_mut().vector(Type::U32, 4) } else { Type::U32 };
            let key =
                Key { variable: Some(variable), mode, element, qualifiers: Qualifiers::empty(), skew: 0 };
            let view = self
                .make(module, key)
                .map_err(|error| error.at(format!("variable {:?}", module[variable].name)))?;
            self.views.push(view);
        }
        let mut is_written = SideTable::<Variable, bool>::new();
        for original in self.views.iter().filter(|view| view.is_written).filter_map(|view| view.key.variable)
        {
            is_written[original] = true;
        }
        for view in &self.views {
            let Some((variable, original)) = view.variable.zip(view.key.variable) else { continue };
            let has_aliases = self.counts[original] > 1
                && !cannot_alias(module, variable)
                && (is_written[original] || view.key.mode == Mode::Shared);
            redeclare(module, variable, view, has_aliases)?;
        }
        if modes.has(Mode::Function) {
            module.retain_variables(|_, data| data.mode != Mode::Function);
        }
        Ok(())
    }
}

fn is_in_table(data: &VariableData) -> bool {
    matches!(data.mode, Mode::Ubo | Mode::Ssbo) && data.offset.is_some()
}

fn check_table_is_alone(module: &Module) -> Result<(), Error> {
    for inst in module.insts(module.globals()).chain(module.all_insts()) {
        let mut names_one = false;
        module
            .for_each_named_variable(module.op(inst), |variable| names_one |= is_in_table(&module[variable]));
        if names_one {
            let error = Error::unsupported("the descriptor of a buffer that is in the address table");
            return Err(module.error_at(inst, error));
        }
    }
    Ok(())
}

fn redeclare(module: &mut Module, variable: Variable, view: &View, has_aliases: bool) -> Result<(), Error> {
    let (data, types) = (&module[variable], module.types());
    let mut qualifiers = data.attributes.qualifiers | view.key.qualifiers;
    if data.mode == Mode::Ssbo {
        // What every member declares holds for the whole buffer.
        let members = types.members(types.without_arrays(data.ty)).iter();
        qualifiers |=
            members.map(|member| member.attributes.qualifiers).reduce(|a, b| a & b).unwrap_or_default();
    }
    if has_aliases {
        qualifiers = (qualifiers | Qualifiers::ALIASED) - Qualifiers::RESTRICT;
    }
    let block_name = types.as_struct(types.without_arrays(data.ty)).map(|block| &block.name);
    let name = block_name.filter(|_| data.name.is_empty()).cloned();
    let initializer = match data.initializer.map(|value| module.is_zero(value)) {
        Some(true) => Some(module.const_zero(module.types().bare(view.ty))),
        Some(false) => {
            let place = format!("variable {:?}", data.name);
            return Err(Error::unsupported("an initializer other than zero in lowered memory").at(place));
        }
        None => None,
    };
    let data = &mut module[variable];
    (data.ty, data.offset, data.initializer, data.attributes.qualifiers) =
        (view.ty, None, initializer, qualifiers);
    data.attributes.decorations.retain(|decoration| {
        use DecorationKind as Kind;
        !matches!(decoration.kind, Kind::RelaxedPrecision | Kind::AliasedPointer | Kind::RestrictPointer)
    });
    if let Some(name) = name {
        data.name = name;
    }
    Ok(())
}

/// How many elements, at least one, cover the bytes from `start` to `end`.
fn count_of(module: &mut Module, end: Extent, start: u32, stride: u32) -> Extent {
    match end {
        Extent::Fixed(end) => end.saturating_sub(start).div_ceil(stride).max(1).into(),
        Extent::Symbolic(end) => {
            let b = &mut Builder::at_module_level(module);
            let past = b.iadd(end, (stride - 1).wrapping_sub(start));
            Extent::Symbolic(b.ushr(past, stride.ilog2()))
        }
    }
}
