//! Too many starts for a process each, so these run the gate over the real journal and replica in this one.

use std::{fs, path::Path};

use prost::Message;
use sayso_core::{
    call::{Call, CallContext, Declared, Level, Person, Preview, Requester},
    policy::Sources,
};

use super::*;
use crate::{
    identity::Kind,
    proto::Verdict,
    store::{Embedded, Payload, Purpose, RealClock},
    testing::subject,
};

fn open(dir: &Path) -> Arc<Gate> {
    let policy =
        Arc::new(ArcSwap::from_pointee(Policy::load(&dir.join("../policy.yaml"), &mut Sources::default()).unwrap()));
    let key = Arc::new(ArcSwap::from_pointee(SigningKey::read(&dir.join("../key")).unwrap()));
    let journal = Arc::new(Journal::open(&dir.join("audit")).unwrap());
    let replica = Arc::new(Replica::open(&dir.join("store"), Purpose::Lone).unwrap());
    let clock = Arc::new(RealClock::open(&dir.join("clock"), false).unwrap());
    let authority = Box::new(Embedded::open(journal.clone(), &replica, policy.clone(), clock, Arc::default()).unwrap());
    Arc::new(Gate::start("ops".into(), policy, key, journal, (replica, authority)).unwrap())
}

async fn check(gate: &Arc<Gate>) -> Checked {
    let call = Call { tool: "t".into(), args_json: "{}".into(), conversation: "c".into(), ..Call::default() };
    gate.check(call.into(), Some(Requester::Named(Person::named(subject("a"))))).await.unwrap()
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let from = entry.path();
        let to = to.join(entry.file_name());
        if from.is_dir() { copy(&from, &to) } else { fs::write(to, fs::read(from).unwrap()).unwrap() }
    }
}

#[tokio::test]
async fn the_journal_gives_back_the_payload_of_a_closed_approval() {
    let root = tempfile::tempdir().unwrap();
    let at = |name: &str| root.path().join(name);
    fs::write(at("policy.yaml"), "version: 1\nroles: {default: admin}\ntools: {t: {level: confirm, shell: run}}")
        .unwrap();
    SigningKey::generate(&at("key")).unwrap();
    fs::create_dir(at("state")).unwrap();
    let gate = open(&at("state"));
    let mut closed = Vec::new();
    for args_json in [r#"{"run": "touch a"}"#, r#"{"run": "touch a", "password": "hunter22"}"#] {
        let call = Call {
            tool: "t".into(),
            args_json: args_json.into(),
            conversation: "c".into(),
            declared: Declared { reason: "it is due".into(), level: Some(Level::Confirm), ..Declared::default() },
            preview: Some(Preview { before: "old".into(), after: "new".into() }),
            context: Some(CallContext { justification: "why not".into(), ..CallContext::default() }),
            labels: [("ticket".into(), "CHG-12".into())].into(),
            resume_state: b"state".to_vec(),
            ..Call::default()
        };
        let checked = gate.check(call.into(), Some(Requester::Named(Person::named(subject("a"))))).await.unwrap();
        let FullApproval { approval, payload, .. } = *checked.attachments.approval.unwrap();
        assert!(payload.reason_declared && !payload.effects.is_empty() && payload.inputs.is_some());
        let payload = Payload { resume_state: Vec::new(), ..payload };
        let expected = if approval.holds_secret { payload.without_secrets() } else { payload };
        gate.cancel(approval.id.clone()).await.unwrap();
        closed.push((approval.id, expected));
    }
    gate.store.close().await;
    copy(&at("state"), &at("restarted"));
    let gate = open(&at("restarted"));
    for (id, expected) in closed {
        assert_eq!(gate.get(Viewer::Everyone, id).await.unwrap().payload.encode_to_vec(), expected.encode_to_vec());
    }
    gate.store.close().await;
}

#[tokio::test]
#[ignore = "it starts a store thousands of times"]
async fn a_journal_cut_at_any_byte_of_a_spending_revives_nothing() {
    let root = tempfile::tempdir_in("/dev/shm").unwrap();
    let at = |name: &str| root.path().join(name);
    let segment = |name: &str| at(name).join(format!("audit/{:020}.jsonl", 1));
    fs::write(
        at("policy.yaml"),
        "version: 1\nroles: {default: admin}\ntools: {t: {level: confirm}}\napprovals: {valid_for: 1h}",
    )
    .unwrap();
    SigningKey::generate(&at("key")).unwrap();
    fs::create_dir(at("approved")).unwrap();
    let gate = open(&at("approved"));
    let approval_id = check(&gate).await.attachments.approval.unwrap().approval.id;
    let vote = Answer::Decisions(vec![Decision { approval_id, approves: true, message: String::new(), stand: None }]);
    gate.record(&Caller { kind: Kind::Approver, credential: "test".into() }, Person::named(subject("a")), vote)
        .await
        .unwrap();
    gate.store.close().await;
    copy(&at("approved"), &at("spent"));
    let gate = open(&at("spent"));
    assert_eq!(check(&gate).await.receipt.event().verdict, Verdict::Allow);
    gate.store.close().await;

    let start = segment("approved").metadata().unwrap().len() as usize;
    let whole = fs::read(segment("spent")).unwrap();
    let allows = async |cut: usize, replica: Option<&str>| {
        fs::create_dir_all(at("cut/audit")).unwrap();
        fs::write(segment("cut"), &whole[..cut]).unwrap();
        replica.inspect(|name| copy(&at(name).join("store"), &at("cut/store")));
        let gate = open(&at("cut"));
        let verdict = check(&gate).await.receipt.event().verdict;
        gate.store.close().await;
        fs::remove_dir_all(at("cut")).unwrap();
        verdict == Verdict::Allow
    };
    for cut in start..=whole.len() {
        assert!(!allows(cut, Some("spent")).await, "cut at {cut}");
    }
    for cut in (start..whole.len())
        .filter(|cut| whole[cut - 1] == b'\n')
        .flat_map(|cut| [cut, cut + 1])
        .chain([whole.len() - 1, whole.len()])
    {
        assert!(!allows(cut, None).await, "cut at {cut}, with no replica");
        // The control: a power cut before the sync, and so before the answer, leaves the approval unspent.
        assert_eq!(allows(cut, Some("approved")).await, cut < whole.len(), "cut at {cut}, with the older replica");
    }
}
