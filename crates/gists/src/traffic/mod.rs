//! Writes a typed client from captured requests. Only names and types go into it, never a value.

mod endpoints;
mod headers;
mod shape;

use std::collections::{BTreeSet, HashSet};

use endpoints::{Endpoint, Field, Part};
use serde::Deserialize;
use serde_json::Value;

/// Each tool costs every conversation tokens.
const MAX_TOOLS: usize = 10;
/// In the docstring of each method that it applies to.
pub const NO_FILES: &str = "The site may upload files here, but this sends text fields only.";

/// A row of the capture's `requests` view.
#[derive(Deserialize)]
pub struct Sample {
    pub method: String,
    pub url: String,
    pub request_headers: String,
    pub post_data: Option<String>,
    pub body: Option<String>,
}

/// A Python string literal.
fn literal(text: &str) -> String {
    Value::from(text).to_string()
}

/// Safe inside a docstring.
fn inert(text: &str) -> String {
    text.chars()
        .take(60)
        .map(|c| {
            if c.is_alphanumeric() || "_-./:$@".contains(c) {
                c
            } else {
                '_'
            }
        })
        .collect()
}

/// Whether Python reads it as a name, and as no other: it folds some letters together.
fn is_exact_name(text: &str) -> bool {
    ruff_python_parser::parse_expression(text).is_ok_and(|parsed| {
        parsed
            .expr()
            .as_name_expr()
            .is_some_and(|name| name.id.as_str() == text)
    })
}

/// A Python name that is not among `taken`, and joins it.
fn identifier(text: &str, taken: &mut BTreeSet<String>) -> String {
    let mut name = String::new();
    for character in text.chars().take(50) {
        if character.is_ascii_uppercase() && name.ends_with(|c: char| c.is_ascii_lowercase()) {
            name.push('_');
        }
        let is_kept = character.is_ascii_alphanumeric()
            || (character.is_alphanumeric() && is_exact_name(&format!("_{character}")));
        name.push(if is_kept {
            character.to_ascii_lowercase()
        } else {
            '_'
        });
    }
    let mut name = name
        .split('_')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_");
    if !name.starts_with(|c: char| c.is_alphabetic() && is_exact_name(&c.to_string()))
        || name == "l"
    {
        name.insert_str(0, "arg_");
    }
    while crate::is_keyword(&name) || !taken.insert(name.clone()) {
        name.push('_');
    }
    name
}

/// The text of the gist, and how many endpoints it has. `site` is the origin of the tab.
pub fn client(name: &str, site: &str, samples: &[Sample]) -> (String, usize) {
    let values = endpoints::values(samples);
    let endpoints = endpoints::group(samples, &values);
    let mut methods = String::new();
    let mut tools = Vec::new();
    let mut taken = BTreeSet::new();
    for endpoint in &endpoints {
        let method = Method::new(endpoint, &mut taken);
        methods += &method.definition(endpoint, &values);
        // Some clients refuse the whole list over a name that is not ASCII.
        let is_ascii =
            name.is_ascii() && method.name.is_ascii() && method.parameters.concat().is_ascii();
        if endpoint.method == "GET"
            && endpoint.verb == "GET"
            && tools.len() < MAX_TOOLS
            && name.len() + method.name.len() < 64
            && is_ascii
        {
            tools.push(method.tool(name));
        }
    }
    let headers = samples
        .iter()
        .flat_map(|sample| headers::of(sample).into_keys());
    let headers: BTreeSet<String> = headers
        .filter(|name| headers::is_shared(name))
        .map(|name| literal(&name))
        .collect();
    let head = format!(
        "\"\"\"Client for {}, written from its traffic.\"\"\"\n\n{}",
        inert(site),
        include_str!("client.py")
            .replace("NAME", name)
            .replace(
                "HEADERS: list[str] = []",
                &format!(
                    "HEADERS: list[str] = [{}]",
                    Vec::from_iter(headers).join(", ")
                )
            )
            .replacen(
                "TAB = \"\"",
                &format!("TAB = {}", literal(&format!("{site}/*"))),
                1
            )
    );
    (head + &methods + &tools.concat(), endpoints.len())
}

