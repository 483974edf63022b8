//! Connects to Chrome, and finds and attaches its tabs.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Visit;
use crate::answer::{Answer, Error, Result};
use crate::cdp::{DEADLINE, Link, chrome};
use crate::page::{LONG_DEADLINE, Page};
use crate::tabs;
use crate::util::text;

/// A tab answers in order, so an answer to this shows that its capture is on.
pub const CONFIRM: &str = "Runtime.getIsolateId";
/// A tab that has not confirmed its capture by now is attached all the same, so that it holds up no
/// other.
const TIME_TO_CONFIRM: Duration = Duration::from_secs(1);

impl Visit {
    pub(super) async fn link(&self, may_launch: bool) -> Result<Arc<Link>> {
        let _only_one = self.shared.connecting.lock().await;
        if let Some(link) = self.shared.lock().link.clone() {
            return Ok(link);
        }
        let shared = self.shared.clone();
        let link = Link::start(
            chrome::reach(&self.settings, may_launch).await?,
            move |link, event| shared.hear(link, event),
        );
        self.shared.lock().link = Some(link.clone());
        link.call_within(
            LONG_DEADLINE / 2,
            "",
            "Target.setDiscoverTargets",
            json!({"discover": true}),
        )
        .await
        .map_err(|error| match link.port {
            0 => Error::NoChrome(format!(
                "Chrome did not start. Is another one using the profile {}?",
                self.settings.profile.display()
            )),
            _ => error,
        })?;
        let unchanged = json!({"behavior": "default", "eventsEnabled": true});
        link.tell("", "Browser.setDownloadBehavior", unchanged);
        let state = &mut *self.shared.lock();
        for tab in &mut state.tabs {
            tab.is_wanted &= state.targets.contains_key(&tab.id);
        }
        Ok(link)
    }

    pub(super) async fn attached(&self, link: Arc<Link>, id: String) -> Result<Page> {
        let is_new = {
            let mut state = self.shared.lock();
            state.want(&link, &id);
            state.tab(&id).is_some_and(|tab| tab.session.is_none())
        };
        let session = self.shared.until(|state| {
            if state.link.is_some() {
                state.tab(&id)?.session.clone().map(Ok)
            } else {
                Some(Err(Error::Disconnected))
            }
        });
        let session = tokio::time::timeout(DEADLINE, session)
            .await
            .map_err(|_| Error::TabGone("closed, or cannot be attached"))??;
        if is_new {
            let confirming = link.call_within(TIME_TO_CONFIRM, &session, CONFIRM, json!({}));
            if let Err(error) = confirming.await {
                tracing::debug!(%error, "a tab has not confirmed its capture");
            }
        }
        Ok(Page::new(self.shared.clone(), link, id, session))
    }

    /// Naming a tab is asking for it, so it is attached if it is not yet.
    pub(super) async fn page(&self, target: &str) -> Result<Page> {
        let link = self.link(false).await?;
        let id = {
            let state = self.shared.lock();
            state.one_of(target, state.pages_at_or_bound_for(target))?
        };
        self.attached(link, id).await
    }

    /// As [`page`](Self::page), but for a frame it is the tab that holds it.
    pub(super) async fn whole_page(&self, target: &str) -> Result<Page> {
        let page = self.page(target).await?;
        match page.tab(|tab| tab.host.clone())? {
            Some(host) => self.page(&host).await,
            None => Ok(page),
        }
    }

    /// The name under which a tab's traffic is stored. That outlasts the tab, and Chrome.
    pub(super) async fn stored(&self, target: &str) -> Result<String> {
        let past = {
            let state = self.shared.lock();
            let is_past = state.pages_named(target).is_empty();
            state
                .tabs
                .iter()
                .rfind(|tab| tab.is_named(target) && (is_past || tab.name == target))
                .map(|tab| tab.host.clone().unwrap_or(tab.name.clone()))
        };
        match past {
            Some(name) => Ok(name),
            None => self.whole_page(target).await?.tab(|tab| tab.name.clone()),
        }
    }

    pub(super) async fn attach(&self, pattern: String) -> Result<Answer> {
        let link = self.link(false).await?;
        let ids: Vec<String> = {
            let mut state = self.shared.lock();
            state.patterns.retain(|other| *other != pattern);
            state.patterns.push(pattern.clone());
            let is_match = |(id, info): &(&String, &Value)| {
                info["type"] == "page"
                    && (tabs::name(link.port, id) == pattern
                        || tabs::matches(&pattern, text(info, "/url")))
            };
            state
                .targets
                .iter()
                .filter(is_match)
                .map(|(id, _)| id.clone())
                .collect()
        };
        futures_util::future::join_all(
            ids.iter().map(|id| self.attached(link.clone(), id.clone())),
        )
        .await;
        let none = "No open tab matches yet; any that comes to will be attached. browser_pages \
                    lists the open ones.";
        Ok(self.list_tabs(|tab| ids.contains(&tab.id), none).await)
    }

    pub(super) fn detach(&self, pattern: Option<String>) -> Answer {
        let mut state = self.shared.lock();
        state.patterns.retain(|other| {
            pattern
                .as_ref()
                .is_some_and(|pattern| pattern != other && !tabs::matches(pattern, other))
        });
        let named = state.tabs.iter().filter(|tab| {
            tab.is_wanted && pattern.as_ref().is_none_or(|pattern| tab.is_named(pattern))
        });
        let ids: Vec<String> = named.map(|tab| tab.id.clone()).collect();
        for id in &ids {
            state.release(id);
        }
        Answer::new(format!("Detached {} tab(s).", ids.len()), ids.len().into())
    }

    /// Chrome announces nothing when a page that it keeps for the Back button takes its frames
    /// away, or brings them back.
    async fn refresh_frames(&self, link: &Link) -> Result<()> {
        let is_frame = |info: &&Value| info["type"] == "iframe";
        let mut gone: Vec<String> = {
            let state = self.shared.lock();
            let frames = state.targets.values().filter(is_frame);
            frames.map(|info| text(info, "/targetId").into()).collect()
        };
        let found = link.call("", "Target.getTargets", json!({})).await?;
        let mut state = self.shared.lock();
        for info in found["targetInfos"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(is_frame)
        {
            let id = text(info, "/targetId");
            gone.retain(|other| other != id);
            state.targets.entry(id.into()).or_insert(info.clone());
        }
        for id in gone {
            state.targets.remove(&id);
            state.release(&id);
        }
        Ok(())
    }

    pub(super) async fn get(&self, glob: &str, patience: Duration, fresh: bool) -> Result<Page> {
        let link = self.link(false).await?;
        self.refresh_frames(&link).await?;
        let old = match fresh {
            true => self.shared.lock().not_fresh(glob),
            false => Vec::new(),
        };
        let appearing = self.shared.until(|state| {
            let mut all = state.all_matching(glob).into_iter();
            all.find(|id| !old.contains(id))
        });
        let appeared = tokio::time::timeout(patience, appearing).await;
        let none = || {
            Error::Timeout(format!(
                "No open tab matches {glob:?}. browser.pages() lists them, and browser.open(url) \
                 opens one."
            ))
        };
        self.attached(link, appeared.map_err(|_| none())?).await
    }
}
