//! Takes a tab to an address.

use serde_json::json;

use super::settling::TIME_TO_LOAD;
use super::{LONG_DEADLINE, Page, selector};
use crate::answer::{Answer, Error, Result};
use crate::tabs::{State, origin};
use crate::util::{shorten, text};

impl Page {
    /// Goes to `url`, or reloads, and says what came of it. With `wait_for`, it is that element and
    /// not the end of the load that is awaited.
    pub async fn load(&self, url: Option<&str>, wait_for: Option<&str>) -> Result<Answer> {
        wait_for.map(selector::parse).transpose()?;
        let before = self.before(None)?;
        let loaded = match url {
            Some(url) => self.navigate(&self.full_address(url)?).await,
            None => self.call("Page.reload", json!({})).await.map(drop),
        };
        let shown = match (loaded, wait_for) {
            (Ok(()), Some(selector)) => self.wait_for(selector, TIME_TO_LOAD).await.map(Some),
            (loaded, _) => loaded.map(|()| None),
        };
        match shown {
            Ok(Some(element)) => {
                // A field's value may be a credential.
                if element.contains(" = ") {
                    self.look_at_main_frame().await;
                }
                self.report_now(format!("Found {element}."), before).await
            }
            Ok(None) | Err(Error::Dialog(_)) => self.report(String::new(), before).await,
            Err(Error::Timeout(problem)) if wait_for.is_some() => {
                let place = self.tab(|tab| tab.describe())?;
                Err(Error::Timeout(format!("{problem} The tab is {place}")))
            }
            Err(error) => Err(error),
        }
    }

    /// Chrome holds back all calls to a page while the tab waits for its next one. So this gives
    /// `None` as soon as the tab does.
    pub(super) async fn unless_leaving<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let leaves = |state: &mut State| state.tab(&self.id)?.loading.destination().map(drop);
        tokio::select! {
            biased;
            () = self.shared.until(leaves) => None,
            result = work => Some(result),
        }
    }

    /// Says so if the tab waits for a server.
    pub(super) fn holdup(&self) -> Option<String> {
        let url = self.tab(|tab| Some(shorten(tab.loading.destination()?, 200)));
        Some(format!(
            "The tab is still waiting for {}, whose server has not answered. browser_navigate \
             goes elsewhere.",
            url.ok()??
        ))
    }

    fn full_address(&self, url: &str) -> Result<String> {
        let is_scheme = |word: &str| {
            !word.is_empty()
                && word
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "+-".contains(c))
        };
        let has_scheme = url
            .split_once("://")
            .is_some_and(|(start, _)| is_scheme(start))
            || ["about:", "blob:", "data:", "javascript:", "view-source:"]
                .iter()
                .any(|scheme| url.starts_with(scheme));
        Ok(match url {
            _ if has_scheme => url.into(),
            _ if url.starts_with('/') => self.tab(|tab| origin(&tab.url) + url)?,
            _ if url.starts_with("localhost") || url.starts_with("127.") => format!("http://{url}"),
            _ => format!("https://{url}"),
        })
    }

    async fn navigate(&self, url: &str) -> Result<()> {
        let (deadline, params) = (LONG_DEADLINE / 2, json!({"url": url}));
        let result = match self
            .call_in(&self.session, deadline, "Page.navigate", params)
            .await
        {
            Err(Error::Timeout(_)) => {
                // The page that the tab still shows is of no use until then.
                self.link.tell(&self.session, "Page.stopLoading", json!({}));
                return Err(Error::Failed(format!(
                    "{url} did not load: there was no answer in {deadline:?}."
                )));
            }
            result => result?,
        };
        match text(&result, "/errorText") {
            // The server did answer, with an error and no body. The reply gives its status.
            "" | "net::ERR_HTTP_RESPONSE_CODE_FAILURE" => Ok(()),
            // These leave the tab where it was, but have not failed. The reply says what came of
            // them.
            _ if result["isDownload"] == true => Ok(()),
            _ if self
                .shared
                .lock()
                .capture
                .has_no_content(text(&result, "/loaderId")) =>
            {
                Ok(())
            }
            error => Err(Error::Failed(format!("{url} did not load: {error}"))),
        }
    }
}
