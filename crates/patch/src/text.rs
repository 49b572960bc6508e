//! A file's bytes seen as lines. Nothing is split ahead of time: a line is found from a byte offset when needed.

use std::cell::OnceCell;
use std::iter::successors;

use memchr::{memchr_iter, memchr2, memrchr2};

/// Line numbers are counted once per block of this many bytes.
const BLOCK: usize = 4096;

/// Byte offsets of a line. LF, CRLF and a lone CR each end one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Line {
    pub start: usize,
    /// Where its ending starts.
    pub end: usize,
    /// Where the next line starts.
    pub next: usize,
}

/// ASCII-compatible text with no byte-order mark.
pub(crate) struct Text<'a> {
    pub bytes: &'a [u8],
    lines_before_block: OnceCell<Vec<usize>>,
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, lines_before_block: OnceCell::new() }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn content(&self, line: Line) -> &'a [u8] {
        &self.bytes[line.start..line.end]
    }

    pub fn ending(&self, line: Line) -> &'a [u8] {
        &self.bytes[line.end..line.next]
    }

    pub fn line_at(&self, start: usize) -> Option<Line> {
        let rest = self.bytes.get(start..).filter(|rest| !rest.is_empty())?;
        let Some(length) = memchr2(b'\n', b'\r', rest) else {
            return Some(Line { start, end: self.len(), next: self.len() });
        };
        let end = start + length;
        Some(Line { start, end, next: end + 1 + usize::from(rest[length..].starts_with(b"\r\n")) })
    }

    /// The line that ends at `next`.
    pub fn line_before(&self, next: usize) -> Option<Line> {
        let end = match &self.bytes[..next] {
            [] => return None,
            [.., b'\r', b'\n'] => next - 2,
            [.., b'\n' | b'\r'] => next - 1,
            _ => next,
        };
        Some(Line { start: self.line_start(end), end, next })
    }

    /// The line at `start`, if it is `content` and an LF. This usual case needs no search for its end.
    pub fn exact_line_at(&self, start: usize, content: &str) -> Option<Line> {
        let end = start + content.len();
        let is_there = self.bytes.get(end) == Some(&b'\n') && self.bytes[start..end] == *content.as_bytes();
        (is_there && !content.contains('\r')).then_some(Line { start, end, next: end + 1 })
    }

    /// The same for the line that ends at `next`.
    pub fn exact_line_before(&self, next: usize, content: &str) -> Option<Line> {
        let start = next.checked_sub(content.len() + 1)?;
        self.exact_line_at(start, content).filter(|_| self.bytes[..start].ends_with(b"\n"))
    }

    /// The start of the line whose content holds `offset`.
    pub fn line_start(&self, offset: usize) -> usize {
        memrchr2(b'\n', b'\r', &self.bytes[..offset]).map_or(0, |ending| ending + 1)
    }

    pub fn lines_from(&self, start: usize) -> impl Iterator<Item = Line> {
        let mut next = start;
        std::iter::from_fn(move || self.line_at(next).inspect(|line| next = line.next))
    }

    /// The lines above `start`, nearest first.
    pub fn lines_above(&self, start: usize) -> impl Iterator<Item = Line> {
        successors(self.line_before(start), |line| self.line_before(line.start))
    }

    /// The number, from 1, of the line that starts at `offset`.
    pub fn number(&self, offset: usize) -> usize {
        let counted = self.lines_before_block.get_or_init(|| {
            let starts = (0..=self.len()).step_by(BLOCK);
            let mut total = 0;
            starts
                .map(|start| {
                    let before = total;
                    total += self.endings(start, self.len().min(start + BLOCK));
                    before
                })
                .collect()
        });
        1 + counted[offset / BLOCK] + self.endings(offset - offset % BLOCK, offset)
    }

    fn endings(&self, from: usize, to: usize) -> usize {
        let span = &self.bytes[from..to];
        let lone_crs = memchr_iter(b'\r', span).filter(|at| self.bytes.get(from + at + 1) != Some(&b'\n'));
        memchr_iter(b'\n', span).count() + lone_crs.count()
    }
}
