//! The last rung: placing each run of changed lines alone, when the chunk's context is stale, misquoted or has gaps.
//!
//! A run fits where its removed lines all match or, if it removes nothing, where it touches its neighbours. Each such
//! place is weighed by the context that agrees outwards from it, blank lines aside, and one must clearly win.

use std::cmp::Reverse;
use std::ops::Range;

use super::anchor::block_end;
use super::indent::Shift;
use crate::Cause;
use crate::align::{Alignment, Step, probes, score};
use crate::compare::{ENOUGH, fit, indentation, is_blank, is_near_miss, is_weightless, weight};
use crate::hunk::{Hunk, Run};
use crate::misquote::{Misquote, surest_piece};
use crate::refusal::candidates;
use crate::search::Search;
use crate::text::Line;

/// A run that fits more places than this is not placed.
const MOST_PLACES: usize = 1024;
/// How many non-blank lines of context on each side of a run count as evidence.
const REACH: usize = 12;

/// Where a hunk's runs go.
pub(super) struct Runs<'a> {
    /// From the first line of context that agrees to the last.
    pub span: Range<usize>,
    pub ranges: Vec<Range<usize>>,
    /// Each old line that fits, with the file's.
    pub pairs: Vec<(&'a str, &'a [u8])>,
}

pub(super) fn place<'a>(search: &Search<'a>, hunk: &Hunk<'a>) -> Result<Runs<'a>, Option<Cause>> {
    if hunk.added.iter().any(|line| line.contains('\u{fffd}')) {
        return Err(Some(Cause::Garbled));
    }
    let mut placed = Runs { span: search.text.len()..0, ranges: Vec::new(), pairs: Vec::new() };
    for run in &hunk.runs {
        let finder = RunFinder::new(search, hunk, run);
        let place = finder.best()?;
        let range = finder.range_at(&place).ok_or(None)?;
        if placed.ranges.last().is_some_and(|before| range.start < before.end) {
            return Err(None);
        }
        if let Some(at) = finder.added_nearby(&range) {
            return Err(Some(Cause::AlreadyApplied { line: search.text.number(at) }));
        }
        if finder.leaves_its_block(&place)
            || finder.has_near_miss(&place)
            || finder.neighbours_meet_elsewhere(&place)
            || finder.has_rival(&place)
        {
            return Err(None);
        }
        let removed = run.removed.clone().zip(search.below(range.start));
        for (old, line) in place.context.iter().copied().chain(removed) {
            let (sent, actual) = (hunk.old[old], search.text.content(line));
            placed.span = placed.span.start.min(line.start)..placed.span.end.max(line.next);
            if fit(sent, actual).is_some() {
                placed.pairs.push((sent, actual));
            } else if let Some(misquote) = Misquote::between(sent, actual)
                && hunk.added.iter().any(|added| misquote.spoils(sent, actual, added))
            {
                return Err(misquote.cause());
            }
        }
        placed.span = placed.span.start.min(range.start)..placed.span.end.max(range.end);
        placed.ranges.push(range);
    }
    Ok(placed)
}

/// Somewhere that a run fits.
struct Place {
    /// Its removed lines or, if those are all blank, the blank lines between its neighbours.
    bytes: Range<usize>,
    /// The old lines that agree outwards from it, by index, each with the file's line.
    context: Vec<(usize, Line)>,
    weight: usize,
}

struct RunFinder<'s, 'a> {
    search: &'s Search<'a>,
    hunk: &'s Hunk<'a>,
    run: &'s Run,
    removed: &'s [&'a str],
    /// The indices of the non-blank old lines on each side, nearest first.
    above: Vec<usize>,
    below: Vec<usize>,
    /// It removes no text, so only its neighbours can place it.
    inserts: bool,
}

impl<'s, 'a> RunFinder<'s, 'a> {
    fn new(search: &'s Search<'a>, hunk: &'s Hunk<'a>, run: &'s Run) -> Self {
        let has_text = |&at: &usize| !is_blank(hunk.old[at]);
        let removed = &hunk.old[run.removed.clone()];
        let above = (0..run.removed.start).rev().filter(has_text).take(REACH).collect();
        let below = (run.removed.end..hunk.old.len()).filter(has_text).take(REACH).collect();
        Self { search, hunk, run, removed, above, below, inserts: removed.iter().all(is_blank) }
    }

