//! Finds where JavaScript reads what is named as a credential.

use std::sync::LazyLock;

use regex::Regex;

use super::harmless;
use super::names::{NAME_ENDING, is_of_a_credential};

/// Such as `app.auth.accessToken`, `getToken()`, `store.get("token")` and `token.value`, with the
/// variable that it is assigned to.
const READ: &str = concat!(
    r"(?:(?<alias>[\w$]+) *= *(?:await +)?)?",
    r"(?<expression>(?:[\w$]+(?:\[(?:STRING|\w+)\]|\((?:STRING)?\))*\??\.)*",
    r"(?:[\w$]+[\[(]QUOTE(?<key>[\w$.:#@/-]*ENDING)QUOTE[\])]",
    r"|(?<name>[\w$]*ENDING)(?:silently|async)?\b(?:\((?u:[^()])*\))?)",
    r"(?:\??\.(?:value|current)\b)?)",
);

fn compile(pattern: &str) -> Regex {
    let pattern = pattern
        .replace("STRING", r"QUOTE[\w$.:#@/ -]*QUOTE")
        .replace("QUOTE", r#"["'`]"#)
        .replace("ENDING", NAME_ENDING);
    Regex::new(&format!("(?i-u){pattern}")).expect("the pattern is valid")
}

static READS: LazyLock<Regex> = LazyLock::new(|| compile(READ));
/// What may come before and after an expression whose value is that of all the code. An argument
/// of a call has neither.
static LEAD: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?:^|[;{}\n=>.+]|\breturn)\s*(?:await\s+)?$"));
static TRAIL: LazyLock<Regex> = LazyLock::new(|| compile(r"^[\s;(){}]*$"));

pub struct Read<'a> {
    /// The credential's name.
    pub name: &'a str,
    pub expression: &'a str,
    pub alias: Option<&'a str>,
    /// The code ends with it, and gives its value.
    pub is_result: bool,
}

pub fn reads(code: &str) -> impl Iterator<Item = Read<'_>> {
    READS.captures_iter(code).filter_map(|found| {
        let name = found.name("name").or(found.name("key"))?.as_str();
        let expression = found.name("expression")?;
        let mut path = expression.as_str().rsplit(['.', '?', '[']).skip(1);
        let parent = path.find(|part| !part.is_empty()).unwrap_or_default();
        let is_paging = name == "token" && harmless::is_paging(parent);
        (is_of_a_credential(name) && !is_paging).then(|| Read {
            name,
            expression: expression.as_str(),
            alias: found.name("alias").map(|alias| alias.as_str()),
            is_result: TRAIL.is_match(&code[expression.end()..])
                && LEAD.is_match(&code[..expression.start()]),
        })
    })
}
