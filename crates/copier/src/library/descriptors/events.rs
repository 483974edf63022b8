//! The descriptors that event loops are made of.

use super::survey::{Descriptor, Kind};
use crate::library::failure::Failure;
use crate::library::procfs;
use crate::library::raw::calls::{self, Fd};
use crate::library::raw::list::List;
use crate::library::text::{number, words};

pub fn copy_counter(old: i32) -> Result<Fd, Failure> {
    let new = calls::counter(procfs::fact(old, "eventfd-semaphore:", 10)? != 0)?;
    let count = procfs::fact(old, "eventfd-count:", 16)?;
    calls::write(new.number(), &count.to_ne_bytes())?;
    Ok(new)
}

pub fn copy_timer(old: i32) -> Result<Fd, Failure> {
    let mut setting = calls::timer_setting(old)?;
    if procfs::fact(old, "ticks:", 10)? > 0 {
        // It has fired, and that has not been read.
        setting.left = [0, 1];
    }
    calls::timer(procfs::fact(old, "clockid:", 10)? as usize, &setting)
}

/// One epoll set can watch another, so all are made before any is filled. `mend_twins` points
/// duplicates at the new ones.
pub fn renew_polls(
    all: &[Descriptor],
    mend_twins: impl Fn() -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut renewed: List<(i32, i32)> = List::new("epoll sets")?;
    for poll in all.iter().filter(|each| matches!(each.kind, Kind::Poll)) {
        renewed.push((calls::duplicate(poll.number)?.keep(), poll.number))?;
        poll.replace_by(&calls::poll_set()?)?;
    }
    mend_twins()?;
    for (old, new) in renewed.iter() {
        procfs::for_each_fact(*old, "tfd:", |line| watch_again(*new, line))?;
        calls::close(*old);
    }
    Ok(())
}

/// The line is like `7 events: 19 data: 7f0000000007 …`.
fn watch_again(poll: i32, line: &[u8]) -> Result<(), Failure> {
    let field = |place, radix| words(line).nth(place).and_then(|word| number(word, radix));
    let (Some(watched), Some(events), Some(data)) = (field(0, 10), field(2, 16), field(4, 16))
    else {
        return Ok(());
    };
    match calls::add_to_poll_set(poll, watched as i32, events as u32, data) {
        Err(failure) if failure.is(calls::OUT_OF_MEMORY) || failure.is(calls::NO_SPACE) => {
            Err(failure)
        }
        // A set goes on listing a number that has been closed, while a duplicate is open.
        _ => Ok(()),
    }
}
