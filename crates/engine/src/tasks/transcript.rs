//! What a task has printed and drawn, and how much of that its owner has been shown.

use std::collections::VecDeque;
use std::path::PathBuf;

use repld_output::{Mark, Output, Secrets};

use crate::folders::remove_file;

/// Of a task that draws without end, the latest images are kept.
const MAX_IMAGES: usize = 200;

pub struct Transcript {
    output: Output,
    /// How far replies about this task have shown its output.
    replied: Mark,
    /// How far the output has been passed on in any way, as in an event or a note.
    passed_on: Mark,
    /// Each with its size.
    images: VecDeque<(PathBuf, u64)>,
    images_begun: usize,
    /// How many of the last images no reply has shown.
    unshown_images: usize,
    has_masked: bool,
}

impl Transcript {
    pub(super) fn new(path: PathBuf, cap: u64) -> Self {
        Self {
            output: Output::new(path, cap),
            replied: Mark::default(),
            passed_on: Mark::default(),
            images: VecDeque::new(),
            images_begun: 0,
            unshown_images: 0,
            has_masked: false,
        }
    }

    pub fn output(&self) -> &Output {
        &self.output
    }

    /// Reading needs this too, as it first saves what is only in memory.
    pub fn output_mut(&mut self) -> &mut Output {
        &mut self.output
    }

    pub fn write(&mut self, bytes: &[u8], secrets: &Secrets) {
        self.has_masked |= self.output.write_masked(bytes, secrets);
    }

    /// Adds a line of our own.
    pub fn say(&mut self, line: &str) {
        self.output.fresh_line();
        self.output.write(format!("{line}\n").as_bytes());
    }

    /// Whether a secret was masked in the output.
    pub fn has_masked(&self) -> bool {
        self.has_masked
    }

    pub fn replied(&self) -> Mark {
        self.replied.clone()
    }

    pub fn has_unpassed_text(&self) -> bool {
        self.output.has_text_since(&self.passed_on)
    }

    /// Counts all the text as passed on, and returns where the new part of it starts.
    pub fn pass_on(&mut self) -> Mark {
        std::mem::replace(&mut self.passed_on, self.output.mark())
    }

    /// Counts all the text as shown by a reply about this task.
    pub fn mark_replied(&mut self) {
        self.replied = self.output.mark();
        self.passed_on = self.output.mark();
    }

    /// A number for an image that is about to be saved.
    pub(super) fn begin_image(&mut self) -> usize {
        self.images_begun += 1;
        self.images_begun
    }

    /// Returns the image that made way for it, if one did.
    pub(super) fn add_image(&mut self, path: PathBuf, bytes: u64) -> Option<PathBuf> {
        self.images.push_back((path, bytes));
        self.unshown_images = MAX_IMAGES.min(self.unshown_images + 1);
        if self.images.len() <= MAX_IMAGES {
            return None;
        }
        self.images.pop_front().map(|(oldest, _)| oldest)
    }

    pub fn images(&self) -> Vec<PathBuf> {
        self.images.iter().map(|(path, _)| path.clone()).collect()
    }

    pub fn unshown_images(&self) -> Vec<PathBuf> {
        let unshown = self.images.range(self.images.len() - self.unshown_images..);
        unshown.map(|(path, _)| path.clone()).collect()
    }

    pub fn mark_images_shown(&mut self) {
        self.unshown_images = 0;
    }

    pub(super) fn disk_bytes(&self) -> u64 {
        self.output.disk_bytes() + self.images.iter().map(|(_, bytes)| bytes).sum::<u64>()
    }

    pub(super) fn delete(self) {
        for (path, _) in &self.images {
            remove_file(path);
        }
        self.output.delete();
    }
}
