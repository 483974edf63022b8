//! The VT100's second character set, in which `lqk` is the top of a box.

use super::escapes;

/// What stands for the characters from `_` to `~`.
const GLYPHS: [char; 32] = [
    ' ', '◆', '▒', '␉', '␌', '␍', '␊', '°', '±', '␤', '␋', '┘', '┐', '┌', '└', '┼', '⎺', '⎻', '─',
    '⎼', '⎽', '├', '┤', '┴', '┬', '│', '≤', '≥', 'π', '≠', '£', '·',
];

/// Leaves escape sequences as they are.
pub fn translate(bytes: &[u8]) -> Vec<u8> {
    let mut translated = Vec::new();
    let mut copied = 0;
    for (place, byte) in escapes::outside(bytes) {
        if let b'_'..=b'~' = byte {
            let glyph = GLYPHS[usize::from(byte - b'_')];
            translated.extend_from_slice(&bytes[copied..place]);
            translated.extend_from_slice(glyph.encode_utf8(&mut [0; 4]).as_bytes());
            copied = place + 1;
        }
    }
    translated.extend_from_slice(&bytes[copied..]);
    translated
}
