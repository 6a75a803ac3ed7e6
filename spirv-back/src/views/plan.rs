//! Chooses the element types of the views.
//!
//! Views of a storage buffer alias, so each access gets one of its own type. Uniform buffers and push
//! constants are viewed in 32-bit scalars. Shared, private and local variables cannot alias: each is one
//! array, of the narrowest scalar that it is accessed as. An atomic or an intrinsic *pins* the array to its
//! own type. The variable becomes several arrays where that cannot serve every access, or where moving words
//! in 8- or 16-bit pieces would take more code. That is sound because each byte is accessed as one type,
//! unless an access says otherwise by being `aliased`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::{
    Addressing, Alignment, Builder, Error, Inst, Mode, Module, Op, Progress, Qualifiers, SideTable, Site,
    Type, Types, Variable,
};
use tepui_lower::internal::alignment_of;
use tepui_lower::{AccessShape, split_accesses};

use super::Lowered;
use super::packing::{Packing, scalars_in};

/// The most lanes in one of SPIR-V's vectors.
const MOST_LANES: u32 = 4;

/// How a variable that cannot alias is accessed.
#[derive(Clone, Default)]
struct Usage {
    pinned: SmallVec<[Type; 2]>,
    plain: SmallVec<[Type; 4]>,
    is_reinterpreted: bool,
    /// Whether an access needs its bytes where the layout put them: an intrinsic's, or a misaligned one.
    needs_layout: bool,
    traffic: Traffic,
    /// Whether 8-bit, 16-bit and wider data each have an array.
    is_split_by_width: bool,
}

/// What a variable's loads and stores come to.
#[derive(Clone, Copy, Default)]
struct Traffic {
    bits: usize,
    /// The scalars that they move, counting one for each word of a wide one.
    pieces: usize,
    /// How many are at an offset that is not constant.
    computed: usize,
}

#[derive(Default)]
pub(super) struct Plan {
    usages: SideTable<Variable, Usage>,
    /// The variables that are accessed.
    variables: Vec<Variable>,
}

