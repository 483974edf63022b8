//! What differs on aarch64. The functions are described in `x86_64.rs`.

use core::arch::asm;

pub const COLUMN: usize = 1;
pub const RSEQ_SIGNATURE: usize = 0xd428_bc00;
const SVC: u32 = 0xd400_0001;

#[repr(C)]
pub struct PollEvent(pub u32, pub u64);

pub unsafe fn system_call(number: usize, arguments: [usize; 6]) -> isize {
    let result;
    // SAFETY: this is the kernel's calling convention.
    unsafe {
        asm!("svc 0", in("x8") number, inlateout("x0") arguments[0] => result,
            in("x1") arguments[1], in("x2") arguments[2], in("x3") arguments[3],
            in("x4") arguments[4], in("x5") arguments[5], options(nostack));
    }
    result
}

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
        asm!("svc 0", "cbnz x0, 2f", "mov x0, x20", "blr x21", "2:",
            in("x8") 220usize, inlateout("x0") flags => result, in("x1") stack,
            in("x3") thread_pointer, in("x20") argument, in("x21") function, clobber_abi("C"));
    }
    result
}

pub unsafe fn return_from_signal(details: usize, _context: usize) -> ! {
    // SAFETY: `rt_sigreturn` expects the stack pointer at the signal's details.
    unsafe { asm!("mov sp, {}", "svc 0", in(reg) details, in("x8") 139usize, options(noreturn)) }
}

pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem)) };
    pointer
}

pub unsafe fn interrupted_call(context: usize) -> Option<(usize, usize)> {
    // SAFETY: a context has x0 to x30, sp and pc after its first 23 words, and pc points at code.
    let (registers, next) = unsafe {
        let registers = &*(context as *const usize).add(23).cast::<[usize; 33]>();
        (registers, (registers[32] as *const u32).read())
    };
    (next == SVC).then_some((registers[8], registers[2]))
}
