//! The float functions of `OpenCL.std`, and how a module holds each.
//!
//! A function is an ALU op if one has its edge cases, and otherwise a pure intrinsic:
//!
//! ```text
//! intrinsic #opencl.hypot(_, _) [pure, keeps_uniform, signature(float, float) -> float]
//!   %sine = sin %x [exact]
//!   %distance = #opencl.hypot %x, %y [exact]
//! ```
//!
//! None of them touches memory. Where OpenCL gives a second result through a pointer, that result is a function of its
//! own here, and the reader stores it. The rest of the set is plain ops from the start: see `docs/opencl-std.md`.

use crate::LaneType::{AnyFloat, AnyInt, Int};
use crate::{AluOp, Builder, Effects, Error, FloatFormat, Inst, IntrinsicData, Module};
use crate::{Op, Signature, Traits, Type, Types, Value};

/// What precedes a function's name in that of its intrinsic.
const PREFIX: &str = "opencl.";

/// The types that a function takes and gives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// That many floats give a float, lane for lane.
    Floats(usize),
    /// A float and a 32-bit integer give a float, lane for lane.
    ByInteger,
    /// That many floats give a 32-bit integer, lane for lane.
    ToInteger(usize),
    /// An integer gives a float of its width, lane for lane.
    FromInteger,
    /// That many vectors of up to four floats give one float.
    Measure(usize),
    /// A vector of up to four floats gives another.
    Direction,
}

