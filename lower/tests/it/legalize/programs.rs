//! Random kernels that use all that the IR has beyond SPIR-V. No result in them is undefined.

use fastrand::Rng;
use tepui_ir::{AluOp, Builder, Case, Flags, Member, Module, Op, StructType, Type, Value};

use super::kernel::Kernel;
use super::reference::{BINARY, UNARY};

const WIDTHS: &[u32] = &[1, 3, 8, 8, 12, 16, 16, 24, 32, 32, 40, 64, 64, 96, 128, 130, 256];

/// A kernel and some records for it.
pub(super) fn random_kernel(seed: u64) -> (Kernel, Vec<u8>) {
    generate(seed, true)
}

/// The same with no arithmetic on floats, which a driver may round otherwise.
pub(super) fn exact_kernel(seed: u64) -> (Kernel, Vec<u8>) {
    generate(seed, false)
}

fn generate(seed: u64, has_floats: bool) -> (Kernel, Vec<u8>) {
    let mut rng = Rng::with_seed(seed);
    let mut module = Module::new();
    let lanes = [1, 2, 3, 4, 4, 5, 7, 9][rng.usize(..8)];
    let mut generator = Generator { rng, has_floats, lanes, pool: Vec::new() };
    let fields: Vec<Type> = (0..3).map(|_| generator.integer_type(&mut module)).collect();
    let kernel = Kernel::new(module, &fields, |b, operands| {
        generator.pool.extend(operands);
        let mut results = Vec::new();
        for _ in 0..8 {
            let value = generator.step(b, 2);
            results.push(value);
            generator.keep(b, value);
        }
        results
    });
    let byte = |rng: &mut Rng| [0, 0xff, rng.u8(..), rng.u8(..)][rng.usize(..4)];
    let input = (0..3 * kernel.input.stride).map(|_| byte(&mut generator.rng)).collect();
    (kernel, input)
}

struct Generator {
    rng: Rng,
    has_floats: bool,
    /// The length of most vectors, so that they fit one another.
    lanes: u32,
    /// Integers and vectors of them.
    pool: Vec<Value>,
}

impl Generator {
    fn any<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn shaped(&mut self, module: &mut Module, scalar: Type) -> Type {
        if self.rng.bool() { scalar } else { module.types_mut().vector(scalar, self.lanes) }
    }

    fn integer_type(&mut self, module: &mut Module) -> Type {
        let scalar = module.types_mut().int(self.any(WIDTHS), self.rng.bool());
        self.shaped(module, scalar)
    }

    fn keep(&mut self, b: &Builder, value: Value) {
        let (types, ty) = (b.types(), b.type_of(value));
        if types.is_int(ty) && (types.is_scalar(ty) || types.lanes(ty) == self.lanes) {
            self.pool.push(value);
        }
    }

    /// A value of an integer, float or boolean type, made from one in the pool.
    fn value(&mut self, b: &mut Builder, ty: Type) -> Value {
        let scalar = b.types().scalar(ty);
        if b.types().is_int(ty) && self.rng.u8(..6) == 0 {
            return b.const_int(ty, self.rng.i64(-20..100));
        }
        let mut value = self.pool[self.rng.usize(..self.pool.len())];
        let from = b.type_of(value);
        if b.types().is_vector(from) && !b.types().is_vector(ty) {
            value = b.extract(value, self.rng.u32(..self.lanes));
        }
        let from = b.type_of(value);
        let converted = b.types_mut().with_scalar(from, scalar);
        let value = match scalar {
            _ if from == converted => value,
            Type::BOOL => b.slt(value, 0),
            _ if b.types().is_int(ty) => {
                b.typed(self.any(&[AluOp::UConvert, AluOp::SConvert]), &[value], converted)
            }
            _ => {
                let small = b.iand(value, 15);
                b.typed(self.any(&[AluOp::UToF, AluOp::SToF]), &[small], converted)
            }
        };
        if converted == ty { value } else { b.construct(ty, &[value]) }
    }

