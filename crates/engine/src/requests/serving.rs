//! The start of a terminal program that may be a server, and so may never want input.

use std::time::Duration;

use repld_session::{Ports, TaskId, aside, processes};
use tokio::time::Instant;

use super::attendance::Attendance;
use super::call::Call;
use super::reporting::Ending;
use super::status;
use crate::api::{Note, Reply, TaskState, Topic, Verdict};
use crate::render;

/// A program that listens is up when it has done nothing from one look to the next.
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
/// One that logs all the time is up when it has listened for this long.
const LONGEST_UNREST: Duration = Duration::from_secs(3);
/// A REPL may listen while it loads, as jshell does. It then touches far more new pages than this.
const IDLE_PAGE_FAULTS: u64 = 50;

/// What grows while a program is at work.
#[derive(Clone, Copy)]
struct Activity {
    printed: usize,
    page_faults: u64,
}

/// Waits until the program wants input, has ended, or is listening and quiet.
pub async fn wait_and_report(
    call: &Call,
    name: &str,
    attendance: Attendance<'_>,
    patience: Duration,
) -> Reply {
    let id = attendance.task();
    let started = Instant::now();
    let found = tokio::select! {
        biased;
        () = call.wait_for_task(id, patience) => None,
        ports = until_serving(call, name, id) => Some(ports),
    };
    let report = attendance.report(&mut call.shared.lock(), Ending::IfUnusual);
    let mut reply = report.finish();
    let state = reply.task.as_ref().map(|task| task.state);
    match found {
        Some(ports) if state == Some(TaskState::Running) => {
            reply.notes.take(Topic::Standing);
            let note = render::until::serving(name, id, &ports);
            reply.notes.extend([note]);
            reply.verdict = Verdict::Ok;
        }
        // A server that takes keys is guessed to want input, which takes longer than this.
        _ if started.elapsed() > BETWEEN_LOOKS => reply.notes.extend(note_on_ports(call, name)),
        _ => {}
    }
    reply
}

pub fn note_on_ports(call: &Call, name: &str) -> Option<Note> {
    let ports = aside(|| Ports::of(&status::processes_of(call, name)));
    (!ports.is_empty()).then(|| Note::new(Topic::Other, ports.to_string()))
}

async fn until_serving(call: &Call, name: &str, id: TaskId) -> Ports {
    let mut earlier: Option<Activity> = None;
    let mut listening_since = None;
    loop {
        tokio::time::sleep(BETWEEN_LOOKS).await;
        // During a restart, the processes are still those of the old program.
        let Some(printed) = printed_by_running(call, id) else {
            continue;
        };
        let (ports, page_faults) = aside(|| look(call, name));
        let now = Activity {
            printed,
            page_faults,
        };
        let is_quiet = earlier.replace(now).is_some_and(|then| {
            then.printed == printed && page_faults.abs_diff(then.page_faults) < IDLE_PAGE_FAULTS
        });
        if ports.is_empty() {
            listening_since = None;
            continue;
        }
        let listening_for = listening_since.get_or_insert_with(Instant::now).elapsed();
        if is_quiet || listening_for > LONGEST_UNREST {
            return ports;
        }
    }
}

fn printed_by_running(call: &Call, id: TaskId) -> Option<usize> {
    let parts = call.shared.read();
    let task = parts.tasks.get(id)?;
    let printed = task.transcript().output().unseen_bytes(&Default::default());
    (task.state() == TaskState::Running).then_some(printed)
}

/// The session's ports, and how many page faults its processes have had.
fn look(call: &Call, name: &str) -> (Ports, u64) {
    let pids = status::processes_of(call, name);
    let found = pids.iter().copied().filter_map(processes::find);
    let page_faults = found.map(|process| process.page_faults).sum();
    (Ports::of(&pids), page_faults)
}
