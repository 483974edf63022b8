//! Credentials that are short or plain enough to turn up by chance. They are hidden only where
//! they are a whole value.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::spelling;

/// With fewer characters, it is as likely to be any other result.
pub const SHORTEST: usize = 3;

/// Programs give these all the time, and they keep nothing secret.
pub fn is_commonplace(value: &str) -> bool {
    let mut words = "true false yes off null none undefined deleted anonymous".split(' ');
    value.chars().count() < SHORTEST || words.any(|word| word.eq_ignore_ascii_case(value))
}

/// A path, a URL or a time zone.
pub fn is_place(value: &str) -> bool {
    let is_path = value.starts_with('/') && !value.contains(['+', '=']);
    let is_time_zone = value.split_once('/').is_some_and(|(area, _)| {
        "Africa America Asia Atlantic Australia Europe Indian Pacific"
            .split(' ')
            .any(|known| known == area)
    });
    is_path || is_time_zone || value.starts_with("http") && value.contains("://")
}

/// Whether a cookie only keeps a place, a small number, a language or a theme.
pub fn is_setting(value: &str) -> bool {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)^(?:\d{1,4}|[a-z]{2}[-_][a-z]{2}|dark|light|auto|system|default|utc)$")
            .expect("the pattern is valid")
    });
    is_commonplace(value) || SETTING.is_match(value) || is_place(&spelling::decoded(value))
}

/// Whether `place` is all of `text`, of a string in data, or of a value in a form or a query.
pub fn is_whole_value(text: &[u8], place: Range<usize>) -> bool {
    let (before, after) = (&text[..place.start], &text[place.end..]);
    match before {
        [] => after.is_empty(),
        [.., b'='] => after
            .first()
            .is_none_or(|next| b"&;\"\t\r\n ".contains(next)),
        // Inside a JSON string, a backslash comes before each quote.
        [lead @ .., b'\\', b'"'] => is_string_value(lead, after.strip_prefix(br#"\""#)),
        [lead @ .., quote @ (b'"' | b'\'')] => is_string_value(lead, after.strip_prefix(&[*quote])),
        _ => false,
    }
}

/// By what is before and after its quotes. A key, a quotation and a name in a tree are no values.
fn is_string_value(before: &[u8], after: Option<&[u8]>) -> bool {
    let mark = before.trim_ascii_end().last();
    mark.is_none_or(|mark| b"[(,:=".contains(mark))
        && after.is_some_and(|after| !after.starts_with(b":"))
}
