//! The table of ALU operations. To add one, add a row here and its meaning to the evaluator.

use super::Traits;

/// The rule that an ALU op's operand and result types obey. Signedness never matters to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signature {
    /// Operands and result are scalars or vectors of one type, of this class.
    Same(Class),
    /// As `Same`, with two results.
    Pair(Class),
    /// Integers of one type give that type, and booleans with as many lanes.
    Checked,
    /// Operands of one type give booleans with as many lanes.
    Test(Class),
    /// Operands of one type give their scalar type.
    Reduce(Class),
    /// Lane for lane from one class to another, of any widths.
    Convert(Class, Class),
    /// Like its first operand, of this class. The second is an integer of any width, lane for lane.
    ByInteger(Class),
    /// Like its leading integer operands. The last two are scalar integers.
    BitField,
    /// Any scalar, vector or array of those to another with as many bits in all.
    Bitcast,
    /// A boolean, or one for each lane, and two values of any one type.
    Select,
    /// A vector and an index give a lane.
    LaneAt,
    /// A vector, a lane and an index give a vector.
    WithLaneAt,
    /// Like its leading operands, which are floats or a matrix. The last is a scalar float.
    ByScalar,
    /// A float gives itself and a 32-bit integer, lane for lane.
    Frexp,
    /// Two float vectors of three lanes give a third.
    Cross,
    MatrixProduct,
    OuterProduct,
    Transpose,
    Determinant,
    Inverse,
    /// That many lanes of `f32` to a 32-bit integer.
    Pack(u32),
    /// A 32-bit integer to that many lanes of `f32`.
    Unpack(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Bool,
    Int,
    Float,
}

