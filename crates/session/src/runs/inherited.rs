//! What a command takes from the process that starts it, beyond its descriptors and variables.

use std::fs;

use rustix::fs::Mode;
use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};

const LIMITS: [Resource; 8] = [
    Resource::As,
    Resource::Core,
    Resource::Cpu,
    Resource::Data,
    Resource::Fsize,
    Resource::Nofile,
    Resource::Nproc,
    Resource::Stack,
];
const FIXED_LINES: [&str; 7] = [
    "Uid:",
    "Gid:",
    "Groups:",
    "CapEff:",
    "NoNewPrivs:",
    "Seccomp:",
    "Cpus_allowed:",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inherited {
    umask: u32,
    nice: i32,
    ignored_signals: Vec<i32>,
    /// Each resource, with its soft and hard limits. -1 is none.
    limits: Vec<(u32, i64, i64)>,
    /// What a fork of another process cannot be given.
    fixed: Vec<String>,
}

impl Inherited {
    /// For a process that has one thread, and has not yet handled any signal.
    pub fn from_this_process() -> Self {
        let umask = rustix::process::umask(Mode::empty());
        rustix::process::umask(umask);
        let number = |limit: Option<u64>| limit.map_or(-1, |limit| limit as i64);
        let limits = LIMITS.map(|resource| {
            let limit = getrlimit(resource);
            let (soft, hard) = (number(limit.current), number(limit.maximum));
            (resource as u32, soft, hard)
        });
        Self {
            umask: u32::from(umask.as_raw_mode() as u16),
            nice: rustix::process::getpriority_process(None).unwrap_or(0),
            ignored_signals: (1..32).filter(|signal| is_ignored(*signal)).collect(),
            limits: limits.into(),
            fixed: fixed(),
        }
    }

    pub fn ignores(&self, signal: i32) -> bool {
        self.ignored_signals.contains(&signal)
    }

    /// Whether a child of ours would have that process's user, namespaces, filters and processors.
    pub fn can_be_passed_on(&self) -> bool {
        self.fixed == fixed()
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn fixed() -> Vec<String> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let lines = status
        .lines()
        .filter(|line| FIXED_LINES.iter().any(|name| line.starts_with(name)));
    let namespaces = ["mnt", "net", "pid", "user"]
        .iter()
        .filter_map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")).ok())
        .map(|namespace| namespace.display().to_string());
    lines.map(Into::into).chain(namespaces).collect()
}
