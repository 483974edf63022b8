//! Links the binary at a fixed address. Relocating it costs each `repld exec` more than the call
//! itself takes, and each process a private copy of the relocated pages.

fn main() {
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
