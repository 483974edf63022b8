//! One request as Chrome tells of it. Each time that it is redirected it gets a new row: a hop.

mod body;

use std::time::{Duration, Instant};

use rusqlite::params;
use serde_json::{Value, json};

use super::store::Store;
use crate::util::{now, shorten, text};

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
const STREAM_TYPES: [&str; 4] = ["event-stream", "ndjson", "jsonl", "json-seq"];
/// Copying assets waits until the page has had its turn.
const ASSET_DELAY: Duration = Duration::from_millis(500);
/// A response that is still open after this is taken for a stream.
const STREAM_AFTER: Duration = Duration::from_millis(500);

/// Where an event came from.
pub struct Source<'a> {
    pub tab: &'a str,
    /// The tab's name.
    pub target: &'a str,
    pub session: &'a str,
}

/// Something that Chrome does not send unless it is asked.
pub enum Chore {
    CopyBody { after: Duration },
    Stream { after: Duration },
    CopyPostData { hop: i64 },
}

#[derive(Clone, Copy)]
pub enum Side {
    Request,
    Response,
}

#[derive(Default)]
pub struct Request {
    tab: String,
    /// The one that last spoke of it, and so has its body.
    session: String,
    /// The frame that made it, and the document in that frame. A worker's request has neither.
    frame: String,
    loader: String,
    /// Each with whether Chrome will send its real headers, cookies included.
    hops: Vec<(i64, bool)>,
    /// Those headers, sent and received, in the order of the hops that have them. They may come
    /// before the hop does.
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
    is_json: bool,
    /// It has a body that is not stored whole.
    awaits_copy: bool,
    /// The size of its copy, which may have been taken before Chrome told of its end.
    copied: usize,
    /// Bytes of its body that Chrome has announced.
    received: usize,
    /// How many chunks, and bytes, of a stream are stored.
    streamed: Option<(i64, usize)>,
    /// Bytes that Chrome announced and we do not have.
    unseen: usize,
}

impl Request {
    pub fn tab(&self) -> &str {
        &self.tab
    }

    pub fn has_no_content(&self) -> bool {
        self.has_no_content
    }

    pub fn has_ended_in(&self, frame: &str) -> bool {
        self.is_finished && self.frame == frame
    }

    pub fn is_awaited_by(&self, tab: &str) -> bool {
        let is_stream = self
            .responded
            .is_some_and(|time| time.elapsed() >= STREAM_AFTER);
        self.tab == tab && !self.is_endless && !is_stream
    }

    /// `id` is Chrome's id of this request, which for a navigation is also its loader's.
    pub fn is_of_replaced_document(&self, id: &str, tab: &str, frame: &Value) -> bool {
        let is_in_frame = self.tab == tab && (frame["id"] == tab || frame["id"] == self.frame);
        let is_of_old_document = !self.loader.is_empty() && frame["loaderId"] != self.loader;
        let is_navigating = self.loader == id && self.responded.is_none();
        is_in_frame && is_of_old_document && !is_navigating
    }

    /// A frame's navigation outlives the session that it began in.
    pub fn ends_with_session(&self, id: &str, session: &str) -> bool {
        self.session == session && self.loader != id
    }

    pub fn abandon(&mut self, store: &mut Store, reason: &str) {
        if !self.is_finished {
            self.is_finished = true;
            let row = params![reason, self.hop()];
            store.write("update hop set error = ? where id = ?", row, 0);
        }
    }

    /// Ends the last hop if it was redirected. Returns false if Chrome only repeats itself.
    pub fn make_way(&mut self, store: &mut Store, params: &Value) -> bool {
        let hop = self.hop();
        if let Some(redirect) = params.get("redirectResponse") {
            self.respond(store, redirect, params["redirectHasExtraInfo"] == true);
            self.finish(store, params, &json!(0));
            store.write("insert or replace into chunk values (?, 0, x'')", [hop], 0);
        } else if hop != 0 && !self.is_finished {
            return false;
        } else {
            self.streamed = None;
            self.unseen = 0;
        }
        true
    }

