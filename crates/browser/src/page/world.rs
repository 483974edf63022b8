//! Our script in an isolated world of each frame, and calls to it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Page;
use super::frames::Frame;
use crate::answer::{Error, Result};
use crate::cdp::Link;
use crate::cdp::objects::outcome;
use crate::tabs::Worlds;

const SCRIPT: &str = concat!(
    "function install(world) {\n",
    include_str!("script/dom.js"),
    include_str!("script/watch.js"),
    include_str!("script/survey.js"),
    include_str!("script/names.js"),
    include_str!("script/states.js"),
    include_str!("script/sight.js"),
    include_str!("script/tokens.js"),
    include_str!("script/layout.js"),
    include_str!("script/controls.js"),
    include_str!("script/outline.js"),
    include_str!("script/reuse.js"),
    include_str!("script/secrets.js"),
    include_str!("script/find.js"),
    include_str!("script/pointer.js"),
    include_str!("script/fields.js"),
    include_str!("script/fetch.js"),
    "}"
);

/// In CDP's form.
fn plain(arguments: &[Value]) -> Vec<Value> {
    arguments
        .iter()
        .map(|value| json!({"value": value}))
        .collect()
}

impl Page {
    fn with_worlds<T>(&self, frame: &Frame, use_them: impl FnOnce(&mut Worlds) -> T) -> Option<T> {
        let mut state = self.shared.lock();
        Some(use_them(
            &mut state.sessions.get_mut(&frame.session)?.worlds,
        ))
    }

    async fn world(&self, frame: &Frame) -> Result<u64> {
        if let Some(Some(world)) = self.with_worlds(frame, |all| all.get(&frame.id).copied()) {
            return Ok(world);
        }
        // Refs begin with this number, so one from an earlier document can never name an element of
        // this one.
        let number = {
            let mut state = self.shared.lock();
            state.last_world += 1;
            state.last_world
        };
        let params = json!({"frameId": frame.id, "worldName": format!("repld{number}")});
        let made = self
            .call_on(frame, "Page.createIsolatedWorld", params)
            .await?;
        let world = made["executionContextId"].as_u64().unwrap_or_default();
        // It is noted before the script is in it, so that the event of its end finds it. Other
        // callers may use it at once, as Chrome takes calls in order.
        let noted = self.with_worlds(frame, |all| *all.entry(frame.id.clone()).or_insert(world));
        if let Some(other) = noted.filter(|noted| *noted != world) {
            return Ok(other);
        }
        let install = json!({
            "functionDeclaration": SCRIPT,
            "executionContextId": world,
            "arguments": [{"value": number}],
        });
        let installed = self.call_on(frame, "Runtime.callFunctionOn", install).await;
        installed.and_then(outcome).inspect_err(|_| {
            self.with_worlds(frame, |all| all.retain(|_, other| *other != world));
        })?;
        Ok(world)
    }

    /// Calls a function that our script offers, and returns the remote object. Arguments are in
    /// CDP's form, and `form` has CDP's options for the form of the result.
    async fn invoke(
        &self,
        frame: &Frame,
        deadline: Duration,
        method: &str,
        mut arguments: Vec<Value>,
        form: Value,
    ) -> Result<Value> {
        arguments.insert(0, json!({"value": method}));
        let mut call = form;
        call["functionDeclaration"] = "(method, ...rest) => repld[method](...rest)".into();
        call["executionContextId"] = self.world(frame).await?.into();
        call["arguments"] = arguments.into();
        outcome(
            self.call_in(&frame.session, deadline, "Runtime.callFunctionOn", call)
                .await?,
        )
    }

    /// Calls a function that our script offers, and returns its value.
    pub async fn script(&self, frame: &Frame, method: &str, arguments: &[Value]) -> Result<Value> {
        let form = json!({"returnByValue": true});
        let calling = self.invoke(frame, frame.deadline(), method, plain(arguments), form);
        Ok(calling.await?["value"].take())
    }

    /// Like `script`, for a function that returns a promise. Others are not awaited, as Chrome
    /// settles no promise while a debugger has paused the page.
    pub async fn await_script(
        &self,
        frame: &Frame,
        deadline: Duration,
        method: &str,
        arguments: &[Value],
    ) -> Result<Value> {
        let form = json!({"returnByValue": true, "awaitPromise": true});
        let calling = self.invoke(frame, deadline, method, plain(arguments), form);
        Ok(calling.await?["value"].take())
    }

    /// Like `script`, for a function that takes nodes. Arguments are in CDP's form.
    pub async fn script_with_nodes(
        &self,
        frame: &Frame,
        method: &str,
        arguments: Vec<Value>,
    ) -> Result<()> {
        self.invoke(frame, frame.deadline(), method, arguments, json!({}))
            .await
            .map(drop)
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
        let arguments = plain(&[argument]);
        let object = self
            .invoke(frame, frame.deadline(), method, arguments, json!({}))
            .await?;
        Ok(self.hold(&frame.session, &object))
    }

    /// Chrome's descriptions of the nodes in the list that a function returns.
    pub async fn nodes(&self, frame: &Frame, method: &str, argument: Value) -> Result<Vec<Value>> {
        let arguments = plain(&[argument]);
        let form = json!({"serializationOptions": {"serialization": "deep", "maxDepth": 2}});
        let mut list = self
            .invoke(frame, frame.deadline(), method, arguments, form)
            .await?;
        drop(self.hold(&frame.session, &list));
        let items = list["deepSerializedValue"]["value"]
            .as_array_mut()
            .into_iter()
            .flatten();
        Ok(items.map(|item| item["value"].take()).collect())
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
