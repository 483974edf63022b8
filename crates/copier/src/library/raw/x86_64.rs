//! What differs on x86-64. Each function's caller answers for the arguments that it passes.

use core::arch::asm;

/// The place of this CPU's number in each pair of system call numbers.
pub const COLUMN: usize = 0;
pub const RSEQ_SIGNATURE: usize = 0x5305_3053;

#[repr(C, packed)]
pub struct PollEvent(pub u32, pub u64);

pub unsafe fn system_call(number: usize, arguments: [usize; 6]) -> isize {
    let result;
    // SAFETY: this is the kernel's calling convention.
    unsafe {
        asm!("syscall", inlateout("rax") number => result,
            in("rdi") arguments[0], in("rsi") arguments[1], in("rdx") arguments[2],
            in("r10") arguments[3], in("r8") arguments[4], in("r9") arguments[5],
            lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    result
}

/// `clone`, whose new task calls `function` before anything else. If that returns, so does this.
pub unsafe fn clone_and_call(
    flags: usize,
    stack: usize,
    thread_pointer: usize,
    function: extern "C" fn(usize) -> isize,
    argument: usize,
) -> isize {
    let result;
    // SAFETY: as above, and the new task touches only what lies below its stack pointer.
    unsafe {
        asm!("syscall", "test rax, rax", "jnz 2f", "mov rdi, r12", "call r13", "2:",
            inlateout("rax") 56isize => result, in("rdi") flags, in("rsi") stack,
            in("r8") thread_pointer, in("r12") argument, in("r13") function, clobber_abi("C"));
    }
    result
}

/// Goes back to what a signal interrupted, given the last two arguments of its handler.
pub unsafe fn return_from_signal(_details: usize, context: usize) -> ! {
    // SAFETY: `rt_sigreturn` expects the stack pointer at the context.
    unsafe { asm!("mov rsp, {}", "syscall", in(reg) context, in("rax") 15, options(noreturn)) }
}

pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the ABI keeps it in the first word of the thread's block.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly)) };
    pointer
}

/// The number and third argument of the system call that a signal interrupted, if the kernel is
/// going to repeat it.
pub unsafe fn interrupted_call(context: usize) -> Option<(usize, usize)> {
    // SAFETY: a context has the general registers after its first five words.
    let [rdx, rax, rcx, _, rip] = unsafe {
        (context as *const usize)
            .add(5 + 12)
            .cast::<[usize; 5]>()
            .read()
    };
    // `syscall` leaves the address after it in rcx, and the kernel has stepped back over it.
    (rcx == rip + 2).then_some((rax, rdx))
}
