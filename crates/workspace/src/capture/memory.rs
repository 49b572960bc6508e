//! What a process keeps between looks at the tree: the index, and a watcher that says where to look.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use handwright_threads::lock;

use super::attribute::Source;
use super::index::{Index, Summary, Version};
use super::index_file::IndexFile;
use super::item::{Item, What};
use super::look::Scope;
use super::replay;
use super::scan::{Outcome, Purpose, scan};
use crate::disk::{self, Disk, Watcher};
use crate::error::Result;
use crate::journal::{Journal, Key};
use crate::{Reason, Workspace};

/// A smaller tree is scanned in well under a millisecond, and a scan needs no trust.
const WORTH_WATCHING: u64 = if cfg!(test) { 1 } else { 500 };
/// A watched tree is still scanned now and then, for writes that raise no event: at most for one part in this of the time.
const SCAN_SHARE: u32 = 1000;
const LEAST_BETWEEN_SCANS: Duration = Duration::from_secs(60);
/// A workspace that is too large is measured again after this many times as long as it took to find that out.
const TOO_LARGE_SHARE: u32 = 1000;
const MOST_BETWEEN_MEASURES: Duration = Duration::from_secs(600);

#[derive(Debug, Default)]
pub(crate) struct Memory {
    pub(super) index: Index,
    file: IndexFile,
    /// Whether a long-lived [`super::Capture`] asks for a watcher, and none has been refused.
    pub(super) wants_watcher: bool,
    watching: Option<Watching>,
}

#[derive(Debug)]
struct Watching {
    watcher: Watcher,
    /// To be looked at next time, whatever the watcher says.
    owed: Scope,
    next_scan: Instant,
}

impl Workspace {
    /// Lends out the memory. If `work` fails, it may be ahead of the disk, so it is forgotten.
    pub(super) fn with_memory<T>(&self, work: impl FnOnce(&mut Memory) -> Result<T>) -> Result<T> {
        let mut kept = lock(&self.memory);
        let forgotten = Memory { wants_watcher: kept.wants_watcher, ..Memory::default() };
        let mut memory = std::mem::replace(&mut *kept, forgotten);
        work(&mut memory).inspect(|_| *kept = memory)
    }
}

impl Journal {
    /// The contents that the index needs in the store.
    pub(crate) fn indexed_keys(&self, disk: &Disk) -> Result<HashSet<Key>> {
        let mut index = Index::default();
        IndexFile::default().refresh(disk, &self.place.index(), &mut index, Index::new(&[]))?;
        Ok(index.items_beneath(Path::new("")).filter_map(|(_, item)| item.key()).collect())
    }
}

impl Memory {
    /// Whether the index holds the tree.
    pub(super) fn is_built(&self) -> bool {
        self.index.summary.version.built != 0 && self.index.summary.too_large_until.is_none()
    }

    /// Reads what other processes have added to the index.
    pub(super) fn load(&mut self, disk: &Disk, journal: &Journal) -> Result<()> {
        let empty = Index::new(journal.workspace.config.protected_names);
        let changed = self.file.refresh(disk, &journal.place.index(), &mut self.index, empty)?;
        self.owe(changed);
        if self.is_built() && self.index.summary.checked != journal.head.checked {
            let stored = journal.store.keys(disk)?;
            let lost = self
                .index
                .items_beneath(Path::new(""))
                .filter(|(_, it)| it.key().is_some_and(|key| !stored.contains(&key)));
            for (path, item) in lost.map(|(path, item)| (path, item.clone())).collect::<Vec<_>>() {
                self.index
                    .set(&path, Some(Item { what: What::LeftOut { reason: Reason::Lost, is_folder: false }, ..item }));
            }
            self.index.summary.checked = journal.head.checked;
        }
        Ok(())
    }

    pub(super) fn save(&mut self, disk: &Disk, journal: &Journal) -> Result<()> {
        self.index.summary.next = journal.head.next;
        self.file.save(disk, &journal.place.index(), &mut self.index)
    }

    /// Makes the index reflect the tree while no command is running, unless the workspace is too large.
    pub(super) fn absorb(&mut self, journal: &mut Journal) -> Result<()> {
        let (limits, summary) = (journal.workspace.config.limits, &self.index.summary);
        let (now, latest) = (disk::now().as_millis() as u64, (disk::now() + MOST_BETWEEN_MEASURES).as_millis() as u64);
        if summary.limits == limits && summary.too_large_until.is_some_and(|until| (now..=latest).contains(&until)) {
            return Ok(());
        }
        if !self.is_built() || summary.limits != limits || self.index.count > limits.max_files {
            return self.build(journal);
        }
        if self.watching.as_ref().is_some_and(|watching| watching.next_scan < Instant::now()) {
            self.owe(None);
        }
        self.scan_changed(journal, Purpose::Absorb).map(drop)
    }

    /// Judges again the folders whose coverage may have changed, as with the ignore rules.
    pub(super) fn settle_doubts(&mut self, journal: &mut Journal) -> Result<()> {
        if !self.index.summary.doubted.is_empty() {
            self.scan(journal, Scope::default(), Purpose::Absorb)?;
        }
        Ok(())
    }

