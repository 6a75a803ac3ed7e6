//! Writes SPIR-V as an array in a C or C++ header.

use std::fmt::Write;
use std::path::Path;

const WORDS_PER_LINE: usize = 8;

/// A header that defines the array `name`, whose `sizeof` is the `codeSize` that Vulkan asks for.
pub(crate) fn c_header(name: &str, words: &[u32]) -> String {
    let mut text = format!(
        "/* SPIR-V, written by tepui. */\n#pragma once\n#include <stdint.h>\n\nstatic const uint32_t {name}[{}] = {{\n",
        words.len()
    );
    for line in words.chunks(WORDS_PER_LINE) {
        text.push_str("   ");
        line.iter().for_each(|word| _ = write!(text, " {word:#010x},"));
        text.push('\n');
    }
    text + "};\n"
}

/// The array's name for a file: `sky.frag.h` gives `sky_frag_spv`. The suffix keeps it from being a keyword.
pub(crate) fn array_name_for(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.strip_suffix(".spv").unwrap_or(&stem);
    let name: String = stem.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect();
    match name.trim_start_matches('_') {
        "" => "shader_spv".into(),
        name if is_identifier(name) => format!("{name}_spv"),
        name => format!("shader_{name}_spv"),
    }
}

/// Checks the value of `--array-name`.
pub(crate) fn identifier(text: &str) -> Result<String, &'static str> {
    is_identifier(text).then(|| text.into()).ok_or("expected a C identifier")
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}
