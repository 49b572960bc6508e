//! File contents by their hash, each stored once: a few in files of their own, many at a time in a pack.
//!
//! Nothing is flushed when it is added. Every read is checked against its key, and what a power cut tore is dropped
//! after the restart, so that it is never taken for stored.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};

use handwright_threads::lock;

use super::pack::{Pack, PackWriter, Row};
use super::{Place, make_private_folders};
use crate::disk::{self, Disk, Stat};
use crate::error::{At, Result};
use crate::node::{MAX_FILE_BYTES, read_up_to};

/// From this many files on, a batch goes into a pack.
const WORTH_PACKING: usize = 100;
/// Each pack is an open file and a search. With this many, batches are not packed until pruning has merged some.
const MOST_PACKS: usize = 32;
/// Larger contents stay out of packs, so that they are removed without copying their neighbours.
const LARGEST_PACKED: usize = 256 << 10;

/// The BLAKE3 hash of a file's bytes. Unlike a [`crate::body::Digest`], two contents cannot be made to share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Key(pub(super) [u8; 32]);

impl Key {
    pub fn of(bytes: &[u8]) -> Key {
        Key(blake3::hash(bytes).into())
    }

    /// The same for bytes in pieces.
    pub fn of_pieces<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Key {
        // Pieces that do not start on its blocks' edges make BLAKE3 several times slower.
        let mut hasher = io::BufWriter::with_capacity(64 << 10, blake3::Hasher::new());
        pieces.for_each(|piece| hasher.write_all(piece).expect("hashing cannot fail"));
        Key(hasher.into_inner().expect("hashing cannot fail").finalize().into())
    }

    fn hex(self) -> String {
        blake3::Hash::from(self.0).to_string()
    }

    fn parse(hex: impl AsRef<[u8]>) -> Option<Key> {
        blake3::Hash::from_hex(hex).ok().map(|hash| Key(hash.into()))
    }
}

/// In JSON as the name of its file.
pub(super) mod as_hex {
    use serde::{Deserialize, Deserializer, Serializer, de};

    use super::Key;

    pub fn serialize<S: Serializer>(key: &Key, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&key.hex())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Key, D::Error> {
        Key::parse(String::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("not a key"))
    }
}

/// Good for as long as the workspace is locked.
#[derive(Debug)]
pub(crate) struct Store {
    loose: PathBuf,
    packed: PathBuf,
    packs: OnceLock<Vec<Pack>>,
}

fn paths_in(disk: &Disk, folder: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(disk::if_present(disk.list(folder))?.into_iter().flatten().map(|(name, ..)| folder.join(name)).collect())
}

fn key_in(path: &Path) -> Option<Key> {
    Key::parse(path.file_name()?.as_encoded_bytes())
}

fn read_loose(disk: &Disk, path: &Path) -> io::Result<Option<Vec<u8>>> {
    let file = disk.open(path)?;
    let bytes = read_up_to(&file, disk::stat_of(&file)?.len.min(MAX_FILE_BYTES))?;
    Ok((Some(Key::of(&bytes)) == key_in(path)).then_some(bytes))
}

impl Store {
    pub fn new(place: &Place) -> Store {
        Store { loose: place.folder.join("store"), packed: place.folder.join("packs"), packs: OnceLock::new() }
    }

    fn packs(&self, disk: &Disk) -> io::Result<&[Pack]> {
        if let Some(packs) = self.packs.get() {
            return Ok(packs);
        }
        let opened = paths_in(disk, &self.packed)?.into_iter().map(|path| Pack::open(disk, path));
        let packs = opened.collect::<io::Result<_>>()?;
        Ok(self.packs.get_or_init(|| packs))
    }

    fn find(&self, disk: &Disk, key: Key) -> Option<(&Pack, Row)> {
        self.packs(disk).ok()?.iter().find_map(|pack| Some((pack, pack.find(key)?)))
    }

    /// False if no command has ever had anything saved.
    pub fn exists(&self, disk: &Disk) -> bool {
        disk.stat(&self.loose).is_ok_and(|stat| stat.is_some())
    }

