//! An R session's cells, as code that does the same without one.

use std::ops::Range;

use repld_engine::api::{Notes, PastCell, TaskState};
use repld_session::Fact;

use super::answers::Answers;
use super::cell::{Cell, Role, Source, Target, commented_out, quoted, some_of};
use super::r_syntax::{self, Functions};

const ASKING: &str = r#"# Each question gets the answer that it got in the session. NA is asked for again.
.answers <- character()
readline <- function(prompt = "") {
  answer <- .answers[1]
  .answers <<- .answers[-1]
  if (is.na(answer) && interactive()) return(base::readline(prompt))
  cat(prompt, if (!is.na(answer)) "\n", sep = "")
  if (is.na(answer) && !isTRUE(getOption("export.unattended"))) answer <- readLines("stdin", 1)[1]
  if (is.na(answer)) stop("this needs an answer that the export does not have")
  answer
}
menu <- function(choices, graphics = FALSE, title = NULL) {
  if (!is.null(title)) cat(title, "\n")
  cat("", paste0(seq_along(choices), ": ", choices), "", sep = "\n")
  answer <- readline("Selection: ")
  if (answer %in% choices) match(answer, choices) else as.integer(answer)
}"#;

/// In a script, the real one would take the lines that follow for its commands.
const BROWSER: &str = "# The session's debugger stopped here. A rerun goes on.
browser <- function(...) invisible()";
/// How R's parser begins to say that it cannot read a statement.
const SYNTAX_ERRORS: [&str; 6] = [
    "Error: unexpected",
    "Error: '\\",
    "Error: repeated formal argument",
    "Error: The pipe operator",
    "Error: invalid use of pipe",
    "Error: attempt to use zero-length",
];
/// Parts of errors that depend on more than the code.
const FROM_OUTSIDE: [&str; 5] = [
    "cannot open",
    "no package called",
    "does not exist",
    "No such file",
    "onnect",
];

pub fn cells<'a>(source: &Source<'a>, target: Target, notes: &mut Notes) -> Vec<Cell<'a>> {
    let mut answers = Answers::new(source);
    let mut functions = Functions::default();
    let mut cells = Vec::new();
    let mut asks = false;
    for &past in &source.chosen {
        let (code, mut given) = typed(past);
        functions.read(&code);
        if r_syntax::asks_for_help(&code) {
            continue;
        }
        let (mut code, role) = match past.run.state {
            TaskState::Done => (code, Role::of_whole(past)),
            TaskState::Failed => (before_failure(past, &code, &functions), Role::Part(past)),
            _ => {
                let (ran, rest) = split_unfinished(past, &code);
                note_lost_variables(source, past, rest, notes);
                (joined(ran, &commented_out(past, rest)), Role::Part(past))
            }
        };
        if code.trim().is_empty() {
            continue;
        }
        let sent = answers.of(past).into_iter();
        given.extend(sent.map(|answer| answer.map_or("NA".into(), quoted)));
        if !given.is_empty() {
            code = format!(".answers <- c({})\n{code}", given.join(", "));
            asks = true;
        }
        cells.push(Cell { code, role });
    }
    answers.note_gaps(notes);
    let uses = |name| {
        cells
            .iter()
            .any(|cell| r_syntax::mentions(&cell.code, name))
    };
    if target == Target::Notebook && uses(".Last.value") {
        notes.say("it uses .Last.value, which a document does not set: assign that value instead");
    }
    let debugs = uses("browser") && cells.iter().any(|cell| cell.code.contains("browser("));
    let stand_ins = [asks.then_some(ASKING), debugs.then_some(BROWSER)];
    let stand_ins: Vec<&str> = stand_ins.into_iter().flatten().collect();
    if !stand_ins.is_empty() {
        let setup = Cell {
            code: stand_ins.join("\n"),
            role: Role::Setup,
        };
        cells.insert(0, setup);
    }
    cells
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
    (lines.join("\n"), answers)
}

/// R takes a line at a time, so it stopped in a statement that reaches the last one of `code`.
fn doubtful_statements(code: &str) -> Vec<Range<usize>> {
    let last_line = code.rfind('\n').map_or(0, |newline| newline + 1);
    let mut statements = r_syntax::statements(code);
    statements.retain(|statement| statement.end >= last_line);
    statements
}

fn split_before<'c>(statement: &Range<usize>, code: &'c str) -> (&'c str, &'c str) {
    let (ran, rest) = code.split_at(statement.start);
    (ran.trim_end_matches([' ', ';', '\n']), rest)
}

fn joined(ran: &str, rest: &str) -> String {
    format!("{ran}\n{rest}").trim_start().to_owned()
}

/// The statements that ended, and the others.
fn split_unfinished<'c>(past: &PastCell, code: &'c str) -> (&'c str, &'c str) {
    let doubtful = doubtful_statements(code);
    let takes_time = |statement: &&Range<usize>| {
        let text = code[(*statement).clone()].replace(" c(", " ");
        text.contains('(') || text.contains("repeat")
    };
    let stop = match past.run.state {
        TaskState::Cancelled => doubtful.iter().find(takes_time).or(doubtful.last()),
        _ => None,
    };
    stop.map_or(("", code), |stop| split_before(stop, code))
}

fn note_lost_variables(source: &Source<'_>, past: &PastCell, rest: &str, notes: &mut Notes) {
    let later = source
        .chosen
        .iter()
        .skip_while(|it| it.run.id != past.run.id)
        .skip(1);
    let mut lost = r_syntax::assigned(rest);
    lost.retain(|name| later.clone().any(|it| r_syntax::mentions(&it.code, name)));
    if !lost.is_empty() {
        notes.say(format!(
            "whatever {} had done to {} before it stopped is missing, and later cells use that",
            past.run.id,
            some_of(lost)
        ));
    }
}

/// What it takes to leave things as the failed cell did. Empty, if it changed nothing.
fn before_failure(past: &PastCell, code: &str, functions: &Functions) -> String {
    let doubtful = doubtful_statements(code);
    let Some((ran, mut rest)) = doubtful.first().map(|first| split_before(first, code)) else {
        return code.into();
    };
    let id = past.run.id;
    let is_of_parser = |line: &str| SYNTAX_ERRORS.iter().any(|it| line.starts_with(it));
    let is_syntax_error = past.output.lines().any(is_of_parser);
    if is_syntax_error {
        // Those before it on its line have run, but this one would spoil the whole file.
        let broken = doubtful
            .last()
            .map_or(code.len(), |statement| statement.start);
        rest = code[code.len() - rest.len()..broken].trim_end_matches([' ', ';']);
    }
    // In doubt it runs again, and fails again. But what was missing then may be there now, so
    // after such an error it takes a sign of a change.
    let may_succeed_now = FROM_OUTSIDE.iter().any(|it| past.output.contains(it));
    let may_have_changed = doubtful.len() > 1
        || functions.seems_to_change(rest)
        || (!may_succeed_now && functions.may_change(rest));
    if may_have_changed {
        let comment =
            format!("# {id} failed in the session too, and may have changed things by then.");
        joined(
            ran,
            &format!("{comment}\ninvisible(try({{\n{rest}\n}}, silent = TRUE))"),
        )
    } else if r_syntax::statements(ran).is_empty() {
        String::new()
    } else {
        format!("{ran}\n# {id} failed here.")
    }
}
