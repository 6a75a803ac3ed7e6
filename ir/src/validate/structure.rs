//! The rules on the tree of regions: where each value is visible, and what each exit may name and must carry.
//!
//! One walk visits the code in program order. A value becomes visible at its definition and stops being so at the end
//! of its region, which is all that dominance means in structured code. Each exit must name an enclosing construct, and
//! carry values of the types that its destination expects.

use rustc_hash::FxHashSet;

use super::declarations::TypeChecker;
use super::instruction::{self, check_value_type, may_cross_exits};
use crate::{Error, Function, Inst, Mode, Module, Op, Region, SideTable, Type, Value, Variable, limits};

pub(super) fn check_code(module: &Module, types: &mut TypeChecker) -> Result<(), Error> {
    let mut checker = CodeChecker {
        module,
        types,
        function: None,
        visible: SideTable::with_capacity(module.value_count()),
        wildcards: SideTable::new(),
        inside: SideTable::new(),
        local_of: SideTable::new(),
        depth: 0,
        continuing: None,
    };
    for inst in module.insts(module.globals()) {
        checker.inst(inst).map_err(|error| module.error_at(inst, error))?;
        checker.show(module.results(inst), true);
    }
    for function in module.functions() {
        checker
            .function(function)
            .map_err(|error| error.at(format!("in function {:?}", module[function].name)))?;
    }
    Ok(())
}

struct CodeChecker<'a> {
    module: &'a Module,
    types: &'a mut TypeChecker,
    function: Option<Function>,
    visible: SideTable<Value, bool>,
    /// How many wildcards lie on the chain to each pointer.
    wildcards: SideTable<Value, u32>,
    /// For each enclosing construct, its depth and which of its regions is being checked.
    inside: SideTable<Inst, Option<(usize, usize)>>,
    local_of: SideTable<Variable, Option<Function>>,
    depth: usize,
    /// The depth of the innermost loop whose continuing region is being checked.
    continuing: Option<usize>,
}

