//! A person's closer looks at tasks and sessions, which mark nothing as seen.

use std::time::Duration;

use repld_session::{Query, TaskId, aside};
use serde_json::json;

use super::call::Call;
use super::{query, screen, variables};
use crate::api::{Data, Look, Reply};
use crate::error::Error;

/// Longer than a program that keeps drawing is waited for.
const TIME_TO_DRAW: Duration = Duration::from_secs(3);

pub async fn take(call: &Call, look: Look) -> Result<Reply, Error> {
    match look {
        Look::Code(task) => code(call, task),
        Look::Lines {
            task,
            first,
            containing,
        } => lines(call, task, first, containing.as_deref()),
        Look::OutputFile(task) => output_file(call, task),
        Look::Screen(name) => screen(call, &name).await,
        Look::Variables(name) => {
            let variables = variables::read(call, &name).await?;
            Ok(Reply::default().with_data(Data::Variables(variables)))
        }
    }
}

fn code(call: &Call, id: TaskId) -> Result<Reply, Error> {
    let parts = call.shared.read();
    let task = parts.tasks.get(id).ok_or(Error::ForgottenTask(id))?;
    let Some(path) = task.code().file().map(ToOwned::to_owned) else {
        return Ok(Reply::text(task.code().text()));
    };
    let session = parts.sessions.get(task.session());
    let secrets = session.map(|session| session.secrets().clone());
    drop(parts);
    aside(|| {
        let code = std::fs::read_to_string(path).map_err(|_| Error::ForgottenTask(id))?;
        Ok(Reply::text(secrets.unwrap_or_default().mask(&code)))
    })
}

fn lines(call: &Call, id: TaskId, first: usize, containing: Option<&str>) -> Result<Reply, Error> {
    let reader = {
        let mut parts = call.shared.lock();
        let task = parts.tasks.get_mut(id).ok_or(Error::ForgottenTask(id))?;
        task.transcript_mut().output_mut().reader()
    };
    aside(|| {
        let page = reader.lines(first, containing)?;
        Ok(Reply::default().with_data(Data::Json(json!({
            "numbered": page.numbered,
            "next": page.next,
            "total": page.total,
            "matches": page.matches,
            "missing": page.missing,
        }))))
    })
}

fn output_file(call: &Call, id: TaskId) -> Result<Reply, Error> {
    let mut parts = call.shared.lock();
    let task = parts.tasks.get_mut(id).ok_or(Error::ForgottenTask(id))?;
    Ok(Reply {
        task: Some(task.summary()),
        ..Reply::default()
    })
}

async fn screen(call: &Call, name: &str) -> Result<Reply, Error> {
    screen::terminal(&call.shared.read(), name)?;
    let text: String = query::ask(call, name, Query::Screen(Vec::new()), TIME_TO_DRAW).await?;
    let parts = call.shared.read();
    Ok(Reply::text(
        parts.sessions.find(name)?.secrets().mask(&text),
    ))
}

pub fn html(call: &Call, id: TaskId, name: &str) -> Result<Reply, Error> {
    let kept = call
        .shared
        .read()
        .tasks
        .get(id)
        .map(|task| task.transcript().html());
    let path = kept.into_iter().flatten().find(|path| path.ends_with(name));
    let html = path.and_then(|path| aside(|| std::fs::read_to_string(path)).ok());
    html.map(Reply::text).ok_or(Error::ForgottenTask(id))
}

pub fn images(call: &Call, id: TaskId) -> Result<Reply, Error> {
    let parts = call.shared.read();
    let task = parts.tasks.get(id).ok_or(Error::ForgottenTask(id))?;
    Ok(Reply {
        images: task.transcript().images(),
        ..Reply::default()
    })
}
