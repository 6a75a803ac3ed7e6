//! Joins modules into one, and links the stages of a graphics pipeline.

use std::collections::HashSet;
use std::ffi::c_char;

use tepui::LinkOutput;

use crate::context::{TepuiContext, call};
use crate::module::TepuiModule;
use crate::options::TepuiOptions;
use crate::pointers::{OutParameter, array, exclusive, shared, text};
use crate::status::{Failure, TepuiStatus, enumerator};

/// One of the modules that `tepui_link_modules` joins.
#[repr(C)]
#[derive(Debug)]
pub struct TepuiLinkInput {
    /// What errors call it, such as the name of its file.
    pub name: *const c_char,
    /// The module.
    pub module: *const TepuiModule,
}

/// What `tepui_link_modules` makes.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TepuiLinkKind {
    /// A whole program. Every import must have an export, and no export is kept.
    Program = 0,
    /// A library. Every import must have an export, and the exports are kept.
    Library = 1,
    /// A library in which the imports that have no export stay open.
    Partial = 2,
}

/// Joins modules into a new one of a `TepuiLinkKind`, matching imports with exports. The inputs stay as they are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_link_modules(
    context: *mut TepuiContext,
    inputs: *const TepuiLinkInput,
    input_count: usize,
    kind: u32,
    linked: *mut *mut TepuiModule,
) -> TepuiStatus {
    use TepuiLinkKind::*;
    // SAFETY: The crate's contract.
    unsafe {
        let linked = OutParameter::clear(linked, "linked");
        call(context, |_| {
            let linked = linked?;
            let kind = match enumerator(kind, "kind", &[Program, Library, Partial], |it| it as u32)? {
                Program => LinkOutput::Program,
                Library => LinkOutput::Library,
                Partial => LinkOutput::Partial,
            };
            let mut named = Vec::new();
            for (index, input) in array(inputs, input_count, "inputs")?.iter().enumerate() {
                let name = text(input.name, format_args!("inputs[{index}].name"))?;
                named.push((name, shared(input.module, format_args!("inputs[{index}].module"))?.get()?));
            }
            if named.is_empty() {
                return Err(TepuiStatus::InvalidArgument.because("`inputs` is empty"));
            }
            linked.give(TepuiModule::new(tepui::link_modules(&named, kind).map_err(refused)?));
            Ok(())
        })
    }
}

/// Optimizes all the stages of one graphics pipeline together, in place. They then fit only one another.
///
/// Each has one entry point, and they may come in any order. Of the options, only the optimizer's settings count.
/// If the stages are refused, they can only be destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_link_stages(
    context: *mut TepuiContext,
    options: *const TepuiOptions,
    stages: *const *mut TepuiModule,
    stage_count: usize,
) -> TepuiStatus {
    // SAFETY: The crate's contract. A module that is listed twice is refused before it is borrowed again.
    unsafe {
        call(context, |_| {
            let optimizer = &shared(options, "options")?.pipeline.options().optimizer;
            let (mut handles, mut seen) = (Vec::new(), HashSet::new());
            for (index, &stage) in array(stages, stage_count, "stages")?.iter().enumerate() {
                if !seen.insert(stage) {
                    let cause = format!("`stages[{index}]` is the same module as an earlier one");
                    return Err(TepuiStatus::InvalidArgument.because(cause));
                }
                handles.push(exclusive(stage, format_args!("stages[{index}]"))?);
            }
            link_stages(&mut handles, optimizer)
        })
    }
}

fn link_stages(handles: &mut [&mut TepuiModule], optimizer: &tepui::opt::Options) -> Result<(), Failure> {
    if handles.len() < 2 {
        return Err(TepuiStatus::InvalidArgument.because("`stages` needs at least two modules"));
    }
    // Check all before taking any, so that a bad argument costs no module.
    handles.iter().try_for_each(|handle| handle.get().map(drop))?;
    let mut modules = handles.iter_mut().map(|handle| handle.take()).collect::<Result<Vec<_>, _>>()?;
    tepui::link_pipeline(&mut modules, optimizer).map_err(refused)?;
    handles.iter_mut().zip(modules).for_each(|(handle, module)| **handle = TepuiModule::new(module));
    Ok(())
}

fn refused(error: tepui::ir::Error) -> Failure {
    TepuiStatus::Refused.because(error)
}
