//! Replaces each argument `@FILE` with the arguments in that file, as C compilers do.

use std::ffi::OsString;
use std::path::Path;

use crate::{Failure, files};

/// The most response files that one command reads. A file that names itself would otherwise never end.
const MOST_FILES: usize = 256;

/// Expands the response files among the arguments, and those that they name. An argument that is itself the name of a
/// file stays as it is.
pub(crate) fn expand(arguments: impl DoubleEndedIterator<Item = OsString>) -> Result<Vec<OsString>, Failure> {
    let (mut pending, mut expanded, mut files_read) = (arguments.rev().collect::<Vec<_>>(), Vec::new(), 0);
    while let Some(argument) = pending.pop() {
        let name = argument.to_str().and_then(|it| it.strip_prefix('@')).filter(|it| !it.is_empty());
        let Some(path) = name.filter(|_| !Path::new(&argument).exists()).map(Path::new) else {
            expanded.push(argument);
            continue;
        };
        let usage = |cause: &str| Failure::usage(format!("{}: {cause}", path.display()));
        files_read += 1;
        if files_read > MOST_FILES {
            return Err(usage(&format!(
                "there are more than {MOST_FILES} response files; does one name itself?"
            )));
        }
        let bytes = files::read(path).map_err(Failure::usage)?;
        let text = str::from_utf8(&bytes).map_err(|_| usage("a response file must be UTF-8"))?;
        let words =
            split(text.trim_start_matches('\u{feff}')).ok_or_else(|| usage("a quotation is not closed"))?;
        pending.extend(words.into_iter().rev().map(OsString::from));
    }
    Ok(expanded)
}

/// Splits at white space, except within single or double quotes. A `#` that starts a word starts a comment.
///
/// A backslash escapes only white space and quotes, so that Windows paths need no doubling.
fn split(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut rest = text.chars().peekable();
    while let Some(next) = rest.next() {
        match (next, quote) {
            (_, Some(open)) if next == open => quote = None,
            ('\\', None | Some('"')) => {
                let escaped =
                    rest.next_if(|&it| it == '"' || quote.is_none() && matches!(it, ' ' | '\t' | '\''));
                word.get_or_insert_default().push(escaped.unwrap_or(next));
            }
            ('"' | '\'', None) => (quote, word) = (Some(next), Some(word.unwrap_or_default())),
            ('#', None) if word.is_none() => _ = rest.find(|&it| it == '\n'),
            (_, None) if next.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(next),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn quotes_escapes_and_comments() {
        let text = "-O  # a comment\r\n\"a b\"/c 'd\\e' C:\\f\\g h\\ i \"\" j#k \"l\\\"m\"";
        assert_eq!(split(text).unwrap(), ["-O", "a b/c", "d\\e", "C:\\f\\g", "h i", "", "j#k", "l\"m"]);
        assert_eq!(split("\"open"), None);
    }
}
