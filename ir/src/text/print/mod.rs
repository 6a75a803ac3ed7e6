//! Prints a module.
//!
//! Structs, aggregate constants and intrinsics are declared when they are first needed, so the text depends
//! on what the module uses and not on the order in which it was built. The printer also takes invalid
//! modules, since it shows what the validator rejects.

mod code;
mod debug;
mod declarations;
mod dot;
mod names;
mod op;
mod types;

use std::collections::VecDeque;
use std::fmt;

use crate::{Error, Function, Inst, Intrinsic, Module, SideTable, Type, Value, Variable};
use names::Namespace;

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printer::new(self)
            .print()
            .iter()
            .filter(|part| !part.is_empty())
            .enumerate()
            .try_for_each(|(index, part)| write!(f, "{}{part}", if index == 0 { "" } else { "\n" }))
    }
}

impl Module {
    /// Gives an error that has no place yet this instruction as its place, quoted as the text form has it.
    #[cold]
    pub fn error_at(&self, inst: Inst, error: Error) -> Error {
        if error.place().is_some() {
            return error;
        }
        let mut printer = Printer::new(self);
        printer.wanted = Some(inst);
        printer.print();
        let function = self.function_of(self.parent(inst));
        let scope = function.map_or("the module".into(), |function| printer.function_name(function));
        let source = self
            .location(inst)
            .map_or(String::new(), |location| format!(" ({})", self.describe_location(location)));
        error.at_inst(inst, format!("in {scope}, at `{}`{source}", printer.quoted))
    }
}

struct Printer<'m> {
    module: &'m Module,
    debug: crate::DebugView<'m>,
    /// Structs, constants, module-level instructions, variables and intrinsics, each before its first use.
    declarations: String,
    /// Structs that a pointer has named, and that may still lack their declaration.
    promised: VecDeque<Type>,
    declared: SideTable<Type, bool>,
    type_texts: SideTable<Type, String>,
    struct_names: SideTable<Type, String>,
    values: SideTable<Value, String>,
    variables: SideTable<Variable, String>,
    functions: SideTable<Function, String>,
    intrinsics: SideTable<Intrinsic, String>,
    labels: SideTable<Inst, String>,
    type_namespace: Namespace,
    module_namespace: Namespace,
    intrinsic_namespace: Namespace,
    function_namespace: Namespace,
    /// The instruction that an error is about, and its line once that has been printed.
    wanted: Option<Inst>,
    quoted: String,
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module) -> Self {
        Self {
            module,
            debug: crate::DebugView::new(module),
            declarations: String::new(),
            promised: VecDeque::new(),
            declared: SideTable::new(),
            type_texts: SideTable::new(),
            struct_names: SideTable::new(),
            values: SideTable::new(),
            variables: SideTable::new(),
            functions: SideTable::new(),
            intrinsics: SideTable::new(),
            labels: SideTable::new(),
            type_namespace: Namespace::new('$'),
            module_namespace: Namespace::new('@'),
            intrinsic_namespace: Namespace::new('#'),
            function_namespace: Namespace::new('%'),
            wanted: None,
            quoted: String::new(),
        }
    }

    /// The parts of the text, which blank lines separate.
    fn print(&mut self) -> Vec<String> {
        let module = self.module;
        for function in module.functions() {
            self.functions[function] = self.module_namespace.fresh(&module[function].name);
        }
        for (variable, data) in module.variables() {
            self.variables[variable] = self.module_namespace.fresh(&data.name);
        }
        for inst in module.insts(module.globals()) {
            let line = self.inst_line(inst);
            self.declare(&line);
        }
        for (variable, _) in module.variables() {
            let line = self.variable(variable);
            self.declare(&line);
        }
        for (name, target) in module.types().aliases() {
            let target = self.ty(target);
            let name = self.type_namespace.fresh(name);
            self.declare(&format!("alias {name} = {target}"));
        }
        let debug_nodes = self.debug_nodes();
        let entry_points = module.entry_points().iter().map(|entry| self.entry_point(entry) + "\n").collect();
        let functions: Vec<String> =
            module.functions().into_iter().map(|function| self.function(function)).collect();
        while let Some(ty) = self.promised.pop_front() {
            self.declare_struct(ty);
        }
        [self.header(), std::mem::take(&mut self.declarations), debug_nodes, entry_points]
            .into_iter()
            .chain(functions)
            .collect()
    }

    fn declare(&mut self, line: &str) {
        self.declarations.extend([line, "\n"]);
    }

    fn function_name(&self, function: Function) -> String {
        or_removed(&self.functions[function])
    }

    fn variable_name(&self, variable: Variable) -> String {
        or_removed(&self.variables[variable])
    }
}

fn or_removed(name: &str) -> String {
    if name.is_empty() { "<removed>" } else { name }.into()
}

/// ` [a, b]`, or nothing for an empty list.
fn bracketed(attributes: &[String]) -> String {
    if attributes.is_empty() { String::new() } else { format!(" [{}]", attributes.join(", ")) }
}

/// `name(a, b)`, or just the name if there is no argument.
fn applied(name: impl fmt::Display, arguments: &[String]) -> String {
    if arguments.is_empty() { name.to_string() } else { format!("{name}({})", arguments.join(", ")) }
}
