//! Reads a switch: one region for each target, ordered so that a case falls through to the next.

use rustc_hash::{FxHashMap, FxHashSet};
use tepui_ir::{Case, Flags, Inst, Op, Region, Value, Values};

use super::blocks::{BlockId, Role};
use super::control::{Construct, Edge, Next, OpenConstruct};
use crate::binary::{Instruction, Result};
use crate::reader::Reader;

struct CaseTarget {
    region: Region,
    edge: Edge,
    /// What the switch gives to the region's parameters.
    arguments: Values,
    /// The index of the case that it falls through to.
    falls_to: Option<usize>,
}

pub(super) struct OpenSwitch {
    construct: Construct,
    targets: Vec<CaseTarget>,
    begun: usize,
    offset: usize,
    outer_falls_to: Option<usize>,
}

impl Reader<'_> {
    pub(super) fn switch(
        &mut self,
        from: BlockId,
        mut instruction: Instruction,
        merge: BlockId,
        flags: Flags,
    ) -> Next {
        let offset = self.offset;
        let selector = self.value(instruction.word()?)?;
        let cases = self.cases(selector, instruction)?;
        // A case's arguments are operands of the switch, so they are needed before it.
        let edges = cases.iter().map(|&(to, _)| self.edge(from, to)).collect::<Result<Vec<_>>>()?;
        let construct = self.construct(Op::Switch, &[selector], merge, flags)?;
        let targets = self.case_regions(construct.inst, cases, edges)?;
        let outer_falls_to = self.flow.falls_to;
        self.flow.open.push(OpenConstruct::Switch(OpenSwitch {
            construct,
            targets,
            begun: 0,
            offset,
            outer_falls_to,
        }));
        Ok(None)
    }

    pub(super) fn resume_switch(&mut self, mut open: OpenSwitch) -> Next {
        let (switch, index) = (open.construct.inst, open.begun);
        if let Some(ended) = index.checked_sub(1) {
            self.scopes.close_region();
            open.targets[ended].falls_to = self.flow.falls_to;
        }
        self.offset = open.offset;
        let Some(target) = open.targets.get(index) else {
            self.flow.falls_to = open.outer_falls_to;
            self.order_cases(switch, &open.targets)?;
            return self.close(open.construct);
        };
        let edge = target.edge.clone();
        (self.flow.falls_to, self.location) = (None, None);
        self.scopes.open_region(target.region)?;
        self.flow.open.push(OpenConstruct::Switch(OpenSwitch { begun: index + 1, ..open }));
        if self.at(edge.to).role == Some(Role::Case(switch, index)) {
            self.read_block(edge)
        } else {
            Ok(Some(edge))
        }
    }

    /// Each distinct target, with the values that choose it.
    pub(super) fn cases(
        &mut self,
        selector: Value,
        mut instruction: Instruction,
    ) -> Result<Vec<(BlockId, Case)>> {
        let bits = self.module.types().bits(self.module.type_of(selector));
        let default = instruction.word()?;
        let mut chosen = Vec::new();
        while !instruction.rest.is_empty() {
            chosen.push((Some(instruction.number(bits)?), instruction.word()?));
        }
        chosen.push((None, default));

        let mut cases: Vec<(BlockId, Case)> = Vec::new();
        let (mut indices, mut seen) = (FxHashMap::default(), FxHashSet::default());
        for (value, label) in chosen {
            ensure!(seen.insert(value), "two cases have the same value");
            let index = *indices.entry(label).or_insert(cases.len());
            if index == cases.len() {
                cases.push((self.block(label)?, Case::default()));
            }
            cases[index].1.values.extend(value);
            cases[index].1.default |= value.is_none();
        }
        Ok(cases)
    }

    fn case_regions(
        &mut self,
        switch: Inst,
        cases: Vec<(BlockId, Case)>,
        edges: Vec<Edge>,
    ) -> Result<Vec<CaseTarget>> {
        let mut targets = Vec::with_capacity(cases.len());
        for ((to, case), direct) in cases.into_iter().zip(edges) {
            // A target that has a role already is an exit, which nothing can fall through to.
            let (region, edge, arguments) = if self.at(to).role.is_some() {
                (self.module.add_region(switch), direct, Values::new())
            } else {
                self.at(to).role = Some(Role::Case(switch, targets.len()));
                let (region, edge) = self.region_entered_at(switch, to)?;
                (region, edge, direct.values)
            };
            self.module.set_case(region, case);
            targets.push(CaseTarget { region, edge, arguments, falls_to: None });
        }
        Ok(targets)
    }

    fn order_cases(&mut self, switch: Inst, targets: &[CaseTarget]) -> Result<()> {
        let mut is_fallen_into = vec![false; targets.len()];
        for (index, target) in targets.iter().enumerate() {
            self.at(target.edge.to).role.take_if(|role| *role == Role::Case(switch, index));
            if let Some(next) = target.falls_to {
                ensure!(
                    !std::mem::replace(&mut is_fallen_into[next], true),
                    "two cases fall through to the same one"
                );
            }
        }
        let chain = |first| std::iter::successors(Some(first), |&index: &usize| targets[index].falls_to);
        let order: Vec<usize> =
            (0..targets.len()).filter(|&index| !is_fallen_into[index]).flat_map(chain).collect();
        ensure!(order.len() == targets.len(), "its cases fall through in a circle");
        let ordered = order.iter().map(|&index| &targets[index]);
        self.module.set_regions(switch, &ordered.clone().map(|it| it.region).collect::<Vec<_>>());
        ordered.flat_map(|it| &it.arguments).for_each(|&value| self.module.push_operand(switch, value));
        Ok(())
    }
}
