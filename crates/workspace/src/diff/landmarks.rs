//! Places where two long texts very likely correspond: runs of lines that both have equally often, and seldom.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use imara_diff::Token;

pub(super) struct Kind {
    lines: u32,
    /// One run in this many is looked at, chosen by what it holds.
    sampled: u64,
    most_repeats: u32,
}

/// In the order tried. Long runs are rare even where no single line is.
pub(super) const KINDS: [Kind; 2] =
    [Kind { lines: 32, sampled: 8, most_repeats: 64 }, Kind { lines: 1, sampled: 1, most_repeats: 1 }];

#[derive(Default)]
struct Tally {
    old: u32,
    new: u32,
    /// The last old run that has no partner yet.
    last: u32,
}

impl Kind {
    /// The last old and new line of each landmark. Of those that are out of order, as few as possible are left out.
    pub fn find(&self, old: &[Token], new: &[Token]) -> Vec<(usize, usize)> {
        let mut tallies: HashMap<u64, Tally> = HashMap::default();
        // For each old run: its line, and the last one like it.
        let mut old_runs = Vec::new();
        for (line, hash) in self.runs(old) {
            let tally = tallies.entry(hash).or_default();
            tally.old += 1;
            old_runs.push((line, std::mem::replace(&mut tally.last, old_runs.len() as u32)));
        }
        let mut new_runs = Vec::new();
        for (line, hash) in self.runs(new) {
            if let Some(tally) = tallies.get_mut(&hash).filter(|tally| tally.old <= self.most_repeats) {
                tally.new += 1;
                new_runs.push((line, hash));
            }
        }
        let partners = new_runs.into_iter().rev().filter_map(|(new_line, hash)| {
            let tally = tallies.get_mut(&hash).filter(|tally| tally.old == tally.new)?;
            let (old_line, earlier) = old_runs[tally.last as usize];
            tally.last = earlier;
            Some((old_line as usize, new_line as usize))
        });
        longest_rising(partners.collect())
    }

    /// The last line and the hash of each run that is looked at.
    fn runs(&self, text: &[Token]) -> impl Iterator<Item = (u32, u64)> {
        let (shift, highest) = (u64::BITS / self.lines, u64::MAX / self.sampled);
        let hashes = text.iter().scan(0, move |hash: &mut u64, line| {
            // The shift pushes the run's oldest line out of the hash.
            *hash = hash.unbounded_shl(shift).wrapping_add(FixedState::default().hash_one(line));
            Some(*hash)
        });
        (0..).zip(hashes).skip(self.lines as usize - 1).filter(move |&(_, hash)| hash <= highest)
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
