//! JSON-RPC lines on stdio.
//!
//! rmcp's own transport goes through a thread pool when stdio is a socket, as Node gives it, and leaves a malformed
//! line unanswered.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use repld_session::socket::{self, Writer};
use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode,
    JsonRpcMessage, JsonRpcRequest, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::net::unix::pipe;

use super::link::Link;

pub struct Stdio {
    input: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    line: Vec<u8>,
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

impl Stdio {
    pub fn new(link: Option<Arc<Link>>, is_modern: bool) -> io::Result<Self> {
        let input: Box<dyn AsyncRead + Send + Unpin> = match socket::unblock(io::stdin())? {
            true => Box::new(pipe::Receiver::from_owned_fd_unchecked(
                io::stdin().as_fd().try_clone_to_owned()?,
            )?),
            false => Box::new(tokio::io::stdin()),
        };
        let output = Writer::new(io::stdout().as_fd().try_clone_to_owned()?)?;
        Ok(Self {
            input: BufReader::new(input),
            line: Vec::new(),
            output,
            link,
            is_modern,
        })
    }
}

fn parse(line: &[u8], is_modern: bool) -> Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>> {
    let Envelope { id, method } = serde_json::from_slice(line).unwrap_or_default();
    let refuse = |code, message| {
        Box::new(JsonRpcMessage::error(
            ErrorData::new(code, message, None),
            id.clone(),
        ))
    };
    let message = match method.as_deref() {
        // This answer, unlike rmcp's, makes a newer client fall back to `initialize`.
        Some("server/discover") if !is_modern => {
            return Err(refuse(
                ErrorCode::METHOD_NOT_FOUND,
                "Use initialize.".to_owned(),
            ));
        }
        // The general parser tries every kind of message in turn.
        Some("tools/call") => {
            serde_json::from_slice(line).map(|call: JsonRpcRequest<CallToolRequest>| {
                JsonRpcMessage::request(ClientRequest::CallToolRequest(call.request), call.id)
            })
        }
        _ => serde_json::from_slice(line),
    };
    message.map_err(|error| match error.is_data() {
        true => refuse(
            ErrorCode::INVALID_REQUEST,
            format!("Not a valid MCP message: {error}"),
        ),
        false => refuse(ErrorCode::PARSE_ERROR, format!("Not valid JSON: {error}")),
    })
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (output, link) = (self.output.clone(), self.link.clone());
        async move {
            output.send(&message)?;
            output.flushed().await;
            if let (JsonRpcMessage::Response(response), Some(link)) = (&message, link) {
                link.confirm(&response.id, true);
            }
            Ok(())
        }
    }

    /// Cancel-safe: a part-read line stays in `self.line`.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if !matches!(self.input.read_until(b'\n', &mut self.line).await, Ok(1..)) {
                self.link
                    .iter()
                    .for_each(|link| link.client_has_gone.store(true, Ordering::Relaxed));
                return None;
            }
            let line = std::mem::take(&mut self.line);
            if line.trim_ascii().is_empty() {
                continue;
            }
            match parse(&line, self.is_modern) {
                Ok(message) => {
                    if let JsonRpcMessage::Notification(notice) = &message
                        && let ClientNotification::CancelledNotification(cancelled) =
                            &notice.notification
                        && let Some(id) = &cancelled.params.request_id
                    {
                        self.link.iter().for_each(|link| link.confirm(id, false));
                    }
                    return Some(message);
                }
                Err(refusal) => {
                    let _ = self.output.send(&refusal);
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
