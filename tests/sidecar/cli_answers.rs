//! Answers at the command line that say more than yes or no: letting an approval stand, and changing a call.

use std::fs;

use crate::cli::{cli, exits, objects, only_open};
use crate::running::Running;
use crate::support::*;

const REMEMBER: &str = r#"rules:
  - name: similar-scaling
    tools: [scale_deployment]
    effect: remember
    remember: {scope: '["scale in " + args.namespace]', for: 1h, calls: 50}
  - name: silences
    tools: [create_silence]
    effect: remember
    remember: {scope: args.phrases, for: 1h}
"#;

/// A sidecar at which scaling needs this quorum, with these further keys on its rule.
fn with_quorum(keys: &str) -> Sidecar {
    Sidecar::start_with(&format!(
        "groups: {{dba: [{BOB}], security: [dana@example.com]}}\n\
         rules:\n  - {{name: first, tools: [scale_deployment], effect: require_approval, {keys}}}\n"
    ))
}

fn code(sidecar: &Sidecar, id: &str) -> String {
    sidecar.approval(id).code
}

/// The output on one line, however it was wrapped and aligned.
fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn shown(sidecar: &Sidecar, id: &str) -> String {
    words(&exits(0, cli(sidecar, "approvals show").arg(id)))
}

fn standing_ids(sidecar: &Sidecar, flags: &str) -> Vec<String> {
    let listed = objects(&exits(0, &mut cli(sidecar, format!("standing list --json {flags}").trim()))).remove(0);
    let all = listed["standing_approvals"].as_array().into_iter().flatten();
    all.map(|one| one["approval_id"].as_str().unwrap().to_owned()).collect()
}

fn let_stand(sidecar: &Sidecar, call: &CheckToolRequest, subject: &str) -> String {
    let id = sidecar.raise(call);
    exits(0, cli(sidecar, "approve -y --for 30m --subject").args([subject, &id]));
    id
}

#[test]
fn a_card_says_what_would_stand_and_its_command_does_that() {
    let sidecar = Sidecar::start_with(REMEMBER);
    let id = sidecar.raise(&scale(1));
    let card = shown(&sidecar, &id);
    let scope = r#"scope - "scale in web" rule similar-scaling tools scale_deployment"#;
    assert_has(&card, &format!("{scope} requester {ALICE} conversation {THREAD}"));
    assert_has(&card, "at most 1h or 50 more calls");

    let command = card.split_once("command sayso ").unwrap().1;
    assert_has(&exits(0, cli(&sidecar, command).arg("--yes")), "stands for 1h");
    sidecar.check(&scale(2)).is(Verdict::Allow, Reason::StandingApproval);
    let listed = words(&exits(0, &mut cli(&sidecar, "standing list")));
    assert_has(&listed, scope);
    assert_has(&listed, "49 more calls (1 of 50 used)");
    assert_has(&shown(&sidecar, &id), "allowed to stand");
    assert_lacks(&shown(&sidecar, &id), "--for");
}

#[test]
fn once_is_the_default_and_the_question_says_what_will_stand() {
    let sidecar = Sidecar::start_with(REMEMBER);
    let answer = |call, flags: &str, question: &str, keys| {
        let asking = Running::on_terminal(cli(&sidecar, &format!("approve {}{flags}", sidecar.raise(&call))));
        asking.shows("\"scale in web\"").shows(question).types(keys);
        asking.finish().0
    };
    assert_eq!(answer(scale(1), "", "only once? [y/N]", "y\n"), 0);
    assert_eq!(answer(scale(2), " --for 5m --calls 1", "stand for 5m or 1 more call? [y/N]", "n\n"), 1);
    assert!(standing_ids(&sidecar, "").is_empty());

    assert_eq!(answer(scale(2), " --for 5m --calls 1", "[y/N]", "y\n"), 0);
    sidecar.check(&scale(3)).is(Verdict::Allow, Reason::StandingApproval);
    sidecar.check(&scale(4)).held();
}

