//! The cells that succeeded, as a script.

use repld_engine::api::{Language, Notes, PastCell};

/// Runs a cell that a script could not hold as it is.
const RUN_CELL: &str = r#"import ast
import asyncio
import textwrap

_loop = asyncio.new_event_loop()


def _run_cell(source):
    code = compile(textwrap.dedent(source), "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if (pending := eval(code, globals())) is not None:
        _loop.run_until_complete(pending)
"#;
/// What a session offers without an import, and its stand-in.
const STAND_INS: [(&str, &str); 3] = [
    ("asyncio", "import asyncio\n"),
    (
        "notify(",
        "def notify(content, **meta):\n    print(content)\n",
    ),
    ("display(", "def display(*values):\n    print(*values)\n"),
];
const ONLY_IN_SESSIONS: [&str; 8] = [
    "defer(",
    "@every(",
    "@watch(",
    "@webhook(",
    "browser.",
    "ask(",
    "confirm(",
    "choose(",
];

/// Leaves in `cells` those that the script has, and adds to `notes` what it lacks.
pub fn write(cells: &mut Vec<PastCell>, language: Language, notes: &mut Notes) -> String {
    if let failed @ 1.. = cells.iter().filter(|cell| !cell.succeeded).count() {
        notes.say(format!(
            "left out: {failed} cell(s) that did not succeed, with whatever they had set"
        ));
    }
    cells.retain(|cell| cell.succeeded && !cell.is_tool_call);
    if language == Language::Python {
        warn_of_session_features(cells, notes);
        return python(cells);
    }
    let parts: Vec<String> = cells.iter().map(|cell| plain(&cell.code)).collect();
    parts.join("\n")
}

fn warn_of_session_features(cells: &[PastCell], notes: &mut Notes) {
    let used = ONLY_IN_SESSIONS
        .into_iter()
        .filter(|name| uses(cells, name));
    let names: Vec<&str> = used.map(|name| name.trim_end_matches(['(', '.'])).collect();
    if !names.is_empty() {
        notes.say(format!(
            "it uses {}, which only a session has: run it with `repld exec - < FILE`",
            names.join(" ")
        ));
    }
    if cells.iter().any(|cell| has_magic(&cell.code)) {
        notes.say("it seems to have % or ! commands, which only a session or a notebook runs");
    }
    if cells.iter().any(|cell| reads_a_result(&cell.code)) {
        notes
            .say("it seems to use `_` or `_N` for an earlier result, which a script does not have");
    }
}

fn uses(cells: &[PastCell], name: &str) -> bool {
    let starts_word =
        |before: &str| !before.ends_with(|c: char| c.is_alphanumeric() || "._".contains(c));
    cells.iter().any(|cell| {
        cell.code
            .match_indices(name)
            .any(|(place, _)| starts_word(&cell.code[..place]))
    })
}

fn has_magic(code: &str) -> bool {
    code.lines().map(str::trim).any(|line| {
        let command = line.split_once(" = ").map_or(line, |(_, value)| value);
        let is_command = |text: &str| {
            let name = text.trim_start_matches(['%', '!']);
            name.len() < text.len() && name.starts_with(char::is_alphabetic)
        };
        is_command(line) || is_command(command) || (line.ends_with('?') && !line.contains(' '))
    })
}

fn reads_a_result(code: &str) -> bool {
    let is_result = |word: &str| {
        word.starts_with('_')
            && word
                .trim_start_matches('_')
                .chars()
                .all(|c| c.is_ascii_digit())
    };
    let assigns = ["_ in ", "_ =", "_,"]
        .iter()
        .any(|form| code.contains(form));
    !assigns
        && code
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(is_result)
}

fn python(cells: &[PastCell]) -> String {
    let mut parts: Vec<String> = Vec::new();
    if cells.iter().any(|cell| needs_runner(&cell.code)) {
        parts.push(RUN_CELL.into());
    }
    for (name, stand_in) in STAND_INS {
        if uses(cells, name) {
            parts.push(stand_in.into());
        }
    }
    for PastCell { code, .. } in cells {
        parts.push(if needs_runner(code) {
            through_runner(code)
        } else {
            plain(code)
        });
    }
    parts.join("\n")
}

fn needs_runner(code: &str) -> bool {
    const NOT_AT_TOP_LEVEL: [&str; 5] =
        ["await ", "await(", "async with", "async for", "__future__"];
    let is_indented = code
        .trim_end()
        .trim_start_matches(['\r', '\n'])
        .starts_with([' ', '\t']);
    is_indented || NOT_AT_TOP_LEVEL.iter().any(|word| code.contains(word))
}

fn plain(code: &str) -> String {
    format!("# %%\n{}\n", code.trim_end())
}

fn through_runner(code: &str) -> String {
    const QUOTES: &str = r#"""""#;
    let escaped = code
        .trim_end()
        .replace('\\', r"\\")
        .replace(QUOTES, r#"\"\"\""#);
    plain(&format!("_run_cell({QUOTES}\\\n{escaped}\n{QUOTES})"))
}
