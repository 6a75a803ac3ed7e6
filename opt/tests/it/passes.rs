//! The passes by name.

use tepui_ir::{Error, Module, Progress};
use tepui_opt::*;

type Pass = fn(&mut Module, &Options) -> Result<Progress, Error>;

pub(crate) const PASSES: &[(&str, Pass)] = &[
    ("optimize", optimize),
    ("inline-functions", inline_functions),
    ("remove-dead-functions", |module, _| remove_dead_functions(module)),
    ("privates-to-locals", |module, _| privates_to_locals(module)),
    ("split-variables", |module, _| split_variables(module)),
    ("variables-to-ssa", |module, _| variables_to_ssa(module)),
    ("remove-dead-variables", remove_dead_variables),
    ("simplify-derefs", |module, _| simplify_derefs(module)),
    ("rematerialize-derefs", |module, _| rematerialize_derefs(module)),
    ("repair-deref-modes", |module, _| repair_deref_modes(module)),
    ("optimize-memory", |module, _| optimize_memory(module)),
    ("fold-constants", |module, _| fold_constants(module)),
    ("simplify-algebra", |module, _| simplify_algebra(module)),
    ("simplify-composites", |module, _| simplify_composites(module)),
    ("number-values", |module, _| number_values(module)),
    ("gather-offsets", |module, _| gather_offsets(module)),
    ("remove-dead-code", |module, _| remove_dead_code(module)),
    ("simplify-control-flow", |module, _| simplify_control_flow(module)),
    ("ifs-to-selects", |module, _| ifs_to_selects(module)),
    ("hoist-invariants", |module, _| hoist_invariants(module)),
    ("unroll-loops", unroll_loops),
    ("trim-capabilities", |module, _| trim_capabilities(module)),
];

/// Runs a pass with arguments such as `unroll-growth=10`, or `specialize` with `ID=VALUE`s.
pub(crate) fn apply(name: &str, arguments: &[&str], module: &mut Module) -> Result<Progress, Error> {
    let arguments = arguments.iter().map(|argument| argument.split_once('=').unwrap_or((argument, "")));
    if name == "specialize" {
        let values = arguments.map(|(id, value)| Ok((id.parse().unwrap(), value.parse()?)));
        return specialize(module, &values.collect::<Result<Vec<_>, Error>>()?);
    }
    let mut options = Options::default();
    for (key, value) in arguments {
        match key {
            "inline-growth" => options.inline_growth = value.parse().unwrap(),
            "unroll-growth" => options.unroll_growth = value.parse().unwrap(),
            "remove-unused-interface" => options.remove_unused_interface = true,
            _ => panic!("no such argument: {key}"),
        }
    }
    let (_, pass) = PASSES.iter().find(|(other, _)| *other == name).expect("no such pass");
    pass(module, &options)
}
