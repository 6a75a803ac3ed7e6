//! Dropping the capabilities and extensions that the code no longer needs.
//!
//! Only those in [`OPTIONAL`] are looked at. Each row says what in a module calls for it, and one scan finds
//! which of those things the module holds.

use tepui_ir::{
    Argument, BuiltIn, Capability as C, Derivative, Error, FloatFormat, ImageOp, ImageOperands, Module, Op,
    Progress, Scan, SideTable, Subgroup, SubgroupOp, Type, TypeKind,
};

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq)]
    struct Uses: u32 {
        const INT8 = 1;
        const INT16 = 1 << 1;
        const INT64 = 1 << 2;
        const FLOAT8 = 1 << 3;
        const FLOAT16 = 1 << 4;
        const FLOAT64 = 1 << 5;
        const IMAGE_QUERY = 1 << 6;
        const SPARSE = 1 << 7;
        const MIN_LOD = 1 << 8;
        const DERIVATIVE_CONTROL = 1 << 9;
        const DEMOTE = 1 << 10;
        const VOTE = 1 << 11;
        const ARITHMETIC = 1 << 12;
        const BALLOT = 1 << 13;
        const SHUFFLE = 1 << 14;
        const SHUFFLE_RELATIVE = 1 << 15;
        const CLUSTERED = 1 << 16;
        const QUAD = 1 << 17;
        /// A copy of a number of bytes, which need be no multiple of 4 if the memory allows narrow accesses.
        const SIZED_COPY = 1 << 18;

        const BITS8 = Self::INT8.bits() | Self::FLOAT8.bits() | Self::SIZED_COPY.bits();
        const BITS16 = Self::INT16.bits() | Self::FLOAT16.bits() | Self::SIZED_COPY.bits();
        const IMAGES = Self::IMAGE_QUERY.bits() | Self::SPARSE.bits() | Self::MIN_LOD.bits();
        const SUBGROUPS = (Self::QUAD.bits() << 1) - Self::VOTE.bits();
    }
}

/// Each capability that may go, what keeps it, and the extension that goes with the last of its capabilities.
const OPTIONAL: &[(C, Uses, Option<&str>)] = &[
    (C::Int8, Uses::INT8, None),
    (C::Int16, Uses::INT16, None),
    (C::Int64, Uses::INT64, None),
    (C::Float16, Uses::FLOAT16, None),
    (C::Float64, Uses::FLOAT64, None),
    (C::Int64Atomics, Uses::INT64, None),
    (C::StorageBuffer8BitAccess, Uses::BITS8, Some("SPV_KHR_8bit_storage")),
    (C::UniformAndStorageBuffer8BitAccess, Uses::BITS8, Some("SPV_KHR_8bit_storage")),
    (C::StoragePushConstant8, Uses::BITS8, Some("SPV_KHR_8bit_storage")),
    (C::StorageBuffer16BitAccess, Uses::BITS16, Some("SPV_KHR_16bit_storage")),
    (C::UniformAndStorageBuffer16BitAccess, Uses::BITS16, Some("SPV_KHR_16bit_storage")),
    (C::StoragePushConstant16, Uses::BITS16, Some("SPV_KHR_16bit_storage")),
    (C::StorageInputOutput16, Uses::BITS16, Some("SPV_KHR_16bit_storage")),
    (C::ImageQuery, Uses::IMAGE_QUERY, None),
    (C::SparseResidency, Uses::SPARSE, None),
    (C::MinLod, Uses::MIN_LOD, None),
    (C::DerivativeControl, Uses::DERIVATIVE_CONTROL, None),
    (C::DemoteToHelperInvocation, Uses::DEMOTE, Some("SPV_EXT_demote_to_helper_invocation")),
    (C::GroupNonUniformVote, Uses::VOTE, None),
    (C::GroupNonUniformArithmetic, Uses::ARITHMETIC, None),
    (C::GroupNonUniformBallot, Uses::BALLOT, None),
    (C::GroupNonUniformShuffle, Uses::SHUFFLE, None),
    (C::GroupNonUniformShuffleRelative, Uses::SHUFFLE_RELATIVE, None),
    (C::GroupNonUniformClustered, Uses::CLUSTERED, None),
    (C::GroupNonUniformQuad, Uses::QUAD, None),
];

