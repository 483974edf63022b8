//! Lets in only the page that a person opened.
//!
//! Another site's page can send requests here, by its own name too if that resolves to loopback.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
                      img-src 'self' data:; connect-src 'self'; frame-src 'self'; \
                      frame-ancestors 'none'";
/// What a session made may be styled, but runs no script and loads nothing.
pub const POLICY_FOR_SESSIONS_HTML: &str =
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'";

/// The frame has no origin, so the page's storage and server are closed to it. Of its scripts, only
/// ours runs.
pub fn policy_for_frame(nonce: &str) -> String {
    let policy = POLICY_FOR_SESSIONS_HTML.trim_start_matches("sandbox");
    format!("sandbox allow-scripts{policy}; script-src 'nonce-{nonce}'; base-uri 'none'")
}

pub struct Address {
    host: String,
    token: String,
}

impl Address {
    pub fn new(host: SocketAddr) -> io::Result<Self> {
        Ok(Self {
            host: host.to_string(),
            token: repld_engine::random_token()?,
        })
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// As a fragment, the token is in no request for the page, and the page takes it out of the
    /// address bar.
    pub fn url(&self) -> String {
        format!("http://{}/#{}", self.host, self.token)
    }

    /// The page's own files need no token. Every other path starts with it.
    fn admits(&self, request: &Request) -> bool {
        let headers = request.headers();
        let own_origin = format!("http://{}", self.host);
        let path = request.uri().path().strip_prefix('/').unwrap_or_default();
        headers
            .get(header::HOST)
            .is_some_and(|host| *host == self.host)
            && headers
                .get(header::ORIGIN)
                .is_none_or(|origin| *origin == own_origin)
            && path
                .split_once('/')
                .is_none_or(|(token, _)| token == self.token)
    }
}

pub async fn check(State(address): State<Arc<Address>>, request: Request, next: Next) -> Response {
    if !address.admits(&request) {
        let advice = "Open the address that `repld dashboard` prints.\n";
        return (StatusCode::FORBIDDEN, advice).into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
