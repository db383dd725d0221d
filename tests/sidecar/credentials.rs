//! Which credential may call what, and the token files behind them.

use std::fs;

use prost::Message;
use prost_types::FileDescriptorSet;

use crate::support::*;

const KINDS: [&str; 4] = ["agent", "approver", "executor", "admin"];

/// As the proto's comments state it.
fn may_call(rpc: &str) -> &'static [&'static str] {
    match rpc.split_once('/').unwrap() {
        ("GateService", "CheckTool" | "ListPaths")
        | ("ApprovalService", "CancelApproval" | "ClaimAnswers" | "RenewClaim" | "FinishClaim") => &["agent"],
        ("GateService", "RedeemGrant") => &["executor"],
        ("GateService", "ReportResult") => &["agent", "executor"],
        ("ApprovalService", "RecordApproval") => &["approver"],
        ("ApprovalService", "GetApproval" | "ListApprovals" | "WatchApprovals") => &["agent", "approver", "admin"],
        ("ConsoleService", "CreateConsoleLink")
        | ("ApprovalService", "ListStandingApprovals" | "RevokeStandingApprovals") => &["approver", "admin"],
        ("AdminService", _) | ("ConsoleService", "CloseConsoleSession" | "GetCaller") => &["admin"],
        _ => panic!("say here who may call {rpc}"),
    }
}

fn every_rpc() -> Vec<String> {
    let descriptors: &[u8] = tonic::include_file_descriptor_set!("descriptors");
    let services = FileDescriptorSet::decode(descriptors).unwrap().file.into_iter().flat_map(|file| file.service);
    let rpcs = services.flat_map(|service| {
        service.method.iter().map(|method| format!("{}/{}", service.name(), method.name())).collect::<Vec<_>>()
    });
    rpcs.collect()
}

/// Sends an empty request, and returns the code if it was turned away for its credential.
fn turned_away(client: &Client, rpc: &str) -> Option<Code> {
    let code = client.open::<(), ()>(rpc, ()).err()?.code();
    [Code::Unauthenticated, Code::PermissionDenied].contains(&code).then_some(code)
}

/// A sidecar, not yet launched, whose tokens folder holds these files.
fn with_tokens(files: &[(&str, &str)]) -> Sidecar {
    let mut sidecar = Sidecar::prepare(POLICY);
    let folder = sidecar.path("tokens");
    fs::create_dir(&folder).unwrap();
    sidecar.flag("--tokens-dir", folder);
    for (name, token) in files {
        fs::write(sidecar.token_file(name), format!("{token}\n")).unwrap();
    }
    sidecar
}

#[test]
fn every_rpc_admits_its_own_credentials_and_no_others() {
    let sidecar = Sidecar::start();
    // That one takes a link in place of a credential.
    let rpcs: Vec<_> = every_rpc().into_iter().filter(|rpc| rpc != "ConsoleService/OpenConsoleSession").collect();
    assert!(rpcs.len() >= 13, "{rpcs:?}");
    for rpc in &rpcs {
        let expected = |kind| (!may_call(rpc).contains(&kind)).then_some(Code::PermissionDenied);
        for kind in KINDS {
            assert_eq!(turned_away(&sidecar.client(kind), rpc), expected(kind), "{kind}: {rpc}");
            let on_socket = sidecar.on_socket().with_token(&sidecar.token(kind));
            assert_eq!(turned_away(&on_socket, rpc), expected(kind), "{kind} on the socket: {rpc}");
        }
        assert_eq!(turned_away(&sidecar.on_socket(), rpc), expected("agent"), "the socket: {rpc}");
        assert_eq!(turned_away(&sidecar.anonymous(), rpc), Some(Code::Unauthenticated), "no token: {rpc}");
    }
    assert!(turned_away(&sidecar.client("admin"), "AdminService/NotInTheTable").is_some());
}

#[test]
fn a_wrong_token_is_refused_even_on_the_socket() {
    let sidecar = Sidecar::start();
    let token = sidecar.token("agent");
    let wrong =
        ["Bearer".into(), format!("Bearer {}", &token[1..]), format!("Bearer {token}x"), format!("Basic {token}")];
    for authorization in wrong {
        for client in [sidecar.anonymous(), sidecar.on_socket()] {
            let client = Client { authorization: Some(authorization.clone()), ..client };
            assert_lacks(&fails(Code::Unauthenticated, client.check(&read())), &token[1..]);
        }
    }
    assert_lacks(&format!("{:?} {}", sidecar.events(&[]), sidecar.log()), &token[1..]);
}

