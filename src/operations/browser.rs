//! A browser tool's arguments are those of the browser's operation of the same name.

use std::sync::LazyLock;

use repld_browser::api::Operation;
use repld_engine::api::Request;
use rmcp::model::JsonObject;
use serde_json::{Value, json};

pub const PREFIX: &str = "browser_";

pub fn schema(tool: &str) -> JsonObject {
    static ALL: LazyLock<Value> = LazyLock::new(|| super::schema::of::<Operation>().into());
    let name = tool.trim_start_matches(PREFIX);
    let mut variants = ALL["oneOf"].as_array().into_iter().flatten();
    let found = variants.find_map(|variant| variant["properties"][name].as_object());
    let mut schema = found.cloned().unwrap_or_default();
    schema.entry("properties").or_insert(json!({}));
    schema
}

pub fn parse(tool: &str, arguments: &Value) -> serde_json::Result<Request> {
    let operation = serde_json::from_value(json!({ tool.trim_start_matches(PREFIX): arguments }))?;
    Ok(Request::Browser(Box::new(operation)))
}
