//! The one place that says which credential may call what.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::FutureExt;
use http::{HeaderValue, Request, Response, header::AUTHORIZATION};
use sayso_core::{
    call::{self, Role},
    policy::Purpose,
};
use tonic::{Status, body::Body};
use tower::ServiceExt;

use super::{
    Sidecar,
    budget::Charge,
    connect::{self, Connect},
    from_wire,
    routes::Dispatch,
};
use crate::identity::{
    Caller,
    Kind::{Admin, Agent, Approver, Executor, Inbox, Person},
    Stage,
};

/// Calls to these paths need no token.
const PUBLIC: [&str; 4] = [
    "/sayso.v1.ConsoleService/OpenConsoleSession",
    "/grpc.health.v1.Health/",
    "/grpc.reflection.v1.ServerReflection/",
    "/grpc.reflection.v1alpha.ServerReflection/",
];

impl Sidecar {
    /// An RPC that is not named here is refused.
    fn may_call(&self, caller: &Caller, rpc: &str) -> bool {
        let kind = &caller.kind;
        match rpc.strip_prefix("/sayso.v1.").unwrap_or_default() {
            "GateService/CheckTool"
            | "GateService/ListPaths"
            | "ApprovalService/CancelApproval"
            | "ApprovalService/ClaimAnswers"
            | "ApprovalService/RenewClaim"
            | "ApprovalService/FinishClaim" => matches!(kind, Agent),
            "GateService/RedeemGrant" => matches!(kind, Executor),
            "GateService/ReportResult" => matches!(kind, Agent | Executor),
            "ApprovalService/RecordApproval" => matches!(kind, Approver | Person(_) | Inbox(_)),
            "ApprovalService/GetApproval" | "ApprovalService/ListApprovals" | "ApprovalService/WatchApprovals" => {
                matches!(kind, Agent | Approver | Admin | Person(_) | Inbox(_))
            }
            "ApprovalService/ListStandingApprovals" | "ApprovalService/RevokeStandingApprovals" => {
                matches!(kind, Approver | Admin | Person(_) | Inbox(_))
            }
            "AdminService/StreamAudit"
            | "AdminService/CreateFreeze"
            | "AdminService/PreviewFreeze"
            | "AdminService/DeleteFreeze"
            | "AdminService/ListFreezes"
            | "AdminService/GetStatus"
            | "AdminService/GetPolicy"
            | "AdminService/ListMarks"
            | "AdminService/ClearMark"
            | "AdminService/ListBudgets"
            | "AdminService/ExplainCheck" => self.is_admin(caller),
            "ConsoleService/CreateConsoleLink" => matches!(kind, Approver | Admin | Person(_)) && !caller.expires(),
            "ConsoleService/CloseConsoleSession" | "ConsoleService/GetCaller" => {
                matches!(kind, Admin | Person(_) | Inbox(_))
            }
            _ => false,
        }
    }

    pub(super) fn is_admin(&self, caller: &Caller) -> bool {
        caller.kind == Admin || (matches!(caller.kind, Person(_)) && self.gate.role(caller) == Some(Role::Admin))
    }

    async fn identify(&self, header: &HeaderValue) -> Result<Arc<Caller>, Status> {
        let token =
            bearer(header).ok_or_else(|| Status::unauthenticated("the authorization header must be `Bearer TOKEN`"))?;
        if let Some(caller) = self.tokens.load().caller(token) {
            return Ok(caller);
        }
        if Stage::Session.fits(token) {
            let session = self
                .gate
                .console_token(Stage::Session, token)
                .await
                .map_err(|error| Status::unavailable(error.to_string()))?;
            return session
                .map(|session| Arc::new(session.caller()))
                .ok_or_else(|| Status::unauthenticated("the session has ended; sign in again"));
        }
        if !token.contains('.') {
            return Err(Status::unauthenticated("the token is not one of this sidecar's"));
        }
        let person = self.gate.verifier.verify(&self.gate.policy.load_full(), token, Purpose::Person).await;
        person.map(|person| Arc::new(Caller::with_jwt(person))).map_err(Status::unauthenticated)
    }

    /// Returns the person for whom the caller acts. A person acts only for themselves, and an approver's credential for
    /// whomever it names.
    pub(super) async fn acting_person(
        &self,
        caller: &Caller,
        named: Option<call::Person>,
        rpc: &str,
    ) -> Result<call::Person, Status> {
        match (caller.person(), named) {
            (Some(own), Some(named)) if named.subject != own.subject => {
                Err(self.refuse(caller, &format!("{rpc} for someone else")).await)
            }
            (Some(own), _) => Ok(own.clone()),
            (None, named) => named.ok_or_else(|| from_wire::missing("subject")),
        }
    }

