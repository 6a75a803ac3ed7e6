//! How an OpenCL kernel is launched. Its arguments take the place of a shader's push constants, and are followed there by
//! the global offset and the number of dimensions. The job fixes the workgroup's size and that of each local argument.

use tepui::Module;
use tepui::exec::{self, Job};
use tepui::ir::Mode;
use tepui::lower::{KernelArgument, KernelArguments};

use crate::Error;

/// The size of `long16`, to which local arguments and buffers are aligned.
const WIDEST_TYPE: usize = 128;

/// Where a kernel finds what it is launched with.
#[derive(Clone, Debug)]
pub(crate) struct Launch {
    /// A local argument has its index among those in place of a specialization constant.
    pub(crate) block: KernelArguments,
    /// The offsets in the push constants of three `size_t`, and of a `u32`.
    pub(crate) global_offset: usize,
    pub(crate) work_dim: usize,
    /// The bytes in a pointer. One of 4 counts from the start of the push constants.
    pub(crate) pointer_size: usize,
    /// The offset of each local argument in shared memory.
    pub(crate) locals: Vec<usize>,
}

impl Launch {
    /// Lays out the arguments of a module's one kernel, and gives that the job's workgroup size.
    pub(crate) fn of(module: &mut Module, job: &Job) -> Result<Self, Error> {
        if module.variables().any(|(_, data)| data.mode == Mode::Private) {
            return Err("a kernel has no variables in private memory but its locals".into());
        }
        let required = module.entry_points()[0].workgroup_size;
        let launched = job.launch.workgroup_size.map(|size| size.map(|count| module.const_u32(count)));
        if required.zip(launched).is_some_and(|(required, launched)| required != launched) {
            return Err("`workgroup_size` is not the size that the kernel requires".into());
        }
        let size = required.or(launched).unwrap_or([module.const_u32(1); 3]);
        module.entry_points_mut()[0].workgroup_size = Some(size);

        let block = KernelArguments::lay_out(module, &module.entry_points()[0], 0)?;
        let (global_offset, pointer_size) =
            ((block.size as usize).next_multiple_of(8), module.types().pointer_bits() as usize / 8);
        Ok(Self {
            block,
            global_offset,
            work_dim: global_offset + 3 * pointer_size,
            pointer_size,
            locals: Vec::new(),
        })
    }

    /// Puts the local arguments after the shared variables, and gives the size of them all.
    pub(crate) fn place_locals(&mut self, job: &Job, mut end: u64) -> Result<u64, Error> {
        for (index, argument) in self.block.arguments.iter().enumerate() {
            let KernelArgument::Local { .. } = argument else { continue };
            let Some(&exec::KernelArgument::Local(size)) = job.launch.arguments.get(index) else {
                return Err(
                    format!("arguments[{index}]: the job must give the size of this local memory").into()
                );
            };
            let start = end.next_multiple_of(WIDEST_TYPE as u64);
            self.locals.push(start as usize);
            end = start + u64::from(size);
        }
        Ok(end)
    }

    /// The offset of each of the job's buffers in one piece of memory that starts with the push constants, and then its size.
    pub(crate) fn place_buffers(&self, job: &Job) -> (Vec<usize>, usize) {
        let mut end = self.work_dim + 4;
        let place = |buffer: &exec::Buffer| {
            let start = end.next_multiple_of(WIDEST_TYPE);
            end = start + buffer.bytes.len();
            start
        };
        (job.buffers.iter().map(place).collect(), end)
    }

    /// What that memory starts as, if the device has it at `base`.
    pub(crate) fn contents(&self, job: &Job, base: u64) -> Result<Vec<u8>, Error> {
        let (starts, size) = self.place_buffers(job);
        let (mut memory, launch) = (vec![0; size], &job.launch);
        if self.pointer_size == 4 && size > 1 << 30 {
            return Err("a kernel with 32-bit pointers reaches at most 1 GiB of buffers".into());
        }
        let size_t = |number: u64| number.to_le_bytes()[..self.pointer_size].to_vec();
        let pointer_to = |name: &str| {
            let index = job.buffers.iter().position(|buffer| buffer.name == name);
            let start = starts[index.ok_or(format!("the job has no buffer `{name}`"))?] as u64;
            Ok::<_, Error>(size_t(if self.pointer_size == 4 { start } else { base + start }))
        };
        let mut write = |at: usize, bytes: &[u8]| memory[at..][..bytes.len()].copy_from_slice(bytes);

        let (takes, given) = (self.block.arguments.len(), launch.arguments.len());
        if takes != given {
            return Err(format!("the kernel takes {takes} arguments, and the job has {given}").into());
        }
        for (index, pair) in self.block.arguments.iter().zip(&launch.arguments).enumerate() {
            use exec::KernelArgument as Given;
            match pair {
                (&KernelArgument::Pointer { offset, .. }, Given::Buffer(name)) => {
                    write(offset as usize, &pointer_to(name)?)
                }
                (&KernelArgument::Value { offset, size }, Given::Value(bytes))
                    if bytes.len() <= size as usize =>
                {
                    write(offset as usize, bytes);
                }
                (KernelArgument::Pointer { .. }, Given::Null)
                | (KernelArgument::Local { .. }, Given::Local(_)) => {}
                _ => return Err(format!("arguments[{index}] does not fit the kernel's parameter").into()),
            }
        }
        write(self.global_offset, &launch.global_offset.map(size_t).concat());
        write(self.work_dim, &launch.dimensions.to_le_bytes());
        if self.pointer_size == 4 && job.buffers.iter().any(|buffer| !buffer.pointers.is_empty()) {
            return Err("a buffer that starts with 32-bit pointers in it cannot be filled in".into());
        }
        let buffers = job.contents_at(|index| base + starts[index] as u64)?;
        buffers.iter().zip(&starts).for_each(|(bytes, &start)| write(start, bytes));
        Ok(memory)
    }
}
