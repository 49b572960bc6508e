//! Runs commands for an agent: shells, a sandbox, process supervision and output capture.
//!
//! A [`Runner`] starts each [`Command`] as a [`Job`]: a whole tree of processes, which cannot outlive the runner or
//! the program that holds it. A command with a [`Confinement`] runs in the sandbox. On Linux, the confined commands
//! of one runner share a private network, process list and `/tmp`, so one can start a server and the next can use it.
//!
//! This crate decides nothing. [`Runner::gaps`] says what this machine could not enforce, and [`Job::denials`] says
//! what a failed command was refused; whether to ask, refuse or grant is up to the caller.
//!
//! ```
//! use handwright_exec::{Command, Confinement, Runner, Shell, Until, Waited};
//!
//! # if cfg!(windows) { return Ok(()); }
//! let workspace = tempfile::tempdir()?;
//! let runner = Runner::default();
//! let mut command = Command::script(Shell::find("sh".as_ref())?, "echo hi > note; cat note", workspace.path());
//! command.confinement = Some(Confinement { writable: vec![workspace.path().into()], ..Confinement::default() });
//!
//! let job = runner.spawn(command)?;
//! assert!(matches!(job.wait(Until::default()), Waited::Exited(exit) if exit.success()));
//! assert_eq!(job.read(10_000).stdout.head, "hi\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every call blocks, and every type is `Send + Sync`. The crate is safe to load into a threaded host with a large
//! heap: it installs no signal handler, and on Linux copies no page tables and has no children that `wait` would see.

mod caches;
mod capabilities;
mod capture;
mod command;
#[cfg(any(windows, test))]
mod command_line;
mod confinement;
mod denial;
mod error;
mod job;
mod output;
mod paths;
mod runner;
#[cfg(any(target_os = "macos", all(unix, test)))]
mod seatbelt;
mod shell;
mod trial;

// The two seams. `platform` starts and supervises processes; `os` holds the sandbox and one kernel's own calls.
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;
#[cfg(unix)]
use unix as platform;
#[cfg(windows)]
use {windows as os, windows as platform};

pub use capabilities::{Capabilities, Gap, Mechanism, Missing};
pub use command::{Command, Environment, Io, OutputCallback, Program};
pub use confinement::{Confinement, Grant};
pub use denial::{Blocked, Denial};
pub use error::Error;
pub use job::{Exit, Job, Process, Until, Waited};
pub use output::{Excerpt, Output, Spill, SpillEnd, Stream};
pub use paths::make_private_folders;
pub use runner::{Runner, RunnerOptions};
pub use shell::{Shell, ShellKind};

use handwright_threads::lock;
