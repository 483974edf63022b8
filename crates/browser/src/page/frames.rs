//! A tab's frames.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::Page;
use crate::answer::{Error, Result};
use crate::cdp::DEADLINE;
use crate::util::text;

/// One frame that hangs must not take the page with it.
const SUBFRAME_DEADLINE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Frame {
    pub session: String,
    pub id: String,
    pub url: String,
    pub parent: Option<String>,
}

impl Frame {
    pub fn is_in(&self, other: &Self) -> bool {
        self.parent.as_ref() == Some(&other.id)
    }

    pub fn deadline(&self) -> Duration {
        if self.parent.is_some() {
            SUBFRAME_DEADLINE
        } else {
            DEADLINE
        }
    }
}

impl Page {
    pub fn main_frame(&self) -> Frame {
        Frame {
            session: self.session.clone(),
            id: self.id.clone(),
            url: String::new(),
            parent: None,
        }
    }

    /// The main one first.
    pub async fn frames(&self) -> Result<Vec<Frame>> {
        let mut sessions = vec![self.session.clone()];
        sessions.extend(self.shared.lock().frame_sessions(&self.id));
        let mut frames = Vec::new();
        for session in sessions {
            let is_main = session == self.session;
            let mut pending = match self
                .call_in(
                    &session,
                    if is_main { DEADLINE } else { SUBFRAME_DEADLINE },
                    "Page.getFrameTree",
                    json!({}),
                )
                .await
            {
                Ok(mut found) => vec![found["frameTree"].take()],
                Err(error) if is_main => return Err(error),
                Err(_) => continue,
            };
            while let Some(mut tree) = pending.pop() {
                let parent = tree["frame"]["parentId"].as_str().map(Into::into);
                frames.push(Frame {
                    session: session.clone(),
                    id: text(&tree, "/frame/id").into(),
                    url: text(&tree, "/frame/url").into(),
                    parent,
                });
                pending.extend(
                    tree["childFrames"]
                        .as_array_mut()
                        .into_iter()
                        .flat_map(|children| children.drain(..).rev()),
                );
            }
        }
        self.tab(|tab| {
            tab.frames
                .extend(frames.iter().map(|frame| frame.id.clone()))
        })?;
        self.introduce(&frames).await?;
        Ok(frames)
    }

    /// Tells each frame's script which of its elements holds which frame.
    async fn introduce(&self, frames: &[Frame]) -> Result<()> {
        for parent in frames {
            let children = frames.iter().filter(|frame| frame.is_in(parent));
            let ids: Vec<&str> = children.map(|frame| frame.id.as_str()).collect();
            if ids.is_empty() {
                continue;
            }
            match self.introduce_to(parent, &ids).await {
                Err(error @ Error::Dialog(_)) => return Err(error),
                Err(error) => tracing::debug!(%error, "a frame went, or does not answer"),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    async fn introduce_to(&self, parent: &Frame, ids: &[&str]) -> Result<()> {
        let unknown = self.script(parent, "unknownFrames", &[json!(ids)]).await?;
        let meet = async |id: &Value| {
            let params = json!({"frameId": id});
            let owner = self.call_on(parent, "DOM.getFrameOwner", params).await?;
            let element = self.resolve(parent, &owner["backendNodeId"]).await?;
            let arguments = vec![json!({"value": id}), element.argument()];
            self.script_with_nodes(parent, "meetFrame", arguments).await
        };
        let met = join_all(unknown.as_array().into_iter().flatten().map(meet)).await;
        met.into_iter().try_for_each(|result| result.map(drop))
    }

    pub async fn call_on(&self, frame: &Frame, method: &str, params: Value) -> Result<Value> {
        self.call_in(&frame.session, frame.deadline(), method, params)
            .await
    }
}
