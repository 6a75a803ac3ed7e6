//! The image that an instruction uses, and what only the driver knows of it and of its sampler.

use tepui_ir::{Builder, Error, Flags, ImageType, Inst, Mode, Module, Op, Type, Types, Value};

use super::{TextureFeatures, TextureLowering};
use crate::interface::handles::{HandleKind, HandleRequest, locate};
use crate::util::chain::Chain;

/// Something about an image or a sampler that a lowering needs, and that a shader does not state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DescriptorField {
    /// `u32`: the sampler's [`CompareOp`](tepui_ir::CompareOp).
    CompareOp,
    /// `bool`: whether the image's format is normalized, so that a reference is clamped to [0, 1].
    UnormDepth,
    /// `bool`: whether to blend the comparisons of four texels. They are from the first level, so this suits a linear
    /// sampler on an image with one level. Otherwise the depth is filtered first, and compared once.
    BlendComparisons,
    /// `bool`: whether the sampler blends neighbouring levels.
    BlendLevels,
    /// `f32`: the sampler's `mipLodBias`.
    LodBias,
    /// `f32`: the sampler's `minLod`.
    MinLod,
    /// `f32`: the sampler's `maxLod`.
    MaxLod,
    /// `vec3<u32>`: the width, height and depth of the image's first level. Those that it lacks are ignored.
    Size,
    /// `u32`: the image's layers, of which each cube has six.
    Layers,
    /// `u32`: the image's levels.
    Levels,
    /// `u32`: the samples in each of the image's texels.
    Samples,
}

impl DescriptorField {
    /// The fields that text can give one value for all descriptors.
    pub(super) const OF_SAMPLING: [Self; 7] = [
        Self::CompareOp,
        Self::UnormDepth,
        Self::BlendComparisons,
        Self::BlendLevels,
        Self::LodBias,
        Self::MinLod,
        Self::MaxLod,
    ];

    /// Its name in text and in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::CompareOp => "compare-op",
            Self::UnormDepth => "unorm-depth",
            Self::BlendComparisons => "blend-comparisons",
            Self::BlendLevels => "blend-levels",
            Self::LodBias => "lod-bias",
            Self::MinLod => "min-lod",
            Self::MaxLod => "max-lod",
            Self::Size => "size",
            Self::Layers => "layers",
            Self::Levels => "levels",
            Self::Samples => "samples",
        }
    }

    /// The type of its value.
    pub fn ty(self, types: &mut Types) -> Type {
        types.scalar_or_vector(self.scalar(), if self == Self::Size { 3 } else { 1 })
    }

    pub(super) fn scalar(self) -> Type {
        match self {
            Self::UnormDepth | Self::BlendComparisons | Self::BlendLevels => Type::BOOL,
            Self::LodBias | Self::MinLod | Self::MaxLod => Type::F32,
            _ => Type::U32,
        }
    }

    pub(super) fn missing(self) -> Error {
        Error::unsupported(format!("lowering this without the descriptor's `{}`", self.name()))
    }
}

/// A field that [`lower_textures`](crate::lower_textures) asks the driver for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DescriptorRequest {
    /// What is wanted.
    pub field: DescriptorField,
    /// The image or the sampled image that the instruction uses.
    pub handle: Value,
    /// Whether that may differ between invocations.
    pub non_uniform: bool,
}

impl DescriptorRequest {
    /// Finds the descriptor of the handle's image or sampler, as [`lower_handles`](crate::lower_handles) would name it.
    ///
    /// # Errors
    ///
    /// Unless the handle is loaded from a variable in this function.
    pub fn locate(&self, b: &mut Builder<'_>, kind: HandleKind) -> Result<HandleRequest, Error> {
        let mut handle = self.handle;
        loop {
            let Some(inst) = b.producer(handle) else {
                return Err(Error::missing_pass(
                    "the variable that this handle is from",
                    "inline-all-functions",
                ));
            };
            handle = match b.op(inst) {
                Op::SampledImage => b.operand(inst, usize::from(kind == HandleKind::Sampler)),
                Op::ImageOf | Op::DerefArray => b.operand(inst, 0),
                Op::Load(_) => match Chain::of(b, b.operand(inst, 0)) {
                    Some(chain) if b[chain.variable].mode == Mode::Uniform => {
                        let (request, _) = locate(b, inst, &chain)?;
                        let non_uniform = request.non_uniform || self.non_uniform;
                        return Ok(HandleRequest { kind, non_uniform, ..request });
                    }
                    // The pointer's root says which error it is.
                    _ => b.operand(inst, 0),
                },
                _ => {
                    return Err(Error::unsupported(
                        "finding the descriptor of a handle that is not loaded from one",
                    ));
                }
            };
        }
    }
}

/// The first operand of an image instruction, and what is to be lowered in that instruction.
#[derive(Clone, Copy)]
pub(super) struct Texture<'a> {
    pub(super) handle: Value,
    pub(super) ty: ImageType,
    pub(super) features: TextureFeatures,
    /// [`Flags::NON_UNIFORM`] or nothing, for each new instruction that uses the handle.
    pub(super) uniformity: Flags,
    lowering: &'a TextureLowering,
}

impl<'a> Texture<'a> {
    pub(super) fn of(module: &Module, inst: Inst, lowering: &'a TextureLowering) -> Self {
        let handle = module.operand(inst, 0);
        let ty = module
            .types()
            .as_image(module.type_of(handle))
            .expect("the operand is an image in a valid module");
        let (features, uniformity) =
            (lowering.features_for(module, inst), module.flags(inst) & Flags::NON_UNIFORM);
        Self { handle, ty, features, uniformity, lowering }
    }

    pub(super) fn lowers(self, feature: TextureFeatures) -> bool {
        self.features.contains(feature)
    }

    /// Has the driver build a field.
    pub(super) fn field(self, b: &mut Builder<'_>, field: DescriptorField) -> Result<Value, Error> {
        let build = self.lowering.descriptors.as_ref().ok_or_else(|| field.missing())?;
        let value = build(
            b,
            DescriptorRequest { field, handle: self.handle, non_uniform: !self.uniformity.is_empty() },
        )?;
        let (wanted, given) = (field.ty(b.types_mut()), b.type_of(value));
        if given != wanted {
            let [wanted, given] = [wanted, given].map(|ty| b.types().display(ty));
            return Err(Error::invalid(format!(
                "a descriptor's `{}` is a {wanted}, not a {given}",
                field.name()
            )));
        }
        Ok(value)
    }
}
