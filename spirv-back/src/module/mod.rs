//! Writes a module's sections, and puts them in SPIR-V's order.

mod constants;
mod entry_points;
mod inferred;
mod requirements;
mod structs;
mod types;
mod variables;

use rspirv::spirv::{self, AddressingModel, MAGIC_NUMBER, Op as Opcode};
use tepui_ir::{Argument, Capability, Error, Inst, MemoryModel, Op, Source, Traits, Version};
use tepui_spirv::LARGEST_BOUND;

pub(crate) use entry_points::References;
pub(crate) use requirements::{Requirements, states_its_needs};
pub(crate) use types::Declared;

use crate::section::{LONGEST_INSTRUCTION, Section};
use crate::writer::{Result, Writer};

/// The generator's number in the header. 0 is for tools that have registered none.
const GENERATOR: u32 = 0;

impl Writer<'_> {
    pub(crate) fn write_module(&mut self) -> Result<Vec<u32>> {
        let module = self.module;
        module.environment().sources.iter().for_each(|source| self.source(source));
        self.number_variables();
        // A module-level instruction with a side effect, such as clspv's reflection, is metadata. It may name
        // variables and functions, so it is written after those that it names.
        let is_metadata = |&inst: &Inst| module.effects(inst).traits.contains(Traits::SIDE_EFFECT);
        self.globals(module.insts(module.globals()).filter(|inst| !is_metadata(inst)))?;
        self.declare_variables()?;
        if let Some(format) = module.debug_format() {
            self.declare_debug_nodes(format)?;
        }

        let metadata: Vec<Inst> = module.insts(module.globals()).filter(is_metadata).collect();
        let metadata_comes_last = metadata.iter().any(|&inst| self.names_a_function(inst));
        if !metadata_comes_last {
            self.globals(metadata.iter().copied())?;
        }
        self.at_module_level = false;
        // SPIR-V wants the functions that have no body first.
        let functions =
            |imported| module.iter_functions().filter(move |&it| module[it].is_imported() == imported);
        functions(true).try_for_each(|function| self.imported_function(function))?;
        functions(false).try_for_each(|function| self.function(function))?;
        if metadata_comes_last {
            self.globals(metadata.iter().copied())?;
        }
        self.at_module_level = true;
        self.declare_entry_points()?;
        self.name_aliases();
        if !states_its_needs(module.environment()) && !module.is_kernel() {
            self.infer_requirements();
        }
        self.assemble()
    }

    fn names_a_function(&self, inst: Inst) -> bool {
        let Op::Intrinsic(intrinsic) = self.module.op(inst) else { return false };
        self.module[intrinsic].arguments.iter().any(|argument| matches!(argument, Argument::Function(_)))
    }

    fn globals(&mut self, mut insts: impl Iterator<Item = Inst>) -> Result<()> {
        let module = self.module;
        insts.try_for_each(|inst| self.lone_instruction(inst).map_err(|it| module.error_at(inst, it)))
    }

    fn source(&mut self, source: &Source) {
        const LONGEST_TEXT: usize = 4 * (LONGEST_INSTRUCTION - 5);
        if source.file.is_empty() && source.text.is_empty() {
            return self.debug.add(Opcode::Source, [source.language, source.version]);
        }
        let header = [source.language, source.version, self.string_id(&source.file)];
        if source.text.is_empty() {
            return self.debug.add(Opcode::Source, header);
        }
        let mut rest = &*source.text;
        let mut pieces = std::iter::from_fn(|| {
            let end = (1..=rest.len().min(LONGEST_TEXT)).rfind(|&end| rest.is_char_boundary(end))?;
            let piece;
            (piece, rest) = rest.split_at(end);
            Some(piece)
        });
        self.debug.add_text(Opcode::Source, header, pieces.next().unwrap_or_default(), &[]);
        pieces.for_each(|piece| self.debug.add_text(Opcode::SourceContinued, [], piece, &[]));
    }

    fn assemble(&mut self) -> Result<Vec<u32>> {
        let environment = self.module.environment();
        let model = match environment.memory_model {
            MemoryModel::Vulkan => {
                self.requirements.capability(Capability::VulkanMemoryModel);
                spirv::MemoryModel::Vulkan
            }
            MemoryModel::OpenCl => spirv::MemoryModel::OpenCL,
            _ => spirv::MemoryModel::GLSL450,
        };
        let has_addresses = self.requirements.declares(Capability::PhysicalStorageBufferAddresses);
        let addressing = if self.module.is_kernel() {
            self.kernel_addressing()
        } else if has_addresses {
            AddressingModel::PhysicalStorageBuffer64
        } else {
            AddressingModel::Logical
        };
        let bound = self.fresh_id();
        if bound > LARGEST_BOUND {
            return Err(Error::unsupported(format!(
                "{bound} ids, which is past SPIR-V's limit of {LARGEST_BOUND}"
            )));
        }
        if environment.handle_bits.is_some() {
            self.requirements.capability(Capability::BindlessTextureNV);
        }
        let preamble = &mut *self.preamble;
        self.requirements.write(preamble);
        preamble.add(Opcode::MemoryModel, [addressing as u32, model as u32]);
        if let Some(bits) = environment.handle_bits {
            preamble.add(Opcode::SamplerImageAddressingModeNV, [bits]);
        }

        let sections: [&Section; 8] = [
            self.preamble,
            self.entry_points,
            self.execution_modes,
            self.debug,
            self.names,
            self.decorations,
            self.declarations,
            self.code,
        ];
        let Version(major, minor) = environment.version;
        let header = [MAGIC_NUMBER, u32::from_be_bytes([0, major, minor, 0]), GENERATOR, bound, 0];
        let mut words =
            Vec::with_capacity(header.len() + sections.into_iter().map(Section::len).sum::<usize>());
        words.extend(header);
        sections.into_iter().try_for_each(|section| section.append_to(&mut words))?;
        Ok(words)
    }
}
