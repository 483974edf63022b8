//! Groups requests into endpoints, telling the fixed parts of a path from its ids.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{Sample, headers, shape};

/// Names that have digits, and are not ids.
const TERMS: &str = "2fa 3d 3ds a11y b2b b2c base32 base64 e2e ec2 fido2 h264 i18n \
                     ipv4 ipv6 k8s l10n md5 mp3 mp4 p2p route53 s3 saml2 sha1 sha256 sha512 u2f \
                     utf8 web3 x509";
/// Fields whose values are a programmer's words, as the fixed parts of a path are.
const SELECTORS: &str = "action cmd command event field kind method mode op operation order sort \
    state status type view";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Fixed(String),
    /// `suffix` is such as `.json`.
    Id {
        suffix: String,
    },
}

pub struct Field {
    pub name: String,
    pub hint: &'static str,
    pub seen: usize,
}

#[derive(Default)]
pub struct Endpoint {
    pub method: String,
    /// What the site takes the method to be, which a header can override.
    pub verb: String,
    pub headers: headers::Own,
    pub origin: String,
    pub path: Vec<Part>,
    pub samples: usize,
    pub query: Vec<Field>,
    pub json: Vec<Field>,
    pub form: Vec<Field>,
    /// One that is not a set of named fields.
    pub has_other_body: bool,
    pub may_send_files: bool,
    pub response: Option<Value>,
}

pub fn is_version(text: &str) -> bool {
    let rest = text
        .strip_prefix('v')
        .or(text.strip_prefix("oauth"))
        .unwrap_or_default();
    rest.starts_with(|c: char| c.is_ascii_digit())
        && rest.len() <= 7
        && rest.chars().filter(char::is_ascii_digit).count() <= 2
}

/// Whether a path segment or a key is somebody's data, not a name that a programmer chose.
pub fn is_data(text: &str) -> bool {
    let digits = text.chars().filter(char::is_ascii_digit).count();
    let has_odd_case = text.chars().filter(char::is_ascii_uppercase).count() > 5
        && text.contains(char::is_lowercase);
    text.chars().count() > 40
        || has_odd_case
        || text.contains(['@', '%', ' ', '='])
        || (digits > 0
            && !is_version(text)
            && !is_among(TERMS, text)
            && (digits > 2 || !text.starts_with(char::is_alphabetic)))
}

fn is_among(words: &str, text: &str) -> bool {
    words.split_whitespace().any(|word| word == text)
}

/// The strings that the site treats as data.
pub fn values(samples: &[Sample]) -> HashSet<String> {
    let mut values = HashSet::new();
    let bodies = samples
        .iter()
        .flat_map(|sample| [json(&sample.body), json(&sample.post_data)]);
    for body in bodies.flatten() {
        collect_values(&body, &mut values);
    }
    values
}

/// A path segment as a person would write it.
pub fn decoded(segment: &str) -> String {
    let escaped = segment
        .replace('+', "%2B")
        .replace('&', "%26")
        .replace('=', "%3D");
    form_urlencoded::parse(escaped.as_bytes())
        .map(|(text, _)| text)
        .collect()
}

fn collect_values(value: &Value, values: &mut HashSet<String>) {
    match value {
        Value::String(text) => drop(values.insert(text.clone())),
        Value::Array(items) => items.iter().for_each(|item| collect_values(item, values)),
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, field)| !(field.is_string() && is_among(SELECTORS, name)))
            .for_each(|(_, field)| collect_values(field, values)),
        _ => {}
    }
}

fn json(text: &Option<String>) -> Option<Value> {
    serde_json::from_str(text.as_deref()?).ok()
}

fn parts(path: &str, values: &HashSet<String>) -> Vec<Part> {
    let mut parts = Vec::new();
    for segment in path.split('/') {
        let (stem, suffix) = [".json", ".xml", ".csv"]
            .iter()
            .find_map(|suffix| Some((segment.strip_suffix(suffix)?, *suffix)))
            .unwrap_or((segment, ""));
        let stem = &decoded(stem);
        let is_prefix =
            |part: &Part| matches!(part, Part::Fixed(name) if name == "api" || is_version(name));
        // Straight after the prefix comes a resource's name, seldom an id.
        let is_name =
            is_version(stem) || is_among(TERMS, stem) || parts.last().is_some_and(is_prefix);
        let has_digit = stem.contains(|c: char| c.is_ascii_digit()) && !is_name;
        // A slug looks like any word, but the site will have sent it as a value.
        let follows_name = parts
            .last()
            .is_some_and(|part| matches!(part, Part::Fixed(_)) && !is_prefix(part));
        let is_id = has_digit
            || is_data(stem)
            || (segment.contains('%') && !stem.chars().all(char::is_alphabetic))
            || (follows_name && !stem.is_empty() && values.contains(stem));
        parts.push(if is_id {
            Part::Id {
                suffix: suffix.into(),
            }
        } else {
            Part::Fixed(segment.into())
        });
    }
    parts
}

