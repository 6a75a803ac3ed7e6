//! Recognizes the habits of other tools that clap would misread, and says what to write instead.

use std::ffi::OsString;
use std::path::Path;

use tepui::ir::Binding;

use crate::Failure;

/// Refuses the first such mistake among the arguments.
pub(crate) fn refuse(arguments: &[OsString]) -> Result<(), Failure> {
    let words: Vec<_> = arguments
        .iter()
        .take_while(|&word| word != "--")
        .map(|word| word.to_str().unwrap_or_default())
        .collect();
    words.windows(2).find_map(|pair| advice(pair[0], pair[1])).map_or(Ok(()), |it| Err(Failure::usage(it)))
}

fn advice(previous: &str, word: &str) -> Option<String> {
    if previous == "--split-samplers" && word.parse::<Binding>().is_ok() && !Path::new(word).exists() {
        return Some(format!("the value of {previous} needs `=`; write {previous}={word}"));
    }
    Some(match word.strip_prefix("-O")? {
        "0" => "there is no -O0; tepui optimizes only if it is given -O or -Os".into(),
        "1" | "2" | "3" | "4" | "z" | "g" | "fast" => {
            format!("there is no {word}; write -O, or -Os for size")
        }
        rest => {
            let file = rest.strip_prefix("config")?.strip_prefix('=').unwrap_or("FILE");
            format!("there is no -Oconfig; write @{file} to read flags from that file")
        }
    })
}
