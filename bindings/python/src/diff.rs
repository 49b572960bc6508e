//! `apply_diff` on a Python string. The result is grown from slices of the input, in one large allocation, since fresh
//! memory costs more than finding the edits does.

use handwright::patch::{DiffError, place_diff};
use handwright_bridge::{self as bridge, Unit};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::strings::{SLICE, Str, append, copy_first_character, is_ascii, length, move_to_room_for, slice};

/// Below this, the work is over sooner than a busy interpreter would hand the GIL back.
const BRIEF_BYTES: usize = 1 << 16;
/// Bounds the copying, should an allocator move the result each time that it grows.
const MOST_SLICES: usize = 64;

pub fn refusal(error: DiffError) -> PyErr {
    PyValueError::new_err(error.to_string())
}

pub fn apply<'py>(input: &Str<'py>, diff: &str) -> PyResult<Str<'py>> {
    let py = input.py();
    // ASCII is read where it is. Borrowing other text would leave a UTF-8 copy attached to the caller's string.
    let encoded = (!is_ascii(input)?).then(|| crate::utf8::encode(input)).transpose()?;
    let (text, unit) = match &encoded {
        Some(encoded) => (&encoded[..], Unit::CodePoint),
        None => (input.to_str()?.as_bytes(), Unit::Byte),
    };
    let place = || {
        let splice = place_diff(text, diff)?;
        Ok((bridge::edits(text, &splice, unit), as_wide_as(splice.pieces(text))))
    };
    let (edits, wide) =
        if text.len() + diff.len() < BRIEF_BYTES { place() } else { py.detach(place) }.map_err(refusal)?;
    drop(encoded);
    let room = length(input) + edits.iter().map(|(_, _, added)| added.len()).sum::<usize>();
    join(pieces(input, edits), PyString::new(py, wide), room)
}

/// A character that Python stores in the same form as it does the widest in these pieces of UTF-8.
fn as_wide_as<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> &'static str {
    match pieces.flatten().fold(0, |highest, &byte| highest.max(byte)) {
        ..0x80 => "\0",
        0x80..0xC4 => "\u{80}",
        0xC4..0xF0 => "\u{100}",
        0xF0.. => "\u{10000}",
    }
}

/// `text` with each range of code points replaced, in pieces that are not empty.
fn pieces<'py>(text: &Str<'py>, edits: Vec<(usize, usize, String)>) -> impl Iterator<Item = PyResult<Str<'py>>> {
    let length = length(text);
    let (step, mut done) = (SLICE.max(length / MOST_SLICES), 0);
    edits.into_iter().chain([(length, length, String::new())]).flat_map(move |(start, end, added)| {
        let kept = (std::mem::replace(&mut done, end)..start).step_by(step);
        let added = (!added.is_empty()).then(|| Ok(PyString::new(text.py(), &added)));
        kept.map(move |from| slice(text, from..start.min(from + step))).chain(added)
    })
}

/// Python copies a string anew whenever a wider character joins it. So `wide`, which must be exactly as wide as the
/// result, stands in for the first character until the end.
fn join<'py>(pieces: impl Iterator<Item = PyResult<Str<'py>>>, wide: Str<'py>, room: usize) -> PyResult<Str<'py>> {
    let mut pieces = pieces.peekable();
    let first = pieces.next().unwrap_or_else(|| Ok(PyString::new(wide.py(), "")))?;
    if pieces.peek().is_none() {
        return Ok(first);
    }
    let opening = append(wide, &slice(&first, 1..length(&first))?)?;
    let opening = if room > SLICE { move_to_room_for(opening, room)? } else { opening };
    let whole = pieces.try_fold(opening, |whole, piece| append(whole, &piece?))?;
    copy_first_character(&first, &whole)?;
    Ok(whole)
}
