//! Stops a pop-up at `window.close()` until its bodies are copied, as Chrome drops them with the
//! tab. The last page of a login closes as soon as it has its token.

use std::sync::Arc;

use serde_json::json;

use super::{Shared, State, Tab};
use crate::cdp::{Event, Link};

impl Tab {
    /// For each new document, since one in another process has `debugger` statements on again.
    pub(super) fn watch_for_close(&self, link: &Link) {
        let Some(session) = self.session.as_ref().filter(|_| self.stops_at_close) else {
            return;
        };
        let tell = |method, params| link.tell(session, method, params);
        tell("Debugger.enable", json!({"maxScriptsCacheSize": 0}));
        tell("Debugger.setBreakpointsActive", json!({"active": false}));
        let close = json!({"eventName": "DOMWindow.close"});
        tell("EventBreakpoints.setInstrumentationBreakpoint", close);
    }

    /// Leaves the debugger to a caller of `cdp`, as it would be in any other tab.
    pub fn hand_over_debugger(&mut self, link: &Link) {
        if std::mem::take(&mut self.stops_at_close)
            && let Some(session) = &self.session
        {
            let tell = |method, params| link.tell(session, method, params);
            tell("EventBreakpoints.disable", json!({}));
            tell("Debugger.setBreakpointsActive", json!({"active": true}));
            tell("Debugger.disable", json!({}));
        }
    }
}

impl State {
    pub(super) fn see_pause(&mut self, shared: &Arc<Shared>, link: &Arc<Link>, event: &Event<'_>) {
        let Some(tab) = self.tab_of(event.session).filter(|tab| tab.stops_at_close) else {
            return;
        };
        if event.params["data"]["eventName"] != "instrumentation:DOMWindow.close" {
            // Unlike resuming, this leaves the page paused if the person's DevTools want it so.
            link.tell(event.session, "Debugger.disable", json!({}));
            return;
        }
        let (shared, link) = (shared.clone(), link.clone());
        let (tab, session) = (tab.id.clone(), event.session.to_owned());
        tokio::spawn(async move {
            shared.copy_bodies_of(&link, &tab).await;
            link.tell(&session, "Debugger.resume", json!({}));
        });
    }
}
