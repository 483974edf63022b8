//! A client that acts at random, often with several calls open at once.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use repld_session::TaskId;

use super::ledger::{Ledger, Script, Sent};
use crate::api::{
    Action, Cancel, Exec, GetTask, Hello, MAIN, Reply, Request, SessionRequest, Start, TaskState,
    Wait, Wanted,
};
use crate::{Client, Engine};

const STEPS: usize = 25;
const TERMINAL: &str = "terminal";

/// A reply, with its call and the input that the call sent, if any.
type Answered = (u64, Option<usize>, Reply);

pub struct Actor<'a> {
    number: usize,
    hello: Hello,
    engine: &'a Engine,
    ledger: Arc<Mutex<Ledger>>,
    random: fastrand::Rng,
    open: FuturesUnordered<LocalBoxFuture<'static, Answered>>,
    client: Option<Client>,
    conversation: u64,
    last_call: u64,
}

fn task_named(name: &str) -> TaskId {
    TaskId(name[1..].parse().unwrap())
}

impl<'a> Actor<'a> {
    pub fn new(
        number: usize,
        hello: Hello,
        engine: &'a Engine,
        ledger: &Arc<Mutex<Ledger>>,
    ) -> Self {
        Self {
            number,
            hello,
            engine,
            ledger: ledger.clone(),
            random: ledger.lock().random.fork(),
            open: FuturesUnordered::new(),
            client: None,
            conversation: 0,
            last_call: 0,
        }
    }

    pub async fn act_at_random(&mut self) {
        for _ in 0..STEPS {
            self.step();
            let pause = [0, 5, 30, 200][self.random.usize(..4)];
            let pause = Duration::from_millis(pause);
            // Calls that outlast the pause stay open.
            tokio::time::timeout(pause, self.read_replies_for_ever())
                .await
                .ok();
        }
        self.read_replies().await;
    }

    fn step(&mut self) {
        let session = if self.random.u8(..3) == 0 {
            TERMINAL
        } else {
            MAIN
        };
        let timeout = [0.0, 0.02, 0.1, 2.0][self.random.usize(..4)];
        let task = self
            .random
            .choice(self.ledger.lock().tasks())
            .map(|task| task.to_string());
        let force = self.random.bool();
        let request = match self.random.u8(..100) {
            0..62 => return self.exec(session, timeout),
            62..68 => Cancel {
                session: Some(session.into()),
                force,
                task_id: None,
            }
            .into(),
            68..73 => Cancel {
                task_id: task,
                force,
                session: None,
            }
            .into(),
            73..78 => Wait {
                task_id: task,
                timeout,
                ..Wait::default()
            }
            .into(),
            78..82 => Wait {
                timeout,
                ..Wait::default()
            }
            .into(),
            82..84 => SessionRequest::new(Action::Stop, Some(session.into())).into(),
            84..85 => SessionRequest::new(Action::Restart, None).into(),
            85..92 => self.start_terminal(),
            92..94 => return self.client().interrupt_all(),
            _ => return self.disconnect(),
        };
        self.begin(request, None);
    }

    fn exec(&mut self, session: &str, timeout: f64) {
        let script = match self.random.u8(..40) {
            0 => Script::Hang,
            1..6 => Script::Fail,
            6..11 => Script::Ask,
            11..16 => Script::Await,
            _ => Script::Succeed,
        };
        let answer = self.random.u8(..6) == 0;
        let parallel = !answer && self.random.u8(..10) == 0;
        let input = self.ledger.lock().send(Sent {
            client: self.number,
            conversation: self.conversation,
            script,
            is_marked_as_answer: answer,
        });
        let exec = Exec {
            answer,
            parallel,
            ..Exec::new(session, input.to_string(), timeout)
        };
        self.begin(exec.into(), Some(input));
    }

    fn start_terminal(&mut self) -> Request {
        self.ledger.lock().ask_for_terminal();
        let program = Wanted::Terminal {
            command: vec!["/bin/sh".into()],
            prompt: None,
            transcript: None,
            size: None,
        };
        Request::Start(Start {
            name: TERMINAL.into(),
            restart: self.random.u8(..8) == 0,
            program: Some(program),
            ..Start::default()
        })
    }

    fn disconnect(&mut self) {
        for _ in 0..self.open.len() {
            self.ledger.lock().count("abandoned call");
        }
        self.open.clear();
        self.client = None;
        self.conversation += u64::from(self.hello.front.is_mcp());
    }

    fn client(&mut self) -> &Client {
        self.client
            .get_or_insert_with(|| self.engine.connect(self.hello.clone(), None))
    }

    /// As the daemon does, it starts the call at once.
    fn begin(&mut self, request: Request, input: Option<usize>) {
        self.last_call += 1;
        let call = self.last_call;
        let replying = self.client().call(call, request, false);
        let mut answered = replying
            .map(move |reply| (call, input, reply))
            .boxed_local();
        match (&mut answered).now_or_never() {
            Some(answered) => self.hear(answered),
            None => self.open.push(answered),
        }
    }

    async fn read_replies(&mut self) {
        while let Some(answered) = self.open.next().await {
            self.hear(answered);
        }
    }

    async fn read_replies_for_ever(&mut self) {
        self.read_replies().await;
        std::future::pending().await
    }

    fn hear(&mut self, (call, input, reply): Answered) {
        // Now and then a reply is lost on its way, and its events must then come again.
        let is_lost = reply.task.is_none() && !reply.events.is_empty() && self.random.u8(..10) == 0;
        if reply.needs_confirming {
            self.client().confirm(call, !is_lost);
        }
        let mut ledger = self.ledger.lock();
        match (&reply.task, input) {
            (None, Some(input)) => ledger.refuse(input),
            (Some(task), Some(input))
                if matches!(task.state, TaskState::Queued | TaskState::Dropped) =>
            {
                ledger.queue(task_named(&task.task_id), input);
            }
            _ => {}
        }
        if let Some(task) = reply.task.filter(|task| task.done) {
            ledger.hear_reply(self.number, task_named(&task.task_id), task.state);
        }
        for event in reply
            .events
            .iter()
            .filter(|event| event.kind == "task_done" && !is_lost)
        {
            ledger.hear_event(self.number, task_named(&event.meta["task_id"]));
        }
    }

    pub async fn stop_everything(&mut self) {
        for session in [MAIN, TERMINAL] {
            self.begin(
                SessionRequest::new(Action::Stop, Some(session.into())).into(),
                None,
            );
        }
        self.read_replies().await;
    }

    /// Each reply carries many events, so this is far more than it takes.
    pub async fn hear_the_rest(&mut self) {
        for _ in 0..8 {
            self.begin(Wait::default().into(), None);
            self.read_replies().await;
        }
    }

    pub async fn state_of(&mut self, task: TaskId) -> TaskState {
        let request = GetTask {
            task_id: task.to_string(),
            lines: None,
            grep: None,
        };
        let reply = self.client().call(0, request.into(), false).await;
        reply.task.unwrap().state
    }
}
