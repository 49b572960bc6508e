//! Reading the journal: the log, diffs, and which entries undo and redo mean.
//!
//! Nothing is ever rewritten. An undo is an entry like any other, which names the entries that it reverses, and a redo
//! reverses an undo. An entry *stands* unless one that stands reverses it.

mod revert;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::delta::{Delta, Lineage};
use crate::diff::DiffStyle;
use crate::error::{Error, Result};
use crate::gap::merged;
use crate::journal::{Action, EntryId, Record};
use crate::node::{Node, Shape};
use crate::plan::{Plan, Slot};
use crate::workspace::Locked;

/// A point in the journal, such as the start of a turn. It stays good across processes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark(pub EntryId);

/// Some of the journal's entries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entries {
    /// For a diff, the newest entry. For undo, the newest that has not been undone.
    #[default]
    Last,
    /// The one with this number.
    One(EntryId),
    /// Everything after a mark, as a whole.
    Since(Mark),
}

/// What to take back.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revert {
    /// Which entries.
    pub entries: Entries,
    /// If there are any, only these real paths and what lies beneath them.
    pub paths: Vec<PathBuf>,
    /// Replace later changes that overlap, instead of refusing. They go to the journal, so they are not lost.
    pub force: bool,
}

/// An undo or a redo that has been planned.
#[derive(Debug)]
#[must_use = "it changes nothing until it is given to `Locked::rewind`"]
pub struct Rewind {
    /// What it would write.
    pub plan: Plan,
    action: Action,
    gaps: Vec<crate::Gap>,
}

impl Rewind {
    /// The entries that it would take back whole.
    pub fn reverses(&self) -> &[EntryId] {
        self.action.reverses()
    }
}

/// One line of the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    /// The entry's number.
    pub id: EntryId,
    /// Milliseconds since 1970.
    pub time_ms: u64,
    /// What made the change.
    pub action: Action,
    /// Whether a later entry has taken it back.
    pub undone: bool,
    /// What changed.
    pub delta: Delta,
}

/// One file's content on each side of an entry: none where there was no regular file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versions {
    /// What was there, and was replaced or removed.
    pub before: Option<Vec<u8>>,
    /// What the entry left there.
    pub after: Option<Vec<u8>>,
}

impl Locked {
    /// The present point in the journal.
    pub fn mark(&self) -> Mark {
        Mark(self.journal.as_ref().map_or(1, |journal| journal.head.next))
    }

    /// The entries, newest first, read as they are asked for. One that is damaged is passed over.
    pub fn log(&self) -> impl Iterator<Item = Result<LogEntry>> {
        let is_damaged = |read: &Result<_>| matches!(read, Err(Error::Damaged { .. } | Error::Untrusted { .. }));
        self.walk(0).filter(move |read| !is_damaged(read)).map(|read| {
            let (Record { entry, .. }, undone) = read?;
            Ok(LogEntry {
                id: entry.id,
                time_ms: entry.time / 1_000_000,
                undone,
                delta: entry.delta(),
                action: entry.action,
            })
        })
    }

    /// What some entries changed, as one diff.
    pub fn diff(&self, entries: Entries, style: DiffStyle) -> Result<Vec<u8>> {
        let records = match entries {
            Entries::Last => self.records(0).take(1).collect::<Result<_>>()?,
            Entries::One(id) => vec![self.record(id)?],
            Entries::Since(mark) => {
                return self.net_change(self.records(self.check(mark)?)).map(|plan| plan.diff(style));
            }
        };
        Ok(self.net_change(records.into_iter().map(Ok))?.diff(style))
    }

    /// A file's content before and after an entry. The path is as the entry's [`Delta`] gives it.
    pub fn versions(&self, id: EntryId, path: &Path) -> Result<Versions> {
        let record = self.record(id)?;
        let found = record.entry.changes.iter().position(|change| change.path == path);
        let index = found.ok_or_else(|| Error::NotInEntry { path: path.to_owned() })?;
        let source = record.before(record.entry.changes[index].lineage.moved_from.unwrap_or(index))?;
        let bytes = |node: Node| node.file().map(|file| Arc::unwrap_or_clone(file.body.bytes()));
        Ok(Versions { before: bytes(record.before(index)?), after: bytes(record.after(index, &source)?) })
    }

    /// Takes entries back, as one new entry. Later changes are kept, and if they overlap nothing is done.
    pub fn undo(&mut self, revert: &Revert) -> Result<Delta> {
        self.rewind(self.plan_undo(revert)?)
    }

    /// What [`Locked::undo`] would do.
    pub fn plan_undo(&self, revert: &Revert) -> Result<Rewind> {
        let ids = match revert.entries {
            Entries::Last => {
                let is_work = |action: &Action| matches!(action, Action::Patch { .. } | Action::Command { .. });
                vec![self.newest_standing(is_work)?.ok_or(Error::NothingToUndo)?.entry.id]
            }
            Entries::One(id) => match self.record(id).map(|_| self.walk(id).flatten().last())? {
                Some((_, true)) if revert.paths.is_empty() => return Err(Error::AlreadyUndone { id }),
                _ => vec![id],
            },
            Entries::Since(mark) => self.standing_since(self.check(mark)?)?,
        };
        if ids.is_empty() {
            return Err(Error::NothingToUndo);
        }
        let plan = revert::plan(self, &ids, &revert.paths, revert.force)?;
        if !revert.paths.is_empty() {
            return Ok(Rewind { plan, action: Action::Restore { from: ids }, gaps: Vec::new() });
        }
        let gaps = merged(ids.iter().rev().flat_map(|&id| self.record(id)).flat_map(|record| record.entry.gaps));
        Ok(Rewind { plan, action: Action::Undo { of: ids }, gaps })
    }