    /// As [`value`](Self::value), but at times a scalar for a vector.
    fn or_splat(&mut self, b: &mut Builder, ty: Type) -> Value {
        let ty = if self.rng.u8(..3) == 0 { b.types().scalar(ty) } else { ty };
        self.value(b, ty)
    }

    fn step(&mut self, b: &mut Builder, depth: u32) -> Value {
        let ty = self.integer_type(b);
        let ty = if self.rng.bool() { b.type_of(self.pool[self.rng.usize(..self.pool.len())]) } else { ty };
        match self.rng.u8(..if depth == 0 { 11 } else { 14 }) {
            0..4 => self.arithmetic(b, ty),
            4 => self.bit_field(b, ty),
            5 => self.lanes(b, ty),
            6 | 7 => self.bitcast(b, ty),
            8 | 9 if !self.has_floats => self.arithmetic(b, ty),
            // Exact, so that the legalizer must use the interpreter's formulas.
            kind @ (8 | 9) => {
                b.use_flags(Flags::EXACT);
                let value = if kind == 8 { self.floats(b, ty) } else { self.matrices(b) };
                b.use_flags(Flags::empty());
                value
            }
            10 => self.memory(b, ty),
            _ => self.control(b, ty, depth - 1),
        }
    }

    fn arithmetic(&mut self, b: &mut Builder, ty: Type) -> Value {
        use AluOp::*;
        let (bits, first) = (b.types().bits(ty), self.value(b, ty));
        let op = if self.rng.u8(..5) == 0 { self.any(UNARY) } else { self.any(BINARY) };
        let mut operands = [first, self.or_splat(b, ty)];
        match op {
            BitCount => return b.bit_count(first, ty),
            ByteSwap if bits % 8 != 0 => return b.uclamp(first, operands[1], -1),
            UDiv | SDiv | UMod | SRem | SMod if bits < 3 => return b.sclamp(first, -1, 0),
            UDiv | SDiv | UMod | SRem | SMod if self.rng.bool() => {
                operands[1] = b.const_int(ty, self.rng.i64(1..4))
            }
            // Neither 0 nor -1.
            UDiv | SDiv | UMod | SRem | SMod => {
                let even = b.iand(operands[1], -2);
                operands[1] = b.ior(even, 2);
            }
            Shl | UShr | SShr => {
                let scalar = b.types_mut().int(self.any(&[9, 16, 32, 64, 70]), false);
                let count_type = b.types_mut().with_scalar(ty, scalar);
                let count = self.or_splat(b, count_type);
                operands[1] = b.umin(count, bits - 1);
            }
            _ if self.rng.bool() && op.arity() == 2 => operands.reverse(),
            _ => {}
        }
        let results = b.inferred(op, &operands[..op.arity()]);
        self.any(&results)
    }

    fn bit_field(&mut self, b: &mut Builder, ty: Type) -> Value {
        let (bits, bound) = (b.types().bits(ty), self.any(&[Type::U16, Type::U32, Type::I64]));
        let offset = self.rng.u32(..=bits);
        let count = self.value(b, bound);
        let (offset, count) = (b.const_bits(bound, offset.into()), b.umin(count, bits - offset));
        let (base, field) = (self.value(b, ty), self.or_splat(b, ty));
        match self.rng.u8(..3) {
            0 => b.bit_field_insert(base, field, offset, count),
            1 => b.ubit_field(base, offset, count),
            _ => b.sbit_field(base, offset, count),
        }
    }

