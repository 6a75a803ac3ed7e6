//! A driver's own ALU ops: intrinsics that have a signature and a meaning.
//!
//! A module holds only an op's row, which is plain data and so can be stored. The meaning is code, and stays in the
//! driver's [`OwnOp`]. The folder and the interpreter are each handed that, and [recognize](OwnOp::has_row) its row.

use super::{MAX_OPERANDS, Unfolded};
use crate::{
    Argument, Constant, Effects, Flags, FloatFormat, IntrinsicData, LaneType, Module, Op, Signature, Traits,
    Type, Types, Value, Values,
};

/// A pure operation of a driver's that works lane by lane, on lanes of up to 64 bits.
///
/// ```
/// use tepui_ir::{Builder, LaneType::AnyInt, Module, Type, eval::OwnOp};
///
/// static DISTANCE: OwnOp =
///     OwnOp::new("gpu.distance", &[AnyInt, AnyInt], AnyInt, |lane| Some(lane.bits(0).abs_diff(lane.bits(1))))
///         .commutative();
///
/// let mut module = Module::new();
/// let (op, function) = (DISTANCE.declare(&mut module), module.add_function("f", &[Type::U8; 2], Type::U8));
/// let mut b = Builder::in_function(&mut module, function);
/// let distance = b.value(op, &[b.parameter(0), b.parameter(1)]);
/// b.return_(distance);
/// module.validate()?;
/// # Ok::<(), tepui_ir::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct OwnOp {
    name: &'static str,
    operands: &'static [LaneType],
    result: LaneType,
    traits: Traits,
    meaning: fn(&OwnLane) -> Option<u64>,
}

impl OwnOp {
    /// An op whose `meaning` gives the bits of one lane of the result, or `None` if that lane is undefined.
    ///
    /// Bits past the result's width are dropped. An undefined lane is harmless until it is used: the op never traps.
    ///
    /// # Panics
    ///
    /// Unless it has one to four operands. For a `static` or a `const`, that is an error at compile time.
    pub const fn new(
        name: &'static str,
        operands: &'static [LaneType],
        result: LaneType,
        meaning: fn(&OwnLane) -> Option<u64>,
    ) -> Self {
        assert!(matches!(operands.len(), 1..=MAX_OPERANDS), "an op has one to four operands");
        Self { name, operands, result, traits: Traits::PURE.union(Traits::KEEPS_UNIFORM), meaning }
    }

    /// The same op, whose first two operands may be exchanged.
    ///
    /// # Panics
    ///
    /// If it has only one. For a `static` or a `const`, that is an error at compile time.
    #[must_use]
    pub const fn commutative(self) -> Self {
        assert!(self.operands.len() >= 2, "a commutative op has at least two operands");
        Self { traits: self.traits.union(Traits::COMMUTATIVE), ..self }
    }

    /// The name of its intrinsic.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// How many operands it takes.
    pub fn arity(&self) -> usize {
        self.operands.len()
    }

    /// Its traits, which always include [`Traits::PURE`].
    pub fn traits(&self) -> Traits {
        self.traits
    }

    /// The types that it takes and gives.
    pub fn signature(&self) -> Signature {
        Signature::new(self.operands, self.result)
    }

    /// Adds its row to a module's intrinsics, unless that is there already.
    pub fn declare(&self, module: &mut Module) -> Op {
        let mut row = IntrinsicData::new(self.name, self.arity(), Effects::new(self.traits));
        row.signature = Some(self.signature());
        Op::Intrinsic(module.declare_intrinsic(row))
    }

    /// Whether a row stands for this op: it is pure, and has the same name and signature and no fixed argument.
    pub fn has_row(&self, row: &IntrinsicData) -> bool {
        *row.name == *self.name
            && row.is_alu()
            && row
                .signature
                .as_ref()
                .is_some_and(|it| it.operands == self.operands && it.result == self.result)
            && row.arguments.iter().all(|argument| *argument == Argument::Operand)
    }

