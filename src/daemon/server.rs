//! The daemon's process: opens the engine, and accepts clients until it is no longer wanted.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener as BlockingListener;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use repld_engine::Engine;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};

use super::claim;
use super::record::Record;
use super::serving::Daemon;
use crate::places::Places;

/// When accepting fails, we are most likely out of descriptors. The client waits in the socket's
/// backlog until some are free.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// Idle threads are woken in turn, so a busy daemon would keep all that it had ever needed at once.
const SPARE_THREAD_LIFE: Duration = Duration::from_millis(500);

/// The client that starts us has taken the claim: stdin is the listening socket, and stdout is
/// the lock.
pub fn main(arguments: &[OsString]) -> Result<ExitCode> {
    let [project, policy] = arguments else {
        bail!("the daemon needs a project and a policy")
    };
    let places = Places::new(
        project.into(),
        serde_json::from_slice(policy.as_encoded_bytes())?,
    );
    crate::logging::to_file(places.log()?);
    repld_session::raise_descriptor_limit();
    share_one_heap();
    repld_session::orphans::mark_sessions_as(&places.project);
    let listener = BlockingListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    // One worker, so that requests start in the order read. `aside` needs this kind of runtime.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_keep_alive(SPARE_THREAD_LIFE)
        .enable_all()
        .build()?;
    let project = places.project.clone();
    runtime.spawn_blocking(move || repld_session::orphans::end(&project));
    let served = runtime.block_on(runtime.spawn(async move { serve(listener, &places).await }));
    runtime.shutdown_background();
    served?.map(|()| ExitCode::SUCCESS)
}

/// Work moves from thread to thread, and glibc would keep a heap of freed memory for each.
fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only sets a number, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

async fn serve(listener: BlockingListener, places: &Places) -> Result<()> {
    let socket = places.socket()?;
    let record = Record::of_this_daemon(&places.project);
    let mut listener = listen(listener, &record)?;
    let daemon = Arc::new(Daemon::new(Engine::open(
        places.folders()?,
        places.policy.clone(),
    )?));
    tracing::info!("serving {}", places.project.display());
    let others = Record::of_orphaned_daemons()?;
    if let Some(moved) = others.iter().find(|other| other.is_for(&places.project)) {
        daemon.engine().announce_move(&moved.project);
    }

    let mut unwanted = std::pin::pin!(until_unwanted(&daemon));
    let mut deleted = Box::pin(claim::deleted(&socket));
    let mut has_claim = true;
    let result = loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(tokio::spawn(daemon.clone().serve(stream))),
                Err(error) => {
                    tracing::warn!("cannot accept a client: {error}");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            },
            () = &mut deleted, if has_claim => match claim_again(places, &record) {
                Ok(new) => {
                    listener = new;
                    deleted = Box::pin(claim::deleted(&socket));
                }
                Err(error) => {
                    tracing::warn!("the socket has gone, so no new client is served: {error:#}");
                    has_claim = false;
                }
            },
            result = &mut unwanted => break result,
        }
    };
    daemon.engine().close().await;
    if let Ok(cause) = result {
        daemon.dashboard().close(cause).await;
    }
    if has_claim {
        claim::give_up(&socket);
    }
    tracing::info!("stopped");
    Ok(result.map(drop)?)
}

/// Returns a clause that says why.
async fn until_unwanted(daemon: &Daemon) -> io::Result<&'static str> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(tokio::select! {
        () = daemon.engine().abandoned() => "nothing was using it",
        () = daemon.told_to_stop() => "a client asked it to, as `repld stop` does",
        _ = terminate.recv() => "it got SIGTERM",
        _ = interrupt.recv() => "it got SIGINT",
    })
}

/// Stdout must be the lock.
fn listen(listener: BlockingListener, record: &Record) -> io::Result<UnixListener> {
    let lock = io::stdout().as_fd().try_clone_to_owned().map(File::from);
    if let Err(error) = lock.and_then(|lock| record.write(&lock)) {
        tracing::warn!("cannot write the lock file, so a moved project would not find us: {error}");
    }
    listener.set_nonblocking(true)?;
    UnixListener::from_std(listener)
}

fn claim_again(places: &Places, record: &Record) -> Result<UnixListener> {
    let socket = places.socket()?;
    if !socket.exists() {
        claim::give_up(&socket);
        if let Some(claim) = claim::take(&socket)? {
            rustix::stdio::dup2_stdout(&claim.lock)?;
            return Ok(listen(claim.listener, record)?);
        }
    }
    bail!("another daemon has started meanwhile")
}