/// Hands every row to `$consumer`. A row is: documentation, variant, name, operands, signature, traits.
///
/// `=> ty` after the operands marks an op whose result type the builder must be told.
macro_rules! alu_table {
    ($consumer:ident) => {
        $consumer! {
            "`a + b`, wrapping." IAdd iadd(a, b): Same(Int), COMMUTATIVE;
            "`a - b`, wrapping." ISub isub(a, b): Same(Int);
            "`a * b`, wrapping." IMul imul(a, b): Same(Int), COMMUTATIVE;
            "`-a`, wrapping." INeg ineg(a): Same(Int);
            "`a / b`, unsigned." UDiv udiv(a, b): Same(Int), MAY_TRAP;
            "`a / b`, signed, rounded toward zero." SDiv sdiv(a, b): Same(Int), MAY_TRAP;
            "The remainder of `a / b`, unsigned." UMod umod(a, b): Same(Int), MAY_TRAP;
            "The remainder of `a / b`, with the sign of `a`." SRem srem(a, b): Same(Int), MAY_TRAP;
            "The remainder of `a / b`, with the sign of `b`." SMod smod(a, b): Same(Int), MAY_TRAP;
            "The magnitude of a signed integer, wrapping." SAbs sabs(a): Same(Int);
            "-1, 0 or 1, by the sign of `a`." SSign ssign(a): Same(Int);
            "The lesser, unsigned." UMin umin(a, b): Same(Int), COMMUTATIVE;
            "The greater, unsigned." UMax umax(a, b): Same(Int), COMMUTATIVE;
            "The lesser, signed." SMin smin(a, b): Same(Int), COMMUTATIVE;
            "The greater, signed." SMax smax(a, b): Same(Int), COMMUTATIVE;
            "`umin(umax(a, low), high)`." UClamp uclamp(a, low, high): Same(Int);
            "`smin(smax(a, low), high)`." SClamp sclamp(a, low, high): Same(Int);
            "The sum, and its carry as 0 or 1." AddCarry add_carry(a, b) => pair: Pair(Int), COMMUTATIVE;
            "The difference, and its borrow as 0 or 1." SubBorrow sub_borrow(a, b) => pair: Pair(Int);
            "The low and high halves of the unsigned product."
                UMulExtended umul_extended(a, b) => pair: Pair(Int), COMMUTATIVE;
            "The low and high halves of the signed product."
                SMulExtended smul_extended(a, b) => pair: Pair(Int), COMMUTATIVE;

            "`a + b`, held to the unsigned range." UAddSat uadd_sat(a, b): Same(Int), COMMUTATIVE;
            "`a + b`, held to the signed range." SAddSat sadd_sat(a, b): Same(Int), COMMUTATIVE;
            "`a - b`, held to the unsigned range." USubSat usub_sat(a, b): Same(Int);
            "`a - b`, held to the signed range." SSubSat ssub_sat(a, b): Same(Int);
            "`a * b`, held to the unsigned range." UMulSat umul_sat(a, b): Same(Int), COMMUTATIVE;
            "`a * b`, held to the signed range." SMulSat smul_sat(a, b): Same(Int), COMMUTATIVE;
            "`a` times 2 to any unsigned `count`, held to the unsigned range."
                UShlSat ushl_sat(a, count): ByInteger(Int);
            "`a` times 2 to any unsigned `count`, held to the signed range."
                SShlSat sshl_sat(a, count): ByInteger(Int);
            "The wrapped sum, and whether it left the unsigned range."
                UAddOverflow uadd_overflow(a, b) => pair: Checked, COMMUTATIVE;
            "The wrapped sum, and whether it left the signed range."
                SAddOverflow sadd_overflow(a, b) => pair: Checked, COMMUTATIVE;
            "The wrapped difference, and whether it left the unsigned range."
                USubOverflow usub_overflow(a, b) => pair: Checked;
            "The wrapped difference, and whether it left the signed range."
                SSubOverflow ssub_overflow(a, b) => pair: Checked;
            "The wrapped product, and whether it left the unsigned range."
                UMulOverflow umul_overflow(a, b) => pair: Checked, COMMUTATIVE;
            "The wrapped product, and whether it left the signed range."
                SMulOverflow smul_overflow(a, b) => pair: Checked, COMMUTATIVE;

            "`a & b`." IAnd iand(a, b): Same(Int), COMMUTATIVE;
            "`a | b`." IOr ior(a, b): Same(Int), COMMUTATIVE;
            "`a ^ b`." IXor ixor(a, b): Same(Int), COMMUTATIVE;
            "`!a`, bit by bit." INot inot(a): Same(Int);
            "`a << count`. Undefined from the width up." Shl shl(a, count): ByInteger(Int);
            "`a >> count`, filling with zeros. Undefined from the width up." UShr ushr(a, count): ByInteger(Int);
            "`a >> count`, filling with the sign. Undefined from the width up." SShr sshr(a, count): ByInteger(Int);
            "`base` with `count` bits at `offset` taken from the low bits of `field`."
                BitFieldInsert bit_field_insert(base, field, offset, count): BitField;
            "`count` bits at `offset`, zero-extended." UBitField ubit_field(base, offset, count): BitField;
            "`count` bits at `offset`, sign-extended." SBitField sbit_field(base, offset, count): BitField;
            "The bits in reverse order." BitReverse bit_reverse(a): Same(Int);
            "How many bits are set." BitCount bit_count(a) => ty: Convert(Int, Int);
            "The index of the lowest set bit, or -1." FindLsb find_lsb(a): Same(Int);
            "The index of the highest set bit, or -1." UFindMsb ufind_msb(a): Same(Int);
            "The index of the highest bit that differs from the sign, or -1." SFindMsb sfind_msb(a): Same(Int);
            "How many zeros lie above the highest set bit; the width for 0." Clz clz(a): Same(Int);
            "How many zeros lie below the lowest set bit; the width for 0." Ctz ctz(a): Same(Int);
            "The bytes in reverse order. The width is a multiple of 8." ByteSwap byte_swap(a): Same(Int);

            "`a == b`." IEq ieq(a, b): Test(Int), COMMUTATIVE;
            "`a != b`." INe ine(a, b): Test(Int), COMMUTATIVE;
            "`a < b`, unsigned." ULt ult(a, b): Test(Int);
            "`a <= b`, unsigned." ULe ule(a, b): Test(Int);
            "`a > b`, unsigned." UGt ugt(a, b): Test(Int);
            "`a >= b`, unsigned." UGe uge(a, b): Test(Int);
            "`a < b`, signed." SLt slt(a, b): Test(Int);
            "`a <= b`, signed." SLe sle(a, b): Test(Int);
            "`a > b`, signed." SGt sgt(a, b): Test(Int);
            "`a >= b`, signed." SGe sge(a, b): Test(Int);

            "Whether both are true." And and(a, b): Same(Bool), COMMUTATIVE;
            "Whether either is true." Or or(a, b): Same(Bool), COMMUTATIVE;
            "Whether the booleans differ." Xor xor(a, b): Same(Bool), COMMUTATIVE;
            "Whether the booleans agree." Xnor xnor(a, b): Same(Bool), COMMUTATIVE;
            "Whether it is false." Not not(a): Same(Bool);
            "Whether any lane is true." Any any(a): Reduce(Bool);
            "Whether every lane is true." All all(a): Reduce(Bool);
            "Whether an odd number of lanes is true." Parity parity(a): Reduce(Bool);
            "The sum of the lanes, wrapping." ReduceIAdd reduce_iadd(a): Reduce(Int);
            "The product of the lanes, wrapping." ReduceIMul reduce_imul(a): Reduce(Int);
            "The bits set in every lane." ReduceIAnd reduce_iand(a): Reduce(Int);
            "The bits set in any lane." ReduceIOr reduce_ior(a): Reduce(Int);
            "The bits set in an odd number of lanes." ReduceIXor reduce_ixor(a): Reduce(Int);
            "The least lane, unsigned." ReduceUMin reduce_umin(a): Reduce(Int);
            "The greatest lane, unsigned." ReduceUMax reduce_umax(a): Reduce(Int);
            "The least lane, signed." ReduceSMin reduce_smin(a): Reduce(Int);
            "The greatest lane, signed." ReduceSMax reduce_smax(a): Reduce(Int);
            "The sum of the lanes, from lane 0 up." ReduceFAdd reduce_fadd(a): Reduce(Float);
            "The product of the lanes, from lane 0 up." ReduceFMul reduce_fmul(a): Reduce(Float);
            "The least lane, as `fmin` picks." ReduceFMin reduce_fmin(a): Reduce(Float);
            "The greatest lane, as `fmax` picks." ReduceFMax reduce_fmax(a): Reduce(Float);
            "`a` where `condition` holds, else `b`." Select select(condition, a, b): Select;
            "The lane at a computed index. Undefined out of range." LaneAt lane_at(vector, index): LaneAt, MAY_TRAP;
            "`vector` with the lane at a computed index replaced. Undefined out of range."
                WithLaneAt with_lane_at(vector, lane, index): WithLaneAt, MAY_TRAP;

            "`a + b`." FAdd fadd(a, b): Same(Float), COMMUTATIVE;
            "`a - b`." FSub fsub(a, b): Same(Float);
            "`a * b`." FMul fmul(a, b): Same(Float), COMMUTATIVE;
            "`a / b`." FDiv fdiv(a, b): Same(Float);
            "The remainder of `a / b`, with the sign of `a`." FRem frem(a, b): Same(Float);
            "The remainder of `a / b`, with the sign of `b`." FMod fmod(a, b): Same(Float);
            "`-a`." FNeg fneg(a): Same(Float);
            "`a * b + c`. The evaluator rounds once; a device may round twice." Fma fma(a, b, c): Same(Float);
            "The magnitude." FAbs fabs(a): Same(Float);
            "-1, 0 or 1, by the sign of `a`." FSign fsign(a): Same(Float);
            "The lesser; either if one is NaN." FMin fmin(a, b): Same(Float), COMMUTATIVE;
            "The greater; either if one is NaN." FMax fmax(a, b): Same(Float), COMMUTATIVE;
            "`fmin(fmax(a, low), high)`." FClamp fclamp(a, low, high): Same(Float);
            "The lesser; the other if one is NaN." NMin nmin(a, b): Same(Float), COMMUTATIVE;
            "The greater; the other if one is NaN." NMax nmax(a, b): Same(Float), COMMUTATIVE;
            "`nmin(nmax(a, low), high)`." NClamp nclamp(a, low, high): Same(Float);
            "`a * (1 - weight) + b * weight`." Mix mix(a, b, weight): Same(Float);
            "0 if `a < edge`, else 1." Step step(edge, a): Same(Float);
            "Hermite interpolation from 0 at `low` to 1 at `high`." SmoothStep smooth_step(low, high, a): Same(Float);
            "The nearest whole number; halves go either way." Round round(a): Same(Float);
            "The nearest whole number; halves go to the even one." RoundEven round_even(a): Same(Float);
            "Rounded toward zero." Trunc trunc(a): Same(Float);
            "Rounded down." Floor floor(a): Same(Float);
            "Rounded up." Ceil ceil(a): Same(Float);
            "`a - floor(a)`." Fract fract(a): Same(Float);
            "The fraction and the whole part, both with the sign of `a`." Modf modf(a) => pair: Pair(Float);
            "The significand, of magnitude in [0.5, 1), and the exponent." Frexp frexp(a) => pair: Frexp;
            "`a` times 2 to the `exponent`." Ldexp ldexp(a, exponent): ByInteger(Float);
            "A 32-bit float cut to the precision and range of a half." QuantizeToF16 quantize_to_f16(a): Same(Float);
            "The square root." Sqrt sqrt(a): Same(Float);
            "`1 / sqrt(a)`." InverseSqrt inverse_sqrt(a): Same(Float);
            "`a` to the power `b`." Pow pow(a, b): Same(Float);
            "e to the power `a`." Exp exp(a): Same(Float);
            "2 to the power `a`." Exp2 exp2(a): Same(Float);
            "The natural logarithm." Log log(a): Same(Float);
            "The logarithm to base 2." Log2 log2(a): Same(Float);
            "Degrees as radians." Radians radians(a): Same(Float);
            "Radians as degrees." Degrees degrees(a): Same(Float);
            "The sine." Sin sin(a): Same(Float);
            "The cosine." Cos cos(a): Same(Float);
            "The tangent." Tan tan(a): Same(Float);
            "The arc sine." Asin asin(a): Same(Float);
            "The arc cosine." Acos acos(a): Same(Float);
            "The arc tangent." Atan atan(a): Same(Float);
            "The angle of the point (`x`, `y`)." Atan2 atan2(y, x): Same(Float);
            "The hyperbolic sine." Sinh sinh(a): Same(Float);
            "The hyperbolic cosine." Cosh cosh(a): Same(Float);
            "The hyperbolic tangent." Tanh tanh(a): Same(Float);
            "The inverse hyperbolic sine." Asinh asinh(a): Same(Float);
            "The inverse hyperbolic cosine." Acosh acosh(a): Same(Float);
            "The inverse hyperbolic tangent." Atanh atanh(a): Same(Float);

            "`a == b`; false for NaN." FEq feq(a, b): Test(Float), COMMUTATIVE;
            "`a != b`; false for NaN." FNe fne(a, b): Test(Float), COMMUTATIVE;
            "`a < b`; false for NaN." FLt flt(a, b): Test(Float);
            "`a <= b`; false for NaN." FLe fle(a, b): Test(Float);
            "`a > b`; false for NaN." FGt fgt(a, b): Test(Float);
            "`a >= b`; false for NaN." FGe fge(a, b): Test(Float);
            "`a == b`; true for NaN." FUEq fueq(a, b): Test(Float), COMMUTATIVE;
            "`a != b`; true for NaN." FUNe fune(a, b): Test(Float), COMMUTATIVE;
            "`a < b`; true for NaN." FULt fult(a, b): Test(Float);
            "`a <= b`; true for NaN." FULe fule(a, b): Test(Float);
            "`a > b`; true for NaN." FUGt fugt(a, b): Test(Float);
            "`a >= b`; true for NaN." FUGe fuge(a, b): Test(Float);
            "Whether it is NaN." IsNan is_nan(a): Test(Float);
            "Whether it is infinite." IsInf is_inf(a): Test(Float);

            "A vector or matrix times a scalar." Scale scale(a, factor): ByScalar, ACROSS_LANES;
            "The dot product." Dot dot(a, b): Reduce(Float), COMMUTATIVE;
            "The Euclidean length." Length length(a): Reduce(Float);
            "`length(a - b)`." Distance distance(a, b): Reduce(Float), COMMUTATIVE;
            "The cross product." Cross cross(a, b): Cross;
            "`a / length(a)`." Normalize normalize(a): Same(Float), ACROSS_LANES;
            "`normal` if `dot(reference, incident) < 0`, else its negation."
                FaceForward face_forward(normal, incident, reference): Same(Float), ACROSS_LANES;
            "The direction of a reflection." Reflect reflect(incident, normal): Same(Float), ACROSS_LANES;
            "The direction of a refraction." Refract refract(incident, normal, eta): ByScalar, ACROSS_LANES;
            "A matrix times a matrix or a column, or a row times a matrix." MatMul matmul(a, b): MatrixProduct;
            "A column times a row." OuterProduct outer_product(column, row): OuterProduct;
            "The transpose." Transpose transpose(a): Transpose;
            "The determinant." Determinant determinant(a): Determinant;
            "The inverse of a matrix." Inverse inverse(a): Inverse;

            "Zero-extended or cut to another width." UConvert uconvert(a) => ty: Convert(Int, Int);
            "Sign-extended or cut to another width." SConvert sconvert(a) => ty: Convert(Int, Int);
            "The nearest float of another format." FConvert fconvert(a) => ty: Convert(Float, Float);
            "The float nearest to an unsigned integer." UToF utof(a) => ty: Convert(Int, Float);
            "The float nearest to a signed integer." SToF stof(a) => ty: Convert(Int, Float);
            "Rounded toward zero, as unsigned. Undefined out of range."
                FToU ftou(a) => ty: Convert(Float, Int), MAY_TRAP;
            "Rounded toward zero, as signed. Undefined out of range."
                FToS ftos(a) => ty: Convert(Float, Int), MAY_TRAP;
            "The same bits as another type. The first lane or element holds the lowest, and a boolean is one."
                Bitcast bitcast(a) => ty: Bitcast;
            "Four floats in [-1, 1] as bytes." PackSnorm4x8 pack_snorm4x8(a): Pack(4);
            "Four floats in [0, 1] as bytes." PackUnorm4x8 pack_unorm4x8(a): Pack(4);
            "Two floats in [-1, 1] as 16-bit integers." PackSnorm2x16 pack_snorm2x16(a): Pack(2);
            "Two floats in [0, 1] as 16-bit integers." PackUnorm2x16 pack_unorm2x16(a): Pack(2);
            "Two floats as halves." PackHalf2x16 pack_half2x16(a): Pack(2);
            "Bytes as four floats in [-1, 1]." UnpackSnorm4x8 unpack_snorm4x8(a): Unpack(4);
            "Bytes as four floats in [0, 1]." UnpackUnorm4x8 unpack_unorm4x8(a): Unpack(4);
            "16-bit integers as two floats in [-1, 1]." UnpackSnorm2x16 unpack_snorm2x16(a): Unpack(2);
            "16-bit integers as two floats in [0, 1]." UnpackUnorm2x16 unpack_unorm2x16(a): Unpack(2);
            "Halves as two floats." UnpackHalf2x16 unpack_half2x16(a): Unpack(2);
        }
    };
}
pub(crate) use alu_table;

