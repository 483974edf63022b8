//! Joins each process's descriptors with its network's table of sockets.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use procfs::net::TcpState;
use procfs::process::{FDTarget, Process};

/// Also returns whether all of them are in other networks than ours.
pub fn listening(pids: &[i32]) -> (BTreeSet<SocketAddr>, bool) {
    // A table is slow to read, so each network's is read once, through any of its processes.
    let mut networks: BTreeMap<Option<PathBuf>, (Process, BTreeSet<u64>)> = BTreeMap::new();
    for process in pids.iter().filter_map(|pid| Process::new(*pid).ok()) {
        let sockets = sockets_of(&process);
        if !sockets.is_empty() {
            let entry = networks.entry(network_of(&process.pid.to_string()));
            entry
                .or_insert((process, BTreeSet::new()))
                .1
                .extend(sockets);
        }
    }
    let ours = network_of("self");
    let mut addresses = BTreeSet::new();
    let mut is_isolated = true;
    for (network, (process, sockets)) in networks {
        let tables = [process.tcp(), process.tcp6()].into_iter().flatten();
        for entry in tables.flatten() {
            if entry.state == TcpState::Listen && sockets.contains(&entry.inode) {
                addresses.insert(entry.local_address);
                is_isolated &= network != ours;
            }
        }
    }
    (addresses, is_isolated)
}

fn sockets_of(process: &Process) -> Vec<u64> {
    let descriptors = process.fd().into_iter().flatten().flatten();
    let inodes = descriptors.filter_map(|descriptor| match descriptor.target {
        FDTarget::Socket(inode) => Some(inode),
        _ => None,
    });
    inodes.collect()
}

fn network_of(process: &str) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{process}/ns/net")).ok()
}
