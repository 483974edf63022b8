//! As much of Python's syntax as colouring and the Enter key need.

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Keyword,
    Number,
    Text,
    /// A triple-quoted string with no end yet.
    OpenText,
    Comment,
    Other,
}

fn tokens(mut code: &str) -> impl Iterator<Item = (Token, &str)> {
    std::iter::from_fn(move || {
        let first = code.chars().next()?;
        let word = code
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(code.len());
        let (token, length) = match first {
            '#' => (Token::Comment, code.find('\n').unwrap_or(code.len())),
            '"' | '\'' => string(code),
            '0'..='9' => (Token::Number, word),
            _ if repld_gists::is_keyword(&code[..word]) => (Token::Keyword, word),
            _ => (Token::Other, word.max(first.len_utf8())),
        };
        let text;
        (text, code) = code.split_at(length);
        Some((token, text))
    })
}

fn string(code: &str) -> (Token, usize) {
    let quote = &code[..if code.starts_with(&code[..1].repeat(3)) {
        3
    } else {
        1
    }];
    let mut characters = code.char_indices().skip(quote.len());
    while let Some((place, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' if quote.len() == 1 => return (Token::Text, place),
            _ if code[place..].starts_with(quote) => return (Token::Text, place + quote.len()),
            _ => {}
        }
    }
    (
        if quote.len() == 3 {
            Token::OpenText
        } else {
            Token::Text
        },
        code.len(),
    )
}

pub fn highlight(code: &str) -> String {
    let mut coloured = String::new();
    for (token, text) in tokens(code) {
        let colour = match token {
            Token::Keyword => 35,
            Token::Number => 36,
            Token::Text | Token::OpenText => 32,
            Token::Comment => 2,
            Token::Other => {
                coloured += text;
                continue;
            }
        };
        coloured += &format!("\x1b[{colour}m{text}\x1b[0m");
    }
    coloured
}

/// As at Python's own prompt: an open bracket or string goes on, and a block ends with an empty
/// line.
pub fn is_complete(code: &str) -> bool {
    let mut depth = 0;
    let mut last = "";
    let mut statement = code;
    let mut offset = 0;
    for (token, text) in tokens(code) {
        offset += text.len();
        match (token, text) {
            (Token::OpenText, _) => return false,
            (Token::Other, "(" | "[" | "{") => depth += 1,
            (Token::Other, ")" | "]" | "}") => depth -= 1,
            (Token::Other, "\n") if depth <= 0 && last != "\\" => statement = &code[offset..],
            _ => {}
        }
        if token != Token::Comment && !text.trim().is_empty() {
            last = text;
        }
    }
    let is_in_block = statement.len() < code.len() && statement.starts_with([' ', '\t']);
    depth <= 0
        && (statement.trim().is_empty()
            || !(is_in_block || statement.starts_with('@') || last == ":" || last == "\\"))
}

#[cfg(test)]
mod tests {
    use super::is_complete;

    #[test]
    fn enter_runs_only_a_finished_input() {
        for code in [
            "",
            "x = 1",
            "s = ':' # (",
            "for i in a:\n  b\n",
            "f(1,\n  2)",
            "x = 'é",
            "if a:\n  b\nc",
        ] {
            assert!(is_complete(code), "{code}");
        }
        for code in [
            "f(1,",
            "if a:  # why",
            "if a:\n  b",
            "if a:\n  f(1,\n2)",
            "@every(1)",
            "s = '''a",
            "1 + \\",
        ] {
            assert!(!is_complete(code), "{code}");
        }
    }
}
