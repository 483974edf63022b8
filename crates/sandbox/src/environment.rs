//! The variables that a confined program gets.

use std::collections::BTreeMap;

use crate::paths::Route;
use crate::{Network, Sandbox, proxy};

/// A name with one of these between its underscores is a secret's.
#[rustfmt::skip]
const SECRET_WORDS: &[&str] = &[
    "AUTH", "AUTHORIZATION", "BEARER", "COOKIE", "CRED", "CREDS", "DSN", "JWT", "KEYS", "MNEMONIC",
    "PASS", "PAT", "PSK", "PW", "PWD", "SALT", "SECRETS", "SK", "TOKENS", "WEBHOOK",
];
/// So is one with a word that ends in one of these, such as `PGPASSWORD`.
#[rustfmt::skip]
const SECRET_ENDINGS: &[&str] = &[
    "CREDENTIAL", "CREDENTIALS", "KEY", "PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "TOKEN",
];
/// These are keys of data, and unlock nothing.
const PLAIN_KEYS: [&str; 5] = [
    "SORT_KEY",
    "PARTITION_KEY",
    "FOREIGN_KEY",
    "JOIN_KEY",
    "ORDER_KEY",
];
/// The issuers of these tokens mark them, so that scanners can find them.
#[rustfmt::skip]
pub const TOKEN_PREFIXES: &[&str] = &[
    "AIza", "AKIA", "ASIA", "eyJ", "gho_", "ghp_", "ghs_", "ghu_", "github_pat_", "glpat-", "hf_",
    "npm_", "pypi-", "rk_live_", "sk-", "sk_live_", "sk_test_", "xoxb-", "xoxp-",
];
const SHORTEST_TOKEN: usize = 20;
/// In lower case, signs of a secret inside a longer value.
#[rustfmt::skip]
const SECRET_PARTS: &[&str] = &[
    "private key-----", "authorization:", "bearer ", "password=", "token=", "secret=", "api_key=",
    "apikey=", "accountkey=", ";pwd=", "\"password\"", "\"private_key\"",
];
/// These lead to sockets that cannot be reached, and some programs then wait for long.
const SOCKETS: [&str; 4] = [
    "SSH_AUTH_SOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
];
/// Each variable that is pointed into the temp folder, and where.
const IN_TEMP: [(&str, &str); 13] = [
    ("TMPDIR", ""),
    ("TMP", ""),
    ("TEMP", ""),
    ("XDG_RUNTIME_DIR", ""),
    ("IPYTHONDIR", ""),
    ("XDG_CACHE_HOME", "/cache"),
    ("MPLCONFIGDIR", "/matplotlib"),
    ("NUMBA_CACHE_DIR", "/numba"),
    ("TMPPREFIX", "/zsh"),
    ("NODE_REPL_HISTORY", "/node_history"),
    ("PYTHON_HISTORY", "/python_history"),
    ("PSQL_HISTORY", "/psql_history"),
    ("SQLITE_HISTORY", "/sqlite_history"),
];

pub fn looks_secret(name: &str, value: &str) -> bool {
    (names_a_secret(name, value) && !is_a_switch(value)) || holds_secret(value)
}

fn names_a_secret(name: &str, value: &str) -> bool {
    let is_a_count = name.ends_with("TOKENS") && value.parse::<u32>().is_ok();
    if name == "PWD" || name.starts_with("GIT_CONFIG_KEY_") || is_a_count {
        return false;
    }
    let name = name.to_ascii_uppercase();
    let plain = PLAIN_KEYS.iter().find_map(|key| name.strip_suffix(key));
    let name = plain
        .filter(|rest| rest.is_empty() || rest.ends_with('_'))
        .unwrap_or(&name);
    let mut words = name.split(|character: char| !character.is_ascii_alphabetic());
    words.any(|word| {
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
    })
}

fn is_a_switch(value: &str) -> bool {
    let mut switches = ["", "0", "1", "true", "false", "yes", "no"].into_iter();
    switches.any(|switch| value.eq_ignore_ascii_case(switch))
}

pub fn holds_secret(value: &str) -> bool {
    let is_token = value.len() >= SHORTEST_TOKEN
        && !value.contains(['/', ' '])
        && TOKEN_PREFIXES.iter().any(|start| value.starts_with(start));
    let lower = value.to_ascii_lowercase();
    is_token || SECRET_PARTS.iter().any(|part| lower.contains(part)) || has_login_in_url(value)
}

