//! The stand-in for mcp-repl: one private session behind one tool, on an engine in this process.

mod flags;
mod interpreter;
mod oversized;
mod pager;
mod repl;
mod turn;
mod world;

use std::borrow::Cow;
use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use flags::Flags;
use repl::Repl;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::mcp;
use crate::runtime::block_on;
use crate::settings::Settings;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    input: String,
    timeout_ms: Option<u64>,
}

struct Server(Arc<Repl>);

pub fn main(arguments: &[OsString]) -> Result<ExitCode> {
    let repl = Arc::new(Repl::new(Flags::read(arguments)?)?);
    let limits = Settings::from_environment().limits;
    block_on(async {
        let mut terminated = signal(SignalKind::terminate())?;
        let result = tokio::select! {
            result = mcp::run(Server(repl.clone()), None, limits) => result,
            _ = terminated.recv() => Ok(ExitCode::SUCCESS),
        };
        repl.close().await;
        result
    })
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        mcp::info(json!({"tools": {}}), &self.0.flags.sandbox)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        mcp::VERSIONS.into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let description = format!(
            "Run {} in a session that keeps its state. Plots come back as images, and help as \
             text. Waits `timeout_ms` (default 60000); if it is then busy, send empty input to \
             wait for more. Start `input` with \\u0003 to interrupt, or with \\u0004 for a new \
             session. {}",
            self.0.flags.interpreter.title(),
            self.0.flags.oversized_output.advice(),
        );
        let schema = json!({
            "type": "object",
            "properties": {
                "input": {"type": "string"},
                "timeout_ms": {"type": ["integer", "null"], "minimum": 0},
            },
            "required": ["input"],
            "additionalProperties": false,
        });
        let is_confined =
            self.0.flags.sandbox.sandbox != Some(repld_sandbox::Mode::DangerFullAccess);
        let hints = ToolAnnotations::new()
            .read_only(false)
            .destructive(!is_confined)
            .open_world(!is_confined || self.0.flags.sandbox.network);
        Ok(ListToolsResult::with_all_items(vec![
            Tool::new("repl", description, rmcp::model::object(schema)).with_annotations(hints),
        ]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if call.name != "repl" {
            return Err(ErrorData::invalid_params("The only tool is `repl`.", None));
        }
        let arguments = serde_json::from_value(call.arguments.unwrap_or_default().into());
        let Arguments { input, timeout_ms } = match arguments {
            Ok(arguments) => arguments,
            // A model can mend its call only if the complaint reaches it, as a result does.
            Err(error) => {
                let complaint = ContentBlock::text(format!("Bad arguments for repl: {error}."));
                return Ok(CallToolResult::error(vec![complaint]).into());
            }
        };
        let timeout = Duration::from_millis(timeout_ms.unwrap_or(60_000));
        let result = match self
            .0
            .call(&input, timeout, context.meta.get(repld_sandbox::codex::KEY))
            .await
        {
            Ok(blocks) => CallToolResult::success(blocks),
            Err(error) => {
                CallToolResult::error(vec![ContentBlock::text(format!("[repl] {error:#}"))])
            }
        };
        Ok(result.into())
    }
}
