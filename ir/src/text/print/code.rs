//! Prints functions, regions and constructs.

use super::names::Namespace;
use super::{Printer, bracketed};
use crate::text::spelling::flag_names;
use crate::{Function, Inst, Op, Region, Type, Value, Values};

/// Deeper code is indented no further, or the text would grow with the square of the nesting.
const DEEPEST_INDENT: usize = 40;

/// What is still to be printed. A stack of these takes the place of recursion, as code may nest deeply.
enum PrintTask {
    /// An instruction and those after it.
    From(Inst),
    CaseHead(Region, Values),
    /// `else` or `continuing`.
    LaterHead(&'static str, Region),
    Close,
}

fn push_line(out: &mut String, depth: usize, line: &str) {
    out.extend(std::iter::repeat_n("  ", depth.min(DEEPEST_INDENT)).chain([line, "\n"]));
}

impl Printer<'_> {
    pub(super) fn function(&mut self, function: Function) -> String {
        let module = self.module;
        let data = &module[function];
        self.function_namespace = Namespace::new('%');
        self.label_targets(data.body());

        let parameters = self.definitions(module.parameters(data.body()), &[]);
        let mut out = format!("fn {}({parameters})", self.function_name(function));
        if data.return_type != Type::VOID {
            out += &format!(" -> {}", self.ty(data.return_type));
        }
        let mut attributes = [flag_names(data.hints), self.decorations(&data.decorations)].concat();
        attributes
            .extend(module.debug_function(function).map(|node| format!("debug({})", self.node_name(node))));
        out += &bracketed(&attributes);
        if data.is_imported() {
            return out + "\n";
        }
        out += " {\n";
        for &local in data.locals().iter().filter(|&&local| module.has_variable(local)) {
            self.variables[local] = self.module_namespace.fresh(&module[local].name);
            push_line(&mut out, 1, &self.variable(local));
        }
        self.body(&mut out, data.body());
        out + "}\n"
    }

    fn label_targets(&mut self, body: Region) {
        let module = self.module;
        let mut labels = Namespace::new('^');
        for inst in module.insts_within(body).filter(|&inst| !self.is_yield(inst)).collect::<Vec<_>>() {
            if let Op::Break(target) | Op::Continue(target) = module.op(inst)
                && module.has_inst(target)
                && self.labels[target].is_empty()
            {
                self.labels[target] = labels.fresh(module.op(target).fixed_name());
            }
        }
    }

    /// Whether it leaves the construct directly around it, and that is no loop.
    pub(super) fn is_yield(&self, inst: Inst) -> bool {
        let module = self.module;
        let around = module.construct_of(module.parent(inst));
        around.is_some_and(|around| module.op(inst) == Op::Break(around) && module.op(around) != Op::Loop)
    }

    /// Whether it is a `yield` with no operands or attributes. It is not printed, and the parser adds it again.
    fn is_implied(&self, inst: Inst) -> bool {
        let module = self.module;
        let is_bare = module.operand_count(inst) == 0 && module.flags(inst).is_empty();
        self.is_yield(inst) && is_bare && module.location(inst).is_none() && self.wanted != Some(inst)
    }

    fn body(&mut self, out: &mut String, body: Region) {
        let module = self.module;
        let mut pending = Vec::from_iter(module.first(body).map(|first| (PrintTask::From(first), 1)));
        while let Some((piece, depth)) = pending.pop() {
            match piece {
                PrintTask::From(inst) => {
                    pending.extend(module.next(inst).map(|next| (PrintTask::From(next), depth)));
                    for record in self.debug.records(inst).to_vec() {
                        push_line(out, depth, &self.debug_record(&record));
                    }
                    if module.op(inst).is_construct() {
                        self.construct(out, inst, depth, &mut pending);
                    } else if !self.is_implied(inst) {
                        push_line(out, depth, &self.inst_line(inst));
                    }
                }
                PrintTask::CaseHead(region, arguments) => {
                    push_line(out, depth, &self.case_head(region, &arguments))
                }
                PrintTask::LaterHead(word, region) => {
                    push_line(out, depth, &format!("}} {word}{} {{", self.parameter_list(region, &[])));
                }
                PrintTask::Close => push_line(out, depth, "}"),
            }
        }
    }

    /// Prints an instruction's first line, and pushes tasks for any regions.
    fn construct(
        &mut self,
        out: &mut String,
        inst: Inst,
        depth: usize,
        pending: &mut Vec<(PrintTask, usize)>,
    ) {
        let module = self.module;
        push_line(out, depth, &(self.inst_line(inst) + " {"));
        let first = pending.len();
        if module.op(inst) == Op::Switch {
            let operands = module.operands(inst);
            for (region, range) in module.cases(inst) {
                let arguments = operands.get(range).unwrap_or(&[]).into();
                pending.push((PrintTask::CaseHead(region, arguments), depth + 1));
                pending.extend(module.first(region).map(|first| (PrintTask::From(first), depth + 2)));
                pending.push((PrintTask::Close, depth + 1));
            }
        } else {
            for (index, &region) in module.regions(inst).iter().enumerate() {
                let is_blank = |first| self.is_implied(first) && self.debug.records(first).is_empty();
                if index > 0 && module.first(region).is_some_and(is_blank) {
                    continue;
                }
                if index > 0 {
                    let word = if module.op(inst) == Op::Loop { "continuing" } else { "else" };
                    pending.push((PrintTask::LaterHead(word, region), depth));
                }
                pending.extend(module.first(region).map(|first| (PrintTask::From(first), depth + 1)));
            }
        }
        pending.push((PrintTask::Close, depth));
        pending[first..].reverse();
    }

    fn case_head(&mut self, region: Region, arguments: &[Value]) -> String {
        let case = self.module.case(region);
        let mut labels: Vec<String> = case.values.iter().map(u64::to_string).collect();
        labels.extend(case.default.then(|| "default".into()));
        let word = if case.values.is_empty() { "" } else { "case " };
        format!("{word}{}{} {{", labels.join(", "), self.parameter_list(region, arguments))
    }

    pub(super) fn parameter_list(&mut self, region: Region, arguments: &[Value]) -> String {
        match self.module.parameters(region) {
            [] => String::new(),
            parameters => format!(" ({})", self.definitions(parameters, arguments)),
        }
    }

    /// `%a: u32 = 0, %b: f32`: values with their types, and with their arguments as far as those go.
    fn definitions(&mut self, values: &[Value], arguments: &[Value]) -> String {
        let module = self.module;
        let define = |(index, &value): (usize, &Value)| {
            let (ty, mut decorations) =
                (self.ty(module.type_of(value)), self.decorations(module.decorations(value)));
            if module.producing_op(value).is_none_or(|op| op.is_construct()) {
                decorations.splice(..0, super::op::inst_flags(module.value_flags(value)));
            }
            let argument =
                arguments.get(index).map_or(String::new(), |&given| format!(" = {}", self.value(given)));
            format!("{}: {ty}{}{argument}", self.symbol(value), bracketed(&decorations))
        };
        values.iter().enumerate().map(define).collect::<Vec<_>>().join(", ")
    }

    /// An instruction, without its regions.
    pub(super) fn inst_line(&mut self, inst: Inst) -> String {
        let mut line = self.definitions(self.module.results(inst), &[]);
        line += if line.is_empty() { "" } else { " = " };
        if !self.labels[inst].is_empty() {
            line += &format!("{}: ", self.labels[inst]);
        }
        line += &self.operation(inst);
        if self.wanted == Some(inst) {
            self.quoted.clone_from(&line);
        }
        line
    }
}
