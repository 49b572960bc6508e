//! Keeping the journal within its bounds.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Entry, EntryId, Journal, Key, Place, Route, State, files_by_entry, files_newest_first};
use crate::disk::{self, Disk, Stat};
use crate::error::{At, Error, Result};
use crate::workspace::{Locked, Workspace};

const DAY: u64 = 24 * 60 * 60;
const BLOCK: u64 = 4096;
/// For this long a kept file may be all that a power cut would leave of an entry.
const SECONDS_AT_RISK: u64 = if cfg!(test) { 0 } else { 120 };

/// How much history a workspace keeps. The newest entry stays whatever its size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    /// Older entries go.
    pub max_age: Duration,
    /// At seven eighths of this, the oldest entries go until three quarters are left.
    pub max_bytes: u64,
}

impl Default for Bounds {
    fn default() -> Self {
        Bounds { max_age: Duration::from_secs(30 * DAY), max_bytes: 1 << 30 }
    }
}

/// What a workspace's journal takes up.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Where it is, unless nothing has been recorded.
    pub folder: Option<PathBuf>,
    /// How many entries it holds.
    pub entries: u64,
    /// Its size on disk, with the copy of the tree that commands are compared against.
    pub bytes: u64,
}

/// One entry's files.
struct Holding {
    id: EntryId,
    files: Vec<PathBuf>,
    bytes: u64,
    /// Seconds since 1970.
    written: u64,
}

fn holdings(disk: &Disk, place: &Place) -> Vec<Holding> {
    let mut links = files_by_entry(disk, &place.links());
    let holding = |(id, mut files): (EntryId, Vec<PathBuf>)| {
        let stats: Vec<Stat> = files.iter().filter_map(|file| disk.stat(file).ok()?).collect();
        let written = stats.iter().map(|stat| stat.changed).max().unwrap_or(0) as u64 / 1_000_000_000;
        files.extend(links.remove(&id).unwrap_or_default());
        Holding { id, files, bytes: stats.iter().map(|stat| on_disk(stat.len)).sum(), written }
    };
    files_newest_first(disk, place).map(holding).collect()
}

pub(super) fn on_disk(len: u64) -> u64 {
    len.next_multiple_of(BLOCK)
}

fn remove(disk: &Disk, place: &Place, holdings: &[Holding], next: EntryId) -> Result<()> {
    for in_shard in holdings.chunk_by(|one, other| place.shard(one.id) == place.shard(other.id)) {
        in_shard.iter().flat_map(|holding| &holding.files).try_for_each(|file| disk.remove(file).at(file))?;
        let shard = place.shard(in_shard[0].id);
        if shard != place.shard(next) {
            // These succeed once the folders are empty.
            let _ = disk.remove_folder(&super::annex(&shard));
            let _ = disk.remove_folder(&shard);
        }
    }
    Ok(())
}

/// What an entry has in the store, with the lengths.
fn stored_by(entry: &Entry) -> impl Iterator<Item = (Key, u64)> {
    entry.changes.iter().flat_map(|change| [&change.before, &change.after]).filter_map(|state| match state {
        State::File(file) => Some((state.key()?, file.len)),
        _ => None,
    })
}

impl Journal {
    /// None if it cannot be used any more.
    fn usable_entry(&self, disk: &Disk, id: EntryId) -> Result<Option<Entry>> {
        match self.read(disk, id) {
            Err(Error::Damaged { .. } | Error::Untrusted { .. }) => Ok(None),
            read => Ok(read?.map(|record| record.entry)),
        }
    }

    /// Removes the kept files whose content the store has too, and gives the bytes that this frees.
    fn drop_copies(&self, disk: &Disk, entry: &Entry) -> u64 {
        let copies =
            entry.changes.iter().enumerate().filter(|(_, it)| it.route == Route::Journal && it.before.key().is_some());
        let remove = |spare: PathBuf| disk.stat(&spare).ok()?.filter(|_| disk.remove(&spare).is_ok());
        copies.filter_map(|(index, _)| remove(self.spare(entry, index))).map(|stat| on_disk(stat.len)).sum()
    }

    pub fn add_bytes(&mut self, lens: impl Iterator<Item = u64>) {
        self.head.bytes += lens.map(on_disk).sum::<u64>();
    }
}

impl Locked {
    /// Whether the caller should now see to it that [`Workspace::prune`] runs. Only one caller is told so.
    pub fn claim_pruning(&mut self) -> bool {
        let Some(journal) = &mut self.journal else { return false };
        let (now, max_bytes) = (disk::now().as_secs(), self.workspace.bounds().max_bytes);
        // The last eighth is room for what comes while pruning runs, or before it is claimed again if it is killed.
        if journal.head.bytes <= max_bytes / 8 * 7 && now.abs_diff(journal.head.pruned) < DAY {
            return false;
        }
        journal.head.pruned = now;
        journal.head.bytes = journal.head.bytes.min(max_bytes / 4 * 3);
        journal.save_head().is_ok()
    }

