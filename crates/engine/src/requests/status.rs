//! Lists sessions, and what they are doing.

use repld_session::{aside, processes};

use super::call::Call;
use crate::api::{Data, Reply, Status};
use crate::render;

pub fn of_daemon(call: &Call) -> Reply {
    let status = measured(survey(call));
    let text = render::status::daemon(&status) + &render::status::sessions(&status);
    Reply::text(text).with_data(Data::Status(status))
}

pub fn of_sessions(call: &Call) -> Reply {
    let status = measured(survey(call));
    Reply::text(render::status::sessions(&status)).with_data(Data::Status(status))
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
    let checkpoints = status
        .sessions
        .iter_mut()
        .flat_map(|session| &mut session.checkpoints);
    for checkpoint in checkpoints {
        checkpoint.bytes = aside(|| processes::proportional_memory(checkpoint.pid));
    }
    status
}
