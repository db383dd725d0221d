//! `sayso demo`.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::running::Running;
use crate::support::*;

const PROMPT: &str = "alice    > ";

fn demo(temp_dir: &Path) -> Command {
    let mut command = sayso();
    command.arg("demo").env("TMPDIR", temp_dir);
    command
}

fn entries(folder: &Path) -> Vec<std::path::PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn runs_the_patch_once_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    // Settings meant for the user's own sidecar must not reach the demo's.
    let (code, text) = run(demo(folder.path()).env("SAYSO_SOCKET", folder.path().join("real.sock")));
    assert_eq!(code, 0, "{text}");
    let answers: Vec<_> = text.lines().filter_map(|line| Some(line.strip_prefix("  sayso")?.trim())).collect();
    let held = "held (awaiting_approval)";
    let expected = [
        "allow (read_only)",
        "deny (role_too_low)",
        held,
        "refused (not_requester)",
        "approved",
        "allow (approved)",
        held,
    ];
    assert_eq!(answers, expected);
    assert_has(&text, "Patches run: 1.");
    assert_lacks(&text, "\x1b");
    assert!(entries(folder.path()).is_empty());
}

#[test]
fn prints_json_even_where_the_temporary_folder_is_too_deep_for_a_socket() {
    let folder = tempfile::Builder::new().prefix(&"long".repeat(30)).tempdir().unwrap();
    let (code, text) = run(demo(folder.path()).arg("--json"));
    assert_eq!(code, 0, "{text}");
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.iter().filter(|line| line["reason"] == "REASON_APPROVED").count(), 1);
}

#[test]
fn on_a_terminal_the_reader_decides() {
    for (keys, said, patches) in [
        ("ok\napprove\n", "not a decision", 1),
        ("no, wait\n", "deny (approval_rejected)", 0),
        ("\x04", "no answer", 0),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let demo = Running::on_terminal(demo(folder.path()));
        demo.shows(PROMPT).types(keys);
        let (code, text) = demo.finish();
        assert_eq!(code, 0, "{text}");
        assert_has(&text, said);
        assert_has(&text, &format!("Patches run: {patches}."));
    }
}

#[test]
fn the_reader_may_answer_through_the_consoles_link() {
    let folder = tempfile::Builder::new().tempdir_in("/tmp").unwrap();
    let demo = Running::on_terminal(demo(folder.path()));
    let printed = demo.shows(PROMPT).printed();
    let link = printed.split("#link=").nth(1).unwrap().lines().next().unwrap().to_owned();
    let client = Client::to(&format!("unix://{}", entries(folder.path())[0].join("state/sayso.sock").display()));
    let opened: OpenConsoleSessionResponse =
        client.call("ConsoleService/OpenConsoleSession", OpenConsoleSessionRequest { link }).unwrap();
    let inbox = client.with_token(&opened.session);
    inbox.record(approve("", &inbox.list(Default::default()).unwrap().approvals[0].id)).unwrap().recorded();
    let (code, text) = demo.finish();
    assert_eq!(code, 0, "{text}");
    assert_has(&text, "Patches run: 1.");
}

#[test]
fn an_interrupt_ends_the_sidecar_and_removes_its_folder() {
    let folder = tempfile::Builder::new().tempdir_in("/tmp").unwrap();
    let demo = Running::on_terminal(demo(folder.path()));
    demo.shows(PROMPT);
    // The sidecar holds this lock for as long as it lives.
    let lock = fs::File::open(entries(folder.path())[0].join("state/lock")).unwrap();
    assert!(lock.try_lock().is_err());

    signal(&demo.process, Signal::INT);
    assert_eq!(demo.finish().0, 2);
    assert!(lock.try_lock().is_ok());
    assert!(entries(folder.path()).is_empty());
}
