//! How long a program that has been asked to exit may take. The daemon and the keeper both follow
//! this rule.
//!
//! | The session's processes | Get |
//! |---|---|
//! | are idle | the time that the caller names |
//! | compute, or have a file open for writing | [`QUIET`] |
//! | are writing | until [`QUIET`] after they last did, and [`LONGEST_WAIT`] at most |
//!
//! Then they get SIGTERM, SIGHUP (shells ignore the first), and at last the caller kills them.
//! Those that outlive the program are killed once they write nothing, and are named.

mod activity;

use std::time::{Duration, Instant};

use activity::Activity;
use rustix::process::Signal;

use crate::{Exit, processes};

const LONGEST_WAIT: Duration = Duration::from_secs(10);
const QUIET: Duration = Duration::from_secs(2);
/// For processes that outlive the program. Most are servers, so only steady writing is waited for.
const QUIET_WITHOUT_PROGRAM: Duration = Duration::from_millis(300);
/// Time for a signal's handler, unless that is seen to write.
const AFTER_SIGNAL: Duration = Duration::from_millis(250);
/// Most programs have gone before the first look, and so cost none.
const LOOK_EVERY: Duration = Duration::from_millis(50);
/// With no process left, the keeper has exited by then.
const LOOK_AFTER_EXIT: Duration = Duration::from_millis(5);
const SIGNALS: [Signal; 2] = [Signal::TERM, Signal::HUP];

/// From a request to stop until the last process has gone, with room for one that resists killing.
pub const LONGEST_STOP: Duration = Duration::from_secs(16);

pub(crate) struct Stopping {
    asked: Instant,
    /// When the next step is taken, unless the processes earn more time.
    deadline: Instant,
    next_look: Instant,
    last: Option<Activity>,
    /// Bytes that went to the terminal since the last look, which are not work on a file.
    shown: u64,
    program_ended: Option<Instant>,
    signals_sent: usize,
    /// How many processes the first signal went to.
    signalled: usize,
    was_cut_short: bool,
    /// The processes have been seen to compute, to write, or to have a file open for that.
    was_at_work: bool,
    /// The names of the processes that have outlived the program, and are now to be killed.
    left_behind: Vec<String>,
}

impl Stopping {
    /// The program has just been asked to exit. If it does nothing, it gets `idle_time`.
    pub fn new(idle_time: Duration) -> Self {
        let asked = Instant::now();
        Self {
            asked,
            deadline: asked + idle_time,
            next_look: asked + LOOK_EVERY,
            last: None,
            shown: 0,
            program_ended: None,
            signals_sent: 0,
            signalled: 0,
            was_cut_short: false,
            was_at_work: false,
            left_behind: Vec::new(),
        }
    }

    pub fn next_look(&self) -> Instant {
        self.next_look
    }

    pub fn note_shown(&mut self, bytes: usize) {
        self.shown += bytes as u64;
    }

    pub fn note_program_ended(&mut self, succeeded: bool) {
        if self.program_ended.is_some() {
            return;
        }
        let now = Instant::now();
        self.program_ended = Some(now);
        self.deadline = now + QUIET_WITHOUT_PROGRAM;
        self.next_look = now + LOOK_AFTER_EXIT;
        // A lone program that took the signal as a request to exit has lost nothing.
        if succeeded && self.signalled == 1 {
            self.was_cut_short = false;
        }
    }

    pub fn exit(&self) -> Exit {
        if self.was_cut_short {
            Exit::CutShort {
                waited: self.asked.elapsed(),
                was_at_work: self.was_at_work,
            }
        } else if self.left_behind.is_empty() {
            Exit::Stopped
        } else {
            Exit::LeftBehind(self.left_behind.clone())
        }
    }

    /// Looks at the processes below `keeper`, and signals them if that is due. Returns whether it
    /// is time to kill them. It blocks for a scan of all processes.
    pub fn look(&mut self, keeper: i32) -> bool {
        let mut tree = processes::descendants(keeper);
        tree.retain(|process| !process.is_zombie);
        let activity = Activity::of(&tree);
        let now = Instant::now();
        self.next_look = now + LOOK_EVERY;
        if self.program_ended.is_some() && tree.is_empty() {
            return true;
        }
        let is_writing = self.extend_deadline(activity, now);
        let last_moment = self.asked + LONGEST_WAIT + AFTER_SIGNAL * self.signals_sent as u32;
        if now < self.deadline.min(last_moment) {
            return false;
        }
        if self.program_ended.is_some() {
            self.was_cut_short |= is_writing || now >= last_moment;
            self.left_behind = tree.into_iter().map(|process| process.name).collect();
            return true;
        }
        let Some(signal) = SIGNALS.get(self.signals_sent) else {
            return true;
        };
        for process in &tree {
            processes::signal(process.pid, *signal);
            processes::signal(process.pid, Signal::CONT);
        }
        self.signalled = self.signalled.max(tree.len());
        self.signals_sent += 1;
        self.was_cut_short = true;
        self.deadline = now + AFTER_SIGNAL;
        false
    }

    /// Returns whether the processes have written since the last look.
    fn extend_deadline(&mut self, activity: Activity, now: Instant) -> bool {
        let shown = std::mem::take(&mut self.shown);
        let before = self.last.replace(activity).unwrap_or(activity);
        let has_written = activity.bytes_written.saturating_sub(before.bytes_written) > shown;
        // Writes may be gathering in the program's own buffer, or be going to a mapped file.
        let may_be_writing = activity.turns_of_writers != before.turns_of_writers;
        let earned = if self.program_ended.is_some() {
            has_written.then_some(now + QUIET_WITHOUT_PROGRAM)
        } else if has_written || may_be_writing {
            Some(now + QUIET)
        } else if activity.has_file_open || (activity.is_running && before.is_running) {
            Some(self.asked + QUIET)
        } else {
            None
        };
        if let Some(earned) = earned {
            self.was_at_work = true;
            self.deadline = self.deadline.max(earned);
        }
        has_written
    }
}
