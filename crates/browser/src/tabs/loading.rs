//! How far a tab has come with its page.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::util::text;

/// How long images and frames get once the document itself is there. One of them may never end.
const TIME_FOR_PARTS: Duration = Duration::from_secs(4);

pub struct Loading {
    /// When the load that is going on began.
    began: Option<Instant>,
    /// When the document had been read whole.
    parsed: Option<Instant>,
    /// The page that has been asked for, until its server answers.
    next: Option<Next>,
}

struct Next {
    url: String,
    request: String,
}

impl Default for Loading {
    fn default() -> Self {
        Self {
            began: None,
            parsed: Some(Instant::now()),
            next: None,
        }
    }
}

impl Loading {
    /// Takes in an event of the main frame.
    pub fn hear(&mut self, method: &str, params: &Value) {
        let stays = ["sameDocument", "historySameDocument"];
        match method {
            "Page.frameStartedNavigating" if !stays.contains(&text(params, "/navigationType")) => {
                self.next = Some(Next {
                    url: text(params, "/url").into(),
                    request: text(params, "/loaderId").into(),
                });
            }
            "Page.frameStartedLoading" => self.begin(),
            "Page.frameNavigated" => {
                self.next = None;
                // A page that comes back from Chrome's cache is not loaded again.
                if params["type"] != "BackForwardCacheRestore" {
                    self.began = Some(Instant::now());
                    self.parsed = None;
                }
            }
            "Page.navigatedWithinDocument" => {
                self.next.take_if(|next| params["url"] == next.url);
            }
            "Page.domContentEventFired" => self.parsed = Some(Instant::now()),
            "Page.frameStoppedLoading" => *self = Self::default(),
            _ => {}
        }
    }

    pub fn begin(&mut self) {
        self.began.get_or_insert_with(Instant::now);
    }

    /// A request has failed, as that for a download or for an empty response does.
    pub fn give_up(&mut self, request: &str) {
        self.next.take_if(|next| next.request == request);
    }

    /// The tab is known to wait for no other page.
    pub fn stay(&mut self) {
        self.next = None;
    }

    pub fn destination(&self) -> Option<&str> {
        self.next.as_ref().map(|next| next.url.as_str())
    }

    pub fn is_going_on(&self) -> bool {
        self.began.is_some()
    }

    /// A load holds up only the action that began it.
    pub fn is_worth_awaiting(&self, action_began: Instant) -> bool {
        let is_overdue =
            |parsed: Instant| parsed > action_began && parsed.elapsed() > TIME_FOR_PARTS;
        self.began.is_some_and(|began| began > action_began) && !self.parsed.is_some_and(is_overdue)
    }
}
