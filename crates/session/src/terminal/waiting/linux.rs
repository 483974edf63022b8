//! Reads the system call that each thread is blocked in.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};

use procfs::process::Process;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::{Place, Wait};

const PSEUDO_TERMINAL_MAJOR: u32 = 136;

/// The descriptors that a thread waits to read, and whether it would give up by itself.
struct Blocked {
    descriptors: Vec<i32>,
    timed: bool,
    stack_pointer: Option<u64>,
}

/// `likely` is looked at first, which usually saves listing the group.
pub fn probe(group: i32, terminal: u64, likely: Option<i32>) -> Wait {
    // SAFETY: this only reads a number. rustix's version cannot return the 0 that kernel threads
    // have.
    let is_member = |pid: &i32| unsafe { libc::getpgid(*pid) } == group;
    let first = likely.filter(is_member).unwrap_or(group);
    let rest = std::iter::once_with(|| numbers_in("/proc"))
        .flatten()
        .filter(|pid| *pid != first)
        .filter(is_member);
    let mut reader = None;
    let mut running = false;
    let mut is_reading = false;
    for pid in [first].into_iter().chain(rest) {
        let others = std::iter::once_with(|| numbers_in(&format!("/proc/{pid}/task")))
            .flatten()
            .filter(|thread| *thread != pid);
        for thread in [pid].into_iter().chain(others) {
            let call = match system_call(pid, thread) {
                Ok(call) => call,
                // Under sudo, or where the kernel keeps this to itself.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    running |=
                        crate::processes::find(pid).is_some_and(|process| process.is_running);
                    reader.get_or_insert(pid);
                    break;
                }
                Err(_) => continue,
            };
            if call.starts_with("running") {
                if Some(thread) == likely {
                    return Wait::No { running: true };
                }
                running = true;
            }
            let reads_terminal = |descriptor: &i32| is_terminal(pid, *descriptor, terminal);
            let Some(blocked) = blocked_on(pid, &call)
                .filter(|blocked| blocked.descriptors.iter().any(reads_terminal))
            else {
                continue;
            };
            let is_alone = blocked.descriptors.len() == 1 && !blocked.timed;
            if is_alone && thread == pid {
                return Wait::Sure(Place {
                    reader: pid,
                    stack_pointer: blocked.stack_pointer,
                });
            }
            is_reading |= is_alone;
            reader.get_or_insert(pid);
        }
    }
    reader.map_or(Wait::No { running }, |reader| Wait::Perhaps {
        reader,
        others_run: running,
        is_reading,
    })
}

/// For a wrapper such as rlwrap, which waits for just our terminal and one that it has made: what
/// the program in that one is doing.
pub fn probe_behind(wrapper: i32) -> Option<Wait> {
    const BUSY: Option<Wait> = Some(Wait::No { running: true });
    let call = system_call(wrapper, wrapper).ok()?;
    if call.starts_with("running") {
        return BUSY;
    }
    let blocked = blocked_on(wrapper, &call)?;
    let pair: [i32; 2] = blocked.descriptors.try_into().ok()?;
    let index: u32 = pair.into_iter().find_map(|descriptor| {
        let info = fs::read_to_string(format!("/proc/{wrapper}/fdinfo/{descriptor}")).ok()?;
        let (_, rest) = info.split_once("tty-index:")?;
        rest.split_whitespace().next()?.parse().ok()
    })?;
    let terminal = rustix::fs::makedev(PSEUDO_TERMINAL_MAJOR, index);
    let process = Process::new(wrapper).ok()?;
    let children = process.task_main_thread().ok()?.children().ok()?;
    let inner = children
        .into_iter()
        .filter_map(|child| Process::new(child as i32).ok()?.stat().ok())
        .find(|stat| stat.tty_nr as u64 == terminal)?;
    let wait = probe(inner.tpgid, terminal, None);
    // Meanwhile the program may have printed more, which wakes the wrapper.
    if system_call(wrapper, wrapper).ok()? != call {
        return BUSY;
    }
    Some(wait)
}

fn system_call(pid: i32, thread: i32) -> io::Result<String> {
    let mut call = [0; 256];
    let length = File::open(format!("/proc/{pid}/task/{thread}/syscall"))?.read(&mut call)?;
    Ok(String::from_utf8_lossy(&call[..length]).into())
}

