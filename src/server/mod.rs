//! The sidecar process: wiring, listeners and a clean drain.

mod admin_service;
mod approval_service;
mod auth;
mod background;
mod budget;
mod connect;
mod connection_limit;
mod console_service;
mod driver;
mod from_wire;
mod gate_service;
mod http;
mod listeners;
mod metrics;
mod routes;
mod start;
mod status;
mod streams;
mod telemetry;
mod tls;
mod to_wire;
mod unix_authority;

use std::{convert::Infallible, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use arc_swap::ArcSwap;
use axum::serve::ListenerExt;
use futures_util::TryStreamExt;
use sayso_core::policy::Policy;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::{body::Body, transport::Server};
use tower::{Layer, util::BoxCloneSyncService};

pub use self::tls::TlsFiles;
use self::{
    auth::AuthLayer,
    budget::Budgets,
    connection_limit::{ConnectionLimiter, LimitedListener, incoming},
    listeners::Listeners,
    metrics::Metrics,
    routes::{report_health, routes},
    telemetry::Telemetry,
    unix_authority::AnyAuthority,
};
use crate::{
    gate::Gate,
    identity::Tokens,
    store::postgres::{Shipper, Target},
    system::{signals, state_dir::StateDir},
};

/// At shutdown the requests in flight, the store and the shipper each get this long, which keeps the total under 10 s.
const DRAIN: Duration = Duration::from_secs(3);
const MAX_GRPC_CONNECTIONS: usize = 1024;
const MAX_HTTP_CONNECTIONS: usize = 256;

/// The gRPC API within this process. It checks credentials as the port does.
pub type Api = BoxCloneSyncService<::http::Request<Body>, ::http::Response<Body>, Infallible>;

#[derive(Clone)]
pub struct Config {
    pub policy: PathBuf,
    pub state: StateDir,
    pub agent: String,
    pub listen: SocketAddr,
    pub http: SocketAddr,
    pub socket: PathBuf,
    pub socket_mode: u32,
    /// If this is `None`, tokens are generated in the state folder.
    pub tokens_dir: Option<PathBuf>,
    /// If this is `None`, a key is generated in the state folder.
    pub signing_key: Option<PathBuf>,
    pub tls: Option<TlsFiles>,
    /// The fleet's database. A lone sidecar has none.
    pub store: Option<Target>,
    pub allow_plaintext: bool,
    pub probes: Option<SocketAddr>,
    /// Builds the routes that `http` serves besides the probes, the metrics and the public keys.
    pub pages: fn(Api, Arc<ArcSwap<Policy>>) -> axum::Router,
}

/// What every handler shares.
#[derive(Clone)]
struct Sidecar {
    gate: Arc<Gate>,
    /// Only a sidecar in a fleet has a shipper.
    shipper: Option<Arc<Shipper>>,
    tokens: Arc<ArcSwap<Tokens>>,
    /// The console's address, where the policy gives none.
    http_url: String,
    metrics: Arc<Metrics>,
    telemetry: Arc<Telemetry>,
    budgets: Arc<Budgets>,
    draining: CancellationToken,
}

impl Sidecar {
    fn is_ready(&self) -> bool {
        !self.draining.is_cancelled() && self.gate.store.is_ready()
    }
}

/// Runs until SIGTERM or SIGINT.
pub fn run(config: &Config) -> anyhow::Result<()> {
    // Only the owner may read the files that this process or its libraries create.
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    let served = runtime.block_on(start(config)).and_then(|started| {
        let Some((gate, serving)) = started else { return Ok(()) };
        driver::run(&runtime, &gate.journal, &gate.store.batch, serving)?
    });
    runtime.shutdown_background();
    served
}

/// Returns the work of serving until a signal, and then draining. Returns `None` if the signal came during the start.
async fn start(
    config: &Config,
) -> anyhow::Result<Option<(Arc<Gate>, impl Future<Output = anyhow::Result<()>> + use<>)>> {
    let mut stop = Box::pin(signals::shutdown()?);
    let prepared = start::prepare(config)?;
    let Listeners { grpc, http, probes, socket, socket_file } = Listeners::bind(config).await?;
    let certificate = prepared.certificate.clone();
    let grpc_address = grpc.local_addr()?;
    let http_address = http.local_addr()?;
    let bound = Config { http: http_address, ..config.clone() };
    // Rebuilding a lost store can take a while, and is safe to stop at any point.
    let (sidecar, lock) = tokio::select! {
        opened = tokio::task::spawn_blocking(move || prepared.open(&bound)) => opened??,
        () = &mut stop => return Ok(None),
    };
    // The first batch publishes the key and expires what is due. A failure shows in readiness.
    sidecar.gate.store.transact(|_| Ok(())).await.ok();

    let (health, routes) = routes(&sidecar).await?;
    let server = |on_socket| Server::builder().accept_http1(true).layer(AuthLayer::new(sidecar.clone(), on_socket));
    let drained = || sidecar.draining.clone().cancelled_owned();
    let mut servers = JoinSet::new();
    let api = Api::new(AuthLayer::new(sidecar.clone(), false).layer(routes.clone()));
    let pages = http::routes().with_state(sidecar.clone()).merge((config.pages)(api, sidecar.gate.policy.clone()));
    let pages_limiter = ConnectionLimiter::new(MAX_HTTP_CONNECTIONS);
    http::serve_on_own_thread(http, pages_limiter.clone(), certificate.clone(), pages)?;
    let limiter = ConnectionLimiter::new(listeners::connection_capacity(MAX_GRPC_CONNECTIONS, MAX_HTTP_CONNECTIONS));
    let grpc = LimitedListener(grpc.tap_io(|stream| drop(stream.set_nodelay(true))), limiter.clone());
    if let Some(certificate) = certificate {
        servers.spawn(server(false).serve_with_incoming_shutdown(
            routes.clone(),
            incoming(certificate.secure(grpc, &[b"h2", b"http/1.1"])?),
            drained(),
        ));
    } else {
        servers.spawn(server(false).serve_with_incoming_shutdown(routes.clone(), incoming(grpc), drained()));
    }
    let on_socket = incoming(LimitedListener(socket, limiter)).map_ok(AnyAuthority::new);
    servers.spawn(server(true).serve_with_incoming_shutdown(routes, on_socket, drained()));
    let probes_address = probes.as_ref().map(|probes| probes.local_addr().map(tracing::field::display)).transpose()?;
    if let Some(probes) = probes {
        tokio::spawn(
            axum::serve(LimitedListener(probes, pages_limiter), http::probes().with_state(sidecar.clone()))
                .into_future(),
        );
    }
    tokio::spawn(report_health(sidecar.clone(), health));
    let socket = config.socket.display();
    tracing::info!(grpc = %grpc_address, http = %http_address, probes = probes_address, %socket, agent = config.agent, "ready");

    let gate = sidecar.gate.clone();
    let serving = async move {
        let _lock = lock;
        tokio::select! {
            () = stop => {}
            ended = servers.join_next() => anyhow::bail!("a listener stopped: {ended:?}"),
        }
        tracing::info!("draining");
        sidecar.draining.cancel();
        drop(socket_file);
        drain(&sidecar, servers).await
    };
    Ok(Some((gate, serving)))
}

async fn drain<T: 'static>(sidecar: &Sidecar, servers: JoinSet<T>) -> anyhow::Result<()> {
    tokio::time::timeout(DRAIN, servers.join_all()).await.ok();
    tokio::time::timeout(DRAIN, sidecar.gate.store.close()).await.ok();
    let journal = &sidecar.gate.journal;
    journal.checkpoint(&sidecar.gate.signing_key.load()).ok();
    journal.sync().context("the journal's last events may not be on the disk")?;
    if let Some(shipper) = &sidecar.shipper {
        let leave = async {
            shipper.flush(DRAIN).await;
            shipper.leave(journal.chain().into()).await;
        };
        tokio::time::timeout(DRAIN, leave).await.ok();
        if shipper.backlog() > 0 {
            tracing::error!(events = shipper.backlog(), "some of the audit is only in the local journal");
        }
    }
    sidecar.telemetry.flush();
    tracing::info!("stopped");
    Ok(())
}
