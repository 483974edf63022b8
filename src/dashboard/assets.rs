//! The page's own files, which are part of the binary and need no token.

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::guard;

const HTML: &str = "text/html; charset=utf-8";

/// Each file of `page/` with its path on the site.
macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [$((concat!("/", $name), include_str!(concat!("page/", $name)))),*]
    };
}

pub fn routes<State: Clone + Send + Sync + 'static>() -> Router<State> {
    let page = [("/", include_str!("page/index.html"))];
    let styles = files!["layout.css", "panels.css", "timeline.css"];
    let scripts = files![
        "cell.js",
        "code.js",
        "connection.js",
        "dom.js",
        "feed.js",
        "following.js",
        "happening.js",
        "highlight.js",
        "main.js",
        "output.js",
        "pager.js",
        "pictures.js",
        "polling.js",
        "questions.js",
        "rich.js",
        "running.js",
        "server.js",
        "sessions.js",
        "text.js",
        "timeline.js",
        "variables.js",
        "watched.js",
        "words.js",
    ];
    let mut router = Router::new().route("/frame", get(frame));
    for (kind, files) in [
        (HTML, &page[..]),
        ("text/css; charset=utf-8", &styles[..]),
        ("text/javascript; charset=utf-8", &scripts[..]),
    ] {
        for &(path, text) in files {
            router = router.route(
                path,
                get(async move || ([(header::CONTENT_TYPE, kind)], text)),
            );
        }
    }
    router
}

/// An empty document, to which the page posts a session's HTML. So that never sees the token.
async fn frame() -> Result<Response, StatusCode> {
    let nonce = repld_engine::random_token().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    let document = format!(
        "<!doctype html><style>{}</style><script type=module nonce={nonce}>{}</script>",
        include_str!("frame/frame.css"),
        include_str!("frame/frame.js"),
    );
    let policy = guard::policy_for_frame(&nonce);
    let headers = [
        (header::CONTENT_TYPE, HTML),
        (header::CONTENT_SECURITY_POLICY, &policy),
    ];
    Ok((headers, document).into_response())
}