    /// The op, made ready for these types. `None` unless its signature admits them and no lane is wider than 64 bits.
    pub fn evaluator(&self, types: &Types, operands: &[Type], result: Type) -> Option<OwnEvaluator> {
        let is_narrow = operands.iter().chain([&result]).all(|&ty| types.bits(ty) <= u64::BITS);
        if !is_narrow || !self.signature().admits(types, operands, &[result]) {
            return None;
        }
        let format_of = |ty| LaneFormat { width: types.bits(ty), float: types.float_format(ty) };
        let formats = std::array::from_fn(|index| format_of(*operands.get(index).unwrap_or(&result)));
        let lane = OwnLane { operands: [0; MAX_OPERANDS], formats, result: format_of(result) };
        Some(OwnEvaluator { lane, meaning: self.meaning })
    }

    /// The constant that it gives for constant operands, in an instruction with these flags.
    ///
    /// A meaning knows nothing of float modes, so this declines unless they are [the usual ones](Flags::has_ieee_modes).
    pub fn fold(
        &self,
        module: &mut Module,
        flags: Flags,
        operands: &[Value],
        ty: Type,
    ) -> Result<Value, Unfolded> {
        if operands.iter().any(|&operand| module.constant(operand).is_none()) {
            return Err(Unfolded::NotConstant);
        }
        let types: Vec<_> = operands.iter().map(|&operand| module.type_of(operand)).collect();
        let evaluator = self.evaluator(module.types(), &types, ty).filter(|_| flags.has_ieee_modes());
        let evaluator = evaluator.ok_or(Unfolded::Unsupported)?;

        let (scalar, mut lanes) = (module.types().scalar(ty), Values::new());
        for index in 0..module.types().lanes(ty) as usize {
            let mut words = [0; MAX_OPERANDS];
            for (word, &operand) in words.iter_mut().zip(operands) {
                let lane = match module.constant(operand) {
                    Some(Constant::Composite(lanes)) => lanes[index],
                    _ => operand,
                };
                *word = module.as_bits(lane).ok_or(Unfolded::NotConstant)?;
            }
            lanes.push(module.const_bits(scalar, evaluator.lane(words).ok_or(Unfolded::Undefined)?));
        }
        Ok(if ty == scalar { lanes[0] } else { module.const_composite(ty, &lanes) })
    }
}

/// An [`OwnOp`], made ready for operands and a result of particular types.
#[derive(Clone, Copy, Debug)]
pub struct OwnEvaluator {
    lane: OwnLane,
    meaning: fn(&OwnLane) -> Option<u64>,
}

impl OwnEvaluator {
    /// One lane of the result from that lane of each operand, or `None` if it is undefined.
    pub fn lane(&self, operands: [u64; MAX_OPERANDS]) -> Option<u64> {
        let bits = (self.meaning)(&OwnLane { operands, ..self.lane })?;
        Some(bits & (u64::MAX >> (u64::BITS - self.lane.result.width)))
    }
}

#[derive(Clone, Copy, Debug)]
struct LaneFormat {
    width: u32,
    float: Option<FloatFormat>,
}

/// One lane of each operand of an [`OwnOp`], from which its meaning computes that lane of the result.
///
/// # Panics
///
/// Its methods panic on an `index` of 4 or more.
#[derive(Clone, Copy, Debug)]
pub struct OwnLane {
    operands: [u64; MAX_OPERANDS],
    formats: [LaneFormat; MAX_OPERANDS],
    result: LaneFormat,
}

impl OwnLane {
    /// How many bits an operand has.
    pub fn width(&self, index: usize) -> u32 {
        self.formats[index].width
    }

    /// An operand's bits, extended with zeros. A boolean is 0 or 1.
    pub fn bits(&self, index: usize) -> u64 {
        self.operands[index]
    }

    /// An operand's bits, extended with its sign.
    pub fn signed(&self, index: usize) -> i64 {
        let spare = u64::BITS - self.width(index);
        (self.bits(index) << spare) as i64 >> spare
    }

    /// A float operand's value. `None` if it is no float, or of a format that cannot be decoded.
    pub fn float(&self, index: usize) -> Option<f64> {
        self.formats[index].float?.decode(self.bits(index))
    }

    /// The bits of the result that is nearest to `number`. `None` if it is no float, or of a format that cannot be encoded.
    pub fn float_result(&self, number: f64) -> Option<u64> {
        self.result.float?.encode(number)
    }
}
