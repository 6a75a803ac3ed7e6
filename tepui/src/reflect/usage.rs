//! Finds what each function's code uses: variables, members of blocks, and descriptors in heaps.
//!
//! The members that derefs pick form a tree under each variable, and under each type that a device address points to.
//! Arrays add no level, so all elements of one count together. A pointer that anything but a further deref takes, such as
//! a load or a call, makes its node *wholly* used: every member below it is then used too.

use std::collections::{BTreeSet, HashMap};

use crate::Module;
use crate::ir::analysis::CallGraph;
use crate::ir::{BuiltIn, Error, Function, Inst, Mode, Op, SideTable, Type, Value, Variable};

/// What a tree of members starts at.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Root {
    Variable(Variable),
    Pointee(Type),
}

/// How a block or one of its members is used.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// Its node, if some deref reaches it.
    node: Option<usize>,
    is_wholly_used: bool,
}

impl Part {
    pub(super) const WHOLE: Self = Self { node: None, is_wholly_used: true };

    pub(super) fn is_used(self) -> bool {
        self.is_wholly_used || self.node.is_some()
    }
}

/// What one function's own code uses.
#[derive(Clone, Default)]
pub(super) struct FunctionUsage {
    /// The module-level variables that it names.
    pub(super) variables: BTreeSet<Variable>,
    /// Each block of push constants with a member that it reads, or with `None` if it may read any.
    pub(super) push_constants: BTreeSet<(Variable, Option<u32>)>,
    /// Each descriptor heap with a type that it reads the heap as.
    pub(super) heaps: BTreeSet<(Variable, Type)>,
}

#[derive(Default)]
pub(super) struct Usage {
    functions: SideTable<Function, FunctionUsage>,
    is_named: SideTable<Variable, bool>,
    roots: HashMap<Root, usize>,
    /// The node of each member, by the node of its struct and its index.
    members: HashMap<(usize, u32), usize>,
    is_wholly_used: Vec<bool>,
    /// The node that each pointer points to.
    nodes: SideTable<Value, Option<usize>>,
    cast_pointees: Vec<Type>,
}

impl Usage {
    /// Looks at the functions that entry points reach, or at all of them if the module has no entry point.
    pub(super) fn of(module: &Module) -> Result<Self, Error> {
        let functions = match module.entry_points() {
            [] => module.functions(),
            entries => CallGraph::new(module).callees_first(entries.iter().map(|entry| entry.function))?,
        };
        let mut usage = Self::default();
        for function in functions {
            let mut own = FunctionUsage::default();
            for inst in module.insts_within(module[function].body()) {
                usage.note_members(module, inst);
                own.note(module, inst);
            }
            own.variables.iter().for_each(|&variable| usage.is_named[variable] = true);
            usage.functions[function] = own;
        }
        Ok(usage)
    }

    pub(super) fn of_function(&self, function: Function) -> &FunctionUsage {
        &self.functions[function]
    }

    pub(super) fn is_named(&self, variable: Variable) -> bool {
        self.is_named[variable]
    }

    /// The types that code casts device addresses to.
    pub(super) fn cast_pointees(&self) -> &[Type] {
        &self.cast_pointees
    }

    pub(super) fn root(&self, root: Root) -> Part {
        self.part(self.roots.get(&root).copied(), false)
    }

    pub(super) fn member(&self, parent: Part, index: u32) -> Part {
        self.part(
            parent.node.and_then(|node| self.members.get(&(node, index)).copied()),
            parent.is_wholly_used,
        )
    }

    fn part(&self, node: Option<usize>, is_covered: bool) -> Part {
        Part { node, is_wholly_used: is_covered || node.is_some_and(|node| self.is_wholly_used[node]) }
    }

    fn root_node(&mut self, root: Root) -> usize {
        *self.roots.entry(root).or_insert_with(|| add_node(&mut self.is_wholly_used))
    }

    /// The node that a pointer points to. A device address that no deref made starts the tree of its pointee.
    fn node_of(&mut self, module: &Module, pointer: Value) -> Option<usize> {
        self.nodes[pointer].or_else(|| {
            let pointee = module.pointer_of(pointer).filter(|it| it.modes.has(Mode::Global))?.pointee;
            Some(self.root_node(Root::Pointee(pointee)))
        })
    }

    fn note_members(&mut self, module: &Module, inst: Inst) {
        match module.op(inst) {
            Op::DerefVar(variable) => {
                self.nodes[module.result(inst)] = Some(self.root_node(Root::Variable(variable)))
            }
            Op::DerefStruct(index) => {
                let parent = self.node_of(module, module.operand(inst, 0));
                let member = |parent| {
                    *self.members.entry((parent, index)).or_insert_with(|| add_node(&mut self.is_wholly_used))
                };
                self.nodes[module.result(inst)] = parent.map(member);
            }
            op if op.is_deref_step() => {
                self.nodes[module.result(inst)] = self.node_of(module, module.operand(inst, 0))
            }
            op => {
                // A device address that is only passed along is accounted for where it is followed.
                let accessed =
                    if matches!(op, Op::Copy(..)) { 2 } else { usize::from(op.access().is_some()) };
                for (index, operand) in module.iter_operands(inst).enumerate() {
                    let is_followed = index < accessed || matches!(op, Op::Intrinsic(_));
                    let node = if is_followed { self.node_of(module, operand) } else { self.nodes[operand] };
                    node.into_iter().for_each(|node| self.is_wholly_used[node] = true);
                }
                module.for_each_named_variable(op, |variable| {
                    let node = self.root_node(Root::Variable(variable));
                    self.is_wholly_used[node] = true;
                });
                if let Op::DerefCast(_) = op
                    && let Some(pointer) = module.pointer_of(module.result(inst))
                    && pointer.modes.has(Mode::Global)
                    && module.types().is_aggregate(pointer.pointee)
                {
                    self.cast_pointees.push(pointer.pointee);
                }
            }
        }
    }
}

fn add_node(is_wholly_used: &mut Vec<bool>) -> usize {
    is_wholly_used.push(false);
    is_wholly_used.len() - 1
}

impl FunctionUsage {
    fn note(&mut self, module: &Module, inst: Inst) {
        let op = module.op(inst);
        module.for_each_named_variable(op, |variable| {
            let mode = module[variable].mode;
            self.variables.extend((mode != Mode::Function).then_some(variable));
            if mode == Mode::PushConstant && !op.is_deref() {
                self.push_constants.insert((variable, None));
            }
        });
        for operand in module.iter_operands(inst) {
            let Some(&Op::DerefVar(variable)) = module.producing_op(operand) else { continue };
            let is_heap = matches!(
                module[variable].attributes.built_in,
                Some(BuiltIn::ResourceHeapEXT | BuiltIn::SamplerHeapEXT)
            );
            match (module[variable].mode, op) {
                (Mode::PushConstant, Op::DerefStruct(member)) => {
                    _ = self.push_constants.insert((variable, Some(member)))
                }
                (Mode::PushConstant, _) => _ = self.push_constants.insert((variable, None)),
                (_, Op::DerefCast(_)) if is_heap => {
                    self.heaps
                        .extend(module.pointer_of(module.result(inst)).map(|it| (variable, it.pointee)));
                }
                _ => {}
            }
        }
    }
}
