//! A JavaScript string as UTF-8. Node 20's own encoder takes longer than finding the edits does.

#![allow(unsafe_code, reason = "simdutf takes raw memory")]

use napi::Result;
use napi::bindgen_prelude::{Uint8ArraySlice, Utf16String};
use napi_derive::napi;

const MOST_BYTES_PER_UNIT: usize = 3;

/// Writes `text` into `buffer` from `offset`, and gives the number of bytes: none if it holds a lone surrogate.
#[napi(catch_unwind)]
pub fn write_utf8(text: Utf16String, mut buffer: Uint8ArraySlice, offset: u32) -> Result<u32> {
    // SAFETY: no JavaScript runs meanwhile, and the package shares the buffer with no other thread.
    let room = unsafe { buffer.as_mut() }.get_mut(offset as usize..).unwrap_or_default();
    Ok(convert(&text, room)? as u32)
}

/// `text` must hold no lone surrogate.
pub fn to_string(text: &Utf16String) -> Result<String> {
    let mut bytes = vec![0; MOST_BYTES_PER_UNIT * text.len()];
    let length = convert(text, &mut bytes)?;
    bytes.truncate(length);
    String::from_utf8(bytes).map_err(crate::thrown)
}

fn convert(text: &[u16], room: &mut [u8]) -> Result<usize> {
    if room.len() < MOST_BYTES_PER_UNIT * text.len() {
        return Err(crate::thrown("the buffer is too small"));
    }
    // SAFETY: there is room for the longest result.
    Ok(unsafe { simdutf::convert_utf16_to_utf8(text.as_ptr(), text.len(), room.as_mut_ptr()) })
}
