//! What a control barrier implies under the GLSL450 memory model.

use tepui_ir::{Barrier, MemoryModel, Module, Op, Scope, Semantics};

use super::Program;
use super::step::Step;

const CLASSES: Semantics = Semantics::BUFFER.union(Semantics::SHARED).union(Semantics::IMAGE);

/// The storage classes that some barrier releases, if the module has the GLSL450 memory model.
pub(crate) fn fenced_classes(module: &Module, steps: &[Step]) -> Semantics {
    let released = |step: &Step| match step {
        Step::Request(request) => match request.op {
            Op::Barrier(barrier) if barrier.semantics.releases() => barrier.semantics & CLASSES,
            _ => Semantics::empty(),
        },
        _ => Semantics::empty(),
    };
    if is_glsl(module) { steps.iter().map(released).collect() } else { Semantics::empty() }
}

/// The barrier with the semantics that its module's memory model gives it.
///
/// GLSL's `barrier()` orders shared memory. Older compilers write it with no semantics, and so do some of Vulkan's
/// conformance tests.
pub(crate) fn with_implied_semantics(module: &Module, mut barrier: Barrier) -> Barrier {
    let is_bare = !barrier.semantics.acquires() && !barrier.semantics.releases();
    if is_bare && barrier.execution == Some(Scope::Workgroup) && is_glsl(module) {
        (barrier.scope, barrier.semantics) =
            (Scope::Workgroup, Semantics::ACQUIRE_RELEASE | Semantics::SHARED);
    }
    barrier
}

fn is_glsl(module: &Module) -> bool {
    module.environment().memory_model == MemoryModel::Glsl450
}

impl Program<'_> {
    /// The memory barrier that, in Vulkan's terms, follows this control barrier.
    ///
    /// GLSL's way to pass coherent data within a workgroup is `memoryBarrierBuffer(); barrier();`. In Vulkan's model
    /// that releases buffers and does not acquire them, since `barrier()` names only shared memory. So under GLSL450 a
    /// control barrier also acquires, among those who meet there, each class that any barrier releases.
    pub(crate) fn implied_acquire(&self, barrier: Barrier) -> Option<Barrier> {
        let execution = barrier.execution.filter(|&scope| scope != Scope::Invocation)?;
        let is_enough = barrier.semantics.acquires() && barrier.scope >= execution;
        let classes = if is_enough { self.fenced_classes - barrier.semantics } else { self.fenced_classes };
        (!classes.is_empty()).then(|| Barrier::new(None, execution, Semantics::ACQUIRE | classes))
    }
}
