//! Drags from one place to another.

use std::time::Duration;

use serde_json::Value;

use super::Page;
use super::elements::{Found, Need, PATIENCE};
use super::pointer::{Aim, Spot, mouse};
use super::selector::{self, Point};
use crate::answer::Result;
use crate::api::Button;

/// Libraries begin a drag only after a first move, and follow it by those that come next.
const DRAG_STEPS: u32 = 8;

impl Page {
    pub async fn drag(&self, from: &str, to: &str, button: Button) -> Result<String> {
        // A place to drop on may be shown only once the drag has begun, but it must exist.
        let end = selector::parse(to)?;
        if let Some(point) = end.point.filter(|_| end.steps.is_empty()) {
            self.spot_in_window(point).await?;
        } else if self.look(to, Need::OneVisible).await?.is_err() {
            self.persist(to, Need::One, PATIENCE, async |_, _| Ok(Ok(())))
                .await?;
        }
        let grab = async |found: Option<&Found>, point| {
            let press = mouse("mousePressed", point, button, 1);
            self.press_on(found, point, vec![press]).await
        };
        let start = self.reach(from, true, grab).await?;
        let carried = self.carry(start.point, to, button).await;
        let last = carried.as_ref().map_or(start.point, |end| end.point);
        self.send_mouse([mouse("mouseReleased", last, button, 1)])
            .await?;
        Ok(format!(
            "Dragged {} to {}.",
            start.description, carried?.description
        ))
    }

    /// Moves the pointer, with its button held, to what `to` names.
    async fn carry(&self, start: Point, to: &str, button: Button) -> Result<Spot> {
        let slide = async |point| {
            self.send_mouse([mouse("mouseMoved", point, button, 0)])
                .await
        };
        // Its place is taken first if it can be, since a list makes room for what is dragged.
        let end = match self.drop_spot(to, false).await {
            Ok(end) => end,
            Err(_) => {
                for away in [3.0, 8.0] {
                    slide(Point {
                        x: start.x + away,
                        y: start.y + away,
                    })
                    .await?;
                }
                self.drop_spot(to, true).await?
            }
        };
        let (across, down) = (end.point.x - start.x, end.point.y - start.y);
        let length = across.hypot(down).max(1.0);
        let steps = (1..=DRAG_STEPS).map(|step| f64::from(step) / f64::from(DRAG_STEPS));
        // A list gives way only once an item's middle has been passed.
        let beyond = if end.element.is_some() {
            1.0 + 2.0 / length
        } else {
            1.0
        };
        for part in [(3.0 / length).min(0.1)]
            .into_iter()
            .chain(steps)
            .chain([beyond, 1.0])
        {
            slide(Point {
                x: start.x + across * part,
                y: start.y + down * part,
            })
            .await?;
        }
        Ok(end)
    }

    async fn drop_spot(&self, to: &str, may_scroll: bool) -> Result<Spot> {
        let parsed = selector::parse(to)?;
        if let Some(point) = parsed.point.filter(|_| parsed.steps.is_empty()) {
            return self.spot_in_window(point).await;
        }
        let locate = async |found: &Found, _| {
            let aim = Aim {
                offset: parsed.point,
                may_scroll,
                ..Aim::default()
            };
            match self.aim(found, aim).await? {
                Err(_) if may_scroll && parsed.point.is_none() => {
                    self.to_window(found, self.apply(found, "middleOf", Value::Null).await?)
                        .await
                }
                point => Ok(point),
            }
        };
        let patience = if may_scroll { PATIENCE } else { Duration::ZERO };
        let (found, point) = self.persist(to, Need::OneVisible, patience, locate).await?;
        Ok(Spot {
            point,
            description: found.description.clone(),
            element: parsed.point.is_none().then_some(found),
        })
    }
}
