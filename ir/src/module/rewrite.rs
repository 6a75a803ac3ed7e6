//! The usual shape of a pass: visit each instruction, match it, and build what replaces it.

use rustc_hash::FxHashSet;

use super::Module;
use crate::{Builder, Error, Flags, Inst, Op, Progress, Value, Values};

impl Module {
    /// Shows `replace` each instruction of every function, in order, with a builder just before it.
    ///
    /// If it returns values, one for each result, they replace the instruction. New code takes that
    /// instruction's source location, and is not visited. To keep an instruction it returns `None`, and must
    /// then have built nothing.
    ///
    /// New float arithmetic is as [strict](crate::Flags::strictness) as the strictest of the instruction and of the
    /// arithmetic that it bypasses, such as the product in a sum that becomes an `fma`.
    ///
    /// ```
    /// # use tepui_ir::{AluOp, Module};
    /// let mut module = Module::parse("tepui 1 fn @f(%x: u32) -> u32 { %y = ineg %x  return %y }")?;
    /// let progress = module.rewrite(|b, inst| {
    ///     let [x] = b.operands_if(inst, AluOp::INeg)?;
    ///     Some(b.isub(0, x))
    /// });
    /// assert!(progress.changed() && module.to_string().contains("%y: u32 = isub 0, %x"));
    /// # Ok::<(), tepui_ir::ParseError>(())
    /// ```
    ///
    /// A replacement must have its result's type. An integer that differs only in signedness is cast to it.
    ///
    /// # Panics
    ///
    /// If `replace` returns more or fewer values than the instruction has results.
    pub fn rewrite<R: Into<Values>>(
        &mut self,
        mut replace: impl FnMut(&mut Builder<'_>, Inst) -> Option<R>,
    ) -> Progress {
        self.try_rewrite(|b, inst| Ok(replace(b, inst))).expect("nothing returns an error")
    }

    /// As [`rewrite`](Self::rewrite), and stops at the first error, which it places at the instruction.
    pub fn try_rewrite<R: Into<Values>>(
        &mut self,
        mut replace: impl FnMut(&mut Builder<'_>, Inst) -> Result<Option<R>, Error>,
    ) -> Result<Progress, Error> {
        let mut progress = Progress::Unchanged;
        let mut walk = self.walk();
        while let Some(inst) = walk.next(self) {
            let previous = self.previous(inst);
            let replaced = replace(&mut Builder::before(self, inst), inst);
            if let Some(values) = replaced.map_err(|error| self.error_at(inst, error))? {
                let mut values = values.into();
                assert_eq!(values.len(), self.results(inst).len(), "each result needs one replacement");
                self.match_signedness(inst, &mut values);
                if self.may_have_flags(Flags::EXACT) {
                    self.inherit_from_bypassed(inst, previous, &values);
                }
                self.replace(inst, &values);
                progress = Progress::Changed;
            }
        }
        self.drop_use_counts();
        Ok(progress)
    }

    /// An integer op's operands may differ from its result in signedness, and new code takes its type from those.
    fn match_signedness(&mut self, old: Inst, values: &mut [Value]) {
        for (index, value) in values.iter_mut().enumerate() {
            let (types, wanted, given) =
                (self.types(), self.type_of(self.results(old)[index]), self.type_of(*value));
            let shape = |ty| types.is_int(ty).then(|| (types.bits(ty), types.lanes(ty)));
            if wanted != given && shape(wanted).is_some() && shape(wanted) == shape(given) {
                *value = Builder::before(self, old).reinterpret(*value, wanted);
            }
        }
    }

    /// Makes the code between `previous` and `old` as strict as the arithmetic that fed `old` and does not feed it.
    fn inherit_from_bypassed(&mut self, old: Inst, previous: Option<Inst>, results: &[Value]) {
        /// How many instructions one pattern is taken to span.
        const MOST_BYPASSED: usize = 32;
        let first = previous.map_or_else(|| self.first(self.parent(old)), |previous| self.next(previous));
        let mut new = Vec::new();
        for inst in std::iter::successors(first, |&inst| self.next(inst)).take_while(|&inst| inst != old) {
            new.push(inst);
            new.extend(self.regions(inst).iter().flat_map(|&region| self.insts_within(region)));
        }
        let used: FxHashSet<Value> =
            new.iter().flat_map(|&inst| self.iter_operands(inst)).chain(results.iter().copied()).collect();
        let (mut pending, b) = (self.operands(old).to_vec(), &mut Builder::before(self, old));
        for _ in 0..MOST_BYPASSED {
            let Some(value) = pending.pop() else { break };
            if let Some(inst) =
                b.producer(value).filter(|&inst| !used.contains(&value) && b.computes_floats(inst))
            {
                b.inherit(inst);
                pending.extend(b.iter_operands(inst));
            }
        }
        new.into_iter().for_each(|inst| b.pass_on_strictness(inst));
    }

    /// The instruction's operands, if it is that op.
    ///
    /// `construct`, `switch`, `loop` and the exits that carry values take any number of operands. One of those matches
    /// only if it has `N`.
    ///
    /// # Panics
    ///
    /// If the op takes a fixed number of operands, and that is not `N`. For an ALU op it panics whether or not the
    /// instruction matches, and for any other op at the first match.
    #[inline]
    #[track_caller]
    pub fn operands_if<const N: usize>(&self, inst: Inst, op: impl Into<Op>) -> Option<[Value; N]> {
        use Op::*;
        let op = op.into();
        if let Alu(alu) = op {
            alu.assert_arity(N);
        }
        let operands = (self.op(inst) == op).then(|| self.operands(inst))?;
        let varies = matches!(op, Construct | Switch | Loop | Return) || self.exit_target(inst).is_some();
        assert!(varies || operands.len() == N, "`{op}` takes {} operands, not {N}", operands.len());
        operands[..].try_into().ok()
    }
}
