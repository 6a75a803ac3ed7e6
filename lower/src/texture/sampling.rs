//! A sample, a gather or a level query whose operands have names, and the way to and from an instruction.

use tepui_ir::{
    Builder, Error, Flags, Image, ImageOp, ImageOperands as Options, Inst, Op, Type, Value, Values,
};

use super::Texture;

/// How a sample picks its level of detail.
#[derive(Clone)]
pub(super) enum Level {
    /// From the derivatives of its coordinate, or 0 in a stage that has none. A gather takes the first level.
    Implicit {
        bias: Option<Value>,
        has_derivatives: bool,
    },
    /// From the coordinate's change along x and along y, lane by lane.
    Gradients([Values; 2]),
    Explicit(Value),
}

/// Floats that the lowerings compute on are `f32` scalars.
#[derive(Clone)]
pub(super) struct Sampling<'a> {
    pub(super) op: ImageOp,
    pub(super) texture: Texture<'a>,
    /// One lane for each axis, or a cube's direction.
    pub(super) coordinate: Values,
    pub(super) layer: Option<Value>,
    /// What the coordinate and the reference are yet to be divided by.
    divisor: Option<Value>,
    /// The depth to compare with.
    pub(super) reference: Option<Value>,
    /// Which component a gather takes, unless it compares.
    pub(super) component: Option<Value>,
    pub(super) level: Level,
    pub(super) min_lod: Option<Value>,
    /// One of the four options that give offsets, and its operand.
    pub(super) offset: Option<(Options, Value)>,
    /// The options that take no operand.
    hints: Options,
    pub(super) flags: Flags,
    /// The type of a sparse read's residency code, which is its first result.
    pub(super) residency: Option<Type>,
    pub(super) result: Type,
}

const OFFSETS: Options =
    Options::CONST_OFFSET.union(Options::OFFSET).union(Options::CONST_OFFSETS).union(Options::OFFSETS);

impl<'a> Sampling<'a> {
    pub(super) fn of(
        b: &mut Builder<'_>,
        inst: Inst,
        image: Image,
        texture: Texture<'a>,
        has_derivatives: bool,
    ) -> Result<Self, Error> {
        let (levels, offsets) =
            (image.options & (Options::BIAS | Options::LOD | Options::GRAD), image.options & OFFSETS);
        let hints = image.options - levels - offsets - Options::MIN_LOD;
        if hints.operand_count() > 0 || [levels, offsets].iter().any(|options| options.iter().count() > 1) {
            return Err(Error::invalid("sampling cannot take these options together"));
        }
        if image.project && texture.ty.arrayed {
            return Err(Error::invalid("an image with layers cannot be sampled projectively"));
        }
        let (operands, axes) = (b.operands(inst), texture.ty.dimension.coordinates());
        let has_layer = texture.ty.arrayed && image.op != ImageOp::Lod;
        let lanes = floats(b, operands[1], axes + u32::from(has_layer || image.project))?;
        let last = lanes.get(axes as usize).copied();
        let mut float =
            |index: Option<usize>| index.map(|at| Ok::<_, Error>(floats(b, operands[at], 1)?[0])).transpose();
        let (reference, min_lod) =
            (float(image.compare.then_some(2))?, float(image.operand_of(Options::MIN_LOD))?);
        let (bias, lod) = (float(image.operand_of(Options::BIAS))?, float(image.operand_of(Options::LOD))?);
        let level = match (lod, image.operand_of(Options::GRAD)) {
            (Some(lod), _) => Level::Explicit(lod),
            (_, Some(x)) => {
                Level::Gradients([floats(b, operands[x], axes)?, floats(b, operands[x + 1], axes)?])
            }
            _ => Level::Implicit { bias, has_derivatives },
        };
        let results = b.results(inst);
        let result = b.type_of(results[results.len() - 1]);
        let result_lanes = match image.op {
            ImageOp::Lod => 2,
            ImageOp::Sample if image.compare => 1,
            _ => 4,
        };
        let gives_floats = image.compare || image.op == ImageOp::Lod;
        if b.types().lanes(result) != result_lanes || gives_floats && !b.types().is_float(result) {
            return Err(Error::invalid(format!("this operation cannot give {}", b.types().display(result))));
        }
        Ok(Self {
            op: image.op,
            texture,
            coordinate: lanes[..axes as usize].into(),
            layer: last.filter(|_| has_layer),
            divisor: last.filter(|_| image.project),
            reference,
            component: (image.op == ImageOp::Gather && !image.compare).then(|| operands[2]),
            level,
            min_lod,
            offset: offsets.iter().find_map(|option| Some((option, operands[image.operand_of(option)?]))),
            hints,
            flags: b.flags(inst),
            residency: image.sparse.then(|| b.type_of(results[0])),
            result,
        })
    }

