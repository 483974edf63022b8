//! An HTTP proxy to the allowed domains.
//!
//! Its listener is made inside the sandbox's network, which has no other way out, and handed to the
//! daemon, which dials from outside.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::task::JoinSet;

use crate::{Error, passing};

pub const PORT: u16 = 3128;
pub(crate) const REFUSAL: &str = "Denied by the repld sandbox";
const MAX_HEAD: usize = 64 << 10;
/// The daemon's descriptors are not for one session to use up.
const MAX_CONNECTIONS: usize = 128;
const TIME_TO_CONNECT: Duration = Duration::from_secs(30);

pub(crate) fn pattern(text: &str) -> Result<String, Error> {
    let pattern = text.trim().trim_end_matches('.').to_ascii_lowercase();
    let host = pattern
        .strip_prefix("**.")
        .or_else(|| pattern.strip_prefix("*."))
        .unwrap_or(&pattern);
    if is_host(host) {
        Ok(pattern)
    } else {
        Err(Error::Pattern(text.into()))
    }
}

pub(crate) fn is_host(host: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    host.split('.').all(is_label) || host.parse::<IpAddr>().is_ok()
}

pub(crate) fn allows(patterns: &[String], host: &str) -> bool {
    let is_below = |domain: &str| {
        host.parse::<IpAddr>().is_err()
            && host
                .strip_suffix(domain)
                .is_some_and(|rest| rest.ends_with('.'))
    };
    patterns
        .iter()
        .any(|pattern| match pattern.split_once('.') {
            Some(("*", domain)) => is_below(domain),
            Some(("**", domain)) => host == domain || is_below(domain),
            _ => host == pattern,
        })
}

/// Called inside the sandbox, before any confined code runs.
pub fn hand_over_listener(to: impl AsFd) -> io::Result<()> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, PORT))?;
    passing::send(to, listener)
}

/// Serves until it is dropped.
pub async fn serve(from: UnixStream, patterns: Vec<String>) -> io::Result<()> {
    let received = from.async_io(Interest::READABLE, || passing::receive(&from));
    let listener = std::net::TcpListener::from(received.await?);
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let patterns = Arc::new(patterns);
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((client, _)) => drop(connections.spawn(relay(client, patterns.clone()))),
                Err(error) => {
                    // Most likely there are no descriptors left, and trying at once would spin.
                    tracing::debug!(%error, "the proxy cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

#[derive(Debug, PartialEq)]
struct Target {
    host: String,
    port: u16,
    /// The head to send on. A tunnel has none.
    head: Option<Vec<u8>>,
    /// Of the head that came.
    length: usize,
}

/// `Ok(None)` while the head is incomplete.
fn parse(bytes: &[u8]) -> Result<Option<Target>, ()> {
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(length) = request.parse(bytes).map_err(drop)? else {
        return Ok(None);
    };
    let (method, address) = request.method.zip(request.path).ok_or(())?;
    let (authority, path) = match method {
        "CONNECT" => (address, None),
        _ => {
            let rest = address.strip_prefix("http://").ok_or(())?;
            let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            (authority, Some(path.strip_prefix('/').unwrap_or(path)))
        }
    };
    let (host, port) = match authority
        .rsplit_once(':')
        .filter(|(_, port)| !port.ends_with(']'))
    {
        Some((host, port)) => (host, port.parse().map_err(drop)?),
        None => (authority, 80),
    };
    let host = host
        .trim_matches(['[', ']'])
        .trim_end_matches('.')
        .to_ascii_lowercase();
    // The connection is closed after one request, as the next could be meant for another host.
    let head = path.map(|path| {
        let mut head =
            format!("{method} /{path} HTTP/1.1\r\nHost: {authority}\r\nConnection: close\r\n")
                .into_bytes();
        let is_ours = |name: &str| {
            [
                "host",
                "connection",
                "proxy-connection",
                "proxy-authorization",
            ]
            .iter()
            .any(|ours| name.eq_ignore_ascii_case(ours))
        };
        for header in request
            .headers
            .iter()
            .filter(|header| !is_ours(header.name))
        {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        [&head, &b"\r\n"[..]].concat()
    });
    if is_host(&host) {
        Ok(Some(Target {
            host,
            port,
            head,
            length,
        }))
    } else {
        Err(())
    }
}

async fn relay(mut client: TcpStream, patterns: Arc<Vec<String>>) -> io::Result<()> {
    let mut received = Vec::new();
    let target = loop {
        let has_more = received.len() < MAX_HEAD && client.read_buf(&mut received).await? > 0;
        match parse(&received) {
            Ok(Some(target)) => break target,
            Ok(None) if has_more => {}
            _ => return refuse(client, "400 Bad Request", "This is an HTTP proxy.").await,
        }
    };
    // Many clients show only the status line.
    let denied = format!("403 {REFUSAL}: {}", target.host);
    if !allows(&patterns, &target.host) {
        let reason = format!("{REFUSAL}: {} is not an allowed domain.", target.host);
        return refuse(client, &denied, &reason).await;
    }
    let mut server = match tokio::time::timeout(TIME_TO_CONNECT, connect(&target, &patterns))
        .await
        .map_err(io::Error::from)
        .flatten()
    {
        Ok(server) => server,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            return refuse(client, &denied, &format!("{REFUSAL}: {error}.")).await;
        }
        Err(error) => {
            return refuse(
                client,
                "502 Bad Gateway",
                &format!("Cannot reach {}: {error}.", target.host),
            )
            .await;
        }
    };
    match &target.head {
        Some(head) => server.write_all(head).await?,
        None => {
            client
                .write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
                .await?
        }
    }
    server.write_all(&received[target.length..]).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server)
        .await
        .map(drop)
}

async fn connect(Target { host, port, .. }: &Target, patterns: &[String]) -> io::Result<TcpStream> {
    if host.ends_with(".localhost") {
        return TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).await;
    }
    let found = tokio::net::lookup_host((host.as_str(), *port)).await?;
    let mut addresses: Vec<_> = found.collect();
    // Anyone may own a name under a wildcard, and point it at this machine or at its cloud's
    // metadata.
    if !patterns.contains(host) && host != "localhost" {
        let interfaces = if_addrs::get_if_addrs()?;
        let own: Vec<IpAddr> = interfaces.iter().map(if_addrs::Interface::ip).collect();
        addresses.retain(|address| !is_near(address.ip(), &own));
    }
    if addresses.is_empty() {
        return Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            format!("{host} leads back to this machine"),
        ));
    }
    TcpStream::connect(&addresses[..]).await
}