struct Row {
    arity: usize,
    signature: Signature,
    traits: Traits,
    lane_wise: bool,
}

/// The traits column of the table. `ACROSS_LANES` marks ops whose signature would suggest lane-wise.
const COMMUTATIVE: (Traits, bool) = (Traits::COMMUTATIVE, true);
const MAY_TRAP: (Traits, bool) = (Traits::MAY_TRAP, true);
const ACROSS_LANES: (Traits, bool) = (Traits::empty(), false);

const fn row(arity: usize, signature: Signature, note: &[(Traits, bool)]) -> Row {
    use Signature::*;
    let (traits, lane_wise) = if let [note] = note { *note } else { (Traits::empty(), true) };
    let shape_allows = matches!(
        signature,
        Same(_) | Pair(_) | Checked | Test(_) | Convert(..) | ByInteger(_) | BitField | Select | Frexp
    );
    Row { arity, signature, traits: traits.union(Traits::PURE), lane_wise: lane_wise && shape_allows }
}

macro_rules! declare_ops {
    ($($doc:literal $variant:ident $name:ident($($operand:ident),*) $(=> $form:ident)?:
        $signature:expr $(, $note:ident)?;)*) => {
        /// An operation whose results depend on its operands alone.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum AluOp { $(#[doc = $doc] $variant,)* }

        impl AluOp {
            /// Every op.
            pub const ALL: &'static [Self] = &[$(Self::$variant,)*];

            /// Its name in the text form and on the builder.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($name),)* }
            }

            /// The op with that name.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $(stringify!($name) => Some(Self::$variant),)* _ => None }
            }
        }

        static ROWS: &[Row] = {
            use {Class::*, Signature::*};
            &[$(row([$(stringify!($operand)),*].len(), $signature, &[$($note)?]),)*]
        };
    };
}
alu_table!(declare_ops);

