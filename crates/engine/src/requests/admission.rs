//! Readies a session for a client: works out what it should run, and starts that if need be.
//!
//! Finding a program and planning a sandbox look at the disk, so they are done without the lock.
//! If the session has changed meanwhile, they are done again.

use std::mem::discriminant;
use std::sync::Arc;
use std::time::Duration;

use repld_sandbox::Policy;
use repld_session::{Launch, TaskId, aside};

use crate::api::{MAIN, Start, Wanted};
use crate::clients::Caller;
use crate::components::Components;
use crate::error::Error;
use crate::flow::{lifecycle, scheduling};
use crate::sessions::{Life, Program, Spec, StopOutcome, is_built_in};
use crate::shared::{Locked, Shared};
use crate::words::{clip, is_name};

/// An init file that awaits for this long is taken to be serving, and no longer holds the queue.
const INIT_PATIENCE: Duration = Duration::from_secs(5);

/// What a start came to.
pub enum Started {
    Afresh,
    Already,
    /// It starts once its last process has gone.
    After(StopOutcome),
}

/// A session as it was when a plan was made.
struct Seen {
    spec: Arc<Spec>,
    life: Life,
    has_callers_init_file: bool,
}

impl Seen {
    fn look(parts: &Components, name: &str, caller: &Caller) -> Option<Self> {
        let session = parts.sessions.get(name)?;
        let init = caller.hello().init.as_ref();
        Some(Self {
            spec: session.spec().clone(),
            life: session.life().clone(),
            has_callers_init_file: init.is_some_and(|file| session.init_files().contains(file)),
        })
    }

    fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.spec, &other.spec)
            && discriminant(&self.life) == discriminant(&other.life)
    }
}

/// Returns the lock once input for this session is sure to be run.
pub fn admit<'a>(
    shared: &'a Arc<Shared>,
    name: &str,
    caller: &Arc<Caller>,
) -> Result<Locked<'a>, Error> {
    let plan = |seen: Option<&Seen>| {
        let starts_now = match seen {
            Some(seen) => seen.life.has_ended() && seen.spec.program.abilities().starts_on_use,
            None => is_built_in(name),
        };
        if starts_now {
            let start = Start {
                name: name.into(),
                ..Start::default()
            };
            return make_spec(shared, &start, seen, caller).map(Some);
        }
        if let Some(seen) = seen {
            check_settings(name, seen, caller)?;
        }
        Ok(None)
    };
    carry_out(shared, name, caller, plan).map(|(parts, _)| parts)
}

/// As [`admit`], for a client that asks for a start or a restart.
pub fn start<'a>(
    shared: &'a Arc<Shared>,
    start: &Start,
    caller: &Arc<Caller>,
) -> Result<(Locked<'a>, Started), Error> {
    let name = &start.name;
    if start.restart && start.program.is_none() && !is_built_in(name) {
        shared.read().sessions.find(name)?;
    }
    let plan = |seen: Option<&Seen>| {
        let is_there = |seen: &&Seen| !seen.life.has_ended() && seen.life.stop().is_none();
        match seen.filter(is_there) {
            Some(running) if !start.restart => {
                check_is_as_asked(start, &running.spec)?;
                check_settings(name, running, caller)?;
                Ok(None)
            }
            _ => {
                let spec = make_spec(shared, start, seen, caller)?;
                if start.policy.is_some() || start.unconfines {
                    aside(|| shared.folders.confine(name, start.policy.as_deref()))?;
                }
                Ok(Some(spec))
            }
        }
    };
    carry_out(shared, name, caller, plan)
}

/// What main would start with, were `caller` to restart it.
pub fn like_main(shared: &Shared, caller: &Arc<Caller>) -> Result<Spec, Error> {
    let main = Seen::look(&shared.read(), MAIN, caller);
    make_spec(shared, &Start::default(), main.as_ref(), caller)
}

/// What a new Python session of `caller`'s would start with, in main's sandbox.
pub fn for_command(shared: &Shared, caller: &Arc<Caller>) -> Result<Spec, Error> {
    let policy = policy_of(shared, MAIN)?;
    let start = Start {
        name: "run".into(),
        unconfines: policy.is_none(),
        policy: policy.map(Box::new),
        ..Start::default()
    };
    make_spec(shared, &start, None, caller)
}

/// The policy that the name has, or would start with.
pub fn policy_of(shared: &Shared, name: &str) -> Result<Option<Policy>, Error> {
    let start = Start {
        name: name.into(),
        ..Start::default()
    };
    let spec = shared.read().sessions.get(name).map(|it| it.spec().clone());
    aside(|| policy_for(shared, &start, spec.as_deref()))
}

