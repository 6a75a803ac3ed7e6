//! Keeps 8- and 16-bit types that a module may only store out of every other instruction.
//!
//! With a storage capability alone, such a value can be loaded, stored and converted in width. Passes also build
//! vectors of them, take those apart, select them, pass them out of constructs and keep them in locals. Each such move
//! is redone in 32 bits, with conversions where the value comes from, or goes to, anything else:
//!
//! ```text
//! %pair: vec2<u16> = load %p               %pair: vec2<u16> = load %p
//! %x: u16 = extract %pair, 0               %wide: vec2<u32> = uconvert %pair
//! store %q, %x                             %x: u32 = extract %wide, 0
//!                                          %narrow: u16 = uconvert %x
//!                                          store %q, %narrow
//! ```

use std::cell::Cell;

use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    AluOp, Builder, Constant, Error, Inst, InstView, Mode, Modes, Module, Op, Progress, SideTable,
    StorageOnlyTypes, Type, TypeKind, Value, Values, Variable,
};

/// The 32-bit type to move a narrow scalar in.
fn wide_scalar(scalar: Type) -> Option<Type> {
    match scalar {
        Type::U8 | Type::U16 => Some(Type::U32),
        Type::I8 | Type::I16 => Some(Type::I32),
        Type::F16 => Some(Type::F32),
        _ => None,
    }
}

/// Moves in 32 bits the 8- and 16-bit values that the module's capabilities let it only load, store and convert.
///
/// # Errors
///
/// If memory is still lowered, or if a half that is copied from one buffer to another would pass through an `f32`, which
/// may change a NaN or flush a denormal. Raising memory rewrites most such copies so that they need no move.
pub fn widen_storage_only_types(module: &mut Module) -> Result<Progress, Error> {
    let stored_only = StorageOnlyTypes::of(module.environment());
    if !stored_only.any() {
        return Ok(Progress::Unchanged);
    }
    if module.properties().lowered.intersects(Modes::EXTERNAL | Modes::SHARED) {
        return Err(Error::missing_pass("derefs in place of addresses", "raise-explicit-io"));
    }
    let mut widener = Widener { stored_only, narrow_types: SideTable::new(), has_widened: Cell::new(false) };
    widener.widen_variables(module);
    if !widener.has_widened.get() && !module.views_in_any_order().any(|inst| widener.is_illegal(module, inst))
    {
        return Ok(Progress::Unchanged);
    }
    if stored_only.has(module.types(), Type::F16) {
        refuse_moved_copies(module)?;
    }
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        widener.visit(&mut Builder::before(module, inst), inst);
    }
    Ok(widener.has_widened.get().into())
}

/// Follows the halves that come from buffers or words through moves and locals, and fails if one goes back to either.
fn refuse_moved_copies(module: &Module) -> Result<(), Error> {
    let (types, is_buffer) = (module.types(), |pointer| module.modes_of(pointer).intersects(Modes::EXTERNAL));
    let is_half = |value| {
        let ty = types.without_arrays(module.type_of(value));
        types.scalar(types.element(ty).unwrap_or(ty)) == Type::F16
    };
    let (mut is_moved, mut holds_copy) =
        (SideTable::<Value, bool>::new(), SideTable::<Variable, bool>::new());
    for inst in module.all_insts() {
        let (op, operands) = (module.op(inst), module.operands(inst));
        let is_loaded =
            |value| matches!(module.produced_by(value), Some((Op::Load(_), from)) if is_buffer(from[0]));
        let is_copy = |&value: &Value| is_half(value) && (is_moved[value] || is_loaded(value));
        let local = || {
            DerefPath::root_variable(module, operands[0])
                .filter(|_| is_in_widened_variable(module, operands[0]))
        };
        let gives_copy = match op {
            Op::Store(_) if is_buffer(operands[0]) && is_moved[operands[1]] => {
                return Err(inexact_copy(module, inst));
            }
            Op::Alu(AluOp::Bitcast) if is_copy(&operands[0]) => return Err(inexact_copy(module, inst)),
            Op::Store(_) => {
                local().filter(|_| is_copy(&operands[1])).inspect(|&variable| holds_copy[variable] = true);
                continue;
            }
            Op::Load(_) => local().is_some_and(|variable| holds_copy[variable]),
            Op::Alu(op @ (AluOp::Bitcast | AluOp::FConvert)) => op == AluOp::Bitcast,
            _ => operands.iter().any(is_copy),
        };
        let results = module.results(module.exit_target(inst).unwrap_or(inst));
        results
            .iter()
            .filter(|&&result| gives_copy && is_half(result))
            .for_each(|&result| is_moved[result] = true);
    }
    Ok(())
}

