//! Someone at the dashboard, in real Chromium. Playwright plays them, from a project of its own.

use super::{Mcp, Project, notebook_session};

const OPEN: &str = r##"
import re, shutil
from playwright.sync_api import expect, sync_playwright

flags = "gpu quic sync background-networking component-update".split()
chromium = sync_playwright().start().chromium.launch(
    executable_path=shutil.which("chromium"), args=[f"--disable-{flag}" for flag in flags]
)
page = chromium.new_page(viewport={"width": 1200, "height": 700})
page.set_default_timeout(24_000)
expect.set_options(timeout=24_000)
errors = []
page.on("pageerror", lambda error: errors.append(str(error)))
at = page.locator
"##;

pub struct Person {
    mcp: Mcp,
    _desk: Project,
}

impl Person {
    pub fn opens_dashboard_of(project: &Project) -> Self {
        let (_desk, mcp) = notebook_session();
        let mut person = Self { mcp, _desk };
        person.mcp.ok(OPEN);
        let url = project.ok(&["dashboard"]);
        person.does(&format!("page.goto({:?});", url.trim()));
        person.sees("#connection", "live");
        person
    }

    /// Runs Python, with Playwright's `page` and `expect`. `at` makes a locator.
    #[track_caller]
    pub fn does(&mut self, code: &str) -> String {
        self.mcp.ok(&format!("assert not errors, errors\n{code}"))
    }

    #[track_caller]
    pub fn clicks(&mut self, selector: &str) {
        self.does(&format!("at({selector:?}).click()"));
    }

    pub fn goes_offline(&mut self) {
        // Going offline alone would not end a stream that is under way.
        self.does("page.context.set_offline(True); page.evaluate('stop()')");
        self.sees("#banner", "has not answered since");
    }

    pub fn comes_online(&mut self) {
        self.does("page.context.set_offline(False)");
    }

    /// Waits until what the selector finds has this text.
    #[track_caller]
    pub fn sees(&mut self, selector: &str, text: &str) {
        self.does(&format!(
            "expect(at({selector:?})).to_contain_text({text:?})"
        ));
    }

    /// Waits until the selector finds this many.
    #[track_caller]
    pub fn counts(&mut self, selector: &str, count: usize) {
        self.does(&format!("expect(at({selector:?})).to_have_count({count})"));
    }

    /// Waits until what the selector finds is on the screen, with no scrolling.
    #[track_caller]
    pub fn has_in_view(&mut self, selector: &str) {
        self.does(&format!("expect(at({selector:?})).to_be_in_viewport()"));
    }
}
