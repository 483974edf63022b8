//! Finds the person's Chrome, or launches one.

use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use command_fds::{CommandFdExt, FdMapping};
use futures_util::future::ready;
use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead, FramedWrite};

use super::link::Transport;
use crate::answer::{Error, Result};
use crate::util::text;

const USUAL_PORT: u16 = 9222;
/// Chrome asks the person before it completes the handshake.
const TIME_TO_ALLOW: Duration = Duration::from_secs(60);
/// A Chrome that is starting on a busy machine is slow to say, and refuses a path that is guessed.
const TIME_TO_DESCRIBE: Duration = Duration::from_secs(10);
const TIME_TO_EXIT: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(20);
const PROGRAMS: &[&str] = &[
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "brave-browser",
    "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];
/// Below the user's config folder.
#[cfg(target_os = "linux")]
const PROFILES: &[&str] = &[
    "google-chrome",
    "google-chrome-beta",
    "chromium",
    "BraveSoftware/Brave-Browser",
    "microsoft-edge",
    "../snap/chromium/common/chromium",
];
#[cfg(target_os = "macos")]
const PROFILES: &[&str] = &[
    "Google/Chrome",
    "Google/Chrome Beta",
    "Chromium",
    "BraveSoftware/Brave-Browser",
    "Microsoft Edge",
];
const STEPS: &str = "To use the person's logins, have them turn on \
    chrome://inspect/#remote-debugging (Chrome 144 or newer), or start Chrome with \
    --remote-debugging-port=9222 and its own --user-data-dir.";

#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Browser")]
#[group(skip)]
pub struct Flags {
    /// Chrome's debugging port; 0 uses only a Chrome that repld launches
    #[arg(
        long,
        env = "REPLD_CHROME_PORT",
        value_name = "PORT",
        global = true,
        hide_short_help = true
    )]
    pub chrome_port: Option<u16>,
    /// The browser to launch [default: Chrome or Chromium on PATH]
    #[arg(
        long,
        env = "REPLD_CHROME",
        value_name = "PATH",
        global = true,
        hide_short_help = true
    )]
    pub chrome: Option<PathBuf>,
}

/// Those of the client that is asking.
pub struct Settings {
    pub flags: Flags,
    pub environment: BTreeMap<String, String>,
    /// For a Chrome that we launch.
    pub profile: PathBuf,
}

impl Settings {
    pub fn program(&self) -> Option<PathBuf> {
        let find = |name: &Path| which::which_in(name, self.environment.get("PATH"), "/").ok();
        self.flags.chrome.as_deref().map_or_else(
            || PROGRAMS.iter().find_map(|name| find(Path::new(name))),
            find,
        )
    }

    /// The port and WebSocket path that each of the person's profiles names.
    fn advertised(&self) -> Vec<(u16, String)> {
        let variable = |name| self.environment.get(name).map(PathBuf::from);
        let config = if cfg!(target_os = "macos") {
            variable("HOME").map(|home| home.join("Library/Application Support"))
        } else {
            variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")?.join(".config")))
        };
        let config = config.unwrap_or_default();
        let files = PROFILES.iter().filter_map(|profile| {
            std::fs::read_to_string(config.join(profile).join("DevToolsActivePort")).ok()
        });
        files
            .filter_map(|text| {
                text.split_once('\n')
                    .and_then(|(port, path)| Some((port.trim().parse().ok()?, path.trim().into())))
            })
            .collect()
    }
}

pub fn has_desktop(environment: &BTreeMap<String, String>) -> bool {
    let is_set = |name: &str| environment.get(name).is_some_and(|value| !value.is_empty());
    if cfg!(target_os = "macos") {
        !is_set("SSH_CONNECTION")
    } else {
        is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
    }
}

pub async fn reach(settings: &Settings, may_launch: bool) -> Result<Transport> {
    let advertised = settings.advertised();
    let candidates = match settings.flags.chrome_port {
        Some(0) => Vec::new(),
        Some(port) => vec![port],
        None => advertised
            .iter()
            .map(|(port, _)| *port)
            .chain([USUAL_PORT])
            .collect(),
    };
    for port in candidates {
        let described = match tokio::time::timeout(TIME_TO_DESCRIBE, describe(port)).await {
            Ok(Err(error)) if error.kind() == io::ErrorKind::ConnectionRefused => continue,
            described => described.ok().and_then(io::Result::ok).flatten(),
        };
        let named = advertised
            .iter()
            .find(|(other, _)| *other == port)
            .map(|(_, path)| path.clone());
        return dial(
            port,
            &described.or(named).unwrap_or("/devtools/browser".into()),
        )
        .await;
    }
    let reason = match settings.flags.chrome_port {
        Some(port @ 1..) => format!("No Chrome listens on port {port} (--chrome-port). {STEPS}"),
        _ if may_launch => {
            // If it stays, the launch fails and says why.
            let _ = tokio::time::timeout(TIME_TO_EXIT, last_user_gone(&settings.profile)).await;
            return launch(settings);
        }
        Some(0) => "No Chrome has been launched. browser_open launches one; --chrome-port 0 rules \
                    out the person's own."
            .into(),
        None => {
            format!("No Chrome can be reached. {STEPS} Or browser_open launches a separate one.")
        }
    };
    Err(Error::NoChrome(reason))
}

