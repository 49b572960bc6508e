//! The file tree as it would be after some changes, none of which has touched the disk.

mod links;
mod names;
mod resolve;
mod spelling;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
pub use resolve::Follow;

use crate::body::{Body, Edit};
use crate::delta::Lineage;
use crate::disk::{self, Disk, Stat};
use crate::error::{Error, Result};
use crate::node::{File, MAX_FILE_BYTES, Node, Shape};
use crate::plan::{Plan, Slot};
use crate::shared_work::{self, MANY_FILES};
use crate::workspace::Workspace;

/// Changes that are being put together. Each sees those before it. All paths are real: see [`Draft::resolve`].
#[derive(Debug)]
#[must_use = "a draft changes nothing until it is finished and committed"]
pub struct Draft {
    workspace: Workspace,
    disk: Disk,
    started: Duration,
    slots: Vec<Slot>,
    by_path: HashMap<OsString, usize>,
    /// Paths seen to be folders or absent, since many other paths lead through those.
    no_links: HashSet<OsString>,
    /// Where folders, as written, have led through no link. Emptied whenever a name comes or goes.
    resolved: HashMap<OsString, PathBuf>,
    /// By folder, the slots for names that it does not have on disk.
    newcomers: HashMap<PathBuf, Vec<usize>>,
    hard_links: links::Known,
    spellings: spelling::Spellings,
    unlinked: Vec<PathBuf>,
}

impl Draft {
    pub(crate) fn new(workspace: Workspace) -> Draft {
        Draft {
            workspace,
            disk: Disk::default(),
            started: disk::now(),
            slots: Vec::new(),
            by_path: HashMap::new(),
            no_links: HashSet::new(),
            resolved: HashMap::new(),
            newcomers: HashMap::new(),
            hard_links: links::Known::default(),
            spellings: spelling::Spellings::default(),
            unlinked: Vec::new(),
        }
    }

    /// The bytes of a regular file, or none if nothing is there.
    pub fn read(&mut self, path: &Path) -> Result<Option<Arc<Vec<u8>>>> {
        Ok(self.file(path)?.map(|file| file.body.bytes()))
    }

    /// Changes a file. The ranges count in what [`Draft::read`] gives.
    pub fn edit(&mut self, path: &Path, edits: Vec<Edit>) -> Result<()> {
        let file = self.file(path)?.ok_or_else(|| Error::NotFound { path: path.to_owned() })?;
        let body = file.body.edited(edits);
        self.set_body(path, body)
    }

    /// Makes a file, and any folders above it, or replaces a file's bytes.
    pub fn write(&mut self, path: &Path, bytes: Vec<u8>) -> Result<()> {
        if self.file(path)?.is_some() {
            self.set_body(path, bytes.into())?;
        } else {
            self.put(path, Node::File(File { body: bytes.into(), ..File::default() }))?;
        }
        let slot = self.slot(path)?;
        slot.lineage = Lineage { overwrote: slot.before.shape() == Shape::Leaf, ..Lineage::default() };
        Ok(())
    }

    /// Removes a file, or a symbolic link and not its target.
    pub fn remove(&mut self, path: &Path) -> Result<()> {
        self.take(path).map(drop)
    }

