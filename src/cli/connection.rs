//! Finds the sidecar and the credential, and words what goes wrong between here and there.

use std::{
    env, fmt,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use tonic::{
    Code, Request, Response, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};

use super::display::escape;
use crate::{
    parsed::{is_loopback, read_text},
    proto::{
        admin_service_client::AdminServiceClient, approval_service_client::ApprovalServiceClient,
        gate_service_client::GateServiceClient,
    },
    state_dir::StateDirArg,
};

/// For connecting, for a unary call, and for a stream to open.
const DEADLINE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The sidecar, as host:port or unix:///path [default: $SAYSO_SOCKET, or the state folder's socket]
    #[arg(long, env = "SAYSO_ADDRESS", value_parser = Address::parse)]
    address: Option<Address>,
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
    state_dir: StateDirArg,
}

/// The kind of token that a command needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Credential {
    Agent,
    Approver,
    Executor,
    Admin,
}

impl Credential {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Agent => "agent.token",
            Self::Approver => "approver.token",
            Self::Executor => "executor.token",
            Self::Admin => "admin.token",
        }
    }
}

impl Connection {
    pub async fn open(&self, credential: Credential) -> Result<Client> {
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
        let channel = address.connect(self.tls_for(&address)?).await?;
        Client::over(channel, address, token_file.as_deref(), credential)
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

    /// The flags with which an approver's command reaches the same sidecar, each after a space.
    pub fn approver_flags(&self) -> String {
        let flag = |name, value: &dyn fmt::Display| format!(" --{name} {}", escape::shell(&value.to_string()));
        let address = self.address.as_ref().map(|address| flag("address", address));
        let token = match self.address {
            Some(Address::Tcp(_)) => Some(flag("token-file", &"APPROVER_TOKEN_FILE")),
            _ => self.state_dir.state_dir.as_ref().map(|path| flag("state-dir", &path.display())),
        };
        let ca = self.tls_ca.as_ref().map(|path| flag("tls-ca", &path.display()));
        let switches = [(self.tls, " --tls"), (self.allow_plaintext, " --allow-plaintext")];
        let switches = switches.into_iter().filter(|(given, _)| *given).map(|(_, name)| name.to_owned());
        address.into_iter().chain(ca).chain(switches).chain(token).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Socket(PathBuf),
    Tcp(String),
}

impl Address {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let is_tcp = |authority: http::uri::Authority| authority.port().is_some() && !authority.host().is_empty();
        match text.strip_prefix("unix://") {
            Some(path) if !path.is_empty() => Ok(Self::Socket(path.into())),
            None if !text.contains('@') && text.parse().is_ok_and(is_tcp) => Ok(Self::Tcp(text.into())),
            _ => Err("expected host:port or unix:///path"),
        }
    }

    async fn connect(&self, tls: Option<ClientTlsConfig>) -> Result<Channel> {
        let uri = match self {
            Self::Socket(path) => format!("unix://{}", path.to_str().context("the socket's path is not UTF-8")?),
            Self::Tcp(authority) => format!("{}://{authority}", if tls.is_some() { "https" } else { "http" }),
        };
        let mut endpoint = Endpoint::from_shared(uri)?.connect_timeout(DEADLINE).tcp_keepalive(Some(DEADLINE));
        let hint = if tls.is_some() { " over TLS (see --tls-ca and --allow-plaintext)" } else { "" };
        if let Some(tls) = tls {
            endpoint = endpoint.tls_config(tls.timeout(DEADLINE)).context("cannot set up TLS; see --tls-ca")?;
        }
        endpoint.connect().await.map_err(|error| {
            let error = anyhow::Error::from(error);
            match error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind) {
                Some(ErrorKind::NotFound | ErrorKind::ConnectionRefused) => anyhow!(
                    "no sidecar is running at {self}: start one with `sayso serve`, or pass --state-dir or --address"
                ),
                Some(ErrorKind::PermissionDenied) => anyhow!(
                    "this user may not open {self}: run as the sidecar's user, or see --socket-mode in `sayso serve`"
                ),
                _ => anyhow!("cannot connect to {self}{hint}: {}", error.root_cause()),
            }
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Socket(path) => write!(f, "unix://{}", path.display()),
            Self::Tcp(authority) => f.write_str(authority),
        }
    }
}

pub fn read_token(path: &Path) -> Result<String> {
    let text = read_text(path, 1 << 20)?;
    let token = text.trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        bail!("it should hold one token and nothing else");
    }
    Ok(token.to_owned())
}

