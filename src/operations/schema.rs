//! The JSON Schema of a tool's arguments.

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

/// As short as a schema can be, since every agent pays for it in every conversation.
pub fn of<T: JsonSchema>() -> JsonObject {
    let mut settings = SchemaSettings::default().with_transform(RecursiveTransform(trim));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    std::mem::take(schema.ensure_object())
}

fn trim(schema: &mut Schema) {
    for key in ["title", "format", "$schema", "minimum", "maximum"] {
        schema.remove(key);
    }
    // Leaving an argument out says the same as null.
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
}
