//! The gRPC services, health and reflection among them.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::Either;
use http::{Request, Response};
use sayso_core::call::limits;
use tonic::{body::Body, service::Routes};
use tonic_health::{ServingStatus, server::HealthReporter};
use tower::Service;

use super::Sidecar;
use crate::proto::{
    self, admin_service_server::AdminServiceServer, approval_service_server::ApprovalServiceServer,
    console_service_server::ConsoleServiceServer, gate_service_server::GateServiceServer,
};

const SERVICES: [&str; 5] =
    ["", "sayso.v1.GateService", "sayso.v1.ApprovalService", "sayso.v1.AdminService", "sayso.v1.ConsoleService"];

/// Sends checks straight to their service, because the general router takes longer than evaluating a rule.
#[derive(Clone)]
pub(super) struct Dispatch {
    gate: GateServiceServer<Sidecar>,
    others: Routes,
}

type ResponseFuture<S> = <S as Service<Request<Body>>>::Future;

impl Service<Request<Body>> for Dispatch {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Either<ResponseFuture<GateServiceServer<Sidecar>>, ResponseFuture<Routes>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        match request.uri().path().starts_with("/sayso.v1.GateService/") {
            true => Either::Left(self.gate.call(request)),
            false => Either::Right(self.others.call(request)),
        }
    }
}

pub(super) async fn routes(sidecar: &Arc<Sidecar>) -> anyhow::Result<(HealthReporter, Dispatch)> {
    let (reporter, health) = tonic_health::server::health_reporter();
    set_health(&reporter, sidecar.is_ready()).await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let largest = limits::REQUEST.0;
    let gate = GateServiceServer::from_arc(sidecar.clone()).max_decoding_message_size(largest);
    let routes = Routes::new(ApprovalServiceServer::from_arc(sidecar.clone()).max_decoding_message_size(largest))
        .add_service(AdminServiceServer::from_arc(sidecar.clone()).max_decoding_message_size(largest))
        .add_service(ConsoleServiceServer::from_arc(sidecar.clone()))
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    Ok((reporter, Dispatch { gate, others: routes.prepare() }))
}

pub(super) async fn report_health(sidecar: Arc<Sidecar>, reporter: HealthReporter) {
    let mut reported = None;
    loop {
        let ready = sidecar.is_ready();
        if reported.replace(ready) != Some(ready) {
            set_health(&reporter, ready).await;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn set_health(reporter: &HealthReporter, ready: bool) {
    for service in SERVICES {
        reporter
            .set_service_status(service, if ready { ServingStatus::Serving } else { ServingStatus::NotServing })
            .await;
    }
}
