//! The HTTP listener: probes and metrics.

use std::sync::Arc;

use axum::{Router, extract::State, response::IntoResponse, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};

use super::Sidecar;

pub fn router(sidecar: Arc<Sidecar>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(sidecar)
}

/// This listener takes no credential, so the cause is left to `sayso status` and the log.
async fn ready(State(sidecar): State<Arc<Sidecar>>) -> impl IntoResponse {
    if sidecar.is_ready() { (StatusCode::OK, "ready\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") }
}

async fn metrics(State(sidecar): State<Arc<Sidecar>>) -> impl IntoResponse {
    let page = sidecar.metrics.render(&sidecar.gate).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    page.map(|page| ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], page))
}
