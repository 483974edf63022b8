//! One handler for each request of a client, and for each report of a session.
//!
//! A handler does its work under the lock in the order in which requests arrive, and only then
//! waits. Whatever is slow, it does [`aside`](repld_session::aside), without the lock.

mod admission;
mod attendance;
mod browser;
mod call;
mod cancel;
mod checkpoints;
mod exec;
mod feed;
mod fork;
mod gates;
mod history;
mod lookout;
mod looks;
mod origin;
mod output;
mod pull;
mod query;
mod reporting;
mod reports;
mod runs;
mod scratch;
mod screen;
mod services;
mod serving;
mod session;
mod shown;
mod status;
mod timeline;
mod triggers;
mod turns;
mod until;
mod variables;
mod wait;
mod whereabouts;

pub use admission::admit;
pub use call::Call;
pub use reports::Listener;
pub use session::stop_all;

use crate::api::{Reply, Request};
use crate::error::Error;
use crate::flow::news;

/// Inputs start in the order in which these futures are first polled.
pub async fn run(call: Call, request: Request) -> Reply {
    let brings_news = request.brings_news() && !call.caller.front().is_person();
    // An agent can go on with a conversation or a subagent that had ended, on its old connection.
    if brings_news && call.shared.read().inbox.has_ended(call.caller.reader()) {
        call.shared.lock().inbox.mark_resumed(call.caller.reader());
    }
    let mut reply = dispatch(&call, request).await.unwrap_or_else(Reply::from);
    whereabouts::add(&call, &mut reply).await;
    if brings_news {
        news::add_digest(
            &mut call.shared.lock(),
            &mut reply,
            &call.caller,
            call.receipt(),
        );
    }
    reply
}

async fn dispatch(call: &Call, request: Request) -> Result<Reply, Error> {
    if let Some(refusal) = call
        .caller
        .hello()
        .limits
        .refuse_input(request.input_size())
    {
        return Err(Error::InputTooLarge(refusal));
    }
    match request {
        Request::Exec(request) => exec::exec(call, request).await,
        Request::Run(request) => runs::as_task(call, request).await,
        Request::RunInPlace(request) => runs::in_place(call, *request).await,
        Request::Tool(request) => exec::call_tool(call, request).await,
        Request::GetTask(request) => wait::get_task(call, &request),
        Request::Wait(request) => wait::wait(call, request).await,
        Request::Cancel(request) => cancel::cancel(call, request).await,
        Request::Session(request) => session::act(call, request).await,
        Request::Start(request) => session::start(call, request).await,
        Request::Turn(turn) => Ok(turns::hear(call, turn).await),
        Request::Leave => Ok(session::leave(call).await),
        Request::Shutdown => Ok(session::shut_down(call).await),
        Request::Status => Ok(status::of_daemon(call)),
        Request::Survey => Ok(status::unmeasured(call)),
        Request::Screen(request) => screen::screen(call, request).await,
        Request::Attach { name, size } => screen::attach(call, &name, size).await,
        Request::Keys { name, keys } => screen::press(call, &name, keys),
        Request::Resize { name, size } => screen::resize(call, &name, size),
        Request::Browser(operation) => browser::for_tool(call, *operation).await,
        Request::BrowserData(operation) => browser::for_data(call, *operation).await,
        Request::History(name) => history::history(call, &name),
        Request::Timeline(request) => Ok(timeline::page(call, &request).await),
        Request::Look(look) => looks::take(call, look).await,
        Request::AnswerPrompt { prompt, text } => exec::answer_prompt(call, prompt, text),
        Request::Images(task) => looks::images(call, task),
        Request::Html { task, name } => looks::html(call, task, &name),
        Request::Gates => Ok(gates::list(call)),
        Request::AnswerGate { gate_id, text } => gates::answer(call, &gate_id, text.as_deref()),
        Request::Complete(word) => variables::complete(call, word).await,
        Request::Log { follow } => Ok(feed::log(call, follow).await),
    }
}
