//! Finds the texels of an image in its buffer, and reads and writes them.

use tepui_ir::{Dimension, ImageOp, ImageOperands, ImageType, ImageUsage, Inst, Module, Op};
use tepui_ir::{TexelEncoding, TexelLayout, Type, TypeKind};

use crate::dispatch::device::DeviceHost;
use crate::error::{Fault, FindingKind};
use crate::job::Image;
use crate::machine::state::ThreadState;
use crate::memory::{ByteRange, Cell, Memory, low_bits};
use crate::program::step::Span;
use crate::program::{Program, pointer};
use crate::texel::{Component, decode, decode_float, encode};

/// The components of a texel. An undefined one is `None`.
pub(crate) type Texel = [Option<Component>; 4];

/// A job's image, as an instruction sees it.
pub(crate) struct ImageView<'a> {
    name: &'a str,
    memory: Memory,
    image: Image,
    pub(super) format: TexelLayout,
    pub(super) ty: ImageType,
}

impl<'a> ImageView<'a> {
    /// The image that is the first operand of the invocation's request, or that this points to.
    pub(super) fn new(program: &'a Program<'_>, state: &ThreadState) -> Result<Self, Fault> {
        let (module, types) = (program.module, program.module.types());
        let inst = program.origins[state.next].0;
        let operand = module.operand(inst, 0);
        let ty = module.pointer_of(operand).map_or(module.type_of(operand), |pointer| pointer.pointee);
        let ty = types.as_image(ty).expect("the operand is an image in a valid module");
        if ty.dimension == Dimension::Tile {
            return Err(Fault::unsupported("reading a tile image"));
        }
        let (object, memory, _) = program.target(state.cells(state.request(program).operands[0])[0])?;
        let buffer = if let Memory::Buffer(index) = memory { program.job.buffers.get(index) } else { None };
        let described =
            buffer.and_then(|buffer| Some((buffer, buffer.image?, buffer.image?.format.layout()?)));
        let Some((buffer, image, format)) = described else {
            return Err(Fault::new(
                FindingKind::Unbound,
                format!("the job does not make {} an image", object.name),
            ));
        };
        // Vulkan lets a storage image be viewed in any format of its size. A shader that packs texels itself needs that.
        let is_raw_view = |declared: &TexelLayout| {
            ty.usage != ImageUsage::Sampled
                && declared.encoding == TexelEncoding::Unsigned
                && declared.size() == format.size()
        };
        let format = ty.format.layout().filter(is_raw_view).unwrap_or(format);
        let view = Self { name: &buffer.name, memory, image, format, ty };
        let (size, has_layers_in_size) =
            (view.size(0), image.size[view.axes()..].iter().any(|&count| count > 1));
        let texel = if ty.texel == Type::VOID { accessed_texel(module, inst) } else { ty.texel };
        let misfit = if texel != Type::VOID && format.is_integer() != types.is_int(texel) {
            format!("has the format {}, which does not give {}", image.format, types.display(texel))
        } else if has_layers_in_size && (image.levels > 1 || image.layers > 1) {
            format!("has more axes in its `size` than a {} image; count its layers in `layers`", ty.dimension)
        } else if ty.dimension == Dimension::D3 && image.layers > 1 {
            "has layers, which a d3 image cannot".into()
        } else if ty.dimension == Dimension::Cube && (size[0] != size[1] || size[2] % 6 != 0) {
            "is no cube, which has six square layers".into()
        } else {
            return Ok(view);
        };
        Err(Fault::new(FindingKind::Unbound, format!("image `{}` {misfit}", buffer.name)))
    }

    /// Warns of a format that the access can be run on, but that leaves its texels undefined on a device.
    pub(super) fn check_format(&self, device: &mut DeviceHost<'_>, state: &ThreadState, op: tepui_ir::Image) {
        if !accesses_texels(op.op) {
            return;
        }
        let (name, given, declared) = (self.name, self.image.format, self.ty.format);
        let is_signed = match device.program.module.types().kind(self.ty.texel) {
            _ if op.options.contains(ImageOperands::SIGN_EXTEND) => Some(true),
            _ if op.options.contains(ImageOperands::ZERO_EXTEND) => Some(false),
            TypeKind::Int { signed, .. } => Some(signed),
            _ => None,
        };
        let misuse = match is_signed {
            _ if self.ty.usage != ImageUsage::Sampled
                && declared.layout().is_some_and(|it| it != self.format) =>
            {
                format!("declared as {declared}")
            }
            Some(true) if self.format.encoding == TexelEncoding::Unsigned => "accessed as signed".into(),
            Some(false) if self.format.encoding == TexelEncoding::Signed => "accessed as unsigned".into(),
            _ => return,
        };
        device.warn(state.next, FindingKind::FormatMismatch, || {
            format!("image `{name}` has the format {given}, but is {misuse}")
        });
    }

    /// How many axes it has, apart from layers and faces.
    pub(super) fn axes(&self) -> usize {
        self.ty.dimension.axes() as usize
    }

    pub(super) fn levels(&self) -> u32 {
        self.image.levels
    }

    /// The level with that number, if it has one.
    pub(super) fn level(&self, number: i64) -> Option<u32> {
        u32::try_from(number).ok().filter(|&level| level < self.levels())
    }

