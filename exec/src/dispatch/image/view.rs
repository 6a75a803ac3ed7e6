//! Finds the texels of an image in its buffer, and reads and writes them.

use tepui_ir::{Dimension, ImageType};

use crate::dispatch::device::DeviceHost;
use crate::error::{Fault, FindingKind};
use crate::machine::state::ThreadState;
use crate::memory::{ByteRange, Cell, Memory, low_bits};
use crate::program::step::Span;
use crate::program::{Program, pointer};
use crate::texel::{Component, Format, decode_float};

/// The components of a texel. An undefined one is `None`.
pub(super) type Texel = [Option<Component>; 4];

/// A job's image, as an instruction sees it.
pub(super) struct ImageView<'a> {
    name: &'a str,
    memory: Memory,
    pub(super) size: [u32; 3],
    pub(super) format: Format,
    pub(super) ty: ImageType,
}

impl<'a> ImageView<'a> {
    /// The image that is the first operand of the invocation's request, or that this points to.
    pub(super) fn new(program: &'a Program<'_>, state: &ThreadState) -> Result<Self, Fault> {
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
    pub(super) fn axes(&self) -> usize {
        match self.ty.dimension {
            Dimension::D1 | Dimension::Buffer => 1,
            Dimension::D3 => 3,
            _ => 2,
        }
    }

    /// The offset of a texel's first byte, if the image has that texel.
    pub(super) fn offset(&self, at: [i64; 3]) -> Option<usize> {
        let index = at.iter().zip(self.size).rev().try_fold(0, |outer, (&index, count)| {
            (0..count.into()).contains(&index).then(|| outer * count as usize + index as usize)
        });
        index.map(|index| index * self.format.size())
    }

    /// The pieces, of up to 8 bytes, of the texel at an offset. Each comes with its first bit.
    fn pieces(&self, offset: usize) -> impl Iterator<Item = (ByteRange, usize)> {
        let (memory, size) = (self.memory, self.format.size());
        (0..size)
            .step_by(8)
            .map(move |at| (ByteRange { memory, offset: offset + at, size: size.min(8) as u8 }, 8 * at))
    }

    pub(super) fn read(&self, device: &DeviceHost<'_>, offset: usize) -> Texel {
        let (mut bits, mut undefined) = (0u128, 0u128);
        for (range, shift) in self.pieces(offset) {
            let cell = device.load(range);
            bits |= u128::from(cell.bits) << shift;
            undefined |= u128::from(cell.undefined) << shift;
        }
        std::array::from_fn(|index| {
            let (shift, width) = self.format.field(index);
            let field = |bits: u128| (bits >> shift) as u64 & low_bits(width);
            (field(undefined) == 0).then(|| self.format.decode(index, field(bits)))
        })
    }

    pub(super) fn write(&self, device: &mut DeviceHost<'_>, state: &ThreadState, offset: usize, value: Span) {
        let (mut bits, mut undefined) = (0u128, 0u128);
        for index in 0..4 {
            let (shift, width) = self.format.field(index);
            match state.cells(value).get(index).and_then(|cell| cell.defined()) {
                Some(word) => {
                    let component = match self.format.is_integer() {
                        true => Component::Integer(word),
                        false => Component::Float(decode_float(word, value.bits)),
                    };
                    bits |= u128::from(self.format.encode(index, component)) << shift;
                }
                None => undefined |= u128::from(low_bits(width)) << shift,
            }
        }
        for (range, shift) in self.pieces(offset) {
            let cell = Cell { bits: (bits >> shift) as u64, undefined: (undefined >> shift) as u64 };
            device.store(state.next, range, cell);
        }
    }

    /// The texel at an integer coordinate, plus `shift`. In an input attachment it is relative to the fragment.
    pub(super) fn texel_at(
        &self,
        state: &ThreadState,
        coordinate: Span,
        shift: [i64; 3],
    ) -> Result<[i64; 3], Fault> {
        let count =
            (self.axes() + usize::from(self.ty.arrayed || self.ty.dimension == Dimension::Cube)).min(3);
        let at = integers(state, Span { len: coordinate.len.min(count), ..coordinate })?;
        let [x, y] = if self.ty.dimension == Dimension::Subpass { state.id.pixel() } else { [0; 2] };
        Ok([0, 1, 2].map(|axis| at[axis].saturating_add(shift[axis]).saturating_add([x, y, 0][axis].into())))
    }

    pub(super) fn outside(&self, at: [i64; 3]) -> String {
        format!(
            "texel {at:?} is outside image `{}`, whose size is {:?}, with one level and sample",
            self.name, self.size
        )
    }
}

/// Up to three signed integers that pick a texel.
pub(super) fn integers(state: &ThreadState, span: Span) -> Result<[i64; 3], Fault> {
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
