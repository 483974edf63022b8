//! Tells a daemon that is busy with a long call from one that has stopped running.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use repld_session::processes;

use super::error::ConnectionError;
use super::wire::{ToDaemon, Writer, tell};

/// A daemon that runs answers a ping well within this.
const TICK: Duration = Duration::from_secs(1);
/// A long wait pings more and more rarely, down to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// On a machine that is swapping, even a daemon that runs can be silent for seconds. Ticks are
/// counted, not time, as this process may have been suspended itself.
const SILENT_TICKS: u32 = 20;

pub struct Pulse {
    pid: i32,
    /// How many messages have come.
    heard: AtomicU64,
    /// What that count was when the last ping was sent.
    pinged_at: AtomicU64,
}

pub fn is_suspended(pid: i32) -> bool {
    processes::find(pid).is_some_and(|daemon| daemon.is_suspended)
}

impl Pulse {
    pub fn new(pid: i32) -> Self {
        Self {
            pid,
            heard: AtomicU64::new(1),
            pinged_at: AtomicU64::new(0),
        }
    }

    /// Any message shows that the daemon runs.
    pub fn hear(&self) {
        self.heard.fetch_add(1, Ordering::Relaxed);
    }

    fn heard(&self) -> u64 {
        self.heard.load(Ordering::Relaxed)
    }

    /// Whether it is known to be suspended, so that a call need not be sent to find out.
    pub fn check(&self) -> Result<(), ConnectionError> {
        let awaits_pong = self.pinged_at.load(Ordering::Relaxed) == self.heard();
        if awaits_pong && is_suspended(self.pid) {
            return Err(ConnectionError::Suspended(self.pid));
        }
        Ok(())
    }

    /// Resolves if the daemon stops answering.
    pub async fn failure(&self, outgoing: &Writer) -> ConnectionError {
        let mut pause = TICK;
        loop {
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            // Of many calls that wait, only one asks.
            let heard = self.heard();
            if self.pinged_at.swap(heard, Ordering::Relaxed) != heard {
                tell(outgoing, &ToDaemon::Ping);
            }
            for tick in 1.. {
                tokio::time::sleep(TICK).await;
                if self.heard() != heard {
                    break;
                }
                let is_suspended = is_suspended(self.pid);
                if is_suspended || tick == SILENT_TICKS {
                    return ConnectionError::Unanswered {
                        pid: self.pid,
                        is_suspended,
                    };
                }
            }
        }
    }
}
