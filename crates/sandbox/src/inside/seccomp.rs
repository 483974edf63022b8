//! The system calls that would get round the mounts and namespaces.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpOp::{self, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, Error, SeccompAction, SeccompCmpArgLen, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// On x86-64, this bit names the same calls in the x32 interface.
const X32: i64 = 0x4000_0000;

/// A call, and the cases in which it is refused. With no case, it always is.
type Refusal = (i64, Vec<SeccompRule>);

/// Calls of another architecture kill the process.
pub fn restrict(allows_unix_sockets: bool) -> Result<(), Error> {
    let mut refusals = of_sockets(allows_unix_sockets)?;
    // A new user namespace could have a copy of the mounts, which the warden would not keep up.
    let makes_users = libc::CLONE_NEWUSER;
    for call in [libc::SYS_unshare, libc::SYS_clone] {
        let case = argument(0, MaskedEq(makes_users as u64), makes_users)?;
        refusals.push((call, vec![SeccompRule::new(vec![case])?]));
    }
    // io_uring makes sockets unseen by this filter, and the kernel's keyrings belong to no
    // namespace.
    let always = [
        libc::SYS_io_uring_setup,
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
    ];
    refusals.extend(always.map(|call| (call, Vec::new())));
    refuse(refusals, libc::EPERM)?;
    // A filter cannot see its flags. At this error, C libraries use `clone` instead.
    refuse(vec![(libc::SYS_clone3, Vec::new())], libc::ENOSYS)
}

/// A read-only mount does not stop a connection to a unix socket. So unless Landlock does, none may
/// be made.
fn of_sockets(allows_unix: bool) -> Result<Vec<Refusal>, BackendError> {
    let mut families = vec![libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let mut refusals = Vec::new();
    if allows_unix {
        families.push(libc::AF_UNIX);
    } else {
        // A connected pair is harmless, unless it is of datagrams, which can be sent anywhere.
        let pair_of = |kind| SeccompRule::new(vec![argument(1, MaskedEq(0xf), kind)?]);
        let cases = vec![pair_of(libc::SOCK_DGRAM)?, pair_of(libc::SOCK_RAW)?];
        refusals.push((libc::SYS_socketpair, cases));
    }
    let is_another = families.into_iter().map(|family| argument(0, Ne, family));
    let case = SeccompRule::new(is_another.collect::<Result<_, _>>()?)?;
    refusals.push((libc::SYS_socket, vec![case]));
    Ok(refusals)
}

fn argument(index: u8, test: SeccompCmpOp, value: i32) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
}

fn refuse(refusals: Vec<Refusal>, errno: i32) -> Result<(), Error> {
    let mut rules = BTreeMap::new();
    for (call, cases) in refusals {
        rules.insert(call | X32, cases.clone());
        rules.insert(call, cases);
    }
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(errno as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixDatagram, UnixStream};

    use super::*;

    /// The filter holds only the thread that asks for it.
    #[test]
    fn without_landlock_only_a_connected_pair_can_be_made() {
        let confined = std::thread::spawn(|| {
            restrict(false).unwrap();
            let datagrams = (UnixDatagram::unbound(), UnixDatagram::pair());
            (
                UnixStream::pair().is_ok(),
                datagrams.0.is_ok(),
                datagrams.1.is_ok(),
            )
        });
        assert_eq!(confined.join().unwrap(), (true, false, false));
    }
}
