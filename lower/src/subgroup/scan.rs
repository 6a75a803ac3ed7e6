//! Builds reductions and scans from one shuffle for each doubling of the subgroup. For four active invocations:
//!
//! ```text
//! %sum = subgroup.iadd.reduce %x  =>  %pair = iadd %x, (subgroup.shuffle_xor %x, 1)
//!                                     %four = iadd %pair, (subgroup.shuffle_xor %pair, 2)
//!                                     %sum = subgroup.broadcast %four, 0
//! ```
//!
//! This is the butterfly, or hypercube, algorithm. Before the step for a `width`, every active invocation holds the total
//! of its aligned block of that many. It fetches the total of the *sibling* block, which together with its own makes the
//! next larger one, and combines the two. A scan also keeps a prefix, to which it adds each sibling that lies below.
//!
//! A shuffle from an inactive invocation is undefined. But any active member of the sibling has its total. So where some
//! may be inactive, the source is the sibling's lowest bit in the ballot of the active ones, and a sibling with no such
//! bit counts as the identity. Booleans need no shuffle, since a ballot holds them all.

use tepui_ir::{AluOp, Error, Flags, Module, Scan, SubgroupOp, Type, Value, Values};

use super::operations::Lowering;

impl Lowering<'_, '_> {
    pub(super) fn combine(&mut self, op: AluOp, scan: Scan, operands: &[Value]) -> Result<Value, Error> {
        let (value, ty) = (operands[0], self.b.type_of(operands[0]));
        let cluster = operands.get(1).map(|&size| self.b.zero_extend(size, Type::U32));
        if ty == Type::BOOL {
            return Ok(self.combine_votes(op, scan, value, cluster));
        }
        if self.b.types().is_bool(ty) {
            let lanes = (0..self.b.types().lanes(ty)).map(|lane| {
                let vote = self.b.part(value, lane);
                self.combine_votes(op, scan, vote, cluster)
            });
            let lanes: Values = lanes.collect();
            return Ok(self.b.construct(ty, &lanes));
        }

        let fixed_cluster = cluster.and_then(|size| self.b.as_bits(size));
        let span = fixed_cluster.map_or(self.size, |size| size.min(self.size.into()) as u32);
        let active = (!self.is_fully_active).then(|| self.active());
        let mut total = value;
        let mut prefix = match scan {
            Scan::Inclusive => Some(value),
            Scan::Exclusive => Some(identity(self.b, op, ty)?),
            _ => None,
        };
        for width in (0..span.max(1).ilog2()).map(|step| 1u32 << step) {
            let mut sibling = self.sibling_total(op, total, width, active)?;
            if let Some(size) = cluster.filter(|_| fixed_cluster.is_none()) {
                let (is_within, nothing) = (self.b.ult(width, size), padding(self.b, op, ty)?);
                sibling = self.b.select(is_within, sibling, nothing);
            }
            if let Some(so_far) = prefix {
                let own = self.own_index();
                let upper_half = self.b.iand(own, width);
                let (is_below, longer) = (self.b.ine(upper_half, 0), self.apply(op, sibling, so_far));
                prefix = Some(self.b.select(is_below, longer, so_far));
            }
            if prefix.is_none() || 2 * width < span {
                total = self.apply(op, total, sibling);
            }
        }
        // All have the total by now, but only a broadcast shows divergence analysis that it is uniform.
        match scan {
            Scan::Reduce if self.is_fully_active => {
                let first = self.b.const_u32(0);
                self.emit_basic(SubgroupOp::Broadcast, &[total, first])
            }
            Scan::Reduce => self.emit_basic(SubgroupOp::BroadcastFirst, &[total]),
            _ => Ok(prefix.unwrap_or(total)),
        }
    }

    /// The total of the sibling block. `active` has a bit for each active invocation, unless they all are.
    fn sibling_total(
        &mut self,
        op: AluOp,
        total: Value,
        width: u32,
        active: Option<Value>,
    ) -> Result<Value, Error> {
        let Some(active) = active else {
            let width = self.b.const_u32(width);
            return self.emit_basic(SubgroupOp::ShuffleXor, &[total, width]);
        };
        let (own, b) = (self.own_index(), &mut *self.b);
        let block = if width == 1 { own } else { b.iand(own, !(width - 1)) };
        let start = b.ixor(block, width);
        let from_start = b.ushr(active, start);
        let from_start = b.zero_extend(from_start, if width > 32 { Type::U64 } else { Type::U32 });
        let members = b.iand(from_start, u64::MAX >> (64 - width));
        let source = if width == 1 {
            start
        } else {
            let lowest = b.find_lsb(members);
            let lowest = b.zero_extend(lowest, Type::U32);
            b.iadd(start, lowest)
        };
        let (exists, ty) = (b.ine(members, 0), b.type_of(total));
        let nothing = padding(b, op, ty)?;
        let fetched = self.emit_basic(SubgroupOp::Shuffle, &[total, source])?;
        Ok(self.b.select(exists, fetched, nothing))
    }

