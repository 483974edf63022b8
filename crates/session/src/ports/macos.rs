//! Asks `lsof`, which comes with the system.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::process::Command;

/// Also returns whether all of them are in other networks than ours, which here none can be.
pub fn listening(pids: &[i32]) -> (BTreeSet<SocketAddr>, bool) {
    let pids: Vec<String> = pids.iter().map(i32::to_string).collect();
    let listed = Command::new("/usr/sbin/lsof")
        .args(["-nP", "-a", "-iTCP", "-sTCP:LISTEN", "-Fn", "-p"])
        .arg(pids.join(","))
        .output();
    let text = listed.map(|output| output.stdout).unwrap_or_default();
    let address = |line: &str| line.strip_prefix('n')?.replace('*', "0.0.0.0").parse().ok();
    let addresses = String::from_utf8_lossy(&text)
        .lines()
        .filter_map(address)
        .collect();
    (addresses, false)
}
