//! JavaScript values and exceptions, as Chrome describes them.

use serde_json::Value;

use crate::answer::{Error, Result};
use crate::util::text;

/// A remote object, as the console would print it.
pub fn describe(object: &Value) -> String {
    let properties = object["preview"]["properties"]
        .as_array()
        .filter(|_| matches!(text(object, "/subtype"), "" | "array"));
    if let Some(properties) = properties {
        let is_array = object["subtype"] == "array";
        let show = |property: &Value| {
            // Quotes show where a string ends, which masking relies on.
            let value = if property["type"] == "string" {
                property["value"].to_string()
            } else {
                text(property, "/value").into()
            };
            if is_array {
                value
            } else {
                format!("{}: {value}", text(property, "/name"))
            }
        };
        let inside = properties
            .iter()
            .map(show)
            .chain((object["preview"]["overflow"] == true).then(|| "…".into()))
            .collect::<Vec<String>>()
            .join(", ");
        return if is_array {
            format!("[{inside}]")
        } else {
            format!("{{{inside}}}")
        };
    }
    match (object.get("value"), object["description"].as_str()) {
        (Some(Value::String(value)), _) => value.clone(),
        (_, Some(description)) => description.into(),
        (Some(value), _) => value.to_string(),
        _ => text(object, "/type").into(),
    }
}

pub fn describe_exception(details: &Value) -> String {
    details
        .get("exception")
        .map_or_else(|| text(details, "/text").into(), describe)
}

/// The remote object that an evaluation gave, or what it threw.
pub fn outcome(mut response: Value) -> Result<Value> {
    match response.get("exceptionDetails") {
        Some(details) => Err(Error::Failed(describe_exception(details))),
        None => Ok(response["result"].take()),
    }
}
