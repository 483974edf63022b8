//! Turns a policy into the start of a command line.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::{OwnedFd, RawFd};
use std::path::{Path, PathBuf};

use crate::mounts::Mounts;
use crate::{Error, Network, Policy, proxy};

/// A policy, and the places on this machine that it must know of.
#[derive(Clone, Debug)]
pub struct Sandbox {
    pub policy: Policy,
    /// Whose credentials are hidden.
    pub homes: Vec<PathBuf>,
    /// Further paths that must not be written, such as init files.
    pub protected: Vec<PathBuf>,
    /// repld's own folders, which hold other sessions' output. The first becomes the private temp
    /// folder.
    pub private: Vec<PathBuf>,
}

pub struct Confinement {
    /// The program and its arguments follow these.
    pub command: Vec<OsString>,
    /// To be passed at the descriptor that was named.
    pub filter: OwnedFd,
}

impl Sandbox {
    /// For what is done outside on the program's behalf.
    pub fn readable(&self) -> Result<impl Fn(&Path) -> bool + Send + Sync + use<>, Error> {
        Mounts::plan(self).map(|mounts| move |path: &Path| mounts.can_read(path))
    }

    pub fn can_write(&self, path: &Path) -> bool {
        Mounts::plan(self).map_or(true, |mounts| mounts.can_write(path))
    }

    /// The program becomes process 1 of its namespace, and must reap orphans.
    pub fn confine(
        &self,
        environment: &mut BTreeMap<String, String>,
        filter_at: RawFd,
    ) -> Result<Confinement, Error> {
        let filter = seccomp_filter()?;
        let mounts = Mounts::plan(self)?;
        let temp = self
            .private
            .first()
            .ok_or_else(|| Error::Setup("there is no temp folder".into()))?;
        // One that confined code could have put on the path would run unconfined.
        let path = format!(
            "/usr/bin:/usr/local/bin:{}",
            environment.get("PATH").map_or("", String::as_str)
        );
        let is_trusted = |found: &PathBuf| {
            found.starts_with("/usr")
                || found
                    .canonicalize()
                    .is_ok_and(|found| !mounts.can_write(&found))
        };
        let bubblewrap = which::which_in_global("bwrap", Some(path))
            .ok()
            .and_then(|mut all| all.find(is_trusted))
            .ok_or(Error::NoBubblewrap)?;

        // Not --die-with-parent, which acts when the *thread* that started it ends, and leaves no
        // time to finish a file. The program must end the sandbox when its owner goes.
        let fixed = "--unshare-user --unshare-pid --unshare-ipc --unshare-uts \
                     --unshare-cgroup-try --cap-drop ALL --new-session --as-pid-1 --seccomp";
        let mut command: Vec<OsString> = [bubblewrap.into()]
            .into_iter()
            .chain(fixed.split(' ').map(Into::into))
            .collect();
        command.push(filter_at.to_string().into());
        if self.policy.network != Network::Open {
            command.push("--unshare-net".into());
        }
        command.extend(mounts.arguments(temp));
        command.push("--".into());
        self.adjust(environment, temp);
        Ok(Confinement { command, filter })
    }

    fn adjust(&self, environment: &mut BTreeMap<String, String>, temp: &Path) {
        // These would lead to sockets that cannot be reached, and some programs then wait for long.
        for name in [
            "SSH_AUTH_SOCK",
            "DBUS_SESSION_BUS_ADDRESS",
            "DISPLAY",
            "WAYLAND_DISPLAY",
        ] {
            environment.remove(name);
        }
        // Downloaded models stay in reach when the cache moves.
        let cache = environment
            .get("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(self.homes.first()?.join(".cache")));
        if let Some(models) = cache
            .map(|cache| cache.join("huggingface"))
            .filter(|models| models.is_dir())
        {
            environment
                .entry("HF_HOME".into())
                .or_insert_with(|| models.display().to_string());
        }
        let mut set = |name: &str, value: String| environment.insert(name.into(), value);
        for name in ["TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"] {
            set(name, temp.display().to_string());
        }
        for (name, folder) in [
            ("XDG_CACHE_HOME", "cache"),
            ("MPLCONFIGDIR", "matplotlib"),
            ("IPYTHONDIR", ""),
            ("NUMBA_CACHE_DIR", "numba"),
            ("TMPPREFIX", "zsh"),
        ] {
            set(name, temp.join(folder).display().to_string());
        }
        set("PYTHONDONTWRITEBYTECODE", "1".into());
        set("REPLD_SANDBOXED", "1".into());
        if let Network::Domains(patterns) = &self.policy.network {
            let private: Vec<_> = ["localhost", "127.0.0.1", "::1"]
                .into_iter()
                .filter(|host| !patterns.iter().any(|pattern| pattern.ends_with(host)))
                .collect();
            for (name, value) in ["http_proxy", "https_proxy", "all_proxy"]
                .map(|name| (name, format!("http://127.0.0.1:{}", proxy::PORT)))
                .into_iter()
                .chain([("no_proxy", private.join(","))])
            {
                set(&name.to_uppercase(), value.clone());
                set(name, value);
            }
        }
    }
}

/// Whether this machine lets that bubblewrap make a sandbox at all. This blocks.
pub fn can_make_namespaces(bubblewrap: &Path) -> bool {
    let trial = "--unshare-user --unshare-pid --unshare-net --ro-bind / / --proc /proc true";
    let output = std::process::Command::new(bubblewrap)
        .args(trial.split(' '))
        .env_clear()
        .output();
    output.is_ok_and(|output| output.status.success())
}

#[cfg(target_os = "linux")]
fn seccomp_filter() -> Result<OwnedFd, Error> {
    crate::seccomp::in_a_pipe().map_err(|error| Error::Setup(error.to_string()))
}

#[cfg(not(target_os = "linux"))]
fn seccomp_filter() -> Result<OwnedFd, Error> {
    Err(Error::NotLinux)
}
