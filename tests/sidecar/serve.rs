//! The process: its listeners, probes, metrics, files, start and stop.

use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;

use rustix::process::Signal;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1 as reflection;

use crate::support::*;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn health_and_reflection_need_no_token() {
    use reflection::{server_reflection_request::MessageRequest, server_reflection_response::MessageResponse};

    let sidecar = Sidecar::start();
    assert_eq!(sidecar.health(), ServingStatus::Serving);

    let mut client = reflection::server_reflection_client::ServerReflectionClient::new(sidecar.anonymous().channel);
    let message_request = Some(MessageRequest::ListServices(String::new()));
    let request = tokio_stream::once(reflection::ServerReflectionRequest { host: String::new(), message_request });
    let mut answers = block_on(client.server_reflection_info(request)).unwrap().into_inner();
    let answer = block_on(answers.message()).unwrap().unwrap().message_response;
    let Some(MessageResponse::ListServicesResponse(list)) = answer else { panic!("{answer:?}") };
    for name in ["sayso.v1.GateService", "sayso.v1.ApprovalService", "sayso.v1.AdminService"] {
        assert!(list.service.iter().any(|service| service.name == name), "{name}");
    }
}

#[test]
fn probes_and_status_report_a_healthy_sidecar() {
    let mut sidecar = Sidecar::prepare(POLICY);
    sidecar.env("SAYSO_AGENT", "ops").launch();
    let paths = ["/healthz", "/readyz", "/metrics", "/tokens/admin.token"];
    assert_eq!(paths.map(|path| sidecar.http_get(path).0), [200, 200, 200, 404]);

    let status = sidecar.status();
    assert_eq!([&status.version, &status.agent], [env!("CARGO_PKG_VERSION"), "ops"]);
    assert!(status.store_reachable && status.store_error.is_empty() && status.policy_error.is_empty());
    assert_eq!(status.sidecar, sidecar.events(&[])[0].chain);
}

#[test]
fn metrics_count_checks_and_take_no_label_from_a_request() {
    let sidecar = Sidecar::start();
    for call in [read(), read(), delete(), call("made_up_tool")] {
        sidecar.check(&call);
    }
    for (series, value) in [
        (r#"sayso_checks_total{verdict="allow",reason="read_only"}"#, 2.0),
        (r#"sayso_checks_total{verdict="approval_required",reason="awaiting_approval"}"#, 1.0),
        (r#"sayso_checks_total{verdict="deny",reason="unknown_tool"}"#, 1.0),
        ("sayso_store_ok", 1.0),
        ("sayso_policy_error", 0.0),
    ] {
        assert_eq!(sidecar.metric(series), Some(value), "{series}");
    }
    for private in ["made_up_tool", ALICE, THREAD] {
        assert_lacks(&sidecar.http_get("/metrics").1, private);
    }
}

#[test]
fn a_signal_drains_it_whatever_is_open() {
    for how in [Signal::TERM, Signal::INT] {
        let mut sidecar = Sidecar::start();
        let id = sidecar.raise_and_approve(&delete());
        let mut watch = sidecar.on_socket().watch(only(&id)).unwrap();
        watch.shows(&id, ApprovalState::Approved);
        let mut audit = sidecar.client("admin").audit(following(&[EventKind::ApprovalUsed])).unwrap();

        assert_eq!(sidecar.stop(how).code(), Some(0));
        // An error, not a clean end, so that clients know to reconnect.
        fails(Code::Unavailable, watch.next().unwrap());
        fails(Code::Unavailable, audit.next().unwrap());
        assert!(!sidecar.socket.exists());
        sidecar.assert_audit_verifies();
        sidecar.launch();
        sidecar.check(&delete()).spends(&id);
    }
}

#[test]
fn clients_that_never_finish_do_not_hold_up_the_drain() {
    let mut sidecar = Sidecar::start();
    let _silent = TcpStream::connect(&sidecar.grpc).unwrap();
    let mut halfway = TcpStream::connect(&sidecar.http).unwrap();
    halfway.write_all(b"GET /metrics HTTP/1.1\r\n").unwrap();
    let mut health = HealthClient::new(sidecar.anonymous().channel);
    let _endless = block_on(health.watch(HealthCheckRequest::default())).unwrap();
    sidecar.drain();
}

#[test]
fn a_second_sidecar_on_one_state_folder_stops_and_harms_nothing() {
    let first = Sidecar::start();
    let said = Sidecar::prepare(POLICY).flag("--state-dir", first.state_dir()).fails_to_launch();
    assert_has(&said, first.state_dir().to_str().unwrap());
    assert_has(&said, "--state-dir");
    first.on_socket().check(&read()).unwrap().allowed();
    assert_unbroken(&first.events(&[]));
}

#[test]
fn a_taken_port_names_the_flag_to_change() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = holder.local_addr().unwrap().to_string();
    for flag in ["--listen", "--http"] {
        let said = Sidecar::prepare(POLICY).flag(flag, &address).fails_to_launch();
        assert_has(&said, &address);
        assert_has(&said, flag);
    }
}

#[test]
fn an_overlong_socket_path_names_the_flag_that_fixes_it() {
    let mut sidecar = Sidecar::prepare(POLICY);
    let deep = sidecar.path(&"d".repeat(120));
    let short = sidecar.path("s.sock");
    assert_has(&sidecar.flag("--state-dir", deep).fails_to_launch(), "--socket");
    sidecar.flag("--socket", short).launch();
    sidecar.on_socket().check(&read()).unwrap().allowed();
}

#[test]
fn a_stale_socket_is_replaced_but_a_live_one_or_a_file_is_not() {
    let mut first = Sidecar::prepare(POLICY);
    let socket = first.path("shared.sock");
    drop(UnixListener::bind(&socket).unwrap());
    first.flag("--socket", &socket).launch();

    let mut second = Sidecar::prepare(POLICY);
    assert_has(&second.flag("--socket", &socket).fails_to_launch(), "shared.sock");
    first.on_socket().check(&read()).unwrap().allowed();

    let file = second.path("policy.yaml");
    second.flag("--socket", &file).fails_to_launch();
    assert_eq!(fs::read_to_string(file).unwrap(), POLICY);
}

#[test]
fn state_and_tokens_are_for_the_owner_alone() {
    let mut sidecar = Sidecar::start();
    let state = sidecar.state_dir();
    for folder in [&state, &state.join("audit"), &state.join("store"), &state.join("tokens")] {
        assert_eq!(mode(folder), 0o700, "{folder:?}");
    }
    let tokens = ["agent", "approver", "executor", "admin"].map(|kind| sidecar.token_file(kind));
    let loose = fs::read_dir(&state).unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.is_dir());
    for file in loose.chain(tokens).chain(sidecar.segments()) {
        assert_eq!(mode(&file), 0o600, "{file:?}");
    }
    assert_eq!(sidecar.socket, state.join("sayso.sock"));

    sidecar.flag("--socket-mode", "0660").crash_and_restart();
    assert_eq!(mode(&sidecar.socket), 0o660);
}

#[test]
fn running_out_of_file_descriptors_revokes_no_token() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let sidecar = Sidecar::start();
    let agent = sidecar.client("agent");
    agent.check(&read()).unwrap().allowed();
    let none = Rlimit { current: Some(3), maximum: Some(3) };
    prlimit(Some(Pid::from_child(sidecar.process())), Resource::Nofile, none).unwrap();
    // The policy is refused after two polls, by when the tokens have had one.
    wait_until("the shortage", || sidecar.log().contains("the policy was refused"));
    agent.check(&read()).unwrap().allowed();
}
