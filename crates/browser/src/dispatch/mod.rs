//! Carries out one operation: connects, finds the tab, and hands over.

mod actions;
mod finding;
mod listing;
mod masking;
mod opening;
mod pins;
mod traffic;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::answer::{Answer, Error, Result};
use crate::api::Operation;
use crate::cdp::chrome::Settings;
use crate::tabs::Shared;

/// One caller's use of the browser, for one operation.
pub struct Visit {
    shared: Arc<Shared>,
    settings: Settings,
    for_code: bool,
}

fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

/// Many commands answer with nothing, or with numbers, which can show no credential of a page.
fn has_text(result: &Value) -> bool {
    match result {
        Value::String(_) => true,
        Value::Array(items) => items.iter().any(has_text),
        Value::Object(fields) => fields.values().any(has_text),
        _ => false,
    }
}

impl Visit {
    pub fn new(shared: Arc<Shared>, settings: Settings, for_code: bool) -> Self {
        Self {
            shared,
            settings,
            for_code,
        }
    }

    /// Operations on tabs as a whole. Each group of operations passes the rest on to the next.
    async fn carry_out(&self, operation: Operation) -> Result<Answer> {
        use Operation::*;
        match operation {
            Attach { pattern } => self.attach(pattern).await,
            Detach { pattern } => Ok(self.detach(pattern)),
            Tabs {} => Ok(self.tabs().await),
            Pages {} => self.pages().await,
            Get {
                glob,
                timeout,
                fresh,
            } => {
                let page = self
                    .get(&glob, seconds(timeout.unwrap_or(0.0)), fresh)
                    .await?;
                page.tab(|tab| Answer::new(tab.describe(), tab.data()))
            }
            Pin {
                target,
                reason,
                guard_unload,
            } => self.pin(&target, &reason, guard_unload).await,
            Unpin { target } => pins::unpin(&self.whole_page(&target).await?).await,
            Info { target } => self.info(&target).await,
            Open { url, wait_for } => self.open(&url, wait_for.as_deref()).await,
            Close { target } => {
                self.page(&target).await?.close().await?;
                Ok(Answer::default())
            }
            Navigate {
                target,
                url,
                wait_for,
            } => {
                let page = self.page(&target).await?;
                if let Some(dialog) = page.tab(|tab| tab.dialog.clone())? {
                    return Err(Error::Dialog(dialog));
                }
                pins::expect_unload(&page).await?;
                page.load(Some(&url), wait_for.as_deref()).await
            }
            Reload { target } => {
                let page = self.page(&target).await?;
                pins::expect_unload(&page).await?;
                page.load(None, None).await
            }
            other => self.read_page(other).await,
        }
    }

    async fn read_page(&self, operation: Operation) -> Result<Answer> {
        use Operation::*;
        match operation {
            Fetch {
                target,
                url,
                method,
                body,
                headers,
                body_base64,
            } => {
                let arguments = [
                    json!(url),
                    json!(method),
                    json!(body),
                    json!(headers),
                    json!(body_base64),
                ];
                self.page(&target).await?.fetch(arguments).await
            }
            Screenshot { target, full_page } => {
                self.page(&target).await?.screenshot(full_page).await
            }
            Tree {
                target,
                selector,
                grep,
            } => {
                let page = self.page(&target).await?;
                let text = page.tree(selector.as_deref(), grep.as_deref()).await?;
                let data = if self.for_code {
                    text.as_str().into()
                } else {
                    Value::Null
                };
                Ok(Answer::new(text, data))
            }
            Cookies { target } => {
                let page = self.page(&target).await?;
                let mut found = page.call("Network.getCookies", json!({})).await?;
                Ok(Answer::new("", found["cookies"].take()))
            }
            Cdp {
                target,
                method,
                params,
            } => {
                let params = json!(params.unwrap_or_default());
                let page = self.page(&target).await?;
                let result = page.command(&method, params.clone()).await?;
                if has_text(&result) {
                    page.learn_variables_of_command(&params, &result).await;
                    page.look_after_command().await;
                }
                Ok(Answer::new(result.to_string(), result))
            }
            WaitFor {
                target,
                selector,
                timeout,
            } => {
                let page = self.page(&target).await?;
                let found = page.wait_for(&selector, seconds(timeout)).await?;
                Ok(Answer::new("", found.into()))
            }
            other => self.act_on_page(other).await,
        }
    }
}
