//! Giving each file one path, on file systems that take several spellings for one name.
//!
//! That is so on Windows and macOS, and in a Linux folder that is case-folded or shared from one of those. Nothing is
//! assumed from the platform: where a name does not answer in its other case, one look has settled the matter.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use unicode_normalization::UnicodeNormalization;

use super::Draft;
use crate::disk::{Disk, Kind};
use crate::node::Shape;

#[derive(Debug, Default)]
pub(super) struct Spellings {
    /// By path, how the disk spells its last name, if it has it under another spelling.
    on_disk: HashMap<OsString, Option<OsString>>,
    /// The folders in which a name has answered in its own case only.
    minding_case: HashSet<OsString>,
    listings: HashMap<PathBuf, Listing>,
    /// The slots that the disk does not have, by their folder and folded name.
    newcomers: HashMap<PathBuf, Vec<usize>>,
    /// By folder, asked only once two new names in it fold alike.
    habits: HashMap<PathBuf, Habits>,
}

#[derive(Debug, Default)]
struct Listing {
    names: HashSet<OsString>,
    by_fold: HashMap<String, Vec<OsString>>,
    by_inode: HashMap<u64, OsString>,
}

impl Spellings {
    pub fn note_newcomer(&mut self, path: &Path, index: usize) {
        self.newcomers.entry(folded_path(path)).or_default().push(index);
    }

    fn on_disk(&mut self, disk: &Disk, path: &Path) -> Option<OsString> {
        if let Some(known) = self.on_disk.get(path.as_os_str()) {
            return known.clone();
        }
        let found = self.look_up(disk, path);
        self.on_disk.insert(path.into(), found.clone());
        found
    }

    fn look_up(&mut self, disk: &Disk, path: &Path) -> Option<OsString> {
        let (folder, name) = path.parent().zip(path.file_name())?;
        let id = |name: &OsStr| Some(disk.stat(&folder.join(name)).ok()??.id);
        // A tilde may be that of a short name, such as `PROGRA~1`.
        if name.is_ascii() && !name.as_encoded_bytes().contains(&b'~') {
            if self.minding_case.contains(folder.as_os_str()) {
                return None;
            }
            if id(&other_case(name)?).is_none() {
                self.minding_case.extend(id(name).map(|_| folder.into()));
                return None;
            }
        }
        let own = id(name)?;
        let listing = self.listings.entry(folder.to_owned()).or_insert_with(|| Listing::of(disk, folder));
        if listing.names.contains(name) {
            return None;
        }
        let alike = listing.by_fold.get(&fold(name)).map_or(&[][..], Vec::as_slice);
        match alike {
            // Some drivers give each spelling a number of its own.
            [only] => Some(only.clone()),
            _ => alike.iter().chain(listing.by_inode.get(&own.inode)).find(|name| id(name) == Some(own)).cloned(),
        }
    }
}

impl Listing {
    fn of(disk: &Disk, folder: &Path) -> Listing {
        let mut listing = Listing::default();
        for (name, _, inode) in disk.list(folder).unwrap_or_default() {
            listing.by_fold.entry(fold(&name)).or_default().push(name.clone());
            listing.by_inode.insert(inode, name.clone());
            listing.names.insert(name);
        }
        listing
    }
}

impl Draft {
    /// Spells the last name as whatever is there by now is spelt. If nothing is, it stays as written.
    pub(super) fn respell(&mut self, path: &mut PathBuf) {
        let is_gone = |draft: &Draft, path: &Path| draft.drafted(path).map(|node| node.shape() == Shape::Absent);
        // The workspace keeps the spelling that it was opened by.
        if is_gone(self, path) == Some(false) || is_at_or_above(path, self.workspace.root()) {
            return;
        }
        if let Some(twin) = self.added_twin(path) {
            *path = twin;
        } else if let Some(real) = self.spellings.on_disk(&self.disk, path).map(|name| path.with_file_name(name))
            && is_gone(self, &real) != Some(true)
        {
            *path = real;
        }
    }

