//! The dashboard: a front that runs inside the daemon, as a loopback server for one page.

mod guard;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use guard::Address;
use parking_lot::Mutex;
use repld_browser::api::Operation;
use repld_engine::Engine;
use repld_engine::api::{
    Action, Cancel, Data, Detail, Front, Hello, Reply, Request, SessionRequest, TimelineRequest,
    Verdict,
};
use repld_session::{TaskId, aside, aside_if_large};
use serde::Deserialize;
use serde_json::json;

const LATEST_REQUESTS: &str = "select method, status, substr(url, 1, 300) as url from requests \
                               where not is_asset order by started desc limit 50";
const AGENTS_TAB: &str = "An agent can work in this tab, so it cannot answer gates. Use \
                          `repld gate answer`, or another browser.";

/// It opens when a person first asks, and lasts as long as the daemon.
#[derive(Default)]
pub struct Dashboard {
    url: Mutex<Option<String>>,
}

impl Dashboard {
    /// Its address lets a person answer gates, so only a person may be given it.
    pub fn open(&self, engine: &Arc<Engine>, opener: &Hello) -> Reply {
        let mut known = self.url.lock();
        match known.take().map_or_else(|| listen(engine, opener), Ok) {
            Ok(url) => Reply::text(known.insert(url.clone()).as_str())
                .with_data(Data::Json(json!({"url": url}))),
            Err(error) => Reply::error(
                Verdict::Failed,
                format!("Cannot open the dashboard: {error}."),
            ),
        }
    }
}

struct Site {
    engine: Arc<Engine>,
    hello: Hello,
    address: Arc<Address>,
}

/// What the page can ask.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    Timeline(TimelineRequest),
    Cancel(String),
    Answer { gate_id: String, text: String },
    Vars(String),
    Requests {},
}

/// Returns the page's URL.
fn listen(engine: &Arc<Engine>, opener: &Hello) -> io::Result<String> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let address = Arc::new(Address::new(listener.local_addr()?)?);
    let hello = Hello {
        front: Front::Dashboard,
        conversation: None,
        name: None,
        detail: Detail::Preview,
        ..opener.clone()
    };
    let site = Site {
        engine: engine.clone(),
        hello,
        address: address.clone(),
    };
    let asset = |kind: &'static str, text: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], text))
    };
    let router = axum::Router::new()
        .route(
            "/",
            asset("text/html; charset=utf-8", include_str!("page.html")),
        )
        .route("/page.css", asset("text/css", include_str!("page.css")))
        .route(
            "/page.js",
            asset("text/javascript", include_str!("page.js")),
        )
        .route("/{token}/ask", post(ask))
        .route("/{token}/image/{task}/{name}", get(image))
        .route("/{token}/html/{task}/{name}", get(html))
        .layer(axum::middleware::from_fn_with_state(
            address.clone(),
            guard::check,
        ))
        .with_state(Arc::new(site));
    tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener)?, router).into_future());
    Ok(address.url())
}

impl Site {
    async fn run(&self, request: impl Into<Request>) -> Reply {
        let client = self.engine.connect(self.hello.clone(), None);
        client.call(0, request.into(), false).await
    }

    /// Looking does not start the browser.
    async fn browse(&self, operation: Operation) -> Reply {
        if !self.engine.has_browser() {
            return Reply::text("No tab is attached.");
        }
        self.run(Request::Browser(Box::new(operation))).await
    }

    async fn answer_gate(&self, gate_id: String, text: String) -> Reply {
        let tabs = self.browse(Operation::Tabs {}).await;
        if tabs.verdict != Verdict::Ok || tabs.output.contains(self.address.host()) {
            return Reply::error(Verdict::Refused, AGENTS_TAB);
        }
        self.run(Request::AnswerGate {
            gate_id,
            text: Some(text),
        })
        .await
    }
}

async fn ask(State(site): State<Arc<Site>>, body: Bytes) -> Result<String, StatusCode> {
    let reply = match serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)? {
        Question::Timeline(wanted) => site.run(Request::Timeline(wanted)).await,
        Question::Cancel(id) => {
            site.run(Cancel {
                task_id: Some(id),
                ..Cancel::default()
            })
            .await
        }
        Question::Answer { gate_id, text } => site.answer_gate(gate_id, text).await,
        Question::Vars(name) => {
            site.run(SessionRequest::new(Action::Vars, Some(name)))
                .await
        }
        Question::Requests {} => {
            site.browse(Operation::Sql {
                query: LATEST_REQUESTS.into(),
            })
            .await
        }
    };
    Ok(aside_if_large(reply.size(), || {
        reply.to_public_json().to_string()
    }))
}

async fn image(
    State(site): State<Arc<Site>>,
    Path((_token, task, name)): Path<(String, u64, String)>,
) -> Result<Response, StatusCode> {
    let images = site.run(Request::Images(TaskId(task))).await.images;
    let path = images
        .iter()
        .find(|path| path.ends_with(&name))
        .ok_or(StatusCode::NOT_FOUND)?;
    let png = aside(|| std::fs::read(path)).map_err(|_| StatusCode::NOT_FOUND)?;
    Ok(([(header::CONTENT_TYPE, "image/png")], png).into_response())
}

async fn html(
    State(site): State<Arc<Site>>,
    Path((_token, task, name)): Path<(String, u64, String)>,
) -> Result<Response, StatusCode> {
    let task = TaskId(task);
    let reply = site.run(Request::Html { task, name }).await;
    if reply.verdict != Verdict::Ok {
        return Err(StatusCode::NOT_FOUND);
    }
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (
            header::CONTENT_SECURITY_POLICY,
            guard::POLICY_FOR_SESSIONS_HTML,
        ),
    ];
    Ok((headers, reply.output).into_response())
}
