//! The one place that says which credential may call what.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use http::{HeaderValue, Request, Response, header::AUTHORIZATION};
use tonic::{Status, body::Body};

use super::{Sidecar, from_wire};
use crate::identity::{
    Caller,
    Kind::{self, Admin, Agent, Approver, Executor},
};

/// Health and reflection need no token.
const PUBLIC: [&str; 3] =
    ["/grpc.health.v1.Health/", "/grpc.reflection.v1.ServerReflection/", "/grpc.reflection.v1alpha.ServerReflection/"];

/// An RPC that is not named here is refused.
fn may_call(rpc: &str) -> &'static [Kind] {
    match rpc.strip_prefix("/sayso.v1.").unwrap_or_default() {
        "GateService/CheckTool" | "ApprovalService/CancelApproval" => &[Agent],
        "GateService/RedeemGrant" => &[Executor],
        "GateService/ReportResult" => &[Agent, Executor],
        "ApprovalService/RecordApproval" => &[Approver],
        "ApprovalService/GetApproval" | "ApprovalService/ListApprovals" | "ApprovalService/WatchApprovals" => {
            &[Agent, Approver, Admin]
        }
        "AdminService/StreamAudit"
        | "AdminService/CreateFreeze"
        | "AdminService/DeleteFreeze"
        | "AdminService/ListFreezes"
        | "AdminService/GetStatus" => &[Admin],
        _ => &[],
    }
}

/// Proof, in a request's extensions, that the layer let it through.
#[derive(Clone)]
pub struct Access {
    pub caller: Arc<Caller>,
    header: Option<HeaderValue>,
}

impl Access {
    pub fn of<T>(request: &tonic::Request<T>) -> Result<Self, Status> {
        request.extensions().get().cloned().ok_or_else(|| Status::unauthenticated("the call was not authenticated"))
    }

    /// A stream lasts only as long as its credential does.
    pub fn still_holds(&self, sidecar: &Sidecar) -> bool {
        self.header.as_ref().is_none_or(|header| identify(sidecar, header).is_ok_and(|caller| caller == self.caller))
    }
}

fn identify(sidecar: &Sidecar, header: &HeaderValue) -> Result<Arc<Caller>, Status> {
    let parts = header.to_str().ok().and_then(|text| text.split_once(' '));
    let Some((_, token)) = parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return Err(Status::unauthenticated("the authorization header must be `Bearer TOKEN`"));
    };
    sidecar
        .tokens
        .load()
        .caller(token.trim())
        .ok_or_else(|| Status::unauthenticated("the token is not one of this sidecar's"))
}

#[derive(Clone)]
pub struct AuthLayer {
    sidecar: Arc<Sidecar>,
    on_socket: Option<Arc<Caller>>,
}

impl AuthLayer {
    pub fn new(sidecar: Arc<Sidecar>, on_socket: bool) -> Self {
        Self { sidecar, on_socket: on_socket.then(|| Arc::new(Caller::on_socket())) }
    }

    fn admit(&self, request: &mut Request<Body>) -> Result<(), Status> {
        let rpc = request.uri().path();
        if PUBLIC.iter().any(|service| rpc.starts_with(service)) {
            return Ok(());
        }
        let header = request.headers().get(AUTHORIZATION).cloned();
        let caller = match (&header, &self.on_socket) {
            (Some(header), _) => identify(&self.sidecar, header)?,
            (None, Some(agent)) => agent.clone(),
            (None, None) => return Err(Status::unauthenticated("send the header `authorization: Bearer TOKEN`")),
        };
        if !may_call(rpc).contains(&caller.kind) {
            // The refusal stands whether or not it could be recorded.
            self.sidecar.gate.refuse_access(&caller, rpc).ok();
            return Err(Status::permission_denied(format!(
                "the `{}` credential may not call {rpc:.200}",
                caller.credential
            )));
        }
        request.extensions_mut().insert(Access { caller, header });
        Ok(())
    }
}

impl<S> tower::Layer<S> for AuthLayer {
    type Service = Auth<S>;

    fn layer(&self, inner: S) -> Auth<S> {
        Auth { layer: self.clone(), inner }
    }
}

#[derive(Clone)]
pub struct Auth<S> {
    layer: AuthLayer,
    inner: S,
}

impl<S> tower::Service<Request<Body>> for Auth<S>
where
    S: tower::Service<Request<Body>, Response = Response<Body>, Future: Send + 'static>,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, S::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let admitted = self.layer.admit(&mut request).map(|()| self.inner.call(request));
        let sidecar = self.layer.sidecar.clone();
        Box::pin(async move {
            let response = match admitted {
                Ok(answer) => answer.await?,
                Err(refusal) => refusal.into_http(),
            };
            // A call that fails at once has its status among the headers.
            let Some(failure) = Status::from_header_map(response.headers()) else { return Ok(response) };
            let failure = from_wire::undecodable(&failure).unwrap_or(failure);
            sidecar.metrics.failed(failure.code());
            Ok(Status::new(failure.code(), failure.message()).into_http())
        })
    }
}
