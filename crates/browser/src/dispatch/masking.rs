//! Masks the credentials in an operation's answer.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use super::Visit;
use crate::answer::{Answer, Error, Result};
use crate::api::Operation;
use crate::capture::credentials::{Mask, SHORTEST};

/// Chrome answers for a tab whatever its page is doing, so this is only for a Chrome that hangs.
const TIME_FOR_COOKIES: Duration = Duration::from_secs(3);

impl Visit {
    pub async fn run(self, operation: Operation) -> Result<Answer> {
        use Operation::*;
        let reveals = self.for_code
            || matches!(
                operation,
                Request { reveal: true, .. } | Body { reveal: true, .. }
            );
        let may_give_new_ones = matches!(
            operation,
            Body { .. } | Fetch { .. } | Js { .. } | Cdp { .. } | Cookies { .. } | Sql { .. }
        );
        let is_result = matches!(operation, Js { .. } | Cdp { .. });
        // For these, Chrome is asked for its cookies only if there has been traffic since it was.
        let (mut result, shows_no_newer_cookie) = match operation {
            Js {
                target,
                code,
                await_promise,
            } => {
                self.evaluate(&target, &code, await_promise.unwrap_or(true))
                    .await
            }
            listing @ Network { sql: None, .. } => (self.carry_out(listing).await, true),
            other => (self.carry_out(other).await, false),
        };
        let text = match &mut result {
            Ok(answer) => {
                if may_give_new_ones {
                    let mut state = self.shared.lock();
                    state.capture.credentials().learn_from_data(&answer.data);
                    if is_result {
                        state.capture.credentials().learn_from_result(&answer.text);
                    }
                }
                &mut answer.text
            }
            Err(
                Error::Failed(message)
                | Error::Timeout(message)
                | Error::Dialog(message)
                | Error::Refused { message, .. },
            ) => message,
            Err(Error::NoChrome(_) | Error::Disconnected | Error::TabGone(_) | Error::Crashed) => {
                return result;
            }
        };
        if text.len() >= SHORTEST && !reveals {
            if !shows_no_newer_cookie || self.has_traffic_since_cookies() {
                self.learn_cookies().await;
            }
            let mask = self.shared.lock().capture.credentials().mask();
            if is_result {
                *text = mask.result(text);
            }
            *text = mask.all(std::mem::take(text));
        }
        result
    }

    /// Also says whether the page has told of each cookie that the code may have set.
    async fn evaluate(
        &self,
        target: &str,
        code: &str,
        await_promise: bool,
    ) -> (Result<Answer>, bool) {
        match self.page(target).await {
            Ok(page) => page.evaluate_and_look(code, await_promise).await,
            Err(error) => (Err(error), false),
        }
    }

    fn has_traffic_since_cookies(&self) -> bool {
        let state = self.shared.lock();
        state.hop_at_cookies != Some(state.capture.last_hop())
    }

    pub(super) async fn mask(&self) -> Arc<Mask> {
        self.learn_cookies().await;
        self.shared.lock().capture.credentials().mask()
    }

    /// Code gets the real values.
    pub(super) async fn mask_for_caller(&self) -> Option<Arc<Mask>> {
        match self.for_code {
            true => None,
            false => Some(self.mask().await),
        }
    }

    /// A page can read a cookie that no request has carried.
    async fn learn_cookies(&self) {
        let (link, sessions, hop) = {
            let state = self.shared.lock();
            let tabs = state.tabs.iter().filter(|tab| !tab.has_crashed);
            let sessions: Vec<_> = tabs.filter_map(|tab| tab.session.clone()).collect();
            (state.link.clone(), sessions, state.capture.last_hop())
        };
        let calls = link.iter().flat_map(|link| {
            sessions.iter().map(move |session| {
                link.call_within(TIME_FOR_COOKIES, session, "Network.getCookies", json!({}))
            })
        });
        let responses = join_all(calls).await;
        let mut state = self.shared.lock();
        state.hop_at_cookies = responses.iter().all(Result::is_ok).then_some(hop);
        // A tab that has just closed has no more to tell.
        for cookies in responses.iter().flatten() {
            state.capture.credentials().learn_from_data(&cookies.result);
        }
    }
}
