//! Makes the source's variables follow their values into SSA form.
//!
//! ```text
//! var @v: u32
//! debug.declare !7 = @v
//! %p = deref.var @v         =>
//! store %p, %x                   debug.value !7 = %x
//! ```
//!
//! A declaration *binds* a source variable to a node of a local's tree. From there on, each store to a leaf under that
//! node leaves a record of the value, and so does each phi. No phi is made for a record's sake: where paths meet without
//! one, the variable is recorded as unknown. Last, each declaration is replaced by those of the parts that stay in memory.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tepui_ir::{
    Cursor, DebugNode, DebugRecord, DebugTarget, Function, Inst, Location, Module, SourceLoc, Value, Variable,
};

use super::accesses::{LocalAccesses, Pointee, Storage};

/// The most source variables that follow one leaf, as the parameters of nested calls do. The oldest but one gives way.
const MOST_BINDINGS: usize = 8;

type Path = SmallVec<[u32; 4]>;

/// The state of one run of the renaming walk.
#[derive(Default)]
pub(super) struct VariableTracker {
    /// The declarations of nodes that are being replaced, under the instruction that each stands before.
    declarations: FxHashMap<Inst, Vec<(u32, DebugRecord)>>,
    /// For each leaf, the declarations that are bound to it, with their paths extended to it.
    bindings: FxHashMap<u32, Vec<DebugRecord>>,
    /// The leaves that have been assigned in the open constructs, and where those of each construct start.
    assigned: Vec<u32>,
    starts: Vec<usize>,
    calls: CallAncestry,
}

/// The node that a record declares, if that is being replaced.
fn declared_node(module: &Module, accesses: &LocalAccesses, record: &DebugRecord) -> Option<u32> {
    let node = match record.target {
        DebugTarget::Variable(variable) => accesses.root(variable)?,
        DebugTarget::Pointee(pointer) => match accesses.pointees[module.resolve(pointer)]? {
            Pointee::Node(node) => node,
            _ => return None,
        },
        _ => return None,
    };
    (accesses.nodes[node as usize].storage != Storage::Unchanged).then_some(node)
}

/// The nodes under this one that are not split, each with its path after `prefix`.
fn leaves(accesses: &LocalAccesses, node: u32, prefix: &Path) -> Vec<(u32, Path)> {
    let (mut pending, mut leaves) = (vec![(node, prefix.clone())], Vec::new());
    while let Some((node, path)) = pending.pop() {
        let data = &accesses.nodes[node as usize];
        if data.storage == Storage::Split {
            let path_to = |child| path.iter().copied().chain([child - data.children.start]).collect();
            pending.extend(data.children.clone().rev().map(|child| (child, path_to(child))));
        } else {
            leaves.push((node, path));
        }
    }
    leaves
}

/// The call that tells apart the instances of a variable at this location.
fn instance(module: &Module, location: Option<SourceLoc>) -> Option<DebugNode> {
    module[location?].inlined_at
}

/// Tells whether one inlined call lies within another. It keeps its answers, since a chain of calls can be very long.
#[derive(Default)]
struct CallAncestry {
    known: FxHashMap<[DebugNode; 2], bool>,
}

impl CallAncestry {
    fn is_within(&mut self, module: &Module, inner: Option<DebugNode>, outer: DebugNode) -> bool {
        // The node of a call comes after those of the calls around it.
        let calls = || module.inlined_calls(inner).take_while(|&call| call >= outer);
        let answer = |call| if call == outer { Some(true) } else { self.known.get(&[call, outer]).copied() };
        let is_within = calls().find_map(answer).unwrap_or(false);
        for call in calls() {
            if self.known.insert([call, outer], is_within).is_some() {
                break;
            }
        }
        is_within
    }
}

impl VariableTracker {
    pub(super) fn new(module: &Module, accesses: &LocalAccesses, functions: &[Function]) -> Self {
        let mut tracker = Self::default();
        for inst in functions.iter().flat_map(|&function| module.insts_within(module[function].body())) {
            for record in module.debug_records(Cursor::Before(inst)) {
                if let Some(node) = declared_node(module, accesses, record) {
                    tracker.declarations.entry(inst).or_default().push((node, record.clone()));
                }
            }
        }
        tracker
    }

