//! Reads the conversions to integers that saturate or round, as plain ones.
//!
//! ```text
//! OpDecorate %n SaturatedConversion            %whole = ceil %x
//! OpDecorate %n FPRoundingMode RTP       =>    %safe = %whole if it is in range, and else 0.0
//! %n = OpConvertFToU %uchar %x                 %cut: u8 = ftou %safe
//!                                              %n = 255 if %whole is 256.0 or more, and else %cut
//! ```
//!
//! The IR's conversions round toward zero and are undefined out of range, so no back end needs more than those. A
//! conversion to a float keeps its rounding mode as a flag.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{AluOp, Builder, DecorationKind, Error, Type, Value};

use super::select_if;
use crate::binary::{Instruction, Result};
use crate::reader::{Reader, ResultId};

impl Reader<'_> {
    /// Returns false, and does nothing, if the conversion is a plain one.
    pub(super) fn conversion(&mut self, result: ResultId, instruction: Instruction) -> Result<bool> {
        use Opcode::*;
        let (rounded, saturated) = (DecorationKind::FPRoundingMode, DecorationKind::SaturatedConversion);
        let opcode = instruction.opcode;
        let saturates = matches!(opcode, SatConvertSToU | SatConvertUToS)
            || self.find_decoration(result.id, &[saturated]).is_some();
        let mode = self.find_decoration(result.id, &[rounded]).map(|it| it.literal()).transpose()?;
        if !saturates && mode.is_none() {
            return Ok(false);
        }
        let rounding = match mode {
            Some(0) => Some(AluOp::RoundEven),
            None | Some(1) => None,
            Some(2) => Some(AluOp::Ceil),
            Some(3) => Some(AluOp::Floor),
            Some(other) => return Err(Error::invalid(format!("there is no rounding mode {other}"))),
        };
        self.drop_decorations(result.id, &[saturated, rounded])?;
        let [source] = instruction.last_words()?;
        let (x, to) = (self.value(source)?, result.ty);
        let (types, from) = (self.module.types(), self.module.type_of(x));
        ensure!(
            types.is_int(to) && types.lanes(to) == types.lanes(from),
            "it gives an integer for each lane"
        );
        let is_signed = matches!(opcode, ConvertFToS | SConvert | SatConvertUToS);
        if matches!(opcode, ConvertFToU | ConvertFToS) {
            self.float_type_of(x)?;
            self.expand(result, |b| {
                let x = rounding.map_or(x, |op| b.value(op, &[x]));
                if saturates { saturate_float(b, x, to, is_signed) } else { cut_float(b, x, to, is_signed) }
            })?;
        } else {
            ensure!(types.is_int(from), "it takes integers");
            let takes_signed = matches!(opcode, SConvert | SatConvertSToU);
            self.expand(result, |b| {
                let x =
                    if saturates { clamp_integer(b, x, takes_signed, range(b, to, is_signed)) } else { x };
                b.typed(if takes_signed { AluOp::SConvert } else { AluOp::UConvert }, &[x], to)
            })?;
        }
        Ok(true)
    }
}

/// The least and the greatest integer of a type.
fn range(b: &Builder<'_>, ty: Type, is_signed: bool) -> (i128, i128) {
    let end = 1 << (b.types().bits(ty) - u32::from(is_signed));
    (if is_signed { -end } else { 0 }, end - 1)
}

fn clamp_integer(b: &mut Builder<'_>, mut x: Value, is_signed: bool, (least, most): (i128, i128)) -> Value {
    let ty = b.type_of(x);
    let (own_least, own_most) = range(b, ty, is_signed);
    if own_least < least {
        let least = b.const_int(ty, least as i64);
        x = select_if(b, (AluOp::SLt, x, least), least, x);
    }
    if own_most > most {
        let most = b.const_int(ty, most as i64);
        x = select_if(b, (if is_signed { AluOp::SGt } else { AluOp::UGt }, x, most), most, x);
    }
    x
}

fn cut_float(b: &mut Builder<'_>, x: Value, to: Type, is_signed: bool) -> Value {
    b.typed(if is_signed { AluOp::FToS } else { AluOp::FToU }, &[x], to)
}

/// A NaN gives 0. The bounds are powers of two, so they are exact, or else infinite where every finite float fits.
fn saturate_float(b: &mut Builder<'_>, x: Value, to: Type, is_signed: bool) -> Value {
    let (from, (least, most)) = (b.type_of(x), range(b, to, is_signed));
    let [low, high, zero] =
        [least, most + 1, 0].map(|it| b.const_float(from, it as f64).expect("an IEEE float"));
    let safe = select_if(b, (AluOp::FGt, x, low), x, zero);
    let safe = select_if(b, (AluOp::FLt, x, high), safe, zero);
    let mut cut = cut_float(b, safe, to, is_signed);
    let [least, most] = [least, most].map(|bound| b.const_int(to, bound as i64));
    if is_signed {
        cut = select_if(b, (AluOp::FLe, x, low), least, cut);
    }
    select_if(b, (AluOp::FGe, x, high), most, cut)
}
