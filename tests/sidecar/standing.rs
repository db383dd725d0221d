//! Standing approvals: what is offered, what they cover, and how they end.

use std::time::Duration;

use crate::support::*;

const SIMILAR: &str = r#"{name: similar, tools: [scale_deployment], effect: remember,
    remember: {scope: '["scale in " + args.namespace]', for: 1h, calls: 5}}"#;

fn rules(rules: &[&str]) -> String {
    format!("rules: [{}]\n", rules.join(", "))
}

fn remembering(scope: &str) -> String {
    rules(&[&format!("{{name: r, effect: remember, remember: {{scope: '{scope}', for: 1h}}}}")])
}

fn with_a_shell(more: &str) -> Sidecar {
    let tools = "  Bash: {level: confirm, shell: command}\n  Edit: {level: confirm, writes: [file_path]}\n";
    Sidecar::start_with(&(tools.to_owned() + more))
}

fn in_the_project(call: CheckToolRequest) -> CheckToolRequest {
    let labels = [("cwd", "/home/you/app"), ("project", "/home/you/app"), ("home", "/home/you")];
    CheckToolRequest { labels: labels.map(|(name, path)| (name.into(), path.into())).into(), ..call }
}

fn bash(command: &str) -> CheckToolRequest {
    in_the_project(call("Bash").args(json!({"command": command})))
}

impl Sidecar {
    /// Takes a call of Alice's through approval to its ALLOW, and lets that stand. Returns its id.
    #[track_caller]
    fn let_stand(&self, call: &CheckToolRequest) -> String {
        let id = self.raise(call);
        self.record(stand(ALICE, &id, HOUR, 0)).recorded();
        self.check(call).spends(&id);
        id
    }
}

#[test]
fn once_is_the_default_and_the_offer_says_what_would_stand() {
    let sidecar = Sidecar::start_with(&rules(&[SIMILAR]));
    let offer = StandingOffer {
        rule: "similar".into(),
        tools: strings(&["scale_deployment"]),
        scope: strings(&["scale in web"]),
        max_duration: HOUR.try_into().ok(),
        max_calls: 5,
    };
    assert_eq!(sidecar.check(&scale(1)).held().offer, Some(offer));
    sidecar.allow(&scale(1));
    sidecar.check(&scale(2)).held();
    assert_eq!(sidecar.standing(), []);
}

#[test]
fn it_covers_one_requester_conversation_and_scope_and_each_use_names_it() {
    let mut sidecar = Sidecar::start_with(&rules(&[SIMILAR]));
    let id = sidecar.let_stand(&scale(1));
    sidecar.crash_and_restart();
    sidecar.check(&scale(2).in_mode(Mode::Prepare)).is(Verdict::WouldAllow, Reason::StandingApproval);
    let allowed = sidecar.check(&scale(2).via(&["root", "helper"])).covered_by(&[&id]);
    assert_eq!((allowed.rule.as_str(), &allowed.approval), ("similar", &None));
    let redeemed = sidecar.redeem(&allowed.grant, &scale(2)).allowed();
    assert_eq!((redeemed.reason(), redeemed.approvers), (Reason::StandingApproval, strings(&[ALICE])));
    sidecar.client("executor").report(&allowed.decision_id, false, "").unwrap();
    assert_eq!(sidecar.approval(&id).result, None);

    let elsewhere = scale(2).args(json!({"namespace": "payments", "replicas": 2}));
    let another_tool = call("create_silence").args(json!({"namespace": "web"}));
    for other in [scale(2).by(BOB), scale(2).within("thread-2"), elsewhere, another_tool] {
        sidecar.check(&other).held();
    }
    sidecar.check(&scale(2).resuming(&id)).denied(Reason::ApprovalMismatch);
    sidecar.crash_and_restart();
    assert_eq!(sidecar.standing(), [(id.clone(), 1)]);
    // A lone sidecar cannot tell this from a restore.
    sidecar.lose_replica();
    assert_eq!(sidecar.standing().len(), usize::from(in_a_fleet()));

    let story = sidecar.audit(StreamAuditRequest { approval_id: id.clone(), ..Default::default() });
    let made = story.iter().find(|event| event.kind() == EventKind::StandingApprovalCreated).unwrap();
    assert_eq!(
        (made.actor.as_str(), &made.standing_approval.as_ref().unwrap().scope),
        (ALICE, &strings(&["scale in web"]))
    );
    let used = story.iter().find(|event| event.decision_id == allowed.decision_id).unwrap();
    assert_eq!((&used.approval_id, used.reason()), (&id, Reason::StandingApproval));
    sidecar.assert_audit_verifies();
}

