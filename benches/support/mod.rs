//! What the benchmarks share: a server in a process of its own, a load generator, and statistics.
//!
//! The generator speaks HTTP/2 directly and checks answers after the clock has stopped: a slow client would add the
//! same cost to both sides of a comparison, and so hide the difference.
//!
//! An unoptimised build (`cargo test --benches`) makes a short run, whose figures mean nothing. Linux only.
#![allow(dead_code, reason = "each benchmark uses a part")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use h2::client::SendRequest;
use prost::{Message, bytes::Bytes};
use tokio::net::UnixStream;
use tokio::task::JoinSet;

#[allow(clippy::allow_attributes_without_reason, reason = "generated for the whole API")]
pub mod pb {
    use tonic_prost::ProstCodec as Codec;

    tonic::include_proto!("sayso.v1");
}

pub const SHORT_RUN: bool = cfg!(debug_assertions);
pub const ROUNDS: usize = if SHORT_RUN { 3 } else { 15 };
pub const SERIAL_REQUESTS: usize = if SHORT_RUN { 100 } else { 5_000 };
pub const SPENDS: usize = if SHORT_RUN { 5 } else { 200 };
pub const IN_FLIGHT: usize = 64;
pub const REQUESTS_EACH: usize = if SHORT_RUN { 5 } else { 500 };

pub const POLICY: &str = r#"version: 1
tools:
  list_pods: {level: read}
  scale: {level: confirm}
roles:
  operator: [alice@example.com]
rules:
  - {name: namespaces, tools: [list_pods], unless: 'args.namespace in ["payments", "web", "checkout"]', effect: deny}
"#;

