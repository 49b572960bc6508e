//! Which lines of two texts are the same lines, in time that grows with their length and no faster.
//!
//! Myers' search takes minutes on long texts that differ throughout, so it only ever sees a window of them. Longer
//! stretches are first cut at landmarks: runs of lines that each side has just once.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use imara_diff::{Algorithm, Diff, InternedInput, Token};

/// The most lines of a side that are searched at once.
const WINDOW: usize = 400;
/// How many lines make a landmark, in the order tried. Long runs are unique even where no single line is.
const RUNS: [u32; 2] = [32, 1];

pub(super) fn diff<T>(input: &InternedInput<T>) -> Diff {
    let (old, new) = (&input.before[..], &input.after[..]);
    if old.len().max(new.len()) <= WINDOW {
        return Diff::compute(Algorithm::Myers, input);
    }
    let kinds = input.interner.num_tokens() as usize;
    let mut pairing = Pairing {
        old: Side::new(old, kinds, Token(0)),
        new: Side::new(new, kinds, Token(1)),
        window: InternedInput::default(),
    };
    pairing.stretch(0..old.len(), 0..new.len(), &RUNS);
    // A `Diff` can only be computed, and between the stand-ins there is nothing left to search for.
    let mut diff = Diff::default();
    diff.compute_with(Algorithm::Myers, &pairing.old.stand_ins, &pairing.new.stand_ins, old.len() as u32 + 2);
    diff
}

struct Side<'a> {
    lines: &'a [Token],
    /// By token.
    holds: Vec<bool>,
    /// By line: a token that only its partner on the other side has.
    stand_ins: Vec<Token>,
}

impl<'a> Side<'a> {
    fn new(lines: &'a [Token], kinds: usize, unpaired: Token) -> Self {
        let mut holds = vec![false; kinds];
        lines.iter().for_each(|line| holds[line.0 as usize] = true);
        Side { lines, holds, stand_ins: vec![unpaired; lines.len()] }
    }

    /// How many lines at the start of `range` are nowhere in `other`.
    fn strangers(&self, range: &Range<usize>, other: &Side) -> usize {
        self.lines[range.clone()].iter().take_while(|line| !other.holds[line.0 as usize]).count()
    }

    /// The last line and the hash of each run of lines in `range`. Long runs overlap, so one in eight is enough.
    fn runs(&self, range: &Range<usize>, length: u32) -> impl Iterator<Item = (usize, u64)> {
        let roll = move |hash: &mut u64, at: usize| {
            // The shift pushes the run's oldest line out of the hash.
            *hash = hash.unbounded_shl(u64::BITS / length).wrapping_add(FixedState::default().hash_one(self.lines[at]));
            Some((at, *hash))
        };
        range.clone().scan(0, roll).skip(length as usize - 1).filter(move |(_, hash)| length == 1 || hash >> 61 == 0)
    }
}

struct Pairing<'a> {
    old: Side<'a>,
    new: Side<'a>,
    /// Numbered afresh, since the search makes tables as long as its highest token.
    window: InternedInput<u32>,
}

impl Pairing<'_> {
    fn pair_if_equal(&mut self, old: usize, new: usize) -> bool {
        let is_equal = self.old.lines[old] == self.new.lines[new];
        if is_equal {
            (self.old.stand_ins[old], self.new.stand_ins[new]) = (Token(old as u32 + 2), Token(old as u32 + 2));
        }
        is_equal
    }

    fn stretch(&mut self, mut old: Range<usize>, mut new: Range<usize>, runs: &[u32]) {
        while !old.is_empty() && !new.is_empty() && self.pair_if_equal(old.start, new.start) {
            (old.start, new.start) = (old.start + 1, new.start + 1);
        }
        while !old.is_empty() && !new.is_empty() && self.pair_if_equal(old.end - 1, new.end - 1) {
            (old.end, new.end) = (old.end - 1, new.end - 1);
        }
        let Some((&run, shorter_runs)) = runs.split_first().filter(|_| old.len().max(new.len()) > WINDOW) else {
            while !old.is_empty() && !new.is_empty() {
                self.search_window(&mut old, &mut new);
            }
            return;
        };
        let landmarks = self.landmarks(&old, &new, run);
        // A few may be lines that moved past all the others.
        if landmarks.len() * WINDOW >= old.len().min(new.len()) {
            for (old_cut, new_cut) in landmarks {
                self.stretch(old.start..old_cut, new.start..new_cut, shorter_runs);
                (old.start, new.start) = (old_cut, new_cut);
            }
        }
        self.stretch(old, new, shorter_runs);
    }

    /// The most landmarks that are in the same order on both sides.
    fn landmarks(&self, old: &Range<usize>, new: &Range<usize>, run: u32) -> Vec<(usize, usize)> {
        let mut places: HashMap<u64, [Seen; 2]> = HashMap::default();
        for (at, hash) in self.old.runs(old, run) {
            places.entry(hash).or_default()[0].note(at);
        }
        for (at, hash) in self.new.runs(new, run) {
            places.entry(hash).and_modify(|seen| seen[1].note(at));
        }
        let unique = places.into_values().filter_map(|seen| match seen {
            [Seen::Once(old), Seen::Once(new)] => Some((old as usize, new as usize)),
            _ => None,
        });
        longest_rising(unique.collect())
    }

    /// Pairs lines at the start of both ranges, and takes them off.
    fn search_window(&mut self, old: &mut Range<usize>, new: &mut Range<usize>) {
        self.window.clear();
        self.window.update_before(self.old.lines[old.clone()].iter().take(WINDOW).map(|line| line.0));
        self.window.update_after(self.new.lines[new.clone()].iter().take(WINDOW).map(|line| line.0));
        let diff = Diff::compute(Algorithm::Myers, &self.window);
        // The end of a window is searched again, with what follows it in view.
        let trusted = if old.len().max(new.len()) > WINDOW { WINDOW * 3 / 4 } else { WINDOW };
        let (old_top, new_top) = (old.start, new.start);
        loop {
            // These cannot put the sides out of step, however many there are.
            old.start += self.old.strangers(old, &self.new);
            new.start += self.new.strangers(new, &self.old);
            let (old_at, new_at) = (old.start - old_top, new.start - new_top);
            if old.start == old.end || new.start == new.end || old_at.max(new_at) >= trusted {
                return;
            }
            let (is_removed, is_added) = (diff.is_removed(old_at as u32), diff.is_added(new_at as u32));
            if !is_removed && !is_added {
                self.pair_if_equal(old.start, new.start);
            }
            old.start += usize::from(is_removed || !is_added);
            new.start += usize::from(is_added || !is_removed);
        }
    }
}