    /// A sole place needs enough weight with its removed lines. One of several needs it from context alone, and twice
    /// as much as the next.
    fn best(&self) -> Result<Place, Option<Cause>> {
        let fits: Vec<_> = if self.inserts {
            self.gaps()
        } else {
            let found = self.search.matches(self.removed, self.search.everywhere());
            found.take(MOST_PLACES).map(|found| found.start..found.end).collect()
        };
        if fits.len() == MOST_PLACES {
            return Err(None);
        }
        let mut places: Vec<_> = fits.into_iter().filter_map(|bytes| self.weigh(bytes)).collect();
        places.sort_by_key(|place| Reverse(place.weight));
        let own: usize = self.removed.iter().map(|line| weight(line)).sum();
        match &places[..] {
            [only] if only.weight + own >= ENOUGH => {}
            [best, next, ..] if best.weight >= ENOUGH.max(2 * next.weight) => {}
            [best, next, ..] if best.weight == next.weight && best.weight + own >= ENOUGH => {
                let tied = places.iter().take_while(|place| place.weight == best.weight);
                let top = |place: &Place| {
                    place.context.iter().map(|(_, line)| line.start).fold(place.bytes.start, usize::min)
                };
                return Err(Some(candidates(self.search, &tied.map(top).collect::<Vec<_>>())));
            }
            _ => return Err(None),
        }
        Ok(places.swap_remove(0))
    }

    /// The blank stretches, perhaps empty, beside each line that may be one of the run's neighbours.
    fn gaps(&self) -> Vec<Range<usize>> {
        let (search, old) = (self.search, &self.hunk.old);
        let mut neighbours: Vec<_> = [self.above.first(), self.below.first()].into_iter().flatten().copied().collect();
        neighbours.sort_by_key(|&at| Reverse(weight(old[at])));
        let quoted = |at: usize| -> Vec<_> {
            let found = search.matches(&old[at..=at], search.everywhere());
            found.take(MOST_PLACES).map(|found| found.start..found.end).collect()
        };
        let misquoted = |at: usize| -> Vec<_> {
            let piece = Some(surest_piece(old[at])).filter(|piece| !piece.is_empty() && search.can_afford_a_scan());
            let lines = piece.into_iter().flat_map(|piece| search.lines_holding(piece, search.everywhere()));
            lines.filter(|&line| self.agrees(at, line)).take(MOST_PLACES).map(|line| line.start..line.next).collect()
        };
        let ways: [&dyn Fn(usize) -> Vec<Range<usize>>; 2] = [&quoted, &misquoted];
        let mut found = ways.into_iter().flat_map(|way| neighbours.iter().map(move |&at| (at, way(at))));
        let Some((at, lines)) = found.find(|(_, lines)| !lines.is_empty()) else { return Vec::new() };
        let blank = |line: &Line| is_blank(search.text.content(*line));
        let gap = |line: Range<usize>| {
            if at < self.run.removed.start {
                line.end..search.below(line.end).take_while(blank).last().map_or(line.end, |last| last.next)
            } else {
                search.above(line.start).take_while(blank).last().map_or(line.start, |first| first.start)..line.start
            }
        };
        lines.into_iter().map(gap).collect()
    }

    fn agrees(&self, old: usize, line: Line) -> bool {
        let (sent, actual) = (self.hunk.old[old], self.search.text.content(line));
        self.search.spend(sent.len());
        (fit(sent, actual).is_some() || Misquote::between(sent, actual).is_some())
            && !Shift::None.mistakes(sent, actual)
    }

    fn with_text(&self, lines: impl Iterator<Item = Line>) -> impl Iterator<Item = Line> {
        lines.filter(|&line| !is_blank(self.search.text.content(line)))
    }

