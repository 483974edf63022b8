//! What code inside a session can ask of the engine.

use std::time::Duration;

use futures_util::FutureExt;
use repld_browser::api::Operation;
use repld_session::{Command, TaskId};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::origin::Origin;
use super::triggers::{self, Source};
use super::{browser, output, pull};
use crate::api::Question;
use crate::error::Error;
use crate::flow::gates;
use crate::render::gate::Closing;
use crate::services::Refusal;
use crate::tasks::Role;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Service {
    Defer { label: String },
    Trigger { label: String, source: Source },
    Gate(Question),
    Browser(Operation),
    Pull { session: String, expression: String },
}

/// The work is dropped if the code withdraws the call, or its session ends.
pub fn serve(origin: &Origin, id: u64, call: Value) {
    let asker = origin.clone();
    let mut serving = Box::pin(async move { json!(provide(&asker, id, call).await) });
    // It starts here, so that calls take effect in the order in which they were made.
    if let Some(response) = (&mut serving).now_or_never() {
        return respond(origin, id, response);
    }
    let asker = origin.clone();
    let mut parts = origin.shared.lock();
    let rest = tokio::spawn(async move { respond(&asker, id, serving.await) });
    let rest = AbortOnDropHandle::new(rest);
    if let Some(session) = parts.sessions.get_mut(&origin.session) {
        session.add_call(id, origin.task, rest);
    }
}

fn respond(origin: &Origin, id: u64, response: Value) {
    if let Some(session) = origin.shared.lock().sessions.get_mut(&origin.session) {
        session.remove_call(id);
        session.send_for(origin.task, Command::Respond { id, response });
    }
}

async fn provide(origin: &Origin, id: u64, call: Value) -> Result<Value, Refusal> {
    match serde_json::from_value(call).map_err(|error| Refusal::new("ValueError", error))? {
        Service::Defer { label } => Ok(json!(origin.begin_background(Role::Deferred, &label)?)),
        Service::Trigger { label, source } => triggers::register(origin, &label, source).await,
        Service::Pull {
            session,
            expression,
        } => pull::begin(origin, id, &session, expression),
        Service::Gate(question) => ask(origin, question).await,
        Service::Browser(operation) => browse(origin, operation).await,
    }
}

/// Closes the gate however its asking ends.
struct OpenGate<'a> {
    origin: &'a Origin,
    number: TaskId,
    /// What closes it, unless an answer has.
    how: Closing<'static>,
}

impl Drop for OpenGate<'_> {
    fn drop(&mut self) {
        gates::close(&mut self.origin.shared.lock(), self.number, self.how);
    }
}

async fn ask(origin: &Origin, mut question: Question) -> Result<Value, Refusal> {
    // A person reads these in a terminal, where escape codes could disguise the question.
    let texts = question
        .options
        .iter_mut()
        .chain(&mut question.default)
        .chain([&mut question.prompt]);
    for text in texts {
        *text = origin.mask(&repld_output::clean(text.as_bytes()));
    }
    let patience = question
        .timeout
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let has_default = question.default.is_some();
    let (number, answered) = gates::open(
        &mut origin.shared.lock(),
        &origin.session,
        origin.task,
        question,
    );
    let how = Closing::Withdrawn;
    let mut open = OpenGate {
        origin,
        number,
        how,
    };
    let outcome = tokio::time::timeout(patience.unwrap_or(Duration::MAX), answered).await;
    open.how = Closing::TimedOut;
    match outcome {
        Ok(Ok(answer)) => answer,
        _ if has_default => Ok(Value::Null),
        _ => Err(Refusal::new(
            "TimeoutError",
            format!("no one answered g{} in time", number.0),
        )),
    }
}

async fn browse(origin: &Origin, operation: Operation) -> Result<Value, Refusal> {
    if origin.sandbox()?.is_some() {
        return Err(as_exception(Error::NoBrowser));
    }
    let owner = origin.owner()?;
    let answer = browser::run(&origin.shared, owner.hello(), operation, true).await;
    if origin.shared.read().is_tool_call(origin.task) {
        let recalled = browser::recall_credentials(&origin.shared, owner.hello()).await;
        recalled.map_err(as_exception)?;
    }
    let answer = answer.map_err(as_exception)?;
    let Some(png) = answer.png else {
        return Ok(answer.data);
    };
    let path = output::add_image(&origin.shared, origin.task, png);
    Ok(json!(path.ok_or_else(|| Refusal::new(
        "RuntimeError",
        "the picture could not be kept"
    ))?))
}

fn as_exception(error: Error) -> Refusal {
    use repld_browser::Error::{Disconnected, NoChrome, Timeout};
    let class = match error {
        Error::NoBrowser => "PermissionError",
        Error::Browser(Timeout(_)) => "TimeoutError",
        Error::Browser(NoChrome(_) | Disconnected) => "ConnectionError",
        _ => "RuntimeError",
    };
    Refusal::new(class, error)
}
