//! Checkpoints of a Python session: their labels, their bound, and which cells each has behind it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use bytesize::ByteSize;
use repld_session::{Command, Input, TaskId, processes};
use serde_json::{Value, json};

use crate::Error;
use crate::api::{Front, MAIN, Reply, Verdict};
use crate::client::Call;
use crate::exec::Attendance;
use crate::hints::clip;
use crate::slot::{Life, ModuleFile, Slot};
use crate::state::State;
use crate::tasks::{End, Phase, Role};

const PATIENCE: Duration = Duration::from_secs(30);
const NAMED_CELLS: usize = 10;

pub struct Checkpoint {
    /// Of the task that made it.
    id: TaskId,
    label: String,
    pid: i32,
    undone: Vec<Range<TaskId>>,
    modules: BTreeMap<String, ModuleFile>,
}

impl Slot {
    /// Whether the session's state came, in part, of this task.
    pub fn remembers(&self, id: TaskId) -> bool {
        !self.undone.iter().any(|range| range.contains(&id))
    }

    pub fn has_rolled_back(&self, id: TaskId) -> bool {
        !self.remembers(id) && self.undone.first().is_some_and(|past| id >= past.end)
    }

    /// Adds a line for each to `text`.
    pub fn describe_checkpoints(&self, text: &mut String) -> Vec<Value> {
        let describe = |Checkpoint { label, pid, .. }: &Checkpoint| {
            let bytes = processes::proportional_memory(*pid);
            *text += &format!("  checkpoint {label}: {}\n", ByteSize(bytes));
            json!({"label": label, "bytes": bytes})
        };
        self.checkpoints.iter().map(describe).collect()
    }
}

impl Call {
    pub(crate) async fn checkpoint(
        &self,
        name: &str,
        label: Option<String>,
    ) -> Result<Reply, Error> {
        if !cfg!(target_os = "linux") {
            return Err(Error::BadArguments(
                "Checkpoints need Linux. Save what you need with pickle.",
            ));
        }
        let attendance = {
            let mut state = self.engine.lock();
            if state
                .sessions
                .get(name)
                .map_or(name == crate::api::R, |slot| !slot.program.is_python())
            {
                return Err(Error::NotPython(name.into(), "checkpoints"));
            }
            if label
                .as_ref()
                .is_some_and(|label| !crate::lifecycle::is_name(label))
            {
                return Err(Error::BadArguments(
                    "A label is 1 to 64 letters, digits, '-', '_' or '.'.",
                ));
            }
            if label.is_none() && name != MAIN && !state.sessions.contains_key(name) {
                return Err(Error::NameForLabel(clip(name, 80).into()));
            }
            state.ensure_live(name, &self.caller)?;
            let slot = &state.sessions[name];
            let mut work = slot
                .running
                .iter()
                .chain(&slot.queue)
                .chain(slot.background.keys());
            if let Some(id) = work.find(|id| {
                state
                    .tasks
                    .get(**id)
                    .is_some_and(|task| task.role != Role::Trigger)
            }) {
                return Err(Error::StillRunning(*id, self.front().wait_for(*id)));
            }
            self.begin_step(&mut state, name, Input::Checkpoint, label)
        };
        let id = attendance.task;
        let mut reply = self.attend(attendance, PATIENCE).await;
        let mut state = self.engine.lock();
        let Some(slot) = state.sessions.get_mut(name) else {
            return Ok(reply);
        };
        if let Some(made) = slot.checkpoints.iter().find(|made| made.id == id) {
            reply
                .output
                .insert_str(0, &format!("Checkpoint {} made.\n", made.label));
        }
        Ok(reply)
    }

    pub(crate) async fn rollback(&self, name: &str, label: Option<&str>) -> Result<Reply, Error> {
        let (attendance, said) = {
            let mut state = self.engine.lock();
            let slot = state.slot(name, self.front())?;
            let is_step = |id: &&TaskId| {
                state
                    .tasks
                    .get(**id)
                    .is_some_and(|task| task.role == Role::Checkpoint)
            };
            if let Some(id) = slot.running.iter().chain(&slot.queue).find(is_step) {
                return Err(Error::StepUnderWay(*id, self.front().wait_for(*id)));
            }
            let is_usable = !matches!(slot.life, Life::Stopping { .. });
            let found = slot
                .checkpoints
                .iter()
                .rfind(|made| is_usable && label.is_none_or(|label| label == made.label));
            let Some(target) = found else {
                let labels: Vec<_> = slot
                    .checkpoints
                    .iter()
                    .map(|made| made.label.as_str())
                    .collect();
                return Err(Error::NoCheckpoint(
                    name.into(),
                    if labels.is_empty() {
                        "none".into()
                    } else {
                        labels.join(", ")
                    },
                ));
            };
            if processes::find(target.pid).is_none_or(|copy| copy.is_zombie) {
                return Err(Error::CheckpointKilled(target.label.clone()));
            }
            let (id, label, modules) = (target.id, target.label.clone(), target.modules.clone());
            let said = format!(
                "Rolled back to {label}. Undone: {}.\n",
                state.cells_since(name, target)
            );
            let undone = [&target.undone[..], &[id..state.tasks.next]].concat();
            let work: Vec<TaskId> = slot
                .running
                .iter()
                .chain(slot.background.keys())
                .copied()
                .collect();
            let reason = format!("session {name} was rolled back to {label}");
            state.drop_queue(name, &reason);
            work.into_iter()
                .for_each(|task| state.end_task(task, End::Undone(reason.clone())));
            if let Some(slot) = state.sessions.get_mut(name) {
                (slot.undone, slot.modules, slot.blocked) = (undone, modules, None);
                slot.calls.clear();
                slot.life = match std::mem::replace(&mut slot.life, Life::Ended(String::new())) {
                    Life::Live { session, .. } | Life::Crashed { session, .. } => {
                        Life::Starting(session)
                    }
                    life => life,
                };
            }
            // The dashboard marks the cells that are undone.
            let cells: Vec<TaskId> = state
                .tasks
                .all
                .values()
                .filter(|task| task.session == name)
                .map(|task| task.id)
                .collect();
            cells
                .into_iter()
                .for_each(|cell| _ = state.tasks.change(cell));
            (
                self.begin_step(&mut state, name, Input::Rollback(id), Some(label)),
                said,
            )
        };
        let mut reply = self.attend(attendance, PATIENCE).await;
        if reply.verdict == Verdict::Ok {
            reply.output.insert_str(0, &said);
        }
        Ok(reply)
    }

