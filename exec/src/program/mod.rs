//! A compiled entry point: flat code over numbered registers, and the objects that its pointers point into.
//!
//! A [`Program`] never changes during a run. The files here define its steps, and the parts of their meaning that
//! need no invocation: arithmetic on registers, pointer arithmetic with its checks, and the values of inputs.

pub(crate) mod alu;
pub(crate) mod barriers;
pub(crate) mod images;
mod inputs;
pub(crate) mod pointer;
pub(crate) mod step;

use std::ops::Range;

use tepui_ir::{EntryPoint, Inst, Module, Stage, Type};

use crate::error::{Error, Fault, FaultCause, Finding, FindingKind, InvocationId};
use crate::job::{Job, Port, Sampler};
use crate::memory::{Cell, InitialMemory, Memory};
use step::{Register, Step, StepIndex};

/// An entry point made ready to run one job.
#[derive(Debug)]
pub struct Program<'a> {
    pub(crate) module: &'a Module,
    pub(crate) job: &'a Job,
    pub(crate) entry: &'a EntryPoint,
    pub(crate) stage: Stage,
    /// The entry point that runs once before this one.
    pub(crate) preamble: Option<&'a tepui_ir::EntryPoint>,
    pub(crate) workgroup_size: [u32; 3],
    /// The code of all functions. The entry point starts at the first step.
    pub(crate) steps: Vec<Step>,
    /// For each step, its instruction and the innermost loop around it.
    pub(crate) origins: Vec<(Inst, Option<usize>)>,
    pub(crate) loops: Vec<Loop>,
    /// What a control barrier [acquires](Self::implied_acquire) without saying so.
    pub(crate) fenced_classes: tepui_ir::Semantics,
    /// What the registers start with.
    pub(crate) registers: Vec<Cell>,
    pub(crate) initial: InitialMemory,
    pub(crate) objects: Vec<Object>,
    /// Each buffer's device address and object, by address.
    pub(crate) addresses: Vec<(u64, usize)>,
    pub(crate) inputs: Vec<PortSlot>,
    pub(crate) outputs: Vec<PortSlot>,
}

/// A loop's first step, the register that counts its iterations, and the index of the loop around it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loop {
    pub(crate) start: StepIndex,
    pub(crate) counter: Register,
    pub(crate) outer: Option<usize>,
}

/// What a pointer points into: a variable, all the memory of a laid-out mode, or a descriptor.
#[derive(Clone, Debug, Default)]
pub(crate) struct Object {
    /// `None` for a descriptor at which the job binds no buffer.
    pub(crate) memory: Option<Memory>,
    /// Its first byte in that memory.
    pub(crate) start: usize,
    pub(crate) size: usize,
    /// The device address of a kernel's variable.
    pub(crate) address: u64,
    /// What messages call it.
    pub(crate) name: String,
    /// For a binding's first descriptor, how many objects follow for the others. The last is unbound.
    pub(crate) elements: usize,
    pub(crate) sampler: Sampler,
    /// For a descriptor, the first object of its binding.
    pub(crate) first_of_binding: Option<usize>,
}

/// An input or an output, and its bytes in private memory.
#[derive(Clone, Debug)]
pub(crate) struct PortSlot {
    pub(crate) port: Port,
    pub(crate) ty: Type,
    pub(crate) bytes: Range<usize>,
    /// The bytes in each of its scalars.
    pub(crate) scalar_size: u8,
}

impl Program<'_> {
    /// The invocations in a workgroup along each axis, once specialized. 1 for other stages.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.workgroup_size
    }

    /// The bytes that each invocation holds.
    #[doc(hidden)]
    pub fn state_size(&self) -> usize {
        size_of_val(&self.registers[..]) + 2 * self.initial.private.data.len()
    }

    /// Makes an error of a fault, by adding the instruction and the invocation.
    #[cold]
    pub(crate) fn report(&self, fault: Fault, at: StepIndex, invocation: InvocationId) -> Error {
        match *fault.0 {
            FaultCause::Module(error) => self.module.error_at(self.origins[at].0, error).into(),
            FaultCause::Found(kind, cause) => {
                Error::Found(Box::new(self.finding(kind, cause, at, invocation)))
            }
        }
    }

    pub(crate) fn finding(
        &self,
        kind: FindingKind,
        message: String,
        at: StepIndex,
        invocation: InvocationId,
    ) -> Finding {
        let inst = self.origins[at].0;
        let placed = self.module.error_at(inst, tepui_ir::Error::invalid(""));
        let (place, location) = (placed.place().unwrap_or_default().into(), self.module.location(inst));
        Finding { kind, message, inst, place, location: location.cloned(), invocation }
    }
}