/// The arguments of `_call` that give the endpoint's own headers.
fn header_arguments(endpoint: &Endpoint) -> Vec<String> {
    let headers::Own { written, copied } = &endpoint.headers;
    let mut arguments = Vec::new();
    if !written.is_empty() {
        let entries: Vec<_> = written
            .iter()
            .map(|(name, value)| format!("{}: {value}", literal(name)))
            .collect();
        arguments.push(format!("headers={{{}}}", entries.join(", ")));
    }
    if !copied.is_empty() {
        let pattern = |part: &Part| match part {
            Part::Fixed(text) => regex::escape(text),
            Part::Id { .. } => "[^/]+".into(),
        };
        let names: Vec<_> = copied.iter().map(|name| literal(name)).collect();
        arguments.push(format!("copied=[{}]", names.join(", ")));
        arguments.push(format!(
            "route={}",
            literal(
                &endpoint
                    .path
                    .iter()
                    .map(pattern)
                    .collect::<Vec<_>>()
                    .join("/")
            )
        ));
    }
    arguments
}

struct Method {
    name: String,
    /// With their hints and defaults.
    parameters: Vec<String>,
    arguments: Vec<String>,
    /// The arguments of `_call`.
    call: Vec<String>,
    heading: String,
}

/// A method's parameters, as they are declared one by one.
struct Signature {
    taken: BTreeSet<String>,
    positional: Vec<String>,
    keywords: Vec<String>,
    /// How to pass each one on.
    arguments: Vec<String>,
}

impl Signature {
    fn new() -> Self {
        let reserved = ["self", "body", "api", "connect", "str", "int"];
        Self {
            taken: reserved.map(String::from).into(),
            positional: Vec::new(),
            keywords: Vec::new(),
            arguments: Vec::new(),
        }
    }

    /// Returns the name that it got.
    fn add_id(&mut self, wanted: &str) -> String {
        let name = identifier(wanted, &mut self.taken);
        self.positional.push(format!("{name}: str | int"));
        self.arguments.push(format!("{name}={name}"));
        name
    }

    /// Returns the name that it got.
    fn add_field(&mut self, field: &Field, default: Option<&str>) -> String {
        let name = identifier(&field.name, &mut self.taken);
        self.add_keyword(&name, field.hint, default);
        name
    }

    fn add_keyword(&mut self, name: &str, hint: &str, default: Option<&str>) {
        self.keywords.push(match default {
            Some(default) => format!("{name}: {hint} | None = {default}"),
            None => format!("{name}: {hint}"),
        });
        self.arguments.push(format!("{name}={name}"));
    }

    fn parameters(&self) -> Vec<String> {
        let mut parameters = self.positional.clone();
        if !self.keywords.is_empty() {
            parameters.push("*".into());
            parameters.extend_from_slice(&self.keywords);
        }
        parameters
    }
}

/// An endpoint's path, in the three forms that a method needs.
struct Route {
    /// A Python expression for each segment.
    segments: Vec<String>,
    heading: String,
    /// For the method's name.
    words: Vec<String>,
}

impl Route {
    fn new(endpoint: &Endpoint, signature: &mut Signature) -> Self {
        let mut route = Self {
            segments: Vec::new(),
            heading: format!("{} ", inert(&endpoint.verb)),
            words: vec![endpoint.verb.to_lowercase()],
        };
        let mut previous = String::from("item");
        for part in &endpoint.path {
            match part {
                Part::Fixed(text) => {
                    previous = endpoints::decoded(text);
                    route.heading += &format!("/{}", inert(&previous));
                    route.segments.push(literal(text));
                    if text != "api" && !endpoints::is_version(text) {
                        route.words.push(previous.clone());
                    }
                }
                Part::Id { suffix } => {
                    let singular = previous.strip_suffix('s').unwrap_or(&previous);
                    let name = signature.add_id(&format!("{singular}_id"));
                    route.heading += &format!("/{{{name}}}{}", inert(suffix));
                    route.segments.push(if suffix.is_empty() {
                        format!("_segment({name})")
                    } else {
                        format!("_segment({name}) + {}", literal(suffix))
                    });
                }
            }
        }
        if matches!(endpoint.path.last(), Some(Part::Id { .. })) {
            route.words.push("by id".into());
        }
        route
    }
}

