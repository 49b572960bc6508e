//! The result of an update: the byte ranges to replace, and the rules for the line endings of what replaces them.

use std::ops::Range;

use memchr::memchr;

use crate::text::{Line, Text};

/// One replacement in a file's bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    /// The bytes of the source that go: whole lines, or none.
    pub range: Range<usize>,
    /// The bytes that come, in the file's encoding.
    pub replacement: Vec<u8>,
}

/// Edits to one source, in order and without overlap. Every other byte stays.
///
/// The methods that take a `source` need the one that the splice was made for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Splice {
    pub(crate) edits: Vec<Edit>,
}

impl Splice {
    /// The edits, in file order.
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    /// The same, without copying them.
    pub fn into_edits(self) -> Vec<Edit> {
        self.edits
    }

    /// The new content as non-empty slices of `source` and of the edits, for a vectored write.
    pub fn pieces<'a>(&'a self, source: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.spans(source.len()).flat_map(|(kept, added)| [&source[kept], added]).filter(|piece| !piece.is_empty())
    }

    /// The new content in one buffer.
    pub fn apply(&self, source: &[u8]) -> Vec<u8> {
        self.pieces(source).collect::<Vec<_>>().concat()
    }

    /// As [`apply`](Self::apply), without checking the untouched text for UTF-8 again.
    pub(crate) fn apply_to_str(&self, source: &str) -> String {
        let mut result = String::with_capacity(self.pieces(source.as_bytes()).map(<[u8]>::len).sum());
        for (kept, added) in self.spans(source.len()) {
            result.push_str(&source[kept]);
            result.push_str(&String::from_utf8_lossy(added));
        }
        result
    }

    /// Each kept range with the bytes that follow it.
    fn spans(&self, length: usize) -> impl Iterator<Item = (Range<usize>, &[u8])> {
        let starts = [0].into_iter().chain(self.edits.iter().map(|edit| edit.range.end));
        let ends = self.edits.iter().map(|edit| (edit.range.start, &edit.replacement[..])).chain([(length, &[][..])]);
        starts.zip(ends).map(|(start, (end, added))| (start..end, added))
    }
}

/// Whole lines to replace, before line endings are chosen.
#[derive(Debug, Clone)]
pub(crate) struct Change {
    pub range: Range<usize>,
    /// Each line ends in LF.
    pub added: String,
    pub removed_lines: usize,
    pub no_final_newline: bool,
}

/// Gives sorted changes their line endings.
pub(crate) fn splice(text: &Text<'_>, changes: Vec<Change>) -> Splice {
    let mut unterminated = !matches!(text.bytes.last(), None | Some(b'\n' | b'\r'));
    let endings = Endings::new(text);
    let last = changes.len().saturating_sub(1);
    let edits = changes.into_iter().enumerate().map(|(at, Change { range, mut added, no_final_newline, .. })| {
        if range.end == text.len() {
            if unterminated && range.is_empty() {
                added.insert(0, '\n');
            }
            unterminated = false;
            if no_final_newline && at == last {
                added.pop();
            }
        }
        let ending = endings.near(&range);
        Edit { replacement: if ending == "\n" { added } else { added.replace('\n', ending) }.into_bytes(), range }
    });
    Splice { edits: edits.collect() }
}

/// Chooses the ending of added lines.
struct Endings<'a> {
    text: &'a Text<'a>,
    /// The file's first ending. A lone CR counts only in a file with no LF.
    first: &'static str,
}

impl<'a> Endings<'a> {
    fn new(text: &'a Text<'a>) -> Self {
        let first = match memchr(b'\n', text.bytes) {
            Some(at) if text.bytes[..at].ends_with(b"\r") => "\r\n",
            None if memchr(b'\r', text.bytes).is_some() => "\r",
            _ => "\n",
        };
        Self { text, first }
    }

    /// The commoner ending among the line above, the first line replaced and the line below. On a tie, or when the
    /// file's last lines are replaced and nothing lies below, it is the file's first.
    fn near(&self, range: &Range<usize>) -> &'static str {
        let text = self.text;
        if !range.is_empty() && range.end == text.len() {
            return self.first;
        }
        let replaced = text.line_at(range.start).filter(|_| !range.is_empty());
        let vote = |line: Line| match text.ending(line) {
            b"\r\n" => 1,
            b"\n" => -1,
            _ => 0,
        };
        match [text.line_before(range.start), replaced, text.line_at(range.end)].into_iter().flatten().map(vote).sum() {
            1.. => "\r\n",
            0 => self.first,
            _ => "\n",
        }
    }
}
