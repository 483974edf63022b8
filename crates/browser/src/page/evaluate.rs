//! Runs the caller's JavaScript in the page's own world.

use serde_json::{Value, json};

use super::values::{Js, Reader};
use super::world::Handle;
use super::{LONG_DEADLINE, Page};
use crate::answer::{Answer, Error, Result};
use crate::cdp::objects::outcome;

const PAGE_WAS_LEFT: [&str; 3] = [
    "Cannot find context",
    "navigated or closed",
    "context was destroyed",
];
/// Each level takes three of JSON, of which a message may have 128. The rest is asked for again.
const DEPTH_AT_ONCE: u32 = 36;
/// How often that may happen. Each proxy inside another takes a turn too.
const MAX_TURNS: u32 = 24;
/// Proxies that lead back to themselves multiply with each turn.
const MAX_OPAQUE_PARTS: usize = 200_000;

impl Page {
    /// The answer's data is the value's JSON as text, so that `NaN` stays itself.
    pub async fn evaluate(&self, code: &str, await_promise: bool) -> Result<Answer> {
        let was_left = |message: &str| PAGE_WAS_LEFT.iter().any(|sign| message.contains(sign));
        let value = match self.value_of(code, await_promise).await {
            Err(Error::Refused { message, .. }) if was_left(&message) => Err(Error::Failed(
                "The page navigated while the code ran, so it has no value. Look at the page \
                 before running it again."
                    .into(),
            )),
            result => result,
        }?;
        let json = value.to_string();
        let text = match value {
            Js::Undefined => "undefined".into(),
            Js::Text(text) => text,
            _ => json.clone(),
        };
        Ok(Answer::new(text, json.into()))
    }

    async fn run(&self, method: &str, params: Value) -> Result<Value> {
        outcome(
            self.call_in(&self.session, LONG_DEADLINE, method, params)
                .await?,
        )
    }

    async fn value_of(&self, code: &str, await_promise: bool) -> Result<Js> {
        let run = async |code: &str| {
            let params = json!({
                "expression": code,
                "replMode": true,
                "awaitPromise": true,
                "userGesture": true,
                "timeout": LONG_DEADLINE.as_millis() as u64,
            });
            self.run("Runtime.evaluate", params).await
        };
        let result = match run(code).await {
            Err(Error::Failed(error)) if error.starts_with("SyntaxError: Illegal return") => {
                run(&format!("(async () => {{{code}\n}})()")).await?
            }
            result => result?,
        };
        let Some(object) = self.hold(&self.session, &result) else {
            return primitive(&result);
        };
        let itself = "function () { 'use strict'; return this }";
        self.serialize(&object, itself, Value::Null, await_promise, MAX_TURNS)
            .await
    }

    /// The whole value that `function` returns when it is called on `object`.
    async fn serialize(
        &self,
        object: &Handle,
        function: &str,
        argument: Value,
        await_promise: bool,
        turns: u32,
    ) -> Result<Js> {
        let params = json!({
            "functionDeclaration": function,
            "objectId": object.id(),
            "arguments": [{"value": argument}],
            "awaitPromise": await_promise,
            "serializationOptions": {"serialization": "deep", "maxDepth": DEPTH_AT_ONCE},
        });
        let result = self.run("Runtime.callFunctionOn", params).await?;
        let root = self.hold(&self.session, &result);
        let mut value = Reader::default().read(&result["deepSerializedValue"])?;
        let holes = value.opaque_parts();
        let Some(root) = root.filter(|_| !holes.is_empty()) else {
            return Ok(value);
        };
        if turns == 0 || holes.len() > MAX_OPAQUE_PARTS {
            return Err(Error::Failed(
                "The value is too deep or too large, or contains itself. Return a part of it."
                    .into(),
            ));
        }
        let request = |hole: &&mut Js| match hole {
            Js::Opaque { kind, path } => json!({"kind": kind, "path": path}),
            _ => Value::Null,
        };
        let requests = holes.iter().map(request).collect();
        let plain = include_str!("script/parts.js");
        if let Js::List(parts) =
            Box::pin(self.serialize(&root, plain, requests, false, turns - 1)).await?
        {
            for (hole, part) in holes.into_iter().zip(parts) {
                *hole = part;
            }
        }
        Ok(value)
    }
}

fn primitive(object: &Value) -> Result<Js> {
    let value = match object["unserializableValue"].as_str() {
        Some(written) => written.into(),
        None => object["value"].clone(),
    };
    let kind = if object["subtype"] == "null" {
        &object["subtype"]
    } else {
        &object["type"]
    };
    Reader::default().read(&json!({"type": kind, "value": value}))
}
