//! Connects to Chrome, and finds, attaches, opens and lists its tabs.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Visit;
use crate::answer::{Answer, Error, Result};
use crate::cdp::{DEADLINE, Link, chrome};
use crate::page::{LONG_DEADLINE, Page};
use crate::tabs::{self, Tab};
use crate::util::{shorten, text};

/// A tab answers in order, so an answer to this shows that its capture is on.
const CONFIRM: &str = "Runtime.getIsolateId";
/// A tab that has not confirmed its capture by now is attached all the same, so that it holds up no
/// other.
const TIME_TO_CONFIRM: Duration = Duration::from_secs(1);

impl Visit {
    async fn link(&self, may_launch: bool) -> Result<Arc<Link>> {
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

    async fn attached(&self, link: Arc<Link>, id: String) -> Result<Page> {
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
            state.one_of(target, state.pages_named(target))?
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

    /// Chrome does not announce a change of title. This also waits for tabs that are being
    /// attached.
    async fn refresh_titles(&self) {
        let Some(link) = self.shared.lock().link.clone() else {
            return;
        };
        let found = link
            .call("", "Target.getTargets", json!({}))
            .await
            .unwrap_or_default();
        for info in found["targetInfos"].as_array().into_iter().flatten() {
            if let Some(tab) = self.shared.lock().tab(text(info, "/targetId")) {
                tab.title = text(info, "/title").into();
            }
        }
    }

    async fn list_tabs(&self, is_listed: impl Fn(&Tab) -> bool, none: &str) -> Answer {
        self.refresh_titles().await;
        let state = self.shared.lock();
        let tabs: Vec<&Tab> = state
            .tabs
            .iter()
            .filter(|tab| tab.session.is_some() && is_listed(tab))
            .collect();
        let lines: Vec<String> = tabs.iter().map(|tab| tab.describe()).collect();
        Answer::new(
            if tabs.is_empty() {
                none.into()
            } else {
                lines.join("\n")
            },
            tabs.iter().map(|tab| tab.data()).collect(),
        )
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

    pub(super) async fn pages(&self) -> Result<Answer> {
        let link = self.link(false).await?;
        let found = link.call("", "Target.getTargets", json!({})).await?;
        let describe = |info: &Value| {
            json!({
                "target_id": tabs::name(link.port, text(info, "/targetId")),
                "type": info["type"],
                "url": info["url"],
                "title": info["title"],
            })
        };
        let all: Vec<Value> = found["targetInfos"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|info| info["type"] != "browser_ui")
            .map(describe)
            .collect();
        let line = |info: &Value| {
            format!(
                "{} {} {} {:?}\n",
                text(info, "/target_id"),
                text(info, "/type"),
                shorten(text(info, "/url"), 150),
                shorten(text(info, "/title"), 60)
            )
        };
        Ok(Answer::new(
            all.iter().map(line).collect::<String>(),
            all.into(),
        ))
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

    pub(super) async fn tabs(&self) -> Answer {
        let is_dropped = |tab: &Tab| tab.is_wanted && tab.session.is_none();
        let has_dropped_tabs = self.shared.lock().tabs.iter().any(is_dropped);
        // Tabs that a dropped connection took come back, if Chrome is still there.
        if has_dropped_tabs && let Err(error) = self.link(false).await {
            tracing::debug!(%error, "cannot reconnect to Chrome");
        }
        let none = "No tab is attached. Use browser_attach or browser_open.";
        self.list_tabs(|_| true, none).await
    }

    pub(super) async fn info(&self, name: &str) -> Result<Answer> {
        self.refresh_titles().await;
        let state = self.shared.lock();
        let tab = state.tabs.iter().rfind(|tab| tab.name == name);
        Ok(Answer::new("", tab.ok_or(Error::TabGone("closed"))?.data()))
    }

    pub(super) async fn open(&self, url: &str, wait_for: Option<&str>) -> Result<Answer> {
        let link = self.link(true).await?;
        let mut is_broken = false;
        let opened = self.open_tab(&link, url, wait_for, &mut is_broken).await;
        // Only a Chrome that we launched is ours to close.
        if !is_broken || link.port != 0 {
            return opened;
        }
        link.close_chrome().await;
        let gone = self
            .shared
            .until(|state| state.link.is_none().then_some(()));
        if tokio::time::timeout(DEADLINE, gone).await.is_err() {
            return opened;
        }
        let link = self.link(true).await?;
        let mut answer = self.open_tab(&link, url, wait_for, &mut is_broken).await?;
        answer.text += "\nChrome could start no more pages, so it was launched again. \
                        Its other tabs have closed.";
        Ok(answer)
    }

    /// Sets `is_broken` if the tab crashed while it was blank, as all do once Chrome has lost the
    /// process that it makes pages from.
    async fn open_tab(
        &self,
        link: &Arc<Link>,
        url: &str,
        wait_for: Option<&str>,
        is_broken: &mut bool,
    ) -> Result<Answer> {
        // Blank at first, so that capture is on before anything loads.
        let blank = json!({"url": "about:blank"});
        let made = link.call("", "Target.createTarget", blank).await?;
        let page = self
            .attached(link.clone(), text(&made, "/targetId").into())
            .await?;
        // On a busy machine a new tab confirms late, and what it loaded before would be missed.
        let loading = async {
            page.call(CONFIRM, json!({})).await?;
            page.load(Some(url), wait_for).await
        };
        let mut answer = loading.await.inspect_err(|error| {
            let is_stillborn = |tab: &mut Tab| tab.has_crashed && !tab.url.contains("://");
            *is_broken = page.tab(is_stillborn).unwrap_or(false);
            // A page that loaded without what was waited for stays, to be looked at.
            if wait_for.is_none() || !matches!(error, Error::Timeout(_)) {
                link.tell("", "Target.closeTarget", made);
            }
        })?;
        let description = page.tab(|tab| tab.describe())?;
        if !answer.text.contains(&description) {
            answer.text = format!("{description}\n{}", answer.text);
        }
        answer.data = page.tab(|tab| tab.data())?;
        Ok(answer)
    }
}
