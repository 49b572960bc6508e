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
        if self == Unit::Byte {
            return utf8.len();
        }
        let four_bytes = u8::from(self == Unit::Utf16);
        let units = |byte: &u8| u8::from(byte & 0xC0 != 0x80) + (u8::from(*byte >= 0xF0) & four_bytes);
        // Sums that fit a byte let the compiler count a whole vector at a time.
        utf8.chunks(96).map(|block| usize::from(block.iter().map(units).sum::<u8>())).sum()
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
