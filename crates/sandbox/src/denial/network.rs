//! Denials of the network.

use super::{Denial, shows};
use crate::{Network, proxy};

#[rustfmt::skip]
const FAILURES: &[&str] = &[
    "Network is unreachable", "ENETUNREACH", "Temporary failure in name resolution", "EAI_AGAIN",
    "Name or service not known", "Could not resolve host", "Couldn't resolve host",
    "Connection refused", "ECONNREFUSED", "Couldn't connect to server",
    "Could not connect to server", "tunnel failed, response 403",
];
/// In the messages of common clients, the host's name follows one of these.
#[rustfmt::skip]
const BEFORE_HOST: &[&str] = &[
    "host='", "resolve host: ", "connect to host ", "connect to ", "EAI_AGAIN ", "ECONNREFUSED ",
    "https://", "http://",
];
const SIGNS_OF_HTTP: &[&str] = &["http", "HTTP", "curl", "urlopen", "fetch"];

pub fn explain(network: &Network, output: &str) -> Option<Denial> {
    let allowed = match network {
        Network::Open => return None,
        Network::Off => &[][..],
        Network::Domains(patterns) => patterns,
    };
    if let Some(host) = host_after(output, &format!("{}: ", proxy::REFUSAL)) {
        let cause = if proxy::allows(allowed, host) {
            ", as that name leads back to this machine"
        } else {
            ""
        };
        return Some(Denial::new(
            format!("the sandbox denied a connection to {host}{cause}"),
            format!("--add-allowed-domain {host}"),
        ));
    }
    if !shows(output, FAILURES) {
        return None;
    }
    let what = "the sandbox denied this, if it went to the network or to the host's loopback";
    let host = BEFORE_HOST.iter().find_map(|sign| host_after(output, sign));
    let flag = match (host, shows(output, SIGNS_OF_HTTP)) {
        (Some(host), _) if proxy::allows(allowed, host) => {
            let what = format!("the sandbox denied this: {host} is reached only by $HTTPS_PROXY");
            return Some(Denial::new(
                what,
                "--network, for a client that cannot use that",
            ));
        }
        (Some(host), true) => format!("--add-allowed-domain {host}"),
        (None, true) => "--add-allowed-domain and the host's name".into(),
        (host, false) => format!(
            "--add-allowed-domain {} for HTTP. Other protocols need all of the network",
            host.unwrap_or("HOST")
        ),
    };
    Some(Denial::new(what, flag))
}

/// The last one, as the error comes after whatever else was printed.
fn host_after<'a>(output: &'a str, sign: &str) -> Option<&'a str> {
    output.rmatch_indices(sign).find_map(|(place, _)| {
        let rest = &output[place + sign.len()..];
        let is_in_host = |it: char| it.is_ascii_alphanumeric() || ".-_".contains(it);
        let end = rest.find(|it| !is_in_host(it)).unwrap_or(rest.len());
        let host = rest[..end].trim_end_matches('.');
        let is_plausible = host.contains('.') || host == "localhost";
        (is_plausible && proxy::is_host(host)).then_some(host)
    })
}
