//! The order in which one session's inputs start.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use repld_session::{Input, TaskId};

use crate::api::Front;
use crate::clients::Caller;

/// An input that has not started.
pub struct Waiting {
    pub id: TaskId,
    pub input: Input,
    /// Only a client's cells have one, and only they are dropped when an earlier cell fails.
    pub sender: Option<Arc<Caller>>,
    /// The task that it was queued behind, if that one's call had already returned.
    pub follows: Option<TaskId>,
}

impl Waiting {
    /// An input that no failure ahead of it drops.
    pub fn of_our_own(id: TaskId, input: Input) -> Self {
        Self {
            id,
            input,
            sender: None,
            follows: None,
        }
    }

    /// Whether it was written on the assumption that `earlier` would succeed.
    fn is_sequel_of(&self, earlier: TaskId, earlier_sender: &Caller) -> bool {
        let Some(sender) = &self.sender else {
            return false;
        };
        // Each shell command is a connection of its own.
        let is_next_command = *earlier_sender.front() == Front::Cli
            && sender.reader() == earlier_sender.reader()
            && self.follows == Some(earlier);
        sender.connection() == earlier_sender.connection() || is_next_command
    }
}

#[derive(Default)]
pub struct Queue {
    waiting: VecDeque<Waiting>,
    /// The running task that the waiting ones wait for.
    front: Option<TaskId>,
    /// The front task, those that let go of the front, and those that run on a side thread.
    running: BTreeSet<TaskId>,
}

impl Queue {
    pub fn front(&self) -> Option<TaskId> {
        self.front
    }

    /// The oldest first.
    pub fn running(&self) -> impl DoubleEndedIterator<Item = TaskId> {
        self.running.iter().copied()
    }

    pub fn is_running(&self, id: TaskId) -> bool {
        self.running.contains(&id)
    }

    /// In the order in which they will start.
    pub fn waiting(&self) -> impl DoubleEndedIterator<Item = TaskId> {
        self.waiting.iter().map(|waiting| waiting.id)
    }

    /// The waiting tasks whose code passes this test.
    pub fn waiting_with(&self, is_meant: impl Fn(&str) -> bool) -> Vec<TaskId> {
        let has_it = |each: &&Waiting| matches!(&each.input, Input::Code(code) if is_meant(code));
        let found = self.waiting.iter().filter(has_it);
        found.map(|waiting| waiting.id).collect()
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// The task that a new input would come right after.
    pub fn last(&self) -> Option<TaskId> {
        self.waiting().next_back().or(self.front)
    }

    pub(super) fn push_back(&mut self, waiting: Waiting) {
        self.waiting.push_back(waiting);
    }

    pub(super) fn push_front(&mut self, waiting: Waiting) {
        self.waiting.push_front(waiting);
    }

    /// The front task runs on, but no longer keeps the others waiting.
    pub(super) fn release_front(&mut self) {
        self.front = None;
    }

    /// Makes the first waiting input the front task, unless there is one.
    pub(super) fn start_next(&mut self) -> Option<Waiting> {
        if self.front.is_some() {
            return None;
        }
        let next = self.waiting.pop_front()?;
        self.front = Some(next.id);
        self.running.insert(next.id);
        Some(next)
    }

    pub(super) fn start_beside(&mut self, id: TaskId) {
        self.running.insert(id);
    }

    /// Takes out a task that has ended. If it was a cell that failed, `failed_sender` is its
    /// sender, and what they queued behind it is taken out too and returned, in order.
    pub(super) fn remove(
        &mut self,
        id: TaskId,
        failed_sender: Option<&Arc<Caller>>,
    ) -> Vec<TaskId> {
        let first_behind = if self.running.remove(&id) {
            self.front.take_if(|front| *front == id).map(|_| 0)
        } else {
            let place = self.waiting().position(|waiting| waiting == id);
            place.inspect(|place| drop(self.waiting.remove(*place)))
        };
        match (first_behind, failed_sender) {
            (Some(place), Some(sender)) => self.take_sequels(place, id, sender.clone()),
            _ => Vec::new(),
        }
    }

    /// The sequel of a sequel is one too.
    fn take_sequels(
        &mut self,
        place: usize,
        mut ahead: TaskId,
        mut sender: Arc<Caller>,
    ) -> Vec<TaskId> {
        let mut sequels = Vec::new();
        for waiting in self.waiting.split_off(place) {
            if waiting.is_sequel_of(ahead, &sender) {
                sequels.push(waiting.id);
                ahead = waiting.id;
                sender = waiting.sender.unwrap_or(sender);
            } else {
                self.waiting.push_back(waiting);
            }
        }
        sequels
    }

    pub(super) fn take_waiting(&mut self) -> Vec<TaskId> {
        self.waiting.drain(..).map(|waiting| waiting.id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clients::test_caller;

    fn queue_of(senders: &[&Arc<Caller>]) -> Queue {
        let mut queue = Queue::default();
        for (number, sender) in (1..).zip(senders) {
            queue.push_back(Waiting {
                id: TaskId(number),
                input: Input::Code(String::new()),
                sender: Some(Arc::clone(sender)),
                follows: None,
            });
        }
        queue
    }

    fn start_next(queue: &mut Queue) -> Option<u64> {
        queue.start_next().map(|next| next.id.0)
    }

    #[test]
    fn the_next_input_waits_until_the_front_ends_or_lets_go() {
        let agent = test_caller(Front::Private, 1);
        let mut queue = queue_of(&[&agent, &agent, &agent]);
        assert_eq!(start_next(&mut queue), Some(1));
        assert_eq!(start_next(&mut queue), None);
        queue.release_front();
        assert_eq!(start_next(&mut queue), Some(2));
        // The end of a task that let go neither frees the front nor drops anything.
        assert_eq!(queue.remove(TaskId(1), Some(&agent)), []);
        assert_eq!(start_next(&mut queue), None);
        queue.remove(TaskId(2), None);
        assert_eq!(start_next(&mut queue), Some(3));
    }

    #[test]
    fn a_failure_drops_only_what_its_sender_queued_behind_it() {
        let ours = test_caller(Front::Private, 1);
        let theirs = test_caller(Front::Private, 2);
        let mut queue = queue_of(&[&ours, &ours, &theirs, &ours, &ours]);
        assert_eq!(queue.remove(TaskId(2), Some(&ours)), [TaskId(4), TaskId(5)]);
        assert_eq!(queue.waiting().collect::<Vec<_>>(), [TaskId(1), TaskId(3)]);
    }
}
