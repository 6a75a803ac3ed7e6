//! Which functions call which.

use crate::{Argument, Error, Function, Inst, Module, Op, SideTable};

/// The calls between functions. An intrinsic that names a function counts as a call to it.
#[derive(Debug)]
pub struct CallGraph<'m> {
    module: &'m Module,
    callees: SideTable<Function, Vec<Function>>,
}

impl<'m> CallGraph<'m> {
    /// Finds every call in the module.
    pub fn new(module: &'m Module) -> Self {
        let mut callees = SideTable::<Function, Vec<Function>>::new();
        for function in module.functions() {
            for inst in module.insts_within(module[function].body()) {
                for_each_callee(module, inst, |callee| callees[function].push(callee));
            }
        }
        Self { module, callees }
    }

    /// The functions that `function` calls, once for each call.
    pub fn callees(&self, function: Function) -> &[Function] {
        &self.callees[function]
    }

    /// `roots` and all that they reach, each function after those that it calls.
    ///
    /// # Errors
    ///
    /// If a function calls itself, directly or not.
    pub fn callees_first(&self, roots: impl IntoIterator<Item = Function>) -> Result<Vec<Function>, Error> {
        #[derive(Clone, Copy, Default, PartialEq)]
        enum State {
            #[default]
            New,
            Open,
            Done,
        }
        let mut states = SideTable::<Function, State>::new();
        let mut order = Vec::new();
        let mut stack = Vec::new();
        for root in roots {
            if states[root] == State::New {
                stack.push((root, self.callees(root).iter()));
            }
            while let Some((function, callees)) = stack.last_mut() {
                states[*function] = State::Open;
                match callees.next().map(|&callee| (callee, states[callee])) {
                    Some((callee, State::New)) => stack.push((callee, self.callees(callee).iter())),
                    Some((callee, State::Open)) => {
                        let place = format!("in function {:?}", self.module[callee].name);
                        return Err(
                            Error::invalid("a function must not call itself, directly or not").at(place)
                        );
                    }
                    Some((_, State::Done)) => {}
                    None => {
                        states[*function] = State::Done;
                        order.push(*function);
                        stack.pop();
                    }
                }
            }
        }
        Ok(order)
    }
}

fn for_each_callee(module: &Module, inst: Inst, mut visit: impl FnMut(Function)) {
    match module.op(inst) {
        Op::Call(callee) => visit(callee),
        Op::Intrinsic(intrinsic) => {
            for argument in &module[intrinsic].arguments {
                if let Argument::Function(callee) = *argument {
                    visit(callee);
                }
            }
        }
        _ => {}
    }
}
