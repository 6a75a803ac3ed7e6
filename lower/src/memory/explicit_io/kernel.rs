//! What lowering does only for OpenCL kernels.
//!
//! ```text
//! fn @kernel(%data: ptr<global, f32>, %tile: ptr<shared, f32>) {
//!   %x = load %data           =>  %address: u64 = ptr_to_int %data
//!   store %tile, %x               %offset: u32 = ptr_to_int %tile
//! }                               %x: f32 = load_at global global %address
//!                                 store_at offset shared %offset, %x
//! ```
//!
//! Whoever launches a kernel chooses where its arguments and its `global` variables lie. So those pointers keep their
//! types, and a `ptr_to_int` asks for each one's address, or for a `shared` argument's offset in the block. A struct that
//! is passed by value, and a buffer of `constant` memory, are read by device address but keep their modes. Every other
//! pointer becomes an [integer](crate::memory::address::KERNEL_MODES).

use tepui_ir::analysis::Uses;
use tepui_ir::{
    Access, Alignment, Builder, CLayouts, DecorationKind, Error, Function, Inst, Mode, Modes, Module, Op,
    Pointer, Semantics, SideTable, Type, Value, Variable,
};

use super::Lowerer;
use super::derefs::Pointee;
use super::lowered_pointer::LoweredPointer;
use super::points_to::Root;
use crate::kernel::separate_entry_functions;
use crate::memory::address::{KERNEL_MODES, add_unsigned};
use crate::memory::layout::place_after;
use crate::util::extent::{block_size, variables_of};
use crate::{Address, Base};

/// What is known of a whole module of kernels.
#[derive(Default)]
pub(super) struct KernelFacts {
    is_entry: SideTable<Function, bool>,
    /// The modes that a generic pointer can be in.
    generic: Modes,
    /// Those that a `constant` pointer can be in, where `global` stands for a buffer.
    constant: Modes,
}

impl KernelFacts {
    /// Makes the module ready to be lowered, and surveys it.
    pub(super) fn prepare(module: &mut Module) -> Result<Self, Error> {
        separate_entry_functions(module);
        copy_escaping_structs(module)?;
        let (mut facts, mut passed) = (Self::default(), Modes::empty());
        for entry in module.entry_points() {
            facts.is_entry[entry.function] = true;
            let parameters = module.parameters(module[entry.function].body());
            passed.extend(parameters.iter().map(|&it| module.types().held_pointers(module.type_of(it))));
        }
        // With no entry point, the callers are unknown, and so is what they pass.
        if module.entry_points().is_empty() {
            passed = KERNEL_MODES;
        }
        let declared: Modes =
            KERNEL_MODES.modes().filter(|&it| !variables_of(module, it).is_empty()).map(Modes::of).collect();
        facts.generic = Modes::GLOBAL | (declared | passed) & Modes::GENERIC;
        facts.constant = declared & Modes::CONSTANT;
        facts.constant.set(Modes::GLOBAL, passed.has(Mode::Constant) || facts.constant.is_empty());
        Ok(facts)
    }

    /// A pointer from a value or an integer, with only the modes that it can be in.
    pub(super) fn narrow<'a>(&self, mut lowered: LoweredPointer<'a>) -> LoweredPointer<'a> {
        if lowered.modes == Modes::CONSTANT {
            (lowered.modes, lowered.addressed_mode) = (self.constant, Some(Mode::Constant));
        } else if lowered.modes.intersects(self.generic) {
            lowered.modes &= self.generic;
        }
        lowered
    }
}