    /// Floats are combined exactly. If the optimizer fused or regrouped them, siblings would disagree on their total.
    fn apply(&mut self, op: AluOp, x: Value, y: Value) -> Value {
        // A subgroup's minimum and maximum pass over NaNs.
        let op = match op {
            AluOp::FMin => AluOp::NMin,
            AluOp::FMax => AluOp::NMax,
            op => op,
        };
        let ty = self.b.type_of(x);
        let result = self.b.typed(op, &[x, y], ty);
        if self.b.types().is_float(ty) {
            let flags = self.b.value_flags(result).as_strict_as(Flags::EXACT);
            self.b.set_value_flags(result, flags);
        }
        result
    }

    fn combine_votes(&mut self, op: AluOp, scan: Scan, vote: Value, cluster: Option<Value>) -> Value {
        // A conjunction holds if no invocation votes against it.
        let vote = if op == AluOp::And { self.b.not(vote) } else { vote };
        let votes = self.ballot(vote);
        let votes = self.covered(votes, scan, cluster);
        match op {
            AluOp::And => self.b.ieq(votes, 0),
            AluOp::Or => self.b.ine(votes, 0),
            _ => {
                let count = self.b.bit_count(votes, Type::U32);
                let parity = self.b.iand(count, 1);
                self.b.ine(parity, 0)
            }
        }
    }

    /// Of an integer that has a bit for each invocation, the bits that go into this one's result.
    pub(super) fn covered(&mut self, bits: Value, scan: Scan, cluster: Option<Value>) -> Value {
        if scan == Scan::Reduce {
            return bits;
        }
        let (own, ty) = (self.own_index(), self.b.type_of(bits));
        let b = &mut *self.b;
        let mask = match cluster {
            Some(size) => {
                let (ones, width) = (b.const_int(ty, -1), b.types().bits(ty));
                let (spare, aligner) = (b.isub(width, size), b.ineg(size));
                let (first_cluster, start) = (b.ushr(ones, spare), b.iand(own, aligner));
                b.shl(first_cluster, start)
            }
            None => {
                let first = b.const_bits(ty, 1 + u64::from(scan == Scan::Inclusive));
                let past = b.shl(first, own);
                b.isub(past, 1)
            }
        };
        b.iand(bits, mask)
    }
}

/// What an exclusive scan gives its first invocation.
pub(crate) fn identity(module: &mut Module, op: AluOp, ty: Type) -> Result<Value, Error> {
    let top = module.types().bits(ty) as usize - 1;
    let sign: [u64; 4] = std::array::from_fn(|word| if word == top / 64 { 1 << (top % 64) } else { 0 });
    Ok(match op {
        AluOp::IMul => module.const_bits(ty, 1),
        AluOp::UMin | AluOp::IAnd | AluOp::And => module.const_int(ty, -1),
        AluOp::SMin => module.const_wide(ty, sign.map(|word| !word)),
        AluOp::SMax => module.const_wide(ty, sign),
        AluOp::FMul => float(module, ty, 1.0)?,
        AluOp::FMin => float(module, ty, f64::INFINITY)?,
        AluOp::FMax => float(module, ty, f64::NEG_INFINITY)?,
        _ => module.const_zero(ty),
    })
}

/// What stands in for a missing value. It is the identity, but that adding +0 would lose the sign of a -0.
fn padding(module: &mut Module, op: AluOp, ty: Type) -> Result<Value, Error> {
    if op == AluOp::FAdd { float(module, ty, -0.0) } else { identity(module, op, ty) }
}

fn float(module: &mut Module, ty: Type, number: f64) -> Result<Value, Error> {
    let constant = module.const_float(ty, number);
    constant
        .ok_or_else(|| Error::unsupported(format!("a reduction or a scan of {}", module.types().display(ty))))
}