/// The type that an access moves, or that a `pointer_at` points to, or to an array of.
#[inline]
pub(super) fn data_type(module: &Module, inst: Inst) -> Type {
    match (module.op(inst), module.results(inst)) {
        (Op::PointerAt(..), &[pointer]) => {
            module.pointer_of(pointer).map_or(Type::VOID, |to| module.types().without_arrays(to.pointee))
        }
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

fn same_but_for_sign(types: &Types, a: Type, b: Type) -> bool {
    types.scalar(a) == types.scalar(b)
        || (types.is_int(a) && types.is_int(b) && types.bits(a) == types.bits(b))
}

/// The width of the pieces that a type is moved in, when each width has its own array.
fn piece_bits(types: &Types, ty: Type) -> u32 {
    types.bits(ty).min(32)
}

impl Usage {
    fn has_one_array(&self, types: &Types) -> bool {
        match self.pinned[..] {
            [] => !self.is_split_by_width,
            // Narrower data can be kept in words, with atomics for its stores.
            [Type::U32 | Type::I32] if self.is_reinterpreted => true,
            [pinned] => self.plain.iter().all(|&plain| types.bits(plain) >= types.bits(pinned)),
            _ => false,
        }
    }

    fn element(&self, types: &Types, scalar: Type) -> Type {
        let pinned_like =
            |ty| self.pinned.iter().copied().find(|&pinned| same_but_for_sign(types, pinned, ty));
        match (&self.pinned[..], &self.plain[..]) {
            (&[only], _) if self.has_one_array(types) => only,
            ([], &[only]) => only,
            _ => pinned_like(scalar).unwrap_or_else(|| {
                let unpinned = self.plain.iter().filter(|&&plain| {
                    pinned_like(plain).is_none()
                        && (!self.is_split_by_width || piece_bits(types, plain) == piece_bits(types, scalar))
                });
                // Integers come first, since no device alters their bits on the way.
                let narrowest = unpinned.min_by_key(|&&plain| (types.bits(plain), !types.is_int(plain)));
                narrowest.map_or(scalar, |&plain| types.scalar(plain))
            }),
        }
    }

    /// The element type of each array, with the scalars of `ty` that it must hold, if there are several.
    fn shares(&self, module: &Module, ty: Type) -> Option<FxHashMap<Type, Vec<Type>>> {
        let types = module.types();
        if self.has_one_array(types) || self.needs_layout || self.pinned.iter().any(|&it| types.is_vector(it))
        {
            return None;
        }
        let declared = scalars_in(module, ty)?;
        let accessed: Vec<_> = self.pinned.iter().chain(&self.plain).map(|&it| types.scalar(it)).collect();
        let is_among = |list: &[Type], scalar| list.iter().any(|&it| same_but_for_sign(types, it, scalar));
        let share = |&scalar: &Type| {
            let element = self.element(types, scalar);
            let holds = |&own: &Type| {
                if is_among(&accessed, own) {
                    return self.element(types, own) == element;
                }
                // The legalizer moves a type that the target lacks as one that it has.
                types.bits(own) != 32 && types.scalar_size(own) >= types.scalar_size(element)
            };
            is_among(&declared, scalar).then(|| (element, declared.iter().copied().filter(holds).collect()))
        };
        accessed.iter().map(share).collect()
    }

    /// Gives each width its own array, if that takes less code and no more memory.
    fn split_by_width_if_it_pays(&mut self, module: &Module, ty: Type) {
        let (types, Traffic { bits, pieces, computed }) = (module.types(), self.traffic);
        let Some(narrowest) = self.plain.iter().map(|&plain| piece_bits(types, plain)).min() else { return };
        let saved = (bits / narrowest as usize).saturating_sub(pieces);
        if saved == 0 || !self.pinned.is_empty() || self.is_reinterpreted {
            return;
        }
        // A piece takes about as much code as translating a computed offset takes for each member.
        let Some(declared) = scalars_in(module, ty).filter(|members| computed * members.len() <= saved)
        else {
            return;
        };
        self.is_split_by_width = true;
        self.is_split_by_width = self.shares(module, ty).is_some_and(|shares| {
            declared.iter().all(|scalar| shares.values().filter(|held| held.contains(scalar)).count() == 1)
        });
    }
}

impl Plan {
    pub(super) fn new(module: &Module, lowered: &Lowered) -> Result<Self, Error> {
        let (mut plan, types) = (Self::default(), module.types());
        for &(_, inst) in &lowered.accesses {
            let op = module.op(inst);
            let Some((variable, access)) =
                op.site().and_then(|site| unaliased(module, site)).zip(op.access())
            else {
                continue;
            };
            let (usage, ty) = (&mut plan.usages[variable], data_type(module, inst));
            plan.variables.extend((usage.plain.is_empty() && usage.pinned.is_empty()).then_some(variable));
            usage.is_reinterpreted |= access.qualifiers.contains(Qualifiers::ALIASED);
            usage.needs_layout |= matches!(op, Op::PointerAt(..));
            if let Op::LoadAt(..) | Op::StoreAt(..) = op {
                let start = alignment_of(module, module[variable].offset.unwrap_or(0.into()));
                let scalar = aligned_scalar(types, types.scalar(ty), access.alignment);
                let whole = whole_or_scalar(types, ty, from_start(access.alignment, start));
                usage.needs_layout |= scalar != types.scalar(ty);
                let element = if types.scalar(whole) == scalar { whole } else { scalar };
                if !usage.plain.contains(&element) {
                    usage.plain.push(element);
                }
                let bits = 8 * types.packed_size(ty) as usize;
                usage.traffic.bits += bits;
                usage.traffic.pieces += bits / piece_bits(types, scalar) as usize;
                usage.traffic.computed += usize::from(module.constant(module.operand(inst, 0)).is_none());
            } else if let Some(pinned) =
                usage.pinned.iter_mut().find(|pinned| same_but_for_sign(types, **pinned, ty))
            {
                // An atomic can work on a lane, and on the other signedness. An intrinsic needs its own type.
                if matches!(op, Op::PointerAt(..)) {
                    *pinned = ty;
                }
            } else {
                usage.pinned.push(ty);
            }
            if usage.is_reinterpreted && !usage.has_one_array(types) {
                let what =
                    "a variable whose atomics need several arrays, and whose bytes are used as several types";
                return Err(module.error_at(inst, Error::unsupported(what)));
            }
        }
        for &variable in &plan.variables {
            plan.usages[variable].split_by_width_if_it_pays(module, module[variable].ty);
        }
        Ok(plan)
    }

    /// What each array holds, by its element type, of the variables that become several.
    pub(super) fn packings(&self, module: &mut Module) -> FxHashMap<(Variable, Type), Packing> {
        let mut packings = FxHashMap::default();
        for &variable in &self.variables {
            let ty = module[variable].ty;
            for (element, scalars) in self.usages[variable].shares(module, ty).unwrap_or_default() {
                let packing = Packing::of(&mut Builder::at_module_level(module), ty, &scalars);
                packings.extend(packing.map(|packing| ((variable, element), packing)));
            }
        }
        packings
    }

    /// The scalar that memory is accessed in, for data of this scalar type.
    #[inline]
    fn unit(&self, module: &Module, site: Site, scalar: Type, alignment: Alignment) -> Type {
        let (types, data) = (module.types(), &module[site]);
        let own = aligned_scalar(types, scalar, alignment);
        match (data.mode, data.addressing) {
            (Mode::Ubo, Addressing::Indexed) | (Mode::PushConstant, _) if types.bits(own) != 32 => Type::U32,
            _ => match unaliased(module, site) {
                Some(variable) => types.scalar(self.usages[variable].element(types, own)),
                // A narrower view could need a capability that the module lacks.
                None if types.packed_size(own) < types.packed_size(scalar) => Type::U32,
                None => own,
            },
        }
    }

    /// Splits the loads and stores whose scalars differ in size from their view's.
    pub(super) fn split_accesses(&self, module: &mut Module, lowered: &Lowered) -> Result<Progress, Error> {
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

    /// The element type of the view that serves an access to a `ty`.
    #[inline]
    pub(super) fn element(&self, module: &mut Module, site: Site, ty: Type, alignment: Alignment) -> Type {
        let scalar = module.types().scalar(ty);
        match (module[site].mode, unaliased(module, site)) {
            (Mode::Ubo, _) => module.types_mut().vector(scalar, 4),
            (Mode::PushConstant, _) => Type::U32,
            (_, Some(variable)) => self.usages[variable].element(module.types(), scalar),
            (_, None) => whole_or_scalar(module.types(), ty, alignment),
        }
    }
}

/// The variable of a site, if its views cannot alias.
#[inline]
pub(super) fn unaliased(module: &Module, site: Site) -> Option<Variable> {
    let data = &module[site];
    data.variables
        .first()
        .copied()
        .filter(|&variable| data.addressing == Addressing::Offset && cannot_alias(module, variable))
}
