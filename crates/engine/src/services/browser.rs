//! The engine's one browser, for tools and for Python.

use std::sync::{Arc, OnceLock};

use repld_browser::Browser;

#[derive(Default)]
pub struct BrowserOwner(OnceLock<Arc<Browser>>);

impl BrowserOwner {
    /// Makes it on first use.
    pub fn get(&self) -> Result<Arc<Browser>, repld_browser::Error> {
        if let Some(browser) = self.existing() {
            return Ok(browser.clone());
        }
        let made = repld_session::aside(Browser::new)?;
        Ok(self.0.get_or_init(|| Arc::new(made)).clone())
    }

    pub fn existing(&self) -> Option<&Arc<Browser>> {
        self.0.get()
    }
}
