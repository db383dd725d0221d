//! People who act with a credential of their own.

use crate::support::*;

const OWN: &str = "a-personal-token-0123456789abcdef";

#[test]
fn no_token_that_the_agent_could_hold_acts_as_a_person() {
    let (sidecar, key) = Sidecar::with_issuer("", "");
    let id = sidecar.raise(&scale(1));
    for (token, cause) in [
        (key.for_agent(json!({})), "the agent holds"),
        (key.for_person(json!({"aud": ["approvals", "agent"]})), "the agent holds"),
        (key.for_person(json!({"act": {"sub": "bot"}})), "`act`"),
        (key.for_person(json!({"aud": "elsewhere"})), "approver_audience"),
    ] {
        // Having been verified as a requester's, it is remembered.
        sidecar.check(&read().by_token(&token));
        assert_has(&fails(Code::Unauthenticated, sidecar.bearer(&token).record(approve("", &id))), cause);
    }
    assert_eq!(sidecar.state(&id), ApprovalState::Pending);
    sidecar.bearer(&key.for_person(json!({}))).record(approve("", &id)).unwrap().recorded();
    let vote = sidecar.events(&[EventKind::ApprovalGiven]).remove(0);
    assert_eq!((vote.actor.as_str(), vote.credential.as_str()), (ALICE, "jwt"));
}

#[test]
fn a_person_speaks_for_nobody_else_and_cannot_claim_a_group() {
    let rule = "rules: [{name: q, effect: require_approval, quorum: {requester: false, others: 1, role: operator}}]";
    let (sidecar, key) = Sidecar::with_issuer("", rule);
    let id = sidecar.raise(&scale(1));
    let victor = sidecar.bearer(&key.for_person(json!({"sub": VICTOR})));
    fails(Code::PermissionDenied, victor.record(approve(CAROL, &id)));
    assert_eq!(sidecar.events(&[EventKind::AccessRefused])[0].actor, VICTOR);
    let claiming = RecordApprovalRequest { groups: strings(&["sre"]), ..approve("Victor@example.com", &id) };
    victor.record(claiming.clone()).unwrap().refused(Reason::ApprovalNotFound);
    fails(Code::PermissionDenied, victor.check(&read()));

    let in_the_group = sidecar.bearer(&key.for_person(json!({"sub": VICTOR, "groups": ["sre"]})));
    in_the_group.record(claiming).unwrap().recorded();
}

#[test]
fn a_person_who_is_no_admin_sees_only_their_own() {
    let (sidecar, key) = Sidecar::with_issuer("", "");
    let alices = sidecar.raise(&scale(1));
    let bobs = sidecar.raise(&scale(2).by(BOB).within("other").saving("state"));
    let [bob, carol] = [BOB, CAROL].map(|sub| sidecar.bearer(&key.for_person(json!({"sub": sub}))));
    let listed = |who: &Client| ids(&who.list(ListApprovalsRequest::default()).unwrap().approvals);

    assert_eq!(listed(&bob), [bobs.as_str()]);
    fails(Code::NotFound, bob.get(&alices));
    assert!(bob.get(&bobs).unwrap().resume_state.is_empty());
    bob.watch(ApprovalFilter::default()).unwrap().shows(&bobs, ApprovalState::Pending);
    bob.record(reject("", &alices, "")).unwrap().refused(Reason::ApprovalNotFound);
    assert!(bob.record(reply("", "approve")).unwrap().refused(Reason::NothingPending).approvals.is_empty());
    fails(Code::PermissionDenied, bob.freeze(incident(), None));

    assert_eq!(listed(&carol), [alices.as_str(), bobs.as_str()]);
    carol.record(reply("", "approve")).unwrap().refused(Reason::NotRequester);
    carol.record(reject("", &alices, "")).unwrap().recorded();
    carol.freeze(incident(), None).unwrap();
    assert_eq!(sidecar.events(&[EventKind::FreezeCreated])[0].actor, CAROL);
}

#[test]
fn a_stream_ends_with_its_token_or_its_role() {
    let (sidecar, key) = Sidecar::with_issuer("", "");
    let mut brief = sidecar.bearer(&key.for_person(json!({"exp": unix_time() + 3}))).watch(Default::default()).unwrap();
    fails(Code::Unauthenticated, brief.next().unwrap());

    let mut audit = sidecar.bearer(&key.for_person(json!({}))).audit(following(&[EventKind::Checked])).unwrap();
    let decision_id = sidecar.check(&read()).decision_id;
    assert_eq!(audit.event().decision_id, decision_id);
    sidecar.reload(&policy_trusting("jwks_file: jwks.json").replace("alice@example.com, ", ""));
    fails(Code::Unauthenticated, audit.next().unwrap());
}

#[test]
fn a_personal_token_needs_no_identity_provider() {
    let sidecar = Sidecar::start();
    let approval = sidecar.check(&scale(1).by(BOB)).held();
    fails(Code::Unauthenticated, sidecar.bearer(OWN).get(&approval.id));
    replace_file(&sidecar.token_file("person.Bob@example.com"), OWN);
    wait_until("the token", || sidecar.bearer(OWN).get(&approval.id).is_ok());
    fails(Code::PermissionDenied, sidecar.bearer(OWN).record(approve(ALICE, &sidecar.raise(&scale(2)))));
    sidecar.check(&read().by_token(OWN)).denied(Reason::InvalidToken);

    sidecar.write("mine", OWN);
    let (code, output) = sidecar.cli(&["approve", &approval.code, "--yes", "--token-file", "mine"]);
    assert_eq!(code, 0, "{output}");
    sidecar.check(&scale(1).by(BOB)).spends(&approval.id);
    assert_has(&sidecar.cli(&["approve", &approval.code, "--yes", "--token-file", "mine"]).1, "already used");
}
