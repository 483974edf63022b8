//! What the engine does for code inside a session.

mod browser;
mod gates;
mod glob;
mod refusal;
mod watch;
mod webhooks;

pub use browser::BrowserOwner;
pub use gates::{GateAnswer, Gates};
pub use refusal::Refusal;
pub use watch::Watch;
pub use webhooks::{Delivery, Route, Webhooks, random_token};
