//! Looking back, and looking closely: the newest events, `check --explain`, `policy replay`, `audit show` and `report`, and CSV.

use crate::support::*;

#[test]
fn last_finds_the_newest_matches_however_far_back_and_then_follows() {
    let sidecar = Sidecar::start_with("audit: {max_size: 4MiB}");
    let old: Vec<_> = (0..3).map(|_| sidecar.check(&read().within("old")).decision_id).collect();
    let filler = read().args(json!({"filler": "x".repeat(60 * KIB)}));
    for files in 1..3 {
        (0..10).for_each(|_| drop(sidecar.check(&filler)));
        wait_until("a new segment", || sidecar.segments().len() > files);
    }
    let newest = |last| StreamAuditRequest { last, conversation: "old".into(), ..Default::default() };
    let found = |last| sidecar.audit(newest(last)).into_iter().map(|event| event.decision_id).collect::<Vec<_>>();
    assert_eq!((found(2), found(9)), (old[1..].to_vec(), old.clone()));

    let mut stream = sidecar.client("admin").audit(StreamAuditRequest { follow: true, ..newest(1) }).unwrap();
    let next = sidecar.check(&read().within("old")).decision_id;
    assert_eq!([stream.event().decision_id, stream.event().decision_id], [old[2].clone(), next]);
    fails(Code::InvalidArgument, sidecar.client("admin").audit(newest(1001)));
}

#[test]
fn explain_names_each_step_and_raises_nothing() {
    let sidecar = Sidecar::start_with(
        "rules:
- {name: big, when: args.replicas > 5, effect: require_approval, quorum: {others: 1}}
- {name: db, when: args.namespace == 'db', effect: deny}
",
    );
    let explain = |args: &str| {
        sidecar.cli(&["check", "scale_deployment", args, "--subject", VICTOR, "--group", "sre", "--explain"])
    };
    let (code, text) = explain(r#"{"replicas": 9, "namespace": "web"}"#);
    assert_eq!(code, 3, "{text}");
    for part in [
        "policy.yaml:8",
        "operator, by group:sre in roles.operator",
        "big (require_approval) matches\n",
        "db (deny) does not match",
        "and 1 other person with at least the operator role  <- decides",
    ] {
        assert_has(&text, part);
    }
    assert_has(&explain(r#"{"replicas": 1}"#).1, "db (deny) fails, because the key `namespace` is missing  <- decides");
    assert_has(
        &sidecar.cli(&["check", "get_secret", "--subject", VICTOR, "--explain"]).1,
        "has the viewer role, by roles.default  <- decides",
    );
    assert!(sidecar.open_ids().is_empty());
}

#[test]
fn replay_lists_newly_allowed_calls_first_and_guesses_nothing() {
    let sidecar = Sidecar::start();
    for call in [
        read(),
        delete(),
        scale(1),
        scale(2),
        read().args(json!({"token": "secret"})),
        read().args(json!({"x": "x".repeat(65 * KIB)})),
    ] {
        sidecar.check(&call);
    }
    sidecar.cli(&["check", "scale_deployment", "--subject", ALICE, "--explain"]);
    let freeze = sidecar.freeze(incident());
    sidecar.check(&scale(3)).denied(Reason::Frozen);
    sidecar.thaw(&freeze);
    sidecar.write("new.yaml", format!("{POLICY}rules:\n- {{name: alone, effect: unattended}}\n- {{name: never, tools: [delete_volume], effect: deny}}\n"));
    let before = sidecar.events(&[EventKind::Checked]).len();
    let (code, text) = sidecar.cli(&["policy", "replay", "new.yaml"]);
    assert_eq!(code, 0, "{text}");
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.starts_with("such as")).collect();
    assert_eq!(
        lines,
        [
            "Newly allowed, with nobody asked",
            "2  scale_deployment, rule alone: needs the requester -> allow",
            "Newly denied",
            "1  delete_volume, rule never: needs the requester -> deny",
            "Not judged",
            "1  list_pods: its arguments were cut",
            "1  list_pods: its arguments were redacted",
            "1  scale_deployment: it was stopped by something other than the policy",
            "Of 7 checks, 3 would change and 3 could not be judged.",
        ]
    );
    assert_eq!(sidecar.events(&[EventKind::Checked]).len(), before);
}

#[test]
fn show_tells_one_calls_story_and_the_report_counts_it() {
    let sidecar = Sidecar::start();
    let call =
        scale(2).args(json!({"note": "```\n# x"})).within("a|b `c` <img>").previewing("replicas: 1\n", "replicas: 2\n");
    let allowed = sidecar.allow(&call);
    sidecar.client("agent").report(&allowed.decision_id, false, "quota | exceeded").unwrap();
    sidecar.record(reject(ALICE, &sidecar.raise(&scale(3)), "no")).recorded();

    let approval = allowed.approval.unwrap();
    let (code, text) = sidecar.cli(&["audit", "show", &approval.id]);
    assert_eq!(code, 0, "{text}");
    for part in [
        "`` a\\u007cb `c` <img> ``",
        "````json\n",
        "```diff\n- replicas: 1\n+ replicas: 2\n```",
        "| approval given | `alice@example.com` |",
        "failed, `quota \\u007c exceeded` |",
    ] {
        assert_has(&text, part);
    }
    assert_lacks(&text, "rejected");
    [&approval.code, &allowed.decision_id]
        .iter()
        .for_each(|id| assert_eq!(sidecar.cli(&["audit", "show", id]).1, text));
    assert_eq!(sidecar.cli(&["audit", "show", "dc_unknown"]).0, 1);

    let row = &json_of(sidecar.cli(&["audit", "report", "--json"]))["tools"][0];
    assert_eq!(["held", "approved", "rejected", "failed"].map(|key| row[key].as_u64().unwrap()), [2, 1, 1, 1]);
    assert_has(&sidecar.cli(&["audit", "report"]).1, "No tool has earned `unattended`");
}

#[test]
fn a_csv_cell_stays_text() {
    let sidecar = Sidecar::start();
    let hostile = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "＝1", "007", "a\",\n=1"];
    hostile.iter().for_each(|text| drop(sidecar.check(&read().within(text))));
    let text = sidecar.cli(&["audit", "tail", "--csv", "--kind", "checked"]).1;
    let rows =
        csv::Reader::from_reader(text.as_bytes()).into_deserialize::<std::collections::HashMap<String, String>>();
    let cells: Vec<_> = rows.map(|row| row.unwrap()["conversation"].clone()).collect();
    assert_eq!(cells, ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "'\\t=1", "' =1", "'＝1", "'007", "a\",\\n=1"]);
}
