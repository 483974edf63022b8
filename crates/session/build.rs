//! Packs the Python worker's modules into one file, which the binary embeds.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=worker/repld");
    let mut parts = Vec::new();
    for entry in WalkDir::new("worker/repld").sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "py") {
            parts.push(module_name(path.strip_prefix("worker")?));
            parts.push(fs::read_to_string(&path)?);
        }
    }
    let packed = Path::new(&env::var("OUT_DIR")?).join("worker_modules");
    Ok(fs::write(packed, parts.join("\0"))?)
}

fn module_name(path: &Path) -> String {
    let dotted = path.with_extension("").to_string_lossy().replace('/', ".");
    dotted.trim_end_matches(".__init__").into()
}
