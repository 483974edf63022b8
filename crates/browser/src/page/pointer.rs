//! Aims the pointer, clicks with trusted input, and checks that it arrived.

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::Page;
use super::elements::{Attempt, Found, Need, PATIENCE, Problem};
use super::selector::{self, Point};
use crate::answer::{Error, Result};
use crate::api::Button;

/// Where the pointer goes.
pub struct Spot {
    pub point: Point,
    pub description: String,
    /// `None` for a point of the window, and for a drop at an exact point.
    pub element: Option<Found>,
}

#[derive(Clone, Copy, Default)]
pub struct Aim {
    /// From the element's corner. Otherwise it is any point at which the element is hit.
    pub offset: Option<Point>,
    pub must_scroll: bool,
    pub may_scroll: bool,
    /// The element must be enabled, and its frame notes where our input lands.
    pub will_press: bool,
}

pub fn mouse(kind: &str, Point { x, y }: Point, button: Button, count: u8) -> Value {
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
    pub(super) async fn send_mouse(&self, events: impl IntoIterator<Item = Value>) -> Result<()> {
        let calls = events
            .into_iter()
            .map(|event| self.call("Input.dispatchMouseEvent", event));
        match try_join_all(calls).await {
            Ok(_) | Err(Error::Dialog(_) | Error::TabGone(_) | Error::Crashed) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// From a point in the element's frame to the same point in the window.
    pub(super) async fn to_window(
        &self,
        found: &Found,
        point: Attempt<Value>,
    ) -> Result<Attempt<Point>> {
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

    pub(super) async fn aim(&self, found: &Found, aim: Aim) -> Result<Attempt<Point>> {
        let options = json!({
            "offset": aim.offset,
            "mustScroll": aim.must_scroll,
            "mayScroll": aim.may_scroll,
            "willPress": aim.will_press,
        });
        self.to_window(found, self.apply(found, "aim", options).await?)
            .await
    }

    pub(super) async fn spot_in_window(&self, point: Point) -> Result<Spot> {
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
    pub(super) async fn reach(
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
    pub(super) async fn press_on(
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

    pub(super) async fn move_to(&self, selector: &str) -> Result<Spot> {
        let act = async |_: Option<&Found>, point| self.send_mouse([movement(point)]).await.map(Ok);
        self.reach(selector, false, act).await
    }

    pub async fn hover(&self, selector: &str) -> Result<String> {
        Ok(format!(
            "Hovering over {}.",
            self.move_to(selector).await?.description
        ))
    }
}
