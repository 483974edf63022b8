//! Text in a fixed buffer.

use core::ffi::CStr;
use core::fmt::{self, Write};

/// Room for a line on each of a few thousand threads and descriptors.
pub const REPORT: usize = 1 << 16;

/// It always ends with a NUL. What does not fit is left out.
pub struct Text<'a> {
    buffer: &'a mut [u8],
    length: usize,
}

impl<'a> Text<'a> {
    pub fn new(buffer: &'a mut [u8]) -> Self {
        buffer[0] = 0;
        Self { buffer, length: 0 }
    }

    pub fn add(&mut self, text: fmt::Arguments<'_>) {
        // `write_str` never fails.
        let _ = self.write_fmt(text);
    }

    pub fn add_bytes(&mut self, bytes: &[u8]) {
        let end = self.length + bytes.len();
        if end < self.buffer.len() {
            self.buffer[self.length..end].copy_from_slice(bytes);
            self.buffer[end] = 0;
            self.length = end;
        }
    }

    pub fn clear(&mut self) {
        self.length = 0;
        self.buffer[0] = 0;
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

impl Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.add_bytes(text.as_bytes());
        Ok(())
    }
}

/// A few words for a system call.
pub struct Name([u8; 48]);

impl Name {
    pub fn new(text: fmt::Arguments<'_>) -> Self {
        let mut bytes = [0; 48];
        Text::new(&mut bytes).add(text);
        Self(bytes)
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

pub fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
}

pub fn number(word: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(word).ok()?, radix).ok()
}

/// FNV-1a, begun from `seed`.
pub fn hash(seed: u64, bytes: &[u8]) -> u64 {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    let start = seed.to_le_bytes().iter().fold(0xcbf2_9ce4_8422_2325, mix);
    bytes.iter().fold(start, mix)
}
