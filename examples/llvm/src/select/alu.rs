//! Arithmetic. By now it is scalar, and most ops are one LLVM instruction or intrinsic.

use tepui::ir::AluOp::{self, *};
use tepui::ir::{Error, Flags, Inst};

use super::syntax::{Operand, list};
use super::{Selector, lacking};

/// The LLVM instruction that takes the same two operands.
fn opcode(op: AluOp) -> Option<&'static str> {
    Some(match op {
        IAdd => "add",
        ISub => "sub",
        IMul => "mul",
        Shl => "shl",
        UShr => "lshr",
        SShr => "ashr",
        IAnd | And => "and",
        IOr | Or => "or",
        IXor | Xor => "xor",
        FAdd => "fadd",
        FSub => "fsub",
        FMul => "fmul",
        IEq | Xnor => "icmp eq",
        INe => "icmp ne",
        ULt => "icmp ult",
        ULe => "icmp ule",
        UGt => "icmp ugt",
        UGe => "icmp uge",
        SLt => "icmp slt",
        SLe => "icmp sle",
        SGt => "icmp sgt",
        SGe => "icmp sge",
        FEq => "fcmp oeq",
        FNe => "fcmp one",
        FLt => "fcmp olt",
        FLe => "fcmp ole",
        FGt => "fcmp ogt",
        FGe => "fcmp oge",
        FUEq => "fcmp ueq",
        FUNe => "fcmp une",
        FULt => "fcmp ult",
        FULe => "fcmp ule",
        FUGt => "fcmp ugt",
        FUGe => "fcmp uge",
        _ => return None,
    })
}

/// The LLVM intrinsic that takes the same operands.
fn intrinsic(op: AluOp) -> Option<&'static str> {
    Some(match op {
        UMin => "llvm.umin",
        UMax => "llvm.umax",
        SMin => "llvm.smin",
        SMax => "llvm.smax",
        BitReverse => "llvm.bitreverse",
        Fma => "llvm.fma",
        FAbs => "llvm.fabs",
        FMin | NMin => "llvm.minnum",
        FMax | NMax => "llvm.maxnum",
        Round | RoundEven => "llvm.rint",
        Trunc => "llvm.trunc",
        Floor => "llvm.floor",
        Ceil => "llvm.ceil",
        _ => return None,
    })
}

impl Selector<'_> {
    /// Writes the code for an op on the operands `x`, whose first result has the type `ty`.
    pub(super) fn alu(
        &mut self,
        inst: Inst,
        op: AluOp,
        x: &[Operand],
        ty: &str,
    ) -> Result<Vec<Operand>, Error> {
        let (module, flags) = (self.module, self.module.flags(inst));
        if module.computes_floats(inst) && !flags.has_ieee_modes() {
            return Err(lacking("directed rounding or flushing of denormals"));
        }
        // tepui has used the other permissions already. LLVM's `nnan` and `ninf` would make poison of a stray NaN.
        let approximate =
            if flags.contains(Flags::EXACT) || flags.denormals().is_some() { "" } else { "afn contract " };
        let bits = |value| module.types().bits(module.type_of(value));
        let (a, from, to) = (&x[0], bits(module.operand(inst, 0)), bits(module.results(inst)[0]));
        let resize = |extend, cut| if from < to { extend } else { cut };

        let result = match op {
            Select => self.emit(ty, format_args!("select {}", list(x))),
            INeg => self.binary("sub", &a.like(0), a),
            INot | Not => self.binary("xor", a, &a.like(-1)),
            // LLVM wants a count of the value's own type, and gives poison unless it is less than the width.
            Shl | UShr | SShr => {
                let is_narrower = bits(module.operand(inst, 1)) < from;
                let count = self.cast(if is_narrower { "zext" } else { "trunc" }, &x[1], ty);
                let count = self.binary("and", &count, &count.like(from - 1));
                self.binary(opcode(op).unwrap_or_default(), a, &count)
            }
            UMulExtended | SMulExtended => {
                let extend = if op == UMulExtended { "zext" } else { "sext" };
                let [a, b] = [0, 1].map(|index| self.cast(extend, &x[index], &format!("i{}", 2 * from)));
                let product = self.binary("mul", &a, &b);
                let high = self.binary("lshr", &product, &product.like(from));
                return Ok(vec![self.cast("trunc", &product, ty), self.cast("trunc", &high, ty)]);
            }
            BitCount => {
                let count = self.call("", "llvm.ctpop", x);
                self.cast(resize("zext", "trunc"), &count, ty)
            }
            UFindMsb => self.highest_bit(a, from),
            SFindMsb => {
                let sign = self.binary("ashr", a, &a.like(from - 1));
                let differing = self.binary("xor", a, &sign);
                self.highest_bit(&differing, from)
            }
            FindLsb => {
                let zeros = self.call("", "llvm.cttz", &[a.clone(), Operand::new("i1", false)]);
                let is_zero = self.binary("icmp eq", a, &a.like(0));
                self.emit(ty, format_args!("select {is_zero}, {ty} -1, {zeros}"))
            }

            FNeg => self.emit(ty, format_args!("fneg {a}")),
            IsNan => self.binary("fcmp uno", a, a),
            IsInf => {
                let magnitude = self.call("", "llvm.fabs", x);
                self.binary("fcmp oeq", &magnitude, &a.like("0x7FF0000000000000"))
            }
            FDiv => self.emit(ty, format_args!("fdiv {approximate}{a}, {}", x[1].name)),
            Sqrt => self.call(approximate, "llvm.sqrt", x),
            InverseSqrt => {
                let root = self.call(approximate, "llvm.sqrt", x);
                self.emit(ty, format_args!("fdiv {approximate}{ty} 1.0, {}", root.name))
            }
            Exp2 | Log2 | Sin | Cos if from <= 32 => {
                let [exp2, log2, sin, cos] = self.dialect.transcendentals;
                let name = match op {
                    Exp2 => exp2,
                    Log2 => log2,
                    Sin => sin,
                    _ => cos,
                };
                let single = self.cast("fpext", a, "float");
                let result = self.call(approximate, name, &[single]);
                self.cast("fptrunc", &result, ty)
            }

            Bitcast => self.cast("bitcast", a, ty),
            UConvert => self.cast(resize("zext", "trunc"), a, ty),
            SConvert => self.cast(resize("sext", "trunc"), a, ty),
            FConvert => self.cast(resize("fpext", "fptrunc"), a, ty),
            UToF => self.cast("uitofp", a, ty),
            SToF => self.cast("sitofp", a, ty),
            // Out of range LLVM gives poison, and `freeze` makes some number of that.
            FToU | FToS => {
                let converted = self.cast(if op == FToU { "fptoui" } else { "fptosi" }, a, ty);
                self.emit(ty, format_args!("freeze {converted}"))
            }
            _ => match (opcode(op), intrinsic(op)) {
                (Some(opcode), _) => self.binary(opcode, a, &x[1]),
                (_, Some(name)) => self.call("", name, x),
                _ => return Err(lacking(format!("`{op}`"))),
            },
        };
        Ok(vec![result])
    }

    fn highest_bit(&mut self, a: &Operand, bits: u32) -> Operand {
        let zeros = self.call("", "llvm.ctlz", &[a.clone(), Operand::new("i1", false)]);
        self.binary("sub", &a.like(bits - 1), &zeros)
    }
}