    fn begin_step(
        &self,
        state: &mut State,
        name: &str,
        input: Input,
        label: Option<String>,
    ) -> Attendance<'_> {
        let task = state.add_task(name, Role::Checkpoint, &self.caller, input);
        let id = task.id;
        task.checkpoint_label = label.unwrap_or_else(|| format!("c{}", id.0));
        task.code += &format!(" {}", task.checkpoint_label);
        state
            .sessions
            .get_mut(name)
            .into_iter()
            .for_each(|slot| slot.queue.push_back(id));
        state.advance(name);
        Attendance::begin(self, state, id)
    }
}

impl State {
    /// A label that is used again moves. Past the bound, the oldest goes.
    pub fn add_checkpoint(&mut self, name: &str, id: TaskId, pid: i32) {
        let task = self
            .tasks
            .change(id)
            .filter(|task| task.role == Role::Checkpoint);
        let Some((task, slot)) = task.zip(self.sessions.get_mut(name)) else {
            return;
        };
        let label = task.checkpoint_label.clone();
        let is_full = slot.checkpoints.len() >= task.owner.hello.limits.max_checkpoints();
        if let Some(place) = slot
            .checkpoints
            .iter()
            .position(|made| made.label == label)
            .or(is_full.then_some(0))
        {
            let old = slot.checkpoints.remove(place);
            slot.send(Command::ForgetCheckpoint(old.id));
            task.remarks.push(match old.label == label {
                true => "it replaces the earlier one of that label".into(),
                false => format!(
                    "the oldest checkpoint, {}, made way for it (--max-checkpoints)",
                    old.label
                ),
            });
        }
        slot.checkpoints.push(Checkpoint {
            id,
            label,
            pid,
            undone: slot.undone.clone(),
            modules: slot.modules.clone(),
        });
    }

    pub fn refuse_if_crashed(&self, name: &str, front: &Front) -> Result<(), Error> {
        match (
            self.sessions.get(name).map(|slot| &slot.life),
            self.offer_rollback(name, front),
        ) {
            (Some(Life::Crashed { how, .. }), Some(offer)) => Err(Error::Crashed {
                name: name.into(),
                how: how.clone(),
                offer,
            }),
            _ => Ok(()),
        }
    }

    /// What to say of a session whose worker has died and left checkpoints.
    pub fn offer_rollback(&self, name: &str, front: &Front) -> Option<String> {
        let slot = self
            .sessions
            .get(name)
            .filter(|slot| matches!(slot.life, Life::Crashed { .. }))?;
        let latest = slot.checkpoints.last()?;
        Some(format!(
            "{} returns to checkpoint {} (cells since: {}); {} starts afresh, without checkpoints",
            front.rollback(name),
            latest.label,
            self.cells_since(name, latest),
            front.session_action("restart", name)
        ))
    }

    fn cells_since(&self, name: &str, checkpoint: &Checkpoint) -> String {
        let is_before = |id: TaskId| {
            id < checkpoint.id && !checkpoint.undone.iter().any(|range| range.contains(&id))
        };
        let cells = self
            .tasks
            .all
            .values()
            .filter(|task| task.session == name && task.role == Role::Cell);
        let cells = cells.filter(|task| {
            !matches!(
                task.phase,
                Phase::Queued(_) | Phase::Ended(End::Dropped(_), _)
            )
        });
        let cells: Vec<_> = cells
            .filter(|task| self.sessions[name].remembers(task.id) && !is_before(task.id))
            .collect();
        let (earlier, latest) = cells.split_at(cells.len().saturating_sub(NAMED_CELLS));
        let named = latest
            .iter()
            .map(|task| format!("{} `{}`", task.id, clip(&task.label(), 40)));
        let all: Vec<_> = earlier
            .first()
            .map(|first| format!("{} cells from {}", earlier.len(), first.id))
            .into_iter()
            .chain(named)
            .collect();
        if all.is_empty() {
            "no cell".into()
        } else {
            all.join(", ")
        }
    }
}
