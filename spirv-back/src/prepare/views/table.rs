//! The views of a module, and their declarations.
//!
//! A variable's first view takes over its handle, so whatever names the variable stays good. Declarations
//! change only at the end, since until then the old types are needed.

use rustc_hash::FxHashMap;
use tepui_ir::{
    AluOp, Builder, DecorationKind, Error, Extent, Function, Member, MemoryModel, Mode, Modes, Module, Op,
    Qualifiers, SideTable, Site, StructType, Type, TypeKind, Value, Variable, VariableData,
};
use tepui_lower::{internal::holds_narrow, size_of};

use super::members::member_lengths;
use super::plan::{Element, cannot_alias};

/// The size of a uniform buffer whose type does not tell it: the most that common devices bind.
const UNTYPED_UBO_BYTES: u32 = 1 << 16;

/// What tells one view from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ViewKey {
    /// `None` for memory that is reached by device address or from a descriptor heap.
    pub(super) variable: Option<Variable>,
    pub(super) mode: Mode,
    /// `None` for a block that keeps its declared type.
    pub(super) element: Option<Element>,
    /// The site that names the one member that the view holds, unless it holds the whole variable.
    pub(super) member: Option<Site>,
    pub(super) qualifiers: Qualifiers,
    /// The bytes before the first element, where an intrinsic needs an array that is not aligned.
    pub(super) padding: u32,
}

impl ViewKey {
    /// The key of a view of a whole variable, or of memory that belongs to no variable.
    #[inline]
    pub(super) fn new(variable: Option<Variable>, mode: Mode, element: Option<Element>) -> Self {
        Self { variable, mode, element, member: None, qualifiers: Qualifiers::empty(), padding: 0 }
    }
}

#[derive(Clone, Copy)]
pub(super) struct View {
    pub(super) key: ViewKey,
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
    pub(super) is_read: bool,
    pub(super) is_written: bool,
}

