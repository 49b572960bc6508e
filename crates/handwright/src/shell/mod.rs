//! The shell tool: intercept, decide, perhaps ask, run in the sandbox, record what changed.

mod health;
mod jobs;
mod launch;
mod nested;
mod permission;
mod report;
mod rerun;
mod tools_folder;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use handwright_exec::{Until, Waited};
use handwright_policy::{Grant, Interception, intercept};
use serde::{Deserialize, Serialize};

pub use health::{Check, Health};
pub(crate) use jobs::Jobs;
pub use jobs::{Input, JobId, JobInfo};
use launch::Launch;
pub use nested::COMMAND_DIR_VARIABLE;
pub(crate) use report::append;
pub use report::{Denial, Process, Ran};

use crate::remote::Request;
use crate::{CallId, Delta, Error, Event, PatchOptions, Result, Session, Status, Subject};

/// How much output a result holds unless the caller says otherwise: Codex's 10,000 tokens.
pub const DEFAULT_OUTPUT_BYTES: usize = 40_000;
/// The exit code that stands for a command that was not allowed, or could not be set up.
pub const NOT_ALLOWED: i32 = 125;
/// A command may meet one denial after another, but not for ever.
const MOST_RERUNS: usize = 4;

/// What to run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    /// Text for a shell.
    Script(String),
    /// A program and its arguments, with no shell.
    Argv(Vec<String>),
}

/// How long a call waits for its command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Patience {
    /// Until it exits.
    Unlimited,
    /// This long, and then it is stopped.
    Timeout(Duration),
    /// This long, and then it runs on as a job.
    Yield(Duration),
}

/// How a command's standard streams are connected.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Streams {
    /// Output is captured, and input is empty.
    #[default]
    Captured,
    /// To a terminal of its own, which [`Session::write_stdin`] types on.
    Terminal,
    /// To this process's own.
    Inherited,
}

/// A command for [`Session::run`]. Start from [`Command::script`] or [`Command::argv`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// What to run.
    pub program: Program,
    /// Where, if not in the session's folder.
    pub workdir: Option<PathBuf>,
    /// The shell for a script, if not the user's.
    pub shell: Option<PathBuf>,
    /// Whether the shell reads the user's profile.
    pub login: bool,
    /// By default, a timeout of 10 seconds.
    pub patience: Patience,
    /// How its streams are connected.
    pub streams: Streams,
    /// Access beyond the sandbox that it asks for.
    pub wants: Vec<Grant>,
    /// Why, for the person who is asked.
    pub justification: Option<String>,
    /// The leading words of a rule to offer for "always".
    pub prefix_rule: Vec<String>,
    /// Past this, the middle of the output is left out.
    pub max_output_bytes: usize,
    /// Stop waiting once the output holds this text. It counts only with [`Patience::Yield`].
    pub until: Option<String>,
}

impl Command {
    /// A script, with the defaults.
    pub fn script(text: impl Into<String>) -> Command {
        Command::new(Program::Script(text.into()))
    }

    /// A program and its arguments, with the defaults.
    pub fn argv(words: impl IntoIterator<Item: Into<String>>) -> Command {
        Command::new(Program::Argv(words.into_iter().map(Into::into).collect()))
    }

    fn new(program: Program) -> Command {
        Command {
            program,
            workdir: None,
            shell: None,
            login: false,
            patience: Patience::Timeout(Duration::from_secs(10)),
            streams: Streams::default(),
            wants: Vec::new(),
            justification: None,
            prefix_rule: Vec::new(),
            max_output_bytes: DEFAULT_OUTPUT_BYTES,
            until: None,
        }
    }
}

impl Session {
    /// Runs a script with the defaults.
    pub fn shell(&self, script: impl Into<String>) -> Result<Ran> {
        self.run(&Command::script(script))
    }

    /// Runs a command. One that runs and fails is not an error: see [`Ran::exit_code`].
    pub fn run(&self, command: &Command) -> Result<Ran> {
        if let Some(far) = &self.far {
            let ran: Ran = far.call(self, Request::Run(command.clone()))?;
            self.shared.jobs.note_far(ran.job, far);
            return Ok(ran);
        }
        self.run_here(command, None)
    }

