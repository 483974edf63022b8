//! Names of keys, as tmux spells them.

#[rustfmt::skip]
const KEYS: &[(&str, &str)] = &[
    ("Enter", "\r"), ("Return", "\r"), ("Tab", "\t"), ("BTab", "\x1b[Z"), ("Space", " "),
    ("Escape", "\x1b"), ("Esc", "\x1b"), ("BSpace", "\x7f"), ("Backspace", "\x7f"),
    ("Insert", "\x1b[2~"), ("Delete", "\x1b[3~"), ("DC", "\x1b[3~"), ("PageUp", "\x1b[5~"),
    ("PgUp", "\x1b[5~"), ("PPage", "\x1b[5~"), ("PageDown", "\x1b[6~"), ("PgDn", "\x1b[6~"),
    ("NPage", "\x1b[6~"), ("F1", "\x1bOP"), ("F2", "\x1bOQ"), ("F3", "\x1bOR"), ("F4", "\x1bOS"),
    ("F5", "\x1b[15~"), ("F6", "\x1b[17~"), ("F7", "\x1b[18~"), ("F8", "\x1b[19~"),
    ("F9", "\x1b[20~"), ("F10", "\x1b[21~"), ("F11", "\x1b[23~"), ("F12", "\x1b[24~"),
];
const CURSOR_KEYS: &[(&str, char)] = &[
    ("Up", 'A'),
    ("Down", 'B'),
    ("Right", 'C'),
    ("Left", 'D'),
    ("Home", 'H'),
    ("End", 'F'),
];

/// What a terminal sends for the key. Anything that names no key is typed as it is.
pub fn encode(key: &str, application_cursor: bool) -> String {
    if let Some((_, bytes)) = KEYS.iter().find(|(name, _)| *name == key) {
        return (*bytes).into();
    }
    if let Some((_, letter)) = CURSOR_KEYS.iter().find(|(name, _)| *name == key) {
        return format!("\x1b{}{letter}", if application_cursor { 'O' } else { '[' });
    }
    match key.split_once(['-', '+']) {
        Some(("C" | "Ctrl", letter)) if letter.len() == 1 => {
            char::from(letter.as_bytes()[0] & 0x1f).into()
        }
        Some(("M" | "Alt", rest)) if !rest.is_empty() => {
            format!("\x1b{}", encode(rest, application_cursor))
        }
        _ => key.replace('\n', "\r"),
    }
}
