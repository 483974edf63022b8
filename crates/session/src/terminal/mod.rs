//! Any program that talks to a terminal.
//!
//! Output is always drained. After each piece of it, and at growing intervals, the driver looks at whether the program
//! wants input: by marks in its prompt where we could put some, else by what the kernel says that it is blocked on,
//! together with the text before the cursor. Once it does, nothing is polled.

mod conversation;
mod display;
mod echo;
mod keys;
mod knowledge;
mod prompts;
mod pty;
pub mod r;
mod readiness;
mod reading;
mod scanner;
mod typed_ahead;
mod typing;
mod waiting;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use conversation::Conversation;
use prompts::Prompts;
use pty::Pty;
use readiness::{SCREEN_SETTLES, Verdict};
use reading::Reading;
use scanner::Scanner;
use serde_json::Value;
use tokio::sync::oneshot;
use waiting::Wait;

use crate::tree::Tree;
use crate::{Command, Commands, Driver, Error, Exit, Input, Launch, Observer, Query, Report, at};

/// A program blocks within microseconds of printing its prompt, and the shortest sleep is a millisecond.
const SPIN: Duration = Duration::from_micros(300);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
/// Output is held back this long, in case its end is a prompt.
const HOLD: Duration = Duration::from_millis(15);
/// An echo that has not come by now is not coming.
const ECHO_PATIENCE: Duration = Duration::from_millis(500);
/// With no task, a program that stays quiet this long is left alone until it prints again.
const WATCH_WITHOUT_TASK: Duration = Duration::from_secs(4);
const LONGEST_SETTLE: Duration = Duration::from_secs(2);
/// Time for a program to exit on end-of-file.
const EXIT_GRACE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Terminal {
    pub command: Vec<String>,
    pub prompt: Option<String>,
    /// A file for all that the terminal shows.
    pub transcript: Option<PathBuf>,
    pub dialect: Dialect,
}

/// What the driver knows of the program's language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Nothing: its prompts are learned by watching it.
    #[default]
    Plain,
    /// The command is [`r::command`].
    R,
}

/// A request for the screen, once these keys have had their effect.
struct Look {
    keys: VecDeque<String>,
    reply: oneshot::Sender<Value>,
    deadline: Option<Instant>,
}

struct Session<'a> {
    conversation: Conversation<'a>,
    scanner: Scanner,
    looks: VecDeque<Look>,
    next_check: Option<Instant>,
    last_release: Instant,
    ends_in_newline: bool,
}

impl Driver for Terminal {
    async fn run(
        self,
        mut launch: Launch,
        mut commands: Commands,
        observer: &dyn Observer,
    ) -> Result<Exit, Error> {
        let environment = &mut launch.environment;
        environment.retain(|name, _| !knowledge::REMOVED_VARIABLES.contains(&name.as_str()));
        environment.extend(
            knowledge::ENVIRONMENT
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string())),
        );
        // MCP clients strip this, and line editors then mangle all but ASCII.
        environment
            .entry("LANG".into())
            .or_insert_with(|| "C.UTF-8".into());
        let mut command: Vec<OsString> = self.command.iter().map(Into::into).collect();
        if let Some(program) = command.first_mut() {
            *program = launch.find(Path::new(program), "")?.into();
        }

        let create = |path| {
            File::options()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(path)
        };
        let reading = Reading::new(observer, self.transcript.map(create).transpose()?);
        let (pty, scanner) = (
            Pty::open()?,
            Scanner::new(RandomState::new().hash_one(0) as u32),
        );
        let (r, pipe) = (self.dialect == Dialect::R)
            .then(|| r::R::open(&mut launch.environment))
            .transpose()?
            .unzip();
        let mut tree = Tree::spawn(
            &command,
            &launch,
            pty.descriptors()?.into_iter().chain(pipe).collect(),
        )?;
        if let Some(pid) = tree.program().await {
            observer.report(Report::Ready {
                pid,
                program: shell_words::join(
                    &self.command[..if self.dialect == Dialect::R {
                        1
                    } else {
                        self.command.len()
                    }],
                ),
            });
        }
        let prompts = Prompts::new(self.prompt.filter(|prompt| !prompt.trim().is_empty()));
        let conversation = Conversation::new(pty, reading, prompts, scanner.mark.clone(), r);
        let now = Instant::now();
        let mut session = Session {
            conversation,
            scanner,
            looks: VecDeque::new(),
            next_check: Some(now),
            last_release: now,
            ends_in_newline: false,
        };

        let mut stop_at = None;
        let exit = loop {
            tree.memory.set_busy(session.conversation.ready.is_none());
            let (next_check, ctrl_c_due) = (session.next_check, session.conversation.ctrl_c_due());
            tokio::select! {
                biased;
                command = commands.recv() => match command {
                    Some(Command::Stop { force: false }) => {
                        session.conversation.pty.input.send_bytes(b"\x04".into());
                        stop_at = Some(tokio::time::Instant::now() + EXIT_GRACE);
                    }
                    Some(Command::Stop { force: true }) | None => break Exit::Stopped,
                    Some(command) => session.obey(command),
                },
                exit = tree.ending() => break if stop_at.is_some() { Exit::Stopped } else { exit },
                () = at(stop_at) => break Exit::Stopped,
                () = at(ctrl_c_due.map(Into::into)) => session.conversation.press_ctrl_c(),
                () = session.conversation.pty.readable() => {
                    if session.read() == BUFFER_SIZE {
                        // A flood is always ready, and would keep other sessions and clients waiting.
                        tokio::task::yield_now().await;
                    }
                }
                () = until(next_check) => session.check(),
            }
        };
        tree.kill().await;
        while session.read() > 0 {}
        session.conversation.reading.finish();
        for look in session.looks {
            let _ = look
                .reply
                .send(session.conversation.reading.display.text().into());
        }
        Ok(exit)
    }
}

