//! Where each part of an input or output variable lies, by Vulkan's rules for locations and components.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tepui_ir::{
    Attributes, BuiltIn, DecorationKind, Error, IoFlags, Mode, Module, Qualifiers, Slot, Stage, Type,
    Variable,
};

use crate::util::chain::{MOST_PARTS, part_count};

pub(super) const FLAGS: [(DecorationKind, IoFlags); 7] = [
    (DecorationKind::Flat, IoFlags::FLAT),
    (DecorationKind::NoPerspective, IoFlags::NO_PERSPECTIVE),
    (DecorationKind::Centroid, IoFlags::CENTROID),
    (DecorationKind::Sample, IoFlags::SAMPLE),
    (DecorationKind::Patch, IoFlags::PATCH),
    (DecorationKind::PerPrimitiveEXT, IoFlags::PER_PRIMITIVE),
    (DecorationKind::Invariant, IoFlags::INVARIANT),
];

fn is_per_vertex(built_in: BuiltIn) -> bool {
    matches!(built_in, BuiltIn::Position | BuiltIn::PointSize | BuiltIn::ClipDistance | BuiltIn::CullDistance)
}

/// Whether an input with this built-in reads what an earlier stage wrote, rather than a system value.
pub(super) fn is_from_earlier_stage(built_in: BuiltIn) -> bool {
    is_per_vertex(built_in) || matches!(built_in, BuiltIn::TessLevelOuter | BuiltIn::TessLevelInner)
}

/// The attributes of a variable, and of each member of its block.
pub(super) fn attributes_of(module: &Module, variable: Variable) -> impl Iterator<Item = &Attributes> {
    let (data, types) = (&module[variable], module.types());
    let members = types.members(types.without_arrays(data.ty)).iter().map(|member| &member.attributes);
    members.chain([&data.attributes])
}

fn is_decorated(module: &Module, variable: Variable, kind: DecorationKind) -> bool {
    attributes_of(module, variable).any(|attributes| attributes.decoration(kind).is_some())
}

/// Whether the variable's outermost array is over vertices or primitives, and so takes no locations.
pub(super) fn is_arrayed(module: &Module, variable: Variable, stage: Stage) -> bool {
    let (data, has) = (&module[variable], |kind| is_decorated(module, variable, kind));
    match (stage, data.mode) {
        (Stage::TessellationControl, _) | (Stage::TessellationEvaluation | Stage::Geometry, Mode::Input) => {
            data.attributes.built_in.is_none_or(is_per_vertex) && !has(DecorationKind::Patch)
        }
        (Stage::MeshEXT | Stage::MeshNV, Mode::Output) => {
            !matches!(data.attributes.built_in, Some(BuiltIn::PrimitiveCountNV | BuiltIn::PrimitiveIndicesNV))
        }
        (Stage::Fragment, Mode::Input) => has(DecorationKind::PerVertexKHR),
        _ => false,
    }
}

/// An input or output variable, or a member, element or lane of one, with its location and component. Where the
/// variable is an array over vertices, this describes one vertex.
#[derive(Clone, Copy, Debug)]
pub(super) struct IoPart {
    pub(super) ty: Type,
    /// `None` for a block whose members have their own.
    slot: Option<Slot>,
    /// Which element or column of a built-in it is.
    pub(super) element: u32,
    pub(super) component: u32,
    pub(super) flags: IoFlags,
    /// Whether the variable, or a member on the way to this part, is declared `RelaxedPrecision`.
    pub(super) is_relaxed: bool,
    is_in_array: bool,
}

impl IoPart {
    pub(super) fn of(module: &Module, variable: Variable, is_arrayed: bool) -> Result<Self, Error> {
        let mut special =
            [DecorationKind::PerTaskNV, DecorationKind::PerViewNV, DecorationKind::PassthroughNV].into_iter();
        if let Some(kind) = special.find(|&kind| is_decorated(module, variable, kind)) {
            return Err(Error::unsupported(format!("lowering a {kind} variable")));
        }
        let (data, types) = (&module[variable], module.types());
        let (ty, flags) = match types.element(data.ty).filter(|_| types.is_aggregate(data.ty)) {
            _ if !is_arrayed => (data.ty, IoFlags::empty()),
            Some(element) => (element, IoFlags::ARRAYED),
            None => return Err(Error::invalid("in this stage it must be an array over vertices")),
        };
        Self { ty, slot: None, element: 0, component: 0, flags, is_relaxed: false, is_in_array: false }
            .declared(&data.attributes)
    }

    pub(super) fn slot(self) -> Result<Slot, Error> {
        self.slot.ok_or_else(|| Error::invalid("an input or output needs a location or a built-in"))
    }

