//! Turns Chrome's network events into rows. It only listens, so it can neither alter nor stall a page.

mod bodies;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bodies::copy_post_data;
pub use bodies::{copy_body_after, stream_after};
use rusqlite::params;
use serde_json::{Value, json};

use crate::cdp::{Event, Link};
use crate::mask::Secrets;
use crate::store::Store;
use crate::tabs::State;
use crate::{Shared, now, text};

const ASSETS: &[&str] = &[
    "Image",
    "Font",
    "Media",
    "Stylesheet",
    "Script",
    "Manifest",
    "TextTrack",
];
const ABORTED: &str = "net::ERR_ABORTED";
/// Requests stay in memory after their end, since their real headers may come last.
const MAX_REMEMBERED: usize = 3000;
/// Copying assets waits until the page has had its turn.
const ASSET_DELAY: Duration = Duration::from_millis(500);
/// A response that is still open after this is taken for a stream.
const STREAM_AFTER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Capture {
    /// By Chrome's id, which all hops of a redirect share.
    requests: HashMap<String, Request>,
    order: VecDeque<String>,
    /// Last hops that have not ended, each with Chrome's id.
    open: BTreeMap<i64, String>,
    pub last_hop: i64,
    pub secrets: Secrets,
}

#[derive(Default)]
struct Request {
    tab: String,
    /// The one that last spoke of it, and so has its body.
    session: String,
    /// The frame that made it, and the document in that frame. A worker's request has neither.
    frame: String,
    loader: String,
    /// Each with whether Chrome will send its real headers, cookies included.
    hops: Vec<(i64, bool)>,
    /// Those headers, sent and received, in the order of the hops that have them. They may come before the hop does.
    real_headers: [Vec<Value>; 2],
    started: f64,
    is_asset: bool,
    responded: Option<Instant>,
    /// A 204 or 205.
    has_no_content: bool,
    /// A socket or a stream, whose end is not waited for.
    is_endless: bool,
    is_finished: bool,
    is_from_worker: bool,
    /// How many chunks, and bytes, of a stream are stored.
    streamed: Option<(i64, usize)>,
    /// Bytes that Chrome announced and we do not have.
    unseen: usize,
}

impl Capture {
    pub fn forget_open_requests(&mut self) {
        self.open.clear();
    }

    /// Whether the tab waits for a request that it made after `hop`. A stream never ends, so it does not count.
    pub fn is_waiting(&self, tab: &str, hop: i64) -> bool {
        let mut open = self
            .open
            .range(hop + 1..)
            .filter_map(|(_, id)| self.requests.get(id));
        open.any(|request| {
            request.tab == tab
                && !request.is_endless
                && request
                    .responded
                    .is_none_or(|time| time.elapsed() < STREAM_AFTER)
        })
    }

    pub fn has_no_content(&self, id: &str) -> bool {
        self.requests
            .get(id)
            .is_some_and(|request| request.has_no_content)
    }

    /// The hop of a navigation that Chrome gave up in order to download its response.
    pub fn take_download(&mut self, frame: &str) -> Option<i64> {
        let mut open = self.open.values().filter_map(|id| self.requests.get(id));
        let hop = open
            .rfind(|request| request.is_finished && request.frame == frame)?
            .hop();
        self.open.remove(&hop).map(|_| hop)
    }

    /// Chrome reports no end for the requests of a document, frame or worker that has gone.
    fn abandon(
        &mut self,
        store: &mut Store,
        reason: &str,
        is_orphan: impl Fn(&str, &Request) -> bool,
    ) {
        self.open.retain(|hop, id| {
            let Some(request) = self
                .requests
                .get_mut(id)
                .filter(|request| is_orphan(id, request))
            else {
                return true;
            };
            if !std::mem::replace(&mut request.is_finished, true) {
                store.write(
                    "update hop set error = ? where id = ?",
                    params![reason, hop],
                    0,
                );
            }
            false
        });
    }

    pub fn chrome_id(&self, hop: i64) -> Option<String> {
        self.requests
            .iter()
            .find(|(_, request)| request.hop() == hop)
            .map(|(id, _)| id.clone())
    }

    fn request(&mut self, id: &str) -> &mut Request {
        if !self.requests.contains_key(id) {
            self.order.push_back(id.into());
        }
        while self.order.len() > MAX_REMEMBERED
            && let Some(oldest) = self.order.pop_front()
        {
            let hop = self.requests.get(&oldest).map_or(0, Request::hop);
            // A socket or stream that lasts is not to be forgotten for the sake of requests that have ended.
            if self.open.contains_key(&hop) && self.open.len() < MAX_REMEMBERED / 2 {
                self.order.push_back(oldest);
            } else {
                self.requests.remove(&oldest);
                self.open.remove(&hop);
            }
        }
        self.requests.entry(id.into()).or_default()
    }
}

