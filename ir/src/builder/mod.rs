//! The builder: inserts instructions at a cursor and infers their result types.

mod alu;
mod control;
pub(crate) mod infer;
mod memory;

use std::ops::{Deref, DerefMut};

pub(crate) use infer::result_types;

use crate::{
    Cursor, Flags, FloatFormat, Function, Inst, Location, Module, Op, Shuffle, SourceLoc, Type, Value, Values,
};

/// Inserts instructions at a cursor. It derefs to its [`Module`], for types and constants.
///
/// It neither folds nor checks. Operands that make no sense give a `void` result, which
/// [`Module::validate`] then reports.
///
/// ```
/// use tepui_ir::{Builder, Mode, Module, Type, VariableData};
///
/// let mut module = Module::new();
/// let counter = module.add_variable(VariableData::new("counter", Mode::Private, Type::U32));
/// let function = module.add_function("count", &[], Type::VOID);
/// let mut b = Builder::in_function(&mut module, function);
/// let pointer = b.deref_var(counter);
/// let old = b.load(pointer);
/// let new = b.iadd(old, 1);
/// b.store(pointer, new);
/// b.return_(());
/// module.validate()?;
/// # Ok::<(), tepui_ir::Error>(())
/// ```
#[derive(Debug)]
pub struct Builder<'m> {
    module: &'m mut Module,
    cursor: Cursor,
    flags: Flags,
    /// The strictness of the code that is being replaced, and the format that its modes are for.
    inherited: (Flags, Option<FloatFormat>),
    location: Option<SourceLoc>,
}

/// What can stand as an operand: a [`Value`], or a Rust number that takes the type of its neighbour.
///
/// Only this crate implements it.
pub trait Operand: sealed::Operand {}

mod sealed {
    use crate::{Module, Type, Value};

    pub trait Operand: Copy {
        /// The value, if it is one already.
        fn value(self) -> Option<Value> {
            None
        }

        /// The value. A number becomes a constant of `like`, if that is a type of its kind.
        fn build(self, module: &mut Module, like: Option<Type>) -> Value;
    }
}

impl Operand for Value {}
impl Operand for bool {}
impl Operand for f64 {}

impl sealed::Operand for Value {
    #[inline]
    fn value(self) -> Option<Value> {
        Some(self)
    }

    #[inline]
    fn build(self, _: &mut Module, _: Option<Type>) -> Value {
        self
    }
}

impl sealed::Operand for bool {
    fn build(self, module: &mut Module, like: Option<Type>) -> Value {
        let ty = like.filter(|&ty| module.types().is_bool(ty)).unwrap_or(Type::BOOL);
        module.const_bits(ty, self.into())
    }
}

macro_rules! integer_operands {
    ($($rust:ty => $alone:ident, $make:ident;)*) => {$(
        impl Operand for $rust {}
        impl sealed::Operand for $rust {
            fn build(self, module: &mut Module, like: Option<Type>) -> Value {
                let ty = like.filter(|&ty| module.types().is_int(ty)).unwrap_or(Type::$alone);
                module.$make(ty, self.into())
            }
        }
    )*};
}
integer_operands! {
    i32 => I32, const_int;
    i64 => I64, const_int;
    u32 => U32, const_bits;
    u64 => U64, const_bits;
}

impl sealed::Operand for f64 {
    fn build(self, module: &mut Module, like: Option<Type>) -> Value {
        like.and_then(|ty| module.const_float(ty, self))
            .unwrap_or_else(|| module.const_bits(Type::F32, (self as f32).to_bits().into()))
    }
}

impl<'m> Builder<'m> {
    /// A builder at a cursor.
    #[inline]
    pub fn new(module: &'m mut Module, cursor: Cursor) -> Self {
        Self { module, cursor, flags: Flags::empty(), inherited: (Flags::empty(), None), location: None }
    }

    /// A builder at the end of a function's body.
    pub fn in_function(module: &'m mut Module, function: Function) -> Self {
        let body = module[function].body();
        Self::new(module, Cursor::End(body))
    }

