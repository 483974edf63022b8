//! Pins a tab: a badge says that it is in use, and Chrome asks before the person leaves it.

use serde_json::json;

use super::Visit;
use crate::answer::{Answer, Result};
use crate::page::Page;
use crate::util::text;

const WORLD: &str = "repld-pin";

impl Visit {
    pub(super) async fn pin(&self, target: &str, reason: &str, guard: bool) -> Result<Answer> {
        let page = self.whole_page(target).await?;
        unpin(&page).await?;
        let source = format!("({})({}, {guard})", include_str!("pin.js"), json!(reason));
        let script = json!({"source": source, "worldName": WORLD, "runImmediately": true});
        let added = page
            .call("Page.addScriptToEvaluateOnNewDocument", script)
            .await?;
        page.tab(|tab| tab.pin = Some(text(&added, "/identifier").into()))?;
        Ok(Answer::default())
    }
}

pub async fn unpin(page: &Page) -> Result<Answer> {
    if let Some(script) = page.tab(|tab| tab.pin.take())? {
        let script = json!({"identifier": script});
        page.call("Page.removeScriptToEvaluateOnNewDocument", script)
            .await?;
        run(page, "globalThis.unpin?.()").await?;
    }
    Ok(Answer::default())
}

/// Lets our own navigation pass a pin's guard.
pub async fn expect_unload(page: &Page) -> Result<()> {
    if page.tab(|tab| tab.pin.is_some() && !tab.has_crashed)? {
        run(page, "globalThis.expectUnload?.()").await?;
    }
    Ok(())
}

async fn run(page: &Page, code: &str) -> Result<()> {
    // Given a world's name again, Chrome gives that same world.
    let world = json!({"frameId": page.tab(|tab| tab.id.clone())?, "worldName": WORLD});
    let world = page.call("Page.createIsolatedWorld", world).await?;
    let code = json!({"expression": code, "contextId": world["executionContextId"]});
    page.call("Runtime.evaluate", code).await.map(drop)
}
