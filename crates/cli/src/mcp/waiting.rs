//! Calls that are set aside until the client comes back with an answer.
//!
//! The `requestState` is only a random key to this table, so there is nothing in it to tamper with.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use handwright_threads::lock;
use tokio::task::AbortHandle;

pub struct Waiting<T> {
    patience: Duration,
    /// Each with the task that drops it when its time is up.
    held: Arc<Mutex<HashMap<String, (T, AbortHandle)>>>,
}

impl<T: Send + 'static> Waiting<T> {
    pub fn new(patience: Duration) -> Self {
        Waiting { patience, held: Arc::default() }
    }

    /// Gives the key, which is good once.
    pub fn put(&self, value: T) -> String {
        let key = uuid::Uuid::new_v4().simple().to_string();
        let (held, expired, time_up) = (self.held.clone(), key.clone(), tokio::time::sleep(self.patience));
        let expiry = tokio::spawn(async move {
            time_up.await;
            lock(&held).remove(&expired);
        });
        lock(&self.held).insert(key.clone(), (value, expiry.abort_handle()));
        key
    }

    pub fn take(&self, key: &str) -> Option<T> {
        let (value, expiry) = lock(&self.held).remove(key)?;
        expiry.abort();
        Some(value)
    }

    pub fn clear(&self) {
        lock(&self.held).clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn what_nobody_comes_for_is_dropped_and_its_key_is_void() {
        let waiting = Waiting::new(Duration::from_millis(10));
        let (value, dropped) = tokio::sync::oneshot::channel::<()>();
        let key = waiting.put(value);
        assert!(dropped.await.is_err());
        assert!(waiting.take(&key).is_none());
    }
}
