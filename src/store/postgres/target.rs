//! Where the database is, from `--store`. No error here quotes the URL, which may hold a password.

use std::{net::IpAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use sayso_core::{address::is_loopback, text::read_text};
use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::TlsSettings;

#[derive(Clone)]
pub struct Target {
    /// Each host has a configuration of its own, so that one that is silent does not use up the others' time.
    hosts: Arc<[Config]>,
    tls: TlsSettings,
    password_file: Option<PathBuf>,
}

impl Target {
    pub fn parse(url: &str, password_file: Option<PathBuf>) -> Result<Self> {
        let rest = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.trim().strip_prefix(scheme));
        let rest = rest.context("--store must be a URL such as postgres://USER@HOST:5432/DATABASE")?;
        let has_stray_at =
            rest.matches('@').count() > 1 || rest.split_once('@').is_some_and(|(user, _)| user.contains(['?', '/']));
        ensure!(
            !has_stray_at,
            "--store has a second `@`, or one after a `/` or `?`; in a password write them as %40, %2F and %3F"
        );
        let (user, rest) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = rest.split_at(rest.find('/').unwrap_or(rest.len()));

        let parse =
            |url: String| url.parse::<Config>().map_err(|error| anyhow!(error).context("--store is not a valid URL"));
        let Options { mode, tls, names_certificates, hosts: named, ports, others } = Options::parse(query)?;
        let in_front = parse(format!("postgres://{hosts}"))?;
        let hosts = named.as_deref().unwrap_or(hosts).split(',').collect::<Vec<_>>();
        ensure!(ports.len() <= 1 || ports.len() == hosts.len(), "--store needs one `port`, or one for each host");
        let config_for = |(index, host): (usize, &&str)| {
            let mut config = parse(format!("postgres://{user}{database}?{}", others.join("&")))?;
            let place =
                parse(if named.is_some() { format!("postgres://?host={host}") } else { format!("postgres://{host}") })?;
            let is_local = match place
                .get_hosts()
                .first()
                .context("--store names no host, which it needs even beside a `hostaddr`")?
            {
                Host::Tcp(name) => {
                    config.host(name);
                    is_loopback(name) && !names_certificates
                }
                Host::Unix(folder) => {
                    config.host_path(folder);
                    true
                }
            };
            // A `hostaddr` is where the connection goes, whatever the host is.
            let is_local = is_local && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
            let ports = if ports.is_empty() { in_front.get_ports() } else { &ports };
            config.port(*ports.get(index).or(ports.first()).unwrap_or(&5432));
            config.ssl_mode(mode.unwrap_or(if is_local { SslMode::Disable } else { SslMode::Require }));
            if config.get_application_name().is_none() {
                config.application_name("sayso");
            }
            Ok(config)
        };
        let target =
            Self { hosts: hosts.iter().enumerate().map(config_for).collect::<Result<_>>()?, tls, password_file };
        target.settings(0, true)?;
        Ok(target)
    }

    pub(super) fn count(&self) -> usize {
        self.hosts.len()
    }

    pub(super) fn name(&self, index: usize) -> String {
        let config = &self.hosts[index];
        match config.get_hosts().first() {
            Some(Host::Tcp(name)) => format!("{name}:{}", config.get_ports().first().unwrap_or(&5432)),
            _ => "the local socket".into(),
        }
    }

    /// The files are read for each connection, so that a password or a CA can rotate.
    pub(super) fn settings(&self, index: usize, writes: bool) -> Result<(Config, MakeRustlsConnect)> {
        let mut config = self.hosts[index].clone();
        if writes {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        if let Some(path) = &self.password_file {
            let password = read_text(path, 64 * 1024).context("cannot read --store-password-file")?;
            config.password(password.trim_end_matches(['\r', '\n']));
        }
        let tls = self.tls.config(config.get_ssl_mode() != SslMode::Disable)?;
        Ok((config, MakeRustlsConnect::new(tls)))
    }
}

/// The URL's query. The driver knows few of libpq's options for TLS, and would add a `host` or `port` to those in front,
/// where libpq replaces them.
#[derive(Default)]
struct Options<'a> {
    mode: Option<SslMode>,
    tls: TlsSettings,
    names_certificates: bool,
    /// Each is still percent-encoded.
    hosts: Option<String>,
    ports: Vec<u16>,
    others: Vec<&'a str>,
}

