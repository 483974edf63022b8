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
    pub(super) async fn carry_out_masked(&self, operation: Operation) -> Result<Answer> {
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
        let mut result = self.carry_out(operation).await;
        let text = match &mut result {
            Ok(answer) => {
                if may_give_new_ones {
                    let mut state = self.shared.lock();
                    state.capture.credentials().learn_from_data(&answer.data);
                }
                &mut answer.text
            }
            Err(
                Error::Failed(message)
                | Error::Timeout(message)
                | Error::Dialog(message)
                | Error::Refused { message, .. },
            ) => message,
            Err(Error::NoChrome(_) | Error::Disconnected | Error::TabGone(_)) => return result,
        };
        let could_hold_one = text.len() >= SHORTEST || text.contains('=');
        if could_hold_one && !reveals {
            *text = self.mask().await.all(std::mem::take(text));
        }
        result
    }

    /// It asks for the tabs' cookies first, since a page can read one that no request has carried.
    pub(super) async fn mask(&self) -> Arc<Mask> {
        let (link, sessions) = {
            let state = self.shared.lock();
            let tabs = state.tabs.iter().filter(|tab| !tab.has_crashed);
            let sessions: Vec<_> = tabs.filter_map(|tab| tab.session.clone()).collect();
            (state.link.clone(), sessions)
        };
        let calls = link.iter().flat_map(|link| {
            sessions.iter().map(move |session| {
                link.call_within(TIME_FOR_COOKIES, session, "Network.getCookies", json!({}))
            })
        });
        let answers = join_all(calls).await;
        let mut state = self.shared.lock();
        let credentials = state.capture.credentials();
        // A tab that has just closed has no more to tell.
        for cookies in answers.iter().flatten() {
            credentials.learn_from_data(cookies);
        }
        credentials.mask()
    }
}