#[cold]
fn inexact_copy(module: &Module, inst: Inst) -> Error {
    let what = "this copy of a half without Float16, since it could change the bits; lower both buffers, and keep the \
                value out of locals";
    module.error_at(inst, Error::unsupported(what))
}

struct Widener {
    stored_only: StorageOnlyTypes,
    /// The narrow type of each value that has been widened.
    narrow_types: SideTable<Value, Option<Type>>,
    has_widened: Cell<bool>,
}

impl Widener {
    fn wide_type(&self, module: &mut Module, ty: Type) -> Option<Type> {
        let types = module.types_mut();
        if let TypeKind::Matrix { column, columns, .. } = types.kind(ty) {
            return self.wide_type(module, column).map(|column| module.types_mut().matrix(column, columns));
        }
        if let TypeKind::Array { element, length, .. } = types.kind(ty) {
            let element = self.wide_type(module, element)?;
            return Some(module.types_mut().intern(TypeKind::Array { element, length, stride: None }));
        }
        let scalar = wide_scalar(types.scalar(ty)).filter(|_| self.stored_only.has(types, ty))?;
        self.has_widened.set(true);
        Some(types.with_scalar(ty, scalar))
    }

    /// No storage capability covers locals and private variables.
    fn widen_variables(&self, module: &mut Module) {
        let locals = module.functions().into_iter().flat_map(|function| module[function].locals().to_vec());
        let private =
            module.variables().filter(|(_, data)| data.mode == Mode::Private).map(|(variable, _)| variable);
        for variable in locals.chain(private).collect::<Vec<_>>() {
            if let Some(wide) = self.wide_type(module, module[variable].ty) {
                module[variable].ty = wide;
                let initializer = module[variable].initializer;
                module[variable].initializer =
                    initializer.map(|value| self.widen(&mut Builder::at_module_level(module), value));
            }
        }
    }

    /// Whether an instruction does more with a storage-only type than load, store or convert it.
    #[inline]
    fn is_illegal(&self, module: &Module, inst: InstView) -> bool {
        let types = module.types();
        let is_narrow = |value| {
            let ty = types.without_arrays(module.type_of(value));
            self.stored_only.has(types, types.element(ty).unwrap_or(ty))
        };
        match inst.op() {
            Op::Load(_) | Op::DerefArray | Op::DerefStruct(_) | Op::Alu(AluOp::FConvert) => false,
            Op::Store(_) => module.constant(inst.operand(1)).is_some() && is_narrow(inst.operand(1)),
            Op::Alu(AluOp::UConvert | AluOp::SConvert) => self.would_need_bitcast(module, inst.inst),
            Op::Alu(AluOp::Bitcast) | Op::Loop | Op::Continue(_) | Op::Switch | Op::Fallthrough
                if inst.iter_operands().any(is_narrow) =>
            {
                true
            }
            _ => inst.results().iter().copied().any(is_narrow),
        }
    }

