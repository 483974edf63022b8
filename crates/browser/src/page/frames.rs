//! A tab's frames, and our script in each.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::Page;
use crate::answer::{Error, Result};
use crate::cdp::objects::outcome;
use crate::cdp::{DEADLINE, Link};
use crate::util::text;

const SCRIPT: &str = concat!(
    "function install(world) {\n",
    include_str!("script/dom.js"),
    include_str!("script/watch.js"),
    include_str!("script/names.js"),
    include_str!("script/states.js"),
    include_str!("script/sight.js"),
    include_str!("script/tokens.js"),
    include_str!("script/layout.js"),
    include_str!("script/controls.js"),
    include_str!("script/outline.js"),
    include_str!("script/find.js"),
    include_str!("script/pointer.js"),
    include_str!("script/fields.js"),
    include_str!("script/fetch.js"),
    "}"
);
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
        let state = self
            .shared
            .lock()
            .sessions
            .iter()
            .filter(|(_, session)| session.tab == self.id && session.is_frame)
            .map(|(id, _)| id.clone())
            .collect::<Vec<_>>();
        sessions.extend(state);
        sessions[1..].sort();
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

    async fn world(&self, frame: &Frame) -> Result<u64> {
        let known = self
            .shared
            .lock()
            .sessions
            .get(&frame.session)
            .and_then(|session| session.worlds.get(&frame.id).copied());
        if let Some(world) = known {
            return Ok(world);
        }
        // Refs begin with this number, so one from an earlier document can never name an element of
        // this one.
        let number = {
            let mut state = self.shared.lock();
            state.last_world += 1;
            state.last_world
        };
        let made = self
            .call_in(
                &frame.session,
                frame.deadline(),
                "Page.createIsolatedWorld",
                json!({"frameId": frame.id, "worldName": format!("repld{number}")}),
            )
            .await?;
        let world = made["executionContextId"].as_u64().unwrap_or_default();
        let install = json!({
            "functionDeclaration": SCRIPT,
            "executionContextId": world,
            "arguments": [{"value": number}],
        });
        outcome(
            self.call_in(
                &frame.session,
                frame.deadline(),
                "Runtime.callFunctionOn",
                install,
            )
            .await?,
        )?;
        self.shared
            .lock()
            .sessions
            .get_mut(&frame.session)
            .map(|session| session.worlds.insert(frame.id.clone(), world));
        Ok(world)
    }

    /// Calls a function that our script offers, and returns the remote object. Arguments are in
    /// CDP's form.
    pub async fn invoke(
        &self,
        frame: &Frame,
        deadline: Duration,
        method: &str,
        arguments: Vec<Value>,
        by_value: bool,
    ) -> Result<Value> {
        let arguments: Vec<Value> = [json!({"value": method})]
            .into_iter()
            .chain(arguments)
            .collect();
        let call = json!({
            "functionDeclaration": "(method, ...rest) => repld[method](...rest)",
            "executionContextId": self.world(frame).await?,
            "arguments": arguments,
            "returnByValue": by_value,
            "awaitPromise": true,
        });
        outcome(
            self.call_in(&frame.session, deadline, "Runtime.callFunctionOn", call)
                .await?,
        )
    }

    pub async fn script(&self, frame: &Frame, method: &str, arguments: &[Value]) -> Result<Value> {
        let arguments = arguments
            .iter()
            .map(|value| json!({"value": value}))
            .collect();
        Ok(self
            .invoke(frame, frame.deadline(), method, arguments, true)
            .await?["value"]
            .take())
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
            self.invoke(parent, parent.deadline(), "meetFrame", arguments, true)
                .await
        };
        let met = join_all(unknown.as_array().into_iter().flatten().map(meet)).await;
        met.into_iter().try_for_each(|result| result.map(drop))
    }

    pub async fn call_on(&self, frame: &Frame, method: &str, params: Value) -> Result<Value> {
        self.call_in(&frame.session, frame.deadline(), method, params)
            .await
    }

    /// The node that Chrome knows by `id`, as our script in the frame sees it.
    pub async fn resolve(&self, frame: &Frame, id: &Value) -> Result<Handle> {
        let params = json!({"backendNodeId": id, "executionContextId": self.world(frame).await?});
        let found = self.call_on(frame, "DOM.resolveNode", params).await?;
        let gone = || Error::Failed("The element has left the page.".into());
        self.hold(&frame.session, &found["object"]).ok_or_else(gone)
    }

    /// Like `script`, for a function that returns a node or null.
    pub async fn node(
        &self,
        frame: &Frame,
        method: &str,
        argument: Value,
    ) -> Result<Option<Handle>> {
        let arguments = vec![json!({"value": argument})];
        let object = self
            .invoke(frame, frame.deadline(), method, arguments, false)
            .await?;
        Ok(self.hold(&frame.session, &object))
    }

    /// `None` if the remote object is a primitive.
    pub fn hold(&self, session: &str, object: &Value) -> Option<Handle> {
        Some(Handle {
            link: self.link.clone(),
            session: session.into(),
            id: object["objectId"].as_str()?.into(),
        })
    }
}

/// An object in a page, which Chrome keeps alive until this is dropped.
pub struct Handle {
    link: Arc<Link>,
    session: String,
    id: String,
}

impl Handle {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn argument(&self) -> Value {
        json!({"objectId": self.id})
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.link
            .tell(&self.session, "Runtime.releaseObject", self.argument());
    }
}
