//! Lists and answers gates.

use super::call::Call;
use crate::api::{Data, Gate, Reply};
use crate::error::Error;
use crate::render::gate::Closing;
use crate::{flow, render};

pub fn list(call: &Call) -> Reply {
    let gates: Vec<Gate> = call.shared.read().gates.iter().cloned().collect();
    Reply::text(render::status::gates(&gates)).with_data(Data::Gates(gates))
}

/// No `text` is a person declining.
pub fn answer(call: &Call, id: &str, text: Option<&str>) -> Result<Reply, Error> {
    let mut parts = call.shared.lock();
    let number = parts.gates.answer(id, text)?;
    if let Some(text) = text {
        flow::gates::keep_if_secret(&mut parts, number, text);
    }
    let by = &call.caller;
    flow::gates::close(&mut parts, number, Closing::Answered { by, text });
    Ok(Reply::text(format!("Answered {id}.")))
}