    fn visit(&mut self, b: &mut Builder<'_>, inst: Inst) {
        let (op, mut operands) = (b.op(inst), b.operands(inst));
        let halves = b.types_mut().vector(Type::F16, 2);
        let was = |value, ty| {
            self.stored_only.has(b.types(), Type::F16)
                && self.narrow_types[value].unwrap_or(b.type_of(value)) == ty
        };
        let is_halves = |value| was(value, halves);
        let is_word = |value| b.type_of(value) == Type::U32;
        match op {
            Op::Alu(AluOp::Bitcast) if is_word(operands[0]) && is_halves(b.result(inst)) => {
                b.set_op(inst, AluOp::UnpackHalf2x16.into());
            }
            Op::Alu(AluOp::Bitcast) if is_halves(operands[0]) && is_word(b.result(inst)) => {
                b.set_op(inst, AluOp::PackHalf2x16.into());
            }
            // One half is cast as the first of a pair.
            Op::Alu(AluOp::Bitcast) if was(operands[0], Type::F16) => {
                let lanes = [self.widen(b, operands[0]), b.const_zero(Type::F32)];
                let (pair, ty) = (b.vector(&lanes), b.type_of(b.result(inst)));
                let word = b.pack_half2x16(pair);
                let bits = convert(b, word, ty);
                self.has_widened.set(true);
                return b.replace(inst, &[bits]);
            }
            Op::Alu(AluOp::Bitcast) if was(b.result(inst), Type::F16) => {
                let word = b.zero_extend(operands[0], Type::U32);
                let pair = b.unpack_half2x16(word);
                b.set_op(inst, Op::Extract(0));
                b.set_operand(inst, 0, pair);
                operands[0] = pair;
            }
            // No bitcast may give such a type its signedness, so it is cut from a word instead.
            Op::Alu(AluOp::UConvert | AluOp::SConvert) if self.would_need_bitcast(b, inst) => {
                self.has_widened.set(true);
                self.narrow_operands(b, inst);
                let (narrow, ty) = (b.operand(inst, 0), b.type_of(operands[0]));
                let words = b.types_mut().with_scalar(ty, Type::U32);
                let wide = b.zero_extend(narrow, words);
                return b.set_operand(inst, 0, wide);
            }
            Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_) if moves_numbers(b, inst) => {}
            Op::Alu(AluOp::Transpose | AluOp::Select | AluOp::LaneAt | AluOp::WithLaneAt)
                if moves_numbers(b, inst) => {}
            Op::If | Op::Switch | Op::Block | Op::Loop | Op::Break(_) | Op::Continue(_) => {}
            Op::Repeat | Op::BreakIf(_) | Op::Fallthrough => {}
            Op::Load(_) | Op::Store(_) if is_in_widened_variable(b, operands[0]) => {}
            Op::DerefVar(_) | Op::DerefArray if is_in_widened_variable(b, b.result(inst)) => {
                let (pointer, to) = (b.result(inst), b.pointer_of(b.result(inst)));
                if let Some((to, wide)) = to.and_then(|to| Some((to, self.wide_type(b, to.pointee)?))) {
                    let ty = b.types_mut().pointer(to.modes, wide);
                    b.set_type(pointer, ty);
                }
                return self.narrow_operands(b, inst);
            }
            Op::Store(_) if b.constant(operands[1]).is_some() => {
                let (ty, wide) = (b.type_of(operands[1]), self.widen(b, operands[1]));
                if wide != operands[1] && b.types().is_primitive(ty) {
                    let narrow = convert(b, wide, ty);
                    b.set_operand(inst, 1, narrow);
                }
                return;
            }
            _ => return self.narrow_operands(b, inst),
        }
        for (index, &operand) in operands.iter().enumerate() {
            let wide = self.widen(b, operand);
            b.set_operand(inst, index, wide);
        }
        let parameters = b.regions(inst).iter().flat_map(|&region| b.parameters(region));
        for &result in &b.results(inst).iter().chain(parameters).copied().collect::<Values>() {
            let ty = b.type_of(result);
            if let Some(wide) = self.wide_type(b, ty) {
                b.set_type(result, wide);
                self.narrow_types[result] = Some(ty);
            }
        }
    }

    /// A conversion in SPIR-V must change the width, and `OpUConvert` gives only unsigned types.
    fn would_need_bitcast(&self, module: &Module, inst: Inst) -> bool {
        let (types, from, to) =
            (module.types(), module.operand(inst, 0), module.type_of(module.result(inst)));
        let from = self.narrow_types[from].unwrap_or(module.type_of(from));
        let extends_to_signed = module.op(inst) == AluOp::UConvert.into()
            && types.is_signed(to)
            && types.bits(from) < types.bits(to);
        self.stored_only.has(types, to) && (extends_to_signed || types.bits(from) == types.bits(to))
    }

    fn widen(&self, b: &mut Builder<'_>, value: Value) -> Value {
        let ty = b.type_of(value);
        let Some(wide) = self.wide_type(b, ty) else { return value };
        match (b.constant(value).cloned(), b.produced_by(value)) {
            (Some(Constant::Composite(parts)), _) => {
                let parts: Values = parts.iter().map(|&part| self.widen(b, part)).collect();
                b.const_composite(wide, &parts)
            }
            (Some(Constant::Scalar(_)), _) => match b.as_float(value) {
                Some(number) => b.const_float(wide, number).unwrap_or(value),
                None if b.types().is_signed(ty) => b.sign_extend(value, wide),
                None => b.zero_extend(value, wide),
            },
            (Some(Constant::Zero), _) => b.const_zero(wide),
            (Some(_), _) => b.undef(wide),
            // A matrix has no conversion, so it is loaded again, column by column.
            (_, Some((Op::Load(access), operands))) if b.types().is_matrix(ty) => {
                let (here, count) = (b.cursor(), b.types().part_count(ty).unwrap_or(0));
                let there = b.producer(value).map_or(here, tepui_ir::Cursor::Before);
                b.set_cursor(there);
                let column = |index| {
                    let pointer = b.deref_array(operands[0], index);
                    let column = b.load_with(pointer, of_column(access));
                    self.widen(b, column)
                };
                let columns: Values = (0..count).map(column).collect();
                b.set_cursor(here);
                b.construct(wide, &columns)
            }
            _ => convert(b, value, wide),
        }
    }

    fn narrow_operands(&self, b: &mut Builder<'_>, inst: Inst) {
        for (index, &operand) in b.operands(inst).iter().enumerate() {
            let Some(ty) = self.narrow_types[operand] else { continue };
            match (b.op(inst), b.types().element(ty).filter(|_| b.types().is_matrix(ty))) {
                (Op::Store(access), Some(column_type)) => {
                    for column in 0..b.types().part_count(ty).unwrap_or(0) {
                        let (matrix, wide) = (b.operand(inst, 0), b.part(operand, column));
                        let (pointer, narrow) =
                            (b.deref_array(matrix, column), convert(b, wide, column_type));
                        b.store_with(pointer, narrow, of_column(access));
                    }
                    return b.remove(inst);
                }
                _ => {
                    let narrow = convert(b, operand, ty);
                    b.set_operand(inst, index, narrow);
                }
            }
        }
    }
}

/// Whether it builds or takes apart a vector, a matrix or an array of those, rather than a struct.
fn moves_numbers(module: &Module, inst: Inst) -> bool {
    let is_numeric = |value| {
        let ty = module.types().without_arrays(module.type_of(value));
        module.types().is_primitive(ty) || module.types().is_matrix(ty)
    };
    is_numeric(module.result(inst)) && module.iter_operands(inst).all(is_numeric)
}

fn is_in_widened_variable(module: &Module, pointer: Value) -> bool {
    module.modes_of(pointer).intersects(Modes::FUNCTION | Modes::PRIVATE)
}

fn of_column(access: tepui_ir::Access) -> tepui_ir::Access {
    const HALF_BYTES: u32 = 2;
    access.aligned(access.alignment.plus_multiple_of(HALF_BYTES))
}

fn convert(b: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    let op = match ty {
        _ if b.types().is_float(ty) => AluOp::FConvert,
        _ if b.types().is_signed(ty) => AluOp::SConvert,
        _ => AluOp::UConvert,
    };
    b.typed(op, &[value], ty)
}
