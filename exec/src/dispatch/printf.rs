//! OpenCL C's `printf`: that of C99, with vectors and without `%n` or `*`.
//!
//! A conversion is `%[flags][width][.precision][vN][length]letter`. The lanes of a vector are joined by commas.

use super::device::DeviceHost;
use super::kernel::bytes_of;
use crate::error::{Fault, FindingKind};
use crate::machine::state::ThreadState;
use crate::memory::{Cell, low_bits};
use crate::program::pointer;
use crate::texel::decode_float;

/// The most bytes that a run prints, and that one conversion gives. OpenCL's least `printf` buffer is as large.
const OUTPUT_LIMIT: usize = 1 << 20;
/// No `f64` has a digit other than 0 this far past the point.
const PRECISION_LIMIT: usize = 1100;

#[derive(Default)]
struct Conversion<'a> {
    flags: &'a [u8],
    width: usize,
    precision: Option<usize>,
    lanes: Option<usize>,
    /// The width that `hh` or `h` cuts an integer to.
    bits: Option<u32>,
    letter: u8,
}

/// Prints, and gives the count of bytes. `None` if the output is full, for which `printf` gives -1.
pub(super) fn printf(device: &mut DeviceHost<'_>, state: &mut ThreadState) -> Result<Option<usize>, Fault> {
    let (module, operands) = (device.program.module, &state.request(device.program).operands);
    let inst = device.program.origins[state.next].0;
    let format = string_at(device, state, state.registers[operands[0].start])?;
    let (mut rest, mut text, mut arguments) = (&format[..], Vec::new(), operands.iter().enumerate().skip(1));
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' || rest.first() == Some(&b'%') {
            rest = &rest[usize::from(byte == b'%')..];
            text.push(byte);
            continue;
        }
        let conversion =
            Conversion::parse(&mut rest).ok_or_else(|| bad_call("its format has a bad conversion"))?;
        let (index, &span) =
            arguments.next().ok_or_else(|| bad_call("it has too few arguments for its format"))?;
        let (ty, letter) = (module.type_of(module.operand(inst, index)), char::from(conversion.letter));
        let fits = match letter {
            's' | 'p' => module.types().as_pointer(ty).is_some(),
            _ if "diouxXc".contains(letter) => module.types().is_int(ty) && span.bits <= 64,
            _ => module.types().is_float(ty),
        };
        if !fits || span.len != conversion.lanes.unwrap_or(1) {
            return Err(bad_call(&format!("`%{letter}` is given {}", module.types().display(ty))));
        }
        for register in span.range() {
            text.extend((register != span.start).then_some(b','));
            let cell = state.registers[register];
            match (letter, cell.defined()) {
                ('s', _) => {
                    let mut string = string_at(device, state, cell)?;
                    string.truncate(conversion.precision.unwrap_or(usize::MAX));
                    conversion.pad(&mut text, "", &string, false);
                }
                (_, Some(bits)) => conversion.number(&mut text, bits, span.bits),
                (_, None) => conversion.pad(&mut text, "", b"undefined", false),
            }
            if device.printed.len() + text.len() > OUTPUT_LIMIT {
                return Ok(None);
            }
        }
    }
    let fits = device.printed.len() + text.len() <= OUTPUT_LIMIT;
    device.printed.extend(text.iter().filter(|_| fits));
    Ok(fits.then_some(text.len()))
}

fn bad_call(cause: &str) -> Fault {
    tepui_ir::Error::invalid(format!("printf: {cause}")).into()
}

fn string_at(device: &mut DeviceHost<'_>, state: &mut ThreadState, start: Cell) -> Result<Vec<u8>, Fault> {
    let mut string = Vec::new();
    loop {
        let (memory, at) = device.program.bounded(pointer::moved(start, string.len() as i64), 1)?;
        match bytes_of(device, state, memory).read(at, 1).defined() {
            Some(0) => return Ok(string),
            Some(byte) => string.push(byte as u8),
            None => return Err(Fault::new(FindingKind::UndefinedBranch, "a string has an undefined byte")),
        }
    }
}

