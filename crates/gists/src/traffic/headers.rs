//! Decides which captured headers a call sends, and where it gets their values.

use std::collections::{BTreeMap, BTreeSet};

use super::{Sample, literal};

/// With names in lower case.
pub type Headers = BTreeMap<String, String>;

pub fn of(sample: &Sample) -> Headers {
    let all: Headers = serde_json::from_str(&sample.request_headers).unwrap_or_default();
    all.into_iter()
        .map(|(name, value)| (name.to_lowercase(), value))
        .collect()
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

/// The headers that belong to one endpoint.
#[derive(Default)]
pub struct Own {
    /// Each with a Python expression for its value.
    pub written: BTreeMap<String, String>,
    /// Copied at each call from a request to the same endpoint.
    pub copied: BTreeSet<String>,
}

impl Own {
    pub fn note(&mut self, headers: &Headers) {
        for (name, value) in headers {
            let expression = match name.as_str() {
                "accept" | "content-type" if value != "*/*" => literal(&media_types(value)),
                "x-requested-with" if value == "XMLHttpRequest" => literal(value),
                // A repeated key would make the site answer with the earlier result.
                _ if is_idempotency(name) => "_new_key()".into(),
                _ if is_override(name) => match method_override(headers) {
                    Some(method) => literal(method),
                    None => continue,
                },
                _ => {
                    self.copied
                        .extend((name.starts_with("x-") && !is_shared(name)).then(|| name.clone()));
                    continue;
                }
            };
            self.written.entry(name.clone()).or_insert(expression);
        }
    }
}
