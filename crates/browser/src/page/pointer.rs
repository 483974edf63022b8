//! Clicks, drags and scrolls with trusted input, and checks that it arrived.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::Page;
use super::elements::{Attempt, Found, Need, PATIENCE, Problem};
use super::selector::{self, Point};
use crate::answer::{Error, Result};
use crate::api::Button;

/// Libraries begin a drag only after a first move, and follow it by those that come next.
const DRAG_STEPS: u32 = 8;
/// A smooth scroll has ended by then.
const MAX_SCROLL_FRAMES: u32 = 40;

/// Where the pointer goes.
struct Spot {
    point: Point,
    description: String,
    /// `None` for a point of the window, and for a drop at an exact point.
    element: Option<Found>,
}

#[derive(Clone, Copy, Default)]
struct Aim {
    /// From the element's corner. Otherwise it is any point at which the element is hit.
    offset: Option<Point>,
    must_scroll: bool,
    may_scroll: bool,
    /// The element must be enabled, and its frame notes where our input lands.
    will_press: bool,
}

fn mouse(kind: &str, Point { x, y }: Point, button: Button, count: u8) -> Value {
    json!({"type": kind, "x": x, "y": y, "button": button, "clickCount": count})
}

fn movement(Point { x, y }: Point) -> Value {
    json!({"type": "mouseMoved", "x": x, "y": y})
}

fn clicks(point: Point, button: Button, count: u8) -> impl Iterator<Item = Value> {
    (1..=count).flat_map(move |nth| {
        ["mousePressed", "mouseReleased"].map(|kind| mouse(kind, point, button, nth))
    })
}

fn missed<T>() -> Result<Attempt<T>> {
    let reason = "did not get the input: it keeps moving, or its window is minimised";
    Ok(Err(Problem::for_now(reason)))
}

impl Page {
    /// All at once, since Chrome holds back a lone move until its next frame. It is no failure if
    /// they open a dialog or close the tab.
    async fn send_mouse(&self, events: impl IntoIterator<Item = Value>) -> Result<()> {
        let calls = events
            .into_iter()
            .map(|event| self.call("Input.dispatchMouseEvent", event));
        match try_join_all(calls).await {
            Ok(_) | Err(Error::Dialog(_) | Error::TabGone(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// From a point in the element's frame to the same point in the window.
    async fn to_window(&self, found: &Found, point: Attempt<Value>) -> Result<Attempt<Point>> {
        let (mut frame, mut point) = (&found.frame, point);
        while let Ok(inner) = &point
            && let Some(parent) = found.frames.iter().find(|other| frame.is_in(other))
        {
            let arguments = [json!(frame.id), inner.clone()];
            point = Problem::check(self.script(parent, "leaveFrame", &arguments).await?);
            frame = parent;
        }
        let unplaced = |_| Problem::for_now("has no place on the page");
        Ok(point.and_then(|point| serde_json::from_value(point).map_err(unplaced)))
    }

    async fn aim(&self, found: &Found, aim: Aim) -> Result<Attempt<Point>> {
        let options = json!({
            "offset": aim.offset,
            "mustScroll": aim.must_scroll,
            "mayScroll": aim.may_scroll,
            "willPress": aim.will_press,
        });
        self.to_window(found, self.apply(found, "aim", options).await?)
            .await
    }

    async fn spot_in_window(&self, point: Point) -> Result<Spot> {
        let (frame, Point { x, y }) = (self.main_frame(), point);
        let hit = self
            .script(&frame, "describePoint", &[x.into(), y.into()])
            .await?;
        let Some(hit) = hit.as_str() else {
            let size = self.script(&frame, "windowSize", &[]).await?;
            return Err(Error::Failed(format!(
                "at={x},{y} is outside the window, which is {}x{}.",
                size["x"], size["y"]
            )));
        };
        Ok(Spot {
            point,
            description: format!("{hit} at {x},{y}"),
            element: None,
        })
    }

    /// Waits until the pointer can reach what the selector names, and `act` succeeds there.
    async fn reach(
        &self,
        selector: &str,
        will_press: bool,
        act: impl AsyncFn(Option<&Found>, Point) -> Result<Attempt<()>>,
    ) -> Result<Spot> {
        let parsed = selector::parse(selector)?;
        if let Some(point) = parsed.point.filter(|_| parsed.steps.is_empty()) {
            let spot = self.spot_in_window(point).await?;
            act(None, point).await??;
            return Ok(spot);
        }
        let attempt = async |found: &Found, tried: u32| {
            // An element in plain view of its frame may still be outside the window.
            let aim = Aim {
                offset: parsed.point,
                must_scroll: tried > 0,
                may_scroll: true,
                will_press,
            };
            match self.aim(found, aim).await? {
                Ok(point) => Ok(act(Some(found), point).await?.map(|()| point)),
                Err(problem) => Ok(Err(problem)),
            }
        };
        let (found, point) = self
            .persist(selector, Need::OneVisible, PATIENCE, attempt)
            .await?;
        let description = match parsed.point {
            Some(Point { x, y }) => format!("{} at {x},{y}", found.description),
            None => found.description.clone(),
        };
        Ok(Spot {
            point,
            description,
            element: Some(found),
        })
    }

    /// Moves there and sends `presses`, which the page does not get unless they hit the element.
    async fn press_on(
        &self,
        found: Option<&Found>,
        point: Point,
        presses: Vec<Value>,
    ) -> Result<Attempt<()>> {
        let seen = async |found: &Found, kind: &str, is_last: bool| {
            self.script(&found.frame, "inputSeen", &[kind.into(), is_last.into()])
                .await
        };
        let mut events = vec![movement(point)];
        // Chrome may still send input for a frame that has just moved to the one around it.
        if let Some(found) = found.filter(|found| found.frame.parent.is_some()) {
            self.send_mouse(events.drain(..)).await?;
            if seen(found, "hovered", false).await? != true {
                return missed();
            }
        }
        self.send_mouse(events.into_iter().chain(presses)).await?;
        let Some(found) = found else {
            return Ok(Ok(()));
        };
        // Only a press that is known to have been swallowed is safe to repeat. There is no answer
        // if it has opened a dialog or ended its document.
        match self.unless_leaving(seen(found, "pressed", true)).await {
            Some(Ok(Value::Bool(false))) => missed(),
            _ => Ok(Ok(())),
        }
    }

    pub async fn click(&self, selector: &str, button: Button, count: u8) -> Result<String> {
        let act = async |found: Option<&Found>, point| {
            self.press_on(found, point, clicks(point, button, count).collect())
                .await
        };
        let element = self.reach(selector, true, act).await?.description;
        let verb = match (button, count) {
            (Button::Left, 1) => "Clicked",
            (Button::Left, 2) => "Double-clicked",
            (Button::Left, _) => "Triple-clicked",
            (Button::Right, _) => "Right-clicked",
            (Button::Middle, _) => "Middle-clicked",
        };
        Ok(format!("{verb} {element}."))
    }

    async fn move_to(&self, selector: &str) -> Result<Spot> {
        let act = async |_: Option<&Found>, point| self.send_mouse([movement(point)]).await.map(Ok);
        self.reach(selector, false, act).await
    }

    pub async fn hover(&self, selector: &str) -> Result<String> {
        Ok(format!(
            "Hovering over {}.",
            self.move_to(selector).await?.description
        ))
    }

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
        let position = async || self.script(&frame, "scrollPosition", &arguments).await;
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