    /// A builder for expressions over specialization constants.
    pub fn at_module_level(module: &'m mut Module) -> Self {
        let globals = module.globals();
        Self::new(module, Cursor::End(globals))
    }

    /// A builder just before `inst`. The new code takes its source location, and [inherits](Self::inherit) its
    /// strictness.
    #[inline]
    pub fn before(module: &'m mut Module, inst: Inst) -> Self {
        let location = module.source_loc(inst);
        let mut builder = Self { location, ..Self::new(module, Cursor::Before(inst)) };
        builder.inherit(inst);
        builder
    }

    /// Makes the float arithmetic that is built from now on at least as [strict](Flags::strictness) as `inst`.
    ///
    /// Call it for each instruction that the new code replaces. Rounding and denormal modes pass only to arithmetic in
    /// the same float format. [`Flags::RELAXED`] never passes by itself, since it holds only for the old operands.
    #[inline]
    pub fn inherit(&mut self, inst: Inst) {
        let strictness = self.module.flags(inst).strictness();
        if !strictness.is_empty() {
            let (so_far, format) = self.inherited;
            let own = self.module.float_format_of(inst);
            let strictness =
                if format.is_none() || format == own { strictness } else { strictness.without_modes() };
            self.inherited = (so_far.as_strict_as(strictness), format.or(own));
        }
    }

    /// What the code that is built now may do to floats, given all that it has [inherited](Self::inherit).
    pub fn fast_math(&self) -> crate::FastMath {
        self.flags.as_strict_as(self.inherited.0).fast_math()
    }

    /// Stops passing on the strictness that has been [inherited](Self::inherit).
    pub fn disinherit(&mut self) {
        self.inherited = (Flags::empty(), None);
    }

    /// Makes an instruction that exists already as strict as one that is built now.
    pub fn pass_on_strictness(&mut self, inst: Inst) {
        let (strictness, format) = self.inherited;
        if !strictness.is_empty() && self.module.computes_floats(inst) {
            let has_format = self.module.float_format_of(inst) == format;
            let strictness = if has_format { strictness } else { strictness.without_modes() };
            self.module.set_flags(inst, self.module.flags(inst).as_strict_as(strictness));
        }
    }

    /// Where the next instruction goes.
    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// Moves the cursor.
    pub fn set_cursor(&mut self, cursor: Cursor) {
        self.cursor = cursor;
    }

    /// Gives these flags to each instruction made from now on, besides what it [inherits](Self::inherit).
    pub fn use_flags(&mut self, flags: Flags) {
        self.flags = flags;
    }

    /// Gives this source location to each instruction made from now on.
    pub fn use_location(&mut self, location: Option<Location>) {
        self.location = location.map(|location| self.module.intern_location(location));
    }

    /// The function that the cursor is in.
    pub fn function(&self) -> Option<Function> {
        self.function_of(self.region_at(self.cursor))
    }

    /// A parameter of the function that the cursor is in.
    ///
    /// # Panics
    ///
    /// If there is none at `index`.
    pub fn parameter(&self, index: usize) -> Value {
        let function = self.function().expect("the cursor is not in a function");
        self.parameters(self[function].body())[index]
    }

    /// Inserts any instruction, with results of these types.
    #[inline]
    pub fn inst(&mut self, op: Op, operands: &[Value], result_types: &[Type]) -> Inst {
        let inst = self.module.insert(self.cursor, op, operands, result_types);
        if !self.flags.is_empty() {
            self.module.set_flags(inst, self.flags);
        }
        if !self.inherited.0.is_empty() {
            self.pass_on_strictness(inst);
        }
        if let Some(location) = self.location {
            self.module.set_source_loc(inst, location);
        }
        inst
    }

    /// Inserts any instruction that has one result, of this type.
    #[inline]
    pub fn typed(&mut self, op: impl Into<Op>, operands: &[Value], ty: Type) -> Value {
        let inst = self.inst(op.into(), operands, &[ty]);
        self.result(inst)
    }

