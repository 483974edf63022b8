//! A service's failure, as the session's code meets it.

use serde::Serialize;

/// Raised in the session as the exception of that name.
#[derive(Debug, Serialize)]
pub struct Refusal {
    class: &'static str,
    message: String,
}

impl Refusal {
    pub fn new(class: &'static str, message: impl ToString) -> Self {
        Self {
            class,
            message: message.to_string(),
        }
    }
}