    /// Moves a file or symbolic link, replacing any at `to`. A link still leads where it did.
    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        let source = self.index(from)?;
        let origin = self.slots[source].lineage.moved_from.unwrap_or(source);
        let node = match self.take(from)? {
            Node::Link(target) => Node::Link(crate::path::retarget(target, from, to)),
            node => node,
        };
        if self.node(to)?.shape() != Shape::Absent {
            self.take(to)?;
        }
        self.put(to, node)?;
        self.note_move(origin, to)
    }

    /// The finished changes. A path that ends as it began is left out.
    pub fn finish(self) -> Plan {
        Plan::new(self.workspace.root().to_owned(), self.slots, self.unlinked)
    }

    pub(crate) fn index(&mut self, path: &Path) -> Result<usize> {
        if let Some(&index) = self.by_path.get(path.as_os_str()) {
            return Ok(index);
        }
        let (before, stat) = if self.is_misspelt(path) { (Node::Absent, None) } else { Node::read(&self.disk, path)? };
        Ok(self.add_slot(path, before, stat))
    }

    /// Reads many files that are about to be asked for, on two threads, and gives what `study` makes of each.
    ///
    /// There is no answer for a file that has been read before, or that is faulty: the fault waits until it is asked for.
    pub fn read_ahead<Job: Sync, Answer: Send>(
        &mut self,
        files: &[(PathBuf, Job)],
        study: impl Fn(&Job, &Arc<Vec<u8>>) -> Option<Answer> + Sync,
    ) -> Vec<Answer> {
        let mut seen = HashSet::with_capacity(files.len());
        let is_new = |(path, _): &&(PathBuf, Job)| !self.by_path.contains_key(path.as_os_str());
        let mut unread: Vec<_> =
            files.iter().filter(is_new).filter(|(path, _)| seen.insert(path.as_os_str())).collect();
        unread.retain(|(path, _)| !self.is_misspelt(path));
        // So that each folder is opened once.
        unread.sort_unstable_by_key(|(path, _)| path.as_os_str());
        let read = shared_work::map(&self.disk, unread.len() >= MANY_FILES, unread.into_iter(), |disk, (path, job)| {
            let (node, stat) = Node::read(disk, path).ok()?;
            Some((path, node.file().and_then(|file| study(job, &file.body.base)), node, stat))
        });
        self.slots.reserve(read.len());
        self.by_path.reserve(read.len());
        let answers = read.into_iter().flatten().filter_map(|(path, answer, node, stat)| {
            self.add_slot(path, node, stat);
            answer
        });
        answers.collect()
    }

    fn add_slot(&mut self, path: &Path, before: Node, stat: Option<Stat>) -> usize {
        self.by_path.insert(path.into(), self.slots.len());
        if let (None, Some(parent)) = (stat, path.parent()) {
            self.newcomers.entry(parent.to_owned()).or_default().push(self.slots.len());
            self.spellings.note_newcomer(path, self.slots.len());
        }
        self.hard_links.note_holder(self.slots.len(), &before);
        self.slots.push(Slot {
            path: path.to_owned(),
            after: before.clone(),
            before,
            racy: stat.is_some_and(|stat| stat.is_racy(self.started)),
            stat,
            lineage: Lineage::default(),
        });
        self.slots.len() - 1
    }

    fn slot(&mut self, path: &Path) -> Result<&mut Slot> {
        let index = self.index(path)?;
        Ok(&mut self.slots[index])
    }

    /// What is at `path` by now.
    pub(crate) fn node(&mut self, path: &Path) -> Result<&Node> {
        Ok(&self.slot(path)?.after)
    }

    /// Puts anything at `path`, with none of the checks that a patch is held to.
    pub(crate) fn put(&mut self, path: &Path, node: Node) -> Result<()> {
        if node.shape() != Shape::Absent && self.node(path)?.shape() == Shape::Absent {
            self.make_parents(path)?;
        }
        self.resolved.clear();
        let index = self.index(path)?;
        self.hard_links.note_holder(index, &node);
        self.slots[index].after = node;
        Ok(())
    }

    pub(crate) fn note_move(&mut self, origin: usize, to: &Path) -> Result<()> {
        let moved_from = (self.slots[origin].path != to).then_some(origin);
        let slot = self.slot(to)?;
        let overwrote = moved_from.is_some() && slot.before.shape() == Shape::Leaf;
        slot.lineage = Lineage { moved_from, overwrote, ..Lineage::default() };
        Ok(())
    }

    /// Whether a folder holds nothing by now.
    pub(crate) fn is_empty_folder(&self, folder: &Path) -> bool {
        let is_gone = |node: &Node| node.shape() == Shape::Absent;
        let Ok(on_disk) = disk::if_present(self.disk.list(folder)) else { return false };
        on_disk.into_iter().flatten().all(|(name, ..)| self.drafted(&folder.join(name)).is_some_and(is_gone))
            && self.newcomers.get(folder).into_iter().flatten().all(|&index| is_gone(&self.slots[index].after))
    }

    fn drafted(&self, path: &Path) -> Option<&Node> {
        self.by_path.get(path.as_os_str()).map(|&index| &self.slots[index].after)
    }

    fn make_parents(&mut self, path: &Path) -> Result<()> {
        for parent in path.ancestors().skip(1) {
            let slot = self.slot(parent)?;
            match slot.after.shape() {
                Shape::Folder => break,
                Shape::Leaf => return Err(Error::NotAFolder { path: parent.to_owned() }),
                Shape::Absent => slot.after = Node::Folder(None),
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<Option<&File>> {
        match self.node(path)? {
            Node::Absent => Ok(None),
            Node::File(file) => Ok(Some(file)),
            Node::Link(_) => Err(Error::NotAFile { path: path.to_owned(), found: "a symbolic link" }),
            Node::Folder(_) => Err(Error::NotAFile { path: path.to_owned(), found: "a directory" }),
        }
    }

    /// Refuses a read-only file even for root, and even though its folder would let it be replaced.
    fn writable_file(&mut self, path: &Path) -> Result<File> {
        let file = self.file(path)?.ok_or_else(|| Error::NotFound { path: path.to_owned() })?;
        match file.mode() {
            Some(mode) if mode & 0o222 == 0 => Err(Error::ReadOnly { path: path.to_owned() }),
            _ => Ok(file.clone()),
        }
    }

    fn take(&mut self, path: &Path) -> Result<Node> {
        if !matches!(self.node(path)?, Node::Link(_)) {
            self.writable_file(path)?;
        }
        self.resolved.clear();
        let slot = self.slot(path)?;
        slot.lineage = Lineage::default();
        Ok(std::mem::take(&mut slot.after))
    }

    fn set_body(&mut self, path: &Path, body: Body) -> Result<()> {
        let mut file = self.writable_file(path)?;
        if body.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::TooLarge { path: path.to_owned(), len: body.len() as u64 });
        }
        file.body = body;
        if let Some(family) = &file.family {
            match self.names_of(family.id)? {
                Some(names) => names.into_iter().for_each(|index| self.slots[index].after = Node::File(file.clone())),
                None => {
                    file.family = None;
                    self.unlinked.push(path.to_owned());
                }
            }
        }
        self.slot(path)?.after = Node::File(file);
        Ok(())
    }
}
