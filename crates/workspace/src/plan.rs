//! Finished changes, ready to be shown, judged and committed.

use std::path::{Path, PathBuf};

use crate::delta::{self, Delta, Lineage, Outline};
use crate::diff::{self, DiffStyle};
use crate::disk::Stat;
use crate::node::{Node, Shape};
use crate::path::relative;
use crate::shared_work::{self, MANY_FILES};

/// One path: what was read there, and what is to be there.
#[derive(Debug)]
pub(crate) struct Slot {
    pub path: PathBuf,
    pub before: Node,
    pub stat: Option<Stat>,
    /// The file was written so recently that `stat` cannot show whether it changes again.
    pub racy: bool,
    pub after: Node,
    pub lineage: Lineage,
}

impl Slot {
    /// A change that is known from a record, not from the disk.
    pub fn recorded(path: PathBuf, before: Node, after: Node, lineage: Lineage) -> Slot {
        Slot { path, before, stat: None, racy: false, after, lineage }
    }
}

/// Changes with their final contents. Committing writes exactly these, or nothing if a file has changed since.
#[derive(Debug)]
#[must_use = "a plan changes nothing until it is committed"]
pub struct Plan {
    root: PathBuf,
    /// In order of their paths, so a folder comes before what it holds.
    pub(crate) slots: Vec<Slot>,
    unlinked: Vec<PathBuf>,
}

impl Plan {
    pub(crate) fn new(root: PathBuf, slots: Vec<Slot>, unlinked: Vec<PathBuf>) -> Plan {
        let mut places = vec![None; slots.len()];
        let mut changed: Vec<_> =
            slots.into_iter().enumerate().filter(|(_, it)| !it.after.equals(&it.before)).collect();
        changed.sort_unstable_by(|(_, one), (_, other)| one.path.as_os_str().cmp(other.path.as_os_str()));
        for (place, (index, slot)) in changed.iter().enumerate() {
            // Only a file that is gone from where it was has moved.
            places[*index] = (slot.before.shape() == Shape::Leaf && slot.after.shape() != Shape::Leaf).then_some(place);
        }
        let mut slots: Vec<Slot> = changed.into_iter().map(|(_, slot)| slot).collect();
        for slot in &mut slots {
            slot.lineage.moved_from = slot.lineage.moved_from.and_then(|source| places[source].take());
        }
        let compared = shared_work::map(&(), slots.len() >= MANY_FILES, slots.iter(), |(), slot| {
            let old = &slot.lineage.moved_from.map_or(slot, |source| &slots[source]).before;
            let mut new = slot.after.clone();
            if let (Node::File(old), Node::File(new)) = (old, &mut new) {
                new.body = diff::rebased(&old.body, &new.body);
            }
            (diff::count_lines(old, &new), new)
        });
        for (slot, (lines, new)) in slots.iter_mut().zip(compared) {
            (slot.lineage.lines, slot.after) = (lines, new);
        }
        Plan { root, slots, unlinked }
    }

    /// Whether committing would change nothing.
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Every real path that would change, new folders included.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.slots.iter().map(|slot| slot.path.as_path())
    }

    /// Files that have a hard link outside the workspace. Only the name given changes, which parts the two.
    pub fn unlinked(&self) -> &[PathBuf] {
        &self.unlinked
    }

    /// What would change.
    pub fn delta(&self) -> Delta {
        let outlines = self.slots.iter().map(|slot| Outline {
            path: relative(&self.root, &slot.path),
            before: slot.before.shape(),
            after: slot.after.shape(),
            lineage: &slot.lineage,
        });
        Delta { changes: delta::summarise(&outlines.collect::<Vec<_>>()), ..Delta::default() }
    }

    /// The changes as a unified diff.
    pub fn diff(&self, style: DiffStyle) -> Vec<u8> {
        diff::render(&self.root, &self.slots, style)
    }
}
