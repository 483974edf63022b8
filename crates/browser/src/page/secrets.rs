//! Learns the credentials that a page holds. A script or a command can read those before any
//! request has carried them.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use super::Page;
use super::frames::Frame;
use super::survey::Extent;
use crate::answer::{Answer, Error, Result};
use crate::capture::credentials::{Holdings, NAME_ENDING};

/// A page that is stuck must not hold up the commands that would free it.
const TIME_TO_ANSWER: Duration = Duration::from_secs(3);

impl Page {
    /// Also says whether one look at the page was enough, as the code had ended by then.
    ///
    /// That look is sent right behind the code, so that it costs no round trip of its own.
    pub async fn evaluate_and_look(
        &self,
        code: &str,
        await_promise: bool,
    ) -> (Result<Answer>, bool) {
        let (follower, frame) = (self.clone(), self.main_frame());
        let (answer, has_looked) = tokio::join!(
            biased;
            self.evaluate(code, await_promise),
            follower.try_look(follower.learn_secrets(&frame)),
        );
        let was_enough = has_looked && follower.last_answered > self.last_answered;
        if matches!(answer, Err(Error::Timeout(_))) {
            return (answer, was_enough);
        }
        self.learn_variables_of_script(code, &answer).await;
        if !was_enough {
            self.try_look(self.learn_secrets(&frame)).await;
        }
        (answer, was_enough)
    }

    /// Unlike a script, a command reaches into closed shadow roots and other origins' frames.
    pub async fn look_after_command(&self) {
        let look = async |frame: &Frame| {
            self.survey(frame, Extent::Added).await?;
            self.learn_secrets(frame).await
        };
        let looking = async {
            let any_call = "Runtime.getIsolateId";
            self.call_in(&self.session, TIME_TO_ANSWER, any_call, json!({}))
                .await?;
            let frames = self.frames().await?;
            let reached = frames.iter().filter(|frame| frame.session == self.session);
            join_all(reached.map(look)).await.into_iter().collect()
        };
        self.try_look(looking).await;
    }

    pub(super) async fn look_at_main_frame(&self) {
        self.try_look(self.learn_secrets(&self.main_frame())).await;
    }

    /// False if the page has gone, is leaving, shows a dialog or is stuck.
    async fn try_look(&self, looking: impl Future<Output = Result<()>>) -> bool {
        matches!(self.unless_leaving(looking).await, Some(Ok(())))
    }

    /// From the frame, and from those in it that its scripts can reach.
    async fn learn_secrets(&self, frame: &Frame) -> Result<()> {
        let found = self.script(frame, "secrets", &[NAME_ENDING.into()]).await?;
        let documents: Vec<Holdings> = serde_json::from_value(found).unwrap_or_default();
        let mut state = self.shared.lock();
        for holdings in &documents {
            state.capture.credentials().learn_from_page(holdings);
        }
        Ok(())
    }
}
