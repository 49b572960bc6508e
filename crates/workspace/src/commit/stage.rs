//! Writing every new file under its spare name.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::{Attempt, Failure};
use crate::body::Digest;
use crate::disk::{self, Disk, FileId};
use crate::error::Error;
use crate::journal::{Route, State, is_in_annex};
use crate::node::{File, Node};
use crate::shared_work::{self, MANY_FILES};

impl Attempt<'_> {
    pub(super) fn stage(&self) -> Result<(), Failure> {
        let mut written = self.write_plain_files();
        let mut families = HashMap::new();
        let mut refused: Option<Failure> = None;
        for (index, slot) in self.slots.iter().enumerate() {
            let staged = match &slot.after {
                Node::File(_) if self.entry.changes[index].route == Route::InPlace => {
                    self.swap_at(index).check_unchanged(self.disk, &slot.path, true)?;
                    self.disk.open_to_write(&slot.path).map(drop)
                }
                Node::File(File { family: None, .. }) => {
                    written.remove(&index).expect("every plain file has been tried")
                }
                Node::File(file) => self.stage_kin(index, file, &mut families),
                Node::Link(target) => self.disk.symlink(target, &self.spares[index]),
                Node::Absent | Node::Folder(_) => Ok(()),
            };
            let Err(source) = staged else { continue };
            // Every file that needs another route is found in one pass.
            let is_refusal = source.kind() == io::ErrorKind::PermissionDenied;
            let failure = Failure { error: Error::Io { path: slot.path.clone(), source }, culprits: vec![index] };
            match &mut refused {
                _ if !is_refusal => return Err(failure),
                Some(first) => first.culprits.push(index),
                None => refused = Some(failure),
            }
        }
        refused.map_or(Ok(()), Err)
    }

    /// Files with one name depend on no other, so they can be written in any order.
    fn write_plain_files(&self) -> HashMap<usize, io::Result<()>> {
        let plain = self.slots.iter().enumerate().filter_map(|(index, slot)| {
            let file = slot.after.file().filter(|file| file.family.is_none())?;
            (self.entry.changes[index].route != Route::InPlace).then(|| (index, self.spare_for(index, file)))
        });
        let mut plain: Vec<(usize, Spare)> = plain.collect();
        plain.sort_by_key(|(index, _)| is_in_annex(*index));
        let write = |disk: &Disk, (index, spare): &(usize, Spare)| (*index, spare.write(disk));
        shared_work::map(self.disk, plain.len() >= MANY_FILES, plain.iter(), write).into_iter().collect()
    }

    fn stage_kin(&self, index: usize, file: &File, families: &mut HashMap<(FileId, Digest), usize>) -> io::Result<()> {
        let spare = &self.spares[index];
        if let (Some(family), State::File(state)) = (&file.family, &self.entry.changes[index].after) {
            let first = *families.entry((family.id, state.digest)).or_insert(index);
            let is_intact = || file.found_at(self.disk, &family.original).is_ok_and(|id| id == Some(family.id));
            let twin: Option<&Path> =
                if first != index { Some(&self.spares[first]) } else { is_intact().then_some(&family.original) };
            // Where a link cannot be made, as across mounts, a copy is the nearest thing.
            if twin.is_some_and(|twin| self.disk.hard_link(twin, spare).is_ok()) {
                return Ok(());
            }
        }
        self.spare_for(index, file).write(self.disk)
    }

    fn spare_for<'a>(&'a self, index: usize, file: &'a File) -> Spare<'a> {
        let replaced = self.slots[index].before.file();
        let is_beside = matches!(self.entry.changes[index].route, Route::Beside(_));
        Spare {
            path: &self.spares[index],
            file,
            // In the workspace it is private until it has its own group and mode. If it is new, the umask decides.
            mode: file.mode().map_or(0o666, |mode| if is_beside { 0o600 } else { mode & 0o777 }),
            needs_attributes: replaced.is_some_and(|replaced| replaced.attributes == file.attributes),
            // A restart may take a temporary journal, so the new content must not be lost with it.
            needs_flush: self.journal.place.temporary && replaced.is_some(),
        }
    }

    /// Lets go of held files that are back in the workspace, so that they have as many names as they once had.
    pub(super) fn release_relinked(&self) {
        let links = self.journal.place.links();
        for family in self.slots.iter().filter_map(|slot| slot.after.file()?.family.as_ref()) {
            if family.original.starts_with(&links) {
                // If it stays, pruning removes it.
                let _ = self.disk.remove(&family.original);
            }
        }
    }
}

/// A new file, and how it is to be written.
struct Spare<'a> {
    path: &'a Path,
    file: &'a File,
    mode: u32,
    needs_attributes: bool,
    needs_flush: bool,
}

impl Spare<'_> {
    fn write(&self, disk: &Disk) -> io::Result<()> {
        let handle = disk.create_spare(self.path, self.mode)?;
        disk::write_pieces(&handle, self.file.body.pieces())?;
        if let Some(attributes) = &self.file.attributes
            && !disk::set_attributes(&handle, attributes)?
            && self.needs_attributes
        {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "its owner or attributes could not be kept"));
        }
        if self.needs_flush { disk::flush(&handle) } else { Ok(()) }
    }
}
