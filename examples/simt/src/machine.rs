//! The machine: its registers, its instructions and their assembly.
//!
//! A *wave* runs up to 32 lanes in step, under a mask of those that are active. An instruction does nothing
//! when no lane is. Registers have 32 bits, and a boolean is 0 or 1.

use std::fmt;

use tepui::exec::Descriptor;
use tepui::ir::{AluOp, AtomicOp, BuiltIn};

/// A compiled compute shader. It displays as assembly.
#[derive(Debug)]
pub struct Kernel {
    pub(crate) code: Vec<Instruction>,
    /// How many scalar registers it uses, and how many for each lane.
    pub(crate) registers: [usize; 2],
    pub(crate) lanes: u32,
    pub(crate) workgroup_size: [u32; 3],
    pub(crate) shared_bytes: usize,
    pub(crate) scratch_bytes: usize,
    /// What the driver puts in each slot of the descriptor table.
    pub(crate) descriptors: Vec<Descriptor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    /// One register for the wave. Writing it takes the lowest active lane's result.
    Scalar(usize),
    /// A register for each lane. Writing it leaves inactive lanes alone.
    Lane(usize),
    Immediate(u32),
}

#[derive(Debug)]
pub(crate) struct Instruction {
    pub(crate) opcode: Opcode,
    pub(crate) to: Option<Operand>,
    pub(crate) from: Vec<Operand>,
}

/// A kind of memory. A global address is two words, the low one first. Others are one, of 16 bits if shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    Shared,
    /// Each lane's own.
    Scratch,
    /// Push constants.
    Constant,
}

/// An access names its space and its width in bytes. Its operands are an address, an offset and any data.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Opcode {
    Alu(&'static Alu),
    Load(Space, usize),
    Store(Space, usize),
    Atomic(Space, AtomicOp),
    /// `axis`: a fact about the dispatch or the lane.
    Special(BuiltIn),
    /// `slot, word`: the low or high word of a buffer's address, or its size.
    Descriptor,
    /// `condition`: a bit for each active lane in which it holds.
    Ballot,
    /// `value, lane`: the value in that lane.
    Shuffle,
    Barrier,
    /// `condition`: puts aside the lanes in which it fails, until `Else`. The two sides rejoin at `EndIf`.
    If,
    Else,
    EndIf,
    Loop,
    /// Puts the active lanes aside until the innermost loop ends.
    Break,
    /// Puts the active lanes aside until its `Rejoin`.
    Continue,
    Rejoin,
    /// Goes back to just after `Loop` if any lane is active.
    EndLoop,
    /// Ends the active lanes.
    Halt,
}

/// An arithmetic instruction: its mnemonic, the IR ops that it does, and what it does to three words.
#[derive(Debug)]
pub(crate) struct Alu(pub(crate) &'static str, pub(crate) &'static [AluOp], pub(crate) fn([u32; 3]) -> u32);

fn f(bits: u32) -> f32 {
    f32::from_bits(bits)
}

pub(crate) const MOVE: Alu = Alu("mov", &[], |[a, ..]| a);
pub(crate) const MULTIPLY_ADD: Alu = Alu("mad", &[], |[a, b, c]| a.wrapping_mul(b).wrapping_add(c));
pub(crate) const MULTIPLY_HIGH: Alu =
    Alu("mul.high", &[], |[a, b, _]| ((u64::from(a) * u64::from(b)) >> 32) as u32);
/// `value, bits`: the low bits, extended.
pub(crate) const ZERO_EXTEND: Alu = Alu("zext", &[], |[a, b, _]| a << (32 - b) >> (32 - b));
pub(crate) const SIGN_EXTEND: Alu = Alu("sext", &[], |[a, b, _]| ((a << (32 - b)) as i32 >> (32 - b)) as u32);