    /// Inserts an instruction whose result types follow from its operands, and gives its results.
    pub fn inferred(&mut self, op: impl Into<Op>, operands: &[Value]) -> Values {
        let op = op.into();
        let types = result_types(self.module, op, operands).unwrap_or_else(|| {
            let count = if let Op::Alu(op) = op { op.result_count() } else { 1 };
            smallvec::smallvec![Type::VOID; count]
        });
        let inst = self.inst(op, operands, &types);
        self.results(inst).into()
    }

    /// Inserts an instruction that has one result, whose type follows from its operands.
    #[inline]
    pub fn value(&mut self, op: impl Into<Op>, operands: &[Value]) -> Value {
        let op = op.into();
        let ty = op.infer_result(self.module, operands).unwrap_or(Type::VOID);
        self.typed(op, operands, ty)
    }

    /// A specialization constant. The builder must be [at module level](Self::at_module_level).
    pub fn spec_constant(&mut self, id: u32, default: impl Operand) -> Value {
        let default = default.build(self.module, None);
        self.value(Op::SpecConstant(id), &[default])
    }

    /// A composite of these parts.
    pub fn construct(&mut self, ty: Type, parts: &[Value]) -> Value {
        self.typed(Op::Construct, parts, ty)
    }

    /// A vector of these scalars and vectors, one after another.
    pub fn vector(&mut self, parts: &[Value]) -> Value {
        self.value(Op::Construct, parts)
    }

    /// A vector with `scalar` in every lane.
    pub fn splat(&mut self, scalar: Value, lanes: u32) -> Value {
        self.vector(&std::iter::repeat_n(scalar, lanes as usize).collect::<Values>())
    }

    /// A part of a composite.
    pub fn extract(&mut self, composite: Value, index: u32) -> Value {
        self.value(Op::Extract(index), &[composite])
    }

    /// A part of a composite, with no new instruction if that was just built from parts or is a constant.
    pub fn part(&mut self, composite: Value, index: u32) -> Value {
        self.existing_part(composite, index).unwrap_or_else(|| self.extract(composite, index))
    }

    /// The part that [`part`](Self::part) finds with no new instruction.
    #[inline]
    pub fn existing_part(&mut self, composite: Value, index: u32) -> Option<Value> {
        let Some(inst) = self.producer(composite) else { return self.const_part(composite, index) };
        let built = Some(self.view(inst)).filter(|view| matches!(view.op(), Op::Construct))?;
        let (ty, count) = (self.type_of(composite), built.operand_count());
        let part = ((index as usize) < count).then(|| built.operand(index as usize))?;
        // A vector of one lane may stand in the place of that lane.
        let is_whole_part = self.types().part_count(ty) == Some(count as u32)
            && self.types().part(ty, index) == Some(self.type_of(part));
        is_whole_part.then_some(part)
    }

    /// A composite with one part replaced.
    pub fn with_part(&mut self, composite: Value, index: u32, part: Value) -> Value {
        self.value(Op::Insert(index), &[composite, part])
    }

    /// A vector of lanes picked from two. Those of `b` are numbered after those of `a`.
    pub fn shuffle(&mut self, a: Value, b: Value, lanes: &[u8]) -> Value {
        if let Some(shuffle) = Shuffle::new(lanes) {
            return self.value(Op::Shuffle(shuffle), &[a, b]);
        }
        let pieces: Values =
            lanes.chunks(Shuffle::MAX_LANES).map(|lanes| self.shuffle(a, b, lanes)).collect();
        self.vector(&pieces)
    }

    /// Calls a function. It gives one value, or none for `void`.
    pub fn call(&mut self, function: Function, arguments: &[Value]) -> Values {
        self.inferred(Op::Call(function), arguments)
    }
}

impl Deref for Builder<'_> {
    type Target = Module;

    #[inline]
    fn deref(&self) -> &Module {
        self.module
    }
}

impl DerefMut for Builder<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Module {
        self.module
    }
}
