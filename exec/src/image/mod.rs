//! Images: a job's buffers, read as texels. Each has one level and one sample.

mod format;
mod sample;

use tepui_ir::{Dimension, ImageOp, ImageOperands, ImageType};

use crate::dispatch::World;
use crate::error::Fault;
use crate::machine::{Cell, Memory, Place, State, pointer};
use crate::program::{Program, Span, low_bits};
use crate::{FindingKind, Image};
use format::{Component, Format};

/// The components of a texel. An undefined one is `None`.
type Texel = [Option<Component>; 4];

/// Checks that an image takes `size` bytes. The error follows the image's name.
pub(crate) fn check_size(image: &Image, size: usize) -> Result<(), String> {
    let format =
        Format::of(image.format).ok_or_else(|| format!("cannot have the format {}", image.format))?;
    match image.size.iter().map(|&count| u128::from(count)).product::<u128>() * format.size() as u128 {
        0 => Err("has no texels".into()),
        needed if needed == size as u128 => Ok(()),
        needed => Err(format!("has {size} bytes, but its size and format need {needed}")),
    }
}

/// A job's image, as an instruction sees it.
struct View<'a> {
    name: &'a str,
    memory: Memory,
    size: [u32; 3],
    format: Format,
    ty: ImageType,
}

impl<'a> View<'a> {
    /// The image that is the first operand of the invocation's request, or that this points to.
    fn new(program: &'a Program<'_>, state: &State) -> Result<Self, Fault> {
        let (module, types) = (program.module, program.module.types());
        let operand = module.operand(program.origins[state.next].0, 0);
        let ty = module.pointer_of(operand).map_or(module.type_of(operand), |pointer| pointer.pointee);
        let ty = types.as_image(ty).expect("the operand is an image in a valid module");
        if ty.dimension == Dimension::Tile {
            return Err(Fault::unsupported("reading a tile image"));
        }
        let (object, memory, _) = program.target(state.cells(state.request(program).operands[0])[0])?;
        let buffer = if let Memory::Buffer(index) = memory { program.job.buffers.get(index) } else { None };
        let described =
            buffer.and_then(|buffer| Some((buffer, buffer.image?, Format::of(buffer.image?.format)?)));
        let Some((buffer, image, format)) = described else {
            return Err(Fault::new(
                FindingKind::Unbound,
                format!("the job does not make {} an image", object.name),
            ));
        };
        if format.is_integer() != types.is_int(ty.texel) {
            let (name, texel) = (&buffer.name, types.display(ty.texel));
            let cause =
                format!("image `{name}` has the format {}, which does not give {texel}", image.format);
            return Err(Fault::new(FindingKind::Unbound, cause));
        }
        Ok(Self { name: &buffer.name, memory, size: image.size, format, ty })
    }

    /// How many axes it has, apart from layers and faces.
    fn axes(&self) -> usize {
        match self.ty.dimension {
            Dimension::D1 | Dimension::Buffer => 1,
            Dimension::D3 => 3,
            _ => 2,
        }
    }

    /// The offset of a texel's first byte, if the image has that texel.
    fn offset(&self, at: [i64; 3]) -> Option<usize> {
        let index = at.iter().zip(self.size).rev().try_fold(0, |outer, (&index, count)| {
            (0..count.into()).contains(&index).then(|| outer * count as usize + index as usize)
        });
        index.map(|index| index * self.format.size())
    }

    /// The pieces, of up to 8 bytes, of the texel at an offset. Each comes with its first bit.
    fn pieces(&self, offset: usize) -> impl Iterator<Item = (Place, usize)> {
        let (memory, size) = (self.memory, self.format.size());
        (0..size)
            .step_by(8)
            .map(move |at| (Place { memory, offset: offset + at, size: size.min(8) as u8 }, 8 * at))
    }

    fn read(&self, world: &World<'_>, offset: usize) -> Texel {
        let (mut bits, mut undefined) = (0u128, 0u128);
        for (place, shift) in self.pieces(offset) {
            let cell = world.load(place);
            bits |= u128::from(cell.bits) << shift;
            undefined |= u128::from(cell.undefined) << shift;
        }
        std::array::from_fn(|index| {
            let (shift, width) = self.format.field(index);
            let field = |bits: u128| (bits >> shift) as u64 & low_bits(width);
            (field(undefined) == 0).then(|| self.format.decode(index, field(bits)))
        })
    }

    fn write(&self, world: &mut World<'_>, state: &State, offset: usize, value: Span) {
        let (mut bits, mut undefined) = (0u128, 0u128);
        for index in 0..4 {
            let (shift, width) = self.format.field(index);
            match state.cells(value).get(index).and_then(|cell| cell.defined()) {
                Some(word) => {
                    let component = match self.format.is_integer() {
                        true => Component::Integer(word),
                        false => Component::Float(format::decode_float(word, value.bits)),
                    };
                    bits |= u128::from(self.format.encode(index, component)) << shift;
                }
                None => undefined |= u128::from(low_bits(width)) << shift,
            }
        }
        for (place, shift) in self.pieces(offset) {
            world.store(
                state.next,
                place,
                Cell { bits: (bits >> shift) as u64, undefined: (undefined >> shift) as u64 },
            );
        }
    }

