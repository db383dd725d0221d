//! What marks cost, with 10,000 conversations and with 100,000: `cargo bench --profile dist --bench marks`.
//!
//! Three sidecars take turns. Under `scripts/with-postgres`, each is the one sidecar of an agent in a fleet.

mod support;

use std::{env, fs};

use anyhow::{Result, ensure};
use prost::Message;
use support::*;
use tokio::task::JoinSet;

const RULES: &str = r#"  - {name: a, tools: [fetch], effect: mark, mark: {name: untrusted, for: 8h}}
  - {name: b, tools: [scale], when: 'marked("untrusted")', effect: require_approval}
"#;
const CONVERSATIONS: usize = if SHORT_RUN { 64 } else { 10_000 };

fn call(tool: &str, conversation: String) -> pb::CheckToolRequest {
    pb::CheckToolRequest { tool: tool.into(), conversation, ..request("web") }
}

async fn mark_many(sidecar: &Server, count: usize) -> Result<()> {
    let client = sidecar.connect().await?;
    let sender = |first| {
        let client = client.clone();
        async move {
            for number in (first..count).step_by(IN_FLIGHT) {
                let answers = send(client.clone(), call("fetch", number.to_string()).encode_to_vec(), 1).await?;
                allowed(&mut Vec::new())(&answers[0].1)?;
            }
            Ok(())
        }
    };
    (0..IN_FLIGHT).map(sender).collect::<JoinSet<Result<()>>>().join_all().await.into_iter().collect()
}

/// The median times of a plain read, a read that sets a mark, and holding a call, each in a new conversation.
async fn round(sidecar: &Server, round: usize) -> Result<[f64; 3]> {
    let client = sidecar.connect().await?;
    let mut medians = [0.0; 3];
    let kinds =
        [("list_pods", pb::Verdict::Allow), ("fetch", pb::Verdict::Allow), ("scale", pb::Verdict::ApprovalRequired)];
    for (median, (tool, verdict)) in medians.iter_mut().zip(kinds) {
        let mut times = Vec::new();
        for number in 0..SPENDS {
            let message = call(tool, format!("{round}-{number}")).encode_to_vec();
            let (time, frame) = send(client.clone(), message, 1).await?.remove(0);
            let answer: pb::CheckToolResponse = decode(&frame)?;
            ensure!(answer.verdict() == verdict, "a wrong answer: {answer:?}");
            times.push(time);
        }
        *median = median_micros(times.into_iter());
    }
    Ok(medians)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let sockets = tempfile::tempdir()?;
    let store = env::var("SAYSO_TEST_STORE").map(|server| server + "/postgres");
    let start = |name, rules: &str| {
        let policy = POLICY.replace("tools:\n", "approvals: {max_pending: 100000}\ntools:\n  fetch: {level: read}\n");
        let folder = disk.path().join(name);
        fs::create_dir(&folder)?;
        fs::write(folder.join("policy.yaml"), policy + rules)?;
        let flags = store.as_ref().map(|url| vec!["--store", url, "--agent", name]).unwrap_or_default();
        Server::sayso(&folder, name, sockets.path(), &flags)
    };
    let sidecars = [start("plain", "")?, start("few", RULES)?, start("many", RULES)?];
    mark_many(&sidecars[1], CONVERSATIONS).await?;
    mark_many(&sidecars[2], 10 * CONVERSATIONS).await?;
    let mut rounds = Vec::new();
    for number in 0..=ROUNDS {
        let [plain, few, many] = &sidecars;
        rounds.push([round(plain, number).await?, round(few, number).await?, round(many, number).await?]);
    }

    // The first round only warms up.
    let ratio = |name, pick: fn(&[[f64; 3]; 3]) -> [f64; 2]| compare(name, 0, rounds[1..].iter().map(pick));
    println!("p50, 1 in flight (µs)");
    let unconcerned = ratio("read: no marks, 10,000", |[plain, few, _]| [plain[0], few[0]]);
    let marking = ratio("hold, marking read", |[plain, few, _]| [plain[2], few[1]]);
    let read_growth = ratio("read: 10,000, 100,000", |[_, few, many]| [few[0], many[0]]);
    let marking_growth = ratio("marking: 10,000, 100,000", |[_, few, many]| [few[1], many[1]]);
    println!("peak memory (MiB): {:.0} and {:.0}", sidecars[1].peak_mib()?, sidecars[2].peak_mib()?);
    target(unconcerned <= 1.1, format!("a read that no mark concerns costs the same: {unconcerned:.2}"));
    target(marking <= 1.0, format!("setting a mark within the time to hold a call: {marking:.2}"));
    target(read_growth.max(marking_growth) <= 1.1, format!("neither grows: {read_growth:.2}, {marking_growth:.2}"));
    Ok(())
}