    /// What this draft has added under another spelling of `path`.
    fn added_twin(&mut self, path: &Path) -> Option<PathBuf> {
        let Spellings { newcomers, habits, .. } = &mut self.spellings;
        if newcomers.is_empty() {
            return None;
        }
        let (alike, folder) = (newcomers.get(&folded_path(path))?, path.parent()?);
        let mut added =
            alike.iter().map(|&it| &self.slots[it]).filter(|it| it.after.shape() != Shape::Absent).peekable();
        added.peek()?;
        let habits = habits.entry(folder.to_owned()).or_insert_with(|| Habits::of(&self.disk, folder));
        if !habits.folds_case && !habits.normalises {
            return None;
        }
        let name = path.file_name()?.to_str()?;
        let mut paths = added.map(|slot| &slot.path);
        paths.find(|it| it.file_name().and_then(OsStr::to_str).is_some_and(|it| habits.are_one(it, name))).cloned()
    }

    /// Whether what answers to `path` on disk is spelt otherwise. For a draft nothing is there, so a move that changes
    /// only case, and its undoing, are a removal and an addition like any other move.
    pub(super) fn is_misspelt(&mut self, path: &Path) -> bool {
        let root = self.workspace.root();
        let mut names = path.ancestors().take_while(|path| !is_at_or_above(path, root));
        names.any(|path| self.spellings.on_disk(&self.disk, path).is_some())
    }
}

/// The lengths settle it for nearly every path, and are much quicker to compare than the names.
fn is_at_or_above(path: &Path, root: &Path) -> bool {
    path.as_os_str().len() <= root.as_os_str().len() && root.starts_with(path)
}

/// Which differences between names a folder overlooks.
#[derive(Debug)]
struct Habits {
    folds_case: bool,
    normalises: bool,
}

impl Habits {
    /// A folder that is yet to be made will be like the one above.
    fn of(disk: &Disk, folder: &Path) -> Habits {
        let is_folder = |path: &&Path| disk.stat(path).is_ok_and(|stat| stat.is_some_and(|it| it.kind == Kind::Folder));
        let folder = folder.ancestors().find(is_folder).unwrap_or(folder);
        Habits { folds_case: folds_case(disk, folder), normalises: disk.normalises(folder) }
    }

    /// Whether two names that fold alike would be one file.
    fn are_one(&self, one: &str, other: &str) -> bool {
        let same_but_for_case = one.chars().map(upper).eq(other.chars().map(upper));
        (same_but_for_case || self.normalises) && (self.folds_case || one.nfd().eq(other.nfd()))
    }
}

/// Asks for one of the folder's names in its other case. A folder with none is taken to be like the one above.
fn folds_case(disk: &Disk, folder: &Path) -> bool {
    let answer = folder.ancestors().find_map(|folder| {
        let names: HashSet<OsString> = disk.list(folder).ok()?.into_iter().map(|(name, ..)| name).collect();
        let other = names.iter().find_map(|name| other_case(name))?;
        Some(!names.contains(&other) && disk.stat(&folder.join(other)).ok()?.is_some())
    });
    answer.unwrap_or(!cfg!(target_os = "linux"))
}

/// None if the name has no ASCII letter.
fn other_case(name: &OsStr) -> Option<OsString> {
    Some(name.to_ascii_uppercase())
        .filter(|upper| upper != name)
        .or(Some(name.to_ascii_lowercase()))
        .filter(|it| it != name)
}

/// Letter for letter, as NTFS does: `ß` is not `SS`.
fn upper(letter: char) -> char {
    let mut upper = letter.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(letter) } else { letter }
}

/// The same for all spellings that a file system is likely to take for one name.
fn fold(name: &OsStr) -> String {
    let name = name.to_string_lossy();
    if name.is_ascii() { name.to_ascii_uppercase() } else { name.nfd().map(upper).collect() }
}

fn folded_path(path: &Path) -> PathBuf {
    path.with_file_name(fold(path.file_name().unwrap_or_default()))
}
