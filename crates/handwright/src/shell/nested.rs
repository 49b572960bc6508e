//! `apply_patch` inside a longer script.
//!
//! Its changes belong to the command's own journal entry, so it keeps its journal in a scratch folder, where it serves
//! only to take back a patch that is killed halfway.

use std::path::{Path, PathBuf};

use handwright_workspace::{Config, Workspace};

use crate::Session;

/// Tells `apply_patch` that it runs inside a session's command, and names its scratch folder.
pub const COMMAND_DIR_VARIABLE: &str = "HANDWRIGHT_COMMAND_DIR";

pub(super) fn command_dir(session: &Session) -> PathBuf {
    session.options().temp_dir.join(format!("handwright-command-{:016x}", fastrand::u64(..)))
}

/// Settles whatever a nested `apply_patch` left, trusting it no further than the command itself.
pub(super) fn settle(session_root: &Path, folder: &Path, policy: &std::sync::Arc<handwright_policy::Policy>) {
    if folder.symlink_metadata().is_ok() {
        let policy = policy.clone();
        let may_write = Box::new(move |path: &Path| policy.grant_for(path, &[]).is_none());
        let config =
            Config { state_dir: None, temp_dir: folder.to_owned(), may_write, ..Config::new(session_root, folder) };
        // If either fails, the command's own entry still holds whatever is left.
        let _ = Workspace::new(config).lock();
        let _ = std::fs::remove_dir_all(folder);
    }
}
