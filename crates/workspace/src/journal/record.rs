//! An entry as a file: a line with the format's version, a line of JSON, and a payload of file contents.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::entry::{Change, Content, Entry, FileState, Route, State};
use super::{Action, EntryId, FORMAT, Journal, Key, Phase};
use crate::body::{Body, Digest, Edit};
use crate::disk::{self, Disk};
use crate::error::{At, Error, Result};
use crate::node::{Family, File, Node, read_span, read_up_to};
use crate::path::relative;
use crate::plan::Slot;
use crate::shared_work::{self, MANY_BYTES};

const MAGIC: &str = "handwright journal ";

/// An entry that is about to be written, with the bytes that it refers to.
pub(crate) struct NewRecord<'a> {
    pub entry: Entry,
    payload: Vec<&'a [u8]>,
    payload_len: u64,
}

impl<'a> NewRecord<'a> {
    pub fn new(
        disk: &Disk,
        journal: &Journal,
        id: EntryId,
        action: Action,
        slots: &'a [Slot],
        routes: &[Route],
    ) -> Self {
        // What is taken back may have come from the store. A patch does not pay to look.
        let may_be_stored = !matches!(action, Action::Patch { .. }) && journal.store.exists(disk);
        let stored = |key: Option<Key>| key.filter(|&key| journal.store.has(disk, key)).map(Content::Stored);
        let root = journal.workspace.root();
        let mut record = NewRecord { entry: Entry::new(id, action), payload: Vec::new(), payload_len: 0 };
        let files = || slots.iter().flat_map(|slot| [&slot.before, &slot.after]).filter_map(Node::file);
        let is_large = files().map(|file| file.body.base.len()).sum::<usize>() >= 2 * MANY_BYTES;
        let hash =
            |(): &(), file: &File| (file.body.digest(), may_be_stored.then(|| Key::of_pieces(file.body.pieces())));
        let hashes = &mut shared_work::map(&(), is_large, files(), hash).into_iter();
        for (index, (slot, &route)) in slots.iter().zip(routes).enumerate() {
            let before = record.state(&slot.before, hashes, |record, body, key| match (stored(key), route) {
                (Some(content), _) => content,
                (_, Route::Journal) => Content::Kept,
                _ => Content::Packed(record.pack(body.pieces())),
            });
            let old = slots[slot.lineage.moved_from.unwrap_or(index)].before.file();
            let after = record.state(&slot.after, hashes, |record, body, key| match (stored(key), old) {
                (Some(content), _) => content,
                (_, Some(old)) if body.shares_base_with(&old.body) => Content::Edited {
                    at: record.pack(body.edits.iter().map(|edit| &edit.bytes[..])),
                    edits: body.edits.iter().map(|edit| (edit.range.start, edit.range.end, edit.bytes.len())).collect(),
                },
                _ => Content::Packed(record.pack(body.pieces())),
            });
            let (path, lineage) = (relative(root, &slot.path).to_owned(), slot.lineage.clone());
            record.entry.changes.push(Change { path, before, after, lineage, route });
        }
        record
    }

    fn state(
        &mut self,
        node: &'a Node,
        hashes: &mut impl Iterator<Item = (Digest, Option<Key>)>,
        store: impl FnOnce(&mut Self, &'a Body, Option<Key>) -> Content,
    ) -> State {
        match node {
            Node::Absent => State::Absent,
            Node::Link(target) => State::Link(target.clone()),
            Node::Folder(mode) => State::Folder(*mode),
            Node::File(file) => {
                let (digest, key) = hashes.next().expect("there is one for each file");
                State::File(FileState {
                    len: file.body.len() as u64,
                    digest,
                    content: store(self, &file.body, key),
                    attributes: file.attributes.clone(),
                    family: file.family.as_ref().map(|family| family.id),
                })
            }
        }
    }

    fn pack(&mut self, pieces: impl Iterator<Item = &'a [u8]>) -> u64 {
        let at = self.payload_len;
        for piece in pieces {
            self.payload_len += piece.len() as u64;
            self.payload.push(piece);
        }
        at
    }

    /// Writes a new file, and gives it with its length.
    pub fn write(&self, disk: &Disk, path: &Path) -> Result<(fs::File, u64)> {
        write(disk, path, &self.entry, &self.payload)
    }
}

impl Journal {
    /// Adds an entry for changes that have been made already, whose contents are all in the store.
    pub fn append(&mut self, disk: &Disk, entry: &Entry) -> Result<()> {
        let (staging, path) = (self.place.pending(Phase::Staging), self.place.record(entry.id));
        let (_, len) = write(disk, &staging, entry, &[])?;
        self.add_bytes([len].into_iter());
        disk.rename_over(&staging, &path).at(&path)
    }
}

fn write(disk: &Disk, path: &Path, entry: &Entry, payload: &[&[u8]]) -> Result<(fs::File, u64)> {
    let mut header = format!("{MAGIC}{FORMAT}\n").into_bytes();
    serde_json::to_writer(&mut header, entry).map_err(Into::into).at(path)?;
    header.push(b'\n');
    let pieces = std::iter::once(&header[..]).chain(payload.iter().copied());
    let file = disk.create(path, 0o600).at(path)?;
    disk::write_pieces(&file, pieces.clone()).at(path)?;
    Ok((file, pieces.map(|piece| piece.len() as u64).sum()))
}

/// An entry that has been read. File contents are fetched when asked for.
pub(crate) struct Record<'a> {
    pub entry: Entry,
    disk: &'a Disk,
    journal: &'a Journal,
    path: PathBuf,
    file: fs::File,
    payload_at: u64,
}

