//! The table of operations as MCP's tools, and replies as their results.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use repld_clients::Quirks;
use repld_engine::api::{Hint, Notes, Reply, TaskState, Verdict};
use rmcp::model::{CallToolResult, ContentBlock, MetaObject, Tool, ToolAnnotations};
use serde_json::json;

use crate::operations::{Effect, OPERATIONS, Operation};

/// Codex shows only the first 250 characters at first, so the first line must stand alone.
pub const INSTRUCTIONS: &str = "\
repld runs live sessions that keep their state. exec runs Python in the project's environment: \
load things once and reuse them. Code that outlasts its timeout runs on as a task, and its end \
comes as an event: do other work, or call wait.
The project is importable, top-level await works, the last expression is shown, and plots come \
back as images.
Events, also from notify(text, kind=...), end your next reply and may come as <channel> too; the \
same event_id is a repeat.
Built in: defer(coro_or_fn) for background work; @every(seconds), @watch(glob) and \
@webhook(name), which push what the function returns; ask/confirm/choose, which only a person can \
answer. A person may share the namespace.
session(action=\"start\", name, command) starts any REPL (gdb, psql, bash, node); \
exec(session=name) then types into it. exec(session=\"r\") runs R.
Save code worth reusing as gists/NAME.py.
Long output is cut to head and tail; get_task reads the rest. Read repld://docs/guide for more.";

pub const BROWSER_INSTRUCTIONS: &str = "
browser_* tools work in the person's logged-in Chrome. In code: tab = await browser.get(glob); \
tab.network(); await tab.fetch(url).";

/// An agent needs these without a search: one to begin, and one to read why it was woken.
const ALWAYS_LOADED: [&str; 2] = ["exec", "wait"];

/// Every tool passes through here, as one that a client rejects can cost it all the others.
pub fn fit_for_client(mut tool: Tool, quirks: Option<&Quirks>) -> Tool {
    let description = tool.description.as_deref().unwrap_or_default();
    let portable = repld_gists::portable(description, &tool.input_schema);
    tool.description = Some(portable.description.into());
    tool.input_schema = portable.schema.into();
    if let Some(key) = quirks.and_then(|quirks| quirks.always_load_key)
        && ALWAYS_LOADED.contains(&&*tool.name)
    {
        tool.meta = Some(MetaObject(rmcp::model::object(json!({key: true}))));
    }
    tool
}

pub fn list(has_browser: bool) -> Vec<Tool> {
    let describe = |operation: &Operation| {
        let hints = ToolAnnotations::new().read_only(operation.effect == Effect::Reads);
        Tool::new(operation.name, operation.description, operation.schema()).with_annotations(hints)
    };
    let offered = OPERATIONS
        .iter()
        .filter(|operation| has_browser || !operation.needs_browser());
    offered.map(describe).collect()
}

pub fn image(path: &Path) -> std::io::Result<ContentBlock> {
    let png = std::fs::read(path)?;
    Ok(ContentBlock::image(
        BASE64_STANDARD.encode(png),
        "image/png",
    ))
}

pub fn result(mut reply: Reply) -> CallToolResult {
    let mut pictures = Vec::new();
    let mut captions = Notes::default();
    for path in &reply.images {
        match image(path) {
            Ok(picture) => {
                pictures.push(picture);
                captions.say(format!("image: {}", path.display()));
            }
            Err(error) => {
                captions.say(format!("cannot read the image {}: {error}", path.display()))
            }
        }
    }
    reply.notes.put_first(captions);

    let is_done = reply
        .task
        .as_ref()
        .is_some_and(|task| task.state == TaskState::Done);
    let mut lines = reply.notes.spell(Hint::as_tool_call);
    match reply.output.trim_end_matches('\n') {
        "" if is_done && pictures.is_empty() => lines.insert(0, "(no output)".into()),
        "" => {}
        output => lines.insert(0, output.into()),
    }
    let mut content = vec![ContentBlock::text(lines.join("\n"))];
    content.extend(pictures);

    let mut result = match reply.verdict {
        Verdict::Failed | Verdict::Refused => CallToolResult::error(content),
        Verdict::Ok | Verdict::Running => CallToolResult::success(content),
    };
    result.meta = reply.task.map(|task| {
        let meta =
            json!({"task_id": task.task_id, "done": task.done, "spill_path": task.spill_path});
        MetaObject(rmcp::model::object(meta))
    });
    result
}
