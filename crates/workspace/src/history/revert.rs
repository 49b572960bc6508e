//! Planning the reverse of entries on the tree as it is now, keeping what has changed since.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::diff;
use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::gap::{Gap, Reason, Touch};
use crate::journal::{Entry, EntryId, Record, Side, State};
use crate::node::{File, Node, Shape};
use crate::plan::Plan;
use crate::shared_work::MANY_FILES;
use crate::workspace::Locked;

/// The plan that takes back `ids`, which are newest first.
pub(super) fn plan(locked: &Locked, ids: &[EntryId], only: &[PathBuf], force: bool) -> Result<Plan> {
    let mut draft = locked.draft();
    let only: HashSet<&Path> = only.iter().map(PathBuf::as_path).collect();
    let mut unmatched = only.clone();
    for &id in ids {
        let record = locked.record(id)?;
        if let Some(lost) = only_copy_of(&record.entry).filter(|_| !force && only.is_empty()) {
            return Err(Error::OnlyCopy { lost: lost.path.clone() });
        }
        let count = record.entry.changes.len();
        let mut chosen = vec![only.is_empty(); count];
        for (index, is_chosen) in chosen.iter_mut().enumerate().filter(|_| !only.is_empty()) {
            for path in record.target(index).ancestors().filter(|path| only.contains(path)) {
                *is_chosen = true;
                unmatched.remove(path);
            }
        }
        if count >= MANY_FILES {
            let targets: Vec<_> = (0..count).filter(|&at| chosen[at]).map(|at| (record.target(at), ())).collect();
            draft.read_ahead(&targets, |(), _| None::<()>);
        }
        let mut reversal =
            Reversal { draft: &mut draft, record: &record, force, wanted: vec![None; count], conflicts: Vec::new() };
        reversal.run(&chosen)?;
        if !reversal.conflicts.is_empty() {
            let paths = reversal.conflicts.iter().map(|&index| record.entry.changes[index].path.clone());
            return Err(Error::Conflict { paths: paths.collect() });
        }
    }
    match unmatched.into_iter().min() {
        Some(path) => Err(Error::NotInEntry { path: path.to_owned() }),
        None => Ok(draft.finish()),
    }
}

/// Something unsaved that a command removed, if it may have moved or packed that into the files that it added.
fn only_copy_of(entry: &Entry) -> Option<&Gap> {
    const PACKED_FILES: usize = 100;
    const PACKED_BYTES: u64 = 1 << 20;
    let added = || {
        entry.changes.iter().filter_map(|change| match (&change.before, &change.after) {
            (State::Absent, State::File(file)) if change.lineage.moved_from.is_none() => Some((&change.path, file.len)),
            _ => None,
        })
    };
    let is_gone = |gap: &&Gap| {
        gap.touch == Touch::Deleted && matches!(gap.reason, Reason::Ignored | Reason::TooLarge | Reason::NoRoom)
    };
    entry.gaps.iter().filter(is_gone).find(|gap| {
        let is_named_after = |(path, _): (&PathBuf, u64)| path.to_string_lossy().contains(&gap.path);
        added().any(is_named_after)
            || added().count() >= PACKED_FILES
            || added().map(|(_, len)| len).sum::<u64>() >= PACKED_BYTES
    })
}

/// Takes one entry back in a draft.
struct Reversal<'a> {
    draft: &'a mut Draft,
    record: &'a Record<'a>,
    force: bool,
    /// By change, what its path is to hold, if that is not what it holds now.
    wanted: Vec<Option<Node>>,
    conflicts: Vec<usize>,
}

