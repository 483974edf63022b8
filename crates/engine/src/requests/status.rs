//! Lists sessions, and what they are doing.

use repld_session::processes::{self, Survey};
use repld_session::{Ports, aside};

use super::call::Call;
use crate::api::{Data, Reply, SessionStatus, Status};
use crate::render;

pub fn of_daemon(call: &Call) -> Reply {
    let mut status = measured(survey(call));
    status.templates = call.shared.templates.list();
    let text = render::status::daemon(&status) + &render::status::sessions(&status);
    Reply::text(text).with_data(Data::Status(status))
}

pub fn of_sessions(call: &Call) -> Reply {
    let status = measured(survey(call));
    Reply::text(render::status::sessions(&status)).with_data(Data::Status(status))
}

pub fn unmeasured(call: &Call) -> Reply {
    Reply::default().with_data(Data::Status(survey(call)))
}

/// Without the figures that are slow to get.
pub fn survey(call: &Call) -> Status {
    let shared = &call.shared;
    render::status::survey(
        &shared.read(),
        &shared.folders.project,
        shared.policy.as_ref(),
    )
}

fn measured(mut status: Status) -> Status {
    if !status.sessions.is_empty() {
        aside(|| measure(&mut status.sessions));
    }
    status
}

fn measure(sessions: &mut [SessionStatus]) {
    let mut survey = Survey::take();
    for session in sessions {
        for checkpoint in &mut session.checkpoints {
            checkpoint.bytes = processes::proportional_memory(checkpoint.pid);
        }
        // One that has been killed takes no memory, and cannot be gone back to.
        session.checkpoints.retain(|made| made.bytes > 0);
        if let Some(pids) = processes_in(&mut survey, session) {
            let memory = pids.iter().copied().map(processes::proportional_memory);
            session.bytes = Some(memory.sum());
            session.ports = Ports::of(&pids);
        }
    }
}

/// This takes milliseconds.
pub fn processes_of(call: &Call, name: &str) -> Vec<i32> {
    let status = survey(call);
    let session = status.sessions.iter().find(|session| session.name == name);
    let pids = session.and_then(|session| processes_in(&mut Survey::take(), session));
    pids.unwrap_or_default()
}

fn processes_in(survey: &mut Survey, session: &SessionStatus) -> Option<Vec<i32>> {
    let checkpoints: Vec<i32> = session.checkpoints.iter().map(|made| made.pid).collect();
    Some(survey.of_session(session.pid?, &checkpoints))
}
