//! The difference between two texts, as edits of whole lines.

use std::ops::Range;

use bstr::ByteSlice;
use imara_diff::InternedInput;
use memchr::{memchr, memchr_iter, memrchr};

use super::hunks;
use crate::body::Edit;

/// The edits that turn `old` into `new`. A line ends with `newline`, which is one byte, or two in UTF-16.
pub(crate) fn between(old: &[u8], new: &[u8], newline: &[u8]) -> Vec<Edit> {
    collect(|found| compare(old, 0..old.len(), new, newline, found))
}

/// Is given each range of old lines, and the lines that replace it.
pub(super) type Found<'a> = &'a mut dyn FnMut(Range<usize>, &[u8]);

fn collect(find: impl FnOnce(Found)) -> Vec<Edit> {
    let mut edits = Vec::new();
    find(&mut |range, bytes| edits.push(Edit { range, bytes: bytes.to_vec() }));
    edits
}

/// Any edits of `old` as edits of whole lines, in time that depends on the edits and not on the file.
pub(super) fn aligned(old: &[u8], edits: &[Edit]) -> Vec<Edit> {
    collect(|found| align(old, edits, found))
}

/// The same, with no copy of the lines.
pub(super) fn align(old: &[u8], edits: &[Edit], found: Found) {
    let starts_line = |at: usize| at == 0 || old[at - 1] == b'\n';
    let mut pieces: Vec<&[u8]> = Vec::new();
    let mut edits = edits.iter().peekable();
    while let Some(first) = edits.peek() {
        let start = line_start(old, first.range.start);
        let (mut copied, mut end) = (start, first.range.start);
        pieces.clear();
        while let Some(edit) = edits.next_if(|edit| edit.range.start <= end) {
            pieces.extend([&old[copied..edit.range.start], &edit.bytes].into_iter().filter(|it| !it.is_empty()));
            copied = edit.range.end;
            if copied >= end {
                let whole = starts_line(copied) && pieces.last().is_none_or(|piece| piece.ends_with(b"\n"));
                end = if whole { copied } else { line_end(old, copied) };
            }
        }
        pieces.extend((copied < end).then(|| &old[copied..end]));
        match pieces[..] {
            [new] => compare(old, start..end, new, b"\n", found),
            _ => compare(old, start..end, &pieces.concat(), b"\n", found),
        }
    }
}

pub(super) fn line_start(text: &[u8], at: usize) -> usize {
    memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1)
}

pub(super) fn line_end(text: &[u8], at: usize) -> usize {
    memchr(b'\n', &text[at..]).map_or(text.len(), |newline| at + newline + 1)
}

pub(super) fn count(text: &[u8]) -> usize {
    memchr_iter(b'\n', text).count() + usize::from(text.last().is_some_and(|&byte| byte != b'\n'))
}

/// Where each line starts, and where the last one ends.
fn boundaries(text: &[u8], newline: &[u8]) -> Vec<usize> {
    let width = newline.len();
    let mark = newline.iter().position(|&byte| byte != 0).unwrap_or(0);
    let units = memchr_iter(newline[mark], text).filter(|at| at % width == mark).map(|at| at - mark);
    let ends = units.filter(|&at| text[at..].starts_with(newline)).map(|at| at + width);
    let mut boundaries: Vec<usize> = std::iter::once(0).chain(ends).collect();
    if boundaries.last() != Some(&text.len()) {
        boundaries.push(text.len());
    }
    boundaries
}

pub(super) fn compare(whole: &[u8], region: Range<usize>, new: &[u8], newline: &[u8], found: Found) {
    let old = &whole[region.clone()];
    // Most edits of a patch are this plain, and need no table of lines.
    let is_one_line_that_goes = || line_end(old, 0) == old.len() && new.lines_with_terminator().all(|line| line != old);
    if old.is_empty() || new.is_empty() || newline == b"\n" && is_one_line_that_goes() {
        if old != new {
            found(region, new);
        }
        return;
    }
    let (old_lines, new_lines) = (boundaries(old, newline), boundaries(new, newline));
    let mut input = InternedInput::default();
    input.reserve(old_lines.len() as u32, new_lines.len() as u32);
    input.update_before(old_lines.windows(2).map(|line| &old[line[0]..line[1]]));
    input.update_after(new_lines.windows(2).map(|line| &new[line[0]..line[1]]));
    let span = |lines: &[usize], range: Range<u32>| lines[range.start as usize]..lines[range.end as usize];
    hunks::each(&input, |hunk| {
        let removed = span(&old_lines, hunk.before);
        found(region.start + removed.start..region.start + removed.end, &new[span(&new_lines, hunk.after)]);
    });
}