#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Bearer {
    fn read(path: &Path) -> Result<Self> {
        let mut header: AsciiMetadataValue = format!("Bearer {}", read_token(path)?).parse()?;
        header.set_sensitive(true);
        Ok(Self(Some(header)))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

type Transport = InterceptedService<Channel, Bearer>;

pub struct Client {
    transport: Transport,
    address: Address,
    credential: Credential,
}

impl Client {
    pub async fn connect(address: Address, token_file: Option<&Path>, credential: Credential) -> Result<Self> {
        Self::over(address.connect(None).await?, address, token_file, credential)
    }

    /// It is connected first: where no sidecar ever ran there are no tokens either, and the sidecar is the cause.
    fn over(channel: Channel, address: Address, token_file: Option<&Path>, credential: Credential) -> Result<Self> {
        let bearer = match token_file {
            None => Bearer(None),
            Some(path) => Bearer::read(path).map_err(|cause| {
                let (path, name) = (path.display(), credential.file_name());
                anyhow!("cannot read a token from {path}: {cause}; pass --token-file with the sidecar's {name}")
            })?,
        };
        Ok(Self { transport: InterceptedService::new(channel, bearer), address, credential })
    }

    pub fn gate(&self) -> GateServiceClient<Transport> {
        GateServiceClient::new(self.transport.clone())
    }

    pub fn approvals(&self) -> ApprovalServiceClient<Transport> {
        ApprovalServiceClient::new(self.transport.clone())
    }

    pub fn admin(&self) -> AdminServiceClient<Transport> {
        AdminServiceClient::new(self.transport.clone())
    }

    /// Waits for an RPC's answer, but not for ever.
    pub async fn call<T>(&self, rpc: impl Future<Output = Result<Response<T>, Status>>) -> Result<T, Failure> {
        let late = |_| Err(Status::deadline_exceeded(format!("no answer in {} s", DEADLINE.as_secs())));
        let answer = tokio::time::timeout(DEADLINE, rpc).await.unwrap_or_else(late);
        answer.map(Response::into_inner).map_err(|status| self.failure(&status))
    }

    pub fn failure(&self, status: &Status) -> Failure {
        let (code, cause) = (status.code(), status.message().trim_end_matches('.'));
        let message = match code {
            Code::InvalidArgument | Code::NotFound | Code::OutOfRange | Code::FailedPrecondition => cause.to_owned(),
            Code::Unauthenticated | Code::PermissionDenied => {
                format!("{cause}; pass --token-file with the sidecar's {}", self.credential.file_name())
            }
            _ => {
                let tls = if matches!(self.address, Address::Tcp(_)) { ", and whether it needs --tls" } else { "" };
                format!(
                    "the call to {} failed: {cause}; see that the sidecar is running, and its log{tls}",
                    self.address
                )
            }
        };
        Failure { code, message }
    }
}

/// An RPC that decided nothing.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: Code,
    message: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_socket_or_a_host_and_port() {
        assert_eq!(Address::parse("unix:///run/s.sock"), Ok(Address::Socket("/run/s.sock".into())));
        for text in ["localhost:7420", "[::1]:7420"] {
            assert_eq!(Address::parse(text), Ok(Address::Tcp(text.into())));
        }
        for text in ["", "unix://", "localhost", ":7420", "/run/s.sock", "https://localhost:7420", "a@b:1", "a:99999"] {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }
}