    /// Takes the last undo back, if no new work has come since.
    pub fn redo(&mut self, force: bool) -> Result<Delta> {
        self.rewind(self.plan_redo(force)?)
    }

    /// What [`Locked::redo`] would do.
    pub fn plan_redo(&self, force: bool) -> Result<Rewind> {
        let last = self.newest_standing(|action| !matches!(action, Action::Redo { .. } | Action::Repair))?;
        let undo = last.filter(|record| matches!(record.entry.action, Action::Undo { .. } | Action::Restore { .. }));
        let id = undo.ok_or(Error::NothingToRedo)?.entry.id;
        let plan = revert::plan(self, &[id], &[], force)?;
        Ok(Rewind { plan, action: Action::Redo { of: id }, gaps: Vec::new() })
    }

    /// Carries out a planned undo or redo.
    pub fn rewind(&mut self, Rewind { plan, action, gaps }: Rewind) -> Result<Delta> {
        Ok(Delta { exact: gaps.is_empty(), gaps, ..self.commit(&plan, action)? })
    }

    pub(crate) fn record(&self, id: EntryId) -> Result<Record<'_>> {
        let read = self.journal.as_ref().map(|journal| journal.read(&self.disk, id)).transpose()?;
        read.flatten().ok_or(Error::NoSuchEntry { id })
    }

    fn records(&self, first: EntryId) -> impl Iterator<Item = Result<Record<'_>>> {
        self.journal.iter().flat_map(move |journal| journal.newest_first(&self.disk, first))
    }

    fn check(&self, Mark(first): Mark) -> Result<EntryId> {
        let is_pruned = self.journal.as_ref().is_some_and(|journal| first.max(1) < journal.head.first);
        if is_pruned { Err(Error::MarkPruned) } else { Ok(first) }
    }

    /// The records from `first` on, newest first, each with whether it is undone.
    fn walk(&self, first: EntryId) -> impl Iterator<Item = Result<(Record<'_>, bool)>> {
        let mut reversed = HashSet::<EntryId>::new();
        self.records(first).map(move |record| {
            let record = record?;
            let undone = reversed.remove(&record.entry.id);
            if !undone {
                reversed.extend(record.entry.action.reverses());
            }
            Ok((record, undone))
        })
    }

    fn newest_standing(&self, wanted: impl Fn(&Action) -> bool) -> Result<Option<Record<'_>>> {
        let mut found =
            self.walk(0).filter(|read| read.as_ref().map_or(true, |(it, undone)| !undone && wanted(&it.entry.action)));
        Ok(found.next().transpose()?.map(|(record, _)| record))
    }

    /// The entries to take back to reach a mark. An undo and what it undid cancel out if both came after it.
    fn standing_since(&self, first: EntryId) -> Result<Vec<EntryId>> {
        let (mut ids, mut cancelled) = (Vec::new(), HashSet::new());
        for record in self.records(first) {
            let entry = record?.entry;
            match entry.action.reverses() {
                _ if cancelled.contains(&entry.id) || entry.action == Action::Repair => {}
                reversed if !reversed.is_empty() && reversed.iter().all(|&id| id >= first) => {
                    cancelled.extend(reversed.iter().copied())
                }
                _ => ids.push(entry.id),
            }
        }
        Ok(ids)
    }

    /// Each path's oldest state and its newest, over records that come newest first.
    pub(crate) fn net_change<'a>(&self, records: impl Iterator<Item = Result<Record<'a>>>) -> Result<Plan> {
        let mut net: Vec<Slot> = Vec::new();
        let mut places: HashMap<PathBuf, usize> = HashMap::new();
        // For a file that the later records move, where it is by now, and the slot where it ends up.
        let mut moving: HashMap<PathBuf, usize> = HashMap::new();
        for record in records {
            let slots = record?.slots()?;
            let mut moves = Vec::new();
            for slot in &slots {
                let is_newest = !places.contains_key(&slot.path);
                let place = *places.entry(slot.path.clone()).or_insert(net.len());
                if is_newest {
                    net.push(Slot::recorded(slot.path.clone(), Node::Absent, slot.after.clone(), Lineage::default()));
                }
                net[place].before = slot.before.clone();
                if let Some(source) = slot.lineage.moved_from {
                    moves.push((slots[source].path.clone(), moving.remove(&slot.path).unwrap_or(place)));
                }
            }
            moving.extend(moves);
        }
        for (source, place) in moving {
            net[place].lineage.moved_from = (net[place].after.shape() == Shape::Leaf).then(|| places[&source]);
        }
        Ok(Plan::new(self.workspace.root().to_owned(), net, Vec::new()))
    }
}
