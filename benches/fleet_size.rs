//! How a fleet fares as it grows: `scripts/with-postgres cargo bench --profile dist --bench fleet_size`.
//!
//! Guarded calls a second on 1 to 30 sidecars, and whole cycles a second on 10 at a distance from the database. Each
//! sidecar has one caller. The database, the callers and the delay share the machine.

mod support;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use pb::{approval_service_client::ApprovalServiceClient, gate_service_client::GateServiceClient};
use support::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, tcp};
use tokio::task::JoinSet;
use tokio_postgres::{Client, NoTls};

const RUN_FOR: Duration = Duration::from_millis(if SHORT_RUN { 200 } else { 4000 });
const SIZES: &[usize] = if SHORT_RUN { &[1, 2] } else { &[1, 4, 8, 30] };
const PODS: usize = if SHORT_RUN { 2 } else { 10 };

const UNATTENDED: &str = "  - {name: alone, tools: [scale], when: has(args.alone), effect: unattended}\n";

struct Bench {
    server: String,
    admin: Client,
    disk: tempfile::TempDir,
    sockets: tempfile::TempDir,
    fleets: usize,
}

struct Pod {
    server: Server,
    state: PathBuf,
}

impl Bench {
    /// Starts sidecars on a new database, which they reach at `server`.
    async fn fleet(&mut self, server: &str, size: usize, agent_of: fn(usize) -> usize) -> Result<Vec<Pod>> {
        self.fleets += 1;
        let database = format!("fleet{}", self.fleets);
        self.admin.batch_execute(&format!("create database {database}")).await?;
        let start = |number| {
            let name = format!("{database}-{number}");
            let flags = ["--store", &format!("{server}/{database}"), "--agent", &format!("agent-{}", agent_of(number))];
            let server = Server::sayso(self.disk.path(), &name, self.sockets.path(), &flags)?;
            Ok(Pod { server, state: self.disk.path().join(name) })
        };
        let pods = (0..size).map(start).collect::<Result<Vec<_>>>()?;
        // They publish their keys and roles meanwhile.
        tokio::time::sleep(Duration::from_secs(2)).await;
        Ok(pods)
    }
}

