//! A chain of derefs, read from its root.

use smallvec::SmallVec;

use crate::{Inst, Module, Op, Value, Variable};

const SHORT: usize = 32;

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
        Self::up_to(module, pointer, usize::MAX)
    }

    /// As [`new`](Self::new), but `None` for a chain of more than 32 steps. The bound keeps a pass from taking quadratic
    /// time on a very long chain.
    pub fn if_short(module: &'m Module, pointer: Value) -> Option<Self> {
        Some(Self::up_to(module, pointer, SHORT + 1)).filter(|path| path.steps.len() <= SHORT)
    }

    #[inline]
    fn up_to(module: &'m Module, pointer: Value, most: usize) -> Self {
        let (mut root, mut steps) = (module.resolve(pointer), SmallVec::new());
        while let Some(step) =
            module.producer(root).filter(|&inst| module.op(inst).is_deref_step() && steps.len() < most)
        {
            steps.push(step);
            root = module.operand(step, 0);
        }
        steps.reverse();
        Self { module, root, steps }
    }

    /// The variable that a pointer is derived from, through casts too, if that is at most 32 derefs away.
    #[inline]
    pub fn root_variable(module: &Module, mut pointer: Value) -> Option<Variable> {
        for _ in 0..=SHORT {
            let inst = module.producer(pointer)?;
            match module.op(inst) {
                Op::DerefVar(variable) => return Some(variable),
                op if op.is_deref() => pointer = module.operand(inst, 0),
                _ => return None,
            }
        }
        None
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
