//! Reads entry points and their execution modes, once the ids that they name are known.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{Argument, Builder, EntryPoint, Error, ExecutionMode, ExecutionModeKind, Stage, Value};

use crate::binary::{Instruction, Result};
use crate::reader::Reader;

impl Reader<'_> {
    pub(super) fn entry_points(&mut self) -> Result<()> {
        let mut entries = Vec::with_capacity(self.deferred.entry_points.len());
        let offsets = std::mem::take(&mut self.deferred.entry_points);
        for &offset in &offsets {
            let (mut instruction, _) = self.visit(offset)?;
            let [stage, function] = instruction.words()?;
            let mut entry =
                EntryPoint::new(instruction.string()?, Stage(stage), self.ids.function(function)?);
            entry.interface.reserve_exact(instruction.rest.len());
            for &id in instruction.rest {
                entry.interface.push(self.ids.variable(id)?);
            }
            entries.push(entry);
        }
        let mut by_function: Vec<_> = entries.iter().map(|entry| entry.function).zip(0..).collect();
        by_function.sort_unstable();
        for offset in std::mem::take(&mut self.deferred.execution_modes) {
            let (mut instruction, _) = self.visit(offset)?;
            let function = self.ids.function(instruction.word()?)?;
            let start = by_function.partition_point(|&(other, _)| other < function);
            let end = by_function.partition_point(|&(other, _)| other <= function);
            ensure!(start < end, "its function is no entry point");
            for &(_, index) in &by_function[start..end] {
                self.execution_mode(&mut entries[index], instruction)?;
            }
        }
        let built_in_size = self.deferred.workgroup_size.map(|size| self.axes(size));
        for (entry, offset) in entries.iter_mut().zip(offsets) {
            self.offset = offset;
            let has_workgroups =
                [Stage::GLCompute, Stage::TaskEXT, Stage::MeshEXT, Stage::TaskNV, Stage::MeshNV];
            // The built-in overrides every execution mode.
            if built_in_size.is_some() && has_workgroups.contains(&entry.stage) {
                entry.workgroup_size = built_in_size;
            }
            self.module.validate_entry_point(entry)?;
        }
        *self.module.entry_points_mut() = entries;
        Ok(())
    }

    fn execution_mode(&mut self, entry: &mut EntryPoint, mut instruction: Instruction) -> Result<()> {
        match ExecutionModeKind(instruction.word()?) {
            ExecutionModeKind::LocalSize => {
                entry.workgroup_size =
                    Some(instruction.last_words()?.map(|axis| self.module.const_u32(axis)));
            }
            ExecutionModeKind::LocalSizeId => {
                let [x, y, z] = instruction.last_words()?.map(|id| self.module_level_value(id));
                (entry.workgroup_size, entry.workgroup_size_by_id) = (Some([x?, y?, z?]), true);
            }
            kind => {
                let takes_ids = instruction.opcode == Opcode::ExecutionModeId;
                let argument =
                    |&word: &u32| if takes_ids { self.argument(word) } else { Ok(Argument::Literal(word)) };
                let arguments =
                    instruction.rest.iter().map(argument).collect::<std::result::Result<_, Error>>()?;
                entry.modes.push(ExecutionMode { kind, arguments });
            }
        }
        Ok(())
    }

    fn axes(&mut self, size: Value) -> [Value; 3] {
        let mut b = Builder::at_module_level(self.module);
        [0, 1, 2].map(|axis| b.part(size, axis))
    }
}
