//! The journal: one file for each entry, beside the old files that it replaced.

mod adopt;
mod entry;
mod keys;
mod pack;
mod place;
mod prune;
mod record;
mod store;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use adopt::adopt;
pub use entry::{Action, EntryId};
pub(crate) use entry::{Change, Content, Entry, FileState, Route, Side, State};
pub use place::temporary_journals;
pub(crate) use place::{Phase, Place, annex, is_in_annex, label, parse_kept};
pub use prune::{Bounds, Usage};
pub(crate) use record::{NewRecord, Record};
pub(crate) use store::{Batch, Key, Store};

use crate::disk::{self, Disk, Kind};
use crate::error::{At, Error, Result};
use crate::node::read_up_to;
use crate::workspace::Workspace;

const FORMAT: u32 = 1;
/// The head is always this long, so that one small write replaces it whole.
const HEAD_BYTES: usize = 256;

/// What every command needs to know without listing anything. It can be rebuilt from the other files.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    format: u32,
    /// Entries below this are pruned.
    pub first: EntryId,
    pub next: EntryId,
    /// Entries below this are known to have reached the disk.
    pub settled: EntryId,
    /// Roughly what the journal takes up.
    pub bytes: u64,
    /// When the machine had started, in seconds since 1970. A change means that the power may have been cut.
    pub booted: u64,
    /// When the store was last checked for harm from a power cut, in milliseconds since 1970.
    pub checked: u64,
    /// When it was last pruned, in seconds since 1970.
    pub pruned: u64,
    /// The time of the last entry taken over from a temporary journal.
    pub adopted: u64,
    /// False only if no command is running, which spares a patch from looking.
    pub running: bool,
}

#[derive(Debug)]
pub(crate) struct Journal {
    pub workspace: Workspace,
    pub place: Place,
    pub head: Head,
    pub store: Store,
    head_file: File,
}

