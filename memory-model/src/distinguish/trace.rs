//! Tells whether passes have changed what a thread does, as far as any other thread or any model could see.
//!
//! The thread runs alone, before and after the passes, on made-up results of its reads. Most threads come through with
//! the same accesses, barriers, dependencies and registers, and those need no observer.

use std::collections::{BTreeMap, BTreeSet};

use tepui_exec::{Datum, Event, Memory, MemoryAccess, Program};
use tepui_ir::{AtomicOp, Barrier, MemoryModel, Name, Qualifiers, Scope, Semantics, Tags};

use crate::subject::Subject;

/// A thread that takes more steps than this does not end.
const MAX_STEPS: usize = 200;
/// The first read gives this, and each later one the next number. No thread writes such a value of its own accord.
const FIRST_READ: u64 = 100;

#[derive(PartialEq, Eq)]
enum Step {
    Access {
        place: (Memory, usize, u8),
        written: Option<Datum>,
        qualifiers: (Qualifiers, Scope),
        atomic: Option<(AtomicOp, Scope, Semantics)>,
        /// The reads that its address, its value and its control depend on.
        dependencies: [Vec<usize>; 3],
    },
    Barrier(Option<Scope>, Scope, Semantics),
    Tags(Vec<Name>),
}

#[derive(PartialEq, Eq)]
struct Trace {
    memory_model: MemoryModel,
    steps: Vec<Step>,
    registers: BTreeMap<usize, Datum>,
}

/// Whether the only thread of a test may do anything different after the passes. It has this many reads.
pub(super) fn has_changed(before: &Subject, after: &Subject, reads: usize) -> bool {
    // The job of a test ends in the buffer for its registers.
    let registers = before.job().buffers.len() - 1;
    let traces = |subject: &Subject| -> Option<Vec<Trace>> {
        let program = Program::new(subject.module(), subject.job()).ok()?;
        // Each read in turn gives 0, which takes a branch on it the other way. In the last run none does.
        (0..=reads).map(|zero| trace(subject, &program, registers, zero)).collect()
    };
    traces(before).is_none_or(|before| Some(before) != traces(after))
}

/// Runs the thread, with 0 from the read at index `zero`. `None` if it does not come to its end.
fn trace(subject: &Subject, program: &Program, registers: usize, zero: usize) -> Option<Trace> {
    let module = subject.module();
    let memory_model = module.environment().memory_model;
    let mut trace = Trace { memory_model, steps: Vec::new(), registers: BTreeMap::new() };
    let tags = |tags: Tags| Step::Tags(module.tag_names(tags).into());
    let (mut invocation, mut reads) = (program.invocation([0; 3], 0).with_dependencies(), 0);
    // For each of the interpreter's reads, its index among those of the test, if it is one of them.
    let mut numbers = Vec::new();
    for _ in 0..MAX_STEPS {
        match invocation.resume().ok()? {
            // A buffer that the passes have added, such as a table of addresses.
            Event::Read(access) if matches!(access.memory, Memory::Buffer(it) if it > registers) => {
                invocation.supply(program.initial_value(&access));
                numbers.push(None);
            }
            Event::Read(access) => {
                invocation.supply(Datum::from(if reads == zero { 0 } else { FIRST_READ + reads as u64 }));
                numbers.push(Some(reads));
                reads += 1;
                trace.steps.extend([tags(access.access.tags), step(&access, None, &numbers)]);
            }
            Event::Write(access, value) if access.memory == Memory::Buffer(registers) => {
                trace.registers.insert(access.offset, value);
            }
            Event::Write(access, value) => {
                trace.steps.extend([tags(access.access.tags), step(&access, Some(value), &numbers)])
            }
            Event::Barrier(_, barrier @ Barrier { execution, scope, semantics, .. }) => {
                trace.steps.extend([tags(barrier.tags), Step::Barrier(execution, scope, semantics)]);
            }
            Event::Repeat(_) => {}
            Event::End => return Some(trace),
            _ => return None,
        }
    }
    None
}

fn step(access: &MemoryAccess, written: Option<Datum>, numbers: &[Option<usize>]) -> Step {
    let on = &access.dependencies;
    let renumbered = |reads: &BTreeSet<usize>| reads.iter().filter_map(|&read| *numbers.get(read)?).collect();
    let hints = Qualifiers::RESTRICT | Qualifiers::NON_UNIFORM | Qualifiers::NON_TEMPORAL;
    let hints = hints | Qualifiers::NON_READABLE | Qualifiers::NON_WRITABLE;
    Step::Access {
        place: (access.memory, access.offset, access.size),
        written,
        qualifiers: (access.access.qualifiers - hints, access.access.scope),
        atomic: access.atomic.map(|atomic| (atomic.op, atomic.scope, atomic.semantics)),
        dependencies: [&on.address, &on.data, &on.control].map(renumbered),
    }
}
