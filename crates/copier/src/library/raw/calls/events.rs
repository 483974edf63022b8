//! Clocks, and descriptors for events.

use super::{Call, Fd, address, attempt, call, cpu, nanoseconds, place, time};
use crate::library::failure::Failure;

const CLOCK_GETTIME: Call = ("clock_gettime", [228, 113]);

#[repr(C)]
#[derive(Default)]
pub struct TimerSetting {
    interval: [u64; 2],
    /// Seconds and nanoseconds.
    pub left: [u64; 2],
}

fn read_clock(clock: usize) -> u64 {
    let mut time = [0; 2];
    attempt(CLOCK_GETTIME, [clock, place(&mut time)]);
    nanoseconds(time)
}

pub fn now() -> u64 {
    const MONOTONIC: usize = 1;
    read_clock(MONOTONIC)
}

/// The earliest stamp that a file could get now.
pub fn time_of_files() -> u64 {
    const REALTIME_COARSE: usize = 5;
    read_clock(REALTIME_COARSE)
}

pub fn sleep(nanoseconds: u64) {
    attempt(("nanosleep", [35, 101]), [address(&time(nanoseconds)), 0]);
}

pub fn counter(is_semaphore: bool) -> Result<Fd, Failure> {
    Fd::made_by(("eventfd", [290, 19]), [0, is_semaphore.into()])
}

pub fn timer_setting(timer: i32) -> Result<TimerSetting, Failure> {
    let mut setting = TimerSetting::default();
    call(
        ("timerfd_gettime", [287, 87]),
        [timer as usize, place(&mut setting)],
    )?;
    Ok(setting)
}

pub fn timer(clock: usize, setting: &TimerSetting) -> Result<Fd, Failure> {
    let timer = Fd::made_by(("timerfd_create", [283, 85]), [clock, 0])?;
    call(
        ("timerfd_settime", [286, 86]),
        [timer.0 as usize, 0, address(setting), 0],
    )?;
    Ok(timer)
}

pub fn poll_set() -> Result<Fd, Failure> {
    Fd::made_by(("epoll_create", [291, 20]), [0])
}

pub fn add_to_poll_set(set: i32, watched: i32, events: u32, data: u64) -> Result<(), Failure> {
    const ADD: usize = 1;
    let event = cpu::PollEvent(events, data);
    let given = [set as usize, ADD, watched as usize, address(&event)];
    call(("epoll_ctl", [233, 21]), given).map(drop)
}

pub fn file_watches() -> Result<Fd, Failure> {
    Fd::made_by(("inotify_init", [294, 26]), [0])
}
