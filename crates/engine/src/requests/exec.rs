//! Sends an input to a session, as new work or as the answer to a prompt.

use std::time::Duration;

use repld_session::Input;

use super::admission::admit;
use super::attendance::Attendance;
use super::call::{Call, timeout};
use super::reporting::Report;
use super::scratch;
use crate::api::{Exec, MAIN, PromptId, Reply, ToolCall, USUAL_TIMEOUT};
use crate::error::Error;
use crate::flow::{prompts, scheduling};
use crate::render;

/// What becomes of an input at once.
enum Reception<'a> {
    Taken(Attendance<'a>),
    /// It met a prompt that it was not written for.
    Refused(Box<Report<'a>>),
}

pub async fn exec(call: &Call, request: Exec) -> Result<Reply, Error> {
    let Exec {
        mut code, session, ..
    } = request;
    let patience = timeout(request.timeout)?;
    // A file that an editor on Windows saved starts with a byte order mark.
    if code.starts_with('\u{feff}') {
        code.remove(0);
    }
    if request.scratch {
        if request.answer {
            return Err(Error::BadArguments(
                "An answer cannot be `scratch`. Leave one of them out.",
            ));
        }
        return scratch::run(call, &session, code, patience).await;
    }
    let reception = match (request.answer, request.parallel) {
        (true, true) => {
            return Err(Error::BadArguments(
                "An answer cannot be `parallel`. Leave one of them out.",
            ));
        }
        (true, false) => Reception::Taken(answer(call, &session, code)?),
        (false, is_parallel) => receive(call, &session, Input::Code(code), is_parallel)?,
    };
    Ok(reception.reply(patience).await)
}

pub async fn call_tool(call: &Call, tool: ToolCall) -> Result<Reply, Error> {
    super::browser::recall_credentials(&call.shared, call.caller.hello()).await?;
    let reception = receive(call, MAIN, Input::Tool(serde_json::json!(tool)), false)?;
    Ok(reception
        .reply(Duration::from_secs(USUAL_TIMEOUT.into()))
        .await)
}

impl Reception<'_> {
    async fn reply(self, patience: Duration) -> Reply {
        match self {
            Self::Taken(attendance) => attendance.wait_and_report(patience).await,
            Self::Refused(report) => report.finish(),
        }
    }
}

/// An answer starts no session, and is never run as code.
fn answer<'a>(call: &'a Call, name: &str, text: String) -> Result<Attendance<'a>, Error> {
    let mut parts = call.shared.lock();
    let Some(id) = prompts::facing(&parts, name, &call.caller) else {
        if !crate::sessions::is_built_in(name) {
            parts.sessions.find(name)?;
        }
        return Err(Error::NoPrompt(name.into()));
    };
    prompts::answer(&mut parts, id, text, &call.caller);
    Ok(Attendance::begin(call, &mut parts, id))
}

pub fn answer_prompt(call: &Call, prompt: PromptId, text: String) -> Result<Reply, Error> {
    let mut parts = call.shared.lock();
    let task = parts.tasks.get(prompt.task);
    if !task.is_some_and(|task| task.prompt().is_some() && task.latest_prompt() == prompt) {
        return Err(Error::PromptClosed(prompt.task));
    }
    prompts::answer(&mut parts, prompt.task, text, &call.caller);
    Ok(Reply::text(format!("Answered {}.", prompt.task)))
}

fn receive<'a>(
    call: &'a Call,
    name: &str,
    input: Input,
    is_parallel: bool,
) -> Result<Reception<'a>, Error> {
    let mut parts = admit(&call.shared, name, &call.caller)?;
    let may_be_answer = !is_parallel && matches!(input, Input::Code(_));
    let invitation = may_be_answer
        .then(|| parts.invitations.take(name, &call.caller))
        .flatten();
    let session = parts.sessions.find(name)?;
    if is_parallel && !session.abilities().has_side_thread {
        return Err(Error::NoSideThread(name.into()));
    }
    // The prompt of a process that is stopping holds up nothing that is meant for the next.
    let meets_prompts = !is_parallel && session.life().is_running();
    let facing = prompts::facing(&parts, name, &call.caller).filter(|_| meets_prompts);
    let prompt = facing.and_then(|id| parts.tasks.get(id)?.prompt());
    let is_answer = prompt.is_some_and(|prompt| prompt.takes_next_input_of(&call.caller));
    if let Some(invitation) = invitation.filter(|_| facing.is_none()) {
        let task = invitation.task().and_then(|id| parts.tasks.get(id));
        return Err(Error::LateAnswer(render::prompt::closed(
            task,
            &call.caller,
        )));
    }

    let id = match (facing, input) {
        (Some(id), Input::Code(text)) if is_answer => {
            prompts::answer(&mut parts, id, text, &call.caller);
            id
        }
        (Some(id), _) => {
            let report = Report::refusal(call, &mut parts, id)?;
            return Ok(Reception::Refused(Box::new(report)));
        }
        (None, Input::Code(text)) if parts.sessions.has_secret(&text) => {
            return Err(Error::StraySecret(name.into()));
        }
        (None, input) => scheduling::submit(&mut parts, name, input, is_parallel, &call.caller)?,
    };
    Ok(Reception::Taken(Attendance::begin(call, &mut parts, id)))
}
