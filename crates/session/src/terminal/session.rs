//! A running terminal session: obeys commands, drains output, and times the looks at the program.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::conversation::Conversation;
use super::look::{LONGEST_SETTLE, Look};
use super::screen_log::ScreenLog;
use super::waiting::Wait;
use super::{Size, readiness};
use crate::aside::Repeated;
use crate::buffers::Buffers;
use crate::tree::Tree;
use crate::{Command, Commands, Exit, Input, Query, aside_if_large, at};

/// A program blocks within microseconds of printing its prompt, and the shortest sleep is a
/// millisecond. So for this long we look again without sleeping.
const SPIN: Duration = Duration::from_micros(300);
const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
/// Looking costs more than reading, so it waits this long when more output is likely to follow.
const PAUSE_FOR_MORE: Duration = Duration::from_millis(1);
/// Output is held back this long, in case its end is a prompt.
const HOLD: Duration = Duration::from_millis(15);
/// An echo that has not come by now is not coming.
const ECHO_PATIENCE: Duration = Duration::from_millis(500);
/// With no task, a program that stays quiet this long is left alone until it prints again.
const WATCH_WITHOUT_TASK: Duration = Duration::from_secs(4);
/// Time for a program that does nothing to exit on end-of-file.
const IDLE_TIME_TO_EXIT: Duration = Duration::from_millis(500);
/// End-of-file is typed again at each new prompt: a line editor loses one that came while a command
/// ran, and a program inside a shell takes one for itself.
const MOST_ENDS_OF_FILE: u8 = 5;
/// This many small reads, each within `STREAM_GAP` of the last, are a stream.
const READS_BEFORE_NAP: u32 = 16;
const STREAM_GAP: Duration = Duration::from_micros(200);
/// One turn of a flood. Each read of 4 KB can wait for the kernel, and other sessions with it.
const BUFFER_SIZE: usize = 16 << 10;
/// The kernel hands over about this much at a time when the program has more to write.
const FULL_READ: usize = 4000;

static BUFFERS: Buffers = Buffers::new(BUFFER_SIZE);

pub struct Session<'a> {
    conversation: Conversation<'a>,
    tree: Tree,
    /// The size that it has while no one is attached.
    own_size: Size,
    looks: VecDeque<Look>,
    screen_log: ScreenLog,
    next_check: Option<Instant>,
    last_release: Instant,
    /// The output so far ends in a newline, where a prompt is expected to follow.
    awaits_prompt: bool,
    /// Asking the kernel takes longer the more processes and threads there are.
    probing: Repeated,
    ends_of_file_left: u8,
    small_reads: u32,
}

impl<'a> Session<'a> {
    pub fn new(conversation: Conversation<'a>, tree: Tree, own_size: Size) -> Self {
        let now = Instant::now();
        Self {
            conversation,
            tree,
            own_size,
            looks: VecDeque::new(),
            screen_log: ScreenLog::default(),
            next_check: Some(now),
            last_release: now,
            awaits_prompt: false,
            probing: Repeated::default(),
            ends_of_file_left: MOST_ENDS_OF_FILE,
            small_reads: 0,
        }
    }

    /// Returns when the program and all its processes have gone.
    pub async fn run(mut self, mut commands: Commands) -> Exit {
        let exit = loop {
            self.tree.memory.set_busy(!self.conversation.is_ready());
            let ctrl_c_due = self.conversation.ctrl_c_due();
            tokio::select! {
                biased;
                command = commands.recv() => match command {
                    Some(Command::Stop { force: false }) => self.ask_to_exit(),
                    Some(Command::Stop { force: true }) | None => break Exit::Stopped,
                    Some(command) => self.obey(command),
                },
                exit = self.tree.ending() => break exit,
                () = at(ctrl_c_due.map(Into::into)) => self.conversation.press_ctrl_c(),
                () = self.conversation.pty.readable() => {
                    if self.read_in_turn() >= FULL_READ {
                        // A flood is always ready, and would keep other sessions waiting.
                        tokio::task::yield_now().await;
                    }
                }
                () = until(self.next_check) => self.check(),
            }
        };
        self.tree.kill().await;
        let mut conversation = self.conversation;
        while read_into(&mut conversation).is_some() {}
        conversation.reading.finish();
        for look in self.looks {
            look.answer(&mut conversation);
        }
        exit
    }