/// The WebSocket's path. A Chrome that asks permission does not say.
async fn describe(port: u16) -> io::Result<Option<String>> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    stream
        .write_all(
            format!("GET /json/version HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n\r\n").as_bytes(),
        )
        .await?;
    let mut received = Vec::new();
    while stream.read_buf(&mut received).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut response = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(head) =
            response.parse(&received).map_err(io::Error::other)?
        else {
            continue;
        };
        if response.code != Some(200) {
            break;
        }
        if let Ok(version) = serde_json::from_slice(&received[head..]) {
            return Ok(text(&version, "/webSocketDebuggerUrl")
                .splitn(4, '/')
                .nth(3)
                .map(|path| format!("/{path}")));
        }
    }
    Ok(None)
}

async fn dial(port: u16, path: &str) -> Result<Transport> {
    let refused = |why: String| {
        Error::NoChrome(format!(
            "Port {port} did not let us in ({why}). If Chrome is asking for permission, the person \
             must click Allow; then try again."
        ))
    };
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
        .await
        .and_then(|stream| stream.set_nodelay(true).map(|()| stream));
    let config = WebSocketConfig::default()
        .max_message_size(None)
        .max_frame_size(None)
        .read_buffer_size(16 << 10);
    let handshake = tokio_tungstenite::client_async_with_config(
        format!("ws://127.0.0.1:{port}{path}"),
        stream.map_err(|error| refused(error.to_string()))?,
        Some(config),
    );
    let (socket, _) = tokio::time::timeout(TIME_TO_ALLOW, handshake)
        .await
        .map_err(|_| refused("no answer".into()))?
        .map_err(|error| refused(error.to_string()))?;
    let (outgoing, incoming) = socket.split();
    Ok(Transport {
        incoming: incoming
            .take_while(|message| ready(message.is_ok()))
            .filter_map(|message| ready(message.ok().map(|message| message.into_data().into())))
            .boxed(),
        outgoing: Box::pin(
            outgoing
                .sink_map_err(drop)
                .with(|text| ready(Ok(Message::text(text)))),
        ),
        port,
    })
}

/// The Chrome of a daemon that was killed takes a moment to exit. Until then, a new one would hand
/// its work to that and exit too.
async fn last_user_gone(profile: &Path) {
    let user = || {
        // The link's text is a host's name and a pid.
        let lock = profile.join("SingletonLock").read_link().ok()?;
        repld_session::processes::find(lock.to_str()?.rsplit_once('-')?.1.parse().ok()?)
    };
    while user().is_some_and(|process| !process.is_zombie) {
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// It exits when our end of its pipes closes.
fn launch(settings: &Settings) -> Result<Transport> {
    let Some(program) = settings.program() else {
        return Err(Error::NoChrome(format!(
            "No Chrome can be reached, and none is installed. Install Chrome or Chromium, or name \
             one with --chrome. {STEPS}"
        )));
    };
    start_on_pipes(command(&program, settings))
        .map_err(|error| Error::NoChrome(format!("Cannot launch {}: {error}", program.display())))
}

fn command(program: &Path, settings: &Settings) -> Command {
    let mut command = Command::new(program);
    command.arg(format!("--user-data-dir={}", settings.profile.display()));
    command.args([
        "--remote-debugging-pipe",
        "--no-first-run",
        "--no-default-browser-check",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    if !has_desktop(&settings.environment) {
        command.args(["--headless", "--window-size=1280,900"]);
    }
    // As root it does not start otherwise.
    if rustix::process::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    command
        .arg("about:blank")
        .env_clear()
        .envs(&settings.environment)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

fn start_on_pipes(mut command: Command) -> io::Result<Transport> {
    let (its_input, commands) = io::pipe()?;
    let (messages, its_output) = io::pipe()?;
    let mappings = vec![
        FdMapping {
            parent_fd: its_input.into(),
            child_fd: 3,
        },
        FdMapping {
            parent_fd: its_output.into(),
            child_fd: 4,
        },
    ];
    let inner = command.as_std_mut();
    inner.fd_mappings(mappings).map_err(io::Error::other)?;
    repld_session::restore_descriptor_limit(inner);
    let mut child = command.spawn()?;
    tokio::spawn(async move { child.wait().await });
    let codec = || AnyDelimiterCodec::new(vec![0], vec![0]);
    let incoming = FramedRead::new(pipe::Receiver::from_owned_fd(messages.into())?, codec());
    let outgoing = FramedWrite::new(pipe::Sender::from_owned_fd(commands.into())?, codec());
    Ok(Transport {
        incoming: incoming
            .filter_map(|message| ready(message.ok().map(Vec::from)))
            .boxed(),
        outgoing: Box::pin(SinkExt::<String>::sink_map_err(outgoing, drop)),
        port: 0,
    })
}
