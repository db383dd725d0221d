//! Signed checkpoints, against someone who can write the journal but lacks the key.

use std::fs;

use sha2::{Digest, Sha256};

use crate::support::*;

/// A stopped sidecar that has run twice, with its public key in `keys` and its checkpoints in `kept`.
fn with_history() -> (Sidecar, String) {
    let mut sidecar = Sidecar::start();
    sidecar.drain();
    sidecar.launch();
    sidecar.allow(&scale(7));
    wait_until("a checkpoint", || !sidecar.events(&[]).pop().unwrap().signature.is_empty());
    sidecar.write("keys", sidecar.cli(&["keys", "show"]).1);
    sidecar.write("kept", sidecar.cli(&["audit", "tail", "--kind", "checkpoint", "--json"]).1);
    sidecar.drain();
    let journal = fs::read_to_string(&sidecar.segments()[0]).unwrap();
    (sidecar, journal)
}

/// Writes these lines as a journal whose numbers and hashes are in perfect order.
fn rechain<'a>(sidecar: &Sidecar, lines: impl Iterator<Item = &'a str>) {
    let mut previous = "0".repeat(64);
    let mut retained = "0".repeat(64);
    let mut journal = String::new();
    for (index, line) in lines.enumerate() {
        let is_retained = line.contains(r#""previous_lasting""#);
        let body = &line[line.find(',').unwrap()..line.find(r#","previous_"#).unwrap()];
        let link = if is_retained { format!(r#","previous_lasting":"{retained}""#) } else { String::new() };
        let hashed = format!(r#"{{"sequence":{}{body}{link},"previous_hash":"{previous}""#, index + 1);
        previous = hex::encode(Sha256::digest(&hashed));
        if is_retained {
            retained.clone_from(&previous);
        }
        journal += &format!("{hashed},\"hash\":\"{previous}\"}}\n");
    }
    fs::write(&sidecar.segments()[0], journal).unwrap();
}

#[track_caller]
fn verifies(sidecar: &Sidecar, flags: &str, code: i32, said: &str) {
    let (exit, output) = sidecar.cli(&format!("audit verify {flags}").split_whitespace().collect::<Vec<_>>());
    assert_eq!(exit, code, "{output}");
    assert_has(&output, said);
}

#[test]
fn a_journal_that_was_rewritten_cut_or_replaced_is_found() {
    const KEY: &str = "--public-key keys";
    const BOTH: &str = "--public-key keys --checkpoint kept";
    let (mut sidecar, journal) = with_history();
    let is_signed = |line: &&str| line.contains(r#""signature""#);
    rechain(&sidecar, journal.lines());
    verifies(&sidecar, BOTH, 0, &format!("signed through event {}", journal.lines().count()));

    let rewritten = journal.replace(r#"replicas\":7"#, r#"replicas\":1"#);
    rechain(&sidecar, rewritten.lines());
    verifies(&sidecar, "", 0, "not covered: a journal that was rewritten");
    verifies(&sidecar, KEY, 1, "they were rewritten");
    rechain(&sidecar, journal.lines().filter(|line| !line.contains("approval_given")));
    verifies(&sidecar, KEY, 1, "they were rewritten");
    rechain(&sidecar, rewritten.replace(r#""signature""#, r#""was""#).lines());
    verifies(&sidecar, KEY, 1, "bad signature");
    rechain(&sidecar, rewritten.lines().filter(|line| !is_signed(line)));
    verifies(&sidecar, KEY, 1, "nothing is vouched for");

    // Only the checkpoints after the change are dropped. That looks like a crash, but not for long.
    let change = rewritten.lines().position(|line| line.contains("replicas")).unwrap();
    let before = rewritten.lines().take(change);
    let after = rewritten.lines().skip(change).filter(|line| !is_signed(line));
    rechain(&sidecar, before.clone().chain(after.clone()));
    verifies(&sidecar, KEY, 0, "which are not signed yet");
    verifies(&sidecar, BOTH, 1, "was cut");
    let aged: Vec<_> = after.map(|line| line.replace(r#""time":"20"#, r#""time":"19"#)).collect();
    rechain(&sidecar, before.clone().chain(aged.iter().map(String::as_str)));
    verifies(&sidecar, KEY, 1, "should have been signed by now");

    rechain(&sidecar, before);
    verifies(&sidecar, KEY, 0, "not covered: a cut end");
    verifies(&sidecar, BOTH, 1, "the journal was cut");
    sidecar.launch();
    (0..20).for_each(|_| drop(sidecar.check(&read())));
    sidecar.drain();
    verifies(&sidecar, BOTH, 1, "it was cut, and then went on");

    fs::remove_dir_all(sidecar.state_dir().join("audit")).unwrap();
    sidecar.launch();
    verifies(&sidecar, BOTH, 1, "another journal");
}

#[test]
fn old_checkpoints_verify_after_a_rotation_but_only_by_the_keys_given() {
    let mut sidecar = Sidecar::start();
    sidecar.write("old", sidecar.cli(&["keys", "show"]).1);
    sidecar.write("new", sidecar.cli(&["keys", "rotate"]).1.lines().next().unwrap());
    sidecar.crash_and_restart();
    sidecar.write("served", sidecar.http_get("/.well-known/jwks.json").1);
    sidecar.drain();
    verifies(&sidecar, "--public-key old", 1, "a key that was not given");
    verifies(&sidecar, "--public-key new", 1, "a key that was not given");
    verifies(&sidecar, "--public-key old --public-key new", 0, "signed through");
    verifies(&sidecar, "--public-key served", 0, "signed through");
    verifies(&sidecar, "--public-key state/signing.key", 2, "not a JWKS");
    verifies(&sidecar, "--public-key served --checkpoint old", 2, "no signed checkpoint");
}

#[test]
fn a_cut_journal_revives_no_grant_and_lifts_no_freeze() {
    let mut sidecar = Sidecar::start();
    let grant = sidecar.allow(&scale(1)).grant;
    let before = fs::read(&sidecar.segments()[0]).unwrap();
    sidecar.redeem(&grant, &scale(1)).allowed();
    sidecar.freeze(Freeze { tool: "delete_*".into(), ..incident() });
    sidecar.kill();
    fs::write(&sidecar.segments()[0], before).unwrap();
    sidecar.launch();
    sidecar.redeem(&grant, &scale(1)).denied(Reason::GrantInvalid);
    sidecar.check(&delete()).denied(Reason::Frozen);
}

#[test]
fn a_cut_journal_ends_what_stands() {
    let mut sidecar = Sidecar::start_with("rules: [{name: r, effect: remember, remember: {scope: '[tool]', for: 1h}}]");
    let before = fs::read(&sidecar.segments()[0]).unwrap();
    let id = sidecar.raise(&scale(1));
    sidecar.record(stand(ALICE, &id, HOUR, 0)).recorded();
    sidecar.check(&scale(2)).covered_by(&[&id]);
    sidecar.kill();
    fs::write(&sidecar.segments()[0], before).unwrap();
    sidecar.launch();
    sidecar.check(&scale(2)).held();
}
