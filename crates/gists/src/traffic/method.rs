//! Writes one endpoint as a method, and as a tool.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::endpoints::Endpoint;
use super::fields::{Field, Fields};
use super::graphql::{Call, Declared};
use super::paths::Part;
use super::python::{Signature, bracket, dict, identifier, inert, literal, long_literal};
use super::sample::decoded;
use super::words::is_prefix;
use super::{NO_FILES, headers, shape};

/// What all the methods of one client share.
pub struct Class<'a> {
    pub origin: &'a str,
    /// The headers that the class sends for every method.
    pub headers: &'a BTreeMap<String, String>,
    pub copied: &'a BTreeSet<String>,
    /// The strings that the site treats as data.
    pub values: &'a HashSet<String>,
}

pub struct Method<'a> {
    class: &'a Class<'a>,
    endpoint: &'a Endpoint,
    name: String,
    signature: Signature,
    heading: String,
    /// The rest of its docstring.
    remarks: Vec<String>,
    /// What it passes to the library.
    call: Vec<String>,
    /// The assignment of its GraphQL query.
    constant: String,
}

impl<'a> Method<'a> {
    /// Its name is not among `taken`, and joins it.
    pub fn new(class: &'a Class<'a>, endpoint: &'a Endpoint, taken: &mut BTreeSet<String>) -> Self {
        let mut method = Self {
            class,
            endpoint,
            name: String::new(),
            signature: Signature::new(),
            heading: format!("{} ", inert(&endpoint.verb)),
            remarks: Vec::new(),
            call: vec![literal(&endpoint.method)],
            constant: String::new(),
        };
        let words = method.add_path();
        match endpoint.operation() {
            Some(call) => {
                method.name = identifier(&call.name, taken);
                method.add_operation(call);
            }
            None => {
                method.name = identifier(&words.join(" "), taken);
                method.add_fields();
            }
        }
        method.add_headers();
        method
    }

    /// Returns the words that the method is to be named by.
    fn add_path(&mut self) -> Vec<String> {
        let Endpoint {
            origin, path, verb, ..
        } = self.endpoint;
        let mut words = vec![verb.to_lowercase()];
        let mut template = if origin == self.class.origin {
            String::new()
        } else {
            origin.clone()
        };
        let mut ids = Vec::new();
        let mut previous = String::from("item");
        for (part, label) in path.parts.iter().zip(&path.labels) {
            let (blank, suffix, hint) = match part {
                Part::Fixed(text) => {
                    previous = decoded(text);
                    self.heading += &format!("/{}", inert(&previous));
                    template += &format!("/{}", text.replace('{', "%7B").replace('}', "%7D"));
                    words.extend((!is_prefix(text)).then(|| previous.clone()));
                    continue;
                }
                Part::Id { suffix } => ("{}", suffix.as_str(), "str | int"),
                Part::File => ("{*}", "", "str"),
            };
            let singular = previous.strip_suffix('s').unwrap_or(&previous);
            let wanted = label.clone().unwrap_or(format!("{singular}_id"));
            let name = self.signature.add_positional(&wanted, hint);
            self.heading += &format!("/{{{name}}}{suffix}");
            template += &format!("/{blank}{suffix}");
            ids.push(name);
        }
        if let (Some(Part::Id { .. } | Part::File), Some(label)) =
            (path.parts.last(), path.labels.last())
        {
            words.push(format!("by {}", label.as_deref().unwrap_or("id")));
        }
        self.call.push(literal(&template));
        self.call.extend(ids);
        words
    }

    fn add_fields(&mut self) {
        let seen = &self.endpoint.seen;
        if let Some(example) = &seen.other_body {
            let name = self.signature.add_keyword("body", "Any", Some("None"));
            self.describe(&name, example);
            self.call.push(format!("body={name}"));
        }
        for (place, fields) in [
            ("query", &seen.query),
            ("json", &seen.json),
            ("form", &seen.form),
        ] {
            let entries = self.entries(fields, place == "query");
            self.pass_dict(place, &entries);
        }
        if seen.redirects == seen.samples && self.endpoint.method != "GET" {
            self.call.push("redirects=True".into());
        }
        if seen.may_send_files {
            self.remarks.push(NO_FILES.into());
        }
        if let Some(response) = &seen.response {
            self.remark("Returns", response);
        }
    }

    fn entries(&mut self, fields: &Fields, is_query: bool) -> Vec<String> {
        let mut entries = Vec::new();
        for field in fields.iter() {
            let is_always_sent = field.seen == self.endpoint.seen.samples;
            let default = match field.constant(is_query) {
                Some(value) if is_always_sent => Some(value),
                _ if is_query => Some("None".into()),
                _ => (!is_always_sent).then(|| "OMIT".into()),
            };
            let value = if headers::is_csrf(&field.name) {
                "CSRF".into()
            } else if field.repeats_path && self.signature.has_positional(&field.name) {
                field.name.clone()
            } else {
                self.signature
                    .add_keyword(&field.name, field.hint, default.as_deref())
            };
            self.describe(&value, &field.example);
            entries.push(format!("{}: {value}", literal(&field.name)));
        }
        entries
    }