    /// The size of a level, with layers and faces on the axis after its own.
    pub(super) fn size(&self, level: u32) -> [u32; 3] {
        let mut size = self.image.size_at(level);
        if let Some(layers) = size.get_mut(self.axes()) {
            *layers = self.image.layers.max(*layers);
        }
        size
    }

    /// The texels of a level in one unit of a sampling coordinate.
    pub(super) fn scale(&self, level: u32) -> [f64; 3] {
        if self.ty.dimension == Dimension::Rect { [1.0; 3] } else { self.size(level).map(f64::from) }
    }

    /// The offset of a texel's first byte, if the level has that texel.
    pub(super) fn offset(&self, level: u32, at: [i64; 3]) -> Option<usize> {
        let index = at.iter().zip(self.size(level)).rev().try_fold(0, |outer, (&index, count)| {
            (0..count.into()).contains(&index).then(|| outer * count as usize + index as usize)
        });
        index.map(|index| (self.image.texels_before(level) + index) * self.format.size())
    }

    /// The pieces, of up to 8 bytes, of the texel at an offset. Each comes with its first bit.
    pub(crate) fn pieces(&self, offset: usize) -> impl Iterator<Item = (ByteRange, usize)> {
        let (memory, size) = (self.memory, self.format.size());
        (0..size)
            .step_by(8)
            .map(move |at| (ByteRange { memory, offset: offset + at, size: size.min(8) as u8 }, 8 * at))
    }

    /// Tells any race detector of an access to the texel at an offset.
    pub(super) fn watch(
        &self,
        device: &mut DeviceHost<'_>,
        state: &ThreadState,
        offset: usize,
        writes: bool,
    ) {
        device.watch(state, self.memory, offset..offset + self.format.size(), writes);
    }

    pub(super) fn read(&self, device: &DeviceHost<'_>, offset: usize) -> Texel {
        self.read_with(offset, |range| device.load(range))
    }

    /// Decodes a texel whose pieces `load` gives.
    pub(crate) fn read_with(&self, offset: usize, mut load: impl FnMut(ByteRange) -> Cell) -> Texel {
        let (mut bits, mut undefined) = (0u128, 0u128);
        for (range, shift) in self.pieces(offset) {
            let cell = load(range);
            bits |= u128::from(cell.bits) << shift;
            undefined |= u128::from(cell.undefined) << shift;
        }
        std::array::from_fn(|index| {
            let (shift, width) = self.format.field(index);
            let field = |bits: u128| (bits >> shift) as u64 & low_bits(width);
            (field(undefined) == 0).then(|| decode(self.format, index, field(bits)))
        })
    }

    pub(super) fn write(&self, device: &mut DeviceHost<'_>, state: &ThreadState, offset: usize, value: Span) {
        self.write_with(state, offset, value, |range, cell| device.store(state.next, range, cell));
    }

    /// Encodes a texel, and hands its pieces to `store`.
    pub(crate) fn write_with(
        &self,
        state: &ThreadState,
        offset: usize,
        value: Span,
        mut store: impl FnMut(ByteRange, Cell),
    ) {
        let (mut bits, mut undefined) = (0u128, 0u128);
        for index in 0..4 {
            let (shift, width) = self.format.field(index);
            match state.cells(value).get(index).and_then(|cell| cell.defined()) {
                Some(word) => {
                    let component = match self.format.is_integer() {
                        true => Component::Integer(word),
                        false => Component::Float(decode_float(word, value.bits)),
                    };
                    bits |= u128::from(encode(self.format, index, component)) << shift;
                }
                None => undefined |= u128::from(low_bits(width)) << shift,
            }
        }
        for (range, shift) in self.pieces(offset) {
            let cell = Cell { bits: (bits >> shift) as u64, undefined: (undefined >> shift) as u64 };
            store(range, cell);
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

    pub(super) fn outside(&self, level: i64, at: [i64; 3]) -> String {
        let (name, size, levels) = (self.name, self.size(0), self.levels());
        let levels = if levels == 1 { "one level".into() } else { format!("{levels} levels") };
        format!(
            "texel {at:?} of level {level} is outside image `{name}`, whose size is {size:?}, with {levels} and one sample"
        )
    }
}

fn accesses_texels(op: ImageOp) -> bool {
    matches!(op, ImageOp::Sample | ImageOp::Gather | ImageOp::Fetch | ImageOp::Read | ImageOp::Write)
}

/// The scalar that an instruction reads or writes, or `void` for a query. A kernel's image type does not give it.
fn accessed_texel(module: &Module, inst: Inst) -> Type {
    let value = match module.op(inst) {
        Op::Image(image) if image.op == ImageOp::Write => module.operand(inst, 2),
        Op::Image(image) if accesses_texels(image.op) => module.results(inst)[0],
        _ => return Type::VOID,
    };
    module.types().scalar(module.type_of(value))
}

/// The integers of whichever of these options the instruction has, or else zeros.
pub(super) fn option(
    program: &Program<'_>,
    state: &ThreadState,
    op: tepui_ir::Image,
    options: ImageOperands,
) -> Result<[i64; 3], Fault> {
    match options.iter().find_map(|option| op.operand_of(option)) {
        Some(index) => integers(state, state.request(program).operands[index]),
        None => Ok([0; 3]),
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
