//! The kill switch.

use std::time::Duration;

use crate::support::*;

#[test]
fn a_freeze_outranks_approvals_grants_and_unattended_rules_until_it_is_thawed() {
    let mut sidecar = Sidecar::start_with("rules: [{name: alone, tools: [create_silence], effect: unattended}]");
    let grant = sidecar.allow(&scale(1)).grant;
    let approval = sidecar.raise_and_approve(&scale(2));
    let id = sidecar.freeze(incident());
    sidecar.crash_and_restart();
    for call in
        [scale(2), scale(2).by_nobody().resuming(&approval), scale(3), call("create_silence"), scale(1).by(VICTOR)]
    {
        assert_has(&sidecar.check(&call).denied(Reason::Frozen).message, "incident");
    }
    sidecar.redeem(&grant, &scale(1)).denied(Reason::Frozen);
    sidecar.check(&read()).allowed();
    assert_eq!(sidecar.metric("sayso_freezes"), Some(1.0));

    sidecar.thaw(&id);
    fails(Code::NotFound, sidecar.client("admin").thaw(&id));
    sidecar.check(&scale(2)).spends(&approval);
    sidecar.lose_replica();
    sidecar.redeem(&grant, &scale(1)).allowed();
    sidecar.check(&call("create_silence")).unattended();
    let events = sidecar.events(&[EventKind::FreezeCreated, EventKind::FreezeDeleted]);
    assert_eq!(events.iter().map(|event| &event.freeze.as_ref().unwrap().id).collect::<Vec<_>>(), [&id, &id]);
}

#[test]
fn each_field_narrows_a_freeze() {
    let sidecar = Sidecar::start();
    let calls = [read(), scale(1), scale(1).by(BOB), delete()];
    for (freeze, stopped) in [
        (Freeze { from_level: Level::Read.into(), ..incident() }, [true, true, true, true]),
        (Freeze { from_level: Level::Destructive.into(), ..incident() }, [false, false, false, true]),
        (Freeze { tool: "*_deployment".into(), ..incident() }, [false, true, true, false]),
        (Freeze { requester: " BOB@example.com".into(), ..incident() }, [false, false, true, false]),
        (Freeze { agent: "default".into(), ..incident() }, [false, true, true, true]),
        (Freeze { agent: "billing".into(), ..incident() }, [false, false, false, false]),
    ] {
        let id = sidecar.freeze(freeze.clone());
        assert_eq!(calls.each_ref().map(|call| sidecar.check(call).reason() == Reason::Frozen), stopped, "{freeze:?}");
        sidecar.thaw(&id);
    }
}

#[test]
fn a_freeze_with_a_time_limit_ends_by_itself() {
    let sidecar = Sidecar::start();
    let freeze = sidecar.client("admin").freeze(incident(), Some(Duration::from_secs(2))).unwrap();
    sidecar.check(&scale(1)).denied(Reason::Frozen);
    assert_eq!(sidecar.client("admin").freezes().unwrap(), [freeze]);
    wait_until("the freeze's end", || sidecar.check(&scale(1)).reason() == Reason::AwaitingApproval);
    assert_eq!(sidecar.client("admin").freezes().unwrap(), []);
}

#[test]
fn a_malformed_freeze_is_refused_and_stops_nothing() {
    let sidecar = Sidecar::start();
    for (freeze, ttl, cause) in [
        (Freeze::default(), None, "note"),
        (Freeze { tool: "[a".into(), ..incident() }, None, "freeze.tool"),
        (Freeze { tool: format!("{}a{}", "{a,".repeat(250), "}".repeat(250)), ..incident() }, None, "freeze.tool"),
        (Freeze { from_level: 9, ..incident() }, None, "from_level"),
        (Freeze { expire_time: Some(Default::default()), ..incident() }, None, "ttl"),
        (incident(), Some(Duration::ZERO), "ttl"),
    ] {
        assert_has(&fails(Code::InvalidArgument, sidecar.client("admin").freeze(freeze, ttl)), cause);
    }
    sidecar.check(&scale(1)).held();
    at_once(20, |_| (0..10).for_each(|_| drop(sidecar.freeze(incident()))));
    assert_has(&fails(Code::FailedPrecondition, sidecar.client("admin").freeze(incident(), None)), "200");

    // Whoever has filled the list, this agent can still be stopped, once.
    let of_agent = |agent: &str| Freeze { agent: agent.into(), from_level: Level::Read.into(), ..incident() };
    fails(Code::FailedPrecondition, sidecar.client("admin").freeze(of_agent("another"), None));
    sidecar.freeze(of_agent("default"));
    sidecar.check(&read()).denied(Reason::Frozen);
    fails(Code::FailedPrecondition, sidecar.client("admin").freeze(of_agent("default"), None));
}