    /// The texel at an integer coordinate, plus `shift`. In an attachment that counts from the fragment.
    fn texel_at(&self, state: &State, coordinate: Span, shift: [i64; 3]) -> Result<[i64; 3], Fault> {
        let count =
            (self.axes() + usize::from(self.ty.arrayed || self.ty.dimension == Dimension::Cube)).min(3);
        let at = integers(state, Span { len: coordinate.len.min(count), ..coordinate })?;
        let [x, y] = if self.ty.dimension == Dimension::Subpass { state.id.pixel() } else { [0; 2] };
        Ok([0, 1, 2].map(|axis| at[axis].saturating_add(shift[axis]).saturating_add([x, y, 0][axis].into())))
    }

    fn outside(&self, at: [i64; 3]) -> String {
        format!(
            "texel {at:?} is outside image `{}`, whose size is {:?}, with one level and sample",
            self.name, self.size
        )
    }
}

/// Up to three signed integers that pick a texel.
fn integers(state: &State, span: Span) -> Result<[i64; 3], Fault> {
    let mut numbers = [0; 3];
    for (number, start) in numbers.iter_mut().zip(span.range().step_by(span.lane_len())) {
        let is_defined;
        (*number, is_defined) =
            pointer::signed(Span { start, len: span.lane_len(), ..span }, &state.registers);
        if !is_defined {
            return Err(Fault::new(FindingKind::UndefinedAddress, "the texel depends on an undefined value"));
        }
    }
    Ok(numbers)
}

pub(crate) fn execute(
    program: &Program<'_>,
    world: &mut World<'_>,
    state: &mut State,
    op: tepui_ir::Image,
) -> Result<(), Fault> {
    if op.sparse
        || op.op == ImageOp::Lod
        || op.options.intersects(ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS)
    {
        return Err(Fault::unsupported("sparse residency, level queries and gathers with four offsets"));
    }
    let (view, request) = (View::new(program, state)?, state.request(program));
    let option =
        |options: [ImageOperands; 2]| match options.into_iter().find_map(|option| op.operand_of(option)) {
            Some(index) => integers(state, request.operands[index]),
            None => Ok([0; 3]),
        };
    let shift = option([ImageOperands::CONST_OFFSET, ImageOperands::OFFSET])?;
    let count = |count: u32| Some(Component::Integer(count.into()));
    let texel = match op.op {
        ImageOp::Levels | ImageOp::Samples => [count(1); 4],
        ImageOp::Size | ImageOp::SizeAtLevel => {
            let [width, height, depth] = view.size;
            let faces = if view.ty.dimension == Dimension::Cube { 6 } else { 1 };
            let has_level = request.operands.get(1).is_none_or(|&level| state.cells(level)[0] == Cell::ZERO);
            [width, height, depth / faces, 0].map(|size| count(size).filter(|_| has_level))
        }
        ImageOp::Sample | ImageOp::Gather => sample::sample(program, world, state, &view, op, shift)?,
        _ => {
            let at = view.texel_at(state, request.operands[1], shift)?;
            let is_first = option([ImageOperands::LOD, ImageOperands::SAMPLE])? == [0; 3];
            match (view.offset(at).filter(|_| is_first), op.op) {
                (_, ImageOp::Write) if state.is_helper => [None; 4],
                (Some(offset), ImageOp::Write) => {
                    view.write(world, state, offset, request.operands[2]);
                    [None; 4]
                }
                (Some(offset), _) => view.read(world, offset),
                // Vulkan allows it: a write is dropped, and a read is undefined.
                (None, _) => {
                    world.warn(state.next, FindingKind::OutOfBounds, || view.outside(at));
                    [None; 4]
                }
            }
        }
    };
    for &result in &request.results {
        for (cell, component) in state.registers[result.range()].iter_mut().zip(texel) {
            *cell = match component {
                Some(Component::Integer(bits)) => Cell::of(bits, result.mask(0), true),
                Some(Component::Float(value)) => {
                    Cell::of(format::encode_float(value, result.bits), result.mask(0), true)
                }
                None => Cell::undefined(result.mask(0)),
            };
        }
    }
    Ok(())
}

pub(crate) fn texel_pointer(program: &Program<'_>, state: &mut State) -> Result<(), Fault> {
    let (view, request) = (View::new(program, state)?, state.request(program));
    let at = view.texel_at(state, request.operands[1], [0; 3])?;
    let is_first = !view.ty.multisampled || integers(state, request.operands[2])? == [0; 3];
    let offset = view.offset(at).filter(|_| is_first);
    let offset = offset.ok_or_else(|| Fault::new(FindingKind::OutOfBounds, view.outside(at)))?;
    state.registers[request.results[0].start] =
        pointer::moved(state.cells(request.operands[0])[0], offset as i64);
    Ok(())
}
