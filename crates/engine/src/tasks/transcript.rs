//! What a task has printed and drawn, and how much of that its owner has been shown.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use repld_output::{Mark, Output, Secrets, Unseen};
use repld_session::Block;

use super::pieces::Pieces;
use super::traceback::Traceback;
use crate::api::Piece;
use crate::clients::ReaderId;
use crate::folders::remove_file;

/// Of a task that draws without end, the latest files of each kind are kept.
const MAX_FILES: usize = 200;

/// What a task has made beside its text.
#[derive(Default)]
struct Files {
    /// Each with its size.
    kept: VecDeque<(PathBuf, u64)>,
    begun: usize,
}

impl Files {
    fn begin(&mut self) -> usize {
        self.begun += 1;
        self.begun
    }

    /// Returns the file that made way for it, if one did.
    fn add(&mut self, path: PathBuf, bytes: u64) -> Option<PathBuf> {
        self.kept.push_back((path, bytes));
        if self.kept.len() <= MAX_FILES {
            return None;
        }
        self.kept.pop_front().map(|(oldest, _)| oldest)
    }

    fn latest(&self, count: usize) -> Vec<PathBuf> {
        let latest = self.kept.range(self.kept.len().saturating_sub(count)..);
        latest.map(|(path, _)| path.clone()).collect()
    }
}

pub struct Transcript {
    output: Output,
    /// How far replies about this task have shown its output.
    replied: Mark,
    /// How far the output has been passed on in any way, as in an event or a note.
    passed_on: Mark,
    /// What each client that has been shown any of the output has not.
    unseen: Vec<(ReaderId, Unseen)>,
    /// Some of the output came after the task's end, and has been passed on.
    has_late_output: bool,
    images: Files,
    html: Files,
    pieces: Pieces,
    traceback: Option<Arc<Traceback>>,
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
            unseen: Vec::new(),
            has_late_output: false,
            images: Files::default(),
            html: Files::default(),
            pieces: Pieces::default(),
            traceback: None,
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

    pub fn begin_block(&mut self, block: Block) {
        if block.lines > 0 {
            self.output.fresh_line();
        }
        self.pieces.add(block, self.output.lines_after(0));
    }

    /// In the order of the output.
    pub fn pieces(&self) -> Vec<Piece> {
        self.pieces.to_vec()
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

    /// As [`mark_replied`](Self::mark_replied), for a reply that stops early. The rest is news.
    pub fn mark_replied_until(&mut self, end: &Mark) {
        self.replied.advance_to(end.clone());
        self.passed_on = self.replied.clone();
    }

    pub fn passed_on(&self) -> Mark {
        self.passed_on.clone()
    }

    pub fn mark_late(&mut self) {
        self.has_late_output = true;
    }

    pub fn has_late_output(&self) -> bool {
        self.has_late_output
    }

    pub fn unseen_by(&self, reader: ReaderId) -> Unseen {
        let entry = self.unseen.iter().find(|(other, _)| *other == reader);
        entry.map(|(_, unseen)| unseen.clone()).unwrap_or_default()
    }

    /// That client is shown a preview from `since` to `end`.
    pub fn record_preview(&mut self, reader: ReaderId, since: &Mark, end: Mark, budget: usize) {
        let mut unseen = self.unseen_by(reader);
        self.output.record_preview(&mut unseen, since, end, budget);
        self.unseen.retain(|(other, _)| *other != reader);
        self.unseen.push((reader, unseen));
    }

    /// A number for an image that is about to be saved.
    pub(super) fn begin_image(&mut self) -> usize {
        self.images.begin()
    }

    /// Returns the image that made way for it, if one did.
    pub(super) fn add_image(
        &mut self,
        path: PathBuf,
        bytes: u64,
        tag: Option<u32>,
    ) -> Option<PathBuf> {
        self.unshown_images += 1;
        let end = self.output.lines_after(0);
        self.pieces.for_file(tag, end).image = Some(path.clone());
        let oldest = self.images.add(path, bytes);
        oldest.inspect(|oldest| self.pieces.forget_file(oldest))
    }

    pub fn images(&self) -> Vec<PathBuf> {
        self.images.latest(MAX_FILES)
    }

    pub fn unshown_images(&self) -> Vec<PathBuf> {
        self.images.latest(self.unshown_images)
    }

    pub fn mark_images_shown(&mut self) {
        self.unshown_images = 0;
    }

    pub(super) fn begin_html(&mut self) -> usize {
        self.html.begin()
    }

    pub(super) fn add_html(&mut self, path: PathBuf, bytes: u64, tag: u32) -> Option<PathBuf> {
        let end = self.output.lines_after(0);
        self.pieces.for_file(Some(tag), end).html = Some(path.clone());
        let oldest = self.html.add(path, bytes);
        oldest.inspect(|oldest| self.pieces.forget_file(oldest))
    }

    /// For people only. No reply to an agent has it.
    pub fn html(&self) -> Vec<PathBuf> {
        self.html.latest(MAX_FILES)
    }

    pub fn keep_traceback(&mut self, traceback: Traceback) {
        self.traceback = Some(Arc::new(traceback));
    }

    pub fn traceback(&self) -> Option<&Arc<Traceback>> {
        self.traceback.as_ref()
    }

    fn files(&self) -> impl Iterator<Item = &(PathBuf, u64)> {
        self.images.kept.iter().chain(&self.html.kept)
    }

    /// A traceback counts too, so that the limit on disk also bounds the memory that those take.
    pub(super) fn disk_bytes(&self) -> u64 {
        let files: u64 = self.files().map(|(_, bytes)| bytes).sum();
        let traceback = self.traceback.as_deref().map_or(0, Traceback::bytes);
        self.output.disk_bytes() + files + traceback
    }

    pub(super) fn delete(self) {
        for (path, _) in self.files() {
            remove_file(path);
        }
        self.output.delete();
    }
}
