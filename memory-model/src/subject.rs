//! What is explored: a module and its job.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use tepui_exec::{Datum, Job, Memory, MemoryMap, NamedScalar, Program, VariedInput};
use tepui_ir::{AtomicOp, Inst, Mode, Module, Op, Stage};

use crate::error::Error;
use crate::execution::{Cell, Dialect, MemoryObject, ThreadLayout, UPDATE_TAG, Word, Words};
use crate::formula::{Condition, Term};

/// The search keeps a copy of an invocation for each choice that it may come back to.
const MAX_STATE_BYTES: usize = 1 << 20;

/// A compute shader and its job, to be [explored](crate::explore()).
#[derive(Clone, Debug)]
pub struct Subject {
    module: Module,
    job: Job,
    /// Maps the index of each buffer that is an alias to that of the buffer whose memory it uses.
    aliases: BTreeMap<usize, usize>,
    pub(crate) test: Option<LitmusSetup>,
    /// What the source calls the parts of memory. It is found when a report first needs it.
    memory_map: OnceLock<Option<MemoryMap>>,
}

/// What a litmus test states and a shader cannot.
#[derive(Clone, Debug)]
pub(crate) struct LitmusSetup {
    pub(crate) dialect: Dialect,
    pub(crate) threads: Arc<ThreadLayout>,
    /// The buffer that threads leave their registers in. Writes to it make no events.
    pub(crate) results: usize,
    /// The thread and the number of each register there.
    pub(crate) registers: Vec<(u32, u32)>,
    /// The names of those that are variables of C, by their indices.
    pub(crate) variables: BTreeMap<usize, String>,
    /// The words that make up an outcome. If there are none, all do.
    pub(crate) observed: BTreeSet<Word>,
    pub(crate) filter: Option<Condition>,
    pub(crate) thin_air: Vec<u64>,
}

impl Subject {
    /// Every invocation of the job's dispatch, on one queue.
    pub fn new(module: Module, job: Job) -> Self {
        Self { module, job, aliases: BTreeMap::new(), test: None, memory_map: OnceLock::new() }
    }

    /// Its module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Its module, for a pass to change.
    pub fn module_mut(&mut self) -> &mut Module {
        self.memory_map.take();
        &mut self.module
    }

    /// Its job.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Its job, to which a pass may need a buffer appended.
    pub fn job_mut(&mut self) -> &mut Job {
        self.memory_map.take();
        &mut self.job
    }

    /// Makes one of the job's buffers another reference to the memory of a second, as when both descriptors
    /// are bound to one buffer. The first one's own contents are ignored.
    pub fn alias(&mut self, name: &str, target: &str) -> Result<(), Error> {
        let refuse = |cause| Error::Run(tepui_exec::Error::Job(cause));
        let find = |name: &str| {
            let index = self.job.buffers.iter().position(|buffer| buffer.name == name);
            index.ok_or_else(|| refuse(format!("the job has no buffer `{name}`")))
        };
        let (alias, memory) = (self.memory_of(find(name)?), self.memory_of(find(target)?));
        if self.job.buffers[alias].bytes.len() > self.job.buffers[memory].bytes.len() {
            return Err(refuse(format!(
                "`{name}` is larger than `{target}`, so it cannot be an alias of it"
            )));
        }
        self.aliases.values_mut().filter(|other| **other == alias).for_each(|other| *other = memory);
        self.aliases.insert(alias, memory);
        Ok(())
    }

    /// Whether any access or barrier carries this tag.
    pub fn has_tag(&self, tag: &str) -> bool {
        let is_among = |tags| self.module.tag_names(tags).iter().any(|name| **name == *tag);
        self.module.all_insts().any(|inst| match self.module.op(inst) {
            Op::Barrier(barrier) => is_among(barrier.tags),
            Op::Copy(target, source) => is_among(target.tags) || is_among(source.tags),
            op => op.access().is_some_and(|access| is_among(access.tags)),
        })
    }

    /// The id of a specialization constant that the job tries values for and the module lacks, as it does once a pass
    /// has given the constant a value. Such a subject cannot be explored.
    pub fn missing_tried_constant(&self) -> Option<u32> {
        let module = &self.module;
        let has = |id| module.insts(module.globals()).any(|inst| module.op(inst) == Op::SpecConstant(id));
        self.job.variations.iter().find_map(|variation| match variation.input {
            VariedInput::Spec(id) if !has(id) => Some(id),
            _ => None,
        })
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.test.as_ref().map_or(Dialect::Vulkan, |test| test.dialect)
    }

