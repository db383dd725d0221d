//! The Connect protocol (connectrpc.com/docs/protocol), by which plain HTTP and JSON reach the gRPC handlers.

use std::{convert::Infallible, sync::LazyLock, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use http::{
    HeaderValue, Method, Request, Response, StatusCode, Version,
    header::{ALLOW, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, ORIGIN},
};
use prost::{
    Message,
    bytes::{Buf, BufMut, Bytes},
};
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, MethodDescriptor};
use sayso_core::call::limits;
use serde_json::{Value, json};
use tokio::time::timeout;
use tonic::{
    Code, Status, Streaming,
    body::Body,
    client::Grpc,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
};

use super::{budget::Charge, routes::Dispatch, telemetry::TRACEPARENT};
use crate::proto;

/// A message in a stream follows a byte of flags and four of length.
const ENVELOPE: usize = 5;
const END_OF_STREAM: u8 = 2;
const DISCARD_FOR: Duration = Duration::from_secs(2);

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::new();
    // An RPC whose descriptor could not be added is unknown.
    pool.decode_file_descriptor_set(proto::DESCRIPTORS).ok();
    pool.decode_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET).ok();
    pool
});

/// How one request and its answer are encoded.
#[derive(Clone, Copy)]
pub struct Connect {
    content_type: &'static str,
    is_json: bool,
    is_stream: bool,
}

const JSON: Connect = Connect { content_type: "application/json", is_json: true, is_stream: false };
const ENCODINGS: [Connect; 4] = [
    JSON,
    Connect { content_type: "application/proto", is_json: false, is_stream: false },
    Connect { content_type: "application/connect+json", is_json: true, is_stream: true },
    Connect { content_type: "application/connect+proto", is_json: false, is_stream: true },
];

impl Connect {
    /// `None` for gRPC. The error is the whole response to a request that is neither.
    pub fn of(request: &Request<Body>) -> Result<Option<Self>, Box<Response<Body>>> {
        let content_type = request.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        if request.version() == Version::HTTP_2 && content_type.starts_with(b"application/grpc") {
            return Ok(None);
        }
        let refuse = |http_status, status| {
            let mut response = JSON.error(&status);
            *response.status_mut() = http_status;
            response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
            Err(Box::new(response))
        };
        // A browser names the origin in every POST, even to a host name that has been pointed at this machine.
        if request.headers().contains_key(ORIGIN) {
            return refuse(StatusCode::FORBIDDEN, Status::permission_denied("a web page may not call this API"));
        }
        if request.method() != Method::POST {
            return refuse(StatusCode::METHOD_NOT_ALLOWED, Status::unimplemented("every RPC takes a POST"));
        }
        if method(request.uri().path()).is_none() {
            return refuse(StatusCode::NOT_FOUND, no_such_rpc());
        }
        let media_type = content_type.split(|byte| *byte == b';').next().unwrap_or_default().trim_ascii();
        match ENCODINGS.into_iter().find(|one| one.content_type.as_bytes().eq_ignore_ascii_case(media_type)) {
            None => refuse(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                Status::invalid_argument("send the header `content-type: application/json`"),
            ),
            found => Ok(found),
        }
    }

    /// Makes the call over gRPC within this process. The request has been let in, and its body is being charged for.
    pub(super) async fn call(
        self,
        routes: Dispatch,
        request: Request<Body>,
        charge: &Charge,
    ) -> Result<Response<Body>, Status> {
        let (parts, body) = request.into_parts();
        let path = parts.uri.path_and_query().cloned().ok_or_else(no_such_rpc)?;
        let method = method(path.path()).ok_or_else(no_such_rpc)?;
        if method.is_server_streaming() != self.is_stream {
            let wanted = if self.is_stream { JSON.content_type } else { "application/connect+json" };
            return Err(Status::invalid_argument(format!("{} takes `content-type: {wanted}`", method.name())));
        }
        let encodings = [CONTENT_ENCODING, HeaderName::from_static("connect-content-encoding")];
        if encodings.iter().filter_map(|name| parts.headers.get(name)).any(|encoding| encoding != "identity") {
            return Err(Status::unimplemented("the request is compressed, and only `identity` is supported"));
        }
        let mut request = tonic::Request::new(self.decode(read(body).await?, method.input())?);
        *request.extensions_mut() = parts.extensions;
        if let Some(value) = parts.headers.get(TRACEPARENT).and_then(|value| value.as_bytes().try_into().ok()) {
            request.metadata_mut().insert(TRACEPARENT, value);
        }
        let mut grpc = Grpc::new(routes).max_decoding_message_size(usize::MAX);
        let Ok(()) = grpc.ready().await;
        let mut answers = grpc.server_streaming(request, path, Encoded).await?.into_inner();
        if self.is_stream {
            return Ok(self.stream(answers, method.output()));
        }
        let answer = answers.message().await?.ok_or_else(|| Status::internal("the handler gave no answer"))?;
        let answer = self.encode(answer, method.output())?;
        charge.grow_to_fit(answer.len())?;
        Ok(self.whole(answer))
    }

    pub fn error(self, status: &Status) -> Response<Body> {
        if self.is_stream {
            return self.whole(end_of_stream(Some(status)));
        }
        let mut response = JSON.whole(error_json(status).to_string().into());
        *response.status_mut() = StatusCode::from_u16(code(status.code()).1).unwrap_or(StatusCode::BAD_GATEWAY);
        response
    }

