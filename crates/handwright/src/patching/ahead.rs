//! Placing the chunks of a patch with many files before their turn, so that two threads can share the work.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use handwright_patch::{self as patch, Operation, Placed, Refusal};
use handwright_workspace::{Draft, Follow};

use crate::Session;

/// From this many operations on, the second thread repays finding each path twice.
const WIDE_PATCH: usize = 64;

/// An update's outcome in its file as the disk has it.
pub(crate) struct Ahead {
    source: Arc<Vec<u8>>,
    outcome: Result<Placed, Refusal>,
}

impl Ahead {
    /// None if an earlier operation has changed the file, or where its path leads.
    pub fn if_placed_in(self, source: &Arc<Vec<u8>>) -> Option<Result<Placed, Refusal>> {
        Arc::ptr_eq(&self.source, source).then_some(self.outcome)
    }
}

/// By operation, or empty if the patch is narrow.
pub(super) fn place(session: &Session, draft: &mut Draft, base: &Path, operations: &[Operation]) -> Vec<Option<Ahead>> {
    if operations.len() < WIDE_PATCH {
        return Vec::new();
    }
    let updates = operations.iter().enumerate().filter_map(|(index, operation)| {
        let Operation::Update { path, chunks, .. } = operation else { return None };
        let real = draft.resolve(base, Path::new(path), Follow::Parents).ok()?;
        (!session.shared.policy.is_hidden(&real)).then_some((real, (index, chunks)))
    });
    let (updates, mode) = (updates.collect::<Vec<_>>(), session.mode());
    let placed = draft.read_ahead(&updates, |&(index, chunks), source| {
        // The patch itself may declare an encoding, so a file whose encoding matters waits for its turn.
        let needs_encoding = Cell::new(false);
        let outcome = patch::update(source, chunks, mode, &|| {
            needs_encoding.set(true);
            None
        });
        (!needs_encoding.get()).then(|| (index, Ahead { source: source.clone(), outcome }))
    });
    let mut by_operation: Vec<_> = operations.iter().map(|_| None).collect();
    placed.into_iter().for_each(|(index, ahead)| by_operation[index] = Some(ahead));
    by_operation
}
