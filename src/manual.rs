//! The pages of `docs/`, for `repld help` and the guide resource.

macro_rules! pages {
    ($($topic:literal),* $(,)?) => {
        &[$(($topic, include_str!(concat!("../docs/", $topic, ".md")))),*]
    };
}

pub const PAGES: &[(&str, &str)] = pages![
    "guide",
    "python",
    "reload",
    "run",
    "events",
    "console",
    "terminal",
    "servers",
    "r",
    "browser",
    "traffic",
    "pages",
    "gists",
    "checkpoints",
    "dashboard",
    "export",
    "remote",
    "repld-tool",
    "sandbox",
    "bgcmd",
    "mcp-repl",
    "cli",
    "clients",
    "limits",
    "architecture",
    "conformance",
    "performance"
];

pub fn page(topic: &str) -> Option<&'static str> {
    PAGES
        .iter()
        .find(|(name, _)| *name == topic)
        .map(|(_, text)| *text)
}

/// One line for each topic, with its page's title.
pub fn index() -> String {
    let title = |text: &'static str| {
        text.lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("# ")
    };
    PAGES
        .iter()
        .map(|(topic, text)| format!("  {topic:<14}{}\n", title(text)))
        .collect()
}
