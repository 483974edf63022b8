//! Small files in which Claude Code's PreToolUse hook says who is about to call us.
//!
//! Its subagents share their parent's bridge and environment, and after `/clear` the bridge still
//! has the old conversation's variables. Only that hook is told the truth.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use repld_session::processes;

use crate::host;
use crate::places::{self, Places};

/// Leaves time for a person to approve the call.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

fn folder() -> Result<PathBuf> {
    Places::scratch_folder("marks")
}

/// Ids come from outside, so they are not used as file names.
fn file_name(id: &str) -> String {
    format!("{:016x}", places::hash(id.as_bytes()))
}

pub fn leave_for_call(call: &str, conversation: &str) -> Result<()> {
    write(&folder()?, &file_name(call), conversation)
}

/// Never through a link, for the reason that [`Places::scratch_folder`] gives.
fn write(folder: &Path, name: &str, mark: &str) -> Result<()> {
    fs::create_dir_all(folder)?;
    ensure!(!folder.is_symlink(), "{} is a link", folder.display());
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .custom_flags(libc::O_NOFOLLOW)
        .open(folder.join(name))?;
    Ok(file.write_all(mark.as_bytes())?)
}

pub fn take_for_call(call: &str) -> Option<String> {
    let path = folder().ok()?.join(file_name(call));
    let conversation = fs::read_to_string(&path).ok()?;
    // One that stays is swept up later.
    fs::remove_file(path).ok();
    Some(conversation)
}

/// The shell is handed the command with more quotes, which do not change this.
fn letters(command: &str) -> String {
    command.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The latest to run a command has it. `subagent` is `None` for the parent.
pub fn leave_for_command(session: &str, command: &str, subagent: Option<&str>) -> Result<()> {
    let folder = folder()?.join(file_name(session));
    // Until a subagent has run something, every command is the parent's.
    if subagent.is_none() && !folder.exists() {
        return Ok(());
    }
    let command = letters(command);
    let mark = format!("{command} {}", subagent.unwrap_or_default());
    write(&folder, &file_name(&command), &mark)
}

/// The subagent that ran the command line of which we are a part.
pub fn subagent_of_command(session: &str) -> Option<String> {
    let marks = folder().ok()?.join(file_name(session)).read_dir().ok()?;
    let shell = host::ancestors()
        .take_while(|process| !host::is_client(process, repld_clients::Client::Claude))
        .last()?;
    let line = letters(&processes::arguments(shell.pid).concat());
    let mut best = (String::new(), String::new());
    for file in marks.flatten() {
        let mark = fs::read_to_string(file.path()).unwrap_or_default();
        if let Some((command, subagent)) = mark.split_once(' ')
            && command.len() > best.0.len()
            && line.contains(&format!("eval{command}"))
        {
            best = (command.to_owned(), subagent.to_owned());
        }
    }
    Some(best.1).filter(|subagent| !subagent.is_empty())
}

/// Removes the marks of a conversation that has ended, and any that were never taken.
pub fn sweep(session: &str) -> Result<()> {
    for entry in folder()?.read_dir().into_iter().flatten().flatten() {
        let age = entry.metadata()?.modified()?.elapsed().unwrap_or_default();
        if age > LIFETIME || entry.file_name() == *file_name(session) {
            let path = entry.path();
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))?;
        }
    }
    Ok(())
}
