//! A call that returns when a line of output matches a pattern.

use std::sync::Arc;
use std::time::Duration;

use repld_output::{Found, Pattern};
use repld_session::{Asking, Query, TaskId};
use tokio_util::task::AbortOnDropHandle;

use super::attendance::Attendance;
use super::call::Call;
use super::lookout::{Lookout, Scope, Sighting, unseen_of};
use super::reporting::{Ending, Report};
use super::{query, serving};
use crate::api::{Reply, TaskState, Topic, Verdict};
use crate::components::Components;
use crate::error::Error;
use crate::flow::news;
use crate::lookouts::Told;
use crate::render;
use crate::shared::Shared;
use crate::tasks::Task;

/// A program that is at its prompt shows its screen at once.
const TIME_FOR_SCREEN: Duration = Duration::from_secs(1);

/// Some models send an empty text for each argument that they mean to leave out.
pub fn pattern(until: Option<&str>) -> Result<Option<Pattern>, Error> {
    let until = until.filter(|text| !text.is_empty());
    Ok(until.map(Pattern::new).transpose()?)
}

pub struct Until<'a> {
    call: &'a Call,
    lookout: Lookout,
    /// A line that this client's last lookout found, and whose event it has yet to read.
    unread: Option<Told>,
    /// Such a line, once the event has been read. It does not count again.
    read: Option<Told>,
    /// Of a program's start.
    attendance: Option<Attendance<'a>>,
}

impl<'a> Until<'a> {
    pub fn begin(call: &'a Call, pattern: Pattern, session: &str, scope: Scope) -> Self {
        let reader = call.caller.reader();
        let mut parts = call.shared.lock();
        let mut told = parts.lookouts.relieve(reader, session, &pattern);
        let mut lookout = Lookout::new(&parts, pattern, session, reader, scope);
        let is_start = matches!(scope, Scope::Start { .. });
        let read =
            told.take_if(|it| !is_start && !parts.inbox.is_event_unseen(reader, it.event_id));
        if let Some(read) = read {
            lookout.pass_over(read.task, read.line);
        }
        Self {
            call,
            lookout,
            unread: told,
            read,
            attendance: None,
        }
    }

    pub fn attending(self, attendance: Option<Attendance<'a>>) -> Self {
        Self { attendance, ..self }
    }

    pub async fn wait(mut self, patience: Duration) -> Result<Reply, Error> {
        let call = self.call;
        let at_prompt = shows_match_at_prompt(call, &self.lookout);
        let looking = async {
            tokio::select! {
                biased;
                sighting = self.lookout.next(&call.shared, true) => Some(sighting),
                true = at_prompt => None,
            }
        };
        let waited = call.wait_for(patience, "no match yet", looking).await;
        let sighting = match waited {
            Some(Some(sighting)) => Some(sighting?),
            Some(None) => return Ok(self.report(None, Ending::IfUnusual)),
            None => self.lookout.take_unfinished(),
        };
        Ok(match sighting {
            Some(Sighting::Match(id, found)) => self.report_match(id, &found),
            Some(Sighting::End) => self.report_end(),
            Some(Sighting::Prompt(id)) => self.leave(Some(id), None),
            None => self.leave(None, Some(patience)),
        })
    }

    fn report_match(&self, id: TaskId, found: &Found) -> Reply {
        let reader = self.lookout.reader();
        let mut parts = self.lock_for_report();
        let is_same_line = |told: &Told| told.task == id && told.line == found.number;
        if let Some(told) = self.unread.filter(is_same_line) {
            parts.inbox.mark_event_known(reader, told.event_id);
        }
        let since = found.left_out_since.clone();
        let since = since.unwrap_or_else(|| self.since(&parts, id));
        let end = Some(&found.end);
        let mut report = Report::on_part(self.call, &mut parts, id, &since, end, self.ending(id));
        let task = parts.tasks.get(id);
        let note = task.map(|task| render::until::matched(task, found, &since));
        if task.is_some_and(|task| task.state() == TaskState::Running) {
            // The note on the match says that, without advice to wait for a server's end.
            report.reply.notes.take(Topic::Standing);
        }
        drop(parts);
        let mut reply = report.finish();
        let is_shown = reply.output.contains(found.text.trim_matches('…'));
        reply.notes.extend(note.map(|note| {
            if is_shown {
                note
            } else {
                note.quoting(&found.text)
            }
        }));
        reply.verdict = Verdict::Ok;
        reply
    }

    fn report_end(&self) -> Reply {
        let mut reply = self.report(None, Ending::Always);
        let parts = self.call.shared.read();
        let note = render::until::ended(&parts, self.lookout.pattern(), self.lookout.session());
        reply.notes.extend([note]);
        reply.verdict = Verdict::Failed;
        reply
    }

