//! Storage images, in which each invocation has a texel of its own, and textures that nobody writes.

use tepui_exec::{Descriptor, Sampler};
use tepui_ir::{Atomic, AtomicOp, Builder, Dimension, Image, ImageFormat, ImageOp, ImageOperands, ImageType};
use tepui_ir::{
    ImageUsage, Mode, Op, Permission, Scope, Semantics, Type, TypeKind, Value, Variable, VariableData,
};

use super::declarations::{Declarer, INVOCATIONS};
use super::values::float;
use super::{Features, Generator};

/// Two arrays of two descriptors each.
#[derive(Clone, Copy)]
pub(super) struct Images {
    storage: Variable,
    textures: Variable,
}

impl Declarer<'_> {
    pub(super) fn images(&mut self) -> Option<Images> {
        self.features.contains(Features::IMAGES).then(|| {
            let mut storage =
                ImageType::new(Type::U32, Dimension::D2, ImageUsage::Storage(Permission::ReadWrite));
            storage.format = ImageFormat::R32ui;
            let texture = ImageType::new(Type::U32, Dimension::D2, ImageUsage::Sampled);
            let texture = self.module.types_mut().intern(TypeKind::Image(texture));
            let (storage, texture) = (TypeKind::Image(storage), TypeKind::SampledImage(texture));
            for element in 0..2 {
                self.job.samplers.insert(Descriptor::new(3, 1, element), Sampler::default());
            }
            Images {
                storage: self.image_pair("images", storage, 0),
                textures: self.image_pair("textures", texture, 1),
            }
        })
    }

    fn image_pair(&mut self, name: &str, kind: TypeKind, binding: u32) -> Variable {
        for element in 0..2 {
            let descriptor = Some(Descriptor::new(3, binding, element));
            let image = tepui_exec::Image::new(ImageFormat::R32ui, [INVOCATIONS, 1, 1]);
            self.buffer(&format!("{name}{element}"), 4 * INVOCATIONS, descriptor).image = Some(image);
        }
        let ty = self.module.types_mut().intern(kind);
        let pair = self.module.types_mut().array(ty, 2);
        self.module.add_variable(VariableData::new(name, Mode::Uniform, pair).bound_at(3, binding))
    }
}

impl Generator {
    /// Uses one handle twice, at times in different blocks.
    pub(super) fn image_accesses(&mut self, b: &mut Builder<'_>, images: Images) {
        let is_storage = self.one_in(2);
        let (pair, index) = (
            b.deref_var(if is_storage { images.storage } else { images.textures }),
            self.descriptor_index(b),
        );
        let pointer = b.deref_array(pair, index);
        let handle = b.load(pointer);
        let access = |this: &mut Self, b: &mut Builder<'_>| match is_storage {
            true => this.storage_access(b, pointer, handle),
            false => this.texture_access(b, handle),
        };
        access(self, b);
        let condition = self.condition(b);
        b.if_(condition, |b| self.nested(b, &[], access));
    }

    fn storage_access(&mut self, b: &mut Builder<'_>, pointer: Value, image: Value) {
        let (zero, texel) = (b.const_u32(0), b.types_mut().vector(Type::U32, 4));
        let (own, word) = (b.vector(&[self.scope.values[0], zero]), self.value(b, Type::U32));
        let value = match self.rng.u8(..3) {
            0 => {
                let data = b.splat(word, 4);
                b.inst(Op::Image(Image::new(ImageOp::Write)), &[image, own, data], &[]);
                return;
            }
            1 if self.has(Features::ATOMICS) => {
                let ty = b.types_mut().pointer(Mode::Image, Type::U32);
                let place = b.typed(Op::TexelPointer, &[pointer, own, zero], ty);
                b.atomic(Atomic::new(AtomicOp::IAdd, Scope::Device, Semantics::empty()), place, &[word])[0]
            }
            _ => {
                let texel = b.typed(Op::Image(Image::new(ImageOp::Read)), &[image, own], texel);
                b.extract(texel, 0)
            }
        };
        self.keep(b, value);
    }

    fn texture_access(&mut self, b: &mut Builder<'_>, texture: Value) {
        let (x, texel) = (self.below(b, INVOCATIONS), b.types_mut().vector(Type::U32, 4));
        let mut op = Image::new(if self.one_in(2) { ImageOp::Fetch } else { ImageOp::Sample });
        op.options = ImageOperands::LOD;
        let operands = if op.op == ImageOp::Fetch {
            let image = b.types().as_image(b.type_of(texture)).expect("it is a sampled image");
            let (image, zero) = (b.types_mut().intern(TypeKind::Image(image)), b.const_u32(0));
            // The offset leads back up to the image's only row.
            let (pair, one) = (b.types_mut().vector(Type::I32, 2), b.const_u32(1));
            let offset = [0, -1].map(|lane| b.const_int(Type::I32, lane));
            op.options |= ImageOperands::CONST_OFFSET;
            vec![
                b.typed(Op::ImageOf, &[texture], image),
                b.vector(&[x, one]),
                zero,
                b.const_composite(pair, &offset),
            ]
        } else {
            // The middle of a texel, so that no rounding picks another.
            let (x, half, width) = (b.utof(x, Type::F32), float(b, 0.5), float(b, INVOCATIONS.into()));
            let x = b.fadd(x, half);
            op.project = true;
            vec![texture, b.vector(&[x, half, width]), float(b, 0.0)]
        };
        let texel = b.typed(Op::Image(op), &operands, texel);
        let value = b.extract(texel, 0);
        self.keep(b, value);
    }
}
