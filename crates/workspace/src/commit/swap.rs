//! Putting staged files in place, and the old ones aside.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{Attempt, Failure};
use crate::disk::{self, Disk, Stat};
use crate::error::{At, Error, Result};
use crate::journal::{Change, Route, State, is_in_annex};
use crate::node::{File, Node, Shape};
use crate::plan::Slot;
use crate::shared_work::{self, MANY_FILES};

impl Attempt<'_> {
    pub(super) fn swap(&self) -> Result<(), Failure> {
        let disk = self.disk;
        let changes = || self.slots.iter().map(|slot| slot.path.as_path()).zip(&self.entry.changes);
        open_folders(disk, changes())?;
        // A file that only takes another's place depends on no other change.
        let swaps = (0..self.slots.len()).map(|index| self.swap_at(index));
        let (mut free, ordered): (Vec<Swap>, Vec<Swap>) = swaps.partition(Swap::is_replacement);
        ordered.iter().rev().try_for_each(|swap| swap.clear_away(disk).map_err(|error| swap.blamed(error)))?;
        ordered.iter().try_for_each(|swap| swap.put_in_place(disk).map_err(|error| swap.blamed(error)))?;

        free.sort_by_key(|swap| is_in_annex(swap.index));
        let failure = OnceLock::new();
        shared_work::map(disk, free.len() >= MANY_FILES, free.iter(), |disk, swap| {
            if failure.get().is_none()
                && let Err(error) = swap.put_in_place(disk)
            {
                failure.get_or_init(|| swap.blamed(error));
            }
        });
        failure.into_inner().map_or(Ok(()), Err)?;
        Ok(set_folder_modes(disk, changes().map(|(path, change)| (path, &change.after)))?)
    }

    pub(super) fn swap_at(&self, index: usize) -> Swap<'_> {
        Swap { index, slot: &self.slots[index], spare: &self.spares[index], route: self.entry.changes[index].route }
    }
}

/// One change whose new file is staged.
pub(super) struct Swap<'a> {
    index: usize,
    slot: &'a Slot,
    spare: &'a Path,
    route: Route,
}

impl Swap<'_> {
    fn is_replacement(&self) -> bool {
        self.slot.before.shape() == Shape::Leaf && self.slot.after.shape() == Shape::Leaf
    }

    fn blamed(&self, error: Error) -> Failure {
        Failure { error, culprits: vec![self.index] }
    }

    fn clear_away(&self, disk: &Disk) -> Result<()> {
        let Swap { slot, spare, .. } = self;
        match (slot.before.shape(), slot.after.shape()) {
            (Shape::Leaf, Shape::Absent | Shape::Folder) => self.displace(disk, || disk.rename_new(&slot.path, spare)),
            (Shape::Folder, Shape::Absent | Shape::Leaf) => changed_or_io(disk.remove_folder(&slot.path), &slot.path),
            _ => Ok(()),
        }
    }

    fn put_in_place(&self, disk: &Disk) -> Result<()> {
        let Swap { slot, spare, route, .. } = *self;
        match (slot.before.shape(), &slot.after) {
            (_, Node::Absent) | (Shape::Folder, Node::Folder(_)) => Ok(()),
            (_, Node::Folder(mode)) => {
                changed_or_io(disk.make_folder(&slot.path, mode.map_or(0o777, |mode| mode | 0o700)), &slot.path)
            }
            (Shape::Leaf, Node::File(file)) if route == Route::InPlace => {
                overwrite(disk, &slot.path, file).at(&slot.path)
            }
            (Shape::Leaf, _) => self.displace(disk, || match disk.exchange(spare, &slot.path) {
                Err(error) if error.kind() == io::ErrorKind::Unsupported && may_take_steps(route) => {
                    exchange_in_steps(disk, spare, &slot.path)
                }
                exchanged => exchanged,
            }),
            _ => changed_or_io(disk.rename_new(spare, &slot.path), &slot.path),
        }
    }

    /// Moves the old file to the spare name. Looking at it again there catches a writer that came in between.
    fn displace(&self, disk: &Disk, rename: impl FnOnce() -> io::Result<()>) -> Result<()> {
        let path = &self.slot.path;
        self.check_unchanged(disk, path, false)?;
        changed_or_io(rename(), path)?;
        self.check_unchanged(disk, self.spare, true)
    }

    /// Checks that the file now at `path` is the one that was planned on. Only the `last` look pays to be certain.
    pub fn check_unchanged(&self, disk: &Disk, path: &Path, last: bool) -> Result<()> {
        let slot = self.slot;
        let is_same = |(now, then): (Stat, Stat)| {
            // A rename counts as a change.
            then == if path.as_os_str() == self.spare.as_os_str() { Stat { changed: then.changed, ..now } } else { now }
        };
        let looks_same = disk.stat(path).at(&slot.path)?.zip(slot.stat).is_some_and(is_same);
        if looks_same && !(last && slot.racy) || slot.before.is_at(disk, path) {
            return Ok(());
        }
        Err(Error::Changed { path: slot.path.clone() })
    }
}

