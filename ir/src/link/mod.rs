//! The linker: joins modules into one, in which each import has become its export.
//!
//! ```text
//! // main                                      // linked
//! fn @hash(%x: u32) -> u32 [import("hash")]    fn @main() { %h = call @mix(7) }
//! fn @main() { %h = call @hash(7) }      =>    fn @mix(%x: u32) -> u32 { ... }
//! // library
//! fn @mix(%x: u32) -> u32 [export("hash")] { ... }
//! ```
//!
//! The inputs are only read. The linker first decides what is the same across them, and then copies each thing once into a
//! new module, so nothing has to be rewritten afterwards.
//!
//! | Step | File | Its job |
//! |---|---|---|
//! | 1 | [`environment`] | Joins versions, capabilities and extensions |
//! | 2 | [`globals`] | Numbers the module-level values, which types may name as lengths |
//! | 3 | [`symbols`] | Pairs each import with its export |
//! | 4 | [`interface`] | Pairs the built-ins, descriptors and the like that several modules declare |
//! | 5 | [`code`] | Copies declarations and code |
//! | 5 | [`debug`] | Copies source-level debug information |
//! | 6 | [`casts`] | Casts the pointers that kernels type differently |
//!
//! Steps 3 and 4 compare types with [`unify`], and step 5 translates them with [`copy`]. Both walk declarations by [`mapper`].

mod casts;
mod code;
mod copy;
mod debug;
mod environment;
mod globals;
mod interface;
mod mapper;
mod symbols;
mod unify;

use rustc_hash::FxHashMap;

use crate::{Error, Function, Module, Variable};
use copy::Translation;
use unify::TypeClasses;

/// What [`link_modules`] makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkOutput {
    /// A [whole program](Module::internalize). Every import must have an export, and no export is kept.
    #[default]
    Program,
    /// A library. Every import must have an export, and the exports are kept.
    Library,
    /// A library in which the imports that have no export stay open, for a later link.
    Partial,
}

/// Joins valid modules into one. Each comes with a name, such as that of its file, for errors to use.
///
/// ```
/// use tepui_ir::{LinkOutput, Module, link_modules};
///
/// let main = Module::parse(
///     r#"tepui 1
///     entry compute "main" @main [workgroup_size(1, 1, 1)]
///     fn @twice(%x: u32) -> u32 [import("twice")]
///     fn @main() { %y = call @twice(21) }"#,
/// )?;
/// let library = Module::parse(
///     r#"tepui 1
///     fn @double(%x: u32) -> u32 [export("twice")] { %y = iadd %x, %x  return %y }"#,
/// )?;
/// let program = link_modules(&[("main", &main), ("library", &library)], LinkOutput::Program)?;
/// assert!(program.to_string().contains("call @double(21)"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If a symbol is missing, is exported twice, or is declared in two ways; if two entry points have one name and stage; if the
/// modules are for different environments; if one has been lowered; or if their calls form a cycle.
pub fn link_modules(inputs: &[(&str, &Module)], output: LinkOutput) -> Result<Module, Error> {
    let mut linker = Linker {
        inputs,
        linked: Module::with_capacity(inputs.iter().map(|(_, module)| module.inst_count()).sum()),
        classes: TypeClasses::default(),
        same_functions: FxHashMap::default(),
        same_variables: FxHashMap::default(),
        translation: Translation::new(inputs),
    };
    linker.join_environments()?;
    let placeholders = linker.number_globals();
    linker.resolve_symbols(output)?;
    let rivals = linker.share_interface_variables();
    linker.choose_representatives();
    linker.copy_modules(&placeholders)?;
    linker.copy_debug_info();
    linker.check_interfaces(&rivals)?;

    let mut linked = linker.linked;
    if linked.is_kernel() {
        casts::cast_pointers(&mut linked);
    }
    globals::order_initializers(&mut linked)?;
    linked.validate()?;
    if output == LinkOutput::Program {
        if linked.entry_points().is_empty() {
            return Err(Error::invalid(
                "no module has an entry point, so they can only make a library, as with --library",
            ));
        }
        linked.internalize()?;
    }
    // The float modes of an entry point now hold in the library code that it calls.
    linked.infer_flags();
    Ok(linked)
}

/// A handle, after the index of the input that it belongs to.
type Of<T> = (usize, T);

struct Linker<'a> {
    inputs: &'a [(&'a str, &'a Module)],
    linked: Module,
    classes: TypeClasses,
    /// Each function that is not copied, with the one that takes its place.
    same_functions: FxHashMap<Of<Function>, Of<Function>>,
    /// The same for variables.
    same_variables: FxHashMap<Of<Variable>, Of<Variable>>,
    translation: Translation,
}

impl<'a> Linker<'a> {
    fn module(&self, input: usize) -> &'a Module {
        self.inputs[input].1
    }

    fn name(&self, input: usize) -> &'a str {
        self.inputs[input].0
    }

    /// Each input, after its index.
    fn modules(&self) -> impl Iterator<Item = (usize, &'a Module)> + use<'a> {
        self.inputs.iter().map(|&(_, module)| module).enumerate()
    }
}
