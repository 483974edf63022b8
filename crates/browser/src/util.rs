//! Small helpers that every part uses.

use serde_json::Value;

/// The text at a JSON pointer, or nothing. Chrome's messages change, so none of their fields is
/// relied on.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

pub fn shorten(text: &str, length: usize) -> String {
    if text.len() <= length {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(length)])
    }
}

pub fn now() -> f64 {
    std::time::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs_f64()
}
