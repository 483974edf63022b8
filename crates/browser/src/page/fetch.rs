//! Makes a request from the page.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{LONG_DEADLINE, Page};
use crate::answer::{Answer, Error, Result};
use crate::capture::charset;
use crate::util::text;

impl Page {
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
}
