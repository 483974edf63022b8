//! The clients that have been told that their next input answers a prompt.
//!
//! The prompt may close before that input comes. The input must then not run as code: it may be a
//! password, or the second half of a statement.

use std::collections::VecDeque;
use std::sync::Arc;

use repld_session::TaskId;

use crate::clients::Caller;

/// Past this the oldest go. Only clients that never come back leave any behind.
const KEPT: usize = 256;

pub struct Invitation {
    session: String,
    /// `None` if an earlier engine made it. It then stands for whoever sends input next.
    to: Option<(Arc<Caller>, TaskId)>,
    wants_secret: bool,
}

impl Invitation {
    pub fn task(&self) -> Option<TaskId> {
        self.to.as_ref().map(|(_, task)| *task)
    }

    fn is_for(&self, caller: &Caller) -> bool {
        let to = self.to.as_ref();
        to.is_none_or(|(invited, _)| invited.is_same_client(caller))
    }
}

#[derive(Default)]
pub struct Invitations {
    open: VecDeque<Invitation>,
    is_unsaved: bool,
}

impl Invitations {
    /// Takes what an earlier engine [saved](Self::save).
    pub fn restore(sessions: Vec<String>) -> Self {
        let restored = |session| Invitation {
            session,
            to: None,
            wants_secret: true,
        };
        Self {
            open: sessions.into_iter().map(restored).collect(),
            is_unsaved: false,
        }
    }

    /// Returns the sessions to which a secret may be on its way.
    pub fn save(&mut self) -> Vec<String> {
        self.is_unsaved = false;
        let secret = self.open.iter().filter(|each| each.wants_secret);
        secret.map(|each| each.session.clone()).collect()
    }

    pub fn is_unsaved(&self) -> bool {
        self.is_unsaved
    }

    pub fn add(&mut self, session: &str, task: TaskId, caller: &Arc<Caller>, wants_secret: bool) {
        self.take(session, caller);
        if self.open.len() == KEPT {
            self.open.pop_front();
        }
        self.is_unsaved |= wants_secret;
        self.open.push_back(Invitation {
            session: session.into(),
            to: Some((caller.clone(), task)),
            wants_secret,
        });
    }

    /// The client has sent that session input, or has ended its program.
    pub fn take(&mut self, session: &str, caller: &Caller) -> Option<Invitation> {
        self.remove(|each| each.session == session && each.is_for(caller))
    }

    /// The client knows that this task no longer waits for input.
    pub fn withdraw(&mut self, task: TaskId, caller: &Caller) {
        self.remove(|each| each.task() == Some(task) && each.is_for(caller));
    }

    /// The client will send nothing more.
    pub fn withdraw_all(&mut self, caller: &Caller) {
        self.remove(|each| each.task().is_some() && each.is_for(caller));
    }

    fn remove(&mut self, is_meant: impl Fn(&Invitation) -> bool) -> Option<Invitation> {
        let mut last = None;
        while let Some(place) = self.open.iter().position(&is_meant) {
            self.is_unsaved |= self.open[place].wants_secret;
            last = self.open.remove(place);
        }
        last
    }
}
