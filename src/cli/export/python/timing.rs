//! Puts what ran side by side in a session into one sequence: `parallel` cells, cells that
//! awaited while later ones ran, and deferred work.

use std::collections::HashSet;

use repld_engine::api::{Notes, PastRun, TaskState};
use repld_session::{Cause, TaskId};

use super::awaiting::as_text;
use super::states::Restoring;
use super::survey::Survey;
use super::{Draft, magics};
use crate::cli::export::cell::{Cell, Role, Target, quoted, some_of};

/// A cell that has begun, and awaits while later ones run.
struct Awaiting<'a> {
    run: &'a PastRun,
    /// How far it gets depends on time, and not only on what the later cells do.
    is_timed: bool,
}

/// A `parallel` cell stays only if it changed something, or its result is among `producers`.
pub fn drop_looks(drafts: &mut Vec<Draft<'_>>, survey: &Survey, producers: &HashSet<TaskId>) {
    let is_kept = |draft: &Draft<'_>| {
        let past = draft.past;
        let is_read = |name: &String| {
            survey.is_needed(name)
                || hosts(drafts, draft).any(|host| host.uses.reads.contains(name))
        };
        // Nobody looks at nothing, so a silent call was made for its effect.
        let is_silent = past.output.is_empty() && past.pieces.is_empty();
        // Beside another cell, that one may have made the change. Its result is then put back.
        let has_changed_alone = past.run.left.iter().any(|it| it.cause == Cause::Beside)
            && hosts(drafts, draft).next().is_none()
            && !survey.only_looks(&draft.uses);
        !past.is_parallel
            || has_changed_alone
            || producers.contains(&past.run.id)
            || survey.changes_things(&draft.uses)
            || draft.uses.binds.iter().any(is_read)
            || (is_silent && !survey.is_surely_idle(&draft.uses))
    };
    let mut verdicts = drafts.iter().map(is_kept).collect::<Vec<_>>().into_iter();
    drafts.retain(|_| verdicts.next().unwrap_or(true));
}

/// The cells that were running when `guest` began.
fn hosts<'d, 'a>(
    drafts: &'d [Draft<'a>],
    guest: &Draft<'_>,
) -> impl Iterator<Item = &'d Draft<'a>> + use<'d, 'a> {
    let start = guest.past.run.time.start;
    drafts.iter().filter(move |host| {
        let time = &host.past.run.time;
        !host.past.is_parallel && time.start < start && start < time.end
    })
}

pub fn in_sequence<'a>(
    mut drafts: Vec<Draft<'a>>,
    mut restorings: Vec<Restoring<'a>>,
    target: Target,
    notes: &mut Notes,
) -> Vec<Cell<'a>> {
    for index in 0..drafts.len() {
        if drafts[index].past.is_parallel {
            start_beside_host(&mut drafts, index);
        }
    }
    let overtaken = overtaken(&drafts, notes);
    let mut awaiting = Vec::new();
    let mut cells = Vec::new();
    let mut pending: Vec<&PastRun> = Vec::new();
    for mut draft in drafts {
        let past = draft.past;
        cells.extend(catch_up(&mut awaiting, past.run.time.start));
        cells.extend(wait_for_ended(&mut pending, past.run.time.start));
        let due = restorings.extract_if(.., |it| it.time <= past.run.time.start);
        cells.extend(due.map(|it| it.cell));
        if overtaken.contains(&past.run.id) {
            let code = as_text(&magics::to_python(&draft.code));
            draft.code = format!("_run_meanwhile(\"{}\", {code})", past.run.id);
            awaiting.push(Awaiting {
                run: &past.run,
                is_timed: draft.uses.awaits_work,
            });
        }
        if !past.deferred.is_empty() {
            // Work that was cancelled is not begun.
            let entry = |work: &PastRun| {
                let runs = if work.state == TaskState::Cancelled {
                    "False"
                } else {
                    "True"
                };
                format!("(\"{}\", {runs})", work.id)
            };
            let entries: Vec<String> = past.deferred.iter().map(entry).collect();
            draft.header += &format!("_to_defer[:] = [{}]\n", entries.join(", "));
        }
        let has_ended = |work: &&PastRun| matches!(work.state, TaskState::Done | TaskState::Failed);
        pending.extend(past.deferred.iter().filter(has_ended));
        cells.push(draft.into_cell(target));
    }
    cells.extend(catch_up(&mut awaiting, f64::INFINITY));
    cells.extend(wait_for_ended(&mut pending, 0.0));
    cells
}