#[test]
fn a_refused_for_changes_nothing_and_leaves_the_call_to_be_approved_once() {
    let sidecar = Sidecar::start_with(REMEMBER);
    let [offered, plain] = [scale(1), delete()].map(|call| sidecar.raise(&call));
    for (status, flags, why) in [
        (1, format!("{offered} --for 61m"), "at most 1h or 50 more calls"),
        (1, format!("{offered} --for 1h --calls 51"), "at most 1h or 50 more calls"),
        (1, format!("{offered} {plain} --for 1h"), "cannot stand"),
        (1, format!("{offered} --for 1h --subject {CAROL}"), "not_requester"),
        (2, format!("{offered} --for 0s"), "a second or more"),
        (2, format!("{offered} --for 1h --calls 0"), "--calls"),
        (2, format!("{offered} --calls 1"), "--for"),
        (2, format!("{offered} --for 1h --set replicas=2"), "cannot be used with"),
        (1, format!("{offered} {plain} --set namespace=db"), "only one"),
    ] {
        assert_has(&exits(status, &mut cli(&sidecar, &format!("approve -y {flags}"))), why);
        assert_eq!([sidecar.state(&offered), sidecar.state(&plain)], [ApprovalState::Pending; 2], "{flags}");
    }
    assert!(standing_ids(&sidecar, "").is_empty());
    exits(0, cli(&sidecar, "approve -y").arg(&plain));

    exits(0, cli(&sidecar, "approve -y --for 1h").arg(&offered));
    assert_has(&exits(1, cli(&sidecar, "approve -y --for 1m").arg(&offered)), "already");
}

#[test]
fn a_phrase_can_neither_hide_nor_pass_for_two() {
    let sidecar = Sidecar::start_with(REMEMBER);
    let mut phrases =
        strings(&[" padded ", "a\" - \"b", "ends in \\", "\u{202e}txt\u{200b}\u{2028}", "p\u{430}ypal.com"]);
    // The repeated text is 13 columns wide once escaped, so one copy falls at the start of a line.
    phrases.push("- \"forged\" ".repeat(70));
    phrases.push(format!("{}hidden", " ".repeat(900)));
    let id = sidecar.raise(&call("create_silence").args(json!({"phrases": phrases})));

    for command in [format!("approvals show {id}"), format!("approve -y --for 1m {id}"), "standing list".into()] {
        let (status, text) = Running::on_terminal(cli(&sidecar, &command)).finish();
        assert_eq!(status, 0, "{text}");
        assert!(text.is_ascii(), "{text}");
        assert_has(&text, "warning");
        let scope = text.lines().skip_while(|line| !line.starts_with("  scope "));
        let mut items = Vec::<String>::new();
        for line in scope.take_while(|line| !line.starts_with("  rule ")) {
            assert!(line.len() <= 80, "the terminal would wrap {line:?}");
            match line[17..].split_at(2) {
                ("- ", start) => items.push(start.into()),
                ("  ", more) => items.last_mut().unwrap().push_str(more),
                _ => panic!("{line:?} is not part of an item"),
            }
        }
        let read: Vec<String> = items.iter().map(|item| serde_json::from_str(item).unwrap()).collect();
        assert_eq!(read, phrases, "{command}");
    }
}

#[test]
fn standing_approvals_are_listed_and_revoked_by_name_or_all() {
    let sidecar = Sidecar::start_with(REMEMBER);
    let [first, second, third] = ["a", "b", "c"].map(|thread| let_stand(&sidecar, &scale(1).within(thread), ALICE));
    let bobs = let_stand(&sidecar, &scale(1).by(BOB), BOB);
    assert_eq!(standing_ids(&sidecar, "--conversation b"), [second.as_str()]);

    let revoke = |status, flags: &str| exits(status, &mut cli(&sidecar, format!("standing revoke {flags}").trim()));
    revoke(2, "");
    revoke(1, &format!("{first} ZZ0000"));
    revoke(1, &format!("{first} ap_{}", "0".repeat(32)));
    revoke(1, &format!("{first} --conversation b"));
    revoke(1, &format!("{first} {bobs} --subject {BOB}"));
    assert_eq!(standing_ids(&sidecar, "").len(), 4);

    assert_eq!(revoke(0, &format!("{} {first}", code(&sidecar, &first).to_lowercase())), format!("revoked {first}\n"));
    sidecar.check(&scale(2).within("a")).held();
    assert_has(&revoke(0, &first), "had already ended");
    assert_has(&revoke(0, &format!("--all --subject {BOB}")), "Still in force: 2");
    revoke(0, "--all --conversation b");
    assert_eq!(standing_ids(&sidecar, ""), [third]);
    assert_has(&exits(0, &mut cli(&sidecar, "reject --all --conversation c")), "Ended 1 standing approval");
}

