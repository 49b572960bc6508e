//! Starting, supervising and confining processes on Windows.
//!
//! Each job is a job object, which its first process is in from the start and which ends with our last handle to it.
//! It has a console of its own that nobody sees, so its code page and Ctrl-C concern no other program.

mod acl;
mod job_object;
mod launch;
mod sandbox;
mod streams;
mod sys;
mod token;
mod tree;

use std::io;
use std::path::{Path, PathBuf};

pub(crate) use sandbox::{Jail, Sandbox};
pub(crate) use tree::Tree;

use crate::Exit;

pub(crate) const USUAL_SHELLS: &[&str] = &["pwsh", "powershell", "cmd"];
pub(crate) const UTF8_LOCALE: &str = "C.UTF-8";
pub(crate) const DEFAULT_PATH: &str = r"C:\Windows\System32;C:\Windows;C:\Windows\System32\WindowsPowerShell\v1.0";
/// `cmd` takes 8,191 characters in all.
pub(crate) const LONGEST_ARGUMENT: usize = 7800;
/// What a POSIX shell would report.
pub(crate) const KILLED: Exit = Exit::Code(137);

const PROGRAM_EXTENSIONS: &[&str] = &["com", "exe"];
const BATCH_EXTENSIONS: &[&str] = &["bat", "cmd"];

/// One of the system's own programs, wherever `PATH` leads.
fn system_program(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("SystemRoot").unwrap_or(r"C:\Windows".into())).join("System32").join(name)
}

pub(crate) fn basic_shell() -> PathBuf {
    system_program("cmd.exe")
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// The files that the program `name` could mean, in the order to try them. Unlike Windows itself, this does not look
/// in the working directory, where a repository could supply any program.
pub(crate) fn candidates(name: &Path, folders: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let places: Vec<_> = match name.components().count() {
        1 => folders.into_iter().filter(|folder| folder != Path::new("")).map(|folder| folder.join(name)).collect(),
        _ => vec![name.into()],
    };
    let spellings = |place: PathBuf| {
        let extended = PROGRAM_EXTENSIONS.iter().chain(BATCH_EXTENSIONS).map(|end| place.with_added_extension(end));
        [place.clone()].into_iter().chain(extended).collect::<Vec<_>>()
    };
    places.into_iter().flat_map(spellings).collect()
}

pub(crate) fn is_executable(path: &Path) -> bool {
    // A Store app's alias, as `pwsh.exe` may be, can be started but not followed.
    (has_extension(path, PROGRAM_EXTENSIONS) || has_extension(path, BATCH_EXTENSIONS))
        && (path.is_file() || path.symlink_metadata().is_ok_and(|found| found.is_file()))
}

/// Whether this process could change or make `path`.
pub(crate) fn user_can_write(path: &Path) -> bool {
    use std::os::windows::fs::OpenOptionsExt;
    use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_BACKUP_SEMANTICS, FILE_WRITE_DATA};

    // For a folder, this right is that of adding a file.
    let mut options = std::fs::File::options();
    options.access_mode(FILE_WRITE_DATA).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    path.ancestors().find(|above| above.exists()).is_some_and(|nearest| options.open(nearest).is_ok())
}

// The temporary and state folders are in the user's profile, and what is made in them inherits its privacy.

pub(crate) fn private_folder_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("handwright-").tempdir_in(parent)
}