    /// `carried` is the file in which a bash script finds the state that the last one left.
    pub(crate) fn run_here(&self, command: &Command, carried: Option<PathBuf>) -> Result<Ran> {
        let (call, launch) = (self.next_call(), Launch::new(self, command, carried)?);
        match intercept(launch.invocation()) {
            Interception::Patch { body, dir } => {
                return self.intercepted(call, &body, launch.cwd.join(dir.unwrap_or_default()));
            }
            Interception::Incorrect(error) => return Ok(Ran::of_patch(Err(Error::invalid(error)), Duration::ZERO)),
            Interception::Unparsable | Interception::Command => {}
        }
        self.emit(|| Event::Begin { call, subject: launch.subject() });
        let outcome = self.attempts(call, &launch);
        self.emit(|| match &outcome {
            Ok(ran) if ran.exit_code.unwrap_or(0) == 0 => {
                Event::End { call, status: Status::Completed, delta: ran.delta.clone() }
            }
            Ok(ran) => Event::End { call, status: Status::Failed, delta: ran.delta.clone() },
            Err(error) => Event::End { call, status: Status::of(error), delta: Delta::default() },
        });
        outcome
    }

    fn attempts(&self, call: CallId, launch: &Launch) -> Result<Ran> {
        let mut permit = self.permit(call, launch)?;
        self.proceed()?;
        let mut is_rerun = self.take_back_denied(launch)?;
        for reruns in 0.. {
            self.proceed()?;
            let mut ran = self.attempt(call, launch, &permit)?;
            ran.remarks.extend(
                is_rerun.then(|| "A first attempt, which the sandbox had blocked, was undone before this one.".into()),
            );
            match (reruns < MOST_RERUNS).then(|| self.widen(call, launch, &permit, &mut ran)).flatten() {
                Some(wider) => (permit, is_rerun) = (wider, true),
                None => return Ok(ran),
            }
        }
        unreachable!("the last attempt returns")
    }

    fn attempt(&self, call: CallId, launch: &Launch, permit: &permission::Permit) -> Result<Ran> {
        let (command, started) = (launch.command, Instant::now());
        let job = self.start(call, launch, permit)?;
        let (timeout, text) = match command.patience {
            Patience::Unlimited => (None, None),
            Patience::Timeout(limit) => (Some(limit), None),
            Patience::Yield(limit) => (Some(limit), command.until.as_deref()),
        };
        let waited = job.process.wait(Until { timeout, cancelled: Some(&self.cancel.0), text });
        let timed_out = waited == Waited::TimedOut && matches!(command.patience, Patience::Timeout(_));
        if timed_out || waited == Waited::Cancelled {
            job.process.stop();
        }
        let mut ran = self.collect(&job, command.max_output_bytes, started);
        if let Some(limit) = timeout.filter(|_| timed_out) {
            ran.time_out(limit);
        }
        ran.cancelled = waited == Waited::Cancelled;
        ran.remarks.extend(job.recoveries.iter().cloned());
        Ok(ran)
    }

    /// A script that only hands a patch to `apply_patch` needs no shell.
    fn intercepted(&self, call: CallId, body: &str, workdir: PathBuf) -> Result<Ran> {
        let started = Instant::now();
        let applied = self.parse(body).and_then(|patch| {
            if patch.environment.as_ref().is_some_and(|name| *name != self.shared.options.name) {
                return Err(crate::remote::mismatch());
            }
            self.apply_as(call, &patch, &PatchOptions { workdir: Some(workdir), ..PatchOptions::default() })
        });
        match applied {
            Err(error @ (Error::Rejected { .. } | Error::Declined { .. } | Error::Cancelled)) => Err(error),
            applied => Ok(Ran::of_patch(applied, started.elapsed())),
        }
    }
}

impl Launch<'_> {
    fn subject(&self) -> Subject {
        Subject::Command { command: self.text(), workdir: self.cwd.clone() }
    }
}
