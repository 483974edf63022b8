//! System calls, without the C library. Each wrapper passes pointers only to what it borrows.

mod events;
mod files;
mod memory;
mod sockets;
mod tasks;

pub use events::*;
pub use files::*;
pub use memory::*;
pub use sockets::*;
pub use tasks::*;

use super::cpu;
use crate::library::failure::Failure;

const INTERRUPTED: i32 = 4;
const TIMED_OUT: i32 = 110;
pub const BAD_DESCRIPTOR: i32 = 9;
pub const WOULD_BLOCK: i32 = 11;
pub const OUT_OF_MEMORY: i32 = 12;
const BAD_ADDRESS: i32 = 14;
pub const TOO_MANY_FILES: i32 = 24;
pub const NO_SPACE: i32 = 28;
pub const ADDRESS_IN_USE: i32 = 98;

/// A system call's name, and its numbers on x86-64 and aarch64.
type Call = (&'static str, [usize; 2]);

fn call<const N: usize>((name, numbers): Call, given: [usize; N]) -> Result<usize, Failure> {
    let mut arguments = [0; 6];
    arguments[..N].copy_from_slice(&given);
    // SAFETY: only this module's wrappers come here, each with what its call requires.
    check(name, unsafe {
        cpu::system_call(numbers[cpu::COLUMN], arguments)
    })
}

/// For a call that cannot fail, or whose failure leaves nothing to do.
fn attempt<const N: usize>(which: Call, given: [usize; N]) {
    let _ = call(which, given);
}

pub(super) fn check(name: &'static str, result: isize) -> Result<usize, Failure> {
    match result {
        -4095..0 => Err(Failure::Call(name, -result as i32)),
        _ => Ok(result as usize),
    }
}

fn address<T: ?Sized>(value: &T) -> usize {
    core::ptr::from_ref(value).cast::<u8>() as usize
}

fn place<T: ?Sized>(value: &mut T) -> usize {
    core::ptr::from_mut(value).cast::<u8>() as usize
}

/// A descriptor that is closed when it is dropped.
pub struct Fd(i32);

impl Fd {
    fn made_by<const N: usize>(which: Call, given: [usize; N]) -> Result<Self, Failure> {
        call(which, given).map(|number| Self(number as i32))
    }

    pub fn number(&self) -> i32 {
        self.0
    }

    pub fn keep(self) -> i32 {
        core::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        close(self.0);
    }
}

/// The kernel's times are seconds and nanoseconds.
fn nanoseconds([seconds, rest]: [u64; 2]) -> u64 {
    seconds.wrapping_mul(1_000_000_000).wrapping_add(rest)
}

fn time(nanoseconds: u64) -> [u64; 2] {
    [nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000]
}
