//! From a path as someone wrote it to the real path that it leads to.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::{Draft, names};
use crate::disk::Kind;
use crate::error::{At, Error, Result};
use crate::node::Node;
use crate::path::{real_path, tidy, without_verbatim};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Whether a path that ends at a symbolic link means its target or the link.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Follow {
    /// The target, as when reading or editing.
    All,
    /// The link, as when deleting or moving.
    Parents,
}

impl Draft {
    /// The real path for `path`, which starts from the real folder `base`. It need not exist.
    ///
    /// `.` and `..` in `path` are resolved as text first, as Codex does. Links are then followed as the system would,
    /// in the tree as this draft has it. Where a file has several spellings, all give the same path.
    pub fn resolve(&mut self, base: &Path, path: &Path, follow: Follow) -> Result<PathBuf> {
        let written = tidy(&base.join(usable(base, path)?));
        let (root, folder) = (self.workspace.root(), written.parent().unwrap_or(&written).as_os_str());
        let known = self.resolved.get(folder).zip(written.file_name());
        let (mut real, rest) = match known {
            Some((real, name)) => (real.clone(), Path::new(name)),
            None => written.strip_prefix(root).map_or((PathBuf::new(), &*written), |rest| (root.to_owned(), rest)),
        };
        let is_known = known.is_some();
        let mut ahead: Vec<OsString> = rest.iter().rev().map(OsString::from).collect();
        let mut links = 0;
        while let Some(name) = ahead.pop() {
            match Path::new(&name).components().next() {
                Some(Component::ParentDir) => drop(real.pop()),
                Some(Component::Normal(_)) => {
                    if !is_known && ahead.is_empty() && links == 0 {
                        self.resolved.insert(folder.to_owned(), real.clone());
                    }
                    real.push(name);
                    self.respell(&mut real);
                    self.leave_data_volume(&mut real);
                    if (follow == Follow::All || !ahead.is_empty())
                        && let Some(target) = self.link_target(&real)?
                    {
                        links += 1;
                        if links > MOST_LINKS {
                            return Err(Error::LinkLoop { path: written.clone() });
                        }
                        real.pop();
                        ahead.extend(usable(base, &target)?.iter().rev().map(OsString::from));
                    }
                }
                // A drive letter may stand for a folder or a share.
                Some(Component::RootDir) if cfg!(windows) => real = real_path(&real.join(name)),
                Some(Component::RootDir | Component::Prefix(_)) => real.push(name),
                Some(Component::CurDir) | None => {}
            }
        }
        Ok(real)
    }

    /// Where a move from the real path `source` ends, if `written` resolved to `resolved`. A move to another spelling of
    /// the file's own name gives it that spelling.
    pub fn destination(source: &Path, resolved: PathBuf, written: &Path) -> PathBuf {
        match written.file_name() {
            Some(name) if resolved == source => source.with_file_name(name),
            _ => resolved,
        }
    }

    /// Whether anything is at a real path, if only a link that leads nowhere.
    pub fn exists(&mut self, path: &Path) -> Result<bool> {
        Ok(!matches!(self.node(path)?, Node::Absent))
    }

    /// macOS shows `/Users` and its like a second time, through no link, in the volume that holds them.
    fn leave_data_volume(&self, path: &mut PathBuf) {
        if cfg!(target_os = "macos")
            && let Ok(rest) = path.strip_prefix("/System/Volumes/Data")
        {
            let (usual, id) = (Path::new("/").join(rest), |path: &Path| Some(self.disk.stat(path).ok()??.id));
            if id(path).is_some_and(|own| id(&usual) == Some(own)) {
                *path = usual;
            }
        }
    }

    fn link_target(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        match self.drafted(path) {
            Some(Node::Link(target)) => return Ok(Some(target.clone())),
            Some(_) => return Ok(None),
            None if self.no_links.contains(path.as_os_str()) => return Ok(None),
            None => {}
        }
        match self.disk.stat(path).at(path)?.map(|stat| stat.kind) {
            Some(Kind::Link) if !self.is_misspelt(path) => return self.disk.read_link(path).at(path).map(Some),
            Some(Kind::Folder) | None => drop(self.no_links.insert(path.into())),
            _ => {}
        }
        Ok(None)
    }
}

fn usable(base: &Path, path: &Path) -> Result<PathBuf> {
    match cfg!(windows).then(|| names::objection(base, path)).flatten() {
        Some(why) => Err(Error::BadName { path: path.to_owned(), why }),
        None => Ok(without_verbatim(path.to_owned())),
    }
}
