//! Finding a file's other names. No system call lists them, so this walks the workspace, once for a draft.

use std::collections::{BTreeSet, HashMap};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Draft;
use crate::disk::{self, Disk, FileId, Kind};
use crate::error::{At, Result};
use crate::node::Node;

/// Past this many names the walk stops, and links that it has not found count as outside.
const MOST_NAMES: usize = 2_000_000;

#[derive(Debug, Default)]
pub(super) struct Known {
    /// The files of the workspace and those that its journal holds on to, by inode number.
    paths: Option<HashMap<u64, Vec<PathBuf>>>,
    /// For each file with several names, the slots that have held it.
    holders: HashMap<FileId, BTreeSet<usize>>,
}

impl Known {
    pub fn note_holder(&mut self, slot: usize, node: &Node) {
        if let Some(id) = family_of(node) {
            self.holders.entry(id).or_default().insert(slot);
        }
    }
}

fn family_of(node: &Node) -> Option<FileId> {
    Some(node.file()?.family.as_ref()?.id)
}

impl Draft {
    /// The slots that are names of this file by now, or none if it has a name that may not be written.
    pub(super) fn names_of(&mut self, id: FileId) -> Result<Option<Vec<usize>>> {
        let workspace = self.workspace.clone();
        let held: Vec<PathBuf> = workspace.places().map(|place| place.links()).collect();
        let known = match &mut self.hard_links.paths {
            Some(known) => known,
            unknown => unknown.insert(walk(&self.disk, workspace.root(), &held)?),
        };

        let (mut names, mut found, mut links) = (Vec::new(), 0, 0);
        for path in known.get(&id.inode).into_iter().flatten() {
            let Some(stat) = self.disk.stat(path).at(path)?.filter(|stat| stat.id == id) else { continue };
            links = stat.links;
            if held.iter().any(|folder| path.starts_with(folder)) {
                found += 1;
            } else if workspace.may_write(path) {
                found += 1;
                names.push(path.clone());
            }
        }
        if found == 0 || found < links {
            return Ok(None);
        }
        for name in names {
            self.index(&name)?;
        }
        let holders = self.hard_links.holders.get(&id).into_iter().flatten().copied();
        Ok(Some(holders.filter(|&index| family_of(&self.slots[index].after) == Some(id)).collect()))
    }
}

fn walk(disk: &Disk, root: &Path, held: &[PathBuf]) -> Result<HashMap<u64, Vec<PathBuf>>> {
    let mut files: HashMap<u64, Vec<PathBuf>> = HashMap::new();
    let mut folders = vec![root.to_owned()];
    folders.extend(held.iter().filter(|folder| !folder.starts_with(root)).cloned());
    while let Some(folder) = folders.pop().filter(|_| files.len() < MOST_NAMES) {
        let listed = match disk::if_present(disk.list(&folder)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => None,
            listed => listed.at(&folder)?,
        };
        for (name, kind, inode) in listed.into_iter().flatten() {
            match kind {
                Kind::Folder if name != ".git" => folders.push(folder.join(name)),
                Kind::File => files.entry(inode).or_default().push(folder.join(name)),
                _ => {}
            }
        }
    }
    Ok(files)
}
