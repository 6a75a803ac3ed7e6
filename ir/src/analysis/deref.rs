//! A chain of derefs, read from its root.

use smallvec::SmallVec;

use crate::{Inst, Module, Op, Value, Variable};

/// The derefs that lead to a pointer.
#[derive(Clone, Debug)]
pub struct DerefPath<'m> {
    module: &'m Module,
    root: Value,
    steps: SmallVec<[Inst; 6]>,
}

impl<'m> DerefPath<'m> {
    /// Follows `pointer` back to a variable, a cast, or a value that no deref made.
    pub fn new(module: &'m Module, pointer: Value) -> Self {
        let mut root = module.resolve(pointer);
        let mut steps = SmallVec::new();
        while let Some(step) = module.producer(root).filter(|&inst| module.op(inst).is_deref_step()) {
            steps.push(step);
            root = module.operand(step, 0);
        }
        steps.reverse();
        Self { module, root, steps }
    }

    /// The pointer that the chain starts at.
    pub fn root(&self) -> Value {
        self.root
    }

    /// The variable that the chain starts at, if it does.
    pub fn variable(&self) -> Option<Variable> {
        match self.module.op(self.module.producer(self.root)?) {
            Op::DerefVar(variable) => Some(variable),
            _ => None,
        }
    }

    /// The derefs after the root, in order.
    pub fn steps(&self) -> &[Inst] {
        &self.steps
    }
}
