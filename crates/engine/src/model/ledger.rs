//! What clients and programs have seen. It panics as soon as that breaks a rule.

use std::collections::{BTreeMap, BTreeSet};

use repld_session::TaskId;

use crate::api::TaskState;

/// How often each kind of thing has happened.
pub type Tally = BTreeMap<String, u64>;

/// What a scripted program does with an input that it runs as code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Script {
    Succeed,
    Fail,
    /// Asks twice.
    Ask,
    /// Is suspended for a long time.
    Await,
    /// Never ends, and ignores an interrupt.
    Hang,
}

/// One `exec`. Its text is its place in [`Ledger::inputs`].
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    pub client: usize,
    /// Changes when an agent reconnects, as it is then a new conversation.
    pub conversation: u64,
    pub script: Script,
    pub is_marked_as_answer: bool,
}

#[derive(Default)]
struct Fate {
    owner: Option<usize>,
    /// The input that reached it last.
    last_input: Option<Sent>,
    /// As it was first reported.
    end: Option<TaskState>,
    is_owner_told: bool,
}

pub struct Ledger {
    pub random: fastrand::Rng,
    inputs: Vec<Sent>,
    /// The inputs that have reached a program, and those that were refused.
    disposed_of: BTreeSet<usize>,
    /// For the Python session and the terminal one, the latest input that ran from the queue.
    last_in_front: BTreeMap<bool, usize>,
    fates: BTreeMap<TaskId, Fate>,
    unused_terminal_starts: u64,
    tally: Tally,
}

impl Ledger {
    pub fn new(seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            inputs: Vec::new(),
            disposed_of: BTreeSet::new(),
            last_in_front: BTreeMap::new(),
            fates: BTreeMap::new(),
            unused_terminal_starts: 0,
            tally: Tally::new(),
        }
    }

    pub fn count(&mut self, what: impl ToString) {
        *self.tally.entry(what.to_string()).or_default() += 1;
    }

    pub fn tally(&self) -> Tally {
        self.tally.clone()
    }

    pub fn tasks(&self) -> Vec<TaskId> {
        let cells = self.fates.iter().filter(|(_, fate)| fate.owner.is_some());
        cells.map(|(task, _)| *task).collect()
    }

    /// Returns the input's number.
    pub fn send(&mut self, input: Sent) -> usize {
        self.inputs.push(input);
        self.inputs.len() - 1
    }

    fn dispose_of(&mut self, number: usize) -> Sent {
        assert!(
            self.disposed_of.insert(number),
            "input {number} was used twice, or after its refusal"
        );
        self.inputs[number]
    }

    pub fn refuse(&mut self, number: usize) {
        self.dispose_of(number);
        self.count("refusal");
    }

    pub fn ask_for_terminal(&mut self) {
        self.unused_terminal_starts += 1;
    }

    pub fn launch_terminal(&mut self) {
        assert!(
            self.unused_terminal_starts > 0,
            "a command ran again unasked"
        );
        self.unused_terminal_starts -= 1;
    }

    /// A program has been given this input as code.
    pub fn run(
        &mut self,
        task: TaskId,
        number: usize,
        is_terminal: bool,
        is_in_front: bool,
    ) -> Script {
        let input = self.dispose_of(number);
        assert!(!input.is_marked_as_answer, "answer {number} ran as code");
        if is_in_front {
            let before = self.last_in_front.insert(is_terminal, number);
            assert!(before < Some(number), "input {number} ran after {before:?}");
        }
        let fate = self.fates.entry(task).or_default();
        assert!(
            fate.last_input.is_none() && fate.end.is_none(),
            "{task} ran again, or after its end"
        );
        fate.owner = Some(input.client);
        fate.last_input = Some(input);
        input.script
    }

    /// A program has been given this input at a prompt.
    pub fn answer(&mut self, task: TaskId, number: usize) {
        let input = self.dispose_of(number);
        let asker = self
            .fates
            .entry(task)
            .or_default()
            .last_input
            .replace(input)
            .unwrap();
        if (asker.client, asker.conversation) == (input.client, input.conversation) {
            self.count("answer by the owner");
        } else {
            assert!(
                input.is_marked_as_answer,
                "{input:?} was taken for the answer to {asker:?}"
            );
            self.count("answer by another");
        }
    }

    /// The reply to this input says that it waits in the queue, or was dropped from there.
    pub fn queue(&mut self, task: TaskId, number: usize) {
        self.fates.entry(task).or_default().owner = Some(self.inputs[number].client);
    }

    pub fn hear_reply(&mut self, client: usize, task: TaskId, end: TaskState) {
        let fate = self.fates.entry(task).or_default();
        assert_eq!(*fate.end.get_or_insert(end), end, "{task} ended twice");
        if fate.owner == Some(client) && !std::mem::replace(&mut fate.is_owner_told, true) {
            self.count("told by reply");
        }
    }

    pub fn hear_event(&mut self, client: usize, task: TaskId) {
        let fate = self.fates.entry(task).or_default();
        if fate.owner == Some(client) {
            assert!(
                !fate.is_owner_told,
                "an event repeats the end of {task} to its owner"
            );
            fate.is_owner_told = true;
            self.count("told by event");
        }
    }

    /// Once every session has stopped, and every client has read all its events.
    pub fn check_end(&mut self, task: TaskId, state: TaskState) {
        let fate = &self.fates[&task];
        let is_open = matches!(
            state,
            TaskState::Queued | TaskState::Running | TaskState::Asking
        );
        assert!(!is_open, "{task} never ended");
        assert!(
            fate.end.is_none_or(|end| end == state),
            "{task} ended twice"
        );
        assert!(
            fate.is_owner_told,
            "the owner of {task} was never told that it is {state}"
        );
        assert_eq!(
            state == TaskState::Dropped,
            fate.last_input.is_none() && state != TaskState::Lost,
            "{task} is {state}"
        );
        self.count(state);
    }
}