#[test]
fn freezes_limits_and_keys_outlive_their_own_events() {
    let rules = "rules: [{name: a, effect: unattended}, {name: l, effect: limit, limit: {calls: 1, per: 1h}}]";
    let mut sidecar = Sidecar::start_with(&format!("{rules}\naudit: {{keep_for: 1s}}"));
    let kid = jsonwebtoken::decode_header(sidecar.check(&scale(1)).unattended().grant).unwrap().kid.unwrap();
    sidecar.cli(&["keys", "rotate"]);
    sidecar.freeze(Freeze { tool: "delete_*".into(), ..incident() });
    wait_until("retention", || {
        sidecar.check(&read());
        sidecar.client("admin").audit(of_kinds(&[EventKind::FreezeCreated])).is_ok_and(|events| events.count() == 0)
    });
    sidecar.lose_replica();
    sidecar.check(&delete()).denied(Reason::Frozen);
    sidecar.check(&scale(1)).denied(Reason::RateLimited);
    assert_has(&sidecar.http_get("/.well-known/jwks.json").1, &kid);
}

#[test]
fn freezing_and_thawing_from_the_command_line() {
    let sidecar = Sidecar::start();
    assert_eq!(sidecar.cli(&["freeze", "--note", "x", "--tool", ""]).0, 2);
    let (code, card) = sidecar.cli(&["freeze", "--note", "bad\u{1b}[2J deploy", "--level", "read", "--for", "1h"]);
    assert_eq!(code, 0, "{card}");
    assert_lacks(&card, "\u{1b}");
    assert_eq!(sidecar.cli(&["freezes"]), (0, card));
    sidecar.check(&read()).denied(Reason::Frozen);
    assert_eq!(sidecar.cli(&["thaw", "fz_unknown"]).0, 1);
    assert_eq!(sidecar.cli(&["thaw", "--all"]).0, 0);
    sidecar.check(&read()).allowed();
}

#[test]
fn a_freeze_that_matches_nothing_is_made_with_a_warning() {
    let sidecar = Sidecar::start();
    sidecar.raise(&scale(1));
    sidecar.check(&read().by("dana@example.com")).allowed();
    sidecar.raise(&call("unlisted").declaring(Level::Confirm));
    wait_until("the checks are in the audit", || sidecar.events(&[EventKind::Checked]).len() == 3);
    let freeze = |flags: &[&str]| {
        let (code, text) = sidecar.cli(&[&["freeze", "--note", "x"], flags].concat());
        assert_eq!(code, 0, "{text}");
        text
    };

    let preview = freeze(&["--dry-run", "--tool", "*d*"]);
    assert_has(&preview, "delete_volume, scale_deployment, unlisted\n");
    assert_has(&preview, "2 of the latest 3");
    assert!(sidecar.client("admin").freezes().unwrap().is_empty());

    let mistakes = [
        (["--tool", "scale_deploymnet"], "No known tool matches"),
        (["--tool", "list_pods"], "all below the level confirm"),
        (["--agent", "defualt"], "No agent of that name is known. This sidecar's is default"),
        (["--requester", "alcie@example.com"], "No role names that requester"),
    ];
    for (flags, warning) in mistakes {
        assert_has(&freeze(&flags), warning);
    }
    assert_eq!(sidecar.client("admin").freezes().unwrap().len(), mistakes.len());
    for flags in [["--tool", "unl*"], ["--agent", "default"], ["--requester", BOB], ["--requester", "Dana@example.com"]]
    {
        let text = freeze(&flags);
        assert_has(&text, "(an admin's token)");
        assert_lacks(&text, "stop nothing");
    }
}