    fn build(&mut self, journal: &mut Journal) -> Result<()> {
        let (config, started) = (journal.workspace.config.clone(), Instant::now());
        (self.index, self.watching) = (Index::new(config.protected_names), None);
        let version = Version { built: disk::now().as_nanos() as u64, saves: 0 };
        self.index.summary =
            Summary { version, checked: journal.head.checked, limits: config.limits, ..Summary::default() };
        self.file.start_over();
        if scan(journal, &mut self.index, Scope::everything(), Purpose::Build)?.is_none() {
            let until = disk::now() + (started.elapsed() * TOO_LARGE_SHARE).min(MOST_BETWEEN_MEASURES);
            self.index.summary.too_large_until = Some(until.as_millis() as u64);
        }
        Ok(())
    }

    /// What running commands have changed.
    pub(super) fn differences(&mut self, journal: &mut Journal, source: Source) -> Result<Outcome> {
        let replayed = replay::entries(journal, &mut self.index)?;
        self.owe(Some(replayed));
        match source {
            Source::Tree => self.scan_changed(journal, Purpose::Record),
            Source::Ahead(slots) => {
                let mut scope = Scope::default();
                for path in slots.iter().flat_map(|slot| slot.path.strip_prefix(journal.workspace.root())) {
                    scope.add_tree(&self.index, path, false);
                    path.ancestors().for_each(|folder| scope.add_name(folder, false));
                }
                self.scan(journal, scope, Purpose::Record)
            }
            Source::Found(slots) => {
                let differences = replay::found(journal, &mut self.index, slots)?;
                self.owe(Some(differences.iter().map(|difference| difference.path.clone()).collect()));
                Ok(Outcome { differences, ..Outcome::default() })
            }
        }
    }

    /// Notes paths for the next look, or with none, the whole tree.
    fn owe(&mut self, paths: Option<Vec<PathBuf>>) {
        let Some(Watching { owed, .. }) = &mut self.watching else { return };
        owed.everything |= paths.is_none();
        paths.into_iter().flatten().for_each(|path| owed.add_tree(&self.index, &path, false));
    }

    fn scan_changed(&mut self, journal: &mut Journal, purpose: Purpose) -> Result<Outcome> {
        if self.watching.is_none() && self.wants_watcher && self.index.count >= WORTH_WATCHING {
            self.watching = Watcher::new().map(|watcher| Watching {
                watcher,
                owed: Scope::everything(),
                next_scan: Instant::now(),
            });
            self.wants_watcher = self.watching.is_some();
        }
        let mut scope = Scope::everything();
        if let Some(watching) = &mut self.watching {
            let heard = watching.watcher.changed();
            scope = std::mem::take(&mut watching.owed);
            // The root may be another folder by now.
            scope.everything |=
                heard.is_none() || watching.watcher.add(journal.workspace.root(), Path::new("")).unwrap_or(true);
            heard.into_iter().flatten().for_each(|path| scope.add_tree(&self.index, &path, true));
            self.index.restless.iter().for_each(|path| scope.add_name(path, false));
        }
        let was_partial = !scope.everything;
        let mut outcome = self.scan(journal, scope, purpose)?;
        // A file has gained a name, and no event is raised for the name that it had.
        let is_linked =
            |item: &Option<Item>| item.as_ref().filter(|item| item.stamp.has_other_names).map(|item| item.stamp.inode);
        if was_partial
            && outcome
                .differences
                .iter()
                .any(|it| is_linked(&it.new).is_some() && is_linked(&it.new) != is_linked(&it.old))
        {
            outcome.append(self.scan(journal, Scope::everything(), purpose)?);
        }
        Ok(outcome)
    }

    /// Scans, and keeps every covered folder watched. One is watched before it is looked at, or else looked at again.
    fn scan(&mut self, journal: &mut Journal, scope: Scope, purpose: Purpose) -> Result<Outcome> {
        let (workspace, started, everything) = (journal.workspace.clone(), Instant::now(), scope.everything);
        let mut is_refused = false;
        if let Some(Watching { watcher, owed, .. }) = &mut self.watching {
            let all = self.index.folders_from(Path::new("")).take_while(|_| everything).map(|(folder, _)| folder);
            let mut folders = all.chain(scope.whole.iter().map(PathBuf::as_path));
            is_refused = folders.any(|folder| watcher.add(workspace.root(), folder).is_err());
            owed.everything &= !everything;
        }
        let outcome = scan(journal, &mut self.index, scope, purpose)?.unwrap_or_default();
        if is_refused {
            (self.watching, self.wants_watcher) = (None, false);
        }
        if let Some(Watching { owed, next_scan, .. }) = &mut self.watching {
            owed.whole.extend(outcome.entered.iter().chain(&outcome.unreadable).cloned());
            if everything {
                *next_scan = Instant::now() + (started.elapsed() * SCAN_SHARE).max(LEAST_BETWEEN_SCANS);
            }
        }
        Ok(outcome)
    }
}
