//! Values, and the arithmetic on them. No operation here can give an undefined result.

use tepui_ir::{AluOp, Builder, Module, Op, Scan, Subgroup, SubgroupOp, Type, Value};

use super::declarations::{random_integer, random_primitive};
use super::{Features, Generator};

const EDGES: [i64; 12] = [0, 0, 1, 1, -1, 2, 3, 4, 16, 255, i32::MIN as i64, i32::MAX as i64];

pub(super) fn float(b: &mut Builder<'_>, number: f64) -> Value {
    b.const_float(Type::F32, number).expect("an f32 can be encoded")
}

impl Generator {
    pub(super) fn primitive_type(&mut self, module: &mut Module) -> Type {
        random_primitive(module.types_mut(), &mut self.rng, self.features)
    }

    /// A value of any bare type, most often made from recent ones.
    pub(super) fn value(&mut self, b: &mut Builder<'_>, ty: Type) -> Value {
        let fitting = self.scope.values.iter().rev().copied().filter(|&value| b.type_of(value) == ty);
        let fitting: Vec<_> = fitting.take(4).collect();
        let part_count = b.types().part_count(ty);
        match part_count {
            _ if b.types().is_int(ty) && self.one_in(5) => b.const_int(ty, self.any(&EDGES)),
            _ if !fitting.is_empty() && !self.one_in(3) => self.any(&fitting),
            Some(_) if b.types().is_aggregate(ty) && self.one_in(2) => b.const_zero(ty),
            Some(count) => {
                let part = |index| b.types().part(ty, index).expect("it has that many parts");
                let types: Vec<_> = (0..count).map(part).collect();
                let parts: Vec<_> = types.into_iter().map(|ty| self.value(b, ty)).collect();
                b.construct(ty, &parts)
            }
            None if ty == Type::BOOL => self.condition(b),
            None if ty == Type::F32 => self.small_float(b),
            None if ty == Type::F64 => {
                let small = self.small_float(b);
                b.fconvert(small, ty)
            }
            None => {
                let integer = self.integer(b);
                if self.one_in(2) { b.zero_extend(integer, ty) } else { b.sign_extend(integer, ty) }
            }
        }
    }

    /// An integer of any width, taken from a recent value.
    fn integer(&mut self, b: &mut Builder<'_>) -> Value {
        if self.is_branching && self.one_in(6) {
            return self.scope.values[0];
        }
        let recent = self.scope.values.len().saturating_sub(8);
        let value = self.scope.values[self.rng.usize(recent..self.scope.values.len())];
        self.integer_in(b, value)
    }

    fn integer_in(&mut self, b: &mut Builder<'_>, mut value: Value) -> Value {
        while let Some(count) = b.types().part_count(b.type_of(value)) {
            value = b.extract(value, self.rng.u32(..count));
        }
        match b.type_of(value) {
            Type::F32 => b.bitcast(value, Type::U32),
            Type::F64 => b.bitcast(value, Type::U64),
            Type::BOOL => b.select(value, 7u32, 2u32),
            _ => value,
        }
    }

    /// A `u32` below `end`.
    pub(super) fn below(&mut self, b: &mut Builder<'_>, end: u32) -> Value {
        let integer = self.integer(b);
        let word = b.zero_extend(integer, Type::U32);
        b.umod(word, end)
    }

    /// Floats from memory have any bits, so they are only moved. Arithmetic is on these.
    fn small_float(&mut self, b: &mut Builder<'_>) -> Value {
        let small = self.below(b, 8);
        b.utof(small, Type::F32)
    }

    pub(super) fn small_floats(&mut self, b: &mut Builder<'_>, lanes: u32) -> Value {
        let parts: Vec<_> = (0..lanes).map(|_| self.small_float(b)).collect();
        if lanes == 1 { parts[0] } else { b.vector(&parts) }
    }

    pub(super) fn condition(&mut self, b: &mut Builder<'_>) -> Value {
        use AluOp::*;
        let left = self.integer(b);
        match self.rng.u8(..12) {
            0 => b.const_bool(self.rng.bool()),
            1 | 2 => {
                let operands = [self.condition(b), self.condition(b)];
                b.value(self.any(&[And, Or, Xor]), &operands)
            }
            3..7 => {
                let bit = b.iand(left, 1u32 << self.rng.u8(..3));
                b.ieq(bit, 0)
            }
            _ => {
                let right = self.value(b, b.type_of(left));
                b.value(self.any(&[IEq, INe, ULt, ULe, UGt, UGe, SLt, SLe, SGt, SGe]), &[left, right])
            }
        }
    }

    /// Lets later code use the value, and most often makes the results depend on it.
    pub(super) fn keep(&mut self, b: &mut Builder<'_>, value: Value) {
        self.scope.values.push(value);
        if !self.one_in(4) {
            self.observe(b, value);
        }
    }

