//! Keeps a task's output and images, without making other sessions wait for the work.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use repld_output::{MAX_IMAGE_SIDE, fit_png};
use repld_session::{TaskId, aside};

use crate::flow::output;
use crate::folders::write_file;
use crate::shared::Shared;

/// The lock is let go of after each piece.
const PIECE: usize = 16 << 10;
/// Output that takes longer than this to clean, as when it is full of cursor moves, goes on aside.
const TURN: Duration = Duration::from_millis(2);

pub fn write(shared: &Shared, id: TaskId, bytes: &[u8]) {
    let started = Instant::now();
    let mut pieces = bytes.chunks(PIECE);
    while let Some(piece) = pieces.next() {
        write_piece(shared, id, piece);
        if pieces.len() > 0 && started.elapsed() > TURN {
            return aside(|| pieces.for_each(|piece| write_piece(shared, id, piece)));
        }
    }
}

fn write_piece(shared: &Shared, id: TaskId, piece: &[u8]) {
    let Some(compaction) = output::write(&mut shared.lock(), id, piece) else {
        return;
    };
    aside(|| {
        let compacted = compaction.run();
        if let Some(task) = shared.lock().tasks.get_mut(id) {
            task.transcript_mut().output_mut().adopt(&compacted);
        }
        drop(compacted);
    });
}

/// Scales and saves an image. If that fails, the task's output says why.
pub fn add_image(shared: &Shared, id: TaskId, png: Vec<u8>) -> Option<PathBuf> {
    add_tagged_image(shared, id, png, None)
}

/// As [`add_image`], for one whose place in the output is that of the block with this tag.
pub fn add_tagged_image(
    shared: &Shared,
    id: TaskId,
    png: Vec<u8>,
    tag: Option<u32>,
) -> Option<PathBuf> {
    let path = shared.lock().tasks.begin_image(id)?;
    let saved = aside(|| -> Result<usize, String> {
        let png = fit_png(png, MAX_IMAGE_SIDE).map_err(|error| error.to_string())?;
        write_file(&path, &png).map_err(|error| error.to_string())?;
        Ok(png.len())
    });
    let mut parts = shared.lock();
    match &saved {
        Ok(bytes) => parts.tasks.add_image(id, path.clone(), *bytes as u64, tag),
        Err(reason) => {
            let transcript = parts.tasks.change_output(id)?.transcript_mut();
            transcript.say(&format!("[an image could not be kept: {reason}]"));
        }
    }
    output::has_grown(&mut parts, id);
    saved.is_ok().then_some(path)
}

/// Saves HTML beside a task's output. If that fails, the output says why.
pub fn add_html(shared: &Shared, id: TaskId, tag: u32, masked: impl FnOnce() -> String) {
    let Some(path) = shared.lock().tasks.begin_html(id) else {
        return;
    };
    let saved = aside(|| {
        let html = masked();
        write_file(&path, html.as_bytes()).map(|()| html.len())
    });
    let mut parts = shared.lock();
    match saved {
        Ok(bytes) => parts.tasks.add_html(id, path, bytes as u64, tag),
        Err(error) => {
            if let Some(task) = parts.tasks.change_output(id) {
                let loss = format!("[HTML for the dashboard could not be kept: {error}]");
                task.transcript_mut().say(&loss);
            }
        }
    }
    output::has_grown(&mut parts, id);
}
