//! The browser's tools, read from the one definition of its operations.

use repld_browser::api::Operation;
use repld_engine::api::Request;
use rmcp::model::JsonObject;
use serde_json::{Value, json};

pub const PREFIX: &str = "browser_";

pub struct BrowserTool {
    pub name: String,
    pub description: String,
    pub schema: JsonObject,
}

pub fn all() -> Vec<BrowserTool> {
    let Some(Value::Array(operations)) = super::tools::schema::<Operation>().remove("oneOf") else {
        return Vec::new();
    };
    let tool = |operation: Value| {
        let (name, schema) = operation["properties"].as_object()?.iter().next()?;
        let mut schema = schema.as_object()?.clone();
        schema.entry("properties").or_insert(json!({}));
        Some(BrowserTool {
            name: name.clone(),
            description: operation["description"].as_str()?.into(),
            schema,
        })
    };
    operations.into_iter().filter_map(tool).collect()
}

pub fn request(name: &str, arguments: &Value) -> serde_json::Result<Request> {
    serde_json::from_value(json!({ name: arguments }))
        .map(|operation| Request::Browser(Box::new(operation)))
}