    /// Binds the variables that are declared just before `inst`, and records the values that they have already.
    pub(super) fn reach(
        &mut self,
        module: &mut Module,
        accesses: &LocalAccesses,
        inst: Inst,
        current: impl Fn(u32) -> Option<Value>,
    ) {
        for (node, declaration) in self.declarations.remove(&inst).unwrap_or_default() {
            for (leaf, path) in leaves(accesses, node, &declaration.path) {
                let binding = DebugRecord { path, ..declaration.clone() };
                if let Some(value) = current(leaf) {
                    let record = DebugRecord { target: DebugTarget::Value(value), ..binding.clone() };
                    module.add_debug_record(Cursor::Before(inst), record);
                }
                let bindings = self.bindings.entry(leaf).or_default();
                // A later instance of a variable, from another call or iteration, takes over from the earlier.
                bindings.retain(|old| (old.variable, &old.path) != (binding.variable, &binding.path));
                if bindings.len() == MOST_BINDINGS {
                    bindings.remove(1);
                }
                bindings.push(binding);
            }
        }
    }

    /// Records that a store gives a leaf this value.
    pub(super) fn store(&mut self, module: &mut Module, store: Inst, leaf: u32, value: Value) {
        self.assigned.extend((!self.starts.is_empty()).then_some(leaf));
        self.record(module, Cursor::Before(store), store, leaf, Some(value));
    }

    /// Records what a leaf holds at the cursor, because of `cause`, for each variable that is bound to it there.
    pub(super) fn record(
        &mut self,
        module: &mut Module,
        at: Cursor,
        cause: Inst,
        leaf: u32,
        value: Option<Value>,
    ) {
        let here = module.source_loc(cause);
        for binding in self.bindings.get(&leaf).into_iter().flatten() {
            let [call, current] = [binding.location, here].map(|location| instance(module, location));
            let has_returned = |call| here.is_some() && !self.calls.is_within(module, current, call);
            if matches!(binding.target, DebugTarget::Pointee(_)) && call.is_some_and(has_returned) {
                continue;
            }
            let is_assignment = at == Cursor::Before(cause) && call == current;
            let location = here.filter(|&it| is_assignment && module[it].scope.is_some()).or_else(|| {
                // The scope says which instance is meant. With the line, a debugger would step back to the declaration.
                let (declared, mut scope) = (&module[binding.location?], Location::new("", 0, 0));
                (scope.scope, scope.inlined_at) = (Some(declared.scope?), declared.inlined_at);
                Some(module.intern_location(scope))
            });
            let target = value.map_or(DebugTarget::Unknown, DebugTarget::Value);
            module.add_debug_record(at, DebugRecord { target, location, ..binding.clone() });
        }
    }

    pub(super) fn open_construct(&mut self) {
        self.starts.push(self.assigned.len());
    }

    /// Records, after a construct, each leaf that was assigned in it and outlives it. `phis` has the results for some.
    pub(super) fn close_construct(
        &mut self,
        module: &mut Module,
        accesses: &LocalAccesses,
        construct: Inst,
        phis: &FxHashMap<u32, Value>,
    ) {
        let start = accesses.constructs[accesses.index_of(module, construct)].positions.start;
        let (mut leaves, mut seen) =
            (self.assigned.split_off(self.starts.pop().unwrap_or(0)), FxHashSet::default());
        let local = |leaf: u32| &accesses.locals[accesses.nodes[leaf as usize].local as usize];
        leaves.retain(|&leaf| !local(leaf).is_defined_after(start) && seen.insert(leaf));
        for &leaf in &leaves {
            self.record(module, module.after(construct), construct, leaf, phis.get(&leaf).copied());
        }
        if !self.starts.is_empty() {
            self.assigned.append(&mut leaves);
        }
    }
}

/// Replaces the declarations of what has been split by those of the parts that have a variable of their own.
pub(super) fn declare_parts(
    module: &mut Module,
    accesses: &LocalAccesses,
    variable: impl Fn(u32) -> Option<Variable>,
) {
    module.rewrite_debug_records(|module, record, kept| match declared_node(module, accesses, &record) {
        Some(node) => {
            kept.extend(leaves(accesses, node, &record.path).into_iter().filter_map(|(leaf, path)| {
                Some(DebugRecord { path, target: DebugTarget::Variable(variable(leaf)?), ..record.clone() })
            }))
        }
        None => kept.push(record),
    });
}
