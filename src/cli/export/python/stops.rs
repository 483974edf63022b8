//! What is left of a cell that failed, was cancelled, debugged or disturbed, or has not ended.

use std::slice;

use repld_engine::api::{PastCell, TaskState};
use repld_session::{Cause, Disturber, Fact, Place, State, Stop, TaskId, Value};
use ruff_python_ast::{Expr, Stmt};

use super::magics;
use super::survey::Survey;
use super::syntax::{self, Uses, span};
use crate::cli::export::cell::{commented_out, commented_out_as, quoted};
use crate::cli::export::restoring::Digests;

/// A cell in two parts.
pub struct Split<'a> {
    /// The statements that ran to their end.
    pub ran: &'a str,
    /// What stands for the others. `None` if the cell is whole.
    pub ending: Option<String>,
}

/// `None` if none of its code is to run again.
pub fn split<'a>(past: &PastCell, code: &'a str, survey: &Survey) -> Option<Split<'a>> {
    let statements = syntax::parse(code);
    if let Some((place, work)) = disturbance(past, survey) {
        let (ran, rest) = code.split_at(syntax::offset_of(place, code));
        let why = format!("{work} was changing what {} uses from here on", past.run.id);
        let ending = Some(commented_out_as(&why, rest));
        return Some(Split { ran, ending });
    }
    let (stop, steered) = (stop_of(past), steered_at(past));
    let index = match (steered, stop, past.run.state) {
        (Some(place), ..) => index_at(Some(place), &statements, code),
        (_, Some(stop), _) => index_at(stop.place, &statements, code),
        (.., TaskState::Done) => {
            return Some(Split {
                ran: code,
                ending: None,
            });
        }
        (.., TaskState::Failed) => return None,
        _ if past.has_awaited => {
            let awaits = |statement| Uses::of(slice::from_ref(statement)).awaits;
            statements.iter().position(awaits).unwrap_or(0)
        }
        _ => 0,
    };
    let start = match statements.get(index) {
        Some(statement) => span(statement).start,
        None if statements.is_empty() => 0,
        None => code.len(),
    };
    let (ran, rest) = code.split_at(start);

    let has_raised = matches!(past.run.state, TaskState::Done | TaskState::Failed);
    let ending = match stop.filter(|_| has_raised && steered.is_none()) {
        Some(stop) => {
            let failed = statements.get(index).map(|it| &code[span(it)]);
            let again = failed.and_then(|failed| failing_again(past, stop, failed, survey));
            again.or_else(|| ended_here(past, stop, ran, survey))?
        }
        None => commented_out(past, rest),
    };
    Some(Split {
        ran,
        ending: Some(ending),
    })
}

/// From where the cell cannot be repeated without some work that does not run again, and which.
fn disturbance(past: &PastCell, survey: &Survey) -> Option<(Place, TaskId)> {
    let place = past.run.left.iter().find_map(|state| match state.cause {
        Cause::Disturbed(place) => Some(place),
        _ => None,
    })?;
    let ends = [stop_of(past).and_then(|stop| stop.place), steered_at(past)];
    if ends.into_iter().flatten().any(|end| end < place) {
        return None;
    }
    let disturbers = past.facts.iter().find_map(|fact| match fact {
        Fact::Disturbed(disturbers) => Some(disturbers),
        _ => None,
    })?;
    let only_looks = survey.only_looks(&Uses::of(&magics::statements_in_python(&past.code)));
    let matters = |work: &&Disturber| {
        !survey.is_repeated(work.task)
            && !survey.is_own_idle(&work.function)
            && (work.has_changed || !only_looks)
    };
    Some((place, disturbers.iter().find(matters)?.task))
}

/// Whether the state stands in for the statement at which the cell stopped.
pub fn is_replaced_by(past: &PastCell, state: &State, survey: &Survey) -> bool {
    if matches!(state.cause, Cause::Disturbed(_)) {
        return disturbance(past, survey).is_some();
    }
    let has_left_nothing = || {
        let code = syntax::as_compiled(&past.code);
        let statements = syntax::parse(&code);
        stop_of(past).is_some_and(|stop| {
            let failed = statements.get(index_at(stop.place, &statements, &code));
            failed.is_some_and(|failed| match (state.cause, &code[span(failed)]) {
                (Cause::FailedInModule, failed) => !may_have_changed_things(stop, failed, survey),
                (_, failed) => only_looked(stop, failed, survey),
            })
        })
    };
    may_succeed_now(past, state, survey)
        && (state.cause == Cause::Unrepeatable || !has_left_nothing())
}

pub fn as_dict(digests: &Digests<'_>) -> String {
    let entries = digests.iter().map(|(name, digest)| {
        let digest = digest.map_or("None".into(), |digest| digest.to_string());
        format!("{}: {digest}", quoted(name))
    });
    format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
}

