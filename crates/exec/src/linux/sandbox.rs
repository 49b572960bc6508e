//! Finding out which mechanisms work here, and what they leave open.

use std::fs;
use std::io;
use std::ops::Deref;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use ::landlock::{RulesetAttr, RulesetCreatedAttr};
use rustix::process::{PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};
use rustix::thread::set_no_new_privs;

use super::monitor::{Registry, is_refused_by_outer_monitor, try_reading_memory};
use super::namespaces::Namespaces;
use super::{Jail, landlock, seccomp, sys};
use crate::caches::{Caches, REDIRECTED};
use crate::command::Invocation;
use crate::confinement::{Access, Rules};
use crate::trial::{self, Trial};
use crate::unix::{spawn_thread, user_can_write};
use crate::{Capabilities, Error, Gap, Io, Mechanism};

/// What a runner's confined commands have in common.
pub(crate) struct Sandbox {
    capabilities: Capabilities,
    /// 0 if Landlock is not used.
    landlock_version: u32,
    pub(super) namespaces: Option<Arc<Namespaces>>,
    pub(super) caches: Caches,
    pub(super) registry: Arc<Registry>,
}

impl Sandbox {
    pub fn new(without: &[Mechanism], caches: Caches) -> Self {
        let mut found = Capabilities::default();
        let namespaces = found.try_out(Mechanism::Namespaces, without, || Namespaces::new(&caches)).map(Arc::new);
        let landlock_version = found.try_out(Mechanism::Landlock, without, usable_landlock).unwrap_or(0);
        found.try_out(Mechanism::Seccomp, without, || try_filter(false));
        let has_monitor =
            found.try_out(Mechanism::FileMonitor, without, || try_monitor(namespaces.is_some())).is_some();
        found.try_out(Mechanism::SocketMonitor, without, || {
            let own = pidfd_open(getpid(), PidfdFlags::empty()).ok().filter(|_| has_monitor);
            let own = own.ok_or_else(|| io::Error::other("it needs the file monitor"))?;
            let copy = pidfd_getfd(&own, std::os::fd::AsRawFd::as_raw_fd(&own.as_fd()), PidfdGetfdFlags::empty());
            copy.map_err(|errno| io::Error::other(format!("pidfd_getfd: {errno}")))
        });
        let mut sandbox =
            Self { capabilities: found.clone(), landlock_version, namespaces, caches, registry: Arc::default() };
        // Landlock has had its trial. Without it all rests on the mounts, and only a whole command can try those.
        if landlock_version == 0 && found.has(Mechanism::Namespaces) && found.has(Mechanism::Seccomp) {
            found.try_out(Mechanism::Namespaces, without, || trial::quickly(&sandbox));
            sandbox.capabilities = found;
        }
        sandbox
    }

    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    pub(super) fn landlock_guards_sockets(&self) -> bool {
        self.landlock_version >= landlock::SOCKETS_VERSION
    }

    /// With every mechanism there are none, and the rules need not be worked out.
    pub fn gaps(&self, rules: &impl Deref<Target = Rules>) -> Vec<Gap> {
        let has = |mechanism| self.capabilities.has(mechanism);
        let has_mounts = has(Mechanism::Namespaces);
        if !has(Mechanism::Seccomp) || !(has_mounts || has(Mechanism::Landlock)) {
            return vec![Gap::NoSandbox];
        }
        let mut gaps = Vec::new();
        if !has_mounts {
            let exposed = rules
                .unreadable
                .iter()
                .filter(|path| !landlock_can_hide(rules, path, has(Mechanism::FileMonitor)) && path.exists());
            gaps.extend(exposed.cloned().map(Gap::Readable));
        }
        if has(Mechanism::FileMonitor) {
            return gaps;
        }
        // What an outer sandbox already keeps read-only is no gap.
        let open = rules.carve_outs().filter(|path| user_can_write(path) && !(has_mounts && path.exists()));
        gaps.extend(open.filter(|path| !is_refused_by_outer_monitor(path)).map(|path| Gap::Writable(path.into())));
        let guarded = rules.entries.iter().filter(|(root, access)| **access == Access::Writable && root.is_dir());
        let mut named = guarded.flat_map(|(root, _)| rules.protected_names.iter().map(|name| root.join(name)));
        if named.any(|path| !is_refused_by_outer_monitor(&path)) {
            gaps.push(Gap::ProtectedNames);
        }
        if !has_mounts && !is_rest_mounted_read_only(rules) {
            gaps.push(Gap::Metadata);
        }
        if !has_mounts && self.landlock_version < landlock::SCOPES_VERSION {
            gaps.push(Gap::Signals);
        }
        gaps
    }

