//! Finds where an entry point's inputs and outputs lie in private memory.

use tepui_ir::{Attributes, DecorationKind, EntryPoint, Error, Mode, Type, TypeKind, Variable};

use super::state::Compiler;
use crate::job::Port;
use crate::program::PortSlot;

impl Compiler<'_> {
    /// The inputs that the code uses, and all the outputs.
    pub(super) fn interface(&mut self, entry: &EntryPoint) -> Result<(Vec<PortSlot>, Vec<PortSlot>), Error> {
        let module = self.module;
        for &variable in entry.interface.iter().filter(|&&variable| module[variable].mode == Mode::Output) {
            self.object(variable)?;
        }
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for variable in self.used.clone() {
            let port_slots = match module[variable].mode {
                Mode::Input => &mut inputs,
                Mode::Output => &mut outputs,
                _ => continue,
            };
            let place = format!("variable {:?}", module[variable].name);
            port_slots.extend(self.port_slots(variable).map_err(|error| error.at(place))?);
        }
        inputs.extend(self.system_values.values().map(|(_, port_slot)| port_slot.clone()));
        outputs.sort_by_key(|output| output.port);
        Ok((inputs, outputs))
    }

    fn port_slots(&mut self, variable: Variable) -> Result<Vec<PortSlot>, Error> {
        let (data, types) = (&self.module[variable], self.module.types());
        let object = self.object(variable)?;
        let start = self.objects[object].start;
        let mut location = data.attributes.location;
        if !types.is_block(data.ty) {
            // An array of blocks is one port, which its first member names if the variable does not.
            let first = types.members(types.without_arrays(data.ty)).first();
            let is_named = location.is_some() || data.attributes.built_in.is_some();
            let named = first.filter(|_| !is_named).map_or(&data.attributes, |member| &member.attributes);
            return Ok(vec![self.port_slot(named, named.location, data.ty, start)?]);
        }
        let mut port_slots = Vec::new();
        for (member, index) in types.members(data.ty).iter().zip(0..) {
            let offset = self.part(data.ty, index)?.map_or(0, |part| part.offset as usize);
            location = member.attributes.location.or(location);
            port_slots.push(self.port_slot(&member.attributes, location, member.ty, start + offset)?);
            let taken = self.locations_in(member.ty)?;
            location = location.map(|location| location.saturating_add(taken));
        }
        Ok(port_slots)
    }

    fn port_slot(
        &mut self,
        attributes: &Attributes,
        location: Option<u32>,
        ty: Type,
        start: usize,
    ) -> Result<PortSlot, Error> {
        let (component, index) =
            (component_of(attributes), attributes.literal(DecorationKind::Index).unwrap_or(0));
        let port = match (attributes.built_in, location) {
            (Some(built_in), _) => Port::BuiltIn(built_in),
            (None, Some(location)) => Port::Location { location, component, index },
            (None, None) => return Err(Error::invalid("an input or output needs a location or a built-in")),
        };
        let scalar_size = self.leaves(ty)?.first().map_or(4, |leaf| leaf.size);
        Ok(PortSlot { port, ty, bytes: start..start + self.layout(ty)?.size as usize, scalar_size })
    }

    fn locations_in(&mut self, ty: Type) -> Result<u32, Error> {
        let types = self.module.types();
        match (types.kind(ty), types.element(ty), types.length(ty)) {
            (TypeKind::Struct { .. }, ..) => types
                .members(ty)
                .iter()
                .try_fold(0u32, |sum, member| Ok(sum.saturating_add(self.locations_in(member.ty)?))),
            (TypeKind::Array { .. } | TypeKind::Matrix { .. }, Some(element), Some(length)) => {
                Ok(self.locations_in(element)?.saturating_mul(self.extent(length)? as u32))
            }
            _ => Ok((types.bits(ty) * types.lanes(ty)).div_ceil(128)),
        }
    }
}

pub(super) fn component_of(attributes: &Attributes) -> u32 {
    attributes.literal(DecorationKind::Component).unwrap_or(0).min(4)
}
