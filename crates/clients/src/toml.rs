//! Merges our entry into Codex's TOML.

use std::ops::Range;

use toml_edit::{Array, Document, Item, Table, TableLike, Value};

use crate::file::Flaw;
use crate::server::remote_key_cause;
use crate::{Registration, SERVER};

const SERVERS: &str = "mcp_servers";
const APPROVAL: &str = "default_tools_approval_mode";
const APPROVED: &str = "approve";

/// Codex hands a server only a few variables unless told of more. These choose the interpreter,
/// the display for Chrome, the folders of repld and Codex, and the conversation's name.
pub const FORWARDED: [&str; 10] = [
    "XDG_RUNTIME_DIR",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "CODEX_HOME",
    "REPLD_CLIENT",
];
/// Every release has written these. A list that lacks one is the user's own choice.
const ALWAYS_FORWARDED: &[&str] = FORWARDED.split_at(3).0;

fn flaw(text: &str, span: Option<Range<usize>>, cause: &str) -> Flaw {
    Flaw::at(text.as_bytes(), span.map_or(0, |span| span.start), cause)
}

fn parse(text: &str) -> Result<Document<&str>, Flaw> {
    Document::parse(text).map_err(|error| flaw(text, error.span(), error.message()))
}

pub(crate) fn read(text: &str) -> Result<serde_json::Value, Flaw> {
    toml_edit::de::from_str(text).map_err(|error| flaw(text, error.span(), error.message()))
}

/// Whether Codex runs our tools without asking.
pub(crate) fn is_approved(text: &str) -> Result<bool, Flaw> {
    Ok(read(text)?[SERVERS][SERVER][APPROVAL] == APPROVED)
}

pub(crate) fn merge(text: &str, wanted: &Registration) -> Result<String, Flaw> {
    let parsed = parse(text)?;
    // The editable form forgets where things were, so the shape is checked first.
    let servers = parsed.get(SERVERS);
    let old_entry = servers.and_then(|servers| servers.get(SERVER));
    for (key, item) in [(SERVERS, servers), (SERVER, old_entry)] {
        if let Some(item) = item.filter(|item| !item.is_table_like()) {
            return Err(flaw(text, item.span(), &format!("`{key}` must be a table")));
        }
    }
    for key in wanted.client.remote_keys() {
        if let Some(item) = old_entry.and_then(|entry| entry.get(key)) {
            return Err(flaw(text, item.span(), &remote_key_cause(key)));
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
    let command = wanted.command();
    set(entry, "command", command[0].into());
    set(
        entry,
        "args",
        Array::from_iter(command[1..].to_vec()).into(),
    );
    forward_variables(entry);
    forward_passed_variables(entry, &wanted.bridge_args);
    set_approval(entry, text, wanted)?;
    if moves_closing {
        document.set_trailing("");
    }
    let after = document.to_string();
    // Printing a document can tidy it, which is no reason to write the file.
    Ok(if after == before { text.into() } else { after })
}

fn forward_variables(entry: &mut dyn TableLike) {
    if !entry.contains_key("env_vars") {
        return set(entry, "env_vars", Array::from_iter(FORWARDED).into());
    }
    let Some(names) = entry.get_mut("env_vars").and_then(Item::as_array_mut) else {
        return;
    };
    let has = |names: &Array, name| names.iter().any(|other| other.as_str() == Some(name));
    if ALWAYS_FORWARDED.iter().all(|name| has(names, *name)) {
        for name in FORWARDED {
            if !has(names, name) {
                names.push(name);
            }
        }
    }
}

/// The bridge cannot pass on a variable that Codex does not give it.
fn forward_passed_variables(entry: &mut dyn TableLike, arguments: &[String]) {
    let Some(names) = entry.get_mut("env_vars").and_then(Item::as_array_mut) else {
        return;
    };
    for pair in arguments.windows(2).filter(|pair| pair[0] == "--pass-env") {
        if !names.iter().any(|name| name.as_str() == Some(&pair[1])) {
            names.push(&pair[1]);
        }
    }
}

/// `codex exec` refuses tools that need approval. Only a confined bridge can do without it, and it
/// must not keep that right when the sandbox is taken away.
fn set_approval(entry: &mut dyn TableLike, old: &str, wanted: &Registration) -> Result<(), Flaw> {
    let before = read(old)?;
    let old_arguments = before[SERVERS][SERVER]["args"]
        .as_array()
        .into_iter()
        .flatten();
    let old_arguments: Vec<&str> = old_arguments.filter_map(|word| word.as_str()).collect();
    if is_confined(&wanted.bridge_args) {
        if !wanted.server_only && !entry.contains_key(APPROVAL) {
            set(entry, APPROVAL, APPROVED.into());
        }
    } else if is_confined(&old_arguments) && is_approved(old)? {
        entry.remove(APPROVAL);
    }
    Ok(())
}

/// Whether a bridge with these words in its command line runs all code in a sandbox.
fn is_confined(words: &[impl AsRef<str>]) -> bool {
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    let mode = words.iter().enumerate().rev().find_map(|(place, word)| {
        if *word == "--sandbox" {
            words.get(place + 1).copied()
        } else {
            word.strip_prefix("--sandbox=")
        }
    });
    matches!(
        mode,
        Some("read-only" | "workspace-write" | "inherit-codex")
    )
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
