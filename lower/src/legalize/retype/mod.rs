//! The legalizer's second step: replaces every illegal type with its legal type.
//!
//! ```text
//! fn @f(%a: u24) -> u24 {  =>  fn @f(%a: u32) -> u32 {
//!   %0: u32 = uconvert %a        %1: u32 = inot %a
//!   %1: u32 = inot %0            return %1
//!   %2: u24 = uconvert %1      }
//!   return %2
//! }
//! ```
//!
//! By now values of illegal types are only moved, or cast to and from their legal types. The pass changes the type of
//! every declaration and value, and then repairs each instruction that touches one. Most moves need no repair, and
//! boundary casts are replaced by their operands. Memory, and operations that the legalizer cannot rewrite, may need
//! the data in another [`Form`] than computation does; [`convert`] builds the conversions.

mod convert;
mod memory;
mod types;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::{Builder, Error, FunctionData, GrowthLimit, Inst, Mode, Modes, Module, Op};
use tepui_ir::{SideTable, Type, TypeKind, Value, Values, VariableData};

use self::convert::Direction::{Decode, Encode};
use super::rewrite::{RewriteState, list_insts_since};
use super::type_rules::TypeRules;
use types::{Form, LegalTypes, primitive_changes};

pub(super) struct TypeConverter {
    types: LegalTypes,
    /// The type that a value had, if that has been swapped.
    old_types: SideTable<Value, Option<Type>>,
    /// The constants that have been converted, by their new type. Without this cache, nested constants could take
    /// exponential time.
    constants: FxHashMap<(Value, Type), Value>,
    /// For a promoted 8- or 16-bit value that came from memory, the loaded value at its own width.
    loaded: SideTable<Value, Option<Value>>,
    growth: GrowthLimit,
}

impl TypeConverter {
    /// Whether anything in the module has a type that is to be swapped.
    pub(super) fn are_needed(module: &Module, rules: TypeRules) -> bool {
        let types = module.types();
        let mut changing = SideTable::<Type, bool>::with_capacity(types.iter().count());
        for ty in types.iter().filter(|&ty| types.is_primitive(ty)) {
            changing[ty] =
                [Form::Value, Form::LaidOut].iter().any(|&form| primitive_changes(types, rules, ty, form));
        }
        let changes = |ty| changing[ty];
        if !types.iter().any(changes) {
            return false;
        }
        // Every module has the native scalars, so look for a mention of one before following all the types.
        let is_mentioned = |ty| {
            let parts = types.members(ty).iter().map(|member| member.ty).chain(types.element(ty));
            parts.chain(types.as_pointer(ty).map(|pointer| pointer.pointee)).any(changes)
        };
        let functions = || module.iter_functions().map(|function| &module[function]);
        let locals = functions().flat_map(|data| data.locals()).map(|&local| module[local].ty);
        let declared = module
            .variables()
            .map(|(_, data)| data.ty)
            .chain(locals)
            .chain(functions().map(|it| it.return_type));
        let is_held = |ty| changes(ty) && primitive_changes(types, rules, ty, Form::Value);
        let is_value = || types.iter().any(is_held) && module.value_types().any(is_held);
        if !(types.iter().any(is_mentioned) || { declared }.any(changes) || is_value()) {
            return false;
        }
        let legal_types = LegalTypes::new(types, rules, laid_out_modes(module), Modes::all());
        let changes = |ty| legal_types.changes(ty, Form::Value);
        let any_changes = |values: &[Value]| values.iter().any(|&value| changes(module.type_of(value)));
        let variable_changes =
            |data: &VariableData| legal_types.changes(data.ty, legal_types.form_of(data.mode.into()));
        let declares = |function| {
            let data: &FunctionData = &module[function];
            changes(data.return_type)
                || any_changes(module.parameters(data.body()))
                || data.locals().iter().any(|&local| variable_changes(&module[local]))
        };
        module.variables().any(|(_, data)| variable_changes(data))
            || module.functions().into_iter().any(declares)
            || module.value_types().any(changes)
                && module
                    .all_insts()
                    .any(|inst| any_changes(module.results(inst)) || any_changes(&module.operands(inst)))
    }

