//! What is left of a cell that failed, was cancelled, was debugged or has not ended.

use repld_engine::api::{Notes, PastCell, TaskState};
use repld_session::{Cause, Fact, State, Value};

use super::debugging::Debugging;
use super::syntax::{self, Functions};
use crate::cli::export::cell::{Role, commented_out, quoted};

pub struct Kept<'a> {
    /// Empty, if none of it is to run again.
    pub code: String,
    pub role: Role<'a>,
    /// It stands in for the code that does not run again.
    pub state: Option<&'a State>,
}

pub fn keep<'a>(
    past: &'a PastCell,
    code: String,
    debugging: &Debugging,
    functions: &Functions,
    notes: &mut Notes,
) -> Kept<'a> {
    let counts = past.facts.iter().find_map(|fact| match *fact {
        Fact::Unfinished { stopped, debugged } => Some((stopped, debugged)),
        _ => None,
    });
    let mut state = past.run.left.first();
    let stopped = match (debugging, past.run.state) {
        (Debugging::Unrepeatable, _) => counts.map(|(_, debugged)| debugged),
        (_, TaskState::Cancelled) => counts.map(|(stopped, _)| stopped),
        (_, TaskState::Done) => {
            let role = Role::of_whole(past);
            let state = None;
            return Kept { code, role, state };
        }
        (_, TaskState::Failed) => {
            let stopped = counts.map(|(stopped, _)| stopped);
            let code = before_failure(past, &code, stopped, &mut state, functions);
            let role = Role::Part(past);
            return Kept { code, role, state };
        }
        _ => {
            let (code, role) = (commented_out(past, &code), Role::Part(past));
            return Kept { code, role, state };
        }
    };
    let (ran, rest) = split(&code, stopped);
    let mut code = joined(ran, &commented_out(past, rest));
    if stopped.is_none() && syntax::is_complete(rest) && !syntax::only_looks(rest) {
        let unknown = format!("R could not say what {} had changed", past.run.id);
        code += &format!("stop({})", quoted(&unknown));
        notes.say(format!("{unknown}, so it stops there"));
    }
    let role = Role::Part(past);
    Kept { code, role, state }
}

/// Before that many of the last statements. If R did not say, it stopped in the last line.
fn split(code: &str, stopped: Option<usize>) -> (&str, &str) {
    let statements = syntax::statements(code);
    let last_line = code.rfind('\n').map_or(0, |newline| newline + 1);
    let index = match stopped {
        Some(count) => statements.len().saturating_sub(count),
        None => statements.partition_point(|statement| statement.end < last_line),
    };
    let (ran, rest) = code.split_at(statements.get(index).map_or(code.len(), |it| it.start));
    (ran.trim_end_matches([' ', ';', '\n']), rest)
}

fn joined(ran: &str, rest: &str) -> String {
    format!("{ran}\n{rest}").trim_start().to_owned()
}

/// What it takes to leave things as the failed cell did. `state` stays only if that takes it too.
fn before_failure(
    past: &PastCell,
    code: &str,
    stopped: Option<usize>,
    state: &mut Option<&State>,
    functions: &Functions,
) -> String {
    // R could not read its last statement, and ran those before it, also on the same line.
    let Some(stopped) = stopped else {
        return ended_here(past, split(code, Some(1)).0);
    };
    let (ran, rest) = split(code, Some(stopped));
    let Some(failed) = syntax::statements(rest).first().map(|it| &rest[it.clone()]) else {
        *state = None;
        return code.into();
    };
    let may_have_changed = functions.may_have_changed(failed);
    // What was missing then may be there now, so it runs again only if nothing else will do.
    state.take_if(|state| {
        let has_lost = state.variables.values().any(|it| matches!(it, Value::Lost));
        state.cause != Cause::FailedFromOutside || has_lost || !may_have_changed
    });
    if may_have_changed && state.is_none() {
        joined(ran, &format!(".fails({{\n{failed}\n}})"))
    } else {
        ended_here(past, ran)
    }
}

fn ended_here(past: &PastCell, ran: &str) -> String {
    if syntax::statements(ran).is_empty() {
        return String::new();
    }
    format!("{ran}\n# {} failed here.", past.run.id)
}
