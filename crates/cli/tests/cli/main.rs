//! The two programs, run as users run them.

mod apply;
mod drop_in;
#[cfg(target_os = "linux")]
mod faults;
mod history;
#[cfg(target_os = "linux")]
mod mounts;
mod project;
mod reference;
#[cfg(unix)]
mod remote;
#[cfg(unix)]
mod run;
#[cfg(unix)]
mod terminal;
mod wide;
