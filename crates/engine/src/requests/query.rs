//! Asks a session's program something, without making a task of it.

use std::time::Duration;

use repld_session::{Command, Query};
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::call::Call;
use crate::error::Error;

pub async fn ask<T: DeserializeOwned>(
    call: &Call,
    name: &str,
    query: Query,
    patience: Duration,
) -> Result<T, Error> {
    let (reply, answer) = oneshot::channel();
    call.shared
        .read()
        .sessions
        .find(name)?
        .send(Command::Query { query, reply });
    let no_answer = || Error::NoAnswer(name.into());
    match tokio::time::timeout(patience, answer).await {
        Ok(Ok(value)) => serde_json::from_value(value).map_err(|_| no_answer()),
        _ => Err(no_answer()),
    }
}
