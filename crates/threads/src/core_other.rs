//! Elsewhere than on Linux, where a thread runs is left to the system.

pub struct Core;

impl Core {
    pub fn current() -> Core {
        Core
    }

    pub fn others(&self) -> usize {
        std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1)
    }

    pub fn leave(&self) {}

    pub fn let_helper_leave(&self) {}
}
