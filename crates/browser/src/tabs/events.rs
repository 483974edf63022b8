//! Routes Chrome's events, and follows those that tell of targets, sessions and pages.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::bodies::Copier;
use super::{FileChooser, Loading, Session, Shared, State, matches, popups};
use crate::answer::Error;
use crate::capture::{Source, console};
use crate::cdp::{Event, Link};
use crate::util::{shorten, text};

impl State {
    pub(super) fn hear(
        &mut self,
        shared: &Arc<Shared>,
        link: &Arc<Link>,
        event: Option<Event<'_>>,
    ) {
        let Some(event) = event else {
            return self.disconnect();
        };
        let Event {
            method,
            params,
            session,
        } = event;
        match method {
            "Target.targetCreated" | "Target.targetInfoChanged" => {
                self.see_target(link, &params["targetInfo"], method.ends_with("Created"))
            }
            "Target.targetDestroyed" => drop(self.targets.remove(text(params, "/targetId"))),
            "Target.attachedToTarget" => self.adopt(link, session, params),
            "Target.detachedFromTarget" => self.lose_session(link, text(params, "/sessionId")),
            "Runtime.executionContextDestroyed" | "Runtime.executionContextsCleared" => {
                let gone = params["executionContextId"].as_u64();
                if let Some(session) = self.sessions.get_mut(session) {
                    let is_kept = |world: u64| gone.is_some_and(|gone| gone != world);
                    session.worlds.retain(|_, world| is_kept(*world));
                }
            }
            "Runtime.consoleAPICalled" | "Runtime.exceptionThrown" | "Log.entryAdded" => {
                self.note_console(link, &event)
            }
            "Page.windowOpen" | "Page.frameRequestedNavigation"
                if params["disposition"] != "currentTab" =>
            {
                self.expect_tab(text(params, "/url"));
                self.see_page(link, &event);
            }
            "Debugger.paused" => self.see_pause(shared, link, &event),
            "Debugger.scriptParsed" => {}
            "Browser.downloadWillBegin" => self.begin_download(params),
            "Browser.downloadProgress" => self.follow_download(params),
            "Page.frameNavigated" => {
                if let Some(session) = self.sessions.get(session) {
                    let frame = &params["frame"];
                    self.capture
                        .end_requests_of_document(&mut self.store, &session.tab, frame);
                }
                self.see_page(link, &event);
            }
            _ if method.starts_with("Network.") => self.note_traffic(shared, link, &event),
            _ => self.see_page(link, &event),
        }
    }

    fn note_traffic(&mut self, shared: &Arc<Shared>, link: &Arc<Link>, event: &Event<'_>) {
        let Some(tab) = self.tab_of(event.session).filter(|tab| tab.host.is_none()) else {
            return;
        };
        let method = &event.method["Network.".len()..];
        if ["requestWillBeSent", "loadingFinished", "loadingFailed"].contains(&method) {
            tab.last_activity = Instant::now();
        }
        if method == "loadingFailed" {
            tab.loading.give_up(text(event.params, "/requestId"));
        }
        let source = Source {
            tab: &tab.id.clone(),
            target: &tab.name.clone(),
            session: event.session,
        };
        for chore in self
            .capture
            .hear(&mut self.store, &source, method, event.params)
        {
            let copier = Copier {
                shared: shared.clone(),
                link: link.clone(),
                id: text(event.params, "/requestId").into(),
            };
            tokio::spawn(copier.run(chore, event.session.into()));
        }
    }

    fn note_console(&mut self, link: &Link, event: &Event<'_>) {
        let tab = self.tab_of(event.session).filter(|tab| tab.host.is_none());
        let Some(target) = tab.map(|tab| tab.name.clone()) else {
            return;
        };
        // Chrome would otherwise keep each logged object alive for us.
        let arguments = event.params["args"].as_array().into_iter().flatten();
        for id in arguments.filter_map(|argument| argument.get("objectId")) {
            link.tell(
                event.session,
                "Runtime.releaseObject",
                json!({"objectId": id}),
            );
        }
        console::record(&mut self.store, &target, event);
    }

    fn disconnect(&mut self) {
        self.link = None;
        self.holds_new_tabs = false;
        self.targets.clear();
        self.sessions.clear();
        self.capture.forget_open_requests();
        for tab in &mut self.tabs {
            tab.session = None;
            tab.plain_session = None;
            tab.extra_sessions.clear();
            tab.dialog = None;
            tab.loading = Loading::default();
        }
    }

    fn see_target(&mut self, link: &Link, info: &Value, is_new: bool) {
        let id = text(info, "/targetId");
        let url = text(info, "/url");
        self.targets.insert(id.into(), info.clone());
        // A login often goes through a pop-up.
        let popup = is_new.then(|| self.address_of_popup(info)).flatten();
        let mut is_wanted =
            popup.is_some() || self.patterns.iter().any(|pattern| matches(pattern, url));
        if let Some(tab) = self.tab(id) {
            // One that was detached stays so until it goes elsewhere.
            is_wanted &= tab.url != url;
            // Chrome announces all its targets again on a new connection.
            is_wanted |= is_new && std::mem::take(&mut tab.is_wanted);
            // Chrome gives none while a new tab waits for its first page.
            if !url.is_empty() {
                tab.url = url.into();
            }
            tab.title = text(info, "/title").into();
        }
        if is_wanted && info["type"] == "page" {
            self.want(link, id);
        }
        if let Some((url, tab)) = popup.zip(self.tab(id)) {
            tab.begin_as_popup(info, url);
        }
    }

