//! Where the database is, from `--store`. No error here quotes the URL, which may hold a password.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use sayso_core::{address::is_loopback, text::read_text};
use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::system::tls;

#[derive(Clone)]
pub struct Target {
    /// Each host has a configuration of its own, so that one that is silent does not use up the others' time.
    hosts: Arc<[Config]>,
    root_file: Option<PathBuf>,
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

        // The driver knows neither `sslrootcert` nor the modes that verify.
        let mut mode = None;
        let mut root_file = None;
        let mut others = Vec::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", "disable")) => mode = Some(SslMode::Disable),
                Some(("sslmode", "require" | "verify-ca" | "verify-full")) => mode = Some(SslMode::Require),
                Some(("sslmode", "allow" | "prefer") | ("sslrootcert", "system")) => {}
                Some(("sslmode", _)) => bail!("--store has an unknown sslmode; use verify-full or disable"),
                Some(("sslrootcert", path)) => {
                    root_file = Some(percent_encoding::percent_decode_str(path).decode_utf8()?.as_ref().into())
                }
                _ => others.push(option),
            }
        }
        let config_for = |host: &str| {
            let config = format!("postgres://{user}{host}{database}?{}", others.join("&")).parse::<Config>();
            let mut config = config.map_err(|error| anyhow!(error).context("--store is not a valid URL"))?;
            let is_local = match config.get_hosts().first().context("--store names no host")? {
                Host::Tcp(name) => is_loopback(name) && root_file.is_none(),
                Host::Unix(_) => true,
            };
            config.ssl_mode(mode.unwrap_or(if is_local { SslMode::Disable } else { SslMode::Require }));
            if config.get_application_name().is_none() {
                config.application_name("sayso");
            }
            Ok(config)
        };
        let target = Self { hosts: hosts.split(',').map(config_for).collect::<Result<_>>()?, root_file, password_file };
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
        let mut roots = RootCertStore::empty();
        if let Some(path) = &self.root_file {
            let pem = read_text(path, 4 << 20).context("cannot read the sslrootcert of --store")?;
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
            ensure!(!roots.is_empty(), "the sslrootcert of --store holds no certificate in PEM");
        } else if config.get_ssl_mode() != SslMode::Disable {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let tls = ClientConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions()?;
        Ok((config, MakeRustlsConnect::new(tls.with_root_certificates(roots).with_no_client_auth())))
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
        assert_eq!(modes("postgresql://db.example.com?sslmode=disable")[0].1, SslMode::Disable);
        assert_eq!(modes("postgres://localhost/d?sslmode=verify-full&connect_timeout=5")[0].1, SslMode::Require);
    }

    #[test]
    fn a_bad_url_is_named_without_its_password() {
        for (url, cause) in [
            ("mysql://u:canary@h/d", "must be a URL"),
            ("postgres://u:can@canary@h/d", "%40"),
            ("postgres://h/d?user=u&password=a@canary", "%40"),
            ("postgres://u:canary", "port"),
            ("postgres://u:canary@/d", "no host"),
            ("postgres://u:canary@h/d?sslmode=maybe", "sslmode"),
            ("postgres://u:canary@h/d?colour=red", "colour"),
            ("postgres://u:canary@h/d?sslrootcert=absent", "sslrootcert"),
        ] {
            let said = format!("{:#}", Target::parse(url, None).err().unwrap());
            assert!(said.contains(cause) && !said.contains("canary"), "{said}");
        }
    }
}
