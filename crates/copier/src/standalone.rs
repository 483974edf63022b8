//! The root of the shared library.

#![no_std]

mod library;

#[panic_handler]
fn abort(_: &core::panic::PanicInfo<'_>) -> ! {
    library::exit(134)
}