    /// `None` for an insertion that does not touch every neighbour that it has.
    fn weigh(&self, bytes: Range<usize>) -> Option<Place> {
        let side = |old: &[usize], lines: &mut dyn Iterator<Item = Line>| {
            let pairs = old.iter().copied().zip(self.with_text(lines));
            let agreeing: Vec<_> = pairs.take_while(|&(old, line)| self.agrees(old, line)).collect();
            (!self.inserts || old.is_empty() || !agreeing.is_empty()).then_some(agreeing)
        };
        let mut context = side(&self.above, &mut self.search.above(bytes.start))?;
        context.extend(side(&self.below, &mut self.search.below(bytes.end))?);
        let weight = context.iter().map(|&(old, line)| {
            let sent = self.hunk.old[old];
            // Of a misquoted line, only the ASCII is known to agree.
            let whole = fit(sent, self.search.text.content(line)).is_some();
            if whole { weight(sent) } else { sent.bytes().filter(u8::is_ascii_alphanumeric).count() }
        });
        Some(Place { weight: weight.sum(), bytes, context })
    }

    /// The bytes that the run replaces, unless the blank lines between its neighbours leave that in doubt.
    fn range_at(&self, place: &Place) -> Option<Range<usize>> {
        if !self.inserts {
            return Some(place.bytes.clone());
        }
        let (Range { start, end }, removed) = (self.run.removed.clone(), self.removed.len());
        let blanks = self.search.below(place.bytes.start).take_while(|line| line.start < place.bytes.end);
        let starts: Vec<_> = blanks.map(|line| line.start).chain([place.bytes.end]).collect();
        let spare = (starts.len() - 1).checked_sub(removed)?;
        let before = self.above.first().map(|above| start - above - 1);
        let after = self.below.first().map(|below| below - end);
        let at = match (before, after) {
            _ if spare == 0 => 0,
            (Some(before), Some(after)) if before + after == spare => before,
            (Some(0), Some(1..)) => 0,
            (Some(1..), Some(0)) => spare,
            (Some(before), None) if before <= spare => before,
            (None, Some(after)) => spare.checked_sub(after)?,
            _ => return None,
        };
        Some(starts[at]..starts[at + removed])
    }

    /// Where the run's added lines already stand, within three lines of `range`.
    fn added_nearby(&self, range: &Range<usize>) -> Option<usize> {
        let added: Vec<_> = self.hunk.added[self.run.added.clone()].iter().filter(|line| !is_blank(line)).collect();
        let quoted = || self.above.iter().chain(&self.below).map(|&at| &self.hunk.old[at]);
        if added.iter().all(|line| quoted().any(|context| context.trim() == line.trim())) {
            return None;
        }
        let reach = added.len() + 3;
        let mut above: Vec<_> = self.with_text(self.search.above(range.start)).take(reach).collect();
        above.reverse();
        let below: Vec<_> = self.with_text(self.search.below(range.end)).take(reach).collect();
        let same = |(sent, &line): (&&&str, &Line)| fit(sent, self.search.text.content(line)).is_some();
        let mut windows = above.windows(added.len()).chain(below.windows(added.len()));
        windows.find(|lines| added.iter().zip(*lines).all(same)).map(|lines| lines[0].start)
    }

    /// Whether a neighbour that the place does not touch has beside it a near miss of the run's own line.
    fn has_near_miss(&self, place: &Place) -> bool {
        let (search, old) = (self.search, &self.hunk.old);
        let mut removed = self.removed.iter().filter(|line| !is_blank(line));
        let sides = [(self.above.first(), removed.clone().next()), (self.below.first(), removed.next_back())];
        sides.into_iter().any(|side| {
            let (Some(&at), Some(own)) = side else { return false };
            let apart =
                !is_weightless(old[at]) && !is_weightless(own) && place.context.iter().all(|&(known, _)| known != at);
            let mut found = search.matches(&old[at..=at], search.everywhere()).take(MOST_PLACES);
            apart
                && found.any(|found| {
                    let beside = match at < self.run.removed.start {
                        true => self.with_text(search.below(found.end)).next(),
                        false => self.with_text(search.above(found.start)).next(),
                    };
                    beside.is_some_and(|line| {
                        !place.bytes.contains(&line.start) && is_near_miss(own, search.text.content(line))
                    })
                })
        })
    }

