//! Keys, as `Input.dispatchKeyEvent` wants them.

use serde_json::{Value, json};

use crate::answer::{Error, Result};

#[rustfmt::skip]
const NAMED: &[(&str, u32)] = &[
    ("Backspace", 8), ("Tab", 9), ("Enter", 13), ("Escape", 27), ("Space", 32), ("PageUp", 33),
    ("PageDown", 34), ("End", 35), ("Home", 36), ("ArrowLeft", 37), ("ArrowUp", 38),
    ("ArrowRight", 39), ("ArrowDown", 40), ("Insert", 45), ("Delete", 46), ("F1", 112), ("F2", 113),
    ("F3", 114), ("F4", 115), ("F5", 116), ("F6", 117), ("F7", 118), ("F8", 119), ("F9", 120),
    ("F10", 121), ("F11", 122), ("F12", 123),
];
const MODIFIERS: &[(&str, u32)] = &[
    ("alt", 1),
    ("control", 2),
    ("ctrl", 2),
    ("meta", 4),
    ("cmd", 4),
    ("shift", SHIFT),
];
const SHIFT: u32 = 8;

/// The events that press and release a key such as `a`, `Enter` or `Control+a`.
pub fn events(combination: &str) -> Result<[Value; 2]> {
    let mut name = combination;
    let mut modifiers = 0;
    while let Some((first, rest)) = name.split_once('+')
        && let Some((_, bit)) = MODIFIERS
            .iter()
            .find(|(modifier, _)| first.eq_ignore_ascii_case(modifier))
    {
        name = rest;
        modifiers |= bit;
    }
    let is_named = |(known, _): &&(&str, u32)| {
        [known, known.trim_start_matches("Arrow")]
            .iter()
            .any(|known| known.eq_ignore_ascii_case(name))
    };
    let (key, code, number, text) = match (NAMED.iter().find(is_named), name.parse::<char>()) {
        (Some(("Space", _)), _) | (_, Ok(' ')) => (" ".into(), "Space".into(), 32, " ".into()),
        (Some((known, number)), _) => (
            known.to_string(),
            known.to_string(),
            *number,
            if *known == "Enter" { "\r" } else { "" }.into(),
        ),
        (_, Ok(character)) => {
            let upper = character.to_ascii_uppercase();
            let key = if modifiers & SHIFT == 0 {
                character
            } else {
                upper
            }
            .to_string();
            let code = match upper {
                'A'..='Z' => format!("Key{upper}"),
                '0'..='9' => format!("Digit{upper}"),
                _ => String::new(),
            };
            (
                key.clone(),
                code,
                if upper.is_ascii_alphanumeric() {
                    upper.into()
                } else {
                    0
                },
                key,
            )
        }
        _ => {
            return Err(Error::Failed(format!(
                "There is no key {combination:?}. Write one character or a name such as Enter, \
                 Tab, Escape or ArrowDown, after any of Control+, Alt+, Shift+ and Meta+."
            )));
        }
    };
    let text = if modifiers & !SHIFT == 0 {
        text
    } else {
        String::new()
    };
    let event = |kind: &str| {
        json!({
            "type": kind,
            "key": key,
            "code": code,
            "windowsVirtualKeyCode": number,
            "modifiers": modifiers,
            "text": if kind == "keyDown" { &text } else { "" },
        })
    };
    Ok([
        event(if text.is_empty() {
            "rawKeyDown"
        } else {
            "keyDown"
        }),
        event("keyUp"),
    ])
}
