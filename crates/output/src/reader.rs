//! An output as it stood at one moment, read by offset from memory and the file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::layout::Layout;
use crate::position::{Gap, Position};
use crate::text::Text;

/// How much text a cut may give up to land on a line end.
const CUT_SLACK: usize = 256;
const MAX_CHAR_BYTES: usize = 4;
const BUFFER_BYTES: usize = 64 * 1024;

/// A snapshot of an [`Output`](crate::Output). Its methods block on the file.
pub struct Reader {
    file: Option<(File, Layout)>,
    head: String,
    /// Copied, because the file's version of it can be redrawn under us.
    recent: String,
    pub(crate) end: Position,
    /// The text that is neither in the file nor in memory.
    pub(crate) gap: Option<Gap>,
    /// Why saving failed, if it did.
    pub(crate) loss: Option<String>,
}

impl Reader {
    pub(crate) fn new(text: &Text, file: Option<(File, Layout)>, loss: Option<String>) -> Self {
        let gap = match &file {
            Some((_, layout)) => layout.gap,
            None => Some(Gap {
                from: Position::default().after(text.head.as_bytes()),
                to: text.start,
            }),
        };
        let gap = gap
            .map(|gap| {
                if gap.to.offset < text.start.offset {
                    gap
                } else {
                    Gap {
                        to: text.start,
                        ..gap
                    }
                }
            })
            .filter(|gap| gap.from.offset < gap.to.offset);
        Self {
            file,
            head: text.head.clone(),
            recent: text.recent.clone(),
            end: text.end(),
            gap,
            loss,
        }
    }

    /// As if the output had ended there.
    pub(crate) fn ending_at(mut self, end: Position) -> Self {
        let Some(surplus) = self.end.offset.checked_sub(end.offset) else {
            return self;
        };
        let kept = self.recent.len().saturating_sub(surplus);
        // A redraw may have moved the characters since that place was found.
        if !self.recent.is_char_boundary(kept) {
            return self;
        }
        self.recent.truncate(kept);
        self.end = end;
        self.gap = self.gap.filter(|gap| gap.from.offset < end.offset);
        if let Some(gap) = self.gap.as_mut().filter(|gap| end.offset < gap.to.offset) {
            gap.to = end;
        }
        self
    }

    /// The bytes of `range`, which must not touch the gap.
    pub(crate) fn stream(&self, range: Range<usize>) -> impl BufRead {
        BufReader::with_capacity(
            range.len().min(BUFFER_BYTES),
            Stream {
                reader: self,
                range,
            },
        )
    }

    pub(crate) fn bytes(&self, range: Range<usize>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; range.len()];
        Stream {
            reader: self,
            range,
        }
        .read_exact(&mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn text(&self, range: Range<usize>) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(range)?).into_owned())
    }

    pub(crate) fn for_each_chunk(
        &self,
        range: Range<usize>,
        mut visit: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut stream = self.stream(range);
        while let chunk @ [_, ..] = stream.fill_buf()? {
            visit(chunk)?;
            let len = chunk.len();
            stream.consume(len);
        }
        Ok(())
    }

    fn advance(&self, mut position: Position, to: usize) -> io::Result<Position> {
        self.for_each_chunk(position.offset..to, |chunk| {
            position = position.after(chunk);
            Ok(())
        })?;
        Ok(position)
    }

    /// The gap, if any of it lies after `from`.
    pub(crate) fn gap_after(&self, from: Position) -> Option<Gap> {
        self.gap.filter(|gap| from.offset < gap.to.offset)
    }

    /// Where a head of at most `len` bytes that starts at `from` should end.
    pub(crate) fn head_end(&self, from: Position, len: usize) -> io::Result<Position> {
        let available = self
            .gap_after(from)
            .map_or(self.end.offset, |gap| gap.from.offset);
        let limit = from.offset + len.min(available.saturating_sub(from.offset));
        let near = limit
            .saturating_sub((len / 2).clamp(MAX_CHAR_BYTES, CUT_SLACK))
            .max(from.offset);
        let bytes = self.bytes(near..limit)?;
        let end = match memchr::memrchr(b'\n', &bytes) {
            Some(index) => near + index + 1,
            None => {
                limit
                    - bytes
                        .utf8_chunks()
                        .last()
                        .map_or(0, |chunk| chunk.invalid().len())
            }
        };
        self.advance(from, end)
    }

    /// Where a tail of at most `len` bytes should start. There must be a gap, or more than `len`
    /// bytes.
    pub(crate) fn tail_start(&self, len: usize) -> io::Result<Position> {
        let limit = self.end.offset.saturating_sub(len);
        if let Some(gap) = self.gap.filter(|gap| limit <= gap.to.offset) {
            return Ok(gap.to);
        }
        // From one byte earlier, to see whether the limit is already the start of a line.
        let bytes = self.bytes(
            limit - 1
                ..self
                    .end
                    .offset
                    .min(limit + (len / 2).clamp(MAX_CHAR_BYTES, CUT_SLACK)),
        )?;
        let newline = memchr::memchr(b'\n', &bytes[..bytes.len() - 1]);
        let continuation_bytes = bytes[1..]
            .iter()
            .take_while(|&&byte| byte & 0xc0 == 0x80)
            .count();
        let skipped = newline.unwrap_or(continuation_bytes);
        let start = Position {
            offset: limit + skipped,
            newlines: 0,
            mid_line: bytes[skipped] != b'\n',
        };
        let tail_newlines = self.advance(start, self.end.offset)?.newlines;
        Ok(Position {
            newlines: self.end.newlines.saturating_sub(tail_newlines),
            ..start
        })
    }

    /// Says which text is gone, and why.
    pub(crate) fn describe(&self, gap: Gap) -> String {
        match &self.loss {
            Some(reason) => format!("{gap} ({}) could not be saved: {reason}", gap.size()),
            None => format!("{gap} ({}) dropped at the size cap", gap.size()),
        }
    }
}

struct Stream<'a> {
    reader: &'a Reader,
    range: Range<usize>,
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Reader {
            file,
            head,
            recent,
            end,
            ..
        } = self.reader;
        let offset = self.range.start;
        let recent_start = end.offset - recent.len();
        let len = buffer.len().min(self.range.len());
        let count = if len == 0 {
            0
        } else if offset >= recent_start {
            (&recent.as_bytes()[offset - recent_start..]).read(&mut buffer[..len])?
        } else if let Some((file, layout)) = file {
            let len = len.min(recent_start - offset);
            file.read_exact_at(&mut buffer[..len], layout.file_offset(offset) as u64)?;
            len
        } else {
            (&head.as_bytes()[offset..]).read(&mut buffer[..len])?
        };
        self.range.start += count;
        Ok(count)
    }
}
