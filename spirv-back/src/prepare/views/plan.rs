//! Chooses the element types of the views.
//!
//! Views of a storage buffer alias, so each access gets a view of its own type. Uniform buffers and push constants are
//! viewed in 32-bit scalars, except that a block with 8- or 16-bit members keeps its declared type: a word could pass
//! its end.
//!
//! Shared, private and local variables cannot alias, so every byte of one must live in exactly one array. The first of
//! these that applies is chosen:
//!
//! 1. One array that serves each access in whole elements. See [`AccessTypes::element`].
//! 2. One such array for each struct member, if every access names its member.
//! 3. One array of words. A narrower store then changes only its own bits of a word.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::analysis::alignment_of;
use tepui_ir::{
    Addressing, Alignment, Error, Inst, Mode, Module, Op, Progress, SideTable, Site, Type, Types, Variable,
};
use tepui_lower::{AccessShape, split_accesses};

use super::LoweredInsts;
use super::members::member_scalar;

/// The most lanes in one of SPIR-V's vectors.
const MOST_LANES: u32 = 4;

/// The type of an array's elements, and the bytes from one to the next.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Element {
    pub(super) ty: Type,
    pub(super) stride: u32,
}

impl Element {
    #[inline]
    pub(super) fn packed(types: &Types, ty: Type) -> Self {
        Self { ty, stride: types.packed_size(ty) }
    }

    /// The element that an atomic or an intrinsic's pointer needs.
    pub(super) fn needed_by(module: &Module, inst: Inst) -> Self {
        let packed = Self::packed(module.types(), data_type(module, inst));
        let stride = module.results(inst).first().and_then(|&result| module.pointer_of(result)?.stride);
        Self { stride: stride.unwrap_or(packed.stride), ..packed }
    }
}

/// The types in which a variable or a member is accessed, where its views cannot alias.
#[derive(Clone, Default)]
struct AccessTypes {
    /// What atomics and intrinsics access. They cannot be split, so they *pin* the array to their own type.
    pinned: SmallVec<[Element; 2]>,
    /// What loads and stores move.
    plain: SmallVec<[Type; 4]>,
    is_misaligned: bool,
}

impl AccessTypes {
    /// Records one access. `whole` is the alignment of its offset from the start of the array.
    fn note(&mut self, module: &Module, inst: Inst, whole: Alignment) {
        let (types, op, ty) = (module.types(), module.op(inst), data_type(module, inst));
        if let Op::LoadAt(_, access) | Op::StoreAt(_, access) = op {
            let scalar = aligned_scalar(types, types.scalar(ty), access.alignment);
            self.is_misaligned |= types.packed_size(scalar) < types.packed_size(types.scalar(ty)).min(4);
            let moved = if scalar == types.scalar(ty) { whole_or_scalar(types, ty, whole) } else { scalar };
            if !self.plain.contains(&moved) {
                self.plain.push(moved);
            }
            return;
        }
        let needed = Element::needed_by(module, inst);
        let is_alike = |other| types.same_but_for_sign(types.scalar(other), types.scalar(ty));
        match self.pinned.iter_mut().find(|pinned| is_alike(pinned.ty)) {
            // An atomic can work on a lane, and on the other signedness. An intrinsic needs its own type.
            Some(pinned) if matches!(op, Op::PointerAt(..)) || types.lanes(ty) > types.lanes(pinned.ty) => {
                *pinned = needed;
            }
            Some(_) => {}
            None => self.pinned.push(needed),
        }
    }

    /// The element of an array in which each access covers whole scalars, if there is one.
    ///
    /// A device may alter the bits of a float, so an array of floats holds only what was `declared` as that float.
    fn element(&self, types: &Types, declared: Option<Type>) -> Option<Element> {
        let holds = |element: Type, plain: Type| {
            let (bits, own) = (types.bits(element), types.bits(plain));
            types.scalar(element) == types.scalar(plain)
                || (own == bits || (bits == 32 && own > bits))
                    && (types.is_int(element) || declared == Some(types.scalar(element)))
        };
        let serves = |&element: &Type| self.plain.iter().all(|&plain| holds(element, plain));
        let ty = match (&self.pinned[..], &self.plain[..]) {
            _ if self.is_misaligned => return None,
            (&[pinned], _) => return serves(&pinned.ty).then_some(pinned),
            ([], &[only]) => only,
            ([], plain) => plain.iter().map(|&ty| types.scalar(ty)).chain([Type::U32]).find(serves)?,
            _ => return None,
        };
        Some(Element::packed(types, ty))
    }

