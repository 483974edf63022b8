//! What the bridge and the stand-in for mcp-repl share as MCP servers.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use repld_engine::api::Limits;
use repld_sandbox::{Flags, codex};
use rmcp::model::{Implementation, ProtocolVersion, ServerConfig};
use rmcp::service::ServerInitializeError;
use rmcp::{ServerHandler, ServiceExt};
use serde_json::{Value, json};

use super::link::Link;
use super::transport::Stdio;

/// Later revisions have no channels.
pub const VERSIONS: &[ProtocolVersion] = &[
    ProtocolVersion::V_2024_11_05,
    ProtocolVersion::V_2025_03_26,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_11_25,
];

/// Serves on stdio until the client leaves.
pub async fn run(
    server: impl ServerHandler,
    link: Option<Arc<Link>>,
    limits: Limits,
) -> Result<ExitCode> {
    let is_modern = server
        .supported_protocol_versions()
        .contains(&ProtocolVersion::V_2026_07_28);
    match server.serve(Stdio::new(link, limits, is_modern)?).await {
        Ok(service) => drop(service.waiting().await?),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(ExitCode::SUCCESS)
}

pub fn info(mut capabilities: Value, sandbox: &Flags) -> ServerConfig {
    if sandbox.inherits() {
        capabilities["experimental"][codex::KEY] = json!({"version": "1.0.0"});
    }
    let mut info = ServerConfig::new(serde_json::from_value(capabilities).unwrap_or_default());
    info.protocol_version = ProtocolVersion::V_2025_11_25;
    info.server_info = Implementation::new("repld", env!("CARGO_PKG_VERSION"));
    info
}
