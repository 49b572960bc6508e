//! When a line of a patch and a line of a file count as the same.

use bstr::ByteSlice;

/// How closely two lines agree: Codex's four passes, best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Exact,
    TrailingSpace,
    Indentation,
    Punctuation,
}

pub(crate) fn fit(wanted: &str, actual: &[u8]) -> Option<Fit> {
    let wanted = wanted.as_bytes();
    if wanted == actual {
        return Some(Fit::Exact);
    }
    let (wanted, actual) = (trim_end(wanted), trim_end(actual));
    if wanted == actual {
        return Some(Fit::TrailingSpace);
    }
    let (wanted, actual) = (trim_start(wanted), trim_start(actual));
    if wanted == actual {
        return Some(Fit::Indentation);
    }
    // Most lines first differ in plain ASCII, which folding leaves as it is.
    if wanted.iter().zip(actual).find(|(a, b)| a != b).is_some_and(|(a, b)| a.is_ascii() && b.is_ascii()) {
        return None;
    }
    // A stray byte reads as U+FFFD, but a patch that takes it for one would write that in its place.
    (wanted.chars().map(fold).eq(actual.chars().map(fold)) && actual.is_utf8()).then_some(Fit::Punctuation)
}

/// The ASCII character that `c` looks like, or `c`.
pub(crate) const fn fold(c: char) -> char {
    match c {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        _ => c,
    }
}

/// Whether every line that fits has this very character too.
const fn is_stable(c: char) -> bool {
    !c.is_whitespace() && !matches!(fold(c), '-' | '\'' | '"')
}

/// The longest part of `line` that every line which fits it holds too.
pub(crate) fn longest_stable_piece(line: &str) -> &str {
    // A table, since branches on each character are mostly mispredicted.
    const IN_ASCII: u128 = {
        let (mut stable, mut byte) = (0, 0_u8);
        while byte < 128 {
            stable |= (is_stable(byte as char) as u128) << byte;
            byte += 1;
        }
        stable
    };
    let (mut run, mut longest) = (0, (0, 0));
    for (at, c) in line.char_indices() {
        let stable = if c.is_ascii() { IN_ASCII >> c as u32 & 1 == 1 } else { is_stable(c) };
        run = usize::from(stable) * (run + c.len_utf8());
        longest = std::hint::select_unpredictable(run >= longest.0, (run, at + c.len_utf8()), longest);
    }
    &line[longest.1 - longest.0..longest.1]
}

pub(crate) fn trim_start(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii_start();
    if line.first().is_some_and(u8::is_ascii_graphic) { line } else { line.trim_start_with(char::is_whitespace) }
}

fn trim_end(line: &[u8]) -> &[u8] {
    if line.last().is_some_and(u8::is_ascii_graphic) { line } else { line.trim_end_with(char::is_whitespace) }
}

pub(crate) fn trim(line: &[u8]) -> &[u8] {
    trim_start(trim_end(line))
}

pub(crate) fn is_blank(line: impl AsRef<[u8]>) -> bool {
    trim_start(line.as_ref()).is_empty()
}

pub(crate) fn indentation(line: &[u8]) -> &[u8] {
    &line[..line.iter().take_while(|&&b| b == b' ' || b == b'\t').count()]
}

/// How much a line says about a place: its letters and digits.
pub(crate) fn weight(line: &str) -> usize {
    line.chars().filter(|c| c.is_alphanumeric()).count()
}

/// Whether the line has no weight, as a bracket has none.
pub(crate) fn is_weightless(line: &str) -> bool {
    !line.chars().any(char::is_alphanumeric)
}

/// The weight that identifies a place.
pub(crate) const ENOUGH: usize = 16;

/// Whether the lines share more than half their bytes, counted from both ends. Such a near miss is never a match: it
/// marks a line that was changed or misquoted.
pub(crate) fn is_near_miss(wanted: &str, actual: &[u8]) -> bool {
    let (wanted, actual) = (trim(wanted.as_bytes()), trim(actual));
    let (head, tail) = common_ends(wanted, actual);
    2 * (head + tail) > wanted.len().max(actual.len())
}

/// The lengths of the common start and of the common end of the rest.
pub(crate) fn common_ends(a: &[u8], b: &[u8]) -> (usize, usize) {
    let head = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    (head, a[head..].iter().rev().zip(b[head..].iter().rev()).take_while(|(a, b)| a == b).count())
}

/// The most bytes of one line that an error carries.
pub(crate) const LONGEST_QUOTE: usize = 1000;

/// `line` as text for an error, ending in `…` if it was cut.
pub(crate) fn shorten(line: impl AsRef<[u8]>) -> String {
    let line = line.as_ref();
    match line.char_indices().find(|&(_, end, _)| end > LONGEST_QUOTE) {
        Some((cut, ..)) => format!("{}…", line[..cut].as_bstr()),
        None => line.to_str_lossy().into_owned(),
    }
}
