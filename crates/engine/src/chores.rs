//! File work that a component leaves for when the engine's lock has been released.

#[derive(Default)]
pub struct Chores {
    jobs: Vec<Box<dyn FnOnce() + Send>>,
    /// How many bytes they write or free.
    bytes: usize,
}

impl Chores {
    /// Counts as the size of a job that may wait for the disk, however little it writes.
    pub const SLOW: usize = usize::MAX;

    pub fn add(&mut self, bytes: usize, job: impl FnOnce() + Send + 'static) {
        self.bytes = self.bytes.saturating_add(bytes);
        self.jobs.push(Box::new(job));
    }

    /// For a job that no reply depends on, and that even its caller should not wait for.
    pub fn add_in_background(&mut self, job: impl FnOnce() + Send + 'static) {
        self.add(0, || match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(job)),
            Err(_) => job(),
        });
    }

    /// Takes all of `other`'s.
    pub fn append(&mut self, other: &mut Self) {
        self.bytes = self.bytes.saturating_add(std::mem::take(&mut other.bytes));
        self.jobs.append(&mut other.jobs);
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn run(self) {
        repld_session::aside_if_large(self.bytes, || {
            for job in self.jobs {
                job();
            }
        });
    }
}