impl Pod {
    /// How many commits it has made, and in how many tries.
    async fn commits_and_tries(&self) -> Result<[f64; 2]> {
        let log = fs::read_to_string(self.server.socket.with_extension("log"))?;
        let address = log.split(r#""http":""#).nth(1).and_then(|rest| rest.split('"').next()).context("no address")?;
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
        let mut metrics = String::new();
        stream.read_to_string(&mut metrics).await?;
        let value = |name| metrics.lines().find_map(|line| line.strip_prefix(name)?.parse().ok()).context("no metric");
        Ok([value("sayso_store_commits_total ")?, value("sayso_store_tries_total ")?])
    }
}

/// Repeats each caller's work, and returns how many were done a second and the tries that a commit took.
async fn rate<F>(pods: &[Pod], caller: impl Fn(usize) -> F) -> Result<(f64, f64)>
where
    F: Future<Output = Result<usize>> + Send + 'static,
{
    let totals = async || {
        let mut totals = [0.0; 2];
        for pod in pods {
            let [commits, tries] = pod.commits_and_tries().await?;
            totals = [totals[0] + commits, totals[1] + tries];
        }
        anyhow::Ok(totals)
    };
    let before = totals().await?;
    let began = Instant::now();
    let done =
        (0..pods.len()).map(caller).collect::<JoinSet<_>>().join_all().await.into_iter().sum::<Result<usize>>()?;
    let per_second = done as f64 / began.elapsed().as_secs_f64();
    let after = totals().await?;
    Ok((per_second, (after[1] - before[1]) / (after[0] - before[0])))
}

fn call(pod: usize, args_json: String) -> pb::CheckToolRequest {
    pb::CheckToolRequest { tool: "scale".into(), args_json, conversation: format!("thread-{pod}"), ..request("web") }
}

async fn unattended_calls(pod: usize, address: String) -> Result<usize> {
    let mut gate = GateServiceClient::connect(address).await?;
    let began = Instant::now();
    let mut done = 0;
    while began.elapsed() < RUN_FOR {
        let answer = gate.check_tool(call(pod, format!(r#"{{"alone":{done}}}"#))).await?.into_inner();
        ensure!(answer.reason() == pb::Reason::Unattended, "a wrong answer: {answer:?}");
        done += 1;
    }
    Ok(done)
}

/// Holds a call on the first sidecar, approves it on the second and spends it on the third.
async fn cycles(pod: usize, [holds, approves, spends]: [String; 3], approver: PathBuf) -> Result<usize> {
    let mut holds = GateServiceClient::connect(holds).await?;
    let mut approves = ApprovalServiceClient::connect(approves).await?;
    let mut spends = GateServiceClient::connect(spends).await?;
    let began = Instant::now();
    let mut done = 0;
    while began.elapsed() < RUN_FOR {
        let call = call(pod, format!(r#"{{"number":{done}}}"#));
        let held = holds.check_tool(call.clone()).await?.into_inner();
        let approval_id = held.approval.with_context(|| format!("the call was not held: {}", held.message))?.id;
        let items = vec![pb::Decision { approval_id, choice: pb::Choice::Approve.into(), ..Default::default() }];
        let answer = Some(pb::record_approval_request::Answer::Decisions(pb::Decisions { items }));
        let vote = pb::RecordApprovalRequest { subject: "alice@example.com".into(), answer, groups: Vec::new() };
        approves.record_approval(signed(&approver, "approver", vote)?).await?;
        let answer = spends.check_tool(call).await?.into_inner();
        ensure!(answer.reason() == pb::Reason::Approved, "a wrong answer: {answer:?}");
        done += 1;
    }
    Ok(done)
}

async fn cycle_rate(pods: &[Pod], step: usize) -> Result<(f64, f64)> {
    rate(pods, |pod| {
        let route = [0, 1, 2].map(|hop| &pods[(pod + hop * step) % pods.len()]);
        cycles(pod, route.map(|pod| pod.server.address()), route[1].state.clone())
    })
    .await
}

/// Passes bytes on, each `delay` after it came.
async fn relay(mut from: tcp::OwnedReadHalf, mut to: tcp::OwnedWriteHalf, delay: Duration) -> Result<()> {
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel::<(Instant, Vec<u8>)>();
    tokio::spawn(async move {
        while let Some((due, bytes)) = receiver.recv().await {
            tokio::time::sleep_until(due.into()).await;
            to.write_all(&bytes).await?;
        }
        anyhow::Ok(())
    });
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = from.read(&mut buffer).await? {
        sender.send((Instant::now() + delay, buffer[..count].to_vec()))?;
    }
    Ok(())
}

/// The URL of a way to the database that adds at least this much to each round trip.
async fn distant(server: &str, round_trip: Duration) -> Result<String> {
    let (user, address) = server.split_once('@').context("the database's URL names no user")?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("{user}@{}", listener.local_addr()?);
    let address = address.to_owned();
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            let far = TcpStream::connect(&address).await?;
            near.set_nodelay(true).and(far.set_nodelay(true))?;
            let ((from_near, mut to_near), (mut from_far, to_far)) = (near.into_split(), far.into_split());
            tokio::spawn(relay(from_near, to_far, round_trip));
            tokio::spawn(async move { tokio::io::copy(&mut from_far, &mut to_near).await });
        }
        anyhow::Ok(())
    });
    Ok(url)
}

async fn open(disk: &Path) -> Result<Bench> {
    let server = env::var("SAYSO_TEST_STORE").context("run this under scripts/with-postgres")?;
    let (admin, connection) = tokio_postgres::connect(&format!("{server}/postgres"), NoTls).await?;
    tokio::spawn(connection);
    let disk = tempfile::tempdir_in(disk)?;
    fs::write(disk.path().join("policy.yaml"), [POLICY, UNATTENDED].concat())?;
    Ok(Bench { server, admin, disk, sockets: tempfile::tempdir()?, fleets: 0 })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut bench = open(Path::new(env!("CARGO_TARGET_TMPDIR"))).await?;
    let server = bench.server.clone();
    let show = |(per_second, tries): (f64, f64)| format!("{per_second:.0} ({tries:.2})");
    let kinds = [("an agent each", (|number| number) as fn(usize) -> usize), ("all of one agent", |_| 0)];
    for (kind, agent_of) in kinds {
        println!("\n{kind:<20}{:<28}hold, approve, spend", "unattended calls/s (tries)");
        let mut rates = Vec::new();
        for &size in SIZES {
            let pods = bench.fleet(&server, size, agent_of).await?;
            let calls = rate(&pods, |pod| unattended_calls(pod, pods[pod].server.address())).await?;
            let (cycles, tries) = cycle_rate(&pods, 0).await?;
            println!("{size:<20}{:<28}{}", show(calls), show((3.0 * cycles, tries)));
            rates.push([calls, (cycles, tries)]);
        }
        for (one, eight) in rates[0].iter().zip(rates.get(2).into_iter().flatten()) {
            let ratio = eight.0 / one.0;
            target(ratio >= 0.7 && eight.1 < 1.1, format!("8 at 0.7 of one's rate, in under 1.1 tries: {ratio:.2}"));
        }
    }

    println!("\n{:<20}{:<28}each step on another pod", "round trip (ms)", "cycles/s (tries)");
    for millis in [0, 1, 5, 20] {
        let url = if millis == 0 { server.clone() } else { distant(&server, Duration::from_millis(millis)).await? };
        let pods = bench.fleet(&url, PODS, |_| 0).await?;
        println!("{millis:<20}{:<28}{}", show(cycle_rate(&pods, 0).await?), show(cycle_rate(&pods, 1).await?));
    }
    Ok(())
}
