//! A chunk made ready for placing, and the other ways in which it can be read.

use std::ops::Range;

use foldhash::HashSet;

use crate::patch::split_marker;
use crate::{Chunk, LineKind};

/// Changed lines with no context between them, as indices into [`Hunk::old`] and [`Hunk::added`].
#[derive(Debug, Clone)]
pub(crate) struct Run {
    /// Empty for an insertion.
    pub removed: Range<usize>,
    pub added: Range<usize>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Hunk<'a> {
    /// The context and removed lines, in order.
    pub old: Vec<&'a str>,
    pub added: Vec<&'a str>,
    pub runs: Vec<Run>,
}

impl<'a> Hunk<'a> {
    /// The chunk as written. A byte-order mark that it quotes is dropped if the file has one.
    pub fn new(chunk: &'a Chunk, file_has_bom: bool) -> Self {
        // Empty lines after a pure insertion only space the patch out.
        let body = chunk.body.trim_end_matches('\n');
        let inserts_only = body.starts_with('+') && body.split('\n').all(|line| line.starts_with('+'));
        let mut hunk = Self::read(chunk, chunk.lines().filter(|&(kind, _)| !inserts_only || kind == LineKind::Added));
        if let Some(first) = hunk.old.first_mut().filter(|_| file_has_bom) {
            *first = first.trim_start_matches('\u{feff}');
        }
        hunk
    }

    /// A lone CR ends a line in the file, so it must in the chunk's old lines too.
    fn read(chunk: &Chunk, lines: impl Iterator<Item = (LineKind, &'a str)>) -> Self {
        if memchr::memchr(b'\r', chunk.body.as_bytes()).is_none() {
            return Self::from_lines(lines);
        }
        Self::from_lines(lines.flat_map(|(kind, line)| {
            let ends_line = move |c| c == '\r' && kind != LineKind::Added;
            line.trim_end_matches(ends_line).split(ends_line).map(move |part| (kind, part))
        }))
    }

    fn from_lines(lines: impl Iterator<Item = (LineKind, &'a str)>) -> Self {
        let mut hunk = Self { old: Vec::with_capacity(8), added: Vec::new(), runs: Vec::with_capacity(1) };
        for (kind, line) in lines {
            let (old, added) = (hunk.old.len(), hunk.added.len());
            match kind {
                LineKind::Added => hunk.added.push(line),
                _ => hunk.old.push(line),
            }
            if kind != LineKind::Context {
                let run = hunk.runs.pop_if(|run| run.removed.end == old);
                let (old, added) = run.map_or((old, added), |run| (run.removed.start, run.added.start));
                hunk.runs.push(Run { removed: old..hunk.old.len(), added: added..hunk.added.len() });
            }
        }
        hunk
    }

    /// Every line, with each run's removed lines before its added ones.
    pub fn lines(&self) -> Vec<(LineKind, &'a str)> {
        let of = |kind, lines: &[&'a str]| lines.iter().map(|&line| (kind, line)).collect::<Vec<_>>();
        let (mut lines, mut done) = (Vec::new(), 0);
        for run in &self.runs {
            lines.extend(of(LineKind::Context, &self.old[done..run.removed.start]));
            lines.extend(of(LineKind::Removed, &self.old[run.removed.clone()]));
            lines.extend(of(LineKind::Added, &self.added[run.added.clone()]));
            done = run.removed.end;
        }
        lines.extend(of(LineKind::Context, &self.old[done..]));
        lines
    }

    /// What the file holds once the hunk is applied.
    pub fn new_lines(&self) -> Vec<&'a str> {
        self.lines().into_iter().filter(|&(kind, _)| kind != LineKind::Removed).map(|(_, line)| line).collect()
    }

    /// Whether there is context both above and below the changes.
    pub fn is_surrounded(&self) -> bool {
        let ends = self.runs.first().zip(self.runs.last());
        ends.is_some_and(|(first, last)| first.removed.start > 0 && last.removed.end < self.old.len())
    }

    pub fn is_removed(&self, old: usize) -> bool {
        let run = self.runs.partition_point(|run| run.removed.end <= old);
        self.runs.get(run).is_some_and(|run| run.removed.contains(&old))
    }

    /// Codex's second try, for a model that takes the final newline for an empty line: without the last old line if it
    /// is empty, and then without the last new line if that is.
    pub fn without_last_empty_line(&self) -> Option<Self> {
        if !matches!(self.old[..], [_, .., ""]) {
            return None;
        }
        let mut lines = self.lines();
        for (side, other) in [(LineKind::Removed, LineKind::Added), (LineKind::Added, LineKind::Removed)] {
            match lines.iter().rposition(|&(kind, _)| kind != other).map(|at| (at, lines[at])) {
                Some((at, (kind, ""))) if kind == side => drop(lines.remove(at)),
                Some((at, (_, ""))) => lines[at].0 = other,
                _ => {}
            }
        }
        Some(Self::from_lines(lines.into_iter()))
    }

    /// The reading in which `-->` removes the line `-->`. It could as well be context, so this is safe only for a line
    /// that the chunk adds back, where both come to the same.
    pub fn with_own_markers(chunk: &'a Chunk) -> Option<Self> {
        let added = chunk.sent_lines().filter_map(|line| line.strip_prefix('+'));
        let added: HashSet<_> = added.filter(|line| line.starts_with('-')).collect();
        let read = |line| if added.contains(line) { (LineKind::Removed, line) } else { split_marker(line) };
        chunk.sent_lines().any(|line| added.contains(line)).then(|| Self::read(chunk, chunk.sent_lines().map(read)))
    }
}
