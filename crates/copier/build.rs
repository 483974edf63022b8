//! Compiles `src/standalone.rs` to the shared library that this crate embeds.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const OPTIONS: &[&str] = &[
    "panic=abort",
    "opt-level=s",
    "lto",
    "strip=symbols",
    "target-feature=-crt-static",
    // So that it loads beside any C library, of which it takes only `memcpy` and the like.
    "link-arg=-nostdlib",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    let library = Path::new(&env::var("OUT_DIR")?).join("copier.so");
    let cpu = env::var("CARGO_CFG_TARGET_ARCH")?;
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" || !["x86_64", "aarch64"].contains(&&*cpu) {
        return Ok(fs::write(library, [])?);
    }
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["src/standalone.rs", "--crate-type=cdylib", "--edition=2024"]);
    rustc.args(["--target", &env::var("TARGET")?]);
    rustc.args(OPTIONS.iter().map(|option| format!("-C{option}")));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if !rustc.arg("-o").arg(library).status()?.success() {
        return Err("rustc could not compile the copier".into());
    }
    Ok(())
}
