//! The intrinsics of kernels that one work-item runs alone: copies of bytes, questions about pointers and images, and
//! `printf`.

use tepui_ir::{Argument, IntrinsicData, Modes, TexelEncoding, TexelLayout};

use super::device::DeviceHost;
use crate::error::{Fault, FindingKind};
use crate::machine::state::ThreadState;
use crate::memory::{Bytes, Cell, Memory};
use crate::program::pointer;
use crate::program::step::Span;

/// The number of `printf` in `OpenCL.std`.
const PRINTF: u32 = 184;
/// How many bytes of a copy count as one step, so that the step limit bounds the time.
const BYTES_PER_STEP: u64 = 64;

/// Runs the intrinsic, and gives the steps that it took. `None` if it is not one of these.
pub(super) fn execute(
    device: &mut DeviceHost<'_>,
    state: &mut ThreadState,
    row: &IntrinsicData,
) -> Result<Option<u64>, Fault> {
    let (program, mut steps) = (device.program, 0);
    let request = state.request(program);
    // A module may declare anything under a known name.
    if request.operands.iter().any(|span| span.len == 0) {
        return Ok(None);
    }
    let first = |state: &ThreadState, span: Span| state.cells(span)[0];
    let number = match (&*row.name, &request.operands[..]) {
        ("spv.CopyMemorySized", &[target, source, size]) => {
            let size = count(first(state, size))?;
            copy(device, state, first(state, target), first(state, source), size, true)?;
            steps = size / BYTES_PER_STEP;
            0
        }
        // The first work-item to arrive could do it all, but each does, since none can tell that it is the first.
        ("spv.GroupAsyncCopy", &[_scope, target, source, elements, stride, _event]) => {
            let (module, inst) = (program.module, program.origins[state.next].0);
            let Some(to) = module.pointer_of(module.operand(inst, 1)) else { return Ok(None) };
            let size = i64::from(tepui_ir::CLayouts::default().of(module.types(), to.pointee)?.size).max(1);
            let stride = size.saturating_mul(count(first(state, stride))? as i64);
            let strides = if to.modes == Modes::SHARED { [size, stride] } else { [stride, size] };
            steps = count(first(state, elements))?;
            for index in 0..steps.min(1 << 32) as i64 {
                let at = |end, stride: i64| pointer::moved(first(state, end), index.saturating_mul(stride));
                let ends = (at(target, strides[0]), at(source, strides[1]));
                // To the race detector, the work-items share the elements out.
                let is_own =
                    index % i64::from(program.group_size()) == i64::from(program.local_index(state.id));
                copy(device, state, ends.0, ends.1, size as u64, is_own)?;
            }
            0
        }
        ("spv.GenericCastToPtrExplicit", &[generic]) => {
            let (module, generic) = (program.module, first(state, generic));
            let wanted = module.results(program.origins[state.next].0).first().map(|&it| module.modes_of(it));
            if Some(mode_at(device, generic)?) == wanted { generic.bits } else { 0 }
        }
        ("spv.GenericPtrMemSemantics", &[generic]) => match mode_at(device, first(state, generic))? {
            Modes::GLOBAL => tepui_ir::Semantics::CROSS_WORKGROUP.bits().into(),
            Modes::SHARED => tepui_ir::Semantics::SHARED.bits().into(),
            _ => 0,
        },
        ("spv.ImageQueryOrder", &[image]) => channel_order(format_of(device, first(state, image))?),
        ("spv.ImageQueryFormat", &[image]) => channel_type(format_of(device, first(state, image))?)?,
        ("ext.OpenCL.std", [_, ..]) if row.arguments.first() == Some(&Argument::Literal(PRINTF)) => {
            let printed = super::printf::printf(device, state)?;
            steps = printed.unwrap_or(0) as u64 / BYTES_PER_STEP;
            if printed.is_some() { 0 } else { u64::MAX }
        }
        _ => return Ok(None),
    };
    for &result in request.results.iter().filter(|span| span.len == 1) {
        state.registers[result.start] =
            Cell::of(number, if result.bits == 0 { u64::MAX } else { result.mask(0) }, true);
    }
    Ok(Some(steps))
}

fn count(cell: Cell) -> Result<u64, Fault> {
    cell.defined()
        .ok_or_else(|| Fault::new(FindingKind::UndefinedAddress, "the size depends on an undefined value"))
}

pub(super) fn bytes_of<'a>(
    device: &'a mut DeviceHost<'_>,
    state: &'a mut ThreadState,
    memory: Memory,
) -> &'a mut Bytes {
    match memory {
        Memory::Buffer(index) => &mut device.buffers[index],
        Memory::Shared => &mut device.shared,
        _ => &mut state.private,
    }
}

/// Undefined bytes, such as padding, are copied as they are, with no warning.
fn copy(
    device: &mut DeviceHost<'_>,
    state: &mut ThreadState,
    target: Cell,
    source: Cell,
    size: u64,
    is_watched: bool,
) -> Result<(), Fault> {
    if size == 0 {
        return Ok(());
    }
    let ((to, at), (from, start)) =
        (device.program.bounded(target, size)?, device.program.bounded(source, size)?);
    device.program.check_writable(to)?;
    let (size, mut held) = (size as usize, Bytes::default());
    if is_watched {
        device.watch(state, from, start..start + size, false);
        device.watch(state, to, at..at + size, true);
    }
    held.grow(size);
    held.copy(0, bytes_of(device, state, from), start..start + size);
    bytes_of(device, state, to).copy(at, &held, 0..size);
    Ok(())
}

/// The mode that a generic pointer points into, or none if it is null.
fn mode_at(device: &DeviceHost<'_>, generic: Cell) -> Result<Modes, Fault> {
    if generic == Cell::ZERO {
        return Ok(Modes::empty());
    }
    Ok(match device.program.target(generic)?.1 {
        Memory::Private => Modes::FUNCTION,
        Memory::Shared => Modes::SHARED,
        _ => Modes::GLOBAL,
    })
}

fn format_of(device: &DeviceHost<'_>, image: Cell) -> Result<TexelLayout, Fault> {
    let (object, memory, _) = device.program.target(image)?;
    let buffer =
        if let Memory::Buffer(index) = memory { device.program.job.buffers.get(index) } else { None };
    let format = buffer.and_then(|buffer| buffer.image?.format.layout());
    format.ok_or_else(|| {
        Fault::new(FindingKind::Unbound, format!("the job does not make {} an image", object.name))
    })
}

/// SPIR-V's `ImageChannelOrder`: `R`, `RG`, `RGB` or `RGBA`.
fn channel_order(format: TexelLayout) -> u64 {
    [0, 0, 2, 4, 5][format.widths.iter().filter(|&&width| width != 0).count()]
}

/// SPIR-V's `ImageChannelDataType`.
fn channel_type(format: TexelLayout) -> Result<u64, Fault> {
    let (first, widths): (u64, &[u32]) = match format.encoding {
        TexelEncoding::Snorm => (0, &[8, 16]),
        TexelEncoding::Unorm => (2, &[8, 16]),
        TexelEncoding::Signed => (7, &[8, 16, 32]),
        TexelEncoding::Unsigned => (10, &[8, 16, 32]),
        TexelEncoding::Float => (13, &[16, 32]),
    };
    let index = widths.iter().position(|&width| width == format.widths[0]);
    index
        .map(|index| first + index as u64)
        .ok_or_else(|| Fault::unsupported("an image format that OpenCL lacks"))
}