    fn add_operation(&mut self, call: &Call) {
        let seen = &self.endpoint.seen;
        self.heading = format!("GraphQL: {}", inert(&call.name));
        let inlines = call.inlines(&seen.calls, self.class.values);
        if call.has_query() {
            let constant = format!("_{}", self.name.to_uppercase());
            self.constant = format!("\n{constant} = {}\n", long_literal(&call.text(&inlines)));
            self.call.push(format!("query={constant}"));
        }
        let as_seen = |field: &Field| Declared {
            name: field.name.clone(),
            hint: None,
            is_required: field.seen == seen.samples && !field.example.is_null(),
        };
        let variables = match call.has_query() {
            true => call.declared(),
            false => seen.json.iter().map(as_seen).collect(),
        };
        let mut entries = Vec::new();
        for variable in variables {
            let field = seen.json.iter().find(|field| field.name == variable.name);
            let hint = variable
                .hint
                .or(field.map(|field| field.hint))
                .unwrap_or("Any");
            let default = (!variable.is_required).then_some("OMIT");
            let name = self.signature.add_keyword(&variable.name, hint, default);
            self.describe(&name, field.map_or(&Value::Null, |field| &field.example));
            entries.push(format!("{}: {name}", literal(&variable.name)));
        }
        self.pass_dict("variables", &entries);
        let strings: Vec<_> = inlines
            .iter()
            .map(|inline| self.signature.add_keyword(&inline.label, "str", None))
            .collect();
        self.pass("strings=[", &strings, "]");
        // It holds only strings and a number, which JSON writes as Python does.
        let envelope = call
            .envelope
            .iter()
            .map(|(name, value)| format!("{}: {value}", literal(name)));
        self.pass_dict("envelope", &Vec::from_iter(envelope));
        self.call
            .extend(call.is_batched.then(|| "batched=True".into()));
        if let Some(response) = seen.response.as_ref().filter(|_| !call.has_query()) {
            self.remark("Returns", response);
        }
    }

    fn add_headers(&mut self) {
        let seen = &self.endpoint.seen;
        let mut written = seen.headers.written.clone();
        written.retain(|name, _| !self.class.headers.contains_key(name));
        let has_json = seen.json.iter().next().is_some() || !seen.calls.is_empty();
        let usual = match seen.form.iter().next() {
            Some(_) => "application/x-www-form-urlencoded",
            None if has_json => "application/json",
            None => "",
        };
        if written.get("content-type") == Some(&literal(usual)) {
            written.remove("content-type");
        }
        for name in &seen.headers.asked {
            written.insert(
                name.clone(),
                self.signature.add_keyword(name, "str", Some("None")),
            );
        }
        self.pass_dict("headers", &dict(&written));
        let copied = seen.headers.copied.difference(self.class.copied);
        self.pass(
            "copied=[",
            &Vec::from_iter(copied.map(|name| literal(name))),
            "]",
        );
    }

    fn pass_dict(&mut self, name: &str, entries: &[String]) {
        self.pass(&format!("{name}={{"), entries, "}");
    }

    fn pass(&mut self, open: &str, items: &[String], close: &str) {
        if !items.is_empty() {
            self.call.push(bracket(12, open, items, close));
        }
    }

    /// Gives the shape of a parameter that its hint says too little about.
    fn describe(&mut self, parameter: &str, example: &Value) {
        let is_filled = example.as_object().is_some_and(|fields| !fields.is_empty())
            || example.as_array().is_some_and(|items| !items.is_empty());
        if is_filled {
            self.remark(&format!("{parameter}:"), example);
        }
    }

    fn remark(&mut self, lead: &str, example: &Value) {
        let text = format!("{lead} {}", shape::describe(example, self.class.values));
        self.remarks.push(shape::wrap(&text, "\n            "));
    }

    pub fn definition(&self) -> String {
        let parameters = [vec!["self".into()], self.signature.parameters()].concat();
        let head = bracket(
            4,
            &format!("async def {}(", self.name),
            &parameters,
            ") -> Any:",
        );
        let mut docstring = self.heading.clone();
        if !self.remarks.is_empty() {
            docstring += &format!("\n\n        {}\n        ", self.remarks.join("\n        "));
        }
        let sender = if self.endpoint.seen.calls.is_empty() {
            "_send"
        } else {
            "_graphql"
        };
        let body = bracket(8, &format!("return await self.{sender}("), &self.call, ")");
        format!("\n    {head}\n        \"\"\"{docstring}\"\"\"\n        {body}\n")
    }

    pub fn constant(&self) -> &str {
        &self.constant
    }

    /// `None` if its names would make some clients refuse the whole list of tools.
    pub fn tool(&self, gist: &str) -> Option<String> {
        let name = format!("{gist}_{}", self.name);
        let parameters = self.signature.parameters();
        if name.len() > 64 || !name.is_ascii() || !parameters.concat().is_ascii() {
            return None;
        }
        let head = bracket(
            0,
            &format!("async def _tool_{name}("),
            &parameters,
            ") -> Any:",
        );
        let open = format!("return await (await connect()).{}(", self.name);
        let body = bracket(4, &open, self.signature.arguments(), ")");
        let heading = &self.heading;
        Some(format!(
            "\n\n@tool(read_only=True)\n{head}\n    \"\"\"{heading}\"\"\"\n    {body}\n"
        ))
    }
}