/// The arguments of `_call` that give the query and the body.
fn field_arguments(endpoint: &Endpoint, signature: &mut Signature) -> Vec<String> {
    let mut arguments = Vec::new();
    for (place, fields) in [
        ("query", &endpoint.query),
        ("json", &endpoint.json),
        ("form", &endpoint.form),
    ] {
        let mut entries = Vec::new();
        for field in fields {
            let name = literal(&field.name);
            let value = if place == "query" {
                signature.add_field(field, Some("None"))
            } else if headers::is_csrf(&field.name) {
                format!("self._token({}, {name})", literal(&endpoint.origin))
            } else {
                let is_optional = field.seen != endpoint.samples;
                signature.add_field(field, is_optional.then_some("_OMIT"))
            };
            entries.push(format!("{name}: {value}"));
        }
        if !entries.is_empty() {
            arguments.push(format!("{place}={{{}}}", entries.join(", ")));
        }
    }
    if endpoint.has_other_body {
        signature.add_keyword("body", "Any", Some("None"));
        match arguments
            .iter_mut()
            .find(|argument| argument.starts_with("json="))
        {
            Some(fields) => *fields += " if body is None else body",
            None => arguments.push("json=body".into()),
        }
    }
    arguments
}

impl Method {
    fn new(endpoint: &Endpoint, methods: &mut BTreeSet<String>) -> Self {
        let mut signature = Signature::new();
        let route = Route::new(endpoint, &mut signature);
        let mut call = vec![
            literal(&endpoint.method),
            literal(&endpoint.origin),
            format!("[{}]", route.segments.join(", ")),
        ];
        call.extend(field_arguments(endpoint, &mut signature));
        call.extend(header_arguments(endpoint));
        Self {
            name: identifier(&route.words.join(" "), methods),
            parameters: signature.parameters(),
            arguments: signature.arguments,
            call,
            heading: route.heading,
        }
    }

    fn definition(&self, endpoint: &Endpoint, values: &HashSet<String>) -> String {
        let shape = endpoint
            .response
            .as_ref()
            .map_or("text".into(), |response| shape::describe(response, values));
        let warning = if endpoint.may_send_files {
            format!("{NO_FILES}\n        ")
        } else {
            String::new()
        };
        let lines = |items: &[String], indent: &str| {
            items
                .iter()
                .map(|item| format!("{indent}{item},\n"))
                .collect::<String>()
        };
        let parameters = lines(&self.parameters, "        ");
        let call = lines(&self.call, "            ");
        let docstring = format!(
            "\"\"\"{}\n\n        {warning}Returns {}\n        \"\"\"",
            self.heading,
            shape::wrap(&shape, "\n        ")
        );
        format!(
            "\n    async def {}(\n        self,\n{parameters}    ) -> Any:\n        \
             {docstring}\n        return await self._call(\n{call}        )\n",
            self.name
        )
    }

    fn tool(&self, gist: &str) -> String {
        let Self {
            name,
            parameters,
            arguments,
            heading,
            ..
        } = self;
        let call = format!(
            "api = await connect()\n    return await api.{name}({})",
            arguments.join(", ")
        );
        format!(
            "\n\nasync def _tool_{gist}_{name}({}) -> Any:\n    \
             \"\"\"{heading}\"\"\"\n    {call}\n",
            parameters.join(", ")
        )
    }
}
