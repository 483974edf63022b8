//! Merges our entry into JSON that may have comments and trailing commas.

use std::iter::once;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use crate::file::Flaw;
use crate::{Registration, SERVER};

/// The parser's default also forgives mistakes, such as a missing comma, that no client does.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

fn parse(text: &str) -> Result<CstRootNode, Flaw> {
    CstRootNode::parse(text, &JSONC).map_err(|error| Flaw {
        line: error.line_display(),
        cause: error.kind().to_string(),
    })
}

pub(crate) fn command(text: &str, servers: &str) -> Result<Option<Vec<String>>, Flaw> {
    let config = parse(text)?.to_serde_value().unwrap_or_default();
    Ok(config[servers].get(SERVER).map(|entry| {
        let words = once(&entry["command"]).chain(entry["args"].as_array().into_iter().flatten());
        words
            .filter_map(|word| word.as_str().map(Into::into))
            .collect()
    }))
}

pub(crate) fn merge(
    text: &str,
    servers: &str,
    typed: bool,
    wanted: &Registration,
) -> Result<Option<String>, Flaw> {
    let root = parse(text)?;
    let top = match root.value() {
        Some(value) => value
            .as_object()
            .ok_or_else(|| flaw(value, "the top level must be an object".into()))?,
        None => root.object_value_or_set(),
    };
    let entry = object(&object(&top, servers)?, SERVER)?;
    let (program, args) = wanted.command();
    if typed {
        set(&entry, "type", "stdio")?;
    }
    set(&entry, "command", program)?;
    set(&entry, "args", args)?;
    Ok(Some(root.to_string()).filter(|new| new != text))
}

/// The object under `key`, made if it is missing.
fn object(parent: &CstObject, key: &str) -> Result<CstObject, Flaw> {
    let property =
        find(parent, key)?.unwrap_or_else(|| parent.append(key, CstInputValue::Object(Vec::new())));
    property
        .object_value()
        .ok_or_else(|| flaw(property.into(), format!("\"{key}\" must be an object")))
}

/// An equal value is left alone, and so keeps its layout and comments.
fn set(
    entry: &CstObject,
    key: &str,
    value: impl Into<CstInputValue> + Into<Value> + Clone,
) -> Result<(), Flaw> {
    match find(entry, key)? {
        Some(property) if property.to_serde_value() == Some(value.clone().into()) => {}
        Some(property) => property.set_value(value.into()),
        None => drop(entry.append(key, value.into())),
    }
    Ok(())
}

/// Refuses a repeated key: we might edit one copy while the client reads the other.
fn find(parent: &CstObject, key: &str) -> Result<Option<CstObjectProp>, Flaw> {
    let mut found = parent
        .properties()
        .into_iter()
        .filter(|property| property.decoded_name().as_deref() == Some(key));
    match (found.next(), found.next()) {
        (_, Some(repeat)) => Err(flaw(repeat.into(), format!("\"{key}\" appears twice"))),
        (first, None) => Ok(first),
    }
}

fn flaw(node: CstNode, cause: String) -> Flaw {
    let before = node
        .ancestors()
        .map(CstNode::from)
        .chain(once(node.clone()))
        .flat_map(|up| {
            up.previous_siblings()
                .map(|sibling| sibling.to_string().matches('\n').count())
                .collect::<Vec<_>>()
        });
    Flaw {
        line: 1 + before.sum::<usize>(),
        cause,
    }
}
