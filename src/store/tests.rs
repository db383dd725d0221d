//! The committer's lanes and batches, over a scripted authority.

use std::sync::mpsc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use sayso_core::reason::Reason;
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::{audit::Event, proto::Verdict, testing::at};

fn start() -> (Arc<Store>, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let replica = Arc::new(Replica::open(&dir.path().join("store"), Purpose::Temporary).unwrap());
    let journal = Arc::new(Journal::open(&dir.path().join("audit")).unwrap());
    let authority = Box::new(Scripted(Clock::Scripted(Arc::new(Mutex::new(at(0))))));
    (Arc::new(Store::start(replica, journal, authority, Box::new(|_| Ok(ControlFlow::Continue(())))).unwrap()), dir)
}

/// Keeps the committer inside a job until the result is dropped, so that later jobs wait together.
async fn occupy(store: &Arc<Store>) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel::<()>();
    let entered = CancellationToken::new();
    let signal = entered.clone();
    let store = store.clone();
    let job = move |_: &mut Txn| {
        signal.cancel();
        Ok(released.recv())
    };
    tokio::spawn(async move { store.transact(job).await });
    entered.cancelled().await;
    release
}

#[tokio::test]
async fn an_urgent_job_passes_a_full_queue() {
    let (store, _dir) = start();
    let release = occupy(&store).await;
    let order = Arc::new(Mutex::new(Vec::new()));
    let job = |name| {
        let order = order.clone();
        move |_: &mut Txn| {
            order.lock().push(name);
            Ok(())
        }
    };
    let normal = futures_util::future::join_all((0..4097).map(|_| store.transact(job("normal"))));
    let normal = tokio::task::unconstrained(normal);
    let (normal, urgent, ()) =
        tokio::join!(biased; normal, store.transact_urgently(job("urgent")), async { drop(release) });
    urgent.unwrap();
    assert_eq!(order.lock()[0], "urgent");
    assert!(normal.iter().filter(|answer| answer.is_ok()).count() >= 4096);
}

#[tokio::test]
async fn a_job_that_fails_takes_only_its_own_changes_with_it() {
    let (store, _dir) = start();
    let release = occupy(&store).await;
    let put = |txn: &mut Txn, second| {
        let steps = ClockSteps { last_setback: Some(at(second)), ..ClockSteps::default() };
        txn.put_unjournaled(Record::ClockSteps(steps), Event::default())
    };
    let (before, failed, after, ()) = tokio::join!(
        biased;
        store.transact(move |txn| put(txn, 1)),
        store.transact(move |txn| put(txn, 2).and(Err::<(), _>(StoreError::Failed("its own".into())))),
        store.transact(|txn| txn.clock_steps()),
        async { drop(release) },
    );
    before.unwrap();
    assert_eq!(failed.unwrap_err().to_string(), "its own");
    assert_eq!(after.unwrap().last_setback, Some(at(1)));
    assert!(store.fault().is_none());
}

#[tokio::test]
async fn only_a_read_is_allowed_without_a_commit() {
    let (store, _dir) = start();
    let allowed = |reason| Box::new(Event { verdict: Verdict::Allow, reason, ..Event::default() });
    let is_refused = |reason| matches!(store.record(allowed(reason)).now_or_never(), Some(Err(_)));
    assert!(!is_refused(Reason::ReadOnly));
    assert!(is_refused(Reason::Approved));
}

#[test]
fn an_ended_mark_or_sum_leaves_nothing_in_the_replica() {
    let dir = tempfile::tempdir().unwrap();
    let replica = Replica::open(dir.path(), Purpose::Temporary).unwrap();
    let keys = || replica.view().unwrap().draft.scan("", "").count();
    let empty = keys();
    let call = json!({"decision_id": "d", "tool": "t", "args": "{}"});
    let setting = json!({"call": call, "rule": "r", "time": at(0), "expire_time": at(10)});
    let records = [
        json!({"mark": {"slot": "s", "name": "seen", "setting": setting, "change_time": at(0)}}),
        json!({"tally": {"window": "w", "decision_id": "d", "time": at(0), "expire_time": at(10), "amount": "0.1"}}),
    ];
    let mut view = replica.view().unwrap();
    records.into_iter().for_each(|record| view.put(serde_json::from_value(record).unwrap()).unwrap());
    replica.apply(view, None).unwrap();
    let left = [9, 11].map(|time| replica.forget(at(time)).map(|()| keys() - empty).unwrap());
    assert_eq!(left, [7, 0]);
}