    pub(super) fn new(module: &Module, rules: TypeRules, growth: GrowthLimit) -> Self {
        let internal = (Modes::FUNCTION | Modes::PRIVATE | Modes::SHARED) - exposed_modes(module, rules);
        let types = LegalTypes::new(module.types(), rules, laid_out_modes(module), internal);
        let (old_types, constants, loaded) = Default::default();
        Self { types, old_types, constants, loaded, growth }
    }

    pub(super) fn swap(mut self, module: &mut Module, state: &mut RewriteState) -> Result<(), Error> {
        self.swap_declarations(module)?;
        let insts: Vec<Inst> = module.all_insts().collect();
        for &inst in &insts {
            let regions = module.regions(inst).iter().flat_map(|&region| module.parameters(region));
            let defined: Values = module.results(inst).iter().chain(regions).copied().collect();
            defined.iter().for_each(|&value| self.swap_value(module, value));
        }
        // A replaced value's old type can no longer be looked up, so the replacements are made last.
        let mut replaced = Vec::new();
        for inst in insts {
            let changes = |&value: &Value| self.types.changes(self.old_type(module, value), Form::Value);
            let converts_memory = |&value: &Value| {
                let pointer = module.types().as_pointer(self.old_type(module, value));
                pointer.is_some_and(|pointer| self.types.changes(pointer.pointee, Form::Value))
            };
            let operands = module.operands(inst);
            let is_converting =
                matches!(module.op(inst), Op::Copy(..)) && operands.iter().any(converts_memory);
            if !is_converting && !operands.iter().chain(module.results(inst)).any(changes) {
                continue;
            }
            let previous = module.previous(inst);
            let mut builder = Builder::before(module, inst);
            let values = self.retype(&mut builder, inst).map_err(|error| module.error_at(inst, error))?;
            record_conversions(module, previous, inst, state);
            replaced.extend(values.map(|values| (inst, values)));
        }
        replaced.into_iter().for_each(|(inst, values)| module.replace(inst, &values));
        Ok(())
    }

    fn swap_declarations(&mut self, module: &mut Module) -> Result<(), Error> {
        let mut variables: Vec<_> = module.variables().map(|(variable, _)| variable).collect();
        for function in module.functions() {
            variables.extend(module[function].locals());
            let (returned, parameters) =
                (module[function].return_type, module.parameters(module[function].body()));
            let parameters = Values::from(parameters);
            module[function].return_type = self.types.legal(module, returned, Form::Value);
            parameters.iter().for_each(|&value| self.swap_value(module, value));
        }
        for variable in variables {
            let (old, form) = (module[variable].ty, self.types.form_of(module[variable].mode.into()));
            if !self.types.changes(old, form) {
                continue;
            }
            let ty = self.types.legal(module, old, form);
            module[variable].ty = ty;
            if let Some(initializer) = module[variable].initializer {
                let bare = module.types().bare(ty);
                let converted = self.constant(module, initializer, bare).ok_or_else(|| {
                    Error::unsupported("an initializer that is no constant, of a type that the target lacks")
                        .at(format!("variable {:?}", module[variable].name))
                })?;
                module[variable].initializer = Some(converted);
            }
        }
        Ok(())
    }

    fn swap_value(&mut self, module: &mut Module, value: Value) {
        let old = module.type_of(value);
        if self.types.changes(old, Form::Value) {
            self.old_types[value] = Some(old);
            let legal = self.types.legal(module, old, Form::Value);
            module.set_type(value, legal);
        }
    }

    fn old_type(&self, module: &Module, value: Value) -> Type {
        self.old_types[value].unwrap_or_else(|| module.type_of(value))
    }

