//! Carries out one operation: connects, finds the tab, and hands over.

mod finding;
mod traffic;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::answer::{Answer, Error, Result};
use crate::api::Operation;
use crate::cdp::chrome::Settings;
use crate::page::Page;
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

impl Visit {
    pub fn new(shared: Arc<Shared>, settings: Settings, for_code: bool) -> Self {
        Self {
            shared,
            settings,
            for_code,
        }
    }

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
                self.shared.lock().capture.mask(text)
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

    /// Operations on tabs as a whole. Each group of operations passes the rest on to the next.
    async fn carry_out(&self, operation: Operation) -> Result<Answer> {
        use Operation::*;
        match operation {
            Attach { pattern } => self.attach(pattern).await,
            Detach { pattern } => Ok(self.detach(pattern)),
            Tabs {} => Ok(self.tabs().await),
            Pages {} => self.pages().await,
            Get { glob, timeout } => {
                let page = self.get(&glob, seconds(timeout.unwrap_or(0.0))).await?;
                page.tab(|tab| Answer::new(tab.describe(), tab.data()))
            }
            Info { target } => self.info(&target).await,
            Open { url } => self.open(&url).await,
            Close { target } => {
                self.page(&target).await?.close().await?;
                Ok(Answer::default())
            }
            Navigate { target, url } => {
                let page = self.page(&target).await?;
                if let Some(dialog) = page.tab(|tab| tab.dialog.clone())? {
                    return Err(Error::Dialog(dialog));
                }
                page.load(Some(&url)).await
            }
            Reload { target } => self.page(&target).await?.load(None).await,
            other => self.read_page(other).await,
        }
    }

    async fn read_page(&self, operation: Operation) -> Result<Answer> {
        use Operation::*;
        match operation {
            Js { target, code } => self.page(&target).await?.evaluate(&code).await,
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
            Tree { target } => {
                let mut text = self.page(&target).await?.outline().await?.join("\n");
                let data = if self.for_code {
                    text.as_str().into()
                } else {
                    Value::Null
                };
                if text.is_empty() {
                    text = "(the page shows no text)".into();
                }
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
                let result = self.page(&target).await?.command(&method, params).await?;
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

    async fn act_on_page(&self, operation: Operation) -> Result<Answer> {
        use Operation::*;
        match operation {
            Dialog {
                target,
                accept,
                text,
            } => {
                let page = self.page(&target).await?;
                page.answer_dialog(accept, &text.unwrap_or_default()).await
            }
            Click { target, selector } => {
                let click = async |page: &Page| {
                    let element = page.point_at(&selector, true).await?;
                    Ok(format!("Clicked {element}."))
                };
                self.act(&target, click).await
            }
            Hover { target, selector } => {
                let hover = async |page: &Page| {
                    let element = page.point_at(&selector, false).await?;
                    Ok(format!("Hovering over {element}."))
                };
                self.act(&target, hover).await
            }
            Type {
                target,
                selector,
                text,
                press_enter,
            } => {
                let type_text = async |page: &Page| {
                    let field = page.type_into(&selector, &text).await?;
                    if !press_enter {
                        return Ok(format!("Typed into {field}."));
                    }
                    page.press("Enter").await?;
                    Ok(format!("Typed into {field}, and pressed Enter."))
                };
                self.act(&target, type_text).await
            }
            Key { target, key } => {
                let press = async |page: &Page| {
                    page.press(&key).await?;
                    Ok(format!("Pressed {key}."))
                };
                self.act(&target, press).await
            }
            Select {
                target,
                selector,
                options,
            } => {
                let select = async |page: &Page| {
                    let element = page.select(&selector, options).await?;
                    Ok(format!("Selected in {element}."))
                };
                self.act(&target, select).await
            }
            SetFiles {
                target,
                selector,
                paths,
            } => {
                let set_files = async |page: &Page| {
                    let element = page.set_files(&selector, paths).await?;
                    Ok(format!("Set the files of {element}."))
                };
                self.act(&target, set_files).await
            }
            other => self.read_traffic(other).await,
        }
    }

    /// `action` says what it did, and the answer adds what came of it.
    async fn act(
        &self,
        target: &str,
        action: impl AsyncFnOnce(&Page) -> Result<String>,
    ) -> Result<Answer> {
        let page = self.page(target).await?;
        page.act(action(&page)).await
    }
}
