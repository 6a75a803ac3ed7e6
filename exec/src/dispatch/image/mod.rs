//! Runs image operations. An image is one of the job's buffers, and has one level and one sample.

mod sample;
mod view;

use tepui_ir::{Dimension, ImageOp, ImageOperands};

use super::device::DeviceHost;
use crate::error::{Fault, FindingKind};
use crate::machine::state::ThreadState;
use crate::memory::Cell;
use crate::program::{Program, pointer};
use crate::texel::{Component, encode_float};
use view::{ImageView, integers};

pub(crate) fn execute(
    device: &mut DeviceHost<'_>,
    state: &mut ThreadState,
    op: tepui_ir::Image,
) -> Result<(), Fault> {
    if op.sparse
        || op.op == ImageOp::Lod
        || op.options.intersects(ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS)
    {
        return Err(Fault::unsupported("sparse residency, level queries and gathers with four offsets"));
    }
    let (view, request) = (ImageView::new(device.program, state)?, state.request(device.program));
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
        ImageOp::Sample | ImageOp::Gather => sample::sample(device, state, &view, op, shift)?,
        _ => {
            let at = view.texel_at(state, request.operands[1], shift)?;
            let is_first = option([ImageOperands::LOD, ImageOperands::SAMPLE])? == [0; 3];
            match (view.offset(at).filter(|_| is_first), op.op) {
                (_, ImageOp::Write) if state.is_helper => [None; 4],
                (Some(offset), ImageOp::Write) => {
                    view.write(device, state, offset, request.operands[2]);
                    [None; 4]
                }
                (Some(offset), _) => view.read(device, offset),
                // Vulkan allows it: a write is dropped, and a read is undefined.
                (None, _) => {
                    device.warn(state.next, FindingKind::OutOfBounds, || view.outside(at));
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
                    Cell::of(encode_float(value, result.bits), result.mask(0), true)
                }
                None => Cell::undefined(result.mask(0)),
            };
        }
    }
    Ok(())
}

pub(crate) fn texel_pointer(program: &Program<'_>, state: &mut ThreadState) -> Result<(), Fault> {
    let (view, request) = (ImageView::new(program, state)?, state.request(program));
    let at = view.texel_at(state, request.operands[1], [0; 3])?;
    let is_first = !view.ty.multisampled || integers(state, request.operands[2])? == [0; 3];
    let offset = view.offset(at).filter(|_| is_first);
    let offset = offset.ok_or_else(|| Fault::new(FindingKind::OutOfBounds, view.outside(at)))?;
    state.registers[request.results[0].start] =
        pointer::moved(state.cells(request.operands[0])[0], offset as i64);
    Ok(())
}