    pub fn has(&self, disk: &Disk, key: Key) -> bool {
        self.find(disk, key).is_some() || disk.stat(&self.loose.join(key.hex())).is_ok_and(|stat| stat.is_some())
    }

    /// None if it is missing or damaged.
    pub fn get(&self, disk: &Disk, key: Key) -> Option<Vec<u8>> {
        match self.find(disk, key) {
            Some((pack, row)) => pack.read(row).ok()?,
            None => read_loose(disk, &self.loose.join(key.hex())).ok()?,
        }
    }

    /// Starts adding about `count` contents. Those that it packs can be read once it has ended.
    pub fn batch(&mut self, disk: &Disk, count: usize) -> Result<Batch<'_>> {
        make_private_folders(disk, &self.loose)?;
        let packs = count >= WORTH_PACKING && self.packs(disk).at(&self.packed)?.len() < MOST_PACKS;
        let pack = packs.then(|| self.start_pack(disk).map(Mutex::new)).transpose()?;
        Ok(Batch {
            store: self,
            pack,
            added: AtomicU64::new(0),
            started: disk::now().as_nanos(),
            parts: AtomicU64::new(0),
        })
    }

    fn unfinished_pack(&self) -> PathBuf {
        self.loose.join("pack.part")
    }

    fn start_pack(&self, disk: &Disk) -> Result<PackWriter> {
        let path = self.unfinished_pack();
        make_private_folders(disk, &self.packed)?;
        disk.remove(&path).and_then(|()| disk.create(&path, 0o600)).map(PackWriter::new).at(&path)
    }

    fn end_pack(&mut self, disk: &Disk, writer: PackWriter, flush: bool) -> io::Result<()> {
        self.packs.take();
        let Some(file) = writer.finish()? else { return disk.remove(&self.unfinished_pack()) };
        if flush {
            disk::flush(&file)?;
        }
        disk.rename_new(&self.unfinished_pack(), &self.packed.join(format!("{:x}", disk::now().as_nanos())))?;
        if flush { disk.flush_folder(&self.packed) } else { Ok(()) }
    }

    pub fn files(&self, disk: &Disk) -> Vec<(PathBuf, Stat)> {
        let paths = [&self.loose, &self.packed].into_iter().flat_map(|folder| paths_in(disk, folder)).flatten();
        paths.filter_map(|path| disk.stat(&path).ok()?.map(|stat| (path, stat))).collect()
    }

    pub fn keys(&self, disk: &Disk) -> Result<HashSet<Key>> {
        let mut keys: HashSet<Key> =
            paths_in(disk, &self.loose).at(&self.loose)?.iter().filter_map(|it| key_in(it)).collect();
        for pack in self.packs(disk).at(&self.packed)? {
            keys.extend(pack.rows().at(&pack.path)?.iter().map(|row| row.key));
        }
        Ok(keys)
    }

    /// Removes what is not `live`. Unless it is `thorough`, a pack stays as it is while three quarters of it are live.
    pub fn collect(&mut self, disk: &Disk, live: &HashSet<Key>, thorough: bool) -> Result<()> {
        for path in paths_in(disk, &self.loose).at(&self.loose)? {
            if !key_in(&path).is_some_and(|key| live.contains(&key)) {
                disk.remove(&path).at(&path)?;
            }
        }
        let mut sized = Vec::new();
        for pack in self.packs(disk).at(&self.packed)? {
            let (mut all, mut dead) = (0_u64, 0_u64);
            for row in pack.rows().at(&pack.path)? {
                all = all.saturating_add(row.len).saturating_add(1);
                dead = dead.saturating_add(if live.contains(&row.key) { 0 } else { row.len.saturating_add(1) });
            }
            sized.push((all, all == 0 || dead > if thorough { 0 } else { all / 4 }, pack.path.clone()));
        }
        sized.sort_unstable();
        let merged = if sized.len() > MOST_PACKS / 4 { sized.len() - MOST_PACKS / 8 } else { 0 };
        let doomed = sized.into_iter().enumerate().filter(|(rank, (_, is_wasteful, _))| *rank < merged || *is_wasteful);
        self.repack(disk, &doomed.map(|(_, (.., path))| path).collect::<Vec<_>>(), |key| live.contains(&key))
    }

    /// Replaces packs by one that has what is whole and wanted in them.
    fn repack(&mut self, disk: &Disk, paths: &[PathBuf], wanted: impl Fn(Key) -> bool) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let mut writer = self.start_pack(disk)?;
        let rewrite = || {
            for pack in self.packs(disk)?.iter().filter(|pack| paths.contains(&pack.path)) {
                for &row in pack.rows()?.iter().filter(|row| wanted(row.key)) {
                    pack.read(row)?.map(|bytes| writer.add(row.key, &bytes)).transpose()?;
                }
            }
            self.end_pack(disk, writer, true)?;
            paths.iter().try_for_each(|path| disk.remove(path))
        };
        rewrite().at(&self.packed)
    }

    /// After a restart, reads the last files written since the start before it, and drops what is not whole.
    pub fn drop_torn(&mut self, disk: &Disk, booted: u64, at_risk_nanoseconds: i64) -> Result<()> {
        let files = self.files(disk);
        let newest = files.iter().map(|(_, stat)| stat.changed).max().unwrap_or(0);
        let from = (newest - at_risk_nanoseconds).max((booted as i64).saturating_mul(1_000_000_000));
        let mut torn_packs = Vec::new();
        for (path, _) in files.into_iter().filter(|(_, stat)| stat.changed >= from) {
            match self.packs(disk).at(&self.packed)?.iter().find(|pack| pack.path == path) {
                Some(pack) if pack.rows().at(&path)?.iter().all(|&row| pack.read(row).is_ok_and(|it| it.is_some())) => {
                }
                Some(_) => torn_packs.push(path),
                None if read_loose(disk, &path).at(&path)?.is_some() => {}
                None => disk.remove(&path).at(&path)?,
            }
        }
        self.repack(disk, &torn_packs, |_| true)
    }
}

