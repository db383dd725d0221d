//! The HTTP listeners: probes, metrics and public keys.

use std::sync::Arc;

use axum::{Router, extract::State, response::IntoResponse, routing::get, serve::ListenerExt};
use http::{StatusCode, header::CONTENT_TYPE};

use tokio::net::TcpListener;

use super::{
    Sidecar,
    connection_limit::{ConnectionLimiter, LimitedListener},
    tls::Certificate,
};
use crate::{identity::PublicKey, system::threads};

/// The probes are the only routes that may be served beyond loopback without TLS.
pub fn probes() -> Router<Arc<Sidecar>> {
    Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready))
}

pub fn routes() -> Router<Arc<Sidecar>> {
    probes().route("/metrics", get(metrics)).route("/.well-known/jwks.json", get(jwks))
}

/// Pages get a thread of their own, so that drawing a chart or a diff holds up no check.
pub fn serve_on_own_thread(
    port: TcpListener,
    limiter: Arc<ConnectionLimiter>,
    certificate: Option<Certificate>,
    pages: Router,
) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(4).build()?;
    let port = port.into_std()?;
    let inside = runtime.enter();
    match (
        LimitedListener(TcpListener::from_std(port)?.tap_io(|stream| drop(stream.set_nodelay(true))), limiter),
        certificate,
    ) {
        (port, Some(certificate)) => {
            tokio::spawn(axum::serve(certificate.secure(port, &[b"http/1.1"])?, pages).into_future())
        }
        (port, None) => tokio::spawn(axum::serve(port, pages).into_future()),
    };
    drop(inside);
    Ok(threads::spawn("http", move || runtime.block_on(std::future::pending()))?)
}

async fn jwks(State(sidecar): State<Arc<Sidecar>>) -> impl IntoResponse {
    let keys = sidecar.gate.public_keys().await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE);
    keys.map(|keys| ([(CONTENT_TYPE, "application/json")], PublicKey::jwks(&keys).to_string()))
}

/// This listener takes no credential, so the cause is left to `sayso status` and the log.
async fn ready(State(sidecar): State<Arc<Sidecar>>) -> impl IntoResponse {
    if sidecar.is_ready() { (StatusCode::OK, "ready\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") }
}

async fn metrics(State(sidecar): State<Arc<Sidecar>>) -> impl IntoResponse {
    let page = sidecar
        .metrics
        .render(&sidecar.gate, sidecar.shipper.as_deref())
        .await
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    page.map(|page| ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], page))
}
