//! What waits for the person's answer. The editor's thread looks here at each key.

use parking_lot::Mutex;
use repld_engine::api::Gate;

/// A task in main that waits for input.
#[derive(Clone)]
pub struct Asked {
    pub task: String,
    pub prompt: String,
    pub is_secret: bool,
}

#[derive(Default)]
pub struct Questions {
    /// The oldest first.
    gates: Mutex<Vec<Gate>>,
    /// One that opened while the editor was asking for code.
    prompt: Mutex<Option<Asked>>,
}

impl Questions {
    pub fn any_open(&self) -> bool {
        self.first_gate().is_some() || self.prompt().is_some()
    }

    pub fn clear(&self) {
        self.gates.lock().clear();
        *self.prompt.lock() = None;
    }

    pub fn open_gate(&self, gate: Gate) {
        self.gates.lock().push(gate);
    }

    /// Returns whether it was open.
    pub fn close_gate(&self, id: &str) -> bool {
        self.gates
            .lock()
            .extract_if(.., |gate| gate.gate_id == id)
            .count()
            > 0
    }

    pub fn gate(&self, id: &str) -> Option<Gate> {
        self.gates
            .lock()
            .iter()
            .find(|gate| gate.gate_id == id)
            .cloned()
    }

    pub fn first_gate(&self) -> Option<Gate> {
        self.gates.lock().first().cloned()
    }

    pub fn has_gate_of(&self, task: &str) -> bool {
        self.gates.lock().iter().any(|gate| gate.task_id == task)
    }

    pub fn open_prompt(&self, asked: Asked) {
        *self.prompt.lock() = Some(asked);
    }

    pub fn close_prompt(&self, task: &str) {
        self.prompt.lock().take_if(|asked| asked.task == task);
    }

    pub fn prompt(&self) -> Option<Asked> {
        self.prompt.lock().clone()
    }
}