#[derive(Default)]
pub(super) struct Views {
    views: Vec<View>,
    indices: FxHashMap<ViewKey, usize>,
    blocks: FxHashMap<(Type, u32, Qualifiers), Type>,
    /// How many views each variable has. One that was added as a view counts itself.
    counts: SideTable<Variable, u32>,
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
    #[inline]
    pub(super) fn get(&mut self, module: &mut Module, key: ViewKey) -> Result<&mut View, Error> {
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

    fn make(&mut self, module: &mut Module, key: ViewKey) -> Result<View, Error> {
        let declared = key.variable.map_or(Type::VOID, |variable| module[variable].ty);
        // Locals become private variables, since a pointer to one may have been passed to a function that could not
        // name a local.
        let mode = if key.mode == Mode::Function { Mode::Private } else { key.mode };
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
        let mut view = View {
            key,
            variable,
            ty: declared,
            start: key.variable.and_then(|variable| module[variable].offset).unwrap_or(0.into()),
            end: None,
            element_pointer: module.types_mut().pointer(mode, key.element.map_or(Type::VOID, |it| it.ty)),
            array: None,
            is_read: false,
            is_written: false,
        };
        match key.element {
            None => {}
            Some(element) if key.variable.is_some_and(|variable| cannot_alias(module, variable)) => {
                let length = match key.member.map(|site| module[site].members.clone()) {
                    Some(members) => member_lengths(module, declared, &members, element)?.0,
                    None => {
                        size_of(module, declared).map(|size| count_of(module, size, 0, element.stride))?
                    }
                };
                view.ty = module.types_mut().array(element.ty, length);
            }
            Some(element) => self.make_flat_block(module, &mut view, element)?,
        }
        Ok(view)
    }

    /// Changes a view's type from the declared block, or array of blocks, to one that holds a flat array.
    fn make_flat_block(
        &mut self,
        module: &mut Module,
        view: &mut View,
        element: Element,
    ) -> Result<(), Error> {
        let (key, contents) = (view.key, module.types().without_arrays(view.ty));
        let size = match key.mode {
            Mode::Ubo if contents == Type::VOID => Some(UNTYPED_UBO_BYTES.into()),
            Mode::Ssbo | Mode::Global => None,
            _ if module.types().holds_runtime_array(contents) => None,
            _ => Some(size_of(module, contents)?),
        };
        // The application's range of push constants need not begin at 0.
        let offsets = module.types().members(contents).iter().map(|member| member.offset?.fixed());
        let is_push = key.mode == Mode::PushConstant;
        let first = if is_push { offsets.min().flatten().unwrap_or(0) & !3 } else { key.padding };
        let length = size.map(|size| count_of(module, size, first, element.stride));
        let array = module.types_mut().strided_array(element.ty, length, element.stride);
        let block = match module.types().as_struct(contents).map(|it| it.decorations.clone()) {
            // These say which bank of push constants the block is in, and where.
            Some(decorations) if is_push && !decorations.is_empty() => {
                let mut block = StructType::block("", vec![Member::new("", array).at(first)]);
                block.decorations = decorations;
                module.types_mut().add_struct(block)
            }
            _ => {
                let on_member = if key.variable.is_none() { key.qualifiers } else { Qualifiers::empty() };
                self.block(module, array, first, on_member)
            }
        };
        view.ty = match module.types().kind(view.ty) {
            TypeKind::Array { length, .. } => {
                module.types_mut().intern(TypeKind::Array { element: block, length, stride: None })
            }
            _ => block,
        };
        (view.start, view.end) =
            (first.into(), size.and_then(Extent::fixed).filter(|_| contents != Type::VOID));
        Ok(())
    }

    /// Gives each variable of these modes its view's type, whether or not it is in use.
    pub(super) fn declare(mut self, module: &mut Module, modes: Modes) -> Result<(), Error> {
        // An address table or a callback has taken the place of these buffers' descriptors.
        if module.variables().any(|(_, data)| data.indirect) {
            check_indirect_is_unnamed(module)?;
            module.retain_variables(|_, data| !data.indirect);
        }
        let is_unused = |&(variable, data): &(Variable, &VariableData)| {
            modes.has(data.mode) && self.counts[variable] == 0
        };
        let unused: Vec<_> =
            module.variables().filter(is_unused).map(|(variable, data)| (variable, data.mode)).collect();
        for (variable, mode) in unused {
            let element = if mode == Mode::Ubo { module.types_mut().vector(Type::U32, 4) } else { Type::U32 };
            let keeps_type = matches!(mode, Mode::Ubo | Mode::PushConstant)
                && holds_narrow(module.types(), module[variable].ty);
            let key = ViewKey::new(
                Some(variable),
                mode,
                (!keeps_type).then(|| Element::packed(module.types(), element)),
            );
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
        self.mark_read_only(module);
        if modes.has(Mode::Function) {
            module.retain_variables(|_, data| data.mode != Mode::Function);
        }
        Ok(())
    }

    /// A driver uses faster loads for a variable that it can tell is never written, but gives up on a binding that has
    /// several. So those are marked, if the module writes no buffer at all: any other could be the same memory.
    fn mark_read_only(&self, module: &mut Module) {
        let is_one_of_several = |view: &&View| {
            view.key.mode == Mode::Ssbo && view.key.variable.is_some_and(|it| self.counts[it] > 1)
        };
        let mut variables =
            self.views.iter().filter(is_one_of_several).filter_map(|view| view.variable).peekable();
        // What a call or a construct writes is seen in its own instructions.
        let writes_buffer = |inst| {
            !(matches!(module.op(inst), Op::Call(_)) || module.op(inst).is_construct())
                && module.effects(inst).writes.intersects(Modes::SSBO | Modes::GLOBAL)
        };
        if variables.peek().is_none() || module.all_insts().any(writes_buffer) {
            return;
        }
        let may_change =
            Qualifiers::ALIASED | Qualifiers::COHERENT | Qualifiers::VOLATILE | Qualifiers::NON_READABLE;
        for variable in variables {
            let qualifiers = &mut module[variable].attributes.qualifiers;
            if !qualifiers.intersects(may_change) {
                *qualifiers |= Qualifiers::NON_WRITABLE;
            }
        }
    }
}

fn check_indirect_is_unnamed(module: &Module) -> Result<(), Error> {
    for inst in module.insts(module.globals()).chain(module.all_insts()) {
        let mut names_one = false;
        module.for_each_named_variable(module.op(inst), |variable| names_one |= module[variable].indirect);
        if names_one {
            let error = Error::unsupported("the descriptor of a buffer that is reached by its address");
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
    // A store of part of a word has become atomics, which read it.
    if view.is_read {
        qualifiers -= Qualifiers::NON_READABLE;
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
pub(super) fn count_of(module: &mut Module, end: Extent, start: u32, stride: u32) -> Extent {
    match end {
        Extent::Fixed(end) => end.saturating_sub(start).div_ceil(stride).max(1).into(),
        Extent::Symbolic(end) => {
            let b = &mut Builder::at_module_level(module);
            let more = b.const_u32((stride - 1).wrapping_sub(start));
            let past = b.typed(AluOp::IAdd, &[end, more], Type::U32);
            Extent::Symbolic(b.udiv(past, stride))
        }
    }
}
