//! Finding runs of lines, in time that stays near linear however many chunks ask.
//!
//! A search looks for one of the lines, the pivot, and compares the rest around each hit. All four passes share the
//! scan. At first the pivot is found by a vector search for a piece of it, which is all that a patch in file order
//! ever needs. A pivot that keeps turning up gives way to a rarer one. Once searches have covered the file several times
//! over, one pass indexes every line that the patch mentions, and the rarest becomes the pivot. Work is metered, so that
//! no input can make a search run on and on.

use std::cell::{Cell, OnceCell, RefCell};
use std::hash::BuildHasher;
use std::iter::once;
use std::ops::Range;

use bstr::{ByteSlice, ByteVec};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use memchr::memmem::Finder;

use crate::Chunk;
use crate::compare::{Fit, fit, fold, is_blank, longest_stable_piece, trim, trim_start};
use crate::text::{Line, Text};

/// Work is counted in bytes scanned. Looking at one line costs about this many more.
const LINE_COST: u64 = 64;
/// After this many hits, looking for a rarer pivot costs less than they did.
const MANY_HITS: usize = 8;

/// Consecutive lines of the file that fit the wanted ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Match {
    pub start: usize,
    pub end: usize,
    /// The worst fit among the lines.
    pub fit: Fit,
}

/// The work that a search has done.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bill {
    spent: u64,
    deferred: u64,
}

pub(crate) struct Search<'a> {
    pub text: &'a Text<'a>,
    chunks: &'a [Chunk],
    index: OnceCell<Index>,
    /// The best fit that oft-matching lines have in a range, so that it is not searched again for a better one.
    best_fits: RefCell<HashMap<String, (Range<usize>, Fit)>>,
    /// The piece that last gave way as a pivot, so that later searches do not start with it.
    common_piece: RefCell<Option<Finder<'static>>>,
    spent: Cell<u64>,
    /// Work done early for the review, which must not take from what placing may spend.
    deferred: Cell<u64>,
    index_after: u64,
    give_up_after: u64,
}

impl<'a> Search<'a> {
    pub fn new(text: &'a Text<'a>, chunks: &'a [Chunk]) -> Self {
        let file = text.len() as u64;
        let patch = chunks.iter().map(|chunk| chunk.body.len() as u64).sum::<u64>();
        // An index costs a dozen scans or more. Many chunks that have begun to rescan will need it, but even in file order
        // they take three or four: to place, to look for a second place, and for the false hits of real text.
        let scans = if chunks.len() > 12 { 6 } else { 12 };
        Self {
            text,
            chunks,
            index: OnceCell::new(),
            best_fits: RefCell::default(),
            common_piece: RefCell::default(),
            spent: Cell::new(0),
            deferred: Cell::new(0),
            index_after: (1 << 16) + scans * (file + 2 * patch),
            give_up_after: (1 << 30) + 128 * (file + patch),
        }
    }

    /// Whether searches have been cut short, so that finding nothing proves nothing.
    pub fn gave_up(&self) -> bool {
        self.spent.get() > self.give_up_after
    }

    /// Whether there is work to spare for a scan that would only improve an explanation.
    pub fn can_afford_a_scan(&self) -> bool {
        self.spent.get() < self.plenty()
    }

    fn plenty(&self) -> u64 {
        self.give_up_after / 16
    }

    pub fn spend(&self, bytes: usize) {
        self.spent.set(self.spent.get() + LINE_COST + bytes as u64);
    }

    /// Runs `work` on a meter of its own, which counts only from [`Search::charge_deferred`] on.
    pub fn deferring<T>(&self, work: impl FnOnce() -> T) -> T {
        self.spent.swap(&self.deferred);
        let outcome = work();
        self.spent.swap(&self.deferred);
        outcome
    }

    pub fn charge_deferred(&self) {
        self.spent.set(self.spent.get() + self.deferred.take());
    }

    pub fn bill(&self) -> Bill {
        Bill { spent: self.spent.get(), deferred: self.deferred.get() }
    }

    /// Takes on the work of another search for the same chunks, unless the two together come near any limit.
    pub fn take_on(&self, bill: Bill) -> bool {
        let is_affordable = self.spent.get() + self.deferred.get() + bill.spent + bill.deferred < self.plenty();
        if is_affordable {
            self.spent.set(self.spent.get() + bill.spent);
            self.deferred.set(self.deferred.get() + bill.deferred);
        }
        is_affordable
    }

