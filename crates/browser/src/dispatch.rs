//! Carries out one operation: connects, finds the tab, and hands over.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::api::Operation;
use crate::cdp::{DEADLINE, Link};
use crate::page::{LONG_DEADLINE, Page};
use crate::tabs::{self, Tab};
use crate::traffic::{Filter, table};
use crate::{Answer, Error, Result, Settings, Shared, chrome, shorten, text};

/// A tab answers in order, so an answer to this shows that its capture is on.
const CONFIRM: &str = "Runtime.getIsolateId";
/// A tab that has not confirmed its capture by now is attached all the same, so that it holds up no other.
const TIME_TO_CONFIRM: Duration = Duration::from_secs(1);

pub struct Visit {
    pub shared: Arc<Shared>,
    pub settings: Settings,
    pub for_code: bool,
}

fn said(text: impl Into<String>, data: Value) -> Answer {
    Answer {
        text: text.into(),
        data,
        png: None,
    }
}

fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

impl Visit {
    pub async fn run(self, operation: Operation) -> Result<Answer> {
        let reveals = self.for_code
            || matches!(
                operation,
                Operation::Request { reveal: true, .. } | Operation::Body { reveal: true, .. }
            );
        let result = self.carry_out(operation).await;
        let mask = |text| {
            if reveals {
                text
            } else {
                self.shared.state.lock().capture.secrets.mask(text)
            }
        };
        match result {
            Ok(answer) => Ok(Answer {
                text: mask(answer.text),
                ..answer
            }),
            Err(Error::Failed(message)) => Err(Error::Failed(mask(message))),
            Err(error) => Err(error),
        }
    }

    async fn link(&self, may_launch: bool) -> Result<Arc<Link>> {
        let _only_one = self.shared.connecting.lock().await;
        if let Some(link) = self.shared.state.lock().link.clone() {
            return Ok(link);
        }
        let shared = self.shared.clone();
        let link = Link::start(
            chrome::reach(&self.settings, may_launch).await?,
            move |link, event| {
                shared.state.lock().hear(&shared, link, event);
                shared.changed.notify_waiters();
            },
        );
        self.shared.state.lock().link = Some(link.clone());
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
        let state = &mut *self.shared.state.lock();
        state
            .tabs
            .iter_mut()
            .for_each(|tab| tab.is_wanted &= state.targets.contains_key(&tab.id));
        Ok(link)
    }

    async fn attached(&self, link: Arc<Link>, id: String) -> Result<Page> {
        let is_new = {
            let mut state = self.shared.state.lock();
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
            let _ = link
                .call_within(TIME_TO_CONFIRM, &session, CONFIRM, json!({}))
                .await;
        }
        Ok(Page {
            shared: self.shared.clone(),
            link,
            id,
            session,
        })
    }

    /// Naming a tab is asking for it, so it is attached if it is not yet.
    async fn page(&self, target: &str) -> Result<Page> {
        let link = self.link(false).await?;
        let id = {
            let state = self.shared.state.lock();
            state.one_of(target, state.pages_named(target))?
        };
        self.attached(link, id).await
    }

    /// The name under which a tab's traffic is stored. That outlasts the tab, and Chrome.
    async fn stored(&self, target: &str) -> Result<String> {
        let past = {
            let state = self.shared.state.lock();
            let is_past = state.pages_named(target).is_empty();
            state
                .tabs
                .iter()
                .rfind(|tab| tab.is_named(target) && (is_past || tab.name == target))
                .map(|tab| tab.name.clone())
        };
        match past {
            Some(name) => Ok(name),
            None => self.page(target).await?.tab(|tab| tab.name.clone()),
        }
    }

    /// Chrome does not announce a change of title. This also waits for tabs that are being attached.
    async fn refresh_titles(&self) {
        let Some(link) = self.shared.state.lock().link.clone() else {
            return;
        };
        let found = link
            .call("", "Target.getTargets", json!({}))
            .await
            .unwrap_or_default();
        for info in found["targetInfos"].as_array().into_iter().flatten() {
            self.shared
                .state
                .lock()
                .tab(text(info, "/targetId"))
                .into_iter()
                .for_each(|tab| tab.title = text(info, "/title").into());
        }
    }

    async fn list_tabs(&self, is_listed: impl Fn(&Tab) -> bool, none: &str) -> Answer {
        self.refresh_titles().await;
        let state = self.shared.state.lock();
        let tabs: Vec<&Tab> = state
            .tabs
            .iter()
            .filter(|tab| tab.session.is_some() && is_listed(tab))
            .collect();
        let lines: Vec<String> = tabs.iter().map(|tab| tab.describe()).collect();
        said(
            if tabs.is_empty() {
                none.into()
            } else {
                lines.join("\n")
            },
            tabs.iter().map(|tab| tab.data()).collect(),
        )
    }

