//! Hides the credentials that were known at one moment.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match};
use regex::{Captures, Regex};

use super::{Known, MASK, names, short, spelling};

/// A shorter value is hidden only where it is a whole word.
const SHORTEST_INSIDE_WORD: usize = 12;
/// Less than this of a value, beside an ellipsis, is chance.
const SHORTEST_PIECE: usize = 8;
/// How far from an ellipsis a value's other end is looked for.
const LONGEST_PIECE: usize = 300;

/// Text to look for, and the part of it to hide.
struct Sign {
    text: String,
    hidden: Range<usize>,
    reach: Reach,
}

/// Where a sign counts.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Anywhere,
    WholeValues,
    /// Whole values that code gave. A page or a body has the word for its own reasons, as a list
    /// of currencies has the one that a cookie keeps.
    Results,
}

pub struct Mask {
    signs: Vec<Sign>,
    finder: AhoCorasick,
    /// For values that were cut short: each as it reads, and each backwards.
    heads: BTreeSet<Vec<u8>>,
    tails: BTreeSet<Vec<u8>>,
}

/// A cookie in a header or `document.cookie`, as an entry of a map, and as Chrome describes it.
fn signs_of_cookie(name: &str, value: &str) -> Vec<Sign> {
    let sign = |before: String, value: &str, after: &str| Sign {
        hidden: before.len()..before.len() + value.len(),
        text: before + value + after,
        reach: Reach::Anywhere,
    };
    let mut signs = vec![sign(format!("{name}="), value, "")];
    let (name, value) = (spelling::in_json(name), spelling::in_json(value));
    for gap in ["", " "] {
        let as_entry = format!(r#""{name}":{gap}""#);
        let as_described = format!(r#""name":{gap}"{name}",{gap}"value":{gap}""#);
        signs.extend([as_entry, as_described].map(|before| sign(before, &value, "\"")));
    }
    signs
}

fn signs_of_value(value: &str, reach: Reach) -> impl Iterator<Item = Sign> {
    spelling::all(value).into_iter().map(move |text| Sign {
        hidden: 0..text.len(),
        text,
        reach,
    })
}

impl Mask {
    pub(super) fn of<'a>(known: impl Iterator<Item = &'a Known>) -> Self {
        let mut signs = Vec::new();
        let mut heads = BTreeSet::new();
        for credential in known {
            match credential {
                Known::Cookie { name, value } => signs.extend(signs_of_cookie(name, value)),
                Known::Word(word) => signs.extend(signs_of_value(word, Reach::WholeValues)),
                Known::CookieWord(word) => signs.extend(signs_of_value(word, Reach::Results)),
                Known::Value(value) => {
                    for sign in signs_of_value(value, Reach::Anywhere) {
                        heads.insert(sign.text.clone().into_bytes());
                        signs.push(sign);
                    }
                }
            }
        }
        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(signs.iter().map(|sign| &sign.text))
            .expect("there are far fewer signs than it can take");
        let tails = heads.iter().map(|value| backwards(value)).collect();
        Self {
            signs,
            finder,
            heads,
            tails,
        }
    }

    /// Hides the known values, and what is named as a credential.
    pub fn all(&self, text: String) -> String {
        quote_numbers(names::mask(self.values(&text)))
    }

    /// Does less than [`all`](Self::all), and is fast enough to search many bodies with.
    pub fn body(&self, text: &str) -> String {
        let masked = self.values(text);
        if masked.trim_start().starts_with(['{', '[']) {
            quote_numbers(names::mask_in_json(masked))
        } else {
            masked
        }
    }

    pub fn header(&self, name: &str, value: &str) -> String {
        match name.to_lowercase().as_str() {
            _ if names::is_sensitive(name) => MASK.into(),
            "location" | "referer" | ":path" => self.all(value.into()),
            _ => self.values(value),
        }
    }

    /// Hides the known values alone.
    pub fn values(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into()
    }

    /// Like [`values`](Self::values), for a script's result, a console argument or a table's cell.
    pub fn result(&self, text: &str) -> String {
        quote_numbers(String::from_utf8_lossy(&self.hide(text.as_bytes(), true)).into())
    }

    pub fn bytes(&self, text: &[u8]) -> Vec<u8> {
        self.hide(text, false)
    }

    fn hide(&self, text: &[u8], is_result: bool) -> Vec<u8> {
        let found = self.finder.find_overlapping_iter(text);
        let counted = found.filter(|found| match self.signs[found.pattern()].reach {
            Reach::Anywhere => true,
            Reach::Results if !is_result => false,
            Reach::Results | Reach::WholeValues => short::is_whole_value(text, found.range()),
        });
        let mut places: Vec<_> = counted
            .filter_map(|found| self.place(text, found))
            .collect();
        if !self.heads.is_empty() {
            places.extend(memchr::memmem::find_iter(text, "…").flat_map(|at| self.cuts(text, at)));
        }
        places.sort_by_key(|place| place.start);
        let mut masked = Vec::with_capacity(text.len());
        let mut done = 0;
        for place in places {
            if place.start >= done {
                masked.extend_from_slice(&text[done..place.start]);
                masked.extend_from_slice(MASK.as_bytes());
            }
            done = done.max(place.end);
        }
        masked.extend_from_slice(&text[done..]);
        masked
    }

    /// Every way in which a known value is written, but for short numbers, which longer ones hold.
    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        let is_telling = |value: &&Vec<u8>| {
            value.len() >= SHORTEST_INSIDE_WORD || !value.iter().all(u8::is_ascii_digit)
        };
        self.heads
            .iter()
            .filter(is_telling)
            .flat_map(|value| str::from_utf8(value))
    }

    fn place(&self, text: &[u8], found: Match) -> Option<Range<usize>> {
        let Sign { hidden, .. } = &self.signs[found.pattern()];
        let joins_words = |at: usize| {
            let pair = at.checked_sub(1).and_then(|before| text.get(before..=at));
            pair.is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
        };
        let is_chance = hidden.len() < SHORTEST_INSIDE_WORD
            && (joins_words(found.start()) || joins_words(found.end()));
        (!is_chance).then(|| found.start() + hidden.start..found.start() + hidden.end)
    }

    /// The start of a value before the ellipsis at `at`, and the end of one after it.
    fn cuts(&self, text: &[u8], at: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let end = at + "…".len();
        let before = &text[at.saturating_sub(LONGEST_PIECE)..at];
        let after = &text[end..text.len().min(end + LONGEST_PIECE)];
        let head = overlap(before, &self.heads).map(|length| at - length..at);
        let tail = overlap(&backwards(after), &self.tails).map(|length| end..end + length);
        head.into_iter().chain(tail)
    }
}

