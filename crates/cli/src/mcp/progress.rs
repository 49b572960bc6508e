//! Progress notifications: a command's output as it comes, and a sign of life while there is none.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use handwright_threads::lock;
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::time::{Instant, sleep};

use super::question::visible;

const INTERVAL: Duration = Duration::from_millis(200);
/// Some clients give up on a request that reports nothing.
const HEARTBEAT: Duration = Duration::from_secs(5);
const MOST_BYTES: usize = 4096;

/// The end of what a command has written since the last look.
#[derive(Default)]
pub struct Output(Mutex<String>);

impl Output {
    pub fn push(&self, text: &str) {
        let mut held = lock(&self.0);
        held.push_str(text);
        if held.len() > MOST_BYTES {
            let cut = held.ceil_char_boundary(held.len() - MOST_BYTES + '…'.len_utf8());
            held.replace_range(..cut, "…");
        }
    }

    pub fn take(&self) -> String {
        std::mem::take(&mut lock(&self.0))
    }
}

/// The progress of one request.
pub struct Progress<'a> {
    context: &'a RequestContext<RoleServer>,
    output: Option<Arc<Output>>,
    sent: u32,
    last: Instant,
}

impl<'a> Progress<'a> {
    pub fn new(context: &'a RequestContext<RoleServer>, output: Option<Arc<Output>>) -> Self {
        Progress { context, output, sent: 0, last: Instant::now() }
    }

    /// Reports until `work` is done. None if the request is cancelled first.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::pin!(work);
        loop {
            tokio::select! {
                biased;
                () = self.context.ct.cancelled() => return None,
                done = &mut work => return Some(done),
                () = sleep(INTERVAL), if self.output.is_some() => self.report().await,
            }
        }
    }

    async fn report(&mut self) {
        let (Some(token), Some(output)) = (self.context.meta.get_progress_token(), &self.output) else { return };
        let text = output.take();
        if text.is_empty() && self.last.elapsed() < HEARTBEAT {
            return;
        }
        (self.sent, self.last) = (self.sent + 1, Instant::now());
        let mut progress = ProgressNotificationParam::new(token, self.sent.into());
        let lines: Vec<String> = text.replace("\r\n", "\n").split('\n').map(visible).collect();
        progress.message = (!text.is_empty()).then(|| lines.join("\n"));
        // It fails only if the request is cancelled or the client has gone, and the caller sees both.
        let _ = self.context.peer.notify_progress(progress).await;
    }
}