impl<'a> Options<'a> {
    fn parse(query: &'a str) -> Result<Self> {
        let mut options = Self::default();
        let mut follows_password = false;
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, encoded) = option.split_once('=').unwrap_or_default();
            let value = percent_decode_str(encoded).decode_utf8_lossy();
            let is_a_file = ["sslrootcert", "sslcert", "sslkey"].contains(&name);
            options.names_certificates |= is_a_file && !value.is_empty();
            match (name, &*value) {
                (_, "") if is_a_file => {}
                ("sslmode", "disable") => options.mode = Some(SslMode::Disable),
                ("sslmode", "require" | "verify-ca" | "verify-full") => {
                    options.mode = Some(SslMode::Require);
                    options.tls.takes_any_name = value == "verify-ca";
                }
                ("sslmode", "allow" | "prefer") | ("sslrootcert", "system") | ("gssencmode", "disable" | "prefer") => {}
                ("sslmode", _) => bail!("--store has an unknown sslmode; use verify-full, verify-ca or disable"),
                ("sslrootcert", path) => options.tls.root_file = Some(path.into()),
                ("sslcert", path) => options.tls.certificate_file = Some(path.into()),
                ("sslkey", path) => options.tls.key_file = Some(path.into()),
                ("target_session_attrs", "any" | "read-write" | "primary" | "prefer-standby") => {}
                ("target_session_attrs", _) => {
                    bail!("Sayso writes, so the target_session_attrs of --store cannot ask for a standby")
                }
                ("host", _) => options.hosts = Some(encoded.replace("%2C", ",").replace("%2c", ",")),
                ("port", ports) => {
                    let ports = ports.split(',').map(str::parse).collect::<Result<_, _>>();
                    options.ports = ports.ok().context("the `port` of --store is not a number, or a list of them")?;
                }
                // The driver would quote it, and it may be the rest of the password.
                _ if follows_password && format!("postgres://?{option}").parse::<Config>().is_err() => {
                    bail!("--store has a bad option after its `password`; in a password write `&` as %26")
                }
                _ => options.others.push(option),
            }
            follows_password |= percent_decode_str(name).eq("password".bytes());
        }
        Ok(options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn modes(url: &str) -> Vec<(String, SslMode)> {
        let target = Target::parse(url, None).unwrap();
        (0..target.count()).map(|index| (target.name(index), target.hosts[index].get_ssl_mode())).collect()
    }

    #[test]
    fn only_loopback_or_the_url_turns_tls_off() {
        let expected = [("db.example.com:5432".into(), SslMode::Require), ("::1:6432".into(), SslMode::Disable)];
        assert_eq!(modes("postgres://u:p%40@db.example.com,[::1]:6432/d?sslmode=prefer"), expected);
        assert_eq!(modes("postgres://localhost/d?sslrootcert=system")[0].1, SslMode::Require);
        assert_eq!(modes("postgres://localhost/d?sslrootcert=&sslcert=&sslkey=")[0].1, SslMode::Disable);
        assert_eq!(modes("postgres://localhost/d?hostaddr=192.0.2.1")[0].1, SslMode::Require);
        assert_eq!(modes("postgres://localhost/d?password=p&hostaddr=127.0.0.1")[0].1, SslMode::Disable);
        assert_eq!(modes("postgresql://db.example.com?sslmode=disable")[0].1, SslMode::Disable);
        assert_eq!(modes("postgres://localhost/d?sslmode=verify-full&connect_timeout=5")[0].1, SslMode::Require);
    }

    #[test]
    fn a_host_or_a_port_in_the_query_replaces_the_one_in_front() {
        for (url, expected) in [
            ("postgres://a/d?port=1", "a:1"),
            ("postgres://a:1,b/d", "a:1 b:5432"),
            ("postgres://a:1,b/d?port=2", "a:2 b:2"),
            ("postgres://a:1/d?host=b", "b:1"),
            ("postgres:///d?host=a,b&port=1%2C2&target_session_attrs=primary", "a:1 b:2"),
            ("postgres://u@/d?host=/run/postgresql", "the local socket"),
        ] {
            assert_eq!(Vec::from_iter(modes(url).into_iter().map(|(name, _)| name)).join(" "), expected, "{url}");
        }
    }

    #[test]
    fn a_bad_url_is_named_without_its_password() {
        for (url, cause) in [
            ("mysql://u:canary@h/d", "must be a URL"),
            ("postgres://u:can@canary@h/d", "%40"),
            ("postgres://h/d?user=u&password=a@canary", "%40"),
            ("postgres://h/d?password=a&canary=b", "%26"),
            ("postgres://h/d?pass%77ord=a&canary", "%26"),
            ("postgres://u:canary", "port"),
            ("postgres://u:canary@/d", "no host"),
            ("postgres://u:canary@h/d?sslmode=maybe", "sslmode"),
            ("postgres://u:canary@/d?hostaddr=127.0.0.1", "hostaddr"),
            ("postgres://u:canary@h/d?sslcert=own.pem", "sslkey"),
            ("postgres://u:canary@h/d?sslpassword=canary", "sslpassword"),
            ("postgres://u:canary@h/d?target_session_attrs=standby", "standby"),
            ("postgres://u:canary@h/d?port=1,2", "one for each host"),
            ("postgres://u:canary@h/d?colour=red", "colour"),
            ("postgres://u:canary@h/d?sslrootcert=absent", "sslrootcert"),
        ] {
            let said = format!("{:#}", Target::parse(url, None).err().unwrap());
            assert!(said.contains(cause) && !said.contains("canary"), "{said}");
        }
    }
}