    /// The file's lines from `start` down, metered.
    pub fn below(&self, start: usize) -> impl Iterator<Item = Line> {
        self.metered(self.text.lines_from(start))
    }

    /// The file's lines from `start` up, metered.
    pub fn above(&self, start: usize) -> impl Iterator<Item = Line> {
        self.metered(self.text.lines_above(start))
    }

    fn metered(&self, lines: impl Iterator<Item = Line>) -> impl Iterator<Item = Line> {
        lines.inspect(|line| self.spend(line.end - line.start)).take_while(|_| !self.gave_up())
    }

    /// `wanted` compared with the lines from `start`.
    pub fn match_at(&self, wanted: &[&str], start: usize) -> Option<Match> {
        wanted.iter().try_fold(Match { start, end: start, fit: Fit::Exact }, |found, wanted| {
            let (line, fit) = match self.text.exact_line_at(found.end, wanted) {
                Some(line) => (self.metered(once(line)).next()?, Fit::Exact),
                None => self.fitted(wanted, self.below(found.end).next()?)?,
            };
            Some(Match { start, end: line.next, fit: found.fit.max(fit) })
        })
    }

    /// `wanted` compared with the lines that end at `end`.
    pub fn match_ending_at(&self, wanted: &[&str], end: usize) -> Option<Match> {
        wanted.iter().rev().try_fold(Match { start: end, end, fit: Fit::Exact }, |found, wanted| {
            let (line, fit) = match self.text.exact_line_before(found.start, wanted) {
                Some(line) => (self.metered(once(line)).next()?, Fit::Exact),
                None => self.fitted(wanted, self.above(found.start).next()?)?,
            };
            Some(Match { start: line.start, end, fit: found.fit.max(fit) })
        })
    }

    fn fitted(&self, wanted: &str, line: Line) -> Option<(Line, Fit)> {
        Some((line, fit(wanted, self.text.content(line))?))
    }

