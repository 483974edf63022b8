//! What an operation gives back.

use serde_json::Value;

#[derive(Default)]
pub struct Answer {
    /// For an agent. Credentials are masked unless it asked to see them.
    pub text: String,
    /// For code, with the real values.
    pub data: Value,
    pub png: Option<Vec<u8>>,
}

impl Answer {
    pub(crate) fn new(text: impl Into<String>, data: Value) -> Self {
        Self {
            text: text.into(),
            data,
            png: None,
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NoChrome(String),
    #[error("The connection to Chrome is lost. The next call reconnects.")]
    Disconnected,
    #[error("The tab has {0}.")]
    TabGone(&'static str),
    #[error("The tab has crashed; browser_navigate loads it again.")]
    Crashed,
    #[error("{0}")]
    Timeout(String),
    #[error("The page shows {0}. Answer it with browser_dialog.")]
    Dialog(String),
    #[error("Chrome refused {method}: {message}")]
    Refused { method: String, message: String },
    /// What was asked for is not there, or cannot be done to it.
    #[error("{0}")]
    Failed(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Failed(format!("SQL: {error}"))
    }
}

pub type Result<T> = std::result::Result<T, Error>;
