//! Groups requests into endpoints. Each GraphQL operation is one of its own.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fields::Fields;
use super::paths::{Evidence, Part, Template};
use super::sample::{Exchange, decoded};
use super::words::is_data;
use super::{graphql, headers, shape};

pub struct Endpoint {
    pub method: String,
    /// What the site takes the method to be, which a header can override.
    pub verb: String,
    pub origin: String,
    pub path: Template,
    pub seen: Seen,
}

/// What its requests had.
#[derive(Default)]
pub struct Seen {
    pub samples: usize,
    pub headers: headers::Own,
    pub query: Fields,
    /// Of a GraphQL operation, its variables.
    pub json: Fields,
    pub form: Fields,
    /// One that is not a set of named fields.
    pub other_body: Option<Value>,
    pub may_send_files: bool,
    /// How many were answered with a redirect, as a form is that the site accepts.
    pub redirects: usize,
    pub response: Option<Value>,
    pub calls: Vec<graphql::Call>,
    pub is_upkeep: bool,
}

impl Endpoint {
    /// Whether it reads the user's data, and changes nothing.
    pub fn carries_data(&self) -> bool {
        if let Some(call) = self.operation() {
            return !call.is_mutation || self.method == "GET";
        }
        let has_content = match &self.seen.response {
            Some(Value::Object(fields)) => !fields.is_empty(),
            Some(other) => other.is_array(),
            None => false,
        };
        self.method == "GET" && self.verb == "GET" && has_content && !self.seen.is_upkeep
    }

    /// The call that has its query, if any has.
    pub fn operation(&self) -> Option<&graphql::Call> {
        let calls = &self.seen.calls;
        calls.iter().find(|call| call.has_query()).or(calls.first())
    }
}

type Key = (String, Vec<Part>, String, String, Option<String>);

pub fn group(exchanges: &[&Exchange<'_>], evidence: &Evidence) -> Vec<Endpoint> {
    let mut endpoints: BTreeMap<Key, Endpoint> = BTreeMap::new();
    // Where one address gives both JSON and HTML, the headers that got JSON are to be written.
    let (with_data, others): (Vec<&Exchange<'_>>, _) = exchanges
        .iter()
        .partition(|exchange| exchange.answer.is_some());
    for exchange in with_data.into_iter().chain(others) {
        let calls = graphql::calls(exchange);
        if calls.is_empty() {
            seen_at(&mut endpoints, exchange, evidence, None).note_request(exchange);
        }
        for (index, call) in calls.into_iter().enumerate() {
            let answer = exchange.answer.as_ref();
            let answer = answer.and_then(|all| {
                if call.is_batched {
                    all.get(index)
                } else {
                    Some(all)
                }
            });
            let seen = seen_at(&mut endpoints, exchange, evidence, Some(call.identity()));
            seen.note_response(answer);
            seen.json.note_json(&call.variables);
            seen.calls.push(call);
        }
    }
    endpoints.into_values().collect()
}

/// Counts the exchange for its endpoint, which it makes if need be.
fn seen_at<'a>(
    endpoints: &'a mut BTreeMap<Key, Endpoint>,
    exchange: &Exchange<'_>,
    evidence: &Evidence,
    operation: Option<String>,
) -> &'a mut Seen {
    let method = exchange.sample.method.clone();
    let verb = headers::method_override(&exchange.headers).map_or(method.clone(), Into::into);
    let origin = exchange.origin.clone();
    let path = match operation {
        Some(_) => Template::fixed(&exchange.segments),
        None => evidence.template(&exchange.segments),
    };
    let key = (
        origin.clone(),
        path.parts.clone(),
        method.clone(),
        verb.clone(),
        operation,
    );
    let new = Endpoint {
        method,
        verb,
        origin,
        path,
        seen: Seen::default(),
    };
    let seen = &mut endpoints.entry(key).or_insert(new).seen;
    seen.samples += 1;
    seen.headers.note(&exchange.headers);
    seen
}

impl Seen {
    fn note_request(&mut self, exchange: &Exchange<'_>) {
        self.is_upkeep = exchange.is_upkeep();
        self.redirects += usize::from((300..=303).contains(&exchange.sample.status));
        self.query.note_encoded(exchange.query);
        self.note_response(exchange.answer.as_ref());
        match (&exchange.sent, exchange.sample.post_data.as_deref()) {
            (_, text) if exchange.sends("multipart/form-data") => {
                // The browser may withhold a body that has files in it.
                self.may_send_files |= text.is_none_or(|text| text.contains("; filename="));
                match text {
                    Some(text) => self.form.note_multipart(text),
                    None => self.other_body = Some(Value::Null),
                }
            }
            (Some(Value::Object(fields)), _)
                if !fields.is_empty()
                    && !fields.keys().any(|name| is_data(name))
                    && !shape::are_alike(fields) =>
            {
                self.json.note_json(fields);
                self.json
                    .compare_with_path(fields, &decoded(&exchange.segments.join("/")));
            }
            (None, Some(text)) if exchange.sends("urlencoded") => self.form.note_encoded(text),
            (sent, Some(_)) => {
                let known = self.other_body.get_or_insert_default();
                shape::merge(known, sent.clone().unwrap_or_default());
            }
            (_, None) => {}
        }
    }

    fn note_response(&mut self, answer: Option<&Value>) {
        if let Some(answer) = answer {
            shape::merge(self.response.get_or_insert_default(), answer.clone());
        }
    }
}
