//! The places where a sidecar says whether it can record calls.

use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::*;

impl Sidecar {
    pub fn health(&self) -> ServingStatus {
        let mut client = HealthClient::new(self.anonymous().channel);
        block_on(client.check(HealthCheckRequest::default())).unwrap().into_inner().status()
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        wait_until("/readyz to pass", || self.http_get("/readyz").0 == 200);
        wait_until("gRPC health to pass", || self.health() == ServingStatus::Serving);
        wait_until("the metric to recover", || self.metric("sayso_store_ok") == Some(1.0));
        assert_eq!(self.status().store_error, "");
    }

    /// Waits until it reports a storage failure with this cause, while staying alive.
    #[track_caller]
    pub fn wait_until_unready(&self, cause: &str) {
        wait_until("/readyz to fail", || self.http_get("/readyz").0 == 503);
        wait_until("gRPC health to fail", || self.health() == ServingStatus::NotServing);
        wait_until("the metric to fall", || self.metric("sayso_store_ok") == Some(0.0));
        assert_has(&self.status().store_error, cause);
        assert_eq!(self.http_get("/healthz").0, 200);
    }
}
