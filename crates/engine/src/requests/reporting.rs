//! Assembles a reply about a task or a session: takes what is new, marks it as shown, and has
//! [`render`] word it.

use std::path::PathBuf;
use std::sync::Arc;

use repld_output::{Excerpt, Mark};
use repld_sandbox::Sandbox;
use repld_session::{Asking, Outcome, TaskId, aside_if_large};

use super::call::Call;
use crate::api::{Detail, Note, Reply, TaskState, Topic, Verdict};
use crate::components::Components;
use crate::error::Error;
use crate::flow::output;
use crate::render;
use crate::sessions::{Program, Spec};
use crate::tasks::{End, Traceback};
use crate::words::split_latest;

pub const PREVIEW: usize = 4096;
/// The output ends in a screen, which is of no use with its middle cut out.
const WITH_SCREEN: usize = 8 * PREVIEW;
const IMAGES_PER_REPLY: usize = 4;

/// When a reply says that its task has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Always,
    /// To the call that sent the code, its output says enough.
    IfUnusual,
}

/// A reply that still needs what is on disk. It is begun under the lock, and finished without.
#[must_use]
pub struct Report<'a> {
    call: &'a Call,
    pub reply: Reply,
    excerpt: Option<Excerpt>,
    images: Vec<PathBuf>,
    /// The task's traceback, if its output has only the short form.
    traceback: Option<(TaskId, Arc<Traceback>)>,
    unfolds: bool,
    /// Of the task's session, if the output is to be searched for a sandbox's denial.
    spec: Option<Arc<Spec>>,
}

impl<'a> Report<'a> {
    pub fn new(call: &'a Call, reply: Reply) -> Self {
        Self {
            call,
            reply,
            excerpt: None,
            images: Vec::new(),
            traceback: None,
            // A transcript's reader has no way to ask for more.
            unfolds: call.caller.hello().detail == Detail::Transcript,
            spec: None,
        }
    }

    /// For input that met this task's prompt, and was not written for it.
    pub fn refusal(call: &'a Call, parts: &mut Components, asking: TaskId) -> Result<Self, Error> {
        let (task, prompt) = parts
            .prompt_holding(asking)
            .ok_or(Error::ForgottenTask(asking))?;
        let abilities = parts.sessions.find(task.session())?.abilities();
        let reason = render::prompt::refusal(task, prompt, abilities, &call.caller);
        let mut report = Self::new(call, Reply::error(Verdict::Refused, reason));
        report.show_prompt(parts, asking);
        Ok(report)
    }

    /// A task's output from `since`, its images, and where it stands.
    pub fn on_task(
        call: &'a Call,
        parts: &mut Components,
        id: TaskId,
        since: &Mark,
        ending: Ending,
    ) -> Self {
        Self::on_part(call, parts, id, since, None, ending)
    }

    /// As [`on_task`](Self::on_task). The output stops at `end`, if there is one.
    pub fn on_part(
        call: &'a Call,
        parts: &mut Components,
        id: TaskId,
        since: &Mark,
        end: Option<&Mark>,
        ending: Ending,
    ) -> Self {
        let may_take = parts
            .tasks
            .get(id)
            .is_some_and(|task| output::may_take(parts, task, &call.caller));
        let Some(task) = parts.tasks.get_mut(id) else {
            return Self::new(call, Error::ForgottenTask(id).into());
        };
        let shows_screen = task
            .prompt()
            .is_some_and(|prompt| prompt.asking() == Asking::Screen);
        let budget = match call.caller.hello().detail {
            Detail::Preview if shows_screen => WITH_SCREEN,
            Detail::Preview => PREVIEW,
            Detail::Whole | Detail::Transcript => u32::MAX as usize,
        };
        let transcript = task.transcript_mut();
        let mut report = Self::new(call, Reply::default());
        let output = transcript.output_mut();
        let (excerpt, shown_until) = match end {
            Some(end) => (output.excerpt_until(since, end, budget), end.clone()),
            None => (output.excerpt(since, budget), output.mark()),
        };
        report.excerpt = Some(excerpt);
        transcript.record_preview(call.caller.reader(), since, shown_until, budget);
        report.images = transcript.unshown_images();
        report.traceback = transcript.traceback().map(|kept| (id, kept.clone()));
        if may_take {
            match end {
                Some(end) => transcript.mark_replied_until(end),
                None => transcript.mark_replied(),
            }
            transcript.mark_images_shown();
        }
        if end.is_some() {
            output::has_grown(parts, id);
        }
        report.add_standing(parts, id, ending);
        report
    }

