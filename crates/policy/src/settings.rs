//! What the user configures, and how `config.toml` spells it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::{CREDENTIAL_STORES, EnvPolicy, Limit, Rule};

/// Everything a user can configure. The default is safe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What may be written without asking.
    #[serde(alias = "sandbox_mode")]
    pub sandbox: SandboxMode,
    /// When a person is asked.
    #[serde(alias = "approval_policy")]
    pub ask: ApprovalPolicy,
    /// Writable beside the workspace and the temporary directory. Naming a protected path lifts its protection.
    pub writable_roots: Vec<PathBuf>,
    /// Whether commands may use the network.
    pub network: bool,
    /// Whether every command holds [`Grant::Git`](crate::Grant::Git).
    pub git: bool,
    /// Unreadable beside the credential stores. A relative path starts at the workspace root.
    pub hidden: Vec<PathBuf>,
    /// Credential stores that stay readable.
    pub readable: Vec<PathBuf>,
    /// Limits that commands may run without where the sandbox cannot enforce them.
    pub waive: Vec<Limit>,
    /// The shell for scripts, in place of the user's own.
    pub shell: Option<PathBuf>,
    /// Whether a call may ask for a login shell.
    #[serde(alias = "allow_login_shell")]
    pub allow_login: bool,
    /// Refuse a patch that needs any repair.
    pub strict: bool,
    /// Which environment variables commands get.
    #[serde(alias = "shell_environment_policy")]
    pub env: EnvPolicy,
    /// Rules about commands.
    pub rules: Vec<Rule>,
    /// How much history is kept.
    pub journal: JournalSettings,
    /// How the changes that commands make are saved for undo.
    pub undo: UndoSettings,
    /// Other machines, by name.
    pub environments: BTreeMap<String, Environment>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sandbox: SandboxMode::default(),
            ask: ApprovalPolicy::default(),
            writable_roots: Vec::new(),
            network: false,
            git: false,
            hidden: Vec::new(),
            readable: Vec::new(),
            waive: Vec::new(),
            shell: None,
            allow_login: true,
            strict: false,
            env: EnvPolicy::default(),
            rules: Vec::new(),
            journal: JournalSettings::default(),
            undo: UndoSettings::default(),
            environments: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// Reads the text of a `config.toml`.
    pub fn from_toml(text: &str) -> Result<Self, SettingsError> {
        let settings: Self = toml::from_str(text).map_err(|error| SettingsError {
            line: error.span().map(|span| line_at(text, span.start)),
            message: error.message().to_owned(),
        })?;
        settings.check()?;
        Ok(settings)
    }

    /// Refuses values that are well typed but would not do what they seem to.
    pub fn check(&self) -> Result<(), SettingsError> {
        let lists = [("writable_roots", &self.writable_roots), ("readable", &self.readable), ("hidden", &self.hidden)];
        for (key, paths) in lists {
            for path in paths {
                if let Some(fault) = path_fault(key, path) {
                    return Err(SettingsError::new(format!("`{key}`: {path:?} {fault}")));
                }
            }
        }
        if let Some((name, _)) = self.environments.iter().find(|(_, environment)| environment.command.is_empty()) {
            return Err(SettingsError::new(format!("`command` of environment {name:?} is empty")));
        }
        self.env.check()?;
        self.rules.iter().try_for_each(Rule::check)
    }
}

fn path_fault(key: &str, path: &Path) -> Option<&'static str> {
    let text = path.to_string_lossy();
    let inside_store = |path: &Path| {
        let mut folders = path.ancestors().skip(1);
        folders.any(|folder| CREDENTIAL_STORES.iter().any(|store| folder.ends_with(store)))
    };
    if text.is_empty() {
        Some("is empty")
    } else if text.contains('*') || text.starts_with('$') {
        Some("is not expanded: name each file or folder, without wildcards or variables")
    } else if key != "hidden" && !path.has_root() && !path.starts_with("~") {
        // A link in the workspace could otherwise choose what a relative path means.
        Some("must be absolute, or start with `~/`")
    } else if key == "readable" && inside_store(path) {
        Some("is only part of a credential store: name the whole store")
    } else {
        None
    }
}

/// The number of the line that holds byte `offset`.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// A fault in `config.toml`, a rules file or the value of an option.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct SettingsError {
    /// Where, counting from 1, if the fault has one place.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}

impl SettingsError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { line: None, message: message.into() }
    }
}

/// Reads an enum's variant by the name that serde gives it.
pub(crate) fn from_name<'a, T: Deserialize<'a>>(name: &'a str) -> Result<T, SettingsError> {
    T::deserialize(name.into_deserializer())
        .map_err(|error: serde::de::value::Error| SettingsError::new(error.to_string()))
}

/// What may be written without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    /// Nothing.
    ReadOnly,
    /// The writable roots, apart from protected paths.
    #[default]
    WorkspaceWrite,
    /// Anything: there is no sandbox.
    DangerFullAccess,
    /// Anything, because something else confines handwright.
    External,
}

impl FromStr for SandboxMode {
    type Err = SettingsError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        from_name(name)
    }
}

impl fmt::Display for SandboxMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// When a person is asked. What may not be asked is refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum ApprovalPolicy {
    /// Never.
    Never,
    /// When a call needs more than the sandbox gives, or a rule says so.
    #[default]
    #[serde(alias = "on-failure")]
    OnRequest,
    /// For every patch, and every command that no rule allows.
    Untrusted,
    /// As on request, with a switch for each kind of question.
    Granular {
        /// Ask for access beyond the sandbox.
        sandbox_approval: bool,
        /// Ask when a rule says so.
        rules: bool,
    },
}

impl FromStr for ApprovalPolicy {
    type Err = SettingsError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        from_name(name).map_err(|_| {
            SettingsError::new("expected `never`, `on-request` or `untrusted` (`granular` is set in config.toml)")
        })
    }
}

impl fmt::Display for ApprovalPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Granular { .. } => f.write_str("granular"),
            _ => self.serialize(f),
        }
    }
}

/// Bounds on the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JournalSettings {
    /// Older entries are pruned.
    pub max_age_days: u32,
    /// The oldest entries are pruned to stay under this.
    pub max_size_mb: u32,
}

impl Default for JournalSettings {
    fn default() -> Self {
        Self { max_age_days: 30, max_size_mb: 1024 }
    }
}

/// How the changes that commands make are saved for undo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UndoSettings {
    /// Whether they are saved at all. Patches always are.
    pub capture: bool,
    /// Larger files are not saved.
    pub max_file_size_mb: u32,
    /// The most files that are watched in one workspace.
    pub max_files: u32,
}

impl Default for UndoSettings {
    fn default() -> Self {
        Self { capture: true, max_file_size_mb: 32, max_files: 300_000 }
    }
}

/// Another machine or container.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Environment {
    /// A program and its arguments, whose standard input and output reach handwright there.
    pub command: Vec<String>,
}
