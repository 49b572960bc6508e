//! Recording what shell commands change.
//!
//! An *index* says what the tree held when it was last accounted for, and the journal's *store* has those contents. Before
//! a command the index is brought up to date, which takes in a person's edits. After it, whatever differs becomes an
//! entry. A scan finds differences by stat, and in a long-lived process a watcher says where to scan.

mod attribute;
mod changes;
mod index;
mod index_file;
mod item;
mod look;
mod memory;
mod replay;
mod rules;
mod running;
mod scan;
mod survey;

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use attribute::Source;
pub(crate) use memory::Memory;
use running::{Notes, Run, Untold};

use handwright_threads::lock;

use crate::error::{At, Result};
use crate::gap::merged;
use crate::{Delta, Gap, Reason, Recovery, Touch, Workspace, disk};

const LONGEST_TEXT: usize = 2000;

/// How much of a workspace is saved before a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Larger files are left out.
    pub max_file_bytes: u64,
    /// A workspace with more files and folders is not saved at all. What is in folders that are left out does not count.
    pub max_files: u64,
    /// Nor is one whose files hold more bytes.
    pub max_total_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { max_file_bytes: 32 << 20, max_files: 300_000, max_total_bytes: 4 << 30 }
    }
}

/// Records the changes of commands in a workspace's journal. Any number may run at once, from any process.
///
/// ```
/// use handwright_workspace::{Capture, Config, Revert, Workspace};
/// # let scratch = tempfile::tempdir()?;
/// # let scratch = handwright_workspace::real_path(scratch.path());
/// # let (root, state) = (scratch.join("project"), scratch.join("state"));
/// # std::fs::create_dir(&root)?;
/// # std::fs::write(root.join("notes.txt"), "precious\n")?;
/// let workspace = Workspace::new(Config::new(&root, &state));
/// let watch = Capture::new(workspace.clone(), false).begin("rm notes.txt")?;
/// std::fs::remove_file(root.join("notes.txt"))?;
/// assert_eq!(watch.finish()?.changes[0].path, "notes.txt");
///
/// workspace.lock()?.undo(&Revert::default())?;
/// assert!(root.join("notes.txt").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Capture {
    workspace: Workspace,
}

impl Capture {
    /// Touches nothing yet. If it is `long_lived`, a large tree is watched where that is possible, and not scanned.
    pub fn new(workspace: Workspace, long_lived: bool) -> Capture {
        lock(&workspace.memory).wants_watcher |= long_lived;
        Capture { workspace }
    }

    /// Saves what is not saved yet. Call it before the command starts. It holds the lock only until it returns.
    pub fn begin(&self, command: &str) -> Result<Watch> {
        let mut locked = self.workspace.lock()?;
        let (path, file) = locked.with_ledger(|ledger| {
            if ledger.is_busy() {
                ledger.record(None, Source::Tree)?;
            } else {
                ledger.memory.absorb(ledger.journal)?;
            }
            // Not under a command that may have changed the rules. A server may run for hours, so it cannot be waited for.
            if ledger.runs.iter().all(|run| run.notes.background) {
                ledger.memory.settle_doubts(ledger.journal)?;
            }
            ledger.memory.save(ledger.disk, ledger.journal)?;
            let (text, began) = (command.chars().take(LONGEST_TEXT).collect(), ledger.memory.index.summary.version);
            Run::start(ledger.disk, ledger.journal, Notes { text, began, ..Notes::default() })
        })?;
        Ok(Watch { workspace: self.workspace.clone(), path, file, recoveries: locked.recoveries })
    }

    /// The real paths, in order, that had one of [`crate::Config::protected_names`] in any case of its letters at the
    /// last `begin`, `checkpoint` or `finish`. Those that are new after a command are ones that it made.
    ///
    /// Nothing inside a folder that is left out is among them. None if the workspace is too large to have an index.
    pub fn protected_paths(&self) -> Option<Vec<PathBuf>> {
        let memory = lock(&self.workspace.memory);
        memory.is_built().then(|| memory.index.protected.iter().map(|path| self.workspace.root().join(path)).collect())
    }
}

/// A command that is running. If this is dropped, or its process is killed, the next to lock records the changes.
#[derive(Debug)]
#[must_use = "finish it when the command has ended"]
pub struct Watch {
    workspace: Workspace,
    path: PathBuf,
    file: File,
    recoveries: Vec<Recovery>,
}

impl Watch {
    /// What had to be put right before the command could begin.
    pub fn recoveries(&self) -> &[Recovery] {
        &self.recoveries
    }

    /// Records the changes since the start or the last checkpoint. Call it however the command ended.
    pub fn finish(self) -> Result<Delta> {
        self.settle(true)
    }

    /// The same when the call returns and the command, or something that it started, goes on.
    ///
    /// From then on it is a background job, to be finished once its last process has gone.
    pub fn checkpoint(&self) -> Result<Delta> {
        self.settle(false)
    }

    fn settle(&self, has_ended: bool) -> Result<Delta> {
        let root = self.workspace.root();
        // The command may have removed the workspace itself, and undo needs somewhere to put it back.
        if disk::if_present(std::fs::symlink_metadata(root)).at(root)?.is_none() {
            std::fs::create_dir_all(root).at(root)?;
        }
        let mut locked = self.workspace.lock()?;
        let (untold, entry) = locked.with_ledger(|ledger| {
            let own = ledger.runs.iter().position(|run| run.path == self.path);
            let mut recorded = ledger.record(own, Source::Tree)?;
            if !own.is_some_and(|own| ledger.has_start_of(&ledger.runs[own])) {
                let summary = &ledger.memory.index.summary;
                let reason = if summary.too_large_until.is_some() { Reason::NoRoom } else { Reason::Lost };
                recorded.unknown = vec![Gap::new(Path::new(""), reason, Touch::Unknown)];
            }
            let mut untold = Untold::default();
            if let Some(run) = own.map(|own| &mut ledger.runs[own]) {
                (untold, run.notes.background) = (std::mem::take(&mut run.notes.untold), true);
                if has_ended { ledger.end(|run| run.path == self.path) } else { run.save() }?;
            }
            untold.gaps = merged(untold.gaps.into_iter().chain(recorded.unknown));
            Ok((untold, recorded.entry))
        })?;

        let Untold { mut entries, gaps, alongside } = untold;
        // Some may have been pruned or cleared.
        entries.retain(|&id| locked.journal.as_ref().is_some_and(|journal| id >= journal.head.first));
        let changes = match entry {
            Some(entry) if entries == [entry.id] => entry.delta().changes,
            _ => locked.net_change(entries.iter().rev().map(|&id| locked.record(id)))?.delta().changes,
        };
        Ok(Delta { id: entries.pop(), changes, exact: gaps.is_empty(), gaps, earlier: entries, alongside })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // Closing is not enough if another thread has forked meanwhile.
        let _ = disk::release(&self.file);
    }
}

fn is_repository(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}
