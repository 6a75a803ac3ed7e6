//! Checks what the other steps rely on: every block ends, edges fit phis, and definitions dominate their uses.

use rustc_hash::FxHashMap;

use super::Graph;
use super::dominators::Dominators;
use super::node::{Node, NodeId, Terminator};
use crate::validate::instruction::may_cross_exits;
use crate::{Error, Module, Value};

/// Checks the blocks that the entry reaches.
pub(super) fn check(graph: &Graph, module: &Module, dominators: &Dominators) -> Result<(), Error> {
    let defined_in = FxHashMap::with_capacity_and_hasher(48, Default::default());
    let mut checker = Checker { graph, module, dominators, defined_in };
    checker.define(module.parameters(module[graph.function].body()), 0);
    dominators.order.iter().try_for_each(|&id| {
        let node = &graph.nodes[id];
        checker.block(id, node).map_err(|error| error.at(format_args!("in block {}", node.name)))
    })
}

struct Checker<'a> {
    graph: &'a Graph,
    module: &'a Module,
    dominators: &'a Dominators,
    /// The block of each value that has been seen. A block's dominators are checked before it is.
    defined_in: FxHashMap<Value, NodeId>,
}

impl Checker<'_> {
    fn block(&mut self, id: NodeId, node: &Node) -> Result<(), Error> {
        let (module, region) = (self.module, self.graph.region(super::Block(id)));
        if node.phis.iter().any(|&phi| !may_cross_exits(module.types(), module.type_of(phi))) {
            return Err(super::threading::handle_crosses_exit());
        }
        self.define(&node.phis, id);
        // The entry's region starts with the construct that holds the other blocks.
        let mut walk = module.walk_region(region);
        while let Some(inst) = walk.next(module) {
            if Some(inst) == self.graph.holder {
                walk.skip_regions();
                continue;
            }
            module.iter_operands(inst).try_for_each(|operand| self.use_in(operand, id))?;
            self.define(module.results(inst), id);
            module.regions(inst).iter().for_each(|&inner| self.define(module.parameters(inner), id));
        }

        let has_exit = module.last(region).is_some_and(|last| module.is_exit(last));
        ensure!(
            has_exit == node.links.is_empty() && has_exit == matches!(node.terminator, Terminator::Leave),
            "a block must end either in edges or in an exit from the function"
        );
        node.chooser().map_or(Ok(()), |chooser| self.use_in(chooser, id))?;
        for link in &node.links {
            let target = &self.graph.nodes[link.to];
            ensure!(link.to != 0, "no edge may lead to the entry block");
            let type_of = |&value: &Value| module.type_of(value);
            ensure!(
                link.arguments.iter().map(type_of).eq(target.phis.iter().map(type_of)),
                "the edge to {} must give each phi one value of its type",
                target.name
            );
            link.arguments.iter().try_for_each(|&argument| self.use_in(argument, id))?;
        }
        Ok(())
    }

    fn define(&mut self, values: &[Value], id: NodeId) {
        self.defined_in.extend(values.iter().map(|&value| (value, id)));
    }

    fn use_in(&self, value: Value, id: NodeId) -> Result<(), Error> {
        let is_available = match self.defined_in.get(&self.module.resolve(value)) {
            Some(&home) => self.dominators.dominates(home, id),
            None => self.module.is_module_level(value),
        };
        ensure!(is_available, "it uses a value whose definition does not dominate it");
        Ok(())
    }
}
