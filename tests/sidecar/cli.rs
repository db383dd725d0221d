//! The client subcommands.

use std::fs;
use std::io::pipe;
use std::process::Command;

use serde_json::Value;

use crate::running::Running;
use crate::support::*;

/// A command for Alice against this sidecar. `words` are split at spaces.
pub fn cli(sidecar: &Sidecar, words: &str) -> Command {
    let mut command = sayso();
    command.args(words.split(' ')).env("SAYSO_STATE_DIR", sidecar.state_dir()).env("SAYSO_SUBJECT", ALICE);
    command
}

#[track_caller]
pub fn exits(expected: i32, command: &mut Command) -> String {
    let (code, text) = run(command);
    assert_eq!(code, expected, "{text:.2000}");
    text
}

pub fn objects(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn only_open(sidecar: &Sidecar) -> String {
    wait_for("an approval", || sidecar.open_ids().pop())
}

#[test]
fn the_exit_status_tells_the_verdicts_apart() {
    let sidecar = Sidecar::start();
    assert_has(&exits(0, &mut cli(&sidecar, "check list_pods")), "allow (read_only)");
    assert_has(&exits(1, &mut cli(&sidecar, "check unheard_of")), "deny (unknown_tool)");
    assert_has(&exits(1, &mut cli(&sidecar, "check delete_volume --autonomy-cap L3")), "autonomy_too_low");
    assert_has(&exits(1, cli(&sidecar, "check new --level read --role admin --subject").arg(BOB)), "role_too_low");
    assert_has(&exits(2, &mut cli(&sidecar, "check list_pods [1]")), "error: ");
    assert_has(&exits(4, &mut cli(&sidecar, "check list_pods --mode explain")), "would allow");
    assert_lacks(&exits(3, &mut cli(&sidecar, "check delete_volume")), "sayso approve");
}

#[test]
fn a_call_is_held_shown_approved_and_run_once() {
    let sidecar = Sidecar::start();
    let check = r#"check delete_volume {"id":9007199254740993} --before here --after gone --justification tidy"#;
    let held = objects(&exits(3, cli(&sidecar, check).arg("--json"))).remove(0);
    assert_eq!(held["verdict"], "VERDICT_APPROVAL_REQUIRED");
    let [id, code] = ["id", "code"].map(|field| held["approval"][field].as_str().unwrap());

    let card = exits(0, cli(&sidecar, "approve --yes").arg(code.to_lowercase()));
    for part in ["destructive", "erases the volume", ALICE, ":9007199254740993}", "- here", "+ gone", "words: \"tidy\""]
    {
        assert_has(&card, part);
    }
    exits(0, &mut cli(&sidecar, check));
    assert_has(&exits(1, cli(&sidecar, check).args(["--approval-id", id])), "approval_used");
    assert_has(&exits(1, cli(&sidecar, "approve --yes").arg(id)), "already used");

    exits(3, &mut cli(&sidecar, check));
    let card = exits(0, cli(&sidecar, "approvals show").arg(only_open(&sidecar)));
    assert_has(&card, &format!("this already ran, as {id}"));
}

#[test]
fn arguments_come_from_stdin_unless_it_is_empty() {
    let sidecar = Sidecar::start();
    sidecar.write("args", "{\"name\": \"data\"}\n");
    exits(3, cli(&sidecar, "check delete_volume -").stdin(fs::File::open(sidecar.path("args")).unwrap()));
    assert_eq!(sidecar.approval(&only_open(&sidecar)).args_json, r#"{"name":"data"}"#);
    assert_has(&exits(2, &mut cli(&sidecar, "check list_pods -")), "stdin is empty");
    assert_has(&exits(2, cli(&sidecar, "check list_pods -").stdin(fs::File::open("/dev/zero").unwrap())), "4 MiB");
}

#[test]
fn a_wait_ends_with_the_answer_or_its_time() {
    let mut sidecar = Sidecar::start();
    exits(3, &mut cli(&sidecar, "check delete_volume --wait 50ms"));
    let id = only_open(&sidecar);

    let waiting = Running::piped(cli(&sidecar, "check delete_volume --wait 5m"));
    waiting.shows(&id);
    sidecar.crash_and_restart();
    sidecar.record(approve(ALICE, &id)).recorded();
    assert_eq!(waiting.finish().0, 0);
    assert_eq!(sidecar.state(&id), ApprovalState::Used);

    let waiting = Running::piped(cli(&sidecar, "check delete_volume --wait 5m"));
    exits(0, cli(&sidecar, "reject --message not-today").arg(only_open(&sidecar)));
    let (code, text) = waiting.finish();
    assert_eq!(code, 1);
    assert_has(&text, "not-today");
}

#[test]
fn a_terminal_is_told_the_command_that_approves() {
    let sidecar = Sidecar::start();
    let (_, text) = Running::on_terminal(cli(&sidecar, "check delete_volume")).finish();
    let hint = text.lines().find_map(|line| line.strip_prefix("  sayso ")).unwrap();
    exits(0, sayso().args(hint.split(' ')).arg("--yes"));
    exits(0, &mut cli(&sidecar, "check delete_volume"));
}

#[test]
fn approving_needs_a_yes() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise(&delete());
    let approve = format!("approve {id}");
    assert_has(&exits(2, &mut cli(&sidecar, &approve)), "--yes");
    for (keys, code, state) in [
        ("\n", 1, ApprovalState::Pending),
        ("\x04", 1, ApprovalState::Pending),
        ("yes but\n", 1, ApprovalState::Pending),
        ("y\n", 0, ApprovalState::Approved),
    ] {
        let asking = Running::on_terminal(cli(&sidecar, &approve));
        asking.shows("erases the volume").shows("[y/N]").types(keys);
        assert_eq!((asking.finish().0, sidecar.state(&id)), (code, state), "{keys:?}");
    }
}

#[test]
fn several_approvals_are_answered_together_or_not_at_all() {
    let sidecar = Sidecar::start();
    let [first, second, bobs] = [scale(1), scale(2), scale(3).by(BOB)].map(|call| sidecar.raise(&call));
    assert_has(&exits(1, cli(&sidecar, "approve -y").args([&first, &bobs])), "not_requester");
    exits(1, cli(&sidecar, "approve -y").args([&first, &format!("ap_{}", "0".repeat(32))]));
    exits(1, cli(&sidecar, "approve -y --conversation elsewhere").arg(&first));
    assert_eq!(sidecar.state(&first), ApprovalState::Pending);

    let answer = objects(&exits(0, cli(&sidecar, "approve -y --json").args([&first, &second, &first])));
    assert_eq!(answer[0]["outcome"], "OUTCOME_RECORDED");
    assert_eq!([sidecar.state(&first), sidecar.state(&second)], [ApprovalState::Approved; 2]);

    exits(2, &mut cli(&sidecar, "reject --all"));
    exits(0, cli(&sidecar, "reject --all --conversation").arg(THREAD));
    assert_eq!(sidecar.open_ids(), [bobs]);
}

#[test]
fn a_list_has_every_page_and_heeds_its_filters() {
    let sidecar = Sidecar::start();
    let mut raised: Vec<_> = (0..102).map(|n| sidecar.raise(&scale(n).by([ALICE, BOB][n % 2]))).collect();
    let listed = |flags: &str| -> Vec<String> {
        let table = exits(0, &mut cli(&sidecar, &format!("approvals {flags}")));
        table.lines().skip(1).map(|row| row.split(' ').next().unwrap().to_owned()).collect()
    };
    let rejected = raised.remove(0);
    sidecar.record(reject(ALICE, &rejected, "")).recorded();
    assert_eq!(listed("list"), raised);
    assert_eq!(listed("list --all").len(), 102);
    assert_eq!(listed("list --state rejected,used"), [rejected]);
    assert_eq!(listed(&format!("list --requester {BOB}")).len(), 51);
    assert!(listed("list --conversation elsewhere").is_empty());
}

#[test]
fn streams_print_each_change_at_once_and_fail_when_the_sidecar_stops() {
    let mut sidecar = Sidecar::start();
    let id = sidecar.raise(&delete());
    let watch = Running::piped(cli(&sidecar, "approvals watch"));
    let tail = Running::piped(cli(&sidecar, "audit tail -f"));
    watch.shows("pending");
    tail.shows("approval_requested tool=delete_volume");
    sidecar.record(approve(ALICE, &id)).recorded();
    watch.shows("approved");
    tail.shows("approval_given");

    sidecar.drain();
    assert_eq!(watch.finish().0, 2);
    let (code, text) = tail.finish();
    assert_eq!(code, 2);
    assert_has(&text, "resume with --after");
}

#[test]
fn the_audit_is_filtered_and_resumed() {
    let sidecar = Sidecar::start();
    sidecar.check(&read()).allowed();
    sidecar.raise(&delete());
    let tail =
        |flags: &str| objects(&exits(0, &mut cli(&sidecar, &format!("audit tail --json --kind checked {flags}"))));
    let checks = tail("--all");
    assert_eq!(checks.len(), 2);
    assert_eq!(tail("--tool list_pods"), checks[..1]);
    assert_eq!(tail(&format!("--after {}", checks[0]["cursor"].as_str().unwrap())), checks[1..]);
    assert_eq!(tail("--since 10m"), checks);
    assert!(tail("--since 2999-01-01T00:00:00Z").is_empty());
}

#[test]
fn an_agents_text_stays_text() {
    let sidecar = Sidecar::start();
    let text = "x\x1b[2J\u{9b}\u{202e}\u{200b}\rforged";
    let lines = format!("{text}\nforged");
    let context = CallContext { agent_path: vec![lines.clone()], justification: lines.clone(), ..Default::default() };
    let declared = ToolMetadata { level: Level::Confirm.into(), reason: lines.clone(), ..Default::default() };
    let call = call(&lines).within(&lines).args(json!({text: lines})).previewing(text, &lines);
    let id = sidecar.raise(&call.with_context(context).with_metadata(declared));

    let show = format!("approvals show {id}");
    let approve = format!("approve -y {id}");
    let commands = [show.as_str(), "approvals list", "audit tail", &approve];
    let mut outputs: Vec<_> = commands.iter().map(|words| exits(0, &mut cli(&sidecar, words))).collect();
    outputs.push(exits(1, cli(&sidecar, "check").arg(&lines)));
    outputs.push(exits(2, cli(&sidecar, "status --token-file").arg(&lines)));
    let json = exits(0, cli(&sidecar, &show).arg("--json"));
    assert_eq!(objects(&json)[0]["approval"]["tool"], lines);
    outputs.push(json);
    for output in outputs {
        assert_has(&output, r"\u202e");
        assert!(output.chars().all(|c| matches!(c, ' '..='~' | '\n' | '│' | '␍')), "{output:?}");
        assert_lacks(&output.replace("\nforged", "A FORGED LINE"), "A FORGED LINE");
    }
}

#[test]
fn a_closed_stdout_keeps_the_status_and_ends_a_stream() {
    let sidecar = Sidecar::start();
    for (code, words) in
        [(1, "check unheard_of"), (3, "check delete_volume"), (0, "audit tail -f"), (0, "approvals watch")]
    {
        let (reader, writer) = pipe().unwrap();
        drop(reader);
        let mut command = cli(&sidecar, words);
        let mut process = command.stdout(writer).spawn().unwrap();
        // Another test's child may hold the pipe's other end for a moment, so keep the streams busy.
        let mut replicas = 0..;
        let status = wait_for(words, || {
            sidecar.check(&scale(replicas.next().unwrap() % 50));
            process.try_wait().unwrap()
        });
        assert_eq!(status.code(), Some(code), "{words}");
    }
}

#[test]
fn a_port_gets_only_the_token_that_was_named() {
    let sidecar = Sidecar::start();
    let status = format!("status --address {}", sidecar.grpc);
    assert_has(&exits(2, &mut cli(&sidecar, &status)), "--token-file");

    sidecar.write("windows.token", format!("\u{feff}{}\r\n", sidecar.token("admin")));
    exits(0, cli(&sidecar, &status).arg("--token-file").arg(sidecar.path("windows.token")));
    assert_has(&exits(2, cli(&sidecar, &status).env("SAYSO_TOKEN_FILE", sidecar.token_file("agent"))), "admin.token");

    sidecar.write("two.token", format!("{0}\n{0}\n", sidecar.token("admin")));
    let error = exits(2, cli(&sidecar, &status).arg("--token-file").arg(sidecar.path("two.token")));
    assert_has(&error, "one token");
    assert_lacks(&error, &sidecar.token("admin"));
}

#[test]
fn the_socket_is_found_or_the_error_says_what_to_do() {
    let mut sidecar = Sidecar::start();
    let check = || {
        let mut command = sayso();
        command.args(["check", "list_pods", "--state-dir"]).arg(sidecar.path("elsewhere"));
        command
    };
    exits(0, check().env("SAYSO_SOCKET", &sidecar.socket));
    exits(0, check().env("SAYSO_ADDRESS", format!("unix://{}", sidecar.socket.display())));
    assert_has(&exits(2, &mut check()), "sayso serve");

    fs::remove_file(sidecar.token_file("admin")).unwrap();
    assert_has(&exits(2, &mut cli(&sidecar, "status")), "cannot read a token from");
    sidecar.kill();
    assert_has(&exits(2, &mut cli(&sidecar, "status")), "no sidecar is running at unix://");
}

#[test]
fn status_fails_while_the_policy_on_disk_is_refused() {
    let sidecar = Sidecar::start();
    assert_has(&exits(0, &mut cli(&sidecar, "status")), &sidecar.status().policy_version);
    sidecar.write("policy.yaml", "version: 1\nautonomi: L2\n");
    wait_until("the policy error", || !sidecar.status().policy_error.is_empty());
    assert_has(&exits(1, &mut cli(&sidecar, "status")), "autonomi");
}

#[test]
fn a_card_marks_a_host_that_passes_for_another() {
    let sidecar = Sidecar::start();
    let card = |text: &str| {
        let id = sidecar.raise(&scale(1).args(json!({"text": text})));
        sidecar.cli(&["approvals", "show", &id]).1
    };
    let marked = card("https://p\u{430}ypal.com");
    assert_has(&marked, r"https://p\u0430ypal.com");
    assert_has(&marked, "warning");
    let ordinary = card("Привет, example.com");
    assert_has(&ordinary, "Привет, example.com");
    assert_lacks(&ordinary, "warning");
}

#[test]
fn check_names_a_lone_surrogate() {
    let sidecar = Sidecar::start();
    let (status, said) = sidecar.cli(&["check", "list_pods", r#"{"text": "cut \ud83d"}"#, "--subject", ALICE]);
    assert_eq!(status, 2);
    assert_has(&said, r"a lone surrogate, \ud83d, at byte 14");
}
