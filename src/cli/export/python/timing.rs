//! Puts what ran side by side in a session, `parallel` cells and deferred work, into one sequence.

use std::collections::HashSet;

use repld_engine::api::{PastRun, TaskState};
use repld_session::TaskId;

use super::survey::Survey;
use super::{Draft, magics};
use crate::cli::export::cell::{Cell, Role, Target, quoted};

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
        !past.is_parallel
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

pub fn in_sequence(mut drafts: Vec<Draft<'_>>, target: Target) -> Vec<Cell<'_>> {
    for index in 0..drafts.len() {
        if drafts[index].past.is_parallel {
            start_beside_host(&mut drafts, index);
        }
    }
    let mut cells = Vec::new();
    let mut pending: Vec<&PastRun> = Vec::new();
    for mut draft in drafts {
        let past = draft.past;
        cells.extend(wait_for_ended(&mut pending, past.run.time.start));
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
    cells.extend(wait_for_ended(&mut pending, 0.0));
    cells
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