    fn ask_to_exit(&mut self) {
        self.conversation.drop_unsent_lines();
        if !self.conversation.interrupt_server() {
            self.type_end_of_file();
        }
        self.tree.expect_exit(IDLE_TIME_TO_EXIT);
    }

    fn type_end_of_file(&mut self) {
        if self.ends_of_file_left > 0 {
            self.ends_of_file_left -= 1;
            self.conversation.pty.input.send_bytes(b"\x04".into());
        }
    }

    fn obey(&mut self, command: Command) {
        // What came before the command belongs to the task before.
        let is_start = matches!(
            command,
            Command::Run {
                input: Input::Start,
                ..
            }
        );
        if !is_start && self.read() > 0 {
            self.check();
        }
        let conversation = &mut self.conversation;
        match command {
            Command::Run { task, input, .. } => match input {
                Input::Code(text) => {
                    aside_if_large(text.len(), || conversation.begin(task, Some(&text)));
                }
                _ => conversation.begin(task, None),
            },
            Command::Answer { text, .. } => {
                aside_if_large(text.len(), || conversation.answer(&text));
            }
            Command::Interrupt(_) => conversation.interrupt(),
            Command::Query { query, reply } => match query {
                Query::Screen(keys) => self.looks.push_back(Look::new(keys, reply)),
                Query::Vars => conversation.ask_for_variables(reply),
                _ => {}
            },
            Command::Attach(viewer) => conversation.reading.display.attach(viewer),
            Command::Keys(keys) => conversation.press(keys),
            Command::Resize(size) => {
                let size = size.and_then(|(rows, columns)| Size::new(columns, rows));
                let size = size.unwrap_or(self.own_size);
                conversation.reading.display.resize(size);
                conversation.pty.resize(size);
            }
            Command::Respond { .. }
            | Command::HandPipe { .. }
            | Command::Copy { .. }
            | Command::ForgetCheckpoint(_)
            | Command::Stop { .. } => {}
        }
        // The echo of what was typed will bring a check before this does.
        self.check_soon(self.looks.is_empty());
    }

    fn check_soon(&mut self, expects_more: bool) {
        let pause = if expects_more {
            PAUSE_FOR_MORE
        } else {
            Duration::ZERO
        };
        self.next_check = Some(Instant::now() + pause);
    }

    /// As [`read`](Self::read), and decides how to wait for more.
    fn read_in_turn(&mut self) -> usize {
        let conversation = &self.conversation;
        let follows_closely = conversation.reading.last_output.elapsed() < STREAM_GAP
            && conversation.last_input().elapsed() > HOLD;
        let length = self.read();
        let pty = &mut self.conversation.pty;
        // A program that can fill the terminal's buffer within a nap would be held up by one.
        let is_small = length > 0 && length < FULL_READ;
        if is_small && (follows_closely || pty.is_napping()) {
            self.small_reads = self.small_reads.saturating_add(1);
        } else if length > 0 || pty.is_napping() {
            self.small_reads = 0;
        }
        if self.small_reads >= READS_BEFORE_NAP {
            pty.nap();
            self.next_check = Some(Instant::now() + 3 * PAUSE_FOR_MORE);
        } else {
            pty.end_nap();
        }
        length
    }

    /// Returns how much there was.
    fn read(&mut self) -> usize {
        let Some((length, last_byte)) = read_into(&mut self.conversation) else {
            return 0;
        };
        self.tree.note_shown(length);
        self.awaits_prompt = last_byte == b'\n' && !self.conversation.may_have_no_prompt();
        self.check_soon(self.awaits_prompt || length >= FULL_READ);
        length
    }

