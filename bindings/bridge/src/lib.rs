//! What the Python and Node packages share: a [`handwright::Session`] that speaks JSON.
//!
//! A [`Bridge`] makes [`Call`]s. Each runs on a thread of its own and posts messages: events, questions for a person,
//! and last its result. The host takes them when it likes and runs its own callbacks, so no lock of ours is ever held
//! while the host's code runs, and the host stays free to notice Ctrl-C or to serve its event loop.
//!
//! ```
//! use std::time::Duration;
//!
//! let bridge = handwright_bridge::Bridge::open(r#"{"root": ".", "user_config": false}"#)?;
//! let call = bridge.call("{}")?;
//! call.start(r#"{"type": "invoke", "name": "jobs", "arguments": {}}"#, || {})?;
//! assert!(call.next(Duration::MAX).unwrap().contains("There are no jobs."));
//! # Ok::<(), handwright_bridge::Fault>(())
//! ```

mod call;
mod edits;
mod mailbox;
mod messages;
mod setup;

use std::sync::{Arc, Mutex, Weak};

use handwright::Session;

pub use call::Call;
pub use edits::{Unit, edits};
use handwright_threads::lock;
use mailbox::Mailbox;

/// A mistake of the host program's, which it raises as an exception. What a model gets wrong is in a result instead.
pub type Fault = Box<dyn std::error::Error + Send + Sync>;

/// A session, and the calls that have been made through it.
pub struct Bridge {
    session: Session,
    calls: Mutex<Vec<Weak<Mailbox>>>,
}

impl Bridge {
    /// Opens a session from an object with `root`, and whatever is to differ from the user's settings.
    pub fn open(setup: &str) -> Result<Bridge, Fault> {
        Ok(Bridge { session: Session::new(setup::options(setup)?)?, calls: Mutex::default() })
    }

    /// The workspace's top folder.
    pub fn root(&self) -> String {
        self.session.root().display().to_string()
    }

    /// The definitions of the tools, as an array.
    pub fn tools(&self) -> Result<String, Fault> {
        Ok(serde_json::to_string(&self.session.tools())?)
    }

    /// Prepares a call. `wiring` says whether the host `asks` and `listens`, the `environment`, and what is `approved`.
    pub fn call(&self, wiring: &str) -> Result<Call, Fault> {
        let mailbox = Arc::<Mailbox>::default();
        let mut calls = lock(&self.calls);
        calls.retain(|call| call.strong_count() > 0);
        calls.push(Arc::downgrade(&mailbox));
        Call::new(self.session.clone(), mailbox, serde_json::from_str(wiring)?)
    }

    /// Cancels every call, waits for them to end, and stops every job.
    pub fn close(&self) {
        let calls: Vec<_> = lock(&self.calls).iter().filter_map(Weak::upgrade).collect();
        calls.iter().for_each(|call| call.cancel());
        calls.iter().for_each(|call| call.wait_until_idle());
        self.session.close();
    }
}
