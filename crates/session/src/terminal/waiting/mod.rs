//! Asks the kernel whether the foreground program is waiting for the terminal.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

pub use system::{has_input, probe};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The main thread of this process is blocked on the terminal alone, with no timeout.
    #[cfg_attr(target_os = "macos", expect(dead_code))]
    Sure(i32),
    /// This process waits for the terminal among other things, as an event loop or ssh always does,
    /// or cannot be seen.
    Perhaps {
        reader: i32,
        others_run: bool,
    },
    No {
        running: bool,
    },
}
