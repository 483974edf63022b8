//! How large a terminal is.

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const COLUMNS: RangeInclusive<u16> = 10..=1000;
const ROWS: RangeInclusive<u16> = 2..=500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    columns: NonZero<u16>,
    rows: NonZero<u16>,
}

impl Size {
    /// `None` if no program could use it.
    pub fn new(columns: u16, rows: u16) -> Option<Self> {
        Some(Self {
            columns: NonZero::new(columns).filter(|_| COLUMNS.contains(&columns))?,
            rows: NonZero::new(rows).filter(|_| ROWS.contains(&rows))?,
        })
    }

    pub fn columns(self) -> NonZero<u16> {
        self.columns
    }

    pub fn rows(self) -> NonZero<u16> {
        self.rows
    }
}

/// Wide, because programs cut or wrap their output to fit.
impl Default for Size {
    fn default() -> Self {
        Self::new(200, 50).expect("the usual size is within the limits")
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = text
            .split_once(['x', 'X'])
            .and_then(|(columns, rows)| Self::new(columns.parse().ok()?, rows.parse().ok()?));
        size.ok_or("a size is COLSxROWS, such as 80x24: 10 to 1000 columns, and 2 to 500 rows")
    }
}
