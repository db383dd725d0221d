//! A call under a standing approval, beside spending an approval: `cargo bench --profile dist --bench standing`.
//!
//! Under `scripts/with-postgres`, it measures a fleet's sidecar. The two alternate in one run.

mod support;

use std::{env, fs, time::Duration};

use anyhow::Result;
use support::*;

const REMEMBER: &str = r#"  - {name: similar, effect: remember, remember: {scope: '["scale " + args.labels.app]', for: 1h, calls: 1000000}}"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let sockets = tempfile::tempdir()?;
    fs::write(disk.path().join("policy.yaml"), [POLICY, REMEMBER].concat())?;
    let store = env::var("SAYSO_TEST_STORE").map(|server| server + "/postgres");
    let flags = store.as_ref().map(|url| vec!["--store", url]).unwrap_or_default();
    let sidecar = Server::sayso(disk.path(), "state", sockets.path(), &flags)?;
    let state = disk.path().join("state");

    let covered = |first| -> Vec<_> {
        confirm_calls(first)
            .into_iter()
            .map(|call| pb::CheckToolRequest { conversation: "thread-2".into(), ..call })
            .collect()
    };
    let stand = pb::Decision { stand_for: Some(Duration::from_secs(3600).try_into()?), ..Default::default() };
    approve(&sidecar, &state, &covered(-1)[..1], stand).await?;
    let mut rounds = Vec::new();
    for first in (0..).step_by(SPENDS).take(ROUNDS + 1) {
        let spending = spends(&sidecar, &state, first).await?;
        rounds.push([spending, time_grants(&sidecar, &covered(first), pb::Reason::StandingApproval).await?]);
    }

    // The first round only warms up.
    println!("{:<28}{:<28}standing", "", "spending");
    let ratio = compare("p50, 1 in flight (µs)", 0, rounds[1..].iter().copied());
    target(ratio <= 1.0, format!("a covered call within the time to spend an approval: {ratio:.2}"));
    Ok(())
}
