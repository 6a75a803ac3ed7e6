//! Advice for a file of one kind that was given where another belongs.

use tepui::Error;
use tepui::memory_model::{LitmusTest, Model};

/// The kinds of file that the command reads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Shader,
    Job,
    Test,
    Model,
}

impl Kind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Shader => "a shader",
            Self::Job => "a job",
            Self::Test => "a litmus test",
            Self::Model => "a memory model",
        }
    }

    fn belongs(self) -> &'static str {
        match self {
            Self::Shader => "to `tepui explore`, `run`, `compile` or `layout` as the input",
            Self::Job => "to `tepui run` or `explore` after --job",
            Self::Test => "to `tepui litmus` or `explore` as the input",
            Self::Model => "to `tepui litmus` or `explore` after --model",
        }
    }

    /// What a file that its reader has refused seems to be.
    fn of(bytes: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(bytes);
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_start);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with("//")).unwrap_or_default();
        Some(match () {
            () if tepui::spirv::front::is_spirv(bytes) => Self::Shader,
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

    /// What to say of a file that was refused as this kind, if it was never meant to be one.
    pub(crate) fn mistake(self, bytes: &[u8]) -> Option<String> {
        let wanted = self.noun();
        Some(match Self::of(bytes) {
            Some(found) if found == self => return None,
            Some(found) => format!("this is {}, not {wanted}; give it {}", found.noun(), found.belongs()),
            None if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") => {
                "this is UTF-16 text; save it as UTF-8".into()
            }
            None => match tepui::read(bytes) {
                Err(Error::OtherLanguage { language, .. }) if self != Self::Shader => {
                    format!(
                        "this looks like {language}, not {wanted}; once compiled, give it {}",
                        Self::Shader.belongs()
                    )
                }
                _ => return None,
            },
        })
    }
}
