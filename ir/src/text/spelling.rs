//! Spellings that the printer and the parser share.

use std::fmt::Write;

use crate::Stage;

/// Stages that have a friendlier name than the registry's.
pub(super) const STAGES: &[(&str, Stage)] = &[
    ("vertex", Stage::Vertex),
    ("tessellation_control", Stage::TessellationControl),
    ("tessellation_evaluation", Stage::TessellationEvaluation),
    ("geometry", Stage::Geometry),
    ("fragment", Stage::Fragment),
    ("compute", Stage::GLCompute),
    ("kernel", Stage::Kernel),
    ("task", Stage::TaskEXT),
    ("mesh", Stage::MeshEXT),
    ("ray_generation", Stage::RayGenerationKHR),
    ("intersection", Stage::IntersectionKHR),
    ("any_hit", Stage::AnyHitKHR),
    ("closest_hit", Stage::ClosestHitKHR),
    ("miss", Stage::MissKHR),
    ("callable", Stage::CallableKHR),
];

/// An access's `NON_UNIFORM`, which would otherwise be spelled like an instruction's.
pub(super) const NON_UNIFORM_ACCESS: &str = "non_uniform_descriptor";

/// The names of the flags that are set, in lower case.
pub(super) fn flag_names<F: bitflags::Flags>(flags: F) -> Vec<String> {
    flags.iter_names().map(|(name, _)| name.to_ascii_lowercase()).collect()
}

/// The single flag with that lower-case name.
pub(super) fn flag_named<F: bitflags::Flags>(name: &str) -> Option<F> {
    F::from_name(&name.to_ascii_uppercase()).filter(|_| !name.contains(|c: char| c.is_ascii_uppercase()))
}

/// How many leading bytes make a word: parts that start with a letter or `_`, joined by dots.
pub(super) fn word_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let starts_part =
        |at: usize| bytes.get(at).is_some_and(|&byte| byte.is_ascii_alphabetic() || byte == b'_');
    let mut at = 0;
    while starts_part(at)
        || (at > 0
            && bytes
                .get(at)
                .is_some_and(|&byte| byte.is_ascii_digit() || (byte == b'.' && starts_part(at + 1))))
    {
        at += 1;
    }
    at
}

/// A name as it is written at each of its uses, where a very long one would make the text quadratic.
pub(super) fn shortened(name: &str) -> &str {
    const LONGEST: usize = 1024;
    name.char_indices().nth(LONGEST).map_or(name, |(end, _)| &name[..end])
}

/// The name as it is if it is a word, and else in quotes.
pub(super) fn word_or_quoted(name: &str) -> String {
    if !name.is_empty() && word_length(name) == name.len() { name.into() } else { quoted(name) }
}

/// The string in quotes, on one line, with nothing in it that a terminal or an editor would act on.
pub(super) fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out += "\\n",
            '\t' => out += "\\t",
            '\'' => out.push(c),
            _ if c.escape_debug().len() > 1 => _ = write!(out, "\\u{{{:x}}}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out + "\""
}
