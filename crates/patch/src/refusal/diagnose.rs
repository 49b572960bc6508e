//! Looking into a chunk that failed: where it was probably meant, and how the file differs there.

use bstr::ByteSlice;

use super::{Candidate, Cause, Failure, FileLine};
use crate::align::{Alignment, Step, probes, resembles};
use crate::compare::{ENOUGH, Fit, LONGEST_QUOTE, common_ends, indentation, is_blank, is_weightless, shorten, weight};
use crate::hunk::Hunk;
use crate::misquote::{Misquote, surest_piece};
use crate::search::Search;
use crate::text::Line;

/// How many places are tried for each line searched for.
const PLACES: usize = 32;
/// The most anchors tried for a place, and missing lines that a failure carries.
const FEW: usize = 8;
/// The most lines that a failure carries.
const QUOTED: usize = 40;

/// Where the file already holds the result of `hunk`, if that is telling enough to say so.
pub(crate) fn is_applied(search: &Search<'_>, hunk: &Hunk<'_>) -> Option<usize> {
    let new = hunk.new_lines();
    // After a plain removal, only context from both sides that has closed up shows anything.
    let telling = hunk.is_surrounded() || !hunk.added.iter().all(is_blank);
    if !telling || new.iter().all(|line| is_weightless(line)) {
        return None;
    }
    search.first(&new, search.everywhere()).map(|found| found.start)
}

/// The places at `starts`, each with an anchor that would make it the first match.
pub(crate) fn candidates(search: &Search<'_>, starts: &[usize]) -> Cause {
    let text = search.text;
    let mut floor = 0;
    let candidates = starts.iter().take(6).map(|&start| {
        let depth = |line: Line| indentation(text.content(line)).len();
        let own = text.line_at(start).map_or(0, depth);
        let nearby = search.above(start).take(200).take_while(|line| line.start >= floor);
        let mut nearby: Vec<_> = nearby.filter(|line| line.end - line.start <= 200).collect();
        // The head of an enclosing block reads best.
        nearby.sort_by_key(|&line| depth(line) >= own);
        let usable =
            nearby.into_iter().filter_map(|line| text.content(line).to_str().ok().filter(|s| !is_weightless(s)));
        let anchor = usable.take(FEW).find(|anchor| {
            search.matches(&[anchor], 0..floor).all(|earlier| earlier.fit != Fit::Exact) && !search.gave_up()
        });
        floor = start;
        Candidate { line: text.number(start), anchor: anchor.map(str::to_owned) }
    });
    Cause::Ambiguous { candidates: candidates.collect() }
}

/// The failure of chunk number `chunk`, with the cause worked out unless the ladder knows it.
pub(crate) fn diagnose(
    search: &Search<'_>,
    chunk: usize,
    hunk: &Hunk<'_>,
    from: usize,
    cause: Option<Cause>,
) -> Failure {
    let quotes_file = matches!(
        cause,
        None | Some(Cause::Garbled | Cause::Escaped | Cause::Indentation | Cause::AnchorNotFound { .. })
    );
    let steps = if quotes_file { likeliest(search, &hunk.old, from) } else { Vec::new() };
    let missing = steps.iter().filter_map(|step| if let Step::Missing(old) = *step { Some(old) } else { None });
    let mut missing: Vec<_> = missing.filter(|&old| !is_blank(hunk.old[old])).collect();
    missing.sort_by_key(|&old| !hunk.is_removed(old));
    let exact = cause == Some(Cause::Indentation);
    Failure {
        chunk,
        cause: cause.unwrap_or_else(|| cause_of(search, hunk, &steps)),
        lines: quote(search, hunk, &steps, exact),
        missing: missing.into_iter().take(FEW).map(|old| shorten(hunk.old[old])).collect(),
    }
}

/// The best alignment of `old` with the file; among equals, the first after `from`.
fn likeliest(search: &Search<'_>, old: &[&str], from: usize) -> Vec<Step> {
    let total: usize = old.iter().map(|line| 2 * weight(line) + 1).sum();
    let probes = probes(old);
    let mut best = Alignment { steps: (0..old.len()).map(Step::Missing).collect(), score: 0 };
    let ranges = || [from..search.text.len(), 0..from].into_iter();
    // Whole lines first; failing those, lines that share a half with one.
    for (halves, &at) in [false, true].into_iter().flat_map(|halves| probes.iter().map(move |at| (halves, at))) {
        if 2 * best.score > total || (halves && best.score >= 2 * ENOUGH) || !search.can_afford_a_scan() {
            break;
        }
        let starts: Vec<_> = if halves {
            let line = old[at].trim();
            let halves = <[&str; 2]>::from(line.split_at(line.floor_char_boundary(line.len() / 2)));
            let holding = |half| ranges().flat_map(move |range| search.lines_holding(half, range)).take(PLACES);
            let pieces = halves.into_iter().chain(Some(surest_piece(line)).filter(|&piece| piece != line));
            let lines = pieces.filter(|half| !half.is_empty()).flat_map(holding);
            lines.filter(|&found| resembles(line, search.text.content(found))).map(|line| line.start).collect()
        } else {
            let found = ranges().flat_map(|range| search.matches(&old[at..=at], range));
            found.take(PLACES).map(|found| found.start).collect()
        };
        for start in starts {
            let alignment = Alignment::new(search, old, at, start);
            if alignment.score > best.score {
                best = alignment;
            }
        }
    }
    best.steps
}