    fn adopt(&mut self, link: &Link, parent: &str, attachment: &Value) {
        let (session, info) = (text(attachment, "/sessionId"), &attachment["targetInfo"]);
        let tell = |method, params| link.tell(session, method, params);
        let buffers = json!({"maxTotalBufferSize": 256 << 20, "maxResourceBufferSize": 32 << 20});
        let kind = text(info, "/type");
        let id = self
            .sessions
            .get(parent)
            .map_or(text(info, "/targetId"), |parent| &parent.tab)
            .to_owned();
        let Some(tab) = self.tab(&id).filter(|tab| tab.is_wanted) else {
            return popups::let_go(link, parent, attachment);
        };
        if parent.is_empty() && tab.session.is_some() {
            tab.extra_sessions.push(session.into());
            if tab.plain_session == Some(None) {
                tab.plain_session = Some(Some(session.into()));
                tell("Network.enable", buffers);
            }
            return;
        } else if parent.is_empty() {
            tab.session = Some(session.into());
            tab.watch_for_close(link);
        } else if kind == "service_worker" && tab.plain_session.is_none() {
            tab.plain_session = Some(None);
            link.tell(
                "",
                "Target.attachToTarget",
                json!({"targetId": id, "flatten": true}),
            );
        }
        self.hop_at_cookies = None;
        self.sessions.insert(
            session.into(),
            Session {
                tab: id,
                is_frame: kind == "iframe" && !parent.is_empty(),
                worlds: HashMap::new(),
            },
        );

        // None of these is waited for, so a new target is held up only until Chrome has read them.
        if ["page", "iframe"].contains(&kind) {
            tell("Network.configureDurableMessages", buffers.clone());
            tell("Page.enable", json!({}));
            tell("Inspector.enable", json!({}));
        }
        tell("Network.enable", buffers);
        tell("Runtime.enable", json!({}));
        tell("Log.enable", json!({}));
        tell(
            "Target.setAutoAttach",
            json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}),
        );
        tell("Runtime.runIfWaitingForDebugger", json!({}));
        self.hold_new_tabs_if_needed(link);
    }

    fn lose_session(&mut self, link: &Link, session: &str) {
        link.fail(session, &Error::TabGone("closed, or been detached"));
        self.capture
            .end_requests_of_session(&mut self.store, session);
        if let Some(tab) = self
            .tab_of(session)
            .filter(|tab| tab.session.as_deref() == Some(session))
        {
            tab.session = None;
            tab.is_wanted = false;
            let id = tab.id.clone();
            self.sessions.retain(|_, session| session.tab != id);
            self.capture.mark_lost_bodies(&mut self.store, &id);
        }
        self.sessions.remove(session);
        self.hold_new_tabs_if_needed(link);
    }

    fn see_page(
        &mut self,
        link: &Link,
        Event {
            method,
            params,
            session,
        }: &Event<'_>,
    ) {
        let Some(tab) = self.tab_of(session) else {
            return;
        };
        let is_main_frame = params["frameId"] == tab.id
            || params["frame"]["id"] == tab.id
            || *method == "Page.domContentEventFired" && tab.session.as_deref() == Some(session);
        tab.last_activity = Instant::now();
        if is_main_frame {
            tab.loading.hear(method, params);
        }
        match *method {
            "Page.frameAttached" => drop(tab.frames.insert(text(params, "/frameId").into())),
            "Page.frameDetached" if params["reason"] == "remove" => {
                tab.frames.remove(text(params, "/frameId"));
            }
            "Page.fileChooserOpened" => {
                tab.file_chooser = Some(FileChooser {
                    session: session.to_string(),
                    input: params["backendNodeId"].as_u64(),
                    takes_several: params["mode"] == "selectMultiple",
                })
            }
            "Page.javascriptDialogOpening" => {
                tab.dialog = Some(format!(
                    "the {} dialog {:?}",
                    text(params, "/type"),
                    shorten(text(params, "/message"), 500)
                ))
            }
            "Page.javascriptDialogClosed" => {
                tab.dialog = None;
                // The page may have asked whether to leave it.
                if params["result"] == false {
                    tab.loading.stay();
                }
            }
            "Page.frameNavigated" if is_main_frame => {
                tab.url = format!(
                    "{}{}",
                    text(params, "/frame/url"),
                    text(params, "/frame/urlFragment")
                );
                tab.documents += 1;
                tab.has_crashed = false;
                tab.watch_for_close(link);
            }
            "Page.navigatedWithinDocument" if is_main_frame => {
                tab.url = text(params, "/url").into()
            }
            "Inspector.targetCrashed" => {
                tab.has_crashed |= tab.session.as_deref() == Some(session);
                link.fail(session, &Error::Crashed);
            }
            _ => {}
        }
    }
}
