//! Some programs go back up over a line that they have taken, to draw it again in colour or with
//! its indent. That is no more output than the echo was.

use super::escapes::{self, Extent};

/// More than any redraw of a line.
const MAX_DRAWN: usize = 1 << 20;

/// Follows the cursor from the end of an echo to the first output.
#[derive(Default)]
pub struct Redraw {
    /// How far the cursor is above the row after the echo.
    rows_up: usize,
    /// What has been drawn up there.
    drawn: Vec<u8>,
}

impl Redraw {
    /// Adds to `output` what is no redraw of `wanted`. Returns whether one may still come.
    pub fn filter(&mut self, mut bytes: &[u8], wanted: &[u8], output: &mut Vec<u8>) -> bool {
        while let Some(token) = first_token(bytes) {
            let was_up = self.rows_up > 0;
            self.rows_up = self.rows_up.saturating_add_signed(rows_risen(token));
            let is_up = was_up || self.rows_up > 0;
            let is_output = !is_up && matches!(token, [b'\n' | b'!'..]);
            if is_output || self.drawn.len() > MAX_DRAWN {
                break;
            }
            bytes = &bytes[token.len()..];
            if !is_up {
                output.extend_from_slice(token);
                continue;
            }
            self.drawn.extend_from_slice(token);
            if self.rows_up == 0 {
                let is_blank = escapes::outside(&self.drawn).all(|(_, byte)| byte <= b' ');
                if !is_blank && escapes::end_of_match(&self.drawn, wanted).is_none() {
                    output.append(&mut self.drawn);
                    output.extend_from_slice(bytes);
                    return false;
                }
                self.drawn.clear();
            }
        }
        if !bytes.is_empty() {
            self.give_up(output);
            output.extend_from_slice(bytes);
        }
        bytes.is_empty()
    }

    pub fn give_up(&mut self, output: &mut Vec<u8>) {
        output.append(&mut self.drawn);
    }
}

/// An escape sequence, or one byte.
fn first_token(bytes: &[u8]) -> Option<&[u8]> {
    let length = match *bytes.first()? {
        0x1b if let Extent::Whole(length) = escapes::extent(bytes) => length,
        _ => 1,
    };
    Some(&bytes[..length])
}

fn rows_risen(token: &[u8]) -> isize {
    let count = |digits| {
        let number = str::from_utf8(digits).ok().and_then(|it| it.parse().ok());
        number.map_or(1, |rows: isize| rows.max(1))
    };
    match token {
        b"\n" => -1,
        [0x1b, b'[', digits @ .., b'A' | b'F'] => count(digits),
        [0x1b, b'[', digits @ .., b'B' | b'E'] => -count(digits),
        _ => 0,
    }
}
