//! Copies this process with its threads.
//!
//! 1. Every other thread is parked in a signal handler.
//! 2. The process is cloned, without the C library's fork hooks, which expect to lose threads.
//! 3. The clone replaces what it shares with the original by things of its own. Then the original's
//!    threads go on.
//! 4. A checkpoint stays as it is, and repeats 2 and 3 for each order that it gets. Any other clone
//!    starts each thread again, on its old stack.
//!
//! A parked thread may hold any lock, `malloc`'s too. So nothing here calls the C library.

#![deny(unsafe_code)]

mod cloning;
mod descriptors;
mod failure;
mod memory;
mod order;
mod parking;
mod procfs;
#[allow(unsafe_code)]
mod raw;
mod request;
mod text;

use cloning::{Side, Source};
use failure::Failure;
use order::{HANDOVER, Order, Purpose};
pub use raw::calls::exit;
use raw::{calls, threads};
use request::Request;
use text::Text;

/// What the call returns, other than the new process's id.
const REFUSED: i32 = -1;
const IN_ROLLBACK: i32 = -2;
const IN_FORK: i32 = -3;

/// Called on the main thread. `report` gets the reason for a refusal, or in a copy what it lacks.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn repld_copy(request: &[u8; request::SIZE], report: &mut [u8; text::REPORT]) -> i32 {
    let mut report = Text::new(report);
    let mask = calls::set_signal_mask(u64::MAX);
    let result = copy(&Request::new(request), &mut report).unwrap_or_else(|failure| {
        report.add(format_args!("{failure}"));
        REFUSED
    });
    calls::set_signal_mask(mask);
    result
}

fn copy(request: &Request<'_>, report: &mut Text<'_>) -> Result<i32, Failure> {
    let order = request.order();
    let main = threads::Thread::this();
    let parked = parking::park_others(request, &main)?;
    let mut source = Source::survey(request, &order)?;
    if let Side::Original(pid) = source.clone_for(&order, report)? {
        return Ok(pid);
    }
    let purpose = match order.purpose() {
        Purpose::Checkpoint => serve_as_checkpoint(&mut source, report),
        purpose => purpose,
    };
    if let Err(failure) = parking::revive(parked, &main, request, report) {
        report.clear();
        report.add(format_args!("{failure}"));
        calls::tell(HANDOVER, report.bytes());
        exit(1);
    }
    Ok(match purpose {
        Purpose::Rollback => IN_ROLLBACK,
        _ => IN_FORK,
    })
}

/// Returns only in the clones that it makes. It ends when the daemon closes its socket.
fn serve_as_checkpoint(source: &mut Source<'_>, report: &mut Text<'_>) -> Purpose {
    loop {
        let Some(order) = Order::receive() else {
            exit(0)
        };
        report.clear();
        match source.clone_for(&order, report) {
            Ok(Side::Clone) => return order.purpose(),
            Ok(Side::Original(_)) => {}
            Err(failure) => {
                report.add(format_args!("{failure}"));
                calls::tell(order.handover(), report.bytes());
            }
        }
        order.close();
    }
}
