//! `--check`: runs an export's cells in a new process, started and confined as the session was.

mod comparing;

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use comparing::Rerun;
use repld_engine::api::{Language, PastCell, TaskState};
use repld_session::{Answer, Exit, python};
use serde_json::json;

use super::cell::{Cell, Role, Source, quoted};
use super::documents;

const RUNNER: &str = include_str!("runner.py");
/// The cells get this, and [`SLOWDOWN`] times as long as they took in the session.
const LEAST_PATIENCE: Duration = Duration::from_secs(60);
const SLOWDOWN: f64 = 5.0;

/// Returns the first difference from the session, in words.
pub async fn run(source: &Source<'_>, cells: &[Cell<'_>]) -> Result<Option<String>> {
    // The program prints it before each part of its output, followed by that part's kind.
    let mark = format!("mark-{:x}-", RandomState::new().hash_one(0));
    let times = cells.iter().filter_map(Cell::past).flat_map(|past| {
        let runs = past.deferred.iter().chain([&past.run]);
        runs.map(|run| run.time.end - run.time.start)
    });
    let patience = LEAST_PATIENCE + Duration::from_secs_f64(SLOWDOWN * times.sum::<f64>().abs());
    let answer = start(source, cells, &mark, patience).await?;

    let (prelude, reruns) = read_output(&answer.output, &mark);
    for (index, cell) in cells.iter().enumerate() {
        let name = name_of(cell);
        let Some(rerun) = reruns.get(index) else {
            let exit = &answer.exit;
            return Ok(Some(format!(
                "The export did not start: it {exit}.\n{}",
                tail(&prelude)
            )));
        };
        if let Some(error) = &rerun.error {
            return Ok(Some(format!(
                "{name} differs: it now fails.\n{}",
                tail(error)
            )));
        }
        if index + 1 == reruns.len() {
            let end = match &answer.exit {
                Exit::Stopped => format!("was stopped after {}s", patience.as_secs()),
                exit => exit.to_string(),
            };
            let last_words = tail(&rerun.printed);
            return Ok(Some(format!(
                "{name} differs: the process {end}.\n{last_words}"
            )));
        }
        // Deferred work prints to a task of its own in a session, and here among the cells.
        let has_deferred = cells[..=index]
            .iter()
            .filter_map(Cell::past)
            .any(|past| !past.deferred.is_empty());
        let difference = match span_beside_others(cells, index) {
            // An error or an early end in that span is reported in its turn.
            Some(span) if span.end >= reruns.len() => None,
            Some(span) if reruns[span.clone()].iter().any(|it| it.error.is_some()) => None,
            Some(span) => comparing::difference(cell.role, &Rerun::joined(&reruns[span]), true),
            None => comparing::difference(cell.role, rerun, has_deferred),
        };
        if let Some(difference) = difference {
            return Ok(Some(format!("{name} differs.\n{difference}")));
        }
    }
    Ok(None)
}

fn name_of(cell: &Cell<'_>) -> String {
    match (cell.past(), cell.role) {
        (Some(past), _) => past.run.id.to_string(),
        (None, Role::Setup) => "The set-up".into(),
        (None, Role::Restoring(id)) => format!("What {id} had left"),
        _ => "Work that ran beside other cells".into(),
    }
}

/// If the cell awaited while others ran, or is one of those: the cells that its output is among.
fn span_beside_others(cells: &[Cell<'_>], index: usize) -> Option<Range<usize>> {
    let run = &cells[index].past()?.run;
    let still_awaited = |past: &PastCell| past.has_awaited && run.time.start < past.run.time.end;
    let began_later = |cell: &Cell<'_>| {
        cell.past()
            .is_some_and(|it| it.run.time.start >= run.time.end)
    };
    let later = &cells[index + 1..];
    let meanwhile = later.iter().take_while(|cell| !began_later(cell));
    if cells[index].past().is_some_and(still_awaited)
        && meanwhile.clone().any(|it| it.past().is_some())
    {
        return Some(index..index + 1 + meanwhile.count());
    }
    let mut ended = cells[..index]
        .iter()
        .filter_map(Cell::past)
        .filter(|past| matches!(past.run.state, TaskState::Done | TaskState::Failed));
    ended.any(still_awaited).then_some(index..index + 1)
}