    /// Whether it has an atomic that reads and writes.
    pub(crate) fn has_updates(&self) -> bool {
        let updates = |op| !matches!(op, AtomicOp::Load | AtomicOp::Store);
        let is_update = |inst| matches!(self.module.op(inst), Op::Atomic(atomic) | Op::AtomicAt(_, atomic) if updates(atomic.op));
        self.module.all_insts().any(is_update) || self.has_tag(UPDATE_TAG)
    }

    pub(crate) fn has_control_barriers(&self) -> bool {
        let is_control =
            |inst| matches!(self.module.op(inst), Op::Barrier(barrier) if barrier.execution.is_some());
        self.module.all_insts().any(is_control)
    }

    pub(crate) fn memory_of(&self, buffer: usize) -> usize {
        self.aliases.get(&buffer).copied().unwrap_or(buffer)
    }

    /// Whether nothing can write the buffer, so that reading it needs no event.
    pub(crate) fn is_constant(&self, buffer: usize) -> bool {
        let memory = self.memory_of(buffer);
        let mut buffers = self.job.buffers.iter().enumerate();
        buffers.all(|(index, other)| other.uniform || self.memory_of(index) != memory)
    }

    /// The words that make up an outcome, unless all do.
    pub(crate) fn observed(&self) -> Option<&BTreeSet<Word>> {
        self.test.as_ref().map(|test| &test.observed).filter(|observed| !observed.is_empty())
    }

    /// What the final state of a litmus test's execution must meet, for the execution to count.
    pub(crate) fn filter(&self) -> Option<&Condition> {
        self.test.as_ref()?.filter.as_ref()
    }

    /// Whether a litmus test's condition holds once these words have been written.
    pub(crate) fn satisfies(&self, condition: &Condition, written: &Words) -> bool {
        let value = |term| match term {
            Term::Number(number) => Some(number),
            _ => self.word(written, term.word(self.test.as_ref()?.results)?),
        };
        condition.holds(&mut |&([a, b], accepts)| {
            value(a).zip(value(b)).is_some_and(|(a, b)| accepts((a as i32).cmp(&(b as i32))))
        })
    }

    pub(crate) fn initial_word(&self, (buffer, index): Word) -> u32 {
        let bytes = self.job.buffers[buffer].bytes.iter().skip(4 * index).take(4);
        bytes.rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
    }

    /// The final value of a word: the one in `written`, or else its initial value.
    pub(crate) fn word(&self, written: &Words, (buffer, index): Word) -> Option<u32> {
        let word = (self.memory_of(buffer), index);
        written.get(&word).copied().unwrap_or_else(|| Some(self.initial_word(word)))
    }

    /// Assembles the final values of cells into the words of buffers.
    pub(crate) fn words(&self, writes: impl Iterator<Item = (Cell, Datum)>) -> Words {
        let mut words = Words::new();
        for (cell, value) in writes {
            let MemoryObject::Buffer(buffer) = cell.object else { continue };
            for offset in cell.offset..cell.offset + cell.size {
                let (at, shift) = ((buffer, offset / 4), 8 * (offset % 4));
                let word = words.entry(at).or_insert_with(|| Some(self.initial_word(at)));
                let byte = Cell { offset, size: 1, ..cell }.part_of(value, cell.offset).defined();
                *word = word.zip(byte).map(|(word, byte)| word & !(0xff << shift) | (byte as u32) << shift);
            }
        }
        words
    }

    /// The thread and number of the litmus test's register that a word holds, if it holds one.
    pub(crate) fn register(&self, (buffer, index): Word) -> Option<(u32, u32)> {
        self.test.as_ref().filter(|test| test.results == buffer).map(|test| test.registers[index])
    }

    pub(crate) fn word_name(&self, (buffer, index): Word) -> String {
        match (self.register((buffer, index)), self.test.as_ref().and_then(|test| test.variables.get(&index)))
        {
            (Some((thread, _)), Some(name)) => format!("P{thread}:{name}"),
            (Some((thread, number)), None) => format!("P{thread}:r{number}"),
            _ => self.cell_name(Cell { object: MemoryObject::Buffer(buffer), offset: 4 * index, size: 4 }),
        }
    }

