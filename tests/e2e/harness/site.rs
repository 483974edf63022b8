//! A site on loopback. `127.0.0.1` and `localhost` serve as two origins.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::ws::{Message, WebSocketUpgrade};
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse};
use axum::routing::{any, get, post};

const WORKER: &str = "self.onactivate = e => e.waitUntil(clients.claim());
self.onfetch = e => { if (e.request.url.endsWith('/from-worker')) e.respondWith(new Response('made by the worker')) };";

pub struct Site {
    pub url: String,
    _stop: tokio::sync::oneshot::Sender<()>,
}

impl Site {
    /// Serves each page at `/NAME`, with `OTHER` in it standing for the other origin.
    pub fn serve(pages: &[(&str, &str)]) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let other = format!("http://localhost:{port}");
        let landing = format!("{other}/api/landed");
        let mut router = Router::new()
            .route(
                "/login",
                post(async move || {
                    (
                        StatusCode::FOUND,
                        [
                            ("set-cookie", "sid=cookie-secret-1".to_owned()),
                            ("location", "/hop".into()),
                        ],
                    )
                }),
            )
            .route(
                "/hop",
                get(async move || (StatusCode::FOUND, [("location", landing)])),
            )
            .route("/api/{name}", any(api))
            .route(
                "/stream",
                get(async || ([("content-type", "text/event-stream")], endless())),
            )
            .route(
                "/socket",
                get(async |upgrade: WebSocketUpgrade| {
                    upgrade.on_upgrade(async |mut socket| {
                        while let Some(Ok(Message::Text(text))) = socket.recv().await {
                            let _ = socket.send(format!("echo {text}").into()).await;
                        }
                    })
                }),
            )
            .route(
                "/grant",
                get(async || {
                    (
                        [("content-type", "application/json")],
                        r#"{"access_token": "granted-4711"}"#,
                    )
                }),
            )
            .route("/lines", get(lines))
            .route("/never", get(std::future::pending::<()>))
            .route("/empty", get(async || StatusCode::NO_CONTENT))
            .route(
                "/download",
                get(async || {
                    (
                        [("content-disposition", "attachment; filename=report.txt")],
                        "saved",
                    )
                }),
            )
            .route(
                "/latin",
                get(async || {
                    (
                        [("content-type", "text/plain; charset=iso-8859-1")],
                        &b"caf\xe9"[..],
                    )
                }),
            )
            .route("/echo", post(async |body: axum::body::Bytes| body))
            .route(
                "/worker.js",
                get(async || ([("content-type", "text/javascript")], WORKER)),
            );
        for (name, page) in pages {
            let page = format!(
                "<!doctype html><meta charset=utf-8>{}",
                page.replace("OTHER", &other)
            );
            router = router.route(&format!("/{name}"), get(async move || Html(page)));
        }
        let (stop, stopped) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(async {
                    let serving =
                        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router);
                    tokio::select! { _ = serving.into_future() => {}, _ = stopped => {} }
                })
        });
        Self {
            url: format!("http://127.0.0.1:{port}"),
            _stop: stop,
        }
    }
}

async fn api(Path(name): Path<String>, request: Request) -> impl IntoResponse {
    let has_cookie = request.headers().contains_key("cookie");
    let body = axum::body::to_bytes(request.into_body(), usize::MAX)
        .await
        .unwrap();
    let reply = serde_json::json!({"name": name, "logged_in": has_cookie, "got": String::from_utf8_lossy(&body), "token": "body-secret"});
    ([("content-type", "application/json")], reply.to_string())
}

/// The first line comes with the headers, which `?late` holds back as a distant server's would be.
async fn lines(request: Request) -> impl IntoResponse {
    if request.uri().query() == Some("late") {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    let lines = futures_util::stream::unfold(0, async |count| {
        if count > 0 {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Some((
            Ok::<_, Infallible>(format!("{{\"i\":{count}}}\n")),
            count + 1,
        ))
    });
    (
        [("content-type", "application/x-ndjson")],
        Body::from_stream(lines),
    )
}

fn endless() -> Body {
    Body::from_stream(futures_util::stream::unfold(0, async |count| {
        tokio::time::sleep(Duration::from_millis(20)).await;
        Some((
            Ok::<_, Infallible>(format!("data: tick {count}\n\n")),
            count + 1,
        ))
    }))
}
