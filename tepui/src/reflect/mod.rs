//! What an application needs to know to bind a module: its entry points with their inputs and outputs, its descriptors,
//! push constants and specialization constants.
//!
//! Sizes that depend on specialization constants are given for the constants' defaults. To learn them for
//! other values, specialize the module first. With the `serde` feature, a [`Reflection`] serializes as the JSON that
//! `tepui reflect` prints.

macro_rules! reflected {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        $item
    )*};
}

mod binding;
mod entry_point;
#[cfg(feature = "serde")]
mod json;
mod layout;
mod shared_memory;
mod stage_io;
mod usage;

pub use binding::{Binding, DescriptorKind, Image};
pub use entry_point::{EntryPoint, ExecutionMode, HeapAccess, PushConstantRange};
pub use layout::{Layout, Member, Scalar, ScalarKind, Shape};
pub use stage_io::StageVariable;

use crate::ir::{Argument, Attributes, DecorationKind, Mode, Op};
use crate::{Module, ir, lower, opt};
use layout::Describer;
use shared_memory::SharedMemory;
use usage::{Root, Usage};

reflected! {
    /// A module's interface.
    ///
    /// ```
    /// use tepui::reflect::{DescriptorKind, Reflection};
    ///
    /// let module = tepui::read(
    ///     b"tepui 1
    ///     struct $Camera block { eye: vec3<f32> [offset(0)], time: f32 [offset(12)] }
    ///     var @camera: ubo $Camera [binding(0, 2)]",
    /// )?;
    /// let camera = &Reflection::of(&module)?.bindings[0];
    /// assert_eq!((camera.binding, camera.kind), (2, DescriptorKind::UniformBuffer));
    /// assert_eq!(camera.block.as_ref().and_then(|block| block.size), Some(16));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub struct Reflection {
        /// Its entry points.
        pub entry_points: Vec<EntryPoint>,
        /// Its descriptors, by set and binding. Variables that alias one have an entry each.
        pub bindings: Vec<Binding>,
        /// Its blocks of push constants: at most one for each entry point.
        pub push_constants: Vec<Layout>,
        /// Its specialization constants, by id. Those that share an id are listed once.
        pub spec_constants: Vec<SpecConstant>,
        /// The bytes that all its shared variables take together, as they are laid out or else by std430's rules.
        pub shared_memory_size: Option<u64>,
        /// The buffer that each entry of its address table must describe, in order.
        pub address_table: Vec<ir::Descriptor>,
        /// What its device addresses point to. A pointer's [`Layout::pointee`] is an index into this list.
        pub pointees: Vec<Layout>,
        /// Its version of SPIR-V, its capabilities and extensions, and what it was compiled from.
        pub environment: ir::Environment,
    }

    /// A constant that the application may set when it makes a pipeline.
    pub struct SpecConstant {
        /// Its id.
        pub id: u32,
        /// Its name.
        pub name: String,
        /// Its type, as IR text writes it.
        pub ty: String,
        /// The bits of its default.
        pub default: Option<u64>,
    }
}

impl Reflection {
    /// Takes the capabilities and extensions from the SPIR-V that the module was written as. The writer adds those that
    /// lowered code needs.
    pub fn note_written(&mut self, words: &[u32]) {
        const HEADER_WORDS: usize = 5;
        const OP_EXTENSION: u32 = 10;
        const OP_CAPABILITY: u32 = 17;
        let ir::Environment { capabilities, extensions, .. } = &mut self.environment;
        capabilities.clear();
        extensions.clear();
        let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
        while let Some(([first, operands @ ..], after)) =
            rest.first().and_then(|first| rest.split_at_checked(*first as usize >> 16))
        {
            match first & 0xffff {
                OP_CAPABILITY => capabilities.extend(operands.iter().copied().map(ir::Capability)),
                OP_EXTENSION => {
                    let bytes = operands.iter().flat_map(|word| word.to_le_bytes()).take_while(|&it| it != 0);
                    extensions.push(String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).as_ref().into());
                }
                _ => break,
            }
            rest = after;
        }
    }

    /// Describes a module.
    ///
    /// # Errors
    ///
    /// If its layouts, its entry points or its address table are too large to list.
    pub fn of(module: &Module) -> Result<Self, ir::Error> {
        let mut settled = module.clone();
        // Defaults are often placeholders, which may leave an array empty.
        let _ = opt::specialize_to_defaults(&mut settled);
        let usage = Usage::of(&settled)?;
        let mut describer = Describer::new(settled.types(), Some(&usage));
        let mut shared_memory = SharedMemory::of(&settled);

        let bindings = binding::describe_all(module, &settled, &usage, &mut describer)?;
        let blocks = settled.variables().filter(|(_, data)| data.mode == Mode::PushConstant);
        let (mut push_constants, mut push_variables) = (Vec::new(), Vec::new());
        for (variable, data) in blocks {
            push_constants.push(describer.describe(data.ty, Root::Variable(variable))?);
            push_variables.push(variable);
        }
        let mut entry_points = Vec::new();
        let mut entries = entry_point::EntryDescriber::new(module, &settled, &usage, &push_variables);
        for index in 0..module.entry_points().len() {
            entry_points.push(entries.describe(index, &mut describer, &mut shared_memory)?);
        }
        let mut environment = module.environment().clone();
        environment.sources = module.all_sources();
        Ok(Self {
            entry_points,
            bindings,
            push_constants,
            spec_constants: spec_constants(module),
            shared_memory_size: shared_memory.total(),
            address_table: lower::address_table(&settled)?,
            pointees: describer.into_pointees()?,
            environment,
        })
    }
}

fn spec_id(module: &Module, value: ir::Value) -> Option<u32> {
    match module.produced_by(value)? {
        (Op::SpecConstant(id), _) => Some(id),
        _ => None,
    }
}

fn spec_constants(module: &Module) -> Vec<SpecConstant> {
    let described = module.insts(module.globals()).filter_map(|inst| {
        let Op::SpecConstant(id) = module.op(inst) else { return None };
        let value = module.result(inst);
        let ty = module.types().display(module.type_of(value)).to_string();
        let default = module.as_bits(module.operand(inst, 0));
        Some(SpecConstant { id, name: module.name(value).to_string(), ty, default })
    });
    let mut constants: Vec<_> = described.collect();
    // Several constants may share an id, which the application sets once. One that has a name stands for them.
    constants.sort_by_key(|constant| (constant.id, constant.name.is_empty()));
    constants.dedup_by_key(|constant| constant.id);
    constants
}

/// The decorations that have no argument, such as `Flat` or `NonWritable`.
fn plain_decorations(attributes: &Attributes) -> Vec<DecorationKind> {
    let qualifiers = tepui_spirv::enumerants::DECLARED_QUALIFIERS
        .iter()
        .filter(|row| attributes.qualifiers.contains(row.0))
        .map(|row| row.1);
    let others = attributes.decorations.iter().filter(|it| it.arguments.is_empty()).map(|it| it.kind);
    qualifiers.chain(others).collect()
}

/// The string that a decoration such as `UserSemantic` states.
fn decorated_text(attributes: &Attributes, kind: DecorationKind) -> Option<String> {
    match &attributes.decoration(kind)?.arguments[..] {
        [Argument::Text(text)] => Some(text.to_string()),
        _ => None,
    }
}
