//! Which lines of two texts are the same lines, in time that grows with their length and no faster.
//!
//! The shortest diff of long texts that differ throughout takes minutes to find. Those are cut at landmarks instead, and
//! searched a window at a time.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput, Token};

use super::landmarks::{self, Kind};
use super::shortest;

/// The most lines of a side that are searched at once.
pub(super) const WINDOW: usize = 400;

/// Whether each old line, and each new one, has a partner on the other side. Partners are in the same order.
pub(super) fn paired<T>(input: &InternedInput<T>) -> [Vec<bool>; 2] {
    let texts = [&input.before[..], &input.after[..]];
    let mut whole = Pairing::new(texts);
    let (old, new) = whole.trim(0..texts[0].len(), 0..texts[1].len());

    // Lines that only one side has are left out, so that no number of them is costly or puts the sides out of step.
    let mut held = vec![[false; 2]; input.interner.num_tokens() as usize];
    let middles = [&texts[0][old.clone()], &texts[1][new.clone()]];
    (0..2).for_each(|side| middles[side].iter().for_each(|line| held[line.0 as usize][side] = true));
    let is_shared = |line: &Token| held[line.0 as usize] == [true; 2];
    let [old_shared, new_shared]: [Vec<_>; 2] = middles.map(|lines| lines.iter().copied().filter(is_shared).collect());

    let mut shared = Pairing::new([&old_shared, &new_shared]);
    if !shortest::search(&old_shared, &new_shared, |old, new| shared.pair(old, new)) {
        shared.by_landmarks(0..old_shared.len(), 0..new_shared.len(), &landmarks::KINDS);
    }
    for (side, middle) in [old, new].into_iter().enumerate() {
        let places = middle.filter(|&line| is_shared(&texts[side][line]));
        places.zip(&shared.paired[side]).for_each(|(line, &is_paired)| whole.paired[side][line] = is_paired);
    }
    whole.paired
}

struct Pairing<'a> {
    old: &'a [Token],
    new: &'a [Token],
    paired: [Vec<bool>; 2],
    /// Numbered afresh, since the library's search makes tables as long as its highest token.
    window: InternedInput<u32>,
}

