//! A chunk in its place.

use std::ops::Range;

use super::anchor::Anchor;
use super::indent::Shift;
use super::{Climb, Placer};
use crate::compare::{Fit, indentation, is_blank};
use crate::hunk::{Hunk, Run};
use crate::search::Match;
use crate::splice::Change;
use crate::text::Line;
use crate::{Cause, Mode, RepairKind};

/// What a chunk's place rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Basis {
    /// Its old lines match there, this well. They may match elsewhere too.
    Lines(Fit),
    /// It is an insertion under its anchor.
    Anchor,
    /// Every other place has been ruled out.
    Certain,
}

pub(super) struct Landing<'a> {
    /// The chunk's index in its file.
    pub index: usize,
    /// The reading of it that landed.
    pub hunk: Hunk<'a>,
    /// The bytes that its old lines cover.
    pub span: Range<usize>,
    pub changes: Vec<Change>,
    pub basis: Basis,
    /// Whether an anchor led to it.
    pub anchored: bool,
    pub repairs: Vec<RepairKind>,
    /// Another place for it before the next chunk's.
    pub next_place: Option<usize>,
}

impl Landing<'_> {
    /// The bytes that no other chunk may share: from its first change to its last. Without changes it is inside out.
    pub fn core(&self) -> Range<usize> {
        match (self.changes.first(), self.changes.last()) {
            (Some(first), Some(last)) => first.range.start..last.range.end,
            _ => self.span.end..self.span.start,
        }
    }

    /// Whether it is anywhere but where Codex would look.
    pub fn was_recovered(&self) -> bool {
        self.repairs.iter().any(|&kind| kind != RepairKind::Indentation)
    }
}

impl<'a> Placer<'_, 'a> {
    /// Lands a hunk whose old lines all match at `found`.
    pub(super) fn land(&self, index: usize, hunk: Hunk<'a>, found: Match, anchor: Anchor<'_>) -> Climb<'a> {
        let text = self.search.text;
        let (mut reached, mut start) = (0, found.start);
        let mut start_of = |old: usize| {
            for wanted in &hunk.old[std::mem::replace(&mut reached, old)..old] {
                start = text.exact_line_at(start, wanted).or_else(|| text.line_at(start)).map_or(start, |it| it.next);
            }
            start
        };
        let ranges = hunk.runs.iter().map(|run| start_of(run.removed.start)..start_of(run.removed.end)).collect();
        let mut shift = Shift::None;
        if self.mode == Mode::Repair && found.fit >= Fit::Indentation {
            let actual = text.lines_from(found.start).map(|line| text.content(line));
            shift = Shift::between(&hunk.old.iter().copied().zip(actual).collect::<Vec<_>>());
        }
        let at_end = self.chunks[index].end_of_file && self.only_blanks_follow(found.end);
        let basis = if at_end || self.is_hinted(index, found) { Basis::Certain } else { Basis::Lines(found.fit) };
        let landing = self.land_at(index, hunk, found.start..found.end, ranges, shift)?;
        Ok(Landing { basis, anchored: anchor.line().is_some(), ..landing })
    }

    /// Lands a hunk given the bytes that each of its runs replaces.
    pub(super) fn land_at(
        &self,
        index: usize,
        hunk: Hunk<'a>,
        span: Range<usize>,
        ranges: Vec<Range<usize>>,
        shift: Shift<'_>,
    ) -> Climb<'a> {
        let no_final_newline = self.chunks[index].no_final_newline;
        let mut changes = Vec::with_capacity(ranges.len());
        for (run, range) in hunk.runs.iter().zip(ranges) {
            if self.mode == Mode::Repair
                && (self.mistakes_a_bracket(&hunk, run, &range, shift)
                    || shift.moves_lines() && self.needs_no_shift(&hunk, run, &range))
            {
                return Err(Some(Cause::Indentation));
            }
            let added = shift.apply(&hunk.added[run.added.clone()]).ok_or(Cause::Indentation)?;
            changes.push(Change { range, added, removed_lines: run.removed.len(), no_final_newline });
        }
        let shifted = shift.moves_lines() && !hunk.added.iter().all(is_blank);
        let repairs = Vec::from_iter(shifted.then_some(RepairKind::Indentation));
        Ok(Landing { index, hunk, span, changes, basis: Basis::Certain, anchored: false, repairs, next_place: None })
    }

    /// Whether a line that places `run` (one that it removes, else the one below) is another bracket than was meant.
    fn mistakes_a_bracket(&self, hunk: &Hunk<'_>, run: &Run, range: &Range<usize>, shift: Shift<'_>) -> bool {
        let placing = hunk.old[run.removed.start..].iter().take(run.removed.len().max(1));
        let mut pairs = placing.zip(self.search.below(range.start).map(|line| self.search.text.content(line)));
        pairs.any(|(sent, actual)| sent.as_bytes() != actual && !is_blank(actual) && shift.mistakes(sent, actual))
    }

    /// Whether a run's added lines may have been given the file's indentation already, although its old lines were not.
    fn needs_no_shift(&self, hunk: &Hunk<'_>, run: &Run, range: &Range<usize>) -> bool {
        let (text, has_text) = (self.search.text, |line: &&&str| !is_blank(line));
        let (removed, added) = (&hunk.old[run.removed.clone()], &hunk.added[run.added.clone()]);
        let Some(first) = added.iter().find(has_text) else { return false };
        let is_level = |line: &[u8]| indentation(line) == indentation(first.as_bytes());
        let beside = |lines: &mut dyn Iterator<Item = Line>| {
            lines.map(|line| text.content(line)).find(|line| !is_blank(line)).is_some_and(is_level)
        };
        if removed.iter().any(|line| !is_blank(line)) {
            let only_indents = removed.iter().map(|line| line.trim()).eq(added.iter().map(|line| line.trim()));
            return only_indents || beside(&mut self.search.below(range.start));
        }
        let above = hunk.old[..run.removed.start].iter().rfind(has_text);
        let below = hunk.old[run.removed.end..].iter().find(has_text);
        let opens_block = above.is_some_and(|line| line.trim_end().ends_with([':', '{', '(', '[']));
        let fits_as_sent = opens_block || above.into_iter().chain(below).any(|line| is_level(line.as_bytes()));
        !fits_as_sent && (beside(&mut self.search.above(range.start)) || beside(&mut self.search.below(range.end)))
    }

    /// Whether the chunk's unified-diff header points exactly at `found`.
    pub(super) fn is_hinted(&self, index: usize, found: Match) -> bool {
        self.chunks[index].line_hint.is_some_and(|line| line == self.search.text.number(found.start))
    }

    pub(super) fn only_blanks_follow(&self, at: usize) -> bool {
        self.search.below(at).all(|line| is_blank(self.search.text.content(line)))
    }
}
