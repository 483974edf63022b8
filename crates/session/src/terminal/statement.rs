//! Whether the lines typed so far look unfinished, in any language. It is one sign among others.

#[derive(Default)]
pub struct Statement {
    /// Brackets that are open.
    depth: isize,
    ends_in_backslash: bool,
    lines: usize,
}

impl Statement {
    pub fn add(&mut self, text: &str) {
        for line in text.split('\n') {
            self.depth += depth_gained(line);
            self.ends_in_backslash = line.ends_with('\\');
            self.lines += 1;
        }
    }

    pub fn is_open(&self) -> bool {
        self.depth > 0 || self.ends_in_backslash
    }

    pub fn lines(&self) -> usize {
        self.lines
    }
}

/// Leaves out comments, and what is quoted within the line. A lone quote may be Lisp's.
fn depth_gained(line: &str) -> isize {
    let mut rest = line.as_bytes();
    let mut depth = 0;
    let mut follows_space = true;
    while let Some((&byte, after)) = rest.split_first() {
        if follows_space
            && [&b"# "[..], b"#'", b"##", b"// "]
                .iter()
                .any(|it| rest.starts_with(it))
        {
            break;
        }
        let skipped = match byte {
            b'\\' => after.len().min(1),
            b'\'' if follows_space && after.starts_with(b"(") => 0,
            b'"' | b'\'' => length_of_quoted(after, byte).unwrap_or(0),
            _ => 0,
        };
        depth += isize::from(b"([{".contains(&byte)) - isize::from(b")]}".contains(&byte));
        follows_space = byte.is_ascii_whitespace();
        rest = &after[skipped..];
    }
    depth
}

/// With the closing quote.
fn length_of_quoted(bytes: &[u8], quote: u8) -> Option<usize> {
    let mut length = 0;
    while *bytes.get(length)? != quote {
        length += if bytes[length] == b'\\' { 2 } else { 1 };
    }
    Some(length + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_opens_a_statement() {
        for (text, is_open) in [
            ("f(x) {", true),
            ("f(x) {\n}", false),
            ("print 1 \\", true),
            (r#"input("(y/n \" ")"#, false),
            ("x # 1) first (", false),
            ("(cons '(a) '(b", true),
            ("(quote 'a", true),
        ] {
            let mut statement = Statement::default();
            statement.add(text);
            assert_eq!(statement.is_open(), is_open, "{text}");
        }
    }
}
