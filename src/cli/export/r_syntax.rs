//! As much of R's syntax as it takes to find a cell's statements, valid or not.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// A body follows each of these and its parentheses, perhaps on the next line.
const HEADS: [&str; 5] = ["if", "for", "while", "function", "\\"];
/// Calls of these change nothing.
const LOOKING: &str = "abs aes all any as.character as.integer as.numeric c cat class colnames \
    data.frame dim exp factor function head if is.na length list log max mean median min names \
    ncol nrow paste paste0 print range rep return round sd seq sort sqrt stop str sum summary \
    table tail unique which";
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

/// The functions that the session's cells have defined, by what a call of one may do.
#[derive(Default)]
pub struct Functions {
    /// They assign outside themselves, or write files.
    changing: HashSet<String>,
    /// They call something that may have an effect, as drawing a random number is one.
    doubtful: HashSet<String>,
}

impl Functions {
    pub fn read(&mut self, code: &str) {
        for statement in statements(code) {
            let words = words(&code[statement]);
            let [name, "<-" | "=", "function" | "\\", body @ ..] = &words[..] else {
                continue;
            };
            let changes = |word: &&str| {
                ["<<-", "assign", "$"].contains(word)
                    || word.starts_with("write")
                    || word.starts_with("save")
            };
            if body.iter().any(changes) {
                self.changing.insert((*name).into());
            } else if calls_more_than_looks(body) {
                self.doubtful.insert((*name).into());
            }
        }
    }

    /// Whether a statement that failed shows a sign of having had an effect first.
    pub fn seems_to_change(&self, statement: &str) -> bool {
        let compound = ["{", "for", "while", "repeat", "source"];
        let is_sign = |word: &&str| compound.contains(word) || self.changing.contains(*word);
        words(statement).iter().any(is_sign)
    }

    /// Whether it may have had one without such a sign.
    pub fn may_change(&self, statement: &str) -> bool {
        let words = words(statement);
        let value = match &words[..] {
            [_, "<-" | "=", value @ ..] => value,
            whole => whole,
        };
        // The outermost call is the last thing that the statement does, and it did not end.
        let inner = match value {
            [_, "(", arguments @ .., ")"] if is_balanced(arguments) => arguments,
            _ => value,
        };
        calls_more_than_looks(inner)
            || inner.iter().any(|word| ["<-", "<<-"].contains(word))
            || value.iter().any(|word| self.doubtful.contains(*word))
    }
}

fn words(code: &str) -> Vec<&str> {
    let texts = tokens(code).map(|token| token.as_str());
    texts.filter(|text| *text != "\n").collect()
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '.')
}

fn calls_more_than_looks(words: &[&str]) -> bool {
    let is_looking = |name: &str| LOOKING.split(' ').any(|looking| looking == name);
    words
        .windows(2)
        .any(|pair| pair[1] == "(" && is_name(pair[0]) && !is_looking(pair[0]))
}

fn is_balanced(words: &[&str]) -> bool {
    let depth = words.iter().try_fold(0_usize, |depth, word| match *word {
        "(" => Some(depth + 1),
        ")" => depth.checked_sub(1),
        _ => Some(depth),
    });
    depth == Some(0)
}

/// The variables that it assigns, whole or in part.
pub fn assigned(code: &str) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    // For each open bracket: what may be assigned outside it, and whether `=` assigns inside it.
    let mut outer: Vec<(Option<&str>, bool)> = Vec::new();
    let mut target = None;
    let mut previous = "";
    for word in words(code) {
        match word {
            "(" | "[" | "{" => outer.push((target.take(), word == "{")),
            ")" | "]" | "}" => target = outer.pop().and_then(|(target, _)| target),
            "<-" | "<<-" | "in" => names.extend(target.take()),
            "=" if outer.last().is_none_or(|(_, assigns)| *assigns) => names.extend(target.take()),
            _ if is_name(word) && !["$", "@"].contains(&previous) => target = Some(word),
            _ => {}
        }
        previous = word;
    }
    names
}

pub fn mentions(code: &str, name: &str) -> bool {
    tokens(code).any(|token| token.as_str() == name)
}

/// It only opens help pages, for which a script would start a pager.
pub fn asks_for_help(code: &str) -> bool {
    let statements = statements(code);
    let is_help = |statement: &Range<usize>| {
        matches!(
            words(&code[statement.clone()])[..],
            ["?", ..] | ["help", "(", .., ")"]
        )
    };
    !statements.is_empty() && statements.iter().all(is_help)
}
