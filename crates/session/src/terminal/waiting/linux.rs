//! Reads the system call that each thread is blocked in.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};

use rustix::event::{PollFd, PollFlags, Timespec};

use super::Wait;

/// The descriptors that a thread waits to read, and whether it would give up by itself.
struct Blocked {
    descriptors: Vec<i32>,
    timed: bool,
}

/// `likely` is looked at first, which usually saves listing the group.
pub fn probe(group: i32, terminal: u64, likely: Option<i32>) -> Wait {
    // SAFETY: this only reads a number. rustix's version cannot return the 0 that kernel threads have.
    let is_member = |pid: &i32| unsafe { libc::getpgid(*pid) } == group;
    let first = likely.filter(is_member).unwrap_or(group);
    let rest = std::iter::once_with(|| numbers_in("/proc"))
        .flatten()
        .filter(|pid| *pid != first)
        .filter(is_member);
    let (mut reader, mut running) = (None, false);
    for pid in [first].into_iter().chain(rest) {
        let others = std::iter::once_with(|| numbers_in(&format!("/proc/{pid}/task")))
            .flatten()
            .filter(|thread| *thread != pid);
        for thread in [pid].into_iter().chain(others) {
            let mut call = [0; 256];
            let call = match File::open(format!("/proc/{pid}/task/{thread}/syscall"))
                .and_then(|mut file| file.read(&mut call))
            {
                Ok(length) => String::from_utf8_lossy(&call[..length]),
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
            let Some(Blocked { descriptors, timed }) = blocked_on(pid, &call) else {
                continue;
            };
            if descriptors
                .iter()
                .any(|descriptor| is_terminal(pid, *descriptor, terminal))
            {
                if descriptors.len() == 1 && !timed && thread == pid {
                    return Wait::Sure(pid);
                }
                reader.get_or_insert(pid);
            }
        }
    }
    reader.map_or(Wait::No { running }, |reader| Wait::Perhaps {
        reader,
        others_run: running,
    })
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

/// Decodes a line of `/proc/PID/syscall`: the call's number, then its arguments in hexadecimal.
fn blocked_on(pid: i32, call: &str) -> Option<Blocked> {
    let mut words = call.split_whitespace();
    let number: libc::c_long = words.next()?.parse().ok()?;
    let arguments: Vec<u64> = words
        .filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok())
        .collect();
    let &[first, second, third, _, fifth, ..] = &arguments[..] else {
        return None;
    };
    let memory = |address, length: u64| {
        let mut bytes = vec![0; length.min(8192) as usize];
        File::open(format!("/proc/{pid}/mem"))
            .and_then(|memory| memory.read_exact_at(&mut bytes, address))
            .ok()
            .map(|()| bytes)
    };
    let poll = |timed| {
        let entries = memory(first, second.saturating_mul(8))?;
        let reads = entries
            .as_chunks::<8>()
            .0
            .iter()
            .filter(|entry| i16::from_ne_bytes([entry[4], entry[5]]) & libc::POLLIN != 0);
        Some(Blocked {
            descriptors: reads
                .map(|entry| i32::from_ne_bytes([entry[0], entry[1], entry[2], entry[3]]))
                .collect(),
            timed,
        })
    };
    let select = || {
        let set = memory(second, u64::from(first as u32).div_ceil(8))?;
        let descriptors = (0..set.len() * 8)
            .filter(|bit| set[bit / 8] & (1 << (bit % 8)) != 0)
            .map(|bit| bit as i32)
            .collect();
        Some(Blocked {
            descriptors,
            timed: fifth != 0,
        })
    };
    // An event loop can be woken in ways that its set does not show, so it always counts as timed.
    let epoll = || {
        let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{}", first as i32)).ok()?;
        let reads =
            info.lines().filter_map(
                |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                    ["tfd:", descriptor, "events:", events, ..]
                        if u32::from_str_radix(events, 16)
                            .is_ok_and(|events| events & libc::EPOLLIN as u32 != 0) =>
                    {
                        descriptor.parse().ok()
                    }
                    _ => None,
                },
            );
        Some(Blocked {
            descriptors: reads.collect(),
            timed: true,
        })
    };
    match number {
        libc::SYS_read | libc::SYS_readv | libc::SYS_splice => Some(Blocked {
            descriptors: vec![first as i32],
            timed: false,
        }),
        libc::SYS_ppoll => poll(third != 0),
        libc::SYS_pselect6 => select(),
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => epoll(),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => poll(third as i32 >= 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => select(),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => epoll(),
        _ => None,
    }
}

/// Unlike a count of the bytes, a poll also sees those that the kernel has yet to pass on.
pub fn has_input(terminal: &OwnedFd) -> bool {
    rustix::event::poll(
        &mut [PollFd::new(terminal, PollFlags::IN)],
        Some(&Timespec::default()),
    ) != Ok(0)
}
