//! `sayso serve`

use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
};

use sayso_core::call::limits;

use super::{Exit, logging::LogArg, store_arg::StoreArg};
use crate::{
    approvers::console,
    server::{self, Config, TlsFiles},
    system::state_dir::StateDirArg,
};

#[derive(clap::Args)]
pub struct Args {
    /// The policy. Changes to it and its manifests take effect within two seconds
    #[arg(long, env = "SAYSO_POLICY", value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    state: StateDirArg,
    /// The agent's name, the same on all its sidecars
    #[arg(long, env = "SAYSO_AGENT", value_name = "NAME", default_value = "default", value_parser = agent)]
    agent: String,
    /// Where to serve the API, as gRPC and as JSON
    #[arg(long, env = "SAYSO_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7420", value_parser = address)]
    listen: SocketAddr,
    /// Where to serve the console, /healthz, /readyz, /metrics and /.well-known/jwks.json
    #[arg(long, env = "SAYSO_HTTP", value_name = "ADDR", default_value = "127.0.0.1:7421", value_parser = address)]
    http: SocketAddr,
    /// The Unix socket for gRPC. A caller there with no token is the agent [default: sayso.sock in the state folder]
    #[arg(long, env = "SAYSO_SOCKET", value_name = "PATH")]
    socket: Option<PathBuf>,
    /// The socket's permissions. 0660 lets in the users of its folder's group
    #[arg(long, env = "SAYSO_SOCKET_MODE", value_name = "MODE", default_value = "0600", value_parser = mode)]
    socket_mode: u32,
    /// The folder of token files [default: tokens/ in the state folder, generated]
    #[arg(long, env = "SAYSO_TOKENS_DIR", value_name = "DIR")]
    tokens_dir: Option<PathBuf>,
    #[command(flatten)]
    store: StoreArg,
    /// The Ed25519 key that signs grants and checkpoints [default: signing.key in the state folder, generated]
    #[arg(long, env = "SAYSO_SIGNING_KEY", value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// The certificate chain for --listen and --http, in PEM. It is read again when it changes
    #[arg(long, env = "SAYSO_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's private key, in PEM
    #[arg(long, env = "SAYSO_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback without TLS, where something else encrypts the network
    #[arg(long, env = "SAYSO_ALLOW_PLAINTEXT")]
    allow_plaintext: bool,
    /// Also serve /healthz and /readyz here, and nothing else, without TLS
    #[arg(long, env = "SAYSO_PROBES", value_name = "ADDR", value_parser = address)]
    probes: Option<SocketAddr>,
    #[command(flatten)]
    log: LogArg,
}

fn agent(name: &str) -> Result<String, String> {
    limits::NAME.check("the name", name.len()).map_err(|error| error.to_string())?;
    if name.trim().is_empty() { Err("the name is empty".into()) } else { Ok(name.trim().to_owned()) }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let resolved = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    resolved.ok_or("write a host and a port, as in 127.0.0.1:7420")
}

fn mode(octal: &str) -> Result<u32, &'static str> {
    u32::from_str_radix(octal, 8).ok().filter(|mode| *mode <= 0o777).ok_or("write it in octal, as in 0660")
}

pub fn run(args: Args, json: bool) -> anyhow::Result<Exit> {
    args.log.start(json);
    let state = args.state.resolve()?;
    server::run(&Config {
        policy: args.policy,
        agent: args.agent,
        listen: args.listen,
        http: args.http,
        socket: args.socket.unwrap_or_else(|| state.socket()),
        socket_mode: args.socket_mode,
        tokens_dir: args.tokens_dir,
        signing_key: args.signing_key,
        tls: args.tls_cert.zip(args.tls_key).map(|(certificate, key)| TlsFiles { certificate, key }),
        allow_plaintext: args.allow_plaintext,
        probes: args.probes,
        pages: console::pages,
        store: args.store.target()?,
        state,
    })?;
    Ok(Exit::Ok)
}
