//! A JavaScript value, read from Chrome's own serialization, which no page can alter.

use std::collections::HashMap;
use std::fmt;

use serde_json::{Value, json};

use crate::answer::{Error, Result};
use crate::util::text;

/// Parts that are shared are written out each time, which can multiply a small value.
const MAX_PARTS: usize = 10_000_000;

#[derive(Clone)]
pub enum Js {
    Undefined,
    /// A number, a boolean or null, as Python's `json` reads it: that takes `NaN` and `Infinity`.
    Literal(String),
    Text(String),
    List(Vec<Js>),
    Object(Vec<(String, Js)>),
    /// Chrome gave only its type, so the page must be asked for it.
    Opaque {
        kind: String,
        /// From the root. Each step is a property, or `[index]` into a set or a map.
        path: Vec<Value>,
    },
}

/// Reads one serialization.
#[derive(Default)]
pub struct Reader<'a> {
    /// Chrome writes an object whole only the first time that it meets it.
    shared: HashMap<u64, &'a Value>,
    open: Vec<u64>,
    path: Vec<Value>,
    parts: usize,
}

impl<'a> Reader<'a> {
    pub fn read(&mut self, mut node: &'a Value) -> Result<Js> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Err(Error::Failed(
                "The value is too large. Return a part of it.".into(),
            ));
        }
        let Some(id) = node["weakLocalObjectReference"].as_u64() else {
            return self.read_unshared(node);
        };
        if self.open.contains(&id) {
            return Err(Error::Failed(
                "The value contains itself. Return a part of it.".into(),
            ));
        }
        node = self.shared.entry(id).or_insert(node);
        self.open.push(id);
        let value = self.read_unshared(node);
        self.open.pop();
        value
    }

    fn read_at(&mut self, step: Value, node: &'a Value) -> Result<Js> {
        self.path.push(step);
        let value = self.read(node);
        self.path.pop();
        value
    }

    fn read_unshared(&mut self, node: &'a Value) -> Result<Js> {
        let (kind, value) = (text(node, "/type"), &node["value"]);
        Ok(match (kind, value) {
            ("undefined", _) => Js::Undefined,
            ("number", Value::String(zero)) if zero == "-0" => Js::Literal("-0.0".into()),
            ("number", Value::String(written)) => Js::Literal(written.clone()),
            ("number" | "boolean" | "null", _) => Js::Literal(value.to_string()),
            ("string" | "date" | "bigint", Value::String(text)) => Js::Text(text.clone()),
            ("regexp", _) => Js::Text(format!(
                "/{}/{}",
                text(value, "/pattern"),
                text(value, "/flags")
            )),
            ("array" | "set" | "nodelist" | "htmlcollection", Value::Array(items)) => {
                let step = |index: usize| {
                    if kind == "set" {
                        json!([index])
                    } else {
                        json!(index)
                    }
                };
                let items = items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| self.read_at(step(index), item));
                Js::List(items.collect::<Result<_>>()?)
            }
            ("object" | "map", Value::Array(entries)) => {
                self.read_entries(entries, kind == "map")?
            }
            _ => Js::Opaque {
                kind: kind.into(),
                path: self.path.clone(),
            },
        })
    }

    /// A map whose keys are not all text or numbers is a list of pairs.
    fn read_entries(&mut self, entries: &'a [Value], is_map: bool) -> Result<Js> {
        let name = |entry: &Value| match &entry[0] {
            Value::String(name) => Some(name.clone()),
            key => key["value"].as_number().map(ToString::to_string),
        };
        let is_named = entries.iter().all(|entry| name(entry).is_some());
        let (mut fields, mut pairs) = (Vec::new(), Vec::new());
        for (index, entry) in entries.iter().enumerate() {
            self.path.extend(is_map.then(|| json!([index])));
            let step = if is_map { json!(1) } else { entry[0].clone() };
            if let Some(name) = name(entry).filter(|_| is_named) {
                fields.push((name, self.read_at(step, &entry[1])?));
            } else {
                let key = match &entry[0] {
                    Value::String(name) => Js::Text(name.clone()),
                    key => self.read_at(json!(0), key)?,
                };
                pairs.push(Js::List(vec![key, self.read_at(step, &entry[1])?]));
            }
            self.path.pop_if(|_| is_map);
        }
        Ok(if is_named {
            Js::Object(fields)
        } else {
            Js::List(pairs)
        })
    }
}

impl Js {
    /// Its parts that the page must still be asked for.
    pub fn opaque_parts(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Opaque { .. } => vec![self],
            Self::List(items) => items.iter_mut().flat_map(Self::opaque_parts).collect(),
            Self::Object(fields) => fields
                .iter_mut()
                .flat_map(|(_, value)| value.opaque_parts())
                .collect(),
            _ => Vec::new(),
        }
    }
}

/// As JSON.
impl fmt::Display for Js {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index: usize| if index > 0 { "," } else { "" };
        match self {
            Self::Undefined | Self::Opaque { .. } => out.write_str("null"),
            Self::Literal(written) => out.write_str(written),
            Self::Text(text) => write!(out, "{}", json!(text)),
            Self::List(items) => {
                out.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{item}", comma(index))?;
                }
                out.write_str("]")
            }
            Self::Object(fields) => {
                out.write_str("{")?;
                let defined = fields
                    .iter()
                    .filter(|(_, value)| !matches!(value, Self::Undefined));
                for (index, (name, value)) in defined.enumerate() {
                    write!(out, "{}{}:{value}", comma(index), json!(name))?;
                }
                out.write_str("}")
            }
        }
    }
}
