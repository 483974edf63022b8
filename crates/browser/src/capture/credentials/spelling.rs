//! The ways in which one value is written in URLs, JSON, HTML and Base64.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// The Base64 of a shorter value says too little to tell it by.
const SHORTEST_IN_BASE64: usize = 12;

pub fn decoded(value: &str) -> String {
    percent_decode_str(value).decode_utf8_lossy().into()
}

/// As it reads between the quotes of a JSON string.
pub fn in_json(value: &str) -> String {
    let quoted = Value::from(value).to_string();
    quoted[1..quoted.len() - 1].into()
}

pub fn all(value: &str) -> BTreeSet<String> {
    let mut spellings = BTreeSet::new();
    for value in BTreeSet::from([value.to_owned(), decoded(value)]) {
        spellings.insert(form_urlencoded::byte_serialize(value.as_bytes()).collect());
        spellings.insert(in_json(&value));
        spellings.insert(in_json(&value).replace('/', r"\/"));
        spellings.insert(value.replace('&', "&amp;").replace('"', "&quot;"));
        if value.len() >= SHORTEST_IN_BASE64 {
            spellings.extend((0..3).map(|lead| in_base64(&value.as_bytes()[lead..])));
        }
        spellings.insert(value);
    }
    spellings
}

/// Only whole groups of three bytes read the same whatever follows them.
fn in_base64(bytes: &[u8]) -> String {
    STANDARD_NO_PAD.encode(&bytes[..bytes.len() / 3 * 3])
}
