//! Finds the GraphQL operations in a request, and reads their names and variables.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Match, Regex};
use serde_json::{Map, Value};

use super::sample::Exchange;
use super::words::is_data;

/// A longer query loses its layout, to keep the file short.
const MOST_LINES: usize = 12;
/// What names a query that the server keeps.
const ID_FIELDS: [&str; 4] = ["id", "documentId", "doc_id", "queryId"];
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)""".*?"""|"(?:[^"\\]|\\.)*"|#[^\n]*|[\w$@.-]+|[^\s,]"#;
    Regex::new(pattern).expect("it is valid")
});

/// One operation, as one request had it.
#[derive(Clone)]
pub struct Call {
    pub name: String,
    pub is_mutation: bool,
    /// Empty if the server keeps it.
    query: String,
    pub variables: Map<String, Value>,
    /// What else the server needs to know the operation by.
    pub envelope: Map<String, Value>,
    pub is_batched: bool,
}

pub struct Declared {
    pub name: String,
    pub hint: Option<&'static str>,
    pub is_required: bool,
}

/// A string that stood in the query itself, and is now to be an argument.
pub struct Inline {
    /// The field or argument that it was given to.
    pub label: String,
    place: Range<usize>,
}

fn tokens(query: &str) -> Vec<Match<'_>> {
    let all = TOKEN.find_iter(query);
    all.filter(|token| !token.as_str().starts_with('#'))
        .collect()
}

fn is_string(token: &Match<'_>) -> bool {
    token.as_str().starts_with('"')
}

/// None if it is no GraphQL request. A batch has several.
pub fn calls(exchange: &Exchange<'_>) -> Vec<Call> {
    let found = match &exchange.sent {
        Some(Value::Array(batch)) => batch.iter().map(|one| Call::of(one, true)).collect(),
        Some(one) => Call::of(one, false).map(|call| vec![call]),
        None if exchange.sample.method == "GET" => {
            let fields = form_urlencoded::parse(exchange.query.as_bytes()).map(|(name, text)| {
                let object = serde_json::from_str(&text).ok().filter(Value::is_object);
                (name, object.unwrap_or(text.into()))
            });
            Call::of(&fields.collect(), false).map(|call| vec![call])
        }
        None => None,
    };
    found.unwrap_or_default()
}

impl Call {
    fn of(request: &Value, is_batched: bool) -> Option<Self> {
        let query = request["query"].as_str().unwrap_or_default();
        let wanted = request["operationName"]
            .as_str()
            .filter(|name| !name.is_empty());
        let mut envelope = Map::new();
        envelope.extend(wanted.map(|name| ("operationName".into(), name.into())));
        if let Some(hash) = request["extensions"]["persistedQuery"]["sha256Hash"].as_str() {
            let kept = serde_json::json!({"persistedQuery": {"version": 1, "sha256Hash": hash}});
            envelope.insert("extensions".into(), kept);
        }
        for field in ID_FIELDS.into_iter().filter(|_| query.is_empty()) {
            envelope.extend(request[field].as_str().map(|id| (field.into(), id.into())));
        }
        let words: Vec<&str> = tokens(query).iter().map(Match::as_str).collect();
        let (name, is_mutation) = match definition(&words, wanted) {
            Some(start) => (name_at(&words[start..])?, words[start] == "mutation"),
            // Only a GET shows that an operation which the server keeps is a query.
            None if query.is_empty() && envelope.len() > 1 => (wanted?, true),
            None => return None,
        };
        Some(Self {
            name: name.into(),
            is_mutation,
            query: query.into(),
            variables: request["variables"]
                .as_object()
                .cloned()
                .unwrap_or_default(),
            envelope,
            is_batched,
        })
    }

    /// The same for all calls of one operation.
    pub fn identity(&self) -> String {
        if let Some(extensions) = self.envelope.get("extensions") {
            return format!("{} {}", self.name, extensions["persistedQuery"]);
        }
        let words = tokens(&self.query).into_iter();
        let words = words.map(|token| {
            if is_string(&token) {
                "\""
            } else {
                token.as_str()
            }
        });
        format!("{} {}", self.name, words.collect::<Vec<_>>().join(" "))
    }

    pub fn has_query(&self) -> bool {
        !self.query.is_empty()
    }

