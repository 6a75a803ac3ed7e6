//! Removes the capabilities and extensions that the code no longer needs. In a module with no 8-bit or 64-bit
//! types:
//!
//! ```text
//! capability Shader
//! capability Int64                     =>   capability Shader
//! capability StorageBuffer8BitAccess
//! extension "SPV_KHR_8bit_storage"
//! ```
//!
//! Only the capabilities in [`OPTIONAL`] can be removed. Each row there lists the [`Features`] that need the
//! capability. One scan of the module's types and instructions collects the features in use, and stops early
//! once every declared capability is known to be needed. The capabilities that a removed one implied are
//! declared in its place, unless they can be removed too.

use tepui_ir::{
    Argument, BuiltIn, Capability as C, Derivative, Error, FloatFormat, ImageOp, ImageOperands, Module, Op,
    Progress, Scan, SideTable, Subgroup, SubgroupOp, Type, TypeKind,
};

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq)]
    struct Features: u32 {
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

/// Each capability that may be removed, the features that need it, and the extension that declares it.
const OPTIONAL: &[(C, Features, Option<&str>)] = &[
    (C::Int8, Features::INT8, None),
    (C::Int16, Features::INT16, None),
    (C::Int64, Features::INT64, None),
    (C::Float16, Features::FLOAT16, None),
    (C::Float64, Features::FLOAT64, None),
    (C::Int64Atomics, Features::INT64, None),
    (C::StorageBuffer8BitAccess, Features::BITS8, Some("SPV_KHR_8bit_storage")),
    (C::UniformAndStorageBuffer8BitAccess, Features::BITS8, Some("SPV_KHR_8bit_storage")),
    (C::StoragePushConstant8, Features::BITS8, Some("SPV_KHR_8bit_storage")),
    (C::StorageBuffer16BitAccess, Features::BITS16, Some("SPV_KHR_16bit_storage")),
    (C::UniformAndStorageBuffer16BitAccess, Features::BITS16, Some("SPV_KHR_16bit_storage")),
    (C::StoragePushConstant16, Features::BITS16, Some("SPV_KHR_16bit_storage")),
    (C::StorageInputOutput16, Features::BITS16, Some("SPV_KHR_16bit_storage")),
    (C::ImageQuery, Features::IMAGE_QUERY, None),
    (C::SparseResidency, Features::SPARSE, None),
    (C::MinLod, Features::MIN_LOD, None),
    (C::DerivativeControl, Features::DERIVATIVE_CONTROL, None),
    (C::DemoteToHelperInvocation, Features::DEMOTE, Some("SPV_EXT_demote_to_helper_invocation")),
    (C::GroupNonUniformVote, Features::VOTE, None),
    (C::GroupNonUniformArithmetic, Features::ARITHMETIC, None),
    (C::GroupNonUniformBallot, Features::BALLOT, None),
    (C::GroupNonUniformShuffle, Features::SHUFFLE, None),
    (C::GroupNonUniformShuffleRelative, Features::SHUFFLE_RELATIVE, None),
    (C::GroupNonUniformClustered, Features::CLUSTERED, None),
    (C::GroupNonUniformQuad, Features::QUAD, None),
];

/// Removes the capabilities for scalar widths, narrow storage, image queries, derivatives, demotion and
/// subgroup operations that nothing in the module needs, and the extensions that came with them.
pub fn trim_capabilities(module: &mut Module) -> Result<Progress, Error> {
    let row = |capability: &C| OPTIONAL.iter().find(|row| row.0 == *capability);
    if !module.environment().capabilities.iter().any(|capability| row(capability).is_some()) {
        return Ok(Progress::Unchanged);
    }
    let needs = module.environment().capabilities.iter().filter_map(row).map(|row| row.1);
    let features = used_features(module, |features| needs.clone().all(|need| need.intersects(features)));
    let environment = module.environment_mut();
    let dropped: Vec<_> =
        environment.capabilities.iter().filter_map(row).filter(|row| !row.1.intersects(features)).collect();
    environment.capabilities.retain(|capability| dropped.iter().all(|row| row.0 != *capability));
    for &(capability, _, extension) in &dropped {
        // The rows of one extension list the same features, so they are all removed together.
        environment.extensions.retain(|name| Some(&**name) != *extension);
        // The module may have relied on it for another, such as `Shader` or `GroupNonUniform`.
        for &implied in capability.implied() {
            let is_needed = row(&implied).is_none_or(|row| row.1.intersects(features));
            if is_needed && !environment.enables(implied) {
                environment.capabilities.push(implied);
            }
        }
    }
    Ok((!dropped.is_empty()).into())
}

/// The features that the module uses. The scan stops as soon as those found satisfy `is_enough`.
fn used_features(module: &Module, is_enough: impl Fn(Features) -> bool) -> Features {
    let mut scanner =
        Scanner { module, seen: SideTable::new(), pending: Vec::new(), features: Features::empty() };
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
    let (mut insts, mut checked) =
        (module.insts(module.globals()).chain(module.all_insts()), Features::empty());
    loop {
        while let Some(ty) = scanner.pending.pop() {
            scanner.scan_type(ty);
        }
        if std::mem::replace(&mut checked, scanner.features) != scanner.features && is_enough(checked) {
            break;
        }
        let Some(inst) = insts.next() else { break };
        for &value in module.results(inst).iter().chain(&module.operands(inst)) {
            scanner.ty(module.type_of(value));
        }
        scanner.op(module.op(inst));
    }
    scanner.features
}

struct Scanner<'m> {
    module: &'m Module,
    seen: SideTable<Type, bool>,
    pending: Vec<Type>,
    features: Features,
}

