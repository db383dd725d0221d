//! What a lone sidecar stores, and how soon it finds it: `cargo bench --profile dist --bench storage`.
//!
//! First the bytes on disk for each closed approval, as a steady churn goes on. Then the time to find one approval's
//! events, in two journals of which one is ten times as long. Those alternate in one run, and are filled with reads.

mod support;

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use prost::Message;
use support::*;
use tokio::task::JoinSet;

const CHURN_FOR: Duration = Duration::from_secs(if SHORT_RUN { 2 } else { 30 });
const POINTS: u32 = 6;
/// The least that the shorter journal holds.
const EVENTS: usize = if SHORT_RUN { 640 } else { 135_000 };
/// A raise, its check, a vote, a spending and its check.
const EVENTS_OF_A_CALL: usize = 5;
const LIMITS: &str = "approvals: {max_pending: 1000, max_raised: 1GiB}\n";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let sockets = tempfile::tempdir()?;
    fs::write(disk.path().join("policy.yaml"), [POLICY, LIMITS].concat())?;
    let start = |name| anyhow::Ok((Server::sayso(disk.path(), name, sockets.path(), &[])?, disk.path().join(name)));

    let (sidecar, state) = start("churn")?;
    churn(&sidecar, &state).await?;
    drop(sidecar);

    let sidecars = [start("short")?, start("long")?];
    let mut searches = Vec::new();
    for ((sidecar, state), events) in sidecars.iter().zip([EVENTS, 10 * EVENTS]) {
        let approval_id = fill(sidecar, state, events).await?;
        let admin = pb::admin_service_client::AdminServiceClient::connect(sidecar.address()).await?;
        let mut search = Search { admin, state, approval_id };
        println!("The first search of {events} events, which indexes them, took {:.0} ms.", search.time().await? / 1e3);
        searches.push(search);
    }
    let mut rounds = Vec::new();
    for _ in 0..10 * ROUNDS {
        rounds.push([searches[0].time().await?, searches[1].time().await?]);
    }
    println!("\n{:<28}{:<28}{:<28}ratio", "events", EVENTS, 10 * EVENTS);
    let ratio = compare("one approval's events (µs)", 0, rounds.into_iter());
    target(ratio <= 3.0, format!("at most 3 times as slow at ten times the events: {ratio:.2}"));
    Ok(())
}

/// Raises, approves and spends calls, and prints the sizes as it goes.
async fn churn(sidecar: &Server, state: &Path) -> Result<()> {
    println!("{:<12}{:<14}{:<14}{:<14}and in sealed segments", "closed", "store/ KiB", "store/ each", "audit/ each");
    let began = Instant::now();
    let mut closed = 0;
    let mut store = 0;
    for point in 1..=POINTS {
        while began.elapsed() < CHURN_FOR * point / POINTS || closed == 0 {
            spends(sidecar, state, i32::try_from(closed)?).await?;
            closed += SPENDS;
        }
        store = size(&state.join("store"))?;
        let audit = size(&state.join("audit"))?;
        let sealed = sealed_per_call(&state.join("audit"))?.map_or("-".into(), |bytes| bytes.to_string());
        println!("{closed:<12}{:<14}{:<14}{:<14}{sealed}", store >> 10, store / closed, audit / closed);
    }
    target(store / closed < 1000, format!("under 1 KB of store/ for each closed approval: {} B\n", store / closed));
    Ok(())
}

/// The bytes of the files in a folder, at any depth. One that goes meanwhile counts for nothing.
fn size(path: &Path) -> Result<usize> {
    if !path.is_dir() {
        return Ok(path.metadata().map_or(0, |file| file.len() as usize));
    }
    fs::read_dir(path)?.map(|entry| size(&entry?.path())).sum()
}

/// What a call takes in the steady state: in compressed segments, with their indexes.
fn sealed_per_call(audit: &Path) -> Result<Option<usize>> {
    let mut bytes = size(&audit.join("index"))?;
    let mut first_plain = usize::MAX;
    for entry in fs::read_dir(audit)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match name.strip_suffix(".jsonl") {
            Some(first) => first_plain = first_plain.min(first.parse()?),
            None if name.ends_with(".gz") => bytes += size(&path)?,
            None => {}
        }
    }
    Ok(bytes.checked_div(first_plain / EVENTS_OF_A_CALL))
}

/// Writes at least so many events, in ten runs of reads with approved calls between. Returns an approval from the middle.
async fn fill(sidecar: &Server, state: &Path, events: usize) -> Result<String> {
    let client = sidecar.connect().await?;
    let read = request("web").encode_to_vec();
    let mut approval_id = String::new();
    for run in 0..10 {
        let first = i32::try_from(run * SPENDS)?;
        if run == 5 {
            let mut gate = pb::gate_service_client::GateServiceClient::connect(sidecar.address()).await?;
            let held = gate.check_tool(confirm_calls(first).remove(0)).await?.into_inner();
            approval_id = held.approval.context("the call was not held")?.id;
        }
        spends(sidecar, state, first).await?;
        let each = (events / 10).saturating_sub(SPENDS * EVENTS_OF_A_CALL).div_ceil(IN_FLIGHT);
        let senders: JoinSet<_> = (0..IN_FLIGHT).map(|_| send(client.clone(), read.clone(), each)).collect();
        senders.join_all().await.into_iter().try_for_each(|answers| answers.map(drop))?;
    }
    Ok(approval_id)
}

struct Search<'a> {
    admin: pb::admin_service_client::AdminServiceClient<tonic::transport::Channel>,
    state: &'a Path,
    approval_id: String,
}

impl Search<'_> {
    /// The microseconds that it takes to stream the approval's events.
    async fn time(&mut self) -> Result<f64> {
        let request = pb::StreamAuditRequest { approval_id: self.approval_id.clone(), ..Default::default() };
        let request = signed(self.state, "admin", request)?;
        let began = Instant::now();
        let mut stream = self.admin.stream_audit(request).await?.into_inner();
        let mut found = 0;
        while let Some(item) = stream.message().await? {
            found += usize::from(item.event.is_some_and(|event| event.approval_id == self.approval_id));
        }
        // Its call was checked once more than the others, to learn the id.
        ensure!(found == EVENTS_OF_A_CALL + 1, "{found} events were found");
        Ok(began.elapsed().as_secs_f64() * 1e6)
    }
}