#[derive(Clone, Copy, Default)]
enum Seen {
    #[default]
    Never,
    Once(u32),
    Often,
}

impl Seen {
    fn note(&mut self, at: usize) {
        *self = if matches!(self, Seen::Never) { Seen::Once(at as u32) } else { Seen::Often };
    }
}

/// The longest chain of `points` that rises in both numbers, by patience sorting.
fn longest_rising(mut points: Vec<(usize, usize)>) -> Vec<(usize, usize)> {
    points.sort_unstable();
    // The lowest point that ends a chain of each length, and the point before each in its chain.
    let (mut ends, mut previous) = (Vec::<usize>::new(), Vec::with_capacity(points.len()));
    for (index, point) in points.iter().enumerate() {
        let length = ends.partition_point(|&end| points[end].1 < point.1);
        previous.push(ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let chain = std::iter::successors(ends.last().copied(), |&index| previous[index]);
    let mut chain: Vec<_> = chain.map(|index| points[index]).collect();
    chain.reverse();
    chain
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// Lines added and removed, once the diff is seen to give `new`.
    fn counts(old: &[u32], new: &[u32]) -> (usize, usize) {
        let mut input = InternedInput::default();
        input.update_before(old.iter().copied());
        input.update_after(new.iter().copied());
        let diff = diff(&input);
        let kept_old = (0..).zip(old).filter(|&(at, _)| !diff.is_removed(at)).map(|(_, line)| line);
        let kept_new = (0..).zip(new).filter(|&(at, _)| !diff.is_added(at)).map(|(_, line)| line);
        assert!(kept_old.eq(kept_new));
        (diff.count_additions() as usize, diff.count_removals() as usize)
    }

    fn lines(rng: &mut Rng, count: usize, kinds: u32) -> Vec<u32> {
        (0..count).map(|_| rng.u32(..kinds)).collect()
    }

    #[test]
    fn scattered_edits_of_any_size_cost_no_more_than_was_done() {
        for seed in 0..60 {
            let mut rng = Rng::with_seed(seed);
            let kinds = [2, 5, 300, u32::MAX][seed as usize % 4];
            let old = lines(&mut rng, 12_000, kinds);
            let (mut new, mut done) = (old.clone(), 0);
            for place in (0..6).rev() {
                let (at, most) = (place * 2000 + rng.usize(..500), rng.choice([3, 40, 1200]).unwrap());
                let (removed, added) = (rng.usize(..most), rng.usize(..most));
                new.splice(at..at + removed, lines(&mut rng, added, kinds));
                done += removed + added;
            }
            let (added, removed) = counts(&old, &new);
            assert!(added + removed <= done, "seed {seed}: {added} + {removed} for {done}");
        }
    }

    #[test]
    fn edits_on_every_few_lines_stay_in_step_past_a_long_insertion() {
        let old: Vec<u32> = (0..9000).map(|line| if line % 4 == 0 { 0 } else { line }).collect();
        let mut new: Vec<u32> = old.iter().map(|&line| if line % 4 == 1 { line + 10_000 } else { line }).collect();
        new.splice(3000..3000, (20_000..22_000).map(|line| if line % 4 == 0 { 0 } else { line }));
        assert_eq!(counts(&old, &new), (2250 + 2000, 2250));
    }

    #[test]
    fn a_text_with_no_landmarks_stays_in_step() {
        let bulk = |count| (0..count).map(|line| line % 3).collect::<Vec<u32>>();
        let (added, removed) = counts(&[vec![7], bulk(6000)].concat(), &[bulk(6000), vec![7]].concat());
        assert!(added == removed && added <= 3, "a line that moved cost {added}");
        let new = [vec![7], bulk(3000), (10..2010).collect(), bulk(3000), vec![8]].concat();
        assert_eq!(counts(&bulk(6000), &new), (2002, 0));
    }

    #[test]
    fn unrelated_texts_get_a_true_diff() {
        for seed in 0..40 {
            let mut rng = Rng::with_seed(seed);
            let kinds = rng.choice([1, 2, 30, 3000]).unwrap();
            let [old, new] = [rng.usize(..3000), rng.usize(..3000)].map(|count| lines(&mut rng, count, kinds));
            let (added, removed) = counts(&old, &new);
            assert_eq!(old.len() + added, new.len() + removed, "seed {seed}");
        }
    }
}