    /// Stores the request as it is first sent, or sent on after a redirect.
    pub fn begin_hop(
        &mut self,
        store: &mut Store,
        hop: i64,
        source: &Source<'_>,
        kind: &str,
        params: &Value,
    ) -> Vec<Chore> {
        let sent = params.get("request").unwrap_or(params);
        let url = text(sent, "/url");
        let url = if url.starts_with("data:") {
            shorten(url, 200)
        } else {
            url.into()
        };
        self.started = params["timestamp"].as_f64().unwrap_or(0.0);
        self.tab = source.tab.into();
        self.session = source.session.into();
        self.is_asset = ASSETS.contains(&kind) || url.ends_with("/favicon.ico");
        self.is_finished = false;
        self.frame = text(params, "/frameId").into();
        self.loader = text(params, "/loaderId").into();
        self.is_endless = kind == "WebSocket";
        self.hops.push((hop, true));
        let method = sent["method"].as_str().unwrap_or("GET");
        let time = params["wallTime"].as_f64().unwrap_or_else(now);
        store.write(
            "insert into hop(id, target, url, method, type, is_asset, started) values (?, ?, ?, ?, \
             ?, ?, ?)",
            params![hop, source.target, url, method, kind, self.is_asset, time],
            url.len(),
        );
        let headers = sent.get("headers").unwrap_or(&json!({})).to_string();
        store.write(
            "insert into detail values (?1, ?2, '{}', null, ?2)",
            params![hop, headers],
            2 * headers.len(),
        );
        self.store_real_headers(store);

        let mut chores = Vec::new();
        // Chrome keeps nothing of an open fetch, so asking once it has responded would lose the
        // first chunk.
        if kind == "Fetch" {
            chores.push(Chore::Stream {
                after: Duration::ZERO,
            });
        }
        match body::sent_bytes(sent) {
            Some(data) => store.set_post_data(hop, &data),
            None if sent["hasPostData"] == true => chores.push(Chore::CopyPostData { hop }),
            None => {}
        }
        chores
    }

    pub fn add_real_headers(&mut self, store: &mut Store, side: Side, params: &Value) {
        self.real_headers[side as usize].push(params["headers"].clone());
        self.store_real_headers(store);
    }

    pub fn receive_response(&mut self, store: &mut Store, params: &Value) -> Option<Chore> {
        let response = &params["response"];
        self.respond(store, response, params["hasExtraInfo"] != false);
        self.store_real_headers(store);
        self.responded = Some(Instant::now());
        self.is_from_worker = response["fromServiceWorker"] == true;
        self.has_no_content = response["status"] == 204 || response["status"] == 205;
        self.awaits_copy = !self.has_no_content;
        if self.is_asset || params["type"] == "Document" {
            return None;
        }
        let mime = text(response, "/mimeType");
        self.is_json = mime.ends_with("json");
        self.is_endless = STREAM_TYPES.iter().any(|kind| mime.contains(kind));
        let after = if self.is_endless {
            Duration::ZERO
        } else {
            STREAM_AFTER
        };
        Some(Chore::Stream { after })
    }

    pub fn end(&mut self, store: &mut Store, session: &str, params: &Value) -> Option<Chore> {
        self.is_finished = true;
        self.session = session.into();
        self.finish(store, params, &params["encodedDataLength"]);
        if let Some((_, size @ 1..)) = self.streamed
            && self.unseen == 0
        {
            let row = [size as i64, self.hop()];
            store.write("update hop set size = ? where id = ?", row, 0);
            self.awaits_copy = false;
            return None;
        }
        self.awaits_copy = self.copied < self.received && self.received <= body::MAX_BODY;
        let after = if self.is_asset {
            ASSET_DELAY
        } else {
            Duration::ZERO
        };
        self.responded
            .is_some()
            .then_some(Chore::CopyBody { after })
    }

    /// Chrome announces a download only after it has dropped the navigation, so such a request is
    /// waited for a little longer. Returns whether this is one.
    pub fn wait_for_download(&mut self, params: &Value) -> bool {
        let is_dropped_page = params["type"] == "Document" && params["errorText"] == ABORTED;
        let may_download = is_dropped_page && self.responded.is_some() && !self.has_no_content;
        if may_download {
            self.responded = Some(Instant::now());
        }
        may_download
    }

    pub fn send_handshake(&self, store: &mut Store, params: &Value) {
        set_headers(store, "request", self.hop(), &params["request"]["headers"]);
    }

    pub fn receive_handshake(&mut self, store: &mut Store, params: &Value) {
        self.respond(store, &params["response"], false);
        if let Some(headers) = params["response"].get("requestHeaders") {
            set_headers(store, "request", self.hop(), headers);
        }
    }

    /// A WebSocket's frame, or an EventSource's event.
    pub fn store_message(&self, store: &mut Store, direction: &str, params: &Value) {
        let data = params["data"]
            .as_str()
            .unwrap_or(text(params, "/response/payloadData"));
        let is_binary = params["response"]["opcode"] == 2;
        let data = if is_binary {
            format!("base64:{data}")
        } else {
            data.into()
        };
        store.write(
            "insert into message(hop, time, direction, data) values (?, ?, ?, ?)",
            params![self.hop(), now(), direction, data],
            data.len(),
        );
    }

    /// The id of its latest row, or 0 if it has none yet.
    pub fn hop(&self) -> i64 {
        self.hops.last().map_or(0, |(hop, _)| *hop)
    }

    fn respond(&mut self, store: &mut Store, response: &Value, has_real_headers: bool) {
        if let Some((_, has)) = self.hops.last_mut() {
            *has = has_real_headers;
        }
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
