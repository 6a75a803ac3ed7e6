//! The table of ALU operations.
//!
//! One row gives an op its variant of [`AluOp`], its name in the text form, its builder method, its type rule, its
//! traits and its meaning. `docs/adding-an-op.md` walks through adding one.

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

/// The kind of scalar that a [`Signature`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Bool,
    Int,
    /// An integer whose width is a multiple of 8.
    Bytes,
    Float,
}

/// Passes every row to the macro `$consumer`. A row reads:
///
/// ```text
/// "Documentation." Variant name(operands) -> form: Signature, TRAIT => meaning;
/// ```
///
/// - `-> form` is optional. `-> pair` marks an op with two results, and `-> ty` one whose builder method is told the
///   result type.
/// - `TRAIT` is optional: `COMMUTATIVE`, `MAY_TRAP` or `ACROSS_LANES`.
/// - `meaning` computes the result, for the constant folder and the interpreter. An op with two results lists two.
///   It is compiled in `eval/kernels.rs`, whose header describes its four forms.
macro_rules! alu_table {
    ($consumer:ident) => {
        $consumer! {
            "`a + b`, wrapping." IAdd iadd(a, b): Same(Int), COMMUTATIVE => ints(a + b);
            "`a - b`, wrapping." ISub isub(a, b): Same(Int) => ints(a - b);
            "`a * b`, wrapping." IMul imul(a, b): Same(Int), COMMUTATIVE => ints(a * b);
            "`-a`, wrapping." INeg ineg(a): Same(Int) => ints(-a);
            "`a / b`, unsigned." UDiv udiv(a, b): Same(Int), MAY_TRAP => ints(a.unsigned_divide(b)?.0);
            "`a / b`, signed, rounded toward zero." SDiv sdiv(a, b): Same(Int), MAY_TRAP => ints(a.signed_divide(b)?.0);
            "The remainder of `a / b`, unsigned." UMod umod(a, b): Same(Int), MAY_TRAP => ints(a.unsigned_divide(b)?.1);
            "The remainder of `a / b`, with the sign of `a`." SRem srem(a, b): Same(Int), MAY_TRAP
                => ints(a.signed_divide(b)?.1);
            "The remainder of `a / b`, with the sign of `b`." SMod smod(a, b): Same(Int), MAY_TRAP
                => ints(a.signed_modulo(b));
            "The magnitude of a signed integer, wrapping." SAbs sabs(a): Same(Int) => ints(a.magnitude());
            "-1, 0 or 1, by the sign of `a`." SSign ssign(a): Same(Int) => ints(a.sign());
            "The lesser, unsigned." UMin umin(a, b): Same(Int), COMMUTATIVE => ints(a.min(b));
            "The greater, unsigned." UMax umax(a, b): Same(Int), COMMUTATIVE => ints(a.max(b));
            "The lesser, signed." SMin smin(a, b): Same(Int), COMMUTATIVE => ints(a.signed_min(b));
            "The greater, signed." SMax smax(a, b): Same(Int), COMMUTATIVE => ints(a.signed_max(b));
            "`umin(umax(a, low), high)`." UClamp uclamp(a, low, high): Same(Int) => ints(a.max(low).min(high));
            "`smin(smax(a, low), high)`." SClamp sclamp(a, low, high): Same(Int)
                => ints(a.signed_max(low).signed_min(high));
            "The sum, and its carry as 0 or 1." AddCarry add_carry(a, b) -> pair: Pair(Int), COMMUTATIVE
                => ints(a + b), ints(a + b < a);
            "The difference, and its borrow as 0 or 1." SubBorrow sub_borrow(a, b) -> pair: Pair(Int)
                => ints(a - b), ints(a < b);
            "The low and high halves of the unsigned product."
                UMulExtended umul_extended(a, b) -> pair: Pair(Int), COMMUTATIVE
                => ints(a * b), ints(a.unsigned_high(b));
            "The low and high halves of the signed product."
                SMulExtended smul_extended(a, b) -> pair: Pair(Int), COMMUTATIVE => ints(a * b), ints(a.signed_high(b));

            "`a + b`, held to the unsigned range." UAddSat uadd_sat(a, b): Same(Int), COMMUTATIVE
                => ints(a + b.min(!a));
            "`a + b`, held to the signed range." SAddSat sadd_sat(a, b): Same(Int), COMMUTATIVE
                => ints(if a.sum_overflows(b) { a.signed_limit() } else { a + b });
            "`a - b`, held to the unsigned range." USubSat usub_sat(a, b): Same(Int) => ints(a - b.min(a));
            "`a - b`, held to the signed range." SSubSat ssub_sat(a, b): Same(Int)
                => ints(if a.difference_overflows(b) { a.signed_limit() } else { a - b });
            "`a * b`, held to the unsigned range." UMulSat umul_sat(a, b): Same(Int), COMMUTATIVE
                => ints(if a.unsigned_high(b).is_zero() { a * b } else { a.number(-1) });
            "`a * b`, held to the signed range." SMulSat smul_sat(a, b): Same(Int), COMMUTATIVE
                => ints(if a.product_overflows(b) { (a ^ b).signed_limit() } else { a * b });
            "`a` times 2 to any unsigned `count`, held to the unsigned range."
                UShlSat ushl_sat(a, count): ByInteger(Int)
                => ints(a.shifted_within(count, a.leading_zeros() + 1).unwrap_or(a.number(-1)));
            "`a` times 2 to any unsigned `count`, held to the signed range." SShlSat sshl_sat(a, count): ByInteger(Int)
                => ints({
                    let sign_bits = if a.is_negative() { !a } else { a }.leading_zeros();
                    a.shifted_within(count, sign_bits).unwrap_or(a.signed_limit())
                });
            "The wrapped sum, and whether it left the unsigned range."
                UAddOverflow uadd_overflow(a, b) -> pair: Checked, COMMUTATIVE => ints(a + b), ints(a + b < a);
            "The wrapped sum, and whether it left the signed range."
                SAddOverflow sadd_overflow(a, b) -> pair: Checked, COMMUTATIVE => ints(a + b), ints(a.sum_overflows(b));
            "The wrapped difference, and whether it left the unsigned range."
                USubOverflow usub_overflow(a, b) -> pair: Checked => ints(a - b), ints(a < b);
            "The wrapped difference, and whether it left the signed range."
                SSubOverflow ssub_overflow(a, b) -> pair: Checked => ints(a - b), ints(a.difference_overflows(b));
            "The wrapped product, and whether it left the unsigned range."
                UMulOverflow umul_overflow(a, b) -> pair: Checked, COMMUTATIVE
                => ints(a * b), ints(!a.unsigned_high(b).is_zero());
            "The wrapped product, and whether it left the signed range."
                SMulOverflow smul_overflow(a, b) -> pair: Checked, COMMUTATIVE
                => ints(a * b), ints(a.product_overflows(b));

            "`a & b`." IAnd iand(a, b): Same(Int), COMMUTATIVE => ints(a & b);
            "`a | b`." IOr ior(a, b): Same(Int), COMMUTATIVE => ints(a | b);
            "`a ^ b`." IXor ixor(a, b): Same(Int), COMMUTATIVE => ints(a ^ b);
            "`!a`, bit by bit." INot inot(a): Same(Int) => ints(!a);
            "`a << count`. Undefined from the width up." Shl shl(a, count): ByInteger(Int)
                => ints(a.like(a.word << count.below(a.bits)?));
            "`a >> count`, filling with zeros. Undefined from the width up." UShr ushr(a, count): ByInteger(Int)
                => ints(a.like(a.word >> count.below(a.bits)?));
            "`a >> count`, filling with the sign. Undefined from the width up." SShr sshr(a, count): ByInteger(Int)
                => ints({
                    let count = count.below(a.bits)?;
                    Int::new(a.word >> count, a.bits - count).sign_extend(a.bits)
                });
            "`base` with `count` bits at `offset` taken from the low bits of `field`."
                BitFieldInsert bit_field_insert(base, field, offset, count): BitField => ints({
                    let (offset, count) = base.field(offset, count)?;
                    let mask = W::ones(count) << offset;
                    base.like(base.word & !mask | field.word << offset & mask)
                });
            "`count` bits at `offset`, zero-extended." UBitField ubit_field(base, offset, count): BitField
                => ints({
                    let (offset, count) = base.field(offset, count)?;
                    base.like(base.word >> offset & W::ones(count))
                });
            "`count` bits at `offset`, sign-extended." SBitField sbit_field(base, offset, count): BitField
                => ints(match base.field(offset, count)? {
                    (_, 0) => base.number(0),
                    (offset, count) => Int::new(base.word >> offset, count).sign_extend(base.bits),
                });
            "The bits in reverse order." BitReverse bit_reverse(a): Same(Int)
                => ints(a.like(a.word.reverse_bits() >> (W::BITS - a.bits)));
            "How many bits are set." BitCount bit_count(a) -> ty: Convert(Int, Int)
                => per_lane(|lane| Int::new(W::from(lane.int(0).word.count_ones().into()), lane.result_bits(0)).word());
            "The index of the lowest set bit, or -1." FindLsb find_lsb(a): Same(Int)
                => ints(a.number(if a.is_zero() { -1 } else { a.word.trailing_zeros().into() }));
            "The index of the highest set bit, or -1." UFindMsb ufind_msb(a): Same(Int) => ints(a.highest_bit());
            "The index of the highest bit that differs from the sign, or -1." SFindMsb sfind_msb(a): Same(Int)
                => ints(if a.is_negative() { !a } else { a }.highest_bit());
            "How many zeros lie above the highest set bit; the width for 0." Clz clz(a): Same(Int)
                => ints(a.number(a.leading_zeros().into()));
            "How many zeros lie below the lowest set bit; the width for 0." Ctz ctz(a): Same(Int)
                => ints(a.number(a.word.trailing_zeros().min(a.bits).into()));
            "The bytes in reverse order. The width is a multiple of 8." ByteSwap byte_swap(a): Same(Bytes)
                => ints(a.like(a.word.swap_bytes() >> (W::BITS - a.bits)));

            "`a == b`." IEq ieq(a, b): Test(Int), COMMUTATIVE => ints(a.word == b.word);
            "`a != b`." INe ine(a, b): Test(Int), COMMUTATIVE => ints(a.word != b.word);
            "`a < b`, unsigned." ULt ult(a, b): Test(Int) => ints(a.word < b.word);
            "`a <= b`, unsigned." ULe ule(a, b): Test(Int) => ints(a.word <= b.word);
            "`a > b`, unsigned." UGt ugt(a, b): Test(Int) => ints(a.word > b.word);
            "`a >= b`, unsigned." UGe uge(a, b): Test(Int) => ints(a.word >= b.word);
            "`a < b`, signed." SLt slt(a, b): Test(Int) => ints(a.signed() < b.signed());
            "`a <= b`, signed." SLe sle(a, b): Test(Int) => ints(a.signed() <= b.signed());
            "`a > b`, signed." SGt sgt(a, b): Test(Int) => ints(a.signed() > b.signed());
            "`a >= b`, signed." SGe sge(a, b): Test(Int) => ints(a.signed() >= b.signed());

            "Whether both are true." And and(a, b): Same(Bool), COMMUTATIVE => ints(a & b);
            "Whether either is true." Or or(a, b): Same(Bool), COMMUTATIVE => ints(a | b);
            "Whether the booleans differ." Xor xor(a, b): Same(Bool), COMMUTATIVE => ints(a ^ b);
            "Whether the booleans agree." Xnor xnor(a, b): Same(Bool), COMMUTATIVE => ints(a.word == b.word);
            "Whether it is false." Not not(a): Same(Bool) => ints(!a);
            "Whether any lane is true." Any any(a): Reduce(Bool)
                => across(|x, out| set(out, x.words(0).contains(&1).into()));
            "Whether every lane is true." All all(a): Reduce(Bool)
                => across(|x, out| set(out, (!x.words(0).contains(&0)).into()));
            "Whether an odd number of lanes is true." Parity parity(a): Reduce(Bool)
                => across(|x, out| reduce(x, out, AluOp::Xor));
            "The sum of the lanes, wrapping." ReduceIAdd reduce_iadd(a): Reduce(Int)
                => across(|x, out| reduce(x, out, AluOp::IAdd));
            "The product of the lanes, wrapping." ReduceIMul reduce_imul(a): Reduce(Int)
                => across(|x, out| reduce(x, out, AluOp::IMul));
            "The bits set in every lane." ReduceIAnd reduce_iand(a): Reduce(Int)
                => across(|x, out| reduce(x, out, AluOp::IAnd));
            "The bits set in any lane." ReduceIOr reduce_ior(a): Reduce(Int) => across(|x, out| reduce(x, out, AluOp::IOr));
            "The bits set in an odd number of lanes." ReduceIXor reduce_ixor(a): Reduce(Int)
                => across(|x, out| reduce(x, out, AluOp::IXor));
            "The least lane, unsigned." ReduceUMin reduce_umin(a): Reduce(Int) => across(|x, out| reduce(x, out, AluOp::UMin));
            "The greatest lane, unsigned." ReduceUMax reduce_umax(a): Reduce(Int)
                => across(|x, out| reduce(x, out, AluOp::UMax));
            "The least lane, signed." ReduceSMin reduce_smin(a): Reduce(Int) => across(|x, out| reduce(x, out, AluOp::SMin));
            "The greatest lane, signed." ReduceSMax reduce_smax(a): Reduce(Int)
                => across(|x, out| reduce(x, out, AluOp::SMax));
            "The sum of the lanes, from lane 0 up." ReduceFAdd reduce_fadd(a): Reduce(Float)
                => across(|x, out| reduce(x, out, AluOp::FAdd));
            "The product of the lanes, from lane 0 up." ReduceFMul reduce_fmul(a): Reduce(Float)
                => across(|x, out| reduce(x, out, AluOp::FMul));
            "The least lane, as `fmin` picks." ReduceFMin reduce_fmin(a): Reduce(Float)
                => across(|x, out| reduce(x, out, AluOp::FMin));
            "The greatest lane, as `fmax` picks." ReduceFMax reduce_fmax(a): Reduce(Float)
                => across(|x, out| reduce(x, out, AluOp::FMax));
            "`a` where `condition` holds, else `b`." Select select(condition, a, b): Select
                => ints(if condition.is_zero() { b } else { a });
            "The lane at a computed index. Undefined out of range." LaneAt lane_at(vector, index): LaneAt, MAY_TRAP
                => across(|x, out| x.picked(1).map(|lane| x.int(0, lane).word.write(out)).is_some());
            "`vector` with the lane at a computed index replaced. Undefined out of range."
                WithLaneAt with_lane_at(vector, lane, index): WithLaneAt, MAY_TRAP => across(|x, out| {
                    let Some(lane) = x.picked(2) else { return false };
                    out.copy_from_slice(x.words(0));
                    x.layout(0).write(out, lane, x.int(1, 0).word);
                    true
                });

            "`a + b`." FAdd fadd(a, b): Same(Float), COMMUTATIVE => floats(a + b);
            "`a - b`." FSub fsub(a, b): Same(Float) => floats(a - b);
            "`a * b`." FMul fmul(a, b): Same(Float), COMMUTATIVE => floats(a * b);
            "`a / b`." FDiv fdiv(a, b): Same(Float) => floats(a / b);
            "`1 / a`. A device may be off by 1 ULP." Reciprocal reciprocal(a): Same(Float) => floats(a.like(1.0) / a);
            "The remainder of `a / b`, with the sign of `a`." FRem frem(a, b): Same(Float)
                => floats(a.like(a.value % b.value));
            "The remainder of `a / b`, with the sign of `b`." FMod fmod(a, b): Same(Float) => floats(a.modulo(b));
            "`-a`." FNeg fneg(a): Same(Float) => per_lane(|lane| lane.int(0).like(lane.float_bits().signed()).word());
            "`a * b + c`. The evaluator rounds once; a device may round twice." Fma fma(a, b, c): Same(Float)
                => floats(a.fused(b, c));
            "The magnitude." FAbs fabs(a): Same(Float)
                => per_lane(|lane| Some(lane.float_bits().word & W::ones(lane.int(0).bits - 1)));
            "-1, 0 or 1, by the sign of `a`." FSign fsign(a): Same(Float)
                => floats(a.map(|a| if a == 0.0 { 0.0 } else { a.signum() }));
            "The lesser; either if one is NaN." FMin fmin(a, b): Same(Float), COMMUTATIVE => floats(a.min(b));
            "The greater; either if one is NaN." FMax fmax(a, b): Same(Float), COMMUTATIVE => floats(a.max(b));
            "`fmin(fmax(a, low), high)`." FClamp fclamp(a, low, high): Same(Float) => floats(a.max(low).min(high));
            "The lesser; the other if one is NaN." NMin nmin(a, b): Same(Float), COMMUTATIVE => floats(a.min(b));
            "The greater; the other if one is NaN." NMax nmax(a, b): Same(Float), COMMUTATIVE => floats(a.max(b));
            "`nmin(nmax(a, low), high)`." NClamp nclamp(a, low, high): Same(Float) => floats(a.max(low).min(high));
            "`a` held to [0, 1]; 0 for NaN." Saturate saturate(a): Same(Float) => floats(a.clamp(0.0, 1.0));
            "`a * (1 - weight) + b * weight`." Mix mix(a, b, weight): Same(Float)
                => floats(a * (a.like(1.0) - weight) + b * weight);
            "0 if `a < edge`, else 1." Step step(edge, a): Same(Float)
                => floats(a.like(if a.value < edge.value { 0.0 } else { 1.0 }));
            "Hermite interpolation from 0 at `low` to 1 at `high`." SmoothStep smooth_step(low, high, a): Same(Float)
                => floats({
                    let t = ((a - low) / (high - low)).clamp(0.0, 1.0);
                    t * t * (t.like(3.0) - t.like(2.0) * t)
                });
            "The nearest whole number; halves go either way." Round round(a): Same(Float)
                => floats(a.map(f64::round_ties_even));
            "The nearest whole number; halves go to the even one." RoundEven round_even(a): Same(Float)
                => floats(a.map(f64::round_ties_even));
            "Rounded toward zero." Trunc trunc(a): Same(Float) => floats(a.map(f64::trunc));
            "Rounded down." Floor floor(a): Same(Float) => floats(a.map(f64::floor));
            "Rounded up." Ceil ceil(a): Same(Float) => floats(a.map(f64::ceil));
            "`a - floor(a)`." Fract fract(a): Same(Float) => floats(a - a.map(f64::floor));
            "The fraction and the whole part, both with the sign of `a`." Modf modf(a) -> pair: Pair(Float)
                => floats(a.map(|a| if a.is_infinite() { 0.0 } else { a.fract() }.copysign(a))), floats(a.map(f64::trunc));
            "The significand, of magnitude in [0.5, 1), and the exponent." Frexp frexp(a) -> pair: Frexp
                => floats(a.split_exponent()?.0), per_lane(|lane| {
                    let (_, exponent) = lane.float(0).split_exponent()?;
                    Int::new(W::ZERO, lane.result_bits(1)).number(exponent.into()).word()
                });
            "`a` times 2 to the `exponent`." Ldexp ldexp(a, exponent): ByInteger(Float)
                => per_lane(|lane| lane.float(0).scale(lane.int(1).clamped(4096)).word());
            "A 32-bit float cut to the precision and range of a half." QuantizeToF16 quantize_to_f16(a): Same(Float)
                => floats({
                    const LEAST_NORMAL: f64 = 1.0 / 16384.0;
                    let half = Float::new(a.value, 16, FloatModes::default()).value;
                    a.like(if half.abs() < LEAST_NORMAL { 0f64.copysign(half) } else { half })
                });
            "The square root." Sqrt sqrt(a): Same(Float) => floats(a.map(f64::sqrt));
            "`1 / sqrt(a)`." InverseSqrt inverse_sqrt(a): Same(Float) => floats(a.like(1.0) / a.map(f64::sqrt));
            "`a` to the power `b`." Pow pow(a, b): Same(Float)
                => floats({
                    let is_undefined = a.value < 0.0 || (a.value == 0.0 && b.value <= 0.0);
                    (!is_undefined).then(|| a.like(a.value.powf(b.value)))
                });
            "e to the power `a`." Exp exp(a): Same(Float) => floats(a.map(f64::exp));
            "2 to the power `a`." Exp2 exp2(a): Same(Float) => floats(a.map(f64::exp2));
            "The natural logarithm." Log log(a): Same(Float) => floats(a.map(f64::ln));
            "The logarithm to base 2." Log2 log2(a): Same(Float) => floats(a.map(f64::log2));
            "Degrees as radians." Radians radians(a): Same(Float) => floats(a * a.like(PI / 180.0));
            "Radians as degrees." Degrees degrees(a): Same(Float) => floats(a * a.like(180.0 / PI));
            "The sine." Sin sin(a): Same(Float) => floats(a.map(f64::sin));
            "The cosine." Cos cos(a): Same(Float) => floats(a.map(f64::cos));
            "The tangent." Tan tan(a): Same(Float) => floats(a.map(f64::tan));
            "The arc sine." Asin asin(a): Same(Float) => floats(a.map(f64::asin));
            "The arc cosine." Acos acos(a): Same(Float) => floats(a.map(f64::acos));
            "The arc tangent." Atan atan(a): Same(Float) => floats(a.map(f64::atan));
            "The angle of the point (`x`, `y`)." Atan2 atan2(y, x): Same(Float)
                => floats((y.value != 0.0 || x.value != 0.0).then(|| y.like(y.value.atan2(x.value))));
            "The hyperbolic sine." Sinh sinh(a): Same(Float) => floats(a.map(f64::sinh));
            "The hyperbolic cosine." Cosh cosh(a): Same(Float) => floats(a.map(f64::cosh));
            "The hyperbolic tangent." Tanh tanh(a): Same(Float) => floats(a.map(f64::tanh));
            "The inverse hyperbolic sine." Asinh asinh(a): Same(Float) => floats(a.map(f64::asinh));
            "The inverse hyperbolic cosine." Acosh acosh(a): Same(Float) => floats(a.map(f64::acosh));
            "The inverse hyperbolic tangent." Atanh atanh(a): Same(Float) => floats(a.map(f64::atanh));

            "`a == b`; false for NaN." FEq feq(a, b): Test(Float), COMMUTATIVE
                => floats(matches!(order(a, b), Some(Equal)));
            "`a != b`; false for NaN." FNe fne(a, b): Test(Float), COMMUTATIVE
                => floats(matches!(order(a, b), Some(Less | Greater)));
            "`a < b`; false for NaN." FLt flt(a, b): Test(Float) => floats(matches!(order(a, b), Some(Less)));
            "`a <= b`; false for NaN." FLe fle(a, b): Test(Float) => floats(matches!(order(a, b), Some(Less | Equal)));
            "`a > b`; false for NaN." FGt fgt(a, b): Test(Float) => floats(matches!(order(a, b), Some(Greater)));
            "`a >= b`; false for NaN." FGe fge(a, b): Test(Float)
                => floats(matches!(order(a, b), Some(Greater | Equal)));
            "`a == b`; true for NaN." FUEq fueq(a, b): Test(Float), COMMUTATIVE
                => floats(matches!(order(a, b), None | Some(Equal)));
            "`a != b`; true for NaN." FUNe fune(a, b): Test(Float), COMMUTATIVE
                => floats(matches!(order(a, b), None | Some(Less | Greater)));
            "`a < b`; true for NaN." FULt fult(a, b): Test(Float) => floats(matches!(order(a, b), None | Some(Less)));
            "`a <= b`; true for NaN." FULe fule(a, b): Test(Float)
                => floats(matches!(order(a, b), None | Some(Less | Equal)));
            "`a > b`; true for NaN." FUGt fugt(a, b): Test(Float)
                => floats(matches!(order(a, b), None | Some(Greater)));
            "`a >= b`; true for NaN." FUGe fuge(a, b): Test(Float)
                => floats(matches!(order(a, b), None | Some(Greater | Equal)));
            "Whether it is NaN." IsNan is_nan(a): Test(Float) => floats(a.value.is_nan());
            "Whether it is infinite." IsInf is_inf(a): Test(Float) => floats(a.value.is_infinite());

            "A vector or matrix times a scalar." Scale scale(a, factor): ByScalar, ACROSS_LANES => floats(a * factor);
            "The dot product." Dot dot(a, b): Reduce(Float), COMMUTATIVE
                => across(|x, out| fill(out, x.floats(), |[a, b], _| a.dot(b)));
            "The Euclidean length." Length length(a): Reduce(Float)
                => across(|x, out| fill(out, x.floats(), |[a], _| a.length()));
            "`length(a - b)`." Distance distance(a, b): Reduce(Float), COMMUTATIVE
                => across(|x, out| fill(out, x.floats(), |[a, b], _| linear::distance(a, b)));
            "The cross product." Cross cross(a, b): Cross => across(|x, out| fill(out, x.floats(), linear::cross));
            "`a / length(a)`." Normalize normalize(a): Same(Float), ACROSS_LANES
                => across(|x, out| fill(out, x.floats(), |[a], lane| a.lane(lane) / a.length()));
            "`normal` if `dot(reference, incident) < 0`, else its negation."
                FaceForward face_forward(normal, incident, reference): Same(Float), ACROSS_LANES
                => across(|x, out| fill(out, x.floats(), linear::face_forward));
            "The direction of a reflection." Reflect reflect(incident, normal): Same(Float), ACROSS_LANES
                => across(|x, out| fill(out, x.floats(), linear::reflect));
            "The direction of a refraction." Refract refract(incident, normal, eta): ByScalar, ACROSS_LANES
                => across(|x, out| fill(out, x.floats(), linear::refract));
            "A matrix times a matrix or a column, or a row times a matrix." MatMul matmul(a, b): MatrixProduct
                => across(|x, out| fill(out, x.floats(), linear::product));
            "A column times a row." OuterProduct outer_product(column, row): OuterProduct
                => across(|x, out| {
                    fill(out, x.floats(), |[column, row], at| {
                        column.lane(at % column.rows) * row.lane(at / column.rows)
                    })
                });
            "The transpose." Transpose transpose(a): Transpose
                => across(|x, out| {
                    let (rows, columns) = (usize::from(x.layout(0).rows), usize::from(x.layout(0).columns));
                    for (at, word) in out.iter_mut().enumerate() {
                        *word = x.words(0)[at % columns * rows + at / columns];
                    }
                    true
                });
            "The determinant." Determinant determinant(a): Determinant
                => across(|x, out| fill(out, x.floats(), |[a], _| a.determinant()));
            "The inverse of a matrix." Inverse inverse(a): Inverse
                => across(|x, out| fill(out, x.floats(), linear::inverse));

            "Zero-extended or cut to another width." UConvert uconvert(a) -> ty: Convert(Int, Int)
                => per_lane(|lane| Int::new(lane.int(0).word, lane.result_bits(0)).word());
            "Sign-extended or cut to another width." SConvert sconvert(a) -> ty: Convert(Int, Int)
                => per_lane(|lane| lane.int(0).sign_extend(lane.result_bits(0)).word());
            "The nearest float of another format." FConvert fconvert(a) -> ty: Convert(Float, Float)
                => per_lane(|lane| Float::new(lane.float(0).value, lane.result_bits(0), lane.layouts.modes).word());
            "The float nearest to an unsigned integer." UToF utof(a) -> ty: Convert(Int, Float)
                => per_lane(|lane| lane.integer_as_float(lane.int(0), false).word());
            "The float nearest to a signed integer." SToF stof(a) -> ty: Convert(Int, Float)
                => per_lane(|lane| lane.integer_as_float(lane.int(0).magnitude(), lane.int(0).is_negative()).word());
            "Rounded toward zero, as unsigned. Undefined out of range."
                FToU ftou(a) -> ty: Convert(Float, Int), MAY_TRAP
                => per_lane(|lane| lane.float(0).to_int(lane.result_bits(0), false).word());
            "Rounded toward zero, as signed. Undefined out of range." FToS ftos(a) -> ty: Convert(Float, Int), MAY_TRAP
                => per_lane(|lane| lane.float(0).to_int(lane.result_bits(0), true).word());
            "The same bits as another type. The first lane or element holds the lowest, and a boolean is one."
                Bitcast bitcast(a) -> ty: Bitcast => across(bitcast);
            "Four floats in [-1, 1] as bytes." PackSnorm4x8 pack_snorm4x8(a): Pack(4)
                => across(|x, out| pack(x, out, |a, bits| normalized(a, -1.0, bits - 1)));
            "Four floats in [0, 1] as bytes." PackUnorm4x8 pack_unorm4x8(a): Pack(4)
                => across(|x, out| pack(x, out, |a, bits| normalized(a, 0.0, bits)));
            "Two floats in [-1, 1] as 16-bit integers." PackSnorm2x16 pack_snorm2x16(a): Pack(2)
                => across(|x, out| pack(x, out, |a, bits| normalized(a, -1.0, bits - 1)));
            "Two floats in [0, 1] as 16-bit integers." PackUnorm2x16 pack_unorm2x16(a): Pack(2)
                => across(|x, out| pack(x, out, |a, bits| normalized(a, 0.0, bits)));
            "Two floats as halves." PackHalf2x16 pack_half2x16(a): Pack(2)
                => across(|x, out| pack(x, out, |a, bits| Float::new(a.value, bits, x.layouts.modes).encode()));
            "Bytes as four floats in [-1, 1]." UnpackSnorm4x8 unpack_snorm4x8(a): Unpack(4)
                => across(|x, out| {
                    unpack(x, out, |a| (f64::from(a.clamped(1 << 16)) / u64::ones(a.bits - 1) as f64).max(-1.0))
                });
            "Bytes as four floats in [0, 1]." UnpackUnorm4x8 unpack_unorm4x8(a): Unpack(4)
                => across(|x, out| unpack(x, out, |a| a.word as f64 / u64::ones(a.bits) as f64));
            "16-bit integers as two floats in [-1, 1]." UnpackSnorm2x16 unpack_snorm2x16(a): Unpack(2)
                => across(|x, out| {
                    unpack(x, out, |a| (f64::from(a.clamped(1 << 16)) / u64::ones(a.bits - 1) as f64).max(-1.0))
                });
            "16-bit integers as two floats in [0, 1]." UnpackUnorm2x16 unpack_unorm2x16(a): Unpack(2)
                => across(|x, out| unpack(x, out, |a| a.word as f64 / u64::ones(a.bits) as f64));
            "Halves as two floats." UnpackHalf2x16 unpack_half2x16(a): Unpack(2)
                => across(|x, out| unpack(x, out, |a| Float::decode(a.word, a.bits, x.layouts.modes).value));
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
    let signature_allows = matches!(
        signature,
        Same(_) | Pair(_) | Checked | Test(_) | Convert(..) | ByInteger(_) | BitField | Select | Frexp
    );
    Row { arity, signature, traits: traits.union(Traits::PURE), lane_wise: lane_wise && signature_allows }
}

macro_rules! declare_ops {
    ($($doc:literal $variant:ident $name:ident($($operand:ident),*) $(-> $form:ident)?:
        $signature:expr $(, $note:ident)? => $($meaning:expr),+;)*) => {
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

        const ROWS: &[Row] = {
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

    #[inline]
    #[track_caller]
    pub(crate) fn assert_arity(self, count: usize) {
        assert!(count == self.arity(), "`{self}` takes {} operands, not {count}", self.arity());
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