#[test]
fn racing_calls_use_it_no_more_often_than_was_chosen() {
    let sidecar = Sidecar::start_with(&rules(&[SIMILAR]));
    sidecar.record(stand(ALICE, &sidecar.raise(&scale(0)), HOUR, 3)).recorded();
    let verdicts = at_once(12, |index| sidecar.check(&scale(index + 1)).verdict());
    assert_eq!(verdicts.iter().filter(|verdict| **verdict == Verdict::Allow).count(), 3);
    assert_eq!(sidecar.standing(), []);
}

#[test]
fn it_runs_out_of_time() {
    let sidecar = Sidecar::start_with(&rules(&[SIMILAR]));
    sidecar.record(stand(ALICE, &sidecar.raise(&scale(1)), Duration::from_millis(50), 0)).recorded();
    wait_until("its end", || sidecar.standing().is_empty());
    sidecar.check(&scale(2)).held();
}

#[test]
fn more_than_is_offered_is_refused_and_nothing_is_recorded() {
    let sidecar = Sidecar::start_with(&rules(&[SIMILAR]));
    let [id, unoffered] = [scale(1), call("create_silence")].map(|call| sidecar.raise(&call));
    let too_long = sidecar.record(stand(ALICE, &id, HOUR + Duration::from_millis(1), 0)).refused(Reason::NotOffered);
    assert_has(&too_long.message, "at most 1h and 5 calls");
    sidecar.record(stand(ALICE, &id, HOUR, 6)).refused(Reason::NotOffered);
    sidecar.record(stand(ALICE, &unoffered, HOUR, 0)).refused(Reason::NotOffered);
    sidecar.record(stand(CAROL, &id, HOUR, 0)).refused(Reason::NotRequester);
    fails(Code::InvalidArgument, sidecar.client("approver").record(stand(ALICE, &id, Duration::ZERO, 0)));
    assert_eq!([&id, &unoffered].map(|id| sidecar.state(id)), [ApprovalState::Pending; 2]);

    // A click that is delivered again does not start it afresh, not even once it has been revoked.
    sidecar.record(stand(ALICE, &id, HOUR, 5)).recorded();
    sidecar.revoke(&id);
    assert_has(&sidecar.record(stand(ALICE, &id, HOUR, 5)).refused(Reason::NotOffered).message, "already");
    assert_eq!(sidecar.standing(), []);
}

#[test]
fn every_phrase_must_stand_and_several_approvals_may_hold_them() {
    let sidecar = with_a_shell(&remembering("call.effects"));
    let tests = sidecar.let_stand(&bash("cargo test"));
    sidecar.check(&bash("git status && cargo test | tail")).covered_by(&[&tests]);
    let both = bash("touch a.rs && cargo test");
    let waiting = sidecar.raise(&both);
    let edits = sidecar.let_stand(&in_the_project(call("Edit").args(json!({"file_path": "b.rs"}))));
    sidecar.check(&both).covered_by(&[&edits, &tests]);
    assert_eq!(sidecar.state(&waiting), ApprovalState::Cancelled);
    assert_eq!(sidecar.standing(), [(tests.clone(), 2), (edits, 1)]);
    let uses = sidecar.audit(StreamAuditRequest { approval_id: tests, ..of_kinds(&[EventKind::Checked]) });
    assert_eq!(uses.iter().filter(|event| event.reason() == Reason::StandingApproval).count(), 2);
}

