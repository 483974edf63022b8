//! Gets a long line or a long statement to R's console, where it runs as any other does.

use std::collections::VecDeque;

use crate::socket::Writer;
use crate::terminal::statement::Statement;

/// R's console takes 4,096 bytes at a time, and may fail where that cuts a character in two.
const MAX_LINE: usize = 4000;
/// Ends a piece of a line. The console reads no further, and so never sees the newline.
pub const NO_NEWLINE: &str = "\0\0";
/// `\U{0001F600}` is the longest.
const LONGEST_ESCAPE: usize = 12;
/// The console parses an unfinished statement again at each piece, so the time grows with the
/// square of their number.
const MOST_PIECES: usize = 200;
/// The name under which the profile keeps a loaded statement.
const LOADED: &str = ".repld_statement";

pub fn split_off_excess(line: &mut String) -> Option<String> {
    if line.len() <= MAX_LINE {
        return None;
    }
    let bytes = line.as_bytes();
    let is_safe = |cut: &usize| {
        // R quits if nothing but spaces follows a statement's end.
        let ends_in_code = !b" \t;\\".contains(&bytes[cut - 1]);
        let may_be_in_escape = bytes[cut - LONGEST_ESCAPE..*cut].contains(&b'\\');
        line.is_char_boundary(*cut) && ends_in_code && (bytes[*cut] == b'\\' || !may_be_in_escape)
    };
    let cut = (LONGEST_ESCAPE..=MAX_LINE).rfind(is_safe);
    let rest = line.split_off(cut.unwrap_or(line.floor_char_boundary(MAX_LINE)));
    line.push_str(NO_NEWLINE);
    Some(rest)
}

/// Has R parse a long statement once, into a promise. Typing that promise's name then evaluates it
/// at the top level, with no function of ours on the stack, and the console prints its value.
#[derive(Default)]
pub struct LongStatements {
    offer: Option<Offer>,
    offers_made: u64,
}

struct Offer {
    lines: usize,
    /// Of the input, with these. A cancel changes that.
    lines_left: usize,
    /// It has parsed as exactly one statement. If not, its lines are typed after all.
    is_loaded: bool,
}

impl LongStatements {
    /// Returns the line that loads the next statement, if that is long.
    pub fn prepare(&mut self, lines: &mut VecDeque<String>, pipe: &Writer) -> Option<String> {
        if let Some(offer) = self.offer.take() {
            if offer.is_loaded && offer.lines_left == lines.len() {
                lines.drain(..offer.lines);
                lines.push_front(LOADED.into());
            }
            return None;
        }
        let count = long_statement(lines)?;
        self.offers_made += 1;
        let number = self.offers_made;
        let statement: Vec<&str> = lines.range(..count).map(String::as_str).collect();
        // The number shows that this text is not what an interrupt left in the pipe.
        let text = format!("{number}\n{}", statement.join("\n"));
        let load = format!(
            r#"base::getOption("repld")$load({}, "{number}")"#,
            text.len()
        );
        pipe.send_bytes(text.into());
        self.offer = Some(Offer {
            lines: count,
            lines_left: lines.len(),
            is_loaded: false,
        });
        Some(load)
    }

    pub fn confirm(&mut self) {
        if let Some(offer) = &mut self.offer {
            offer.is_loaded = true;
        }
    }
}

/// How many lines the first statement seems to have, if it is long.
fn long_statement(lines: &VecDeque<String>) -> Option<usize> {
    let mut statement = Statement::default();
    let mut pieces = 0;
    for line in lines {
        statement.add(line);
        pieces += 1 + line.len() / MAX_LINE;
        let ends_in_operator = line.trim_end().ends_with(['+', '%', '>', '-']);
        if !statement.is_open() && (!ends_in_operator || line.contains('#')) {
            return (pieces > MOST_PIECES).then_some(statement.lines());
        }
    }
    None
}