#[test]
fn a_check_and_the_audit_name_the_standing_approval() {
    let sidecar = Sidecar::start_with(REMEMBER);
    let check =
        |replicas| cli(&sidecar, &format!(r#"check scale_deployment {{"namespace":"web","replicas":{replicas}}}"#));
    assert_lacks(&exits(3, &mut check(1)), "--for");
    let (_, held) = Running::on_terminal(check(1)).finish();
    let hint = held.lines().filter_map(|line| line.strip_prefix("  sayso ")).next_back().unwrap();
    let id = only_open(&sidecar);
    exits(0, sayso().args(hint.split(' ')).arg("--yes"));
    assert_has(&words(&exits(0, &mut check(2))), &format!("standing {id}"));

    let decision_id = sidecar.check(&scale(77).within("cli")).decision_id;
    let tail = exits(0, &mut cli(&sidecar, "audit tail"));
    assert_has(&tail, r#"scope="scale in web""#);
    assert_has(&tail, &format!("decision={decision_id}"));
    let csv = exits(0, &mut cli(&sidecar, "audit tail --csv"));
    assert_has(&csv, r#""'[""scale in web""]""#);
    assert_has(&csv, &format!(r#""{id}",""#));
    assert_has(&exits(0, cli(&sidecar, "audit show").arg(&id)), r#""replicas":77"#);
    let story = exits(0, cli(&sidecar, "audit show").arg(&decision_id));
    assert_has(&story, &format!("Standing approvals:** `{id}`"));
    assert_lacks(&story, r#""replicas":1}"#);
}

#[test]
fn a_change_is_shown_before_it_is_made_and_ends_a_wait_with_the_new_arguments() {
    let sidecar = Sidecar::start();
    let old = r#"{"id":9007199254740993,"name":"web","replicas":50}"#;
    let new = r#"{"id":9007199254740993,"name":"1  2","replicas":3}"#;
    let waiting = Running::piped(cli(&sidecar, &format!("check scale_deployment {old} --wait 5m")));
    let id = only_open(&sidecar);
    assert_has(&exits(1, cli(&sidecar, "approve -y --set replica=3").arg(&id)), "did you mean `replicas`?");

    let mut command = cli(&sidecar, "approve --set replicas=3 --set");
    command.args(["name=1  2", &id]);
    let asking = Running::on_terminal(command);
    asking.shows("with your change? [y/N]");
    assert_has(&words(&asking.printed()), "argument replicas old 50 new 3");
    assert_eq!(sidecar.state(&id), ApprovalState::Pending);
    asking.types("y\n");
    let (status, said) = asking.finish();
    let changed = sidecar.approval(&only_open(&sidecar));
    assert_eq!((status, changed.args_json.as_str()), (0, new));
    assert_has(&said, &format!("into {}, and approved that", changed.code));

    let (status, told) = waiting.finish();
    assert_eq!(status, 1);
    assert_has(&told, &format!("new args  {new}"));
    assert_has(&shown(&sidecar, &id), &format!("changed to {}", changed.id));
    assert_has(&shown(&sidecar, &changed.id), &format!("changed from {id}"));
    assert_has(&exits(1, cli(&sidecar, "approve -y").arg(&id)), &changed.id);
    exits(0, cli(&sidecar, "check scale_deployment").arg(new));
}

#[test]
fn a_change_may_be_refused_or_wait_for_others() {
    let sidecar = Sidecar::start_with(
        "rules:
  - {name: never-none, when: args.replicas == 0, effect: deny}
  - {name: many, when: args.replicas > 9, effect: require_approval, quorum: {others: 1, from: [bob@example.com]}}
",
    );
    let id = sidecar.raise(&scale(1));
    assert_has(&exits(1, cli(&sidecar, "approve -y --set replicas=0").arg(&id)), "the held call is as it was");
    assert_eq!(sidecar.state(&id), ApprovalState::Pending);
    let said = exits(0, cli(&sidecar, "approve -y --set replicas=10").arg(&id));
    assert_has(&said, &format!("(code {}), waiting for 1 of {BOB}", code(&sidecar, &only_open(&sidecar))));
}

#[test]
fn codes_from_several_conversations_are_answered_together_or_not_at_all() {
    let sidecar = Sidecar::start();
    for (verb, state) in [("approve -y", ApprovalState::Approved), ("reject", ApprovalState::Rejected)] {
        let ids = ["a", "b", "c"].map(|thread| sidecar.raise(&scale(verb.len()).within(thread)));
        let states = || ids.each_ref().map(|id| sidecar.state(id));
        let [first, second, _] = ids.each_ref().map(|id| code(&sidecar, id));
        exits(1, cli(&sidecar, verb).args([&first, &second, "ZZ0000"]));
        exits(1, cli(&sidecar, verb).args([&first, &second, "--conversation", "a"]));
        assert_eq!(states(), [ApprovalState::Pending; 3]);
        exits(0, cli(&sidecar, verb).args([&first, &second, &ids[0]]));
        assert_eq!(states(), [state, state, ApprovalState::Pending]);
    }
}

#[test]
fn a_card_and_a_list_say_who_is_still_needed() {
    let sidecar = with_quorum("quorum: {others: 1, from: ['group:dba'], instead: ['group:security'], after: 2m}");
    let id = sidecar.raise(&scale(1));
    assert_has(&shown(&sidecar, &id), &format!("waiting for {ALICE}, and 1 of group:dba"));
    assert_has(&shown(&sidecar, &id), "stand-ins may answer in ");
    assert_has(&exits(0, cli(&sidecar, "approve -y").arg(&id)), "), waiting for 1 of group:dba");
    assert_has(&exits(0, &mut cli(&sidecar, "approvals list")), "\"1 of group:dba");
    assert_has(&Running::on_terminal(cli(&sidecar, "approvals list")).finish().1, "waiting for 1 of group:dba");
}

#[test]
fn an_approval_that_expired_with_the_wrong_peoples_votes_still_says_whose_it_lacked() {
    let sidecar = with_quorum("quorum: {others: 1}, pending_for: 3s");
    let id = sidecar.raise(&scale(1));
    for other in [BOB, CAROL] {
        sidecar.record(approve(other, &id)).recorded();
    }
    wait_until("its expiry", || sidecar.state(&id) == ApprovalState::Expired);
    assert_eq!(sidecar.approval(&id).waiting_for, [ALICE]);
    assert_lacks(&shown(&sidecar, &id), "waiting for");
}

#[test]
fn a_card_recalls_that_the_same_call_was_rejected() {
    let sidecar = Sidecar::start_with("approvals: {rejected_for: 1s}\n");
    sidecar.record(reject(CAROL, &sidecar.raise(&scale(1)), "not \"now\"")).recorded();
    wait_until("a new card", || sidecar.check(&scale(1)).verdict() == Verdict::ApprovalRequired);
    let card = shown(&sidecar, &only_open(&sidecar));
    assert_has(&card, &format!("this same call was rejected by {CAROL} at "));
    assert_has(&card, r#", saying "not \"now\"""#);
}

#[test]
fn a_list_tells_long_calls_apart_within_the_terminal_and_masks_secrets() {
    let sidecar = Sidecar::start();
    for replicas in [3, 5] {
        let args = json!({"manifest": "x ".repeat(2000), "replicas": replicas});
        sidecar.raise(&scale(0).args(args).within(&"thread".repeat(9)));
    }
    sidecar.raise(&scale(0).args(json!({"password": "hunter2-canary"})));
    let (_, fitted) = Running::on_terminal(cli(&sidecar, "approvals list")).finish();
    assert!(fitted.lines().all(|line| line.chars().count() <= 80), "{fitted}");
    for list in [fitted, exits(0, &mut cli(&sidecar, "approvals list"))] {
        for part in ["replicas\":3}", "replicas\":5}", "[REDACTED]"] {
            assert_has(&list, part);
        }
        assert_lacks(&list, "hunter2");
    }
}

#[test]
fn a_watch_passes_on_reminders_and_the_time_for_stand_ins() {
    for (keys, line, field, value) in [
        ("remind_every: 1s", "(reminder 1)", "reminders", json!(1)),
        ("quorum: {instead: ['group:dba'], after: 1s}", "(stand-ins may answer)", "may_answer", json!([ALICE, BOB])),
    ] {
        let sidecar = with_quorum(keys);
        let mut command = cli(&sidecar, "approvals watch --exec");
        command.arg("cat >>pages").current_dir(sidecar.path(""));
        let watch = Running::piped(command);
        watch.shows(&sidecar.raise(&delete()));
        sidecar.raise(&scale(1));
        watch.shows(line);
        wait_until("the page", || {
            let pages = fs::read_to_string(sidecar.path("pages")).unwrap();
            pages.ends_with('\n') && objects(&pages).iter().any(|page| page[field] == value)
        });
    }
}
