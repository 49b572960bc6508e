//! What is at a path, with its content in memory.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::body::Body;
use crate::disk::{self, Attributes, Disk, FileId, Kind, Stat};
use crate::error::{At, Error, Result};
use crate::shared_work::{self, MANY_BYTES};

/// The largest file that is read, changed, moved or deleted.
pub const MAX_FILE_BYTES: u64 = 512 << 20;

#[derive(Debug, Clone, Default)]
pub(crate) enum Node {
    #[default]
    Absent,
    File(File),
    Link(PathBuf),
    /// With its mode, or none for whatever a new folder gets.
    Folder(Option<u32>),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct File {
    pub body: Body,
    /// None for whatever a new file gets.
    pub attributes: Option<Attributes>,
    /// Set if the file has several names. Equal files of one family are written as hard links to each other.
    pub family: Option<Family>,
}

#[derive(Debug, Clone)]
pub(crate) struct Family {
    pub id: FileId,
    /// A name of the original file. If that still has the wanted bytes, it is linked to instead of copied.
    pub original: PathBuf,
}

impl Node {
    pub fn read(disk: &Disk, path: &Path) -> Result<(Node, Option<Stat>)> {
        let Some(stat) = disk.stat(path).at(path)? else { return Ok((Node::Absent, None)) };
        match stat.kind {
            Kind::File => File::read(disk, path).map(|(file, stat)| (Node::File(file), Some(stat))),
            Kind::Folder => Ok((Node::Folder(Some(stat.mode)), Some(stat))),
            Kind::Link => Ok((Node::Link(disk.read_link(path).at(path)?), Some(stat))),
            Kind::Special(found) => Err(Error::NotAFile { path: path.to_owned(), found }),
        }
    }

    pub fn file(&self) -> Option<&File> {
        match self {
            Node::File(file) => Some(file),
            _ => None,
        }
    }

    pub fn mode(&self) -> Option<u32> {
        match self {
            Node::File(file) => file.mode(),
            Node::Folder(mode) => *mode,
            Node::Absent | Node::Link(_) => None,
        }
    }

    pub fn shape(&self) -> Shape {
        match self {
            Node::Absent => Shape::Absent,
            Node::File(_) | Node::Link(_) => Shape::Leaf,
            Node::Folder(_) => Shape::Folder,
        }
    }

    /// Whether this is what the disk has at `path`.
    pub fn is_at(&self, disk: &Disk, path: &Path) -> bool {
        match self {
            Node::File(file) => file.found_at(disk, path).is_ok_and(|id| id.is_some()),
            _ => Node::read(disk, path).is_ok_and(|(now, _)| self.equals(&now)),
        }
    }

    /// Whether this is the same as `read`, which is as it came from the disk.
    pub fn equals(&self, read: &Node) -> bool {
        match (self, read) {
            (Node::Absent, Node::Absent) => true,
            (Node::File(one), Node::File(read)) => {
                one.attributes == read.attributes && one.body.equals(&read.body.base)
            }
            (Node::Link(one), Node::Link(read)) => one.as_os_str() == read.as_os_str(),
            (Node::Folder(one), Node::Folder(read)) => one.is_none() || one == read,
            _ => false,
        }
    }
}

/// Files and links are made, swapped and removed in the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Absent,
    Leaf,
    Folder,
}

impl File {
    pub fn read(disk: &Disk, path: &Path) -> Result<(File, Stat)> {
        let handle = disk.open(path).at(path)?;
        let stat = disk::stat_of(&handle).at(path)?;
        if stat.kind != Kind::File {
            return Err(Error::Changed { path: path.to_owned() });
        }
        if stat.len > MAX_FILE_BYTES {
            return Err(Error::TooLarge { path: path.to_owned(), len: stat.len });
        }
        let file = File {
            body: read_up_to(&handle, stat.len).at(path)?.into(),
            attributes: Some(disk::attributes(&handle, &stat).at(path)?),
            family: (stat.links > 1).then(|| Family { id: stat.id, original: path.to_owned() }),
        };
        Ok((file, stat))
    }

    /// The identity of the file at `path`, if it is equal to this one. It is read in blocks, so as not to be held twice.
    pub fn found_at(&self, disk: &Disk, path: &Path) -> std::io::Result<Option<FileId>> {
        const BLOCK: usize = 64 << 10;
        let mut handle = disk.open(path)?;
        let (stat, len) = (disk::stat_of(&handle)?, self.body.len());
        if stat.kind != Kind::File
            || stat.len != len as u64
            || self.attributes != Some(disk::attributes(&handle, &stat)?)
        {
            return Ok(None);
        }
        let mut room = vec![0; len.min(BLOCK)];
        for expected in self.body.pieces().flat_map(|piece| piece.chunks(BLOCK)) {
            let block = &mut room[..expected.len()];
            handle.read_exact(block)?;
            if block != expected {
                return Ok(None);
            }
        }
        Ok(Some(stat.id))
    }

    pub fn mode(&self) -> Option<u32> {
        self.attributes.as_ref().map(|attributes| attributes.mode)
    }
}

/// A file's first `len` bytes, or all if it has fewer.
pub(crate) fn read_up_to(handle: &std::fs::File, len: u64) -> std::io::Result<Vec<u8>> {
    read_span(handle, 0, len)
}

pub(crate) fn read_span(handle: &std::fs::File, offset: u64, len: u64) -> std::io::Result<Vec<u8>> {
    // While a part gets its pages, the other thread cannot even start.
    const PART: usize = 256 << 10;
    let mut bytes = vec![0; len.min(MAX_FILE_BYTES) as usize];
    let is_large = bytes.len() >= MANY_BYTES;
    let parts = shared_work::map(&(), is_large, bytes.chunks_mut(PART).enumerate(), |(), (index, part)| {
        disk::populate(part);
        disk::fill_from(handle, offset.saturating_add((index * PART) as u64), part)
    });
    let mut filled = 0;
    for part in parts {
        let read = part?;
        filled += read;
        if read < PART {
            break;
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}
