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
    let (mut methods, mut tools, mut taken) = (String::new(), Vec::new(), BTreeSet::new());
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

impl Method {
    fn new(endpoint: &Endpoint, methods: &mut BTreeSet<String>) -> Self {
        let mut taken = ["self", "body", "api", "connect", "str", "int"]
            .map(String::from)
            .into();
        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        let mut declare =
            |wanted: &str, hint: &str, default: &str, parameters: &mut Vec<String>| {
                let name = if wanted.is_empty() {
                    "body".into()
                } else {
                    identifier(wanted, &mut taken)
                };
                parameters.push(if default.is_empty() {
                    format!("{name}: {hint}")
                } else {
                    format!("{name}: {hint} | None = {default}")
                });
                arguments.push(format!("{name}={name}"));
                name
            };

        let (mut path, mut heading, mut words, mut previous) = (
            Vec::new(),
            format!("{} ", inert(&endpoint.verb)),
            Vec::new(),
            String::from("item"),
        );
        for part in &endpoint.path {
            match part {
                Part::Fixed(text) => {
                    previous = endpoints::decoded(text);
                    heading += &format!("/{}", inert(&previous));
                    path.push(literal(text));
                    words.extend(
                        (text != "api" && !endpoints::is_version(text)).then(|| previous.clone()),
                    );
                }
                Part::Id { suffix } => {
                    let name = declare(
                        &format!("{}_id", previous.strip_suffix('s').unwrap_or(&previous)),
                        "str | int",
                        "",
                        &mut parameters,
                    );
                    heading += &format!("/{{{name}}}{}", inert(suffix));
                    path.push(if suffix.is_empty() {
                        format!("_segment({name})")
                    } else {
                        format!("_segment({name}) + {}", literal(suffix))
                    });
                }
            }
        }
        let by_id = if matches!(endpoint.path.last(), Some(Part::Id { .. })) {
            " by id"
        } else {
            ""
        };
        let name = identifier(
            &format!(
                "{} {}{by_id}",
                endpoint.verb.to_lowercase(),
                words.join(" ")
            ),
            methods,
        );

        let mut call = vec![
            literal(&endpoint.method),
            literal(&endpoint.origin),
            format!("[{}]", path.join(", ")),
        ];
        let mut keywords = Vec::new();
        for (place, fields) in [
            ("query", &endpoint.query),
            ("json", &endpoint.json),
            ("form", &endpoint.form),
        ] {
            let entry = |Field { name, hint, seen }: &Field| {
                let value = match place {
                    "query" => declare(&format!("{name} "), hint, "None", &mut keywords),
                    _ if headers::is_csrf(name) => {
                        format!(
                            "self._token({}, {})",
                            literal(&endpoint.origin),
                            literal(name)
                        )
                    }
                    _ => declare(
                        &format!("{name} "),
                        hint,
                        if *seen == endpoint.samples {
                            ""
                        } else {
                            "_OMIT"
                        },
                        &mut keywords,
                    ),
                };
                format!("{}: {value}", literal(name))
            };
            let entries: Vec<String> = fields.iter().map(entry).collect();
            call.extend(
                (!entries.is_empty()).then(|| format!("{place}={{{}}}", entries.join(", "))),
            );
        }
        if endpoint.has_other_body {
            let body = declare("", "Any", "None", &mut keywords);
            match call
                .iter_mut()
                .find(|argument| argument.starts_with("json="))
            {
                Some(fields) => *fields += &format!(" if {body} is None else {body}"),
                None => call.push(format!("json={body}")),
            }
        }
        call.extend(header_arguments(endpoint));
        parameters.extend(
            (!keywords.is_empty())
                .then(|| "*".into())
                .into_iter()
                .chain(keywords),
        );
        Self {
            name,
            parameters,
            arguments,
            call,
            heading,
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
        let (parameters, call) = (
            lines(&self.parameters, "        "),
            lines(&self.call, "            "),
        );
        let docstring = format!(
            "\"\"\"{}\n\n        {warning}Returns {}\n        \"\"\"",
            self.heading,
            shape::wrap(&shape, "\n        ")
        );
        format!(
            "\n    async def {}(\n        self,\n{parameters}    ) -> Any:\n        {docstring}\n        return await self._call(\n{call}        )\n",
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
            "\n\nasync def _tool_{gist}_{name}({}) -> Any:\n    \"\"\"{heading}\"\"\"\n    {call}\n",
            parameters.join(", ")
        )
    }
}
