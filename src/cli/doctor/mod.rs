//! `repld doctor`: checks what repld relies on, and names the fix for what is amiss.

mod clients;
mod handshake;

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use repld_engine::api::{Data, Hello, Reply, Verdict};
use repld_sandbox::Policy;
use repld_session::{Launch, terminal};
use serde_json::json;

use crate::host;
use crate::places::Places;
use crate::runtime::block_on;
use crate::settings;

pub fn run(places: &Places, hello: &Hello) -> Reply {
    let launch = settings::launch(places, hello);
    // Each with whether the user needs it: without one that is not, the rest still works.
    let checks = [
        (
            "project",
            true,
            places
                .socket()
                .map(|_| places.project.display().to_string()),
        ),
        ("python", true, check_python(places, hello)),
        ("R", false, check_r(places, hello, &launch)),
        (
            "sandbox",
            places.policy.is_some(),
            check_sandbox(places, hello),
        ),
        ("browser", false, check_browser(hello)),
        (
            "clients",
            clients::is_any_set_up(&places.project),
            clients::check(places, &launch),
        ),
        ("shell", true, check_shell()),
    ];
    let mut text = String::new();
    let mut data = Vec::new();
    for (name, is_vital, result) in &checks {
        let detail = result
            .as_ref()
            .map_or_else(|error| format!("{error:#}"), Clone::clone);
        let mark = match result {
            Ok(_) => "ok",
            Err(_) if *is_vital => "fix",
            Err(_) => "off",
        };
        text += &format!("{mark:<5}{name}: {detail}\n");
        data.push(json!({"check": name, "ok": result.is_ok(), "detail": detail}));
    }
    let is_broken = checks
        .iter()
        .any(|(_, is_vital, result)| *is_vital && result.is_err());
    Reply {
        data: Some(Data::Json(json!({"checks": data}))),
        verdict: if is_broken {
            Verdict::Failed
        } else {
            Verdict::Ok
        },
        ..Reply::text(text)
    }
}

fn version_of(program: &Path, places: &Places, hello: &Hello) -> Result<String> {
    let command = [program.into(), "--version".into()];
    let answer = block_on(settings::probe(places, hello, None, &command))?;
    let text = if answer.output.is_empty() {
        &answer.errors
    } else {
        &answer.output
    };
    ensure!(
        answer.is_success(),
        "{} does not run: it {}. {}",
        program.display(),
        answer.exit,
        text.trim()
    );
    // R may first remark on its environment.
    let first = text.lines().find(|line| !line.starts_with("WARNING: "));
    Ok(first.unwrap_or_default().into())
}

fn check_r(places: &Places, hello: &Hello, launch: &Launch) -> Result<String> {
    let path = terminal::r::find(launch, None)?;
    let version = version_of(&path, places, hello)?;
    ensure!(
        version.starts_with("R "),
        "{} gives no version, but says: {version}",
        path.display()
    );
    Ok(format!("{version} ({})", path.display()))
}

fn check_python(places: &Places, hello: &Hello) -> Result<String> {
    let path = settings::interpreter(places, hello)?;
    let version = version_of(&path, places, hello)?;
    let minor = version
        .strip_prefix("Python 3.")
        .and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    ensure!(
        minor >= Some(9),
        "{} is {version}. Name Python 3.9 or newer with --python",
        path.display()
    );
    Ok(format!("{version} ({})", path.display()))
}

fn check_sandbox(places: &Places, hello: &Hello) -> Result<String> {
    let policy = places.policy.clone().unwrap_or(Policy {
        workspace: Some(places.project.clone()),
        ..Policy::default()
    });
    let folders = places.folders()?;
    let sandbox = folders.sandbox(policy.clone(), &hello.environment, &places.project);
    let system = sandbox.describe_system()?;
    let command = ["/bin/sh", "-c", ":"].map(Into::into);
    let answer = block_on(settings::probe(places, hello, Some(policy), &command))?;
    ensure!(
        answer.is_success(),
        "a trial {}. {}",
        answer.exit,
        answer.errors.trim()
    );
    Ok(system)
}

fn check_browser(hello: &Hello) -> Result<String> {
    let settings = repld_browser::Settings {
        flags: hello.chrome.clone(),
        environment: hello.environment.clone(),
        profile: Default::default(),
    };
    let program = settings.program().ok_or_else(|| {
        anyhow!(
            "there is no Chrome to launch. Install Chrome or Chromium, or name one with --chrome"
        )
    })?;
    Ok(program.display().to_string())
}

fn check_shell() -> Result<String> {
    ensure!(
        !host::is_sandboxed_shell(),
        "this shell is in an agent's sandbox, from which the daemon cannot be reached or started. \
         Use repld's MCP tools"
    );
    Ok("a daemon started here outlives the command".into())
}
