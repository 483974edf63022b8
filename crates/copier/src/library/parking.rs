//! Brings every other thread to a stop, and starts each again in a clone.

use super::failure::Failure;
use super::procfs;
use super::raw::calls::{self, flags};
use super::raw::threads::{Parked, Thread};
use super::request::Request;
use super::text::Text;

const PATIENCE_NS: u64 = 2_000_000_000;
/// A thread that ends instead of parking wakes no one, so we look again after this long.
const LOOK_AGAIN_NS: u64 = 500_000;
/// The folder of threads has a link for each thread, and these.
const OTHER_LINKS: usize = 2;

pub fn park_others(request: &Request<'_>, main: &Thread) -> Result<Parked, Failure> {
    let parked = Parked::begin()?;
    let folder = calls::open(c"/proc/self/task", flags::READ_ONLY)?;
    let deadline = calls::now() + PATIENCE_NS;
    // Counted first, as only a thread that is not parked can start another.
    let missing = || -> Result<usize, Failure> {
        let count = parked.count();
        let threads = calls::status(folder.number())?.links as usize - OTHER_LINKS;
        Ok(threads.saturating_sub(count + 1))
    };
    while missing()? > 0 {
        let is_late = calls::now() > deadline;
        let mut expected = parked.count();
        procfs::for_each_entry(&folder, |id| {
            if id == main.id() || parked.iter().any(|thread| thread.id() == id) {
                return Ok(());
            }
            if is_late {
                return Err(Failure::Stuck(id));
            }
            parked.summon(id);
            expected += 1;
            Ok(())
        })?;
        parked.wait_for(expected, LOOK_AGAIN_NS);
    }
    if !main.can_be_joined() && parked.count() > request.own_threads() {
        return Err(Failure::Unjoinable);
    }
    Ok(parked)
}

/// Reports each thread's old id and its new one.
pub fn revive(
    parked: Parked,
    main: &Thread,
    request: &Request<'_>,
    report: &mut Text<'_>,
) -> Result<(), Failure> {
    let to_handle = request.main_handle().wrapping_sub(main.pointer());
    let id_offset = to_handle.wrapping_add(request.id_offset());
    let mut renumber = |thread: &Thread, id: i32, tell_library: bool| {
        report.add(format_args!("thread {} {id}\n", thread.id()));
        if tell_library {
            thread.record_id(id_offset, id);
        }
    };
    main.restore(request.rseq());
    renumber(main, calls::thread_id(), true);
    for thread in parked.iter() {
        let id = thread.start_again(request.rseq()).inspect_err(|_| {
            // None may run, as some are missing.
            parked.keep_for_ever();
        })?;
        // A recursive lock names its owner by the id that the C library has on record. So a thread
        // that could hold one keeps its old id there.
        let runs_python = request.runs_python(thread.pointer().wrapping_add(to_handle));
        renumber(thread, id, thread.is_idle() && !runs_python);
    }
    Ok(())
}
