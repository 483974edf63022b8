//! Sorts the bytes of the output pipe by task.
//!
//! A frame is the session's magic, a task number (u64), a length (u16) and that many bytes,
//! little-endian. Bytes outside frames belong to the task in front. Two lengths have a meaning of
//! their own. 0xffff brings the task to the front, and has no bytes after it. 0 begins a [`Block`],
//! and has its kind (u8), its number of lines (u32) and its tag (u32).

use memchr::memmem::Finder;

use crate::{Block, PieceKind, Report, TaskId};

pub const MAGIC_LENGTH: usize = 6;
const HEADER_LENGTH: usize = MAGIC_LENGTH + 10;
const BLOCK_LENGTH: usize = 9;
const TO_FRONT: u16 = u16::MAX;

enum Frame<'a> {
    Output(&'a [u8]),
    Block(Block),
    ToFront,
}

/// Joins the payloads of a task's successive frames, so that they are reported as one piece.
struct Batch<R> {
    task: TaskId,
    bytes: Vec<u8>,
    report: R,
}

impl<R: FnMut(Report<'_>)> Batch<R> {
    fn add(&mut self, task: TaskId, payload: &[u8]) {
        if task != self.task {
            self.flush();
            self.task = task;
        }
        self.bytes.extend_from_slice(payload);
    }

    fn report(&mut self, report: Report<'_>) {
        self.flush();
        (self.report)(report);
    }

    fn flush(&mut self) {
        if !self.bytes.is_empty() {
            (self.report)(Report::Output {
                task: self.task,
                bytes: &self.bytes,
            });
            self.bytes.clear();
        }
    }
}

pub struct Frames {
    magic: Finder<'static>,
    /// The start of a frame whose end has not been read yet.
    partial: Vec<u8>,
    pub front: TaskId,
}

impl Frames {
    pub fn new(magic: [u8; MAGIC_LENGTH]) -> Self {
        Self {
            magic: Finder::new(&magic).into_owned(),
            partial: Vec::new(),
            front: TaskId::default(),
        }
    }

    pub fn magic(&self) -> &[u8] {
        self.magic.needle()
    }

    /// `last` says that no more of a frame can follow, because the pipe has been emptied.
    pub fn feed(&mut self, bytes: &[u8], last: bool, report: impl FnMut(Report<'_>)) {
        let mut joined = std::mem::take(&mut self.partial);
        let mut rest = bytes;
        if !joined.is_empty() {
            joined.extend_from_slice(bytes);
            rest = &joined;
        }
        let mut batch = Batch {
            task: self.front,
            bytes: Vec::new(),
            report,
        };
        while !rest.is_empty() {
            if let Some((task, frame)) = self.frame_at(rest) {
                rest = &rest[HEADER_LENGTH..];
                match frame {
                    Frame::Output(payload) => {
                        batch.add(task, payload);
                        rest = &rest[payload.len()..];
                    }
                    Frame::Block(block) => {
                        batch.report(Report::Block { task, block });
                        rest = &rest[BLOCK_LENGTH..];
                    }
                    Frame::ToFront => self.front = task,
                }
                continue;
            }
            let unframed = match self.frame_start(rest) {
                0 if last => 1,
                0 => break,
                length => length,
            };
            batch.report(Report::Output {
                task: self.front,
                bytes: &rest[..unframed],
            });
            rest = &rest[unframed..];
        }
        batch.flush();
        self.partial = rest.to_vec();
    }

    fn frame_at<'a>(&self, bytes: &'a [u8]) -> Option<(TaskId, Frame<'a>)> {
        let (task, rest) = bytes.strip_prefix(self.magic())?.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let frame = match u16::from_le_bytes(*length) {
            0 => Frame::Block(block_at(rest)?),
            TO_FRONT => Frame::ToFront,
            length => Frame::Output(rest.get(..usize::from(length))?),
        };
        Some((TaskId(u64::from_le_bytes(*task)), frame))
    }

    /// Where the next frame begins, or could be beginning.
    fn frame_start(&self, bytes: &[u8]) -> usize {
        let mut near_end = bytes.len().saturating_sub(MAGIC_LENGTH - 1)..bytes.len();
        let cut_off = || near_end.find(|start| self.magic().starts_with(&bytes[*start..]));
        self.magic
            .find(bytes)
            .or_else(cut_off)
            .unwrap_or(bytes.len())
    }
}

fn block_at(bytes: &[u8]) -> Option<Block> {
    let (kind, rest) = bytes.split_first()?;
    let (lines, rest) = rest.split_first_chunk()?;
    Some(Block {
        kind: match kind {
            b'r' => PieceKind::Repr,
            b'v' => PieceKind::Rendering,
            _ => PieceKind::Note,
        },
        lines: u32::from_le_bytes(*lines),
        tag: u32::from_le_bytes(*rest.first_chunk()?),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MAGIC: [u8; MAGIC_LENGTH] = [0xff, 1, 2, 3, 4, 5];

    fn config() -> ProptestConfig {
        ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        }
    }

    /// Each with its task, of which 0 writes without frames. The bytes resemble the magic.
    fn pieces() -> impl Strategy<Value = Vec<(u64, Vec<u8>)>> {
        let byte = prop::sample::select(vec![0xff, 1, 2, b'a']);
        let piece = (0..3u64, prop::collection::vec(byte, 1..20));
        prop::collection::vec(piece, 0..20)
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn any_split_files_every_byte_under_its_task(pieces in pieces(), chunk in 1..50usize) {
            let mut stream = Vec::new();
            let mut expected = Vec::new();
            for (task, bytes) in &pieces {
                if *task > 0 {
                    stream.extend(MAGIC);
                    stream.extend(task.to_le_bytes());
                    stream.extend((bytes.len() as u16).to_le_bytes());
                }
                stream.extend(bytes);
                expected.extend(bytes.iter().map(|byte| (*task, *byte)));
            }
            let mut got = Vec::new();
            let mut collect = |report: Report<'_>| {
                if let Report::Output { task, bytes } = report {
                    got.extend(bytes.iter().map(|byte| (task.0, *byte)));
                }
            };
            let mut frames = Frames::new(MAGIC);
            for bytes in stream.chunks(chunk) {
                frames.feed(bytes, false, &mut collect);
            }
            frames.feed(&[], true, &mut collect);
            prop_assert_eq!(got, expected);
        }
    }
}
