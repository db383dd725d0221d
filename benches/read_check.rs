//! Compares a read check with a bare tonic echo: `cargo bench`.
//!
//! Both servers run in processes of their own, on a Unix socket and a current-thread runtime. One load generator sends
//! both the same bytes, in alternating rounds. It speaks HTTP/2 directly and checks answers after the clock has
//! stopped: a slow client would add the same cost to both sides, and so hide the difference.
//!
//! An unoptimised build (`cargo test --bench read_check`) makes a short run, whose figures mean nothing. Linux only.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context as _, Result, bail, ensure};
use h2::client::SendRequest;
use prost::{Message, bytes::Bytes};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tonic::codegen::BoxFuture;

#[allow(dead_code, clippy::allow_attributes_without_reason, reason = "generated for the whole API")]
mod pb {
    tonic::include_proto!("sayso.v1");
}

const SHORT_RUN: bool = cfg!(debug_assertions);
const ROUNDS: usize = if SHORT_RUN { 3 } else { 9 };
const SERIAL_REQUESTS: usize = if SHORT_RUN { 100 } else { 5_000 };
const IN_FLIGHT: usize = 64;
const REQUESTS_EACH: usize = if SHORT_RUN { 5 } else { 500 };

const POLICY: &str = r#"version: 1
tools:
  list_pods: {level: read}
rules:
  - {name: namespaces, tools: [list_pods], unless: 'args.namespace in ["payments", "web", "checkout"]', effect: deny}
"#;

