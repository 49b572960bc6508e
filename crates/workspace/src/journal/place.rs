//! Where a journal's files are. `docs/journal.md` describes the layout.

use std::path::{Path, PathBuf};

use super::EntryId;
use crate::body::Body;
use crate::disk;

const ENTRIES_PER_SHARD: u64 = 1000;
const FIRST_IN_ANNEX: usize = 49;
/// Leaves room for the numbers within the usual limit of 255 bytes for a name.
const LONGEST_LABEL: usize = 220;
const ESCAPES: [(char, &str); 4] = [('%', "%25"), ('/', "%2F"), ('\\', "%5C"), (':', "%3A")];

/// How far the commit in progress has come. It is the name of its record, since names reach the disk in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// New files are being written under spare names. The tree is as it was.
    Staging,
    /// Every new file is ready, and some may be in place.
    Swapping,
    /// The commit stands, and spare names are being removed.
    Tidying,
}

/// One workspace's journal folder.
#[derive(Debug, Clone)]
pub(crate) struct Place {
    /// The folder that must be this user's alone.
    pub private: PathBuf,
    pub folder: PathBuf,
    /// Other programs can write here, and a restart may empty it.
    pub temporary: bool,
}

impl Place {
    pub fn lasting(state_dir: &Path, root: &Path) -> Place {
        Place::within(state_dir.join("journal"), root, false)
    }

    pub fn temporary(temp_dir: &Path, root: &Path) -> Place {
        Place::within(temporary_journals(temp_dir), root, true)
    }

    fn within(private: PathBuf, root: &Path, temporary: bool) -> Place {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(|&letter| letter.is_alphanumeric() || letter == '-').take(40).collect();
        let digest = Body::from(root.as_os_str().as_encoded_bytes().to_vec()).digest();
        Place { folder: private.join(format!("{name}-{digest}")), private, temporary }
    }

    pub fn head(&self) -> PathBuf {
        self.folder.join("head")
    }

    pub fn pending(&self, phase: Phase) -> PathBuf {
        self.folder.join(match phase {
            Phase::Staging => "staging",
            Phase::Swapping => "swapping",
            Phase::Tidying => "tidying",
        })
    }

    pub fn shard(&self, id: EntryId) -> PathBuf {
        self.folder.join((id / ENTRIES_PER_SHARD).to_string())
    }

    pub fn record(&self, id: EntryId) -> PathBuf {
        self.shard(id).join(id.to_string())
    }

    /// Where a replaced file is kept. The name says which it was, in case a power cut takes the record.
    pub fn kept(&self, id: EntryId, index: usize, path: &Path) -> PathBuf {
        let folder = if is_in_annex(index) { annex(&self.shard(id)) } else { self.shard(id) };
        folder.join(format!("{id}.{index}.{}", label(path).unwrap_or_default()))
    }

    /// Where files with other names are held, so that undo can link to them again.
    pub fn links(&self) -> PathBuf {
        self.folder.join("links")
    }

    /// Where each running command has a file.
    pub fn running(&self) -> PathBuf {
        self.folder.join("running")
    }

    /// What the tree held when it was last looked at.
    pub fn index(&self) -> PathBuf {
        self.folder.join("index")
    }

    /// Whether `path` is one of the journal's own, and not a file that came from the workspace or goes to it.
    pub fn is_bookkeeping(&self, path: &Path) -> bool {
        path.parent() == Some(&self.folder)
    }
}

/// A shard's second folder. Names are added to a folder one at a time, so two threads need two.
pub(crate) fn annex(shard: &Path) -> PathBuf {
    shard.join("annex")
}

pub(crate) fn is_in_annex(index: usize) -> bool {
    index >= FIRST_IN_ANNEX && index % 2 == 1
}

/// Where this user's journals go when the state folder cannot be written.
pub fn temporary_journals(temp_dir: &Path) -> PathBuf {
    temp_dir.join(format!("handwright-journal-{}", disk::current_user()))
}

/// A path as part of one name, if it fits.
pub(crate) fn label(path: &Path) -> Option<String> {
    let mut label = String::with_capacity(2 * path.as_os_str().len());
    for letter in path.to_str()?.chars() {
        match ESCAPES.iter().find(|(plain, _)| *plain == letter) {
            Some((_, escaped)) => label.push_str(escaped),
            None => label.push(letter),
        }
    }
    (label.len() <= LONGEST_LABEL).then_some(label)
}

/// The index and path in the name of a kept file.
pub(crate) fn parse_kept(file: &Path) -> Option<(usize, PathBuf)> {
    let mut parts = file.file_name()?.to_str()?.splitn(3, '.').skip(1);
    let (index, label) = (parts.next()?.parse().ok()?, parts.next().filter(|label| !label.is_empty())?);
    let unescape = |path: String, (plain, escaped): &(char, &str)| path.replace(escaped, &plain.to_string());
    Some((index, ESCAPES.iter().rfold(label.to_owned(), unescape).into()))
}
