//! What was typed at R's debugger.

use repld_engine::api::PastCell;
use repld_session::Fact;

use super::syntax;
use crate::cli::export::answers::is_to_debugger;
use crate::cli::export::cell::quoted;

/// These have the debugger stop where the code does not call `browser()`.
const SETTING_STOPS: [&str; 5] = ["debug", "debugonce", "trace", "setBreakpoint", "recover"];

pub enum Debugging {
    None,
    /// For each call of `browser()`, the statements that may have changed something there.
    Repeatable(Vec<Vec<String>>),
    /// Something was changed after a step, or the debugger ended the statement.
    Unrepeatable,
}

impl Debugging {
    pub fn of(past: &PastCell, stops_only_at_calls: bool) -> Self {
        let lines: Vec<&str> = lines_of(past).collect();
        if lines.is_empty() {
            return Self::None;
        }
        let mut stops = vec![Vec::new()];
        let mut is_at_call = stops_only_at_calls;
        // An empty line goes on, as `c` does.
        let lines = lines
            .iter()
            .map(|line| if line.is_empty() { "c" } else { line });
        let text = lines.collect::<Vec<_>>().join("\n");
        for statement in syntax::statements(&text) {
            match &text[statement] {
                "Q" => return Self::Unrepeatable,
                "c" | "cont" => stops.push(Vec::new()),
                "n" | "s" | "f" => is_at_call = false,
                code if syntax::only_looks(code) => {}
                code if is_at_call && !repld_output::names_a_secret(code) => {
                    stops.last_mut().expect("it has one").push(code.into());
                }
                _ => return Self::Unrepeatable,
            }
        }
        stops.truncate(
            stops
                .iter()
                .rposition(|it| !it.is_empty())
                .map_or(0, |last| last + 1),
        );
        Self::Repeatable(stops)
    }

    /// Our own line, which goes before the cell's code.
    pub fn header(&self) -> String {
        let vector = |lines: &Vec<String>| {
            let lines: Vec<String> = lines.iter().map(|line| quoted(line)).collect();
            format!("c({})", lines.join(", "))
        };
        match self {
            Self::Repeatable(stops) if !stops.is_empty() => {
                let stops: Vec<String> = stops.iter().map(vector).collect();
                format!(".typed <- list({})\n", stops.join(", "))
            }
            _ => String::new(),
        }
    }
}

pub fn stops_only_at_calls(cells: &[&PastCell]) -> bool {
    let used = || cells.iter().flat_map(|past| syntax::names_used(&past.code));
    used().any(|name| name == "browser") && !used().any(|name| SETTING_STOPS.contains(&name))
}

/// The debugger takes the lines of a cell that come after the one which stopped.
pub fn remove_its_lines<'a>(past: &'a PastCell, lines: &mut Vec<&'a str>) {
    let answers = past.answers.iter().filter(|answer| is_to_debugger(answer));
    let mut answered: Vec<&str> = answers
        .flat_map(|answer| answer.text.iter().flat_map(|text| text.lines()))
        .collect();
    let taken: Vec<&str> = lines_of(past).collect();
    for line in taken.into_iter().rev() {
        let list = if answered.contains(&line) {
            &mut answered
        } else {
            &mut *lines
        };
        if let Some(place) = list.iter().rposition(|other| *other == line) {
            list.remove(place);
        }
    }
}

fn lines_of(past: &PastCell) -> impl Iterator<Item = &str> {
    past.facts.iter().filter_map(|fact| match fact {
        Fact::DebuggerLine(line) => Some(line.as_str()),
        _ => None,
    })
}