    fn lanes(&mut self, b: &mut Builder, ty: Type) -> Value {
        let (scalar, lanes) = (b.types().scalar(ty), self.lanes);
        let [ty, booleans] = [scalar, Type::BOOL].map(|scalar| b.types_mut().vector(scalar, lanes));
        let (vector, other, lane) = (self.value(b, ty), self.value(b, ty), self.value(b, scalar));
        let index_type = self.any(&[Type::U8, Type::U32, Type::U64]);
        let index = self.value(b, index_type);
        let (index, conditions) = (b.umin(index, lanes - 1), self.or_splat(b, booleans));
        let reductions: Vec<_> =
            AluOp::ALL.iter().copied().filter(|op| op.name().starts_with("reduce_")).collect();
        match self.rng.u8(..8) {
            0 => b.lane_at(vector, index),
            1 => b.with_lane_at(vector, lane, index),
            2 => b.with_part(vector, self.rng.u32(..lanes), lane),
            3 => b.select(conditions, vector, other),
            4 => b.vector(&[vector, lane, other]),
            5 => b.value(self.any(&[AluOp::Any, AluOp::All, AluOp::Parity]), &[conditions]),
            6 => {
                let picked: Vec<u8> =
                    (0..self.rng.u8(1..7)).map(|_| self.rng.u8(..2 * lanes as u8)).collect();
                b.shuffle(vector, other, &picked)
            }
            _ => b.value(self.any(&reductions[..9]), &[vector]),
        }
    }

    /// Some type of that many bits: a scalar, a vector, or arrays of either.
    fn type_of_size(&mut self, b: &mut Builder, bits: u32) -> Type {
        let divisors: Vec<u32> = (1..=bits.min(16)).filter(|count| bits.is_multiple_of(*count)).collect();
        let count = self.any(&divisors);
        let part = bits / count;
        let scalar = match part {
            257.. => {
                let element =
                    if count == 1 { self.type_of_size(b, bits) } else { self.type_of_size(b, part) };
                return if count == 1 { element } else { b.types_mut().array(element, count) };
            }
            1 if self.rng.bool() => Type::BOOL,
            32 if self.rng.bool() => Type::F32,
            64 if self.rng.bool() => Type::F64,
            _ => b.types_mut().int(part, self.rng.bool()),
        };
        match self.rng.u8(..4) {
            0 => {
                let element = self.type_of_size(b, part);
                b.types_mut().array(element, count)
            }
            1 => b.types_mut().vector(scalar, count),
            _ => b.types_mut().scalar_or_vector(scalar, count),
        }
    }

    fn bitcast(&mut self, b: &mut Builder, ty: Type) -> Value {
        let bits = b.types().logical_bits(ty).unwrap() as u32;
        let value = self.value(b, ty);
        let (first, second) = (self.type_of_size(b, bits), self.type_of_size(b, bits));
        let cast = b.bitcast(value, first);
        b.bitcast(cast, second)
    }

    fn floats(&mut self, b: &mut Builder, integer: Type) -> Value {
        use AluOp::*;
        let scalar = self.any(&[Type::F32, Type::F32, Type::F64, Type::F16]);
        let ty = b.types_mut().with_scalar(integer, scalar);
        let op = self.any(&[
            FAdd,
            FMul,
            FMul,
            Mix,
            Fma,
            FLt,
            Dot,
            Length,
            Distance,
            Normalize,
            Reflect,
            FaceForward,
            Refract,
        ]);
        let op =
            if self.rng.u8(..3) == 0 { self.any(&[ReduceFAdd, ReduceFMax, Ldexp, Frexp, FToU]) } else { op };
        let mut operands = vec![self.value(b, ty)];
        for index in 1..op.arity() {
            operands.push(match op {
                Refract if index == 2 => self.value(b, scalar),
                Ldexp => self.or_splat(b, integer),
                _ if op.accepts_splat(index) => self.or_splat(b, ty),
                _ => self.value(b, ty),
            });
        }
        match op {
            FToU => {
                let magnitude = b.fabs(operands[0]);
                let held = b.fmin(magnitude, ((1 << b.types().bits(integer).min(4)) - 1) as f64);
                b.ftou(held, integer)
            }
            FMul if self.rng.bool() => b.fmul(operands[1], operands[0]),
            _ => *b.inferred(op, &operands).last().unwrap(),
        }
    }