fn stop_of(past: &PastCell) -> Option<&Stop> {
    past.facts.iter().find_map(|fact| match fact {
        Fact::Stopped(stop) => Some(stop),
        _ => None,
    })
}

fn steered_at(past: &PastCell) -> Option<Place> {
    past.facts.iter().find_map(|fact| match fact {
        Fact::Steered(place) => Some(*place),
        _ => None,
    })
}

/// With no place, all of them had ended.
fn index_at(place: Option<Place>, statements: &[Stmt], code: &str) -> usize {
    let offset = place.map_or(code.len(), |place| syntax::offset_of(place, code));
    statements.partition_point(|statement| span(statement).end <= offset)
}

fn may_succeed_now(past: &PastCell, state: &State, survey: &Survey) -> bool {
    match state.cause {
        Cause::Unrepeatable | Cause::FailedFromOutside => true,
        Cause::FailedInModule => survey.has_reloaded_since(past),
        Cause::Beside | Cause::Timing | Cause::Disturbed(_) | Cause::Found(_) => false,
    }
}

/// The code that has the effects which the failed statement had. `None` if that takes none.
fn failing_again(past: &PastCell, stop: &Stop, statement: &str, survey: &Survey) -> Option<String> {
    let (error, body) = (quoted(&stop.error), syntax::indented(statement));
    let imported = match syntax::parse(statement).first() {
        Some(Stmt::Import(import)) => import.names.len(),
        Some(Stmt::ImportFrom(import)) => import.names.len(),
        _ => 0,
    };
    if imported > 0 {
        // The first names were imported. If the rest can be now, that does no harm.
        return (imported > 1).then(|| format!("try:\n{body}\nexcept Exception:\n    pass\n"));
    }
    let again = format!("with _raises({error}):\n{body}\n");
    let mut states = past.run.left.iter();
    let Some(state) = states.find(|state| may_succeed_now(past, state, survey)) else {
        return may_have_changed_things(stop, statement, survey).then_some(again);
    };
    // What is too large to put back can only come of the code, if that fails as it did.
    let digests = state
        .variables
        .iter()
        .filter_map(|(name, value)| match value {
            Value::Digest(digest) => Some((name.as_str(), Some(*digest))),
            _ => None,
        });
    let digests: Vec<_> = digests.collect();
    let is_worth_a_try = state.cause == Cause::FailedFromOutside
        && !digests.is_empty()
        && !(stop.calls.iter().any(|call| call.is_in_file) && survey.has_reloaded_since(past))
        && !only_looked(stop, statement, survey);
    is_worth_a_try.then(|| {
        let (digests, again) = (as_dict(&digests), syntax::indented(&again));
        format!("if _differing({digests}):\n{again}")
    })
}

/// `None` if the statements before the failure changed nothing either.
fn ended_here(past: &PastCell, stop: &Stop, ran: &str, survey: &Survey) -> Option<String> {
    let uses = uses_of(ran);
    let is_idle = survey.only_looks(&uses) && uses.binds.is_empty() && stop.error != "SystemExit";
    let (id, error) = (past.run.id, stop.error.escape_debug());
    (!is_idle).then(|| format!("# {id} ended here, with {error}.\n"))
}

fn uses_of(code: &str) -> Uses {
    Uses::of(&syntax::parse(&magics::to_python(code)))
}

fn only_looked(stop: &Stop, statement: &str, survey: &Survey) -> bool {
    let uses = uses_of(statement);
    let may_have_assigned = (stop.is_in_body || statement.contains(":=")) && !uses.binds.is_empty();
    survey.only_looks(&uses) && !may_have_assigned && stop.calls.is_empty()
}

/// In doubt it runs again, and fails again.
fn may_have_changed_things(stop: &Stop, statement: &str, survey: &Survey) -> bool {
    let parsed = syntax::parse(&magics::to_python(statement));
    let uses = Uses::of(&parsed);
    let mut entered = stop.calls.iter();
    let has_changed_inside = entered.any(|call| call.is_in_file || !survey.is_idle(&call.name));
    let value = match parsed.first() {
        _ if has_changed_inside || statement.contains(":=") => return true,
        _ if stop.is_in_body => return !survey.is_surely_idle(&uses),
        Some(Stmt::Expr(statement)) => &*statement.value,
        Some(Stmt::Assign(assignment)) => &assignment.value,
        Some(Stmt::AugAssign(assignment)) => &assignment.value,
        _ => return !survey.only_looks(&uses),
    };
    // The outermost call is the last thing that the statement does, and it did not end.
    let is_call = |value: &Expr| {
        value.is_call_expr()
            || value
                .as_await_expr()
                .is_some_and(|it| it.value.is_call_expr())
    };
    let mut inner_calls = uses.calls.iter().skip(usize::from(is_call(value)));
    inner_calls.any(|call| stop.error == "SystemExit" || !survey.is_idle(call))
}
