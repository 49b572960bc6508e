//! Looking at a file's landings together, to refuse those that collide or that were a guess.

use std::ops::Range;

use super::Placer;
use super::anchor::Anchor;
use super::landing::{Basis, Landing};
use crate::compare::Fit;
use crate::refusal::candidates;
use crate::search::Match;
use crate::{Cause, Mode, Note};

impl<'a> Placer<'_, 'a> {
    /// Adds the failures that only show once every chunk is placed, and gives the notes on the rest.
    pub(super) fn review(&mut self) -> Vec<Note> {
        let text = self.search.text;
        self.look_for_next_place(text.len());
        self.search.charge_deferred();
        let mut refused = self.collisions();
        let mut notes = Vec::new();
        // A patch that needed recovery may also be wrong about its order, so the first match is no longer a safe bet.
        let recovered = !self.skipped.is_empty() || self.landings.iter().any(Landing::was_recovered);
        for (at, landing) in self.landings.iter().enumerate().filter(|(_, landing)| !landing.changes.is_empty()) {
            if recovered && !self.is_led_to(at) && !self.is_alone(at) {
                refused.push((landing.index, self.ambiguity(landing)));
            } else if let Some(also) = landing.next_place {
                let line = text.number(landing.span.start);
                notes.push(Note { chunk: landing.index + 1, line, also: text.number(also) });
            }
        }
        if !notes.is_empty() && self.first_chunk_is_a_guess() {
            refused.push((0, self.ambiguity(&self.landings[0])));
        }
        for (index, cause) in refused {
            self.fail(index, Some(cause));
        }
        notes
    }

    /// Chunks may share context, but not changed lines, nor a point of insertion unless their order is as written.
    fn collisions(&self) -> Vec<(usize, Cause)> {
        let mut changes: Vec<(&Range<usize>, &Landing<'_>)> = Vec::with_capacity(self.landings.len());
        for landing in &self.landings {
            changes.extend(landing.changes.iter().map(|change| (&change.range, landing)));
        }
        changes.sort_by_key(|(range, _)| (range.start, range.end));
        let mut refused = Vec::new();
        let Some(&(mut furthest)) = changes.first() else { return refused };
        for &(range, landing) in &changes[1..] {
            let (earlier, other) = furthest;
            if range.start < earlier.end || (range == earlier && other.span.end > landing.span.start) {
                let (first, second) = (other.index.min(landing.index), other.index.max(landing.index));
                refused
                    .push((second, Cause::Collides { other: first + 1, line: self.search.text.number(range.start) }));
            }
            if range.end >= earlier.end {
                furthest = (range, landing);
            }
        }
        refused
    }

    /// The places within `range` that fit a landing as well as its own does.
    fn rivals<'s>(&'s self, landing: &'s Landing<'s>, range: Range<usize>) -> impl Iterator<Item = Match> {
        let fit = if let Basis::Lines(fit) = landing.basis { Some(fit) } else { None };
        fit.into_iter().flat_map(move |fit| {
            self.search.matches(&landing.hunk.old, range.clone()).filter(move |found| found.fit <= fit)
        })
    }

    /// Whether an anchor, or a chunk of context just before, says to take the first match.
    fn is_led_to(&self, at: usize) -> bool {
        let landing = &self.landings[at];
        let signpost = self.landings[..at].last().filter(|before| {
            before.changes.is_empty() && before.index + 1 == landing.index && before.span.end <= landing.span.start
        });
        landing.anchored
            || signpost.is_some_and(|signpost| self.rivals(signpost, self.search.everywhere()).nth(1).is_none())
    }

    /// Whether a landing is its chunk's only match in the file, or the only one between its neighbours.
    fn is_alone(&self, at: usize) -> bool {
        let landing = &self.landings[at];
        let from = self.landings[..at].last().map_or(0, |before| before.core().end);
        let to = self.landings.get(at + 1).map_or(self.search.text.len(), |after| after.core().start);
        let between = from <= landing.span.start && landing.span.end <= to;
        self.rivals(landing, if between { from..to } else { self.search.everywhere() }).nth(1).is_none()
    }

    /// Notes any other place for the last landing that lies before `to`.
    pub(super) fn look_for_next_place(&mut self, to: usize) {
        if let Some(mut last) = self.landings.pop() {
            last.next_place = self.search.deferring(|| self.next_place(&last, to));
            self.landings.push(last);
        }
    }

    fn next_place(&self, landing: &Landing<'_>, to: usize) -> Option<usize> {
        landing.changes.first()?;
        if landing.basis == Basis::Anchor {
            let anchor = self.chunks[landing.index].anchors.last()?;
            return self.search.first(&[anchor], landing.span.end..to).map(|found| found.end);
        }
        let from = self.search.text.line_at(landing.span.start)?.next;
        self.rivals(landing, from..to).next().map(|found| found.start)
    }

    /// Whether the first chunk, with no anchor or chunk before it to go by, could lie further down with another result
    /// and still leave room for all the others.
    fn first_chunk_is_a_guess(&self) -> bool {
        let (search, first) = (self.search, &self.landings[0]);
        if first.index > 0 || first.anchored || first.changes.is_empty() {
            return false;
        }
        let mut previous = None;
        let differing = self.rivals(first, first.span.start..search.text.len()).find(|&found| {
            let Ok(here) = self.land(0, first.hunk.clone(), found, Anchor::None) else { return true };
            let differs = previous.as_ref().is_some_and(|previous| !self.same_result(previous, &here));
            previous = Some(here);
            differs
        });
        let Some(Match { end: mut cursor, .. }) = differing else { return false };
        for landing in &self.landings[1..] {
            let chunk = &self.chunks[landing.index];
            match Anchor::find(search, &chunk.anchors, cursor, Mode::Strict) {
                Anchor::Ahead(line) => cursor = line.next,
                Anchor::Missing(_) if !landing.was_recovered() => return false,
                _ => {}
            }
            if cursor <= landing.span.start {
                break;
            }
            if landing.basis != Basis::Anchor {
                let Some(moved) = self.rivals(landing, cursor..search.text.len()).next() else { return false };
                cursor = moved.end;
            }
        }
        true
    }

    /// Whether two landings of one chunk, `a` above `b`, give the same file, as when one of two like lines is removed.
    fn same_result(&self, a: &Landing<'_>, b: &Landing<'_>) -> bool {
        let bytes = self.search.text.bytes;
        let result = |landing: &Landing<'_>| {
            let (mut result, mut done) = (Vec::new(), a.span.start);
            for change in &landing.changes {
                result.extend([&bytes[done..change.range.start], change.added.as_bytes()].concat());
                done = change.range.end;
            }
            result.extend(&bytes[done..b.span.end]);
            result.retain(|&byte| byte != b'\r');
            result
        };
        result(a) == result(b)
    }

    fn ambiguity(&self, landing: &Landing<'_>) -> Cause {
        let fit = if let Basis::Lines(fit) = landing.basis { fit } else { Fit::Exact };
        let all = self.search.matches(&landing.hunk.old, self.search.everywhere()).filter(|found| found.fit <= fit);
        candidates(self.search, &all.take(6).map(|found| found.start).collect::<Vec<_>>())
    }
}
