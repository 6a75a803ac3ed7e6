//! Replaces each argument `@FILE` with the arguments in that file, as C compilers do.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::{Failure, files};

/// The most response files that one command reads. A file that names itself would otherwise never end.
const MOST_FILES: usize = 256;

/// The option whose value is a command line of its own, which [`expand_text`] expands.
const NESTING_OPTION: &str = "--baseline";

/// Like the arguments that they hold, these belong to the whole process.
static FILES_READ: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The response files that have been read so far, which no output may replace.
pub(crate) fn files_read() -> Vec<PathBuf> {
    FILES_READ.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Splits an option's value as a response file is split, and expands the result.
pub(crate) fn expand_text(text: &str) -> Result<Vec<OsString>, Failure> {
    expand(split(text).map_err(Failure::usage)?.into_iter().map(OsString::from))
}

/// Expands the response files among the arguments, and those that they name. An argument that is itself the name of a
/// file stays as it is.
pub(crate) fn expand(arguments: impl DoubleEndedIterator<Item = OsString>) -> Result<Vec<OsString>, Failure> {
    let (mut pending, mut expanded, mut files_read) = (arguments.rev().collect::<Vec<_>>(), Vec::new(), 0);
    while let Some(argument) = pending.pop() {
        let name = argument.to_str().and_then(|it| it.strip_prefix('@')).filter(|it| !it.is_empty());
        let is_nested = expanded.last().is_some_and(|last| last == NESTING_OPTION);
        let Some(path) = name.filter(|_| !is_nested && !Path::new(&argument).exists()).map(Path::new) else {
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
        FILES_READ.lock().unwrap_or_else(PoisonError::into_inner).push(path.into());
        if let Some(offset) = bytes.iter().position(|&byte| byte == 0) {
            return Err(usage(&format!(
                "byte {offset} is NUL; a response file must be UTF-8 text, not UTF-16 or binary"
            )));
        }
        let text = str::from_utf8(&bytes).map_err(|_| usage("a response file must be UTF-8"))?;
        let words = split(text.trim_start_matches('\u{feff}')).map_err(|cause| usage(&cause))?;
        pending.extend(words.into_iter().rev().map(OsString::from));
    }
    Ok(expanded)
}

/// Splits at white space, except within single or double quotes. A `#` that starts a word starts a comment.
///
/// A backslash escapes only blanks and quotes, so that Windows paths need no doubling. At the end of a line it is white space.
fn split(text: &str) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut quote, mut quote_start) = (Vec::new(), None::<String>, None, 0);
    let mut rest = text.char_indices().peekable();
    while let Some((offset, next)) = rest.next() {
        match (next, quote) {
            (_, Some(open)) if next == open => quote = None,
            ('\\', None) if matches!(rest.peek(), Some((_, '\n' | '\r'))) => words.extend(word.take()),
            ('\\', None | Some('"')) => {
                let escaped =
                    rest.next_if(|&(_, it)| it == '"' || quote.is_none() && matches!(it, ' ' | '\t' | '\''));
                word.get_or_insert_default().push(escaped.map_or(next, |(_, it)| it));
            }
            ('"' | '\'', None) => {
                (quote, quote_start, word) = (Some(next), offset, Some(word.unwrap_or_default()))
            }
            ('#', None) if word.is_none() => _ = rest.find(|&(_, it)| it == '\n'),
            (_, None) if next.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(next),
        }
    }
    if quote.is_some() {
        return Err(format!("line {}: a quotation is not closed", text[..quote_start].split('\n').count()));
    }
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn quotes_escapes_and_comments() {
        let text = "-O  # a comment\r\n\"a b\"/c 'd\\e' C:\\f\\g h\\ i \"\" j#k \"l\\\"m\"";
        assert_eq!(split(text).unwrap(), ["-O", "a b/c", "d\\e", "C:\\f\\g", "h i", "", "j#k", "l\"m"]);
        assert_eq!(split("a \\\n b\\\r\nc").unwrap(), ["a", "b", "c"]);
        assert_eq!(split("'a'\n\"open\nb").unwrap_err(), "line 2: a quotation is not closed");
    }
}