    /// Finds out whether the program wants input, and acts on that.
    fn check(&mut self) {
        let mut wait = None;
        let reader = self.conversation.reader();
        if self.conversation.owes_keys() {
            let Some(seen) = self.probe() else { return };
            let is_late = self.conversation.quiet() > LONGEST_SETTLE;
            let is_waiting = !matches!(seen, Wait::No { .. });
            self.conversation.type_owed(is_waiting, is_late);
        } else if !self.conversation.is_ready() {
            let mut ready = readiness::by_marks(&self.conversation.reading, reader.unwrap_or(0));
            if ready.is_none() {
                let Some(seen) = self.probe() else { return };
                wait = Some(seen);
                ready = self.conversation.judge(seen);
            }
            match ready {
                Some(ready) => self.conversation.arrive(ready),
                None => self.while_busy(wait),
            }
            if self.tree.is_stopping() && self.conversation.is_ready() {
                self.type_end_of_file();
            }
        }
        self.log_screen(wait);
        if let Some(look) = self
            .looks
            .pop_front_if(|look| look.advance(&mut self.conversation, wait))
        {
            look.answer(&mut self.conversation);
        }
        self.plan_next_check(wait);
    }

    fn log_screen(&mut self, wait: Option<Wait>) {
        let reading = &mut self.conversation.reading;
        match wait {
            Some(Wait::No { running }) if reading.alternate_screen => {
                if !running {
                    self.screen_log.follow(reading);
                }
            }
            _ => self.screen_log = ScreenLog::default(),
        }
    }

    /// `None` if output has come meanwhile, which brings a check of its own.
    fn probe(&mut self) -> Option<Wait> {
        let (pty, reader) = (&self.conversation.pty, self.conversation.reader());
        let is_full_screen = self.conversation.reading.is_full_screen();
        let probe = || readiness::probe(pty, reader, is_full_screen);
        let seen = self.probing.run(probe);
        (self.read() == 0).then_some(seen)
    }

    fn plan_next_check(&mut self, wait: Option<Wait>) {
        let quiet = self.conversation.quiet();
        let is_watching = !self.conversation.is_ready()
            && (self.conversation.has_task() || quiet < WATCH_WITHOUT_TASK);
        let is_running = wait == Some(Wait::No { running: true });
        let pause = if is_running && !self.awaits_prompt && quiet < SPIN {
            Duration::ZERO
        } else {
            (quiet / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
        };
        self.next_check = (is_watching || !self.looks.is_empty()).then(|| Instant::now() + pause);
    }

    fn while_busy(&mut self, wait: Option<Wait>) {
        let conversation = &mut self.conversation;
        let quiet = conversation.quiet();
        // On a loaded machine, an editor may not have had its turn yet.
        let patience = if wait.is_some_and(Wait::is_running) {
            10 * ECHO_PATIENCE
        } else {
            ECHO_PATIENCE
        };
        if quiet > patience && !conversation.pty.has_unread_input() {
            let reading = &mut conversation.reading;
            reading.echo.stop_waiting_for_editor(&mut reading.held);
        }
        if conversation.last_input().elapsed() > HOLD && self.last_release.elapsed() > HOLD {
            self.last_release = Instant::now();
            // With no task this may be a prompt being redrawn, which is no news.
            if conversation.has_task()
                || quiet > ECHO_PATIENCE
                || conversation.reading.held.contains(&b'\n')
            {
                conversation.reading.release();
            }
        }
        if quiet > HOLD {
            conversation.seen_busy();
        }
    }
}

/// Passes on what the program has printed. Returns its length and its last byte, if there was any.
fn read_into(conversation: &mut Conversation<'_>) -> Option<(usize, u8)> {
    BUFFERS.lend(|buffer| {
        let bytes = conversation.pty.read(buffer);
        let last_byte = *bytes.last()?;
        conversation.hear(bytes);
        Some((bytes.len(), last_byte))
    })
}

/// As [`at`], but a time that has come costs no tick of the timer.
async fn until(time: Option<Instant>) {
    match time {
        Some(time) if time <= Instant::now() => tokio::task::yield_now().await,
        time => at(time.map(Into::into)).await,
    }
}