    fn declared(mut self, attributes: &Attributes) -> Result<Self, Error> {
        let own = attributes.built_in.map(Slot::BuiltIn).or(attributes.location.map(Slot::Location));
        if own.is_some() && self.is_in_array {
            return Err(Error::unsupported("a member with a location of its own, in an array of blocks"));
        }
        self.slot = own.or(self.slot);
        self.component = attributes.literal(DecorationKind::Component).unwrap_or(0);
        self.flags
            .extend(FLAGS.iter().filter(|(kind, _)| attributes.decoration(*kind).is_some()).map(|row| row.1));
        self.flags
            .extend((attributes.literal(DecorationKind::Index) == Some(1)).then_some(IoFlags::SECOND_SOURCE));
        self.flags.extend(attributes.qualifiers.contains(Qualifiers::VOLATILE).then_some(IoFlags::VOLATILE));
        self.is_relaxed |= attributes.decoration(DecorationKind::RelaxedPrecision).is_some();
        if self.component > 3 { Err(Error::invalid("a location has components 0 to 3")) } else { Ok(self) }
    }

    fn advanced(mut self, count: u32) -> Result<Self, Error> {
        let number = match &mut self.slot {
            Some(Slot::Location(location)) => location,
            _ => &mut self.element,
        };
        *number = number.checked_add(count).ok_or_else(|| Error::invalid("a location is past 2^32"))?;
        Ok(self)
    }
}

/// Where a struct member lies: the last explicit location at or before it, and its distance in locations from there.
/// With no explicit location, the distance is from the struct's start.
type MemberLocation = (Option<u32>, u32);

/// Computes the locations of the parts of types, and caches them so that each type is measured once.
#[derive(Default)]
pub(super) struct IoLayout {
    counts: FxHashMap<Type, u32>,
    members: FxHashMap<Type, Rc<[MemberLocation]>>,
}

impl IoLayout {
    /// How many locations the type takes. In a built-in, that is how many elements or columns.
    pub(super) fn count(&mut self, module: &Module, ty: Type) -> Result<u32, Error> {
        let types = module.types();
        if types.is_primitive(ty) && types.bits(ty) <= 64 {
            return Ok((types.lanes(ty) * types.bits(ty).div_ceil(32)).div_ceil(4));
        }
        if let Some(&count) = self.counts.get(&ty) {
            return Ok(count);
        }
        let parts = u64::from(part_count(module, ty)?);
        let count = match types.element(ty) {
            Some(element) => parts * u64::from(self.count(module, element)?),
            None => types
                .members(ty)
                .iter()
                .map(|member| self.count(module, member.ty).map(u64::from))
                .sum::<Result<_, _>>()?,
        };
        if !(1..MOST_PARTS.into()).contains(&count) {
            return Err(Error::unsupported(format!("an input or output that takes {count} locations")));
        }
        self.counts.insert(ty, count as u32);
        Ok(count as u32)
    }

    /// The member, element, column or lane at an index that the type has.
    pub(super) fn part(&mut self, module: &Module, whole: IoPart, index: u32) -> Result<IoPart, Error> {
        let types = module.types();
        let io = IoPart { ty: types.part(whole.ty, index).expect("the type has that part"), ..whole };
        if let Some(member) = types.members(whole.ty).get(index as usize) {
            if member.attributes.built_in.is_some() {
                return io.declared(&member.attributes);
            }
            let (stated, distance) = self.members(module, whole.ty)?[index as usize];
            let io = IoPart { slot: stated.map(Slot::Location).or(io.slot), ..io };
            return io.advanced(distance)?.declared(&member.attributes);
        }
        if !types.is_vector(whole.ty) {
            return IoPart { is_in_array: true, ..io }
                .advanced(index.saturating_mul(self.count(module, io.ty)?));
        }
        let component = whole.component + index * types.bits(io.ty).div_ceil(32);
        match whole.slot()? {
            Slot::Location(_) => IoPart { component: component % 4, ..io }.advanced(component / 4),
            Slot::BuiltIn(_) => Ok(IoPart { component, ..io }),
        }
    }

    /// The scalars of a part, depth first.
    pub(super) fn scalars(&mut self, module: &Module, whole: IoPart) -> Result<Vec<IoPart>, Error> {
        let (mut scalars, mut pending) = (Vec::new(), vec![whole]);
        while let Some(io) = pending.pop() {
            if module.types().is_scalar(io.ty) {
                scalars.push(io);
                continue;
            }
            for index in (0..part_count(module, io.ty)?).rev() {
                pending.push(self.part(module, io, index)?);
            }
        }
        Ok(scalars)
    }

    fn members(&mut self, module: &Module, ty: Type) -> Result<Rc<[MemberLocation]>, Error> {
        if let Some(members) = self.members.get(&ty) {
            return Ok(members.clone());
        }
        let (mut locations, mut next) = (Vec::new(), (None, 0u32));
        for member in module.types().members(ty) {
            next = member.attributes.location.map_or(next, |stated| (Some(stated), 0));
            locations.push(next);
            next.1 = next.1.saturating_add(self.count(module, member.ty)?);
        }
        Ok(self.members.entry(ty).or_insert(locations.into()).clone())
    }
}
