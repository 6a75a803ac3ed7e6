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
        while let Some(step) = module.producer(root).map(|inst| module.view(inst))
            && step.op().is_deref_step()
            && steps.len() < most
        {
            steps.push(step.inst);
            root = step.operand(0);
        }
        steps.reverse();
        Self { module, root, steps }
    }

    /// The deref that made `pointer`, then the deref that made its parent, and so on, each with its op.
    ///
    /// It goes through casts, and ends after a `deref.var` or at a value that no deref made. It is lazy, so a
    /// caller that stops early does not pay for the rest of the chain.
    ///
    /// ```
    /// use tepui_ir::{Module, Op, analysis::DerefPath};
    ///
    /// let module = Module::parse(
    ///     "tepui 1
    ///      var @tile: shared array<u32, 4>
    ///      fn @f() {
    ///        %tile = deref.var @tile
    ///        %item = deref.array %tile, 2
    ///        store %item, 1
    ///        return
    ///      }",
    /// )?;
    /// let store = module.all_insts().nth(2).unwrap();
    /// let chain: Vec<_> = DerefPath::ancestors(&module, module.operand(store, 0)).collect();
    /// assert!(matches!(chain[..], [(_, Op::DerefArray), (_, Op::DerefVar(_))]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn ancestors(module: &Module, pointer: Value) -> impl Iterator<Item = (Inst, Op)> {
        let mut next = Some(pointer);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let view = Some(module.view(module.producer(next?)?)).filter(|view| view.op().is_deref())?;
                next = (!matches!(view.op(), Op::DerefVar(_))).then(|| view.operand(0));
                Some((view.inst, *view.op()))
            },
        )
    }

    /// The variable that a pointer is derived from, through casts too, if that is at most 32 derefs away.
    #[inline]
    pub fn root_variable(module: &Module, pointer: Value) -> Option<Variable> {
        let variable = |(_, op)| if let Op::DerefVar(variable) = op { Some(variable) } else { None };
        Self::ancestors(module, pointer).take(SHORT + 1).find_map(variable)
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
