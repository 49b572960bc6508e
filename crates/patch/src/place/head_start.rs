//! Placing the two halves of a long list of chunks at once, with the result of placing them in order.
//!
//! Where a chunk lands depends only on the landing before it. So once both threads have put the middle chunk in the same
//! place, all that the second has landed after it stands.

use handwright_threads::with_help;

use super::Placer;
use super::landing::Landing;
use crate::search::{Bill, Search};
use crate::text::Text;

/// With fewer chunks than this, a second thread costs more than it saves.
const MANY_CHUNKS: usize = 400;

impl<'a> Placer<'_, 'a> {
    /// Places the first chunks, if there are many, and gives how many that is.
    pub(super) fn take_head_start(&mut self) -> usize {
        let (bytes, chunks, mode, file_has_bom) = (self.search.text.bytes, self.chunks, self.mode, self.file_has_bom);
        if chunks.len() < MANY_CHUNKS {
            return 0;
        }
        // The other thread starts late, and has to find its first place from the top.
        let middle = chunks.len() * 9 / 16;
        let second_half =
            || Placer::new(&Search::new(&Text::new(bytes), chunks), chunks, mode, file_has_bom).run_from(middle);
        let (tried, mut helped) = with_help(1, || self.climb_each(0..middle + 1), second_half);
        // With one core the same is done in turn, so that the meter reads the same on every machine.
        let (theirs, bill) = helped.pop().unwrap_or_else(second_half);
        let mut theirs = theirs.into_iter();
        let agree = self.landings.last().zip(theirs.next()).is_some_and(|(ours, theirs)| ours.is_level_with(&theirs));
        let Some(next) = theirs.next().filter(|_| agree && self.search.take_on(bill)) else { return tried };
        let taken = 1 + theirs.len();
        self.add(next);
        self.landings.extend(theirs);
        tried + taken
    }

    /// The landings from `first` on, up to one that needs more than a plain search.
    fn run_from(mut self, first: usize) -> (Vec<Landing<'a>>, Bill) {
        for index in first..self.chunks.len() {
            match self.climb(index) {
                Ok(landing) if !landing.was_recovered() && self.search.can_afford_a_scan() => self.add(landing),
                _ => break,
            }
        }
        (self.landings, self.search.bill())
    }
}

impl Landing<'_> {
    /// Whether the next chunk would land alike after either.
    fn is_level_with(&self, other: &Landing<'_>) -> bool {
        (self.index, &self.span, self.core()) == (other.index, &other.span, other.core())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Chunk, Mode, Operation, parse};

    /// Few kinds of line, so that the other thread often starts in the wrong place. A few chunks miss or are out of order.
    fn file_and_chunks(rng: &mut fastrand::Rng) -> (String, Vec<Chunk>) {
        let kinds = [4, 30, 100_000][rng.usize(..3)];
        let lines: Vec<String> = (0..6 * MANY_CHUNKS).map(|_| format!("line {}\n", rng.usize(..kinds))).collect();
        let mut chunks: Vec<String> =
            lines.chunks(6).map(|it| format!("@@\n {}-{}+new\n {}", it[1], it[2], it[3])).collect();
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(1..MANY_CHUNKS);
            match rng.u8(..3) {
                0 => chunks.swap(at - 1, at),
                1 => chunks[at] = "@@\n-absent\n".into(),
                _ => chunks[at] = chunks[at].replace("line", " line"),
            }
        }
        let text = format!("*** Begin Patch\n*** Update File: f\n{}*** End Patch\n", chunks.concat());
        match parse(text.as_bytes(), Mode::Repair).unwrap().operations.pop() {
            Some(Operation::Update { chunks, .. }) => (lines.concat(), chunks),
            other => panic!("not an update: {other:?}"),
        }
    }

    #[test]
    fn two_threads_place_as_one_does() {
        for seed in 0..40 {
            let (source, chunks) = file_and_chunks(&mut fastrand::Rng::with_seed(seed));
            let outcome = |is_shared: bool| {
                let text = Text::new(source.as_bytes());
                let search = Search::new(&text, &chunks);
                let mut placer = Placer::new(&search, &chunks, Mode::Repair, false);
                let done = if is_shared { placer.take_head_start() } else { 0 };
                placer.climb_each(done..chunks.len());
                let places: Vec<_> =
                    placer.landings.iter().map(|it| (it.index, it.span.clone(), it.next_place)).collect();
                (places, placer.review(), placer.failures)
            };
            assert_eq!(outcome(true), outcome(false), "seed {seed}");
        }
    }
}