    /// An instruction's source line as text, or else the instruction.
    pub(crate) fn place(&self, inst: Inst) -> String {
        let module = &self.module;
        match module.location(inst) {
            Some(location) if location.scope.is_some() => module.describe_location(location),
            Some(location) => format!("{}:{}", &*location.file, location.line),
            None => module.error_at(inst, tepui_ir::Error::invalid("")).place().unwrap_or_default().into(),
        }
    }

    /// The scalar or texel of a shader's source that a cell holds, if it holds just one.
    pub(crate) fn scalar(&self, Cell { object, offset, size }: Cell) -> Option<NamedScalar> {
        let map = || self.test.is_none().then(|| MemoryMap::new(&self.module, &self.job).ok()).flatten();
        let memory = match object {
            MemoryObject::Buffer(index) | MemoryObject::Address(index) => Memory::Buffer(index),
            MemoryObject::Shared(_) => Memory::Shared,
        };
        self.memory_map.get_or_init(map).as_ref()?.scalar(&self.module, &self.job, memory, offset, size)
    }

    /// Names a cell as the job does: a whole word by its index, and anything else by its range of bytes.
    pub(crate) fn cell_name(&self, Cell { object, offset, size }: Cell) -> String {
        let (name, length) = match object {
            MemoryObject::Buffer(index) | MemoryObject::Address(index) => {
                (&*self.job.buffers[index].name, self.job.buffers[index].bytes.len())
            }
            MemoryObject::Shared(_) => ("shared", usize::MAX),
        };
        match (offset % 4, size) {
            _ if offset == 0 && size >= length => name.into(),
            (0, 4) => format!("{name}[{}]", offset / 4),
            _ => format!("{name}[bytes {offset}..{}]", offset + size),
        }
    }
}

/// A subject that has been checked, with the program for the interpreter and the layout of its threads.
pub(crate) struct PreparedSubject<'a> {
    pub(crate) subject: &'a Subject,
    pub(crate) program: Program<'a>,
    pub(crate) threads: Arc<ThreadLayout>,
    pub(crate) has_loops: bool,
    pub(crate) has_control_barriers: bool,
    /// Whether the lanes of a subgroup ever wait for one another. The barriers of a litmus test meet by their ids.
    pub(crate) has_tangles: bool,
    /// The loops in which they may do so.
    pub(crate) loops_with_tangles: Vec<Inst>,
}

impl<'a> PreparedSubject<'a> {
    pub(crate) fn new(subject: &'a Subject) -> Result<Self, Error> {
        let Subject { module, job, test, .. } = subject;
        let program = Program::new(module, job)?;
        let wanted = job.entry.as_deref().unwrap_or("main");
        let is_run = |name: &str| name == wanted || module.entry_points().len() == 1;
        if !module.entry_points().iter().any(|entry| entry.stage == Stage::GLCompute && is_run(&entry.name)) {
            return Err(tepui_ir::Error::unsupported("exploring any stage but compute").into());
        }
        if program.state_size() > MAX_STATE_BYTES {
            let cause = "exploring invocations whose values and variables take more than 1 MiB each";
            return Err(tepui_ir::Error::unsupported(cause).into());
        }
        let threads = match test {
            Some(test) => test.threads.clone(),
            None => Arc::new(ThreadLayout::of_dispatch(job, program.workgroup_size())?),
        };
        let has = |is_wanted: fn(Op) -> bool| module.all_insts().any(|inst| is_wanted(module.op(inst)));
        let has_tangles = test.is_none() && program.has_subgroup_operations();
        Ok(Self {
            has_loops: has(|op| op == Op::Loop),
            has_control_barriers: subject.has_control_barriers(),
            has_tangles,
            loops_with_tangles: if has_tangles {
                program.loops_with_subgroup_operations()
            } else {
                Vec::new()
            },
            subject,
            program,
            threads,
        })
    }

    pub(crate) fn has_shared_memory(&self) -> bool {
        self.subject.module.variables().any(|(_, variable)| variable.mode == Mode::Shared)
    }
}
