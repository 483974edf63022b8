//! Small helpers for short texts.

use std::borrow::Cow;
use std::time::Duration;

/// A time as short as it can be said.
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{}ms", time.as_millis()),
        1..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..120 => format!("{seconds}s"),
        seconds @ 120..7200 => format!("{}m", seconds / 60),
        seconds => format!("{}h", seconds / 3600),
    }
}

/// `text` within about `budget` bytes, keeping both ends.
pub fn clip(text: &str, budget: usize) -> Cow<'_, str> {
    if text.len() <= budget {
        return text.into();
    }
    let head_end = text.floor_char_boundary(budget * 2 / 5);
    let tail_start = text.ceil_char_boundary(text.len() - budget * 3 / 5);
    format!("{} […] {}", &text[..head_end], &text[tail_start..]).into()
}

/// The items with commas between them, or "none".
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() {
        "none".into()
    } else {
        items.join(", ")
    }
}

/// The items before the last `count`, and those last ones.
pub fn split_latest<T>(items: &[T], count: usize) -> (&[T], &[T]) {
    items.split_at(items.len().saturating_sub(count))
}

/// Whether it can name a session or a checkpoint.
pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c))
}
