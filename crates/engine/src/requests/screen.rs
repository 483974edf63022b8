//! A terminal session's screen, for the agent and for a person who attaches.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use repld_session::{Command, Query};
use tokio::sync::mpsc;

use super::attendance::Attendance;
use super::call::Call;
use super::query;
use super::reporting::Report;
use crate::api::{Push, Reply, Screen};
use crate::components::Components;
use crate::error::Error;
use crate::flow::prompts;
use crate::sessions::{Life, Session};

/// The driver sets its own, shorter deadline for each key.
const TIME_TO_SETTLE: Duration = Duration::from_secs(60);

pub fn terminal<'a>(parts: &'a Components, name: &str) -> Result<&'a Session, Error> {
    let session = parts.sessions.find(name)?;
    match session.life() {
        _ if !session.abilities().has_screen => Err(Error::NoScreen(name.into())),
        Life::Ended { how } => Err(Error::Ended {
            name: name.into(),
            how: how.clone(),
        }),
        Life::Stopping(_) => Err(Error::Stopping(name.into())),
        _ => Ok(session),
    }
}

pub async fn screen(
    call: &Call,
    Screen {
        session: name,
        keys,
    }: Screen,
) -> Result<Reply, Error> {
    // The screen shows whatever these keys bring about, so that needs no event.
    let attendance = {
        let mut parts = call.shared.lock();
        let front = terminal(&parts, &name)?.queue().front();
        let barrier = prompts::barring_keys(&parts, &name, &call.caller);
        if let Some(asking) = barrier.filter(|_| !keys.is_empty()) {
            let report = Report::refusal(call, &mut parts, asking)?;
            drop(parts);
            return Ok(report.finish());
        }
        for key in &keys {
            let typed = if key.eq_ignore_ascii_case("Enter") {
                "\r"
            } else {
                key
            };
            prompts::follow_keys(&mut parts, &name, typed, &call.caller);
        }
        front.map(|id| Attendance::begin(call, &mut parts, id))
    };
    let text: String = query::ask(call, &name, Query::Screen(keys), TIME_TO_SETTLE).await?;

    let mut parts = call.shared.lock();
    if let Some(attendance) = &attendance {
        attendance.mark_reported(&mut parts);
    }
    let text = match parts.sessions.get(&name) {
        _ if text.is_empty() => "(blank screen)".into(),
        Some(session) => session.secrets().mask(&text).into(),
        None => text,
    };
    let mut report = Report::new(call, Reply::text(text));
    if let Some(asking) = prompts::facing(&parts, &name, &call.caller) {
        report.show_prompt(&mut parts, asking);
    }
    if let Err(ended) = terminal(&parts, &name) {
        report.reply.notes.say(ended.explain());
    }
    drop(parts);
    Ok(report.finish())
}

/// Gives the terminal its usual size again when the person leaves.
struct Attached<'a> {
    call: &'a Call,
    name: &'a str,
}

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        if let Some(session) = self.call.shared.read().sessions.get(self.name) {
            session.send(Command::Resize(None));
        }
    }
}

/// Pushes the terminal's bytes until the session ends.
pub async fn attach(call: &Call, name: &str, size: (u16, u16)) -> Result<Reply, Error> {
    let (viewer, mut output) = mpsc::channel(64);
    resize(call, name, size)?;
    let _attached = Attached { call, name };
    terminal(&call.shared.read(), name)?.send(Command::Attach(viewer));
    while let Some(bytes) = output.recv().await {
        call.caller
            .deliver(Push::Terminal(BASE64_STANDARD.encode(bytes)))
            .await;
    }
    Ok(Reply::text(format!("Session {name} has ended.")))
}

pub fn press(call: &Call, name: &str, keys: Vec<u8>) -> Result<Reply, Error> {
    let mut parts = call.shared.lock();
    prompts::follow_keys(
        &mut parts,
        name,
        &String::from_utf8_lossy(&keys),
        &call.caller,
    );
    terminal(&parts, name)?.send(Command::Keys(keys));
    Ok(Reply::default())
}

pub fn resize(call: &Call, name: &str, size: (u16, u16)) -> Result<Reply, Error> {
    terminal(&call.shared.read(), name)?.send(Command::Resize(Some(size)));
    Ok(Reply::default())
}
