//! Builds the tree: constructs for nodes, exits for edges, and results and parameters for phis.
//!
//! A node's code is followed by its `if`, `switch` or `loop`. A break from that construct leads to its first
//! [follower](super::placement), so a diamond is a plain `if`. Each further follower gets a `block` around all that
//! comes before it:
//!
//! ```text
//! a: branch %p, b, c             ^to_d: block {
//! b: branch %q, d, c               ^to_c: if %p {
//! c: jump d                =>        if %q { break ^to_d }
//! d:                               }
//!                                  c
//!                                }
//!                                d
//! ```
//!
//! The last follower is no deeper than its node, so a chain of diamonds or loops stays flat. Where a node has many
//! followers, or is deep already, they form a *guarded sequence* instead, which nests no further. An edge then stores the
//! number of its target and ends the current step, and the followers' phis are demoted to variables:
//!
//! ```text
//! block { store %next, 2 ... }
//! if (load %next) == 0 { b ... }
//! if (load %next) == 1 { c ... }
//! d
//! ```
//!
//! In either form, all the invocations that reach a follower run it together. Work is kept on an explicit stack.

use smallvec::SmallVec;

use super::node::{Link, Node, NodeId, Terminator};
use super::placement::{Children, Placement};
use crate::{
    Builder, Cursor, Error, Flags, Function, Inst, Module, Op, Region, Type, Value, Values, Variable,
};

/// The most followers of one node that get nested blocks.
const MAX_NESTED_FOLLOWERS: usize = 16;

/// The depth from which all nodes go in guarded sequences. Only loops nest further, by up to three levels each, so the
/// tree stays within SPIR-V's 1,023 levels even when the writer doubles them.
const MAX_DEPTH: usize = 256;

/// What an edge to a node becomes.
#[derive(Clone, Copy)]
enum Label {
    /// The node's code itself.
    Inline,
    Break(Inst),
    Continue(Inst),
    /// The node is the step with this number in the guarded sequence with this index.
    Step {
        sequence: usize,
        number: u32,
    },
}

#[derive(Clone, Copy)]
struct Sequence {
    /// The variable that holds the number of the step to run next.
    next: Variable,
    /// The construct of the step that is being emitted.
    current: Inst,
}

/// A region to append to, and the number of constructs around it.
#[derive(Clone, Copy)]
struct Position {
    region: Region,
    depth: usize,
}

enum Task {
    /// Take an edge.
    Edge(Link),
    /// A construct is complete. Give the node that its breaks stood for its `outer` label again, and go there.
    After { construct: Inst, to: NodeId, outer: Label },
    /// Emit a step of a guarded sequence.
    Step { node: NodeId, sequence: usize, number: u32, is_last: bool },
}

/// Moves the code of each node that the entry reaches into the function's body.
pub(super) fn emit(
    module: &mut Module,
    function: Function,
    nodes: Vec<Node>,
    placement: Placement,
) -> Result<(), Error> {
    let (labels, body) = (vec![Label::Inline; nodes.len()], module[function].body());
    let mut emitter =
        Emitter { module, function, nodes, placement, labels, sequences: Vec::new(), tasks: Vec::new() };
    emitter.terminator(0, Values::new(), Position { region: body, depth: 0 })?;
    while let Some((task, at)) = emitter.tasks.pop() {
        match task {
            Task::Edge(Link { to, arguments, stores, .. }) => {
                stores.into_iter().for_each(|(variable, value)| emitter.store(variable, value, at));
                emitter.go_to(to, arguments, at)?;
            }
            Task::After { construct, to, outer } => {
                emitter.labels[to] = outer;
                emitter.go_to(to, emitter.module.results(construct).into(), at)?;
            }
            Task::Step { node, is_last: true, .. } => emitter.node(node, Values::new(), at)?,
            Task::Step { node, sequence, number, .. } => emitter.guarded_step(node, sequence, number, at)?,
        }
    }
    Ok(())
}

struct Emitter<'m> {
    module: &'m mut Module,
    function: Function,
    nodes: Vec<Node>,
    placement: Placement,
    labels: Vec<Label>,
    sequences: Vec<Sequence>,
    tasks: Vec<(Task, Position)>,
}

