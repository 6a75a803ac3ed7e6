//! What is explored: a module, its job, and where its threads lie.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tepui_exec::{Datum, Job, Program};
use tepui_ir::{Inst, Module, Name, Op, Stage};

use crate::Error;
use crate::event::{Cell, Space};
use crate::litmus::Condition;

pub(crate) const MOST_THREADS: usize = 64;
/// The search keeps a copy of an invocation for each choice that it may come back to.
const MOST_STATE_BYTES: usize = 1 << 20;

/// Four bytes of the job: a buffer's index, and the word's index there.
pub(crate) type Word = (usize, usize);
/// What words hold. `None` is undefined.
pub(crate) type Words = BTreeMap<Word, Option<u32>>;

/// A compute shader and its job, to be [explored](crate::explore).
#[derive(Clone, Debug)]
pub struct Subject {
    module: Module,
    job: Job,
    /// The buffers that are other references to a buffer's memory.
    aliases: BTreeMap<usize, usize>,
    pub(crate) test: Option<TestParts>,
}

/// What a litmus test states and a shader cannot.
#[derive(Clone, Debug)]
pub(crate) struct TestParts {
    pub(crate) threads: Arc<Threads>,
    /// The buffer that threads leave their registers in. Writing it is no event.
    pub(crate) results: usize,
    /// The thread and the number of each register there.
    pub(crate) registers: Vec<(u32, u32)>,
    /// The words that make up an outcome. If there are none, all do.
    pub(crate) observed: BTreeSet<Word>,
    pub(crate) filter: Option<Condition>,
    pub(crate) thin_air: Vec<u64>,
}

impl Subject {
    /// Every invocation of the job's dispatch, on one queue.
    pub fn new(module: Module, job: Job) -> Self {
        Self { module, job, aliases: BTreeMap::new(), test: None }
    }

    /// Its module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Its module, for a pass to change.
    pub fn module_mut(&mut self) -> &mut Module {
        &mut self.module
    }