    /// Adds where a task stands, and what else has happened in its session.
    pub fn add_standing(&mut self, parts: &mut Components, id: TaskId, ending: Ending) {
        let caller = &*self.call.caller;
        parts.tasks.put_away(id);
        self.reply.task = parts.tasks.get_mut(id).map(|task| task.summary());
        let Some(task) = parts.tasks.get(id) else {
            return;
        };
        let name = task.session().to_owned();
        let session = parts.sessions.get(&name);
        self.spec = session.map(|session| session.spec().clone());
        self.reply.verdict = render::task::verdict(parts, task);

        let notes = &mut self.reply.notes;
        let is_usual = matches!(
            task.end(),
            Some(End::Ran(Outcome::Ok | Outcome::Error | Outcome::Refused))
        );
        if ending == Ending::Always || !is_usual {
            notes.extend([render::task::standing(parts, task, caller)]);
        }
        notes.extend(render::task::asides(task, caller));

        let mut mentioned = vec![id];
        if task.state() == TaskState::Queued {
            mentioned.extend(session.and_then(|session| session.queue().front()));
        }
        let asking = parts.prompt_holding(id).map(|(asking, _)| asking.id());
        mentioned.extend(asking);
        let takes_remarks = task.has_input_of(caller) || output::may_take(parts, task, caller);
        if let Some(task) = parts.tasks.get_mut(id).filter(|_| takes_remarks) {
            notes.extend(
                task.take_remarks()
                    .into_iter()
                    .map(|text| Note::new(Topic::Other, text)),
            );
        }
        self.show_prompt(parts, asking.unwrap_or(id));
        let gate = parts.gates.of_task(id).map(|(number, _)| number);
        parts.inbox.mark_known(caller.reader(), gate.unwrap_or(id));
        self.add_session_notes(parts, &name, &mentioned);
    }

    /// This reply shows that task's prompt, or that it has none.
    pub fn show_prompt(&mut self, parts: &mut Components, id: TaskId) {
        self.reply.needs_confirming |= parts.show_task(id, &self.call.caller, self.call.receipt());
    }

    /// The first of the tasks that are `mentioned` is the one that the reply is about.
    pub fn add_session_notes(&mut self, parts: &mut Components, name: &str, mentioned: &[TaskId]) {
        let caller = &*self.call.caller;
        let Some(session) = parts.sessions.get(name) else {
            return;
        };
        let notes = &mut self.reply.notes;
        notes.extend(render::session::stale(session));
        if caller.front().is_person() {
            return;
        }
        if self.reply.verdict == Verdict::Running {
            notes.extend(render::session::blocked(session));
        }
        notes.extend(render::session::still_running(
            parts, session, mentioned, caller,
        ));

        for (id, text) in output::take_late(parts, name, caller, mentioned.first().copied()) {
            match caller.hello().detail {
                Detail::Transcript => self.reply.output += &text,
                Detail::Preview | Detail::Whole => {
                    notes.extend([render::task::late_output(id, &text)])
                }
            }
        }
    }

    /// Shows a traceback in full.
    pub fn unfolded(self) -> Self {
        Self {
            unfolds: true,
            ..self
        }
    }

    /// The caller must not hold the lock.
    pub fn finish(mut self) -> Reply {
        if let Some(excerpt) = self.excerpt.take() {
            let text = aside_if_large(excerpt.size(), || excerpt.read());
            if self.reply.output.is_empty() {
                self.reply.output = text;
            } else {
                self.reply.output += &text;
            }
        }
        self.add_traceback();
        self.add_images();
        self.add_denial();
        self.reply
    }

    fn add_traceback(&mut self) {
        let Some((id, traceback)) = self.traceback.take() else {
            return;
        };
        if !self.unfolds {
            self.reply.notes.extend([render::task::folded_frames(id)]);
        } else if !traceback.unfold(&mut self.reply.output)
            && self.call.caller.hello().detail != Detail::Transcript
        {
            let full = render::task::full_traceback(traceback.full());
            self.reply.notes.extend([full]);
        }
    }

    fn add_images(&mut self) {
        let deleted = self.images.extract_if(.., |path| !path.exists()).count();
        let (earlier, shown) = split_latest(&self.images, IMAGES_PER_REPLY);
        self.reply.images = shown.to_vec();
        self.reply
            .notes
            .extend(render::task::unshown_images(earlier, deleted));
    }

    fn add_denial(&mut self) {
        let output = &self.reply.output;
        let end = &output[output.floor_char_boundary(output.len().saturating_sub(PREVIEW))..];
        let spec = self.spec.as_ref();
        let Some(sandbox) = spec.and_then(|spec| spec.launch.sandbox.as_ref()) else {
            return;
        };
        // Other programs do not say whether an input failed.
        let is_python = spec.is_some_and(|spec| matches!(spec.program, Program::Python { .. }));
        let has_succeeded = self.reply.task.as_ref().is_some_and(|task| {
            let is_known = is_python || task.exit_status == Some(0);
            is_known && task.done && self.reply.verdict == Verdict::Ok
        });
        let denial = if Sandbox::may_be_denied_a_file(end) {
            repld_session::aside(|| sandbox.explain_denial(end, has_succeeded))
        } else {
            sandbox.explain_denial(end, has_succeeded)
        };
        if let Some(denial) = denial {
            self.reply.notes.add(Topic::Warning, denial);
        }
    }
}