    /// Every match that lies within `range`, in file order. `wanted` must come from the patch, and not be empty.
    pub fn matches<'s>(&'s self, wanted: &'s [&'s str], range: Range<usize>) -> impl Iterator<Item = Match> {
        let mut pivot = self.pivot(wanted);
        // No match starts before `floor`, and no pivot lies before `from`.
        let (mut floor, mut from, mut hits) = (range.start, range.start, 0_usize);
        std::iter::from_fn(move || {
            while !self.gave_up() {
                if !pivot.indexed && self.index().is_some() {
                    (pivot, from) = (self.pivot(wanted), self.text.line_start(floor.min(self.text.len())));
                } else if !pivot.indexed
                    && hits >= MANY_HITS
                    && hits.is_power_of_two()
                    && let Some(rarer) = self.rarer_pivot(wanted, pivot.at, from)
                {
                    // No match that is still to be found starts further up than this.
                    floor = self.above(from).take(pivot.at).last().map_or(from, |line| line.start).max(floor);
                    (pivot, from) = (rarer, floor);
                }
                let line = self.next_line(&pivot.source, from..range.end)?;
                (from, hits) = (line.next, hits + 1);
                let Some(rest) = self.match_at(&wanted[pivot.at..], line.start) else { continue };
                let Some(head) = self.match_ending_at(&wanted[..pivot.at], line.start) else { continue };
                if head.start >= floor && rest.end <= range.end {
                    floor = self.text.line_at(head.start)?.next;
                    return Some(Match { start: head.start, end: rest.end, fit: head.fit.max(rest.fit) });
                }
            }
            None
        })
    }

    /// The match that Codex takes: the first of those that fit best.
    pub fn first(&self, wanted: &[&str], range: Range<usize>) -> Option<Match> {
        self.best(wanted, range, 1).pop()
    }

    /// The first `most` of the matches that fit best.
    pub fn best(&self, wanted: &[&str], range: Range<usize>, most: usize) -> Vec<Match> {
        let known = Some(self.best_fits.borrow()).filter(|known| !known.is_empty());
        let known = known.and_then(|known| known.get(&wanted.join("\n")).cloned());
        let known = known.filter(|(searched, _)| searched.start <= range.start && range.end <= searched.end);
        let attainable = known.map_or(Fit::Exact, |(_, fit)| fit);
        let (mut best, mut seen) = (Vec::<Match>::new(), 0);
        for found in self.matches(wanted, range.clone()) {
            best.retain(|earlier| earlier.fit <= found.fit);
            if best.len() < most && best.first().is_none_or(|earlier| earlier.fit == found.fit) {
                best.push(found);
            }
            if best.len() == most && found.fit == attainable {
                return best;
            }
            seen += 1;
        }
        if let Some(first) = best.first().filter(|_| seen > 16) {
            self.best_fits.borrow_mut().insert(wanted.join("\n"), (range, first.fit));
        }
        best
    }

    pub fn everywhere(&self) -> Range<usize> {
        0..self.text.len()
    }

    /// The lines that hold `piece`, which must have no line break.
    pub fn lines_holding(&self, piece: &str, range: Range<usize>) -> impl Iterator<Item = Line> {
        let (source, mut from) = (Source::Piece(Finder::new(piece)), range.start);
        self.metered(std::iter::from_fn(move || {
            self.next_line(&source, from..range.end).inspect(|line| from = line.next)
        }))
    }

    fn index(&self) -> Option<&Index> {
        let worthwhile =
            self.spent.get() + self.deferred.get() > self.index_after && u32::try_from(self.text.len()).is_ok();
        worthwhile.then(|| self.index.get_or_init(|| Index::new(self.text, self.chunks)))
    }

    fn pivot<'s>(&'s self, wanted: &[&'s str]) -> Pivot<'s> {
        let index = self.index();
        let lines = wanted.iter().copied().enumerate();
        let rarest = index.and_then(|index| {
            let listed = lines.clone().filter_map(|(at, line)| Some((at, Source::Starts(index.starts_of(line)?))));
            listed.min_by_key(|(_, source)| if let Source::Starts(starts) = source { starts.len() } else { 0 })
        });
        let (at, source) = rarest.unwrap_or_else(|| {
            // With an index no pivot gives way, so a poor choice could not be put right.
            let common = self.common_piece.borrow();
            let common = common.as_ref().filter(|piece| index.is_none() && !piece.needle().is_empty());
            let promise = |line: &str| {
                (common.is_none_or(|piece| piece.find(line.as_bytes()).is_none()), trim_start(line.as_bytes()).len())
            };
            let (at, line) = lines.max_by_key(|(_, line)| promise(line)).unwrap_or_default();
            (at, Source::scan_for(line))
        });
        Pivot { at, source, indexed: index.is_some() }
    }

    /// One of the first wanted lines that is much rarer than the `current` pivot in the text just above `end`.
    fn rarer_pivot<'s>(&self, wanted: &[&'s str], current: usize, end: usize) -> Option<Pivot<'s>> {
        const SAMPLE_BYTES: usize = 1 << 11;
        const MOST_CANDIDATES: usize = 16;
        let sample = &self.text.bytes[end.saturating_sub(SAMPLE_BYTES)..end];
        let hits = |at: usize, most| {
            self.spend(sample.len() + wanted[at].len());
            sample.find_iter(longest_stable_piece(wanted[at])).take(most).count()
        };
        let limit = (wanted.len() > 1).then(|| hits(current, MANY_HITS) / 2).filter(|&limit| limit > 0)?;
        let at = (0..wanted.len()).take(MOST_CANDIDATES).find(|&at| at != current && hits(at, limit) < limit)?;
        self.common_piece.replace(Some(Finder::new(longest_stable_piece(wanted[current])).into_owned()));
        Some(Pivot { at, source: Source::scan_for(wanted[at]), indexed: false })
    }

    fn next_line(&self, source: &Source<'_>, range: Range<usize>) -> Option<Line> {
        let rest = self.text.bytes.get(range.clone()).filter(|_| !self.gave_up())?;
        let start = match source {
            Source::Every => range.start,
            Source::Starts(starts) => *starts.get(starts.partition_point(|&at| (at as usize) < range.start))? as usize,
            Source::Piece(finder) => {
                let found = finder.find(rest);
                self.spend(found.unwrap_or(rest.len()));
                self.text.line_start(range.start + found?)
            }
        };
        self.text.line_at(start).filter(|_| start < range.end)
    }
}

struct Pivot<'s> {
    /// Which of the wanted lines it is.
    at: usize,
    source: Source<'s>,
    /// Whether there was an index to choose it by.
    indexed: bool,
}

