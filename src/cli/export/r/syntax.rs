//! As much of R's syntax as it takes to find a cell's statements, valid or not.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use repld_engine::api::{PastCell, TaskState};

/// A body follows each of these and its parentheses, perhaps on the next line.
const HEADS: [&str; 5] = ["if", "for", "while", "function", "\\"];
const COMPOUND: [&str; 5] = ["{", "for", "while", "repeat", "source"];
/// Calls of these change nothing.
const LOOKING: &str = "abs aes all any as.character as.integer as.numeric c cat class colnames \
    data.frame dim exp factor function head if is.na length list log ls max mean median min names \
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

/// The functions that the session's cells have defined.
#[derive(Default)]
pub struct Functions {
    /// A call of one may have an effect, as drawing a random number is one.
    doubtful: HashSet<String>,
    /// Every name in any of them.
    mentioned: HashSet<String>,
    /// The statements that define them.
    code: String,
}

impl Functions {
    pub fn read(&mut self, code: &str) {
        for statement in statements(code) {
            let text = &code[statement];
            let words = words(text);
            if let Some(start) = words
                .iter()
                .position(|word| ["function", "\\"].contains(word))
            {
                self.code.extend([text, "\n"]);
                let body = &words[start + 1..];
                self.mentioned
                    .extend(body.iter().map(|word| unquoted(word).into()));
                let assigns = body.iter().any(|word| ["<<-", "$"].contains(word));
                if assigns || calls_more_than_looks(body) {
                    self.doubtful.insert(words[0].into());
                }
            }
        }
    }

    pub fn code(&self) -> &str {
        &self.code
    }

    /// Whether a statement that failed may have had an effect first.
    pub fn may_have_changed(&self, statement: &str) -> bool {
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
        let is_sign = |word: &&str| COMPOUND.contains(word) || self.doubtful.contains(*word);
        calls_more_than_looks(inner) || assigns(inner) || value.iter().any(is_sign)
    }

    /// Whether later cells may read that variable before they have set it anew.
    pub fn is_used(&self, name: &str, later: &[&PastCell]) -> bool {
        for past in later {
            for statement in statements(&past.code) {
                let words = words(&past.code[statement]);
                let has_it = |words: &[&str]| words.iter().any(|word| unquoted(word) == name);
                match &words[..] {
                    [set, "<-" | "=", value @ ..] if *set == name && !has_it(value) => {
                        return self.mentioned.contains(name) || past.run.state != TaskState::Done;
                    }
                    words if has_it(words) => return true,
                    _ => {}
                }
            }
        }
        self.mentioned.contains(name)
    }
}

pub fn only_looks(code: &str) -> bool {
    let words = words(code);
    let mut depth = 0;
    let has_equals = words.iter().enumerate().any(|(index, word)| {
        depth += i32::from(["(", "["].contains(word)) - i32::from([")", "]"].contains(word));
        let is_comparison = index > 0 && ["=", "!", "<", ">"].contains(&words[index - 1]);
        depth == 0 && *word == "=" && !is_comparison && words.get(index + 1) != Some(&"=")
    });
    !(has_equals || assigns(&words) || calls_more_than_looks(&words))
}

/// Whether its brackets are closed.
pub fn is_complete(code: &str) -> bool {
    let words = words(code);
    let count = |signs: [&str; 3]| words.iter().filter(|word| signs.contains(word)).count();
    count(["(", "[", "{"]) == count([")", "]", "}"])
}

/// The functions that it calls, and the hidden names that it mentions.
pub fn names_used(code: &str) -> Vec<&str> {
    let words = words(code);
    let is_used = |(index, word): &(usize, &&str)| {
        word.starts_with('.') || words.get(index + 1) == Some(&"(")
    };
    let used = words.iter().enumerate().filter(is_used);
    used.map(|(_, word)| *word).collect()
}

pub fn as_symbol(name: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "._".contains(c);
    if name.starts_with(char::is_alphabetic) && name.chars().all(is_plain) {
        return name.into();
    }
    format!("`{}`", name.replace('\\', r"\\").replace('`', r"\`"))
}

fn unquoted(word: &str) -> &str {
    word.trim_matches(['`', '"', '\''])
}

fn assigns(words: &[&str]) -> bool {
    let is_arrow = |word: &&str| ["<-", "<<-"].contains(word);
    let pairs = [["-", ">"], [":", "="]];
    words.iter().any(is_arrow)
        || words
            .windows(2)
            .any(|two| pairs.contains(&[two[0], two[1]]))
}

pub fn words(code: &str) -> Vec<&str> {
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
