//! A patch that is fed in while the model is still writing it.

use std::time::{Duration, Instant};

use handwright_patch::{Cause, Chunk, Operation, Parser, Refusal};

use handwright_workspace::Follow;

use super::{Applied, PatchOptions, Planner, Problem, Verb};
use crate::{CallId, Error, Event, Result, Session};

const UPDATE_INTERVAL: Duration = Duration::from_millis(500);
/// After a check, the next waits this many times as long as it took. A model is slow enough for every chunk to be
/// checked at once, and a fast source does not pay for a search of the file for each.
const REST: u32 = 8;

/// Takes a patch in pieces, cut anywhere. Nothing is written before [`PatchStream::finish`].
#[must_use = "nothing is applied until it is finished"]
pub struct PatchStream {
    session: Session,
    call: CallId,
    options: PatchOptions,
    parser: Parser,
    /// The finished operations, drafted, so that later ones are checked against their result.
    planner: Planner,
    checked_operations: usize,
    /// Of the operation after those. None until its file has been looked for.
    checked_chunks: Option<usize>,
    next_check: Instant,
    last_update: Option<Instant>,
    doom: Option<Error>,
}

impl Session {
    /// Starts a patch that will arrive in pieces.
    pub fn stream_patch(&self, options: PatchOptions) -> Result<PatchStream> {
        Ok(PatchStream {
            planner: Planner::new(self, self.workdir(options.workdir.as_deref().filter(|_| self.far.is_none()))?),
            session: self.clone(),
            call: self.next_call(),
            options,
            parser: Parser::new(self.mode()),
            checked_operations: 0,
            checked_chunks: None,
            next_check: Instant::now(),
            last_update: None,
            doom: None,
        })
    }
}

impl PatchStream {
    /// Takes the next piece, and checks whatever it completes against the files.
    ///
    /// An error means that the patch cannot land, whatever follows, so the model can be stopped and given the error.
    /// A caller may also go on: [`PatchStream::finish`] then reports every fault at once.
    pub fn push(&mut self, piece: impl AsRef<[u8]>) -> Result<()> {
        let piece = piece.as_ref();
        self.parser.push(piece)?;
        if piece.contains(&b'\n') && !self.parser.operations().is_empty() {
            self.session.cancel.check()?;
            let now = Instant::now();
            if self.last_update.is_none_or(|last| now >= last + UPDATE_INTERVAL) {
                self.last_update = Some(now);
                self.session.emit(|| Event::PatchUpdated { call: self.call, operations: self.operations().to_vec() });
            }
            if self.doom.is_none() && now >= self.next_check && self.check() {
                self.doom = self.planner.verdict().err();
                self.next_check = now + now.elapsed() * REST;
            }
        }
        self.doom.clone().map_or(Ok(()), Err)
    }

    /// The operations so far, the unfinished last one included.
    pub fn operations(&self) -> &[Operation] {
        self.parser.operations()
    }

    /// Ends the input, and applies the patch to the files as they are now.
    pub fn finish(self) -> Result<Applied> {
        let PatchStream { session, call, options, parser, planner, .. } = self;
        drop(planner);
        let so_far = session.listener.as_ref().map(|_| parser.operations().to_vec());
        let patch = parser.finish();
        let last = || patch.as_ref().map(|patch| patch.operations.clone()).ok().or(so_far).unwrap_or_default();
        session.emit(|| Event::PatchUpdated { call, operations: last() });
        session.apply_as(call, &patch?, &options)
    }

    /// Gives the planner whatever has been finished since the last time. False if there was nothing.
    fn check(&mut self) -> bool {
        // Another machine's files are not here to check.
        let is_here = self.session.far.is_none()
            && self.parser.environment().is_none_or(|name| name == self.session.options().name);
        let Some((last, finished)) = self.parser.operations().split_last().filter(|_| is_here) else { return false };
        let progress = (self.checked_operations, self.checked_chunks);
        for operation in &finished[self.checked_operations..] {
            self.planner.operation(operation, None);
            (self.checked_operations, self.checked_chunks) = (self.checked_operations + 1, None);
        }
        let finished = self.parser.finished_chunks();
        if self.checked_chunks != Some(finished) {
            let first = self.checked_chunks.replace(finished).unwrap_or(0).min(finished);
            match last {
                Operation::Update { path, chunks, .. } => {
                    self.planner.preview(path, |planner| check_chunks(planner, path, &chunks[..finished], first));
                }
                // Naming the path has it judged.
                Operation::Add { path, .. } => drop(self.planner.resolve(path, Follow::All)),
                Operation::Delete { .. } => {}
            }
        }
        progress != (self.checked_operations, self.checked_chunks)
    }
}

/// Tries the chunks from `first` on. Only a fault that no later chunk could settle counts.
fn check_chunks(planner: &mut Planner, path: &str, chunks: &[Chunk], first: usize) -> Result<(), Problem> {
    let is_final = |cause: &Cause| {
        use Cause::{Escaped, Garbled, RemovedLinesAbsent, RemovedLinesDiffer, RemovedLinesInterrupted};
        matches!(cause, RemovedLinesDiffer | RemovedLinesAbsent | RemovedLinesInterrupted | Garbled | Escaped)
    };
    let mut fault = |chunks| match planner.place(path, chunks, None) {
        Err(Problem::Refused { refusal: Refusal::Chunks { failures, .. } })
            if !failures.iter().any(|it| is_final(&it.cause)) =>
        {
            Ok(())
        }
        // A link that leads nowhere can still be moved.
        Err(_) if chunks.is_empty() && planner.exists(path) => Ok(()),
        placed => placed.map(drop),
    };
    // The second try numbers the chunks as the patch does.
    fault(&chunks[first..]).or_else(|_| fault(chunks))
}

impl Planner {
    /// Notes the failure of an update that is not finished, and drafts nothing.
    fn preview(&mut self, path: &str, check: impl FnOnce(&mut Planner) -> Result<(), Problem>) {
        if let Err(problem) = check(self) {
            self.attempt(Verb::Update, path, path, |_| Err(problem));
        }
    }
}
