//! Copies the variables, functions and entry points that the linked module keeps.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Linker;
use super::copy::Copier;
use super::globals::Placeholder;
use super::mapper::Mapper;
use crate::{
    Cursor, EntryPoint, Error, ExecutionMode, Function, FunctionData, Op, Region, Type, Values, Variable,
    VariableData,
};

impl Linker<'_> {
    pub(super) fn copy_modules(&mut self, placeholders: &[Placeholder]) -> Result<(), Error> {
        self.declare_all();
        placeholders.iter().for_each(|&placeholder| self.fill_placeholder(placeholder));
        let (mut entry_points, mut aliases) = (FxHashMap::default(), FxHashSet::default());
        for (input, module) in self.modules() {
            for (variable, _) in module.variables() {
                if !self.same_variables.contains_key(&(input, variable)) {
                    self.copier(input).define_variable(variable);
                }
            }
            for function in module.iter_functions() {
                if !self.same_functions.contains_key(&(input, function)) {
                    self.copier(input).define_function(function);
                }
            }
            for entry in module.entry_points() {
                if let Some(first) = entry_points.insert((entry.stage, &entry.name), input) {
                    let (a, b, EntryPoint { stage, name, .. }) = (self.name(first), self.name(input), entry);
                    return Err(Error::invalid(format!(
                        "{a} and {b} both have a {stage} entry point `{name}`"
                    )));
                }
                self.copier(input).entry_point(entry);
            }
            for (name, target) in module.types().aliases() {
                let target = self.copier(input).ty(target);
                if aliases.insert((name, target)) {
                    self.linked.types_mut().alias(name, target);
                }
            }
        }
        self.define_pointees();
        Ok(())
    }

    /// Gives every function and module-level variable its handle, since any of them may name a later one.
    fn declare_all(&mut self) {
        for (input, module) in self.modules() {
            let map = &mut self.translation.maps[input];
            for (variable, data) in module.variables() {
                if !self.same_variables.contains_key(&(input, variable)) {
                    let blank = VariableData::new("", data.mode, Type::VOID);
                    map.variables[variable] = Some(self.linked.add_variable(blank));
                }
            }
            for function in module.iter_functions() {
                if !self.same_functions.contains_key(&(input, function)) {
                    map.functions[function] = Some(self.linked.add_function("", &[], Type::VOID));
                }
            }
        }
        for (&(input, variable), &chosen) in &self.same_variables {
            self.translation.maps[input].variables[variable] = Some(self.translation.variable(chosen));
        }
        for (&(input, function), &chosen) in &self.same_functions {
            self.translation.maps[input].functions[function] = Some(self.translation.function(chosen));
        }
    }
}

impl Copier<'_, '_> {
    fn define_variable(&mut self, variable: Variable) {
        let (data, copy) = (&self.source[variable], self.variable(variable));
        self.linked()[copy] = VariableData {
            ty: self.ty(data.ty),
            offset: self.extent(data.offset),
            initializer: data.initializer.map(|value| self.value(value)),
            attributes: self.attributes(&data.attributes),
            ..data.clone()
        };
    }

    fn define_function(&mut self, function: Function) {
        let (data, copy) = (&self.source[function], self.function(function));
        let body = self.linked()[copy].body;
        self.linked()[copy] = FunctionData {
            return_type: self.ty(data.return_type),
            decorations: self.decorations(&data.decorations),
            body,
            locals: Vec::new(),
            ..data.clone()
        };
        for &local in data.locals() {
            self.map().variables[local] = Some(self.linked().add_local(copy, "", Type::VOID));
            self.define_variable(local);
        }
        // A region sees only values of the regions around it, so it can wait until those are complete.
        let mut pending = vec![(data.body, body)];
        while let Some((region, copy)) = pending.pop() {
            self.region(region, copy, &mut pending);
        }
    }

    /// Fills `to`, and adds the regions of its constructs to `pending`.
    fn region(&mut self, region: Region, to: Region, pending: &mut Vec<(Region, Region)>) {
        let source = self.source;
        for &parameter in source.parameters(region) {
            let ty = self.ty(source.type_of(parameter));
            let copy = self.linked().add_parameter(to, ty);
            self.map().values[parameter] = Some(copy);
            self.annotate_value(parameter, copy);
        }
        for inst in source.insts(region) {
            let operands: Values = source.iter_operands(inst).map(|operand| self.value(operand)).collect();
            let types: Vec<_> = source.results(inst).iter().map(|&it| self.ty(source.type_of(it))).collect();
            let op = self.op(source.op(inst));
            let copy = self.linked().insert(Cursor::End(to), op, &operands, &types);
            self.map_results(inst, copy);
            self.annotate_inst(inst, copy);
            for &inner in source.regions(inst) {
                self.map().constructs[inst] = Some(copy);
                let inner_copy = self.linked().add_region(copy);
                if op == Op::Switch {
                    self.linked().set_case(inner_copy, source.case(inner).clone());
                }
                pending.push((inner, inner_copy));
            }
        }
    }

    fn entry_point(&mut self, entry: &EntryPoint) {
        let mode = |mode: &ExecutionMode| ExecutionMode {
            kind: mode.kind,
            arguments: self.arguments(&mode.arguments),
        };
        let modes = entry.modes.iter().map(mode).collect();
        let mut listed = FxHashSet::default();
        let copy = EntryPoint {
            function: self.function(entry.function),
            interface: entry
                .interface
                .iter()
                .map(|&it| self.variable(it))
                .filter(|&it| listed.insert(it))
                .collect(),
            workgroup_size: entry.workgroup_size.map(|size| size.map(|axis| self.value(axis))),
            modes,
            ..entry.clone()
        };
        self.linked().entry_points_mut().push(copy);
    }
}
