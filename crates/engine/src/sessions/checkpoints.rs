//! A session's checkpoints, and which tasks its state came of.

use std::ops::Range;

use repld_session::TaskId;

/// Stretches of tasks whose effects are gone.
#[derive(Clone, Default)]
struct Undone {
    /// Those before the session's last start.
    before: TaskId,
    rolled_back: Vec<Range<TaskId>>,
}

impl Undone {
    fn has_rolled_back(&self, id: TaskId) -> bool {
        self.rolled_back.iter().any(|range| range.contains(&id))
    }

    fn has(&self, id: TaskId) -> bool {
        id < self.before || self.has_rolled_back(id)
    }
}

#[derive(Clone)]
pub struct Checkpoint {
    /// Of the task that made it.
    id: TaskId,
    label: String,
    pid: i32,
    undone: Undone,
}

impl Checkpoint {
    pub fn id(&self) -> TaskId {
        self.id
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    pub fn pid(&self) -> i32 {
        self.pid
    }

    /// Whether the state that it keeps came, in part, of this task.
    pub fn remembers(&self, id: TaskId) -> bool {
        id < self.id && !self.undone.has(id)
    }
}

/// A checkpoint that has been asked for.
pub struct Order {
    pub task: TaskId,
    pub label: String,
    /// How many the session may have.
    pub limit: usize,
}

#[derive(Default)]
pub struct Checkpoints {
    /// The oldest first.
    made: Vec<Checkpoint>,
    ordered: Option<Order>,
    undone: Undone,
}

impl Checkpoints {
    /// The oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Checkpoint> {
        self.made.iter()
    }

    /// Without a label, the latest.
    pub fn find(&self, label: Option<&str>) -> Option<&Checkpoint> {
        self.iter()
            .rfind(|made| label.is_none_or(|label| label == made.label))
    }

    /// Whether the session's state came, in part, of this task.
    pub fn remembers(&self, id: TaskId) -> bool {
        !self.undone.has(id)
    }

    pub fn has_rolled_back(&self, id: TaskId) -> bool {
        self.undone.has_rolled_back(id)
    }

    pub fn is_before_start(&self, id: TaskId) -> bool {
        id < self.undone.before
    }

    /// Of the present process.
    pub fn first_task(&self) -> TaskId {
        self.undone.before
    }

    /// A new process begins with this task.
    pub(super) fn start_over(&mut self, first: TaskId) {
        *self = Self::default();
        self.undone.before = first;
    }

    pub(super) fn clear(&mut self) {
        self.made.clear();
    }

    pub(super) fn order(&mut self, order: Order) {
        self.ordered = Some(order);
    }

    /// Returns the one that made way: that of the same label, or past the limit the oldest.
    pub(super) fn add(&mut self, task: TaskId, pid: i32) -> Option<Checkpoint> {
        let Order { label, limit, .. } = self.ordered.take_if(|order| order.task == task)?;
        let namesake = self.iter().position(|made| made.label == label);
        let oldest = (self.made.len() >= limit).then_some(0);
        let replaced = namesake.or(oldest).map(|place| self.made.remove(place));
        self.made.push(Checkpoint {
            id: task,
            label,
            pid,
            undone: self.undone.clone(),
        });
        replaced
    }

    /// Every task between `target` and `next` is undone.
    pub(super) fn roll_back(&mut self, target: &Checkpoint, next: TaskId) {
        self.undone = target.undone.clone();
        self.undone.rolled_back.push(TaskId(target.id.0 + 1)..next);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(checkpoints: &mut Checkpoints, id: u64, label: &str) -> Option<String> {
        let task = TaskId(id);
        checkpoints.order(Order {
            task,
            label: label.into(),
            limit: 2,
        });
        checkpoints.add(task, 0).map(|replaced| replaced.label)
    }

    fn roll_back(checkpoints: &mut Checkpoints, label: &str, next: u64) -> Vec<u64> {
        let target = checkpoints.find(Some(label)).unwrap().clone();
        checkpoints.roll_back(&target, TaskId(next));
        (1..next)
            .filter(|id| checkpoints.remembers(TaskId(*id)))
            .collect()
    }

    #[test]
    fn a_label_moves_and_past_the_limit_the_oldest_goes() {
        let mut checkpoints = Checkpoints::default();
        assert_eq!(add(&mut checkpoints, 1, "a"), None);
        assert_eq!(add(&mut checkpoints, 2, "b"), None);
        assert_eq!(add(&mut checkpoints, 3, "a").unwrap(), "a");
        assert_eq!(add(&mut checkpoints, 4, "c").unwrap(), "b");
    }

    #[test]
    fn returning_to_a_later_checkpoint_brings_its_cells_back() {
        let mut checkpoints = Checkpoints::default();
        checkpoints.start_over(TaskId(2));
        add(&mut checkpoints, 3, "early");
        add(&mut checkpoints, 5, "late");
        assert_eq!(roll_back(&mut checkpoints, "early", 7), [2, 3]);
        assert_eq!(roll_back(&mut checkpoints, "late", 9), [2, 3, 4, 5]);
    }
}
