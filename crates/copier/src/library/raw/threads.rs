//! A parked thread waits in a signal handler, with a record of itself on its own stack. The kernel
//! has saved its registers there too. So in a clone, a new thread that returns from that signal is
//! the old one.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicPtr, AtomicU32};

use super::calls::{self, SignalAction, ThreadSettings};
use super::cpu;
use crate::library::failure::Failure;

/// The C library keeps this signal for itself, and lets no thread block it.
const SIGNAL: usize = 33;
/// Shares memory, folder, descriptors, handlers, process and semaphores, but no thread pointer.
const AS_THREAD: usize = 0x100 | 0x200 | 0x400 | 0x800 | 0x1_0000 | 0x4_0000 | 0x8_0000;
/// What a futex holds when it is a lock that others wait for.
const CONTENDED: u32 = 2;
const CLOSED: *mut Thread = ptr::dangling_mut();

/// The parked threads, or [`CLOSED`] when no more may park.
static FIRST: AtomicPtr<Thread> = AtomicPtr::new(CLOSED);
static ARRIVALS: AtomicU32 = AtomicU32::new(0);

pub struct Thread {
    id: i32,
    pointer: usize,
    settings: ThreadSettings,
    /// The handler's last two arguments.
    signal: (usize, usize),
    rseq: Cell<(usize, usize)>,
    next: AtomicPtr<Thread>,
    is_released: AtomicU32,
}

impl Thread {
    pub fn this() -> Self {
        Self {
            id: calls::thread_id(),
            pointer: cpu::thread_pointer(),
            settings: ThreadSettings::of_this_thread(),
            signal: (0, 0),
            rseq: Cell::new((0, 0)),
            next: AtomicPtr::default(),
            is_released: AtomicU32::new(0),
        }
    }

    pub fn id(&self) -> i32 {
        self.id
    }

    pub fn pointer(&self) -> usize {
        self.pointer
    }

    pub fn can_be_joined(&self) -> bool {
        self.settings.can_be_joined()
    }

    /// Whether it was waiting for work: on a futex, with no timeout, and not for a lock.
    pub fn is_idle(&self) -> bool {
        // SAFETY: a parked thread's context stays on its stack.
        let call = unsafe { cpu::interrupted_call(self.signal.1) };
        call.is_some_and(|(number, value)| number == calls::FUTEX && value as u32 != CONTENDED)
    }

    /// Gives the calling thread what the kernel kept for this one.
    pub fn restore(&self, (rseq_offset, rseq_size): (usize, usize)) {
        self.settings.apply();
        calls::register_rseq(self.pointer.wrapping_add(rseq_offset), rseq_size);
    }

    /// Tells the C library, which keeps the id this far from the thread pointer.
    pub fn record_id(&self, offset: usize, id: i32) {
        // SAFETY: the worker found that place by the ids of two threads, and this one is parked.
        unsafe { (self.pointer.wrapping_add(offset) as *mut i32).write_volatile(id) };
    }

    /// For a parked thread's record in a clone. Returns the id of a thread that is parked like it.
    pub fn start_again(&self, rseq: (usize, usize)) -> Result<i32, Failure> {
        extern "C" fn begin(record: usize) -> isize {
            // SAFETY: the record lies above this thread's stack, in a frame that never returns.
            let thread = unsafe { &*(record as *const Thread) };
            thread.restore(thread.rseq.get());
            thread.wait_and_go_on()
        }
        self.rseq.set(rseq);
        let record = ptr::from_ref(self) as usize;
        // SAFETY: nothing below the record is still needed, and no other thread has that pointer.
        let id =
            unsafe { cpu::clone_and_call(AS_THREAD, record & !15, self.pointer, begin, record) };
        calls::check("starting a thread", id).map(|id| id as i32)
    }

    fn wait_and_go_on(&self) -> ! {
        while self.is_released.load(SeqCst) == 0 {
            calls::wait_while(&self.is_released, 0, None);
        }
        // SAFETY: these are the arguments of the handler that this thread is in.
        unsafe { cpu::return_from_signal(self.signal.0, self.signal.1) }
    }
}

extern "C" fn park(_signal: i32, details: usize, context: usize) -> ! {
    let thread = Thread {
        signal: (details, context),
        ..Thread::this()
    };
    let join = |first: *mut Thread| {
        thread.next.store(first, SeqCst);
        (first != CLOSED).then_some(ptr::from_ref(&thread).cast_mut())
    };
    if FIRST.try_update(SeqCst, SeqCst, join).is_err() {
        thread.is_released.store(1, SeqCst);
    }
    ARRIVALS.fetch_add(1, SeqCst);
    calls::wake(&ARRIVALS);
    thread.wait_and_go_on()
}

/// The threads that have parked. Dropping it lets them go on.
pub struct Parked {
    earlier_action: SignalAction,
}

impl Parked {
    pub fn begin() -> Result<Self, Failure> {
        let earlier_action = calls::set_signal_action(SIGNAL, &SignalAction::calling(park))?;
        FIRST.store(ptr::null_mut(), SeqCst);
        Ok(Self { earlier_action })
    }

    pub fn summon(&self, id: i32) {
        calls::signal_thread(id, SIGNAL);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Thread> {
        records_from(FIRST.load(SeqCst))
    }

    pub fn count(&self) -> usize {
        self.iter().count()
    }

    /// Gives up once no thread has come for that long.
    pub fn wait_for(&self, count: usize, nanoseconds: u64) {
        loop {
            let arrivals = ARRIVALS.load(SeqCst);
            if self.count() >= count || !calls::wait_while(&ARRIVALS, arrivals, Some(nanoseconds)) {
                return;
            }
        }
    }

    pub fn keep_for_ever(&self) {
        FIRST.store(ptr::null_mut(), SeqCst);
    }
}

impl Drop for Parked {
    fn drop(&mut self) {
        // Ignoring the signal discards what is still on its way. Neither call can fail, as the
        // first one did not.
        let _ = calls::set_signal_action(SIGNAL, &SignalAction::IGNORE);
        let _ = calls::set_signal_action(SIGNAL, &self.earlier_action);
        for thread in records_from(FIRST.swap(CLOSED, SeqCst)) {
            let flag = ptr::from_ref(&thread.is_released);
            thread.is_released.store(1, SeqCst);
            calls::wake(flag);
        }
    }
}

/// Each record's successor is read before the record is handed out, and perhaps released.
fn records_from<'a>(mut next: *mut Thread) -> impl Iterator<Item = &'a Thread> {
    core::iter::from_fn(move || {
        // SAFETY: a record stays where it is until its thread is released.
        let thread = unsafe { next.as_ref() }?;
        next = thread.next.load(SeqCst);
        Some(thread)
    })
}