impl CodeChecker<'_> {
    fn function(&mut self, function: Function) -> Result<(), Error> {
        let data = &self.module[function];
        self.function = Some(function);
        for &local in data.locals() {
            let is_local = self.module.has_variable(local) && self.module[local].mode == Mode::Function;
            ensure!(
                is_local && self.local_of[local].replace(function).is_none(),
                "a local belongs to one function"
            );
        }
        self.types.check(self.module, data.return_type)?;
        if data.return_type != Type::VOID {
            check_value_type(self.module.types(), data.return_type)?;
        }
        for &parameter in self.module.parameters(data.body()) {
            self.definition(parameter)?;
        }
        self.region(data.body())
    }

    fn show(&mut self, values: &[Value], visible: bool) {
        values.iter().for_each(|&value| self.visible[value] = visible);
    }

    fn region(&mut self, region: Region) -> Result<(), Error> {
        let module = self.module;
        ensure!(module.last(region).is_some(), "a region must end in an exit, and this one is empty");
        self.show(module.parameters(region), true);
        for inst in module.insts(region) {
            self.inst(inst)
                .and_then(|()| self.regions_of(inst))
                .map_err(|error| module.error_at(inst, error))?;
            self.show(module.results(inst), true);
        }
        self.show(module.parameters(region), false);
        module.insts(region).for_each(|inst| self.show(module.results(inst), false));
        Ok(())
    }

    fn regions_of(&mut self, construct: Inst) -> Result<(), Error> {
        let outer_continuing = self.continuing;
        self.depth += 1;
        for index in 0..self.module.regions(construct).len() {
            let region = self.enter(construct, index);
            self.region(region)?;
            self.inside[construct] = None;
        }
        self.depth -= 1;
        self.continuing = outer_continuing;
        Ok(())
    }

    fn enter(&mut self, construct: Inst, index: usize) -> Region {
        self.inside[construct] = Some((self.depth, index));
        if self.module.op(construct) == Op::Loop && index == 1 {
            self.continuing = Some(self.depth);
        }
        self.module.regions(construct)[index]
    }

    fn definition(&mut self, value: Value) -> Result<(), Error> {
        self.types.check(self.module, self.module.type_of(value))?;
        check_value_type(self.module.types(), self.module.type_of(value))
    }

    #[inline(never)]
    fn inst(&mut self, inst: Inst) -> Result<(), Error> {
        let module = self.module;
        let (op, operands) = (module.op(inst), module.operands(inst));
        for (index, &operand) in operands.iter().enumerate() {
            ensure!(module.has_value(operand), "the definition of operand {index} has been removed");
            if module.constant(operand).is_some() {
                self.types.check_constant(module, operand)?;
            } else {
                ensure!(
                    self.visible[operand],
                    "operand {index} is not defined before it in an enclosing region"
                );
            }
        }
        for &result in module.results(inst) {
            self.types.check(module, module.type_of(result))?;
        }
        instruction::check(module, inst)?;
        self.wildcards(inst, op, &operands)?;
        match op {
            Op::DerefVar(variable) if module[variable].mode == Mode::Function => {
                ensure!(self.local_of[variable] == self.function, "the variable is another function's local");
            }
            Op::Intrinsic(intrinsic) => self.types.check_arguments(module, &module[intrinsic].arguments)?,
            _ => {}
        }
        if self.function.is_some() {
            ensure!(module.is_exit(inst) == module.next(inst).is_none(), "a region has one exit, at its end");
        }
        if module.is_exit(inst) {
            self.exit(inst, op, &operands)?;
        }
        self.construct(inst, op, &operands)
    }

    fn wildcards(&mut self, inst: Inst, op: Op, operands: &[Value]) -> Result<(), Error> {
        if op.is_deref_step() {
            let count = self.wildcards[operands[0]] + u32::from(op == Op::DerefWildcard);
            if count != 0 {
                self.wildcards[self.module.result(inst)] = count;
            }
        } else if let (Op::Copy(..), &[target, source]) = (op, operands) {
            let lengths = |pointer| {
                let path = crate::analysis::DerefPath::new(self.module, pointer);
                let wildcards =
                    path.steps().iter().filter(|&&step| self.module.op(step) == Op::DerefWildcard);
                let arrays =
                    wildcards.filter_map(|&step| self.module.pointer_of(self.module.operand(step, 0)));
                arrays.map(|array| self.module.types().length(array.pointee)).collect::<Vec<_>>()
            };
            ensure!(
                self.wildcards[target] + self.wildcards[source] == 0 || lengths(target) == lengths(source),
                "a copy's wildcards must pair up, with equal lengths"
            );
        } else {
            ensure!(
                operands.iter().all(|&operand| self.wildcards[operand] == 0),
                "only a copy takes a wildcard"
            );
        }
        Ok(())
    }

    fn construct(&mut self, inst: Inst, op: Op, operands: &[Value]) -> Result<(), Error> {
        let module = self.module;
        let regions = module.regions(inst);
        let expected = match op {
            Op::If | Op::Loop => 2,
            Op::Block => 1,
            Op::Switch => regions.len(),
            _ => 0,
        };
        ensure!(regions.len() == expected, "it must have {expected} regions");
        if !op.is_construct() {
            return Ok(());
        }
        ensure!(
            self.depth < limits::CONSTRUCT_DEPTH,
            "constructs nest more than {} deep",
            limits::CONSTRUCT_DEPTH
        );
        let parameters: Vec<Value> =
            regions.iter().flat_map(|&region| module.parameters(region)).copied().collect();
        for &value in parameters.iter().chain(module.results(inst)) {
            self.definition(value)?;
            ensure!(may_cross_exits(module.types(), module.type_of(value)), "a handle cannot cross an exit");
        }
        match op {
            Op::Loop => {
                let ends = module.last(regions[1]).map(|exit| module.op(exit));
                ensure!(
                    matches!(ends, Some(Op::Repeat | Op::BreakIf(_))),
                    "a continuing region ends by repeating"
                );
                self.carries(operands, module.parameters(regions[0]), "the body's parameters")
            }
            Op::Switch => {
                self.cases(regions, module.types().bits(module.type_of(operands[0])))?;
                self.carries(&operands[1..], &parameters, "the cases' parameters")
            }
            _ => self.carries(&[], &parameters, "its regions' parameters"),
        }
    }

    fn cases(&self, regions: &[Region], bits: u32) -> Result<(), Error> {
        let cases = || regions.iter().map(|&region| self.module.case(region));
        ensure!(cases().filter(|case| case.default).count() == 1, "a switch has exactly one default case");
        ensure!(cases().all(|case| case.default || !case.values.is_empty()), "a case needs a value");
        let mut seen = FxHashSet::default();
        for &value in cases().flat_map(|case| &case.values) {
            ensure!(value.checked_shr(bits).unwrap_or(0) == 0, "case {value} does not fit the selector");
            ensure!(seen.insert(value), "case {value} appears twice");
        }
        Ok(())
    }

    fn exit(&self, exit: Inst, op: Op, operands: &[Value]) -> Result<(), Error> {
        let module = self.module;
        let target = module.exit_target(exit);
        let place = target.and_then(|target| self.inside[target]);
        let (depth, index) = place.unwrap_or_default();
        let ends_iteration = matches!(op, Op::Repeat | Op::BreakIf(_));
        let stays_inside = self.continuing.is_none_or(|continuing| depth > continuing);
        ensure!(
            stays_inside || ends_iteration || op == Op::Unreachable,
            "a continuing region leaves only at its end"
        );

        let target = target.filter(|_| place.is_some());
        match (op, target.map(|target| (target, module.op(target), module.regions(target)))) {
            (Op::Break(_), Some((target, ..))) => {
                self.carries(operands, module.results(target), "the results")
            }
            (Op::Continue(_), Some((_, Op::Loop, regions))) => {
                self.carries(operands, module.parameters(regions[1]), "the continuing region's parameters")
            }
            (Op::Fallthrough, Some((_, Op::Switch, regions))) if index + 1 < regions.len() => {
                self.carries(operands, module.parameters(regions[index + 1]), "the next case's parameters")
            }
            (Op::Repeat, Some((_, Op::Loop, regions))) if index == 1 => {
                self.carries(operands, module.parameters(regions[0]), "the body's parameters")
            }
            (Op::BreakIf(_), Some((target, Op::Loop, regions))) if index == 1 => {
                let both = [module.parameters(regions[0]), module.results(target)].concat();
                self.carries(&operands[1..], &both, "the body's parameters and then the results")
            }
            (Op::Break(_), _) => Err(Error::invalid("`break` must name an enclosing construct")),
            (Op::Continue(_), _) => Err(Error::invalid("`continue` must name an enclosing loop")),
            (Op::Fallthrough, _) => Err(Error::invalid("`fallthrough` must end a case that has a next one")),
            (Op::Repeat | Op::BreakIf(_), _) => Err(Error::invalid("this exit must end a continuing region")),
            (Op::Return, _) => {
                let returned = self.function.map(|function| module[function].return_type);
                let fits = instruction::have_types(
                    module,
                    operands,
                    returned.filter(|&ty| ty != Type::VOID).as_slice(),
                );
                ensure!(fits, "`return` must give the function's return type");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn carries(&self, given: &[Value], wanted: &[Value], what: &str) -> Result<(), Error> {
        let module = self.module;
        ensure!(
            given.len() == wanted.len(),
            "it carries {} values for {what}, not {}",
            given.len(),
            wanted.len()
        );
        for (index, (&given, &wanted)) in given.iter().zip(wanted).enumerate() {
            let [given, wanted] = [given, wanted].map(|value| module.type_of(value));
            let show = |ty| module.types().display(ty);
            ensure!(given == wanted, "value {index} for {what} is {}, not {}", show(given), show(wanted));
        }
        Ok(())
    }
}
