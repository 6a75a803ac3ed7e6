//! Sampling, gathering and level queries, by the equations in the "Sampling" chapter of the Vulkan specification.
//!
//! Where those leave a choice, this takes the one that they prefer. It computes in `f64`, and is never anisotropic.

use tepui_ir::{Dimension, ExecutionModeKind, Image, ImageOp, ImageOperands};

use super::cube;
use super::filter::{Footprint, blend};
use super::view::{ImageView, Texel, integers, option};
use crate::dispatch::device::DeviceHost;
use crate::error::Fault;
use crate::job::Sampler;
use crate::machine::state::ThreadState;
use crate::program::step::Span;
use crate::program::{Program, pointer};
use crate::texel::{Component, decode_float};

/// The change of a coordinate from one pixel to the next, along x and along y.
pub(super) type Gradients = [[f64; 3]; 2];

/// The level of detail of a footprint that is a point. Vulkan lets a device choose this limit.
const LEAST_LOD: f64 = -63.0;

/// An invocation that waits at a sampling instruction.
pub(super) struct Sampling<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) state: &'a ThreadState,
    pub(super) op: Image,
}

impl Sampling<'_> {
    fn operand(&self, index: usize) -> Span {
        self.state.request(self.program).operands[index]
    }

    /// `None` if it is missing or undefined.
    fn float(&self, operand: usize, lane: usize) -> Option<f64> {
        let span = self.operand(operand);
        let (module, bits) = (self.program.module, self.state.cells(span).get(lane)?.defined()?);
        // A kernel may sample at integer coordinates.
        let is_integer = || {
            module
                .types()
                .is_int(module.type_of(module.operand(self.program.origins[self.state.next].0, operand)))
        };
        Some(if module.is_kernel() && is_integer() {
            f64::from(bits as i32)
        } else {
            decode_float(bits, span.bits)
        })
    }

    fn float_or(&self, option: ImageOperands, default: f64) -> Option<f64> {
        self.op.operand_of(option).map_or(Some(default), |operand| self.float(operand, 0))
    }

    /// The first lanes of an operand, one for each axis of a coordinate. `None` unless they are finite.
    fn vector(&self, view: &ImageView<'_>, operand: usize, divisor: f64) -> Option<[f64; 3]> {
        let mut vector = [0.0; 3];
        for (axis, lane) in vector.iter_mut().enumerate().take(view.ty.dimension.coordinates() as usize) {
            *lane = Some(self.float(operand, axis)? / divisor).filter(|lane| lane.is_finite())?;
        }
        Some(vector)
    }

    /// The lane that follows the coordinate: its layer, or what it is divided by.
    fn last_lane(&self, view: &ImageView<'_>) -> Option<f64> {
        self.float(1, view.ty.dimension.coordinates() as usize)
    }

    fn divisor(&self, view: &ImageView<'_>) -> Option<f64> {
        if self.op.project { self.last_lane(view) } else { Some(1.0) }
    }

    /// The coordinate or the direction, after any projection.
    pub(super) fn coordinate(&self, view: &ImageView<'_>) -> Option<[f64; 3]> {
        self.vector(view, 1, self.divisor(view)?)
    }

    /// Gives the result. `implicit` holds the differences across the quad, if the instruction takes them and they are defined.
    pub(super) fn run(
        &self,
        device: &DeviceHost<'_>,
        view: &ImageView<'_>,
        implicit: Option<Gradients>,
    ) -> Result<Texel, Fault> {
        let Some(footprint) = self.footprint(device, view) else { return Ok([None; 4]) };
        let offset =
            option(self.program, self.state, self.op, ImageOperands::CONST_OFFSET | ImageOperands::OFFSET)?;
        if self.op.op == ImageOp::Gather {
            return self.gather(&footprint, offset);
        }
        let sampler = footprint.sampler;
        let is_linear = |is_minified: bool| {
            sampler.linear_min.filter(|_| is_minified).unwrap_or(sampler.linear) && !view.format.is_integer()
        };
        // With one level and one filter nothing depends on the derivatives, so they need not be defined.
        let needs_lod =
            self.op.op == ImageOp::Lod || view.levels() > 1 || is_linear(true) != is_linear(false);
        if needs_lod && self.op.takes_derivatives() && has_square_quads(self.program) {
            return Err(Fault::unsupported("an implicit level in a workgroup with `DerivativeGroupQuads`"));
        }
        let lods = if needs_lod { self.lod(view, sampler, implicit) } else { Some([0.0; 2]) };
        let Some([unclamped, lod]) = lods else { return Ok([None; 4]) };
        let level = lod.clamp(0.0, (view.levels() - 1).into());
        let blends_levels = sampler.linear_mip && !view.format.is_integer();
        let level = if blends_levels { level } else { (level + 0.5).ceil() - 1.0 };
        if self.op.op == ImageOp::Lod {
            return Ok([level, unclamped, 0.0, 0.0].map(|lane| Some(Component::Float(lane))));
        }
        let filtered = |level: u32| match is_linear(lod > 0.0) {
            true => footprint.linear(level, offset),
            false => footprint.nearest(level, offset),
        };
        Ok(match (level as u32, level.fract()) {
            (level, 0.0) => filtered(level),
            (level, share) => blend([(1.0 - share, filtered(level)), (share, filtered(level + 1))]),
        })
    }

    /// `None` if the sampler or the coordinate is undefined.
    fn footprint<'a>(&self, device: &'a DeviceHost<'a>, view: &'a ImageView<'a>) -> Option<Footprint<'a>> {
        let handle = self.state.cells(self.operand(0))[1].defined()?;
        let sampler = self.program.objects.get(pointer::object_of(handle))?.sampler;
        let at = self.coordinate(view)?;
        let (at, face, faces) = match view.ty.dimension {
            Dimension::Cube if at == [0.0; 3] => return None,
            Dimension::Cube => (cube::coordinate(at), cube::face_of(at) as i64, 6),
            _ => (at, 0, 1),
        };
        let has_layer = view.ty.arrayed && self.op.op != ImageOp::Lod;
        let layer = if has_layer { self.last_lane(view)?.round_ties_even() as i64 } else { 0 };
        let layers = view.size(0).get(view.axes()).map_or(1, |&count| i64::from(count) / faces);
        let layer = layer.clamp(0, layers - 1) * faces + face;
        let reference = if self.op.compare { Some(self.float(2, 0)? / self.divisor(view)?) } else { None };
        Some(Footprint { device, view, sampler, at, layer, reference })
    }

    /// The level of detail, before and after it is clamped.
    fn lod(&self, view: &ImageView<'_>, sampler: Sampler, implicit: Option<Gradients>) -> Option<[f64; 2]> {
        let base = match self.op.operand_of(ImageOperands::GRAD) {
            Some(x) => self.lod_of(view, [self.vector(view, x, 1.0)?, self.vector(view, x + 1, 1.0)?])?,
            None if self.op.takes_derivatives() && self.program.entry.has_derivatives() => {
                self.lod_of(view, implicit?)?
            }
            None => self.float_or(ImageOperands::LOD, 0.0)?,
        };
        let biased = base + f64::from(sampler.lod_bias) + self.float_or(ImageOperands::BIAS, 0.0)?;
        let least = self.float_or(ImageOperands::MIN_LOD, 0.0)?.max(sampler.min_lod.into());
        let most = sampler.max_lod.map_or(f64::INFINITY, f64::from);
        (!biased.is_nan() && least <= most).then(|| [biased, biased.clamp(least, most)])
    }

    /// The logarithm of the longer gradient, in texels of the first level.
    fn lod_of(&self, view: &ImageView<'_>, mut gradients: Gradients) -> Option<f64> {
        if view.ty.dimension == Dimension::Cube {
            let direction = self.coordinate(view)?;
            gradients = gradients.map(|gradient| cube::gradient(direction, gradient));
        }
        let scale = view.scale(0);
        let [x, y] =
            gradients.map(|along| (0..3).map(|axis| (along[axis] * scale[axis]).powi(2)).sum::<f64>());
        Some((0.5 * x.max(y).log2()).max(LEAST_LOD))
    }

    fn gather(&self, footprint: &Footprint<'_>, offset: [i64; 3]) -> Result<Texel, Fault> {
        if self.op.options.intersects(ImageOperands::LOD | ImageOperands::BIAS) && footprint.view.levels() > 1
        {
            return Err(Fault::unsupported("gathering from a level other than the first"));
        }
        let component = if self.op.compare { 0 } else { integers(self.state, self.operand(2))?[0] as usize };
        let mut taps = [2, 3, 1, 0].map(|corner| (offset, corner));
        let four = [ImageOperands::CONST_OFFSETS, ImageOperands::OFFSETS];
        if let Some(operand) = four.into_iter().find_map(|option| self.op.operand_of(option)) {
            let (all, module) = (self.operand(operand), self.program.module);
            let ty = module.type_of(module.operand(self.program.origins[self.state.next].0, operand));
            let bits = module.types().bits(module.types().without_arrays(ty));
            if all.len != 8 || bits > 64 {
                return Err(Fault::unsupported("offsets that are not four pairs of integers"));
            }
            for (tap, start) in taps.iter_mut().zip(all.range().step_by(2)) {
                *tap = (integers(self.state, Span { start, len: 2, bits })?, 0);
            }
        }
        Ok(taps.map(|(offset, corner)| footprint.corner(0, offset, corner).get(component).copied().flatten()))
    }
}

/// Whether a quad is a square of a workgroup, and so is not four invocations in a row as it is here.
fn has_square_quads(program: &Program<'_>) -> bool {
    let is_square =
        program.entry.modes.iter().any(|mode| mode.kind == ExecutionModeKind::DerivativeGroupQuadsKHR);
    is_square && program.workgroup_size[0] != 2
}
