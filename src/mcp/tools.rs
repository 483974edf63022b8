//! The tools: their descriptions, and the translation of calls and replies.

use std::sync::LazyLock;

use repld_engine::api::{
    Cancel, Exec, GetTask, Notes, Reply, Request, Screen, SessionRequest, TaskState, Verdict, Wait,
};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, MetaObject, Tool, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::browser_tools::{self, PREFIX};

pub const INSTRUCTIONS: &str = "\
repld runs live sessions that keep their state between calls. exec runs Python in the project's own environment, with \
the project importable; load things once and reuse them. Top-level await works, the last expression is shown, and plots \
come back as images.
Code that outlasts its timeout runs on as a task: do other work, or call wait. Its end, and any notify(text, kind=...) \
from code, arrives as a <channel> event and at the end of your next reply; the same event_id is a repeat.
Built in: defer(coro_or_fn) for background work; @every(seconds), @watch(glob) and @webhook(name), which push what \
the function returns; ask/confirm/choose, which only a person can answer. A person may share the namespace.
session(action=\"start\", name, command) starts any REPL (gdb, psql, bash, node); exec(session=name) then types into it. \
exec(session=\"r\") runs R.
Save code worth reusing as gists/NAME.py.
Long output is cut to head and tail; get_task reads the rest. Read repld://docs/guide for more.";

struct Definition {
    name: &'static str,
    description: &'static str,
    read_only: bool,
    schema: fn() -> JsonObject,
    parse: fn(&Value) -> serde_json::Result<Request>,
}

const TOOLS: &[Definition] = &[
    Definition {
        name: "exec",
        description: "Run code in a persistent session. Returns its output, or a task id if it is still running at the \
                      timeout. Inputs run in order. If the session is waiting for input, `code` is the answer.",
        read_only: false,
        schema: schema::<Exec>,
        parse: |arguments| Deserialize::deserialize(arguments).map(Request::Exec),
    },
    Definition {
        name: "get_task",
        description: "A task's state and output preview, or part of its full output.",
        read_only: true,
        schema: schema::<GetTask>,
        parse: |arguments| Deserialize::deserialize(arguments).map(Request::GetTask),
    },
    Definition {
        name: "cancel",
        description: "Interrupt a task and report whether it stopped. Variables are kept.",
        read_only: false,
        schema: schema::<Cancel>,
        parse: |arguments| Deserialize::deserialize(arguments).map(Request::Cancel),
    },
    Definition {
        name: "wait",
        description: "Block until a task ends, or until there is an unseen event.",
        read_only: true,
        schema: schema::<Wait>,
        parse: |arguments| Deserialize::deserialize(arguments).map(Request::Wait),
    },
    Definition {
        name: "session",
        description: "List sessions and their tasks, start a named one, stop or restart one (its state is lost), or \
                      show its variables. checkpoint keeps a Python session's whole state; rollback returns to it, even after a crash.",
        read_only: false,
        schema: schema::<SessionRequest>,
        parse: |arguments| Deserialize::deserialize(arguments).map(Request::Session),
    },
    Definition {
        name: "screen",
        description: "Send keys to a terminal session and return its screen. For full-screen programs such as vim or top.",
        read_only: false,
        schema: schema::<Screen>,
        parse: |arguments| Deserialize::deserialize(arguments).map(Request::Screen),
    },
];

/// As short as a schema can be, since every agent pays for it in every conversation.
pub fn schema<T: JsonSchema>() -> JsonObject {
    let trim = RecursiveTransform(|schema: &mut Schema| {
        for key in ["title", "format", "$schema", "minimum", "maximum"] {
            schema.remove(key);
        }
        for key in ["type", "enum"] {
            if let Some(Value::Array(choices)) = schema.get_mut(key) {
                choices.retain(|choice| !choice.is_null() && choice != "null");
            }
        }
        if let Some([only]) = schema
            .get("type")
            .and_then(Value::as_array)
            .map(Vec::as_slice)
        {
            schema.insert("type".into(), only.clone());
        }
    });
    let settings = SchemaSettings::default()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut schema = settings
        .with_transform(trim)
        .into_generator()
        .into_root_schema_for::<T>();
    std::mem::take(schema.ensure_object())
}

pub const BROWSER_INSTRUCTIONS: &str = "
browser_* tools work in the person's logged-in Chrome. In code: tab = await browser.get(glob); tab.network(); await tab.fetch(url).";

pub fn list(has_browser: bool) -> Vec<Tool> {
    let describe = |name: String, description: String, schema, read_only| {
        Tool::new(name, description, schema)
            .with_annotations(ToolAnnotations::new().read_only(read_only))
    };
    let own = TOOLS.iter().map(|tool| {
        describe(
            tool.name.into(),
            tool.description.into(),
            (tool.schema)(),
            tool.read_only,
        )
    });
    let browser = has_browser
        .then(browser_tools::all)
        .into_iter()
        .flatten()
        .map(|tool| {
            let read_only = repld_browser::api::READ_ONLY.contains(&tool.name.as_str());
            describe(
                format!("{PREFIX}{}", tool.name),
                tool.description,
                tool.schema,
                read_only,
            )
        });
    own.chain(browser).collect()
}

pub fn is_built_in(name: &str) -> bool {
    static BROWSER: LazyLock<Vec<String>> = LazyLock::new(|| {
        browser_tools::all()
            .into_iter()
            .map(|tool| tool.name)
            .collect()
    });
    TOOLS.iter().any(|tool| tool.name == name)
        || name
            .strip_prefix(PREFIX)
            .is_some_and(|name| BROWSER.iter().any(|known| known == name))
}

/// For a built-in tool. `None` if it is not on offer.
pub fn request(
    name: &str,
    mut arguments: JsonObject,
    has_browser: bool,
) -> Option<Result<Request, String>> {
    // Some models send null for each argument that they mean to leave out.
    arguments.retain(|_, value| !value.is_null());
    let arguments = Value::from(arguments);
    let parsed = match name.strip_prefix(PREFIX) {
        Some(name) if has_browser => browser_tools::request(name, &arguments),
        _ => (TOOLS.iter().find(|tool| tool.name == name)?.parse)(&arguments),
    };
    // The schema's complaint names the argument, which the parser's does not.
    let complaint = || {
        let tool = list(has_browser)
            .into_iter()
            .find(|tool| tool.name == name)?;
        repld_gists::validate(&arguments, &tool.schema_as_json_value(), "").err()
    };
    Some(parsed.map_err(|error| complaint().unwrap_or_else(|| error.to_string())))
}

pub fn result(reply: Reply) -> CallToolResult {
    let Reply {
        output: mut text,
        mut notes,
        images,
        verdict,
        task,
        ..
    } = reply;
    let (mut pictures, mut paths) = (Vec::new(), Notes::default());
    for path in images {
        match super::image(&path) {
            Ok(picture) => {
                pictures.push(picture);
                paths.push(format!("[image: {}]", path.display()));
            }
            Err(error) => notes.push(format!(
                "[cannot read the image {}: {error}]",
                path.display()
            )),
        }
    }
    notes.put_first(paths);
    text.truncate(text.trim_end_matches('\n').len());
    if text.is_empty()
        && pictures.is_empty()
        && task
            .as_ref()
            .is_some_and(|task| task.state == TaskState::Done)
    {
        text.push_str("(no output)");
    }
    for note in notes.texts() {
        text += if text.is_empty() { "" } else { "\n" };
        text += note;
    }
    let content = [ContentBlock::text(text)]
        .into_iter()
        .chain(pictures)
        .collect();
    let failed = matches!(verdict, Verdict::Failed | Verdict::Refused);
    let mut result = if failed {
        CallToolResult::error(content)
    } else {
        CallToolResult::success(content)
    };
    if let Some(task) = task
        && let Value::Object(meta) =
            json!({"task_id": task.task_id, "done": task.done, "spill_path": task.spill_path})
    {
        result.meta = Some(MetaObject(meta));
    }
    result
}
