//! Copying code within a module, as inlining and unrolling do.

use super::{Cursor, Module};
use crate::{Inst, Op, Region, SideTable, Value, Variable};

/// Copies instructions, and remembers what each value and construct became.
///
/// A value with no mapping is used as it is. Copying the same code again overwrites its mappings, so one
/// cloner can serve a whole pass.
#[derive(Clone, Debug, Default)]
pub struct Cloner {
    values: SideTable<Value, Option<Value>>,
    constructs: SideTable<Inst, Option<Inst>>,
    variables: SideTable<Variable, Option<Variable>>,
}

crate::reusable!(Cloner { values, constructs, variables });

impl Cloner {
    /// A cloner with no mappings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes copies use `new` where the original uses `old`.
    pub fn map_value(&mut self, old: Value, new: Value) {
        self.values[old] = Some(new);
    }

    /// Makes copied exits name `new` where the original names `old`.
    pub fn map_construct(&mut self, old: Inst, new: Inst) {
        self.constructs[old] = Some(new);
    }

    /// Makes copies refer to `new` where the original refers to `old`.
    pub fn map_variable(&mut self, old: Variable, new: Variable) {
        self.variables[old] = Some(new);
    }

    /// What a value became.
    pub fn value(&self, old: Value) -> Value {
        self.values[old].unwrap_or(old)
    }

    /// What a variable became.
    pub fn variable(&self, old: Variable) -> Variable {
        self.variables[old].unwrap_or(old)
    }

    /// Copies the instructions of a region, its exit too. The caller must map its parameters first.
    pub fn clone_region(&mut self, module: &mut Module, region: Region, to: Cursor) {
        if module.has_debug_info() {
            return self.clone_region_with_records(module, region, to);
        }
        let mut next = module.first(region);
        while let Some(inst) = next {
            next = module.next(inst);
            self.clone_inst(module, inst, to);
        }
    }

    /// Copies an instruction, with its regions, flags, names, decorations and source location.
    pub fn clone_inst(&mut self, module: &mut Module, inst: Inst, to: Cursor) -> Inst {
        let view = module.view(inst);
        let construct = |old: Inst| self.constructs[old].unwrap_or(old);
        let op = match *view.op() {
            Op::Break(target) => Op::Break(construct(target)),
            Op::Continue(target) => Op::Continue(construct(target)),
            Op::DerefVar(variable) => Op::DerefVar(self.variable(variable)),
            op => op,
        };
        let (flags, only_result) =
            (view.flags(), if let [result] = *view.results() { Some(result) } else { None });
        let has_more = op.is_construct() || view.results().len() > 1;

        let ty = only_result.map(|result| module.type_of(result));
        module.resolve_operands(inst);
        let operands =
            module.insts[inst].lists.map_operands(&mut module.pools, |operand| self.value(operand));
        let (copy, new) = module.insert_short(to, op, operands, ty);
        if let Some((old, new)) = only_result.zip(new) {
            self.adopt(module, old, new);
        }
        if !flags.is_empty() {
            module.set_flags(copy, flags);
        }
        if let Some(location) = module.source_loc(inst) {
            module.set_source_loc(copy, location);
        }
        if has_more {
            self.clone_results_and_regions(module, inst, copy);
        }
        copy
    }

    /// Gives a copy the results that it lacks, and the regions.
    #[inline(never)]
    fn clone_results_and_regions(&mut self, module: &mut Module, inst: Inst, copy: Inst) {
        for index in module.results(copy).len()..module.results(inst).len() {
            let old = module.results(inst)[index];
            let new = module.add_result(copy, module.type_of(old));
            self.adopt(module, old, new);
        }
        self.map_construct(inst, copy);
        for index in 0..module.regions(inst).len() {
            let region = module.regions(inst)[index];
            let region_copy = self.clone_region_head(module, region, copy);
            self.clone_region(module, region, Cursor::End(region_copy));
        }
    }

    fn clone_region_head(&mut self, module: &mut Module, region: Region, construct: Inst) -> Region {
        let copy = module.add_region(construct);
        if let Op::Switch = module.op(construct) {
            module.set_case(copy, module.case(region).clone());
        }
        for index in 0..module.parameters(region).len() {
            let old = module.parameters(region)[index];
            let new = module.add_parameter(copy, module.type_of(old));
            self.adopt(module, old, new);
        }
        copy
    }

    #[inline(always)]
    fn adopt(&mut self, module: &mut Module, old: Value, new: Value) {
        self.map_value(old, new);
        if module.has_name(old) || !module.phi_flags[old].is_empty() || !module.decorations.is_empty() {
            Self::copy_annotations(module, old, new);
        }
    }

    #[inline(never)]
    fn copy_annotations(module: &mut Module, old: Value, new: Value) {
        module.debug_info.copy_name(old, new);
        if !module.phi_flags[old].is_empty() {
            module.phi_flags[new] = module.phi_flags[old];
        }
        if let Some(decorations) = module.decorations.get(&old) {
            module.decorations.insert(new, decorations.clone());
        }
    }
}
