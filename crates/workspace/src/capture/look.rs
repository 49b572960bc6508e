//! Finding the names whose stat is not what the index has. This is all that most commands pay for.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use handwright_threads::with_help;

use super::index::{Folder, Index, split};
use super::item::{Item, Stamp};
use crate::disk::{self, Disk, Stat};

/// A thread is worth starting for about this many system calls.
const CALLS_PER_THREAD: usize = 500;
const MOST_THREADS: usize = 8;

/// The part of the tree to look at.
#[derive(Debug, Default)]
pub(super) struct Scope {
    /// Every covered folder is whole.
    pub everything: bool,
    /// Folders in which every name is looked at.
    pub whole: BTreeSet<PathBuf>,
    /// The same for folders that the index does not have yet.
    pub new: Vec<PathBuf>,
    /// By folder, single names, each with whether it is read even if its stat is the same.
    names: BTreeMap<PathBuf, BTreeMap<OsString, bool>>,
}

impl Scope {
    pub fn everything() -> Scope {
        Scope { everything: true, ..Scope::default() }
    }

    pub fn is_empty(&self) -> bool {
        !self.everything && self.whole.is_empty() && self.new.is_empty() && self.names.is_empty()
    }

    pub fn add_name(&mut self, path: &Path, reread: bool) {
        let (folder, name) = split(path);
        if !name.is_empty() {
            *self.names.entry(folder.to_owned()).or_default().entry(name.to_owned()).or_default() |= reread;
        }
    }

    /// Adds a name and all that the index has beneath it.
    pub fn add_tree(&mut self, index: &Index, path: &Path, reread: bool) {
        self.add_name(path, reread);
        self.whole.extend(index.folders_from(path).map(|(folder, _)| folder.to_owned()));
    }
}

/// What one folder holds that the index does not.
#[derive(Debug, Default)]
pub(super) struct Look {
    pub folder: PathBuf,
    /// If it was listed, the stamp for which that list holds.
    pub listed: Option<Option<Stamp>>,
    pub differing: Vec<(OsString, Option<Stat>)>,
    pub unreadable: bool,
}

struct Task<'a> {
    path: &'a Path,
    known: &'a Folder,
    whole: bool,
    names: Option<&'a BTreeMap<OsString, bool>>,
}

pub(super) fn look(root: &Path, index: &Index, scope: &Scope, now: Duration) -> Vec<Look> {
    let unknown = Folder::default();
    let task = |path, known, whole| Task { path, known, whole, names: scope.names.get(path) };
    let tasks: Vec<Task> = if scope.everything {
        index.folders_from(Path::new("")).map(|(path, known)| task(path, known, true)).collect()
    } else {
        let whole = scope.whole.iter().filter_map(|path| Some(task(path, index.folder(path)?, true)));
        let whole = whole.chain(scope.new.iter().map(|path| task(path, &unknown, true)));
        let partly = scope.names.keys().filter(|path| !scope.whole.contains(*path));
        whole.chain(partly.filter_map(|path| Some(task(path, index.folder(path)?, false)))).collect()
    };
    let calls = |task: &Task| 3 + if task.whole { task.known.items.len() } else { task.names.map_or(0, BTreeMap::len) };
    in_parallel(&tasks, tasks.iter().map(calls).sum(), |disk, task| {
        let mut look = Look::default();
        // If it is gone, the folder above says so.
        if disk::if_present(task.run(disk, root, now, &mut look)).is_err() {
            look = Look { unreadable: true, ..Look::default() };
        }
        let is_news = look.unreadable || look.listed.is_some() || !look.differing.is_empty();
        is_news.then(|| Look { folder: task.path.to_owned(), ..look })
    })
}

impl Task<'_> {
    fn run(&self, disk: &Disk, root: &Path, now: Duration, look: &mut Look) -> io::Result<()> {
        let (real, items) = (root.join(self.path), &self.known.items);
        let folder = disk.enter(&real)?;
        let mut check = |name: &OsStr, item: Option<&Item>| {
            let stat = folder.stat(name)?;
            let reread = self.names.is_some_and(|names| names.get(name) == Some(&true));
            if item
                .zip(stat.as_ref())
                .map_or(item.is_some() || stat.is_some(), |(item, stat)| reread || !item.is_current(stat))
            {
                look.differing.push((name.to_owned(), stat));
            }
            io::Result::Ok(())
        };
        if !self.whole {
            return self.names.into_iter().flatten().try_for_each(|(name, _)| check(name, items.get(name)));
        }
        let own = folder.own_stat()?;
        if self.known.listed == Some((&own).into()) {
            return items.iter().try_for_each(|(name, item)| check(name, Some(item)));
        }
        // Where case is folded, a name that was respelled still answers to its old spelling. So the list decides.
        let names: BTreeSet<OsString> = disk.list(&real)?.into_iter().map(|(name, ..)| name).collect();
        names.iter().try_for_each(|name| check(name, items.get(name)))?;
        look.differing.extend(items.keys().filter(|name| !names.contains(*name)).map(|name| (name.clone(), None)));
        look.listed = Some((!own.is_racy(now)).then(|| (&own).into()));
        Ok(())
    }
}

/// Does `work` for each task, on as many cores as that many system `calls` are worth. Answers come in any order.
pub(super) fn in_parallel<T: Sync, R: Send>(
    tasks: &[T],
    calls: usize,
    work: impl Fn(&Disk, &T) -> Option<R> + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let run = || {
        let disk = Disk::default();
        let taken = std::iter::from_fn(|| tasks.get(next.fetch_add(1, Ordering::Relaxed)));
        taken.filter_map(|task| work(&disk, task)).collect::<Vec<R>>()
    };
    let wanted = (calls / CALLS_PER_THREAD).min(tasks.len()).min(MOST_THREADS);
    if wanted < 2 {
        return run();
    }
    // A scan is long enough to meet a container's quota, which `with_help` does not stop to read.
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(wanted);
    let (mut answers, others) = with_help(threads - 1, run, run);
    answers.extend(others.into_iter().flatten());
    answers
}
