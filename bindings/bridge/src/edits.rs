//! `apply_diff` as edits to the host's own string, so that the untouched text is never decoded again.

use handwright::patch::Splice;

/// What a host's strings are indexed by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// Anything, since the text is ASCII.
    Byte,
    /// As in Python.
    CodePoint,
    /// As in JavaScript.
    Utf16,
}

impl Unit {
    fn count(self, utf8: &[u8]) -> usize {
        match self {
            Unit::Byte => utf8.len(),
            Unit::CodePoint => simdutf::count_utf8(utf8),
            Unit::Utf16 => simdutf::utf16_length_from_utf8(utf8),
        }
    }
}

/// What `splice` does to a UTF-8 text, in order: the start and end of what goes, and what comes.
pub fn edits(text: &[u8], splice: &Splice, unit: Unit) -> Vec<(usize, usize, String)> {
    let (mut byte, mut index) = (0, 0);
    let mut index_of = |offset: usize| {
        (byte, index) = (offset, index + unit.count(&text[byte..offset]));
        index
    };
    let edits = splice.edits().iter().map(|edit| {
        (index_of(edit.range.start), index_of(edit.range.end), String::from_utf8_lossy(&edit.replacement).into_owned())
    });
    edits.collect()
}