impl<'a> Conversion<'a> {
    /// Takes what follows a `%`.
    fn parse(rest: &mut &'a [u8]) -> Option<Self> {
        let mut take = |set: &[u8], most: usize| {
            let count = rest.iter().take(most).take_while(|byte| set.contains(byte)).count();
            rest.split_off(..count).unwrap_or_default()
        };
        let number = |digits: &[u8]| {
            digits.iter().fold(0, |sum, digit| (sum * 10 + usize::from(digit - b'0')).min(OUTPUT_LIMIT))
        };
        const DIGITS: &[u8] = b"0123456789";
        let (flags, width) = (take(b"-+ #0", usize::MAX), number(take(DIGITS, usize::MAX)));
        let precision = (!take(b".", 1).is_empty()).then(|| number(take(DIGITS, usize::MAX)));
        let lanes = (!take(b"v", 1).is_empty()).then(|| number(take(DIGITS, 2)));
        let bits = match take(b"hl", 2) {
            b"hh" => Some(8),
            b"h" => Some(16),
            _ => None,
        };
        let &letter = take(b"diouxXfFeEgGaAcsp", 1).first()?;
        Some(Self { flags, width, precision, lanes, bits, letter })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        [(is_negative, "-"), (self.has(b'+'), "+"), (self.has(b' '), " ")]
            .iter()
            .find(|it| it.0)
            .map_or("", |it| it.1)
    }

    /// Appends the prefix and the body, filled to the width. Zeros go between the two.
    fn pad(&self, text: &mut Vec<u8>, prefix: &str, body: &[u8], takes_zeros: bool) {
        let gap = self.width.saturating_sub(prefix.len() + body.len());
        let [before, between, after] = match () {
            () if self.has(b'-') => [0, 0, gap],
            () if self.has(b'0') && takes_zeros => [0, gap, 0],
            () => [gap, 0, 0],
        };
        text.extend(
            [&vec![b' '; before], prefix.as_bytes(), &vec![b'0'; between], body, &vec![b' '; after]].concat(),
        );
    }

    fn number(&self, text: &mut Vec<u8>, word: u64, bits: u32) {
        let (prefix, body, takes_zeros) = match self.letter {
            b'c' => return self.pad(text, "", &[word as u8], false),
            b'p' => ("0x".into(), format!("{word:x}"), false),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                self.integer(word, self.bits.unwrap_or(bits).min(bits))
            }
            _ => self.float(decode_float(word, bits)),
        };
        let cased =
            |part: String| if self.letter.is_ascii_uppercase() { part.to_ascii_uppercase() } else { part };
        self.pad(text, &cased(prefix), cased(body).as_bytes(), takes_zeros);
    }

    fn integer(&self, word: u64, bits: u32) -> (String, String, bool) {
        let (word, signed) = (word & low_bits(bits), (word << (64 - bits)) as i64 >> (64 - bits));
        let (prefix, digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => ("", word.to_string()),
            b'o' => ("", format!("{word:o}")),
            _ => (if self.has(b'#') && word != 0 { "0x" } else { "" }, format!("{word:x}")),
        };
        let digits = if word == 0 { "" } else { &digits };
        let least = usize::from(self.letter == b'o' && self.has(b'#'));
        let zeros = self.precision.unwrap_or(1).saturating_sub(digits.len()).max(least);
        (prefix.into(), "0".repeat(zeros) + digits, self.precision.is_none())
    }

    fn float(&self, value: f64) -> (String, String, bool) {
        let (sign, x) = (self.sign(value.is_sign_negative()), value.abs());
        if !x.is_finite() {
            return (sign.into(), if x.is_nan() { "nan" } else { "inf" }.into(), false);
        }
        let (letter, precision) =
            (self.letter.to_ascii_lowercase(), self.precision.unwrap_or(6).min(PRECISION_LIMIT));
        let (mut digits, exponent) = match letter {
            b'f' => (format!("{x:.precision$}"), String::new()),
            b'e' => scientific(x, precision),
            b'a' => hexadecimal(x, self.precision),
            _ => general(x, precision.max(1)),
        };
        if letter == b'g' && !self.has(b'#') && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        digits.extend((self.has(b'#') && !digits.contains('.')).then_some('.'));
        (format!("{sign}{}", if letter == b'a' { "0x" } else { "" }), digits + &exponent, true)
    }
}