    /// Mixes some scalar of the value into the digest.
    pub(super) fn observe(&mut self, b: &mut Builder<'_>, value: Value) {
        let mut word = self.integer_in(b, value);
        if b.types().bits(b.type_of(word)) == 64 {
            let high = b.ushr(word, 32);
            word = b.iadd(word, high);
        }
        let (word, digest) = (b.zero_extend(word, Type::U32), b.deref_var(self.declared.digest));
        let old = b.load(digest);
        let spread = b.imul(old, 31);
        let new = b.iadd(spread, word);
        b.store(digest, new);
    }

    pub(super) fn computation(&mut self, b: &mut Builder<'_>) {
        let value = match self.rng.u8(..12) {
            0 | 1 if self.has(Features::SUBGROUPS) => self.subgroup(b),
            2 if self.has(Features::FLOATS) => self.floats(b),
            3 => self.composite(b),
            4 | 5 if self.has(Features::RELAXED) => self.relaxed(b),
            6 if self.has(Features::EXACT) => self.exact(b),
            _ => self.arithmetic(b),
        };
        self.keep(b, value);
    }

    fn arithmetic(&mut self, b: &mut Builder<'_>) -> Value {
        use AluOp::*;
        let (scalar, lanes) = (random_integer(&mut self.rng, self.features), self.any(&[1, 1, 1, 2, 3, 4]));
        let ty = b.types_mut().scalar_or_vector(scalar, lanes);
        let op = self.any(&[
            IAdd, IAdd, ISub, IMul, INeg, IAnd, IOr, IXor, INot, UMin, UMax, SMin, SMax, SAbs, Shl, UShr,
            SShr, UDiv, SDiv, UMod, SRem, SMod,
        ]);
        let mut operands = [self.value(b, ty), self.value(b, ty)];
        match op {
            Shl | UShr | SShr if self.one_in(2) => {
                let count = self.rng.u32(..b.types().bits(ty));
                operands[1] = b.const_bits(ty, count.into());
            }
            Shl | UShr | SShr => operands[1] = b.iand(operands[1], b.types().bits(ty) - 1),
            UDiv | SDiv | UMod | SRem | SMod if self.one_in(2) => {
                operands[1] = b.const_int(ty, self.rng.i64(1..9))
            }
            // Neither 0 nor -1.
            UDiv | SDiv | UMod | SRem | SMod => {
                let even = b.iand(operands[1], -2);
                operands[1] = b.ior(even, 2);
            }
            _ => {}
        }
        b.value(op, &operands[..op.arity()])
    }

    fn composite(&mut self, b: &mut Builder<'_>) -> Value {
        let value = self.scope.values[self.rng.usize(..self.scope.values.len())];
        let ty = b.type_of(value);
        let (other, count) = (self.value(b, ty), b.types().part_count(ty));
        match (count, self.rng.u8(..4)) {
            (Some(count), 0) => {
                let index = self.rng.u32(..count);
                let part = b.extract(other, index);
                b.with_part(value, index, part)
            }
            (Some(count), 1) if b.types().is_vector(ty) => {
                let lanes: Vec<_> = (0..self.rng.u8(2..=4)).map(|_| self.rng.u8(..2 * count as u8)).collect();
                b.shuffle(value, other, &lanes)
            }
            (Some(count), 2) if b.types().is_vector(ty) => {
                let index = self.below(b, count);
                b.lane_at(value, index)
            }
            _ => {
                let condition = self.condition(b);
                b.select(condition, value, other)
            }
        }
    }

    /// It ends as an integer, in which the sign of a zero does not show.
    fn floats(&mut self, b: &mut Builder<'_>) -> Value {
        let lanes = self.rng.u32(2..=3);
        let [x, y] = [(); 2].map(|()| self.small_floats(b, lanes));
        let result = match self.rng.u8(..4) {
            0 => b.dot(x, y),
            1 => b.fma(x, y, x),
            2 => {
                let matrix = b.outer_product(x, y);
                b.matmul(matrix, x)
            }
            _ => b.value(self.any(&[AluOp::FAdd, AluOp::FSub, AluOp::FMul, AluOp::FMin]), &[x, y]),
        };
        let shape = b.type_of(result);
        let ty = b.types_mut().with_scalar(shape, Type::I32);
        b.ftos(result, ty)
    }

    fn subgroup(&mut self, b: &mut Builder<'_>) -> Value {
        use SubgroupOp::*;
        let (op, operand) = match self.rng.u8(..4) {
            0 => (Subgroup::Basic(self.any(&[Ballot, Any, All])), self.condition(b)),
            1 => (Subgroup::Basic(BroadcastFirst), self.value(b, Type::U32)),
            _ => {
                let scan = self.any(&[Scan::Reduce, Scan::Inclusive, Scan::Exclusive]);
                let op = self.any(&[AluOp::IAdd, AluOp::UMin, AluOp::IXor]);
                (Subgroup::Combine(op, scan), self.value(b, Type::U32))
            }
        };
        b.value(Op::Subgroup(op), &[operand])
    }
}
