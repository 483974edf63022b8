//! What has happened that no reply has told of: late output, the person's cells, and tasks that end unattended.

use repld_output::Mark;
use repld_session::{Outcome, TaskId};

use crate::exec::TYPED_CELLS;
use crate::hints::clip;
use crate::inbox::{Draft, ReaderId};
use crate::state::State;
use crate::tasks::{End, Phase, Role, Task};

const EVENT_PREVIEW: usize = 1500;
/// Shared by all the tasks whose late output one reply carries.
pub const LATE_PREVIEW: usize = 1500;
const LATE_TASKS: usize = 5;

pub fn late_note((id, text): &(TaskId, String)) -> String {
    format!("[output of {id}]\n{}", text.trim_end())
}

impl Task {
    fn take_output(&mut self, since: &Mark, budget: usize) -> String {
        let text = self.output.preview(since, budget);
        self.passed_on = self.output.mark();
        text
    }
}

impl State {
    /// Output and images that tasks have made since anything was last said of them.
    pub fn take_late_output(
        &mut self,
        name: &str,
        budget: usize,
        is_wanted: impl Fn(&Task) -> bool,
    ) -> Vec<(TaskId, String)> {
        let Some(slot) = self.sessions.get_mut(name) else {
            return Vec::new();
        };
        let has_news = |task: &Task| {
            task.output.has_text_since(&task.passed_on)
                || (task.announced && task.unshown_images > 0)
        };
        slot.talking
            .retain(|id| self.tasks.get(*id).is_some_and(has_news));
        let wanted = slot
            .talking
            .iter()
            .copied()
            .filter(|id| self.tasks.get(*id).is_some_and(&is_wanted));
        let wanted: Vec<TaskId> = wanted.take(LATE_TASKS).collect();
        let mut notes = Vec::new();
        for id in &wanted {
            let Some(task) = self.tasks.all.get_mut(id) else {
                continue;
            };
            let mut text = task.take_output(&task.passed_on.clone(), budget / wanted.len());
            task.replied = task.output.mark();
            if task.announced {
                text.extend(
                    task.unshown_images()
                        .last()
                        .map(|path| format!("[image: {}]", path.display())),
                );
                task.unshown_images = 0;
            }
            slot.talking.remove(id);
            notes.extend((!text.trim().is_empty()).then_some((*id, text)));
            self.tasks.put_away(*id, &self.limits);
        }
        notes
    }

    /// Cells typed in the console that this reader has not been told of.
    pub fn what_the_person_ran(&mut self, reader: ReaderId) -> Option<String> {
        let mut cells = Vec::new();
        for (id, told) in self
            .typed
            .iter_mut()
            .filter(|(_, told)| !told.contains(&reader))
        {
            told.push(reader);
            cells.extend(
                self.tasks.get(*id).map(|task| {
                    format!("{id} ({}): {}", task.state(), clip(task.code.trim(), 200))
                }),
            );
        }
        let (earlier, latest) = cells.split_at(cells.len().saturating_sub(LATE_TASKS));
        let more = if earlier.is_empty() {
            String::new()
        } else {
            format!(
                ", after {}{} earlier cells",
                if cells.len() == TYPED_CELLS {
                    "at least "
                } else {
                    ""
                },
                earlier.len()
            )
        };
        (!cells.is_empty()).then(|| {
            format!(
                "[the person ran in the console{more}]\n{}",
                latest.join("\n")
            )
        })
    }

    /// Makes an event of a task's end or prompt, unless a reply is about to carry it.
    pub fn announce(&mut self, id: TaskId) {
        let is_due = |task: &&mut Task| !task.announced && task.attended_by.is_empty();
        let Some(task) = self.tasks.all.get_mut(&id).filter(is_due) else {
            return;
        };
        let (kind, headline) = match (&task.phase, task.role) {
            (Phase::Queued(_) | Phase::Running, _) => return,
            (Phase::Asking { prompt, .. }, _) => {
                let front = &task.owner.hello.front;
                let (wait, answer) = (front.wait_for(id), front.answer(&task.session));
                (
                    "awaiting_input",
                    format!(
                        "{id} is waiting for input at {prompt:?}. Take it up with {wait}, then answer with {answer}"
                    ),
                )
            }
            (Phase::Ended(End::Ran(Outcome::Error), _), Role::Init) => {
                ("init_error", format!("{} failed", task.code))
            }
            (Phase::Ended(..), role)
                if matches!(role, Role::Cell | Role::Deferred)
                    || (role == Role::Start && task.overdue) =>
            {
                ("task_done", task.ending())
            }
            (Phase::Ended(..), _) => {
                task.announced = true;
                return;
            }
        };
        task.announced = true;
        let output = match task.owner.hello.whole_output {
            // Such a client reads no events, and gets the output with its next reply.
            true => String::new(),
            false => task.take_output(&task.passed_on.clone(), EVENT_PREVIEW),
        };
        let headline = headline
            + &task
                .command_status()
                .map(|status| format!(", exit status {status}"))
                .unwrap_or_default();
        let mut content = format!("{headline}\n{output}").trim_end().to_owned();
        if task.unshown_images > 0 {
            content += &format!(
                "\n[{} image(s): {}]",
                task.unshown_images,
                task.owner.hello.front.wait_for(id)
            );
        }
        let mut draft = Draft::new(kind, content).with("task_id", id).about(id);
        if kind == "task_done" {
            draft = draft
                .with("error", u8::from(task.failed()))
                .with("label", task.label());
        }
        if task.role != Role::Init {
            draft = draft.to(task.owner.reader);
        }
        self.publish(draft);
    }

    /// What the session printed that has not been passed on, and that no reply is about to carry.
    pub fn last_words(&mut self, name: &str) -> String {
        let late = self.take_late_output(name, LATE_PREVIEW, |task| task.attended_by.is_empty());
        late.iter()
            .map(|output| format!("\n{}", late_note(output)))
            .collect()
    }
}