    /// Whether the chunk puts the run inside a block whose head is in the file, and the place lies in no such block.
    fn leaves_its_block(&self, place: &Place) -> bool {
        let (search, old) = (self.search, &self.hunk.old);
        let (Some(&above), Some(own)) = (self.above.first(), self.removed.iter().find(|line| !is_blank(line))) else {
            return false;
        };
        let is_head = indentation(old[above].as_bytes()).len() < indentation(own.as_bytes()).len();
        if !is_head || is_weightless(old[above]) || place.context.iter().any(|&(known, _)| known == above) {
            return false;
        }
        let heads: Vec<_> = search.matches(&old[above..=above], search.everywhere()).take(MOST_PLACES).collect();
        let nearest =
            heads.iter().rfind(|head| head.end <= place.bytes.start).and_then(|head| search.text.line_at(head.start));
        !heads.is_empty() && nearest.and_then(|head| block_end(search, head)).is_none_or(|end| end <= place.bytes.start)
    }

    /// Whether the run's two neighbours, which the place does not both touch, stand elsewhere with just room for it.
    fn neighbours_meet_elsewhere(&self, place: &Place) -> bool {
        let (search, old) = (self.search, &self.hunk.old);
        let (Some(&above), Some(&below)) = (self.above.first(), self.below.first()) else { return false };
        let touches = |at: usize| place.context.iter().any(|&(known, _)| known == at);
        if (touches(above) && touches(below)) || weight(old[above]) + weight(old[below]) < ENOUGH {
            return false;
        }
        search.matches(&old[above..=above], search.everywhere()).take(MOST_PLACES).any(|found| {
            let mut room = self.with_text(search.below(found.end)).take(self.removed.len() + 1);
            let met = room.find(|&line| self.agrees(below, line));
            met.is_some_and(|line| !(found.end..line.start).contains(&place.bytes.start))
        })
    }

    /// Whether the run with its context aligns as well somewhere that it does not fit. Then the model meant that place,
    /// where the lines have changed, and the one that fits is only a twin.
    fn has_rival(&self, place: &Place) -> bool {
        let Range { start, end } = self.run.removed;
        let from = self.above.last().map_or(start, |&first| first);
        let old = &self.hunk.old[from..self.below.last().map_or(end, |last| last + 1)];
        let own_lines = if self.inserts {
            self.above.first().map_or(end, |&at| at)..self.below.first().map_or(start, |at| at + 1)
        } else {
            start..end
        };
        let is_own = |at: usize| own_lines.contains(&(from + at));
        let (at, line) = place.context.first().map_or((start, place.bytes.start), |&(at, line)| (at, line.start));
        let here = Alignment::new(self.search, old, at - from, line);
        let around = |alignment: &Alignment| score(old, &alignment.steps, |at| !is_own(at));

        let is_here = |line: Line| place.bytes.start <= line.next && line.start <= place.bytes.end;
        let outdoes = |there: &Alignment| {
            let agreeing = there.steps.iter().filter_map(|step| match *step {
                Step::Same(at, line) | Step::NearMiss(at, line) if !is_blank(old[at]) => Some((at, line)),
                _ => None,
            });
            let agreeing: Vec<_> = agreeing.collect();
            let (Some(&(first, _)), Some(&(last, _))) = (agreeing.first(), agreeing.last()) else { return false };
            let any = |test: &dyn Fn(usize, Line) -> bool| agreeing.iter().any(|&(at, line)| test(at, line));
            let is_known = |line: Line| is_here(line) || place.context.iter().any(|&(_, known)| known == line);

            let has_own_line = any(&|at, line| is_own(at) && !is_weightless(old[at]) && !is_known(line));
            let surrounds = from + first < start && from + last >= end && !any(&|_, line| is_here(line));
            let quotes_place = any(&|at, line| !is_own(at) && place.bytes.contains(&line.start));
            let moved = |&(known, _): &(usize, Line)| any(&|at, line| from + at == known && !is_known(line));
            let has_same_context = place.weight > 0 && place.context.iter().all(moved);
            let better_context = around(there) > around(&here);
            (has_own_line || surrounds || quotes_place) && (better_context || there.score >= here.score)
                || (has_same_context && better_context)
        };
        probes(old).into_iter().any(|at| {
            let found = self.search.matches(&old[at..=at], self.search.everywhere());
            found.take(256).any(|found| outdoes(&Alignment::new(self.search, old, at, found.start)))
        })
    }
}
