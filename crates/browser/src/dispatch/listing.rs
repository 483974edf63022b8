//! Lists Chrome's pages, and the tabs that are attached.

use serde_json::{Value, json};

use super::Visit;
use crate::answer::{Answer, Error, Result};
use crate::tabs::{self, Tab};
use crate::util::{shorten, text};

impl Visit {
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

    pub(super) async fn list_tabs(&self, is_listed: impl Fn(&Tab) -> bool, none: &str) -> Answer {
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
}
