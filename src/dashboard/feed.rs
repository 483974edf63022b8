//! The stream that keeps a page current: a line of JSON for each batch of changes.
//!
//! The page sets no timer for it, as browsers slow down those of a tab in the background.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use repld_engine::Client;
use repld_engine::api::{Data, Request, Timeline, TimelinePart, TimelineRequest};
use repld_session::aside;
use serde::Serialize;

use super::site::{Site, Stopping};

/// However much happens, a page costs the daemon one batch in this time.
const PACE: Duration = Duration::from_millis(200);

#[derive(Serialize)]
struct Message {
    timeline: Box<Timeline>,
    /// Why the daemon stops. No message follows.
    stopped: Option<&'static str>,
}

struct Feed {
    /// While it is connected, the daemon counts as in use.
    client: Client,
    request: TimelineRequest,
    stopping: Stopping,
    stage: Stage,
}

enum Stage {
    Opening,
    Following,
    Ended,
}

pub async fn follow(State(site): State<Arc<Site>>, body: Bytes) -> Result<Response, StatusCode> {
    let feed = Feed {
        request: serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?,
        client: site.connect(),
        stopping: site.stopping(),
        stage: Stage::Opening,
    };
    let lines = futures_util::stream::unfold(feed, async |mut feed| {
        let message = feed.next().await?;
        let line = aside(|| serde_json::to_string(&message)).ok()? + "\n";
        Some((Ok::<_, Infallible>(line), feed))
    });
    let headers = [(header::CONTENT_TYPE, "application/x-ndjson")];
    Ok((headers, Body::from_stream(lines)).into_response())
}

impl Feed {
    async fn next(&mut self) -> Option<Message> {
        let pause = match self.stage {
            Stage::Opening => Duration::ZERO,
            Stage::Following => PACE,
            Stage::Ended => return None,
        };
        let mut stopping = self.stopping.clone();
        let stopped = async { *stopping.wait_for(Option::is_some).await.ok()? };
        let changes = async {
            tokio::time::sleep(pause).await;
            self.ask(self.request.part).await
        };
        let (timeline, stopped) = tokio::select! {
            biased;
            Some(cause) = stopped => {
                // Its happenings say who stopped the sessions. Unlike changes, it comes at once.
                (self.ask(TimelinePart::Latest).await?, Some(cause))
            }
            timeline = changes => (timeline?, None),
        };
        self.stage = stopped.map_or(Stage::Following, |_| Stage::Ended);
        self.request.part = TimelinePart::Since(timeline.cursor);
        Some(Message { timeline, stopped })
    }

    async fn ask(&self, part: TimelinePart) -> Option<Box<Timeline>> {
        let session = self.request.session.clone();
        let request = Request::Timeline(TimelineRequest { session, part });
        match self.client.call(0, request, false).await.data? {
            Data::Timeline(timeline) => Some(timeline),
            _ => None,
        }
    }
}
