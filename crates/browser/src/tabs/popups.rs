//! Tells which new tabs are pop-ups of attached ones, and has Chrome hold those until their
//! capture is on.
//!
//! Chrome can only hold all new tabs, so the others are let go at once.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{State, Tab};
use crate::cdp::Link;
use crate::util::text;

/// A later tab with that address is the person's own.
const TIME_TO_OPEN: Duration = Duration::from_secs(5);

/// One that an attached tab has asked for. Chrome names no opener for the tab of a middle or Ctrl
/// click, and no address for others until they have loaded.
pub(super) struct ExpectedTab {
    url: String,
    asked: Instant,
}

impl Tab {
    pub(super) fn begin_as_popup(&mut self, info: &Value, url: String) {
        self.opener = info["openerId"].as_str().map(String::from);
        self.stops_at_close = self.opener.is_some();
        if self.url.is_empty() {
            if self.opener.is_some() && url.starts_with("http") {
                self.loading.begin();
            }
            self.url = url;
        }
    }
}

impl State {
    /// Whether a pop-up of that tab is still loading a page that it began after `time`.
    pub fn has_loading_popup(&self, opener: &str, time: Instant) -> bool {
        self.tabs.iter().any(|tab| {
            let can_go_on = tab.is_wanted && tab.dialog.is_none();
            tab.opener.as_deref() == Some(opener)
                && can_go_on
                && self.targets.contains_key(&tab.id)
                && tab.loading.is_worth_awaiting(time)
        })
    }

    pub(super) fn expect_tab(&mut self, url: &str) {
        let (url, asked) = (url.into(), Instant::now());
        self.expected_tab = Some(ExpectedTab { url, asked });
    }

    /// Where a new target is going, if it is a pop-up.
    pub(super) fn address_of_popup(&mut self, info: &Value) -> Option<String> {
        let url = text(info, "/url");
        let opener = self.tab(text(info, "/openerId"));
        let has_opener = opener.is_some_and(|opener| opener.session.is_some());
        let expected = self
            .expected_tab
            .take_if(|tab| (has_opener || tab.url == url) && tab.asked.elapsed() < TIME_TO_OPEN);
        match expected {
            Some(tab) => Some(tab.url),
            None => has_opener.then(|| url.into()),
        }
    }

    /// They are held only while there is an attached tab to open one.
    pub(super) fn hold_new_tabs_if_needed(&mut self, link: &Link) {
        let is_needed = self.tabs.iter().any(|tab| tab.session.is_some());
        if std::mem::replace(&mut self.holds_new_tabs, is_needed) == is_needed {
            return;
        }
        let params = json!({
            "autoAttach": is_needed,
            "waitForDebuggerOnStart": is_needed,
            "flatten": true,
            "filter": if is_needed { json!([{"type": "page"}]) } else { json!([]) },
        });
        link.tell("", "Target.setAutoAttach", params);
    }
}

/// Ends a session that Chrome has made for a target that is not wanted.
pub(super) fn let_go(link: &Link, parent: &str, attachment: &Value) {
    let session = text(attachment, "/sessionId");
    // When a connection ends, Chrome frees the tabs that it held for it, but not one that a script
    // opened and keeps a handle to. That one has no address yet.
    let may_be_stranded = text(attachment, "/targetInfo/url").is_empty();
    if attachment["waitingForDebugger"] == true || may_be_stranded {
        link.tell(session, "Runtime.runIfWaitingForDebugger", json!({}));
    }
    let params = json!({"sessionId": session});
    link.tell(parent, "Target.detachFromTarget", params);
}
