//! `apply_patch`: Codex's arguments, words and statuses.

use std::ffi::OsString;
use std::io;

use handwright::{ApprovalPolicy, COMMAND_DIR_VARIABLE, Options, PatchOptions, SandboxMode, Session};

use crate::setup;
use crate::terminal::{Stream, say};

const USAGE: &str = "Usage: apply_patch 'PATCH'\n       echo 'PATCH' | apply_patch";

/// Runs `apply_patch` with this process's arguments, and gives its status. It never asks: whoever is at its terminal
/// may be the model.
pub fn main() -> u8 {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if setup::pruned(&arguments) {
        return 0;
    }
    match run(arguments) {
        Ok(summary) => {
            say(Stream::Out, &summary);
            0
        }
        Err((status, message)) => {
            say(Stream::Err, &message);
            status
        }
    }
}

fn run(mut arguments: Vec<OsString>) -> Result<String, (u8, String)> {
    let text = match arguments.pop() {
        Some(_) if !arguments.is_empty() => return Err((2, "Error: apply_patch accepts exactly one argument.".into())),
        Some(argument) => argument.into_encoded_bytes(),
        None => match setup::read_patch(io::stdin().lock()) {
            Ok(text) if text.is_empty() => return Err((2, USAGE.into())),
            Ok(text) => text,
            Err(error) => return Err((1, format!("Error: Failed to read PATCH from stdin.\n{error}"))),
        },
    };
    let refused = |error: handwright::Error| (1, error.to_string());
    let session = options().and_then(Session::new).map_err(refused)?;
    let mut patch = session.parse(text).map_err(refused)?;
    if patch.operations.is_empty() {
        return Err((1, "No files were modified.".into()));
    }
    // With none of our own, the name is the calling agent's, which has already brought the patch to the right machine.
    if session.options().settings.environments.is_empty() {
        patch.environment = None;
    }
    session.apply(&patch, &PatchOptions::default()).map(|applied| applied.to_string()).map_err(refused)
}

fn options() -> handwright::Result<Options> {
    let mut options = setup::options(".".into())?;
    // Inside one of our own commands, which has been judged, is confined, and has its changes recorded.
    if let Some(folder) = std::env::var_os(COMMAND_DIR_VARIABLE) {
        (options.state_dir, options.temp_dir) = (None, folder.into());
        (options.settings.sandbox, options.settings.ask) = (SandboxMode::External, ApprovalPolicy::Never);
    }
    Ok(options)
}