/// A password, or a user name so long that it is a token.
fn has_login_in_url(value: &str) -> bool {
    value.split("://").skip(1).any(|rest| {
        let login = rest.split_once('@').map_or("", |(login, _)| login);
        let user = login.split(':').next().unwrap_or_default();
        !user.contains(['/', ' ']) && (login.contains(':') || user.len() >= SHORTEST_TOKEN)
    })
}

impl Sandbox {
    /// The names of the client's variables that the program does not get.
    pub(crate) fn withheld(&self) -> impl Iterator<Item = &String> {
        let is_withheld = |(name, value): &(&String, &String)| {
            looks_secret(name, value)
                && !SOCKETS.contains(&name.as_str())
                && !self.policy.passed_variables.contains(name)
        };
        let variables = self.environment.iter();
        variables.filter(is_withheld).map(|(name, _)| name)
    }

    pub(crate) fn confined_environment(&self) -> BTreeMap<String, String> {
        let mut environment = self.environment.clone();
        for name in self.withheld().map(String::as_str).chain(SOCKETS) {
            environment.remove(name);
            // Git fails if one of the settings that this counts is missing.
            if name.starts_with("GIT_CONFIG_VALUE_") {
                environment.remove("GIT_CONFIG_COUNT");
            }
        }
        // Downloaded models stay in reach when the cache moves.
        let models = self.cache_folder().map(|cache| cache.join("huggingface"));
        if let Some(models) = models.filter(|models| models.join("hub").is_dir()) {
            let place = environment.entry("HF_HOME".into());
            place.or_insert_with(|| models.display().to_string());
        }
        let mut set = |name: &str, value: String| environment.insert(name.into(), value);
        // Its library can do without a token, but not with one that it may not read.
        if self.hides_token_of_models() {
            set("HF_TOKEN_PATH", format!("{}/token", self.temp.display()));
        }
        for (name, rest) in IN_TEMP {
            set(name, format!("{}{rest}", self.temp.display()));
        }
        set("PWD", self.folder.display().to_string());
        set("PYTHONDONTWRITEBYTECODE", "1".into());
        set("REPLD_SANDBOXED", "1".into());
        if let Network::Domains(patterns) = &self.policy.network {
            for (name, value) in proxy_variables(patterns) {
                set(&name.to_uppercase(), value.clone());
                set(name, value);
            }
        }
        environment
    }

    fn hides_token_of_models(&self) -> bool {
        self.path_in("HF_HOME").is_some_and(|models| {
            let token = Route::to(&models.join("token")).end;
            let mut roots = self.policy.readable.iter().chain(&self.policy.writable);
            !roots.any(|root| token.starts_with(root))
        })
    }
}

fn proxy_variables(patterns: &[String]) -> [(&'static str, String); 4] {
    let address = format!("http://127.0.0.1:{}", proxy::PORT);
    let mut private = vec!["localhost", "127.0.0.1", "::1"];
    private.retain(|host| !patterns.iter().any(|pattern| pattern.ends_with(host)));
    [
        ("http_proxy", address.clone()),
        ("https_proxy", address.clone()),
        ("all_proxy", address),
        ("no_proxy", private.join(",")),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name_or_its_value() {
        #[rustfmt::skip]
        let secrets = [
            ("SHOP_API_TOKEN", "a"), ("PGPASSWORD", "a"), ("MYSQL_PWD", "a"), ("apiKey", "a"),
            ("AWS_ACCESS_KEY_ID", "a"), ("npm_config__authToken", "a"), ("GITHUB_PAT", "a"),
            ("DB_PASS2", "1234"), ("DATABASE_URL", "postgres://me:a/b@db/x"),
            ("CACHE", "redis://:a@db"), ("REMOTE", "https://0123456789abcdef01234@a.test/x"),
            ("ODBC", "Server=a;Pwd=b"), ("MINE", "ghp_madeupmadeupmadeupmadeup"),
        ];
        for (name, value) in secrets {
            assert!(looks_secret(name, value), "{name}");
        }
        #[rustfmt::skip]
        let settings = [
            ("PWD", "/a"), ("OLDPWD", "/a"), ("PATH", "/bin"), ("GIT_AUTHOR_NAME", "A"),
            ("TOKENIZERS_PARALLELISM", "off"), ("MAX_TOKENS", "4096"), ("KEYTIMEOUT", "20"),
            ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"), ("DATABASE_URL", "postgres://me@db:5432/x"),
            ("REMOTE", "ssh://git@a.test/x"), ("REGISTRY", "https://a.test/@scope"),
            ("GIT_CONFIG_KEY_0", "safe.directory"),
        ];
        for (name, value) in settings {
            assert!(!looks_secret(name, value), "{name}");
        }
    }
}
