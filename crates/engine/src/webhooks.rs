//! The loopback HTTP listener behind `@webhook`. It opens with the first one.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use base64::Engine as _;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::Engine;
use crate::services::{Origin, Refusal};
use crate::state::State;

/// Requests that the daemon holds for sessions that have not yet taken them.
const MAX_HELD: usize = 64;
/// After this the sender is told that its request is queued, which it is.
const TIME_TO_TAKE: Duration = Duration::from_secs(2);
const TIME_TO_SEND: Duration = Duration::from_secs(30);

pub struct Webhooks {
    address: String,
    /// By session and name. They last as long as the daemon, so a webhook keeps its URL when it is defined again.
    paths: HashMap<(String, String), String>,
    routes: HashMap<String, Origin>,
}

/// 128 random bits, as text for a URL.
pub fn secret() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

impl Webhooks {
    fn listen(engine: Weak<Engine>) -> std::io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = format!("http://{}", listener.local_addr()?);
        let (listener, held) = (
            tokio::net::TcpListener::from_std(listener)?,
            Arc::new(Semaphore::new(MAX_HELD)),
        );
        let handler = move |request| receive(engine.clone(), held.clone(), request);
        tokio::spawn(
            axum::serve(
                listener,
                axum::handler::HandlerWithoutStateExt::into_make_service(handler),
            )
            .into_future(),
        );
        Ok(Self {
            address,
            paths: HashMap::new(),
            routes: HashMap::new(),
        })
    }
}

impl State {
    pub fn webhook_url(&mut self, session: &str, name: &str) -> Result<String, Refusal> {
        let refuse = |error| Refusal::new("OSError", format!("cannot open the webhook: {error}"));
        let webhooks = match &mut self.webhooks {
            Some(open) => open,
            none => none.insert(Webhooks::listen(self.engine.clone()).map_err(refuse)?),
        };
        let readable: String = name
            .chars()
            .take(40)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
        let fresh = format!("/{}/{readable}", secret().map_err(refuse)?);
        Ok(format!(
            "{}{}",
            webhooks.address,
            webhooks
                .paths
                .entry((session.into(), name.into()))
                .or_insert(fresh)
        ))
    }

    pub fn route_webhook(&mut self, url: &str, trigger: Origin) {
        if let Some(webhooks) = &mut self.webhooks {
            webhooks
                .routes
                .insert(url[webhooks.address.len()..].into(), trigger);
        }
    }
}

async fn receive(
    engine: Weak<Engine>,
    held: Arc<Semaphore>,
    request: Request,
) -> (StatusCode, &'static str) {
    const UNKNOWN: (StatusCode, &str) = (StatusCode::NOT_FOUND, "no such webhook\n");
    const BUSY: (StatusCode, &str) = (
        StatusCode::SERVICE_UNAVAILABLE,
        "too many requests are waiting; try again\n",
    );
    let (head, body) = request.into_parts();
    let route = engine.upgrade().and_then(|engine| {
        let state = engine.lock();
        let trigger = state.webhooks.as_ref()?.routes.get(head.uri.path())?;
        Some((
            trigger.clone(),
            state
                .tasks
                .get(trigger.task)?
                .owner
                .hello
                .limits
                .max_input(),
        ))
    });
    let Some((trigger, limit)) = route else {
        return UNKNOWN;
    };
    let Ok(Ok(permit)) = tokio::time::timeout(TIME_TO_TAKE, held.acquire_owned()).await else {
        return BUSY;
    };
    let body = match tokio::time::timeout(TIME_TO_SEND, axum::body::to_bytes(body, limit as usize))
        .await
    {
        Ok(Ok(body)) => base64::engine::general_purpose::STANDARD.encode(body),
        Ok(Err(_)) => {
            return (
                StatusCode::PAYLOAD_TOO_LARGE,
                "the body is cut off, or past repld's --max-input\n",
            );
        }
        Err(_) => return (StatusCode::REQUEST_TIMEOUT, "the body came too slowly\n"),
    };
    let headers: Vec<_> = head
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())))
        .collect();
    let payload = json!({"method": head.method.as_str(), "query": head.uri.query().unwrap_or_default(), "headers": headers, "body": body});
    let firing = tokio::spawn(async move {
        let _permit = permit;
        trigger.fire(payload).await
    });
    match tokio::time::timeout(TIME_TO_TAKE, firing).await {
        Ok(Ok(Some(true))) => (StatusCode::OK, "ok\n"),
        Ok(Ok(Some(false))) => BUSY,
        Ok(_) => UNKNOWN,
        Err(_) => (StatusCode::ACCEPTED, "queued\n"),
    }
}
