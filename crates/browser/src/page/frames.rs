//! A tab's frames, and our script in each.

use std::time::Duration;

use serde_json::{Value, json};

use super::Page;
use crate::answer::Result;
use crate::cdp::DEADLINE;
use crate::cdp::objects::outcome;
use crate::util::{shorten, text};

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
    fn deadline(&self) -> Duration {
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
            "functionDeclaration": include_str!("page.js"),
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

    /// Calls a method of `page.js`, and returns the remote object. Arguments are in CDP's form.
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

    /// From a point in a frame to the same point in the window. Anything in the way gives a
    /// `problem` instead.
    pub async fn to_window<'a>(
        &self,
        frames: &'a [Frame],
        mut frame: &'a Frame,
        mut point: Value,
    ) -> Result<Value> {
        while let Some(parent) = frames
            .iter()
            .find(|other| Some(&other.id) == frame.parent.as_ref())
            .filter(|_| point["problem"].is_null())
        {
            let owner = self
                .call_in(
                    &parent.session,
                    DEADLINE,
                    "DOM.getFrameOwner",
                    json!({"frameId": frame.id}),
                )
                .await?;
            let node = json!({
                "backendNodeId": owner["backendNodeId"],
                "executionContextId": self.world(parent).await?,
            });
            let element = self
                .call_in(&parent.session, DEADLINE, "DOM.resolveNode", node)
                .await?;
            let arguments = vec![
                json!({"objectId": element["object"]["objectId"]}),
                json!({"value": point}),
            ];
            point = self
                .invoke(parent, DEADLINE, "leaveFrame", arguments, true)
                .await?["value"]
                .take();
            frame = parent;
        }
        Ok(point)
    }

    /// The text and controls of every frame.
    pub async fn outline(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for frame in self.frames().await? {
            let found = self.script(&frame, "outline", &[]).await;
            let own: Vec<String> = match (found, &frame.parent) {
                (Ok(found), _) => serde_json::from_value(found).unwrap_or_default(),
                (Err(error), None) => return Err(error),
                (Err(_), Some(_)) => vec!["(does not answer)".into()],
            };
            let indent = if frame.parent.is_some() { "  " } else { "" };
            lines.extend(
                (frame.parent.is_some() && !own.is_empty())
                    .then(|| format!("frame {}:", shorten(&frame.url, 100))),
            );
            lines.extend(own.into_iter().map(|line| format!("{indent}{line}")));
        }
        Ok(lines)
    }
}
