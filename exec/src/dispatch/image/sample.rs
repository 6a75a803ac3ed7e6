//! Sampling and gathering. With one level and one filter, biases, levels and gradients change nothing.

use tepui_ir::{Dimension, ImageOp};

use super::view::{ImageView, Texel, integers};
use crate::dispatch::device::DeviceHost;
use crate::error::Fault;
use crate::job::Sampler;
use crate::machine::state::ThreadState;
use crate::program::pointer;
use crate::program::step::Span;
use crate::texel::{Component, decode_float};

/// Where to sample.
struct SamplePoint {
    /// In texels along each axis.
    at: [f64; 3],
    layer: i64,
    /// The depth to compare with.
    reference: Option<f64>,
}

pub(super) fn sample(
    device: &DeviceHost<'_>,
    state: &ThreadState,
    view: &ImageView<'_>,
    op: tepui_ir::Image,
    shift: [i64; 3],
) -> Result<Texel, Fault> {
    let operands = &state.request(device.program).operands;
    let handle = state.cells(operands[0])[1].defined();
    let sampler = handle.and_then(|handle| device.program.objects.get(pointer::object_of(handle)));
    let (Some(sampler), Some(point)) =
        (sampler.map(|object| object.sampler), point(state, view, op, operands))
    else {
        return Ok([None; 4]);
    };
    // The texel at a corner of the cell that holds `at`; bit `n` of `corner` steps along axis `n`.
    let fetch = |at: [f64; 3], corner: usize| {
        let index =
            |axis: usize| (at[axis].floor() as i64).saturating_add(shift[axis] + (corner >> axis & 1) as i64);
        let texel = view.read(device, view.wrapped([0, 1, 2].map(index), point.layer, sampler));
        match (point.reference, texel[0]) {
            (Some(reference), Some(Component::Float(depth))) => {
                [Some(Component::Float((reference <= depth).into())); 4]
            }
            _ => texel,
        }
    };
    let centred = point.at.map(|at| at - 0.5);
    if op.op == ImageOp::Gather {
        let component = if op.compare { 0 } else { integers(state, operands[2])?[0] as usize };
        return Ok([2, 3, 1, 0].map(|corner| fetch(centred, corner).get(component).copied().flatten()));
    }
    if !sampler.linear || view.format.is_integer() {
        return Ok(fetch(point.at, 0));
    }
    let mut sum = [Some(0.0); 4];
    for corner in 0..1 << view.axes() {
        let share = |axis: usize| {
            let fraction = centred[axis] - centred[axis].floor();
            if corner >> axis & 1 == 1 { fraction } else { 1.0 - fraction }
        };
        let weight: f64 = (0..view.axes()).map(share).product();
        for (sum, component) in sum.iter_mut().zip(fetch(centred, corner)) {
            *sum = match (*sum, component) {
                (Some(sum), Some(Component::Float(value))) => Some(sum + weight * value),
                _ => None,
            };
        }
    }
    Ok(sum.map(|sum| sum.map(Component::Float)))
}

/// `None` if the coordinate is undefined or not finite.
fn point(
    state: &ThreadState,
    view: &ImageView<'_>,
    op: tepui_ir::Image,
    operands: &[Span],
) -> Option<SamplePoint> {
    let float =
        |span: Span, index: usize| Some(decode_float(state.cells(span).get(index)?.defined()?, span.bits));
    let is_cube = view.ty.dimension == Dimension::Cube;
    let count = if is_cube { 3 } else { view.axes() };
    let divisor = if op.project { float(operands[1], count)? } else { 1.0 };
    let mut at = [0.0; 3];
    for (axis, at) in at.iter_mut().enumerate().take(count) {
        *at = Some(float(operands[1], axis)? / divisor).filter(|at| at.is_finite())?;
    }
    let (face, faces) = if is_cube { (project_onto_cube(&mut at), 6) } else { (0, 1) };
    let layers = view.size.get(view.axes()).map_or(1, |&count| (count / faces).max(1));
    let layer = if view.ty.arrayed { float(operands[1], count)?.round_ties_even() as i64 } else { 0 };
    let scale = |axis: usize| if view.ty.dimension == Dimension::Rect { 1.0 } else { view.size[axis].into() };
    Some(SamplePoint {
        at: [0, 1, 2].map(|axis| at[axis] * scale(axis)),
        layer: layer.clamp(0, i64::from(layers) - 1) * i64::from(faces) + face,
        reference: if op.compare { Some(float(operands[2], 0)? / divisor) } else { None },
    })
}

/// Turns a direction into a place on the face that it points at, and gives that face.
fn project_onto_cube(at: &mut [f64; 3]) -> i64 {
    let [x, y, z] = *at;
    let (axis, major, s, t) = if z.abs() >= x.abs().max(y.abs()) {
        (2, z, x * z.signum(), -y)
    } else if y.abs() >= x.abs() {
        (1, y, x, z * y.signum())
    } else {
        (0, x, -z * x.signum(), -y)
    };
    *at = [s, t, 0.0].map(|along| 0.5 * along / major.abs() + 0.5);
    2 * axis + i64::from(major < 0.0)
}

impl ImageView<'_> {
    /// The offset of the texel that the sampler takes for `at`. A cube's faces are not joined at their edges.
    fn wrapped(&self, at: [i64; 3], layer: i64, sampler: Sampler) -> usize {
        let inside = |axis: usize| {
            let count = i64::from(self.size[axis]);
            match axis.cmp(&self.axes()) {
                std::cmp::Ordering::Less if sampler.repeat && self.ty.dimension != Dimension::Cube => {
                    at[axis].rem_euclid(count)
                }
                std::cmp::Ordering::Less => at[axis].clamp(0, count - 1),
                std::cmp::Ordering::Equal => layer.min(count - 1),
                std::cmp::Ordering::Greater => 0,
            }
        };
        self.offset([0, 1, 2].map(inside)).expect("each index is within its axis")
    }
}