    async fn attach(&self, pattern: String) -> Result<Answer> {
        let link = self.link(false).await?;
        let ids: Vec<String> = {
            let mut state = self.shared.state.lock();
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
        Ok(self
            .list_tabs(
                |tab| ids.contains(&tab.id),
                "No open tab matches yet; any that comes to will be attached. browser_pages lists the open ones.",
            )
            .await)
    }

    fn detach(&self, pattern: Option<String>) -> Answer {
        let mut state = self.shared.state.lock();
        state.patterns.retain(|other| {
            pattern
                .as_ref()
                .is_some_and(|pattern| pattern != other && !tabs::matches(pattern, other))
        });
        let named = state.tabs.iter().filter(|tab| {
            tab.is_wanted && pattern.as_ref().is_none_or(|pattern| tab.is_named(pattern))
        });
        let ids: Vec<String> = named.map(|tab| tab.id.clone()).collect();
        ids.iter().for_each(|id| state.release(id));
        said(format!("Detached {} tab(s).", ids.len()), ids.len().into())
    }

    async fn pages(&self) -> Result<Answer> {
        let link = self.link(false).await?;
        let found = link.call("", "Target.getTargets", json!({})).await?;
        let describe = |info: &Value| json!({"target_id": tabs::name(link.port, text(info, "/targetId")), "type": info["type"], "url": info["url"], "title": info["title"]});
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
        Ok(said(all.iter().map(line).collect::<String>(), all.into()))
    }

    async fn get(&self, glob: &str, patience: Duration) -> Result<Page> {
        let link = self.link(false).await?;
        let appeared = tokio::time::timeout(
            patience,
            self.shared
                .until(|state| state.pages_named(glob).into_iter().next()),
        )
        .await;
        let none = || {
            Error::Timeout(format!(
                "No open tab matches {glob:?}. browser.pages() lists them, and browser.open(url) opens one."
            ))
        };
        self.attached(link, appeared.map_err(|_| none())?).await
    }

    async fn load(&self, page: &Page, url: Option<&str>) -> Result<Answer> {
        let before = page.before(None)?;
        let loading = async {
            match url {
                Some(url) => page.navigate(url).await,
                None => page.call("Page.reload", json!({})).await.map(drop),
            }
        };
        match loading.await {
            Ok(()) | Err(Error::Dialog(_)) => page.report(String::new(), before).await,
            Err(error) => Err(error),
        }
    }

    async fn carry_out(&self, operation: Operation) -> Result<Answer> {
        use Operation::*;
        let info = |page: Page| page.tab(|tab| said(tab.describe(), tab.data()));
        match operation {
            Attach { pattern } => self.attach(pattern).await,
            Detach { pattern } => Ok(self.detach(pattern)),
            Tabs {} => {
                // Tabs that a dropped connection took come back.
                if self
                    .shared
                    .state
                    .lock()
                    .tabs
                    .iter()
                    .any(|tab| tab.is_wanted && tab.session.is_none())
                {
                    let _ = self.link(false).await;
                }
                Ok(self
                    .list_tabs(
                        |_| true,
                        "No tab is attached. Use browser_attach or browser_open.",
                    )
                    .await)
            }
            Pages {} => self.pages().await,
            Get { glob, timeout } => info(self.get(&glob, seconds(timeout.unwrap_or(0.0))).await?),
            Info { target } => {
                self.refresh_titles().await;
                let state = self.shared.state.lock();
                state
                    .tabs
                    .iter()
                    .rfind(|tab| tab.name == target)
                    .map(|tab| said("", tab.data()))
                    .ok_or(Error::TabGone("closed"))
            }
            Open { url } => {
                let link = self.link(true).await?;
                // Blank at first, so that capture is on before anything loads.
                let made = link
                    .call("", "Target.createTarget", json!({"url": "about:blank"}))
                    .await?;
                let page = self.attached(link, text(&made, "/targetId").into()).await?;
                // On a busy machine a new tab confirms late, and what it loaded before that would be missed.
                let loading = async {
                    page.call(CONFIRM, json!({})).await?;
                    self.load(&page, Some(&url)).await
                };
                let loaded = loading
                    .await
                    .inspect_err(|_| _ = page.link.tell("", "Target.closeTarget", made))?;
                let tab = info(page)?;
                Ok(if loaded.text.contains(&tab.text) {
                    Answer {
                        data: tab.data,
                        ..loaded
                    }
                } else {
                    Answer {
                        text: format!("{}\n{}", tab.text, loaded.text),
                        ..tab
                    }
                })
            }
            Close { target } => {
                let page = self.page(&target).await?;
                page.link
                    .call("", "Target.closeTarget", json!({"targetId": page.id}))
                    .await?;
                let _ = tokio::time::timeout(
                    DEADLINE,
                    self.shared
                        .until(|state| (!state.targets.contains_key(&page.id)).then_some(())),
                )
                .await;
                Ok(Answer::default())
            }
            Navigate { target, url } => {
                let page = self.page(&target).await?;
                page.tab(|tab| tab.dialog.clone())?
                    .map_or(Ok(()), |dialog| Err(Error::Dialog(dialog)))?;
                self.load(&page, Some(&url)).await
            }
            Reload { target } => self.load(&self.page(&target).await?, None).await,
            Js { target, code } => self.page(&target).await?.evaluate(&code).await,
            Fetch {
                target,
                url,
                method,
                body,
                headers,
                body_base64,
            } => {
                self.page(&target)
                    .await?
                    .fetch([
                        json!(url),
                        json!(method),
                        json!(body),
                        json!(headers),
                        json!(body_base64),
                    ])
                    .await
            }
            Screenshot { target, full_page } => {
                self.page(&target).await?.screenshot(full_page).await
            }
            Tree { target } => {
                let text = self.page(&target).await?.outline().await?.join("\n");
                Ok(said(
                    if text.is_empty() {
                        "(the page shows no text)"
                    } else {
                        &text
                    },
                    if self.for_code {
                        text.as_str().into()
                    } else {
                        Value::Null
                    },
                ))
            }
            Cookies { target } => Ok(said(
                "",
                self.page(&target)
                    .await?
                    .call("Network.getCookies", json!({}))
                    .await?["cookies"]
                    .take(),
            )),
            Cdp {
                target,
                method,
                params,
            } => {
                let page = self.page(&target).await?;
                let result = page
                    .link
                    .call_within(
                        LONG_DEADLINE,
                        &page.session,
                        &method,
                        json!(params.unwrap_or_default()),
                    )
                    .await?;
                Ok(said(result.to_string(), result))
            }
            Dialog {
                target,
                accept,
                text,
            } => {
                let page = self.page(&target).await?;
                let dialog = page
                    .tab(|tab| tab.dialog.take())?
                    .ok_or_else(|| Error::Failed("No dialog is open.".into()))?;
                let before = page.before(page.tab(|tab| tab.outline.take())?)?;
                page.link
                    .call(
                        &page.session,
                        "Page.handleJavaScriptDialog",
                        json!({"accept": accept, "promptText": text.unwrap_or_default()}),
                    )
                    .await?;
                page.report(
                    format!(
                        "{} {dialog}.",
                        if accept { "Accepted" } else { "Dismissed" }
                    ),
                    before,
                )
                .await
            }
            WaitFor {
                target,
                selector,
                timeout,
            } => Ok(said(
                "",
                self.page(&target)
                    .await?
                    .wait_for(&selector, seconds(timeout))
                    .await?
                    .into(),
            )),
            Click { target, selector } => {
                let page = self.page(&target).await?;
                page.act(async {
                    Ok(format!(
                        "Clicked {}.",
                        page.point_at(&selector, true).await?
                    ))
                })
                .await
            }
            Hover { target, selector } => {
                let page = self.page(&target).await?;
                page.act(async {
                    Ok(format!(
                        "Hovering over {}.",
                        page.point_at(&selector, false).await?
                    ))
                })
                .await
            }
            Type {
                target,
                selector,
                text,
                press_enter,
            } => {
                let page = self.page(&target).await?;
                let typing = async {
                    let field = page.type_into(&selector, &text).await?;
                    if press_enter {
                        page.press("Enter").await?;
                    }
                    Ok(format!(
                        "Typed into {field}{}.",
                        if press_enter {
                            ", and pressed Enter"
                        } else {
                            ""
                        }
                    ))
                };
                page.act(typing).await
            }
            Key { target, key } => {
                let page = self.page(&target).await?;
                page.act(async { page.press(&key).await.map(|()| format!("Pressed {key}.")) })
                    .await
            }
            Select {
                target,
                selector,
                options,
            } => {
                let page = self.page(&target).await?;
                page.act(async {
                    Ok(format!(
                        "Selected in {}.",
                        page.select(&selector, options).await?
                    ))
                })
                .await
            }
            SetFiles {
                target,
                selector,
                paths,
            } => {
                let page = self.page(&target).await?;
                page.act(async {
                    Ok(format!(
                        "Set the files of {}.",
                        page.set_files(&selector, paths).await?
                    ))
                })
                .await
            }
            Network {
                target,
                sql: Some(query),
                url: None,
                method: None,
                status: None,
                r#type: None,
                ..
            } => {
                let name = self.stored(&target).await?;
                self.shared
                    .state
                    .lock()
                    .store
                    .ask(&query, Some(&name))
                    .map(table)
            }
            Network { sql: Some(_), .. } => Err(Error::Failed(
                "`sql` replaces the other filters. Put them in its WHERE.".into(),
            )),
            Network {
                target,
                url,
                method,
                status,
                r#type,
                include_assets,
                since,
                header,
                limit,
                ..
            } => self.network(
                &self.stored(&target).await?,
                Filter {
                    url,
                    method,
                    status,
                    kind: r#type,
                    since,
                    include_assets,
                    header,
                    limit,
                },
            ),
            Sql { query } => self.shared.state.lock().store.ask(&query, None).map(table),
            Request { request_id, .. } => self.request(&request_id),
            Body { request_id, .. } => self.body(&request_id).await,
            Console {
                target,
                level,
                source,
            } => self.console(&self.stored(&target).await?, level, source),
            Har { target } => self.har(&self.stored(&target).await?).await,
            Clear { target } => {
                let name = match target {
                    Some(target) => Some(self.stored(&target).await?),
                    None => None,
                };
                self.shared
                    .state
                    .lock()
                    .store
                    .clear(name.as_deref())
                    .map(|()| said("Cleared.", Value::Null))
            }
        }
    }
}
