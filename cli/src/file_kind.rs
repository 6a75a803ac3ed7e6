//! Recognizes a file of the wrong kind, such as a job that was given as the shader, and says where it belongs.

use tepui::memory_model::{LitmusTest, Model};
use tepui::{Error, Module};

/// The kinds of file that the command reads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileKind {
    Shader,
    Job,
    Test,
    Model,
}

impl FileKind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Shader => "a shader",
            Self::Job => "a job",
            Self::Test => "a litmus test",
            Self::Model => "a memory model",
        }
    }

    fn where_it_belongs(self) -> &'static str {
        match self {
            Self::Shader => "to `tepui explore`, `run`, `compile` or `layout` as the input",
            Self::Job => "to `tepui run` or `explore` after --job",
            Self::Test => "to `tepui litmus` or `explore` as the input",
            Self::Model => "to `tepui litmus` or `explore` after --model",
        }
    }

    /// Guesses the kind of a file from its content. The guess only ever improves an error message.
    fn of(bytes: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(bytes);
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_start);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with("//")).unwrap_or_default();
        Some(match () {
            () if tepui::spirv::front::is_spirv(bytes) || Module::is_binary(bytes) => Self::Shader,
            () if first.split_whitespace().next() == Some("tepui") => Self::Shader,
            () if first.starts_with('{') && text.contains("\"buffers\"") => Self::Job,
            () if LitmusTest::is_test(&text) => Self::Test,
            () if ["acyclic ", "irreflexive ", "include ", "let "].iter().any(|word| text.contains(word))
                && Model::parse("", &text).is_ok() =>
            {
                Self::Model
            }
            () => return None,
        })
    }

    /// A better message for a file that could not be parsed as this kind, if it seems to be of another.
    pub(crate) fn wrong_kind_message(self, bytes: &[u8]) -> Option<String> {
        let wanted = self.noun();
        Some(match Self::of(bytes) {
            Some(found) if found == self => return None,
            Some(found) => {
                format!("this is {}, not {wanted}; give it {}", found.noun(), found.where_it_belongs())
            }
            None => match tepui::read(bytes) {
                Err(Error::OtherLanguage { language, .. }) if self != Self::Shader => {
                    format!(
                        "this looks like {language}, not {wanted}; once compiled, give it {}",
                        Self::Shader.where_it_belongs()
                    )
                }
                _ => return None,
            },
        })
    }
}
