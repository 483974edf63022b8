//! Turns Chrome's network events into rows. It only listens, so it can neither alter nor stall a
//! page.

pub mod charset;
pub mod console;
pub mod credentials;
pub mod har;
pub mod queries;
mod request;
mod store;
mod views;

use std::collections::{BTreeMap, HashMap, VecDeque};

use credentials::Credentials;
use request::Side;
pub use request::{Chore, Request, Source};
use serde_json::Value;
pub use store::Store;

use crate::util::text;

/// Requests stay in memory after their end, since their real headers may come last.
const MAX_REMEMBERED: usize = 3000;

#[derive(Default)]
pub struct Capture {
    /// By Chrome's id, which all hops of a redirect share.
    requests: HashMap<String, Request>,
    order: VecDeque<String>,
    /// Last hops that have not ended, each with Chrome's id.
    open: BTreeMap<i64, String>,
    last_hop: i64,
    credentials: Credentials,
}

impl Capture {
    pub fn forget_open_requests(&mut self) {
        self.open.clear();
    }

    /// Whether the tab waits for a request that it made after `hop`. A stream never ends, so it
    /// does not count.
    pub fn is_waiting(&self, tab: &str, hop: i64) -> bool {
        let mut open = self
            .open
            .range(hop + 1..)
            .filter_map(|(_, id)| self.requests.get(id));
        open.any(|request| request.is_awaited_by(tab))
    }

    /// The id of the newest row.
    pub fn last_hop(&self) -> i64 {
        self.last_hop
    }

    pub fn credentials(&mut self) -> &mut Credentials {
        &mut self.credentials
    }

    /// A page keeps the token that a login gives it, maybe under a name that tells nothing.
    pub fn learn_from_response(&mut self, store: &Store, id: &str) {
        if let Some(request) = self.requests.get(id).filter(|one| one.may_give_token())
            && let Ok(Some(body)) = store.body(request.hop())
        {
            self.credentials.learn_from_response(&body);
        }
    }

    /// By Chrome's id.
    pub fn find(&mut self, id: &str) -> Option<&mut Request> {
        self.requests.get_mut(id)
    }

    pub fn has_no_content(&self, id: &str) -> bool {
        self.requests.get(id).is_some_and(Request::has_no_content)
    }

    /// The hop of a navigation that Chrome gave up in order to download its response.
    pub fn take_download(&mut self, frame: &str) -> Option<i64> {
        let mut open = self.open.values().filter_map(|id| self.requests.get(id));
        let hop = open.rfind(|request| request.has_ended_in(frame))?.hop();
        self.open.remove(&hop).map(|_| hop)
    }

    /// Chrome reports no end for the requests of a document, frame or worker that has gone.
    fn abandon(
        &mut self,
        store: &mut Store,
        reason: &str,
        is_orphan: impl Fn(&str, &Request) -> bool,
    ) {
        self.open.retain(|_, id| {
            let Some(request) = self
                .requests
                .get_mut(id)
                .filter(|request| is_orphan(id, request))
            else {
                return true;
            };
            request.abandon(store, reason);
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
            // A socket or stream that lasts is not to be forgotten for the sake of requests that
            // have ended.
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

impl Capture {
    /// `frame`, of that tab, has a new document.
    pub fn end_requests_of_document(&mut self, store: &mut Store, tab: &str, frame: &Value) {
        self.abandon(store, "(the page left before it ended)", |id, request| {
            request.is_of_replaced_document(id, tab, frame)
        });
    }

    pub fn end_requests_of_session(&mut self, store: &mut Store, session: &str) {
        let reason = "(its tab, frame or worker went before it ended)";
        self.abandon(store, reason, |id, request| {
            request.ends_with_session(id, session)
        });
    }

    /// Chrome's ids of the tab's requests whose bodies only Chrome has.
    pub fn awaiting_copy(&self, tab: &str) -> Vec<String> {
        let all = self.requests.iter();
        let awaiting = all.filter(|(_, request)| request.tab() == tab && request.awaits_copy());
        awaiting.map(|(id, _)| id.clone()).collect()
    }

    /// The tab has closed.
    pub fn mark_lost_bodies(&self, store: &mut Store, tab: &str) {
        let mark = "update hop set error = '(its tab closed first, so its body is lost)'
            where id = ? and error is null";
        for id in self.awaiting_copy(tab) {
            store.write(mark, [self.requests[&id].hop()], 0);
        }
    }

    /// Takes in the event `Network.METHOD`, and returns what must now be asked of Chrome.
    pub fn hear(
        &mut self,
        store: &mut Store,
        source: &Source<'_>,
        method: &str,
        params: &Value,
    ) -> Vec<Chore> {
        self.credentials.learn_from_event(params);
        let id = text(params, "/requestId");
        let next_hop = self.last_hop + 1;
        let request = self.request(id);
        let hop = request.hop();
        let mut chores = Vec::new();
        match method {
            // Two tabs that share a service worker are each told of its requests.
            _ if hop != 0 && request.tab() != source.tab => {}
            "requestWillBeSent" | "webSocketCreated" if request.make_way(store, params) => {
                let kind = match method {
                    "webSocketCreated" => "WebSocket",
                    _ => params["type"].as_str().unwrap_or("Other"),
                };
                chores = request.begin_hop(store, next_hop, source, kind, params);
                self.open.remove(&hop);
                self.open.insert(next_hop, id.into());
                self.last_hop = next_hop;
            }
            "requestWillBeSentExtraInfo" => request.add_real_headers(store, Side::Request, params),
            "responseReceivedExtraInfo" => request.add_real_headers(store, Side::Response, params),
            _ if hop == 0 => {}
            "responseReceived" => chores.extend(request.receive_response(store, params)),
            "dataReceived" => request.store_chunk(store, params),
            "loadingFinished" | "loadingFailed" | "webSocketClosed" => {
                chores.extend(request.end(store, source.session, params));
                if !request.wait_for_download(params) {
                    self.open.remove(&hop);
                }
                self.learn_from_response(store, id);
            }
            "webSocketWillSendHandshakeRequest" => request.send_handshake(store, params),
            "webSocketHandshakeResponseReceived" => request.receive_handshake(store, params),
            "webSocketFrameSent" => request.store_message(store, "sent", params),
            "webSocketFrameReceived" | "eventSourceMessageReceived" => {
                request.store_message(store, "received", params);
            }
            _ => {}
        }
        chores
    }
}
