//! Passes operations to the browser.

use repld_browser::api::Operation;
use repld_browser::{Answer, Settings};
use repld_output::{Mark, Secrets};
use repld_session::Outcome;

use super::call::Call;
use super::output;
use super::reporting::{Ending, PREVIEW, Report};
use crate::api::{Data, Detail, Hello, Reply};
use crate::error::Error;
use crate::flow::scheduling;
use crate::shared::Shared;
use crate::tasks::{Code, End, NewTask, Role};

const NOT_A_SESSION: &str = "(browser)";

/// With `as_data` the answer is data, with nothing masked. Otherwise it is text.
pub async fn run(
    shared: &Shared,
    hello: &Hello,
    mut operation: Operation,
    as_data: bool,
) -> Result<Answer, Error> {
    if shared.policy.is_some() {
        return Err(Error::NoBrowser);
    }
    let settings = Settings {
        flags: hello.chrome.clone(),
        environment: hello.environment.clone(),
        profile: shared.folders.state.join("chrome"),
    };
    operation.resolve_paths(&hello.folder);
    let browser = shared.browser.get()?;
    Ok(browser.run(operation, settings, as_data).await?)
}

/// Brings up to date the credentials that a gist's tool must not show.
pub async fn recall_credentials(shared: &Shared, hello: &Hello) -> Result<(), Error> {
    if shared.browser.existing().is_some() {
        let answer = run(shared, hello, Operation::Credentials {}, true).await?;
        let spellings = serde_json::from_value(answer.data).unwrap_or_default();
        shared.lock().credentials = Secrets::spelled(spellings).into();
    }
    Ok(())
}

pub async fn for_data(call: &Call, operation: Operation) -> Result<Reply, Error> {
    let answer = run(&call.shared, call.caller.hello(), operation, true).await?;
    Ok(Reply::default().with_data(Data::Json(answer.data)))
}

pub async fn for_tool(call: &Call, operation: Operation) -> Result<Reply, Error> {
    let is_tree = matches!(operation, Operation::Tree { .. });
    let answer = run(&call.shared, call.caller.hello(), operation, false).await?;
    if is_tree {
        return Ok(as_tree(call, answer));
    }
    // A person's page takes any length, and asks again and again.
    let is_whole = answer.text.len() <= PREVIEW || call.caller.front().is_person();
    if is_whole && answer.png.is_none() {
        return Ok(Reply::text(repld_output::clean(answer.text.as_bytes())));
    }
    Ok(as_task(call, answer))
}

/// A head and a tail would hide the controls between them, so a tree is cut in its own way.
fn as_tree(call: &Call, answer: Answer) -> Reply {
    let wants_preview =
        call.caller.hello().detail == Detail::Preview && !call.caller.front().is_person();
    let preview = wants_preview.then(|| repld_browser::preview_of_tree(&answer.text));
    let Some(preview) = preview.flatten() else {
        return Reply::text(answer.text);
    };
    let mut reply = as_task(call, answer);
    reply.output = preview;
    if let Some(path) = reply
        .task
        .as_ref()
        .and_then(|task| task.spill_path.as_ref())
    {
        reply.output += &format!("\nThe whole tree is in {}", path.display());
    }
    reply
}

/// As a task, an answer has a preview, a file and `get_task`, like any other output.
fn as_task(call: &Call, answer: Answer) -> Reply {
    let code = Code::described(NOT_A_SESSION);
    let new = NewTask {
        session: NOT_A_SESSION,
        role: Role::Stray,
        owner: &call.caller,
        code,
    };
    let id = call.shared.lock().tasks.add(new);
    output::write(&call.shared, id, answer.text.as_bytes());
    if let Some(png) = answer.png {
        output::add_image(&call.shared, id, png);
    }
    let mut parts = call.shared.lock();
    scheduling::end(&mut parts, id, End::Ran(Outcome::Ok));
    let report = Report::on_task(call, &mut parts, id, &Mark::default(), Ending::IfUnusual);
    drop(parts);
    let mut reply = report.finish();
    if answer.text.len() > PREVIEW && call.caller.hello().detail == Detail::Preview {
        reply
            .notes
            .say(format!("the rest is the output of task {id}"));
    }
    reply
}
