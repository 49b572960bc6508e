//! The ladder: the ways to find one chunk's place, strictest first. No rung forgives a removed line.
//!
//! 1. **As written.** The old lines, whole, after the anchor and the chunk before.
//! 2. **Anywhere.** The old lines, whole, at their only place in the file.
//! 3. **Change by change.** Each run of changed lines where the context that does agree singles it out.
//!
//! Rungs 2 and 3 also try the reading in which a line's own `-` served as its marker.

use std::ops::Range;

use super::anchor::{Anchor, block_end};
use super::indent::Shift;
use super::landing::{Basis, Landing};
use super::{Climb, Placer, runs};
use crate::compare::{ENOUGH, Fit, fit, is_blank, is_near_miss, is_weightless, shorten, weight};
use crate::hunk::Hunk;
use crate::patch::lacks_marker;
use crate::refusal::{candidates, is_applied};
use crate::search::Match;
use crate::text::Line;
use crate::{Cause, Chunk, Mode, RepairKind};

/// A chunk with more matches than this is not told apart by a hint or an anchor's block.
const MOST_MATCHES: usize = 256;

/// `None` passes the chunk to the next rung.
type Rung<'a> = Option<Climb<'a>>;

impl<'a> Placer<'_, 'a> {
    pub(super) fn climb(&self, index: usize) -> Climb<'a> {
        let (chunk, hunk) = (&self.chunks[index], self.hunk(index));
        let anchor = Anchor::find(self.search, &chunk.anchors, self.cursor(), self.mode);
        if hunk.old.is_empty() {
            return self.insert(index, hunk, anchor);
        }
        if let Some(line) = doubtful_unmarked_line(chunk) {
            return Err(Some(Cause::UnmarkedLine { text: shorten(line) }));
        }
        if let Some(outcome) = self.as_written(index, hunk, anchor) {
            return outcome;
        }

        let hunk = self.hunk(index);
        let applied = || is_applied(self.search, &hunk).map(|at| self.already_applied(at));
        if self.mode == Mode::Strict {
            let elsewhere = || self.search.first(&hunk.old, self.search.everywhere());
            let misplaced = || elsewhere().map(|found| self.misplaced(found.start));
            return Err(anchor.fault().or_else(misplaced).or_else(applied));
        }
        let other_reading = Hunk::with_own_markers(chunk);
        let in_either_reading = |rung: &dyn Fn(&Hunk<'a>) -> Rung<'a>| {
            let named = |mut landing: Landing<'a>| {
                landing.repairs.push(RepairKind::OwnMarker);
                landing
            };
            rung(&hunk).or_else(|| Some(rung(other_reading.as_ref()?)?.map(named)))
        };
        let outcome = in_either_reading(&|hunk| self.anywhere(index, hunk, anchor))
            .or_else(|| applied().map(|cause| Err(Some(cause))))
            .or_else(|| in_either_reading(&|hunk| self.change_by_change(index, hunk)));
        self.admit(outcome.unwrap_or(Err(None))?, anchor)
    }

    /// Rung 1: where Codex would put the chunk, unless the patch itself points elsewhere.
    fn as_written(&self, index: usize, written: Hunk<'a>, anchor: Anchor<'_>) -> Rung<'a> {
        let (chunk, search, end) = (&self.chunks[index], self.search, self.search.text.len());
        let from = match anchor {
            Anchor::None => self.cursor(),
            Anchor::Ahead(line) => line.next,
            Anchor::Elsewhere(_) | Anchor::Missing(_) => return None,
        };
        let find = |hunk: &Hunk<'_>| match chunk.end_of_file {
            true => search.match_ending_at(&hunk.old, end).filter(|found| found.start >= from),
            false => search.first(&hunk.old, from..end),
        };
        let (mut found, shorter) = find(&written).map(|found| (found, None)).or_else(|| {
            let shorter = written.without_last_empty_line()?;
            // An empty line to remove must be there, unless it stands for the file's final newline.
            let removes = written.is_removed(written.old.len() - 1);
            Some((find(&shorter).filter(|found| !removes || found.end == end)?, Some(shorter)))
        })?;

        if self.leaves_outer_block(index, found.start) {
            return None;
        }
        if matches!(anchor, Anchor::None)
            && !chunk.end_of_file
            && let Some(twin) = self.twin_behind(&written, found, shorter.is_some())
        {
            return Some(Err(self.ambiguous(&[twin, found])));
        }
        let hunk = shorter.unwrap_or(written);
        if chunk.line_hint.is_some() && !chunk.end_of_file && !self.is_hinted(index, found) {
            let all = search.best(&hunk.old, found.start..end, MOST_MATCHES);
            match all.iter().find(|&&other| self.is_hinted(index, other)) {
                Some(&hinted) => found = hinted,
                None if all.len() > 1 => return Some(Err(self.ambiguous(&all))),
                None => {}
            }
        }
        Some(self.repeats(&hunk, found.start..found.end).and_then(|()| self.land(index, hunk, found, anchor)))
    }

    /// A match above the cursor with as good a claim as the one `found` below it: exact where that is loose, or sharing
    /// only context with the chunk before.
    fn twin_behind(&self, hunk: &Hunk<'_>, found: Match, shortened: bool) -> Option<Match> {
        let (search, previous, first_run) = (self.search, self.landings.last()?, hunk.runs.first()?);
        if shortened || found.fit >= Fit::Indentation {
            let mut exact = search.matches(&hunk.old, 0..found.start).filter(|other| other.fit == Fit::Exact);
            return exact.find(|other| !self.is_taken(other.start..other.end));
        }
        let shared = search.below(previous.changes.last()?.range.end).take_while(|line| line.start < previous.span.end);
        let shared: Vec<_> = shared.collect();
        let starts = shared.iter().rev().take(first_run.removed.start);
        starts.filter_map(|line| search.match_at(&hunk.old, line.start)).find(|other| other.fit <= found.fit)
    }

    /// Rung 2: the only match in the file, or the only one that the chunk's header or neighbour leaves.
    fn anywhere(&self, index: usize, hunk: &Hunk<'a>, anchor: Anchor<'_>) -> Rung<'a> {
        let all = self.search.best(&hunk.old, self.search.everywhere(), MOST_MATCHES);
        all.first()?;
        let only = |keep: &dyn Fn(&Match) -> bool| {
            let mut kept = all.iter().copied().filter(keep);
            kept.next().filter(|_| kept.next().is_none() && all.len() < MOST_MATCHES)
        };
        let under_anchor = || {
            let head = anchor.line()?;
            let end = block_end(self.search, head).unwrap_or(head.next + 1);
            only(&|found| found.end > head.start && found.start < end)
        };
        let after_last_change = || {
            let from = self.landings.last()?.core().end;
            only(&|found| found.start >= from).filter(|_| anchor.fault().is_none())
        };
        let found = only(&|_| true)
            .or_else(|| only(&|&found| self.is_hinted(index, found)))
            .or_else(|| only(&|found| self.chunks[index].end_of_file && self.only_blanks_follow(found.end)))
            .or_else(under_anchor)
            .or_else(after_last_change);
        let Some(found) = found else { return Some(Err(anchor.fault().or_else(|| self.ambiguous(&all)))) };
        Some(self.repeats(hunk, found.start..found.end).and_then(|()| self.land(index, hunk.clone(), found, anchor)))
    }

    /// Rung 3.
    fn change_by_change(&self, index: usize, hunk: &Hunk<'a>) -> Rung<'a> {
        if hunk.runs.is_empty() || self.chunks[index].sent_lines().any(lacks_marker) {
            return None;
        }
        let runs = match runs::place(self.search, hunk) {
            Ok(runs) => runs,
            Err(cause) => return cause.map(|cause| Err(Some(cause))),
        };
        // Context that only partly agrees is too little to move lines by.
        let shift = Shift::between(&runs.pairs);
        if shift.moves_lines() {
            return Some(Err(Some(Cause::Indentation)));
        }
        let landing = self.land_at(index, hunk.clone(), runs.span, runs.ranges, shift);
        Some(landing.map(|landing| Landing { repairs: vec![RepairKind::Context], ..landing }))
    }

    /// Names what a recovered chunk had wrong, or refuses it if its place goes against what it says.
    fn admit(&self, mut landing: Landing<'a>, anchor: Anchor<'_>) -> Climb<'a> {
        let Landing { span, hunk, .. } = &landing;
        let context = hunk.old.iter().enumerate().filter(|&(at, _)| !hunk.is_removed(at));
        let quoted_whole = matches!(landing.basis, Basis::Lines(_));
        let sure = quoted_whole && context.map(|(_, line)| weight(line)).sum::<usize>() >= ENOUGH;
        let appends = hunk.runs.last().is_some_and(|run| run.removed.start == hunk.old.len());
        let off_anchor = self.is_off_anchor(landing.index, anchor, span);
        let end_of_file = self.chunks[landing.index].end_of_file;
        let short_of_end = end_of_file && !self.only_blanks_follow(span.end);
        let above_signpost = self.landings.last().is_some_and(|before| {
            before.changes.is_empty() && before.index + 1 == landing.index && span.end <= before.span.start
        });
        if (off_anchor && !(sure && self.has_own_anchor(landing.index, span.start)))
            || (above_signpost && anchor.line().is_none() && !sure)
            || (short_of_end && (appends || !sure))
        {
            return Err(Some(self.misplaced(span.start)));
        }

        let previous = self.landings.last().map_or(0..0, |previous| previous.span.clone());
        let anchor_holds = match anchor {
            Anchor::None => true,
            Anchor::Ahead(head) => span.start >= head.next || !quoted_whole,
            Anchor::Elsewhere(_) | Anchor::Missing(_) => false,
        };
        let flaws = [
            (span.start < previous.start, RepairKind::OutOfOrder),
            (previous.contains(&span.start), RepairKind::Overlap),
            (!anchor_holds, RepairKind::Anchor),
            (end_of_file && span.end < self.search.text.len(), RepairKind::EndOfFile),
        ];
        landing.anchored &= !off_anchor;
        landing.repairs.extend(flaws.into_iter().filter_map(|(found, kind)| found.then_some(kind)));
        Ok(landing)
    }

    /// Places a chunk that only adds lines.
    fn insert(&self, index: usize, hunk: Hunk<'a>, anchor: Anchor<'_>) -> Climb<'a> {
        let (chunk, text) = (&self.chunks[index], self.search.text);
        let first_line = text.line_at(0).map(|line| text.content(line)).filter(|line| !is_blank(line));
        let named = chunk.anchors.last().map_or("", String::as_str);
        let at = match anchor {
            Anchor::Missing(_) => return Err(anchor.fault()),
            _ if chunk.end_of_file || text.len() == 0 => text.len(),
            // A unified diff's numbers and heading are too rough to place lines by.
            _ if chunk.line_hint.is_some() => return Err(Some(Cause::NoPlace)),
            Anchor::Ahead(line) => line.next,
            Anchor::Elsewhere(line) if fit(named, text.content(line)).is_some() => line.next,
            Anchor::Elsewhere(_) => return Err(Anchor::Missing(named).fault()),
            Anchor::None if self.chunks.len() > 1 => return Err(Some(Cause::NoPlace)),
            Anchor::None if first_line.is_some_and(|line| fit(hunk.added[0], line).is_some()) => {
                return Err(Some(Cause::ResendsFile));
            }
            Anchor::None => text.len(),
        };
        self.repeats(&hunk, at..at)?;
        let mut landing = self.land_at(index, hunk, at..at, std::iter::once(at..at).collect(), Shift::None)?;
        if anchor.line().is_some() && !chunk.end_of_file {
            (landing.basis, landing.anchored) = (Basis::Anchor, true);
        }
        if let Anchor::Elsewhere(_) = anchor {
            landing.repairs.push(RepairKind::Anchor);
        }
        Ok(landing)
    }

    /// Refuses a hunk that adds lines at its edge where they already stand. Such a hunk still matches once applied.
    fn repeats(&self, hunk: &Hunk<'_>, span: Range<usize>) -> Result<(), Option<Cause>> {
        let grows = hunk.added.len() > hunk.runs.iter().map(|run| run.removed.len()).sum();
        if !grows || hunk.is_surrounded() || hunk.added.iter().all(|line| is_weightless(line)) {
            return Ok(());
        }
        let new = hunk.new_lines();
        let found = [self.search.match_at(&new, span.start), self.search.match_ending_at(&new, span.end)];
        let found = found.into_iter().flatten().find(|found| found.fit <= Fit::TrailingSpace);
        found.map_or(Ok(()), |found| Err(Some(self.already_applied(found.start))))
    }

    /// Whether `span` lies above the chunk's anchor, beyond the block of one that was not found as written, or outside
    /// the block that the outermost of several names.
    fn is_off_anchor(&self, index: usize, anchor: Anchor<'_>, span: &Range<usize>) -> bool {
        let is_beyond = |head| block_end(self.search, head).is_some_and(|end| span.start > end);
        let head = anchor.line().or_else(|| self.outer_anchor(index));
        head.is_some_and(|head| span.end <= head.start)
            || matches!(anchor, Anchor::Elsewhere(head) if is_beyond(head))
            || self.leaves_outer_block(index, span.start)
    }

    fn outer_anchor(&self, index: usize) -> Option<Line> {
        let [outer, _, ..] = &self.chunks[index].anchors[..] else { return None };
        Anchor::find(self.search, std::slice::from_ref(outer), self.cursor(), self.mode).line()
    }

    fn leaves_outer_block(&self, index: usize, start: usize) -> bool {
        self.outer_anchor(index).and_then(|head| block_end(self.search, head)).is_some_and(|end| start >= end)
    }

    /// Whether the chunk's anchor also stands above `start`, with no end of its block between.
    fn has_own_anchor(&self, index: usize, start: usize) -> bool {
        let [anchor] = &self.chunks[index].anchors[..] else { return false };
        let nearest = self.search.matches(&[anchor], 0..start).last().and_then(|at| self.search.text.line_at(at.start));
        nearest.is_some_and(|head| block_end(self.search, head).is_none_or(|end| start <= end))
    }

    /// Whether an earlier chunk changes any of these bytes.
    fn is_taken(&self, range: Range<usize>) -> bool {
        self.search.spend(self.landings.len());
        self.landings.iter().map(Landing::core).any(|core| core.start < range.end && range.start < core.end)
    }

    fn ambiguous(&self, found: &[Match]) -> Option<Cause> {
        Some(candidates(self.search, &found.iter().map(|found| found.start).collect::<Vec<_>>()))
    }

    fn misplaced(&self, at: usize) -> Cause {
        Cause::Misplaced { line: self.search.text.number(at) }
    }

    fn already_applied(&self, at: usize) -> Cause {
        Cause::AlreadyApplied { line: self.search.text.number(at) }
    }
}

/// A line without a marker that the next line seems to replace, so that it may have lost a `-` and not a space.
fn doubtful_unmarked_line(chunk: &Chunk) -> Option<&str> {
    let mut previous = "";
    chunk.sent_lines().find_map(|line| {
        let before = std::mem::replace(&mut previous, line);
        let replaces = |added: &str| is_near_miss(before, added.as_bytes());
        (lacks_marker(before) && line.strip_prefix('+').is_some_and(replaces)).then_some(before)
    })
}
