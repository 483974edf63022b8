//! Calls a session's triggers when files change or HTTP requests come.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::Mutex;
use repld_sandbox::Network;
use repld_session::{Command, Query, TaskId, aside_if_large};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::origin::Origin;
use crate::flow::news;
use crate::render;
use crate::services::{Delivery, Refusal, Route, Watch};
use crate::sessions::Feeder;
use crate::shared::Shared;
use crate::tasks::Role;

/// A trigger that turns a call away is just starting or just ending, and soon will have.
const RETRY: Duration = Duration::from_millis(10);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The session keeps this time itself.
    Every(f64),
    Watch {
        folder: PathBuf,
        glob: String,
    },
    Webhook(String),
}

pub async fn register(origin: &Origin, label: &str, source: Source) -> Result<Value, Refusal> {
    let begin = |label: String| origin.begin_background(Role::Trigger, &label);
    match source {
        Source::Every(seconds) => {
            Ok(json!({"task": begin(format!("@every({seconds}) {label}"))?, "url": null}))
        }
        Source::Watch { folder, glob } => {
            let watch = Watch::writes(folder, &glob, origin.sandbox()?).await?;
            let task = begin(format!("@watch({glob:?}) {label}"))?;
            let forwarding = tokio::spawn(forward_changes(
                watch,
                Origin {
                    task,
                    ..origin.clone()
                },
            ));
            feed(origin, task, Box::new(AbortOnDropHandle::new(forwarding)));
            Ok(json!({"task": task, "url": null}))
        }
        Source::Webhook(name) => {
            let route = open_route(origin, &name)?;
            let max_body = origin.owner()?.hello().limits.max_input() as usize;
            let task = begin(format!("@webhook({name:?})"))?;
            feed(origin, task, Box::new(route.attach(task, max_body)));
            Ok(json!({"task": task, "url": route.url()}))
        }
    }
}

fn feed(origin: &Origin, trigger: TaskId, feeder: Feeder) {
    if let Some(session) = origin.shared.lock().sessions.get_mut(&origin.session) {
        session.feed(trigger, feeder);
    }
}

/// Calls a trigger, and returns whether that call ran to its end. If not, the trigger has ended.
async fn fire(shared: &Shared, name: &str, task: TaskId, payload: impl Fn() -> Value) -> bool {
    loop {
        let (reply, answer) = oneshot::channel();
        let query = Query::Fire {
            task,
            payload: payload(),
        };
        match shared.read().sessions.get(name) {
            Some(session) if session.is_working_on(task) => {
                session.send(Command::Query { query, reply })
            }
            _ => return false,
        }
        match answer.await {
            Ok(Value::Bool(true)) => return true,
            Ok(_) => tokio::time::sleep(RETRY).await,
            Err(_) => return false,
        }
    }
}

/// Changes go on being gathered during a call, and then make one more call together.
async fn forward_changes(mut watch: Watch, trigger: Origin) {
    let Origin {
        shared,
        session,
        task,
    } = &trigger;
    let changed = Mutex::new(BTreeSet::new());
    let has_changed = Notify::new();
    let gather = async {
        while let Some(changes) = watch.next().await {
            if let Some(error) = &changes.trouble {
                let text = format!("The watch {task} may have missed changes: {error}");
                news::publish_from(
                    &mut shared.lock(),
                    session,
                    *task,
                    render::events::background_error(session, *task, &text),
                );
            }
            changed.lock().extend(
                changes
                    .into_paths()
                    .map(|path| path.to_string_lossy().into_owned()),
            );
            has_changed.notify_one();
        }
    };
    let call = async {
        loop {
            has_changed.notified().await;
            let paths = std::mem::take(&mut *changed.lock());
            if !paths.is_empty() {
                fire(shared, session, *task, || json!(paths)).await;
            }
        }
    };
    tokio::select! {
        () = gather => {}
        () = call => {}
    }
}

fn open_route(origin: &Origin, name: &str) -> Result<Route, Refusal> {
    if origin
        .sandbox()?
        .is_some_and(|sandbox| sandbox.policy.network != Network::Open)
    {
        return Err(Refusal::new(
            "PermissionError",
            "the sandbox denied this: a webhook needs --network",
        ));
    }
    let shared = Arc::downgrade(&origin.shared);
    let deliver = |route| deliver_requests(shared, origin.session.clone(), name.into(), route);
    let route = origin.shared.webhooks.route(&origin.session, name, deliver);
    route.map_err(|error| Refusal::new("OSError", format!("cannot open the webhook: {error}")))
}

/// Each request is handled, by whichever trigger has the route by then, or else becomes an event.
async fn deliver_requests(shared: Weak<Shared>, session: String, name: String, route: Route) {
    loop {
        let request = route.first().await;
        let Some(shared) = shared.upgrade() else {
            return;
        };
        let size = request.body.len();
        let mut tried = None;
        let mut is_handled = false;
        while !is_handled && let Some(trigger) = route.trigger().filter(|task| tried != Some(*task))
        {
            tried = Some(trigger);
            let payload = || aside_if_large(size, || payload_of(&request));
            is_handled = fire(&shared, &session, trigger, payload).await;
        }
        if !is_handled {
            let word =
                || render::events::unhandled_request(&session, &name, &request, tried.is_some());
            let draft = aside_if_large(size, word);
            news::publish_from(
                &mut shared.lock(),
                &session,
                tried.unwrap_or_default(),
                draft,
            );
        }
        route.remove_first();
    }
}

fn payload_of(request: &Delivery) -> Value {
    json!({
        "method": request.method,
        "query": request.query,
        "headers": request.headers,
        "body": BASE64_STANDARD.encode(&request.body),
    })
}
