//! Gists: Python modules that sessions import by name, and whose functions can be MCP tools.
//!
//! All that is known of a gist here comes from parsing its text. None of its code runs.

mod arguments;
mod library;
mod module;
mod portable;
mod schema;
mod skipped;
pub mod traffic;

pub use arguments::checked;
pub use library::{Gist, Library, folders};
pub use module::Tool;
pub use portable::{Portable, portable};

const TOOL_PREFIX: &str = "_tool_";
const TOOL_LIST: &str = "__repld_tools__";

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class", "continue",
    "def", "del", "elif", "else", "except", "finally", "for", "from", "global", "if", "import",
    "in", "is", "lambda", "nonlocal", "not", "or", "pass", "raise", "return", "try", "while",
    "with", "yield",
];

pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.contains(&word)
}

/// Whether `import` can take it.
pub fn is_name(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !is_keyword(name)
}

/// A gist that works as it is, to be edited.
pub fn scaffold(name: &str) -> String {
    include_str!("scaffold.py").replace("NAME", name)
}
