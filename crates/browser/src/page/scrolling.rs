//! Turns the wheel, and says how far that went.

use serde_json::{Value, json};

use super::Page;
use super::elements::{Found, Need, PATIENCE};
use super::selector::Point;
use crate::answer::Result;

/// A smooth scroll has ended by then.
const MAX_SCROLL_FRAMES: u32 = 40;

impl Page {
    /// Turns the wheel over the element, or over the middle of the window. With no distance, it
    /// brings the element into view.
    pub async fn scroll(&self, selector: Option<&str>, dx: f64, dy: f64) -> Result<String> {
        let spot = match selector {
            Some(selector) if dx == 0.0 && dy == 0.0 => {
                let show =
                    async |found: &Found, _| self.apply(found, "bringIntoView", Value::Null).await;
                let (found, _) = self
                    .persist(selector, Need::OneVisible, PATIENCE, show)
                    .await?;
                return Ok(format!("Scrolled to {}.", found.description));
            }
            Some(selector) => self.move_to(selector).await?,
            None => {
                let size = self.script(&self.main_frame(), "windowSize", &[]).await?;
                let [x, y] = ["x", "y"].map(|side| size[side].as_f64().unwrap_or_default() / 2.0);
                self.move_to(&format!("at={x},{y}")).await?
            }
        };
        let Point { x, y } = spot.point;
        let (frame, start) = match spot.element {
            Some(found) => (found.frame, found.reference),
            None => (self.main_frame(), json!(spot.point)),
        };
        let arguments = [start, json!(dy == 0.0)];
        let position = async || {
            self.await_script(&frame, frame.deadline(), "scrollPosition", &arguments)
                .await
        };
        self.send_mouse([
            json!({"type": "mouseWheel", "x": x, "y": y, "deltaX": dx, "deltaY": dy}),
        ])
        .await?;
        let mut last = Value::Null;
        for _ in 0..MAX_SCROLL_FRAMES {
            let now = position().await?;
            if std::mem::replace(&mut last, now.clone()) == now {
                break;
            }
        }
        Ok(match last["range"].as_u64() {
            Some(range @ 1..) => format!("Scrolled to {} of {range} px.", last["at"]),
            _ => format!(
                "Turned the wheel over {}, which has no scroll bar.",
                spot.description
            ),
        })
    }
}
