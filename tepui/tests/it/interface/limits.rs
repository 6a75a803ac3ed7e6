//! The deepest code and the deepest types, on the 2 MiB stack that a test has.

use tepui::Module;
use tepui::ir::limits::TYPE_DEPTH;
use tepui::lower::{link_stages, locals_to_selects};

use super::{assert_keeps, run_passes};

#[test]
fn the_deepest_nesting_is_lowered_and_run() {
    let ty = (1..TYPE_DEPTH).fold("f32".to_string(), |inner, _| format!("array<{inner}, 1>"));
    let chain = |name: &str| -> String {
        let step = |depth| format!("%{name}{depth} = deref.array %{name}{}, %zero\n", depth - 1);
        format!("%{name}0 = deref.var @{name}\n{}", (1..TYPE_DEPTH).map(step).collect::<String>())
    };
    let stage = |stage| {
        let (opens, closes, last) = ("if true {\n".repeat(1023), "}\n".repeat(1023), TYPE_DEPTH - 1);
        let chains = ["in", "local", "out"].map(chain).concat();
        let text = format!(
            r#"tepui 1
            var @in: input {ty} [location(0)]
            var @out: output {ty} [location(0)]
            entry {stage} "main" @main
            fn @main() {{
              var @local: {ty}
              %zero = isub 1, 1
              {opens} {chains}
              copy %local0, %in0
              copy %out{last}, %local{last}
              copy %local{last}, %in{last}
              {closes}
              return
            }}"#
        );
        Module::parse(&text).unwrap()
    };
    let [mut vertex, mut fragment] = ["vertex", "fragment"].map(stage);
    assert!(!link_stages(&mut vertex, &mut fragment).unwrap().changed());
    assert_keeps(&mut vertex, |module| {
        Ok(locals_to_selects(module, 4)? | run_passes(module, &["lower-stage-io"])?)
    });
    assert_keeps(&mut fragment, |module| run_passes(module, &["locals-to-scratch"]));
}