#[rustfmt::skip]
const ALU: &[Alu] = { use AluOp::*; &[
    Alu("add", &[IAdd], |[a, b, _]| a.wrapping_add(b)),
    Alu("sub", &[ISub], |[a, b, _]| a.wrapping_sub(b)),
    Alu("neg", &[INeg], |[a, ..]| a.wrapping_neg()),
    Alu("mul", &[IMul, UMulExtended], |[a, b, _]| a.wrapping_mul(b)),
    Alu("div.u", &[UDiv], |[a, b, _]| a.checked_div(b).unwrap_or(0)),
    Alu("rem.u", &[UMod], |[a, b, _]| a.checked_rem(b).unwrap_or(0)),
    Alu("div.s", &[SDiv], |[a, b, _]| (a as i32).checked_div(b as i32).unwrap_or(0) as u32),
    Alu("rem.s", &[SRem], |[a, b, _]| (a as i32).checked_rem(b as i32).unwrap_or(0) as u32),
    Alu("min.u", &[UMin], |[a, b, _]| a.min(b)),
    Alu("max.u", &[UMax], |[a, b, _]| a.max(b)),
    Alu("min.s", &[SMin], |[a, b, _]| (a as i32).min(b as i32) as u32),
    Alu("max.s", &[SMax], |[a, b, _]| (a as i32).max(b as i32) as u32),
    Alu("and", &[IAnd, And], |[a, b, _]| a & b),
    Alu("or", &[IOr, Or], |[a, b, _]| a | b),
    Alu("xor", &[IXor, Xor], |[a, b, _]| a ^ b),
    Alu("not", &[INot], |[a, ..]| !a),
    Alu("shl", &[Shl], |[a, b, _]| a.wrapping_shl(b)),
    Alu("shr.u", &[UShr], |[a, b, _]| a.wrapping_shr(b)),
    Alu("shr.s", &[SShr], |[a, b, _]| (a as i32).wrapping_shr(b) as u32),
    Alu("popcount", &[BitCount], |[a, ..]| a.count_ones()),
    Alu("select", &[Select], |[a, b, c]| if a != 0 { b } else { c }),
    Alu("zero", &[Not], |[a, ..]| (a == 0).into()),
    Alu("eq", &[IEq, Xnor], |[a, b, _]| (a == b).into()),
    Alu("ne", &[INe], |[a, b, _]| (a != b).into()),
    Alu("lt.u", &[ULt], |[a, b, _]| (a < b).into()),
    Alu("le.u", &[ULe], |[a, b, _]| (a <= b).into()),
    Alu("gt.u", &[UGt], |[a, b, _]| (a > b).into()),
    Alu("ge.u", &[UGe], |[a, b, _]| (a >= b).into()),
    Alu("lt.s", &[SLt], |[a, b, _]| ((a as i32) < b as i32).into()),
    Alu("le.s", &[SLe], |[a, b, _]| (a as i32 <= b as i32).into()),
    Alu("gt.s", &[SGt], |[a, b, _]| (a as i32 > b as i32).into()),
    Alu("ge.s", &[SGe], |[a, b, _]| (a as i32 >= b as i32).into()),
    Alu("add.f", &[FAdd], |[a, b, _]| (f(a) + f(b)).to_bits()),
    Alu("sub.f", &[FSub], |[a, b, _]| (f(a) - f(b)).to_bits()),
    Alu("neg.f", &[FNeg], |[a, ..]| (-f(a)).to_bits()),
    Alu("abs.f", &[FAbs], |[a, ..]| f(a).abs().to_bits()),
    Alu("mul.f", &[FMul], |[a, b, _]| (f(a) * f(b)).to_bits()),
    Alu("div.f", &[FDiv], |[a, b, _]| (f(a) / f(b)).to_bits()),
    Alu("fma.f", &[Fma], |[a, b, c]| f(a).mul_add(f(b), f(c)).to_bits()),
    Alu("min.f", &[FMin, NMin], |[a, b, _]| f(a).min(f(b)).to_bits()),
    Alu("max.f", &[FMax, NMax], |[a, b, _]| f(a).max(f(b)).to_bits()),
    Alu("floor.f", &[Floor], |[a, ..]| f(a).floor().to_bits()),
    Alu("ceil.f", &[Ceil], |[a, ..]| f(a).ceil().to_bits()),
    Alu("trunc.f", &[Trunc], |[a, ..]| f(a).trunc().to_bits()),
    Alu("round.f", &[Round, RoundEven], |[a, ..]| f(a).round_ties_even().to_bits()),
    Alu("exp2.f", &[Exp2], |[a, ..]| f(a).exp2().to_bits()),
    Alu("log2.f", &[Log2], |[a, ..]| f(a).log2().to_bits()),
    Alu("sin.f", &[Sin], |[a, ..]| f(a).sin().to_bits()),
    Alu("cos.f", &[Cos], |[a, ..]| f(a).cos().to_bits()),
    Alu("rsqrt.f", &[InverseSqrt], |[a, ..]| f(a).sqrt().recip().to_bits()),
    Alu("sqrt.f", &[Sqrt], |[a, ..]| f(a).sqrt().to_bits()),
    Alu("eq.f", &[FEq], |[a, b, _]| (f(a) == f(b)).into()),
    Alu("ne.f", &[FUNe], |[a, b, _]| (f(a) != f(b)).into()),
    Alu("lt.f", &[FLt], |[a, b, _]| (f(a) < f(b)).into()),
    Alu("ge.f", &[FGe], |[a, b, _]| (f(a) >= f(b)).into()),
    Alu("float.u", &[UToF], |[a, ..]| (a as f32).to_bits()),
    Alu("float.s", &[SToF], |[a, ..]| (a as i32 as f32).to_bits()),
    Alu("int.u", &[FToU], |[a, ..]| f(a) as u32),
    Alu("int.s", &[FToS], |[a, ..]| f(a) as i32 as u32),
]};