    /// Records the refusal in the audit. The call is refused even if that fails.
    pub(super) async fn refuse(&self, caller: &Caller, what: &str) -> Status {
        self.gate.refuse_access(caller, what).await.ok();
        Status::permission_denied(match caller.person() {
            Some(person) => format!("{} may not call {what:.200}", person.subject),
            None => format!("the `{}` credential may not call {what:.200}", caller.credential),
        })
    }
}

fn bearer(header: &HeaderValue) -> Option<&str> {
    let (scheme, token) = header.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Proof, in a request's extensions, that the layer let it through.
#[derive(Clone)]
pub struct Access {
    pub caller: Arc<Caller>,
    pub charge: Arc<Charge>,
    header: Option<HeaderValue>,
}

impl Access {
    pub fn of<T>(request: &tonic::Request<T>) -> Result<Self, Status> {
        request.extensions().get().cloned().ok_or_else(|| Status::unauthenticated("the call was not authenticated"))
    }

    pub fn token(&self) -> &str {
        self.header.as_ref().and_then(bearer).unwrap_or_default()
    }

    /// Whether the credential still works and its holder still has this `role`. A stream ends when either changes.
    pub async fn is_still_valid(&self, sidecar: &Sidecar, role: Option<Role>) -> bool {
        let Some(header) = &self.header else { return true };
        sidecar.identify(header).await.is_ok_and(|caller| caller == self.caller && sidecar.gate.role(&caller) == role)
    }
}

#[derive(Clone)]
pub(super) struct AuthLayer {
    sidecar: Arc<Sidecar>,
    on_socket: Option<Arc<Caller>>,
}

impl AuthLayer {
    pub fn new(sidecar: Arc<Sidecar>, on_socket: bool) -> Self {
        Self { sidecar, on_socket: on_socket.then(|| Arc::new(Caller::on_socket())) }
    }

    async fn admit(&self, request: &mut Request<Body>) -> Result<Arc<Charge>, Status> {
        Ok(if PUBLIC.iter().any(|service| request.uri().path().starts_with(service)) {
            self.sidecar.budgets.open(None, false)?
        } else {
            let header = request.headers().get(AUTHORIZATION).cloned();
            let caller = match (&header, &self.on_socket) {
                // Boxed, since every check would otherwise copy the state of a JWT's verification around.
                (Some(header), _) => Box::pin(self.sidecar.identify(header)).await?,
                (None, Some(agent)) => agent.clone(),
                (None, None) => return Err(Status::unauthenticated("send the header `authorization: Bearer TOKEN`")),
            };
            if !self.sidecar.may_call(&caller, request.uri().path()) {
                let rpc = request.uri().path().to_owned();
                return Err(Box::pin(self.sidecar.refuse(&caller, &rpc)).await);
            }
            let is_stream = ["/WatchApprovals", "/StreamAudit"].iter().any(|rpc| request.uri().path().ends_with(rpc));
            let charge = self
                .sidecar
                .budgets
                .open(Some(if self.sidecar.is_admin(&caller) { &Admin } else { &caller.kind }), is_stream)?;
            request.extensions_mut().insert(Access { caller, charge: charge.clone(), header });
            charge
        })
    }
}

impl tower::Layer<Dispatch> for AuthLayer {
    type Service = Auth;

    fn layer(&self, routes: Dispatch) -> Auth {
        Auth { layer: self.clone(), routes }
    }
}

#[derive(Clone)]
pub(super) struct Auth {
    layer: AuthLayer,
    routes: Dispatch,
}

impl Auth {
    async fn answer(self, mut request: Request<Body>) -> Response<Body> {
        let connect = match Connect::of(&request) {
            Ok(connect) => connect,
            Err(refusal) => {
                Box::pin(connect::discard(request)).await;
                return *refusal;
            }
        };
        let response = match self.layer.admit(&mut request).await {
            Ok(charge) => {
                let request = request.map(|body| charge.request(body));
                let Ok(response) = match connect {
                    None => self.routes.oneshot(request).await,
                    Some(connect) => Ok(Box::pin(connect.call(self.routes, request, &charge))
                        .await
                        .unwrap_or_else(Status::into_http)),
                };
                response.map(|body| charge.response(body))
            }
            Err(refusal) => {
                Box::pin(connect::discard(request)).await;
                refusal.into_http()
            }
        };
        // A call that fails at once has its status among the headers.
        let Some(failure) = Status::from_header_map(response.headers()) else { return response };
        let failure = from_wire::undecodable(&failure).unwrap_or(failure);
        self.layer.sidecar.metrics.failed(failure.code());
        match connect {
            None => Status::new(failure.code(), failure.message()).into_http(),
            Some(connect) => connect.error(&failure),
        }
    }
}

impl tower::Service<Request<Body>> for Auth {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(self.clone().answer(request).map(Ok))
    }
}