impl Journal {
    /// None if there is no journal there that this process can write.
    pub fn open(disk: &Disk, workspace: &Workspace, place: Place) -> Result<Option<Journal>> {
        match disk.open_to_write(&place.head()) {
            Ok(head_file) if check_private(disk, &place).is_ok() => {
                Journal::load(disk, workspace, place, head_file).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub fn create(disk: &Disk, workspace: &Workspace, place: Place) -> Result<Journal> {
        make_private_folders(disk, &place.private)?;
        check_private(disk, &place)?;
        // Beside the user's own files, making one can mean stepping over every inode that was freed in the last seconds.
        disk.scatter(&place.private);
        make_private_folders(disk, &place.folder)?;
        let head_file =
            disk.create(&place.head(), 0o600).or_else(|_| disk.open_to_write(&place.head())).at(&place.head())?;
        Journal::load(disk, workspace, place, head_file)
    }

    fn load(disk: &Disk, workspace: &Workspace, place: Place, head_file: File) -> Result<Journal> {
        let text = read_up_to(&head_file, HEAD_BYTES as u64).at(&place.head())?;
        let head = match serde_json::from_slice::<Head>(&text) {
            Ok(head) => head,
            Err(_) => rebuild_head(disk, &place),
        };
        check_format(head.format, &place.head())?;
        Ok(Journal { workspace: workspace.clone(), store: Store::new(&place), place, head, head_file })
    }

    pub fn save_head(&self) -> Result<()> {
        let save = || {
            let mut text = serde_json::to_vec(&self.head)?;
            text.resize(HEAD_BYTES, b' ');
            (&self.head_file).rewind()?;
            disk::write_pieces(&self.head_file, std::iter::once(&text[..]))
        };
        save().at(&self.place.head())
    }

    /// Sets a number aside for a new entry, with a folder for its files.
    pub fn take_id(&mut self, disk: &Disk, spares: usize) -> Result<EntryId> {
        let id = self.head.next;
        self.head.next += 1;
        self.save_head()?;
        let shard = self.place.shard(id);
        make_private_folders(disk, &if (0..spares).any(is_in_annex) { annex(&shard) } else { shard })?;
        Ok(id)
    }

    /// The name that holds a change's new file before the swap, and its old one afterwards.
    pub fn spare(&self, entry: &Entry, index: usize) -> PathBuf {
        let (id, change) = (entry.id, &entry.changes[index]);
        let up = match change.route {
            Route::Journal => return self.place.kept(id, index, &change.path),
            Route::Linked => return self.place.links().join(format!("{id}.{index}")),
            Route::Beside(up) => up,
            Route::InPlace | Route::Command => 0,
        };
        let target = self.workspace.root().join(&change.path);
        target.ancestors().skip(1).nth(up).unwrap_or(&target).join(format!(".handwright-{:x}-{index}", entry.time))
    }

    pub fn read<'a>(&'a self, disk: &'a Disk, id: EntryId) -> Result<Option<Record<'a>>> {
        if !(self.head.first..self.head.next).contains(&id) {
            return Ok(None);
        }
        Record::read(disk, self, self.place.record(id))
    }

    /// The entries from `first` on that can be read, newest first.
    pub fn newest_first<'a>(&'a self, disk: &'a Disk, first: EntryId) -> impl Iterator<Item = Result<Record<'a>>> {
        (first.max(self.head.first)..self.head.next).rev().filter_map(|id| self.read(disk, id).transpose())
    }
}

fn check_format(format: u32, path: &Path) -> Result<()> {
    if format > FORMAT { Err(Error::NewerFormat { path: path.to_owned(), format }) } else { Ok(()) }
}

/// In a shared temporary folder, someone else may have made our folder first.
fn check_private(disk: &Disk, place: &Place) -> Result<()> {
    if place.temporary && !disk.is_private(&place.private).at(&place.private)? {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is not this user's alone")).at(&place.private);
    }
    Ok(())
}

pub(crate) fn make_private_folders(disk: &Disk, folder: &Path) -> Result<()> {
    if disk.stat(folder).at(folder)?.is_some() {
        return Ok(());
    }
    folder.parent().map_or(Ok(()), |parent| make_private_folders(disk, parent))?;
    match disk.make_folder(folder, 0o700) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error).at(folder),
        _ => Ok(()),
    }
}

fn rebuild_head(disk: &Disk, place: &Place) -> Head {
    let ids: Vec<EntryId> = files_newest_first(disk, place).map(|(id, _)| id).collect();
    let (first, next) = (ids.last().copied().unwrap_or(1), ids.first().map_or(1, |newest| newest + 1));
    let running = disk.stat(&place.running()).is_ok_and(|stat| stat.is_some());
    let (booted, pruned) = if ids.is_empty() && !running { (boot_time(), disk::now().as_secs()) } else { (0, 0) };
    Head { format: FORMAT, first, next, booted, pruned, running, ..Head::default() }
}

pub(crate) fn boot_time() -> u64 {
    disk::now().saturating_sub(disk::uptime()).as_secs()
}

fn leading_number(name: &std::ffi::OsStr) -> Option<u64> {
    name.to_str()?.split('.').next()?.parse().ok()
}

/// The files in a folder, by the entry that they belong to.
fn files_by_entry(disk: &Disk, folder: &Path) -> BTreeMap<EntryId, Vec<PathBuf>> {
    let mut files: BTreeMap<EntryId, Vec<PathBuf>> = BTreeMap::new();
    for (name, ..) in disk.list(folder).unwrap_or_default() {
        if let Some(id) = leading_number(&name) {
            files.entry(id).or_default().push(folder.join(name));
        }
    }
    files
}

/// Each entry's record and kept files, as the disk has them. Folders are listed only as they are reached.
pub(crate) fn files_newest_first(disk: &Disk, place: &Place) -> impl Iterator<Item = (EntryId, Vec<PathBuf>)> {
    let listed = disk.list(&place.folder).unwrap_or_default().into_iter().filter(|(_, kind, _)| *kind == Kind::Folder);
    let shards: BTreeMap<u64, _> = listed.filter_map(|(name, ..)| Some((leading_number(&name)?, name))).collect();
    shards.into_values().rev().flat_map(|name| {
        let shard = place.folder.join(name);
        let mut entries = files_by_entry(disk, &shard);
        for (id, files) in files_by_entry(disk, &annex(&shard)) {
            entries.entry(id).or_default().extend(files);
        }
        entries.into_iter().rev()
    })
}
