//! Lists a session's variables.

use std::cmp::Reverse;

use bytesize::ByteSize;
use repld_session::Variable;

use crate::words::{clip, list};

/// Of more than this, the largest are described, and the rest only named.
const DESCRIBED: usize = 100;
/// A smaller size is not worth its words, nor a place ahead of later variables.
const NOTABLE_BYTES: u64 = 1024;

pub fn listing(variables: &[Variable]) -> String {
    if variables.is_empty() {
        return "(no variables)".into();
    }
    let is_module = |variable: &&Variable| variable.type_name == "module";
    let (modules, mut values): (Vec<_>, Vec<_>) = variables.iter().partition(is_module);
    if values.len() > DESCRIBED {
        // Among equals, the latest come first.
        values.reverse();
        values.sort_by_key(|variable| Reverse(notable_bytes(variable)));
    }
    let (described, rest) = values.split_at(DESCRIBED.min(values.len()));
    let mut text: String = described
        .iter()
        .map(|variable| describe(variable))
        .collect();
    let has_large = rest
        .iter()
        .any(|variable| notable_bytes(variable).is_some());
    let kind = if has_large { "smaller" } else { "earlier" };
    text += &name_all(&format!("{} {kind}", rest.len()), rest);
    text + &name_all("modules", &modules)
}

fn notable_bytes(variable: &Variable) -> Option<u64> {
    variable.bytes.filter(|bytes| *bytes >= NOTABLE_BYTES)
}

fn describe(variable: &Variable) -> String {
    let mut shape = format!("{} {}", variable.type_name, variable.size)
        .trim_end()
        .to_owned();
    if let Some(bytes) = notable_bytes(variable) {
        shape += &format!(", {}", ByteSize(bytes));
    }
    format!("{}: {shape} = {}\n", variable.name, variable.repr)
}

fn name_all(title: &str, group: &[&Variable]) -> String {
    if group.is_empty() {
        return String::new();
    }
    let names = list(group.iter().map(|variable| &variable.name));
    format!("{title}: {}\n", clip(&names, 1000))
}
