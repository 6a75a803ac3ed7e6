//! Layout, explicit IO, robust access and the shaping of accesses.

mod layout;
mod manual;
mod resources;
mod scale;
mod shape;

use tepui_ir::{Module, Op};

fn parse(text: &str) -> Module {
    let module = Module::parse(text).unwrap_or_else(|error| panic!("{error}"));
    module.validate().unwrap_or_else(|error| panic!("{error}"));
    module
}

fn count(module: &Module, is_wanted: impl Fn(Op) -> bool) -> usize {
    module.all_insts().filter(|&inst| is_wanted(module.op(inst))).count()
}