    pub fn declared(&self) -> Vec<Declared> {
        let words: Vec<&str> = tokens(&self.query).iter().map(Match::as_str).collect();
        let wanted = self.envelope.get("operationName").and_then(Value::as_str);
        let head = &words[definition(&words, wanted).unwrap_or(0)..];
        let Some(open) = head
            .iter()
            .take(3)
            .take_while(|word| **word != "{")
            .position(|word| *word == "(")
        else {
            return Vec::new();
        };
        let list = head[open + 1..]
            .split(|word| *word == ")")
            .next()
            .unwrap_or_default();
        let declare = |words: &[&str]| {
            let [name, ":", rest @ ..] = words else {
                return None;
            };
            let kind = rest
                .split(|word| *word == "=" || word.starts_with('@'))
                .next()?;
            Some(Declared {
                name: name.strip_prefix('$')?.into(),
                hint: hint(kind.first()?),
                is_required: kind.ends_with(&["!"]) && !rest.contains(&"="),
            })
        };
        let each = list.chunk_by(|_, next| !next.starts_with('$'));
        each.filter_map(declare).collect()
    }

    /// The strings in the query that are data: `others` differ there, or the site treats it so.
    pub fn inlines(&self, others: &[Self], values: &HashSet<String>) -> Vec<Inline> {
        if self.envelope.contains_key("extensions") {
            return Vec::new();
        }
        let ours = tokens(&self.query);
        let theirs: Vec<_> = others.iter().map(|other| tokens(&other.query)).collect();
        let mut inlines = Vec::new();
        let mut label = "";
        for (index, token) in ours.iter().enumerate() {
            let text = token.as_str().trim_matches('"');
            if token.as_str() == ":" && index > 0 {
                label = ours[index - 1].as_str();
            }
            let differs = |other: &Vec<Match<'_>>| {
                other.get(index).map(Match::as_str) != Some(token.as_str())
            };
            let is_default = index > 0 && ours[index - 1].as_str() == "=";
            if is_string(token)
                && !is_default
                && (self.is_mutation
                    || is_data(text)
                    || values.contains(text)
                    || theirs.iter().any(differs))
            {
                let (label, place) = (label.into(), token.range());
                inlines.push(Inline { label, place });
            }
        }
        inlines
    }

    /// The query, with `$__0`, `$__1` and so on in the place of `inlines`.
    pub fn text(&self, inlines: &[Inline]) -> String {
        let mut text = self.query.clone();
        for (number, inline) in inlines.iter().enumerate().rev() {
            text.replace_range(inline.place.clone(), &format!("$__{number}"));
        }
        // A server checks a query against its hash.
        if text.lines().count() <= MOST_LINES || self.envelope.contains_key("extensions") {
            return text;
        }
        let mut filled = String::new();
        let mut end = 0;
        for token in tokens(&text) {
            if token.start() > end && end > 0 {
                filled.push(' ');
            }
            filled += token.as_str();
            end = token.end();
        }
        filled
    }
}

/// Where the operation starts that is named so, or else the first.
fn definition(words: &[&str], wanted: Option<&str>) -> Option<usize> {
    let mut depth = 0;
    let mut starts = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if depth == 0 && (index == 0 || words[index - 1] == "}") {
            starts.push(index);
        }
        depth += i32::from(["{", "("].contains(word)) - i32::from(["}", ")"].contains(word));
    }
    let is_wanted = |start: &usize| {
        ["query", "mutation", "{"].contains(&words[*start])
            && wanted.is_none_or(|name| name_at(&words[*start..]) == Some(name))
    };
    let is_whole = depth == 0 && words.ends_with(&["}"]);
    starts.into_iter().find(is_wanted).filter(|_| is_whole)
}

/// The operation's name, or else that of its first field.
fn name_at<'a>(words: &[&'a str]) -> Option<&'a str> {
    let is_name = |word: &&str| word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let first_field = || {
        let after_variables = match words.get(1) {
            Some(&"(") => words.iter().position(|word| *word == ")")?,
            _ => 0,
        };
        words[after_variables..]
            .iter()
            .copied()
            .skip_while(|word| *word != "{")
            .nth(1)
    };
    words
        .get(1)
        .copied()
        .filter(is_name)
        .or_else(first_field)
        .filter(is_name)
}

fn hint(kind: &str) -> Option<&'static str> {
    Some(match kind {
        "[" => "list[Any]",
        "String" => "str",
        "ID" => "str | int",
        "Int" => "int",
        "Float" => "float",
        "Boolean" => "bool",
        _ => return None,
    })
}
