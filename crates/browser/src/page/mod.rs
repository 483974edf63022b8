//! One attached tab: calls to it, and its dialogs.

mod changes;
mod diff;
mod dragging;
mod elements;
mod evaluate;
mod fetch;
mod files;
mod frames;
mod keys;
mod navigation;
mod outline;
mod pointer;
mod screenshot;
mod scrolling;
mod secrets;
mod selector;
mod settling;
mod survey;
pub mod tree;
mod typing;
mod values;
mod variables;
mod world;

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::answer::{Answer, Error, Result};
use crate::cdp::{DEADLINE, Link};
use crate::tabs::{Shared, State, Tab};

/// For what the page or its server may rightly be slow at.
pub const LONG_DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Page {
    shared: Arc<Shared>,
    link: Arc<Link>,
    id: String,
    session: String,
    /// When Chrome last answered a call that was made through this value, and not a clone.
    last_answered: Cell<Option<Instant>>,
}

impl Page {
    pub fn new(shared: Arc<Shared>, link: Arc<Link>, id: String, session: String) -> Self {
        Self {
            shared,
            link,
            id,
            session,
            last_answered: Cell::default(),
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
        if method.starts_with("Debugger.") {
            self.tab(|tab| tab.hand_over_debugger(&self.link))?;
        }
        let calling = self
            .link
            .call_within(LONG_DEADLINE, &self.session, method, params);
        Ok(calling.await?.result)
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
            } if !["Page.navigate", "Page.reload"].contains(&method) => Some(Error::Crashed),
            _ => None,
        });
        let result = tokio::select! {
            biased;
            error = obstacle => Err(error),
            result = self.link.call_within(deadline, session, method, params) => result,
        };
        let response = result.map_err(|error| match error {
            Error::Timeout(message) => Error::Timeout(self.holdup().unwrap_or(message)),
            error => error,
        })?;
        self.last_answered.set(Some(response.came));
        Ok(response.result)
    }

    /// A tab in the background neither draws nor takes input.
    pub async fn show(&self) -> Result<()> {
        if self.script(&self.main_frame(), "isHidden", &[]).await? == true {
            self.call("Page.bringToFront", json!({})).await?;
        }
        Ok(())
    }
}
