//! What Python's stable ABI can do with strings, and PyO3 does not wrap. A subclass's own methods have no say.

#![allow(unsafe_code, reason = "they are C functions")]

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{ffi, intern};

pub type Str<'py> = Bound<'py, PyString>;

/// A slice of this many characters stays in the processor's cache, and the allocator reuses its memory for the next.
pub const SLICE: usize = 1 << 14;

/// In code points.
pub fn length(text: &Str<'_>) -> usize {
    // SAFETY: `text` is a live string.
    unsafe { ffi::PyUnicode_GetLength(text.as_ptr()) }.try_into().unwrap_or(0)
}

/// In bytes of memory.
pub fn size(text: &Str<'_>) -> PyResult<usize> {
    text.py().get_type::<PyString>().call_method1(intern!(text.py(), "__sizeof__"), (text,))?.extract()
}

pub fn is_ascii(text: &Str<'_>) -> PyResult<bool> {
    text.py().get_type::<PyString>().call_method1(intern!(text.py(), "isascii"), (text,))?.extract()
}

pub fn slice<'py>(text: &Str<'py>, range: Range<usize>) -> PyResult<Str<'py>> {
    // SAFETY: `text` is a live string, the function checks the bounds, and it gives a new string or sets an error.
    unsafe {
        let slice = ffi::PyUnicode_Substring(text.as_ptr(), range.start.cast_signed(), range.end.cast_signed());
        Ok(Bound::from_owned_ptr_or_err(text.py(), slice)?.cast_into_unchecked())
    }
}

/// Grows `whole` in place if nothing else refers to it, and `more` has no wider characters.
pub fn append<'py>(whole: Str<'py>, more: &Str<'py>) -> PyResult<Str<'py>> {
    let mut whole = whole.into_ptr();
    // SAFETY: both are live. The function takes our reference, and leaves one to a string, or null and an error.
    unsafe {
        ffi::PyUnicode_Append(&raw mut whole, more.as_ptr());
        Ok(Bound::from_owned_ptr_or_err(more.py(), whole)?.cast_into_unchecked())
    }
}

/// Has the allocator put `text` where it can grow to `room` characters, so that it need not move when it is large.
pub fn move_to_room_for(text: Str<'_>, room: usize) -> PyResult<Str<'_>> {
    let (py, length) = (text.py(), length(&text));
    let mut text = text.into_ptr();
    // SAFETY: the function leaves a reference to a string in place of ours, even if it fails. Nothing reads the
    // characters that growing adds: if they cannot be cut off again, the string is dropped.
    unsafe {
        let failed =
            [room.max(length), length].iter().any(|to| ffi::PyUnicode_Resize(&raw mut text, to.cast_signed()) < 0);
        let text = Bound::from_owned_ptr(py, text).cast_into_unchecked();
        if failed { Err(PyErr::fetch(py)) } else { Ok(text) }
    }
}

/// Gives `target` the first character of `source`. Python refuses if anything else refers to `target`.
pub fn copy_first_character(source: &Str<'_>, target: &Str<'_>) -> PyResult<()> {
    // SAFETY: both are live strings. The functions check the index, and the second that the character fits.
    let status = unsafe { ffi::PyUnicode_WriteChar(target.as_ptr(), 0, ffi::PyUnicode_ReadChar(source.as_ptr(), 0)) };
    if status < 0 { Err(PyErr::fetch(target.py())) } else { Ok(()) }
}

/// Replaces the contents of `points` with the code points of `text`.
pub fn read_code_points(text: &Str<'_>, points: &mut Vec<u32>) -> PyResult<()> {
    points.resize(length(text), 0);
    // SAFETY: `text` is a live string. The function is told the size of the buffer, and writes no more.
    let written = unsafe { ffi::PyUnicode_AsUCS4(text.as_ptr(), points.as_mut_ptr(), points.len().cast_signed(), 0) };
    if written.is_null() { Err(PyErr::fetch(text.py())) } else { Ok(()) }
}
