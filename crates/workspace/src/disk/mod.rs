//! The platform seam: file operations on real paths that never follow a symbolic link.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

mod memory;
pub(crate) use memory::populate;

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
pub(crate) use system::{
    Disk, HAS_EXCHANGE, Lock, attributes, current_group, current_user, flush, hold, release, set_attributes, stat_of,
    uptime,
};

#[cfg_attr(target_os = "linux", path = "watcher_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "watcher_none.rs")]
mod watcher;
pub(crate) use watcher::Watcher;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Folder,
    Link,
    /// A FIFO, socket or device, in words.
    Special(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileId {
    pub device: u64,
    pub inode: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stat {
    pub kind: Kind,
    pub id: FileId,
    pub len: u64,
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    pub links: u64,
    /// Nanoseconds since 1970.
    pub modified: i64,
    /// When anything about the file last changed, which on Unix no program can set back.
    pub changed: i64,
}

impl Stat {
    /// Whether a write made at `now` could leave these times as they are, since file clocks tick coarsely.
    pub fn is_racy(&self, now: Duration) -> bool {
        const SECOND: i64 = 1_000_000_000;
        let tick = if self.modified % SECOND == 0 { 2 * SECOND } else { SECOND / 50 };
        self.modified.max(self.changed).saturating_add(tick) > now.as_nanos() as i64
    }
}

/// What a file has besides its bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attributes {
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extended: Vec<(Vec<u8>, Vec<u8>)>,
}

/// The folders that were opened last, by path.
#[derive(Debug)]
struct OpenFolders<Handle>(RefCell<HashMap<OsString, Arc<Handle>>>);

impl<Handle> Default for OpenFolders<Handle> {
    fn default() -> Self {
        OpenFolders(RefCell::default())
    }
}

impl<Handle> OpenFolders<Handle> {
    /// Well under the usual limit of 256 descriptors on macOS.
    const MOST: usize = 64;

    fn get_or_open(&self, path: &Path, open: impl FnOnce() -> io::Result<Handle>) -> io::Result<Arc<Handle>> {
        if let Some(folder) = self.0.borrow().get(path.as_os_str()) {
            return Ok(folder.clone());
        }
        let folder = Arc::new(open()?);
        if self.0.borrow().len() == Self::MOST {
            self.close();
        }
        self.0.borrow_mut().insert(path.into(), folder.clone());
        Ok(folder)
    }

    /// All of them, since one folder may be open under several spellings.
    fn close(&self) {
        self.0.borrow_mut().clear();
    }
}

pub(crate) fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Fills `room` from an offset, as far as the file goes, and gives how much that is. Threads may do so at once.
pub(crate) fn fill_from(file: &File, offset: u64, room: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < room.len() {
        match read_some_at(file, offset + filled as u64, &mut room[filled..]) {
            Ok(0) => break,
            Ok(read) => filled += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

/// The same, where a file that ends too soon is an error.
pub(crate) fn read_at(file: &File, offset: u64, room: &mut [u8]) -> io::Result<()> {
    if fill_from(file, offset, room)? == room.len() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn read_some_at(file: &File, offset: u64, room: &mut [u8]) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, room, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, room, offset);
}

pub(crate) fn write_pieces<'a>(file: &File, pieces: impl Iterator<Item = &'a [u8]>) -> io::Result<()> {
    // Linux sizes its cache pages by the write. Those of 2 MB are what a virtual machine hands back to its host when
    // they are free, and getting one again takes longer than writing 10 MB.
    const BATCH: usize = 64 << 10;
    let (mut slices, mut room) = (Vec::new(), BATCH);
    for mut piece in pieces {
        while !piece.is_empty() {
            let (now, later) = piece.split_at(piece.len().min(room));
            slices.push(IoSlice::new(now));
            (piece, room) = (later, room - now.len());
            if room == 0 {
                write_slices(file, &mut slices)?;
                slices.clear();
                room = BATCH;
            }
        }
    }
    write_slices(file, &mut slices)
}

fn write_slices(mut file: &File, mut rest: &mut [IoSlice]) -> io::Result<()> {
    while !rest.is_empty() {
        fault_point()?;
        match file.write_vectored(rest) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut rest, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Treats "it is not there" as an answer.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Comes before every change to the disk, so that tests can fail or stop each one in turn.
fn fault_point() -> io::Result<()> {
    #[cfg(test)]
    crate::tests::faults::reach()?;
    Ok(())
}
