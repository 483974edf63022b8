//! Which paths a confined program can read and write.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::{Error, Sandbox};

/// In a writable root, these would run or configure something later, outside the sandbox.
#[rustfmt::skip]
const PROTECTED: &[&str] = &[
    ".git", ".mcp.json", ".claude", ".codex", ".cursor", ".vscode", ".gemini", ".agents", "gists",
    ".repld", ".venv", ".Rprofile", ".Renviron", ".envrc",
    ".opencode", "opencode.json", "opencode.jsonc",
];

/// Under the home folder.
#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config/gcloud", ".config/gh",
    ".config/op", ".config/rclone", ".netrc", ".git-credentials", ".config/git/credentials",
    ".pgpass", ".my.cnf", ".npmrc", ".pypirc", ".vault-token", ".cargo/credentials.toml",
    ".cargo/credentials", ".terraform.d", ".cache/huggingface/token", ".password-store",
    ".local/share/keyrings", ".local/share/kwalletd", ".pki", ".Xauthority", ".bash_history",
    ".zsh_history", ".claude", ".claude.json", ".codex", ".gemini", ".mozilla", ".config/mozilla",
    ".thunderbird", ".config/google-chrome", ".config/google-chrome-beta", ".config/chromium",
    ".config/BraveSoftware", ".config/microsoft-edge", ".config/vivaldi", "snap/firefox",
    "snap/chromium", ".var/app",
];

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Write,
    Read,
    Hide,
}

/// The deepest entry that covers a path decides.
pub struct Mounts(BTreeMap<PathBuf, Access>);

impl Mounts {
    pub fn plan(sandbox: &Sandbox) -> Result<Self, Error> {
        let Sandbox { policy, homes, .. } = sandbox;
        let mut mounts = Self(BTreeMap::from([("/".into(), Access::Read)]));
        let roots: Vec<&PathBuf> = policy
            .writable_roots(homes.first().map(PathBuf::as_path))
            .collect();
        mounts
            .0
            .extend(roots.iter().map(|root| (root.to_path_buf(), Access::Write)));
        let is_added = |path: &Path| {
            policy
                .writable
                .iter()
                .any(|root| path.canonicalize().is_ok_and(|path| path == *root))
        };

        let credentials = homes
            .iter()
            .flat_map(|home| CREDENTIALS.iter().map(|name| home.join(name)));
        let secrets: Vec<PathBuf> = credentials
            .chain(policy.hidden.clone())
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        mounts.0.extend(
            secrets
                .iter()
                .filter(|path| !is_added(path))
                .map(|path| (path.clone(), Access::Hide)),
        );
        mounts.0.extend(
            policy
                .readable
                .iter()
                .filter(|path| !is_added(path))
                .map(|path| (path.clone(), Access::Read)),
        );

        let protected = roots
            .iter()
            .flat_map(|root| PROTECTED.iter().map(|name| root.join(name)))
            .chain(sandbox.protected.clone());
        for path in protected.filter(|path| !is_added(path)) {
            if path.is_symlink() && mounts.access(&path) == Access::Write {
                return Err(Error::Link(path));
            }
            if let Ok(path) = path.canonicalize()
                && mounts.access(&path) == Access::Write
            {
                mounts.0.insert(path, Access::Read);
            }
        }
        mounts.0.extend(
            sandbox
                .private
                .iter()
                .filter_map(|path| path.canonicalize().ok())
                .map(|path| (path, Access::Hide)),
        );

        // A mount point cannot be renamed. Its parents could be, which would free its name for
        // something else.
        let guarded: Vec<PathBuf> = mounts
            .0
            .iter()
            .filter(|(_, access)| **access != Access::Write)
            .map(|(path, _)| path.clone())
            .collect();
        for parent in guarded.iter().flat_map(|path| path.ancestors().skip(1)) {
            if mounts.access(parent) == Access::Write {
                mounts.0.insert(parent.into(), Access::Write);
            }
        }
        Ok(mounts)
    }

    fn access(&self, path: &Path) -> Access {
        path.ancestors()
            .find_map(|folder| self.0.get(folder))
            .copied()
            .unwrap_or(Access::Hide)
    }

    pub fn can_read(&self, path: &Path) -> bool {
        self.access(path) != Access::Hide
    }

    pub fn can_write(&self, path: &Path) -> bool {
        self.access(path) == Access::Write
    }

    /// For bubblewrap. `temp` is hidden too, but by an empty folder that can be written.
    pub fn arguments(&self, temp: &Path) -> Vec<OsString> {
        let (mut arguments, mut last): (Vec<OsString>, Vec<OsString>) = Default::default();
        // Parents sort before their children, and so are mounted first.
        for (path, access) in &self.0 {
            let is_covered = *access == Access::Hide
                && path.parent().is_some_and(|parent| !self.can_read(parent));
            let is_temp = temp.canonicalize().is_ok_and(|temp| temp == *path);
            let (words, paths): (&[&str], _) = match access {
                Access::Write => (&["--bind"], 2),
                Access::Read => (&["--ro-bind"], 2),
                Access::Hide if is_temp => (&["--perms", "700", "--tmpfs"], 1),
                Access::Hide if is_covered => continue,
                Access::Hide if path.is_dir() => {
                    last.extend(["--remount-ro".into(), path.into()]);
                    let has_opening = self
                        .0
                        .iter()
                        .any(|(other, access)| *access != Access::Hide && other.starts_with(path));
                    (
                        if has_opening {
                            &["--perms", "711", "--tmpfs"]
                        } else {
                            &["--perms", "000", "--tmpfs"]
                        },
                        1,
                    )
                }
                // Devices cannot be opened through this kind of mount.
                Access::Hide => (&["--ro-bind", "/dev/null"], 1),
            };
            arguments.extend(
                words
                    .iter()
                    .map(Into::into)
                    .chain(std::iter::repeat_n(path.into(), paths)),
            );
            if path.parent().is_none() {
                arguments.extend(
                    [
                        "--dev",
                        "/dev",
                        "--proc",
                        "/proc",
                        "--ro-bind",
                        "/sys",
                        "/sys",
                    ]
                    .map(Into::into),
                );
            }
        }
        arguments.into_iter().chain(last).collect()
    }
}