/// Removes the capabilities for scalar widths, narrow storage, image queries, derivatives, demotion and
/// subgroup operations that nothing in the module needs, and the extensions that came with them.
pub fn trim_capabilities(module: &mut Module) -> Result<Progress, Error> {
    let row = |capability: &C| OPTIONAL.iter().find(|row| row.0 == *capability);
    if !module.environment().capabilities.iter().any(|capability| row(capability).is_some()) {
        return Ok(Progress::Unchanged);
    }
    let needs = module.environment().capabilities.iter().filter_map(row).map(|row| row.1);
    let uses = find_uses(module, |uses| needs.clone().all(|need| need.intersects(uses)));
    let environment = module.environment_mut();
    let dropped: Vec<_> =
        environment.capabilities.iter().filter_map(row).filter(|row| !row.1.intersects(uses)).collect();
    environment.capabilities.retain(|capability| dropped.iter().all(|row| row.0 != *capability));
    for &(capability, _, extension) in &dropped {
        // The rows of one extension go together.
        environment.extensions.retain(|name| Some(&**name) != *extension);
        // The module may have relied on it for another, such as `Shader` or `GroupNonUniform`.
        for &implied in capability.implied() {
            let is_needed = row(&implied).is_none_or(|row| row.1.intersects(uses));
            if is_needed && !environment.enables(implied) {
                environment.capabilities.push(implied);
            }
        }
    }
    Ok((!dropped.is_empty()).into())
}

/// What the module holds, or enough of it to satisfy `is_enough`.
fn find_uses(module: &Module, is_enough: impl Fn(Uses) -> bool) -> Uses {
    let mut scanner = Scanner { module, seen: SideTable::new(), pending: Vec::new(), uses: Uses::empty() };
    for (_, data) in module.variables() {
        scanner.ty(data.ty);
        scanner.attributes(&data.attributes);
    }
    for mode in module.entry_points().iter().flat_map(|entry| &entry.modes) {
        scanner.arguments(&mode.arguments);
    }
    for function in module.functions() {
        scanner.ty(module[function].return_type);
        let parameters = module.parameters(module[function].body());
        parameters.iter().for_each(|&value| scanner.ty(module.type_of(value)));
        module[function].locals().iter().for_each(|&local| scanner.ty(module[local].ty));
    }
    let (mut insts, mut checked) = (module.insts(module.globals()).chain(module.all_insts()), Uses::empty());
    loop {
        while let Some(ty) = scanner.pending.pop() {
            scanner.look_inside(ty);
        }
        if std::mem::replace(&mut checked, scanner.uses) != scanner.uses && is_enough(checked) {
            break;
        }
        let Some(inst) = insts.next() else { break };
        for &value in module.results(inst).iter().chain(&module.operands(inst)) {
            scanner.ty(module.type_of(value));
        }
        scanner.op(module.op(inst));
    }
    scanner.uses
}

struct Scanner<'m> {
    module: &'m Module,
    seen: SideTable<Type, bool>,
    pending: Vec<Type>,
    uses: Uses,
}