/// Whether its output or its errors go elsewhere than to the terminal.
pub fn is_redirected(pid: i32, terminal: u64) -> bool {
    !is_terminal(pid, 1, terminal) || !is_terminal(pid, 2, terminal)
}

fn numbers_in(folder: &str) -> impl Iterator<Item = i32> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn is_terminal(pid: i32, descriptor: i32, terminal: u64) -> bool {
    let device = fs::metadata(format!("/proc/{pid}/fd/{descriptor}")).map(|file| file.rdev());
    // The second is /dev/tty.
    device.is_ok_and(|device| device == terminal || device == rustix::fs::makedev(5, 0))
}

/// Decodes a line of `/proc/PID/syscall`: the call's number, then its six arguments and the stack
/// pointer in hexadecimal.
fn blocked_on(pid: i32, call: &str) -> Option<Blocked> {
    let mut words = call.split_whitespace();
    let number: libc::c_long = words.next()?.parse().ok()?;
    let arguments: Vec<u64> = words
        .filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok())
        .collect();
    let &[first, second, third, _, fifth, ..] = &arguments[..] else {
        return None;
    };
    let stack_pointer = arguments.get(6).copied();
    let is_32_bit = stack_pointer.is_some_and(|address| address <= u32::MAX.into());
    let (descriptors, timed) = match number {
        // Such a program has other numbers, of which these are the same on x86 and Arm.
        3 | 145 if is_32_bit => (vec![first as i32], false),
        142 if is_32_bit => (selected(pid, second, first)?, fifth != 0),
        168 if is_32_bit => (polled(pid, first, second)?, third as i32 >= 0),
        libc::SYS_read | libc::SYS_readv | libc::SYS_splice => (vec![first as i32], false),
        libc::SYS_ppoll => (polled(pid, first, second)?, third != 0),
        libc::SYS_pselect6 => (selected(pid, second, first)?, fifth != 0),
        // An event loop can be woken in ways that its set does not show, so it counts as timed.
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => (in_epoll_set(pid, first)?, true),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => (polled(pid, first, second)?, third as i32 >= 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => (selected(pid, second, first)?, fifth != 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => (in_epoll_set(pid, first)?, true),
        _ => return None,
    };
    Some(Blocked {
        descriptors,
        timed,
        stack_pointer,
    })
}

fn read_memory(pid: i32, address: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length.min(8192) as usize];
    let memory = File::open(format!("/proc/{pid}/mem")).ok()?;
    memory.read_exact_at(&mut bytes, address).ok()?;
    Some(bytes)
}

/// The descriptors to be read, in an array of `count` `pollfd`s.
fn polled(pid: i32, address: u64, count: u64) -> Option<Vec<i32>> {
    let bytes = read_memory(pid, address, count.saturating_mul(8))?;
    let mut descriptors = Vec::new();
    for entry in bytes.as_chunks::<8>().0 {
        let events = i16::from_ne_bytes([entry[4], entry[5]]);
        if events & libc::POLLIN != 0 {
            descriptors.push(i32::from_ne_bytes([entry[0], entry[1], entry[2], entry[3]]));
        }
    }
    Some(descriptors)
}

/// The descriptors in an `fd_set` of `bits` bits.
fn selected(pid: i32, address: u64, bits: u64) -> Option<Vec<i32>> {
    let set = read_memory(pid, address, u64::from(bits as u32).div_ceil(8))?;
    let members = (0..set.len() * 8).filter(|bit| set[bit / 8] & (1 << (bit % 8)) != 0);
    Some(members.map(|bit| bit as i32).collect())
}

/// The descriptors that an epoll instance waits to read.
fn in_epoll_set(pid: i32, epoll: u64) -> Option<Vec<i32>> {
    let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{}", epoll as i32)).ok()?;
    let to_be_read = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let ["tfd:", descriptor, "events:", events, ..] = words[..] else {
            return None;
        };
        let events = u32::from_str_radix(events, 16).ok()?;
        descriptor
            .parse()
            .ok()
            .filter(|_| events & libc::EPOLLIN as u32 != 0)
    };
    Some(info.lines().filter_map(to_be_read).collect())
}

/// Unlike a count of the bytes, a poll also sees those that the kernel has yet to pass on.
pub fn has_input(terminal: &OwnedFd) -> bool {
    rustix::event::poll(
        &mut [PollFd::new(terminal, PollFlags::IN)],
        Some(&Timespec::default()),
    ) != Ok(0)
}
