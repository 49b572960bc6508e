//! The two tools through which a coding model changes the world, a patch and a shell, done atomically, in a sandbox,
//! and so that everything can be undone.
//!
//! A [`Session`] serves one agent in one workspace. Each call is planned, then allowed, refused or put to the handler
//! given to [`Session::on_approval`], and ends in a [`Delta`] that the journal can take back. A result displays as the
//! text for the model, and so does an [`Error`]; both hold the same facts as data.
//!
//! ```
//! use handwright::{Options, Revert, Session};
//! # let scratch = tempfile::tempdir()?;
//! # let project = scratch.path().join("project");
//! # std::fs::create_dir(&project)?;
//! let options = Options::load(&project)?;
//! # let options = Options { state_dir: Some(scratch.path().join("state")), settings: Default::default(), ..options };
//! let session = Session::new(options)?;
//!
//! let applied = session.apply_patch("*** Begin Patch\n*** Add File: hello.txt\n+hello\n*** End Patch")?;
//! assert_eq!(applied.to_string(), "Success. Updated the following files:\nA hello.txt");
//!
//! session.undo(&Revert::default())?;
//! assert!(!project.join("hello.txt").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every call blocks, and a session can be cloned and used from many threads at once.

mod approval;
mod error;
mod events;
mod history;
mod options;
mod patching;
mod places;
mod remote;
mod reply;
mod session;
mod shell;
mod tools;

pub use approval::{Approval, Subject};
pub use error::{Error, Result};
pub use events::{CallId, Cancel, Event, Status};
pub use handwright_patch as patch;
pub use handwright_patch::{DiffMode, Patch, apply_diff};
pub use handwright_policy as policy;
pub use handwright_policy::{Answer, ApprovalPolicy, Grant, SandboxMode, Settings};
pub use handwright_workspace::{
    Action, ChangeKind, Delta, DiffStyle, Entries, EntryId, FileChange, Gap, LogEntry, Mark, Revert, Usage, Versions,
    real_path,
};
pub use handwright_workspace::{Reason as GapReason, Touch};
pub use options::Options;
pub use patching::{Applied, FileFailure, FileRepair, Note, PatchOptions, PatchStream, Problem, Touched, Verb};
#[cfg(fuzzing)]
pub use remote::decode_messages;
pub use remote::serve;
pub use reply::{Reply, describe, name_change};
pub use session::Session;
pub use shell::{
    COMMAND_DIR_VARIABLE, Check, Command, DEFAULT_OUTPUT_BYTES, Denial, Health, Input, JobId, JobInfo, NOT_ALLOWED,
    Patience, Process, Program, Ran, Streams,
};
pub use tools::{ShellOutput, Tool};

use handwright_threads::lock;

/// `bytes` as text, with `\xNN` for each byte that is not UTF-8.
pub fn to_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        error
            .as_bytes()
            .utf8_chunks()
            .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
            .collect()
    })
}
