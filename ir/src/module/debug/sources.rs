//! Lists what a module was compiled from, whichever of SPIR-V's two ways it has of saying so.

use rustc_hash::FxHashMap;

use super::{DebugKind, DebugOperand};
use crate::{Module, Name, Source};

impl Module {
    /// The [environment's sources](crate::Environment::sources), and then the other files of its debug information.
    ///
    /// Such a file has the language of its compilation unit, or of the first unit if it is only included, and version 0.
    pub fn all_sources(&self) -> Vec<Source> {
        let mut sources = self.environment.sources.clone();
        let units = || self.debug_nodes().filter_map(|(_, it)| Some((it.node(2)?, it.language()?)));
        let languages: FxHashMap<_, _> = units().collect();
        let first_language = units().next().map_or(0, |(_, language)| language);
        let mut places: FxHashMap<_, _> = sources.iter().map(|it| it.file.to_string()).zip(0..).collect();

        let mut nodes = self.debug_nodes().peekable();
        while let Some((node, data)) = nodes.find(|(_, it)| it.kind == DebugKind::Source) {
            let mut text = text_of(data.operands.get(1)).to_owned();
            while let Some((_, more)) = nodes.next_if(|(_, it)| it.kind == DebugKind::SourceContinued) {
                text += text_of(more.operands.first());
            }
            let file = text_of(data.operands.first());
            let place = *places.entry(file.into()).or_insert_with(|| {
                let language = languages.get(&node).copied().unwrap_or(first_language);
                sources.push(Source { language, version: 0, file: file.into(), text: Name::default() });
                sources.len() - 1
            });
            if sources[place].text.is_empty() {
                sources[place].text = text.into();
            }
        }
        sources
    }
}

fn text_of(operand: Option<&DebugOperand>) -> &str {
    if let Some(DebugOperand::Text(text)) = operand { text } else { "" }
}
