//! Reads a module from top to bottom: the declarations, then the functions, and then the instructions that had to
//! wait because they name later ids.

mod constants;
mod entry_points;
mod linkage;
mod shared_layout;
mod types;
mod variables;

use rspirv::spirv::{self, AddressingModel, Op as Opcode};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tepui_ir::{Capability, Error, MemoryModel, Name, Source, Value, Variable};
use tepui_spirv::intrinsics::GLSL;
use tepui_spirv::newer;

use crate::binary::{Instruction, Result};
use crate::ids::{ExtendedSet, IdKind};
use crate::reader::Reader;
use crate::refused::misplaced;

pub(crate) use shared_layout::SharedLayout;

/// What cannot be finished until later ids are known. Instructions are held by their offsets.
#[derive(Default)]
pub(crate) struct Deferred {
    entry_points: SmallVec<[usize; 2]>,
    execution_modes: SmallVec<[usize; 2]>,
    /// Variables that have a decoration with ids in it.
    variables: Vec<u32>,
    /// Each variable whose initializer is a pointer to another, with that other and the instruction's offset.
    pointers_to_variables: Vec<(Variable, Variable, usize)>,
    /// Each `OpTypePointer` by its id, found when the first `OpTypeForwardPointer` needs them.
    pointers: FxHashMap<u32, usize>,
    /// The ids of the structs that follow the first forward declaration.
    later_structs: FxHashSet<u32>,
    has_memory_model: bool,
    /// The constant decorated `WorkgroupSize`.
    pub(crate) workgroup_size: Option<Value>,
    /// Instructions between or after the functions, which may name them.
    pub(crate) trailing: Vec<usize>,
    pub(crate) debug_references: Vec<crate::debug_info::ForwardReference>,
}

/// An enumerant as an error shows it: by name if the grammar has it.
fn name_or_number(known: Option<impl std::fmt::Debug>, number: u32) -> String {
    known.map_or_else(|| number.to_string(), |known| format!("{known:?}"))
}

impl<'w> Reader<'w> {
    pub(crate) fn read_module(&mut self) -> Result<()> {
        let (start, mut offset) = (self.offset, self.offset);
        while offset < self.words.len() {
            let (instruction, next) = self.visit(offset)?;
            if instruction.opcode == Opcode::Function {
                break;
            }
            self.module_level(instruction)?;
            offset = next;
        }
        self.offset = offset;
        ensure!(self.deferred.has_memory_model, "it lacks its OpMemoryModel");
        let has_linkage = self.module.may_have_linkage();
        ensure!(has_linkage || !self.deferred.entry_points.is_empty(), "it has no entry point");
        self.functions(offset)?;
        for offset in std::mem::take(&mut self.deferred.trailing) {
            let (instruction, _) = self.visit(offset)?;
            self.extended(instruction)?;
        }
        self.finish_debug_info()?;
        self.finish_variables()?;
        if has_linkage {
            self.check_symbols(start)?;
        }
        self.entry_points()?;
        self.store_initial_pointers()?;
        self.check_recursion()?;
        self.module.infer_flags();
        Ok(())
    }

    #[inline(always)]
    fn module_level(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        use Opcode::*;
        match instruction.opcode {
            Name | MemberName | Decorate | MemberDecorate | DecorateId | DecorateString
            | MemberDecorateString | MemberDecorateIdEXT => self.annotation(instruction)?,
            GroupDecorate | GroupMemberDecorate => self.group_annotation(instruction)?,
            DecorationGroup => _ = self.ids.define(instruction.word()?, IdKind::DecorationGroup)?,
            Capability => self.capability(instruction.word()?)?,
            Extension => self.module.environment_mut().extensions.push(instruction.string()?),
            ExtInstImport => self.extended_set(instruction)?,
            MemoryModel => self.memory_model(instruction)?,
            SamplerImageAddressingModeNV => {
                let [bits] = instruction.last_words()?;
                ensure!(matches!(bits, 32 | 64), "a handle has 32 or 64 bits, not {bits}");
                self.module.environment_mut().handle_bits = Some(bits);
            }
            AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL => {
                self.ids.define(instruction.word()?, IdKind::Nothing)?;
            }
            EntryPoint => self.deferred.entry_points.push(self.offset),
            ExecutionMode | ExecutionModeId => self.deferred.execution_modes.push(self.offset),
            String => {
                let id = instruction.word()?;
                let index = self.add_string(instruction.string()?);
                self.ids.define(id, IdKind::String(index))?;
            }
            Source | SourceContinued => self.source(instruction)?,
            SourceExtension | ModuleProcessed | Line | NoLine | Nop => {}
            Opcode::Variable | UntypedVariableKHR => self.variable(instruction)?,
            ExtInst | ExtInstWithForwardRefsKHR => self.extended(instruction)?,
            TypeForwardPointer => self.forward_pointer(instruction)?,
            opcode if opcode.is_type() => self.type_declaration(instruction)?,
            opcode if opcode.is_constant() || opcode == Undef => self.constant(instruction)?,
            _ => match (instruction.number, instruction.grammar().name) {
                (newer::CONSTANT_DATA | newer::SPEC_CONSTANT_DATA, _) => self.constant_data(instruction)?,
                (newer::POISON, _) => {
                    let result = self.result_id(&mut instruction)?;
                    self.pure_intrinsic(result, instruction)?;
                }
                // rspirv does not count some vendors' types among the types.
                (_, name) if name.starts_with("Type") => self.type_declaration(instruction)?,
                _ => return Err(misplaced(instruction, "outside a function")),
            },
        }
        Ok(())
    }