/// The cells that still awaited when a later one began. It may be what released them.
fn overtaken(drafts: &[Draft<'_>], notes: &mut Notes) -> Vec<TaskId> {
    let mut ids = Vec::new();
    for (index, draft) in drafts.iter().enumerate() {
        let began_meanwhile =
            |later: &&Draft<'_>| later.past.run.time.start < draft.past.run.time.end;
        let mut guests = drafts[index + 1..].iter().take_while(began_meanwhile);
        if draft.past.has_awaited && draft.uses.awaits && guests.any(|it| !it.past.is_parallel) {
            ids.push(draft.past.run.id);
        }
    }
    if !ids.is_empty() {
        notes.say(format!(
            "these await while later cells run, as in the session, so results may depend on \
             timing: {}",
            some_of(&ids)
        ));
    }
    ids
}

/// Lets the cells that await get as far as they had by that `time`.
fn catch_up<'a>(awaiting: &mut Vec<Awaiting<'_>>, time: f64) -> Vec<Cell<'a>> {
    let ended = awaiting.extract_if(.., |it| it.run.time.end <= time);
    let mut lines: Vec<String> = ended
        .map(|it| format!("await _end_of(\"{}\")", it.run.id))
        .collect();
    lines.extend(awaiting.iter().map(|Awaiting { run, is_timed }| {
        let seconds = if *is_timed {
            time - run.time.start
        } else {
            0.0
        };
        format!("await _let_run(\"{}\", {seconds:.2})", run.id)
    }));
    let link = |code| Cell {
        code,
        role: Role::Link,
    };
    lines.into_iter().map(link).collect()
}

/// A later cell may count on deferred work that had ended by its `time`.
fn wait_for_ended<'a>(pending: &mut Vec<&PastRun>, time: f64) -> Option<Cell<'a>> {
    let ended = pending.extract_if(.., |work| work.time.end <= time);
    let ids: Vec<String> = ended.map(|work| format!("\"{}\"", work.id)).collect();
    (!ids.is_empty()).then(|| Cell {
        code: format!("await _wait_for({})", ids.join(", ")),
        role: Role::Link,
    })
}

/// A cell such as `stop = True` may be what ended the one beside it, so it is run as late into
/// that one as it was then.
fn start_beside_host(drafts: &mut [Draft<'_>], index: usize) {
    let guest = &drafts[index];
    let touched = &guest.uses.binds | &guest.uses.changes;
    // The host may read it by way of a function from any earlier cell.
    let is_concerned = |earlier: &Draft<'_>| !touched.is_disjoint(&earlier.uses.reads);
    let may_steer = touched.is_empty() || drafts[..index].iter().any(is_concerned);
    let host = hosts(drafts, guest)
        .filter(|host| may_steer && matches!(host.role, Role::Whole(_)))
        .last();
    let Some(host) = host.filter(|_| !guest.uses.awaits && guest.header.is_empty()) else {
        return;
    };
    let (id, host_id) = (guest.past.run.id, host.past.run.id);
    let delay = guest.past.run.time.start - host.past.run.time.start;
    let code = quoted(&magics::to_python(&guest.code));
    let start = format!("_beside_{id} = _run_beside({delay:.2}, {code})\n");
    if let Some(host) = drafts.iter_mut().find(|draft| draft.past.run.id == host_id) {
        host.header += &start;
    }
    let guest = &mut drafts[index];
    guest.code = format!("_beside_{id}.join()  # It was begun beside {host_id}.");
    guest.role = Role::Part(guest.past);
}
