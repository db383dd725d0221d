//! An agent that runs as another user, and shares only the socket's folder with the sidecar.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, thread};

use crate::support::*;

const NOBODY: u32 = 65534;
/// Set when this test runs itself again as the agent.
const STEP: &str = "AGENT_STEP";

/// Runs as [`NOBODY`], in the sidecar's temporary folder.
fn be_the_agent(step: &str) {
    let socket = "shared/sayso.sock";
    let agent = Client::to(&format!("unix:{socket}"));
    match step {
        "ask" => {
            agent.check(&read()).unwrap().allowed();
            let id = agent.check(&delete()).unwrap().held().id;
            fails(Code::PermissionDenied, agent.record(approve(ALICE, &id)));
            fails(Code::PermissionDenied, agent.status());
            for private in ["tokens/approver.token", "tokens/admin.token", "audit", "store"] {
                let error = fs::File::open(Path::new("state").join(private)).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::PermissionDenied, "{private}");
            }
            assert_eq!(fs::remove_file(socket).unwrap_err().kind(), ErrorKind::PermissionDenied);
        }
        "run" => drop(agent.check(&delete()).unwrap().is(Verdict::Allow, Reason::Approved)),
        "be locked out" => assert_eq!(UnixStream::connect(socket).unwrap_err().kind(), ErrorKind::PermissionDenied),
        _ => panic!("no such step: {step}"),
    }
}

#[track_caller]
fn as_the_agent(sidecar: &Sidecar, step: &str) {
    let mut command = Command::new(sidecar.path("agent"));
    command.args(["--ignored", "--exact", thread::current().name().unwrap()]).env(STEP, step);
    let (code, output) = run(command.current_dir(sidecar.path("")).uid(NOBODY).gid(NOBODY));
    assert!(code == 0 && output.contains("1 passed"), "{step}: {output}");
}

#[test]
#[ignore = "needs root, to be a second user"]
fn an_agent_of_another_user_can_ask_but_cannot_approve() {
    if let Ok(step) = env::var(STEP) {
        return be_the_agent(&step);
    }
    let mut sidecar = Sidecar::prepare(POLICY);
    let shared = sidecar.path("shared");
    fs::create_dir(&shared).unwrap();
    chown(&shared, None, Some(NOBODY)).expect("this test must run as root");
    fs::set_permissions(&shared, Permissions::from_mode(0o750)).unwrap();
    fs::set_permissions(sidecar.path(""), Permissions::from_mode(0o755)).unwrap();
    // The build folder may be closed to other users.
    let mut install = Command::new("install");
    assert_eq!(run(install.arg(env::current_exe().unwrap()).arg(sidecar.path("agent"))).0, 0);

    sidecar.flag("--socket", shared.join("sayso.sock")).flag("--socket-mode", "0660").launch();
    as_the_agent(&sidecar, "ask");
    let id = sidecar.open_ids().remove(0);
    assert_eq!(sidecar.state(&id), ApprovalState::Pending);
    sidecar.record(approve(ALICE, &id)).recorded();
    as_the_agent(&sidecar, "run");
    assert_eq!(sidecar.state(&id), ApprovalState::Used);

    sidecar.flag("--socket-mode", "0600").crash_and_restart();
    as_the_agent(&sidecar, "be locked out");
}
