//! `repld link`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use repld_engine::api::{Data, Reply};

const NAMES: [&str; 2] = ["bgcmd", "mcp-repl"];

/// Replaces nothing but a link to some repld.
pub fn make(folder: &Path) -> Result<Reply> {
    let binary = std::env::current_exe()?;
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let links = NAMES.map(|name| folder.join(name));
    for link in links.iter().filter(|link| link.symlink_metadata().is_ok()) {
        let is_ours = link
            .read_link()
            .is_ok_and(|target| target.file_name() == binary.file_name());
        ensure!(
            is_ours,
            "{} is another program. Remove it first, or choose another folder",
            link.display()
        );
    }
    for link in &links {
        // If an old link cannot be removed, making the new one says so.
        std::fs::remove_file(link).ok();
        std::os::unix::fs::symlink(&binary, link)
            .with_context(|| format!("cannot make {}", link.display()))?;
    }
    let text = format!(
        "Linked {} in {} to {}.",
        NAMES.join(" and "),
        folder.display(),
        binary.display()
    );
    Ok(Reply {
        data: Some(Data::Json(serde_json::json!({"links": links}))),
        ..Reply::text(text)
    })
}
