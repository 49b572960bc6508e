//! Editing a Python string with one large allocation, since fresh memory costs more than finding the edits does.

#![allow(unsafe_code, reason = "PyO3 does not wrap the two functions that slice and extend a string")]

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyString;

/// Slices of this many characters are small enough for the allocator to reuse one piece of memory.
const SLICE: usize = 1 << 15;
/// Bounds the copying, should an allocator move the result each time that it grows.
const MOST_SLICES: usize = 64;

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
