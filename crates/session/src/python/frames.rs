//! Sorts the bytes of the output pipe by task.
//!
//! A frame is the session's magic, a task number (u64), a length (u16) and that many bytes, little-endian. An empty
//! frame asks for a fresh line. Bytes outside frames belong to the task in front.

use memchr::memmem::Finder;

use crate::{Report, TaskId};

pub const MAGIC_LENGTH: usize = 6;
const HEADER_LENGTH: usize = MAGIC_LENGTH + 10;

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
    pub fn feed(&mut self, bytes: &[u8], last: bool, mut report: impl FnMut(Report<'_>)) {
        let mut joined = std::mem::take(&mut self.partial);
        let mut rest = bytes;
        if !joined.is_empty() {
            joined.extend_from_slice(bytes);
            rest = &joined;
        }
        // `print` makes two frames a line; their payloads go on as one piece.
        let (mut batch_task, mut batch) = (self.front, Vec::new());
        while !rest.is_empty() {
            let frame = self.frame_at(rest);
            if !batch.is_empty()
                && !frame.is_some_and(|(task, payload)| task == batch_task && !payload.is_empty())
            {
                report(Report::Output {
                    task: batch_task,
                    bytes: &batch,
                });
                batch.clear();
            }
            if let Some((task, payload)) = frame {
                if payload.is_empty() {
                    report(Report::FreshLine(task));
                }
                batch_task = task;
                batch.extend_from_slice(payload);
                rest = &rest[HEADER_LENGTH + payload.len()..];
                continue;
            }
            let raw = match self.frame_start(rest) {
                0 if last => 1,
                0 => break,
                length => length,
            };
            report(Report::Output {
                task: self.front,
                bytes: &rest[..raw],
            });
            rest = &rest[raw..];
        }
        if !batch.is_empty() {
            report(Report::Output {
                task: batch_task,
                bytes: &batch,
            });
        }
        self.partial = rest.to_vec();
    }

    fn frame_at<'a>(&self, bytes: &'a [u8]) -> Option<(TaskId, &'a [u8])> {
        let (task, rest) = bytes.strip_prefix(self.magic())?.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        Some((
            TaskId(u64::from_le_bytes(*task)),
            rest.get(..usize::from(u16::from_le_bytes(*length)))?,
        ))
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MAGIC: [u8; MAGIC_LENGTH] = [0xff, 1, 2, 3, 4, 5];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_split_files_every_byte_under_its_task(
            pieces in prop::collection::vec((0..3u64, prop::collection::vec(prop::sample::select(vec![0xffu8, 1, 2, b'a']), 1..20)), 0..20),
            chunk in 1..50usize,
        ) {
            let (mut stream, mut expected, mut got) = (Vec::new(), Vec::new(), Vec::new());
            for (task, bytes) in &pieces {
                if *task > 0 {
                    stream.extend([&MAGIC[..], &task.to_le_bytes(), &(bytes.len() as u16).to_le_bytes()].concat());
                }
                stream.extend(bytes);
                expected.extend(bytes.iter().map(|byte| (*task, *byte)));
            }
            let mut frames = Frames::new(MAGIC);
            for (bytes, last) in stream.chunks(chunk).map(|bytes| (bytes, false)).chain([(&[][..], true)]) {
                frames.feed(bytes, last, |report| {
                    if let Report::Output { task, bytes } = report {
                        got.extend(bytes.iter().map(|byte| (task.0, *byte)));
                    }
                });
            }
            prop_assert_eq!(got, expected);
        }
    }
}
