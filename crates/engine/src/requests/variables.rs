//! Looks at a session's namespace.

use std::time::Duration;

use repld_session::{Query, Variable};

use super::call::Call;
use super::query;
use super::reporting::Report;
use crate::api::{Data, MAIN, Reply};
use crate::components::Components;
use crate::error::Error;
use crate::flow::lifecycle;
use crate::render;
use crate::sessions::{Variables, is_built_in};

/// A session that holds the GIL never answers.
const TIME_TO_ANSWER: Duration = Duration::from_secs(3);

pub async fn complete(call: &Call, word: String) -> Result<Reply, Error> {
    let names = query::ask(call, MAIN, Query::Complete(word), TIME_TO_ANSWER).await?;
    Ok(Reply::default().with_data(Data::Completions(names)))
}

pub async fn list(call: &Call, name: &str) -> Result<Reply, Error> {
    let variables = read(call, name).await?;
    let reply = Reply::text(render::variables::listing(&variables));
    let mut report = Report::new(call, reply.with_data(Data::Variables(variables)));
    report.add_session_notes(&mut call.shared.lock(), name, &[]);
    Ok(report.finish())
}

pub async fn read(call: &Call, name: &str) -> Result<Vec<Variable>, Error> {
    let mut variables: Vec<Variable> = Vec::new();
    if has_namespace(&call.shared.read(), name)? {
        variables = query::ask(call, name, Query::Vars, TIME_TO_ANSWER).await?;
    }
    let secrets = call
        .shared
        .read()
        .sessions
        .get(name)
        .map(|session| session.secrets().clone());
    if let Some(secrets) = secrets.filter(|secrets| !secrets.is_empty()) {
        for variable in &mut variables {
            variable.repr = secrets.mask(&variable.repr).into();
        }
    }
    Ok(variables)
}

/// A session that has not started, or has ended, simply has no variables.
pub fn has_namespace(parts: &Components, name: &str) -> Result<bool, Error> {
    if is_built_in(name) && parts.sessions.get(name).is_none() {
        return Ok(false);
    }
    let session = parts.sessions.find(name)?;
    lifecycle::refuse_if_crashed(parts, name)?;
    match session.abilities().variables {
        Variables::Never => Err(Error::NoVariables(name.into())),
        Variables::WhenIdle if session.queue().front().is_some() => Err(Error::Busy),
        Variables::WhenIdle | Variables::Always => Ok(session.life().is_running()),
    }
}
