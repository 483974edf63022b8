//! One attached tab: calls to it, its dialogs and its pictures.

mod changes;
mod diff;
mod elements;
mod evaluate;
mod fetch;
mod files;
mod frames;
mod keys;
mod navigation;
mod outline;
mod pointer;
mod selector;
pub mod tree;
mod typing;
mod values;

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::answer::{Answer, Error, Result};
use crate::cdp::{DEADLINE, Link};
use crate::tabs::{Shared, State, Tab};

/// For what the page or its server may rightly be slow at.
pub const LONG_DEADLINE: Duration = Duration::from_secs(60);
const MAX_IMAGE_SIDE: f64 = 1600.0;

#[derive(Clone)]
pub struct Page {
    shared: Arc<Shared>,
    link: Arc<Link>,
    id: String,
    session: String,
}

impl Page {
    pub fn new(shared: Arc<Shared>, link: Arc<Link>, id: String, session: String) -> Self {
        Self {
            shared,
            link,
            id,
            session,
        }
    }

    /// Returns once the tab has gone, or its page has put that off for too long.
    pub async fn close(&self) -> Result<()> {
        let params = json!({"targetId": self.id});
        self.link.call("", "Target.closeTarget", params).await?;
        let is_gone = |state: &mut State| (!state.targets.contains_key(&self.id)).then_some(());
        let gone = self.shared.until(is_gone);
        if tokio::time::timeout(DEADLINE, gone).await.is_err() {
            tracing::debug!(tab = self.id, "a tab is slow to close");
        }
        Ok(())
    }

    /// Any command of the protocol. It is sent even while a dialog is open.
    pub async fn command(&self, method: &str, params: Value) -> Result<Value> {
        self.link
            .call_within(LONG_DEADLINE, &self.session, method, params)
            .await
    }

    pub async fn answer_dialog(&self, accept: bool, text: &str) -> Result<Answer> {
        let dialog = self.tab(|tab| tab.dialog.take())?;
        let dialog = dialog.ok_or_else(|| Error::Failed("No dialog is open.".into()))?;
        let before = self.before(self.tab(|tab| tab.outline.take())?.map(Into::into))?;
        let params = json!({"accept": accept, "promptText": text});
        self.link
            .call(&self.session, "Page.handleJavaScriptDialog", params)
            .await?;
        let done = if accept { "Accepted" } else { "Dismissed" };
        self.report(format!("{done} {dialog}."), before).await
    }

    pub fn tab<T>(&self, read: impl FnOnce(&mut Tab) -> T) -> Result<T> {
        self.shared
            .lock()
            .tab(&self.id)
            .map(read)
            .ok_or(Error::TabGone("closed"))
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.call_in(&self.session, DEADLINE, method, params).await
    }

    /// A dialog stops the page, so one that opens ends the wait.
    pub async fn call_in(
        &self,
        session: &str,
        deadline: Duration,
        method: &str,
        params: Value,
    ) -> Result<Value> {
        let obstacle = self.shared.until(|state| match state.tab(&self.id)? {
            Tab {
                dialog: Some(dialog),
                ..
            } => Some(Error::Dialog(dialog.clone())),
            Tab {
                has_crashed: true, ..
            } if !["Page.navigate", "Page.reload"].contains(&method) => {
                Some(Error::TabGone("crashed; browser_navigate loads it again"))
            }
            _ => None,
        });
        let result = tokio::select! {
            biased;
            error = obstacle => Err(error),
            result = self.link.call_within(deadline, session, method, params) => result,
        };
        match result {
            Err(Error::Timeout(message)) => Err(Error::Timeout(self.holdup().unwrap_or(message))),
            result => result,
        }
    }

    /// A tab in the background neither draws nor takes input.
    pub async fn show(&self) -> Result<()> {
        if self.script(&self.main_frame(), "isHidden", &[]).await? == true {
            self.call("Page.bringToFront", json!({})).await?;
        }
        Ok(())
    }

    pub async fn screenshot(&self, full_page: bool) -> Result<Answer> {
        self.show().await?;
        let mut params = json!({"optimizeForSpeed": true});
        let mut text = String::new();
        if full_page {
            let size =
                self.call("Page.getLayoutMetrics", json!({})).await?["cssContentSize"].take();
            let [width, height] =
                ["width", "height"].map(|side| size[side].as_f64().unwrap_or(1.0));
            let scale = (MAX_IMAGE_SIDE / width.max(height)).min(1.0);
            params["clip"] =
                json!({"x": 0, "y": 0, "width": width, "height": height, "scale": scale});
            params["captureBeyondViewport"] = true.into();
            if scale < 0.5 {
                text = format!(
                    "The page is {width}x{height} px, so this is at {:.0}%. For detail, scroll and \
                     take the window alone.",
                    scale * 100.0
                );
            }
        } else {
            let ratio = self.script(&self.main_frame(), "pixelRatio", &[]).await?;
            if ratio.as_f64() != Some(1.0) {
                text = format!("For at=X,Y, divide this picture's coordinates by {ratio}.");
            }
        }
        let picture = self
            .call_in(
                &self.session,
                LONG_DEADLINE / 2,
                "Page.captureScreenshot",
                params,
            )
            .await?;
        Ok(Answer {
            text,
            data: Value::Null,
            png: STANDARD.decode(crate::util::text(&picture, "/data")).ok(),
        })
    }
}
