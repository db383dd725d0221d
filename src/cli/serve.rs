//! `sayso serve`

use std::{io::IsTerminal, net::SocketAddr, path::PathBuf};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use super::{Exit, store_arg::StoreArg};
use crate::{
    call::limits,
    server::{self, Config, TlsFiles},
    state_dir::StateDirArg,
};

#[derive(clap::Args)]
pub struct Args {
    /// The policy. Changes to it and its manifests take effect within two seconds
    #[arg(long, env = "SAYSO_POLICY", value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    state: StateDirArg,
    /// The agent's name, the same on all its replicas
    #[arg(long, env = "SAYSO_AGENT", value_name = "NAME", default_value = "default", value_parser = agent)]
    agent: String,
    /// Where to serve gRPC
    #[arg(long, env = "SAYSO_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7420", value_parser = address)]
    listen: SocketAddr,
    /// Where to serve /healthz, /readyz, /metrics and /.well-known/jwks.json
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
    /// The least to log: error, warn, info or debug
    #[arg(long, env = "SAYSO_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

fn agent(name: &str) -> Result<String, String> {
    limits::NAME.check("the name", name.len()).map_err(|error| error.to_string())?;
    if name.trim().is_empty() { Err("the name is empty".into()) } else { Ok(name.trim().to_owned()) }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let resolved = std::net::ToSocketAddrs::to_socket_addrs(text).ok().and_then(|mut all| all.next());
    resolved.ok_or("write a host and a port, as in 127.0.0.1:7420")
}

fn mode(octal: &str) -> Result<u32, &'static str> {
    u32::from_str_radix(octal, 8).ok().filter(|mode| *mode <= 0o777).ok_or("write it in octal, as in 0660")
}

pub fn run(args: Args, json: bool) -> anyhow::Result<Exit> {
    start_logging(args.log_level, json);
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
        store: args.store.target()?,
        state,
    })?;
    Ok(Exit::Ok)
}

/// Logs go to standard error: for people on a terminal, and otherwise as JSON lines.
fn start_logging(level: LevelFilter, json: bool) {
    // A full disk may hold the log too, and a failure to log must not become a panic.
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    // Libraries stay silent: their messages can quote a request.
    let registry = tracing_subscriber::registry().with(Targets::new().with_target("sayso", level));
    if json || !std::io::stderr().is_terminal() {
        registry.with(lines.json().flatten_event(true)).init();
    } else {
        registry.with(lines).init();
    }
    // So can a panic's, so only its place is logged.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(tracing::field::display), "panicked");
    }));
}
