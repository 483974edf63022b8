//! JSON-RPC lines on stdio.
//!
//! rmcp's own transport goes through a thread pool when stdio is a socket, as Node gives it. It
//! also leaves a malformed line unanswered, and reads a line of any length.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use repld_engine::api::Limits;
use repld_session::socket::{self, Writer};
use rmcp::model::{
    CallToolRequest, CallToolResult, ClientJsonRpcMessage, ClientNotification, ClientRequest,
    ContentBlock, ErrorCode, JsonRpcMessage, JsonRpcRequest, RequestId, ServerJsonRpcMessage,
    ServerResult, TASKS_EXTENSION_ID,
};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncRead, BufReader};
use tokio::net::unix::pipe;

use super::lines::{Line, Lines};
use super::link::Link;

/// JSON can take six bytes for one, and a message has more in it than the input.
const MOST_BYTES_PER_BYTE: u64 = 6;
const ROOM_FOR_THE_REST: u64 = 1 << 20;

type Refusal = Box<ServerJsonRpcMessage>;

pub struct Stdio {
    input: Lines<BufReader<Box<dyn AsyncRead + Send + Unpin>>>,
    limits: Limits,
    output: Writer,
    link: Option<Arc<Link>>,
    /// MCP 2026-07-28 is served too.
    is_modern: bool,
}

/// As much of a message as can be read even when the rest cannot.
#[derive(Default, Deserialize)]
struct Envelope {
    id: Option<RequestId>,
    method: Option<String>,
}

impl Envelope {
    fn read(line: &[u8]) -> Self {
        serde_json::from_slice(line).unwrap_or_default()
    }

    fn refuse(&self, code: ErrorCode, message: String) -> Refusal {
        Box::new(JsonRpcMessage::error(
            ErrorData::new(code, message, None),
            self.id.clone(),
        ))
    }
}

impl Stdio {
    pub fn new(link: Option<Arc<Link>>, limits: Limits, is_modern: bool) -> io::Result<Self> {
        let input: Box<dyn AsyncRead + Send + Unpin> = if socket::unblock(io::stdin())? {
            let stdin = io::stdin().as_fd().try_clone_to_owned()?;
            Box::new(pipe::Receiver::from_owned_fd_unchecked(stdin)?)
        } else {
            Box::new(tokio::io::stdin())
        };
        let longest = limits
            .max_input()
            .saturating_mul(MOST_BYTES_PER_BYTE)
            .saturating_add(ROOM_FOR_THE_REST);
        Ok(Self {
            input: Lines::new(BufReader::with_capacity(64 << 10, input), longest as usize),
            limits,
            output: Writer::new(io::stdout().as_fd().try_clone_to_owned()?)?,
            link,
            is_modern,
        })
    }

    fn parse(&self, line: &[u8]) -> Result<ClientJsonRpcMessage, Refusal> {
        let envelope = Envelope::read(line);
        if let Some(link) = self.link.as_ref().filter(|link| !link.knows_client()) {
            meet_client(link, line);
        }
        let message = match envelope.method.as_deref() {
            // This answer, unlike rmcp's, makes a newer client fall back to `initialize`.
            Some("server/discover") if !self.offers_modern(line) => {
                return Err(envelope.refuse(ErrorCode::METHOD_NOT_FOUND, "Use initialize.".into()));
            }
            // The general parser tries every kind of message in turn.
            Some("tools/call") => {
                serde_json::from_slice(line).map(|call: JsonRpcRequest<CallToolRequest>| {
                    JsonRpcMessage::request(ClientRequest::CallToolRequest(call.request), call.id)
                })
            }
            _ => serde_json::from_slice(line),
        };
        message.map_err(|error| {
            if error.is_data() {
                envelope.refuse(
                    ErrorCode::INVALID_REQUEST,
                    format!("Not a valid MCP message: {error}"),
                )
            } else {
                envelope.refuse(ErrorCode::PARSE_ERROR, format!("Not valid JSON: {error}"))
            }
        })
    }

    fn offers_modern(&self, discovery: &[u8]) -> bool {
        let message: Value = serde_json::from_slice(discovery).unwrap_or_default();
        let offer = &message["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"];
        let has_tasks = offer["extensions"].get(TASKS_EXTENSION_ID).is_some();
        let link = self.link.as_ref();
        self.is_modern && !link.is_some_and(|link| link.prefers_older_revision(has_tasks))
    }

    /// A tool's call gets a result, which the model is shown.
    fn refuse_as_too_long(&self, outline: &[u8]) -> Refusal {
        let envelope = Envelope::read(outline);
        let reason = self.limits.input_refusal();
        match (envelope.method.as_deref(), envelope.id.clone()) {
            (Some("tools/call"), Some(id)) => {
                let result = CallToolResult::error(vec![ContentBlock::text(reason)]);
                Box::new(JsonRpcMessage::response(
                    ServerResult::CallToolResult(result),
                    id,
                ))
            }
            _ => envelope.refuse(ErrorCode::INVALID_REQUEST, reason),
        }
    }

    fn hear_cancel(&self, message: &ClientJsonRpcMessage) {
        if let JsonRpcMessage::Notification(notice) = message
            && let ClientNotification::CancelledNotification(cancelled) = &notice.notification
            && let (Some(id), Some(link)) = (&cancelled.params.request_id, &self.link)
        {
            link.hear_cancel(id, cancelled.params.reason.as_deref());
        }
    }
}

/// The answer to a handshake depends on who asks, which rmcp says only after it.
fn meet_client(link: &Link, line: &[u8]) {
    let message: Value = serde_json::from_slice(line).unwrap_or_default();
    let params = &message["params"];
    let modern = &params["_meta"]["io.modelcontextprotocol/clientInfo"];
    if let Some(name) = params.get("clientInfo").unwrap_or(modern)["name"].as_str() {
        link.meet(name);
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let output = self.output.clone();
        let link = self.link.clone();
        async move {
            output.send(&message)?;
            output.flushed().await;
            if let (JsonRpcMessage::Response(response), Some(link)) = (&message, link) {
                link.confirm(&response.id, true);
            }
            Ok(())
        }
    }

    /// Cancel-safe.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Ok(Some(line)) = self.input.next().await {
            let parsed = match line {
                Line::Whole(line) if line.trim_ascii().is_empty() => continue,
                Line::Whole(line) => self.parse(&line),
                Line::TooLong { outline } => Err(self.refuse_as_too_long(&outline)),
            };
            match parsed {
                Ok(message) => {
                    self.hear_cancel(&message);
                    return Some(message);
                }
                Err(refusal) => self.output.send(&refusal).ok()?,
            }
        }
        if let Some(link) = &self.link {
            link.hear_client_leave();
        }
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