/// The digits, with `precision` after the point, and the power of ten.
fn decimal(x: f64, precision: usize) -> (String, i32) {
    let text = format!("{x:.precision$e}");
    let (digits, exponent) = text.split_once('e').expect("the format has an exponent");
    (digits.into(), exponent.parse().expect("an exponent is a number"))
}

fn scientific(x: f64, precision: usize) -> (String, String) {
    let (digits, exponent) = decimal(x, precision);
    (digits, format!("e{exponent:+03}"))
}

/// `%g`: that many significant digits, with an exponent only if the number is very large or small.
fn general(x: f64, significant: usize) -> (String, String) {
    match decimal(x, significant - 1).1 {
        exponent if (-4..significant as i32).contains(&exponent) => {
            (format!("{x:.*}", (significant as i32 - 1 - exponent) as usize), String::new())
        }
        _ => scientific(x, significant - 1),
    }
}

fn hexadecimal(x: f64, precision: Option<usize>) -> (String, String) {
    const FRACTION_DIGITS: usize = 13;
    let (biased, fraction) = ((x.to_bits() >> 52) as i32, x.to_bits() & low_bits(52));
    let exponent = if x == 0.0 { 0 } else { biased.max(1) - 1023 };
    let count = precision.unwrap_or(FRACTION_DIGITS.saturating_sub(fraction.trailing_zeros() as usize / 4));
    let kept = count.min(FRACTION_DIGITS);
    let unit = 1u64 << (4 * (FRACTION_DIGITS - kept));
    let rounded = ((fraction | u64::from(biased != 0) << 52) as f64 / unit as f64).round_ties_even() as u64;
    let mut digits = format!("{rounded:0width$x}{}", "0".repeat(count - kept), width = kept + 1);
    if count != 0 {
        digits.insert(1, '.');
    }
    (digits, format!("p{exponent:+}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(format: &str, word: u64, bits: u32) -> String {
        let mut text = Vec::new();
        Conversion::parse(&mut &format.as_bytes()[1..]).unwrap().number(&mut text, word, bits);
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn numbers_are_printed_as_c_prints_them() {
        let integers = [
            ("%d", -7, "-7"),
            ("%+05d", 42, "+0042"),
            ("%-4u", 3, "3   "),
            ("%#X", 255, "0XFF"),
            ("%#o", 8, "010"),
            ("%hhd", 200, "-56"),
            ("%06.3i", -5, "  -005"),
            ("%.0d", 0, ""),
            ("%3c", 65, "  A"),
            ("%x", -1, "ffffffff"),
        ];
        for (format, number, expected) in integers {
            assert_eq!(printed(format, u64::from(i32::cast_unsigned(number)), 32), expected, "{format}");
        }
        let floats = [
            ("%f", 1.5, "1.500000"),
            ("%08.2f", -2.345, "-0002.35"),
            ("%.2E", 12345.0, "1.23E+04"),
            ("%g", 1e5, "100000"),
            ("%g", 1e6, "1e+06"),
            ("%g", 0.000125, "0.000125"),
            ("%#.0f", 3.0, "3."),
            ("%a", 0.75, "0x1.8p-1"),
            ("%.1a", 1.99, "0x2.0p+0"),
            ("%a", 0.0, "0x0p+0"),
            ("%05F", f64::INFINITY, "  INF"),
        ];
        for (format, number, expected) in floats {
            assert_eq!(printed(format, f64::to_bits(number), 64), expected, "{format}");
        }
    }
}
