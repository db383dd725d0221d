//! Under a memory cap, each flood is refused, and an admin can still freeze.

use std::{io::Read, os::unix::net::UnixStream};

use prost::{Message, bytes::Bytes};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};

use crate::support::*;

/// Each flood would need more than this.
const CAP: u64 = 512 << 20;

fn capped() -> Sidecar {
    let sidecar = Sidecar::start();
    prlimit(
        Some(Pid::from_child(sidecar.process())),
        Resource::Data,
        Rlimit { current: Some(CAP), maximum: Some(CAP) },
    )
    .unwrap();
    sidecar
}

#[track_caller]
fn an_admin_can_freeze_and_a_read_is_answered(sidecar: &Sidecar) {
    sidecar.on_socket().with_token(&sidecar.token("admin")).freeze(incident(), None).unwrap();
    sidecar.on_socket().check(&read()).unwrap().allowed();
}

type Stalled = (h2::client::ResponseFuture, h2::SendStream<Bytes>);

/// Starts `count` calls that read no answer. Each sends its message, or all of it but the last byte.
fn stall(sidecar: &Sidecar, rpc: &str, message: Vec<u8>, count: usize, is_whole: bool) -> Vec<Stalled> {
    let frame = Bytes::from([&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat());
    let head = http::Request::post(format!("http://localhost/sayso.v1.{rpc}"))
        .header("content-type", "application/grpc")
        .body(())
        .unwrap();
    block_on(async {
        let mut calls = Vec::new();
        for _ in 0..count {
            let (mut client, connection) =
                h2::client::handshake(tokio::net::UnixStream::connect(&sidecar.socket).await.unwrap()).await.unwrap();
            tokio::spawn(connection);
            let (response, mut upload) = client.send_request(head.clone(), false).unwrap();
            upload.send_data(frame.slice(..frame.len() - usize::from(!is_whole)), is_whole).unwrap();
            calls.push((response, upload));
        }
        calls
    })
}

#[test]
fn maximal_requests() {
    let sidecar = capped();
    let large = read().args(json!({"filler": "x".repeat(4 * MIB - 100)}));
    let stalled = stall(&sidecar, "GateService/CheckTool", large.encode_to_vec(), 200, false);
    let refused = || sidecar.metric(r#"sayso_rpc_errors_total{code="ResourceExhausted"}"#);
    wait_until("the refusals", || refused() >= Some(190.0));
    an_admin_can_freeze_and_a_read_is_answered(&sidecar);
    drop(stalled);
    wait_until("room again", || sidecar.client("agent").check(&large).is_ok());
}

#[test]
fn stalled_readers() {
    let sidecar = capped();
    let large = delete().args(json!({"filler": "x".repeat(MIB)})).saving(vec![0; 900 * KIB]);
    let id = sidecar.raise(&large);
    let mut stalled = Vec::new();
    for (rpc, message) in [
        ("ApprovalService/GetApproval", GetApprovalRequest { approval_id: id.clone() }.encode_to_vec()),
        ("ApprovalService/WatchApprovals", Vec::new()),
    ] {
        stalled.extend(stall(&sidecar, rpc, message, 150, true));
    }
    let stalled: Vec<_> = stalled.into_iter().map(|(response, upload)| (block_on(response).unwrap(), upload)).collect();
    wait_until("a refusal", || {
        sidecar.client("agent").get(&id).is_err_and(|status| status.code() == Code::ResourceExhausted)
    });
    an_admin_can_freeze_and_a_read_is_answered(&sidecar);
    sidecar.record(reject(ALICE, &id, "")).recorded();
    drop(stalled);
    wait_until("room again", || sidecar.client("agent").get(&id).is_ok());
}

#[test]
fn idle_connections() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let sidecar = capped();
    let busy = sidecar.on_socket();
    let mut idle = Vec::new();
    for _ in 0..15 {
        busy.check(&read()).unwrap().allowed();
        idle.extend((0..100).map(|_| UnixStream::connect(&sidecar.socket).unwrap()));
    }
    idle[0].set_read_timeout(Some(PATIENCE)).unwrap();
    idle[0].read_to_end(&mut Vec::new()).expect("the quietest connection is still open");
    an_admin_can_freeze_and_a_read_is_answered(&sidecar);
}

#[test]
fn watchers_that_have_had_a_large_approval_leave_room_for_large_checks() {
    let sidecar = Sidecar::start();
    let large = json!({"filler": "x".repeat(MIB)});
    sidecar.raise(&delete().args(&large));
    let mut watches: Vec<_> = (0..30).map(|_| sidecar.on_socket().watch(Default::default()).unwrap()).collect();
    let served = watches.iter_mut().map(|watch| watch.next().unwrap()).filter(Result::is_ok).count();
    assert!((20..30).contains(&served), "{served}");
    sidecar.check(&read().args(&large)).allowed();
}

#[test]
#[ignore = "it waits for a deadline"]
fn a_request_that_never_ends_gives_up_its_share() {
    let sidecar = Sidecar::start();
    let (response, _upload) = stall(&sidecar, "GateService/CheckTool", read().encode_to_vec(), 1, false).remove(0);
    assert_eq!(block_on(response).unwrap().headers()["grpc-status"], (Code::DeadlineExceeded as i32).to_string());
}
