//! What is left of a cell that failed, was cancelled or has not ended.

use std::slice;

use repld_engine::api::{Notes, PastCell, TaskState};
use repld_session::{Fact, Stop};
use ruff_python_ast::{Expr, Stmt};

use super::magics;
use super::survey::Survey;
use super::syntax::{self, Uses, span};
use crate::cli::export::cell::{commented_out, quoted, some_of};

/// Errors that depend on more than the code.
const FROM_OUTSIDE: [&str; 11] = [
    "ConnectionError",
    "ConnectionRefusedError",
    "FileNotFoundError",
    "HTTPError",
    "ImportError",
    "ModuleNotFoundError",
    "OSError",
    "OperationalError",
    "PermissionError",
    "TimeoutError",
    "URLError",
];

/// A cell in two parts.
pub struct Split<'a> {
    /// The statements that ran to their end.
    pub ran: &'a str,
    /// What stands for the others. `None` if the cell is whole.
    pub ending: Option<String>,
}

/// `None` if the cell changed nothing by failing.
pub fn split<'a>(
    past: &PastCell,
    code: &'a str,
    survey: &Survey,
    notes: &mut Notes,
) -> Option<Split<'a>> {
    let stop = past.facts.iter().find_map(|fact| match fact {
        Fact::Stopped(stop) => Some(stop),
        _ => None,
    });
    let statements = syntax::parse(code);
    let index = match (stop.map(|stop| stop.place), past.run.state) {
        (None, TaskState::Done) => {
            return Some(Split {
                ran: code,
                ending: None,
            });
        }
        (None, TaskState::Failed) => return None,
        (Some(None), _) => statements.len(),
        (Some(Some(place)), _) => {
            let offset = syntax::offset_of(place, code);
            statements.partition_point(|statement| span(statement).end <= offset)
        }
        (None, _) if past.has_awaited => {
            let awaits = |statement| Uses::of(slice::from_ref(statement)).awaits;
            statements.iter().position(awaits).unwrap_or(0)
        }
        (None, _) => 0,
    };
    let start = match statements.get(index) {
        Some(statement) => span(statement).start,
        None if statements.is_empty() => 0,
        None => code.len(),
    };
    let (ran, rest) = code.split_at(start);

    let has_raised = matches!(past.run.state, TaskState::Done | TaskState::Failed);
    let Some(stop) = stop.filter(|_| has_raised) else {
        let cut_short = statements.get(index).map(slice::from_ref);
        if cut_short.is_some_and(|statement| survey.draws(&Uses::of(statement))) {
            notes.say(format!(
                "{} drew random numbers before it was cut short, so later cells draw other ones \
                 unless they seed again",
                past.run.id
            ));
        }
        let restored = stop.map(|stop| restore(past, stop, survey, notes));
        let ending = commented_out(past, rest) + &restored.unwrap_or_default();
        return Some(Split {
            ran,
            ending: Some(ending),
        });
    };
    let (id, error) = (past.run.id, &stop.error);
    let failed = statements
        .get(index)
        .map(|statement| &code[span(statement)]);
    let ending = match failed.filter(|failed| may_have_changed_things(past, stop, failed, survey)) {
        Some(failed) => format!(
            "with _raises({}):\n{}\n",
            quoted(error),
            syntax::indented(failed)
        ),
        None if survey.is_surely_idle(&uses_of(ran))
            && uses_of(ran).binds.is_empty()
            && error != "SystemExit" =>
        {
            return None;
        }
        None => format!("# {id} ended here, with {}.\n", error.escape_debug()),
    };
    Some(Split {
        ran,
        ending: Some(ending),
    })
}

fn uses_of(code: &str) -> Uses {
    Uses::of(&syntax::parse(&magics::to_python(code)))
}

fn may_have_changed_things(past: &PastCell, stop: &Stop, statement: &str, survey: &Survey) -> bool {
    // A module that has been mended since would now go on, where the session did not.
    if stop.calls.iter().any(|call| call.is_in_file)
        && survey.has_reloaded_since(past)
        && !stop.is_in_body
    {
        return false;
    }
    let parsed = syntax::parse(&magics::to_python(statement));
    let uses = Uses::of(&parsed);
    // In doubt it runs again, and fails again. But what was missing then may be there now, so
    // after such an error it takes a sign of a change.
    let may_succeed_now = FROM_OUTSIDE.contains(&stop.error.as_str());
    let may_change = |call: &str| {
        if may_succeed_now {
            survey.is_changing(call)
        } else {
            !survey.is_idle(call)
        }
    };
    let has_changed_inside = stop.calls.iter().any(|call| {
        let has_sign = call.stores || call.names.iter().any(|name| survey.is_changing(name));
        has_sign || may_change(&call.name)
    });
    let value = match parsed.first() {
        _ if has_changed_inside || statement.contains(":=") => return true,
        _ if stop.is_in_body => return !survey.is_surely_idle(&uses),
        Some(Stmt::Import(import)) => return import.names.len() > 1,
        Some(Stmt::ImportFrom(import)) => return import.names.len() > 1,
        Some(Stmt::Expr(statement)) => &*statement.value,
        Some(Stmt::Assign(assignment)) => &assignment.value,
        Some(Stmt::AugAssign(assignment)) => &assignment.value,
        _ => return false,
    };
    // The outermost call is the last thing that the statement does, and it did not end.
    let is_call = |value: &Expr| {
        value.is_call_expr()
            || value
                .as_await_expr()
                .is_some_and(|it| it.value.is_call_expr())
    };
    let mut inner_calls = uses.calls.iter().skip(usize::from(is_call(value)));
    inner_calls.any(|call| stop.error == "SystemExit" || may_change(call))
}

/// Sets what a cancelled statement had set, as far as other cells use it.
fn restore(past: &PastCell, stop: &Stop, survey: &Survey, notes: &mut Notes) -> String {
    let mut assignments = String::new();
    let mut lost = Vec::new();
    for (name, value) in stop
        .variables
        .iter()
        .filter(|(name, _)| survey.is_needed(name))
    {
        match value {
            Some(value) => assignments += &format!("{name} = {value}\n"),
            None => lost.push(name),
        }
    }
    if !lost.is_empty() {
        notes.say(format!(
            "what {} had done to {} when it was cancelled is missing, and other cells use that",
            past.run.id,
            some_of(lost)
        ));
    }
    if assignments.is_empty() {
        return assignments;
    }
    format!("# By then it had set these:\n{assignments}")
}
