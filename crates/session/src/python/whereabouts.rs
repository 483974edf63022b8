//! Says where a task's code is, when the worker cannot.
//!
//! The worker answers from a thread, which cannot run while C code holds the interpreter's lock.
//! Python's `faulthandler` needs no lock, and writes the main thread's stack when it is signalled.

use std::time::Duration;

use tokio::time::Instant;

use super::interrupts::Interrupts;
use crate::Whereabouts;
use crate::processes::{self, stack_signal};

const TIME_TO_ANSWER: Duration = Duration::from_millis(150);
const TIME_TO_WRITE_STACK: Duration = Duration::from_millis(30);

/// A question that the worker has been sent.
pub struct Inquiry {
    pub query: u64,
    pub due: Instant,
    is_about_main_thread: bool,
    has_signalled: bool,
}

impl Inquiry {
    pub fn new(query: u64, is_about_main_thread: bool) -> Self {
        Self {
            query,
            due: Instant::now() + TIME_TO_ANSWER,
            is_about_main_thread,
            has_signalled: false,
        }
    }

    /// Takes the next step once it is due. The last gives our own answer.
    pub fn follow_up(&mut self, worker: i32, interrupts: &mut Interrupts) -> Option<Whereabouts> {
        let stack = interrupts.take_replies();
        // A signal could cut short a system call, so only code that is computing gets one.
        let is_computing = || processes::find(worker).is_some_and(|process| process.is_running);
        if self.is_about_main_thread && !self.has_signalled && is_computing() {
            processes::signal(worker, stack_signal());
            self.has_signalled = true;
            self.due = Instant::now() + TIME_TO_WRITE_STACK;
            return None;
        }
        let place = innermost_own_frame(&stack).filter(|_| self.has_signalled);
        Some(Whereabouts {
            holds_lock: place.is_some(),
            place,
        })
    }
}

/// From lines such as `  File "<cell t3>", line 2 in work`, of which the innermost is first.
fn innermost_own_frame(stack: &str) -> Option<String> {
    const NOT_THE_USERS: [&str; 4] = ["<repld", "<frozen", "/lib/python", "-packages/"];
    let frames = stack
        .lines()
        .filter_map(|line| line.strip_prefix("  File \"")?.split_once("\", "));
    let mut own = frames.filter(|(file, _)| !NOT_THE_USERS.iter().any(|part| file.contains(part)));
    let (file, line) = own.next()?;
    Some(format!("{file} {}", line.trim_end_matches(" in <module>")))
}
