//! The daemon's side: accepts clients and passes their calls to the engine.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::FutureExt;
use repld_engine::api::{Reply, Request, Verdict};
use repld_engine::{Client, Engine};
use repld_session::processes;
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::claim;
use super::wire::{self, Greeting, Reader, ToClient, ToDaemon, Writer};
use crate::places::Places;

/// The client that starts us has taken the claim: stdin is the listening socket, and stdout is the lock.
pub fn main(arguments: &[OsString]) -> Result<ExitCode> {
    repld_session::raise_descriptor_limit();
    let [project, policy] = arguments else {
        bail!("the daemon needs a project and a policy")
    };
    let places = Places::new(
        project.into(),
        serde_json::from_slice(policy.as_encoded_bytes())?,
    );
    let listener =
        std::os::unix::net::UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    // One worker, so that requests start in the order read. `aside` needs this kind of runtime.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    repld_session::orphans::mark_sessions_as(&places.project);
    let project = places.project.clone();
    runtime.spawn_blocking(move || repld_session::orphans::end(&project));
    let served = runtime.block_on(runtime.spawn(async move { serve(listener, &places).await }));
    runtime.shutdown_background();
    served?.map(|()| ExitCode::SUCCESS)
}

fn listen(listener: std::os::unix::net::UnixListener) -> io::Result<UnixListener> {
    listener.set_nonblocking(true)?;
    UnixListener::from_std(listener)
}

async fn serve(listener: std::os::unix::net::UnixListener, places: &Places) -> Result<()> {
    let (mut listener, socket, mut is_ours) = (listen(listener)?, places.socket()?, true);
    let engine = Engine::open(places.folders()?, places.policy.clone())?;
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let shutdown = Arc::new(Notify::new());
    let mut abandoned = std::pin::pin!(engine.abandoned());
    let mut deleted = Box::pin(claim::deleted(&socket));
    loop {
        tokio::select! {
            () = &mut deleted, if is_ours => {
                // If another daemon has started meanwhile, this one serves only the clients that it has.
                is_ours = false;
                if !socket.exists() {
                    claim::give_up(&socket);
                    if let Ok(Ok(Some(claim))) = places.socket().map(|socket| claim::take(&socket)) {
                        rustix::stdio::dup2_stdout(&claim.lock)?;
                        (listener, deleted, is_ours) = (listen(claim.listener)?, Box::pin(claim::deleted(&socket)), true);
                    }
                }
            }
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(tokio::spawn(serve_client(stream, engine.clone(), shutdown.clone()))),
                // Out of descriptors, most likely. The client waits in the backlog until some are free.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
            () = &mut abandoned => break,
            () = shutdown.notified() => break,
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        }
    }
    engine.close().await;
    if is_ours {
        claim::give_up(&socket);
    }
    Ok(())
}

async fn serve_client(
    stream: UnixStream,
    engine: Arc<Engine>,
    shutdown: Arc<Notify>,
) -> io::Result<()> {
    let peer = stream.peer_cred()?.pid();
    let (mut reader, writer) = wire::split(stream)?;
    writer.send(&Greeting {
        version: wire::VERSION.into(),
        pid: std::process::id() as i32,
    })?;
    let client = engine.connect(reader.next().await?, Some(writer.clone()));
    serve_calls(reader, &writer, client, peer, shutdown).await
}

async fn serve_calls(
    mut reader: Reader,
    writer: &Writer,
    client: Client,
    peer: Option<i32>,
    shutdown: Arc<Notify>,
) -> io::Result<()> {
    // Dropping the set abandons the calls of a client that has gone.
    let mut calls = JoinSet::new();
    let mut open = HashMap::new();
    loop {
        let message = reader.next().await?;
        while let Some(finished) = calls.try_join_next() {
            finished.ok().and_then(|id| open.remove(&id));
        }
        match message {
            ToDaemon::Call {
                id,
                request: Request::AnswerGate { .. } | Request::Dashboard,
                ..
            } if peer.is_none_or(processes::is_under_a_session) => {
                let reply = Reply::error(
                    Verdict::Failed,
                    "A process under a session cannot answer a gate, nor open the dashboard. A person must, from their own terminal.",
                );
                writer.send(&ToClient::Reply { id, reply })?;
            }
            ToDaemon::Call {
                id,
                progress,
                request,
            } => {
                let (call, writer) = (client.call(id, progress), writer.clone());
                let exit =
                    matches!(request, Request::Shutdown).then(|| ExitOnDrop(shutdown.clone()));
                let mut running = Box::pin(async move {
                    let _exit = exit;
                    let _ = writer.send(&ToClient::Reply {
                        id,
                        reply: call.run(request).await,
                    });
                    id
                });
                // The call starts before the next message is looked at, even if that is the client's goodbye.
                if (&mut running).now_or_never().is_none() {
                    open.insert(id, calls.spawn(running));
                }
            }
            ToDaemon::Confirm { id, delivered } => client.confirm(id, delivered),
            ToDaemon::Withdraw { id } => {
                client.withdraw(id);
                open.remove(&id).inspect(|call| call.abort());
            }
        }
    }
}

/// A shutdown goes ahead even if its client leaves first.
struct ExitOnDrop(Arc<Notify>);

impl Drop for ExitOnDrop {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}
