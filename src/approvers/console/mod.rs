//! The console: static pages, and a bridge from their JSON to the gRPC API.
//!
//! The bridge has no credential of its own. It passes on the page's, so the API's own authorization decides.

mod bridge;
mod change;
mod inbox;
mod sign_in;
mod standing;
mod totals;

use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::{
    Router,
    extract::{Path, Request, State},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header, uri::Authority};
use include_dir::{Dir, include_dir};
use sayso_core::{address::is_loopback, policy::Policy};

use self::bridge::{ApiError, relay};
pub use self::sign_in::Provider;
use crate::{proto as pb, server::Api};

static ASSETS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/approvers/console/assets");

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

#[derive(Clone)]
struct Console {
    api: Api,
    policy: Arc<ArcSwap<Policy>>,
    provider_cache: Arc<sign_in::ProviderCache>,
}

pub fn pages(api: Api, policy: Arc<ArcSwap<Policy>>) -> Router {
    macro_rules! relayed {
        ($($service:literal $method:literal $request:ident $response:ident),* $(,)?) => {
            Router::new()$(.route(concat!("/", $method), post(|caller, body| relay::<pb::$request, pb::$response>(concat!("/sayso.v1.", $service, "/", $method), caller, body))))*
        };
    }
    let rpcs = relayed!(
        "ApprovalService" "RecordApproval" RecordApprovalRequest RecordApprovalResponse,
        "ApprovalService" "RevokeStandingApprovals" RevokeStandingApprovalsRequest RevokeStandingApprovalsResponse,
        "AdminService" "StreamAudit" StreamAuditRequest StreamAuditResponse,
        "AdminService" "CreateFreeze" CreateFreezeRequest CreateFreezeResponse,
        "AdminService" "PreviewFreeze" PreviewFreezeRequest PreviewFreezeResponse,
        "AdminService" "DeleteFreeze" DeleteFreezeRequest DeleteFreezeResponse,
        "AdminService" "ListFreezes" ListFreezesRequest ListFreezesResponse,
        "AdminService" "GetStatus" GetStatusRequest GetStatusResponse,
        "AdminService" "GetPolicy" GetPolicyRequest GetPolicyResponse,
        "ConsoleService" "OpenConsoleSession" OpenConsoleSessionRequest OpenConsoleSessionResponse,
        "ConsoleService" "CloseConsoleSession" CloseConsoleSessionRequest CloseConsoleSessionResponse,
        "ConsoleService" "GetCaller" GetCallerRequest GetCallerResponse,
    );
    let own = Router::new()
        .route("/inbox", post(inbox::watch))
        .route("/card", post(inbox::card))
        .route("/history", post(inbox::history))
        .route("/arguments", post(change::arguments))
        .route("/change", post(change::preview))
        .route("/standing", post(standing::list))
        .route("/decisions", post(totals::decisions))
        .route("/report", post(totals::report))
        .route("/provider", post(sign_in::provider))
        .route("/sign-in", post(sign_in::exchange));
    let console = Console { api, policy, provider_cache: Arc::default() };
    Router::new()
        .route("/", get(async || asset("index.html")))
        .route("/console/{file}", get(async |Path(file): Path<String>| asset(&file)))
        .nest("/console/api", rpcs.merge(own))
        .route_layer(middleware::from_fn_with_state(console.clone(), protect))
        .with_state(console)
}

fn asset(name: &str) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ASSETS
        .get_file(name)
        .map(|file| ([(header::CONTENT_TYPE, kind)], file.contents()))
        .ok_or(StatusCode::NOT_FOUND)
        .into_response()
}

async fn protect(State(console): State<Console>, request: Request, next: Next) -> Response {
    let admitted = check_host_and_origin(request.headers(), console.policy.load().console.url.as_deref());
    let mut response = match admitted {
        Ok(()) => next.run(request).await,
        Err(why) => ApiError(tonic::Status::permission_denied(why)).into_response(),
    };
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))));
    response
}

/// Refuses an unknown Host or a foreign Origin. Either may be a hostile site in the reader's browser, through DNS
/// rebinding or a cross-site request.
fn check_host_and_origin(headers: &HeaderMap, url: Option<&str>) -> Result<(), &'static str> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default().to_ascii_lowercase());
    let authority = |url: &str| url.split_once("://").map(|(_, authority)| authority.to_owned());
    let host = text(header::HOST).unwrap_or_default();
    if url.and_then(authority).as_ref() != Some(&host)
        && !host.parse::<Authority>().is_ok_and(|host| is_loopback(host.host()))
    {
        return Err("the console is not served under this host name; set console.url in the policy");
    }
    match text(header::ORIGIN) {
        Some(origin) if Some(origin.as_str()) != url && authority(&origin) != Some(host) => {
            Err("the request comes from another site")
        }
        _ => Ok(()),
    }
}
