//! The daemon's order for a copy, which is just the channels that the copy is to have.

use super::raw::calls;

/// Where a worker has its control, cells, interrupts and handover channels.
pub const CHANNELS: [i32; 4] = [3, 4, 5, HANDOVER];
pub const HANDOVER: i32 = 6;
const MOST: usize = CHANNELS.len() + 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Checkpoint,
    Rollback,
    /// It runs beside its source.
    Fork,
}

/// A checkpoint gets only a handover. A rollback gets the four channels, and a fork also an output
/// and a keeper's lifeline.
pub struct Order {
    descriptors: [i32; MOST],
    count: usize,
}

impl Order {
    pub fn new(given: impl Iterator<Item = i32>) -> Self {
        let mut descriptors = [-1; MOST];
        let places = descriptors.iter_mut().zip(given);
        let count = places.map(|(place, given)| *place = given).count();
        Self { descriptors, count }
    }

    /// `None` once the daemon has gone.
    pub fn receive() -> Option<Self> {
        let mut descriptors = [-1; MOST];
        let count = calls::receive_descriptors(HANDOVER, &mut descriptors)?;
        Some(Self { descriptors, count })
    }

    pub fn all(&self) -> &[i32] {
        &self.descriptors[..self.count]
    }

    pub fn purpose(&self) -> Purpose {
        match self.count {
            1 => Purpose::Checkpoint,
            MOST => Purpose::Fork,
            _ => Purpose::Rollback,
        }
    }

    pub fn handover(&self) -> i32 {
        match self.purpose() {
            Purpose::Checkpoint => self.descriptors[0],
            _ => self.descriptors[CHANNELS.len() - 1],
        }
    }

    /// What takes the place of this channel, if anything does.
    pub fn channel(&self, place: i32) -> Option<i32> {
        if self.purpose() == Purpose::Checkpoint {
            return (place == HANDOVER).then(|| self.handover());
        }
        let index = CHANNELS.iter().position(|each| *each == place)?;
        Some(self.descriptors[index])
    }

    pub fn output(&self) -> Option<i32> {
        self.all().get(CHANNELS.len()).copied()
    }

    pub fn lifeline(&self) -> Option<i32> {
        self.all().get(CHANNELS.len() + 1).copied()
    }

    pub fn close(&self) {
        self.all().iter().copied().for_each(calls::close);
    }
}
