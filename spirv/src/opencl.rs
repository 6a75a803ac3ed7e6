//! The instructions of `OpenCL.std` that are one op or one intrinsic in the IR.

pub use rspirv::spirv::OpenclStd100Op as Instruction;
use tepui_ir::{AluOp, OpenClFunction, Type, Types};

/// The name of the extended instruction set.
pub const SET: &str = "OpenCL.std";

/// Whether the type is one of OpenCL's integers or floats, or one of its vectors of them.
pub fn is_opencl_number(types: &Types, ty: Type) -> bool {
    matches!(types.bits(ty), 8 | 16 | 32 | 64)
        && (!types.is_vector(ty) || matches!(types.lanes(ty), 2 | 3 | 4 | 8 | 16))
}

both_ways! {
    /// The instruction of a float function. A few have a second result, and take a pointer to store it through.
    function_instruction: OpenClFunction,
    /// The float function of an instruction.
    function: Instruction {
        Ceil = ceil, Floor = floor, Trunc = trunc, Rint = rint, Round = round, Fract = fract, Modf = modf,
        Fabs = fabs, Sign = sign, Copysign = copysign, Fmax = fmax, Fmin = fmin, FmaxCommon = fmax_common,
        FminCommon = fmin_common, Fclamp = fclamp, Maxmag = maxmag, Minmag = minmag, Fdim = fdim, Step = step,
        Fma = fma, Fmod = fmod, Remainder = remainder, Remquo = remquo, Frexp = frexp, Ldexp = ldexp,
        Ilogb = ilogb, Logb = logb, Nextafter = nextafter, Nan = nan, Mad = mad, Mix = mix,
        Smoothstep = smoothstep, Degrees = degrees, Radians = radians, Sqrt = sqrt, Rsqrt = rsqrt,
        Cbrt = cbrt, Hypot = hypot, Pow = pow, Powr = powr, Pown = pown, Rootn = rootn, Exp = exp,
        Exp2 = exp2, Exp10 = exp10, Expm1 = expm1, Log = log, Log2 = log2, Log10 = log10, Log1p = log1p,
        Sin = sin, Cos = cos, Tan = tan, Sinpi = sinpi, Cospi = cospi, Tanpi = tanpi, Asin = asin,
        Acos = acos, Atan = atan, Atan2 = atan2, Asinpi = asinpi, Acospi = acospi, Atanpi = atanpi,
        Atan2pi = atan2pi, Sinh = sinh, Cosh = cosh, Tanh = tanh, Asinh = asinh, Acosh = acosh, Atanh = atanh,
        Erf = erf, Erfc = erfc, Tgamma = tgamma, Lgamma = lgamma, LgammaR = lgamma_r, Length = length,
        Distance = distance, Normalize = normalize, FastLength = fast_length, FastDistance = fast_distance,
        FastNormalize = fast_normalize, HalfCos = half_cos, HalfDivide = half_divide, HalfExp = half_exp,
        HalfExp2 = half_exp2, HalfExp10 = half_exp10, HalfLog = half_log, HalfLog2 = half_log2,
        HalfLog10 = half_log10, HalfPowr = half_powr, HalfRecip = half_recip, HalfRsqrt = half_rsqrt,
        HalfSin = half_sin, HalfSqrt = half_sqrt, HalfTan = half_tan, NativeCos = native_cos,
        NativeDivide = native_divide, NativeExp = native_exp, NativeExp2 = native_exp2,
        NativeExp10 = native_exp10, NativeLog = native_log, NativeLog2 = native_log2,
        NativeLog10 = native_log10, NativePowr = native_powr, NativeRecip = native_recip,
        NativeRsqrt = native_rsqrt, NativeSin = native_sin, NativeSqrt = native_sqrt, NativeTan = native_tan,
    }
}

both_ways! {
    /// The instruction of an ALU op on integers.
    integer_instruction: AluOp,
    /// The ALU op of an instruction on integers.
    integer_alu: Instruction {
        SAbs = s_abs, SAddSat = s_add_sat, UAddSat = u_add_sat, SSubSat = s_sub_sat, USubSat = u_sub_sat,
        SClamp = s_clamp, UClamp = u_clamp, SMax = s_max, UMax = u_max, SMin = s_min, UMin = u_min,
        Clz = clz, Ctz = ctz, BitCount = popcount,
    }
}
