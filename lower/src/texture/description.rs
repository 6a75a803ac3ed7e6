//! What a target's texture unit lacks, and its spelling on the command line.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use tepui_ir::{Binding, Builder, CompareOp, Error, ImageFormat, Inst, Module, Type, Value};

use super::{DescriptorField, DescriptorRequest};

bitflags::bitflags! {
    /// What [`lower_textures`](crate::lower_textures) rewrites. A feature's name in text is in kebab case.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct TextureFeatures: u32 {
        /// The shader divides a projective coordinate, and its depth reference.
        const PROJECTION = 1;
        /// A sample with no level, in a stage with no derivatives, takes level 0 plus its bias.
        const LOD_OUTSIDE_FRAGMENT = 1 << 1;
        /// The same, and in other stages such a sample is given the derivatives of its coordinate as gradients.
        const IMPLICIT_LOD = 1 << 2;
        /// Gradients become a level of detail. Filtering is then not anisotropic.
        const GRADIENTS = 1 << 3;
        /// The same, for cubes alone.
        const CUBE_GRADIENTS = 1 << 4;
        /// `image.lod` is computed from derivatives and the sampler's fields.
        const LOD_QUERIES = 1 << 5;
        /// The offset of a fetch, a read or a write is added to its coordinate.
        const FETCH_OFFSETS = 1 << 6;
        /// The offset of a sample is added to its coordinate, in texels of each level that it reads.
        const SAMPLE_OFFSETS = 1 << 7;
        /// The offsets of a gather are added to its coordinate.
        const GATHER_OFFSETS = 1 << 8;
        /// A gather with four offsets becomes four gathers with one each.
        const FOUR_OFFSETS = 1 << 9;
        /// The shader rounds a layer to a whole number.
        const ROUND_LAYERS = 1 << 10;
        /// The shader clamps a layer to those that the image has.
        const CLAMP_LAYERS = 1 << 11;
        /// Cubes become 2D arrays of their faces, which Vulkan does not filter across.
        const CUBE_FACES = 1 << 12;
        /// Only the first level is asked for its size.
        const SIZE_LEVELS = 1 << 13;
        /// Sizes and counts of levels and samples come from the [descriptor](TextureLowering::with_descriptors).
        const QUERIES = 1 << 14;
        /// The shader compares depths.
        const DEPTH_COMPARE = 1 << 15;
    }
}

type Policy = dyn Fn(&Module, Inst, TextureFeatures) -> TextureFeatures + Send + Sync;
type Descriptors = dyn Fn(&mut Builder<'_>, DescriptorRequest) -> Result<Value, Error> + Send + Sync;

/// What a target's texture unit lacks. The default lacks nothing.
///
/// It parses from a list of features, missing formats, and [fields](DescriptorField) that all descriptors share:
///
/// ```
/// let lowering: tepui_lower::TextureLowering = "projection,gradients,Rgb10A2,lod-bias=0".parse()?;
/// assert_eq!(lowering.missing_formats, [tepui_ir::ImageFormat::Rgb10A2]);
/// # Ok::<(), tepui_ir::Error>(())
/// ```
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct TextureLowering {
    /// The operations that [`lower_textures`](crate::lower_textures) rewrites.
    pub features: TextureFeatures,
    /// The storage formats that [`lower_image_formats`](crate::lower_image_formats) packs in the shader.
    pub missing_formats: Vec<ImageFormat>,
    /// Asks for [`split_combined_samplers`](crate::split_combined_samplers), with what it adds to each sampler's set and
    /// binding.
    pub split_samplers: Option<Binding>,
    policy: Option<Arc<Policy>>,
    pub(super) descriptors: Option<Arc<Descriptors>>,
}

impl TextureLowering {
    /// Lets the driver change the features for each image instruction, for hardware that lacks gradients only in 3D, say.
    ///
    /// [`CUBE_FACES`](TextureFeatures::CUBE_FACES) changes types, so it stays as it is for the whole module.
    #[must_use]
    pub fn with_policy(
        self,
        policy: impl Fn(&Module, Inst, TextureFeatures) -> TextureFeatures + Send + Sync + 'static,
    ) -> Self {
        Self { policy: Some(Arc::new(policy)), ..self }
    }

    /// Lets the driver build a field of a descriptor: a constant if the pipeline fixes it, and otherwise code that reads it.
    #[must_use]
    pub fn with_descriptors(
        self,
        build: impl Fn(&mut Builder<'_>, DescriptorRequest) -> Result<Value, Error> + Send + Sync + 'static,
    ) -> Self {
        Self { descriptors: Some(Arc::new(build)), ..self }
    }

    /// Whether [`lower_textures`](crate::lower_textures) may have anything to do.
    pub fn rewrites_operations(&self) -> bool {
        !self.features.is_empty() || self.policy.is_some()
    }

    pub(super) fn features_for(&self, module: &Module, inst: Inst) -> TextureFeatures {
        let chosen = self.policy.as_ref().map_or(self.features, |policy| policy(module, inst, self.features));
        (chosen - TextureFeatures::CUBE_FACES) | (self.features & TextureFeatures::CUBE_FACES)
    }
}

impl From<TextureFeatures> for TextureLowering {
    fn from(features: TextureFeatures) -> Self {
        Self { features, ..Self::default() }
    }
}

impl fmt::Debug for TextureLowering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextureLowering")
            .field("features", &self.features)
            .field("missing_formats", &self.missing_formats)
            .field("split_samplers", &self.split_samplers)
            .finish_non_exhaustive()
    }
}

