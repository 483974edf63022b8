//! The bridge's answers to MCP's requests.

use std::borrow::Cow;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use repld_engine::api::{Hint, Reply, Request, Verdict};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CancelTaskParams, GetTaskParams, GetTaskResult,
    JsonObject, ListResourcesResult, ListToolsResult, PaginatedRequestParams, ProtocolVersion,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ResourceContents,
    ServerConfig, SubscriptionFilter, TASKS_EXTENSION_ID,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;

use super::flags::{BridgeFlags, PushMode};
use super::gists::Gists;
use super::link::Link;
use super::resources::{self, Content};
use super::server::{self, VERSIONS};
use super::{tasks, tools};
use crate::operations;
use crate::places::Places;
use crate::settings::Settings;

struct Bridge {
    link: Arc<Link>,
    has_browser: bool,
    gists: Arc<Gists>,
    /// With `--push tasks`.
    tasks: Option<tasks::Tasks>,
}

pub async fn serve(places: Places, settings: Settings, flags: BridgeFlags) -> Result<ExitCode> {
    let is_confined = places.policy.is_some() || settings.sandbox.inherits();
    let limits = settings.limits.clone();
    let gists = Gists::open(&places, is_confined);
    let link = Arc::new(Link::new(places, settings));
    let bridge = Bridge {
        link: link.clone(),
        has_browser: !flags.no_browser && !is_confined,
        gists,
        tasks: (flags.push == PushMode::Tasks).then(Default::default),
    };
    server::run(bridge, Some(link), limits).await
}

impl Bridge {
    /// An unknown tool is the client's mistake, and a protocol error. Bad arguments are the
    /// model's, and go to it as text.
    fn request_for(
        &self,
        name: &str,
        arguments: JsonObject,
    ) -> Result<Result<Request, String>, ErrorData> {
        let request = match operations::find(name) {
            Some(tool) if tool.needs_browser() && !self.has_browser => None,
            Some(tool) => Some(tool.request(arguments)),
            None => self.gists.request(name, arguments),
        };
        request.ok_or_else(|| {
            let problems = self.gists.library.lock().problems.join("; ");
            let text = format!(
                "There is no tool {name:?}; tools/list names them, and repld://docs/repld-tool \
                 says what replaces that program's. {problems}"
            );
            ErrorData::invalid_params(text.trim_end().to_owned(), None)
        })
    }

    fn tasks(&self) -> Result<&tasks::Tasks, ErrorData> {
        self.tasks.as_ref().ok_or_else(|| {
            ErrorData::invalid_request("Tasks need `repld bridge --push tasks`.", None)
        })
    }
}

impl ServerHandler for Bridge {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = json!({
            "tools": {"listChanged": true},
            "resources": {},
            "experimental": {"claude/channel": {}},
        });
        if self.tasks.is_some() {
            capabilities["extensions"] = json!({TASKS_EXTENSION_ID: {}});
        }
        let mut instructions = tools::INSTRUCTIONS.to_owned();
        if self.has_browser {
            instructions += tools::BROWSER_INSTRUCTIONS;
        }
        if let Some(quirks) = self.link.client().quirks {
            instructions += quirks.waking_advice;
        }
        let mut info = server::info(capabilities, &self.link.settings.sandbox);
        info.instructions = Some(instructions + &self.gists.instructions());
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
        let mut tools = self.gists.changes.clone();
        let peer = context.peer.clone();
        tokio::spawn(async move {
            while tools.changed().await.is_ok() && peer.notify_tool_list_changed().await.is_ok() {}
        });
        if !self.link.settings.sandbox.inherits()
            && let Err(error) = self.link.connect_early(&context.peer).await
        {
            tracing::info!("no daemon yet, which the first call will say: {error:#}");
        }
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = [tools::list(self.has_browser), self.gists.list()].concat();
        let fit = |tool| tools::fit_for_client(tool, self.link.client().quirks);
        Ok(ListToolsResult::with_all_items(
            tools.into_iter().map(fit).collect(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let quirks = self.link.client().quirks;
        let mut arguments = call.arguments.unwrap_or_default();
        if let Some(name) = quirks.and_then(|quirks| quirks.own_argument) {
            arguments.remove(name);
        }
        let request = self.request_for(&call.name, arguments)?;
        let runs_code = matches!(
            request,
            Ok(Request::Exec(_) | Request::Run(_) | Request::Tool(_))
        );
        let mut reply = match request {
            Ok(request) => self.link.call(request, &context).await,
            Err(error) => Reply::error(
                Verdict::Refused,
                format!("Bad arguments for {}: {error}.", call.name),
            ),
        };
        for problem in self.gists.new_problems() {
            reply.notes.say(format!("gist {problem}"));
        }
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
        if let Some(task) = task {
            // Its events stay in the inbox, for a reply that has room for them.
            self.link.confirm(&context.id, false);
            return Ok(CallToolResponse::Task(task));
        }
        let mut result = tools::result(reply);
        if quirks.is_some_and(|quirks| quirks.needs_structured_content) {
            result.structured_content = Some(json!({}));
        }
        Ok(result.into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(resources::list(
            &self.gists,
            self.has_browser,
        )))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let text = match resources::find(&request.uri, &self.gists, self.has_browser) {
            Some(Content::Text(text)) => text,
            Some(Content::Reply(request)) => {
                let reply = self.link.call(request, &context).await;
                [vec![reply.output], reply.notes.spell(Hint::as_tool_call)]
                    .concat()
                    .join("\n")
            }
            None => {
                let topics: Vec<_> = crate::manual::PAGES
                    .iter()
                    .map(|(topic, _)| *topic)
                    .collect();
                let text = format!(
                    "There is no {}. See resources/list; under repld://docs/ are {}.",
                    request.uri,
                    topics.join(", ")
                );
                return Err(ErrorData::resource_not_found(text, None));
            }
        };
        Ok(ReadResourceResult::new(vec![ResourceContents::text(text, request.uri)]).into())
    }
}
