//! Opens a tab, and launches Chrome again if it can open none.

use std::sync::Arc;

use serde_json::json;

use super::Visit;
use super::finding::CONFIRM;
use crate::answer::{Answer, Error, Result};
use crate::cdp::{DEADLINE, Link};
use crate::tabs::State;
use crate::util::{shorten, text};

const BLANK: &str = "about:blank";

impl Visit {
    pub(super) async fn open(&self, url: &str, wait_for: Option<&str>) -> Result<Answer> {
        let link = self.link(true).await?;
        let mut opened = self.open_tab(&link, url, wait_for).await;
        // Only a Chrome that we launched is ours to close.
        if matches!(opened, Err(Error::Crashed)) && link.port == 0 && self.is_broken(&link).await {
            opened = self.open_in_new_chrome(&link, url, wait_for).await;
        }
        opened.map_err(|error| match error {
            Error::Crashed => Error::Failed(format!(
                "The new tab crashed as it loaded {}, and was closed.",
                shorten(url, 200)
            )),
            error => error,
        })
    }

    /// A page can crash its own tab. A blank tab crashes only once Chrome has lost the process
    /// that it makes pages from.
    async fn is_broken(&self, link: &Arc<Link>) -> bool {
        match self.open_tab(link, BLANK, None).await {
            Ok(blank) => {
                let closing = async {
                    self.page(text(&blank.data, "/target_id"))
                        .await?
                        .close()
                        .await
                };
                if let Err(error) = closing.await {
                    tracing::debug!(%error, "cannot close a blank tab");
                }
                false
            }
            Err(error) => matches!(error, Error::Crashed),
        }
    }

    async fn open_in_new_chrome(
        &self,
        old: &Link,
        url: &str,
        wait_for: Option<&str>,
    ) -> Result<Answer> {
        old.close_chrome().await;
        let has_gone = |state: &mut State| state.link.is_none().then_some(());
        let gone = tokio::time::timeout(DEADLINE, self.shared.until(has_gone)).await;
        gone.map_err(|_| {
            Error::NoChrome("Chrome can start no more pages, and does not exit.".into())
        })?;
        let link = self.link(true).await?;
        let mut answer = self.open_tab(&link, url, wait_for).await?;
        answer.text += "\nChrome could start no more pages, so it was launched again. \
                        Its other tabs have closed.";
        Ok(answer)
    }

    async fn open_tab(
        &self,
        link: &Arc<Link>,
        url: &str,
        wait_for: Option<&str>,
    ) -> Result<Answer> {
        // Blank at first, so that capture is on before anything loads.
        let made = link
            .call("", "Target.createTarget", json!({"url": BLANK}))
            .await?;
        let page = self
            .attached(link.clone(), text(&made, "/targetId").into())
            .await?;
        // On a busy machine a new tab confirms late, and what it loaded before would be missed.
        let loading = async {
            page.call(CONFIRM, json!({})).await?;
            page.load(Some(url), wait_for).await
        };
        let mut answer = loading.await.map_err(|error| {
            // A page that loaded without what was waited for stays, to be looked at.
            if wait_for.is_none() || !matches!(error, Error::Timeout(_)) {
                link.tell("", "Target.closeTarget", made);
            }
            match page.tab(|tab| tab.has_crashed) {
                Ok(true) => Error::Crashed,
                _ => error,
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
