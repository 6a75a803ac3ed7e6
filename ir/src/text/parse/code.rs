//! Parses functions, regions and instructions. Open constructs are held on a stack, so deep nesting cannot overflow
//! the call stack.

use super::{Parser, Result, ScopeStart, SymbolValue};
use crate::builder::result_types;
use crate::{Case, Cursor, Decoration, Flags, Function, Inst, Op, Region, Type, Value, Values, limits};

/// A value that is about to be defined: `%name: type [decorations]`.
pub(super) struct PendingValue {
    token: usize,
    ty: Option<Type>,
    flags: Flags,
    decorations: Vec<Decoration>,
}

/// A function whose body is still to be read.
pub(super) struct PendingFunction {
    pub(super) function: Function,
    parameters: Vec<PendingValue>,
    body_token: usize,
}

/// A region whose `}` is still to come.
#[derive(Clone, Copy)]
struct OpenRegion {
    region: Region,
    scope: ScopeStart,
}

/// A construct whose regions are being read. Its results are defined after them.
struct OpenConstruct {
    inst: Inst,
    results: Vec<PendingValue>,
    label_scope: ScopeStart,
    around: OpenRegion,
}

impl Parser<'_> {
    pub(super) fn function_header(&mut self) -> Result<PendingFunction> {
        let function = self.function_symbol()?;
        self.expect("(")?;
        let parameters = self.list(")", Self::definition)?;
        let body = self.module[function].body();
        for parameter in &parameters {
            self.add_parameter(body, parameter, None)?;
        }
        let mut data = self.module[function].clone();
        data.return_type = if self.eat("->") { self.ty()? } else { Type::VOID };
        let mut debug = None;
        self.attributes(|p| {
            let is_known = p.flag(&mut data.hints) || p.keyed("debug", &mut debug, Self::debug_node)?;
            if is_known { Ok(()) } else { p.decoration(&mut data.decorations) }
        })?;
        debug.into_iter().for_each(|node| self.module.set_debug_function(function, node));
        self.module[function] = data;
        if self.module[function].is_imported() && self.ahead(0) == "{" {
            return Err(self.error_at(self.at, "an imported function has no body"));
        }
        Ok(PendingFunction { function, parameters, body_token: self.at })
    }

    pub(super) fn function_body(&mut self, header: PendingFunction) -> Result<()> {
        (self.at, self.function) = (header.body_token, Some(header.function));
        if self.module[header.function].is_imported() {
            return self.imported_function(header);
        }
        let mut current = self.open_region(self.module[header.function].body(), header.parameters)?;
        let mut open = Vec::new();
        loop {
            let construct = if self.eat("}") {
                self.close_scope(current.scope);
                self.imply_exit(current.region);
                let Some(construct) = open.pop() else { return Ok(()) };
                construct
            } else {
                let Some(construct) = self.statement(current)? else { continue };
                construct
            };
            let Some((region, parameters)) = self.next_region(construct.inst)? else {
                self.close_scope(construct.label_scope);
                self.bind_results(construct.inst, construct.results)?;
                current = construct.around;
                continue;
            };
            open.push(construct);
            if open.len() > limits::CONSTRUCT_DEPTH {
                let message = format!("constructs nest more than {} deep", limits::CONSTRUCT_DEPTH);
                return Err(self.error_at(self.at, message));
            }
            current = self.open_region(region, parameters)?;
        }
    }

    /// Names the parameters of a function that has no body.
    fn imported_function(&mut self, header: PendingFunction) -> Result<()> {
        let scope = self.open_scope();
        let parameters = Values::from(self.module.parameters(self.module[header.function].body()));
        self.bind(header.parameters, &parameters)?;
        self.close_scope(scope);
        self.module.make_stand_in(header.function);
        Ok(())
    }

    fn definition(&mut self) -> Result<PendingValue> {
        let token = self.symbol("%@", "a value's name, such as `%name`")?;
        let ty = if self.eat(":") { Some(self.ty()?) } else { None };
        let (mut flags, mut decorations) = (Flags::empty(), Vec::new());
        self.attributes(|p| if p.inst_flag(&mut flags)? { Ok(()) } else { p.decoration(&mut decorations) })?;
        Ok(PendingValue { token, ty, flags, decorations })
    }

    fn add_parameter(
        &mut self,
        region: Region,
        parameter: &PendingValue,
        argument: Option<Value>,
    ) -> Result<()> {
        let ty = parameter.ty.or(argument.map(|argument| self.module.type_of(argument)));
        let ty = ty.ok_or_else(|| self.error_at(parameter.token, "this parameter needs a type"))?;
        self.module.add_parameter(region, ty);
        Ok(())
    }

    /// `(%a: u32 = 0, ...)`, if it is there. The arguments become operands of the construct.
    fn parameters(
        &mut self,
        construct: Inst,
        region: Region,
        with_arguments: bool,
    ) -> Result<Vec<PendingValue>> {
        self.optional_list(|p| {
            let parameter = p.definition()?;
            let argument = with_arguments.then(|| p.expect("=").and_then(|()| p.operand())).transpose()?;
            argument.inspect(|&argument| p.module.push_operand(construct, argument));
            p.add_parameter(region, &parameter, argument).map(|()| parameter)
        })
    }

    fn bind(&mut self, definitions: Vec<PendingValue>, values: &[Value]) -> Result<()> {
        for (definition, &value) in definitions.into_iter().zip(values) {
            self.module.set_name(value, self.name_at(definition.token));
            if definition.decorations.len() > limits::VALUE_DECORATIONS {
                let message = format!("a value has more than {} decorations", limits::VALUE_DECORATIONS);
                return Err(self.error_at(definition.token, message));
            }
            self.module.set_value_flags(value, self.module.value_flags(value) | definition.flags);
            definition.decorations.into_iter().for_each(|decoration| self.module.decorate(value, decoration));
            self.define(definition.token, SymbolValue::Value(value))?;
        }
        Ok(())
    }

    fn open_region(&mut self, region: Region, parameters: Vec<PendingValue>) -> Result<OpenRegion> {
        self.expect("{")?;
        let scope = self.open_scope();
        self.bind(parameters, &Values::from(self.module.parameters(region)))?;
        Ok(OpenRegion { region, scope })
    }

    /// Adds the exit that the text may leave out at the end of a region, such as a `yield` or a `return` with no value.
    fn imply_exit(&mut self, region: Region) {
        let module = &mut self.module;
        if module.last(region).is_some_and(|last| module.is_exit(last)) {
            return;
        }
        let op = match module.construct_of(region) {
            None => Op::Return,
            Some(construct) if module.op(construct) != Op::Loop => Op::Break(construct),
            Some(construct) if module.regions(construct)[0] == region => Op::Continue(construct),
            Some(_) => Op::Repeat,
        };
        let exit = module.insert(Cursor::End(region), op, &[], &[]);
        self.offsets[exit] = self.tokens[self.at - 1].offset;
    }

    fn local(&mut self) -> Result<()> {
        let token = self.symbol("@%", "a name such as `@name`")?;
        let function = self.function.expect("regions are read only inside functions");
        let variable = self.module.add_local(function, self.name_at(token), Type::VOID);
        self.variable_declaration(variable)?;
        self.define(token, SymbolValue::Variable(variable))
    }

    /// Reads a local or an instruction. A construct is read up to its first region, and returned.
    fn statement(&mut self, around: OpenRegion) -> Result<Option<OpenConstruct>> {
        if self.eat("var") {
            return self.local().map(|()| None);
        }
        if self.debug_record(around.region)? {
            return Ok(None);
        }
        let (inst, results, label) = self.inst_head(around.region)?;
        if !self.module.op(inst).is_construct() {
            return self.bind_results(inst, results).map(|()| None);
        }
        let label_scope = self.open_scope();
        label.map_or(Ok(()), |token| self.define(token, SymbolValue::Label(inst)))?;
        Ok(Some(OpenConstruct { inst, results, label_scope, around }))
    }

    pub(super) fn module_level_inst(&mut self) -> Result<()> {
        let (inst, results, _) = self.inst_head(self.module.globals())?;
        self.bind_results(inst, results)
    }

    /// Inserts an instruction, and gives it with its results' definitions and the token of its label.
    fn inst_head(&mut self, region: Region) -> Result<(Inst, Vec<PendingValue>, Option<usize>)> {
        let start = self.at;
        let results = if self.at_symbol("%@") { self.list("=", Self::definition)? } else { Vec::new() };
        let label = self.at_symbol("^").then_some(self.at);
        if label.is_some() {
            self.at += 1;
            self.expect(":")?;
        }
        let op_token = self.at;
        let operation = self.operation(region)?;
        let (op, operands) = (operation.op, &operation.operands);
        if op.is_construct() && self.function.is_none() {
            return Err(self.error_at(op_token, "a construct must be in a function"));
        }
        if let (Some(token), false) = (label, op.is_construct()) {
            return Err(self.error_at(token, "only a construct takes a label"));
        }
        let stated: Option<Vec<Type>> = results.iter().map(|result| result.ty).collect();
        let is_untyped = stated.is_none();
        let types = match stated {
            Some(types) if !types.is_empty() || op.is_construct() => types,
            None if op.is_construct() => Vec::new(),
            // Results that are not named are still there, as when an atomic's is ignored.
            stated => result_types(&mut self.module, op, operands)
                .map(|types| types.to_vec())
                .or(stated)
                .ok_or_else(|| {
                    self.error_at(
                        start,
                        "the result's type does not follow from these operands; write `%name: type`",
                    )
                })?,
        };
        let inst = self.module.insert(Cursor::End(region), op, operands, &types);
        self.offsets[inst] = self.tokens[start].offset;
        self.untyped_results[inst] = is_untyped;
        operation.annotate(&mut self.module, inst);
        self.type_results_from(inst);
        Ok((inst, results, label))
    }

    fn type_results_from(&mut self, exit: Inst) {
        let module = &mut self.module;
        if let Some((target, carried)) = module.exit_target(exit).zip(module.result_operands(exit))
            && self.untyped_results.take(target)
        {
            for index in carried {
                module.add_result(target, module.type_of(module.operand(exit, index)));
            }
        }
    }

    fn bind_results(&mut self, inst: Inst, definitions: Vec<PendingValue>) -> Result<()> {
        let results = Values::from(self.module.results(inst));
        if let Some(first) = definitions.first().filter(|_| definitions.len() != results.len()) {
            return Err(self.error_at(
                first.token,
                format!("it gives {} results, not {}", results.len(), definitions.len()),
            ));
        }
        self.bind(definitions, &results)
    }

    /// Reads what comes before the `{` of a construct's next region. `None` if it has no more.
    fn next_region(&mut self, construct: Inst) -> Result<Option<(Region, Vec<PendingValue>)>> {
        let op = self.module.op(construct);
        match (op, self.module.regions(construct)) {
            (Op::Switch, cases) => {
                if cases.is_empty() {
                    self.expect("{")?;
                }
                if self.eat("}") { Ok(None) } else { self.case_head(construct).map(Some) }
            }
            (_, []) => {
                let first = self.module.add_region(construct);
                let parameters = if op == Op::Loop { self.loop_head(construct, first)? } else { Vec::new() };
                Ok(Some((first, parameters)))
            }
            (Op::If | Op::Loop, &[first]) => {
                let second = self.module.add_region(construct);
                if self.eat(if op == Op::Loop { "continuing" } else { "else" }) {
                    return Ok(Some((second, self.parameters(construct, second, false)?)));
                }
                self.imply_region(first, second);
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    /// A missing `else` does nothing, and a missing continuing region hands its parameters to the body.
    fn imply_region(&mut self, first: Region, second: Region) {
        self.imply_exit(second);
        let Some(exit) = self.module.last(second) else { return };
        for &parameter in &Values::from(self.module.parameters(first)) {
            let passed = self.module.add_parameter(second, self.module.type_of(parameter));
            self.module.push_operand(exit, passed);
        }
    }

    fn loop_head(&mut self, construct: Inst, body: Region) -> Result<Vec<PendingValue>> {
        let parameters = self.parameters(construct, body, true)?;
        let mut operation = super::op::ParsedInst::new(Op::Loop);
        self.op_attributes(&mut operation)?;
        operation.annotate(&mut self.module, construct);
        Ok(parameters)
    }

    fn case_head(&mut self, switch: Inst) -> Result<(Region, Vec<PendingValue>)> {
        let selector =
            self.module.operands(switch).first().map_or(Type::U32, |&value| self.module.type_of(value));
        if self.ahead(0) != "default" && !self.eat("case") {
            return Err(self.expected("`case`, `default` or `}`"));
        }
        let mut case = Case::default();
        loop {
            if self.eat("default") {
                case.default = true;
            } else {
                case.values.push(self.case_value(selector)?);
            }
            if !self.eat(",") {
                break;
            }
        }
        let region = self.module.add_region(switch);
        self.module.set_case(region, case);
        Ok((region, self.parameters(switch, region, true)?))
    }
}