    /// Its job.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Its job, to which a pass may need a buffer appended.
    pub fn job_mut(&mut self) -> &mut Job {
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

    pub(crate) fn initial_word(&self, (buffer, index): Word) -> u32 {
        let bytes = self.job.buffers[buffer].bytes.iter().skip(4 * index).take(4);
        bytes.rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
    }

    /// What a word holds, given those that were written.
    pub(crate) fn word(&self, written: &Words, (buffer, index): Word) -> Option<u32> {
        let word = (self.memory_of(buffer), index);
        written.get(&word).copied().unwrap_or_else(|| Some(self.initial_word(word)))
    }

    /// The words of buffers that these last writes leave behind.
    pub(crate) fn words(&self, writes: impl Iterator<Item = (Cell, Datum)>) -> Words {
        let mut words = Words::new();
        for (cell, value) in writes {
            let Space::Buffer(buffer) = cell.space else { continue };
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
        match self.register((buffer, index)) {
            Some((thread, number)) => format!("P{thread}:r{number}"),
            _ => self.cell_name(Cell { space: Space::Buffer(buffer), offset: 4 * index, size: 4 }),
        }
    }

    /// An instruction's source line as text, or else the instruction.
    pub(crate) fn place(&self, inst: Inst) -> String {
        let module = &self.module;
        match module.location(inst) {
            Some(location) => format!("{}:{}", &*location.file, location.line),
            None => module.error_at(inst, tepui_ir::Error::invalid("")).place().unwrap_or_default().into(),
        }
    }

    /// A word goes by its index, and anything else by its bytes.
    pub(crate) fn cell_name(&self, Cell { space, offset, size }: Cell) -> String {
        let (name, length) = match space {
            Space::Buffer(index) | Space::Address(index) => {
                (&*self.job.buffers[index].name, self.job.buffers[index].bytes.len())
            }
            Space::Shared(_) => ("shared", usize::MAX),
        };
        match (offset % 4, size) {
            _ if offset == 0 && size >= length => name.into(),
            (0, 4) => format!("{name}[{}]", offset / 4),
            _ => format!("{name}[bytes {offset}..{}]", offset + size),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Threads {
    pub(crate) placements: Vec<Placement>,
    /// Pairs of threads of which the first system-synchronizes-with the second.
    pub(crate) system_order: Vec<(usize, usize)>,
    pub(crate) meetings: Vec<Meeting>,
}

#[derive(Debug)]
pub(crate) struct Placement {
    pub(crate) name: String,
    /// Its queue family, its workgroup in that, and its subgroup in that.
    pub(crate) groups: [u32; 3],
    /// The interpreter's workgroup, and its index there.
    pub(crate) invocation: ([u32; 3], u32),
}

/// Threads that wait for one another at control barriers.
#[derive(Debug)]
pub(crate) struct Meeting {
    pub(crate) party: Party,
    pub(crate) members: usize,
    /// How many are enough, if not all must come.
    pub(crate) quorum: Option<usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Party {
    Workgroup(u32),
    Subgroup(u32, u32),
    /// Those whose barriers carry this tag.
    Tagged(Name),
}

impl Threads {
    fn of_dispatch(job: &Job, workgroup_size: [u32; 3]) -> Result<Self, tepui_ir::Error> {
        let count =
            job.workgroups.iter().chain(&workgroup_size).fold(1u64, |n, &m| n.saturating_mul(m.into()));
        if count > MOST_THREADS as u64 {
            let cause =
                format!("exploring {count} invocations; the most is {MOST_THREADS}, and a few are best");
            return Err(tepui_ir::Error::unsupported(cause));
        }
        let (mut threads, size) = (Self::default(), workgroup_size.iter().product::<u32>());
        let [width, height, _] = job.workgroups;
        for id in 0..count as u32 {
            let (workgroup, index) = (id / size, id % size);
            let place = [workgroup % width, workgroup / width % height, workgroup / width / height];
            let subgroup = index / job.subgroup_size;
            let name = match count == u64::from(size) {
                true => format!("invocation {index}"),
                false => format!("invocation {index} of workgroup {workgroup}"),
            };
            threads.placements.push(Placement {
                name,
                groups: [0, workgroup, subgroup],
                invocation: (place, index),
            });
            threads.join(Party::Workgroup(workgroup), None);
            threads.join(Party::Subgroup(workgroup, subgroup), None);
        }
        Ok(threads)
    }

    /// Adds a member to a meeting.
    pub(crate) fn join(&mut self, party: Party, quorum: Option<usize>) {
        match self.meetings.iter_mut().find(|meeting| meeting.party == party) {
            Some(meeting) => meeting.members += 1,
            None => self.meetings.push(Meeting { party, members: 1, quorum }),
        }
    }
}

/// A subject that is ready to run.
pub(crate) struct Machines<'a> {
    pub(crate) subject: &'a Subject,
    pub(crate) program: Program<'a>,
    pub(crate) threads: Arc<Threads>,
}

impl<'a> Machines<'a> {
    pub(crate) fn new(subject: &'a Subject) -> Result<Self, Error> {
        let Subject { module, job, test, .. } = subject;
        let program = Program::new(module, job)?;
        let wanted = job.entry.as_deref().unwrap_or("main");
        let is_run = |name: &str| name == wanted || module.entry_points().len() == 1;
        if !module.entry_points().iter().any(|entry| entry.stage == Stage::GLCompute && is_run(&entry.name)) {
            return Err(tepui_ir::Error::unsupported("exploring any stage but compute").into());
        }
        if program.state_size() > MOST_STATE_BYTES {
            let cause = "exploring invocations whose values and variables take more than 1 MiB each";
            return Err(tepui_ir::Error::unsupported(cause).into());
        }
        let threads = match test {
            Some(test) => test.threads.clone(),
            None => Arc::new(Threads::of_dispatch(job, program.workgroup_size())?),
        };
        Ok(Self { subject, program, threads })
    }
}