impl Request {
    /// Stores the request as it is first sent, or sent on after a redirect.
    fn begin_hop(&mut self, store: &mut Store, hop: i64, target: &str, kind: &str, params: &Value) {
        let sent = params.get("request").unwrap_or(params);
        let url = text(sent, "/url");
        let url = if url.starts_with("data:") {
            crate::shorten(url, 200)
        } else {
            url.into()
        };
        self.started = params["timestamp"].as_f64().unwrap_or(0.0);
        (self.is_asset, self.is_finished) = (
            ASSETS.contains(&kind) || url.ends_with("/favicon.ico"),
            false,
        );
        (self.frame, self.loader) = (
            text(params, "/frameId").into(),
            text(params, "/loaderId").into(),
        );
        self.is_endless = kind == "WebSocket";
        self.hops.push((hop, true));
        let (method, time) = (
            sent["method"].as_str().unwrap_or("GET"),
            params["wallTime"].as_f64().unwrap_or_else(now),
        );
        store.write(
            "insert into hop(id, target, url, method, type, is_asset, started) values (?, ?, ?, ?, ?, ?, ?)",
            params![hop, target, url, method, kind, self.is_asset, time],
            url.len(),
        );
        let (headers, post) = (
            sent.get("headers").unwrap_or(&json!({})).to_string(),
            sent["postData"].as_str(),
        );
        let bytes = headers.len() + post.map_or(0, str::len);
        store.write(
            "insert into detail values (?, ?, '{}', ?)",
            params![hop, headers, post],
            bytes,
        );
        self.store_real_headers(store);
    }

    fn hop(&self) -> i64 {
        self.hops.last().map_or(0, |(hop, _)| *hop)
    }

    fn respond(&mut self, store: &mut Store, response: &Value, has_real_headers: bool) {
        self.hops
            .last_mut()
            .into_iter()
            .for_each(|(_, has)| *has = has_real_headers);
        store.write(
            "update hop set status = ?, mime = ? where id = ?",
            params![
                response["status"].as_i64(),
                text(response, "/mimeType"),
                self.hop()
            ],
            0,
        );
        set_headers(store, "response", self.hop(), &response["headers"]);
    }

    fn finish(&self, store: &mut Store, params: &Value, size: &Value) {
        let took = params["timestamp"]
            .as_f64()
            .filter(|_| self.started > 0.0)
            .map(|time| ((time - self.started) * 1000.0).round());
        // Chrome "aborts" a response that has nothing to read.
        let error = params["errorText"]
            .as_str()
            .filter(|error| !(self.has_no_content && *error == ABORTED))
            .map(|error| {
                format!(
                    "{error} {}{}",
                    text(params, "/blockedReason"),
                    text(params, "/corsErrorStatus/corsError")
                )
                .trim()
                .to_owned()
            });
        store.write(
            "update hop set time_ms = ?, size = coalesce(size, ?), error = ? where id = ?",
            params![
                took,
                size.as_f64().map(|size| size as i64),
                error,
                self.hop()
            ],
            0,
        );
    }

    fn store_real_headers(&self, store: &mut Store) {
        for (side, all) in ["request", "response"].iter().zip(&self.real_headers) {
            for ((hop, _), headers) in self.hops.iter().filter(|(_, has)| *has).zip(all) {
                set_headers(store, side, *hop, headers);
            }
        }
    }
}

fn set_headers(store: &mut Store, side: &str, hop: i64, headers: &Value) {
    let headers = headers.to_string();
    store.write(
        &format!("update detail set {side}_headers = ? where id = ?"),
        params![headers, hop],
        headers.len(),
    );
}

impl State {
    /// `frame` has a new document.
    pub fn end_requests_of_document(&mut self, session: &str, frame: &Value) {
        let Some(tab) = self.tab_of(session).map(|tab| tab.id.clone()) else {
            return;
        };
        self.capture.abandon(
            &mut self.store,
            "(the page left before it ended)",
            |id, request| {
                let is_navigating = request.loader == id && request.responded.is_none();
                request.tab == tab
                    && (frame["id"] == tab || frame["id"] == request.frame)
                    && !(request.loader.is_empty()
                        || frame["loaderId"] == request.loader
                        || is_navigating)
            },
        );
    }

    pub fn end_requests_of_session(&mut self, session: &str) {
        let reason = "(its tab, frame or worker went before it ended)";
        // A frame's navigation outlives the session that it began in.
        self.capture
            .abandon(&mut self.store, reason, |id, request| {
                request.session == session && request.loader != id
            });
    }

