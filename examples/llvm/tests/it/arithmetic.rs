//! Each op that the selector meets, on edge values, against the interpreter.

use tepui::Module;
use tepui_example_llvm::Triple;

use crate::{agreed_outcome, glsl, native, words};

/// The most expressions in a shader, each of which has a word of output in each invocation.
const MOST: usize = 128;

/// A shader in which each of 64 invocations takes a pair of 8 inputs as `a` and `b`, and stores each expression.
fn shader(ty: &str, declarations: &str, expressions: &str) -> Module {
    let stores =
        expressions.split(';').enumerate().map(|(at, it)| format!("results[own][{at}] = {ty}({it});\n"));
    glsl(&format!(
        "#extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer Inputs {{ {ty} inputs[8]; }};
        layout(binding = 1) buffer Results {{ {ty} results[64][{MOST}]; }};
        void main() {{
            uint own = gl_LocalInvocationIndex;
            {ty} a = inputs[own % 8], b = inputs[own / 8];
            {declarations}
            {}
        }}",
        stores.collect::<String>()
    ))
}

/// Integer operations, and the float operations whose results are exact.
pub(crate) fn integers() -> Module {
    shader(
        "uint",
        "int i = int(a), j = int(b);
        uint high, low, carry;
        int signed_high, signed_low;
        umulExtended(a, b, high, low);
        imulExtended(i, j, signed_high, signed_low);
        uint64_t wide = uint64_t(a) << 32 | b;
        precise float x = uintBitsToFloat(a), y = uintBitsToFloat(b), z = float(i % 1000) * 0.25;",
        "a + b; a - b; a * b; -i; ~a; a & b; a | b; a ^ b; a << (b & 31); a >> (b & 31); i >> (b & 31);
        a / max(b, 1); a % max(b, 1); i / (abs(j >> 1) + 1); i % (abs(j >> 1) + 1); a / 7; i / -3;
        min(a, b); min(i, j); max(i, j); clamp(i, -5, 9); abs(i); sign(i); high; low; signed_high; signed_low;
        uaddCarry(a, b, carry); carry; usubBorrow(a, b, carry); carry;
        bitCount(a); bitfieldReverse(a); findLSB(a); findMSB(a); findMSB(i);
        bitfieldExtract(a, j & 7, j & 15); bitfieldExtract(i, j & 7, j & 15); bitfieldInsert(a, b, j & 7, i & 15);
        a == b; a != b; a < b; a <= b; a > b; a >= b; i < j; i <= j; i > j; i >= j; (a < 9) != (b < 9); (a < 9) == (b < 9);
        wide * wide >> 32; wide / (uint64_t(a) + 1); int64_t(wide) >> (b & 63); int64_t(i) >> 32;
        int8_t(a) * int8_t(b); uint16_t(a) >> uint8_t(b & 15); uint8_t(a) / (uint8_t(b) | uint8_t(1));
        x == y; x != y; x < y; x <= y; x > y; x >= y; !(x < y); !(x >= y); isnan(x); isinf(x); isinf(double(x));
        floatBitsToUint(float(a)); floatBitsToUint(float(i)); floatBitsToUint(float(wide)); int(z); uint(abs(z));
        int(floor(z)); int(ceil(z)); int(trunc(z)); int(roundEven(z)); int(floor(double(z))); int(ceil(float16_t(z)));
        packUnorm4x8(vec4(z)); packHalf2x16(vec2(z, 1)); int(unpackHalf2x16(a & 0x63ff).x); int(ldexp(z, j & 7));
        uint(double(a) * 0.5)",
    )
}

/// Float operations that Vulkan lets a device round otherwise.
pub(crate) fn floats() -> Module {
    shader(
        "float",
        "float p = abs(a) + 0.5; float16_t h = float16_t(a), k = float16_t(b); double d = a; int exponent;",
        "a + b; a - b; a * b; b / p; 1 / p; -a; abs(a); fma(a, b, p); min(a, b); max(a, b); clamp(a, 0, 1); fract(a);
        sqrt(p); inversesqrt(p); exp2(a); log2(p); exp(a); pow(p, b); sin(a); cos(a); tanh(a); mod(a, p);
        asin(a / 4); acos(a / 4); atan(a); atan(b, p); frexp(p, exponent); exponent;
        h * k + h; max(h, k); clamp(h, 0.0hf, 1.0hf); exp2(floor(h)); sqrt(k * k); float16_t(d);
        d * d + b; d / p; sqrt(double(p)); inversesqrt(double(p)); min(d, b)",
    )
}

pub(crate) fn check(triple: Triple) {
    let edges = [0, 1, 37, 0x3f80_0000, 0x7f80_0000, 0x7fff_ffff, 0x8000_0000, 0xffff_fff9];
    agreed_outcome(triple, &integers(), &words(&[&edges, &[0; 64 * MOST]])).unwrap();

    let inputs = [0.0, 0.25, -0.5, 1.0, 1.5, -2.0, 2.75, 3.0].map(f32::to_bits);
    let (module, job) = (floats(), words(&[&inputs, &[0; 64 * MOST]]));
    let found = native(triple, &module, &job).unwrap().0.buffers[1].floats();
    let expected = tepui::exec::run(&module, &job).unwrap().buffers[1].floats();
    for (at, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        let is_close = (found - expected).abs() <= 1e-4 * expected.abs().max(1.0);
        assert!(is_close, "expression {} of invocation {} is {found}, not {expected}", at % MOST, at / MOST);
    }
}
