//! Prints the header, structs, variables, intrinsics and entry points.

use super::{Printer, applied, bracketed};
use crate::text::VERSION;
use crate::text::spelling::{STAGES, flag_names, quoted, word_or_quoted};
use crate::{
    Attributes, Decoration, EntryPoint, Intrinsic, Linkage, Member, MemoryModel, Mode, Type, Variable,
    Version,
};

impl Printer<'_> {
    pub(super) fn header(&self) -> String {
        let (environment, properties) = (self.module.environment(), self.module.properties());
        let mut lines = vec![format!("tepui {VERSION}")];
        if environment.version != Version::default() {
            lines.push(format!("spirv {}", environment.version));
        }
        if environment.memory_model != MemoryModel::default() {
            lines.push(format!("memory_model {}", environment.memory_model));
        }
        if environment.aliasing != crate::Aliasing::default() {
            lines.push(format!("aliasing {}", environment.aliasing));
        }
        lines.extend(environment.has_narrow_pointers.then(|| "pointer_bits 32".into()));
        lines.extend(environment.handle_bits.map(|bits| format!("handle_bits {bits}")));
        lines.extend(environment.capabilities.iter().map(|capability| format!("capability {capability}")));
        lines.extend(environment.extensions.iter().map(|name| format!("extension {}", quoted(name))));
        for source in &environment.sources {
            let mut attributes =
                vec![format!("language({})", source.language), format!("version({})", source.version)];
            let strings =
                [("file", &source.file), ("text", &source.text)].into_iter().filter(|(_, s)| !s.is_empty());
            attributes.extend(strings.map(|(key, string)| format!("{key}({})", quoted(string))));
            lines.push(format!("source{}", bracketed(&attributes)));
        }
        for (word, modes) in [("laid_out", properties.laid_out), ("lowered", properties.lowered)] {
            lines.extend((!modes.is_empty()).then(|| format!("{word} {modes}")));
        }
        lines.join("\n") + "\n"
    }

    pub(super) fn declare_struct(&mut self, ty: Type) {
        let types = self.module.types();
        let Some(definition) = types.as_struct(ty) else { return };
        if std::mem::replace(&mut self.declared[ty], true) {
            return;
        }
        let mut text = format!("struct {}", self.struct_name(ty));
        let bare = types.bare(ty);
        if bare != ty && types.stripped_from(bare) != Some(ty) {
            text += &format!(" of {}", self.ty(bare));
        }
        text += if definition.block { " block" } else { "" };
        text += &bracketed(&self.decorations(&definition.decorations));
        text += " {\n";
        for (index, member) in definition.members.iter().enumerate() {
            text += &self.member(index, member);
        }
        self.declare(&(text + "}"));
    }

    fn member(&mut self, index: usize, member: &Member) -> String {
        let name = if member.name.is_empty() { index.to_string() } else { word_or_quoted(&member.name) };
        let mut attributes =
            Vec::from_iter(member.offset.map(|offset| format!("offset({})", self.extent(offset))));
        attributes.extend(self.attributes(&member.attributes));
        format!("  {name}: {}{},\n", self.ty(member.ty), bracketed(&attributes))
    }

    pub(super) fn variable(&mut self, variable: Variable) -> String {
        let data = &self.module[variable];
        let mode = if data.mode == Mode::Function { String::new() } else { format!("{} ", data.mode) };
        let mut attributes =
            Vec::from_iter(data.binding.map(|at| format!("binding({}, {})", at.set, at.binding)));
        attributes.extend(data.offset.map(|offset| format!("offset({})", self.extent(offset))));
        attributes.extend((data.indirect && data.offset.is_none()).then(|| "indirect".into()));
        attributes.extend(self.attributes(&data.attributes));
        let initializer = data.initializer.map_or(String::new(), |value| format!(" = {}", self.value(value)));
        let ty = self.ty(data.ty);
        format!("var {}: {mode}{ty}{initializer}{}", self.variable_name(variable), bracketed(&attributes))
    }

    fn attributes(&mut self, attributes: &Attributes) -> Vec<String> {
        let mut list = Vec::from_iter(attributes.location.map(|location| format!("location({location})")));
        list.extend(attributes.built_in.map(|built_in| format!("built_in({built_in})")));
        list.extend(super::op::qualifier_names(attributes.qualifiers));
        list.extend(self.decorations(&attributes.decorations));
        list
    }

    pub(super) fn decorations(&mut self, decorations: &[Decoration]) -> Vec<String> {
        let spell = |each: &Decoration| match Linkage::from_decoration(each) {
            Some(Linkage { name, kind }) => format!("{kind}({})", quoted(&name)),
            None => applied(each.kind, &self.arguments(&each.arguments)),
        };
        decorations.iter().map(spell).collect()
    }

    pub(super) fn intrinsic_name(&mut self, intrinsic: Intrinsic) -> String {
        if self.intrinsics[intrinsic].is_empty() {
            let row = &self.module[intrinsic];
            let name = self.intrinsic_namespace.fresh(&row.name);
            let mut attributes = flag_names(row.effects.traits);
            for (word, modes) in [("reads", row.effects.reads), ("writes", row.effects.writes)] {
                attributes.extend((!modes.is_empty()).then(|| format!("{word}({modes})")));
            }
            let pointers: Vec<_> = row.pointers.iter().map(|&each| super::op::flag_set(each)).collect();
            attributes.extend((!pointers.is_empty()).then(|| applied("pointers", &pointers)));
            attributes.extend(row.signature.as_ref().map(|signature| format!("signature{signature}")));
            let arguments = self.arguments(&row.arguments).join(", ");
            self.declare(&format!("intrinsic {name}({arguments}){}", bracketed(&attributes)));
            self.intrinsics[intrinsic] = name;
        }
        self.intrinsics[intrinsic].clone()
    }

    pub(super) fn entry_point(&mut self, entry: &EntryPoint) -> String {
        let friendly = STAGES.iter().find(|&&(_, stage)| stage == entry.stage);
        let stage = friendly.map_or_else(|| entry.stage.to_string(), |&(name, _)| name.into());
        let size =
            entry.workgroup_size.map(|size| applied("workgroup_size", &size.map(|axis| self.value(axis))));
        let mut attributes = Vec::from_iter(size);
        attributes.extend(entry.workgroup_size_by_id.then(|| "workgroup_size_by_id".into()));
        attributes.extend(entry.sample_shading.then(|| "sample_shading".into()));
        attributes
            .extend(entry.modes.iter().map(|mode| applied(mode.kind, &self.arguments(&mode.arguments))));
        let interface: Vec<_> =
            entry.interface.iter().map(|&variable| self.variable_name(variable)).collect();
        attributes.extend((!interface.is_empty()).then(|| applied("interface", &interface)));
        let function = self.function_name(entry.function);
        format!("entry {stage} {} {function}{}", quoted(&entry.name), bracketed(&attributes))
    }
}
