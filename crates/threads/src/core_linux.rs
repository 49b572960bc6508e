//! Getting a new thread off its parent's core.
//!
//! In a virtual machine Linux takes a sleeping core for a busy one, and often queues a new thread behind its parent until
//! the next tick. By then a short job is over.

use rustix::thread::{
    CpuSet, SecureComputingMode, sched_getaffinity, sched_getcpu, sched_setaffinity, secure_computing_mode,
};

/// The core that a thread was on.
pub struct Core {
    number: usize,
    allowed: CpuSet,
}

impl Core {
    pub fn current() -> Core {
        Core { number: sched_getcpu(), allowed: sched_getaffinity(None).unwrap_or_default() }
    }

    /// How many others the thread may use.
    pub fn others(&self) -> usize {
        (self.allowed.count() as usize).saturating_sub(1)
    }

    /// Moves the calling thread if it is on this core. It stays free to come back.
    pub fn leave(&self) {
        // A filter may kill for this call, as that of a hardened systemd service does.
        if sched_getcpu() == self.number && secure_computing_mode() == Ok(SecureComputingMode::Disabled) {
            let mut others = self.allowed;
            others.unset(self.number);
            let _ = sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &self.allowed));
        }
    }

    pub fn let_helper_leave(&self) {
        std::thread::yield_now();
    }
}
