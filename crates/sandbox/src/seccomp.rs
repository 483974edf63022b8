//! The system calls that would get round the mounts and namespaces.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::fd::OwnedFd;

use seccompiler::SeccompCmpOp::{MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// On x86-64, this bit names the same calls in the x32 interface.
const X32: i64 = 0x4000_0000;

/// The filter, for bubblewrap to read.
pub fn in_a_pipe() -> io::Result<OwnedFd> {
    let (reader, mut writer) = io::pipe()?;
    writer
        .write_all(&filter().map_err(io::Error::other)?)
        .map(|()| reader.into())
}

/// Calls of another architecture kill the process.
fn filter() -> Result<Vec<u8>, BackendError> {
    let argument = |index, test, value: i32| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
    };
    let other_family =
        [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|family| argument(0, Ne, family));
    let pair_of = |kind| SeccompRule::new(vec![argument(1, MaskedEq(0xf), kind)?]);
    let mut denied = vec![
        // A read-only mount does not stop a connection to a unix socket, so none may be made.
        (
            libc::SYS_socket,
            vec![SeccompRule::new(
                other_family.into_iter().collect::<Result<_, _>>()?,
            )?],
        ),
        // A connected pair is harmless, unless it is of datagrams, which can be sent to any
        // address.
        (
            libc::SYS_socketpair,
            vec![pair_of(libc::SOCK_DGRAM)?, pair_of(libc::SOCK_RAW)?],
        ),
    ];
    // io_uring makes sockets unseen by this filter, and the kernel's keyrings belong to no
    // namespace.
    let always = [
        libc::SYS_io_uring_setup,
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
    ];
    denied.extend(always.map(|call| (call, Vec::new())));
    let rules: BTreeMap<_, _> = denied
        .iter()
        .flat_map(|(call, rules)| [(*call, rules.clone()), (*call | X32, rules.clone())])
        .collect();

    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let program: BpfProgram = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        refuse,
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()?;
    Ok(program
        .iter()
        .flat_map(|step| {
            [
                &step.code.to_ne_bytes()[..],
                &[step.jt, step.jf],
                &step.k.to_ne_bytes(),
            ]
            .concat()
        })
        .collect())
}