fn changed_or_io(result: io::Result<()>, path: &Path) -> Result<()> {
    use io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), AlreadyExists | DirectoryNotEmpty | NotADirectory | NotFound) => {
            Err(Error::Changed { path: path.to_owned() })
        }
        other => other.at(path),
    }
}

/// Whether [`exchange_in_steps`] may stand in. It would not leave a kept file under the name that a power cut relies on.
pub(super) fn may_take_steps(route: Route) -> bool {
    matches!(route, Route::Beside(_) | Route::Linked)
}

/// Where the old file waits during [`exchange_in_steps`].
pub(super) fn halfway(spare: &Path) -> PathBuf {
    spare.with_added_extension("old")
}

/// For a file system with no exchange. Where it has hard links, `path` is never missing.
fn exchange_in_steps(disk: &Disk, spare: &Path, path: &Path) -> io::Result<()> {
    let halfway = halfway(spare);
    disk.hard_link(path, &halfway).or_else(|_| disk.rename_new(path, &halfway))?;
    disk.rename_over(spare, path)?;
    disk.rename_over(&halfway, spare)
}

/// Never truncates first, so that the old content can always be written back, even on a full disk.
pub(super) fn overwrite(disk: &Disk, path: &Path, file: &File) -> io::Result<()> {
    let handle = disk.open_to_write(path)?;
    disk::write_pieces(&handle, file.body.pieces())?;
    handle.set_len(file.body.len() as u64)?;
    if let Some(attributes) = &file.attributes
        && *attributes != disk::attributes(&handle, &disk::stat_of(&handle)?)?
    {
        disk::set_attributes(&handle, attributes)?;
    }
    disk::flush(&handle)
}

/// Lets the owner write in those of the changing folders that are read-only, until [`set_folder_modes`].
pub(super) fn open_folders<'a>(disk: &Disk, changes: impl Iterator<Item = (&'a Path, &'a Change)>) -> Result<()> {
    for (path, _) in changes.filter(|(_, it)| it.before.shape() == Shape::Folder || it.after.shape() == Shape::Folder) {
        let stat = disk.stat(path).at(path)?;
        if let Some(stat) = stat.filter(|stat| stat.kind == disk::Kind::Folder && stat.mode & 0o700 != 0o700) {
            disk.set_mode(path, stat.mode | 0o700).at(path)?;
        }
    }
    Ok(())
}

pub(super) fn set_folder_modes<'a>(
    disk: &Disk,
    states: impl DoubleEndedIterator<Item = (&'a Path, &'a State)>,
) -> Result<()> {
    for (path, state) in states.rev() {
        let differs = |stat: Stat| stat.kind == disk::Kind::Folder && Some(stat.mode) != state.mode();
        if let State::Folder(Some(mode)) = state
            && disk.stat(path).at(path)?.is_some_and(differs)
        {
            disk.set_mode(path, *mode).at(path)?;
        }
    }
    Ok(())
}
