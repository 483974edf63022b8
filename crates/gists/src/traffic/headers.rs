//! Decides which captured headers a call sends, and where it gets their values.

use std::collections::{BTreeMap, BTreeSet};

use super::python::literal;
use super::words::{is_among, is_data};

/// With names in lower case.
pub type Headers = BTreeMap<String, String>;

/// Those that Chrome sets by itself, beside all that start with `sec-`, `proxy-` or `:`.
const BROWSERS_OWN: &str = "accept-charset accept-encoding connection content-length cookie date \
    dnt host keep-alive origin priority referer te upgrade-insecure-requests user-agent";
/// Parts of the names of headers whose values are a programmer's words.
const OF_PROTOCOL: &str = "accept ajax cache client format language locale mode platform pragma \
    prefer requested type version";

pub fn parse(json: &str) -> Headers {
    let all: Headers = serde_json::from_str(json).unwrap_or_default();
    all.into_iter()
        .map(|(name, value)| (name.to_lowercase(), value))
        .collect()
}

pub fn is_browsers_own(name: &str) -> bool {
    is_among(BROWSERS_OWN, name)
        || ["sec-", "proxy-", ":"]
            .iter()
            .any(|start| name.starts_with(start))
}

/// Of a header or a field.
pub fn is_csrf(name: &str) -> bool {
    let name = name.to_lowercase();
    name == "_token"
        || ["csrf", "xsrf", "authenticity_token", "verificationtoken"]
            .iter()
            .any(|word| name.contains(word))
}

/// Whether it proves who is calling, and so holds for every endpoint.
pub fn is_shared(name: &str) -> bool {
    let is_auth = |word: &str| {
        [
            "auth",
            "authorization",
            "authentication",
            "apikey",
            "jwt",
            "secret",
            "session",
        ]
        .contains(&word)
            || word.ends_with("token")
    };
    let is_key = ["api-key", "access-key", "subscription-key"]
        .iter()
        .any(|end| name.ends_with(end));
    let is_cursor = ["page", "continuation", "next"]
        .iter()
        .any(|word| name.contains(word));
    !is_idempotency(name)
        && !is_cursor
        && (is_csrf(name) || is_key || name.split(['-', '_']).any(is_auth))
}

fn is_idempotency(name: &str) -> bool {
    name.contains("idempoten") || name == "x-request-id"
}

fn is_override(name: &str) -> bool {
    name.ends_with("method-override") || name == "x-http-method"
}

/// The method that a header puts in place of the request's.
pub fn method_override(headers: &Headers) -> Option<&'static str> {
    let (_, value) = headers.iter().find(|(name, _)| is_override(name))?;
    let methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "MERGE"];
    methods
        .into_iter()
        .find(|method| method.eq_ignore_ascii_case(value))
}

/// Without parameters that could be somebody's data, such as a boundary.
fn media_types(text: &str) -> String {
    let is_kept = |part: &&str| {
        part.split_once('=')
            .is_none_or(|(name, _)| ["q", "v", "version", "odata"].contains(&name.trim()))
    };
    let one = |kind: &str| {
        kind.split(';')
            .filter(is_kept)
            .collect::<Vec<_>>()
            .join(";")
    };
    text.split(',').map(one).collect::<Vec<_>>().join(",")
}

/// Whether the header is the same for every user, and so can be written in the file.
fn is_constant(name: &str, value: &str) -> bool {
    let has_word = |words| name.split(['-', '_']).any(|word| is_among(words, word));
    let is_simple = |c: char| c.is_ascii_alphanumeric() || "-_.=".contains(c);
    let is_word = value.len() <= 24 && value.chars().all(is_simple);
    let is_sayable = has_word("version") || value.len() <= 2 || !is_data(&value.replace('=', "-"));
    ["true", "false", "XMLHttpRequest"].contains(&value)
        || (has_word(OF_PROTOCOL) && !has_word("id key user") && is_word && is_sayable)
}

/// The headers that belong to one endpoint.
#[derive(Default)]
pub struct Own {
    /// Each with a Python expression for its value.
    pub written: BTreeMap<String, String>,
    /// Copied at each call from a request to the same endpoint.
    pub copied: BTreeSet<String>,
    /// Those that are about one state of one resource, and so are the caller's to give.
    pub asked: BTreeSet<String>,
}

impl Own {
    /// Of two values, the one that is noted first is written.
    pub fn note(&mut self, headers: &Headers) {
        for (name, value) in headers {
            let expression = match name.as_str() {
                "accept" if value == "*/*" => continue,
                "accept" | "content-type" => literal(&media_types(value)),
                // A repeated key would make the site answer with the earlier result.
                _ if is_idempotency(name) => "NEW_KEY".into(),
                _ if is_override(name) => match method_override(headers) {
                    Some(method) => literal(method),
                    None => continue,
                },
                _ if is_shared(name) => continue,
                _ if name.starts_with("if-") || name == "range" => {
                    self.asked.insert(name.clone());
                    continue;
                }
                _ if is_constant(name, value) => literal(value),
                _ => {
                    self.copied.insert(name.clone());
                    continue;
                }
            };
            self.written.entry(name.clone()).or_insert(expression);
        }
    }
}