    /// The element of an array of words, unless something is pinned to another type.
    fn word(&self, types: &Types) -> Option<Element> {
        match self.pinned[..] {
            [] => Some(Element::packed(types, Type::U32)),
            [pinned] => (types.is_int(pinned.ty) && types.bits(pinned.ty) == 32).then_some(pinned),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct ViewPlan {
    /// The element of each variable that cannot alias and becomes one array.
    whole: SideTable<Variable, Option<Element>>,
    /// The element of each member that becomes an array of its own, by the site that names the member.
    members: FxHashMap<Site, Element>,
    /// The push constants that some access does not read as they are declared. A shader can use only one view of them.
    is_reinterpreted: SideTable<Variable, bool>,
}

impl ViewPlan {
    pub(super) fn new(module: &Module, lowered: &LoweredInsts) -> Result<Self, Error> {
        let (mut plan, mut accesses) = (Self::default(), Vec::new());
        for &(_, inst) in &lowered.accesses {
            let Some(site) = module.op(inst).site() else { continue };
            accesses.extend(unaliased(module, site).map(|variable| (variable, site, inst)));
            if let (Mode::PushConstant, &[variable]) = (module[site].mode, &module[site].variables[..]) {
                plan.is_reinterpreted[variable] |= !is_as_declared(module, site, data_type(module, inst));
            }
        }
        accesses.sort_by_key(|&(variable, ..)| variable);
        for accesses in accesses.chunk_by(|a, b| a.0 == b.0) {
            plan.add_variable(module, accesses)?;
        }
        Ok(plan)
    }

    /// Applies the rules at the top of this file to the accesses of one variable.
    fn add_variable(&mut self, module: &Module, accesses: &[(Variable, Site, Inst)]) -> Result<(), Error> {
        let (types, (variable, _, first)) = (module.types(), accesses[0]);
        let start = alignment_of(module, module[variable].offset.unwrap_or(0.into()));
        let mut usage = AccessTypes::default();
        for &(.., inst) in accesses {
            let alignment = module.op(inst).access().unwrap_or_default().alignment;
            usage.note(module, inst, from_start(alignment, start));
        }
        self.whole[variable] = usage.element(types, member_scalar(types, module[variable].ty, &[]));
        if self.whole[variable].is_some() {
            return Ok(());
        }
        if let Some(members) = elements_of_members(module, accesses) {
            self.members.extend(members);
            return Ok(());
        }
        let element = usage.word(types).ok_or_else(|| {
            let pinned: Vec<_> = usage.pinned.iter().map(|it| types.display(it.ty).to_string()).collect();
            let error = Error::unsupported(format!(
                "this variable in one flat array: atomics or intrinsics use it as {}, but it is also used as another \
                 type, through a pointer that hides its member or by a reshaped access; leave its mode logical",
                pinned.join(" and "),
            ));
            module.error_at(first, error)
        })?;
        self.whole[variable] = Some(element);
        Ok(())
    }

    /// Whether the site's member is an array of its own.
    #[inline]
    pub(super) fn is_by_member(&self, module: &Module, site: Site) -> bool {
        !module[site].members.is_empty() && self.members.contains_key(&site)
    }

    /// Whether a load of a `ty` goes through the block's declared type rather than through a flat array.
    #[inline]
    pub(super) fn keeps_type(&self, module: &Module, site: Site, ty: Type) -> bool {
        is_as_declared(module, site, ty) && !self.is_reinterpreted[module[site].variables[0]]
    }

    /// The element that was chosen for memory that cannot alias.
    #[inline]
    pub(super) fn chosen(&self, module: &Module, site: Site) -> Option<Element> {
        self.whole[unaliased(module, site)?].or_else(|| self.members.get(&site).copied())
    }

    /// The scalar that memory is accessed in, for data of this scalar type.
    #[inline]
    fn unit(&self, module: &Module, site: Site, scalar: Type, alignment: Alignment) -> Type {
        let (types, data) = (module.types(), &module[site]);
        let own = aligned_scalar(types, scalar, alignment);
        match (data.mode, data.addressing) {
            _ if self.keeps_type(module, site, scalar) => scalar,
            (Mode::Ubo, Addressing::Indexed) | (Mode::PushConstant, _) if types.bits(own) != 32 => Type::U32,
            _ => match self.chosen(module, site) {
                Some(element) => types.scalar(element.ty),
                // A narrower view could need a capability that the module lacks.
                None if types.packed_size(own) < types.packed_size(scalar) => Type::U32,
                None => own,
            },
        }
    }

    /// Splits the loads and stores whose scalars differ in size from their view's.
    pub(super) fn split_to_fit(
        &self,
        module: &mut Module,
        lowered: &LoweredInsts,
    ) -> Result<Progress, Error> {
        let shape = |module: &Module, site, scalar, alignment: Alignment| {
            let (types, unit) = (module.types(), self.unit(module, site, scalar, alignment));
            let fits =
                types.bits(unit) == types.bits(scalar) && alignment.bytes() >= types.packed_size(scalar);
            (fits, AccessShape::new(if fits { scalar } else { unit }, MOST_LANES))
        };
        let fits = |&(_, inst): &(_, Inst)| match module.op(inst) {
            Op::LoadAt(site, access) | Op::StoreAt(site, access) => {
                let (types, ty) = (module.types(), data_type(module, inst));
                types.lanes(ty) <= MOST_LANES && shape(module, site, types.scalar(ty), access.alignment).0
            }
            _ => true,
        };
        if lowered.accesses.iter().all(fits) {
            return Ok(Progress::Unchanged);
        }
        split_accesses(module, |module, request| {
            let (_, shape) = shape(module, request.site, request.scalar, request.alignment);
            // What is left of an access that began misaligned is less than one of its scalars.
            let is_rest =
                request.bytes.min(request.alignment.bytes()) < module.types().packed_size(shape.scalar);
            if is_rest { AccessShape::new(Type::U32, shape.lanes) } else { shape }
        })
    }

    /// The element of the view that serves an access to a `ty`.
    #[inline]
    pub(super) fn element(&self, module: &mut Module, site: Site, ty: Type, alignment: Alignment) -> Element {
        let scalar = module.types().scalar(ty);
        let ty = match (module[site].mode, self.chosen(module, site)) {
            (_, Some(element)) => return element,
            (Mode::Ubo, _) => module.types_mut().vector(scalar, 4),
            (Mode::PushConstant, _) => Type::U32,
            _ => whole_or_scalar(module.types(), ty, alignment),
        };
        Element::packed(module.types(), ty)
    }
}

/// An element for each member that is accessed, if each access stays within one member that it names.
fn elements_of_members(module: &Module, accesses: &[(Variable, Site, Inst)]) -> Option<Vec<(Site, Element)>> {
    let (types, mut usages) = (module.types(), FxHashMap::<Site, AccessTypes>::default());
    for &(_, site, inst) in accesses {
        usages.entry(site).or_default().note(module, inst, Alignment::default());
    }
    let element = |(site, usage): (Site, AccessTypes)| {
        let members = Some(&module[site].members).filter(|members| !members.is_empty())?;
        let declared = member_scalar(types, module[accesses[0].0].ty, members)?;
        let element = usage.element(types, Some(declared))?;
        // A wider scalar could straddle two elements, once the member has moved.
        (types.scalar_size(element.ty) <= types.scalar_size(declared)).then_some((site, element))
    };
    usages.into_iter().map(element).collect()
}

/// Whether it reads a member of a uniform or push-constant block in scalars of that member's width.
///
/// Lowering names the members only of blocks that have narrow ones.
#[inline]
pub(super) fn is_as_declared(module: &Module, site: Site, ty: Type) -> bool {
    let (data, types) = (&module[site], module.types());
    !data.members.is_empty()
        && matches!((data.mode, data.addressing), (Mode::Ubo, Addressing::Indexed) | (Mode::PushConstant, _))
        && member_scalar(types, module[data.variables[0]].ty, &data.members)
            .is_some_and(|declared| types.is_scalar(declared) && types.bits(declared) == types.bits(ty))
}

/// The type that an access moves, or that a `pointer_at` points to, or to an array of.
///
/// An untyped pointer, or one to a struct, counts as pointing to words.
#[inline]
pub(super) fn data_type(module: &Module, inst: Inst) -> Type {
    match (module.op(inst), module.results(inst)) {
        (Op::PointerAt(..), &[pointer]) => module
            .pointer_of(pointer)
            .map(|to| module.types().without_arrays(to.pointee))
            .filter(|&ty| ty != Type::VOID && module.types().as_struct(ty).is_none())
            .unwrap_or(Type::U32),
        (_, &[result]) => module.type_of(result),
        _ => module.type_of(module.operand(inst, module.operand_count(inst) - 1)),
    }
}

/// Whether views of the variable would be separate memory.
#[inline]
pub(super) fn cannot_alias(module: &Module, variable: Variable) -> bool {
    let data = &module[variable];
    matches!(data.mode, Mode::Function | Mode::Private)
        || (data.mode == Mode::Shared && !module.types().is_block(data.ty))
}

/// What is known of an offset once it is counted from its variable's start.
pub(super) fn from_start(offset: Alignment, start: Alignment) -> Alignment {
    offset.plus_multiple_of(start.multiple()).plus(-i64::from(start.offset()))
}

/// The type as an array's element, if it is a vector that is aligned as a whole; else its scalar.
#[inline]
fn whole_or_scalar(types: &Types, ty: Type, alignment: Alignment) -> Type {
    let is_whole = matches!(types.lanes(ty), 2 | 4) && alignment.bytes() >= types.packed_size(ty);
    if is_whole { ty } else { types.scalar(ty) }
}

/// The scalar itself if SPIR-V has it and it is aligned, and else the widest unsigned integer that will do.
#[inline]
fn aligned_scalar(types: &Types, scalar: Type, alignment: Alignment) -> Type {
    let size = types.scalar_size(scalar).unwrap_or(1);
    match size.min(alignment.bytes()) {
        fitting if fitting == size && size <= 8 && types.bits(scalar) == 8 * size => scalar,
        1 => Type::U8,
        2 => Type::U16,
        _ => Type::U32,
    }
}

/// The variable of a site, if its views cannot alias.
#[inline]
fn unaliased(module: &Module, site: Site) -> Option<Variable> {
    let data = &module[site];
    data.variables
        .first()
        .copied()
        .filter(|&variable| data.addressing == Addressing::Offset && cannot_alias(module, variable))
}
