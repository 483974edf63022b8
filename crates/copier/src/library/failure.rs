//! Why a copy is not made.

use core::fmt;

/// The worker words those that start with a colon.
pub enum Failure {
    /// A system call, with its error number.
    Call(&'static str, i32),
    /// This thread did not take the signal.
    Stuck(i32),
    /// A copy of a thread could not be waited for.
    Unjoinable,
    /// This descriptor has a lock.
    Locked(i32),
    TooMuchSharedMemory,
    /// Some memory is marked as not to be forked.
    MissingMemory,
    TooMany(&'static str),
    /// The clone failed, and its reason is in the report.
    Reported,
}

impl Failure {
    pub fn is(&self, error: i32) -> bool {
        matches!(self, Self::Call(_, number) if *number == error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, text: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(name, error) => write!(text, "{name} failed with errno {error}"),
            Self::Stuck(thread) => write!(text, ":stuck {thread}"),
            Self::Unjoinable => write!(text, ":unjoinable"),
            Self::Locked(descriptor) => write!(text, ":locked {descriptor}"),
            Self::TooMuchSharedMemory => write!(text, ":shared"),
            Self::MissingMemory => write!(text, ":missing"),
            Self::TooMany(things) => write!(text, "the session has too many {things}"),
            Self::Reported => Ok(()),
        }
    }
}
