//! The shape of JSON, without its values.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::python::inert;
use super::words::is_data;

const MAX_DEPTH: usize = 4;
const MAX_KEYS: usize = 30;
const WIDTH: usize = 70;

pub fn hint(value: &Value) -> &'static str {
    match value {
        Value::Null => "Any",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "int",
        Value::String(_) => "str",
        Value::Array(_) => "list[Any]",
        Value::Object(_) => "dict[str, Any]",
    }
}

/// Fills in what one example lacks from another.
pub fn merge(known: &mut Value, other: Value) {
    match (known, other) {
        (Value::Object(known), Value::Object(other)) => {
            for (name, value) in other {
                merge(known.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(known), Value::Array(other)) if known.len() < 100 => known.extend(other),
        (known @ Value::Null, other) => *known = other,
        _ => {}
    }
}

/// `values` are the strings that the site treats as data.
pub fn describe(value: &Value, values: &HashSet<String>) -> String {
    describe_at(value, values, 0)
}

/// Whether it holds several objects, all with the same keys.
pub fn are_alike(fields: &Map<String, Value>) -> bool {
    let Some(first) = fields.values().next().and_then(Value::as_object) else {
        return false;
    };
    let is_alike = |other: &Map<String, Value>| {
        other.len() == first.len() && other.keys().all(|key| first.contains_key(key))
    };
    fields.len() > 1
        && !first.is_empty()
        && fields
            .values()
            .all(|field| field.as_object().is_some_and(is_alike))
}

/// Whether its keys are data, not the names of fields.
fn is_map(fields: &Map<String, Value>, values: &HashSet<String>) -> bool {
    let has_one_type = fields.values().map(hint).collect::<HashSet<_>>().len() == 1;
    fields.len() > 2 * MAX_KEYS
        || are_alike(fields)
        || fields.iter().any(|(name, field)| {
            is_data(name) || holds(field, name) || (has_one_type && values.contains(name))
        })
}

fn describe_at(value: &Value, values: &HashSet<String>, depth: usize) -> String {
    let merged = |items: &mut dyn Iterator<Item = &Value>| {
        let mut all = Value::Null;
        for item in items.take(100) {
            merge(&mut all, item.clone());
        }
        describe_at(&all, values, depth + 1)
    };
    match value {
        _ if depth >= MAX_DEPTH => hint(value).into(),
        Value::Array(items) => format!("[{}]", merged(&mut items.iter())),
        Value::Object(fields) if is_map(fields, values) => {
            format!("{{<key>: {}}}", merged(&mut fields.values()))
        }
        Value::Object(fields) => {
            let shown = fields.iter().take(MAX_KEYS).map(|(name, field)| {
                format!("{}: {}", inert(name), describe_at(field, values, depth + 1))
            });
            format!(
                "{{{}}}",
                shown
                    .chain((fields.len() > MAX_KEYS).then(|| "...".into()))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        value => hint(value).into(),
    }
}

fn holds(field: &Value, text: &str) -> bool {
    field
        .as_object()
        .is_some_and(|fields| fields.values().any(|value| value == text))
}

pub fn wrap(text: &str, line_break: &str) -> String {
    let mut lines = vec![String::new()];
    for word in text.split_inclusive(", ") {
        match lines.last_mut() {
            Some(line) if line.is_empty() || line.len() + word.len() <= WIDTH => *line += word,
            _ => lines.push(word.into()),
        }
    }
    lines
        .iter()
        .map(|line| line.trim_end())
        .collect::<Vec<_>>()
        .join(line_break)
}