    fn decode(self, mut body: Bytes, kind: MessageDescriptor) -> Result<Bytes, Status> {
        if self.is_stream {
            let flags = body.try_get_u8().ok();
            if flags != Some(0) || body.try_get_u32().ok() != u32::try_from(body.len()).ok() {
                return Err(Status::invalid_argument("the body is not one message in an envelope"));
            }
        }
        if !self.is_json {
            return Ok(body);
        }
        let mut json = serde_json::Deserializer::from_slice(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&body));
        let message = DynamicMessage::deserialize(kind.clone(), &mut json).and_then(|read| json.end().map(|()| read));
        message.map(|message| message.encode_to_vec().into()).map_err(|error| not_the_message(&kind, &error))
    }

    fn encode(self, message: Bytes, kind: MessageDescriptor) -> Result<Bytes, Status> {
        if !self.is_json {
            return Ok(message);
        }
        let message = DynamicMessage::decode(kind, message).map_err(|error| Status::internal(error.to_string()))?;
        serde_json::to_vec(&message).map(Bytes::from).map_err(|error| Status::internal(error.to_string()))
    }

    fn stream(self, answers: Streaming<Bytes>, kind: MessageDescriptor) -> Response<Body> {
        let frames = stream::unfold(Some((answers, kind)), move |open| async move {
            let (mut answers, kind) = open?;
            let next = answers.message().await;
            Some(match next.and_then(|next| next.map(|message| self.encode(message, kind.clone())).transpose()) {
                Ok(Some(message)) => (enveloped(0, &message), Some((answers, kind))),
                ended => (end_of_stream(ended.err().as_ref()), None),
            })
        });
        self.response(axum::body::Body::from_stream(frames.map(Ok::<_, Infallible>)))
    }

    fn whole(self, body: Bytes) -> Response<Body> {
        let length = body.len();
        let mut response = self.response(body.into());
        response.headers_mut().insert(CONTENT_LENGTH, length.into());
        response
    }

    fn response(self, body: axum::body::Body) -> Response<Body> {
        let mut response = Response::new(Body::new(body));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(self.content_type));
        response
    }
}

fn method(path: &str) -> Option<MethodDescriptor> {
    let (service, name) = path.strip_prefix('/')?.split_once('/')?;
    POOL.get_service_by_name(service)?.methods().find(|method| method.name() == name)
}

fn no_such_rpc() -> Status {
    Status::unimplemented("there is no such RPC")
}

async fn read(body: Body) -> Result<Bytes, Status> {
    let mut chunks = axum::body::Body::new(body).into_data_stream();
    let mut whole = Vec::new();
    while let Some(chunk) = chunks.next().await {
        whole.extend_from_slice(&chunk.map_err(|error| Status::from_error(error.into_inner()))?);
        limits::REQUEST.check("the request", whole.len()).map_err(|over| Status::invalid_argument(over.to_string()))?;
    }
    Ok(whole.into())
}

/// Reads a refused request to its end. Over HTTP/1.1 its connection would otherwise close while the client was still
/// writing, and the client would see that in place of the refusal.
pub async fn discard(request: Request<Body>) {
    if request.version() != Version::HTTP_2 {
        let chunks = axum::body::Body::new(request.into_body()).into_data_stream();
        timeout(DISCARD_FOR, chunks.try_for_each(async |_| Ok(()))).await.ok();
    }
}

/// The library quotes a value that has the wrong type, which could be a secret.
fn not_the_message(kind: &MessageDescriptor, error: &serde_json::Error) -> Status {
    let mut cause = error.to_string();
    if let Some((first, last)) = cause.find(['"', '`']).zip(cause.rfind(['"', '`'])).filter(|_| error.is_data()) {
        cause.replace_range(first..=last, "(left out)");
    }
    Status::invalid_argument(format!("the body is not a {} in JSON: {cause:.200}", kind.name()))
}

fn enveloped(flags: u8, message: &[u8]) -> Bytes {
    let mut frame = Vec::with_capacity(ENVELOPE + message.len());
    frame.put_u8(flags);
    frame.put_u32(message.len() as u32);
    frame.put_slice(message);
    frame.into()
}

fn end_of_stream(failure: Option<&Status>) -> Bytes {
    let end = failure.map_or(json!({}), |status| json!({"error": error_json(status)}));
    enveloped(END_OF_STREAM, end.to_string().as_bytes())
}

fn error_json(status: &Status) -> Value {
    json!({"code": code(status.code()).0, "message": status.message()})
}

/// Its name in Connect, and its HTTP status.
fn code(code: Code) -> (&'static str, u16) {
    match code {
        Code::Cancelled => ("canceled", 499),
        Code::Ok | Code::Unknown => ("unknown", 500),
        Code::InvalidArgument => ("invalid_argument", 400),
        Code::DeadlineExceeded => ("deadline_exceeded", 504),
        Code::NotFound => ("not_found", 404),
        Code::AlreadyExists => ("already_exists", 409),
        Code::PermissionDenied => ("permission_denied", 403),
        Code::ResourceExhausted => ("resource_exhausted", 429),
        Code::FailedPrecondition => ("failed_precondition", 400),
        Code::Aborted => ("aborted", 409),
        Code::OutOfRange => ("out_of_range", 400),
        Code::Unimplemented => ("unimplemented", 501),
        Code::Internal => ("internal", 500),
        Code::Unavailable => ("unavailable", 503),
        Code::DataLoss => ("data_loss", 500),
        Code::Unauthenticated => ("unauthenticated", 401),
    }
}

/// Passes on messages that are already protobuf.
#[derive(Clone, Copy)]
struct Encoded;

impl Codec for Encoded {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }
}

impl Decoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