#[test]
fn it_never_covers_a_call_that_is_destructive_opaque_a_credential_or_held_by_a_rule() {
    let sidecar = with_a_shell(&rules(&[
        "{name: r, effect: remember, remember: {scope: '[\"anything\"]', for: 1h}}",
        "{name: held, tools: [scale_deployment], when: args.replicas == 8, effect: require_approval}",
        "{name: trial, tools: [scale_deployment], when: args.replicas == 9, effect: propose}",
    ]));
    let id = sidecar.let_stand(&scale(1));
    sidecar.check(&bash("./deploy.sh")).covered_by(&[&id]);
    let never = [
        delete(),
        bash("git push --force"),
        bash("eval \"$x\""),
        bash("gh auth token"),
        scale(8),
        scale(2).declaring(Level::Destructive),
    ];
    for call in never {
        assert_eq!(sidecar.check(&call).held().offer, None, "{}", call.args_json);
    }
    assert_eq!(sidecar.check(&scale(9)).denied(Reason::ProposeOnly).approval.unwrap().offer, None);
}

#[test]
fn a_scope_that_is_empty_or_unfit_for_a_card_offers_nothing() {
    let sidecar = Sidecar::start_with(&remembering("args.scope"));
    let with = |scope| scale(1).args(json!({"scope": scope}));
    let id = sidecar.let_stand(&with(json!(["a", "b", "a"])));
    sidecar.check(&with(json!(["b"]))).covered_by(&[&id]);
    let many: Vec<_> = (0..33).map(|number| number.to_string()).collect();
    let unfit = [
        json!([]),
        json!("a"),
        json!({"a": 1}),
        json!(["a", 1]),
        json!([" "]),
        json!(["a\nb"]),
        json!(["x".repeat(KIB)]),
        json!(many),
    ];
    for call in unfit.into_iter().map(with).chain([scale(1)]) {
        assert_eq!(sidecar.check(&call).held().offer, None, "{:.80}", call.args_json);
    }
}