    /// An operand in [`Form::Value`]. Only module-level values are not in it yet.
    fn held(&mut self, b: &mut Builder, value: Value) -> Result<Value, Error> {
        let ty = b.type_of(value);
        if !b.is_module_level(value) || !self.types.changes(ty, Form::Value) {
            return Ok(value);
        }
        let legal = self.types.legal(b, ty, Form::Value);
        self.constant(b, value, legal).map_or_else(|| self.convert(b, value, ty, legal, Decode), Ok)
    }

    /// Makes an instruction fit the new types. Gives the values that replace its results, if it is to go.
    fn retype(&mut self, b: &mut Builder, inst: Inst) -> Result<Option<Values>, Error> {
        let (op, old_operands) = (b.op(inst), b.operands(inst));
        let is_move = op.is_construct()
            || b.exit_target(inst).is_some()
            || matches!(op, Op::Alu(_) | Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_))
            || matches!(
                op,
                Op::Reshape | Op::Call(_) | Op::Return | Op::Load(_) | Op::Store(_) | Op::Copy(..)
            );
        // An extension's type keeps its element, whatever the target lacks.
        let is_opaque = |value: Value| matches!(b.types().kind(b.type_of(value)), TypeKind::Opaque { .. });
        let is_move = match op {
            Op::Extract(_) | Op::Insert(_) => !is_opaque(old_operands[0]),
            Op::Construct => !is_opaque(b.result(inst)),
            _ => is_move,
        };
        let is_one_lane = |value: Value| {
            let ty = self.old_type(b, value);
            let ty = b.types().as_pointer(ty).map_or(ty, |pointer| pointer.pointee);
            b.types().is_vector(ty) && b.types().lanes(ty) == 1 && self.types.rules.lacks_lanes(1)
        };
        match op {
            Op::DerefArray if is_one_lane(old_operands[0]) => return Ok(Some(old_operands[0].into())),
            _ if !is_move => return self.retype_interface(b, inst),
            Op::Construct if is_one_lane(b.result(inst)) => {
                return Ok(Some(self.held(b, old_operands[0])?.into()));
            }
            Op::Extract(_) if is_one_lane(old_operands[0]) => {
                return Ok(Some(self.held(b, old_operands[0])?.into()));
            }
            Op::Insert(_) if is_one_lane(old_operands[0]) => {
                return Ok(Some(self.held(b, old_operands[1])?.into()));
            }
            Op::Load(_) | Op::Store(_) | Op::Copy(..) => return self.retype_access(b, inst),
            Op::Alu(_) if old_operands.len() == 1 => {
                if let Some(loaded) = self.loaded[old_operands[0]] {
                    let ty = b.type_of(b.result(inst));
                    return Ok(Some(b.typed(op, &[loaded], ty).into()));
                }
                return Ok(Some(self.held(b, old_operands[0])?.into()));
            }
            _ => {}
        }
        let operands: Values =
            old_operands.iter().map(|&value| self.held(b, value)).collect::<Result<_, _>>()?;
        b.set_operands(inst, &operands);
        Ok(None)
    }

    /// Hands an operation that cannot be rewritten its operands in [`Form::Interface`], and takes its
    /// results from that.
    fn retype_interface(&mut self, b: &mut Builder, inst: Inst) -> Result<Option<Values>, Error> {
        let (op, mut operands, results) = (b.op(inst), b.operands(inst), Values::from(b.results(inst)));
        let old: SmallVec<[Type; 4]> =
            results.iter().chain(&operands).map(|&value| self.old_type(b, value)).collect();
        if let Op::Atomic(atomic) | Op::AtomicAt(_, atomic) = op {
            let data = if results.is_empty() { old[old.len() - 1] } else { old[0] };
            memory::check_atomic(b.types(), self.types.rules, atomic.op, data)?;
        }
        // A signature may admit the wider type too, but the intrinsic would compute something else on it.
        if matches!(op, Op::Intrinsic(row) if b[row].signature.is_some())
            && old.iter().any(|&ty| self.types.changes(ty, Form::Interface))
        {
            return Err(Error::unsupported("this operation on a type that the target lacks"));
        }
        let (old_results, old_operands) = old.split_at(results.len());
        for (operand, &ty) in operands.iter_mut().zip(old_operands) {
            // An intrinsic may need a constant to stay one.
            if !b.is_module_level(*operand) || self.types.changes(ty, Form::Interface) {
                let (held, exposed) = (self.held(b, *operand)?, self.types.legal(b, ty, Form::Interface));
                *operand = self.convert(b, held, ty, exposed, Encode)?;
            }
        }
        let types: SmallVec<[Type; 2]> =
            old_results.iter().map(|&ty| self.types.legal(b, ty, Form::Interface)).collect();
        let stays = results.iter().zip(&types).all(|(&result, &ty)| b.type_of(result) == ty);
        let retyped = if stays { inst } else { b.inst(op, &operands, &types) };
        let flags = b.flags(inst);
        b.set_flags(retyped, flags);
        b.set_operands(retyped, &operands);
        b.validate_inst(retyped)
            .map_err(|_| Error::unsupported("this operation on a type that the target lacks"))?;
        if stays {
            return Ok(None);
        }
        let decode = |(index, &result)| {
            let (exposed, legal) = (b.results(retyped)[index], b.type_of(result));
            self.note_loaded(b, result, exposed);
            self.convert(b, exposed, old_results[index], legal, Decode)
        };
        results.iter().enumerate().map(decode).collect::<Result<_, _>>().map(Some)
    }

    /// Remembers a value at the width that it came in, so that it can be extended straight from that.
    fn note_loaded(&mut self, module: &Module, result: Value, loaded: Value) {
        let ty = module.type_of(loaded);
        if self.old_type(module, result) == ty && matches!(module.types().bits(ty), 8 | 16) {
            self.loaded[result] = Some(loaded);
        }
    }
}

