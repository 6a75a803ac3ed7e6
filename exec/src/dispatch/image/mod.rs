//! Runs image operations. An image is one of the job's buffers, and has one sample.

mod cube;
mod filter;
mod sample;
mod view;

use tepui_ir::{Dimension, Image, ImageOp, ImageOperands};

use super::device::DeviceHost;
use crate::error::{Error, Fault, FindingKind};
use crate::machine::state::ThreadState;
use crate::memory::Cell;
use crate::program::{Program, pointer};
use crate::texel::{Component, encode_float};
use sample::{Gradients, Sampling};
use view::{ImageView, Texel, integers, option};

/// Runs an operation that needs no other invocation.
pub(crate) fn execute(device: &mut DeviceHost<'_>, state: &mut ThreadState, op: Image) -> Result<(), Fault> {
    let program = device.program;
    let (view, request) = (view_for(program, state, op)?, state.request(program));
    view.check_format(device, state, op);
    let texel = match op.op {
        ImageOp::Levels | ImageOp::Samples | ImageOp::Size | ImageOp::SizeAtLevel => {
            query(program, state, &view, op)
        }
        ImageOp::Sample | ImageOp::Gather | ImageOp::Lod => {
            Sampling { program, state, op }.run(device, &view, None)?
        }
        _ => {
            let (level, at, offset) = locate(program, state, &view, op)?;
            if let Some(offset) = offset {
                view.watch(device, state, offset, op.op == ImageOp::Write);
            }
            match (offset, op.op) {
                (_, ImageOp::Write) if state.is_helper => [None; 4],
                (Some(offset), ImageOp::Write) => {
                    view.write(device, state, offset, request.operands[2]);
                    [None; 4]
                }
                (Some(offset), _) => view.read(device, offset),
                // Vulkan allows it: a write is dropped, and a read is undefined.
                (None, _) => {
                    device.warn(state.next, FindingKind::OutOfBounds, || view.outside(level, at));
                    [None; 4]
                }
            }
        }
    };
    set_results(program, state, texel);
    Ok(())
}

/// Answers a query for the image's size, levels or samples.
pub(crate) fn query(program: &Program<'_>, state: &ThreadState, view: &ImageView<'_>, op: Image) -> Texel {
    let count = |count: u32| Some(Component::Integer(count.into()));
    match op.op {
        ImageOp::Levels => [count(view.levels()); 4],
        ImageOp::Samples => [count(1); 4],
        _ => {
            let operand = state.request(program).operands.get(1);
            let level = operand.map_or(Some(0), |&level| view.level(integers(state, level).ok()?[0]));
            let faces = if view.ty.dimension == Dimension::Cube { 6 } else { 1 };
            let size = level.map(|level| view.size(level));
            size.map_or([None; 4], |[width, height, depth]| [width, height, depth / faces, 0].map(count))
        }
    }
}

/// The level and the coordinate that a read, a write or a fetch names, and the texel's offset if there is one.
pub(crate) fn locate(
    program: &Program<'_>,
    state: &ThreadState,
    view: &ImageView<'_>,
    op: Image,
) -> Result<(i64, [i64; 3], Option<usize>), Fault> {
    let option = |options| option(program, state, op, options);
    let shift = option(ImageOperands::CONST_OFFSET | ImageOperands::OFFSET)?;
    let at = view.texel_at(state, state.request(program).operands[1], shift)?;
    let (level, sample) = (option(ImageOperands::LOD)?[0], option(ImageOperands::SAMPLE)?[0]);
    Ok((level, at, view.level(level).filter(|_| sample == 0).and_then(|level| view.offset(level, at))))
}

/// Runs an operation that takes derivatives, for the invocations that have converged at it. An inactive one is `None`.
pub(crate) fn execute_in_quads(
    device: &mut DeviceHost<'_>,
    lanes: &mut [Option<&mut ThreadState>],
    op: Image,
) -> Result<(), Error> {
    let program = device.program;
    for quad in lanes.chunks_mut(4) {
        let (mut views, mut coordinates) = ([const { None }; 4], [None; 4]);
        for (lane, state) in quad.iter().enumerate() {
            let Some(state) = state else { continue };
            let view = view_for(program, state, op).map_err(|fault| state.report(program, fault))?;
            (coordinates[lane], views[lane]) =
                (Sampling { program, state, op }.coordinate(&view), Some(view));
        }
        for (lane, (state, view)) in quad.iter_mut().zip(views).enumerate() {
            let (Some(state), Some(view)) = (state, view) else { continue };
            view.check_format(device, state, op);
            let texel = Sampling { program, state, op }.run(device, &view, differences(coordinates, lane));
            let texel = texel.map_err(|fault| state.report(program, fault))?;
            set_results(program, state, texel);
        }
    }
    Ok(())
}

/// The differences within a lane's own row and column, as `derivative.x` and `derivative.y` take them.
fn differences(quad: [Option<[f64; 3]>; 4], lane: usize) -> Option<Gradients> {
    let along = |step: usize| {
        let (from, to) = (quad[lane & !step]?, quad[lane | step]?);
        Some([0, 1, 2].map(|axis| to[axis] - from[axis]))
    };
    Some([along(1)?, along(2)?])
}

pub(crate) fn view_for<'a>(
    program: &'a Program<'_>,
    state: &ThreadState,
    op: Image,
) -> Result<ImageView<'a>, Fault> {
    if op.sparse { Err(Fault::unsupported("sparse residency")) } else { ImageView::new(program, state) }
}

pub(crate) fn set_results(program: &Program<'_>, state: &mut ThreadState, texel: Texel) {
    for &result in &state.request(program).results {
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
}

pub(crate) fn texel_pointer(program: &Program<'_>, state: &mut ThreadState) -> Result<(), Fault> {
    let (view, request) = (ImageView::new(program, state)?, state.request(program));
    let at = view.texel_at(state, request.operands[1], [0; 3])?;
    let is_first = !view.ty.multisampled || integers(state, request.operands[2])? == [0; 3];
    let offset = view.offset(0, at).filter(|_| is_first);
    let offset = offset.ok_or_else(|| Fault::new(FindingKind::OutOfBounds, view.outside(0, at)))?;
    state.registers[request.results[0].start] =
        pointer::moved(state.cells(request.operands[0])[0], offset as i64);
    Ok(())
}
