//! What a read-only mount lets through: named pipes, unix sockets, and disks mounted later.

use std::io::IsTerminal;
use std::path::PathBuf;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};

/// The first ABI can only forbid moving a file to another folder.
const FOR_WRITES: ABI = ABI::V2;

/// Fails where the kernel cannot enforce all of it.
fn ruleset(with_sockets: bool) -> Result<RulesetCreated, RulesetError> {
    let mut rules = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(FOR_WRITES))?;
    if with_sockets {
        // No rule grants these, which leaves only the sockets that were made inside.
        rules = rules
            .handle_access(AccessFs::ResolveUnix)?
            .scope(Scope::AbstractUnixSocket)?;
    }
    rules.create()
}

/// Returns whether unix sockets are kept from reaching outside.
pub fn restrict(writable: &[PathBuf]) -> Result<bool, RulesetError> {
    let (rules, confines_sockets) = match (ruleset(true), ruleset(false)) {
        (Ok(rules), _) => (rules, true),
        (_, Ok(rules)) => (rules, false),
        _ => return Ok(false),
    };
    let mut paths = writable.to_vec();
    paths.extend(["/dev".into(), "/proc".into()]);
    // The terminal is a device from outside, which programs open again as /dev/stdout.
    if std::io::stdout().is_terminal() {
        paths.push("/proc/self/fd/1".into());
    }
    rules
        .add_rules(path_beneath_rules(paths, AccessFs::from_write(FOR_WRITES)))?
        .restrict_self()?;
    Ok(confines_sockets)
}

/// What this kernel's Landlock means for a sandbox, as the end of a sentence.
pub fn describe() -> &'static str {
    match (ruleset(true), ruleset(false)) {
        (Ok(_), _) => "; unix sockets work inside",
        (_, Ok(_)) => "; no unix sockets, which need Linux 7.1",
        _ => {
            "; no unix sockets, and named pipes outside can be written, as there is no Landlock of \
             Linux 5.19 or later"
        }
    }
}
