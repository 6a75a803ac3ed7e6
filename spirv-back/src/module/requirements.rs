//! Capabilities, extensions and extended instruction sets.
//!
//! Those of the module's environment are written as they are. One is added only where the output would
//! otherwise be invalid, which a module that was read from valid SPIR-V never is.

use rspirv::dr::Operand;
use rspirv::spirv::Op as Opcode;
use smallvec::SmallVec;
use tepui_ir::{Capability, Environment};
use tepui_spirv::grammar;

use crate::section::{Id, Section};
use crate::writer::Writer;

pub(crate) struct Requirements<'m> {
    environment: &'m Environment,
    added_capabilities: Vec<Capability>,
    added_extensions: Vec<&'static str>,
    sets: SmallVec<[(&'m str, Id); 2]>,
}

impl<'m> Requirements<'m> {
    pub(crate) fn new(environment: &'m Environment) -> Self {
        let (added_capabilities, added_extensions) = Default::default();
        Self { environment, added_capabilities, added_extensions, sets: SmallVec::new() }
    }

    /// Whether the output declares the capability, or one that implies it.
    pub(crate) fn declares(&self, capability: Capability) -> bool {
        self.environment.enables(capability)
            || self.added_capabilities.iter().any(|added| added.enables(capability))
    }

    fn is_for_kernels(&self) -> bool {
        self.environment.memory_model == tepui_ir::MemoryModel::OpenCl
    }

    pub(crate) fn capability(&mut self, capability: Capability) {
        self.one_of(&[capability]);
    }

    /// Adds the first of these, unless the module has any of them.
    pub(crate) fn one_of(&mut self, choices: &[Capability]) {
        let Some(&first) = choices.first() else { return };
        if choices.iter().any(|choice| self.declares(*choice)) {
            return;
        }
        self.added_capabilities.push(first);
        self.one_extension_of(&grammar::extensions_of(first));
    }

    fn one_extension_of(&mut self, choices: &[&'static str]) {
        let has = |name| self.environment.has_extension(name) || self.added_extensions.contains(&name);
        if let Some(&name) = choices.iter().min_by_key(|name| vendor_rank(name))
            && !choices.iter().copied().any(has)
        {
            self.extension(name);
        }
    }

    /// Adds what a row of the grammar needs. Its extensions count only if no capability brings one.
    pub(super) fn any_of(
        &mut self,
        capabilities: impl Iterator<Item = Capability>,
        extensions: &[&'static str],
    ) {
        let mut choices: Vec<_> = capabilities.filter(|&choice| choice != Capability::Kernel).collect();
        choices
            .sort_by_cached_key(|&choice| grammar::extensions_of(choice).into_iter().map(vendor_rank).min());
        self.one_of(&choices);
        if choices.iter().all(|&choice| choice == Capability::Shader) {
            self.one_extension_of(extensions);
        }
    }

    /// Adds what the grammar says that an enumerant needs, if it knows it.
    pub(super) fn operand(&mut self, operand: Option<Operand>) {
        if let Some(operand) = operand {
            let capabilities = operand.required_capabilities().into_iter().map(|it| Capability(it as u32));
            self.any_of(capabilities, &operand.required_extensions());
        }
    }

    /// Adds what SPIR-V's grammar says that an opcode needs.
    pub(crate) fn opcode(&mut self, opcode: Opcode) {
        let choices = grammar::of(opcode as u32).into_iter().flat_map(|grammar| grammar.capabilities());
        let for_shaders = choices.filter(|&it| it != Capability::Kernel || self.is_for_kernels());
        self.one_of(&for_shaders.collect::<SmallVec<[_; 4]>>());
    }

    pub(crate) fn extension(&mut self, name: &'static str) {
        if !self.environment.has_extension(name) && !self.added_extensions.contains(&name) {
            self.added_extensions.push(name);
        }
    }

    pub(super) fn write(&mut self, section: &mut Section) {
        self.capability(if self.is_for_kernels() { Capability::Addresses } else { Capability::Shader });
        for capability in self.environment.capabilities.iter().chain(&self.added_capabilities) {
            section.add(Opcode::Capability, [capability.0]);
        }
        for name in self
            .environment
            .extensions
            .iter()
            .map(|name| &**name)
            .chain(self.added_extensions.iter().copied())
        {
            section.add_text(Opcode::Extension, [], name, &[]);
        }
        for &(name, id) in &self.sets {
            section.add_text(Opcode::ExtInstImport, [id], name, &[]);
        }
    }
}

/// Whether a module says what it needs, as one from SPIR-V does: it declares or implies `Shader`.
pub(crate) fn states_its_needs(environment: &Environment) -> bool {
    environment.enables(Capability::Shader)
}

/// Extensions that more devices have come first.
fn vendor_rank(name: &str) -> usize {
    ["SPV_KHR", "SPV_EXT"].iter().take_while(|prefix| !name.starts_with(**prefix)).count()
}

impl<'m> Writer<'m> {
    pub(crate) fn extended_set(&mut self, name: &'m str) -> Id {
        if let Some(&(_, id)) = self.requirements.sets.iter().find(|&&(known, _)| known == name) {
            return id;
        }
        if name.starts_with("NonSemantic.") && self.module.environment().version < tepui_ir::Version(1, 6) {
            self.requirements.extension("SPV_KHR_non_semantic_info");
        }
        let id = self.fresh_id();
        self.requirements.sets.push((name, id));
        id
    }
}
