//! Placing a file's chunks.
//!
//! Each chunk climbs down the `ladder` until a rung finds its place. Then `review` looks at the places together, and
//! refuses those that collide or that were a guess.

mod anchor;
mod head_start;
mod indent;
mod ladder;
mod landing;
mod review;
mod runs;

use std::ops::Range;

use self::landing::Landing;
use crate::hunk::Hunk;
use crate::refusal::diagnose;
use crate::search::Search;
use crate::splice::splice;
use crate::text::Text;
use crate::{Cause, Chunk, Failure, Mode, Placed, Refusal, Repair, RepairKind};

/// A chunk's place, or the cause of its failure: `None` if its lines are not there and it remains to see why.
type Climb<'a> = Result<Landing<'a>, Option<Cause>>;

/// One file's placement in progress.
struct Placer<'s, 'a> {
    search: &'s Search<'s>,
    chunks: &'a [Chunk],
    mode: Mode,
    file_has_bom: bool,
    /// The chunks placed so far, in patch order.
    landings: Vec<Landing<'a>>,
    /// The indices of chunks without changes that have no place.
    skipped: Vec<usize>,
    failures: Vec<Failure>,
}

pub(crate) fn place(text: &Text<'_>, chunks: &[Chunk], mode: Mode, file_has_bom: bool) -> Result<Placed, Refusal> {
    let search = &Search::new(text, chunks);
    let mut placer = Placer::new(search, chunks, mode, file_has_bom);
    let done = placer.take_head_start();
    let tried = placer.climb_each(done..chunks.len());
    let notes = placer.review();
    if search.gave_up() {
        placer.failures.retain(|failure| failure.chunk != tried);
        placer.fail(tried - 1, Some(Cause::TooRepetitive));
    }

    let Placer { landings, skipped, mut failures, .. } = placer;
    if !failures.is_empty() {
        failures.sort_by_key(|failure| failure.chunk);
        failures.dedup_by_key(|failure| failure.chunk);
        let fine = (1..=tried).filter(|number| failures.binary_search_by_key(number, |failure| failure.chunk).is_err());
        return Err(Refusal::Chunks { fine: fine.collect(), failures });
    }

    let repair = |index: usize, kind, at| Repair { kind, chunk: Some(index + 1), line: text.number(at) };
    let mut repairs: Vec<_> = skipped.into_iter().map(|index| repair(index, RepairKind::UnplacedContext, 0)).collect();
    let (mut changes, mut lines_added) = (Vec::with_capacity(landings.len()), 0);
    for landing in landings {
        repairs.extend(landing.repairs.iter().map(|&kind| repair(landing.index, kind, landing.span.start)));
        lines_added += landing.hunk.added.len();
        changes.extend(landing.changes);
    }
    repairs.sort_by_key(|repair| repair.chunk);
    changes.sort_by_key(|change| (change.range.start, change.range.end));
    if let Some(first) = changes.first_mut().filter(|first| file_has_bom && first.range.start == 0) {
        first.added.drain(..first.added.len() - first.added.trim_start_matches('\u{feff}').len());
    }
    let lines_removed = changes.iter().map(|change| change.removed_lines).sum();
    Ok(Placed { splice: splice(text, changes), repairs, notes, lines_added, lines_removed })
}

impl<'s, 'a> Placer<'s, 'a> {
    fn new(search: &'s Search<'s>, chunks: &'a [Chunk], mode: Mode, file_has_bom: bool) -> Self {
        let landings = Vec::with_capacity(chunks.len());
        Placer { search, chunks, mode, file_has_bom, landings, skipped: Vec::new(), failures: Vec::new() }
    }

    /// Gives the index after the last chunk that was tried.
    fn climb_each(&mut self, indices: Range<usize>) -> usize {
        for index in indices.clone() {
            if self.search.gave_up() {
                return index;
            }
            match self.climb(index) {
                Ok(landing) => self.add(landing),
                Err(_) if self.mode == Mode::Repair && self.is_signpost(index) => self.skipped.push(index),
                Err(cause) => self.fail(index, cause),
            }
        }
        indices.end
    }

    fn add(&mut self, landing: Landing<'a>) {
        self.look_for_next_place(landing.span.start);
        self.landings.push(landing);
    }

    fn hunk(&self, index: usize) -> Hunk<'a> {
        Hunk::new(&self.chunks[index], self.file_has_bom)
    }

    /// Where the search for the next chunk starts.
    fn cursor(&self) -> usize {
        self.landings.last().map_or(0, |landing| landing.span.end)
    }

    /// Whether a chunk only points the way for the next.
    fn is_signpost(&self, index: usize) -> bool {
        self.chunks[index].sent_lines().all(|line| line.is_empty() || line.starts_with(' '))
    }

    fn fail(&mut self, index: usize, cause: Option<Cause>) {
        self.failures.push(diagnose(self.search, index + 1, &self.hunk(index), self.cursor(), cause));
    }
}
