//! Laying a chunk's old lines beside the file's, differences and all.
//!
//! An alignment never places a chunk, so near misses are welcome. It explains a refusal, or casts doubt on a place.

use std::cmp::Reverse;

use crate::compare::{fit, is_blank, is_near_miss, is_weightless, weight};
use crate::misquote::Misquote;
use crate::search::Search;
use crate::text::Line;

/// How many lines may be skipped to regain step after a difference.
const LOOKAHEAD: usize = 24;

/// One step of the walk. Old lines are given by index.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Step {
    Same(usize, Line),
    NearMiss(usize, Line),
    Differs(usize, Line),
    Missing(usize),
    Unlisted(Line),
}

pub(crate) struct Alignment {
    pub steps: Vec<Step>,
    pub score: usize,
}

impl Alignment {
    /// Aligns `old` outwards from its line `at`, which lies at `start` in the file.
    pub fn new(search: &Search<'_>, old: &[&str], at: usize, start: usize) -> Self {
        let mut steps = walk(search, old, (0..at).rev().collect(), search.above(start));
        steps.reverse();
        steps.extend(walk(search, old, (at..old.len()).collect(), search.below(start)));
        Self { score: score(old, &steps, |_| true), steps }
    }
}

/// Twice the weight of the `counted` lines that agree, and once that of near misses, less one for each line skipped.
pub(crate) fn score(old: &[&str], steps: &[Step], counted: impl Fn(usize) -> bool) -> usize {
    let agreement = steps.iter().map(|step| match *step {
        Step::Same(at, _) if counted(at) => 2 * weight(old[at]) + 1,
        Step::NearMiss(at, _) if counted(at) => weight(old[at]),
        _ => 0,
    });
    agreement.sum::<usize>().saturating_sub(steps.iter().filter(|step| matches!(step, Step::Unlisted(_))).count())
}

/// The indices of the few old lines most worth searching for, best first.
pub(crate) fn probes(old: &[&str]) -> Vec<usize> {
    let mut probes: Vec<_> = (0..old.len()).filter(|&at| !is_blank(old[at])).collect();
    probes.sort_by_cached_key(|&at| Reverse(weight(old[at])));
    probes.truncate(8);
    probes
}

pub(crate) fn resembles(sent: &str, actual: &[u8]) -> bool {
    is_near_miss(sent, actual) || Misquote::between(sent, actual).is_some()
}

/// Walks the `order` of old lines beside `lines`, regaining step after a difference by the shortest skip.
fn walk(search: &Search<'_>, old: &[&str], order: Vec<usize>, lines: impl Iterator<Item = Line>) -> Vec<Step> {
    let lines: Vec<_> = lines.take(if order.is_empty() { 0 } else { 2 * order.len() + LOOKAHEAD }).collect();
    let content = |line: Line| search.text.content(line);
    let (mut order, mut lines, mut steps) = (&order[..], &lines[..], Vec::new());
    while let Some(&at) = order.first() {
        let agree = |&(ours, theirs): &(usize, usize)| {
            let Some(&line) = lines.get(theirs) else { return false };
            let sent = old[order[ours]];
            search.spend(sent.len());
            // A far line must say something to be believed.
            (ours == theirs || !is_weightless(sent) || (ours + theirs <= 2 && !is_blank(sent)))
                && fit(sent, content(line)).is_some()
        };
        let mut skips =
            (0..LOOKAHEAD).flat_map(|sum| (0..order.len().min(sum + 1)).map(move |ours| (ours, sum - ours)));
        let step = match (lines.first(), skips.find(agree)) {
            (None, _) => Step::Missing(at),
            (Some(&line), Some((0, 0))) => Step::Same(at, line),
            (Some(&line), Some((0, _))) => Step::Unlisted(line),
            (Some(_), Some((_, 0))) => Step::Missing(at),
            (Some(&line), _) if resembles(old[at], content(line)) => Step::NearMiss(at, line),
            (Some(_), Some((ours, theirs))) if ours > theirs => Step::Missing(at),
            (Some(&line), Some((ours, theirs))) if ours < theirs => Step::Unlisted(line),
            (Some(&line), _) => Step::Differs(at, line),
        };
        order = &order[usize::from(!matches!(step, Step::Unlisted(_)))..];
        lines = &lines[usize::from(!matches!(step, Step::Missing(_)))..];
        steps.push(step);
        if search.gave_up() {
            lines = &[];
        }
    }
    steps
}
