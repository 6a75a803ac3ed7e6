//! Collects the terms of integer sums.
//!
//! ```text
//! %next = iadd %x, 1
//! %a = imul %next, 4
//! %b = shl %x, 2        =>   return 4
//! %d = isub %a, %b
//! return %d
//! ```
//!
//! A sum or a difference is expanded into a constant plus multiples of a few values. If some terms have merged, and what is
//! left takes at most one instruction, that replaces it. So the code never grows, whatever else uses the parts. Integers
//! wrap, so the algebra is exact.

use smallvec::SmallVec;
use tepui_ir::{AluOp, Flags, Module, Op, Value};

use super::{CurrentInst, Rewrite, Simplifier};

/// How many instructions one sum is expanded through.
const MOST_EXPANSIONS: u32 = 4;

/// The ops that a sum is expanded through.
pub(super) const LINEAR_OPS: [AluOp; 7] =
    [AluOp::IAdd, AluOp::ISub, AluOp::INeg, AluOp::IMul, AluOp::Shl, AluOp::UConvert, AluOp::SConvert];

struct Term {
    value: Value,
    /// The conversion that widens the value, if the term is not the value itself.
    extension: Option<AluOp>,
    factor: u64,
}

#[derive(Default)]
struct Sum {
    terms: SmallVec<[Term; 8]>,
    constant: u64,
    expansions: u32,
    has_merged: bool,
}

impl Sum {
    /// Adds a multiple of a value.
    fn add(&mut self, module: &Module, value: Value, factor: u64) {
        if let Some(number) = module.as_bits(value) {
            self.constant = self.constant.wrapping_add(number.wrapping_mul(factor));
        } else if self.expansions >= MOST_EXPANSIONS || self.expand(module, value, factor).is_none() {
            self.add_term(Term { value, extension: None, factor });
        }
    }

    /// Adds the parts of a value. `None` if it is no linear op, and so nothing was added.
    fn expand(&mut self, module: &Module, value: Value, factor: u64) -> Option<()> {
        let view = module.view(module.producer(value)?);
        let Op::Alu(op) = *view.op() else { return None };
        if view.flags().contains(Flags::RELAXED) {
            return None;
        }
        let number = || module.as_bits(view.operand(1));
        let bits = |value| module.types().bits(module.type_of(value));
        let (first, second) = match op {
            AluOp::IAdd => (factor, Some(factor)),
            AluOp::ISub => (factor, Some(factor.wrapping_neg())),
            AluOp::INeg => (factor.wrapping_neg(), None),
            AluOp::IMul => (factor.wrapping_mul(number()?), None),
            AluOp::Shl => (factor << number().filter(|&count| count < bits(value).into())?, None),
            AluOp::UConvert | AluOp::SConvert if bits(view.operand(0)) < bits(value) => {
                self.expansions += 1;
                self.add_extension(module, op, view.operand(0), factor);
                return Some(());
            }
            _ => return None,
        };
        self.expansions += 1;
        self.add(module, view.operand(0), first);
        second.inspect(|&second| self.add(module, view.operand(1), second));
        Some(())
    }

    /// Adds a widened value. Widening passes through the addition of a constant only if that cannot wrap.
    fn add_extension(&mut self, module: &Module, extension: AluOp, mut value: Value, factor: u64) {
        let is_signed = extension == AluOp::SConvert;
        let promise = if is_signed { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP };
        if let Some([base, step]) = module.match_alu(value, AluOp::IAdd)
            && module.value_flags(value) & (promise | Flags::RELAXED) == promise
            && let Some(step) =
                if is_signed { module.as_signed(step).map(|it| it as u64) } else { module.as_bits(step) }
        {
            (value, self.constant) = (base, self.constant.wrapping_add(step.wrapping_mul(factor)));
        }
        self.add_term(Term { value, extension: Some(extension), factor });
    }

    fn add_term(&mut self, term: Term) {
        match self.terms.iter_mut().find(|it| (it.value, it.extension) == (term.value, term.extension)) {
            Some(like) => (like.factor, self.has_merged) = (like.factor.wrapping_add(term.factor), true),
            None => self.terms.push(term),
        }
    }
}

impl Simplifier<'_> {
    /// Rewrites an `iadd` or an `isub`.
    #[inline(never)]
    pub(super) fn collect_terms(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        let (types, ty, mut sum) = (self.module.types(), current.ty, Sum::default());
        let mask = u64::MAX >> 64u32.checked_sub(types.bits(ty)).filter(|_| types.is_scalar(ty))?;
        sum.expand(self.module, self.module.result(current.inst), 1)?;
        sum.terms.retain(|term| term.factor & mask != 0);
        if !sum.has_merged || sum.expansions < 2 || sum.terms.iter().any(|term| term.extension.is_some()) {
            return None;
        }
        let terms: SmallVec<[_; 8]> = sum.terms.iter().map(|term| (term.value, term.factor & mask)).collect();
        let mut int = |number: u64| self.module.const_int(ty, number as i64);
        // A factor of `mask` is -1.
        match (&terms[..], sum.constant & mask) {
            ([], constant) => Some(Rewrite::Value(int(constant))),
            (&[(a, 1)], 0) => self.as_result(current, a),
            (&[(a, 1)], constant) => Rewrite::inst(AluOp::IAdd, [a, int(constant)]),
            (&[(a, factor)], constant) if factor == mask => Rewrite::inst(AluOp::ISub, [int(constant), a]),
            (&[(a, factor)], 0) => Rewrite::inst(AluOp::IMul, [a, int(factor)]),
            (&[(a, 1), (b, 1)], 0) => Rewrite::inst(AluOp::IAdd, [a, b]),
            (&[(a, 1), (b, factor)] | &[(b, factor), (a, 1)], 0) if factor == mask => {
                Rewrite::inst(AluOp::ISub, [a, b])
            }
            _ => None,
        }
    }
}
