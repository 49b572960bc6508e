//! Starting and supervising processes on Unix.
//!
//! Each job has a supervisor: a small process that starts the command, keeps track of its orphans, and kills them
//! all when told to or when the host dies. In the host, one thread is the supervisor's parent and another pumps the output.

mod channel;
mod exec;
mod pump;
mod streams;
mod supervisor;
mod tree;

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

pub(crate) use channel::{At, Channel, Fault, Message, Step};
#[cfg(target_os = "macos")]
pub(crate) use exec::out_of_the_way;
#[cfg(target_os = "linux")]
pub(crate) use exec::signal_set;
pub(crate) use exec::{c_string, last_errno, set_ignored, spawn_thread};
pub(crate) use streams::wait_until_ready;
pub(crate) use tree::Tree;

use crate::Exit;

pub(crate) const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// Linux takes 128 KiB in one argument or variable.
pub(crate) const LONGEST_ARGUMENT: usize = 100_000;
const LONG_SCRIPT_FD: i32 = 63;
const LONG_SCRIPT_PATH: &str = "/dev/fd/63";
pub(crate) const KILLED: Exit = Exit::Signal(libc::SIGKILL);

pub(crate) fn basic_shell() -> PathBuf {
    "/bin/sh".into()
}

/// The files that the program `name` could mean, in the order to try them.
pub(crate) fn candidates(name: &Path, folders: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    if name.as_os_str().as_encoded_bytes().contains(&b'/') {
        return vec![name.into()];
    }
    folders.into_iter().map(|folder| folder.join(name)).collect()
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

/// Whether this process could change or make `path`.
pub(crate) fn user_can_write(path: &Path) -> bool {
    path.ancestors().find(|above| above.exists()).is_some_and(|nearest| access(nearest, Access::WRITE_OK).is_ok())
}

pub(crate) fn private_folder_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("handwright-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent)
}