    /// Measures the journal.
    pub fn usage(&self) -> Usage {
        let Some(journal) = &self.journal else { return Usage::default() };
        let held = holdings(&self.disk, &journal.place);
        let index = self.disk.stat(&journal.place.index()).ok().flatten().map(|stat| stat.len);
        let saved = journal.store.files(&self.disk).into_iter().map(|(_, stat)| stat.len).chain(index).map(on_disk);
        let bytes = held.iter().map(|holding| holding.bytes).chain(saved).sum();
        Usage { folder: Some(journal.place.folder.clone()), entries: held.len() as u64, bytes }
    }

    /// Forgets every entry, and the copy of the tree unless a running command needs it. The workspace stays as it is.
    pub fn clear(&mut self) -> Result<()> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        (journal.head.first, journal.head.bytes) = (journal.head.next, 0);
        journal.save_head()?;
        remove(&self.disk, &journal.place, &holdings(&self.disk, &journal.place), journal.head.next)?;
        journal.forget_keys(&self.disk)?;
        if !journal.head.running {
            self.disk.remove(&journal.place.index()).at(&journal.place.index())?;
        }
        let live = journal.indexed_keys(&self.disk)?;
        journal.store.collect(&self.disk, &live, true)
    }
}

impl Workspace {
    /// Removes entries past the bounds, and the journals of other workspaces that have long been idle.
    ///
    /// It reads the journal without the lock, and can be stopped anywhere.
    pub fn prune(&self) -> Result<()> {
        let (disk, bounds) = (Disk::default(), self.bounds());
        let Some(journal) = self.lock()?.journal else { return Ok(()) };
        let (place, start) = (&journal.place, &journal.head);
        let oldest = disk::now().saturating_sub(bounds.max_age).as_secs();
        let mut held = holdings(&disk, place);
        held.retain(|holding| holding.id < start.next);

        // What the tree still holds costs history nothing. Other content counts against the newest entry that needs it.
        let has_store = !journal.store.files(&disk).is_empty();
        let indexed = self.lock()?.journal.map_or(Ok(HashSet::new()), |journal| journal.indexed_keys(&disk))?;
        let mut live = HashSet::new();
        let room = bounds.max_bytes / 4 * 3;
        let (mut kept, mut bytes) = (0, 0);
        for holding in &held {
            let entry = if has_store { journal.usable_entry(&disk, holding.id)? } else { None };
            let is_on_disk = holding.written + SECONDS_AT_RISK <= disk::now().as_secs();
            let freed = entry.as_ref().filter(|_| is_on_disk).map_or(0, |entry| journal.drop_copies(&disk, entry));
            let own: HashMap<Key, u64> =
                entry.iter().flat_map(stored_by).filter(|(key, _)| !live.contains(key)).collect();
            let charged = own.iter().filter(|(key, _)| !indexed.contains(*key)).map(|(_, len)| on_disk(*len));
            let size = holding.bytes.saturating_sub(freed) + charged.sum::<u64>();
            if holding.id < start.first || holding.written < oldest || kept > 0 && bytes + size > room {
                break;
            }
            live.extend(own.into_keys());
            (kept, bytes) = (kept + 1, bytes + size);
        }
        let mut locked = self.lock()?;
        if let Some(journal) = locked.journal.as_mut().filter(|journal| journal.place.folder == place.folder) {
            let head = &mut journal.head;
            head.first = head.first.max(held.get(kept).map_or(0, |holding| holding.id + 1));
            head.bytes = head.bytes.saturating_sub(start.bytes) + bytes.min(room);
            journal.save_head()?;
            for id in start.next..journal.head.next {
                live.extend(journal.usable_entry(&disk, id)?.iter().flat_map(stored_by).map(|(key, _)| key));
            }
            live.extend(journal.indexed_keys(&disk)?);
            journal.store.collect(&disk, &live, false)?;
            journal.forget_keys(&disk)?;
        }
        drop(locked);
        remove(&disk, place, &held[kept..], start.next)?;
        sweep_idle(&disk, place, oldest);
        Ok(())
    }
}

/// A workspace that is deleted or no longer used would never prune its own journal.
fn sweep_idle(disk: &Disk, own: &Place, oldest: u64) {
    for (name, ..) in disk.list(&own.private).unwrap_or_default() {
        let other = Place { folder: own.private.join(name), ..own.clone() };
        let is_idle = |head: Stat| (head.modified as u64 / 1_000_000_000) < oldest;
        if other.folder != own.folder && disk.stat(&other.head()).ok().flatten().is_some_and(is_idle) {
            // Whatever is left is tried again next time.
            let _ = std::fs::remove_dir_all(&other.folder);
        }
    }
}
