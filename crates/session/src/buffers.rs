//! Buffers to read into, shared by all sessions so that an idle one holds none.

use parking_lot::Mutex;

/// Not one for each thread, as the daemon's threads come and go.
pub struct Buffers {
    size: usize,
    spare: Mutex<Vec<Vec<u8>>>,
}

impl Buffers {
    pub const fn new(size: usize) -> Self {
        let spare = Mutex::new(Vec::new());
        Self { size, spare }
    }

    pub fn lend<T>(&self, work: impl FnOnce(&mut [u8]) -> T) -> T {
        let spare = self.spare.lock().pop();
        let mut buffer = spare.unwrap_or_else(|| vec![0; self.size]);
        let result = work(&mut buffer);
        self.spare.lock().push(buffer);
        result
    }
}
