//! As much of R's syntax as it takes to find a cell's statements, valid or not.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// A body follows each of these and its parentheses, perhaps on the next line.
const HEADS: [&str; 5] = ["if", "for", "while", "function", "\\"];
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let raw = r#"[rR]"-*[(\[{](?s:.*?)[)\]}]-*"|[rR]'-*[(\[{](?s:.*?)[)\]}]-*'"#;
    let quoted = r#""(?s:[^"\\]|\\.)*"|'(?s:[^'\\]|\\.)*'|`[^`]*`"#;
    Regex::new(&format!(
        r"{raw}|{quoted}|#.*|%[^%\n]*%|[\w.]+|<<-|<-|\n|\S"
    ))
    .expect("it is valid")
});

fn tokens(code: &str) -> impl Iterator<Item = regex::Match<'_>> {
    TOKEN
        .find_iter(code)
        .filter(|token| !token.as_str().starts_with('#'))
}

/// Those at the top level.
pub fn statements(code: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut open: Option<Range<usize>> = None;
    // For each open bracket, whether it belongs to one of the heads.
    let mut brackets = Vec::new();
    let mut wants_more = false;
    let mut previous = "";
    for token in tokens(code) {
        let text = token.as_str();
        match text {
            ";" | "\n" if brackets.is_empty() && (text == ";" || !wants_more) => {
                found.extend(open.take());
                wants_more = false;
                continue;
            }
            "\n" => continue,
            "(" | "[" | "{" => brackets.push(text == "(" && HEADS.contains(&previous)),
            ")" | "]" | "}" => wants_more = brackets.pop().unwrap_or(false),
            _ => {
                let is_operand =
                    text.starts_with(|c: char| c.is_alphanumeric() || "._\"'`".contains(c));
                wants_more = !is_operand || ["else", "repeat"].contains(&text);
            }
        }
        open.get_or_insert(token.range()).end = token.end();
        previous = text;
    }
    found.extend(open);
    found
}

/// The names that it gives to functions which assign outside themselves, or write files.
pub fn changing_functions(code: &str) -> impl Iterator<Item = &str> {
    statements(code).into_iter().filter_map(|statement| {
        let words: Vec<&str> = tokens(&code[statement])
            .map(|token| token.as_str())
            .collect();
        let [name, "<-" | "=", "function" | "\\", body @ ..] = &words[..] else {
            return None;
        };
        let changes = |word: &&str| {
            ["<<-", "assign", "$"].contains(word)
                || word.starts_with("write")
                || word.starts_with("save")
        };
        body.iter().any(changes).then_some(*name)
    })
}

/// Whether a statement that failed may have had an effect first.
pub fn may_change_before_failing(statement: &str, functions: &HashSet<String>) -> bool {
    let compound = ["{", "for", "while", "repeat", "source"];
    tokens(statement)
        .any(|token| compound.contains(&token.as_str()) || functions.contains(token.as_str()))
}
