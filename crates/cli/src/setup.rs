//! What both programs do before their work: open a session, and read a patch.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::PathBuf;

use handwright::patch::MAX_PATCH_BYTES;
use handwright::{Options, Result, Session};

/// The first argument with which either program prunes the journal of the folder that follows.
const PRUNE: &str = "--prune-journal-of";

/// The user's options, for a program that exits as soon as it has answered.
pub fn options(cwd: PathBuf) -> Result<Options> {
    let mut options = Options::load(&cwd)?;
    options.prune_command = Some(vec![own_program(), PRUNE.into(), cwd.into()]);
    options.long_lived = false;
    Ok(options)
}

fn own_program() -> OsString {
    // Asking where that leads would be 2% of a small patch, and it still works if the program has been replaced.
    if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe().unwrap_or_default().into() }
}

/// Prunes, and says so, if that is what this process was started for.
pub fn pruned(arguments: &[OsString]) -> bool {
    let [flag, folder] = arguments else { return false };
    // Nobody is listening, and whatever fails is tried again later.
    (flag == PRUNE).then(|| Session::open(folder).and_then(|session| session.prune_journal())).is_some()
}

/// Stops just past the limit, so that the parser refuses an endless input.
pub fn read_patch(input: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::with_capacity(1 << 16);
    input.take(MAX_PATCH_BYTES as u64 + 1).read_to_end(&mut text)?;
    Ok(text)
}
