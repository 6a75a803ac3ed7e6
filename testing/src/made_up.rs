//! A job for a shader that comes with none.

use fastrand::Rng;
use tepui_exec::{Buffer, Descriptor, Error, Image, Job, Port, Program, Sampler};
use tepui_ir::{BuiltIn, Dimension, Extent, ImageFormat, ImageType, Mode, Module, Stage, Type, Types};

/// The elements that an array of no length gets.
const ELEMENTS: u32 = 64;

/// Fills every input, buffer and image with small positive numbers, which suit most indices, counts and divisors.
pub fn made_up_job(module: &Module) -> Result<Job, Error> {
    let types = module.types();
    let (mut job, mut filler) = (Job::default(), DataGenerator { types, rng: Rng::with_seed(1) });
    (job.invocations, job.step_limit) = (4, 20_000_000);
    for (_, data) in module.variables() {
        if data.mode == Mode::PushConstant {
            job.push_constants = filler.bytes(data.ty);
        }
        let Some(binding) = data.binding else { continue };
        let mut ty = data.ty;
        let mut count = 1;
        while let Some(element) = types.element(ty) {
            (count, ty) = (count * types.part_count(ty).unwrap_or(4), element);
        }
        for descriptor in (0..count).map(|element| Descriptor { binding, element }) {
            let mut sampler = Sampler::default();
            (sampler.linear, sampler.repeat) = (filler.rng.bool(), filler.rng.bool());
            job.samplers.insert(descriptor, sampler);
            let mut buffer = Buffer::new(descriptor.to_string(), Vec::new());
            buffer.descriptor = Some(descriptor);
            match types.as_image(ty) {
                Some(image) => filler.image(&mut buffer, image),
                None if data.mode == Mode::Uniform => continue,
                None => buffer.bytes = filler.bytes(ty),
            }
            if job.buffers.iter().all(|other| other.name != buffer.name) {
                job.buffers.push(buffer);
            }
        }
    }
    if module.entry_points()[0].stage != Stage::GLCompute {
        for (port, ty) in Program::inputs(module, &job)? {
            if port != Port::BuiltIn(BuiltIn::HelperInvocation) {
                job.inputs.insert(port, (0..job.invocations).flat_map(|_| filler.bytes(ty)).collect());
            }
        }
    }
    Ok(job)
}

struct DataGenerator<'a> {
    types: &'a Types,
    rng: Rng,
}

impl DataGenerator<'_> {
    fn bytes(&mut self, ty: Type) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.fill(&mut bytes, 0, ty);
        bytes
    }

    /// Parts that have no offset or stride follow one another.
    fn fill(&mut self, bytes: &mut Vec<u8>, at: usize, ty: Type) {
        let (types, fixed) = (self.types, |extent: Option<Extent>| Some(extent?.fixed()? as usize));
        if let Some(element) = types.element(ty) {
            for index in 0..types.part_count(ty).unwrap_or(ELEMENTS) as usize {
                let start = fixed(types.stride(ty)).map_or(bytes.len(), |stride| at + index * stride);
                self.fill(bytes, start, element);
            }
        } else if let Some(size) = types.scalar_size(ty) {
            let float = types.float_format(ty).and_then(|it| it.encode(f64::from(self.rng.u8(1..64)) / 64.0));
            let bits = float.unwrap_or_else(|| self.rng.u64(1..=2));
            let end = at + size as usize;
            bytes.resize(bytes.len().max(end), 0);
            bytes[at..end].copy_from_slice(&bits.to_le_bytes()[..size as usize]);
        }
        for member in types.members(ty) {
            self.fill(bytes, fixed(member.offset).map_or(bytes.len(), |offset| at + offset), member.ty);
        }
    }

    fn image(&mut self, buffer: &mut Buffer, ty: ImageType) {
        let size = match ty.dimension {
            Dimension::Cube => [4, 4, 6],
            Dimension::D1 | Dimension::Buffer => [4, if ty.arrayed { 4 } else { 1 }, 1],
            _ => [4, 4, if ty.arrayed || ty.dimension == Dimension::D3 { 4 } else { 1 }],
        };
        let (format, scalar, lanes) = match self.types.is_int(ty.texel) {
            true => (ImageFormat::R32ui, Type::U32, 1),
            false => (ImageFormat::Rgba32f, Type::F32, 4),
        };
        buffer.bytes = (0..lanes * size.iter().product::<u32>()).flat_map(|_| self.bytes(scalar)).collect();
        buffer.image = Some(Image::new(format, size));
    }
}
