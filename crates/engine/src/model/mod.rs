//! A seeded model test of the whole engine, with no process and no real time.
//!
//! Several [clients](client) exec, answer, cancel, stop and disconnect at random, on
//! [programs](program) that also crash. The [ledger](ledger) checks that each task ends once, is
//! reported once to its owner, and never runs out of order.
//! `REPLD_TEST_SCALE` multiplies the seeds.

mod client;
mod ledger;
mod program;

use std::sync::Arc;

use client::Actor;
use ledger::{Ledger, Tally};
use parking_lot::Mutex;
use program::Scripted;

use crate::api::{Front, Hello};
use crate::clients::test_hello;
use crate::{Engine, Folders};

const SEEDS: u64 = 150;

fn hellos() -> [Hello; 4] {
    let agent = |name: &str| {
        test_hello(Front::Mcp {
            client: name.into(),
        })
    };
    let named_shell = Hello {
        conversation: Some("named".into()),
        ..test_hello(Front::Cli)
    };
    [
        agent("one"),
        agent("two"),
        test_hello(Front::Cli),
        named_shell,
    ]
}

fn open_engine(folder: &std::path::Path, ledger: &Arc<Mutex<Ledger>>) -> Engine {
    let folders = Folders {
        project: folder.into(),
        output: folder.join("output"),
        state: folder.join("state"),
        bytecode: None,
        private: Vec::new(),
        temp: folder.join("temp"),
        confinements: Vec::new(),
        lasting_confinements: Vec::new(),
    };
    let ledger = ledger.clone();
    let start = move |spec: &crate::sessions::Spec, observer| {
        let program = Scripted::new(spec.program.abilities().has_screen, &ledger);
        repld_session::Session::start(program, spec.launch.clone(), observer)
    };
    Engine::open_with(folders, None, start).unwrap()
}

async fn run(seed: u64) -> Tally {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Arc::new(Mutex::new(Ledger::new(seed)));
    let engine = open_engine(folder.path(), &ledger);
    let join = |(number, hello)| Actor::new(number, hello, &engine, &ledger);
    let mut actors: Vec<Actor<'_>> = hellos().into_iter().enumerate().map(join).collect();
    futures_util::future::join_all(actors.iter_mut().map(Actor::act_at_random)).await;
    actors[0].stop_everything().await;
    for actor in &mut actors {
        actor.hear_the_rest().await;
    }
    let tasks = ledger.lock().tasks();
    for task in tasks {
        let state = actors[0].state_of(task).await;
        ledger.lock().check_end(task, state);
    }
    engine.close().await;
    ledger.lock().tally()
}

fn paused_runtime() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap()
}

#[test]
fn each_task_ends_once_is_reported_once_and_runs_in_order() {
    let scale = std::env::var("REPLD_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let mut seen = Tally::new();
    for seed in 0..SEEDS * scale {
        // Shown only if the test fails.
        println!("seed {seed}");
        for (what, count) in paused_runtime().block_on(run(seed)) {
            *seen.entry(what).or_default() += count;
        }
    }
    println!("{seen:#?}");
    // Runs that never met these would prove little.
    for what in [
        "done",
        "failed",
        "cancelled",
        "dropped",
        "lost",
        "told by event",
        "told by reply",
        "answer by the owner",
        "answer by another",
        "refusal",
        "crash",
        "abandoned call",
    ] {
        assert!(
            seen.get(what).is_some_and(|count| *count >= 40),
            "{what}: {seen:#?}"
        );
    }
}

#[test]
fn a_closed_engine_is_freed() {
    paused_runtime().block_on(async {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Arc::new(Mutex::new(Ledger::new(0)));
        let engine = open_engine(folder.path(), &ledger);
        let [hello, ..] = hellos();
        Actor::new(0, hello, &engine, &ledger).act_at_random().await;
        engine.close().await;
        drop(engine);
        tokio::task::yield_now().await;
        // The engine's launcher holds the only other reference.
        assert_eq!(Arc::strong_count(&ledger), 1);
    });
}