/// Shared memory may have an explicit layout that no pass gave it.
fn laid_out_modes(module: &Module) -> Modes {
    if module.is_kernel() {
        return Modes::all();
    }
    let is_explicit =
        module.variables().any(|(_, data)| data.mode == Mode::Shared && !module.types().is_bare(data.ty));
    Modes::EXTERNAL | module.properties().laid_out | if is_explicit { Modes::SHARED } else { Modes::empty() }
}

/// The modes in which an atomic, an intrinsic or a cast, rather than only loads and stores, may reach an illegal
/// type.
fn exposed_modes(module: &Module, rules: TypeRules) -> Modes {
    let types = module.types();
    let all = LegalTypes::new(types, rules, Modes::empty(), Modes::all());
    let generic = types.iter().filter_map(|ty| types.as_pointer(ty)).filter(|p| p.modes.single().is_none());
    let mut exposed: Modes = generic.map(|pointer| pointer.modes).collect();
    for inst in module.all_insts() {
        if matches!(module.op(inst), Op::Atomic(_) | Op::Intrinsic(_) | Op::DerefCast(_) | Op::PointerAt(..))
        {
            let operands = module.operands(inst);
            let values = operands.iter().chain(module.results(inst));
            exposed.extend(
                values.filter(|&&v| all.changes(module.type_of(v), Form::Value)).map(|&v| module.modes_of(v)),
            );
        }
    }
    let is_computed =
        |value| module.constant(value).is_none() && all.changes(module.type_of(value), Form::Value);
    if module
        .variables()
        .any(|(_, data)| data.mode == Mode::Private && data.initializer.is_some_and(is_computed))
    {
        exposed |= Modes::PRIVATE;
    }
    exposed
}

/// Marks the instructions that were inserted before `inst` as the legalizer's, and their conversions as boundary
/// casts.
fn record_conversions(module: &Module, previous: Option<Inst>, inst: Inst, state: &mut RewriteState) {
    use tepui_ir::AluOp::{Bitcast, SConvert, UConvert};
    let mut built = Vec::new();
    list_insts_since(module, previous, inst, &mut built);
    for new in built {
        state.created[new] = true;
        state.is_boundary[new] = matches!(module.op(new), Op::Alu(UConvert | SConvert | Bitcast));
    }
}
