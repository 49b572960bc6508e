//! Resolving and making paths that may not exist yet.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

/// The kernel's own limit on the links in one path.
const MOST_LINKS: usize = 40;

/// Resolves `.`, `..` and links in the absolute `path`, keeping a tail that does not exist.
///
/// `read_link` says where a link leads, so the path can be seen as another process sees it. `None` is a loop of links.
pub(crate) fn resolve_with(
    path: &Path,
    follow_last: bool,
    mut read_link: impl FnMut(&Path) -> Option<PathBuf>,
) -> Option<PathBuf> {
    fn reversed(path: &Path) -> impl Iterator<Item = OsString> {
        path.components().rev().map(|part| part.as_os_str().to_owned())
    }
    let mut pending: Vec<OsString> = reversed(path).collect();
    let mut resolved = PathBuf::new();
    let mut links = 0;
    while let Some(part) = pending.pop() {
        match Path::new(&part).components().next() {
            Some(Component::ParentDir) => drop(resolved.pop()),
            Some(Component::Normal(name)) => {
                resolved.push(name);
                let follow = follow_last || !pending.is_empty();
                if let Some(target) = follow.then(|| read_link(&resolved)).flatten() {
                    links += 1;
                    if links > MOST_LINKS {
                        return None;
                    }
                    resolved.pop();
                    pending.extend(reversed(&target));
                }
            }
            Some(Component::RootDir | Component::Prefix(_)) => resolved.push(part),
            Some(Component::CurDir) | None => {}
        }
    }
    Some(if cfg!(target_os = "linux") || !follow_last { resolved } else { as_spelled_on_disk(resolved) })
}

/// Where a file has many spellings, by case, short name or prefix, picks the one that the file system gives.
fn as_spelled_on_disk(path: PathBuf) -> PathBuf {
    let spelled = path.ancestors().find_map(|known| {
        let mut spelled = dunce::canonicalize(known).ok()?;
        spelled.extend(path.strip_prefix(known).ok()?);
        Some(spelled)
    });
    spelled.unwrap_or(path)
}

/// [`resolve_with`], as this process sees the file system.
pub(crate) fn resolve(path: &Path) -> Option<PathBuf> {
    resolve_with(&std::path::absolute(path).ok()?, true, |link| link.read_link().ok())
}

/// Makes a folder and any above it that are missing. On Unix only this user can enter them.
pub fn make_private_folders(path: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
