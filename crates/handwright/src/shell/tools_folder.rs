//! Putting `apply_patch` on a command's `PATH`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use handwright_exec::make_private_folders;

use crate::Options;

/// A name for a folder that belongs to `path`.
fn name_for(path: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// A folder for `PATH` that holds `apply_patch` and nothing else, so that no other program changes places.
pub(super) fn tools_folder(options: &Options) -> Option<PathBuf> {
    let name = format!("apply_patch{}", std::env::consts::EXE_SUFFIX);
    let beside = || Some(std::env::current_exe().ok()?.with_file_name(&name)).filter(|program| program.is_file());
    let program = options.apply_patch_program.clone().or_else(beside)?;
    let linked = || {
        let folder = options.state_dir.as_ref()?.join("bin").join(name_for(&program));
        let link = folder.join(&name);
        let made = || make_private_folders(&folder).and_then(|()| link_to(&program, &link));
        // Another process may make it first.
        (link.exists() || made().is_ok() || link.exists()).then_some(folder)
    };
    linked().or_else(|| program.parent().map(Path::to_owned))
}

#[cfg(unix)]
fn link_to(program: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(program, link)
}

#[cfg(windows)]
fn link_to(program: &Path, link: &Path) -> std::io::Result<()> {
    std::os::windows::fs::symlink_file(program, link)
}
