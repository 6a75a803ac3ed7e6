//! Rounds by arithmetic where SPIR-V cannot state a conversion's rounding mode.
//!
//! `FPRoundingMode` is allowed only on a conversion to `f16` whose result is stored and used for nothing else. After
//! a pass has, say, packed that result into a word,
//!
//! ```text
//! %half: f16 = fconvert %x [rounding(toward_zero)]
//! ```
//!
//! becomes code that scales `%x` until a half's last bit is worth 1, rounds that to a whole number, and scales it back.
//! What is left converts exactly, whichever way the device rounds.

use tepui_ir::analysis::Uses;
use tepui_ir::{
    AluOp, Builder, Flags, FloatControls, FloatFormat, Inst, Modes, Module, Op, Progress, Rounding, Value,
};

const LARGEST_HALF: f64 = 65504.0;
/// The exponent of the least normal half, as `frexp` counts it, and the bits in a half's significand.
const LEAST_EXPONENT: i32 = -13;
const SIGNIFICAND_BITS: i32 = 11;

/// The rounding mode that an instruction must state, since its entry point's is another.
pub(crate) fn own_rounding(flags: Flags, implied: Flags) -> Option<Rounding> {
    flags.rounding().filter(|&mode| mode != Rounding::OfEntryPoint && Some(mode) != implied.rounding())
}

/// Rounds by arithmetic where SPIR-V cannot state the rounding mode of a conversion to `f16`.
pub fn expand_rounding_modes(module: &mut Module) -> Progress {
    // A kernel may state any mode on any conversion.
    if !module.may_have_flags(Flags::MODES) || module.is_kernel() {
        return Progress::Unchanged;
    }
    let (controls, uses, mut found) = (FloatControls::by_function(module), Uses::new(module), Vec::new());
    let is_store = |inst| {
        let takes_mode = Modes::SSBO | Modes::GLOBAL | Modes::OUTPUT;
        matches!(module.op(inst), Op::Store(_))
            && takes_mode.contains(module.modes_of(module.operand(inst, 0)))
    };
    for function in module.functions() {
        for inst in module.insts_within(module[function].body()).filter(|&inst| gives_halves(module, inst)) {
            let mode = own_rounding(module.flags(inst), controls(function).implied(module, inst));
            let is_only_stored = uses.of(module.result(inst)).all(|user| is_store(user.inst));
            let is_allowed =
                is_only_stored && matches!(mode, Some(Rounding::NearestEven | Rounding::TowardZero));
            found.extend(mode.filter(|_| !is_allowed).map(|mode| (inst, mode)));
        }
    }
    for &(inst, mode) in &found {
        module.set_flags(inst, module.flags(inst).with_rounding(None));
        let source = module.operand(inst, 0);
        let rounded = nearest_half(&mut Builder::before(module, inst), source, mode);
        module.set_operand(inst, 0, rounded);
    }
    (!found.is_empty()).into()
}

fn gives_halves(module: &Module, inst: Inst) -> bool {
    module.op(inst) == Op::Alu(AluOp::FConvert)
        && module.types().float_format(module.type_of(module.result(inst))) == Some(FloatFormat::F16)
}

/// The half that `x` rounds to, in the format of `x`.
fn nearest_half(b: &mut Builder<'_>, x: Value, mode: Rounding) -> Value {
    b.use_flags(Flags::EXACT);
    let (_, exponent) = b.frexp(x);
    let exponent = b.smax(exponent, LEAST_EXPONENT);
    let unit = b.isub(exponent, SIGNIFICAND_BITS);
    let inverse = b.ineg(unit);
    let units = b.ldexp(x, inverse);
    let (whole, least, most) = match mode {
        Rounding::TowardZero => (b.trunc(units), -LARGEST_HALF, LARGEST_HALF),
        Rounding::Up => (b.ceil(units), -LARGEST_HALF, f64::INFINITY),
        Rounding::Down => (b.floor(units), f64::NEG_INFINITY, LARGEST_HALF),
        _ => (b.round_even(units), f64::NEG_INFINITY, f64::INFINITY),
    };
    let mut rounded = b.ldexp(whole, unit);
    // Past the largest half lies either that half or infinity.
    let (is_above, is_below) = (b.fgt(rounded, LARGEST_HALF), b.flt(rounded, -LARGEST_HALF));
    rounded = b.select(is_above, most, rounded);
    rounded = b.select(is_below, least, rounded);
    let magnitude = b.fabs(x);
    let is_finite = b.flt(magnitude, f64::INFINITY);
    b.select(is_finite, rounded, x)
}
