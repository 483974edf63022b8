//! What has happened between the tasks, for a person who looks back.

use std::collections::VecDeque;
use std::time::SystemTime;

use repld_session::TaskId;

use crate::api::Happening;
use crate::words::clip;

const KEPT: usize = 300;
const TEXT_BYTES: usize = 4096;

#[derive(Default)]
pub struct Chronicle {
    /// The oldest first.
    kept: VecDeque<Happening>,
    last_number: u64,
}

impl Chronicle {
    /// `before` is the id that the next task will get.
    pub fn add(&mut self, before: TaskId, session: Option<&str>, kind: &str, text: &str) {
        if self.kept.len() == KEPT {
            // A flood of one kind pushes out its own, and so cannot hide a crash.
            let mut alike = (0..KEPT).filter(|place| self.kept[*place].kind == kind);
            let oldest = alike.next().filter(|_| alike.nth(KEPT / 10).is_some());
            self.kept.remove(oldest.unwrap_or(0));
        }
        self.last_number += 1;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.kept.push_back(Happening {
            number: self.last_number,
            before,
            unix_seconds: now.as_secs_f64(),
            session: session.map(Into::into),
            kind: kind.into(),
            text: clip(text, TEXT_BYTES).into(),
        });
    }

    pub fn last_number(&self) -> u64 {
        self.last_number
    }

    pub fn iter(&self) -> impl Iterator<Item = &Happening> {
        self.kept.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_hides_no_other_kind() {
        let mut chronicle = Chronicle::default();
        chronicle.add(TaskId(1), None, "session_exited", "it crashed");
        for number in 0..3 * KEPT {
            chronicle.add(TaskId(1), None, "notify", &number.to_string());
        }
        let texts: Vec<_> = chronicle.iter().map(|each| each.text.as_str()).collect();
        assert_eq!(texts.len(), KEPT);
        assert_eq!((texts[0], texts[KEPT - 1]), ("it crashed", "899"));
    }
}
