//! Checkpoint and rollback.

use std::time::Duration;

use repld_session::{processes, python};

use super::admission::admit;
use super::attendance::Attendance;
use super::call::Call;
use crate::api::{MAIN, R, Reply, Verdict};
use crate::error::Error;
use crate::flow::checkpoints;
use crate::render::session::{cells_since, name_cells};
use crate::words::{clip, is_name};

pub const PATIENCE: Duration = Duration::from_secs(30);

pub async fn checkpoint(call: &Call, name: &str, label: Option<String>) -> Result<Reply, Error> {
    check_can_checkpoint(call, name, label.as_deref())?;
    let attendance = {
        let mut parts = admit(&call.shared, name, &call.caller)?;
        let id = checkpoints::begin_checkpoint(&mut parts, name, label, &call.caller)?;
        Attendance::begin(call, &mut parts, id)
    };
    let id = attendance.task();
    let mut reply = attendance.wait_and_report(PATIENCE).await;
    let parts = call.shared.read();
    let latest = parts
        .sessions
        .get(name)
        .and_then(|session| session.checkpoints().find(None));
    if let Some(made) = latest.filter(|made| made.id() == id) {
        let label = made.label();
        // `repld checkpoint db` gives a label, though it may have been meant as a session.
        let is_ambiguous = label != name && parts.sessions.get(label).is_some();
        let of = if is_ambiguous {
            format!(" of {name}")
        } else {
            String::new()
        };
        let news = format!("Checkpoint {label}{of} made.\n");
        reply.output.insert_str(0, &news);
    }
    Ok(reply)
}

/// Before the session is started for nothing.
fn check_can_checkpoint(call: &Call, name: &str, label: Option<&str>) -> Result<(), Error> {
    check_can_copy(call, name)?;
    if label.is_some_and(|label| !is_name(label)) {
        return Err(Error::BadArguments(
            "A label is 1 to 64 letters, digits, '-', '_' or '.'.",
        ));
    }
    if name != MAIN && label.is_none() && call.shared.read().sessions.get(name).is_none() {
        return Err(Error::NameForLabel(clip(name, 80).into()));
    }
    Ok(())
}

pub fn check_can_copy(call: &Call, name: &str) -> Result<(), Error> {
    if !python::can_be_copied() {
        return Err(Error::NoCopiesHere);
    }
    let parts = call.shared.read();
    let session = parts.sessions.get(name);
    if session.map_or(name == R, |session| !session.abilities().has_checkpoints) {
        return Err(Error::NoCheckpoints(name.into()));
    }
    Ok(())
}

pub async fn rollback(call: &Call, name: &str, label: Option<&str>) -> Result<Reply, Error> {
    let (attendance, headline) = {
        let mut parts = call.shared.lock();
        let target = checkpoints::target(&parts, name, label)?;
        if processes::find(target.pid()).is_none_or(|copy| copy.is_zombie) {
            return Err(Error::CheckpointKilled(target.label().into()));
        }
        let undone = name_cells(&cells_since(&parts, name, &target));
        let headline = format!("Rolled back to {}. Undone: {undone}.\n", target.label());
        let id = checkpoints::begin_rollback(&mut parts, name, &target, &call.caller);
        (Attendance::begin(call, &mut parts, id), headline)
    };
    let mut reply = attendance.wait_and_report(PATIENCE).await;
    if reply.verdict == Verdict::Ok {
        reply.output.insert_str(0, &headline);
    }
    Ok(reply)
}
