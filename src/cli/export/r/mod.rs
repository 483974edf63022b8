//! An R session's cells, as code that does the same without one.

mod debugging;
mod stops;
mod syntax;

use std::collections::HashSet;

use debugging::Debugging;
use repld_engine::api::{Notes, PastCell};
use repld_session::{DIGEST_IN_R, Fact, State, TaskId, Value};
use syntax::Functions;

use super::answers::Answers;
use super::cell::{Cell, Role, Source, Target, quoted, some_of};
use super::files::Reader;
use super::restoring::{Digests, Needs, Restorer, Spelling};

/// Blank lines are between its definitions, and each comes before those that use it.
const STAND_INS: &str = include_str!("stand_ins.R");
const COPYING_A_PLOT: [&str; 5] = [
    "dev.copy",
    "dev.copy2eps",
    "dev.copy2pdf",
    "dev.print",
    "recordPlot",
];
const LAST_VALUE: &str = ".Last.value";

/// A state that stands in for code.
struct Left<'a> {
    task: TaskId,
    state: &'a State,
    /// Those of its variables that later cells use.
    used: Vec<&'a String>,
    /// How many of the export's cells come before it.
    position: usize,
}

pub fn cells<'a>(source: &Source<'a>, target: Target, notes: &mut Notes) -> Vec<Cell<'a>> {
    let mut answers = Answers::new(source);
    let mut functions = Functions::default();
    let mut cells = Vec::new();
    let mut left = Vec::new();
    let can_repeat_typing = debugging::stops_only_at_calls(&source.chosen);
    for (index, &past) in source.chosen.iter().enumerate() {
        let (code, mut given) = typed(past);
        functions.read(&code);
        if syntax::asks_for_help(&code) {
            continue;
        }
        let debugging = Debugging::of(past, can_repeat_typing);
        let kept = stops::keep(past, code, &debugging, &functions, notes);
        if !kept.code.trim().is_empty() {
            let sent = answers.of(past).into_iter();
            given.extend(sent.map(|answer| answer.map_or("NA".into(), quoted)));
            let mut code = debugging.header();
            if !given.is_empty() {
                code += &format!(".answers <- c({})\n", given.join(", "));
            }
            code += &kept.code;
            let role = kept.role;
            cells.push(Cell { code, role });
        }
        let later = &source.chosen[index + 1..];
        if let Some(state) = kept.state.filter(|_| !later.is_empty()) {
            let names = state.variables.keys();
            left.push(Left {
                task: past.run.id,
                state,
                used: names
                    .filter(|name| functions.is_used(name, later))
                    .collect(),
                position: cells.len(),
            });
        }
    }
    put_back(
        &mut cells,
        &left,
        &functions,
        Restorer::new(&source.chosen, notes),
    );
    answers.note_gaps(notes);
    if target == Target::Notebook {
        remember_last_values(&mut cells);
    }
    cells.splice(0..0, setup(&cells, source, target));
    cells
}

fn put_back(
    cells: &mut Vec<Cell<'_>>,
    left: &[Left<'_>],
    functions: &Functions,
    mut restorer: Restorer<'_>,
) {
    let reader = |cell: &Cell<'_>| Reader {
        code: format!("{}{}", functions.code(), cell.code),
        runs_modules: false,
    };
    let readers: Vec<Reader> = cells.iter().map(reader).collect();
    let mut added = 0;
    for left in left {
        let is_wanted = |name: &str, value: &Value| {
            let is_setting = name.contains(' ');
            is_setting
                || matches!(value, Value::Refilled(_))
                || left.used.iter().any(|it| *it == name)
        };
        let needs = Needs {
            variable: &is_wanted,
            readers: &readers[left.position..],
        };
        if let Some(cell) = restorer.cell(left.task, left.state, &needs, &R) {
            cells.insert(left.position + added, cell);
            added += 1;
        }
    }
}

