//! Compares a read check with a bare tonic echo, and with one whose requester is a JWT: `cargo bench --profile dist --bench read_check`.
//!
//! Both servers run in processes of their own, on a Unix socket and a current-thread runtime. One load generator sends
//! both the same bytes, in alternating rounds.

mod support;

use std::convert::Infallible;
use std::process::Command;
use std::task::{Context, Poll};
use std::{env, fs};

use anyhow::{Result, ensure};
use jsonwebtoken::{EncodingKey, Header};
use prost::Message;
use support::*;
use tokio::net::UnixListener;
use tonic::codegen::BoxFuture;

const ISSUER: &str = "identity: {issuers: [{issuer: idp, hmac_secret_file: secret, requester_audience: agent}]}";
const SECRET: &str = "a-secret-for-this-benchmark-0123456789";

/// Of about 800 bytes, as an RSA-signed one with a few groups is. Once it is remembered, its algorithm costs nothing.
fn token() -> Result<String> {
    let claims = serde_json::json!({
        "iss": "idp", "aud": "agent", "sub": "alice@example.com", "exp": u32::MAX,
        "groups": ["sre", "platform", "on-call", "everyone"], "padding": "x".repeat(400),
    });
    Ok(sayso_core::jwt::sign(&Header::default(), &claims, &EncodingKey::from_secret(SECRET.as_bytes())?)?)
}

/// Decodes a request and sends it back, with the plumbing that tonic generates for any unary RPC.
#[derive(Clone)]
struct Echo;

impl tonic::server::NamedService for Echo {
    const NAME: &'static str = "sayso.v1.GateService";
}

impl tower::Service<http::Request<tonic::body::Body>> for Echo {
    type Response = http::Response<tonic::body::Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<tonic::body::Body>) -> Self::Future {
        let echo = tower::service_fn(|request: tonic::Request<pb::CheckToolRequest>| async {
            Ok(tonic::Response::new(request.into_inner()))
        });
        Box::pin(
            async move { Ok(tonic::server::Grpc::new(tonic_prost::ProstCodec::default()).unary(echo, request).await) },
        )
    }
}

async fn run() -> Result<()> {
    // The journal goes on the build's disk, since /tmp may be in memory. The sockets need a short path.
    let disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let sockets = tempfile::tempdir()?;
    fs::write(disk.path().join("policy.yaml"), [POLICY, ISSUER].concat())?;
    fs::write(disk.path().join("secret"), SECRET)?;
    let sidecar = Server::sayso(disk.path(), "state", sockets.path(), &[])?;
    let echo = Server::start(Command::new(env::current_exe()?).arg("echo"), sockets.path().join("echo.sock"))?;

    let control = send(sidecar.connect().await?, request("kube-system").encode_to_vec(), 1).await?;
    let denial: pb::CheckToolResponse = decode(&control[0].1)?;
    ensure!(denial.reason() == pb::Reason::RuleDenied, "the rule does not apply to this call: {denial:?}");

    let named = request("web");
    let verified =
        pb::CheckToolRequest { requester: Some(pb::check_tool_request::Requester::Token(token()?)), ..named.clone() };
    let mut answered = vec![denial.decision_id];
    let mut against_echo = Vec::new();
    let mut against_subject = Vec::new();
    for _ in 0..=ROUNDS {
        let echoed = measure(&echo, &named, |frame| {
            ensure!(decode::<pb::CheckToolRequest>(frame)? == named, "a wrong echo");
            Ok(())
        });
        let echoed = echoed.await?;
        let checked = measure(&sidecar, &named, allowed(&mut answered)).await?;
        against_echo.push([echoed, checked]);
        against_subject.push([checked, measure(&sidecar, &verified, allowed(&mut answered)).await?]);
    }
    let echo_mib = echo.peak_mib()?;
    let sayso_mib = sidecar.peak_mib()?;
    check_journal(&sidecar, &disk.path().join("state"), answered).await?;

    // The first round only warms up.
    let [latency, throughput, _] = compare_rounds(["echo", "sayso"], &against_echo[1..]);
    println!("{:<28}{echo_mib:<28.1}{sayso_mib:.1}", "peak RSS (MiB)");
    let [jwt_latency, _, jwt_cpu] = compare_rounds(["bare subject", "cached JWT"], &against_subject[1..]);
    println!();
    target(latency <= 1.75, format!("p50 within 1.75 times the echo's: {latency:.2}"));
    target(throughput >= 0.4, format!("at least 40% of the echo's throughput: {:.0}%", throughput * 100.0));
    target(sayso_mib < 32.0, format!("peak RSS under 32 MiB: {sayso_mib:.1}"));
    target(
        jwt_latency.max(jwt_cpu) <= 1.2,
        format!("a cached JWT within 1.2 times: p50 {jwt_latency:.2}, CPU {jwt_cpu:.2}"),
    );
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match &env::args().collect::<Vec<_>>()[..] {
        [_, role, socket] if role == "echo" => {
            let incoming = tokio_stream::wrappers::UnixListenerStream::new(UnixListener::bind(socket)?);
            Ok(tonic::transport::Server::builder().add_service(Echo).serve_with_incoming(incoming).await?)
        }
        _ => run().await,
    }
}