impl Scanner<'_> {
    #[inline]
    fn ty(&mut self, ty: Type) {
        if !std::mem::replace(&mut self.seen[ty], true) {
            self.pending.push(ty);
        }
    }

    fn scan_type(&mut self, ty: Type) {
        let (module, types) = (self.module, self.module.types());
        match types.kind(ty) {
            TypeKind::Int { bits: 8, .. } => self.features |= Features::INT8,
            TypeKind::Int { bits: 16, .. } => self.features |= Features::INT16,
            TypeKind::Int { bits: 32, .. } | TypeKind::Float(FloatFormat::F32) => {}
            TypeKind::Int { bits: 64, .. } => self.features |= Features::INT64,
            // Legalizing builds other widths from those that the module has.
            TypeKind::Int { .. } => self.features |= Features::INT8 | Features::INT16 | Features::INT64,
            TypeKind::Float(FloatFormat::F64) => self.features |= Features::FLOAT64,
            TypeKind::Float(FloatFormat::F16 | FloatFormat::BFloat16) => self.features |= Features::FLOAT16,
            TypeKind::Float(_) => self.features |= Features::FLOAT8,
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
            self.features |= Features::BALLOT;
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
        let only_if = |condition, features| if condition { features } else { Features::empty() };
        let features = match op {
            Op::Image(image) => {
                let is_query = matches!(
                    image.op,
                    ImageOp::Size | ImageOp::SizeAtLevel | ImageOp::Lod | ImageOp::Levels | ImageOp::Samples
                );
                only_if(is_query, Features::IMAGE_QUERY)
                    | only_if(image.sparse, Features::SPARSE)
                    | only_if(image.options.contains(ImageOperands::MIN_LOD), Features::MIN_LOD)
            }
            Op::Derivative(Derivative::X | Derivative::Y | Derivative::Width) => Features::empty(),
            Op::Derivative(_) => Features::DERIVATIVE_CONTROL,
            Op::Demote | Op::IsHelper => Features::DEMOTE,
            Op::Subgroup(subgroup) => subgroup_features(subgroup),
            Op::Intrinsic(intrinsic) => {
                let row = &self.module[intrinsic];
                self.arguments(&row.arguments);
                only_if(row.name.contains("Group"), Features::SUBGROUPS)
                    | only_if(row.name.contains("Image"), Features::IMAGES)
                    | only_if(
                        row.name.ends_with("Fine") || row.name.ends_with("Coarse"),
                        Features::DERIVATIVE_CONTROL,
                    )
                    | only_if(&*row.name == "spv.CopyMemorySized", Features::SIZED_COPY)
            }
            _ => Features::empty(),
        };
        self.features |= features;
    }
}

fn subgroup_features(subgroup: Subgroup) -> Features {
    use SubgroupOp::*;
    match subgroup {
        Subgroup::Basic(Elect) => Features::empty(),
        Subgroup::Basic(All | Any | AllEqual) => Features::VOTE,
        Subgroup::Basic(Shuffle | ShuffleXor) => Features::SHUFFLE,
        Subgroup::Basic(ShuffleUp | ShuffleDown) => Features::SHUFFLE_RELATIVE,
        Subgroup::Basic(QuadBroadcast | QuadSwap) => Features::QUAD,
        Subgroup::Basic(_) | Subgroup::BallotCount(_) => Features::BALLOT,
        Subgroup::Combine(_, Scan::Clustered) => Features::CLUSTERED | Features::ARITHMETIC,
        Subgroup::Combine(..) => Features::ARITHMETIC,
        _ => Features::SUBGROUPS,
    }
}