/// A read with 300 bytes of arguments, not in canonical form.
pub fn request(namespace: &str) -> pb::CheckToolRequest {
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

pub struct Server {
    pub process: Child,
    pub socket: PathBuf,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Server {
    /// Runs a command whose last argument is to be the socket's path.
    pub fn start(command: &mut Command, socket: PathBuf) -> Result<Self> {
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

    /// A sidecar with `policy.yaml` and this state folder, both in `disk`.
    pub fn sayso(disk: &Path, state: &str, sockets: &Path, flags: &[&str]) -> Result<Self> {
        let mut serve = Command::new(env!("CARGO_BIN_EXE_sayso"));
        serve.current_dir(disk).args("serve --policy policy.yaml --listen 127.0.0.1:0 --http 127.0.0.1:0".split(' '));
        Self::start(serve.args(flags).args(["--state-dir", state, "--socket"]), sockets.join(format!("{state}.sock")))
    }

    pub fn address(&self) -> String {
        format!("unix://{}", self.socket.display())
    }

    pub async fn connect(&self) -> Result<SendRequest<Bytes>> {
        let stream = UnixStream::connect(&self.socket).await?;
        let (client, connection) =
            h2::client::Builder::new().initial_connection_window_size(1 << 24).handshake(stream).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    pub fn peak_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }
}

/// User and system time, of all its threads.
pub fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let after_name = stat.rsplit(") ").next().unwrap_or_default();
    let ticks: Result<f64, _> = after_name.split(' ').skip(11).take(2).map(str::parse::<f64>).sum();
    // USER_HZ, which Linux fixes at 100.
    Ok(ticks? / 100.0)
}

/// Sends one request `count` times in turn. Returns each answer's latency and gRPC frame.
pub async fn send(mut client: SendRequest<Bytes>, message: Vec<u8>, count: usize) -> Result<Vec<(Duration, Vec<u8>)>> {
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

pub fn decode<M: Message + Default>(frame: &[u8]) -> Result<M> {
    Ok(M::decode(frame.get(5..).context("an answer with no message")?)?)
}

#[derive(Clone, Copy)]
pub struct Round {
    pub p50_micros: f64,
    pub per_second: f64,
    pub cpu_micros: f64,
}

pub async fn measure(
    server: &Server,
    request: &pb::CheckToolRequest,
    mut check: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Round> {
    let client = server.connect().await?;
    let message = request.encode_to_vec();
    let serial = tokio::spawn(send(client.clone(), message.clone(), SERIAL_REQUESTS)).await??;

    let cpu_before = cpu_seconds(server.process.id())?;
    let began = Instant::now();
    let senders: JoinSet<_> = (0..IN_FLIGHT).map(|_| send(client.clone(), message.clone(), REQUESTS_EACH)).collect();
    let parallel = senders.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
    let elapsed = began.elapsed();
    let cpu = cpu_seconds(server.process.id())? - cpu_before;

    serial.iter().chain(parallel.iter().flatten()).try_for_each(|(_, answer)| check(answer))?;
    let requests = (IN_FLIGHT * REQUESTS_EACH) as f64;
    Ok(Round {
        p50_micros: Spread::of(serial.iter().map(|(latency, _)| latency.as_secs_f64() * 1e6)).median,
        per_second: requests / elapsed.as_secs_f64(),
        cpu_micros: cpu * 1e6 / requests,
    })
}

pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Spread {
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        Self { least: values[0], median: values[values.len() / 2], most: values[values.len() - 1] }
    }

    pub fn show(&self, digits: usize) -> String {
        format!("{:.digits$} ({:.digits$} to {:.digits$})", self.median, self.least, self.most)
    }
}

/// Prints two columns and their ratio, and returns the ratio's median. Each ratio is taken within a round.
pub fn compare(name: &str, digits: usize, pairs: impl Iterator<Item = [f64; 2]> + Clone) -> f64 {
    let [base, other] = [0, 1].map(|side| Spread::of(pairs.clone().map(|pair| pair[side])).show(digits));
    let ratio = Spread::of(pairs.map(|[base, other]| other / base));
    println!("{name:<28}{base:<28}{other:<28}{}", ratio.show(2));
    ratio.median
}

/// Prints a table of rounds, and returns the ratios of p50, throughput and CPU.
pub fn compare_rounds([base, other]: [&str; 2], rounds: &[[Round; 2]]) -> [f64; 3] {
    println!("\n{:<28}{base:<28}{other:<28}ratio", format!("median (range) of {}", rounds.len()));
    let row = |name, digits, pick: fn(&Round) -> f64| {
        compare(name, digits, rounds.iter().map(|pair| pair.each_ref().map(pick)))
    };
    [
        row("p50, 1 in flight (µs)", 1, |round| round.p50_micros),
        row("requests/s, 64 in flight", 0, |round| round.per_second),
        row("server CPU a request (µs)", 1, |round| round.cpu_micros),
    ]
}

pub fn target(met: bool, name: String) {
    let word = if SHORT_RUN {
        "(debug)"
    } else if met {
        "met"
    } else {
        "MISSED"
    };
    println!("{word:<8}{name}");
}

/// Passes an ALLOW, and keeps its id.
pub fn allowed(answered: &mut Vec<String>) -> impl FnMut(&[u8]) -> Result<()> {
    move |frame| {
        let answer: pb::CheckToolResponse = decode(frame)?;
        ensure!(answer.verdict() == pb::Verdict::Allow, "a wrong answer: {answer:?}");
        answered.push(answer.decision_id);
        Ok(())
    }
}

/// A request with the token of this kind from a state folder.
pub fn signed<T>(state: &Path, kind: &str, message: T) -> Result<tonic::Request<T>> {
    let mut request = tonic::Request::new(message);
    let token = fs::read_to_string(state.join(format!("tokens/{kind}.token")))?;
    request.metadata_mut().insert("authorization", format!("Bearer {}", token.trim()).parse()?);
    Ok(request)
}

/// Fails unless the audit holds exactly these checks.
pub async fn check_journal(sidecar: &Server, state: &Path, mut answered: Vec<String>) -> Result<()> {
    let request = signed(
        state,
        "admin",
        pb::StreamAuditRequest { kinds: vec![pb::EventKind::Checked.into()], ..Default::default() },
    )?;
    let mut admin = pb::admin_service_client::AdminServiceClient::connect(sidecar.address()).await?;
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

pub fn median_micros(times: impl Iterator<Item = Duration>) -> f64 {
    Spread::of(times.map(|time| time.as_secs_f64() * 1e6)).median
}

/// `SPENDS` different confirm calls, numbered from `first`.
pub fn confirm_calls(first: i32) -> Vec<pb::CheckToolRequest> {
    let call = |number| pb::CheckToolRequest { tool: "scale".into(), ..request(&format!("web-{number}")) };
    (first..).take(SPENDS).map(call).collect()
}

/// Raises each call, and approves it with this decision.
pub async fn approve(
    sidecar: &Server,
    state: &Path,
    calls: &[pb::CheckToolRequest],
    decision: pb::Decision,
) -> Result<()> {
    let mut gate = pb::gate_service_client::GateServiceClient::connect(sidecar.address()).await?;
    let mut approvals = pb::approval_service_client::ApprovalServiceClient::connect(sidecar.address()).await?;
    for call in calls {
        let approval_id =
            gate.check_tool(call.clone()).await?.into_inner().approval.context("the call was not held")?.id;
        let items = vec![pb::Decision { approval_id, choice: pb::Choice::Approve.into(), ..decision.clone() }];
        let answer = Some(pb::record_approval_request::Answer::Decisions(pb::Decisions { items }));
        let vote = pb::RecordApprovalRequest { subject: "alice@example.com".into(), answer, groups: Vec::new() };
        approvals.record_approval(signed(state, "approver", vote)?).await?;
    }
    Ok(())
}

/// The median time in which these calls are given a grant, each for this reason.
pub async fn time_grants(sidecar: &Server, calls: &[pb::CheckToolRequest], reason: pb::Reason) -> Result<f64> {
    let client = sidecar.connect().await?;
    let mut times = Vec::new();
    for call in calls {
        let (time, frame) = send(client.clone(), call.encode_to_vec(), 1).await?.remove(0);
        let answer: pb::CheckToolResponse = decode(&frame)?;
        ensure!(answer.reason() == reason && !answer.grant.is_empty(), "a wrong answer: {answer:?}");
        times.push(time);
    }
    Ok(median_micros(times.into_iter()))
}

/// The median time to spend an approval.
pub async fn spends(sidecar: &Server, state: &Path, first: i32) -> Result<f64> {
    let calls = confirm_calls(first);
    approve(sidecar, state, &calls, pb::Decision::default()).await?;
    time_grants(sidecar, &calls, pb::Reason::Approved).await
}