async fn start(
    source: &Source<'_>,
    cells: &[Cell<'_>],
    mark: &str,
    patience: Duration,
) -> Result<Answer> {
    let history = source.history;
    let mut launch = history.launch.clone();
    if let Some(sandbox) = &mut launch.sandbox {
        sandbox.waits_for_input = false;
    }
    let (arguments, input): (&[&str], _) = if history.language == Language::R {
        (
            &["--no-echo", "--no-save", "--no-restore"],
            input_of_r(cells, mark),
        )
    } else {
        python::activate(&history.program, &mut launch.environment);
        launch
            .environment
            .entry("MPLBACKEND".into())
            .or_insert_with(|| "agg".into());
        (&["-u", "-c", RUNNER], input_of_python(source, cells, mark))
    };
    let mut command = vec![OsString::from(&history.program)];
    command.extend(arguments.iter().map(Into::into));
    Ok(launch
        .probe_with_input(&command, input.into(), patience)
        .await?)
}

fn input_of_python(source: &Source<'_>, cells: &[Cell<'_>], mark: &str) -> String {
    let described = cells.iter().map(|cell| {
        json!({
            "code": cell.code,
            "name": cell.past().map_or("set-up".into(), |past| past.run.id.to_string()),
            "shows_result": matches!(cell.role, Role::Whole(_) | Role::Link),
        })
    });
    let input = json!({
        "mark": mark,
        "file": source.file.to_string_lossy(),
        "script": documents::script(cells),
        "cells": described.collect::<Vec<_>>(),
    });
    format!("{input}\n")
}

fn input_of_r(cells: &[Cell<'_>], mark: &str) -> String {
    // Straight to the descriptor, whatever `sink` has done.
    let begin_cell = format!(
        "base::invisible({{ base::system({}); base::.Last.value }})\n",
        quoted(&format!("printf '\\n{mark}cell\\n'"))
    );
    // A plot would otherwise leave Rplots.pdf behind, and `stdin` is this very text.
    let mut input = String::from(
        "options(device = function(...) grDevices::png(nullfile()), keep.source = TRUE, \
         showErrorCalls = FALSE, export.unattended = TRUE)\n",
    );
    for cell in cells {
        input += &format!("{begin_cell}{}\n", cell.code);
    }
    input + &begin_cell
}

/// What came before the first cell, and each cell that began. One more shows that the last ended.
fn read_output(output: &str, mark: &str) -> (String, Vec<Rerun>) {
    let separator = format!("\n{mark}");
    let mut parts = output.split(&separator);
    let clean = |text: &str| repld_output::clean(text.as_bytes());
    let prelude = clean(parts.next().unwrap_or_default());
    let mut reruns: Vec<Rerun> = Vec::new();
    for part in parts {
        let (kind, text) = part.split_once('\n').unwrap_or((part, ""));
        if kind == "cell" {
            reruns.push(Rerun::default());
        }
        let Some(rerun) = reruns.last_mut() else {
            continue;
        };
        match kind {
            "value" => rerun.values.push(clean(text)),
            "error" => rerun.error = Some(clean(text)),
            _ => rerun.printed += &(clean(text) + "\n"),
        }
    }
    (prelude, reruns)
}

fn tail(text: &str) -> String {
    const LINES: usize = 5;
    let lines: Vec<&str> = text.trim().lines().collect();
    let last = lines[lines.len().saturating_sub(LINES)..].iter();
    last.map(|line| format!("  {}\n", comparing::shortened(line, 0)))
        .collect()
}
