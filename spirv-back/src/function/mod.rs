//! Writes functions.

mod alu;
mod blocks;
mod composites;
mod control;
mod images;
mod intrinsics;
mod memory;
mod pointers;

use rspirv::spirv::Op as Opcode;
use tepui_ir::{Error, Function, Inst, InstView, Op, Type, Value};

pub(crate) use blocks::Flow;

use crate::annotations::Target;
use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

impl<'m> Writer<'m> {
    pub(crate) fn function(&mut self, function: Function) -> Result<()> {
        let data = &self.module[function];
        self.references.begin();
        self.float_controls = (self.float_controls_of)(function);
        self.signature(function).map_err(|error| error.at(format!("function {:?}", data.name)))?;
        let entry = self.fresh_id();
        self.begin_block(entry);
        data.locals().iter().try_for_each(|&local| self.declare_local(local))?;
        if self.debug_state.is_some() {
            self.define_debug_function(function);
        }
        self.body(data.body())?;
        self.code.add(Opcode::FunctionEnd, []);
        self.references.end(function);
        Ok(())
    }

    #[cold]
    pub(crate) fn imported_function(&mut self, function: Function) -> Result<()> {
        let name = &self.module[function].name;
        self.signature(function).map_err(|error| error.at(format!("function {name:?}")))?;
        self.code.add(Opcode::FunctionEnd, []);
        Ok(())
    }

    fn signature(&mut self, function: Function) -> Result<()> {
        let (module, id) = (self.module, self.function_id(function));
        let (data, parameters) = (&module[function], module.parameters(module[function].body()));
        let mut types = Words::new();
        for ty in std::iter::once(data.return_type).chain(parameters.iter().map(|&it| module.type_of(it))) {
            types.push(self.type_id(ty)?);
        }
        let function_type = self.intern(Opcode::TypeFunction, &types);
        self.name(Target::Whole(id), &data.name);
        self.decorate_all(Target::Whole(id), &data.decorations)?;
        self.code.add(Opcode::Function, [types[0], id, data.hints.bits(), function_type]);
        for (&parameter, &ty) in parameters.iter().zip(&types[1..]) {
            let id = self.emit(Opcode::FunctionParameter, ty, &[])?;
            self.ids[parameter] = id;
            self.annotate_phi(parameter, id)?;
        }
        Ok(())
    }

    /// Writes an instruction that is neither a construct nor a branch.
    #[inline(always)]
    fn instruction(&mut self, inst: InstView) -> Result<()> {
        match *inst.op() {
            Op::DerefVar(variable) => self.deref_variable(inst, variable),
            Op::DerefStruct(_) | Op::DerefArray | Op::DerefPtrAsArray => self.access_chain(inst),
            Op::Load(access) => self.load(inst, access),
            Op::Store(access) => self.store(inst, access),
            Op::Alu(op) => self.alu(inst, op),
            Op::Extract(index) => self.extract(inst, index),
            Op::Construct => self.construct(inst),
            _ => self.rarer_instruction(inst),
        }
    }

    /// As [`instruction`](Self::instruction), for callers outside the main loop, which need no copy of it.
    #[inline(never)]
    pub(crate) fn lone_instruction(&mut self, inst: Inst) -> Result<()> {
        self.instruction(self.module.view(inst))
    }

