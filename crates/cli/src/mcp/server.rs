//! The protocol's requests, in both of its styles.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use handwright::{Error, JobId, Reply, Session, Tool};
use handwright_threads::lock;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientResult, ElicitResult, Implementation, InputRequest,
    InputRequiredResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::call::{Asked, Call, Step};
use super::progress::{Output, Progress};
use super::waiting::Waiting;
use super::{question, tools};

const INSTRUCTIONS: &str = "Edit files with `apply_patch`, and run commands with `shell_command`, or with `exec_command` \
    and `write_stdin` if they are long or interactive. `diff` shows what any of them changed, and `undo` takes it back. \
    If the sandbox blocks something that the task needs, ask for that access with `additional_permissions` and a \
    `justification`. Only the user can grant it. If they refuse, do not look for another way round.";

/// Fewer than the runtime has threads, one of which may have to read the input.
const MOST_CALLS: u32 = 256;
/// How long a `requestState` is good.
const PATIENCE: Duration = Duration::from_mins(30);
/// How long cancelled calls have to record their changes when the server ends.
const LAST_WAIT: Duration = Duration::from_secs(10);
/// The name of our one entry in `inputRequests`.
const APPROVAL: &str = "approval";

type Context = RequestContext<RoleServer>;

pub struct Server {
    session: Session,
    tools: Vec<Tool>,
    /// Why the server is read-only, if nobody asked for that.
    notice: Option<String>,
    seats: Arc<Semaphore>,
    waiting: Waiting<SetAside>,
    /// A job goes on writing to the output of the call that started it.
    job_outputs: Mutex<HashMap<JobId, Weak<Output>>>,
}

/// A call whose question has gone to the client in a result.
struct SetAside {
    request: CallToolRequestParams,
    call: Call,
    asked: Asked,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let instructions = self.notice.iter().map(String::as_str).chain([INSTRUCTIONS]).collect::<Vec<_>>().join(" ");
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("handwright", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let structured = tools::is_structured(context.client_info());
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(|tool| tools::define(tool, structured)).collect()))
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        if !self.tools.iter().any(|tool| tool.name == request.name) {
            return Err(ErrorData::invalid_params(format!("Unknown tool: {}", request.name), None));
        }
        let refuse = |message: String| Ok(self.result(Error::Invalid { message }.into(), &context).into());
        let Some(state) = request.request_state.take() else {
            return match self.start(&request, &context) {
                Some(call) => self.follow(request, call, &context).await,
                None => refuse(format!("{MOST_CALLS} calls are in progress; wait for one to end")),
            };
        };
        let is_same = |aside: &SetAside| {
            let arguments = [&aside.request, &request].map(|one| one.arguments.as_ref().filter(|all| !all.is_empty()));
            aside.request.name == request.name && arguments[0] == arguments[1]
        };
        let Some(aside) = self.waiting.take(&state).filter(is_same) else {
            let advice = "The question has expired, was answered already, or belongs to another call, so this answer \
                          allowed nothing. Check with `diff`, then call the tool again if it is still needed.";
            return refuse(advice.into());
        };
        let Some(filled) = request.input_responses.take().and_then(|mut responses| responses.remove(APPROVAL)) else {
            return Ok(self.set_aside(aside));
        };
        let SetAside { call, asked, .. } = aside;
        let answer = question::answer(&asked.approval, serde_json::from_value(filled).ok());
        asked.answer(answer);
        self.follow(request, call, &context).await
    }
}

impl Server {
    pub fn new(session: Session, notice: Option<String>) -> Server {
        Server {
            tools: session.tools(),
            session,
            notice,
            seats: Arc::new(Semaphore::new(MOST_CALLS as usize)),
            waiting: Waiting::new(PATIENCE),
            job_outputs: Mutex::default(),
        }
    }

    /// Drops the open questions, and waits for the calls to end. Their requests must have been cancelled.
    pub async fn finish(&self) {
        self.waiting.clear();
        // A call that is stuck must not keep the jobs from being stopped.
        let _ = tokio::time::timeout(LAST_WAIT, self.seats.acquire_many(MOST_CALLS)).await;
    }

    /// None if there is no room for another call.
    fn start(&self, request: &CallToolRequestParams, context: &Context) -> Option<Call> {
        let seat = self.seats.clone().try_acquire_owned().ok()?;
        let arguments = Value::Object(request.arguments.clone().unwrap_or_default());
        let elicitation = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
        // A capability that names no mode means forms.
        let can_ask = elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
        let job = arguments["session_id"].as_u64().filter(|_| request.name == "write_stdin");
        let of_job = job.and_then(|job| lock(&self.job_outputs).get(&job)?.upgrade());
        let output = context.meta.get_progress_token().map(|_| of_job.unwrap_or_default());
        Some(Call::start(&self.session, (request.name.to_string(), arguments), can_ask, output, seat))
    }

    /// Stays with a call until it ends, or has a question that must go in a result.
    async fn follow(
        &self,
        request: CallToolRequestParams,
        mut call: Call,
        context: &Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut progress = Progress::new(context, call.output.clone());
        let asks_in_results = context.protocol_version().is_some_and(|version| !version.has_initialize());
        let reply = loop {
            match progress.during(call.next()).await {
                None => break Error::Cancelled.into(),
                Some(None) => return Err(ErrorData::internal_error("the call failed; see the server's log", None)),
                Some(Some(Step::Done(reply))) => break *reply,
                Some(Some(Step::Ask(asked))) if asks_in_results => {
                    return Ok(self.set_aside(SetAside { request, call, asked: *asked }));
                }
                Some(Some(Step::Ask(asked))) => {
                    let answer = question::answer(&asked.approval, elicit(&asked, context, &mut progress).await);
                    asked.answer(answer);
                }
            }
        };
        if let Some((job, output)) = reply.command.as_ref().and_then(|ran| ran.job).zip(call.output.as_ref()) {
            // The reply holds what is left in it.
            output.take();
            let mut outputs = lock(&self.job_outputs);
            outputs.retain(|_, output| output.strong_count() > 0);
            outputs.insert(job, Arc::downgrade(output));
        }
        Ok(self.result(reply, context).into())
    }

    fn set_aside(&self, aside: SetAside) -> CallToolResponse {
        let form = InputRequest::Elicitation(question::form(&aside.asked.approval));
        InputRequiredResult::new(Some([(APPROVAL.into(), form)].into()), Some(self.waiting.put(aside))).into()
    }

    fn result(&self, mut reply: Reply, context: &Context) -> CallToolResult {
        if let (Some(notice), Some(Error::Rejected { .. } | Error::Declined { .. })) = (&self.notice, &reply.error) {
            reply.text = format!("{}\n{notice}", reply.text);
        }
        tools::result(reply, tools::is_structured(context.client_info()))
    }
}

/// Asks in a request of our own, which is withdrawn if the call is cancelled.
async fn elicit(asked: &Asked, context: &Context, progress: &mut Progress<'_>) -> Option<ElicitResult> {
    let request = ServerRequest::ElicitRequest(question::form(&asked.approval));
    let mut sent = context.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await.ok()?;
    match progress.during(&mut sent.rx).await {
        Some(Ok(Ok(ClientResult::ElicitResult(filled)))) => Some(filled),
        Some(_) => None,
        None => sent.cancel(None).await.ok().and(None),
    }
}
