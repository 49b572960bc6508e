//! Reading and editing a Python string a slice at a time, since fresh memory costs more than finding the edits does.

#![allow(unsafe_code, reason = "PyO3 does not wrap the functions that slice, copy and extend a string")]

use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{ffi, intern};

/// Slices of this many characters are small enough for the allocator to reuse one piece of memory.
const SLICE: usize = 1 << 15;
/// Bounds the copying, should an allocator move the result each time that it grows.
const MOST_SLICES: usize = 64;

/// Python knows this without looking.
pub fn is_ascii(text: &Bound<'_, PyString>) -> PyResult<bool> {
    text.call_method0(intern!(text.py(), "isascii"))?.is_truthy()
}

/// Python's own encoder goes a character at a time. It is left the slices that are not mostly ASCII, as code is.
pub fn to_utf8(text: &Bound<'_, PyString>) -> PyResult<Vec<u8>> {
    let (length, step) = (text.len()?, SLICE / 4);
    let (mut utf8, mut room) = (Vec::with_capacity(length + length / 8), vec![0; length.min(step)]);
    let mut is_dense = false;
    for from in (0..length).step_by(step) {
        let (done, points) = (utf8.len(), &mut room[..step.min(length - from)]);
        let part = slice(text, from, from + points.len())?.cast_into::<PyString>()?;
        if is_ascii(&part)? {
            utf8.extend_from_slice(part.to_str()?.as_bytes());
        } else if is_dense || encode(code_points(&part, points)?, &mut utf8).is_none() {
            utf8.truncate(done);
            // The error for the whole text has the surrogate's true position.
            utf8.extend_from_slice(part.encode_utf8().or_else(|_| text.encode_utf8())?.as_bytes());
        }
        is_dense = utf8.len() - done > step + step / 16;
    }
    Ok(utf8)
}

/// None at a surrogate, for which Python has the error.
fn encode(mut points: &[u32], utf8: &mut Vec<u8>) -> Option<()> {
    const BLOCK: usize = 64;
    while !points.is_empty() {
        let is_ascii = |block: &&[u32]| block.iter().fold(0, |all, point| all | point) < 0x80;
        let blocks = points.chunks_exact(BLOCK).take_while(is_ascii).count() * BLOCK;
        let ascii = blocks + points[blocks..].iter().take_while(|&&point| point < 0x80).count();
        utf8.extend(points.split_off(..ascii)?.iter().map(|&point| point as u8));
        let others = points.iter().take_while(|&&point| point >= 0x80).count();
        for &point in points.split_off(..others)? {
            let mut room = [0; 4];
            let len = utf8.len() + char::from_u32(point)?.encode_utf8(&mut room).len();
            // A copy of fixed length needs no call.
            utf8.extend_from_slice(&room);
            utf8.truncate(len);
        }
    }
    Some(())
}

fn code_points<'a>(text: &Bound<'_, PyAny>, room: &'a mut [u32]) -> PyResult<&'a [u32]> {
    // SAFETY: `text` is live, and the function sets an error instead of writing past the length that it is given.
    let copied = unsafe { ffi::PyUnicode_AsUCS4(text.as_ptr(), room.as_mut_ptr(), room.len().cast_signed(), 0) };
    if copied.is_null() { Err(PyErr::fetch(text.py())) } else { Ok(room) }
}

/// `text`, with each range of code points replaced.
pub fn splice<'py>(text: &Bound<'py, PyString>, edits: Vec<(usize, usize, String)>) -> PyResult<Bound<'py, PyAny>> {
    let (py, length) = (text.py(), text.len()?);
    let step = SLICE.max(length / MOST_SLICES);
    let (mut result, mut done) = (PyString::new(py, "").into_any(), 0);
    for (start, end, added) in edits.into_iter().chain([(length, length, String::new())]) {
        for from in (done..start).step_by(step) {
            result = append(result, &slice(text, from, start.min(from + step))?)?;
        }
        (result, done) = (append(result, &PyString::new(py, &added))?, end);
    }
    Ok(result)
}

fn slice<'py>(text: &Bound<'py, PyString>, start: usize, end: usize) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: `text` is a live string, the function checks the bounds, and it gives a new reference or sets an error.
    unsafe {
        let slice = ffi::PyUnicode_Substring(text.as_ptr(), start.cast_signed(), end.cast_signed());
        Bound::from_owned_ptr_or_err(text.py(), slice)
    }
}

/// Grows `whole` in place, as nothing else refers to it.
fn append<'py>(whole: Bound<'py, PyAny>, more: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let mut whole = whole.into_ptr();
    // SAFETY: both are live. The function takes our reference, and leaves a new one, or null and an error.
    unsafe {
        ffi::PyUnicode_Append(&raw mut whole, more.as_ptr());
        Bound::from_owned_ptr_or_err(more.py(), whole)
    }
}