    /// Plans the confinement of one command, and adds to its environment.
    pub fn prepare(&self, rules: Rules, cwd: &Path, invocation: &mut Invocation, io: Io) -> Result<Jail, Error> {
        Jail::plan(self, rules, cwd, invocation, io)
    }
}

/// Landlock hides a path by allowing its present neighbours, so new files beside it are unreadable too. The monitor
/// can open those for a command, but not execute them: enough for a scratch folder, not for a workspace.
pub(super) fn landlock_can_hide(rules: &Rules, path: &Path, has_monitor: bool) -> bool {
    let mut above = rules.roots().filter(|root| path.starts_with(root));
    above.all(|root| has_monitor && rules.entries.get(root) == Some(&Access::Scratch))
}

/// Whether an outer sandbox has left no real file system writable outside the roots.
fn is_rest_mounted_read_only(rules: &Rules) -> bool {
    let is_closed = |line: &str| {
        let fields: Vec<_> = line.split(' ').collect();
        let [source, place, kind, options, ..] = fields[..] else { return false };
        let place = &place.replace(r"\040", " ");
        let is_covered =
            || rustix::fs::statvfs(place).is_ok_and(|top| top.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY));
        let is_private = source == "handwright" || kind == "devpts" || Path::new(place).ends_with(REDIRECTED);
        options.starts_with("ro") || is_private || rules.is_in_root(place.as_ref()) || is_covered()
    };
    fs::read_to_string("/proc/self/mounts").is_ok_and(|mounts| mounts.lines().all(is_closed))
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Jobs' threads may hold the namespaces a moment longer.
        self.namespaces.iter().for_each(|shared| shared.end());
    }
}

fn usable_landlock() -> io::Result<u32> {
    match sys::landlock_version()? {
        version if version < landlock::LEAST_VERSION => Err(io::Error::other(format!("version {version} is too old"))),
        version => try_landlock().map(|()| version),
    }
}

/// Landlock binds only the thread that enters it, so a thread that then ends can try it, at little cost.
fn try_landlock() -> io::Result<()> {
    // Memory is quick, and has room when the disk is full.
    let trial = Trial::new_in("/dev/shm".as_ref()).or_else(|_| Trial::new_in(&std::env::temp_dir()))?;
    let (inside, writes) = (trial.inside(), [trial.refused(), trial.allowed()]);
    let attempt = move || {
        let making = ::landlock::AccessFs::MakeReg;
        let rule = ::landlock::PathBeneath::new(fs::File::open(inside)?, making);
        let ruleset = ::landlock::Ruleset::default().handle_access(making).and_then(::landlock::Ruleset::create);
        ruleset.and_then(|ruleset| ruleset.add_rule(rule)?.restrict_self()).map_err(io::Error::other)?;
        writes.iter().for_each(|path| drop(fs::File::create_new(path)));
        io::Result::Ok(())
    };
    spawn_thread("handwright-probe", attempt)?.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into()))?;
    trial.verdict()
}

/// A filter binds only the thread that loads it, so a thread that then ends can try one.
fn try_filter(listen: bool) -> io::Result<()> {
    seccompiler::TargetArch::try_from(std::env::consts::ARCH).map_err(io::Error::other)?;
    // With no outer filter, nothing can stand in the way.
    if rustix::thread::secure_computing_mode() == Ok(rustix::thread::SecureComputingMode::Disabled) {
        return Ok(());
    }
    let load = move || set_no_new_privs(true).and_then(|()| sys::enter_seccomp(&seccomp::harmless(), listen));
    match spawn_thread("handwright-probe", load)?.join() {
        Ok(Err(rustix::io::Errno::BUSY)) => Err(io::Error::other("an outer sandbox already monitors this process")),
        Ok(loaded) => Ok(loaded.map(drop)?),
        Err(_) => Err(io::ErrorKind::Other.into()),
    }
}

/// The monitor reads commands' memory, which a container or Yama may forbid. The owner of a user namespace has more leave there.
fn try_monitor(has_namespaces: bool) -> io::Result<()> {
    try_reading_memory().map_err(|errno| io::Error::other(format!("process_vm_readv: {errno}")))?;
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    match scope.trim() {
        "2" if has_namespaces => try_filter(true),
        "2" | "3" => Err(io::Error::other("Yama forbids reading a child's memory")),
        _ => try_filter(true),
    }
}
