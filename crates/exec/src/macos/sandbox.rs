//! Starting a command under Seatbelt.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Stack;
use crate::caches::Caches;
use crate::capture::LazyFolder;
use crate::command::Invocation;
use crate::confinement::Rules;
use crate::denial::Evidence;
use crate::unix::{Channel, Fault, Step};
use crate::{Capabilities, Error, Gap, Io, Mechanism, seatbelt, trial};

/// Never looked up on `PATH`, where a repository could supply its own.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// What a runner's confined commands have in common.
pub(crate) struct Sandbox {
    capabilities: Capabilities,
    caches: Caches,
    /// In `/tmp`, since the user's own temporary folder has a path so long that it leaves no room for a socket's.
    temporary: LazyFolder,
}

impl Sandbox {
    pub fn new(without: &[Mechanism], caches: Caches) -> Self {
        let mut sandbox =
            Self { capabilities: Capabilities::default(), caches, temporary: LazyFolder::new("/tmp".into()) };
        let mut found = Capabilities::default();
        found.try_out(Mechanism::Seatbelt, without, || trial::quickly(&sandbox));
        sandbox.capabilities = found;
        sandbox
    }

    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    pub fn gaps(&self, _rules: &impl std::ops::Deref<Target = Rules>) -> Vec<Gap> {
        if self.capabilities.has(Mechanism::Seatbelt) { Vec::new() } else { vec![Gap::NoSandbox] }
    }

    /// Puts `sandbox-exec` before the command, and adds to its environment.
    pub fn prepare(&self, rules: Rules, cwd: &Path, call: &mut Invocation, io: Io) -> Result<Jail, Error> {
        // `sandbox-exec` would report a missing program as a failure of its own.
        call.find_program(cwd)?;
        let temporary = self.temporary.path()?;
        call.env.insert("TMPDIR".into(), temporary.clone().into());
        // zsh keeps here-documents in /tmp, whatever TMPDIR says.
        call.env.insert("TMPPREFIX".into(), temporary.join("zsh").into());
        let own: Vec<_> = self.caches.redirect(&mut call.env, &rules, &[]).into_iter().chain([temporary]).collect();
        let options = seatbelt::options(&rules, &own);
        call.argv.splice(..0, [SANDBOX_EXEC.into()].into_iter().chain(options).chain(["--".into()]));
        Ok(Jail(Evidence { has_no_sockets: !rules.network, ..Evidence::new(Arc::new(rules), io) }))
    }
}

/// One command's confinement. `sandbox-exec` applies all of it, so the supervisor's stages have nothing to do.
pub(crate) struct Jail(Evidence);

impl Jail {
    pub fn evidence(&self) -> Evidence {
        self.0.clone()
    }

    pub fn terminals(&self) -> Option<PathBuf> {
        None
    }

    pub fn extra_helpers(&self) -> usize {
        0
    }

    pub fn watch(&self, _listener: OwnedFd, _top: i32) -> io::Result<()> {
        Ok(())
    }

    pub fn describe(&self, _step: Step) -> String {
        "start".into()
    }

    pub fn enter(&self, stack: Stack<'_>, supervise: impl FnOnce(Stack<'_>)) -> Result<(), Fault> {
        supervise(stack);
        Ok(())
    }

    pub fn furnish(&self) -> Result<(), Fault> {
        Ok(())
    }

    pub fn lock(&self, _channel: &Channel) -> Result<(), Fault> {
        Ok(())
    }
}
