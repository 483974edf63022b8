//! Asks the kernel whether the foreground program is waiting for the terminal.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

pub use system::{has_input, is_redirected, probe, probe_behind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The main thread of this process is blocked on the terminal alone, with no timeout.
    #[cfg_attr(target_os = "macos", expect(dead_code))]
    Sure(Place),
    /// This process waits for the terminal among other things, as an event loop or ssh always does,
    /// or cannot be seen.
    Perhaps {
        reader: i32,
        others_run: bool,
        /// One of its other threads is blocked on the terminal alone.
        is_reading: bool,
    },
    No {
        running: bool,
    },
}

impl Wait {
    /// Whether some thread of the foreground program is at work.
    pub fn is_running(self) -> bool {
        match self {
            Self::Sure(_) => false,
            Self::Perhaps { others_run, .. } => others_run,
            Self::No { running } => running,
        }
    }

    /// A wrapper always listens, so its program's wait is the one that counts. That is never sure,
    /// as input or output may be on its way through.
    pub fn behind(self, wrapper: i32) -> Self {
        let is_reading = match self {
            Self::No { .. } => return self,
            Self::Sure(_) => true,
            Self::Perhaps { is_reading, .. } => is_reading,
        };
        Self::Perhaps {
            reader: wrapper,
            others_run: self.is_running(),
            is_reading,
        }
    }
}

/// Where in its code a process is blocked. It is the same each time at a REPL's main prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub reader: i32,
    stack_pointer: Option<u64>,
}
