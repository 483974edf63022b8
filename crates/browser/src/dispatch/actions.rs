//! The operations that act on a page as a person would.

use std::path::PathBuf;

use super::Visit;
use crate::answer::{Answer, Error, Result};
use crate::api::{Button, Operation};
use crate::page::Page;

/// What the arguments of `click` ask for.
enum Gesture {
    Hover,
    Click(Button, u8),
    Drag(Button, String),
    Upload(Vec<PathBuf>),
    Scroll(f64),
}

impl Gesture {
    fn new(
        button: Option<Button>,
        count: Option<u8>,
        drag_to: Option<String>,
        files: Option<Vec<PathBuf>>,
        scroll: Option<f64>,
    ) -> Result<Self> {
        let button = button.unwrap_or_default();
        // Some clients fill in every argument, with an empty value for those that they do not mean.
        let drag_to = drag_to.filter(|selector| !selector.is_empty());
        let files = files.filter(|files| !files.is_empty());
        let scroll = scroll.filter(|pixels| *pixels != 0.0);
        match (count.unwrap_or(1), drag_to, files, scroll) {
            (0, None, None, None) => Ok(Self::Hover),
            (count @ 1..=3, None, None, None) => Ok(Self::Click(button, count)),
            (4.., ..) => Err(Error::Failed("`count` must be from 0 to 3.".into())),
            (0..=1, Some(to), None, None) => Ok(Self::Drag(button, to)),
            (0..=1, None, Some(files), None) => Ok(Self::Upload(files)),
            (0..=1, None, None, Some(pixels)) => Ok(Self::Scroll(pixels)),
            _ => Err(Error::Failed(
                "Give only one of `count`, `drag_to`, `files` and `scroll`.".into(),
            )),
        }
    }

    async fn make(self, page: &Page, selector: &str) -> Result<String> {
        match self {
            Self::Hover => page.hover(selector).await,
            Self::Click(button, count) => page.click(selector, button, count).await,
            Self::Drag(button, to) => page.drag(selector, &to, button).await,
            Self::Upload(files) => page.upload(selector, &files).await,
            Self::Scroll(pixels) => page.scroll(Some(selector), 0.0, pixels).await,
        }
    }
}

impl Visit {
    pub(super) async fn act_on_page(&self, operation: Operation) -> Result<Answer> {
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
            Click {
                target,
                selector,
                button,
                count,
                drag_to,
                files,
                scroll,
            } => {
                let gesture = Gesture::new(button, count, drag_to, files, scroll)?;
                self.act(&target, async |page| gesture.make(page, &selector).await)
                    .await
            }
            Hover { target, selector } => {
                self.act(&target, async |page| page.hover(&selector).await)
                    .await
            }
            Scroll {
                target,
                selector,
                dx,
                dy,
            } => {
                self.act(&target, async |page| {
                    page.scroll(selector.as_deref(), dx, dy).await
                })
                .await
            }
            Type {
                target,
                selector,
                text,
                press_enter,
            } => {
                let type_text = async |page: &Page| {
                    let done = page.type_into(&selector, &text).await?;
                    if !press_enter {
                        return Ok(format!("{done}."));
                    }
                    page.press("Enter").await?;
                    Ok(format!("{done}, and pressed Enter."))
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
                self.act(&target, async |page| {
                    page.set_files(&selector, &paths).await
                })
                .await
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
