//! Binds the ports and the Unix socket. Each error says how to put it right.

use std::{
    fs::{self, Permissions},
    io::{self, ErrorKind},
    net::SocketAddr,
    os::unix::{
        fs::{FileTypeExt, MetadataExt, PermissionsExt, chown},
        net::{SocketAddr as UnixAddr, UnixStream},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, UnixListener};

use super::Config;

pub struct Listeners {
    pub grpc: TcpListener,
    pub http: TcpListener,
    pub probes: Option<TcpListener>,
    pub socket: UnixListener,
    pub socket_file: SocketFile,
}

/// Removes the socket when dropped.
pub struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

impl Listeners {
    pub async fn bind(config: &Config) -> anyhow::Result<Self> {
        for (address, flag) in [(config.listen, "--listen"), (config.http, "--http")] {
            ensure!(
                address.ip().is_loopback() || config.tls.is_some() || config.allow_plaintext,
                "{flag} {address} reaches beyond this machine without TLS; pass --tls-cert and --tls-key, \
                 or --allow-plaintext if something else encrypts the network"
            );
        }
        let probes = if let Some(address) = config.probes { Some(bind_port(address, "--probes").await?) } else { None };
        let grpc = bind_port(config.listen, "--listen").await?;
        let http = bind_port(config.http, "--http").await?;
        let path = &config.socket;
        remove_stale_socket(path)?;
        let socket = UnixListener::bind(path).with_context(|| {
            format!("cannot create the socket {}; pass a --socket in a folder that exists", path.display())
        })?;
        let socket_file = SocketFile(path.clone());
        share(path, config.socket_mode).with_context(|| {
            format!("cannot open {} to its folder's group; run the sidecar as a member of that group", path.display())
        })?;
        Ok(Self { grpc, http, probes, socket, socket_file })
    }
}

/// How many of the `wanted` connections there are file descriptors for, besides `others` and the sidecar's own files.
pub fn connection_capacity(wanted: usize, others: usize) -> usize {
    let hard_limit = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: hard_limit, maximum: hard_limit }).ok();
    let files = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize);
    files.saturating_sub(others + 128).clamp(16, wanted)
}

async fn bind_port(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            anyhow::anyhow!("{address} is already in use; stop what is listening there, or pass another {flag}")
        }
        _ => anyhow::anyhow!("cannot listen on {address}: {error}; pass another {flag}"),
    })
}

/// Fails if the path holds anything but a socket on which nobody listens.
fn remove_stale_socket(path: &Path) -> anyhow::Result<()> {
    let shown = path.display();
    let length = path.as_os_str().len();
    ensure!(
        UnixAddr::from_pathname(path).is_ok(),
        "the socket path {shown} is too long: it has {length} bytes, and about 100 fit; pass a shorter --socket"
    );
    let Ok(existing) = path.symlink_metadata() else { return Ok(()) };
    ensure!(existing.file_type().is_socket(), "{shown} exists and is not a socket; pass another --socket");
    match UnixStream::connect(path) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
            fs::remove_file(path).with_context(|| format!("cannot remove the stale socket {shown}"))
        }
        _ => bail!("the socket {shown} is already in use; stop what is listening there, or pass another --socket"),
    }
}

/// The socket was created for its owner alone, and is opened up only once its group is right.
fn share(path: &Path, mode: u32) -> io::Result<()> {
    let folder = fs::metadata(path.with_file_name("."))?;
    if mode & 0o060 != 0 && folder.gid() != fs::metadata(path)?.gid() {
        chown(path, None, Some(folder.gid()))?;
    }
    if mode & 0o066 != 0 && folder.mode() & 0o011 == 0 {
        tracing::warn!("no other user can enter the socket's folder; pass a --socket in a shared one");
    }
    fs::set_permissions(path, Permissions::from_mode(mode))
}