#[test]
fn no_argument_forges_or_widens_a_phrase() {
    let phrase = r#""scale " + args.name + " in " + args.namespace"#;
    let scopes = [
        format!("[{phrase}]"),
        format!(r#"args.name == "" ? [] : [] + [args.name == "?" ? "none" : {phrase}]"#),
        r#"[args.name].map(name, "scale " + name + " in " + args.namespace)"#.to_owned(),
    ];
    let sidecar = Sidecar::start();
    for scope in scopes {
        sidecar.reload(&(POLICY.to_owned() + &remembering(&scope)));
        let of =
            |name: &str, namespace: &str| scale(1).args(json!({"name": name, "namespace": namespace})).within(&scope);
        let id = sidecar.let_stand(&of("api in test", "prod"));
        sidecar.check(&of("api in test", "prod")).covered_by(&[&id]);
        assert_eq!(
            sidecar.check(&of("api", "test in prod")).held().offer.unwrap().scope,
            ["scale api in test in prod"]
        );

        sidecar.let_stand(&of("*", r#"web", "scale api in db"#));
        for namespace in ["web", "db", "pro", "prod ", "PROD", "prod\u{200b}", "prod/x"] {
            for name in ["api", "api in test", "*"] {
                sidecar.check(&of(name, namespace)).held();
            }
        }
    }
}

#[test]
fn a_call_with_a_secret_is_covered_but_offers_nothing() {
    const KEY: &str = "correct-horse-battery-staple";
    let sidecar = Sidecar::start_with(&remembering(r#"["use " + args.password]"#));
    assert_eq!(sidecar.check(&scale(1).args(json!({"password": KEY}))).held().offer, None);
    for segment in sidecar.segments() {
        assert_lacks(&std::fs::read_to_string(segment).unwrap(), KEY);
    }
    sidecar.reload(&(POLICY.to_owned() + &rules(&[SIMILAR])));
    let id = sidecar.let_stand(&scale(1));
    sidecar.check(&scale(1).args(json!({"namespace": "web", "password": KEY}))).covered_by(&[&id]);
}

#[test]
fn deny_rules_limits_freezes_and_autonomy_still_apply() {
    let sidecar = Sidecar::start_with(&rules(&[
        SIMILAR,
        "{name: no, when: args.replicas == 0, effect: deny}",
        "{name: few, effect: limit, limit: {calls: 2, per: 1h}}",
    ]));
    let id = sidecar.let_stand(&scale(1));
    sidecar.check(&scale(0)).denied(Reason::RuleDenied);
    sidecar.check(&scale(2).capped(Autonomy::L2)).denied(Reason::AutonomyTooLow);
    let freeze = sidecar.freeze(incident());
    sidecar.check(&scale(2)).denied(Reason::Frozen);
    sidecar.thaw(&freeze);
    sidecar.check(&scale(2)).covered_by(&[&id]);
    sidecar.check(&scale(3)).denied(Reason::RateLimited);
    assert_eq!(sidecar.standing(), [(id, 1)]);
}

#[test]
fn each_way_to_end_it_ends_its_grants_too() {
    let sidecar = Sidecar::start_with(&rules(&[SIMILAR]));
    let all = || RevokeStandingApprovalsRequest { all: Some(ApprovalFilter::default()), ..Default::default() };
    let ways: [&dyn Fn(&str); 7] = [
        &|id| assert_eq!(sidecar.revoke(id), [id]),
        &|id| assert_eq!(sidecar.client("admin").revoke(all()).unwrap(), [id]),
        &|id| drop(sidecar.record(reject(ALICE, id, "")).recorded()),
        &|_| drop(sidecar.record(reject_all(ALICE, &[], "")).recorded()),
        &|_| assert!(sidecar.record(reply(ALICE, "Stop!")).recorded().forward_to_agent),
        &|id| drop(sidecar.record(reject(ALICE, id, "")).recorded()),
        &|id| drop(sidecar.record(reply(ALICE, &format!("stop {}", sidecar.approval(id).code))).recorded()),
    ];
    for (index, end) in ways.into_iter().enumerate() {
        let id = sidecar.raise(&scale(index));
        sidecar.record(stand(ALICE, &id, HOUR, 0)).recorded();
        // One is rejected while its own call has yet to run.
        if index != 2 {
            sidecar.check(&scale(index)).spends(&id);
        }
        let grant = sidecar.check(&scale(100)).covered_by(&[&id]).grant;
        std::thread::sleep(Duration::from_millis(if in_a_fleet() { 50 } else { 0 }));
        end(&id);
        sidecar.redeem(&grant, &scale(100)).denied(Reason::GrantRevoked);
        sidecar.check(&scale(100).in_mode(Mode::Explain)).is(Verdict::ApprovalRequired, Reason::AwaitingApproval);
    }
    assert_eq!(sidecar.events(&[EventKind::StandingApprovalEnded]).len(), 7);
}

#[test]
fn stopping_reaches_the_grant_of_its_last_use() {
    let sidecar = Sidecar::start_with(&rules(&[SIMILAR]));
    let id = sidecar.raise(&scale(1));
    sidecar.record(stand(ALICE, &id, HOUR, 1)).recorded();
    sidecar.check(&scale(1)).spends(&id);
    let grant = sidecar.check(&scale(2)).covered_by(&[&id]).grant;
    sidecar.record(reject_all(ALICE, &[], "")).recorded();
    sidecar.redeem(&grant, &scale(2)).denied(Reason::GrantRevoked);
}

#[test]
fn another_persons_stop_a_late_one_or_a_no_to_one_call_leaves_it() {
    let sidecar = Sidecar::start_with(&rules(&[SIMILAR]));
    let before = std::time::SystemTime::now() - Duration::from_secs(5);
    let id = sidecar.let_stand(&scale(1));
    assert_eq!(sidecar.record(reply(BOB, "stop")).outcome(), Outcome::NotADecision);
    sidecar.record(reply_with(ALICE, "stop", |reply| reply.send_time = Some(before.into())));
    sidecar.record(reply_with(ALICE, "stop", |reply| reply.conversation = "thread-2".into()));
    let other = sidecar.check(&delete()).held();
    std::thread::sleep(Duration::from_millis(if in_a_fleet() { 50 } else { 0 }));
    sidecar.record(reply(ALICE, &format!("no {}", other.code))).recorded();
    sidecar.check(&scale(2)).covered_by(&[&id]);
}

#[test]
fn a_call_that_was_rejected_is_asked_about_whatever_stands() {
    let sidecar = Sidecar::start_with(&(rules(&[SIMILAR]) + "approvals: {rejected_for: 0s}"));
    let rejected = sidecar.raise(&scale(99));
    let id = sidecar.let_stand(&scale(1));
    sidecar.record(reject(ALICE, &rejected, "too many")).recorded();
    sidecar.check(&scale(99)).denied(Reason::ApprovalRejected);
    assert_eq!(sidecar.raise(&scale(99)), sidecar.raise(&scale(99)));
    sidecar.check(&scale(2)).covered_by(&[&id]);
    assert!(sidecar.check(&scale(99).previewing("2", "99")).held().earlier_rejection.is_some());
    sidecar.allow(&scale(99));
    sidecar.check(&scale(99)).covered_by(&[&id]);
}

#[test]
fn the_requesters_groups_give_the_role_that_it_needs() {
    let (sidecar, key) = Sidecar::with_issuer("", &rules(&[SIMILAR]));
    let token = key.for_agent(json!({"sub": VICTOR, "groups": ["sre"]}));
    let id = sidecar.raise(&scale(1).by_token(&token));
    sidecar.record(stand(VICTOR, &id, HOUR, 0)).recorded();
    sidecar.check(&scale(2).by_token(&token)).covered_by(&[&id]);

    let bobs = sidecar.raise(&scale(1).by(BOB));
    sidecar.reload(&(POLICY.replace("bob@example.com, ", "") + &rules(&[SIMILAR])));
    sidecar.record(stand(BOB, &bobs, HOUR, 0)).refused(Reason::RoleTooLow);
}

#[test]
fn it_ends_for_good_when_its_rule_changes_and_outlasts_other_changes() {
    let policy = POLICY.to_owned() + &rules(&[SIMILAR]);
    let sidecar = Sidecar::start_with(&rules(&[SIMILAR]));
    let edits = [
        ("name: similar", "name: other"),
        ("[scale_deployment]", "[scale_*]"),
        ("effect: remember", "levels: [confirm], effect: remember"),
        ("effect: remember", "when: 'true', effect: remember"),
        ("effect: remember", "unless: 'false', effect: remember"),
        ("args.namespace", "string(args.namespace)"),
        ("1h", "2h"),
        ("calls: 5", "calls: 6"),
    ];
    for (index, (old, new)) in edits.into_iter().enumerate() {
        sidecar.let_stand(&scale(index));
        let offered = sidecar.raise(&scale(index).within("thread-2"));
        sidecar.reload(&policy.replace(old, new));
        sidecar.check(&scale(100).in_mode(Mode::Explain)).is(Verdict::ApprovalRequired, Reason::AwaitingApproval);
        sidecar.record(stand(ALICE, &offered, HOUR, 0)).refused(Reason::NotOffered);
        sidecar.reload(&policy);
        assert_eq!(sidecar.standing(), [], "{new}");
    }
    let id = sidecar.let_stand(&scale(100));
    sidecar.reload(&(policy + "approvals: {max_pending: 50}\n"));
    sidecar.check(&scale(101)).covered_by(&[&id]);
}

#[test]
fn it_ends_when_its_approver_loses_the_role() {
    let policy = POLICY.replace("admin: [", "admin: ['service:triage', ") + &rules(&[SIMILAR]);
    let mut sidecar = Sidecar::prepare(&policy);
    sidecar.launch();
    let alert = |replicas| scale(replicas).by("service:triage");
    let id = sidecar.raise(&alert(1));
    sidecar.record(stand(BOB, &id, HOUR, 0)).recorded();
    let grant = sidecar.check(&alert(2)).covered_by(&[&id]).grant;
    assert_eq!(claims_of(&grant)["approvers"], json!([BOB]));

    // Bob keeps the role that he had, but the tool now needs a higher one.
    sidecar.reload(&policy.replace("reason: changes", "role: admin, reason: changes"));
    sidecar.check(&alert(3)).held();
    sidecar.reload(&policy.replace("bob@example.com, ", ""));
    sidecar.check(&alert(4)).held();
    sidecar.reload(&policy);
    sidecar.check(&alert(5)).held();
    sidecar.redeem(&grant, &alert(2)).denied(Reason::GrantRevoked);
}

#[test]
fn its_grant_is_not_an_approval_of_that_very_call() {
    let sidecar = Sidecar::start_with(&rules(&[SIMILAR]));
    let id = sidecar.let_stand(&scale(1));
    let grant = sidecar.check(&scale(2)).covered_by(&[&id]).grant;
    sidecar.reload(&(POLICY.to_owned() + &rules(&[SIMILAR, "{name: held, effect: require_approval}"])));
    sidecar.redeem(&grant, &scale(2)).denied(Reason::GrantMismatch);
}

#[test]
fn a_person_sees_and_revokes_their_own_and_an_admin_anyones() {
    let (sidecar, key) = Sidecar::with_issuer("", &rules(&[SIMILAR]));
    let alices = sidecar.let_stand(&scale(1));
    let bobs = sidecar.raise(&scale(1).by(BOB));
    sidecar.record(stand(BOB, &bobs, HOUR, 0)).recorded();
    let [bob, carol] = [BOB, CAROL].map(|who| sidecar.bearer(&key.for_person(json!({"sub": who}))));
    let page = |client: &Client, page_token| {
        let page = client.standing(ListStandingApprovalsRequest { page_size: 1, page_token, filter: None }).unwrap();
        (page.standing_approvals[0].approval_id.clone(), page.next_page_token)
    };
    assert_eq!(page(&bob, String::new()), (bobs.clone(), String::new()));
    let (first, next) = page(&carol, String::new());
    assert_eq!((first, page(&carol, next)), (alices.clone(), (bobs.clone(), String::new())));

    let both = RevokeStandingApprovalsRequest { approval_ids: strings(&[&bobs, &alices]), ..Default::default() };
    fails(Code::NotFound, bob.revoke(both.clone()));
    fails(
        Code::NotFound,
        sidecar.client("approver").revoke(RevokeStandingApprovalsRequest { subject: BOB.into(), ..both.clone() }),
    );
    fails(Code::PermissionDenied, bob.revoke(RevokeStandingApprovalsRequest { subject: CAROL.into(), ..both.clone() }));
    fails(Code::InvalidArgument, carol.revoke(RevokeStandingApprovalsRequest::default()));
    assert_eq!(sidecar.standing().len(), 2);
    let all = RevokeStandingApprovalsRequest { all: Some(ApprovalFilter::default()), ..Default::default() };
    assert_eq!(bob.revoke(all).unwrap(), [bobs]);
    assert_eq!(carol.revoke(both).unwrap(), [alices]);
    let ended = sidecar.events(&[EventKind::StandingApprovalEnded]);
    assert_eq!(ended.iter().map(|event| event.actor.as_str()).collect::<Vec<_>>(), [BOB, CAROL]);
}
