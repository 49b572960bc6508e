//! From a caller's command to a running process.

use std::path::PathBuf;
use std::sync::Arc;

use handwright_exec::{self as exec, Io, Shell, Stream};
use handwright_policy::{Dialect, Grant, Invocation};

use super::jobs::Job;
use super::nested::{self, COMMAND_DIR_VARIABLE};
use super::permission::Permit;
use super::tools_folder::tools_folder;
use super::{Command, Program, Streams};
use crate::{CallId, Error, Event, Result, Session};

/// A command with its folder and shell found.
pub(super) struct Launch<'a> {
    pub command: &'a Command,
    pub cwd: PathBuf,
    program: exec::Program,
    carried: Option<PathBuf>,
}

impl<'a> Launch<'a> {
    pub fn new(session: &Session, command: &'a Command, carried: Option<PathBuf>) -> Result<Launch<'a>> {
        let program = match &command.program {
            Program::Script(text) => exec::Program::Script {
                shell: session.find_shell(command.shell.as_ref())?,
                text: text.clone(),
                login: command.login,
            },
            Program::Argv(words) => exec::Program::Argv(words.iter().map(Into::into).collect()),
        };
        Ok(Launch { command, cwd: session.workdir(command.workdir.as_deref())?, program, carried })
    }

    pub fn invocation(&self) -> Invocation<'_> {
        match (&self.command.program, &self.program) {
            (Program::Argv(words), _) => Invocation::Argv(words),
            (Program::Script(text), exec::Program::Script { shell, .. }) => {
                Invocation::Script(text, Dialect::of_shell(shell.path()).unwrap_or_default())
            }
            (Program::Script(text), _) => Invocation::Script(text, Dialect::default()),
        }
    }

    /// The command as a person would type it.
    pub fn text(&self) -> String {
        match &self.command.program {
            Program::Script(text) => text.clone(),
            Program::Argv(words) => shell_words::join(words),
        }
    }
}

impl Session {
    pub(crate) fn find_shell(&self, chosen: Option<&PathBuf>) -> Result<Shell> {
        Ok(chosen.or(self.options().settings.shell.as_ref()).map_or_else(Shell::detect, |name| Shell::find(name))?)
    }

    pub(super) fn start(&self, call: CallId, launch: &Launch, permit: &Permit) -> Result<Arc<Job>> {
        let (shared, text) = (&self.shared, launch.text());
        shared.jobs.make_room()?;
        let mut confinement = self.confinement(&permit.grants);
        let can_write = confinement.as_ref().is_none_or(|limits| !limits.writable.is_empty());
        // A disk that is too full for the journal must not stop the command that would free it.
        let watch = match can_write {
            true if shared.options.settings.undo.capture => {
                shared.capture.begin(&text).map(Some).map_err(|error| Some(error.to_string()))
            }
            true => Err(None),
            false => Ok(None),
        };
        if let Some(confinement) = &mut confinement {
            confinement.read_only.extend(shared.capture.protected_paths().into_iter().flatten());
        }

        let filtered = shared.options.settings.env.filter(std::env::vars_os());
        let nested = nested::command_dir(self);
        let mut overrides = exec::Environment::from([(COMMAND_DIR_VARIABLE.into(), nested.clone().into())]);
        overrides.extend(shared.options.settings.env.set.iter().map(|(name, value)| (name.into(), value.into())));
        // Commands can write the carried state, so one with more access than theirs must not run it.
        let is_plain = permit.grants.iter().all(|grant| matches!(grant, Grant::Waive(_)));
        overrides.extend(launch.carried.clone().filter(|_| is_plain).map(|file| ("BASH_ENV".into(), file.into())));
        let on_output = self.listener.clone().map(|listener| -> exec::OutputCallback {
            Arc::new(move |stream, text| {
                listener(&Event::Output { call, stderr: stream == Stream::Stderr, text: text.to_owned() })
            })
        });
        let command = exec::Command {
            env: filtered.vars.into_iter().collect(),
            env_overrides: overrides,
            path_prefix: shared.jobs.tools_folder.get_or_init(|| tools_folder(&shared.options)).clone(),
            io: match launch.command.streams {
                Streams::Captured => Io::Capture,
                Streams::Terminal => Io::Terminal,
                Streams::Inherited => Io::PassThrough,
            },
            confinement,
            accept_gaps: permit.has_gaps,
            on_output,
            ..exec::Command::new(launch.program.clone(), &launch.cwd)
        };
        match shared.jobs.runner.spawn(command) {
            Ok(process) => Ok(Job::new(self, process, text, watch, nested, permit.grants.clone(), filtered.withheld)),
            Err(error) => {
                // Or it would pass for a command that was interrupted.
                let _ = watch.ok().flatten().map(|watch| watch.finish());
                Err(error.into())
            }
        }
    }
}

impl From<exec::Error> for Error {
    fn from(error: exec::Error) -> Error {
        let exit_code = match &error {
            exec::Error::Program { source, .. } if source.kind() == std::io::ErrorKind::NotFound => 127,
            exec::Error::Program { .. } => 126,
            _ => super::NOT_ALLOWED,
        };
        Error::Launch { message: error.to_string(), exit_code }
    }
}
