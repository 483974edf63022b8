//! Makes a request from the page.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{LONG_DEADLINE, Page};
use crate::answer::{Answer, Error, Result};
use crate::capture::charset;
use crate::util::text;

impl Page {
    /// An application that is embedded in another is given its login by a `fetch` that its host's
    /// script has replaced. So a frame's request is made in the page's world, not in ours.
    async fn request(&self, arguments: [Value; 5]) -> Result<Value> {
        if self.tab(|tab| tab.host.is_some())? {
            let code = format!(
                "(() => {{ const offer = () => {{}}; {}; return request(...{}) }})()",
                include_str!("script/fetch.js"),
                json!(arguments)
            );
            let answer = self.evaluate(&code, true).await?;
            return serde_json::from_str(text(&answer.data, ""))
                .map_err(|_| Error::Failed("The page's `fetch` gave no response".into()));
        }
        self.await_script(&self.main_frame(), LONG_DEADLINE, "fetch", &arguments)
            .await
    }

    pub async fn fetch(&self, arguments: [Value; 5]) -> Result<Answer> {
        let response = &self.request(arguments).await.map_err(|error| match error {
            Error::Failed(reason) => Error::Failed(format!(
                "{}. browser_console has Chrome's reason, such as CORS.",
                reason.lines().next().unwrap_or_default()
            )),
            error => error,
        })?;
        let mut data = json!({});
        for field in ["status", "ok", "redirected", "url"] {
            data[field] = response[field].clone();
        }
        let body = match charset::decode(
            STANDARD
                .decode(text(response, "/base64"))
                .unwrap_or_default(),
            text(response, "/type"),
        ) {
            Ok(body) => {
                // Python parses it, so that large numbers stay exact.
                data["is_json"] = (text(response, "/type").contains("json")
                    || body.trim_start().starts_with(['{', '[']))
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
