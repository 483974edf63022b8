//! Makes one clone of a process whose other threads do not run.

use super::descriptors::Descriptors;
use super::failure::Failure;
use super::memory::SharedMemory;
use super::order::Order;
use super::procfs;
use super::raw::calls::{self, Fd};
use super::request::Request;
use super::text::{Name, Text};

/// Where a keeper expects it.
const LIFELINE: i32 = 9;
const SUCCESS: &[u8] = b"+";

pub enum Side {
    /// With the id of the clone, or of its keeper.
    Original(i32),
    Clone,
}

/// All that a clone would share with this process.
pub struct Source<'a> {
    request: &'a Request<'a>,
    descriptors: Descriptors,
    memory: SharedMemory,
}

impl<'a> Source<'a> {
    pub fn survey(request: &'a Request<'a>, order: &Order) -> Result<Self, Failure> {
        let mut memory = SharedMemory::new()?;
        let descriptors = Descriptors::survey(request, order, &mut memory)?;
        memory.survey(request)?;
        Ok(Self {
            request,
            descriptors,
            memory,
        })
    }

    /// The original waits until the clone shares nothing more, since that reads the original's
    /// state from the kernel.
    pub fn clone_for(&mut self, order: &Order, report: &mut Text<'_>) -> Result<Side, Failure> {
        let [verdicts, clones_end] = calls::pipe()?;
        let mapped = procfs::mapped_memory()?;
        let pid = match order.lifeline() {
            Some(lifeline) => calls::clone_sibling_through(&|| self.clone_under_keeper(lifeline))?,
            None => calls::clone_sibling()?,
        };
        if pid != 0 {
            drop(clones_end);
            return hear_verdict(&verdicts, report).map(|()| Side::Original(pid));
        }
        if let Err(failure) = self.separate(order, mapped, report) {
            report.clear();
            report.add(format_args!("{failure}"));
            calls::tell(clones_end.number(), report.bytes());
            calls::exit(1);
        }
        calls::tell(clones_end.number(), SUCCESS);
        Ok(Side::Clone)
    }

    /// Runs in a process that borrows the original's memory. That becomes a keeper, and the call
    /// returns only in its child.
    fn clone_under_keeper(&self, lifeline: i32) {
        let Ok(pid) = calls::clone_child() else {
            calls::exit(1)
        };
        if pid == 0 {
            return;
        }
        let close_others = |descriptor| {
            if descriptor != LIFELINE {
                calls::close(descriptor);
            }
            Ok(())
        };
        let is_ready = calls::put_at(lifeline, LIFELINE, false).is_ok()
            && procfs::for_each_descriptor(close_others).is_ok();
        if is_ready {
            let pid = Name::new(format_args!("{pid}"));
            let arguments = [c"repld", c"__keeper", c"--adopt", pid.as_c_str()];
            calls::execute(self.request.keeper(), arguments);
        }
        // The daemon sees the lifeline close.
        calls::exit(1)
    }

    fn separate(
        &mut self,
        order: &Order,
        mapped: u64,
        report: &mut Text<'_>,
    ) -> Result<(), Failure> {
        if procfs::mapped_memory()? < mapped {
            return Err(Failure::MissingMemory);
        }
        calls::start_session();
        self.memory.separate()?;
        self.descriptors
            .separate(self.request, order, &self.memory, report)?;
        self.memory.close_copies();
        order.close();
        Ok(())
    }
}

fn hear_verdict(verdicts: &Fd, report: &mut Text<'_>) -> Result<(), Failure> {
    let mut buffer = [0; 256];
    let length = calls::read(verdicts.number(), &mut buffer)?;
    match &buffer[..length] {
        SUCCESS => return Ok(()),
        [] => report.add_bytes(b"the new process could not start"),
        reason => report.add_bytes(reason),
    }
    Err(Failure::Reported)
}