/// Gives a kernel a local copy of each struct argument that it does more with than read. A pointer to the argument itself
/// could not be told from one to global memory.
fn copy_escaping_structs(module: &mut Module) -> Result<(), Error> {
    let mut structs = Vec::new();
    for entry in module.entry_points() {
        let parameters = module.parameters(module[entry.function].body()).iter();
        let by_value = parameters.filter(|&&parameter| module.modes_of(parameter) == Modes::FUNCTION);
        structs.extend(by_value.map(|&parameter| (entry.function, parameter)));
    }
    if structs.is_empty() {
        return Ok(());
    }
    let uses = Uses::new(module);
    structs.retain(|&(_, parameter)| !is_only_read(module, &uses, parameter));
    let users: Vec<Vec<_>> = structs.iter().map(|&(_, parameter)| uses.of(parameter).collect()).collect();
    let mut end = block_size(module, Mode::Function)?;
    for ((function, parameter), users) in structs.into_iter().zip(users) {
        let ty = module.pointer_of(parameter).map_or(Type::VOID, |pointer| pointer.pointee);
        let (layout, local) =
            (CLayouts::default().of(module.types(), ty)?, module.add_local(function, "", ty));
        end = place_after(module, local, end)?;
        let start = module.start_of(module[function].body());
        let b = &mut Builder::new(module, start);
        let copy = b.typed(Op::DerefVar(local), &[], b.type_of(parameter));
        users.iter().for_each(|user| b.set_operand(user.inst, user.index, copy));
        if layout.size != 0 {
            // The padding of a union's type holds data, so this copies integers.
            let unit = layout.alignment.min(4);
            let integer = b.types_mut().int(8 * unit, false);
            let integers = b.types_mut().strided_array(integer, Some((layout.size / unit).into()), unit);
            let (view, alignment) = (Pointer::new(Mode::Function, integers), Alignment::new(unit, 0));
            let ends = [copy, parameter].map(|end| b.deref_cast(end, view, alignment));
            b.inst(Op::Copy(Access::default(), Access::default()), &ends, &[]);
        }
    }
    Ok(())
}

fn is_only_read(module: &Module, uses: &Uses<'_>, pointer: Value) -> bool {
    let mut pending = vec![pointer];
    while let Some(pointer) = pending.pop() {
        for user in uses.of(pointer) {
            match module.op(user.inst) {
                op if op.is_deref() && module.modes_of(module.result(user.inst)) == Modes::FUNCTION => {
                    pending.push(module.result(user.inst));
                }
                Op::Load(_) => {}
                Op::Copy(..) if user.index == 1 => {}
                _ if user.index == 1 && module.intrinsic_name(user.inst) == Some("spv.CopyMemorySized") => {}
                _ => return false,
            }
        }
    }
    true
}

impl<'a> Lowerer<'a> {
    /// Lowers the derefs at module level, so that initializers hold numbers.
    pub(super) fn lower_module_level(&mut self, module: &mut Module) -> Result<(), Error> {
        for inst in module.insts(module.globals()).collect::<Vec<_>>() {
            self.lower_inst(module, inst).map_err(|error| module.error_at(inst, error))?;
        }
        let initialized: Vec<_> =
            module.variables().filter_map(|(it, data)| Some((it, data.initializer?))).collect();
        for (variable, initializer) in initialized {
            if self.traced(initializer).is_some() {
                module[variable].initializer =
                    Some(self.pack(&mut Builder::at_module_level(module), initializer)?);
            }
        }
        // Any pointer can be copied as bytes.
        (self.points_to.reinterprets_pointers, self.escapes) = (true, true);
        Ok(())
    }

    /// Asks for the address of each pointer that a kernel is passed.
    pub(super) fn lower_parameters(&mut self, module: &mut Module) -> Result<(), Error> {
        let (body, is_entry) =
            (module[self.function].body(), self.kernel.as_ref().is_some_and(|it| it.is_entry[self.function]));
        let start = module.start_of(body);
        let b = &mut Builder::new(module, start);
        for parameter in b.parameters(body).to_vec() {
            let modes = b.modes_of(parameter);
            if !modes.intersects(self.modes) {
                continue;
            }
            if !is_entry {
                b.retain_decorations(parameter, |it| {
                    use DecorationKind as Kind;
                    !matches!(it.kind, Kind::FuncParamAttr | Kind::Alignment | Kind::MaxByteOffset)
                });
                continue;
            }
            let lowered = match modes.single() {
                Some(Mode::Shared) => {
                    let (format, offset) =
                        (self.formats.of_pointer(modes)?, self.address_of(b, parameter, Type::U32));
                    let block = format.start(b, Base::Block(Mode::Shared)).expect("shared memory is a block");
                    LoweredPointer::new(format, add_unsigned(b, format, block, offset), modes, Root::Unknown)
                }
                Some(mode) => self.at_device_address(b, parameter, mode)?,
                None => return Err(Error::invalid("a kernel's parameter cannot be a generic pointer")),
            };
            self.remember(parameter, Pointee::Memory(lowered));
        }
        Ok(())
    }

