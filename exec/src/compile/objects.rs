//! Allocates the objects that pointers point into: variables, the blocks of laid-out modes, and descriptors.

use std::collections::BTreeMap;
use std::ops::Range;

use tepui_ir::{Alignment, Binding, Descriptor, Error, Extent, Mode, Modes, TypeKind, Variable};

use super::state::{Compiler, SIZE_LIMIT};
use crate::memory::{Bytes, Memory};
use crate::program::Object;

/// The most descriptors in all, where an array has one for each element up to the last that the job binds.
const DESCRIPTOR_LIMIT: usize = 1 << 20;

impl Compiler<'_> {
    /// The variable's object; for an array of descriptors, the first.
    pub(super) fn object(&mut self, variable: Variable) -> Result<usize, Error> {
        if let Some(object) = self.variables[variable] {
            return Ok(object);
        }
        let data = &self.module[variable];
        let object = match (data.mode, data.binding) {
            _ if data.is_imported() => return Err(unlinked(data.linkage())),
            _ if self.module.is_kernel() => self.kernel_variable(variable)?,
            (Mode::Ubo | Mode::Ssbo | Mode::Uniform, Some(binding)) => self.binding(binding)?,
            (Mode::Function | Mode::Private | Mode::Input | Mode::Output, _)
            | (Mode::Shared | Mode::PushConstant | Mode::Constant, _) => self.allocate(variable)?,
            (mode, _) => return Err(Error::unsupported(format!("this kind of {mode} variable"))),
        };
        self.variables[variable] = Some(object);
        self.used.push(variable);
        Ok(object)
    }

    /// Puts the job's buffers at these addresses, and gives each address with its object, in order.
    pub(super) fn place_buffers(&mut self, addresses: &[u64]) -> Vec<(u64, usize)> {
        let mut placed = Vec::new();
        let by_name: BTreeMap<_, _> =
            self.job.buffers.iter().map(|buffer| &buffer.name).zip(addresses).collect();
        for (index, buffer) in self.job.buffers.iter().enumerate() {
            let mut bytes = Bytes::defined(buffer.bytes.clone());
            for (at, target) in &buffer.pointers {
                bytes.set(
                    *at,
                    &by_name[target].to_le_bytes()[..self.module.types().pointer_bits() as usize / 8],
                );
            }
            self.initial.buffers.push(bytes);
            placed.push((addresses[index], self.add_object(self.buffer_object(index))));
        }
        placed.sort_unstable();
        placed
    }

    fn buffer_object(&self, index: usize) -> Object {
        let buffer = &self.job.buffers[index];
        let name = format!("buffer `{}`", buffer.name);
        Object { memory: Some(Memory::Buffer(index)), size: buffer.bytes.len(), name, ..Object::default() }
    }

    /// Adds an object for `size` bytes of a memory.
    pub(super) fn add_bytes(&mut self, memory: Memory, start: usize, size: usize, name: String) -> usize {
        self.add_object(Object { memory: Some(memory), start, size, name, ..Object::default() })
    }

    pub(super) fn add_object(&mut self, object: Object) -> usize {
        self.objects.push(object);
        self.objects.len() - 1
    }

    fn binding(&mut self, binding: Binding) -> Result<usize, Error> {
        if let Some(&first) = self.bindings.get(&binding) {
            return Ok(first);
        }
        let (job, first) = (self.job, self.objects.len());
        let (buffers, samplers) = self.bound.remove(&binding).unwrap_or_default();
        let buffers = buffers.iter().filter_map(|&index| Some((job.buffers[index].descriptor?, index)));
        let samplers = samplers.iter().map(|at| (at, &job.samplers[at]));
        let elements =
            buffers.clone().map(|(at, _)| at.element).chain(samplers.clone().map(|(at, _)| at.element));
        let last = elements.max().unwrap_or(0);
        if last as usize >= DESCRIPTOR_LIMIT.saturating_sub(first) {
            return Err(Error::unsupported(format!(
                "more than {DESCRIPTOR_LIMIT} descriptors, with those at {binding}"
            )));
        }
        for element in 0..=last + 1 {
            let beyond = if element > last { " or beyond" } else { "" };
            let name = format!("{}{beyond}", Descriptor { binding, element });
            self.add_object(Object { name, ..Object::default() });
        }
        for (at, index) in buffers {
            self.objects[first + at.element as usize] = self.buffer_object(index);
        }
        for (at, &sampler) in samplers {
            self.objects[first + at.element as usize].sampler = sampler;
        }
        self.objects[first..].iter_mut().for_each(|object| object.first_of_binding = Some(first));
        self.objects[first].elements = last as usize + 1;
        self.bindings.insert(binding, first);
        Ok(first)
    }

    fn allocate(&mut self, variable: Variable) -> Result<usize, Error> {
        let data = &self.module[variable];
        let (memory, bytes) = (memory_of(data.mode), self.bytes_in_block(variable)?);
        let size = (bytes.end - bytes.start) as usize;
        let start = if self.is_in_block(variable) {
            let block = self.block(data.mode)?;
            self.objects[block].start + bytes.start as usize
        } else {
            self.reserve(memory, size as u64, 16)?
        };
        let source_name = self.source_names[variable].clone();
        let name = match if source_name.is_empty() { &*data.name } else { &*source_name } {
            "" => format!("a {} variable", data.mode),
            name => format!("{} variable `{name}`", data.mode),
        };
        Ok(self.add_object(Object { memory: Some(memory), start, size, name, ..Object::default() }))
    }

    /// Whether the variable lies at an offset in the one block that holds all of its mode's memory. Shared variables
    /// of block type overlap there, since each starts at byte 0.
    fn is_in_block(&self, variable: Variable) -> bool {
        let data = &self.module[variable];
        self.module.properties().laid_out.has(data.mode)
            || data.mode == Mode::PushConstant
            || (data.mode == Mode::Shared && self.module.types().is_block(data.ty))
    }

    pub(super) fn bytes_in_block(&mut self, variable: Variable) -> Result<Range<u64>, Error> {
        let data = &self.module[variable];
        let start = self.extent(data.offset.unwrap_or(Extent::Fixed(0)))?;
        Ok(start..start.saturating_add(self.layout(data.ty)?.size))
    }

    /// The object for all of a mode's block.
    pub(super) fn block(&mut self, mode: Mode) -> Result<usize, Error> {
        if let Some(&block) = self.blocks.get(&mode) {
            return Ok(block);
        }
        if matches!(mode, Mode::Ubo | Mode::Ssbo | Mode::Global) {
            return Err(Error::unsupported(format!("{mode} memory as one block")));
        }
        let module = self.module;
        let locals = module.functions().into_iter().flat_map(|function| module[function].locals());
        let mut end = 0;
        for variable in module.variables().map(|(variable, _)| variable).chain(locals.copied()) {
            if module[variable].mode == mode && self.is_in_block(variable) {
                end = end.max(self.bytes_in_block(variable)?.end);
            }
        }
        // A widened load may read on to the end of the last vector.
        let (memory, size) = (memory_of(mode), end.min(2 * SIZE_LIMIT).next_multiple_of(16));
        let start = self.reserve(memory, size, Alignment::MAX as usize)?;
        let block = self.add_bytes(memory, start, size as usize, format!("{mode} memory"));
        self.blocks.insert(mode, block);
        Ok(block)
    }

    pub(super) fn reserve(&mut self, memory: Memory, size: u64, alignment: usize) -> Result<usize, Error> {
        let bytes = self.initial.get_mut(memory);
        let start = bytes.data.len().next_multiple_of(alignment);
        if size.saturating_add(start as u64) > SIZE_LIMIT {
            return Err(Error::unsupported(format!("variables that take more than {SIZE_LIMIT} bytes")));
        }
        bytes.grow(start + size as usize);
        Ok(start)
    }

    /// Gives the variables in use the contents that they start with.
    pub(super) fn initialize_variables(&mut self) -> Result<(), Error> {
        for variable in self.used.clone() {
            let data = &self.module[variable];
            let Some(initializer) = data.initializer else { continue };
            let (value, leaves) = (self.span(initializer)?, self.leaves(data.ty)?);
            let object = self.object(variable)?;
            let Object {
                memory: Some(memory @ (Memory::Private | Memory::Shared | Memory::Buffer(_))),
                start,
                ..
            } = self.objects[object]
            else {
                return Err(Error::unsupported(format!("an initializer in {} memory", data.mode)));
            };
            if matches!(memory, Memory::Buffer(index) if index < self.job.buffers.len()) {
                return Err(Error::unsupported(format!("an initializer in {} memory", data.mode)));
            }
            for (leaf, &cell) in leaves.iter().zip(&self.registers[value.range()]) {
                self.initial.get_mut(memory).write(start + leaf.offset as usize, leaf.size, cell);
            }
        }
        Ok(())
    }

    /// Whether the types in that memory carry their layout.
    pub(super) fn has_layout(&self, modes: Modes) -> bool {
        modes.intersects(self.laid_out)
    }

    pub(super) fn is_descriptor_array(&self, pointer: tepui_ir::Pointer) -> bool {
        let types = self.module.types();
        let TypeKind::Array { element, stride, .. } = types.kind(pointer.pointee) else { return false };
        let holds_buffers = types.is_block(element) && stride.is_none();
        pointer.modes == Modes::UNIFORM
            || (pointer.modes.intersects(Modes::UBO | Modes::SSBO) && holds_buffers)
    }
}

/// The error for using an import, whose code or contents another module holds.
pub(super) fn unlinked(import: Option<tepui_ir::Linkage>) -> Error {
    let name = import.map(|linkage| linkage.name).unwrap_or_default();
    Error::unsupported(format!("using the import `{name}` before the module is linked"))
}

fn memory_of(mode: Mode) -> Memory {
    match mode {
        Mode::Shared => Memory::Shared,
        Mode::PushConstant => Memory::PushConstants,
        _ => Memory::Private,
    }
}