    /// Divides by the projective divisor, if that is yet to be done.
    pub(super) fn project(&mut self, b: &mut Builder<'_>) {
        if let Some(divisor) = self.divisor.take() {
            self.coordinate
                .iter_mut()
                .chain(&mut self.reference)
                .for_each(|lane| *lane = b.fdiv(*lane, divisor));
        }
    }

    /// Builds the instruction, and gives its results.
    pub(super) fn build(&self, b: &mut Builder<'_>) -> Values {
        let coordinate: Values =
            self.coordinate.iter().copied().chain(self.layer).chain(self.divisor).collect();
        let mut operands = Values::from([self.texture.handle, join(b, &coordinate)]);
        operands.extend(self.reference.or(self.component));

        let mut options: Vec<_> =
            self.min_lod.map(|lod| (Options::MIN_LOD, lod)).into_iter().chain(self.offset).collect();
        match &self.level {
            Level::Implicit { bias, .. } => options.extend(bias.map(|bias| (Options::BIAS, bias))),
            Level::Gradients(both) => {
                options.extend(both.iter().map(|lanes| (Options::GRAD, join(b, lanes))))
            }
            Level::Explicit(lod) => options.push((Options::LOD, *lod)),
        }
        options.sort_by_key(|(option, _)| option.bits());
        operands.extend(options.iter().map(|&(_, operand)| operand));

        let mut image = Image::new(self.op);
        image.options = options.iter().fold(self.hints, |all, &(option, _)| all | option);
        (image.compare, image.project) = (self.reference.is_some(), self.divisor.is_some());
        image.sparse = self.residency.is_some();
        let types: Vec<_> = self.residency.into_iter().chain([self.result]).collect();
        let inst = b.inst(Op::Image(image), &operands, &types);
        b.set_flags(inst, self.flags);
        b.results(inst).into()
    }
}

/// The first lanes of a scalar or a vector, which may have more.
fn lanes(b: &mut Builder<'_>, value: Value, count: u32, is_float: bool) -> Result<Values, Error> {
    let (types, ty) = (b.types(), b.type_of(value));
    if types.lanes(ty) < count || !if is_float { types.is_float(ty) } else { types.is_int(ty) } {
        let kind = if is_float { "float" } else { "integer" };
        return Err(Error::invalid(format!(
            "an operand is {}, but needs {count} {kind} lanes",
            types.display(ty)
        )));
    }
    Ok(if types.is_vector(ty) { (0..count).map(|lane| b.part(value, lane)).collect() } else { value.into() })
}

/// The first lanes of a float operand, as `f32`.
pub(super) fn floats(b: &mut Builder<'_>, value: Value, count: u32) -> Result<Values, Error> {
    Ok(lanes(b, value, count, true)?.iter().map(|&lane| b.convert_float(lane, Type::F32)).collect())
}

/// The first lanes of an integer operand, sign-extended or cut to `ty`.
pub(super) fn integers(b: &mut Builder<'_>, value: Value, count: u32, ty: Type) -> Result<Values, Error> {
    Ok(lanes(b, value, count, false)?.iter().map(|&lane| b.sign_extend(lane, ty)).collect())
}

/// A vector of these lanes, or the only one.
pub(super) fn join(b: &mut Builder<'_>, lanes: &[Value]) -> Value {
    if let [only] = *lanes { only } else { b.vector(lanes) }
}

/// Builds one of two things if the condition is a constant, and otherwise both and a select for each of their values.
pub(super) fn choose<'m>(
    b: &mut Builder<'m>,
    condition: Value,
    mut build: impl FnMut(&mut Builder<'m>, bool) -> Result<Values, Error>,
) -> Result<Values, Error> {
    if let Some(bit) = b.as_bits(condition) {
        return build(b, bit != 0);
    }
    let (then, otherwise) = (build(b, true)?, build(b, false)?);
    Ok(then.iter().zip(&otherwise).map(|(then, otherwise)| b.select(condition, *then, *otherwise)).collect())
}
