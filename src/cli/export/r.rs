//! An R session's cells, as code that does the same without one.

use std::collections::HashSet;
use std::ops::Range;

use repld_engine::api::{Notes, PastCell, TaskState};
use repld_session::Fact;

use super::answers::Answers;
use super::cell::{Cell, Role, Source, commented_out, quoted};
use super::r_syntax;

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

pub fn cells<'a>(source: &Source<'a>, notes: &mut Notes) -> Vec<Cell<'a>> {
    let mut answers = Answers::new(source);
    let mut functions = HashSet::new();
    let mut cells = Vec::new();
    let mut asks = false;
    for &past in &source.chosen {
        let (code, mut given) = typed(past);
        functions.extend(r_syntax::changing_functions(&code).map(String::from));
        let (mut code, role) = match past.run.state {
            TaskState::Done => (code, Role::of_whole(past)),
            _ => (part_that_ran(past, &code, &functions), Role::Part(past)),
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
    answers.note_withheld(notes);
    if asks {
        let setup = Cell {
            code: ASKING.into(),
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
fn part_that_ran(past: &PastCell, code: &str, functions: &HashSet<String>) -> String {
    let statements = r_syntax::statements(code);
    let last_line = code.rfind('\n').map_or(0, |newline| newline + 1);
    let is_before = |statement: &&Range<usize>| statement.end < last_line;
    let (_, doubtful) = statements.split_at(statements.iter().take_while(is_before).count());
    let split = |at: &Range<usize>| {
        (
            code[..at.start].trim_end_matches([' ', ';', '\n']),
            &code[at.start..],
        )
    };
    let joined = |ran: &str, rest: String| format!("{ran}\n{rest}").trim_start().to_owned();

    if past.run.state != TaskState::Failed {
        let takes_time = |statement: &&Range<usize>| {
            let text = code[(*statement).clone()].replace(" c(", " ");
            text.contains('(') || text.contains("repeat")
        };
        let stop = match past.run.state {
            TaskState::Cancelled => doubtful.iter().find(takes_time).or(doubtful.last()),
            _ => None,
        };
        let (ran, rest) = stop.map_or(("", code), split);
        return joined(ran, commented_out(past, rest));
    }
    let Some((ran, rest)) = doubtful.first().map(split) else {
        return code.into();
    };
    let id = past.run.id;
    let is_syntax_error = past
        .output
        .lines()
        .any(|line| line.starts_with("Error: unexpected"));
    let mut rest = rest;
    if is_syntax_error {
        // Those before it on its line have run, but this one would spoil the whole file.
        let broken = doubtful
            .last()
            .map_or(code.len(), |statement| statement.start);
        rest = code[code.len() - rest.len()..broken].trim_end_matches([' ', ';']);
    }
    let may_have_changed = doubtful.len() > 1
        || (!is_syntax_error && r_syntax::may_change_before_failing(rest, functions));
    if may_have_changed {
        let comment = format!("# {id} failed in the session too, and had changed things by then.");
        joined(
            ran,
            format!("{comment}\ninvisible(try({{\n{rest}\n}}, silent = TRUE))"),
        )
    } else if r_syntax::statements(ran).is_empty() {
        String::new()
    } else {
        format!("{ran}\n# {id} failed here.")
    }
}