impl Scanner<'_> {
    #[inline]
    fn ty(&mut self, ty: Type) {
        if !std::mem::replace(&mut self.seen[ty], true) {
            self.pending.push(ty);
        }
    }

    fn look_inside(&mut self, ty: Type) {
        let (module, types) = (self.module, self.module.types());
        match types.kind(ty) {
            TypeKind::Int { bits: 8, .. } => self.uses |= Uses::INT8,
            TypeKind::Int { bits: 16, .. } => self.uses |= Uses::INT16,
            TypeKind::Int { bits: 32, .. } | TypeKind::Float(FloatFormat::F32) => {}
            TypeKind::Int { bits: 64, .. } => self.uses |= Uses::INT64,
            // Legalizing builds other widths from those that the module has.
            TypeKind::Int { .. } => self.uses |= Uses::INT8 | Uses::INT16 | Uses::INT64,
            TypeKind::Float(FloatFormat::F64) => self.uses |= Uses::FLOAT64,
            TypeKind::Float(FloatFormat::F16 | FloatFormat::BFloat16) => self.uses |= Uses::FLOAT16,
            TypeKind::Float(_) => self.uses |= Uses::FLOAT8,
            TypeKind::Pointer(pointer) => self.ty(pointer.pointee),
            TypeKind::Array { length: Some(tepui_ir::Extent::Symbolic(length)), .. } => {
                self.ty(module.type_of(length))
            }
            _ => {}
        }
        let texel = types.as_image(ty).map(|image| image.texel);
        types.element(ty).into_iter().chain(texel).for_each(|ty| self.ty(ty));
        types.as_opaque(ty).iter().for_each(|opaque| self.arguments(&opaque.arguments));
        for member in types.members(ty) {
            self.ty(member.ty);
            self.attributes(&member.attributes);
        }
    }

    fn attributes(&mut self, attributes: &tepui_ir::Attributes) {
        let masks = BuiltIn::SubgroupEqMask..=BuiltIn::SubgroupLtMask;
        if attributes.built_in.is_some_and(|built_in| masks.contains(&built_in)) {
            self.uses |= Uses::BALLOT;
        }
        attributes.decorations.iter().for_each(|decoration| self.arguments(&decoration.arguments));
    }

    fn arguments(&mut self, arguments: &[Argument]) {
        for argument in arguments {
            match *argument {
                Argument::Type(ty) => self.ty(ty),
                Argument::Value(value) => self.ty(self.module.type_of(value)),
                _ => {}
            }
        }
    }

    fn op(&mut self, op: Op) {
        let only_if = |condition, uses| if condition { uses } else { Uses::empty() };
        let uses = match op {
            Op::Image(image) => {
                let is_query = matches!(
                    image.op,
                    ImageOp::Size | ImageOp::SizeAtLevel | ImageOp::Lod | ImageOp::Levels | ImageOp::Samples
                );
                only_if(is_query, Uses::IMAGE_QUERY)
                    | only_if(image.sparse, Uses::SPARSE)
                    | only_if(image.options.contains(ImageOperands::MIN_LOD), Uses::MIN_LOD)
            }
            Op::Derivative(Derivative::X | Derivative::Y | Derivative::Width) => Uses::empty(),
            Op::Derivative(_) => Uses::DERIVATIVE_CONTROL,
            Op::Demote | Op::IsHelper => Uses::DEMOTE,
            Op::Subgroup(subgroup) => subgroup_use(subgroup),
            Op::Intrinsic(intrinsic) => {
                let row = &self.module[intrinsic];
                self.arguments(&row.arguments);
                only_if(row.name.contains("Group"), Uses::SUBGROUPS)
                    | only_if(row.name.contains("Image"), Uses::IMAGES)
                    | only_if(
                        row.name.ends_with("Fine") || row.name.ends_with("Coarse"),
                        Uses::DERIVATIVE_CONTROL,
                    )
                    | only_if(&*row.name == "spv.CopyMemorySized", Uses::SIZED_COPY)
            }
            _ => Uses::empty(),
        };
        self.uses |= uses;
    }
}

fn subgroup_use(subgroup: Subgroup) -> Uses {
    use SubgroupOp::*;
    match subgroup {
        Subgroup::Basic(Elect) => Uses::empty(),
        Subgroup::Basic(All | Any | AllEqual) => Uses::VOTE,
        Subgroup::Basic(Shuffle | ShuffleXor) => Uses::SHUFFLE,
        Subgroup::Basic(ShuffleUp | ShuffleDown) => Uses::SHUFFLE_RELATIVE,
        Subgroup::Basic(QuadBroadcast | QuadSwap) => Uses::QUAD,
        Subgroup::Basic(_) | Subgroup::BallotCount(_) => Uses::BALLOT,
        Subgroup::Combine(_, Scan::Clustered) => Uses::CLUSTERED | Uses::ARITHMETIC,
        Subgroup::Combine(..) => Uses::ARITHMETIC,
        _ => Uses::SUBGROUPS,
    }
}