/// The gravest of the differences in `steps`.
fn cause_of(search: &Search<'_>, hunk: &Hunk<'_>, steps: &[Step]) -> Cause {
    let mut next_old = 0;
    let causes = steps.iter().filter_map(|&step| {
        let (old, actual) = match step {
            Step::Unlisted(_) => {
                let interrupts = next_old > 0 && hunk.is_removed(next_old - 1) && hunk.is_removed(next_old);
                return interrupts.then_some((1, Cause::RemovedLinesInterrupted));
            }
            Step::Same(old, _) | Step::Missing(old) => (old, None),
            Step::NearMiss(old, line) | Step::Differs(old, line) => (old, Some(search.text.content(line))),
        };
        next_old = old + 1;
        let (sent, removed) = (hunk.old[old], hunk.is_removed(old));
        let misquote = actual.and_then(|actual| Misquote::between(sent, actual)?.cause());
        let misquote = misquote.or_else(|| sent.contains('\u{fffd}').then_some(Cause::Garbled));
        match (step, misquote) {
            (Step::Same(..), _) => None,
            (_, Some(cause)) => Some((if removed { 4 } else { 0 }, cause)),
            (Step::NearMiss(..), _) => removed.then_some((3, Cause::RemovedLinesDiffer)),
            _ => removed.then_some((2, Cause::RemovedLinesAbsent)),
        }
    });
    causes.max_by_key(|&(gravity, _)| gravity).map_or(Cause::ContextDiffers, |(_, cause)| cause)
}

/// The file's side of `steps`, with a line to spare at each end. If it is long, only what is near a difference.
fn quote(search: &Search<'_>, hunk: &Hunk<'_>, steps: &[Step], exact: bool) -> Vec<FileLine> {
    let text = search.text;
    let mut lines: Vec<(Line, Option<usize>, bool)> = Vec::new();
    let mut differences = Vec::new();
    for &step in steps {
        let shown = match step {
            Step::Same(old, line) if exact && hunk.old[old].as_bytes() != text.content(line) => {
                (line, Some(old), false)
            }
            Step::Same(_, line) => {
                lines.push((line, None, false));
                continue;
            }
            Step::NearMiss(old, line) | Step::Differs(old, line) => (line, Some(old), false),
            Step::Unlisted(line) => (line, None, true),
            Step::Missing(_) => {
                differences.push(lines.len());
                continue;
            }
        };
        differences.push(lines.len());
        lines.push(shown);
    }
    let (Some(&(first, ..)), Some(&(last, ..))) = (lines.first(), lines.last()) else { return Vec::new() };
    let spare = |line: Option<Line>| line.map(|line| (line, None, false));
    let short = lines.len() + 2 <= QUOTED || differences.is_empty();
    let near = |at: usize| {
        let next = differences.partition_point(|&difference| difference + 2 < at);
        short || differences.get(next).is_some_and(|&difference| difference <= at + 2)
    };
    let kept = lines.iter().enumerate().filter(|&(at, _)| near(at)).map(|(_, &line)| line);
    let (before, after) = (spare(search.above(first.start).next()), spare(search.below(last.next).next()));
    let all = before.filter(|_| near(0)).into_iter().chain(kept).chain(after.filter(|_| near(lines.len())));
    let quoted = all.take(QUOTED).map(|(line, old, unlisted)| {
        let (actual, sent) = (text.content(line), old.map(|old| hunk.old[old]));
        // Where a difference lies far into a long line, start both quotes shortly before it.
        let same = sent.map_or(0, |sent| common_ends(sent.as_bytes(), actual).0);
        let skip = sent.filter(|_| same + 50 > LONGEST_QUOTE).map_or(0, |sent| sent.floor_char_boundary(same - 100));
        let quote = |line: &[u8]| format!("{}{}", if skip > 0 { "…" } else { "" }, shorten(&line[skip..]));
        let sent = sent.map(|sent| quote(sent.as_bytes()));
        FileLine { number: text.number(line.start), text: quote(actual), sent, unlisted }
    });
    quoted.collect()
}
