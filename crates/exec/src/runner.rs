//! The owner of a session's jobs and of what they share.

use std::cell::LazyCell;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::caches::Caches;
use crate::capture::{LazyFolder, Spool};
use crate::confinement::Rules;
use crate::os::Sandbox;
use crate::{Capabilities, Command, Confinement, Error, Gap, Io, Job, Mechanism, Shell, job, lock, trial};

/// How a [`Runner`] is set up.
#[derive(Clone, Debug)]
pub struct RunnerOptions {
    /// Where confined commands' writes to build caches are kept, apart from the user's real caches. Give each
    /// workspace its own folder, not inside an unreadable one; it is made when needed, and can be deleted between
    /// runs. With `None` they last only as long as the runner.
    pub cache_dir: Option<PathBuf>,
    /// The home folder, whose caches those are. By default, this process's.
    pub home: Option<PathBuf>,
    /// The most that one job's spill file holds. By default, 64 MiB.
    pub spill_limit: u64,
    /// Mechanisms to do without, as if the machine lacked them.
    pub without: Vec<Mechanism>,
}

impl Default for RunnerOptions {
    fn default() -> Self {
        Self { cache_dir: None, home: std::env::home_dir(), spill_limit: 64 << 20, without: Vec::new() }
    }
}

/// Starts commands and owns them: dropping it ends every process, and so does the death of this program.
///
/// Making one costs nothing. The sandbox is probed and set up once, when it is first needed.
pub struct Runner {
    options: RunnerOptions,
    sandbox: OnceLock<Sandbox>,
    files: Arc<LazyFolder>,
    jobs: Mutex<Vec<Job>>,
    last_id: AtomicU64,
    owner: u32,
}

impl Default for Runner {
    fn default() -> Self {
        Self::new(RunnerOptions::default())
    }
}

impl Runner {
    /// A runner with no jobs.
    pub fn new(options: RunnerOptions) -> Self {
        let files = Arc::new(LazyFolder::new(std::env::temp_dir()));
        Self {
            options,
            sandbox: OnceLock::new(),
            files,
            jobs: Mutex::default(),
            last_id: AtomicU64::new(0),
            owner: std::process::id(),
        }
    }

    /// Which of the sandbox's mechanisms work on this machine.
    pub fn capabilities(&self) -> &Capabilities {
        self.sandbox().capabilities()
    }

    /// The parts of `confinement` that this machine cannot enforce. Usually none.
    pub fn gaps(&self, confinement: &Confinement) -> Vec<Gap> {
        self.sandbox().gaps(&LazyCell::new(|| self.rules(confinement)))
    }

    /// Runs a confined shell in a scratch folder, and says whether one write was allowed and another refused.
    ///
    /// This is for a health report, and uses the user's own shell. A quicker trial comes before any confined command.
    pub fn self_test(&self) -> Result<bool, Error> {
        if self.gaps(&Confinement::default()).contains(&Gap::NoSandbox) {
            return Ok(false);
        }
        Ok(trial::in_shell(self.sandbox(), Shell::detect()?)?.is_ok())
    }

    /// Starts `command`, and returns once its program is executing.
    pub fn spawn(&self, command: Command) -> Result<Job, Error> {
        let mut limits = None;
        if let Some(confinement) = &command.confinement {
            let rules = self.rules(confinement);
            let gaps = self.sandbox().gaps(&&rules);
            if !gaps.is_empty() && !command.accept_gaps {
                return Err(Error::Unenforced(gaps));
            }
            limits = (!gaps.contains(&Gap::NoSandbox)).then(|| (self.sandbox(), rules));
        }

        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let spool =
            (command.io != Io::PassThrough).then(|| Spool::new(self.files.clone(), id, self.options.spill_limit));
        let job = Job::start(id, command, limits, spool)?;
        let mut jobs = lock(&self.jobs);
        jobs.retain(Job::is_running);
        jobs.push(job.clone());
        Ok(job)
    }

    /// The jobs in which something still runs, oldest first.
    pub fn jobs(&self) -> Vec<Job> {
        lock(&self.jobs).iter().filter(|job| job.is_running()).cloned().collect()
    }

    /// Stops every job, as [`Job::stop`] does.
    pub fn stop_all(&self) {
        job::stop_all(&self.jobs());
    }

    fn rules(&self, confinement: &Confinement) -> Rules {
        // A command that could rearrange the cache folder could turn later commands' writes elsewhere.
        let mut confinement = confinement.clone();
        confinement.read_only.extend(self.options.cache_dir.clone());
        Rules::new(&confinement)
    }

    fn sandbox(&self) -> &Sandbox {
        self.sandbox.get_or_init(|| Sandbox::new(&self.options.without, Caches::new(&self.options, self.files.clone())))
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        if self.owner != std::process::id() {
            // This is a copy in a fork of the host, as Python makes them. The jobs and files are the parent's.
            return std::mem::forget((self.sandbox.take(), self.files.clone()));
        }
        self.stop_all();
        self.sandbox.take();
        self.files.remove();
    }
}
