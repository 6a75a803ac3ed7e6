//! Decides what becomes of each scalar of the movable varyings.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use tepui_ir::{Error, Extent, IoFlags, Module, Stage, Type, Variable};

use super::flow::{self, Source, Store};
use crate::interface::locations::IoPart;
use crate::interface::varyings::{Component, StageInterface};

/// What one stage declares of a scalar, besides its type and its place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Declaration {
    pub(super) flags: IoFlags,
    pub(super) is_relaxed: bool,
    /// The length of the array over vertices or primitives, if there is one.
    pub(super) vertices: Option<Extent>,
}

impl Declaration {
    fn of(module: &Module, variable: Variable, io: IoPart) -> Self {
        let vertices =
            module.types().length(module[variable].ty).filter(|_| io.flags.contains(IoFlags::ARRAYED));
        Self { flags: io.flags, is_relaxed: io.is_relaxed, vertices }
    }
}

/// Scalars may share a location if they are of one class.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Class {
    /// Their type. `None` for 32-bit scalars that nothing interpolates or narrows, which can all travel as integers.
    ty: Option<Type>,
    pub(super) output: Declaration,
    /// `None` if only the producer declares them.
    pub(super) input: Option<Declaration>,
}

/// A scalar that needs a place in the new interface.
#[derive(Clone, Copy)]
pub(super) struct Scalar {
    pub(super) at: Component,
    ty: Type,
}

/// A variable of the new interface: a scalar or a vector that has a location to itself.
pub(super) struct Packed {
    pub(super) location: u32,
    pub(super) class: Class,
    pub(super) lane_type: Type,
    pub(super) lanes: Vec<Scalar>,
}

/// A lane of a [`Packed`] variable.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    pub(super) packed: usize,
    pub(super) index: u32,
}

/// Where the consumer finds a scalar.
#[derive(Clone, Copy)]
pub(super) enum ScalarSource<At = Lane> {
    Constant(u64),
    Varying(At),
}

/// The new interface, and where the old scalars are in it.
pub(super) struct Plan {
    pub(super) packed: Vec<Packed>,
    /// The scalars that the producer still stores.
    pub(super) stored: FxHashMap<Component, Lane>,
    /// The scalars that the consumer reads.
    pub(super) read: FxHashMap<Component, ScalarSource>,
}

impl Plan {
    /// `None` if the new interface would be no smaller than the old. It uses no location in `taken`.
    pub(super) fn new(
        outputs: &mut StageInterface<'_>,
        inputs: &mut StageInterface<'_>,
        taken: &FxHashSet<u32>,
    ) -> Result<Option<Self>, Error> {
        let (stores, read_back, read) = (flow::stores(outputs)?, flow::reads(outputs)?, flow::reads(inputs)?);
        let scalars = classify(outputs, inputs)?;
        let (mut kept, mut supplies, mut originals) = (Vec::new(), Vec::new(), FxHashMap::default());
        let mut removes_any = false;
        for &(scalar, class) in &scalars {
            let stores = stores.get(&scalar.at).map_or(&[][..], Vec::as_slice);
            let supply = read.contains(&scalar.at).then(|| match only_constant(stores) {
                Some(bits) => ScalarSource::Constant(bits),
                None => ScalarSource::Varying(*originals.entry((class, stores)).or_insert(scalar.at)),
            });
            let is_sent = matches!(supply, Some(ScalarSource::Varying(at)) if at == scalar.at);
            let is_kept = is_sent || read_back.contains(&scalar.at);
            removes_any |= !is_kept || (supply.is_some() && !is_sent);
            kept.extend(is_kept.then_some((scalar, class)));
            supplies.extend(supply.map(|supply| (scalar.at, supply)));
        }
        let packed = pack(outputs.module, &kept, (0..).filter(|location| !taken.contains(location)));

        // Scalars of different classes may have shared a location. More locations could pass the device's limit.
        let old: BTreeSet<u32> = scalars.iter().map(|(scalar, _)| scalar.at.0).collect();
        let is_lower = packed.last().map(|it| it.location) < old.last().copied();
        if packed.len() > old.len() || !(removes_any || is_lower) {
            return Ok(None);
        }
        let mut stored = FxHashMap::default();
        for (number, it) in packed.iter().enumerate() {
            stored.extend(
                it.lanes.iter().zip(0..).map(|(lane, index)| (lane.at, Lane { packed: number, index })),
            );
        }
        let placed = |(at, supply)| match supply {
            ScalarSource::Constant(bits) => (at, ScalarSource::Constant(bits)),
            ScalarSource::Varying(original) => (at, ScalarSource::Varying(stored[&original])),
        };
        let read = supplies.into_iter().map(placed).collect();
        Ok(Some(Self { packed, stored, read }))
    }
}

