//! The `lines` argument.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::Error;

/// Lines counted from 1, both ends included: `120:180`, `120`, `120:`, `:50`, or `-20:` for the
/// last 20.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRange(Span);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Span {
    Between(usize, usize),
    Last(usize),
}

impl LineRange {
    /// The lines meant in an output of `total` lines; empty if they lie past its end.
    pub(crate) fn within(self, total: usize) -> RangeInclusive<usize> {
        match self.0 {
            Span::Between(first, last) => first..=last.min(total),
            Span::Last(count) => total.saturating_sub(count) + 1..=total,
        }
    }
}

impl FromStr for LineRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = |digits: &str| {
            digits
                .trim()
                .parse()
                .map(NonZeroUsize::get)
                .map_err(|_| Error::BadRange(text.to_owned()))
        };
        let number_or = |digits: &str, default| {
            if digits.is_empty() {
                Ok(default)
            } else {
                number(digits)
            }
        };
        let span = match text.trim().split_once(':') {
            Some((first, "")) if first.starts_with('-') => Span::Last(number(&first[1..])?),
            Some((first, last)) => {
                Span::Between(number_or(first, 1)?, number_or(last, usize::MAX)?)
            }
            None => Span::Between(number(text)?, number(text)?),
        };
        match span {
            Span::Between(first, last) if first > last => Err(Error::ReversedRange { first, last }),
            span => Ok(Self(span)),
        }
    }
}