/// Keeps JSON valid where a number, or a part of one, was masked.
fn quote_numbers(text: String) -> String {
    // A string is matched too, so that nothing inside it is.
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?:STRING\s*:|[\[,])\s*(-?[\d.]*\[masked\][\d.]*)|STRING"#;
        Regex::new(&pattern.replace("STRING", r#""(?:[^"\\\n]|\\.)*""#))
            .expect("the pattern is valid")
    });
    if !text.contains(MASK) {
        return text;
    }
    let quote = |found: &Captures<'_>| match found.get(1) {
        Some(number)
            if text[number.end()..]
                .trim_start()
                .starts_with([',', ']', '}']) =>
        {
            let lead = &text[found.get_match().start()..number.start()];
            format!("{lead}\"{MASK}\"")
        }
        _ => found[0].to_owned(),
    };
    NUMBER.replace_all(&text, quote).into()
}

fn backwards(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().rev().copied().collect()
}

/// The length of the longest end of `text` that one of `values` starts with.
fn overlap(text: &[u8], values: &BTreeSet<Vec<u8>>) -> Option<usize> {
    use std::ops::Bound::{Included, Unbounded};
    (SHORTEST_PIECE..=text.len()).rev().find(|length| {
        let piece = &text[text.len() - length..];
        let mut later = values.range::<[u8], _>((Included(piece), Unbounded));
        later.next().is_some_and(|value| value.starts_with(piece))
    })
}
