//! A connection to the sidecar with one credential, and error messages that say what to do when it fails.

mod approvals;
pub mod escape;
pub mod json;
mod lookalike;

use std::{
    fmt,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use tonic::{
    Code, Request, Response, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, ClientTlsConfig, Endpoint},
};

pub use self::approvals::REMEMBER_APPROVALS_FOR;
use crate::{
    proto::{
        admin_service_client::AdminServiceClient, approval_service_client::ApprovalServiceClient,
        check_tool_request::Requester, console_service_client::ConsoleServiceClient,
        gate_service_client::GateServiceClient,
    },
    system::secret_file::read_token,
};

/// The time limit for connecting, for a unary call, and for opening a stream.
const DEADLINE: Duration = Duration::from_secs(15);
/// While a stream is silent, the sidecar is pinged this often. A network that drops packets would otherwise stall a
/// watch for good, since a proxy on the way may go on answering TCP's own probes.
const PING_EVERY: Duration = Duration::from_secs(10);
/// The token's file is read again this often, so that a token can rotate under a frontend that runs for months.
const REREAD_AFTER: Duration = Duration::from_secs(1);

/// Whom a call is for: the holder of the token in this file, which is read afresh, or else the subject, if there is one.
pub fn requester(token_file: Option<&Path>, subject: &str) -> Result<Option<Requester>> {
    Ok(match token_file {
        Some(path) => Some(Requester::Token(read_token(path).context("cannot read --requester-token-file")?)),
        None => (!subject.is_empty()).then(|| Requester::Subject(subject.into())),
    })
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Socket(PathBuf),
    Tcp(String),
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let is_tcp = |authority: http::uri::Authority| authority.port().is_some() && !authority.host().is_empty();
        match text.strip_prefix("unix://") {
            Some(path) if !path.is_empty() => Ok(Self::Socket(path.into())),
            None if !text.contains('@') && text.parse().is_ok_and(is_tcp) => Ok(Self::Tcp(text.into())),
            _ => Err("expected host:port or unix:///path"),
        }
    }

    fn endpoint(&self, tls: Option<ClientTlsConfig>) -> Result<Endpoint> {
        let uri = match self {
            Self::Socket(path) => format!("unix://{}", path.to_str().context("the socket's path is not UTF-8")?),
            Self::Tcp(authority) => format!("{}://{authority}", if tls.is_some() { "https" } else { "http" }),
        };
        let mut endpoint = Endpoint::from_shared(uri)?
            .connect_timeout(DEADLINE)
            .tcp_keepalive(Some(DEADLINE))
            .http2_keep_alive_interval(PING_EVERY)
            .keep_alive_timeout(DEADLINE);
        if let Some(tls) = tls {
            endpoint = endpoint.tls_config(tls.timeout(DEADLINE)).context("cannot set up TLS; see --tls-ca")?;
        }
        Ok(endpoint)
    }

    async fn connect(&self, tls: Option<ClientTlsConfig>) -> Result<Channel> {
        let hint = if tls.is_some() { " over TLS (see --tls-ca and --allow-plaintext)" } else { "" };
        self.endpoint(tls)?.connect().await.map_err(|error| {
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

/// Adds the token from a file to each request.
#[derive(Clone)]
pub struct BearerToken(Option<Arc<(PathBuf, Mutex<CachedHeader>)>>);

struct CachedHeader {
    value: AsciiMetadataValue,
    read_time: Instant,
}

fn read_header(path: &Path) -> Result<CachedHeader> {
    let mut header: AsciiMetadataValue = format!("Bearer {}", read_token(path)?).parse()?;
    header.set_sensitive(true);
    Ok(CachedHeader { value: header, read_time: Instant::now() })
}

impl Interceptor for BearerToken {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some((path, cached)) = self.0.as_deref() {
            let mut cached = cached.lock();
            if cached.read_time.elapsed() > REREAD_AFTER
                && let Ok(fresh) = read_header(path)
            {
                *cached = fresh;
            }
            request.metadata_mut().insert("authorization", cached.value.clone());
        }
        Ok(request)
    }
}

type Transport = InterceptedService<Channel, BearerToken>;

pub struct ConnectOptions {
    pub address: Address,
    pub tls: Option<ClientTlsConfig>,
    pub token_file: Option<PathBuf>,
    pub credential: Credential,
}

#[derive(Clone)]
pub struct Client {
    transport: Transport,
    address: Address,
    credential: Credential,
}

impl Client {
    /// Connects before it reads the token. If no sidecar ever ran, both are missing, and the error should name the
    /// sidecar.
    pub async fn connect(options: ConnectOptions) -> Result<Self> {
        Self::with_channel(options.address.connect(options.tls.clone()).await?, options)
    }

    /// Connects only when a call needs it, so that the command can start before the sidecar does.
    pub fn connect_lazy(options: ConnectOptions) -> Result<Self> {
        Self::with_channel(options.address.endpoint(options.tls.clone())?.connect_lazy(), options)
    }

    fn with_channel(
        channel: Channel,
        ConnectOptions { address, token_file, credential, .. }: ConnectOptions,
    ) -> Result<Self> {
        let read = |path: PathBuf| match read_header(&path) {
            Ok(cached) => Ok(Arc::new((path, Mutex::new(cached)))),
            Err(cause) => Err(anyhow!(
                "cannot read a token from {}: {cause}; pass --token-file with the sidecar's {}",
                path.display(),
                credential.file_name()
            )),
        };
        Ok(Self {
            transport: InterceptedService::new(channel, BearerToken(token_file.map(read).transpose()?)),
            address,
            credential,
        })
    }

    pub fn console(&self) -> ConsoleServiceClient<Transport> {
        ConsoleServiceClient::new(self.transport.clone())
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
        let code = status.code();
        let cause = status.message().trim_end_matches('.');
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

/// An RPC that failed, with a message for the user.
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
