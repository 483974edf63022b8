//! Makes a new session of a copy of another.

use std::sync::Arc;
use std::time::Duration;

use repld_sandbox::is_at_least_as_confined;
use repld_session::aside;

use super::admission::{admit, policy_of};
use super::attendance::Attendance;
use super::call::Call;
use super::checkpoints::{PATIENCE, check_can_copy};
use super::reports::Listener;
use crate::api::{MAIN, R, Reply, SessionRequest, Verdict};
use crate::components::Components;
use crate::error::Error;
use crate::flow::forks::{self, Fork};
use crate::flow::lifecycle;
use crate::words::{clip, is_name};

/// A cell that was sent just before the fork is meant to be part of it.
const TIME_FOR_A_CELL: Duration = Duration::from_secs(2);

pub async fn fork(call: &Call, request: SessionRequest) -> Result<Reply, Error> {
    let fork = Fork {
        name: check_name(request.name.as_deref())?,
        from: request.from.as_deref().unwrap_or(MAIN),
        label: request.label.as_deref().filter(|label| !label.is_empty()),
    };
    check_can_copy(call, fork.from)?;
    if fork.label.is_none() {
        if fork.from == MAIN && call.shared.read().sessions.get(MAIN).is_none() {
            drop(admit(&call.shared, MAIN, &call.caller)?);
        }
        let is_free = |parts: &Components| {
            lifecycle::has_settled(parts, fork.from)
                && forks::task_in_the_way(parts, fork.from).is_none_or(|task| task.is_overdue())
        };
        call.wait_until(TIME_FOR_A_CELL, "waiting for its turn", is_free)
            .await;
    }
    let names_policy = policy_of(&call.shared, fork.name)?;
    let (attendance, policy) = {
        let listener = Arc::new(Listener::new(Arc::downgrade(&call.shared), fork.name));
        let mut parts = call.shared.lock();
        let policy = parts.sessions.find(fork.from)?.spec().policy().cloned();
        if !is_at_least_as_confined(policy.as_ref(), names_policy.as_ref()) {
            return Err(Error::ForkLessConfined(fork.name.into()));
        }
        let id = forks::begin_fork(&mut parts, &fork, &call.caller, listener)?;
        (Attendance::begin(call, &mut parts, id), policy)
    };
    if names_policy.is_none() && policy.is_some() {
        aside(|| call.shared.folders.confine(fork.name, policy.as_ref()))
            .unwrap_or_else(|error| tracing::warn!(%error, "a fork is confined only for now"));
    }
    let mut reply = attendance.wait_and_report(PATIENCE).await;
    if reply.verdict == Verdict::Ok {
        let headline = format!(
            "Session {} is a fork of {}. Its random generators give the same numbers until they \
             are seeded.\n",
            fork.name,
            fork.source()
        );
        reply.output.insert_str(0, &headline);
    }
    Ok(reply)
}

fn check_name(name: Option<&str>) -> Result<&str, Error> {
    match name {
        None => Err(Error::BadArguments(
            "A fork needs a `name` of its own; `from` says which session it is a copy of.",
        )),
        Some(R) => Err(Error::BadArguments(
            "r is the R session. Give the fork another name.",
        )),
        Some(name) if !is_name(name) => Err(Error::BadName(clip(name, 80).into())),
        Some(name) => Ok(name),
    }
}
