//! The dashboard's loopback server. It opens when a person asks, and lasts as long as the daemon.

mod timeline;

use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};

use axum::body::Bytes;
use axum::extract::{Path, Request, State as Shared};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use repld_browser::api::Operation;
use repld_session::TaskId;
use serde::Deserialize;
use serde_json::json;

use crate::api::{self, Action, Cancel, Front, Hello, Reply, SessionRequest, Verdict};
use crate::client::Call;
use crate::{Engine, Error};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'";
const LATEST_REQUESTS: &str = "select method, status, substr(url, 1, 300) as url from requests where not is_asset order by started desc limit 50";

struct Site {
    engine: Weak<Engine>,
    hello: Hello,
    host: String,
    token: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ask {
    Timeline(timeline::Wanted),
    Cancel(String),
    Answer { gate_id: String, text: String },
    Vars(String),
    Requests {},
}

impl Call {
    pub(crate) fn dashboard(&self) -> Result<Reply, Error> {
        let mut state = self.engine.lock();
        let url = match &state.dashboard {
            Some(url) => url,
            None => state
                .dashboard
                .insert(listen(self).map_err(repld_session::Error::from)?),
        };
        Ok(Reply {
            data: Some(json!({"url": url})),
            ..Reply::text(url.as_str())
        })
    }
}

fn listen(call: &Call) -> std::io::Result<String> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let site = Arc::new(Site {
        engine: Arc::downgrade(&call.engine),
        hello: Hello {
            front: Front::Console,
            ..call.caller.hello.clone()
        },
        host: listener.local_addr()?.to_string(),
        token: crate::webhooks::secret()?,
    });
    // As a fragment, the token is in no request for the page, and the page takes it out of the address bar.
    let url = format!("http://{}/#{}", site.host, site.token);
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
        .layer(axum::middleware::from_fn_with_state(site.clone(), guard))
        .with_state(site);
    tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener)?, router).into_future());
    Ok(url)
}

/// Another site's page can send requests here, by its own name too if that resolves to loopback.
async fn guard(Shared(site): Shared<Arc<Site>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let token = request
        .uri()
        .path()
        .strip_prefix('/')
        .and_then(|path| Some(path.split_once('/')?.0));
    if headers
        .get(header::HOST)
        .is_none_or(|host| *host != site.host)
        || headers
            .get(header::ORIGIN)
            .is_some_and(|origin| *origin != format!("http://{}", site.host))
        || token.is_some_and(|token| token != site.token)
    {
        return (
            StatusCode::FORBIDDEN,
            "Open the address that `repld dashboard` prints.\n",
        )
            .into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn image(
    Shared(site): Shared<Arc<Site>>,
    Path((_, task, name)): Path<(String, u64, String)>,
) -> Result<Response, StatusCode> {
    let path = site.engine.upgrade().and_then(|engine| {
        engine
            .lock()
            .tasks
            .get(TaskId(task))?
            .images
            .iter()
            .find(|path| path.ends_with(&name))
            .cloned()
    });
    let png = path
        .and_then(|path| std::fs::read(path).ok())
        .ok_or(StatusCode::NOT_FOUND)?;
    Ok(([(header::CONTENT_TYPE, "image/png")], png).into_response())
}

async fn ask(Shared(site): Shared<Arc<Site>>, body: Bytes) -> Result<String, StatusCode> {
    let engine = site
        .engine
        .upgrade()
        .ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
    let run = async |request| {
        engine
            .connect(site.hello.clone(), None)
            .call(0, false)
            .run(request)
            .await
    };
    let has_browser = engine.lock().browser.is_some();
    let browse = async |operation| match has_browser {
        true => run(api::Request::Browser(Box::new(operation))).await,
        false => Reply::text("No tab is attached."),
    };
    let may_be_attached =
        |tabs: Reply| tabs.verdict != Verdict::Ok || tabs.output.contains(&site.host);
    let reply = match serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)? {
        Ask::Timeline(wanted) => {
            return Ok(timeline::when_changed(&engine, wanted).await.to_string());
        }
        Ask::Cancel(id) => {
            run(api::Request::Cancel(Cancel {
                task_id: Some(id),
                ..Cancel::default()
            }))
            .await
        }
        Ask::Answer { .. } if may_be_attached(browse(Operation::Tabs {}).await) => Reply::error(
            Verdict::Refused,
            "An agent can work in this tab, so it cannot answer gates. Use `repld gate answer`, or another browser.",
        ),
        Ask::Answer { gate_id, text } => {
            run(api::Request::AnswerGate {
                gate_id,
                text: Some(text),
            })
            .await
        }
        Ask::Vars(name) => {
            run(api::Request::Session(SessionRequest {
                action: Action::Vars,
                name: Some(name),
                ..SessionRequest::default()
            }))
            .await
        }
        Ask::Requests {} => {
            browse(Operation::Sql {
                query: LATEST_REQUESTS.into(),
            })
            .await
        }
    };
    Ok(reply.to_public_json().to_string())
}
