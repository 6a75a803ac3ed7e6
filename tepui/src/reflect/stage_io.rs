//! Describes a stage's inputs and outputs.

use super::layout::{Describer, Scalar, ScalarKind, dimensions_of, name_of};
use super::{decorated_text, plain_decorations};
use crate::ir::{self, Attributes, BuiltIn, DecorationKind, Type, Types, VariableData};

reflected! {
    /// An input or an output, or a member of one.
    ///
    /// A block that has no location of its own, such as `gl_PerVertex`, is listed as its members.
    pub struct StageVariable {
        /// Its name.
        pub name: String,
        /// Its first location. A member that states none follows the one before it.
        pub location: Option<u32>,
        /// Its first component in that location, if it states one.
        pub component: Option<u32>,
        /// Which of the two sources of dual-source blending it is, if it states that.
        pub index: Option<u32>,
        /// The built-in that it stands for.
        pub built_in: Option<BuiltIn>,
        /// Its HLSL semantic.
        pub semantic: Option<String>,
        /// Its type, as IR text writes it.
        pub ty: String,
        /// The type of its numbers, unless it is a struct or an array of those.
        pub scalar: Option<Scalar>,
        /// The lanes of a vector or the rows of a matrix, and otherwise 1.
        pub lanes: u32,
        /// The columns of a matrix, and otherwise 1.
        pub columns: u32,
        /// The length of each array around it, outermost first. Those around a block come before those of its member.
        pub dimensions: Vec<Option<u32>>,
        /// Its decorations that have no argument, such as `Flat`.
        pub decorations: Vec<DecorationKind>,
        /// Whether the entry point's code names its variable.
        pub used: bool,
        /// A struct's members.
        pub members: Vec<StageVariable>,
    }
}

impl StageVariable {
    /// The `VkFormat` of a vertex attribute that fills one vector or column exactly, such as `R32G32_SFLOAT`.
    pub fn format(&self) -> Option<String> {
        let Scalar { kind, bits } = self.scalar?;
        let suffix = match kind {
            ScalarKind::Bool => return None,
            ScalarKind::Signed => "SINT",
            ScalarKind::Unsigned => "UINT",
            ScalarKind::Float => "SFLOAT",
        };
        let channels = ["R", "G", "B", "A"].get(..self.lanes as usize)?;
        Some(format!(
            "{}_{suffix}",
            channels.iter().map(|channel| format!("{channel}{bits}")).collect::<String>()
        ))
    }

    /// How many locations it takes.
    fn location_count(&self) -> Option<u32> {
        let element = match self.scalar {
            Some(scalar) => self.columns * (scalar.bits.max(32) * self.lanes).div_ceil(128),
            None => {
                self.members.iter().try_fold(0u32, |sum, member| sum.checked_add(member.location_count()?))?
            }
        };
        self.dimensions.iter().try_fold(element, |count, &length| count.checked_mul(length?))
    }
}

/// Describes one variable, or the members of a block that only gathers them.
pub(super) fn describe(
    types: &Types,
    data: &VariableData,
    used: bool,
    describer: &mut Describer<'_>,
) -> Result<Vec<StageVariable>, ir::Error> {
    let mut whole =
        StageDescriber { types, describer, used }.part(&data.name, data.ty, &data.attributes, None)?;
    if whole.location.is_some() || whole.built_in.is_some() || whole.members.is_empty() {
        return Ok(vec![whole]);
    }
    for member in &mut whole.members {
        member.dimensions.splice(..0, whole.dimensions.iter().copied());
        member.decorations.extend(&whole.decorations);
    }
    Ok(whole.members)
}

struct StageDescriber<'a, 'd> {
    types: &'a Types,
    describer: &'a mut Describer<'d>,
    used: bool,
}

impl StageDescriber<'_, '_> {
    /// `next` is the location that the part has unless it states another.
    fn part(
        &mut self,
        name: &str,
        ty: Type,
        attributes: &Attributes,
        next: Option<u32>,
    ) -> Result<StageVariable, ir::Error> {
        let location = attributes.location.or(next.filter(|_| attributes.built_in.is_none()));
        let (mut members, mut next) = (Vec::new(), location);
        for member in self.types.members(self.types.without_arrays(ty)) {
            let member = self.part(&member.name, member.ty, &member.attributes, next)?;
            next = member.location.and_then(|first| first.checked_add(member.location_count()?));
            members.push(member);
        }
        let part = self.without_members(name, ty, attributes);
        self.describer
            .spend(part.name.len() + part.ty.len() + part.semantic.as_ref().map_or(0, String::len))?;
        Ok(StageVariable { location, members, ..part })
    }

    fn without_members(&self, name: &str, ty: Type, attributes: &Attributes) -> StageVariable {
        let (types, element) = (self.types, self.types.without_arrays(ty));
        let column = types.element(element).filter(|_| types.is_matrix(element));
        StageVariable {
            name: name.into(),
            location: attributes.location,
            component: attributes.literal(DecorationKind::Component),
            index: attributes.literal(DecorationKind::Index),
            built_in: attributes.built_in,
            semantic: decorated_text(attributes, DecorationKind::UserSemantic),
            ty: name_of(types, ty),
            scalar: Scalar::of(types, element),
            lanes: types.lanes(column.unwrap_or(element)),
            columns: column.and(types.part_count(element)).unwrap_or(1),
            dimensions: dimensions_of(types, ty),
            decorations: plain_decorations(attributes),
            used: self.used,
            members: Vec::new(),
        }
    }
}