/// A row is `Variant "name" = AluOp: Shape;`, in which the op is optional.
macro_rules! functions {
    ($($(#[$note:meta])* $variant:ident $name:literal $(= $alu:ident)?: $shape:expr;)*) => {
        /// A float function of `OpenCL.std`, with the precision and the edge cases that OpenCL gives it.
        ///
        /// ```
        /// use tepui_ir::{Builder, Module, OpenClFunction, Type};
        ///
        /// let mut module = Module::new();
        /// let function = module.add_function("f", &[Type::F32], Type::F32);
        /// let mut b = Builder::in_function(&mut module, function);
        /// let root = b.opencl(OpenClFunction::Cbrt, &[b.parameter(0)]);
        /// b.return_(root);
        /// assert_eq!(OpenClFunction::of(&module, module.producer(root).unwrap()), Some(OpenClFunction::Cbrt));
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum OpenClFunction { $(#[doc = concat!("`", $name, "`.")] $(#[$note])* $variant,)* }

        impl OpenClFunction {
            /// Every function.
            pub const ALL: &'static [Self] = &[$(Self::$variant,)*];

            /// Its name in `OpenCL.std`. That of its intrinsic has `opencl.` in front.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The function with that name.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// The ALU op that stands for it in a kernel, if it is not an intrinsic.
            pub const fn alu(self) -> Option<AluOp> {
                match self { $($(Self::$variant => Some(AluOp::$alu),)?)* _ => None }
            }

            /// The function that an ALU op stands for in a kernel.
            pub const fn from_alu(op: AluOp) -> Option<Self> {
                match op { $($(AluOp::$alu => Some(Self::$variant),)?)* _ => None }
            }

            const fn shape(self) -> Shape {
                use Shape::*;
                match self { $(Self::$variant => $shape,)* }
            }
        }
    };
}

functions! {
    // Functions whose results are exact, or correctly rounded.
    Ceil "ceil" = Ceil: Floats(1);
    Floor "floor" = Floor: Floats(1);
    Trunc "trunc" = Trunc: Floats(1);
    Rint "rint" = RoundEven: Floats(1);
    /// Halves go away from zero.
    Round "round": Floats(1);
    /// Only its first result, which is below 1. The second is `floor`.
    Fract "fract": Floats(1);
    /// Its op has the whole part as a second result.
    Modf "modf" = Modf: Floats(1);
    Fabs "fabs" = FAbs: Floats(1);
    /// It keeps the sign of a zero, and gives 0 for NaN.
    Sign "sign": Floats(1);
    Copysign "copysign": Floats(2);
    Fmax "fmax" = NMax: Floats(2);
    Fmin "fmin" = NMin: Floats(2);
    FmaxCommon "fmax_common" = FMax: Floats(2);
    FminCommon "fmin_common" = FMin: Floats(2);
    Fclamp "fclamp" = NClamp: Floats(3);
    Maxmag "maxmag": Floats(2);
    Minmag "minmag": Floats(2);
    Fdim "fdim": Floats(2);
    Step "step" = Step: Floats(2);
    Fma "fma" = Fma: Floats(3);
    Fmod "fmod" = FRem: Floats(2);
    Remainder "remainder": Floats(2);
    /// Only the quotient's sign and low seven bits. Its other result is `remainder`.
    Remquo "remquo": ToInteger(2);
    /// Only the significand.
    Frexp "frexp": Floats(1);
    /// The second result of `frexp`.
    FrexpExponent "frexp_exponent": ToInteger(1);
    Ldexp "ldexp" = Ldexp: ByInteger;
    Ilogb "ilogb": ToInteger(1);
    Logb "logb": Floats(1);
    Nextafter "nextafter": Floats(2);
    Nan "nan": FromInteger;

    // Short formulas.
    Mad "mad": Floats(3);
    Mix "mix" = Mix: Floats(3);
    Smoothstep "smoothstep" = SmoothStep: Floats(3);
    Degrees "degrees" = Degrees: Floats(1);
    Radians "radians" = Radians: Floats(1);

    // Roots, powers and logarithms.
    Sqrt "sqrt" = Sqrt: Floats(1);
    Rsqrt "rsqrt" = InverseSqrt: Floats(1);
    Cbrt "cbrt": Floats(1);
    Hypot "hypot": Floats(2);
    Pow "pow": Floats(2);
    Powr "powr": Floats(2);
    Pown "pown": ByInteger;
    Rootn "rootn": ByInteger;
    Exp "exp" = Exp: Floats(1);
    Exp2 "exp2" = Exp2: Floats(1);
    Exp10 "exp10": Floats(1);
    Expm1 "expm1": Floats(1);
    Log "log" = Log: Floats(1);
    Log2 "log2" = Log2: Floats(1);
    Log10 "log10": Floats(1);
    Log1p "log1p": Floats(1);

    // Circular and hyperbolic functions.
    Sin "sin" = Sin: Floats(1);
    Cos "cos" = Cos: Floats(1);
    Tan "tan" = Tan: Floats(1);
    Sinpi "sinpi": Floats(1);
    Cospi "cospi": Floats(1);
    Tanpi "tanpi": Floats(1);
    Asin "asin" = Asin: Floats(1);
    Acos "acos" = Acos: Floats(1);
    Atan "atan" = Atan: Floats(1);
    Atan2 "atan2": Floats(2);
    Asinpi "asinpi": Floats(1);
    Acospi "acospi": Floats(1);
    Atanpi "atanpi": Floats(1);
    Atan2pi "atan2pi": Floats(2);
    Sinh "sinh" = Sinh: Floats(1);
    Cosh "cosh" = Cosh: Floats(1);
    Tanh "tanh" = Tanh: Floats(1);
    Asinh "asinh": Floats(1);
    Acosh "acosh": Floats(1);
    Atanh "atanh": Floats(1);

    // Special functions.
    Erf "erf": Floats(1);
    Erfc "erfc": Floats(1);
    Tgamma "tgamma": Floats(1);
    Lgamma "lgamma": Floats(1);
    /// Only the sign of the gamma function. Its other result is `lgamma`.
    LgammaR "lgamma_r": ToInteger(1);

    // Geometric functions.
    Length "length": Measure(1);
    Distance "distance": Measure(2);
    Normalize "normalize": Direction;
    FastLength "fast_length": Measure(1);
    FastDistance "fast_distance": Measure(2);
    FastNormalize "fast_normalize": Direction;

    // Functions that need only about ten bits of precision.
    HalfCos "half_cos": Floats(1);
    HalfDivide "half_divide": Floats(2);
    HalfExp "half_exp": Floats(1);
    HalfExp2 "half_exp2": Floats(1);
    HalfExp10 "half_exp10": Floats(1);
    HalfLog "half_log": Floats(1);
    HalfLog2 "half_log2": Floats(1);
    HalfLog10 "half_log10": Floats(1);
    HalfPowr "half_powr": Floats(2);
    HalfRecip "half_recip": Floats(1);
    HalfRsqrt "half_rsqrt": Floats(1);
    HalfSin "half_sin": Floats(1);
    HalfSqrt "half_sqrt": Floats(1);
    HalfTan "half_tan": Floats(1);

    // Functions whose precision and range are the device's to choose.
    NativeCos "native_cos": Floats(1);
    NativeDivide "native_divide": Floats(2);
    NativeExp "native_exp": Floats(1);
    NativeExp2 "native_exp2": Floats(1);
    NativeExp10 "native_exp10": Floats(1);
    NativeLog "native_log": Floats(1);
    NativeLog2 "native_log2": Floats(1);
    NativeLog10 "native_log10": Floats(1);
    NativePowr "native_powr": Floats(2);
    NativeRecip "native_recip": Floats(1);
    NativeRsqrt "native_rsqrt": Floats(1);
    NativeSin "native_sin": Floats(1);
    NativeSqrt "native_sqrt": Floats(1);
    NativeTan "native_tan": Floats(1);
}

impl OpenClFunction {
    /// The function that an instruction computes, if it is one of these intrinsics or an ALU op in a kernel.
    pub fn of(module: &Module, inst: Inst) -> Option<Self> {
        match module.op(inst) {
            Op::Alu(op) => Self::from_alu(op).filter(|_| module.is_kernel()),
            Op::Intrinsic(row) => Self::of_row(&module[row]),
            _ => None,
        }
    }

    /// The function that an intrinsic is named after. A module may declare anything under such a name, so
    /// [`check`](Self::check) the types of its instructions before relying on them.
    pub fn of_row(row: &IntrinsicData) -> Option<Self> {
        Self::from_name(row.name.strip_prefix(PREFIX)?).filter(|function| function.alu().is_none())
    }

    /// How many operands it takes.
    pub const fn arity(self) -> usize {
        match self.shape() {
            Shape::Floats(count) | Shape::ToInteger(count) | Shape::Measure(count) => count,
            Shape::ByInteger => 2,
            Shape::FromInteger | Shape::Direction => 1,
        }
    }

    /// Its types, if it works lane by lane, as all but the geometric functions do.
    pub fn signature(self) -> Option<Signature> {
        let floats = &[AnyFloat; 3][..self.arity()];
        Some(match self.shape() {
            Shape::Floats(_) => Signature::new(floats, AnyFloat),
            Shape::ByInteger => Signature::new(&[AnyFloat, Int(32)], AnyFloat),
            Shape::ToInteger(_) => Signature::new(floats, Int(32)),
            Shape::FromInteger => Signature::new(&[AnyInt], AnyFloat),
            Shape::Measure(_) | Shape::Direction => return None,
        })
    }

    /// The function whose value a `half_`, `native_` or `fast_` function comes close to. Any other gives itself.
    pub fn precise(self) -> Self {
        let name = ["half_", "native_", "fast_"].iter().find_map(|prefix| self.name().strip_prefix(prefix));
        // The quotients have no precise function, since they are core instructions.
        name.and_then(Self::from_name).unwrap_or(self)
    }

    /// Checks the types of an instruction's operands and results, and gives the format that it computes in.
    ///
    /// # Errors
    ///
    /// If `OpenCL.std` does not have the function for those types.
    pub fn check(self, types: &Types, operands: &[Type], results: &[Type]) -> Result<FloatFormat, Error> {
        let format = || {
            let (&first, &[result]) = (operands.first()?, results) else { return None };
            let is_geometric = operands.len() == self.arity()
                && operands.iter().all(|&ty| ty == first && types.is_float(ty) && types.lanes(ty) <= 4);
            let fits = match self.shape() {
                Shape::Measure(_) => is_geometric && result == types.scalar(first),
                Shape::Direction => is_geometric && result == first,
                Shape::FromInteger if types.bits(first) != types.bits(result) => false,
                _ => self.signature()?.admits(types, operands, results),
            };
            let format = types.float_format(first).or(types.float_format(result))?;
            (fits && matches!(format, FloatFormat::F16 | FloatFormat::F32 | FloatFormat::F64))
                .then_some(format)
        };
        format().ok_or_else(|| {
            let list = |all: &[Type]| all.iter().map(|&ty| types.display(ty).to_string()).collect::<Vec<_>>();
            let (operands, results) = (list(operands).join(", "), list(results).join(", "));
            Error::invalid(format!("OpenCL.std has no `{}({operands}) -> {results}`", self.name()))
        })
    }

    /// Its op. For an intrinsic, this adds the row to the module unless that is there already.
    pub fn declare(self, module: &mut Module) -> Op {
        if let Some(op) = self.alu() {
            return op.into();
        }
        let effects = Effects::new(Traits::PURE | Traits::KEEPS_UNIFORM);
        let mut row = IntrinsicData::new(format!("{PREFIX}{}", self.name()), self.arity(), effects);
        row.signature = self.signature();
        Op::Intrinsic(module.declare_intrinsic(row))
    }
}

impl Builder<'_> {
    /// A function of `OpenCL.std`. For `modf` it gives the fraction.
    pub fn opencl(&mut self, function: OpenClFunction, operands: &[Value]) -> Value {
        let op = function.declare(self);
        let first = operands.first().map_or(Type::VOID, |&operand| self.type_of(operand));
        let ty = match function.shape() {
            Shape::Measure(_) => self.types().scalar(first),
            Shape::Direction => first,
            Shape::FromInteger => {
                let is_as_wide = |&ty: &Type| self.types().bits(ty) == self.types().bits(first);
                let scalar = [Type::F16, Type::F64].into_iter().find(is_as_wide).unwrap_or(Type::F32);
                self.types_mut().with_scalar(first, scalar)
            }
            _ => return self.inferred(op, operands)[0],
        };
        self.typed(op, operands, ty)
    }
}

impl Module {
    /// Whether any instruction may be an [`OpenClFunction`]. It does not look at the code.
    pub fn may_use_opencl_std(&self) -> bool {
        self.is_kernel() || self.intrinsic_rows().iter().any(|row| row.name.starts_with(PREFIX))
    }
}