impl<'a> Pairing<'a> {
    fn new([old, new]: [&'a [Token]; 2]) -> Self {
        Pairing { old, new, paired: [old, new].map(|text| vec![false; text.len()]), window: InternedInput::default() }
    }

    fn pair(&mut self, old: usize, new: usize) {
        (self.paired[0][old], self.paired[1][new]) = (true, true);
    }

    /// Pairs the lines that both ranges start and end with, and gives what is between.
    fn trim(&mut self, mut old: Range<usize>, mut new: Range<usize>) -> (Range<usize>, Range<usize>) {
        while !old.is_empty() && !new.is_empty() && self.old[old.start] == self.new[new.start] {
            self.pair(old.start, new.start);
            (old.start, new.start) = (old.start + 1, new.start + 1);
        }
        while !old.is_empty() && !new.is_empty() && self.old[old.end - 1] == self.new[new.end - 1] {
            (old.end, new.end) = (old.end - 1, new.end - 1);
            self.pair(old.end, new.end);
        }
        (old, new)
    }

    fn by_landmarks(&mut self, old: Range<usize>, new: Range<usize>, kinds: &[Kind]) {
        let (mut old, mut new) = self.trim(old, new);
        let Some((kind, later_kinds)) = kinds.split_first().filter(|_| old.len().max(new.len()) > WINDOW) else {
            while !old.is_empty() && !new.is_empty() {
                self.search_window(&mut old, &mut new);
            }
            return;
        };
        let cuts = kind.find(&self.old[old.clone()], &self.new[new.clone()]);
        // A few may be lines that moved past all the others.
        if cuts.len() * WINDOW >= old.len().min(new.len()) {
            let (old_top, new_top) = (old.start, new.start);
            for (old_cut, new_cut) in cuts.into_iter().map(|cut| (old_top + cut.0, new_top + cut.1)) {
                self.by_landmarks(old.start..old_cut, new.start..new_cut, later_kinds);
                (old.start, new.start) = (old_cut, new_cut);
            }
        }
        self.by_landmarks(old, new, later_kinds);
    }

    /// Pairs lines at the start of both ranges, and takes them off.
    fn search_window(&mut self, old: &mut Range<usize>, new: &mut Range<usize>) {
        self.window.clear();
        self.window.update_before(self.old[old.clone()].iter().take(WINDOW).map(|line| line.0));
        self.window.update_after(self.new[new.clone()].iter().take(WINDOW).map(|line| line.0));
        let diff = Diff::compute(Algorithm::Myers, &self.window);
        // The end of a window is searched again, with what follows it in view.
        let trusted = if old.len().max(new.len()) > WINDOW { WINDOW * 3 / 4 } else { WINDOW };
        let (mut old_at, mut new_at) = (0, 0);
        while old_at < old.len().min(trusted) && new_at < new.len().min(trusted) {
            let (is_removed, is_added) = (diff.is_removed(old_at as u32), diff.is_added(new_at as u32));
            if !is_removed && !is_added {
                self.pair(old.start + old_at, new.start + new_at);
            }
            old_at += usize::from(is_removed || !is_added);
            new_at += usize::from(is_added || !is_removed);
        }
        (old.start, new.start) = (old.start + old_at, new.start + new_at);
    }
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
        let kept = |lines: &[u32], paired: Vec<bool>| -> Vec<u32> {
            lines.iter().zip(paired).filter_map(|(&line, is_paired)| is_paired.then_some(line)).collect()
        };
        let [old_paired, new_paired] = paired(&input);
        let common = kept(old, old_paired);
        assert!(common == kept(new, new_paired));
        (new.len() - common.len(), old.len() - common.len())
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
        new.splice(3000..3000, (20_000..30_000).map(|line| if line % 4 == 0 { 0 } else { line }));
        assert_eq!(counts(&old, &new), (2250 + 10_000, 2250));
    }

    #[test]
    fn a_text_with_no_landmarks_stays_in_step() {
        let old: Vec<u32> = (0..30_000).map(|line| line % 3).collect();
        let mut new: Vec<u32> = old.chunks(12).flat_map(|lines| &lines[1..]).copied().collect();
        new.splice(11_000..11_000, 10..2010);
        assert_eq!(counts(&[&[7], &old[..]].concat(), &[&new[..], &[7]].concat()), (2001, 2501));
    }

    #[test]
    fn a_long_cut_is_found_in_a_text_that_repeats() {
        let old: Vec<u32> = (0..24_000).map(|line| line % 8000).collect();
        for cut in [500, 3000] {
            assert_eq!(counts(&old, &[&old[..50], &old[50 + cut..], &[9999]].concat()), (1, cut));
        }
    }

    #[test]
    fn a_moved_block_does_not_outweigh_a_longer_body_that_repeats() {
        let (block, body): (Vec<u32>, Vec<u32>) = ((10..110).collect(), (0..12_000).map(|line| line % 5).collect());
        assert_eq!(counts(&[&block[..], &body].concat(), &[&body[..], &block].concat()), (100, 100));
    }

    #[test]
    fn unrelated_texts_pair_what_they_share_by_chance() {
        for seed in 0..40 {
            let mut rng = Rng::with_seed(seed);
            let kinds = rng.choice([1, 2, 30, 3000]).unwrap();
            let [old, new] = [rng.usize(..3000), rng.usize(..3000)].map(|count| lines(&mut rng, count, kinds));
            let (added, _) = counts(&old, &new);
            assert!(kinds > 30 || new.len() - added >= old.len().min(new.len()) / 5, "seed {seed}");
        }
    }
}