    /// The lookout stays, to make an event of a later match. `waited` is `None` at a prompt.
    fn leave(self, asking: Option<TaskId>, waited: Option<Duration>) -> Reply {
        let call = self.call;
        let mut reply = self.report(asking, Ending::IfUnusual);
        let session = self.lookout.session().to_owned();
        let pattern = self.lookout.pattern().clone();
        reply.notes.extend(serving::note_on_ports(call, &session));
        let reader = self.lookout.reader();
        let mut parts = call.shared.lock();
        let task = AbortOnDropHandle::new(tokio::spawn(stay(call.shared.clone(), self.lookout)));
        let replaced = parts
            .lookouts
            .leave(reader, &session, pattern.clone(), task);
        let will_wake = parts.inbox.is_woken_by_hooks(reader);
        let is_full_screen = parts
            .prompts(&session)
            .any(|(_, prompt)| prompt.asking() == Asking::Screen);
        drop(parts);
        let note = render::until::left_behind(&pattern, waited, will_wake, replaced.as_ref());
        reply.notes.extend([note]);
        reply
            .notes
            .extend(is_full_screen.then(render::until::blind_to_screen));
        reply.verdict = Verdict::Running;
        reply
    }

    /// All the new output of this task, or of the one that the call is mainly about.
    fn report(&self, id: Option<TaskId>, ending: Ending) -> Reply {
        let mut parts = self.lock_for_report();
        let session = self.lookout.session();
        let named = match self.lookout.scope() {
            Scope::Task(id) => Some(id),
            Scope::Session { work } => work,
            Scope::Start { task, .. } => task,
        };
        let latest = || parts.tasks.of_session(session).next_back().map(Task::id);
        let Some(id) = id.or(named).or_else(latest) else {
            return Reply::default();
        };
        let since = self.since(&parts, id);
        let report = Report::on_task(self.call, &mut parts, id, &since, ending);
        drop(parts);
        let mut reply = report.finish();
        let shows_match = || {
            reply
                .output
                .lines()
                .any(|line| self.lookout.pattern().matches(line))
        };
        if let Some(read) = self.read.filter(|read| read.task == id && shows_match()) {
            reply
                .notes
                .extend([render::until::told_before(read.task, read.line)]);
        }
        reply
    }

    fn lock_for_report(&self) -> crate::shared::Locked<'a> {
        let mut parts = self.call.shared.lock();
        if let Some(attendance) = &self.attendance {
            attendance.mark_reported(&mut parts);
        }
        parts
    }

    fn since(&self, parts: &Components, id: TaskId) -> repld_output::Mark {
        let unseen = |task| unseen_of(parts, task, self.lookout.reader(), self.lookout.scope());
        let unseen = parts.tasks.get(id).map(unseen).unwrap_or_default();
        unseen.mark().clone()
    }

    /// The end of a task that was waited for is worth a note, and that of an older one is not.
    fn ending(&self, id: TaskId) -> Ending {
        match self.lookout.scope() {
            Scope::Task(_) => Ending::Always,
            Scope::Session { work } if work == Some(id) => Ending::Always,
            Scope::Session { .. } | Scope::Start { .. } => Ending::IfUnusual,
        }
    }
}

/// A prompt is no part of the output, and yet is what some would have a start wait for.
fn shows_match_at_prompt<'a>(
    call: &'a Call,
    lookout: &Lookout,
) -> impl Future<Output = bool> + use<'a> {
    let scope = lookout.scope();
    let session = lookout.session().to_owned();
    let pattern = lookout.pattern().clone();
    async move {
        let Scope::Start { task: Some(id), .. } = scope else {
            return false;
        };
        let state = |parts: &Components| parts.tasks.get(id).map(Task::state);
        let is_done = |parts: &Components| state(parts) == Some(TaskState::Done);
        call.shared.until(is_done).await;
        let screen = query::ask(call, &session, Query::Screen(Vec::new()), TIME_FOR_SCREEN).await;
        // The screen leaves out the space that most prompts end in.
        let matches = |row: &str| pattern.matches(row) || pattern.matches(&format!("{row} "));
        screen.is_ok_and(|screen: String| screen.lines().any(matches))
    }
}

async fn stay(shared: Arc<Shared>, mut lookout: Lookout) {
    let sighting = lookout.next(&shared, false).await;
    let (reader, session) = (lookout.reader(), lookout.session());
    let mut parts = shared.lock();
    let mut told = None;
    match sighting {
        Ok(Sighting::Match(task, found)) => {
            let draft = render::until::event(session, task, lookout.pattern(), &found);
            news::publish(&mut parts, draft.to(reader).waking(reader, Some(task)));
            told = Some(Told {
                event_id: parts.inbox.last_id(),
                task,
                line: found.number,
            });
        }
        // The end of the task or of the session is an event of its own.
        Ok(Sighting::End | Sighting::Prompt(_)) => {}
        Err(error) => {
            let draft = render::until::failure(session, lookout.pattern(), &error);
            news::publish(&mut parts, draft.to(reader).waking(reader, None));
        }
    }
    parts.lookouts.finish(reader, session, told);
}