    #[inline(never)]
    fn rarer_instruction(&mut self, inst: InstView) -> Result<()> {
        match *inst.op() {
            Op::Insert(index) => self.insert(inst, index),
            Op::Shuffle(shuffle) => self.shuffle(inst, shuffle),
            Op::Reshape => self.reshape(inst),
            Op::SpecConstant(spec_id) => {
                self.spec_constant(inst.inst, spec_id).and_then(|id| self.define(inst, id))
            }
            Op::DerefCast(_) => self.cast(inst),
            Op::PtrEqual | Op::PtrDiff => self.compare_pointers(inst),
            Op::PtrToInt => self.address_of(inst),
            Op::ArrayLength => self.array_length(inst),
            Op::Copy(writes, reads) => self.copy(inst, writes, reads),
            Op::Atomic(atomic) => self.atomic(inst, atomic),
            Op::Barrier(barrier) => self.barrier(barrier),
            Op::Image(image) => self.image(inst, image),
            // These are written in the block of each user.
            Op::SampledImage | Op::ImageOf => Ok(()),
            Op::TexelPointer => self.plain(inst, Opcode::ImageTexelPointer),
            Op::Derivative(derivative) => self.derivative(inst, derivative),
            Op::Subgroup(subgroup) => self.subgroup(inst, subgroup),
            Op::Demote => {
                self.requirements.opcode(Opcode::DemoteToHelperInvocation);
                self.code.add(Opcode::DemoteToHelperInvocation, []);
                Ok(())
            }
            Op::IsHelper => {
                self.requirements.opcode(Opcode::IsHelperInvocationEXT);
                self.plain(inst, Opcode::IsHelperInvocationEXT)
            }
            Op::Call(callee) => self.call(inst, callee),
            Op::Intrinsic(intrinsic) => self.intrinsic(inst, &self.module[intrinsic]),
            op => Err(Error::unsupported(format!("`{op}` in SPIR-V"))),
        }
    }

    /// Writes an instruction whose operands and result are just the IR's.
    #[inline(never)]
    fn plain(&mut self, inst: InstView, opcode: Opcode) -> Result<()> {
        if inst.operand_count() == 2 {
            let operands = [self.value(inst.operand(0))?, self.value(inst.operand(1))?];
            return self.emit_fixed(inst, opcode, operands);
        }
        let mut operands = Words::new();
        for operand in inst.iter_operands() {
            operands.push(self.value(operand)?);
        }
        self.emit_result(inst, opcode, &operands)
    }

    /// As [`emit_result`](Self::emit_result), in less time. Most instructions come this way.
    #[inline(always)]
    fn emit_fixed<const N: usize>(
        &mut self,
        inst: InstView,
        opcode: Opcode,
        operands: [u32; N],
    ) -> Result<()> {
        let (module, result) = (self.module, inst.result());
        if self.at_module_level {
            return self.emit_result(inst, opcode, &{ operands });
        }
        let (ty, id) = (self.type_id(module.type_of(result))?, self.fresh_id());
        self.code.add_fixed(opcode, [ty, id], operands);
        self.ids[result] = id;
        self.annotate_result(inst, id)
    }

    /// Adds the operation that gives an instruction's one result.
    #[inline(never)]
    fn emit_result(&mut self, inst: InstView, opcode: Opcode, operands: &[u32]) -> Result<()> {
        let id = self.emit_typed(opcode, inst.result_type(), operands)?;
        self.define(inst, id)
    }

    /// Makes a new id an instruction's one result.
    #[inline]
    fn define(&mut self, inst: InstView, id: Id) -> Result<()> {
        self.ids[inst.result()] = id;
        self.annotate_result(inst, id)
    }

    #[inline(always)]
    fn annotate_result(&mut self, inst: InstView, id: Id) -> Result<()> {
        let (module, result) = (self.module, inst.result());
        let is_bare =
            inst.flags().is_empty() && !module.has_name(result) && module.decorations(result).is_empty();
        if is_bare { Ok(()) } else { self.add_annotations(inst, id) }
    }

    #[inline(never)]
    fn add_annotations(&mut self, inst: InstView, id: Id) -> Result<()> {
        self.annotate_flags(inst, id, inst.flags())?;
        self.annotate_value(inst.result(), id)
    }

    /// Whether anything uses the value by its own id.
    #[inline]
    fn is_needed(&self, value: Value) -> bool {
        self.at_module_level || self.lookahead.is_needed[value]
    }

    fn call(&mut self, inst: InstView, callee: Function) -> Result<()> {
        self.references.function(callee);
        let mut operands = self.values(&inst.operands())?;
        operands.insert(0, self.function_id(callee));
        match inst.results() {
            [] => self.emit_typed(Opcode::FunctionCall, Type::VOID, &operands).map(drop),
            _ => self.emit_result(inst, Opcode::FunctionCall, &operands),
        }
    }
}
