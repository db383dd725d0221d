//! What a fleet costs: `scripts/with-postgres cargo bench --profile dist --bench fleet`.
//!
//! A read beside one on a lone sidecar, spending an approval beside a bare conditional UPDATE, and the database's load
//! from idle sidecars. The pairs alternate in one run. The database shares the machine.

mod support;

use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use support::*;
use tokio_postgres::{Client, NoTls};

const IDLE_SIDECARS: usize = if SHORT_RUN { 3 } else { 50 };
const IDLE_FOR: Duration = Duration::from_secs(if SHORT_RUN { 2 } else { 30 });

async fn connect(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// The least that spending could cost: one prepared statement that commits.
async fn bare_updates(database: &Client, first: i32) -> Result<f64> {
    let last = first + SPENDS as i32 - 1;
    database.execute("insert into bare select generate_series($1::int, $2::int), 'approved'", &[&first, &last]).await?;
    let update = database.prepare("update bare set state = 'used' where id = $1 and state = 'approved'").await?;
    let mut times = Vec::new();
    for id in first..=last {
        let began = Instant::now();
        ensure!(database.execute(&update, &[&id]).await? == 1, "the row was not updated");
        times.push(began.elapsed());
    }
    Ok(median_micros(times.into_iter()))
}

async fn idle_load(database: &Client) -> Result<()> {
    let sample = async || {
        let sql = "select (select xact_commit from pg_stat_database where datname = current_database()),
            array(select pid from pg_stat_activity where application_name = 'sayso')";
        let row = database.query_one(sql, &[]).await?;
        let pids: Vec<i32> = row.try_get(1)?;
        let cpu = pids.iter().map(|pid| cpu_seconds(pid.unsigned_abs())).sum::<Result<f64>>()?;
        anyhow::Ok((row.try_get::<_, i64>(0)?, pids.len(), cpu))
    };
    // Their first checkpoints are shipped meanwhile.
    tokio::time::sleep(IDLE_FOR / 3).await;
    let before = sample().await?;
    tokio::time::sleep(IDLE_FOR).await;
    let after = sample().await?;
    let seconds = IDLE_FOR.as_secs_f64();
    println!(
        "\n{IDLE_SIDECARS} idle sidecars: {} connections, {:.0} statements/s, {:.1}% of one core in the database",
        after.1,
        (after.0 - before.0) as f64 / seconds,
        (after.2 - before.2) / seconds * 100.0
    );
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let url = env::var("SAYSO_TEST_STORE").context("run this under scripts/with-postgres")? + "/postgres";
    let database = connect(&url).await?;
    database.batch_execute("create table bare (id integer primary key, state text)").await?;
    let disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let sockets = tempfile::tempdir()?;
    fs::write(disk.path().join("policy.yaml"), POLICY)?;
    let join = |name: &str| Server::sayso(disk.path(), name, sockets.path(), &["--store", &url]);

    let mut members = (0..IDLE_SIDECARS).map(|number| join(&number.to_string())).collect::<Result<Vec<_>>>()?;
    idle_load(&database).await?;
    members.truncate(1);
    let member = &members[0];
    let state = disk.path().join("0");

    let lone = Server::sayso(disk.path(), "lone", sockets.path(), &[])?;
    let read = request("web");
    let mut reads = Vec::new();
    let mut answered = Vec::new();
    for _ in 0..=ROUNDS {
        let alone = measure(&lone, &read, allowed(&mut Vec::new())).await?;
        reads.push([alone, measure(member, &read, allowed(&mut answered)).await?]);
        // Shipping must not spill into the other side's turn.
        let shipped = "select coalesce(max(sequence), 0) from sayso.chains where chain not like '%-%'";
        while database.query_one(shipped, &[]).await?.try_get::<_, i64>(0)? < answered.len() as i64 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    check_journal(member, &state, answered).await?;

    database.batch_execute("checkpoint").await?;
    let mut spending = Vec::new();
    for first in (0..).step_by(SPENDS).take(ROUNDS + 1) {
        spending.push([bare_updates(&database, first).await?, spends(member, &state, first).await?]);
    }

    // The first round only warms up.
    let [latency, ..] = compare_rounds(["lone", "in a fleet"], &reads[1..]);
    println!("\n{:<28}{:<28}spending", "", "bare UPDATE");
    let spend = compare("p50, 1 in flight (µs)", 0, spending[1..].iter().copied());
    println!();
    target(latency <= 1.1, format!("a read's p50 within 1.1 times a lone sidecar's: {latency:.2}"));
    target(spend <= 3.0, format!("spending within 3 times a bare UPDATE: {spend:.2}"));
    Ok(())
}
