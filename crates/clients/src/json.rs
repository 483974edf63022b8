//! Edits a JSON file in place, so that all that we do not set keeps its bytes.

use std::iter::once;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use crate::file::Flaw;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Strict,
    Comments,
    CommentsAndTrailingCommas,
}

pub(crate) fn parse(text: &str, dialect: Dialect) -> Result<CstRootNode, Flaw> {
    // The parser's default also forgives mistakes, such as a missing comma, that no client does.
    let options = ParseOptions {
        allow_comments: dialect != Dialect::Strict,
        allow_trailing_commas: dialect == Dialect::CommentsAndTrailingCommas,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    CstRootNode::parse(text, &options).map_err(|error| Flaw {
        line: error.line_display(),
        cause: format!("{}, so the client rejects this file", error.kind()),
    })
}

/// The text after `change` has worked on its top level.
pub(crate) fn edit(
    text: &str,
    dialect: Dialect,
    change: impl FnOnce(&CstObject) -> Result<(), Flaw>,
) -> Result<String, Flaw> {
    let root = parse(text, dialect)?;
    let top = match root.value() {
        Some(value) => value
            .as_object()
            .ok_or_else(|| flaw(value, "the top level must be an object".into()))?,
        None => root.object_value_or_set(),
    };
    change(&top)?;
    Ok(root.to_string())
}

/// The object under `key`, made if it is missing.
pub(crate) fn object(parent: &CstObject, key: &str) -> Result<CstObject, Flaw> {
    let property =
        find(parent, key)?.unwrap_or_else(|| parent.append(key, CstInputValue::Object(Vec::new())));
    property
        .object_value()
        .ok_or_else(|| flaw(property.into(), format!("\"{key}\" must be an object")))
}

/// The array under `key`, made if it is missing.
pub(crate) fn array(parent: &CstObject, key: &str) -> Result<CstArray, Flaw> {
    let property =
        find(parent, key)?.unwrap_or_else(|| parent.append(key, CstInputValue::Array(Vec::new())));
    property
        .array_value()
        .ok_or_else(|| flaw(property.into(), format!("\"{key}\" must be an array")))
}

/// Refuses an object that has one of these keys.
pub(crate) fn forbid(
    parent: &CstObject,
    keys: &[&str],
    cause: fn(&str) -> String,
) -> Result<(), Flaw> {
    for key in keys {
        if let Some(property) = find(parent, key)? {
            return Err(flaw(property.into(), cause(key)));
        }
    }
    Ok(())
}

/// Sets each field of an object, and leaves the other keys.
pub(crate) fn set_all(parent: &CstObject, fields: &Value) -> Result<(), Flaw> {
    for (key, value) in fields.as_object().into_iter().flatten() {
        set(parent, key, value)?;
    }
    Ok(())
}

/// An equal value is left alone, and so keeps its layout and comments.
fn set(parent: &CstObject, key: &str, value: &Value) -> Result<(), Flaw> {
    match find(parent, key)? {
        Some(property) if property.to_serde_value().as_ref() == Some(value) => {}
        Some(property) => property.set_value(input(value)),
        None => drop(parent.append(key, input(value))),
    }
    Ok(())
}

pub(crate) fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| (key.clone(), input(value));
            CstInputValue::Object(fields.iter().map(field).collect())
        }
    }
}

/// Refuses a repeated key: we might edit one copy while the client reads the other.
fn find(parent: &CstObject, key: &str) -> Result<Option<CstObjectProp>, Flaw> {
    let mut found = parent
        .properties()
        .into_iter()
        .filter(|property| property.decoded_name().as_deref() == Some(key));
    let first = found.next();
    match found.next() {
        Some(repeat) => Err(flaw(repeat.into(), format!("\"{key}\" appears twice"))),
        None => Ok(first),
    }
}

fn flaw(node: CstNode, cause: String) -> Flaw {
    let mut line = 1;
    for level in node
        .ancestors()
        .map(CstNode::from)
        .chain(once(node.clone()))
    {
        for earlier in level.previous_siblings() {
            line += earlier.to_string().matches('\n').count();
        }
    }
    Flaw { line, cause }
}