    fn capability(&mut self, number: u32) -> Result<()> {
        match Capability(number) {
            Capability::Pipes | Capability::PipeStorage => return Err(Error::unsupported("OpenCL's pipes")),
            Capability::DeviceEnqueue => return Err(Error::unsupported("OpenCL's device-side enqueue")),
            known if self.module.environment().has(known) => {}
            new => self.module.environment_mut().capabilities.push(new),
        }
        Ok(())
    }

    fn memory_model(&mut self, instruction: Instruction) -> Result<()> {
        ensure!(!self.deferred.has_memory_model, "it has a second OpMemoryModel");
        let [addressing, model] = instruction.last_words()?;
        if self.module.environment().enables(Capability::Kernel) {
            self.deferred.has_memory_model = true;
            return self.kernel_memory_model(addressing, model);
        }
        let known = [AddressingModel::Logical, AddressingModel::PhysicalStorageBuffer64];
        if !known.iter().any(|&known| known as u32 == addressing) {
            return Err(Error::unsupported("physical addressing without the Kernel capability"));
        }
        let known = spirv::MemoryModel::from_u32(model);
        self.module.environment_mut().memory_model = match known {
            Some(spirv::MemoryModel::Simple | spirv::MemoryModel::GLSL450) => MemoryModel::Glsl450,
            Some(spirv::MemoryModel::Vulkan) => MemoryModel::Vulkan,
            _ => {
                return Err(Error::unsupported(format!("the memory model {}", name_or_number(known, model))));
            }
        };
        self.deferred.has_memory_model = true;
        self.shared_layout = self.find_shared_layout();
        Ok(())
    }

    fn extended_set(&mut self, mut instruction: Instruction) -> Result<()> {
        let (id, name) = (instruction.word()?, instruction.string()?);
        let set = match &*name {
            GLSL => ExtendedSet::Glsl,
            tepui_spirv::opencl::SET if self.module.environment().enables(Capability::Kernel) => {
                ExtendedSet::OpenCl
            }
            "DebugInfo" | "OpenCL.DebugInfo.100" | "SPIRV.debug" => ExtendedSet::OtherDebugInfo,
            // In a kernel, llvm-spirv fills this set with forward references and operands that it does not allow.
            format
                if format.starts_with(tepui_spirv::debug_info::SET_PREFIX)
                    && self.module.environment().enables(Capability::Kernel) =>
            {
                ExtendedSet::OtherDebugInfo
            }
            format if format.starts_with(tepui_spirv::debug_info::SET_PREFIX) => {
                // Each version takes in the earlier ones.
                if self.module.debug_format().is_none_or(|known| *known < name) {
                    self.module.set_debug_format(name.clone());
                }
                ExtendedSet::ShaderDebugInfo
            }
            other if other.starts_with("NonSemantic.") || other.starts_with("SPV_AMD_") => {
                ExtendedSet::Other(self.add_string(name.clone()))
            }
            other => return Err(Error::unsupported(format!("the extended instruction set {other:?}"))),
        };
        self.ids.define(id, IdKind::ExtendedSet(set)).map(drop)
    }

    fn source(&mut self, mut instruction: Instruction) -> Result<()> {
        if instruction.opcode == Opcode::SourceContinued {
            let source = self.module.environment_mut().sources.last_mut();
            let source = source.ok_or_else(|| Error::invalid("there is no OpSource to continue"))?;
            source.text = Name::from([&*source.text, &instruction.string()?].concat());
            return Ok(());
        }
        let mut source = Source::default();
        [source.language, source.version] = instruction.words()?;
        if let Some(file) = instruction.optional() {
            source.file = self.string(file)?;
        }
        if !instruction.rest.is_empty() {
            source.text = instruction.string()?;
        }
        self.module.environment_mut().sources.push(source);
        Ok(())
    }
}