/// Where the lines that may fit a pivot come from.
#[allow(clippy::large_enum_variant, reason = "one lives on the stack for each search, and on Arm it is small")]
enum Source<'s> {
    Every,
    Piece(Finder<'s>),
    Starts(&'s [u32]),
}

impl<'s> Source<'s> {
    fn scan_for(line: &'s str) -> Self {
        match longest_stable_piece(line) {
            "" => Source::Every,
            piece => Source::Piece(Finder::new(piece)),
        }
    }
}

/// Where each line that the patch mentions occurs, at the loosest fit.
struct Index {
    /// By [`key`]. `None` for a line so common that listing it would take too much memory.
    starts: HashMap<u64, Option<Vec<u32>>>,
}

impl Index {
    fn new(text: &Text<'_>, chunks: &[Chunk]) -> Self {
        const FILTER: usize = 1 << 16;
        let mut starts = HashMap::default();
        let mut openings = vec![false; FILTER];
        let mut scratch = Vec::new();
        let bodies = chunks.iter().flat_map(Chunk::lines).map(|(_, line)| line);
        let anchors = chunks.iter().flat_map(Chunk::anchors).map(String::as_str);
        for line in bodies.chain(anchors).filter(|line| !is_blank(line)) {
            openings[opening(line.as_bytes()) % FILTER] = true;
            starts.insert(key(line.as_bytes(), &mut scratch), Some(Vec::new()));
        }
        let mut room = (1 << 18) + text.len() / 16;
        for line in text.lines_from(0) {
            let content = text.content(line);
            if openings[opening(content) % FILTER]
                && let Some(entry) = starts.get_mut(&key(content, &mut scratch))
                && let Some(list) = entry
            {
                if room == 0 {
                    room = list.len();
                    *entry = None;
                } else {
                    room -= 1;
                    list.push(line.start as u32);
                }
            }
        }
        Self { starts }
    }

    fn starts_of(&self, line: &str) -> Option<&[u32]> {
        self.starts.get(&key(line.as_bytes(), &mut Vec::new()))?.as_deref()
    }
}

/// A hash that lines which fit each other share.
fn key(line: &[u8], scratch: &mut Vec<u8>) -> u64 {
    let mut line = trim(line);
    if !line.is_ascii() {
        scratch.clear();
        line.chars().for_each(|c| scratch.push_char(fold(c)));
        line = scratch;
    }
    FixedState::default().hash_one(line)
}

/// A weaker hash than [`key`], of the first word only, that rules most lines out cheaply.
fn opening(line: &[u8]) -> usize {
    const EACH: u128 = u128::MAX / 0xff;
    let line = trim_start(line);
    // The first sixteen bytes are looked at as one number, since a loop over them mispredicts on every line.
    let bytes = u128::from_le_bytes(
        line.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| line.get(at).copied().unwrap_or(0))),
    );
    // Set in the first byte that is `-`, comes before it or is not ASCII, and in no earlier one.
    let stops = (bytes.wrapping_sub(EACH * u128::from(b'-' + 1)) | bytes) & (EACH * 0x80);
    let word = bytes & ((stops & stops.wrapping_neg()) >> 7).wrapping_sub(1);
    ((word as u64 ^ (word >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changing_the_pivot_neither_loses_nor_repeats_a_match() {
        const LINES: [&str; 6] = ["// a long line that is everywhere", "", "}", "  }", "a “b”", "a \"b\""];
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            // Which line is common changes along the file.
            let mut common = 0;
            let line = |_| {
                common = if rng.u8(..) == 0 { rng.usize(..LINES.len()) } else { common };
                LINES[if rng.u8(..4) == 0 { rng.usize(..LINES.len()) } else { common }]
            };
            let lines: Vec<_> = (0..1000).map(line).collect();
            let source = lines.join(["\n", "\r\n", "\r"][rng.usize(..3)]);
            let text = Text::new(source.as_bytes());
            let wanted = &lines[rng.usize(..990)..][..rng.usize(1..8)];
            let search = || Search::new(&text, &[]);
            let expected: Vec<_> = text.lines_from(0).filter_map(|at| search().match_at(wanted, at.start)).collect();
            assert_eq!(search().matches(wanted, 0..text.len()).collect::<Vec<_>>(), expected, "seed {seed}");
        }
    }

    #[test]
    fn a_long_line_that_is_everywhere_does_not_stay_the_pivot() {
        let source: String =
            (0..10_000).map(|number| format!("// a long line that is everywhere\nf({number})\n")).collect();
        let text = Text::new(source.as_bytes());
        let search = Search::new(&text, &[]);
        assert!(search.first(&["// a long line that is everywhere", "f(9999)"], search.everywhere()).is_some());
        assert!(search.bill().spent < source.len() as u64 * 5 / 4);
    }
}
