//! The flags that find the sidecar and the credential.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use sayso_core::{address::is_loopback, text::read_text};
use tonic::transport::{Certificate, ClientTlsConfig};

pub use crate::client::{Client, Credential};
use crate::{
    client::{Address, ConnectOptions, escape},
    system::state_dir::StateDirArg,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The sidecar, as host:port or unix:///path [default: $SAYSO_SOCKET, or the state folder's socket]
    #[arg(long, env = "SAYSO_ADDRESS", value_parser = Address::parse)]
    pub address: Option<Address>,
    /// A file that holds the token to send [default: on a socket, the right one from the state folder]
    #[arg(long, env = "SAYSO_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Use TLS, trusting the system's certificates. An address beyond loopback does so by default
    #[arg(long, env = "SAYSO_TLS")]
    tls: bool,
    /// Use TLS, trusting the certificates in this PEM file alone
    #[arg(long, env = "SAYSO_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// Send the token beyond loopback without TLS, where something else encrypts the network
    #[arg(long, env = "SAYSO_ALLOW_PLAINTEXT")]
    allow_plaintext: bool,
    #[command(flatten)]
    pub state_dir: StateDirArg,
}

impl Connection {
    pub async fn open(&self, credential: Credential) -> Result<Client> {
        Client::connect(self.options(credential)?).await
    }

    /// Whether the token is the one that the user named, whatever a command needs.
    pub fn has_token_file(&self) -> bool {
        self.token_file.is_some()
    }

    pub fn options(&self, credential: Credential) -> Result<ConnectOptions> {
        let address = match (&self.address, env::var_os("SAYSO_SOCKET").filter(|path| !path.is_empty())) {
            (Some(address), _) => address.clone(),
            (None, Some(path)) => Address::Socket(path.into()),
            (None, None) => Address::Socket(self.state_dir.resolve()?.socket()),
        };
        let name = credential.file_name();
        let token_file = match (&self.token_file, &address) {
            (Some(path), _) => Some(path.clone()),
            // Any local user could listen on a port and collect a token that was sent unasked.
            (None, Address::Tcp(_)) => bail!("{address} is a TCP address: pass --token-file with the sidecar's {name}"),
            (None, Address::Socket(_)) if credential == Credential::Agent => None,
            (None, Address::Socket(_)) => Some(self.state_dir.resolve()?.tokens().join(name)),
        };
        Ok(ConnectOptions { tls: self.tls_for(&address)?, address, token_file, credential })
    }

    fn tls_for(&self, address: &Address) -> Result<Option<ClientTlsConfig>> {
        let Address::Tcp(authority) = address else { return Ok(None) };
        let host = authority.rsplit_once(':').map_or("", |(host, _)| host);
        let config = ClientTlsConfig::new().domain_name(host.trim_matches(['[', ']']));
        Ok(match &self.tls_ca {
            Some(path) => {
                let pem = read_text(path, 1 << 20).with_context(|| format!("cannot read {}", path.display()))?;
                Some(config.ca_certificate(Certificate::from_pem(pem)))
            }
            None if self.tls || !(is_loopback(host) || self.allow_plaintext) => Some(config.with_native_roots()),
            None => None,
        })
    }

    /// Returns the flags with which an approver's command reaches the same sidecar, each after a space.
    pub fn approver_flags(&self) -> String {
        let token_file = matches!(self.address, Some(Address::Tcp(_))).then_some("APPROVER_TOKEN_FILE".into());
        self.flags(self.address.as_ref(), token_file, Path::to_owned)
    }

    /// The flags that repeat this connection from any folder, with no variable set.
    pub fn own_flags(&self) -> Result<String> {
        let options = self.options(Credential::Agent)?;
        let here = env::current_dir()?;
        let address = match options.address {
            Address::Socket(path) => Address::Socket(here.join(path)),
            tcp => tcp,
        };
        Ok(self.flags(Some(&address), options.token_file, |path| here.join(path)))
    }

    fn flags(
        &self,
        address: Option<&Address>,
        token_file: Option<PathBuf>,
        place: impl Fn(&Path) -> PathBuf,
    ) -> String {
        let path = |path: Option<&PathBuf>| path.map(|path| place(path).display().to_string());
        let state_dir = self.state_dir.state_dir.as_ref().filter(|_| token_file.is_none());
        let values = [
            ("address", address.map(Address::to_string)),
            ("tls-ca", path(self.tls_ca.as_ref())),
            ("token-file", path(token_file.as_ref())),
            ("state-dir", path(state_dir)),
        ];
        let switches = [(self.tls, " --tls"), (self.allow_plaintext, " --allow-plaintext")]
            .map(|(given, name)| given.then(|| name.to_owned()));
        values
            .map(|(name, value)| value.map(|value| format!(" --{name} {}", escape::shell(&value))))
            .into_iter()
            .chain(switches)
            .flatten()
            .collect()
    }
}
