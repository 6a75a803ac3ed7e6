//! Texture lowerings, run before and after on random images and coordinates.

mod formats;
mod on_driver;
mod operations;
mod refusals;
mod scene;
mod split;

use tepui_ir::{Image, Inst, Module, Op};
use tepui_testing::{compile_glsl, read_spirv};

fn glsl(stage: &str, source: &str) -> Module {
    read_spirv(&compile_glsl(stage, source))
}

fn image_ops(module: &Module) -> impl Iterator<Item = (Inst, Image)> {
    module
        .all_insts()
        .filter_map(|inst| if let Op::Image(image) = module.op(inst) { Some((inst, image)) } else { None })
}
