//! Learns the credentials that code has read from the page's variables, going by their names.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::Page;
use crate::answer::{Answer, Result};
use crate::capture::credentials::code;
use crate::util::text;

const MAX_VARIABLES: usize = 50;
/// One may be a promise that never settles.
const TIME_TO_READ: Duration = Duration::from_secs(3);

impl Page {
    pub(super) async fn learn_variables_of_script(&self, code: &str, answer: &Result<Answer>) {
        // The data is the value's JSON.
        let string = answer.as_ref().ok();
        let string = string.filter(|answer| text(&answer.data, "").starts_with('"'));
        let string = string.map(|answer| answer.text.as_str());
        self.learn_variables(code, string, None).await;
    }

    /// Of `Runtime.evaluate`, `Runtime.callFunctionOn` and their kin.
    pub async fn learn_variables_of_command(&self, params: &Value, result: &Value) {
        let code = params.get("expression");
        let code = code.or(params.get("functionDeclaration"));
        let context = params.get("contextId");
        let context = context.or(params.get("executionContextId"));
        if let Some(code) = code.and_then(Value::as_str) {
            let string = result["result"]["value"].as_str();
            self.learn_variables(code, string, context).await;
        }
    }

    /// `result` is what the code gave, if that is a string. As the code may also have put a
    /// credential inside a larger value, each is read again by itself.
    async fn learn_variables(&self, code: &str, result: Option<&str>, context: Option<&Value>) {
        let learn = |name: &str, value: &str| {
            let mut state = self.shared.lock();
            state.capture.credentials().learn_named(name, value);
        };
        let mut variables = BTreeSet::new();
        for read in code::reads(code) {
            if let Some(result) = result.filter(|_| read.is_result) {
                learn(read.name, result);
            }
            variables.insert((read.name, read.expression));
            variables.extend(read.alias.map(|alias| (read.name, alias)));
        }
        let read_again = async |(name, expression)| {
            if let Some(value) = self.peek(expression, context).await {
                learn(name, &value);
            }
        };
        let all = variables.into_iter().take(MAX_VARIABLES).map(read_again);
        self.unless_leaving(join_all(all)).await;
    }

    /// The expression's value if it is a string. Chrome refuses one that would change anything.
    async fn peek(&self, expression: &str, context: Option<&Value>) -> Option<String> {
        let mut params = json!({
            "expression": expression,
            "throwOnSideEffect": true,
            "awaitPromise": true,
            "silent": true,
            "timeout": TIME_TO_READ.as_millis() as u64,
        });
        if let Some(context) = context {
            params["contextId"] = context.clone();
        }
        let reading = self.call_in(&self.session, TIME_TO_READ, "Runtime.evaluate", params);
        let object = &reading.await.ok()?["result"];
        drop(self.hold(&self.session, object));
        object["value"].as_str().map(String::from)
    }
}