impl AluOp {
    /// How many operands it takes.
    #[inline]
    pub fn arity(self) -> usize {
        ROWS[self as usize].arity
    }

    /// How many results it gives.
    #[inline]
    pub fn result_count(self) -> usize {
        if matches!(self.signature(), Signature::Pair(_) | Signature::Checked | Signature::Frexp) {
            2
        } else {
            1
        }
    }

    /// Its traits, which always include [`Traits::PURE`].
    #[inline]
    pub fn traits(self) -> Traits {
        ROWS[self as usize].traits
    }

    /// Whether each lane of a result depends only on that lane of vector operands, and on scalar ones.
    #[inline]
    pub fn is_lane_wise(self) -> bool {
        ROWS[self as usize].lane_wise
    }

    /// Whether a scalar may stand for a vector of itself as the operand at `index`: an *implicit splat*.
    ///
    /// A select's condition and a bit field's bounds are scalars in their own right, and do not count.
    #[inline]
    pub fn accepts_splat(self, index: usize) -> bool {
        self.is_lane_wise()
            && match self.signature() {
                Signature::Select => false,
                Signature::BitField => index + 2 < self.arity(),
                _ => true,
            }
    }

    /// The op that a reduction folds its lanes with.
    pub fn combiner(self) -> Option<Self> {
        Some(match self {
            Self::Any => Self::Or,
            Self::All => Self::And,
            Self::Parity => Self::Xor,
            Self::ReduceIAdd => Self::IAdd,
            Self::ReduceIMul => Self::IMul,
            Self::ReduceIAnd => Self::IAnd,
            Self::ReduceIOr => Self::IOr,
            Self::ReduceIXor => Self::IXor,
            Self::ReduceUMin => Self::UMin,
            Self::ReduceUMax => Self::UMax,
            Self::ReduceSMin => Self::SMin,
            Self::ReduceSMax => Self::SMax,
            Self::ReduceFAdd => Self::FAdd,
            Self::ReduceFMul => Self::FMul,
            Self::ReduceFMin => Self::FMin,
            Self::ReduceFMax => Self::FMax,
            _ => return None,
        })
    }

    #[inline]
    pub(crate) fn signature(self) -> Signature {
        ROWS[self as usize].signature
    }
}

impl std::fmt::Display for AluOp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
