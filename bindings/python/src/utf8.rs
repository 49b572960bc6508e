//! A Python string as UTF-8. Python's own encoder alone would take a quarter of the time that the SDK takes in all.

#![allow(unsafe_code, reason = "simdutf and madvise take raw memory")]

use std::ops::Range;

use handwright_threads::with_help;
use pyo3::exceptions::PyUnicodeError;
use pyo3::prelude::*;

use crate::strings::{SLICE, Str, length, read_code_points, size, slice};

const MOST_BYTES_PER_POINT: usize = 4;
/// From this many characters, getting fresh pages is worth a second thread.
const LARGE: usize = 1 << 21;

pub fn encode(text: &Str<'_>) -> PyResult<Vec<u8>> {
    let length = length(text);
    // A little more than Python's own form takes, so that the edited string can have this memory next.
    let room = size(text)?.max(length) / 16 * 17;
    let mut utf8 = Vec::<u8>::with_capacity(room + MOST_BYTES_PER_POINT * SLICE.min(length));
    let (mut points, mut done) = (Vec::new(), 0);
    let start = utf8.as_mut_ptr().expose_provenance();
    let mut encode_up_to = |bytes: usize| -> PyResult<()> {
        while done < length && utf8.len() < bytes {
            read_code_points(&slice(text, done..length.min(done + SLICE))?, &mut points)?;
            if !push(&mut utf8, &points) {
                // Python's own error says where the surrogate is.
                return Err(text.encode_utf8().err().unwrap_or_else(|| PyUnicodeError::new_err(())));
            }
            done += points.len();
        }
        Ok(())
    };
    if cfg!(target_os = "linux") && length >= LARGE {
        // The buffer cannot move before it holds a byte for each character. The helper starts a little way ahead.
        with_help(1, || encode_up_to(length), || populate(start + length / 8..start + length)).0?;
    }
    encode_up_to(usize::MAX)?;
    Ok(utf8)
}

/// Fails if there is a surrogate. `points` must not be empty.
fn push(utf8: &mut Vec<u8>, points: &[u32]) -> bool {
    utf8.reserve(MOST_BYTES_PER_POINT * points.len());
    // SAFETY: there is room for the longest result, and the function gives the number of bytes that it has written.
    unsafe {
        let end = utf8.spare_capacity_mut().as_mut_ptr().cast();
        let written = simdutf::convert_utf32_to_utf8(points.as_ptr(), points.len(), end);
        utf8.set_len(utf8.len() + written);
        written > 0
    }
}

/// Has the kernel supply the pages at these addresses, which takes twice as long as filling them.
#[cfg(target_os = "linux")]
fn populate(addresses: Range<usize>) {
    use rustix::mm::{Advice, madvise};

    /// A multiple of any page size. One call for all would keep the other thread's allocator waiting.
    const STEP: usize = 1 << 18;
    for block in addresses.start.div_ceil(STEP)..addresses.end / STEP {
        let start = std::ptr::with_exposed_provenance_mut(block * STEP);
        // SAFETY: the block lies within a live buffer, and this advice changes none of its contents.
        let _ = unsafe { madvise(start, STEP, Advice::LinuxPopulateWrite) };
    }
}

#[cfg(not(target_os = "linux"))]
fn populate(_: Range<usize>) {}