    /// The start of a `global` variable.
    pub(super) fn global_variable(
        &mut self,
        b: &mut Builder<'_>,
        variable: Variable,
    ) -> Result<LoweredPointer<'a>, Error> {
        let pointer = b.deref_var(variable);
        self.at_device_address(b, pointer, Mode::Global)
    }

    fn at_device_address(
        &mut self,
        b: &mut Builder<'_>,
        pointer: Value,
        mode: Mode,
    ) -> Result<LoweredPointer<'a>, Error> {
        let address = Address::new(&[], self.address_of(b, pointer, b.types().size_type()));
        let mut lowered = LoweredPointer::new(
            self.formats.of_pointer(mode.into())?,
            address,
            Modes::GLOBAL,
            Root::INTEGERS,
        );
        lowered.addressed_mode = Some(mode).filter(|&mode| mode != Mode::Global);
        Ok(lowered)
    }

    fn address_of(&mut self, b: &mut Builder<'_>, pointer: Value, ty: Type) -> Value {
        self.kept_pointers.push((pointer, b.type_of(pointer)));
        b.typed(Op::PtrToInt, &[pointer], ty)
    }

    /// Lowers `to_global` and its kin, and `get_fence`, to tests of a generic pointer's mode. Returns false for any other
    /// intrinsic.
    pub(super) fn lower_mode_query(&mut self, module: &mut Module, inst: Inst) -> Result<bool, Error> {
        let is_cast = match module.intrinsic_name(inst) {
            Some("spv.GenericCastToPtrExplicit") => true,
            Some("spv.GenericPtrMemSemantics") => false,
            _ => return Ok(false),
        };
        let (&[generic], &[result]) = (&module.operands(inst)[..], module.results(inst)) else {
            return Ok(false);
        };
        let (ty, wanted) = (module.type_of(result), module.modes_of(result).single());
        if !self.is_chosen(module, generic) || if is_cast { wanted.is_none() } else { ty != Type::U32 } {
            return Ok(false);
        }
        let b = &mut Builder::before(module, inst);
        let lowered = self.resolve(b, generic)?;
        let address = lowered.address(b);
        let if_in = |b: &mut Builder<'_>, mode, chosen: Value, otherwise: Value| {
            let is_in_mode = lowered.format.is_in_mode(b, address, mode).expect("a kernel's pointers tell");
            b.select(is_in_mode, chosen, otherwise)
        };
        let answer = match wanted {
            Some(mode) => {
                self.points_to.flows.push((lowered.root, ty));
                let (pointer, null) = (lowered.format.pack(b, address), lowered.format.null(b));
                let number = if_in(b, mode, pointer, null);
                // Later instructions must still see a pointer here.
                let placeholder = b.inst(Op::Reshape, &[number], &[ty]);
                self.placeholders.push(placeholder);
                b.result(placeholder)
            }
            None => [(Mode::Global, Semantics::CROSS_WORKGROUP), (Mode::Shared, Semantics::SHARED)]
                .into_iter()
                .fold(b.const_u32(0), |otherwise, (mode, semantics)| {
                    let bits = b.const_u32(semantics.bits().into());
                    if_in(b, mode, bits, otherwise)
                }),
        };
        module.replace(inst, &[answer]);
        Ok(true)
    }
}

/// Folds the initializers whose pointers have become numbers, and makes each variable's type cover its padding, which
/// a store of four lanes to a vector of three reaches.
pub(super) fn finish_variables(module: &mut Module) -> Result<(), Error> {
    for inst in module.insts(module.globals()).collect::<Vec<_>>() {
        let parts = module.operands(inst);
        if module.op(inst) == Op::Construct
            && module.types().is_aggregate(module.type_of(module.result(inst)))
            && parts.iter().all(|&part| module.constant(part).is_some())
        {
            let constant = module.const_composite(module.type_of(module.result(inst)), &parts);
            module.replace(inst, &[constant]);
        }
    }
    let mut layouts = CLayouts::default();
    for variable in KERNEL_MODES.modes().flat_map(|mode| variables_of(module, mode)).collect::<Vec<_>>() {
        let initializer = module[variable].initializer.map(|value| module.resolve(value));
        module[variable].initializer = initializer;
        let (mode, ty) = (module[variable].mode, module[variable].ty);
        let Some(size) = module.types().size(ty).filter(|_| initializer.is_none() && mode != Mode::Global)
        else {
            continue;
        };
        let padded = layouts.of(module.types(), ty)?.size;
        if u64::from(padded) > size {
            module[variable].ty = module.types_mut().strided_array(Type::U8, Some(padded.into()), 1);
        }
    }
    Ok(())
}