impl Reversal<'_> {
    fn run(&mut self, chosen: &[bool]) -> Result<()> {
        let changes = &self.record.entry.changes;
        let sources: HashSet<usize> = changes.iter().filter_map(|change| change.lineage.moved_from).collect();
        let mut moved_back = Vec::new();
        for (index, change) in changes.iter().enumerate() {
            match change.lineage.moved_from {
                Some(source) if chosen[index] || chosen[source] => {
                    if self.move_back(source, index)? {
                        moved_back.push((index, source));
                    } else {
                        self.reverse(source)?;
                        self.reverse(index)?;
                    }
                }
                None if chosen[index] && !sources.contains(&index) => self.reverse(index)?,
                _ => {}
            }
        }
        self.put_wanted()?;
        for (from, to) in moved_back {
            let origin = self.draft.index(&self.record.target(from))?;
            self.draft.note_move(origin, &self.record.target(to))?;
        }
        Ok(())
    }

    fn current(&mut self, index: usize) -> Result<Node> {
        self.draft.node(&self.record.target(index)).cloned()
    }

    fn reverse(&mut self, index: usize) -> Result<()> {
        let change = &self.record.entry.changes[index];
        if change.before.shape() == Shape::Absent && change.after.shape() == Shape::Absent {
            return Ok(());
        }
        let current = self.current(index)?;
        let side = change.side_of(&current);
        // A folder that was made and has since given way to something else is not ours to remove.
        if side == Side::Before
            || side == Side::Neither && matches!((&change.before, &change.after), (State::Absent, State::Folder(_)))
        {
            return Ok(());
        }
        self.wanted[index] = self.carry_back(index, index, &current, side)?;
        Ok(())
    }

    /// Takes a moved file back to its old name, with any later edits. False if the two names no longer allow that.
    fn move_back(&mut self, source: usize, index: usize) -> Result<bool> {
        let changes = &self.record.entry.changes;
        let current = self.current(index)?;
        let side = changes[index].side_of(&current);
        if side == Side::Before
            || current.shape() != Shape::Leaf
            || self.current(source)?.shape() != changes[source].after.shape()
        {
            return Ok(false);
        }
        self.wanted[source] = self.carry_back(source, index, &current, side)?;
        self.wanted[index] = Some(self.record.before(index)?);
        Ok(true)
    }

    /// What `current` becomes if the change from `source`'s old node to `index`'s new one is taken out of it.
    fn carry_back(&mut self, source: usize, index: usize, current: &Node, side: Side) -> Result<Option<Node>> {
        let before = self.record.before(source)?;
        let is_own_old = self.record.entry.changes[index].lineage.moved_from.unwrap_or(index) == source;
        if let (Node::File(old), Node::File(now), true) = (&before, current, is_own_old)
            && let Node::File(new) = self.record.after(index, &before)?
        {
            let attributes = if new.attributes == old.attributes { &now.attributes } else { &old.attributes }.clone();
            let modes = [old.mode(), new.mode()];
            let carried = match side {
                _ if modes[1].is_some() && modes[0] != modes[1] && !modes.contains(&now.mode()) && !self.force => {
                    self.conflicts.push(index);
                    return Ok(None);
                }
                Side::After if new.body.shares_base_with(&old.body) => Some((now.body.edited(new.body.inverse()), old)),
                Side::After => Some((old.body.clone(), old)),
                _ => diff::merge(&new.body, &now.body, &old.body).map(|edits| (now.body.edited(edits), now)),
            };
            if let Some((body, kin)) = carried {
                return Ok(Some(Node::File(File { body, attributes, family: kin.family.clone() })));
            }
        }
        if side == Side::After || self.force {
            return Ok(Some(before));
        }
        self.conflicts.push(index);
        Ok(None)
    }

    /// Empties folders from the inside out, then fills them from the outside in.
    fn put_wanted(&mut self) -> Result<()> {
        for index in (0..self.wanted.len()).rev() {
            let Some(shape) = self.wanted[index].as_ref().map(Node::shape) else { continue };
            let path = self.record.target(index);
            if shape != Shape::Folder
                && self.current(index)?.shape() == Shape::Folder
                && !self.draft.is_empty_folder(&path)
            {
                self.wanted[index] = None;
                self.conflicts.extend((shape == Shape::Leaf).then_some(index));
            } else if shape == Shape::Absent {
                self.draft.put(&path, Node::Absent)?;
            }
        }
        for (index, node) in std::mem::take(&mut self.wanted).into_iter().enumerate() {
            match node.map(|node| self.draft.put(&self.record.target(index), node)) {
                Some(Err(Error::NotAFolder { .. })) => self.conflicts.push(index),
                outcome => outcome.unwrap_or(Ok(()))?,
            }
        }
        Ok(())
    }
}