/// The producer's scalars in the order of their places, each with its class.
fn classify(
    outputs: &mut StageInterface<'_>,
    inputs: &mut StageInterface<'_>,
) -> Result<Vec<(Scalar, Class)>, Error> {
    let declared: FxHashMap<_, _> = inputs
        .scalars()?
        .into_iter()
        .map(|(variable, at, io)| (at, Declaration::of(inputs.module, variable, io)))
        .collect();
    let mut scalars = Vec::new();
    for (variable, at, io) in outputs.scalars()? {
        let (output, input) = (Declaration::of(outputs.module, variable, io), declared.get(&at).copied());
        let needs_type = |input: Declaration| {
            input.is_relaxed || (inputs.stage == Stage::Fragment && !input.flags.contains(IoFlags::FLAT))
        };
        let is_word =
            outputs.module.types().bits(io.ty) == 32 && !output.is_relaxed && !input.is_some_and(needs_type);
        scalars.push((Scalar { at, ty: io.ty }, Class { ty: (!is_word).then_some(io.ty), output, input }));
    }
    scalars.sort_by_key(|(scalar, _)| scalar.at);
    Ok(scalars)
}

/// The bits of the one constant that these stores write. On a path with no store the value is undefined, so it may as
/// well be that constant, or zero if there is no store at all.
fn only_constant(stores: &[Store]) -> Option<u64> {
    match stores.first().map(|store| &store.source) {
        None => Some(0),
        Some(first @ &Source::Constant(bits)) => stores.iter().all(|it| it.source == *first).then_some(bits),
        Some(Source::Part { .. }) => None,
    }
}

/// Fills locations with the scalars of each class in turn. Only the last of a class has room left.
fn pack(module: &Module, scalars: &[(Scalar, Class)], mut free: impl Iterator<Item = u32>) -> Vec<Packed> {
    let (mut classes, mut numbers) = (Vec::<(Class, Vec<Scalar>)>::new(), FxHashMap::default());
    for &(scalar, class) in scalars {
        let number = *numbers.entry(class).or_insert(classes.len());
        classes.extend((number == classes.len()).then(|| (class, Vec::new())));
        classes[number].1.push(scalar);
    }
    let mut packed = Vec::new();
    for (class, members) in classes {
        let width = module.types().bits(members[0].ty).div_ceil(32) as usize;
        for (lanes, location) in by_size(&members, width).chunks(4 / width).zip(&mut free) {
            let lane_type = if lanes.iter().all(|it| it.ty == lanes[0].ty) { lanes[0].ty } else { Type::U32 };
            packed.push(Packed { location, class, lane_type, lanes: lanes.to_vec() });
        }
    }
    packed
}

/// Orders scalars of `width` components so that those which shared a location mostly still do: first the groups that
/// fill one, then threes with ones, then twos, and then the rest.
fn by_size(scalars: &[Scalar], width: usize) -> Vec<Scalar> {
    let of_size = |size| scalars.chunk_by(|a, b| a.at.0 == b.at.0).filter(move |it| it.len() * width == size);
    let pairs = of_size(3).count().min(of_size(1).count());
    let paired = of_size(3).zip(of_size(1)).flat_map(<[_; 2]>::from);
    let rest = of_size(3).skip(pairs).chain(of_size(1).skip(pairs));
    of_size(4).chain(paired).chain(of_size(2)).chain(rest).flatten().copied().collect()
}