    pub fn note_traffic(
        &mut self,
        shared: &Arc<Shared>,
        link: &Arc<Link>,
        Event {
            method,
            params,
            session,
        }: &Event<'_>,
    ) {
        let Some(tab) = self.tab_of(session) else {
            return;
        };
        let (id, method) = (text(params, "/requestId"), &method["Network.".len()..]);
        if ["requestWillBeSent", "loadingFinished", "loadingFailed"].contains(&method) {
            tab.last_activity = Instant::now();
        }
        let (tab_id, target) = (tab.id.clone(), tab.name.clone());
        let Self { capture, store, .. } = self;
        for headers in [&params["headers"], &params["request"]["headers"]] {
            capture.secrets.learn(headers);
        }
        let (next_hop, request) = (capture.last_hop + 1, capture.request(id));
        let hop = request.hop();
        let copy_later = |delay| {
            drop(tokio::spawn(copy_body_after(
                delay,
                shared.clone(),
                link.clone(),
                id.to_owned(),
            )))
        };
        let stream_later = |delay| {
            drop(tokio::spawn(stream_after(
                delay,
                shared.clone(),
                link.clone(),
                id.to_owned(),
            )))
        };
        match method {
            // Two tabs that share a service worker are each told of its requests.
            _ if hop != 0 && request.tab != tab_id => {}
            "requestWillBeSent" | "webSocketCreated" => {
                if let Some(redirect) = params.get("redirectResponse") {
                    request.respond(store, redirect, params["redirectHasExtraInfo"] == true);
                    request.finish(store, params, &json!(0));
                    store.write("insert or replace into chunk values (?, 0, x'')", [hop], 0);
                } else if hop != 0 && !request.is_finished {
                    return;
                } else {
                    (request.streamed, request.unseen) = (None, 0);
                }
                let sent = params.get("request").unwrap_or(params);
                let kind = if method == "webSocketCreated" {
                    "WebSocket"
                } else {
                    params["type"].as_str().unwrap_or("Other")
                };
                (request.tab, request.session) = (tab_id, session.to_string());
                request.begin_hop(store, next_hop, &target, kind, params);
                // Chrome keeps nothing of an open fetch, so asking once it has responded would lose the first chunk.
                if kind == "Fetch" {
                    stream_later(Duration::ZERO);
                }
                if sent["hasPostData"] == true && text(sent, "/postData").is_empty() {
                    tokio::spawn(copy_post_data(
                        shared.clone(),
                        link.clone(),
                        session.to_string(),
                        id.to_owned(),
                        next_hop,
                    ));
                }
                capture.open.remove(&hop);
                capture.open.insert(next_hop, id.into());
                capture.last_hop = next_hop;
            }
            "requestWillBeSentExtraInfo" | "responseReceivedExtraInfo" => {
                request.real_headers[usize::from(method.starts_with("response"))]
                    .push(params["headers"].clone());
                request.store_real_headers(store);
            }
            _ if hop == 0 => {}
            "responseReceived" => {
                let response = &params["response"];
                request.respond(store, response, params["hasExtraInfo"] != false);
                request.store_real_headers(store);
                (request.responded, request.is_from_worker) =
                    (Some(Instant::now()), response["fromServiceWorker"] == true);
                let is_stream = ["event-stream", "ndjson", "jsonl", "json-seq"]
                    .iter()
                    .any(|kind| text(response, "/mimeType").contains(kind));
                request.has_no_content = response["status"] == 204 || response["status"] == 205;
                if !request.is_asset && params["type"] != "Document" {
                    request.is_endless = is_stream;
                    stream_later(if is_stream {
                        Duration::ZERO
                    } else {
                        STREAM_AFTER
                    });
                }
            }
            "dataReceived" => request.store_chunk(store, params),
            "loadingFinished" | "loadingFailed" | "webSocketClosed" => {
                (request.is_finished, request.session) = (true, session.to_string());
                request.finish(store, params, &params["encodedDataLength"]);
                match request.streamed {
                    Some((_, size @ 1..)) if request.unseen == 0 => {
                        store.write(
                            "update hop set size = ? where id = ?",
                            [size as i64, hop],
                            0,
                        );
                    }
                    _ if request.responded.is_none() => {}
                    _ => copy_later(if request.is_asset {
                        ASSET_DELAY
                    } else {
                        Duration::ZERO
                    }),
                }
                let is_dropped_page =
                    params["type"] == "Document" && params["errorText"] == ABORTED;
                if is_dropped_page && request.responded.is_some() && !request.has_no_content {
                    // Chrome announces a download only after this, so it is waited for a little longer.
                    request.responded = Some(Instant::now());
                } else {
                    capture.open.remove(&hop);
                }
            }
            "webSocketWillSendHandshakeRequest" => {
                set_headers(store, "request", hop, &params["request"]["headers"])
            }
            "webSocketHandshakeResponseReceived" => {
                request.respond(store, &params["response"], false);
                params["response"]
                    .get("requestHeaders")
                    .inspect(|headers| set_headers(store, "request", hop, headers));
            }
            "webSocketFrameSent" | "webSocketFrameReceived" | "eventSourceMessageReceived" => {
                let data = params["data"]
                    .as_str()
                    .unwrap_or(text(params, "/response/payloadData"));
                let data = if params["response"]["opcode"] == 2 {
                    format!("base64:{data}")
                } else {
                    data.into()
                };
                let row = params![
                    hop,
                    now(),
                    if method.ends_with("Sent") {
                        "sent"
                    } else {
                        "received"
                    },
                    data
                ];
                store.write(
                    "insert into message(hop, time, direction, data) values (?, ?, ?, ?)",
                    row,
                    data.len(),
                );
            }
            _ => {}
        }
    }
}
