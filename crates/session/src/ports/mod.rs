//! The TCP ports on which processes listen.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::collections::BTreeSet;
use std::fmt;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

const MOST_SHOWN: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ports {
    ports: BTreeSet<u16>,
    addresses: BTreeSet<SocketAddr>,
    /// They are in a network of their own, as in a sandbox, and cannot be reached from ours.
    is_isolated: bool,
}

impl Ports {
    /// This takes milliseconds.
    pub fn of(pids: &[i32]) -> Self {
        let (addresses, is_isolated) = system::listening(pids);
        Self {
            ports: addresses.iter().map(SocketAddr::port).collect(),
            is_isolated: is_isolated && !addresses.is_empty(),
            addresses,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ports.is_empty()
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.addresses.iter().take(MOST_SHOWN);
        let shown: Vec<String> = shown.map(SocketAddr::to_string).collect();
        write!(formatter, "listening on {}", shown.join(", "))?;
        if self.addresses.len() > MOST_SHOWN {
            write!(formatter, " and {} more", self.addresses.len() - MOST_SHOWN)?;
        }
        if self.is_isolated {
            formatter.write_str(" (inside its sandbox only)")?;
        }
        Ok(())
    }
}