/// The code that R was given, and the lines of the cell that it took as answers, quoted.
fn typed(past: &PastCell) -> (String, Vec<String>) {
    let continuations = past.answers.iter().filter(|answer| answer.is_code);
    let mut lines: Vec<&str> = past.code.lines().collect();
    lines.extend(continuations.flat_map(|answer| answer.text.iter().flat_map(|text| text.lines())));
    let mut answers = Vec::new();
    let mut untyped = 0;
    for fact in &past.facts {
        match *fact {
            Fact::AnswerLine(after) if after < lines.len() => {
                answers.push(quoted(lines.remove(lines.len() - 1 - after)));
            }
            Fact::UntypedLines(count) => untyped = count,
            _ => {}
        }
    }
    lines.truncate(lines.len().saturating_sub(untyped));
    debugging::remove_its_lines(past, &mut lines);
    (lines.join("\n"), answers)
}

fn remember_last_values(cells: &mut [Cell<'_>]) {
    let mut is_wanted = false;
    for cell in cells.iter_mut().rev().filter(|cell| cell.past().is_some()) {
        for statement in syntax::statements(&cell.code).into_iter().rev() {
            let text = cell.code[statement.clone()].to_owned();
            if is_wanted {
                let remembering = format!(".remember({{ {text} }})");
                cell.code.replace_range(statement, &remembering);
            }
            is_wanted = syntax::mentions(&text, LAST_VALUE);
        }
    }
}

/// Those stand-ins that the cells use.
fn setup<'a>(cells: &[Cell<'_>], source: &Source<'_>, target: Target) -> Option<Cell<'a>> {
    let words = cells.iter().flat_map(|cell| syntax::names_used(&cell.code));
    let mut wanted: HashSet<&str> = words.collect();
    // A package's function may be what asks.
    if wanted.contains(".answers") {
        wanted.extend(["readline", "menu"]);
    }
    let calls = setup_calls(&wanted, source, target).join("\n");
    wanted.extend(syntax::names_used(&calls));
    let mut definitions: Vec<&str> = calls.lines().collect();
    for definition in STAND_INS
        .trim_end()
        .rsplit("\n\n")
        .chain([DIGEST_IN_R.trim_end()])
    {
        if wanted.contains(syntax::words(definition)[0]) {
            wanted.extend(syntax::names_used(definition));
            definitions.insert(0, definition);
        }
    }
    (!definitions.is_empty()).then(|| Cell {
        code: definitions.join("\n\n"),
        role: Role::Setup,
    })
}

fn setup_calls(used: &HashSet<&str>, source: &Source<'_>, target: Target) -> Vec<String> {
    let mut calls = Vec::new();
    if target == Target::Script {
        if COPYING_A_PLOT.iter().any(|name| used.contains(name)) {
            calls.push(".record_plots()".into());
        }
        return calls;
    }
    let start = &source.history.launch.folder;
    if *start != source.folder() {
        calls.push(format!(".work_in({})", source.quoted_path(start)));
    }
    let mut pieces = source.chosen.iter().flat_map(|past| &past.pieces);
    if used.contains("dev.off") || pieces.any(|piece| piece.image.is_some()) {
        calls.push(".share_devices()".into());
    }
    calls
}

struct R;

impl Spelling for R {
    fn set(&self, name: &str, value: &Value) -> String {
        let name = syntax::as_symbol(name);
        match value {
            Value::Rebound(code) => format!("{name} <- {code}"),
            Value::Refilled(code) => format!(".refill({name}, {code})"),
            _ => format!("rm({name})"),
        }
    }

    /// An R session gives no digests.
    fn expect(&self, task: TaskId, digests: &Digests<'_>) -> String {
        let names = some_of(digests.iter().map(|(name, _)| name));
        let message = format!(
            "{task} left {names} in a state that this export cannot make again, and the value is \
             too large, not data, or a secret. Later cells would give other results. Load it here \
             from a file, or delete this line to go on anyway"
        );
        format!("stop({})", quoted(&message))
    }

    fn expect_files(&self, task: TaskId, digests: &Digests<'_>) -> String {
        let entries = digests.iter().map(|(path, digest)| {
            let digest = digest.map_or("NA".into(), |digest| digest.to_string());
            format!("{} = {digest}", quoted(path))
        });
        let entries = entries.collect::<Vec<_>>().join(", ");
        format!(".expect_files(\"{task}\", c({entries}))")
    }
}
