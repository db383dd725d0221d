//! Turns a page's JSON request into a gRPC call, and the responses into lines of JSON.

use std::convert::Infallible;

use axum::{
    Json,
    body::{Body, Bytes},
    extract::FromRequestParts,
    response::{IntoResponse, Response},
};
use futures_util::{Stream, StreamExt};
use http::{HeaderValue, StatusCode, header, request::Parts, uri::PathAndQuery};
use prost::Name;
use serde_json::{Value, json};
use tonic::{Code, Status, Streaming, client::Grpc};
use tonic_prost::ProstCodec;

use super::Console;
use crate::{client::json, server::Api};

pub struct ApiError(pub Status);

impl From<Status> for ApiError {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl ApiError {
    fn code(&self) -> StatusCode {
        match self.0.code() {
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => StatusCode::BAD_REQUEST,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    /// A refusal is worded for whoever asked. A fault is worded by a library or the system, so it goes to the log.
    fn message(&self) -> &str {
        if self.code() != StatusCode::SERVICE_UNAVAILABLE {
            return self.0.message();
        }
        tracing::warn!(cause = self.0.message(), "a request from the console failed");
        match self.0.code() {
            Code::ResourceExhausted | Code::Aborted => "the sidecar is too busy just now; try again",
            Code::DataLoss => "part of the audit is damaged; `sayso audit verify` says where",
            _ => "the sidecar cannot do this just now, and its log says why; try again",
        }
    }

    fn json(&self) -> Value {
        json!({"error": {"status": self.code().as_u16(), "message": self.message()}})
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.code(), Json(self.json())).into_response()
    }
}

/// Calls the API with the credential of whoever sent the HTTP request.
pub struct Caller {
    api: Api,
    authorization: Option<HeaderValue>,
}

impl FromRequestParts<Console> for Caller {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, console: &Console) -> Result<Self, Infallible> {
        Ok(Self { api: console.api.clone(), authorization: parts.headers.get(header::AUTHORIZATION).cloned() })
    }
}

impl Caller {
    /// Opens a stream of responses. This serves unary RPCs too, since on the wire they are streams of one message.
    pub async fn open<Q: Name + 'static, A: Name + Default + 'static>(
        &self,
        rpc: &'static str,
        message: Q,
    ) -> Result<Streaming<A>, Status> {
        let mut request = tonic::Request::new(message);
        request.metadata_mut().as_mut().extend(self.authorization.clone().map(|value| (header::AUTHORIZATION, value)));
        let mut grpc = Grpc::new(self.api.clone());
        let Ok(()) = grpc.ready().await;
        Ok(grpc.server_streaming(request, PathAndQuery::from_static(rpc), ProstCodec::default()).await?.into_inner())
    }

    pub async fn call<Q: Name + 'static, A: Name + Default + 'static>(
        &self,
        rpc: &'static str,
        message: Q,
    ) -> Result<A, Status> {
        self.open(rpc, message).await?.message().await?.ok_or_else(|| Status::internal("the sidecar sent no answer"))
    }
}

/// A stream that fails ends with a line that says why.
pub fn lines(items: impl Stream<Item = Result<String, Status>> + Send + 'static) -> Response {
    let line = |item: Result<String, Status>| {
        Ok::<_, Infallible>(item.unwrap_or_else(|status| ApiError(status).json().to_string()) + "\n")
    };
    let headers = [("content-type", "application/x-ndjson"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(items.map(line))).into_response()
}

pub fn internal(error: impl ToString) -> Status {
    Status::internal(error.to_string())
}

pub async fn relay<Q: Name + Default + 'static, A: Name + Default + 'static>(
    rpc: &'static str,
    caller: Caller,
    body: Bytes,
) -> Result<Response, ApiError> {
    let request: Q =
        json::parse(&body).map_err(|_| Status::invalid_argument(format!("the body is not a {} in JSON", Q::NAME)))?;
    Ok(lines(caller.open::<Q, A>(rpc, request).await?.map(|answer| json::line(&answer?).map_err(internal))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_passed_on_and_a_fault_is_not() {
        let told = |code| ApiError(Status::new(code, "os error 111")).json().to_string().contains("os error");
        assert!([Code::NotFound, Code::PermissionDenied, Code::InvalidArgument].into_iter().all(told));
        assert!(![Code::Unavailable, Code::Internal, Code::Unknown, Code::DataLoss].into_iter().any(told));
    }
}