impl Emitter<'_> {
    fn go_to(&mut self, to: NodeId, arguments: Values, at: Position) -> Result<(), Error> {
        match self.labels[to] {
            Label::Inline => return self.node(to, arguments, at),
            Label::Break(construct) => {
                // The first break gives the construct its results.
                for &phi in &self.nodes[to].phis[self.module.results(construct).len()..arguments.len()] {
                    let result = self.module.add_result(construct, self.module.type_of(phi));
                    copy_annotations(self.module, phi, result);
                }
                self.append(Op::Break(construct), &arguments, at);
            }
            Label::Continue(construct) => _ = self.append(Op::Continue(construct), &arguments, at),
            Label::Step { sequence, number } => {
                for (index, &argument) in arguments.iter().enumerate() {
                    self.store(self.nodes[to].variables[index], argument, at);
                }
                let (Sequence { next, current }, number) =
                    (self.sequences[sequence], self.module.const_u32(number));
                self.store(next, number, at);
                self.append(Op::Break(current), &[], at);
            }
        }
        Ok(())
    }

    /// Emits a node here. `incoming` has the values of its phis, unless those are in variables.
    fn node(&mut self, id: NodeId, mut incoming: Values, at: Position) -> Result<(), Error> {
        let node = &self.nodes[id];
        let mut b = Builder::new(self.module, Cursor::End(at.region));
        for &variable in &node.variables {
            let pointer = b.deref_var(variable);
            incoming.push(b.load(pointer));
        }
        if let Some(code) = node.code {
            for (&phi, &value) in node.phis.iter().zip(&incoming) {
                let non_uniform = self.module.value_flags(phi) & Flags::NON_UNIFORM;
                self.module.set_value_flags(value, self.module.value_flags(value) | non_uniform);
                self.module.replace_value(phi, value);
            }
            if let Some((first, last)) = self.module.first(code).zip(self.module.last(code)) {
                self.module.move_range(first, last, Cursor::End(at.region));
            }
        }
        self.terminator(id, incoming, at)
    }

    /// Emits how a node ends, and schedules its children. A loop starts with the `incoming` values.
    fn terminator(&mut self, id: NodeId, incoming: Values, mut at: Position) -> Result<(), Error> {
        let is_deep = at.depth >= MAX_DEPTH;
        let mut followers = match is_deep {
            true => self.take_descendants(id),
            false => std::mem::take(&mut self.placement.children[id].followers),
        };
        if followers.len() > MAX_NESTED_FOLLOWERS || (is_deep && !followers.is_empty()) {
            at = self.open_sequence(&std::mem::take(&mut followers), at);
        }
        // Where a break from the node's own construct leads.
        let (first, main) = (followers.first().copied(), self.placement.main_successor[id]);
        let merge = match self.nodes[id].terminator {
            Terminator::Leave | Terminator::Jump => None,
            Terminator::Branch(_) | Terminator::Switch(..) => first,
            Terminator::Loop => main.or(first),
        };
        for &follower in followers[usize::from(first.is_some() && merge == first)..].iter().rev() {
            let block = self.append(Op::Block, &[], at);
            self.break_to(follower, block, at);
            at = self.add_region(block, at);
        }

        let mut links = std::mem::take(&mut self.nodes[id].links);
        let (op, chooser, cases) = match std::mem::take(&mut self.nodes[id].terminator) {
            Terminator::Leave | Terminator::Jump => {
                self.tasks.extend(links.pop().map(|link| (Task::Edge(link), at)));
                return Ok(());
            }
            Terminator::Loop => {
                self.loop_(id, links[0].to, &incoming, merge, at);
                return Ok(());
            }
            Terminator::Branch(condition) => (Op::If, condition, Vec::new()),
            Terminator::Switch(selector, cases) => (Op::Switch, selector, cases),
        };
        let construct = self.construct(id, op, &[chooser], at);
        let at_its_end = |error: Error| error.at(format_args!("at the end of block {}", self.nodes[id].name));
        self.module.validate_inst(construct).map_err(at_its_end)?;
        merge.inspect(|&merge| self.break_to(merge, construct, at));

        // With no follower, one side only yields, and its edge is taken after the construct.
        let deferred = links.iter().position(|link| merge.is_none() && Some(link.to) == main);
        let (mut sides, mut cases) = (SmallVec::<[_; 2]>::new(), cases.into_iter());
        for (index, link) in links.into_iter().enumerate() {
            let side = self.add_region(construct, at);
            cases.next().into_iter().for_each(|case| self.module.set_case(side.region, case));
            if Some(index) == deferred {
                self.append(Op::Break(construct), &[], side);
                self.tasks.push((Task::Edge(link), at));
            } else {
                sides.push((Task::Edge(link), side));
            }
        }
        self.tasks.extend(sides.into_iter().rev());
        Ok(())
    }

    fn loop_(&mut self, id: NodeId, header: NodeId, initial: &[Value], exit: Option<NodeId>, at: Position) {
        let construct = self.construct(id, Op::Loop, initial, at);
        match exit {
            Some(exit) => self.break_to(exit, construct, at),
            None => _ = self.append(Op::Unreachable, &[], at),
        }
        let [(body, current), (continuing, next)] = [(); 2].map(|()| {
            let inside = self.add_region(construct, at);
            let parameter = |&phi: &Value| {
                let parameter = self.module.add_parameter(inside.region, self.module.type_of(phi));
                copy_annotations(self.module, phi, parameter);
                parameter
            };
            (inside, self.nodes[id].phis.iter().map(parameter).collect::<Values>())
        });
        self.append(Op::Repeat, &next, continuing);
        self.labels[id] = Label::Continue(construct);
        self.tasks.push((Task::Edge(Link::new(header, current)), body));
    }

    /// Makes the edges to a node breaks from a construct, until that is complete.
    fn break_to(&mut self, to: NodeId, construct: Inst, at: Position) {
        let outer = std::mem::replace(&mut self.labels[to], Label::Break(construct));
        self.tasks.push((Task::After { construct, to, outer }, at));
    }

    /// Detaches all the nodes below one, but for those inside their loops, and lists them in reverse postorder.
    fn take_descendants(&mut self, id: NodeId) -> SmallVec<[NodeId; 2]> {
        let (mut descendants, mut pending) = (SmallVec::new(), vec![id]);
        while let Some(parent) = pending.pop() {
            let Children { inline, followers } = std::mem::take(&mut self.placement.children[parent]);
            for child in inline.into_iter().chain(followers) {
                descendants.push(child);
                pending.push(child);
            }
        }
        descendants.sort_unstable_by_key(|&node| self.placement.rank[node]);
        descendants
    }

    /// Schedules a guarded sequence, and gives the inside of the block that comes before its steps.
    fn open_sequence(&mut self, steps: &[NodeId], at: Position) -> Position {
        let (sequence, block) = (self.sequences.len(), self.append(Op::Block, &[], at));
        let next = self.module.add_local(self.function, "next", Type::U32);
        self.sequences.push(Sequence { next, current: block });
        for (index, &node) in steps.iter().enumerate().rev() {
            let (number, is_last) = (index as u32, index + 1 == steps.len());
            self.nodes[node].demote_phis(self.module, self.function);
            self.labels[node] = Label::Step { sequence, number };
            self.tasks.push((Task::Step { node, sequence, number, is_last }, at));
        }
        self.add_region(block, at)
    }

    fn guarded_step(
        &mut self,
        node: NodeId,
        sequence: usize,
        number: u32,
        at: Position,
    ) -> Result<(), Error> {
        let mut b = Builder::new(self.module, Cursor::End(at.region));
        let pointer = b.deref_var(self.sequences[sequence].next);
        let next = b.load(pointer);
        let is_next = b.ieq(next, number);
        let guard = self.append(Op::If, &[is_next], at);
        let [taken, skipped] = [(); 2].map(|()| self.add_region(guard, at));
        self.append(Op::Break(guard), &[], skipped);
        self.sequences[sequence].current = guard;
        self.node(node, Values::new(), taken)
    }

    /// Appends a node's own construct, with its hints and its source location.
    fn construct(&mut self, id: NodeId, op: Op, operands: &[Value], at: Position) -> Inst {
        let (construct, node) = (self.append(op, operands, at), &self.nodes[id]);
        let hints =
            if op == Op::Loop { node.hints } else { node.hints & (Flags::FLATTEN | Flags::DONT_FLATTEN) };
        self.module.set_flags(construct, hints);
        node.location.inspect(|&location| self.module.set_source_loc(construct, location));
        construct
    }

    fn append(&mut self, op: Op, operands: &[Value], at: Position) -> Inst {
        self.module.insert(Cursor::End(at.region), op, operands, &[])
    }

    fn add_region(&mut self, construct: Inst, around: Position) -> Position {
        Position { region: self.module.add_region(construct), depth: around.depth + 1 }
    }

    fn store(&mut self, variable: Variable, value: Value, at: Position) {
        let mut b = Builder::new(self.module, Cursor::End(at.region));
        let pointer = b.deref_var(variable);
        b.store(pointer, value);
    }
}

/// Gives a new result or parameter the flags and the decorations of the phi that it stands for.
fn copy_annotations(module: &mut Module, phi: Value, to: Value) {
    module.set_value_flags(to, module.value_flags(phi));
    for decoration in module.decorations(phi).to_vec() {
        module.decorate(to, decoration);
    }
}
