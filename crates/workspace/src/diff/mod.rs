//! Differences between files: counted, merged, and written as a unified diff.

mod binary;
mod hunks;
mod landmarks;
mod lines;
mod merge;
mod pairing;
mod shortest;
mod unified;

use std::borrow::Cow;

pub(crate) use merge::merge;
pub(crate) use unified::render;

use crate::body::{Body, Edit};
use crate::node::Node;

/// Who a diff is for. The two differ only for files that are not plain text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum DiffStyle {
    /// For `git apply`: binary and UTF-16 files are given whole, in git's binary form.
    Git,
    /// For reading: UTF-16 is shown as text, and a binary file is only named.
    Readable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Text,
    Utf16 { big_endian: bool },
    Binary,
}

impl Form {
    /// By git's rule: a NUL near the start means that it is not plain text.
    fn of(body: &Body) -> Form {
        let mut start = body.pieces().flatten();
        match (start.next(), start.next()) {
            (Some(0xFF), Some(0xFE)) => return Form::Utf16 { big_endian: false },
            (Some(0xFE), Some(0xFF)) => return Form::Utf16 { big_endian: true },
            _ => {}
        }
        let mut unseen = 8000;
        let has_nul = body.pieces().any(|piece| {
            let piece = &piece[..piece.len().min(unseen)];
            unseen -= piece.len();
            memchr::memchr(0, piece).is_some()
        });
        if has_nul { Form::Binary } else { Form::Text }
    }
}

/// `new` as edits of `old`, which has none of its own.
pub(crate) fn rebased(old: &Body, new: &Body) -> Body {
    if new.shares_base_with(old) || Form::of(old) != Form::Text || Form::of(new) != Form::Text {
        return new.clone();
    }
    old.edited(lines::between(&old.base, &new.bytes(), b"\n"))
}

/// What git would store for a node.
fn body_of(node: &Node) -> Cow<'_, Body> {
    match node {
        Node::File(file) => Cow::Borrowed(&file.body),
        Node::Link(target) => Cow::Owned(target.as_os_str().as_encoded_bytes().to_vec().into()),
        Node::Absent | Node::Folder(_) => Cow::Owned(Body::default()),
    }
}

fn as_text(body: &Body) -> Option<Cow<'_, Body>> {
    match Form::of(body) {
        Form::Text => Some(Cow::Borrowed(body)),
        Form::Binary => None,
        Form::Utf16 { big_endian } => Some(Cow::Owned(from_utf16(&body.bytes()[2..], big_endian).into())),
    }
}

fn from_utf16(bytes: &[u8], big_endian: bool) -> Vec<u8> {
    let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
    let letters = char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit));
    letters.map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER)).collect::<String>().into_bytes()
}

/// The old text, with the edits of whole lines that give the new. None if either is binary.
fn text_changes(old: &Body, new: &Body) -> Option<Body> {
    let (old, new) = (as_text(old)?, as_text(new)?);
    let edits: Vec<Edit> = if old.edits.is_empty() && new.shares_base_with(&old) {
        lines::aligned(&old.base, &new.edits)
    } else {
        lines::between(&old.bytes(), &new.bytes(), b"\n")
    };
    Some(Body { base: old.bytes(), edits: edits.into() })
}

/// Lines added, and lines removed.
pub(crate) fn count_lines(old: &Node, new: &Node) -> (usize, usize) {
    let (old, new) = (body_of(old), body_of(new));
    if old.len() == 0 {
        return (as_text(&new).map_or(0, |text| lines::count(&text.bytes())), 0);
    }
    let (mut added, mut removed) = (0, 0);
    let mut count =
        |old: &[u8], new: &[u8]| (added, removed) = (added + lines::count(new), removed + lines::count(old));
    // Edits are counted where they are, since a copy of a large file would double the memory that a patch needs.
    match (Form::of(&old), Form::of(&new), old.edits.is_empty() && new.shares_base_with(&old)) {
        (Form::Text, Form::Text, true) => lines::align(&old.base, &new.edits, &mut |at, new| count(&old.base[at], new)),
        (form @ Form::Utf16 { big_endian }, other, true) if form == other && are_whole_lines(&new, big_endian) => {
            for edit in new.edits.iter() {
                let [old, new] = [&old.base[edit.range.clone()], &edit.bytes].map(|it| from_utf16(it, big_endian));
                lines::compare(&old, 0..old.len(), &new, b"\n", &mut |at, new| count(&old[at], new));
            }
        }
        _ => {
            let text = text_changes(&old, &new).unwrap_or_default();
            text.edits.iter().for_each(|edit| count(&text.base[edit.range.clone()], &edit.bytes));
        }
    }
    (added, removed)
}

/// Whether the edits of a UTF-16 file lie apart, and take and give only lines with their endings.
fn are_whole_lines(body: &Body, big_endian: bool) -> bool {
    let newline = if big_endian { b"\0\n" } else { b"\n\0" };
    let ends_line = |bytes: &[u8]| bytes.len().is_multiple_of(2) && bytes.ends_with(newline);
    let starts_line = |at: usize| at == 2 || ends_line(&body.base[..at]);
    let is_whole = |Edit { range, bytes }: &Edit| {
        starts_line(range.start) && starts_line(range.end) && (bytes.is_empty() || ends_line(bytes))
    };
    body.edits.iter().all(is_whole) && body.edits.is_sorted_by(|one, next| one.range.end < next.range.start)
}