impl TextureFeatures {
    /// Each feature, with the name that it parses from.
    pub fn names() -> impl Iterator<Item = (String, Self)> {
        Self::all().iter_names().map(|(name, feature)| (name.to_lowercase().replace('_', "-"), feature))
    }
}

impl FromStr for TextureLowering {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self, Error> {
        let (mut lowering, mut fields) = (Self::default(), Vec::new());
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            if let Some((name, value)) = item.split_once('=') {
                fields.push(parse_field(name, value)?);
            } else if let Some(format) = ImageFormat::from_name(item).filter(|it| it.layout().is_some()) {
                lowering.missing_formats.push(format);
            } else if let Some((_, feature)) = TextureFeatures::names().find(|row| row.0 == item) {
                lowering.features |= feature;
            } else {
                let names = TextureFeatures::names().map(|row| row.0).collect::<Vec<_>>().join(", ");
                return Err(Error::invalid(format!(
                    "`{item}` is no format, such as Rgba8, and none of {names}"
                )));
            }
        }
        Ok(lowering.with_descriptors(move |b, request| {
            let given = fields.iter().rfind(|&&(field, _)| field == request.field);
            let &(field, bits) = given.ok_or_else(|| request.field.missing())?;
            let ty = field.ty(b.types_mut());
            Ok(b.const_bits(ty, bits.into()))
        }))
    }
}

/// A field of a sampler, and the bits of its value.
fn parse_field(name: &str, value: &str) -> Result<(DescriptorField, u32), Error> {
    let Some(field) = DescriptorField::OF_SAMPLING.into_iter().find(|field| field.name() == name) else {
        let names = DescriptorField::OF_SAMPLING.map(DescriptorField::name).join(", ");
        return Err(Error::invalid(format!("no field is named `{name}`; there are {names}")));
    };
    let (bits, expected) = match field.scalar() {
        Type::BOOL => {
            (["no", "yes"].iter().position(|&word| word == value).map(|bit| bit as u32), "yes or no")
        }
        Type::F32 => (value.parse().ok().filter(|it: &f32| it.is_finite()).map(f32::to_bits), "a number"),
        _ => (CompareOp::from_name(value).map(|op| op as u32), "a comparison such as less_or_equal"),
    };
    Ok((field, bits.ok_or_else(|| Error::invalid(format!("`{name}` takes {expected}, not `{value}`")))?))
}