impl<'a> Record<'a> {
    pub fn read(disk: &'a Disk, journal: &'a Journal, path: PathBuf) -> Result<Option<Record<'a>>> {
        let Some(file) = disk::if_present(disk.open(&path)).at(&path)? else { return Ok(None) };
        let (entry, payload_at) = parse_header(BufReader::new(&file), &path)?;
        let record = Record { entry, disk, journal, path, file, payload_at };
        let mut paths = (0..record.entry.changes.len()).map(|index| record.target(index));
        if journal.place.temporary
            && let Some(path) = paths.find(|path| !journal.workspace.may_write(path))
        {
            return Err(Error::Untrusted { path });
        }
        Ok(Some(record))
    }

    /// The real path that a change is to.
    pub fn target(&self, index: usize) -> PathBuf {
        let (root, path) = (self.journal.workspace.root(), &self.entry.changes[index].path);
        // Joining nothing would add a slash.
        if path.as_os_str().is_empty() { root.to_owned() } else { root.join(path) }
    }

    pub fn before(&self, index: usize) -> Result<Node> {
        self.node(index, &self.entry.changes[index].before, &Node::Absent)
    }

    /// The new node. `old` is [`Record::before`] of where it came from.
    pub fn after(&self, index: usize, old: &Node) -> Result<Node> {
        self.node(index, &self.entry.changes[index].after, old)
    }

    /// Every change, with its contents.
    pub fn slots(&self) -> Result<Vec<Slot>> {
        let befores: Vec<Node> =
            (0..self.entry.changes.len()).map(|index| self.before(index)).collect::<Result<_>>()?;
        let slot = |(index, change): (usize, &Change)| {
            let after = self.after(index, &befores[change.lineage.moved_from.unwrap_or(index)])?;
            Ok(Slot::recorded(self.target(index), befores[index].clone(), after, change.lineage.clone()))
        };
        self.entry.changes.iter().enumerate().map(slot).collect()
    }

    /// Closes the file, which Windows may not replace while it is open.
    pub fn into_entry(self) -> Entry {
        self.entry
    }

    /// Writes the entry as it now is to a new file, with the same payload.
    pub fn write_copy(&self, path: &Path) -> Result<()> {
        let len = disk::stat_of(&self.file).at(&self.path)?.len - self.payload_at;
        disk::flush(&write(self.disk, path, &self.entry, &[&self.payload(0, len)?])?.0).at(path)
    }

    fn node(&self, index: usize, state: &State, old: &Node) -> Result<Node> {
        let file = match state {
            State::Absent => return Ok(Node::Absent),
            State::Link(target) => return Ok(Node::Link(target.clone())),
            State::Folder(mode) => return Ok(Node::Folder(*mode)),
            State::File(file) => file,
        };
        let spare = self.journal.spare(&self.entry, index);
        let body = match &file.content {
            // A program that had the file open may have appended to it since.
            Content::Kept => {
                Some(self.disk.open(&spare).and_then(|kept| read_up_to(&kept, file.len)).at(&spare)?.into())
            }
            Content::Stored(key) => self.journal.store.get(self.disk, *key).map(Body::from),
            Content::Packed(at) => Some(self.payload(*at, file.len)?.into()),
            Content::Edited { at, edits } => {
                let added = self.payload(*at, edits.iter().fold(0, |sum, edit| sum.saturating_add(edit.2 as u64)))?;
                old.file().and_then(|old| Some(old.body.edited(unpack_edits(edits, &added, old.body.len())?)))
            }
        };
        let body =
            body.filter(|body| body.digest() == file.digest).ok_or(Error::Damaged { path: self.path.clone() })?;
        let family = file.family.map(|id| Family { id, original: spare });
        Ok(Node::File(File { body, attributes: file.attributes.clone(), family }))
    }

    fn payload(&self, at: u64, len: u64) -> Result<Vec<u8>> {
        read_span(&self.file, self.payload_at.saturating_add(at), len).at(&self.path)
    }
}

/// The entry, and where the payload starts.
fn parse_header(mut reader: impl BufRead, path: &Path) -> Result<(Entry, u64)> {
    let damaged = || Error::Damaged { path: path.to_owned() };
    let (mut first, mut second) = (Vec::new(), Vec::new());
    (&mut reader).take(64).read_until(b'\n', &mut first).at(path)?;
    let format =
        str::from_utf8(&first).ok().and_then(|line| line.strip_prefix(MAGIC)?.strip_suffix('\n')?.parse().ok());
    super::check_format(format.ok_or_else(damaged)?, path)?;
    reader.read_until(b'\n', &mut second).at(path)?;
    let entry = serde_json::from_slice(&second).ok().filter(Entry::is_sound).ok_or_else(damaged)?;
    Ok((entry, (first.len() + second.len()) as u64))
}

fn unpack_edits(edits: &[(usize, usize, usize)], mut added: &[u8], old_len: usize) -> Option<Vec<Edit>> {
    let mut reached = 0;
    let unpack = |&(start, end, len): &(usize, usize, usize)| {
        let in_order = [std::mem::replace(&mut reached, end), start, end, old_len].is_sorted();
        Some(Edit { range: start..end, bytes: added.split_off(..len).filter(|_| in_order)?.to_vec() })
    };
    edits.iter().map(unpack).collect()
}