fn is_near(address: IpAddr, own: &[IpAddr]) -> bool {
    let address = address.to_canonical();
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    is_link_local || address.is_loopback() || address.is_unspecified() || own.contains(&address)
}

async fn refuse(mut client: TcpStream, status: &str, text: &str) -> io::Result<()> {
    client
        .write_all(
            format!(
                "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{text}\n",
                text.len() + 1
            )
            .as_bytes(),
        )
        .await
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn patterns_match_whole_labels() {
        let patterns = ["a.test", "*.b.test", "**.c.test"].map(String::from);
        for host in ["a.test", "x.b.test", "y.x.b.test", "c.test", "x.c.test"] {
            assert!(allows(&patterns, host), "{host}");
        }
        for host in [
            "x.a.test",
            "b.test",
            "xb.test",
            "xc.test",
            "c.test.other",
            "test",
        ] {
            assert!(!allows(&patterns, host), "{host}");
        }
        assert!(
            ["*", "a.*.test", "http://a.test", "a.test:80", ""]
                .iter()
                .all(|text| pattern(text).is_err())
        );
    }

    const PARTS: &[&str] = &[
        "a.test", "@", ":", "80", "/", "#", "\\", "[", "]", ".", "%2e", "?",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn a_target_is_always_a_bare_host(
            method in prop::sample::select(vec!["GET http://", "CONNECT "]),
            parts in prop::collection::vec(prop::sample::select(PARTS), 0..7),
        ) {
            let head = format!("{method}{} HTTP/1.1\r\nHost: other\r\n\r\n", parts.concat());
            if let Ok(Some(target)) = parse(head.as_bytes()) {
                prop_assert!(!target.host.contains(['@', '/', '#', '\\', '%', '?']));
                let sent = String::from_utf8(target.head.unwrap_or_default()).unwrap();
                prop_assert!(!sent.contains("other"));
            }
        }
    }
}