#[test]
fn an_agent_that_tries_to_approve_is_refused_and_audited() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise(&delete());
    fails(Code::PermissionDenied, sidecar.client("agent").record(approve(ALICE, &id)));
    assert_eq!(sidecar.state(&id), ApprovalState::Pending);
    let refusal = sidecar.events(&[EventKind::AccessRefused]).remove(0);
    assert_has(&refusal.actor, "agent");
    assert_has(&refusal.message, "RecordApproval");
}

#[test]
fn a_named_token_is_audited_by_name_and_a_missing_one_disables_its_kind() {
    let [agent, slack, admin] = ["a", "s", "m"].map(|letter| letter.repeat(32));
    let mut sidecar = with_tokens(&[("agent", &agent), ("approver.slack", &slack), ("admin", &admin)]);
    sidecar.launch();
    let id = sidecar.raise(&delete());
    sidecar.client("approver.slack").record(approve(ALICE, &id)).unwrap().recorded();
    assert_has(&format!("{:?}", sidecar.events(&[EventKind::ApprovalGiven])), "slack");
    assert!(!sidecar.token_file("approver").exists() && !sidecar.token_file("executor").exists());
}

#[test]
fn a_short_or_shared_token_stops_the_start_without_being_printed() {
    let short = "s".repeat(31);
    let said = with_tokens(&[("approver", &short)]).fails_to_launch();
    assert_has(&said, "approver.token");
    assert_has(&said, "32");
    assert_lacks(&said, &short);

    let shared = "s".repeat(32);
    let said = with_tokens(&[("agent", &shared), ("approver.slack", &shared)]).fails_to_launch();
    assert_has(&said, "agent");
    assert_has(&said, "approver.slack");
    assert_lacks(&said, &shared);
}

#[test]
fn a_token_rotates_and_is_withdrawn_without_a_restart() {
    let mut sidecar = Sidecar::start();
    let old = sidecar.client("agent");
    replace_file(&sidecar.token_file("agent"), "n".repeat(40));
    let new = sidecar.client("agent");
    wait_until("the new token", || new.check(&read()).is_ok());
    fails(Code::Unauthenticated, old.check(&read()));

    fs::remove_file(sidecar.token_file("agent")).unwrap();
    wait_until("the token to stop working", || new.check(&read()).is_err());
    fails(Code::Unauthenticated, new.check(&read()));

    let admin = sidecar.token("admin");
    sidecar.crash_and_restart();
    assert_eq!(sidecar.token("admin"), admin);
    assert!(!sidecar.token_file("agent").exists(), "a restart brought back a withdrawn kind");
}

#[test]
fn a_token_spoilt_while_running_opens_nothing() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise(&delete());
    let old_approver = sidecar.client("approver");
    let old_admin = sidecar.client("admin");
    replace_file(&sidecar.token_file("approver"), sidecar.token("agent"));
    replace_file(&sidecar.token_file("admin"), "short");
    wait_until("the old tokens to stop working", || old_approver.get(&id).is_err() && old_admin.status().is_err());

    assert!(sidecar.client("agent").record(approve(ALICE, &id)).is_err());
    fails(Code::Unauthenticated, sidecar.client("admin").status());
    assert_eq!(sidecar.on_socket().get(&id).unwrap().state(), ApprovalState::Pending);
}

#[test]
fn withdrawing_a_token_ends_its_open_streams() {
    let sidecar = Sidecar::start();
    let mut watch = sidecar.client("approver").watch(ApprovalFilter::default()).unwrap();
    let mut audit = sidecar.client("admin").audit(following(&[EventKind::Checked])).unwrap();
    let mut unaffected = sidecar.client("agent").watch(ApprovalFilter::default()).unwrap();

    fs::remove_file(sidecar.token_file("approver")).unwrap();
    replace_file(&sidecar.token_file("admin"), "n".repeat(40));
    fails(Code::Unauthenticated, watch.next().unwrap());
    fails(Code::Unauthenticated, audit.next().unwrap());
    unaffected.shows(&sidecar.raise(&delete()), ApprovalState::Pending);
}
