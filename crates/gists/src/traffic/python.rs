//! Python source, in which a site's text stays text.

use std::collections::BTreeSet;

use serde_json::Value;

const WIDTH: usize = 100;

/// A Python string literal.
pub fn literal(text: &str) -> String {
    Value::from(text).to_string()
}

/// Safe inside a docstring.
pub fn inert(text: &str) -> String {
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
pub fn identifier(text: &str, taken: &mut BTreeSet<String>) -> String {
    let mut name = String::new();
    let characters: Vec<char> = text.chars().take(50).collect();
    for (index, &character) in characters.iter().enumerate() {
        let is_lower = |at: usize| characters.get(at).is_some_and(char::is_ascii_lowercase);
        if character.is_ascii_uppercase()
            && index > 0
            && (is_lower(index - 1) || is_lower(index + 1))
        {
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

pub fn dict<'a>(entries: impl IntoIterator<Item = (&'a String, &'a String)>) -> Vec<String> {
    let entry = |(name, value): (&String, _)| format!("{}: {value}", literal(name));
    entries.into_iter().map(entry).collect()
}

/// `items` between `open` and `close`: on one line if they fit, else one to a line. An item may be
/// the result of another call with a deeper `indent`.
pub fn bracket(indent: usize, open: &str, items: &[String], close: &str) -> String {
    let line = format!("{open}{}{close}", items.join(", "));
    if indent + line.chars().count() < WIDTH && !line.contains('\n') {
        return line;
    }
    let margin = " ".repeat(indent);
    let lines: String = items
        .iter()
        .map(|item| format!("{margin}    {item},\n"))
        .collect();
    format!("{open}\n{lines}{margin}{close}")
}

/// `text` as the value of a constant: as it reads if it has several lines, else filled into
/// lines.
pub fn long_literal(text: &str) -> String {
    let is_plain = |c: char| c == '\n' || !(c.is_control() || "\"\\".contains(c));
    if text.contains('\n') && text.chars().all(is_plain) {
        return format!("\"\"\"\\\n{text}\"\"\"");
    }
    let mut lines = vec![String::new()];
    for word in text.split_inclusive(' ') {
        match lines.last_mut() {
            Some(line) if line.is_empty() || line.len() + word.len() < WIDTH - 12 => *line += word,
            _ => lines.push(word.into()),
        }
    }
    let lines: String = lines
        .iter()
        .map(|line| format!("    {}\n", literal(line)))
        .collect();
    format!("(\n{lines})")
}

/// A method's parameters, as they are declared one by one.
pub struct Signature {
    taken: BTreeSet<String>,
    positional: Vec<String>,
    keywords: Vec<String>,
    /// How to pass each one on.
    arguments: Vec<String>,
}

impl Signature {
    pub fn new() -> Self {
        let reserved = ["self", "connect", "str", "int"];
        Self {
            taken: reserved.map(String::from).into(),
            positional: Vec::new(),
            keywords: Vec::new(),
            arguments: Vec::new(),
        }
    }

    /// Returns the name that it got.
    pub fn add_positional(&mut self, wanted: &str, hint: &str) -> String {
        let name = identifier(wanted, &mut self.taken);
        self.positional.push(format!("{name}: {hint}"));
        self.arguments.push(format!("{name}={name}"));
        name
    }

    /// Returns the name that it got.
    pub fn add_keyword(&mut self, wanted: &str, hint: &str, default: Option<&str>) -> String {
        let name = identifier(wanted, &mut self.taken);
        self.keywords.push(match default {
            Some(default @ ("None" | "OMIT")) if hint != "Any" => {
                format!("{name}: {hint} | None = {default}")
            }
            Some(default) => format!("{name}: {hint} = {default}"),
            None => format!("{name}: {hint}"),
        });
        self.arguments.push(format!("{name}={name}"));
        name
    }

    pub fn has_positional(&self, name: &str) -> bool {
        let declared = format!("{name}:");
        self.positional
            .iter()
            .any(|parameter| parameter.starts_with(&declared))
    }

    pub fn parameters(&self) -> Vec<String> {
        let mut parameters = self.positional.clone();
        if !self.keywords.is_empty() {
            parameters.push("*".into());
            parameters.extend_from_slice(&self.keywords);
        }
        parameters
    }

    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }
}