fn note(fields: &mut Vec<Field>, found: impl IntoIterator<Item = (String, &'static str)>) {
    for (name, hint) in found.into_iter().filter(|(name, _)| !is_data(name)) {
        match fields.iter_mut().find(|field| field.name == name) {
            Some(field) => {
                field.seen += 1;
                if field.hint != hint {
                    field.hint = "Any";
                }
            }
            None => fields.push(Field {
                name,
                hint,
                seen: 1,
            }),
        }
    }
}

fn encoded_fields(text: &str) -> Vec<(String, &'static str)> {
    let mut fields: Vec<(String, &'static str)> = Vec::new();
    for (name, value) in form_urlencoded::parse(text.as_bytes()) {
        let typed = serde_json::from_str::<Value>(&value)
            .ok()
            .filter(|value| value.is_i64() || value.is_boolean());
        match fields.iter_mut().find(|(known, _)| *known == name) {
            Some((_, hint)) => *hint = "list[str]",
            None => fields.push((name.into(), typed.as_ref().map_or("str", shape::hint))),
        }
    }
    fields
}

fn multipart_fields(text: &str) -> impl Iterator<Item = (String, &'static str)> {
    let names = text
        .split("form-data; name=\"")
        .skip(1)
        .filter_map(|part| part.split_once("\"\r\n"));
    let names = names
        .filter(|(name, _)| !name.contains('"'))
        .map(|(name, _)| (name.to_owned(), "str"));
    names.collect::<BTreeMap<_, _>>().into_iter()
}

pub fn group(samples: &[Sample], values: &HashSet<String>) -> Vec<Endpoint> {
    let mut endpoints: BTreeMap<_, Endpoint> = BTreeMap::new();
    for sample in samples {
        let (address, query) = sample.url.split_once('?').unwrap_or((&sample.url, ""));
        let [scheme, "", host, path] = address.splitn(4, '/').collect::<Vec<_>>()[..] else {
            continue;
        };
        let origin = format!("{scheme}//{}", host.rsplit('@').next().unwrap_or(host));
        let path = parts(path, values);
        let sent = headers::of(sample);
        let verb = headers::method_override(&sent)
            .unwrap_or(&sample.method)
            .to_owned();
        let key = (
            origin.clone(),
            path.clone(),
            sample.method.clone(),
            verb.clone(),
        );
        let endpoint = endpoints.entry(key).or_insert(Endpoint {
            method: sample.method.clone(),
            verb,
            origin,
            path,
            ..Endpoint::default()
        });
        endpoint.samples += 1;
        note(&mut endpoint.query, encoded_fields(query));
        endpoint.headers.note(&sent);
        let is_of_type = |kind: &str| {
            sent.get("content-type")
                .is_some_and(|value| value.contains(kind))
        };
        let is_form = is_of_type("urlencoded");
        match (json(&sample.post_data), sample.post_data.as_deref()) {
            (_, text) if is_of_type("multipart/form-data") => {
                // The browser may withhold a body that has files in it.
                endpoint.may_send_files |= text.is_none_or(|text| text.contains("; filename="));
                endpoint.has_other_body |= text.is_none();
                note(
                    &mut endpoint.form,
                    multipart_fields(text.unwrap_or_default()),
                );
            }
            (Some(Value::Object(fields)), _)
                if !fields.is_empty()
                    && !fields.keys().any(|name| is_data(name))
                    && !shape::are_alike(&fields) =>
            {
                note(
                    &mut endpoint.json,
                    fields
                        .iter()
                        .map(|(name, value)| (name.clone(), shape::hint(value))),
                );
            }
            (_, Some(text)) if is_form => note(&mut endpoint.form, encoded_fields(text)),
            (_, Some(_)) => endpoint.has_other_body = true,
            (_, None) => {}
        }
        if let Some(response) = json(&sample.body) {
            shape::merge(endpoint.response.get_or_insert_default(), response);
        }
    }
    endpoints.into_values().collect()
}