/// `plan` gives what to start, if anything is to be.
fn carry_out<'a>(
    shared: &'a Arc<Shared>,
    name: &str,
    caller: &Arc<Caller>,
    plan: impl Fn(Option<&Seen>) -> Result<Option<Spec>, Error>,
) -> Result<(Locked<'a>, Started), Error> {
    loop {
        let seen = Seen::look(&shared.read(), name, caller);
        let spec = plan(seen.as_ref())?;
        let mut parts = shared.lock();
        let is_unchanged = match (&seen, Seen::look(&parts, name, caller)) {
            (Some(then), Some(now)) => then.is_like(&now),
            (then, now) => then.is_none() && now.is_none(),
        };
        if !is_unchanged {
            continue;
        }
        let started = match spec {
            Some(spec) => {
                lifecycle::start(&mut parts, name, spec)?.map_or(Started::Afresh, Started::After)
            }
            None => Started::Already,
        };
        lifecycle::check_takes_input(&parts, name)?;
        if let Some(init) = lifecycle::add_init_file(&mut parts, name, caller) {
            limit_hold_of_init(shared, init);
        }
        return Ok((parts, started));
    }
}

/// After a while the init file's task counts as overdue, as a cell does once its call returns.
pub fn limit_hold_of_init(shared: &Arc<Shared>, id: TaskId) {
    let shared = Arc::downgrade(shared);
    tokio::spawn(async move {
        tokio::time::sleep(INIT_PATIENCE).await;
        let shared = shared.upgrade()?;
        let mut parts = shared.lock();
        let task = parts.tasks.get_mut(id)?;
        task.mark_overdue();
        let name = task.session().to_owned();
        scheduling::advance(&mut parts, &name);
        Some(())
    });
}

fn check_is_as_asked(start: &Start, running: &Spec) -> Result<(), Error> {
    if start
        .program
        .as_ref()
        .is_some_and(|wanted| !running.satisfies(wanted))
    {
        return Err(Error::NameTaken {
            name: start.name.clone(),
            program: running.program.to_string(),
        });
    }
    let identity = |policy: Option<&Policy>| policy.map(Policy::identity);
    let names_a_policy = start.policy.is_some() || start.unconfines;
    if names_a_policy && identity(start.policy.as_deref()) != identity(running.policy()) {
        return Err(Error::OtherPolicy(start.name.clone()));
    }
    Ok(())
}

/// Only a person's flags change a name's policy. This looks at the disk.
fn policy_for(
    shared: &Shared,
    start: &Start,
    previous: Option<&Spec>,
) -> Result<Option<Policy>, Error> {
    if let Some(policy) = shared.policy.as_ref().or(start.policy.as_deref()) {
        return Ok(Some(policy.clone()));
    }
    if start.unconfines {
        return Ok(None);
    }
    match previous.and_then(Spec::policy) {
        Some(policy) => Ok(Some(policy.clone())),
        None => shared.folders.confinement_of(&start.name),
    }
}

/// A client's `--python` and `--init` are said of main, which must be able to honour them.
fn check_settings(name: &str, seen: &Seen, caller: &Caller) -> Result<(), Error> {
    if name != MAIN {
        return Ok(());
    }
    let hello = caller.hello();
    if let Some(asked) = &hello.python
        && !seen.spec.satisfies(&Wanted::Python(Some(asked.clone())))
    {
        let live = seen.spec.program.to_string();
        return Err(Error::OtherInterpreter {
            name: name.into(),
            live,
            asked: asked.clone(),
        });
    }
    if let Some(file) = hello.init.as_ref().filter(|_| !seen.has_callers_init_file)
        && let Some(sandbox) = &seen.spec.launch.sandbox
        && aside(|| sandbox.can_write(file))
    {
        return Err(Error::InitNotProtected(file.clone()));
    }
    Ok(())
}

/// What is not asked for stays as it was in the session's last process.
fn make_spec(
    shared: &Shared,
    start: &Start,
    previous: Option<&Seen>,
    caller: &Arc<Caller>,
) -> Result<Spec, Error> {
    let name = &start.name;
    if !is_name(name) {
        return Err(Error::BadName(clip(name, 80).into()));
    }
    let hello = caller.hello();
    let project = &shared.folders.project;
    let previous = previous.map(|seen| &*seen.spec);
    let folder = match previous {
        _ if is_built_in(name) => project,
        Some(previous) if start.program.is_none() => &previous.launch.folder,
        _ => &hello.folder,
    };
    aside(|| {
        let confine = |policy| shared.folders.sandbox(policy, &hello.environment, folder);
        let mut launch = Launch {
            sandbox: policy_for(shared, start, previous)?.map(confine),
            folder: folder.clone(),
            environment: hello.environment.clone(),
            memory_limit: hello.limits.max_memory(),
        };
        let last_program = previous.map(|previous| &previous.program);
        let program = Program::find(
            name,
            start.program.as_ref(),
            last_program,
            hello,
            &launch,
            project,
        )?;
        let executable = launch.find(program.executable(), "").ok();
        if let Some(sandbox) = &mut launch.sandbox {
            for (_, session) in shared.read().sessions.iter() {
                sandbox.protected.extend_from_slice(session.init_files());
            }
            sandbox.protected.extend(hello.init.clone());
            sandbox.program = executable;
            sandbox.waits_for_input = !program.abilities().has_screen;
            // Refused now, with its reason, rather than as a session that dies.
            sandbox.check().map_err(repld_session::Error::from)?;
        }
        Ok(Spec {
            program,
            launch,
            starter: caller.clone(),
        })
    })
}
