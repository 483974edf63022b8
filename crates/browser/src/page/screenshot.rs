//! Takes a picture of the window, or of the whole page.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{LONG_DEADLINE, Page};
use crate::answer::{Answer, Result};

const MAX_IMAGE_SIDE: f64 = 1600.0;

impl Page {
    pub async fn screenshot(&self, full_page: bool) -> Result<Answer> {
        self.show().await?;
        let mut params = json!({"optimizeForSpeed": true});
        let mut text = String::new();
        if full_page {
            let size =
                self.call("Page.getLayoutMetrics", json!({})).await?["cssContentSize"].take();
            let [width, height] =
                ["width", "height"].map(|side| size[side].as_f64().unwrap_or(1.0));
            let scale = (MAX_IMAGE_SIDE / width.max(height)).min(1.0);
            params["clip"] =
                json!({"x": 0, "y": 0, "width": width, "height": height, "scale": scale});
            params["captureBeyondViewport"] = true.into();
            if scale < 0.5 {
                text = format!(
                    "The page is {width}x{height} px, so this is at {:.0}%. For detail, scroll and \
                     take the window alone.",
                    scale * 100.0
                );
            }
        } else {
            let ratio = self.script(&self.main_frame(), "pixelRatio", &[]).await?;
            if ratio.as_f64() != Some(1.0) {
                text = format!("For at=X,Y, divide this picture's coordinates by {ratio}.");
            }
        }
        let picture = self
            .call_in(
                &self.session,
                LONG_DEADLINE / 2,
                "Page.captureScreenshot",
                params,
            )
            .await?;
        Ok(Answer {
            text,
            data: Value::Null,
            png: STANDARD.decode(crate::util::text(&picture, "/data")).ok(),
        })
    }
}
