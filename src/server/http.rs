//! The HTTP listeners: probes, metrics and public keys.

use std::sync::Arc;

use axum::{Router, extract::State, response::IntoResponse, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};

use super::Sidecar;
use crate::identity::PublicKey;

/// All that is served without TLS beyond loopback.
pub fn probes() -> Router<Arc<Sidecar>> {
    Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready))
}

pub fn everything() -> Router<Arc<Sidecar>> {
    probes().route("/metrics", get(metrics)).route("/.well-known/jwks.json", get(jwks))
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
