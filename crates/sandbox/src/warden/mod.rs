//! The process that arranges a sandbox's mounts, and keeps them so.
//!
//! A mount belongs to a file, not to a name, so it is gone once that file is saved by rename from
//! outside. The warden watches the folders that hold such files, and mounts each again at once.
//! It has the rights over the sandbox's mounts that no process inside has, and is not among the
//! processes that they can see.
//!
//! | Descriptor | Leads to |
//! |---|---|
//! | 0 | the daemon's [`Guard`](crate::Guard): the orders, then a question before each input |
//! | 1 | the first process [inside](crate::inside). Either exits when the other does |
//! | 2 | the daemon, for the reason why the sandbox had to end |

mod changes;
mod lapses;
mod listings;
mod mounts;
mod occupants;
mod protections;
mod survey;
mod view;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use changes::Changes;
use protections::Protections;
use rustix::event::{PollFd, PollFlags, Timespec};
use survey::Survey;
use view::View;

use crate::inside::Clearance;
use crate::{Sandbox, layout, passing};

/// After an input, how long to wait before each look at how much has run. The first spares inputs
/// in quick succession, and by the last a program's own timers have settled.
const LOOKS_AT_REST: &[Timespec] = &[pause(1), pause(20), pause(600)];

const fn pause(milliseconds: i64) -> Timespec {
    Timespec {
        tv_sec: 0,
        tv_nsec: milliseconds * 1_000_000,
    }
}

pub fn main() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // If no one reads this, the sandbox ends all the same.
            drop(writeln!(io::stderr(), "{error}"));
            ExitCode::FAILURE
        }
    }
}

fn serve() -> io::Result<()> {
    let daemon = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let door = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut changes = Changes::new(passing::receive(&daemon)?);
    let mut questions = BufReader::new(&daemon);
    let mut orders = String::new();
    questions.read_line(&mut orders)?;
    let sandbox: Sandbox = serde_json::from_str(&orders)?;

    // All this is done while bubblewrap starts.
    let plan = layout::plan(&sandbox);
    let mut survey = Survey::of_project(&sandbox);
    while survey.go_on(&mut changes) && !is_ready(door.as_fd())? {}
    let Ok(namespace) = passing::receive(&door) else {
        // bubblewrap has failed, and says why.
        return Ok(());
    };

    let view = View::enter(namespace, &plan).map_err(explain_failed_start)?;
    let mut protections = Protections::new(&sandbox, plan, view, changes);
    let let_in = || clear_to_start(&sandbox, &door);
    protections.establish(&mut survey, let_in)?;
    survey.save();

    let mut has_daemon = true;
    let mut looks = LOOKS_AT_REST.iter();
    loop {
        if questions.buffer().is_empty() {
            let mut sources = vec![door.as_fd(), protections.queue()];
            sources.extend(has_daemon.then(|| daemon.as_fd()));
            let next_look = looks.as_slice().first().filter(|_| protections.is_idle());
            let ready = wait(&sources, next_look)?;
            if !ready.contains(&true) {
                looks.next();
                protections.note_rest(|queue| is_ready(queue).unwrap_or(true));
                continue;
            }
            if ready[0] {
                return Ok(());
            }
            if ready.get(2) != Some(&true) {
                protections.catch_up()?;
                continue;
            }
        }
        looks = LOOKS_AT_REST.iter();
        // Without its daemon a program still has time to exit, and must be held until then.
        has_daemon = questions.read_exact(&mut [0]).is_ok() && {
            let answer = match protections.settle()? {
                Some(reason) => serde_json::to_string(&reason)? + "\n",
                None => "\n".into(),
            };
            (&daemon).write_all(answer.as_bytes()).is_ok()
        };
    }
}

fn explain_failed_start(error: io::Error) -> io::Error {
    io::Error::other(format!("cannot arrange the sandbox's mounts: {error}"))
}

fn clear_to_start(sandbox: &Sandbox, mut door: &UnixStream) -> io::Result<()> {
    let mut writable: Vec<_> = sandbox.writable_roots().map(Into::into).collect();
    writable.push(sandbox.temp.clone());
    let clearance = Clearance {
        environment: sandbox.confined_environment(),
        folder: sandbox.folder.clone(),
        writable,
    };
    door.write_all((serde_json::to_string(&clearance)? + "\n").as_bytes())
}

fn is_ready(source: BorrowedFd) -> io::Result<bool> {
    Ok(wait(&[source], Some(&Timespec::default()))?[0])
}

/// Says of each source whether it can be read, or has closed.
fn wait(sources: &[BorrowedFd], limit: Option<&Timespec>) -> io::Result<Vec<bool>> {
    let interest = |source| PollFd::new(source, PollFlags::IN);
    let mut polled: Vec<PollFd> = sources.iter().map(interest).collect();
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, limit))?;
    Ok(polled.iter().map(|it| !it.revents().is_empty()).collect())
}
