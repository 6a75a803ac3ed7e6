//! What only OpenCL kernels have. Everything else in a kernel is read as it is in a shader.

mod conversions;
mod memory;
mod relations;

use rspirv::spirv::{AddressingModel, GroupOperation, MemoryModel, Op as Opcode};
use tepui_ir::{Alignment, AluOp, Builder, Capability, Cursor, Error, Op, Scope, Subgroup, Type, Value};
use tepui_spirv::ops;

use crate::binary::{Instruction, Result};
use crate::reader::{Reader, ResultId};

impl<'w> Reader<'w> {
    pub(crate) fn kernel_memory_model(&mut self, addressing: u32, model: u32) -> Result<()> {
        ensure!(model == MemoryModel::OpenCL as u32, "a kernel has the OpenCL memory model");
        let environment = self.module.environment_mut();
        environment.memory_model = tepui_ir::MemoryModel::OpenCl;
        // Another capability may have implied it.
        if !environment.has(Capability::Kernel) {
            environment.capabilities.push(Capability::Kernel);
        }
        match AddressingModel::from_u32(addressing) {
            Some(AddressingModel::Physical32) => self.module.set_pointer_bits(32),
            Some(AddressingModel::Physical64) => self.module.set_pointer_bits(64),
            _ => Err(Error::invalid("a kernel has Physical32 or Physical64 addressing")),
        }
    }

    /// Reads an instruction that has a result. Returns false, and does nothing, if it is read as in a shader.
    #[cold]
    pub(crate) fn kernel_computation(
        &mut self,
        result: ResultId,
        instruction: Instruction<'w>,
    ) -> Result<bool> {
        use Opcode::*;
        match instruction.opcode {
            // These come this way from an `OpSpecConstantOp`.
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain => {
                self.chain(result, instruction)?;
                // llvm-spirv can count bytes here from a base of another type, and spirv-val lets that pass.
                let reached = self.value(result.id).map(|it| self.module.type_of(it))?;
                let is_untyped = self.pointer_type_of(result.ty)?.pointee == Type::VOID;
                ensure!(
                    reached == result.ty || is_untyped,
                    "its indices lead to {}, which is not its result type",
                    self.module.types().display(reached)
                );
            }
            PtrCastToGeneric | GenericCastToPtr => {
                let [source] = instruction.last_words()?;
                let source = self.value_info(source)?;
                self.pointer_type_of(source.declared)?;
                let cast =
                    self.emit_value(Op::DerefCast(Alignment::default()), &[source.value], result.ty)?;
                self.bind_with(result, cast, source.qualifiers)?;
            }
            PtrDiff => self.pointer_difference(result, instruction)?,
            AtomicFlagTestAndSet => self.atomic_flag(Some(result), instruction)?,
            IsFinite | IsNormal | SignBitSet | LessOrGreater | Ordered | Unordered => {
                self.relation(result, instruction)?
            }
            ConvertFToU | ConvertFToS | UConvert | SConvert | SatConvertSToU | SatConvertUToS => {
                return self.conversion(result, instruction);
            }
            _ => return self.whole_subgroup_operation(result, instruction),
        }
        Ok(true)
    }

    /// An operation that every invocation of a subgroup reaches is also one of the active invocations. Those of a
    /// work-group stay intrinsics.
    fn whole_subgroup_operation(&mut self, result: ResultId, instruction: Instruction) -> Result<bool> {
        let opcode = instruction.opcode;
        let (op, scope, ids) = match (ops::group_vote(opcode), ops::group_combiner(opcode), instruction.rest)
        {
            (Some(op), _, [scope, ids @ ..]) => (Some(Subgroup::Basic(op)), scope, ids),
            (_, Some(op), [scope, scan, ids @ ..]) => (
                GroupOperation::from_u32(*scan).and_then(ops::scan).map(|scan| Subgroup::Combine(op, scan)),
                scope,
                ids,
            ),
            _ => return Ok(false),
        };
        let Some(op) = op.filter(|_| self.scope(*scope) == Some(Scope::Subgroup)) else { return Ok(false) };
        let operands = self.values(ids)?;
        self.emit_result(result, Op::Subgroup(op), &operands).map(|()| true)
    }

    /// Binds the result to code that `build` appends, and checks that code.
    fn expand(&mut self, result: ResultId, build: impl FnOnce(&mut Builder<'_>) -> Value) -> Result<()> {
        let region = self.scopes.region();
        let before = self.module.last(region);
        let value = build(&mut Builder::new(self.module, Cursor::End(region)));
        let mut next = before.map_or(self.module.first(region), |inst| self.module.next(inst));
        while let Some(inst) = next {
            self.module.validate_inst(inst)?;
            self.location.inspect(|&location| self.module.set_source_loc(inst, location));
            next = self.module.next(inst);
        }
        ensure!(self.module.type_of(value) == result.ty, "its result type does not fit its operands");
        self.bind(result, value)
    }

    /// Checks that an operand is a float of IEEE 754, or a vector of them, and gives its type.
    fn float_type_of(&self, value: Value) -> Result<Type> {
        let ty = self.module.type_of(value);
        ensure!(
            matches!(self.module.types().scalar(ty), Type::F16 | Type::F32 | Type::F64),
            "it takes floats"
        );
        Ok(ty)
    }
}

/// `if condition { chosen } else { other }`, where `condition` compares `value` with `bound`.
fn select_if(
    b: &mut Builder<'_>,
    (test, value, bound): (AluOp, Value, Value),
    chosen: Value,
    other: Value,
) -> Value {
    let condition = b.value(test, &[value, bound]);
    b.select(condition, chosen, other)
}
