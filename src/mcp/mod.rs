//! `repld bridge`: MCP on stdio, translated to the daemon's requests.

pub mod browser_tools;
mod elicitation;
mod gists;
mod link;
mod resources;
mod tasks;
mod tools;
mod transport;

use std::borrow::Cow;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use base64::Engine;
use gists::Gists;
use link::Link;
use repld_engine::api::{Reply, Request, Verdict};
use repld_sandbox::{Flags, Policy, codex};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CancelTaskParams, ContentBlock, GetTaskParams,
    GetTaskResult, Implementation, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ProtocolVersion, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
    ResourceContents, ServerConfig, SubscriptionFilter, TASKS_EXTENSION_ID,
};
use rmcp::service::{
    NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext,
};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
pub use tools::is_built_in;

use crate::cli::{BridgeFlags, PushMode};
use crate::places::Places;
use crate::settings::Settings;

/// Later revisions have no channels.
pub const VERSIONS: &[ProtocolVersion] = &[
    ProtocolVersion::V_2024_11_05,
    ProtocolVersion::V_2025_03_26,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_11_25,
];

struct Bridge {
    link: Arc<Link>,
    has_browser: bool,
    gists: Arc<Gists>,
    /// With `--push tasks`.
    tasks: Option<tasks::Tasks>,
}

pub async fn serve(places: Places, settings: Settings, flags: BridgeFlags) -> Result<ExitCode> {
    let is_confined = places.policy.is_some() || settings.sandbox.inherits();
    let (has_browser, gists) = (
        !flags.no_browser && !is_confined,
        Gists::open(&places, is_confined),
    );
    let link = Arc::new(Link::new(places, settings));
    let tasks = (flags.push == PushMode::Tasks).then(Default::default);
    run(
        Bridge {
            link: link.clone(),
            has_browser,
            gists,
            tasks,
        },
        Some(link),
    )
    .await
}

/// Serves on stdio until the client leaves.
pub async fn run(server: impl ServerHandler, link: Option<Arc<Link>>) -> Result<ExitCode> {
    let is_modern = server
        .supported_protocol_versions()
        .contains(&ProtocolVersion::V_2026_07_28);
    match server.serve(transport::Stdio::new(link, is_modern)?).await {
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

/// What a call carries counts only where a person has said that it should.
pub fn policy_of_call(
    flags: &Flags,
    project: &Path,
    carried: Option<&Value>,
) -> Result<Option<Policy>> {
    Ok(if flags.inherits() {
        flags.add_to(codex::policy(carried)?, project)
    } else {
        flags.policy(project)
    }?)
}

pub fn image(path: &Path) -> std::io::Result<ContentBlock> {
    Ok(ContentBlock::image(
        base64::engine::general_purpose::STANDARD.encode(std::fs::read(path)?),
        "image/png",
    ))
}

impl Bridge {
    fn tasks(&self) -> Result<&tasks::Tasks, ErrorData> {
        self.tasks.as_ref().ok_or_else(|| {
            ErrorData::invalid_request("Tasks need `repld bridge --push tasks`.", None)
        })
    }
}

impl ServerHandler for Bridge {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = json!({"tools": {"listChanged": true}, "resources": {}, "experimental": {"claude/channel": {}}});
        if self.tasks.is_some() {
            capabilities["extensions"] = json!({TASKS_EXTENSION_ID: {}});
        }
        let mut info = info(capabilities, &self.link.settings.sandbox);
        info.instructions = Some(
            [
                tools::INSTRUCTIONS,
                if self.has_browser {
                    tools::BROWSER_INSTRUCTIONS
                } else {
                    ""
                },
                &self.gists.instructions(),
            ]
            .concat(),
        );
        info
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        VERSIONS
            .iter()
            .cloned()
            .chain(self.tasks.as_ref().map(|_| ProtocolVersion::V_2026_07_28))
            .collect()
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut tools = self.gists.changes.clone();
        let announce = async {
            while tools.changed().await.is_ok()
                && context.sink().notify_tool_list_changed().await.is_ok()
            {}
        };
        tokio::select! {
            () = announce => {}
            () = context.cancelled() => {}
        }
        Ok(())
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        self.tasks()?
            .get(&request.task_id, &self.link, &context)
            .await
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.tasks()?
            .cancel(&request.task_id, &self.link, &context)
            .await
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (mut tools, peer) = (self.gists.changes.clone(), context.peer.clone());
        tokio::spawn(async move {
            while tools.changed().await.is_ok() && peer.notify_tool_list_changed().await.is_ok() {}
        });
        // A failure here is met again, and reported, by the first call.
        if !self.link.settings.sandbox.inherits() {
            let _ = self.link.connection(&context.peer).await;
        }
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            [tools::list(self.has_browser), self.gists.list()].concat(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // An unknown tool is the client's mistake, and a protocol error. Bad arguments are the model's, and go to it as text.
        let arguments = call.arguments.unwrap_or_default();
        let request = match tools::is_built_in(&call.name) {
            true => tools::request(&call.name, arguments, self.has_browser),
            false => self.gists.request(&call.name, arguments),
        };
        let runs_code = matches!(request, Some(Ok(Request::Exec(_) | Request::Tool(_))));
        let mut reply = match request {
            Some(Ok(request)) => self.link.call(request, &context).await,
            Some(Err(error)) => Reply::error(
                Verdict::Refused,
                format!("Bad arguments for {}: {error}.", call.name),
            ),
            None => {
                let problems = self.gists.library.lock().problems.join("; ");
                let advice = "tools/list names them, and repld://docs/repld-tool says what replaces that program's";
                let text = format!("There is no tool {:?}; {advice}. {problems}", call.name);
                return Err(ErrorData::invalid_params(text.trim_end().to_owned(), None));
            }
        };
        reply.notes.extend(self.gists.news());
        let takes_tasks = || {
            context
                .client_capabilities()
                .is_some_and(|client| client.supports_tasks())
        };
        let task = self
            .tasks
            .as_ref()
            .filter(|_| runs_code && takes_tasks())
            .and_then(|tasks| tasks.adopt(&mut reply));
        if task.is_some() {
            // Its events stay in the inbox, for a reply that has room for them.
            self.link.confirm(&context.id, false);
        }
        Ok(task.map_or_else(|| tools::result(reply).into(), CallToolResponse::Task))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(self.resources()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let missing = || {
            let topics = crate::manual::PAGES
                .iter()
                .map(|(topic, _)| *topic)
                .collect::<Vec<_>>()
                .join(", ");
            let text = format!(
                "There is no {}. See resources/list; under repld://docs/ are {topics}.",
                request.uri
            );
            ErrorData::resource_not_found(text, None)
        };
        let text = self
            .read(&request.uri, &context)
            .await
            .ok_or_else(missing)?;
        Ok(ReadResourceResult::new(vec![ResourceContents::text(text, request.uri)]).into())
    }
}
