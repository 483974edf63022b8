//! Which sandbox policy a call runs under.

use std::path::Path;

use anyhow::Result;
use repld_sandbox::{Flags, Policy, codex};
use serde_json::Value;

/// What a call carries counts only where a person has said that it should.
pub fn policy_of_call(
    flags: &Flags,
    project: &Path,
    carried: Option<&Value>,
) -> Result<Option<Policy>> {
    if flags.inherits() {
        Ok(flags.add_to(codex::policy(carried)?, project)?)
    } else {
        Ok(flags.policy(project)?)
    }
}