const BUFFER_SIZE: usize = 64 << 10;

/// As [`at`], but a time that has come costs no tick of the timer.
async fn until(time: Option<Instant>) {
    match time {
        Some(time) if time <= Instant::now() => tokio::task::yield_now().await,
        time => at(time.map(Into::into)).await,
    }
}

impl Session<'_> {
    fn obey(&mut self, command: Command) {
        // What came before the command belongs to the task before.
        if !matches!(
            command,
            Command::Run {
                input: Input::Start,
                ..
            }
        ) && self.read() > 0
        {
            self.check();
        }
        let conversation = &mut self.conversation;
        match command {
            Command::Run {
                task,
                input: Input::Code(text),
                ..
            } => conversation.begin(task, Some(&text)),
            Command::Run { task, .. } => conversation.begin(task, None),
            Command::Answer { text, .. } => conversation.answer(&text),
            Command::Interrupt(_) => conversation.interrupt(),
            Command::Query {
                query: Query::Screen(keys),
                reply,
            } => self.looks.push_back(Look {
                keys: keys.into(),
                reply,
                deadline: None,
            }),
            Command::Query {
                query: Query::Vars,
                reply,
            } => conversation.ask_for_variables(reply),
            Command::Attach(viewer) => conversation.reading.display.attach(viewer),
            Command::Keys(keys) => conversation.press(keys),
            Command::Resize(size) => {
                let size = size
                    .filter(|(rows, columns)| {
                        (2..=500).contains(rows) && (10..=1000).contains(columns)
                    })
                    .unwrap_or(pty::SIZE);
                conversation.reading.display.resize(size);
                conversation.pty.resize(size);
            }
            Command::Query { .. }
            | Command::Respond { .. }
            | Command::ForgetCheckpoint(_)
            | Command::Stop { .. } => {}
        }
        // The echo will prompt a look before this does.
        self.next_check = Some(
            Instant::now()
                + if self.looks.is_empty() {
                    Duration::from_millis(1)
                } else {
                    Duration::ZERO
                },
        );
    }

    /// Returns how much there was.
    fn read(&mut self) -> usize {
        thread_local!(static BUFFER: std::cell::RefCell<Vec<u8>> = vec![0; BUFFER_SIZE].into());
        BUFFER.with_borrow_mut(|buffer| {
            let Conversation {
                pty,
                reading,
                ready,
                prompts,
                reader,
                r,
                ..
            } = &mut self.conversation;
            let bytes = pty.read(buffer);
            if let Some(last) = bytes.last() {
                reading.take(bytes, &mut self.scanner, pty);
                *ready = None;
                match r {
                    Some(r) => r.hear(reading),
                    None => reading.parcels.clear(),
                }
                // Looking costs more than reading, so it waits when more is likely to follow.
                self.ends_in_newline =
                    *last == b'\n' && !reader.is_some_and(|reader| prompts.may_have_none(reader));
                let is_flowing = self.ends_in_newline || bytes.len() >= 4000;
                self.next_check =
                    Some(reading.last_output + Duration::from_millis(is_flowing.into()));
            }
            bytes.len()
        })
    }

    fn check(&mut self) {
        let (mut wait, mut soon) = (None, false);
        if !self
            .conversation
            .finish_paste(self.quiet() > LONGEST_SETTLE)
            && self.conversation.ready.is_none()
        {
            let marked = readiness::by_marks(
                &self.conversation.reading,
                self.conversation.reader.unwrap_or(0),
            );
            let verdict = match marked {
                Some(ready) => Verdict::Ready(ready),
                None => {
                    let seen = *wait.insert(readiness::probe(
                        &self.conversation.pty,
                        self.conversation.reader,
                    ));
                    if self.read() > 0 {
                        return;
                    }
                    readiness::judge(seen, self.quiet(), &mut self.conversation)
                }
            };
            match verdict {
                Verdict::Ready(ready) => self.conversation.arrive(ready),
                Verdict::Busy { soon: is_running } => {
                    soon = is_running && !self.ends_in_newline && self.quiet() < SPIN;
                    self.while_busy();
                }
            }
        }
        self.serve_looks(wait);

        let quiet = self.quiet();
        let is_watching = self.conversation.ready.is_none()
            && (self.conversation.has_task() || quiet < WATCH_WITHOUT_TASK);
        let pause = if soon {
            Duration::ZERO
        } else {
            (quiet / 4).clamp(Duration::from_micros(500), LONGEST_PAUSE)
        };
        self.next_check = (is_watching || !self.looks.is_empty()).then(|| Instant::now() + pause);
    }

    fn quiet(&self) -> Duration {
        self.conversation
            .reading
            .last_output
            .max(self.conversation.last_input)
            .elapsed()
    }

    fn while_busy(&mut self) {
        let (quiet, waited) = (self.quiet(), self.conversation.last_input.elapsed());
        let reading = &mut self.conversation.reading;
        if quiet > ECHO_PATIENCE && !self.conversation.pty.has_unread_input() {
            reading.echo.stop_waiting_for_editor(&mut reading.held);
        }
        if waited > HOLD && self.last_release.elapsed() > HOLD {
            self.last_release = Instant::now();
            // With no task this may be a prompt being redrawn, which is no news.
            if self.conversation.has_task()
                || quiet > ECHO_PATIENCE
                || self.conversation.reading.held.contains(&b'\n')
            {
                self.conversation.reading.release();
            }
        }
        if quiet > HOLD {
            self.conversation.seen_busy();
        }
    }

    fn serve_looks(&mut self, wait: Option<Wait>) {
        let quiet = self.quiet();
        let Some(look) = self.looks.front_mut() else {
            return;
        };
        let conversation = &mut self.conversation;
        let is_late = look
            .deadline
            .is_some_and(|deadline| Instant::now() >= deadline);
        let is_listening = conversation.ready.is_some()
            || matches!(
                wait,
                Some(
                    Wait::Sure(_)
                        | Wait::Perhaps {
                            others_run: false,
                            ..
                        }
                )
            );
        // A first key goes at once; it may be the Ctrl-C that a busy program needs.
        if !(look.deadline.is_none() && !look.keys.is_empty()
            || is_late
            || conversation.ready.is_some()
            || is_listening && quiet >= 3 * SCREEN_SETTLES)
        {
            look.deadline.get_or_insert_with(|| {
                Instant::now()
                    + if look.keys.is_empty() {
                        SCREEN_SETTLES * 3
                    } else {
                        LONGEST_SETTLE
                    }
            });
            return;
        }
        if look.keys.is_empty() {
            let text = conversation.reading.display.text();
            self.looks
                .pop_front()
                .map(|look| look.reply.send(text.into()));
            return;
        }
        // Keys go together, up to one that changes what the next mean: after Escape, the next would be read as Alt.
        let (application_cursor, mut bytes) = (
            conversation.reading.display.screen().application_cursor(),
            String::new(),
        );
        while !bytes.ends_with(['\x1b', '\r', '\x03'])
            && let Some(key) = look.keys.pop_front()
        {
            bytes += &keys::encode(&key, application_cursor);
        }
        if is_late {
            bytes.extend(
                look.keys
                    .drain(..)
                    .map(|key| keys::encode(&key, application_cursor)),
            );
        }
        look.deadline = Some(Instant::now() + LONGEST_SETTLE);
        conversation.press(bytes.into());
    }
}