/// A read with 300 bytes of arguments, not in canonical form.
fn request(namespace: &str) -> pb::CheckToolRequest {
    let start = format!(
        r#"{{"namespace": "{namespace}", "limit": 50, "watch": false, "labels": {{"app": "storefront", "tier": "frontend", "track": "stable"}}, "fields": ["metadata.name", "status.phase", "spec.nodeName"], "continue": ""#
    );
    pb::CheckToolRequest {
        tool: "list_pods".into(),
        args_json: format!(r#"{start:x<298}"}}"#),
        requester: Some(pb::check_tool_request::Requester::Subject("alice@example.com".into())),
        conversation: "thread-1".into(),
        ..Default::default()
    }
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

struct Server {
    process: Child,
    socket: PathBuf,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Server {
    /// Runs a command whose last argument is to be the socket's path.
    fn start(command: &mut Command, socket: PathBuf) -> Result<Self> {
        let log = socket.with_extension("log");
        let process = command.arg(&socket).env_clear().stderr(fs::File::create(&log)?).spawn()?;
        let mut server = Self { process, socket };
        let began = Instant::now();
        while std::os::unix::net::UnixStream::connect(&server.socket).is_err() {
            if server.process.try_wait()?.is_some() || began.elapsed() > Duration::from_secs(60) {
                bail!("{command:?} did not start: {}", fs::read_to_string(log)?);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(server)
    }

    async fn connect(&self) -> Result<SendRequest<Bytes>> {
        let stream = UnixStream::connect(&self.socket).await?;
        let (client, connection) =
            h2::client::Builder::new().initial_connection_window_size(1 << 24).handshake(stream).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// User and system time, of all its threads.
    fn cpu_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.id()))?;
        let after_name = stat.rsplit(") ").next().unwrap_or_default();
        let ticks: Result<f64, _> = after_name.split(' ').skip(11).take(2).map(str::parse::<f64>).sum();
        // USER_HZ, which Linux fixes at 100.
        Ok(ticks? / 100.0)
    }

    fn peak_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }
}

/// Sends one request `count` times in turn. Returns each answer's latency and gRPC frame.
async fn send(mut client: SendRequest<Bytes>, message: Vec<u8>, count: usize) -> Result<Vec<(Duration, Vec<u8>)>> {
    let frame = Bytes::from([&[0][..], &u32::try_from(message.len())?.to_be_bytes(), &message].concat());
    let head = http::Request::post("http://localhost/sayso.v1.GateService/CheckTool")
        .header("content-type", "application/grpc")
        .header("te", "trailers")
        .body(())?;
    let mut answers = Vec::with_capacity(count);
    for _ in 0..count {
        let began = Instant::now();
        client = client.ready().await?;
        let (response, mut upload) = client.send_request(head.clone(), false)?;
        upload.send_data(frame.clone(), true)?;
        let (parts, mut body) = response.await?.into_parts();
        let mut answer = Vec::new();
        while let Some(chunk) = body.data().await.transpose()? {
            body.flow_control().release_capacity(chunk.len())?;
            answer.extend_from_slice(&chunk);
        }
        let trailers = body.trailers().await?.unwrap_or(parts.headers);
        ensure!(trailers.get("grpc-status").is_some_and(|status| status == "0"), "a request failed: {trailers:?}");
        answers.push((began.elapsed(), answer));
    }
    Ok(answers)
}

fn decode<M: Message + Default>(frame: &[u8]) -> Result<M> {
    Ok(M::decode(frame.get(5..).context("an answer with no message")?)?)
}

struct Round {
    p50_micros: f64,
    per_second: f64,
    cpu_micros: f64,
}

async fn measure(server: &Server, mut check: impl FnMut(&[u8]) -> Result<()>) -> Result<Round> {
    let (client, message) = (server.connect().await?, request("web").encode_to_vec());
    let serial = tokio::spawn(send(client.clone(), message.clone(), SERIAL_REQUESTS)).await??;

    let (cpu_before, began) = (server.cpu_seconds()?, Instant::now());
    let senders: JoinSet<_> = (0..IN_FLIGHT).map(|_| send(client.clone(), message.clone(), REQUESTS_EACH)).collect();
    let parallel = senders.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
    let (elapsed, cpu) = (began.elapsed(), server.cpu_seconds()? - cpu_before);

    serial.iter().chain(parallel.iter().flatten()).try_for_each(|(_, answer)| check(answer))?;
    let requests = (IN_FLIGHT * REQUESTS_EACH) as f64;
    Ok(Round {
        p50_micros: Spread::of(serial.iter().map(|(latency, _)| latency.as_secs_f64() * 1e6)).median,
        per_second: requests / elapsed.as_secs_f64(),
        cpu_micros: cpu * 1e6 / requests,
    })
}

struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Spread {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        Self { least: values[0], median: values[values.len() / 2], most: values[values.len() - 1] }
    }

    fn show(&self, digits: usize) -> String {
        format!("{:.digits$} ({:.digits$} to {:.digits$})", self.median, self.least, self.most)
    }
}

fn report(rounds: &[[Round; 2]], [echo_mib, sayso_mib]: [f64; 2]) {
    println!("Medians of {} rounds, with their range. Each ratio is taken within a round.\n", rounds.len());
    println!("{:<28}{:<28}{:<28}sayso / echo", "", "echo", "sayso");
    let row = |name: &str, digits, pick: fn(&Round) -> f64| {
        let [echo, sayso] = [0, 1].map(|side| Spread::of(rounds.iter().map(|pair| pick(&pair[side]))).show(digits));
        let ratio = Spread::of(rounds.iter().map(|[echo, sayso]| pick(sayso) / pick(echo)));
        println!("{name:<28}{echo:<28}{sayso:<28}{}", ratio.show(2));
        ratio.median
    };
    let latency = row("p50, 1 in flight (µs)", 1, |round| round.p50_micros);
    let throughput = row("requests/s, 64 in flight", 0, |round| round.per_second);
    row("server CPU a request (µs)", 1, |round| round.cpu_micros);
    println!("{:<28}{echo_mib:<28.1}{sayso_mib:.1}\n", "peak RSS (MiB)");

    let target = |met, name: String| println!("{:<8}{name}", if met { "met" } else { "MISSED" });
    target(latency <= 1.75, format!("p50 within 1.75 times the echo's: {latency:.2}"));
    target(throughput >= 0.4, format!("at least 40% of the echo's throughput: {:.0}%", throughput * 100.0));
    target(sayso_mib < 32.0, format!("peak RSS under 32 MiB: {sayso_mib:.1}"));
    if SHORT_RUN {
        println!("\nThis build is not optimised. Run `cargo bench` for real figures.");
    }
}

/// Fails unless the audit holds exactly these checks.
async fn check_journal(sidecar: &Server, state: &Path, mut answered: Vec<String>) -> Result<()> {
    let mut request = tonic::Request::new(pb::StreamAuditRequest {
        kinds: vec![pb::EventKind::Checked.into()],
        ..Default::default()
    });
    let token = fs::read_to_string(state.join("tokens/admin.token"))?;
    request.metadata_mut().insert("authorization", format!("Bearer {}", token.trim()).parse()?);
    let address = format!("unix://{}", sidecar.socket.display());
    let mut admin = pb::admin_service_client::AdminServiceClient::connect(address).await?;
    let mut stream = admin.stream_audit(request).await?.into_inner();
    let mut recorded = Vec::new();
    while let Some(item) = stream.message().await? {
        recorded.extend(item.event.map(|event| event.decision_id));
    }
    answered.sort();
    recorded.sort();
    ensure!(recorded == answered, "the journal's {} checks are not the {} answered", recorded.len(), answered.len());
    println!("Every answer was right, and the journal holds all {} checks.", answered.len());
    Ok(())
}

async fn compare() -> Result<()> {
    // The journal goes on the build's disk, since /tmp may be in memory. The sockets need a short path.
    let (disk, sockets) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, tempfile::tempdir()?);
    fs::write(disk.path().join("policy.yaml"), POLICY)?;
    let serve = "serve --policy policy.yaml --state-dir state --listen 127.0.0.1:0 --http 127.0.0.1:0 --socket";
    let mut sayso = Command::new(env!("CARGO_BIN_EXE_sayso"));
    let sidecar = Server::start(sayso.current_dir(&disk).args(serve.split(' ')), sockets.path().join("sayso.sock"))?;
    let echo = Server::start(Command::new(env::current_exe()?).arg("echo"), sockets.path().join("echo.sock"))?;

    let control = send(sidecar.connect().await?, request("kube-system").encode_to_vec(), 1).await?;
    let denial: pb::CheckToolResponse = decode(&control[0].1)?;
    ensure!(denial.reason() == pb::Reason::RuleDenied, "the rule does not apply to this call: {denial:?}");

    let (sent, mut answered, mut rounds) = (request("web"), vec![denial.decision_id], Vec::new());
    for _ in 0..=ROUNDS {
        let echoed = measure(&echo, |frame| {
            ensure!(decode::<pb::CheckToolRequest>(frame)? == sent, "a wrong echo");
            Ok(())
        });
        let checked = measure(&sidecar, |frame| {
            let answer: pb::CheckToolResponse = decode(frame)?;
            ensure!(answer.verdict() == pb::Verdict::Allow, "a wrong answer: {answer:?}");
            answered.push(answer.decision_id);
            Ok(())
        });
        rounds.push([echoed.await?, checked.await?]);
    }
    let peaks = [echo.peak_mib()?, sidecar.peak_mib()?];
    check_journal(&sidecar, &disk.path().join("state"), answered).await?;
    // The first round only warms up.
    report(&rounds[1..], peaks);
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match &env::args().collect::<Vec<_>>()[..] {
        [_, role, socket] if role == "echo" => {
            let incoming = tokio_stream::wrappers::UnixListenerStream::new(UnixListener::bind(socket)?);
            Ok(tonic::transport::Server::builder().add_service(Echo).serve_with_incoming(incoming).await?)
        }
        _ => compare().await,
    }
}
