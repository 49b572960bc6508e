//! The engine's two entrances: the bytes of an updated file, and of an added one.

use std::borrow::Cow;

use encoding_rs::Encoding;

use crate::encoding::Codec;
use crate::place::place;
use crate::text::Text;
use crate::{Chunk, EncodingFault, LineKind, Mode, Note, Refusal, Repair, Splice};

/// An update that has found its place.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Placed {
    /// The bytes to replace.
    pub splice: Splice,
    /// The chunks that did not match as written.
    pub repairs: Vec<Repair>,
    /// The chunks that fitted more than one place.
    pub notes: Vec<Note>,
    /// How many lines come.
    pub lines_added: usize,
    /// How many lines go.
    pub lines_removed: usize,
}

/// Places `chunks` in `source`, all of them or none.
///
/// `declared` gives the encoding that the project declares for the file, as git's `working-tree-encoding` or
/// EditorConfig's `charset` spells it. It is called at most once, and not for ASCII chunks that land.
pub fn update(
    source: &[u8],
    chunks: &[Chunk],
    mode: Mode,
    declared: &dyn Fn() -> Option<String>,
) -> Result<Placed, Refusal> {
    if chunks.is_empty() {
        return Ok(Placed::default());
    }
    in_encoding(source, chunks, mode, declared, &|text, mode, has_bom| place(text, chunks, mode, has_bom))
}

/// [`update`] for a source that is known to be UTF-8, so that no pass is spent on its encoding.
pub(crate) fn update_utf8(source: &[u8], chunks: &[Chunk], mode: Mode) -> Result<Placed, Refusal> {
    let body = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    let bom = source.len() - body.len();
    Ok(behind_mark(bom, place(&Text::new(body), chunks, mode, bom > 0)?))
}

/// Counts the edits from before a byte-order mark of `bom` bytes.
fn behind_mark(bom: usize, mut placed: Placed) -> Placed {
    placed.splice.edits.iter_mut().for_each(|edit| edit.range = edit.range.start + bom..edit.range.end + bom);
    placed
}

/// Finds edits of a decoded text, given the mode and whether a byte-order mark came before it.
type Placer<'a> = &'a dyn Fn(&Text<'_>, Mode, bool) -> Result<Placed, Refusal>;

/// Runs `place` in the encoding that suits `source` and the text of `chunks`.
pub(crate) fn in_encoding(
    source: &[u8],
    chunks: &[Chunk],
    mode: Mode,
    declared: &dyn Fn() -> Option<String>,
    place: Placer<'_>,
) -> Result<Placed, Refusal> {
    if let Some((codec, body)) = Codec::from_bom(source)? {
        return Ok(behind_mark(source.len() - body.len(), update_in(codec, body, place, mode)?));
    }
    let update_as = |codec: Codec| update_in(codec.without_bom(), source, place, mode);
    let declared = || declared().map(|label| Codec::from_label(&label)).transpose();
    let wide = looks_like_utf16(source);

    if !wide && chunks.iter().all(|chunk| chunk.body.is_ascii() && chunk.anchors.iter().all(|line| line.is_ascii())) {
        return update_as(Codec::UTF_8).or_else(|refusal| {
            // Decoded, the file may fit after all, and its lines can be quoted.
            let undecoded = Encoding::utf8_valid_up_to(source) < source.len() || memchr::memchr(0, source).is_some();
            match undecoded.then(declared) {
                Some(Ok(Some(codec))) if !codec.is_utf8() => update_as(codec),
                _ => Err(refusal),
            }
        });
    }

    let valid = Encoding::utf8_valid_up_to(source);
    let has_wide_text = |wanted: &[LineKind]| {
        chunks.iter().flat_map(Chunk::lines).any(|(kind, line)| wanted.contains(&kind) && !line.is_ascii())
    };
    let contradicted = |codec: Codec| Err(EncodingFault::Contradicted { encoding: codec.name() }.into());
    match declared()? {
        Some(codec) if codec.is_utf16() && (wide || source.is_empty() || source.contains(&0)) => update_as(codec),
        _ if wide => Err(EncodingFault::UnmarkedUtf16.into()),
        Some(codec) if codec.is_utf16() => contradicted(codec),
        None if valid == source.len() => update_as(Codec::UTF_8),
        None => Err(EncodingFault::Undeclared { line: Text::new(source).number(valid) }.into()),
        Some(codec) if codec.is_utf8() && valid < source.len() && !is_mostly_utf8(source) => contradicted(codec),
        Some(codec) if codec.is_utf8() || valid < source.len() || source.is_ascii() => update_as(codec),
        // Declared as something else, yet good UTF-8. Only old lines that match exactly can show which it is.
        Some(codec) if has_wide_text(&[LineKind::Context, LineKind::Removed]) => {
            let strictly = |codec| update_in(codec, source, place, Mode::Strict);
            strictly(codec).or_else(|_| strictly(Codec::UTF_8))
        }
        Some(codec) if has_wide_text(&[LineKind::Added]) => contradicted(codec),
        Some(_) => update_as(Codec::UTF_8),
    }
}

fn update_in(codec: Codec, body: &[u8], place: Placer<'_>, mode: Mode) -> Result<Placed, Refusal> {
    if codec.is_utf8() {
        return place(&Text::new(body), mode, codec.bom);
    }
    let decoded = codec.decode(body);
    let mut placed = place(&Text::new(decoded.as_bytes()), mode, codec.bom)?;
    codec.encode_splice(&mut placed.splice, &decoded, body)?;
    Ok(placed)
}

/// Whether every other byte at the start is NUL. Bytes added to such a file as UTF-8 would ruin it.
fn looks_like_utf16(source: &[u8]) -> bool {
    let pairs = source[..source.len().min(16)].chunks_exact(2);
    pairs.len() >= 2 && [0, 1].into_iter().any(|nul| pairs.clone().all(|pair| pair[nul] == 0 && pair[1 - nul] != 0))
}

/// Tells stray bytes from a legacy file that a blanket `charset = utf-8` happens to cover.
fn is_mostly_utf8(source: &[u8]) -> bool {
    let balance = source.utf8_chunks().map(|part| {
        part.valid().chars().filter(|c| !c.is_ascii()).count() as isize - isize::from(!part.invalid().is_empty())
    });
    balance.sum::<isize>() >= 0
}

/// The bytes of an added file: `content` in the declared encoding, else UTF-8.
///
/// `replaced` is the file that this one overwrites, of which the first four bytes are enough. If that is UTF-16 with a
/// byte-order mark, so is this. Nothing else of it carries over, and lines end in LF.
pub fn create<'a>(
    content: &'a str,
    declared: &dyn Fn() -> Option<String>,
    replaced: Option<&[u8]>,
) -> Result<Cow<'a, [u8]>, Refusal> {
    let codec = match replaced.and_then(|old| Codec::from_bom(old).ok().flatten()) {
        Some((codec, _)) if codec.is_utf16() => codec,
        _ => match declared().map(|label| Codec::from_label(&label)) {
            Some(Err(fault)) if !content.is_ascii() => return Err(fault.into()),
            Some(Ok(codec)) => codec,
            _ => Codec::UTF_8,
        },
    };
    // A mark before `#!` would keep a script from starting.
    Ok(if codec.bom && !(codec.is_utf8() && content.starts_with("#!")) {
        codec.encode(&format!("\u{feff}{}", content.trim_start_matches('\u{feff}')))?.into()
    } else if codec.is_utf8() {
        content.as_bytes().into()
    } else {
        codec.encode(content)?.into()
    })
}
