//! Prints above the line being typed, without ever waiting for the editor.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use rustyline::ExternalPrinter;

const PATIENCE: Duration = Duration::from_millis(500);

/// rustyline's printer blocks until the next prompt if a line is entered just as it prints, and
/// that prompt is ours to offer.
pub struct Printer {
    texts: Sender<String>,
    printed: Receiver<()>,
    unprinted: usize,
}

impl Printer {
    pub fn new(mut inner: impl ExternalPrinter + Send + 'static) -> Self {
        let (texts, queue) = mpsc::channel();
        let (done, printed) = mpsc::channel();
        std::thread::spawn(move || {
            for text in queue {
                if inner.print(text).is_err() || done.send(()).is_err() {
                    return;
                }
            }
        });
        Self {
            texts,
            printed,
            unprinted: 0,
        }
    }

    /// As a rule it returns once the text is out, so that the next prompt comes after it.
    pub fn print(&mut self, text: String) {
        self.unprinted -= self.printed.try_iter().count();
        // This fails once the terminal has gone, and with it the reader.
        self.texts.send(text).ok();
        if self.unprinted > 0 || self.printed.recv_timeout(PATIENCE).is_err() {
            self.unprinted += 1;
        }
    }
}