/// Contents on their way into the store, from any thread.
pub(crate) struct Batch<'a> {
    store: &'a mut Store,
    pack: Option<Mutex<PackWriter>>,
    added: AtomicU64,
    started: u128,
    parts: AtomicU64,
}

impl Batch<'_> {
    pub fn put(&self, disk: &Disk, key: Key, bytes: &[u8]) -> Result<()> {
        let store = &*self.store;
        if store.has(disk, key) {
            return Ok(());
        }
        let added = match self.pack.as_ref().filter(|_| bytes.len() <= LARGEST_PACKED) {
            Some(pack) => {
                let is_new = lock(pack).add(key, bytes).at(&store.packed)?;
                if is_new { bytes.len() as u64 } else { 0 }
            }
            None => {
                let part = self.parts.fetch_add(1, Ordering::Relaxed);
                let part = store.loose.join(format!("{:x}-{part}.part", self.started));
                let written = disk.create(&part, 0o600).and_then(|file| disk::write_pieces(&file, [bytes].into_iter()));
                let named = written.and_then(|()| disk.rename_over(&part, &store.loose.join(key.hex())));
                named.inspect_err(|_| drop(disk.remove(&part))).at(&store.loose)?;
                super::prune::on_disk(bytes.len() as u64)
            }
        };
        self.added.fetch_add(added, Ordering::Relaxed);
        Ok(())
    }

    /// Gives the number of bytes by which the store has grown. After a failure, `outcome`, it frees what it can.
    pub fn end<T>(self, disk: &Disk, outcome: Result<T>) -> Result<(T, u64)> {
        let Batch { store, pack, added, .. } = self;
        let ended = outcome.and_then(|value| {
            let writer = pack.map(|pack| pack.into_inner().unwrap_or_else(PoisonError::into_inner));
            writer.map_or(Ok(()), |writer| store.end_pack(disk, writer, false)).at(&store.packed)?;
            Ok((value, added.into_inner()))
        });
        ended.inspect_err(|_| drop(disk.remove(&store.unfinished_pack())))
    }
}