/// The instruction that does an op on 32 bits, if the machine has one.
pub(crate) fn alu(op: AluOp) -> Option<&'static Alu> {
    ALU.iter().find(|alu| alu.1.contains(&op))
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(index) => write!(f, "s{index}"),
            Self::Lane(index) => write!(f, "v{index}"),
            Self::Immediate(word @ ..=9999) => write!(f, "{word}"),
            Self::Immediate(word) => write!(f, "{word:#x}"),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { registers: [scalar, lane], shared_bytes, scratch_bytes, .. } = self;
        writeln!(f, "; {scalar} scalar and {lane} lane registers")?;
        writeln!(f, "; {shared_bytes} shared and {scratch_bytes} scratch bytes")?;
        let mut depth = 0;
        for Instruction { opcode, to, from } in &self.code {
            let mnemonic = match opcode {
                Opcode::Alu(alu) => alu.0.into(),
                Opcode::Load(space, bytes) => format!("load.{space:?}.b{}", 8 * bytes),
                Opcode::Store(space, bytes) => format!("store.{space:?}.b{}", 8 * bytes),
                Opcode::Atomic(space, op) => format!("atomic.{space:?}.{op}"),
                Opcode::Special(built_in) => format!("special.{built_in}"),
                other => format!("{other:?}"),
            };
            let operands: Vec<String> = to.iter().chain(from).map(Operand::to_string).collect();
            depth -= usize::from(matches!(
                opcode,
                Opcode::Else | Opcode::EndIf | Opcode::Rejoin | Opcode::EndLoop
            ));
            let line = format!("{} {}", mnemonic.to_lowercase(), operands.join(", "));
            writeln!(f, "{}{}", "  ".repeat(depth), line.trim_end())?;
            depth += usize::from(matches!(opcode, Opcode::If | Opcode::Else | Opcode::Loop | Opcode::Rejoin));
        }
        Ok(())
    }
}
