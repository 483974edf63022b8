//! Waits for a page to settle after an action.

use std::time::{Duration, Instant};

use super::Page;
use super::outline::Freshness;
use crate::tabs::Tab;

/// One answer often leads to the next request.
const QUIET: Duration = Duration::from_millis(35);
/// The same after a load, whose end is a better sign.
const QUIET_AFTER_LOAD: Duration = Duration::from_millis(5);
/// A page that has shown no reaction gets this long, as it may be debouncing. So does an animation.
pub const TIME_TO_REACT: Duration = Duration::from_millis(500);
const TIME_FOR_REQUESTS: Duration = Duration::from_secs(4);
pub const TIME_TO_LOAD: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_millis(2);

/// When an action began. Only what began after that is waited for.
#[derive(Clone, Copy)]
pub struct Start {
    pub time: Instant,
    /// The newest request until then.
    pub hop: i64,
}

/// What comes after the wait.
#[derive(Clone, Copy, PartialEq)]
pub enum Sequel {
    /// The page's text is not reported.
    Nothing,
    FirstReading,
    /// The page has been read once, and had not reacted.
    Rereading,
}

#[derive(PartialEq)]
enum Activity {
    /// A load, a request or a download is going on.
    Working,
    /// One has only just ended.
    Stirring,
    Settled,
}

impl Page {
    /// Returns how fresh the reading that follows must be.
    ///
    /// The page is idle for much of the wait, so it is read meanwhile. If it then gives no sign of
    /// a change, that reading serves.
    pub async fn settle(&self, start: Start, sequel: Sequel, since: Instant) -> Freshness {
        let activity = || self.activity(start, sequel, since.elapsed());
        let mut ahead = Some(Freshness::Early);
        loop {
            ahead =
                ahead.filter(|_| sequel == Sequel::FirstReading && activity() != Activity::Working);
            let (calm, reading) = (
                self.let_calm(sequel, since.elapsed()),
                self.read_ahead(ahead),
            );
            let ((), freshness) = tokio::join!(calm, reading);
            ahead = match activity() {
                Activity::Settled => return freshness,
                Activity::Stirring => Some(freshness),
                // It is about to change, and a reading would only slow it down.
                Activity::Working => None,
            };
            tokio::time::sleep(LOOK_EVERY).await;
            while activity() == Activity::Working {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
    }

    /// Returns how fresh the next reading must be.
    async fn read_ahead(&self, freshness: Option<Freshness>) -> Freshness {
        if let Some(freshness) = freshness
            && let Some(Ok(_)) = self.unless_leaving(self.outline(freshness)).await
        {
            return Freshness::Unchanged;
        }
        Freshness::ReadAgain
    }

    /// What has been waited for too long does not count.
    fn activity(&self, start: Start, sequel: Sequel, waited: Duration) -> Activity {
        let mut state = self.shared.lock();
        let is_waiting = state.capture.is_waiting(&self.id, start.hop)
            || sequel != Sequel::Nothing && state.has_loading_popup(&self.id, start.time);
        let can_go_on = |tab: &&mut Tab| tab.session.is_some() && tab.dialog.is_none();
        let Some(tab) = state.tab(&self.id).filter(can_go_on) else {
            return Activity::Settled;
        };
        let is_loading =
            tab.loading.destination().is_some() || tab.loading.is_worth_awaiting(start.time);
        let is_saving = tab
            .downloads
            .since(start.time)
            .any(|file| !file.has_ended());
        let quiet = match sequel {
            Sequel::Nothing => QUIET_AFTER_LOAD,
            _ => QUIET,
        };
        if is_loading && waited < TIME_TO_LOAD {
            Activity::Working
        } else if tab.has_crashed || waited >= TIME_FOR_REQUESTS {
            Activity::Settled
        } else if is_waiting || is_saving {
            Activity::Working
        } else if tab.last_activity > start.time && tab.last_activity.elapsed() < quiet {
            Activity::Stirring
        } else {
            Activity::Settled
        }
    }

    /// Differs whenever something has begun that a reply should wait for.
    pub fn progress(&self, start: Start) -> Option<impl PartialEq + use<>> {
        let is_waiting = self.shared.lock().capture.is_waiting(&self.id, start.hop);
        let marks = |tab: &mut Tab| {
            let downloads = tab.downloads.since(start.time).count();
            (
                tab.documents,
                tab.loading.is_going_on(),
                downloads,
                is_waiting,
            )
        };
        self.tab(marks).ok()
    }

    /// Lets the page draw, and end its animations. Each call shortens the time for those.
    async fn let_calm(&self, sequel: Sequel, waited: Duration) {
        if sequel == Sequel::Nothing {
            return tokio::time::sleep(QUIET_AFTER_LOAD).await;
        }
        let limit = TIME_TO_REACT.saturating_sub(waited).max(QUIET).as_millis() as u64;
        let (frame, arguments) = (self.main_frame(), [limit.into()]);
        if let Some(Err(error)) = self
            .unless_leaving(self.await_script(&frame, frame.deadline(), "calm", &arguments))
            .await
        {
            tracing::debug!(%error, "a page stopped or went while it calmed down");
        }
    }
}