    fn matrices(&mut self, b: &mut Builder) -> Value {
        let size = self.rng.u32(2..=4);
        let mut column = |b: &mut Builder| {
            let lanes: Vec<_> = (0..size).map(|_| self.value(b, Type::F32)).collect();
            b.vector(&lanes)
        };
        let (vector, other) = (column(b), column(b));
        let columns: Vec<_> = (0..size).map(|_| column(b)).collect();
        let ty = b.type_of(vector);
        let ty = b.types_mut().matrix(ty, size);
        let matrix = b.construct(ty, &columns);
        let second = match self.rng.u8(..6) {
            0 => return b.determinant(matrix),
            1 if size == 3 => return b.cross(vector, other),
            2 => b.inverse(matrix),
            3 => b.transpose(matrix),
            4 => b.scale(matrix, 0.5),
            _ => b.outer_product(vector, other),
        };
        let product = b.matmul(second, matrix);
        if self.rng.bool() { b.matmul(product, vector) } else { b.matmul(vector, product) }
    }

    /// Sends a value through a struct, an array, local variables and a call.
    fn memory(&mut self, b: &mut Builder, ty: Type) -> Value {
        let length = self.any(&[2, 20]);
        let array = b.types_mut().array(ty, length);
        let record = b.types_mut().add_struct(StructType::new("Local", vec![Member::new("items", array)]));
        let second = b.add_function("second", &[record], ty);
        let mut callee = Builder::in_function(b, second);
        let items = callee.value(Op::Extract(0), &[callee.parameter(0)]);
        let item = callee.extract(items, 1);
        callee.return_(item);

        let (local, copy, zero) = (b.local("local", record), b.local("copy", record), b.const_zero(record));
        b.store(local, zero);
        let (items, index_type) = (b.deref_struct(local, 0), self.any(&[Type::I8, Type::U32, Type::I64]));
        let index = self.value(b, index_type);
        let index = b.umin(index, 1);
        let (mut place, mut stored) = (b.deref_array(items, index), ty);
        if b.types().is_vector(ty) && self.rng.bool() {
            (place, stored) = (b.deref_array(place, self.rng.u32(..self.lanes)), b.types().scalar(ty));
        }
        let value = self.value(b, stored);
        b.store(place, value);
        b.copy(copy, local);
        let whole = b.load(copy);
        if self.rng.bool() { b.call(second, &[whole])[0] } else { b.extract(whole, 0) }
    }

    /// A value of the type that depends on a nested step, whose values are then forgotten.
    fn nested(&mut self, b: &mut Builder, ty: Type, depth: u32) -> Value {
        let outer = self.pool.clone();
        let inner = self.step(b, depth);
        self.pool.drain(..outer.len() - 1);
        self.keep(b, inner);
        let value = self.value(b, ty);
        self.pool = outer;
        value
    }

    fn control(&mut self, b: &mut Builder, ty: Type, depth: u32) -> Value {
        let (condition, first) = (self.value(b, Type::BOOL), self.value(b, ty));
        match self.rng.u8(..3) {
            0 => b.if_else(condition, |b| self.nested(b, ty, depth), |_| first)[0],
            1 => {
                let selector_type = b.types_mut().int(self.any(&[2, 8, 40, 64]), false);
                let selector = self.value(b, selector_type);
                let ones = u64::MAX >> (64 - b.types().bits(selector_type));
                let cases = [(vec![0, ones], false), (vec![1], true)]
                    .map(|(values, default)| Case { values, default });
                b.switch(selector, cases, |b, _, _| self.nested(b, ty, depth))[0]
            }
            _ => {
                let zero = b.const_zero(Type::U8);
                b.loop_(&[first, zero], |b, construct, state| {
                    let is_done = b.uge(state[1], 2);
                    b.if_(is_done, |b| b.break_(construct, &state[..1]));
                    let more = self.nested(b, ty, depth);
                    [b.iadd(state[0], more), b.iadd(state[1], 1)]
                })[0]
            }
        }
    }
}
