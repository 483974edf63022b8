//! Merges our entry into Codex's TOML.

use std::ops::Range;

use toml_edit::{Array, Document, Item, Table, TableLike, Value};

use crate::file::Flaw;
use crate::{Registration, SERVER};

const SERVERS: &str = "mcp_servers";

/// Codex hands a server only a few variables unless told of more. These choose the daemon and the interpreter.
const FORWARDED: [&str; 3] = ["XDG_RUNTIME_DIR", "VIRTUAL_ENV", "CONDA_PREFIX"];

fn flaw(text: &str, span: Option<Range<usize>>, cause: &str) -> Flaw {
    Flaw::at(text.as_bytes(), span.map_or(0, |span| span.start), cause)
}

fn parse(text: &str) -> Result<Document<&str>, Flaw> {
    Document::parse(text).map_err(|error| flaw(text, error.span(), error.message()))
}

pub(crate) fn command(text: &str) -> Result<Option<Vec<String>>, Flaw> {
    Ok(parse(text)?
        .get(SERVERS)
        .and_then(|servers| servers.get(SERVER))
        .map(|entry| {
            let arguments = entry
                .get("args")
                .and_then(Item::as_array)
                .into_iter()
                .flatten();
            let words = entry
                .get("command")
                .and_then(Item::as_value)
                .into_iter()
                .chain(arguments);
            words
                .filter_map(|word| word.as_str().map(Into::into))
                .collect()
        }))
}

pub(crate) fn merge(text: &str, wanted: &Registration) -> Result<Option<String>, Flaw> {
    let parsed = parse(text)?;
    // The editable form forgets where things were, so the shape is checked first.
    let servers = parsed.get(SERVERS);
    for (key, item) in [
        (SERVERS, servers),
        (SERVER, servers.and_then(|servers| servers.get(SERVER))),
    ] {
        if let Some(item) = item.filter(|item| !item.is_table_like()) {
            return Err(flaw(text, item.span(), &format!("`{key}` must be a table")));
        }
    }

    let mut document = parsed.into_mut();
    let before = document.to_string();
    // New tables go at the end, which is before the file's last comments unless those move.
    let closing = document.trailing().as_str().unwrap_or_default().to_owned();
    let is_new = document
        .get(SERVERS)
        .is_none_or(|servers| servers.is_table() && servers.get(SERVER).is_none());
    let entry = table(table(document.as_item_mut(), SERVERS), SERVER);
    let moves_closing = is_new && !closing.trim().is_empty();
    if let Some(header) = entry.as_table_mut().filter(|_| moves_closing) {
        header
            .decor_mut()
            .set_prefix(format!("{}\n\n", closing.trim_end()));
    }
    let entry = entry.as_table_like_mut().expect("the shape was checked");
    let (program, args) = wanted.command();
    set(entry, "command", program.into());
    set(entry, "args", Array::from_iter(args).into());
    if !entry.contains_key("env_vars") {
        set(entry, "env_vars", Array::from_iter(FORWARDED).into());
    }
    if moves_closing {
        document.set_trailing("");
    }
    Ok(Some(document.to_string()).filter(|new| *new != before))
}

/// The table under `key`, made in the style of its parent if it is missing.
fn table<'a>(parent: &'a mut Item, key: &str) -> &'a mut Item {
    let mut new = Table::new();
    new.set_implicit(true);
    let new = if parent.is_inline_table() {
        new.into_inline_table().into()
    } else {
        Item::Table(new)
    };
    parent[key].or_insert(new)
}

/// An equal value is left alone; another takes over the comments around the old one.
fn set(entry: &mut dyn TableLike, key: &str, mut value: Value) {
    match entry.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) if same(old, &value) => {}
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(entry.insert(key, value.into())),
    }
}

/// Compares strings and arrays of them, however they are quoted and spaced.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => a.value() == b.value(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        _ => false,
    }
}
