//! Finds the varyings that can be taken apart and given other locations.

use rustc_hash::{FxHashMap, FxHashSet};
use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    DecorationKind, Error, Inst, IoFlags, Module, Op, Qualifiers, StorageOnlyTypes, Type, Value, Variable,
};

use crate::interface::locations::{FLAGS, IoLayout, IoPart, attributes_of};
use crate::interface::varyings::{Component, StageInterface, Varying, first_component};
use crate::util::chain::{Chain, Step};

/// More components than any device has between two stages. It bounds the work for each access.
const MOST_COMPONENTS: usize = 256;

/// The scalar types that Vulkan allows between stages. Their handles are the same in every module.
const SCALARS: [Type; 9] =
    [Type::F16, Type::I16, Type::U16, Type::F32, Type::I32, Type::U32, Type::F64, Type::I64, Type::U64];

/// The decorations, besides those in [`FLAGS`], that a moved scalar can take along or do without.
const UNDERSTOOD: [DecorationKind; 3] =
    [DecorationKind::Component, DecorationKind::RelaxedPrecision, DecorationKind::UserSemantic];

/// Drops the varyings that must stay from both lists, and returns the locations that they take.
pub(super) fn keep_movable(
    outputs: &mut StageInterface<'_>,
    inputs: &mut StageInterface<'_>,
) -> Result<FxHashSet<u32>, Error> {
    let mut pending = [unmovable_locations(outputs)?, unmovable_locations(inputs)?].concat();
    let written: FxHashSet<_> = outputs.scalars()?.into_iter().map(|(_, at, io)| (at, io.ty)).collect();
    let unmatched = inputs.scalars()?.into_iter().filter(|&(_, at, io)| !written.contains(&(at, io.ty)));
    pending.extend(unmatched.map(|(_, (location, _), _)| location));

    // A location that stays holds all the variables in it, and they hold their other locations.
    let all: Vec<&Varying> = outputs.varyings.iter().chain(&inputs.varyings).collect();
    let mut occupants = FxHashMap::<u32, Vec<usize>>::default();
    for (index, varying) in all.iter().enumerate() {
        locations(varying).for_each(|location| occupants.entry(location).or_default().push(index));
    }
    let (mut taken, mut stays) = (FxHashSet::default(), vec![false; all.len()]);
    while let Some(location) = pending.pop() {
        taken.insert(location);
        for index in occupants.remove(&location).unwrap_or_default() {
            if !std::mem::replace(&mut stays[index], true) {
                pending.extend(locations(all[index]));
            }
        }
    }
    let mut stays = stays.into_iter();
    outputs.varyings.retain(|_| stays.next() == Some(false));
    inputs.varyings.retain(|_| stays.next() == Some(false));
    Ok(taken)
}

fn locations(varying: &Varying) -> impl Iterator<Item = u32> {
    varying.covered.iter().map(|&(location, _)| location)
}

/// The locations of the variables that one stage cannot move, and of those that overlap.
fn unmovable_locations(stage: &mut StageInterface<'_>) -> Result<Vec<u32>, Error> {
    let (mut found, mut seen, shares_outputs) = (Vec::new(), FxHashSet::default(), stage.shares_outputs());
    for varying in &stage.varyings {
        // An initializer becomes a store, which another invocation must not see.
        let has_shared_initializer = shares_outputs && stage.module[varying.variable].initializer.is_some();
        if has_shared_initializer || !is_movable(stage.module, &mut stage.layout, varying)? {
            found.extend(locations(varying));
        }
        found.extend(varying.covered.iter().filter(|&&at| !seen.insert(at)).map(|&(location, _)| location));
    }
    Ok(found)
}

fn is_movable(module: &Module, layout: &mut IoLayout, varying: &Varying) -> Result<bool, Error> {
    let Varying { variable, io, covered, usage } = varying;
    let is_understood = |kind| UNDERSTOOD.contains(&kind) || FLAGS.iter().any(|row| row.0 == kind);
    let is_plain = attributes_of(module, *variable)
        .all(|own| own.qualifiers.is_empty() && own.decorations.iter().all(|it| is_understood(it.kind)));
    if usage.is_pinned || usage.is_needed || !is_plain || covered.len() > MOST_COMPONENTS {
        return Ok(false);
    }
    let storage_only = StorageOnlyTypes::of(module.environment());
    let has_lanes = |it: &IoPart| SCALARS.contains(&it.ty) && !storage_only.has(module.types(), it.ty);
    if !layout.scalars(module, *io)?.iter().all(has_lanes) {
        return Ok(false);
    }
    for &access in usage.stores.iter().chain(&usage.reads) {
        let op = module.op(access);
        let is_volatile = op.access().is_some_and(|it| it.qualifiers.contains(Qualifiers::VOLATILE));
        if is_volatile
            || matches!(op, Op::Copy(..))
            || AccessedPart::of(module, layout, *io, access)?.is_none()
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The part of a varying that a load, a store or an interpolation reaches.
pub(super) struct AccessedPart {
    pub(super) io: IoPart,
    /// The index of the vertex or the primitive, if the variable is an array over them.
    pub(super) vertex: Option<Value>,
}

impl AccessedPart {
    /// `None` if an index other than the vertex is computed, or the access covers every vertex.
    pub(super) fn of(
        module: &Module,
        layout: &mut IoLayout,
        mut io: IoPart,
        access: Inst,
    ) -> Result<Option<Self>, Error> {
        let pointer = module.operand(access, 0);
        let Some(chain) = Chain::of(module, pointer) else { return Ok(None) };
        let is_arrayed = io.flags.contains(IoFlags::ARRAYED);
        let Some(steps) = chain.steps.get(usize::from(is_arrayed)..) else { return Ok(None) };
        for &step in steps {
            let Step::Fixed(index) = step else { return Ok(None) };
            io = layout.part(module, io, index)?;
        }
        let vertex = is_arrayed.then(|| module.operand(DerefPath::new(module, pointer).steps()[0], 1));
        Ok(Some(Self { io, vertex }))
    }

    /// The same for an access to a varying that [`keep_movable`] has kept.
    pub(super) fn of_movable(
        module: &Module,
        layout: &mut IoLayout,
        io: IoPart,
        access: Inst,
    ) -> Result<Self, Error> {
        Ok(Self::of(module, layout, io, access)?.expect("a movable varying has only fixed indices"))
    }
}

impl StageInterface<'_> {
    /// Each scalar of each varying, with its variable and its first component.
    pub(super) fn scalars(&mut self) -> Result<Vec<(Variable, Component, IoPart)>, Error> {
        let mut scalars = Vec::new();
        for varying in &self.varyings {
            for scalar in self.layout.scalars(self.module, varying.io)? {
                scalars.push((varying.variable, first_component(scalar)?, scalar));
            }
        }
        Ok(scalars)
    }
}
