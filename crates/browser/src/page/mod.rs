//! One attached tab: calls to it, JavaScript, navigation and pictures.

mod actions;
mod changes;
mod diff;
mod frames;
mod keys;
mod selector;

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::answer::{Answer, Error, Result};
use crate::capture::charset;
use crate::cdp::objects::outcome;
use crate::cdp::{DEADLINE, Link};
use crate::tabs::{Shared, State, Tab, origin};
use crate::util::text;

/// For what the page or its server may rightly be slow at.
pub const LONG_DEADLINE: Duration = Duration::from_secs(60);
const MAX_IMAGE_SIDE: f64 = 1600.0;
const PAGE_WAS_LEFT: [&str; 3] = [
    "Cannot find context",
    "navigated or closed",
    "context was destroyed",
];
/// Awaits a promise, and gives what JSON has no form for one that says something.
const AS_JSON: &str = "async function () {
    const value = await this;
    return JSON.stringify(value, (key, item) =>
        typeof item === 'bigint' || typeof item === 'function'
            || item instanceof Error || item instanceof RegExp ? String(item)
        : item instanceof Node ? (item.outerHTML ?? item.textContent)
        : item instanceof Map ? Object.fromEntries(item)
        : item instanceof Set || item instanceof NodeList || item instanceof HTMLCollection
            ? [...item] : item);
}";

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
        let before = self.before(self.tab(|tab| tab.outline.take())?)?;
        let params = json!({"accept": accept, "promptText": text});
        self.link
            .call(&self.session, "Page.handleJavaScriptDialog", params)
            .await?;
        let done = if accept { "Accepted" } else { "Dismissed" };
        self.report(format!("{done} {dialog}."), before).await
    }

    /// Goes to `url`, or reloads, and says what came of it.
    pub async fn load(&self, url: Option<&str>) -> Result<Answer> {
        let before = self.before(None)?;
        let loaded = match url {
            Some(url) => self.navigate(url).await,
            None => self.call("Page.reload", json!({})).await.map(drop),
        };
        match loaded {
            Ok(()) | Err(Error::Dialog(_)) => self.report(String::new(), before).await,
            Err(error) => Err(error),
        }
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
        tokio::select! {
            biased;
            error = obstacle => Err(error),
            result = self.link.call_within(deadline, session, method, params) => result,
        }
    }

    pub async fn evaluate(&self, code: &str) -> Result<Answer> {
        let was_left = |message: &str| PAGE_WAS_LEFT.iter().any(|sign| message.contains(sign));
        match self.value_of(code).await {
            Err(Error::Refused { message, .. }) if was_left(&message) => Err(Error::Failed(
                "The page navigated while the code ran, so it has no value. Look at the page \
                 before running it again."
                    .into(),
            )),
            result => result,
        }
    }

    async fn value_of(&self, code: &str) -> Result<Answer> {
        let run = async |code: &str| {
            let params = json!({
                "expression": code,
                "replMode": true,
                "awaitPromise": true,
                "userGesture": true,
                "timeout": LONG_DEADLINE.as_millis() as u64,
            });
            outcome(
                self.call_in(&self.session, LONG_DEADLINE, "Runtime.evaluate", params)
                    .await?,
            )
        };
        let mut result = match run(code).await {
            Err(Error::Failed(error)) if error.starts_with("SyntaxError: Illegal return") => {
                run(&format!("(async () => {{{code}\n}})()")).await?
            }
            result => result?,
        };
        let data = match result.get("objectId") {
            Some(id) => {
                let params = json!({
                    "functionDeclaration": AS_JSON,
                    "objectId": id,
                    "awaitPromise": true,
                    "returnByValue": true,
                });
                let serialized = self
                    .call_in(
                        &self.session,
                        LONG_DEADLINE,
                        "Runtime.callFunctionOn",
                        params,
                    )
                    .await;
                self.link.tell(
                    &self.session,
                    "Runtime.releaseObject",
                    json!({"objectId": id}),
                );
                crate::cdp::parse(text(&outcome(serialized?)?, "/value").as_bytes())
            }
            None if result.get("unserializableValue").is_some() => {
                result["unserializableValue"].take()
            }
            None if result["type"] == "undefined" => {
                return Ok(Answer {
                    text: "undefined".into(),
                    ..Answer::default()
                });
            }
            None => result["value"].take(),
        };
        Ok(Answer {
            text: data.as_str().map_or_else(|| data.to_string(), Into::into),
            data,
            png: None,
        })
    }

    pub async fn fetch(&self, arguments: [Value; 5]) -> Result<Answer> {
        let arguments = arguments.map(|value| json!({"value": value})).into();
        let response = self
            .invoke(&self.main_frame(), LONG_DEADLINE, "fetch", arguments, true)
            .await
            .map_err(|error| match error {
                Error::Failed(reason) => Error::Failed(format!(
                    "{}. browser_console has Chrome's reason, such as CORS.",
                    reason.lines().next().unwrap_or_default()
                )),
                error => error,
            })?;
        let response = &response["value"];
        let mut data = json!({"status": response["status"], "ok": response["ok"]});
        let body = match charset::decode(
            STANDARD
                .decode(text(response, "/base64"))
                .unwrap_or_default(),
            text(response, "/type"),
        ) {
            Ok(body) => {
                // Python parses it, so that large numbers stay exact.
                data["is_json"] = (text(response, "/type").contains("json")
                    || body.starts_with(['{', '[']))
                .into();
                data["text"] = body.as_str().into();
                body
            }
            Err(binary) => {
                data["base64"] = response["base64"].clone();
                format!(
                    "({} bytes of {}; tab.fetch in Python returns them)",
                    binary.len(),
                    text(response, "/type")
                )
            }
        };
        Ok(Answer {
            text: format!("status {}\n{body}", response["status"]),
            data,
            png: None,
        })
    }

    pub async fn navigate(&self, url: &str) -> Result<()> {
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
        let url = match url {
            _ if has_scheme => url.into(),
            _ if url.starts_with('/') => self.tab(|tab| origin(&tab.url) + url)?,
            _ if url.starts_with("localhost") || url.starts_with("127.") => format!("http://{url}"),
            _ => format!("https://{url}"),
        };
        let result = self
            .call_in(
                &self.session,
                LONG_DEADLINE / 2,
                "Page.navigate",
                json!({"url": url}),
            )
            .await?;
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
