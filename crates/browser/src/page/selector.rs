//! Parses a selector. The page gets the result as data.

use serde::Serialize;

use crate::answer::{Error, Result};

#[derive(Debug, PartialEq, Serialize)]
pub struct Selector {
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

pub fn parse(selector: &str) -> Result<Selector> {
    let selector = selector.trim();
    let named = selector
        .split_once('=')
        .and_then(|(name, value)| Some((*KINDS.iter().find(|kind| **kind == name)?, value.trim())));
    let (kind, value) = named.unwrap_or(("css", selector));
    let mut parsed = Selector {
        kind,
        value: value.into(),
        text: None,
        operator: "*=",
        exact: false,
    };
    let malformed = |form: &str| {
        Error::Failed(format!(
            "The selector {selector:?} is malformed. Write {form}."
        ))
    };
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
        assert_eq!(parse("input[name=a]").unwrap().kind, "css");
        let role = parse(r#"role=button[name^="a]\"b"]"#).unwrap();
        assert_eq!(
            (role.value.as_str(), role.operator, role.text.as_deref()),
            ("button", "^=", Some("a]\"b"))
        );
        assert_eq!(
            parse("li:has-text('a) b')").unwrap().text.as_deref(),
            Some("a) b")
        );
        assert!(
            ["", "text=", "role=a[b]", "a:has-text('x') b"]
                .iter()
                .all(|selector| parse(selector).is_err())
        );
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
            prop_assert_eq!(&parse(&format!("text={quoted}")).unwrap().value, &text);
            prop_assert_eq!(parse(&format!("role=link[name={quoted}]")).unwrap().text, Some(text));
        }
    }
}
