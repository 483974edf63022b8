//! Parses a selector. The page gets the result as data.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::answer::{Error, Result};

#[derive(Debug, PartialEq)]
pub struct Selector {
    pub steps: Vec<Step>,
    /// From the element's top left corner, or from the window's if there are no steps.
    pub point: Option<Point>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Looks inside what the steps before it have found.
    Find(Query),
    /// Keeps one of those. A negative index counts from the end.
    Nth(isize),
}

/// In CSS pixels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Query {
    /// `css`, or one of [`KINDS`].
    kind: &'static str,
    value: String,
    /// A role's name, or the text that `:has-text` asks for.
    text: Option<String>,
    /// `=`, `*=` or `^=`.
    operator: &'static str,
    /// Quoted text must match whole.
    exact: bool,
}

impl Query {
    pub fn value(&self) -> &str {
        &self.value
    }

    pub fn reference(&self) -> Option<&str> {
        (self.kind == "ref").then_some(&self.value)
    }
}

const KINDS: &[&str] = &[
    "text",
    "role",
    "label",
    "placeholder",
    "testid",
    "ref",
    "css",
];

/// Also says whether it was quoted.
fn unquote(text: &str) -> (String, bool) {
    let inside = ['"', '\'']
        .into_iter()
        .find_map(|quote| Some((quote, text.strip_prefix(quote)?.strip_suffix(quote)?)));
    inside.map_or((text.into(), false), |(quote, inside)| {
        (
            inside.replace(&format!("\\{quote}"), &quote.to_string()),
            true,
        )
    })
}

/// Splits at each `>>` that is not in quotes. An apostrophe inside a word opens none.
fn split(selector: &str) -> Vec<&str> {
    static QUOTED_OR_ARROW: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[=(]\s*("(\\.|[^"\\])*"|'(\\.|[^'\\])*')|\s>>\s"#)
            .expect("the pattern is valid")
    });
    let mut parts = Vec::new();
    let mut start = 0;
    for found in QUOTED_OR_ARROW.find_iter(selector) {
        if found.as_str().trim() == ">>" {
            parts.push(selector[start..found.start()].trim());
            start = found.end();
        }
    }
    parts.push(selector[start..].trim());
    parts
}

fn malformed(selector: &str, form: &str) -> Error {
    Error::Failed(format!(
        "The selector {selector:?} is malformed. Write {form}."
    ))
}

fn parse_point(text: &str) -> Option<Point> {
    let number = |text: &str| {
        text.trim()
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    };
    let (x, y) = text.split_once(',')?;
    Some(Point {
        x: number(x)?,
        y: number(y)?,
    })
}

pub fn parse(selector: &str) -> Result<Selector> {
    let mut parts = split(selector);
    let mut point = None;
    if let Some(last) = parts.pop_if(|last| last.starts_with("at=")) {
        let parsed = parse_point(&last["at=".len()..]);
        point = Some(parsed.ok_or_else(|| malformed(selector, "at=X,Y, in pixels"))?);
    }
    let mut steps = Vec::new();
    for part in parts {
        steps.push(
            match part.strip_prefix("nth=").map(|index| index.trim().parse()) {
                Some(Ok(index)) if !steps.is_empty() => Step::Nth(index),
                Some(_) => return Err(malformed(selector, "SELECTOR >> nth=0; the last is -1")),
                None if part.starts_with("at=") => return Err(malformed(selector, "at=X,Y last")),
                None => Step::Find(parse_query(part)?),
            },
        );
    }
    Ok(Selector { steps, point })
}

fn parse_query(selector: &str) -> Result<Query> {
    let named = selector
        .split_once('=')
        .and_then(|(name, value)| Some((*KINDS.iter().find(|kind| **kind == name)?, value.trim())));
    let (kind, value) = named.unwrap_or(("css", selector));
    let mut parsed = Query {
        kind,
        value: value.into(),
        text: None,
        operator: "*=",
        exact: false,
    };
    let malformed = |form: &str| malformed(selector, form);
    match kind {
        _ if value.is_empty() => return Err(malformed("CSS, text=Save or ref= from browser_tree")),
        "css" if let Some((css, rest)) = value.split_once(":has-text(") => {
            let text = rest
                .strip_suffix(')')
                .ok_or_else(|| malformed("CSS:has-text('text'), with that last"))?;
            parsed.value = if css.is_empty() || css.ends_with([' ', '>']) {
                format!("{css}*")
            } else {
                css.into()
            };
            parsed.text = Some(unquote(text.trim()).0);
        }
        "role" if let Some((role, rest)) = value.split_once('[') => {
            let test = rest
                .strip_suffix(']')
                .and_then(|test| test.trim().strip_prefix("name"))
                .map(str::trim);
            let found = test.and_then(|test| {
                ["=", "*=", "^="]
                    .into_iter()
                    .find_map(|operator| Some((operator, test.strip_prefix(operator)?)))
            });
            let (operator, name) =
                found.ok_or_else(|| malformed(r#"role=button[name="Save"], or with *= or ^="#))?;
            parsed.value = role.trim().into();
            parsed.operator = operator;
            parsed.text = Some(unquote(name.trim()).0);
        }
        "css" | "role" => {}
        _ => (parsed.value, parsed.exact) = unquote(value),
    }
    Ok(parsed)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn forms() {
        assert_eq!(parse_query("input[name=a]").unwrap().kind, "css");
        let role = parse_query(r#"role=button[name^="a]\"b"]"#).unwrap();
        assert_eq!(
            (role.value.as_str(), role.operator, role.text.as_deref()),
            ("button", "^=", Some("a]\"b"))
        );
        assert_eq!(
            parse_query("li:has-text('a) b')").unwrap().text.as_deref(),
            Some("a) b")
        );
        assert!(
            ["", "text=", "role=a[b]", "a:has-text('x') b"]
                .iter()
                .all(|selector| parse_query(selector).is_err())
        );
    }

    #[test]
    fn chains() {
        assert_eq!(split(r#"text="a >> b" >> text=Don't >> nth=-1"#).len(), 3);
        assert_eq!(
            parse("at=1, 2.5").unwrap().point,
            Some(Point { x: 1.0, y: 2.5 })
        );
        for wrong in [
            "nth=0",
            "a >> nth=x",
            "at=1",
            "at=NaN,1",
            "at=1,2 >> a",
            "a >> ",
        ] {
            assert!(parse(wrong).is_err(), "{wrong}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn quoted_text_comes_through_as_it_is(text in r#"[a-zé"'\]\[)(=*: ]{0,12}"#) {
            let quoted = format!("\"{}\"", text.replace('"', "\\\""));
            prop_assert_eq!(&parse_query(&format!("text={quoted}")).unwrap().value, &text);
            let role = parse_query(&format!("role=link[name={quoted}]")).unwrap();
            prop_assert_eq!(role.text, Some(text));
        }
    }
}
