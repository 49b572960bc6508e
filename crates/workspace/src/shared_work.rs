//! When a job is large enough to share with a second thread.

pub(crate) use handwright_threads::map;

/// With fewer files than this, a second thread costs more than it saves.
pub(crate) const MANY_FILES: usize = 48;
/// The same for bytes.
pub(crate) const MANY_BYTES: usize = 2 << 20;
