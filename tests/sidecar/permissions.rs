//! What an approval tells its reader: what they can do about it, and the freeze that stops it.

use std::time::Duration;

use crate::support::*;

const SEAN: &str = "sean.o'neil@example.com";

fn start(rule: &str) -> Sidecar {
    let mut sidecar =
        Sidecar::prepare(&format!("{}rules: [{rule}]", POLICY.replace("admin: [", &format!("admin: [{SEAN}, "))));
    sidecar.launch();
    sidecar
}

fn person(sidecar: &Sidecar, subject: &str) -> Client {
    let request = CreateConsoleLinkRequest { subject: subject.into(), ..Default::default() };
    let made: CreateConsoleLinkResponse =
        sidecar.client("approver").call("ConsoleService/CreateConsoleLink", request).unwrap();
    let opened: OpenConsoleSessionResponse = sidecar
        .anonymous()
        .call("ConsoleService/OpenConsoleSession", OpenConsoleSessionRequest { link: made.link })
        .unwrap();
    sidecar.bearer(&opened.session)
}

fn may(sidecar: &Sidecar, subject: &str, id: &str) -> Permissions {
    person(sidecar, subject).get(id).unwrap().permissions.unwrap()
}

#[track_caller]
fn cannot_approve(sidecar: &Sidecar, subject: &str, id: &str, why: &str) {
    let may = may(sidecar, subject, id);
    assert!(!may.approve && may.reject);
    assert_has(&may.why_not, why);
}

#[test]
fn only_someone_whose_vote_is_needed_may_approve() {
    let sidecar = start("{name: two, effect: require_approval, quorum: {others: 1}}");
    let id = sidecar.raise(&scale(1));
    assert!([ALICE, SEAN, CAROL].iter().all(|who| may(&sidecar, who, &id).approve));
    sidecar.record(approve(SEAN, &id)).recorded();
    cannot_approve(&sidecar, SEAN, &id, "You have approved it");
    cannot_approve(&sidecar, CAROL, &id, "waits only for alice@example.com");
    assert_eq!(may(&sidecar, ALICE, &id), Permissions { approve: true, reject: true, ..Default::default() });
    sidecar.record(approve(ALICE, &id)).recorded();
    cannot_approve(&sidecar, CAROL, &id, "all the approvals that it needs");

    assert_eq!(sidecar.approval(&id).permissions, None);
    sidecar.check(&scale(1)).spends(&id);
    assert_eq!(person(&sidecar, ALICE).get(&id).unwrap().permissions, None);
}

#[test]
fn a_requester_who_has_no_vote_is_told_so() {
    let sidecar = start("{name: four-eyes, effect: require_approval, quorum: {requester: false, others: 1}}");
    cannot_approve(&sidecar, ALICE, &sidecar.raise(&scale(1)), "someone else must approve");
}

#[test]
fn a_person_who_may_not_see_a_call_is_told_why_and_nothing_of_it() {
    let sidecar = start("{name: admins, tools: [delete_volume], effect: require_approval, quorum: {others: 1}}");
    let bob = person(&sidecar, BOB);
    let too_low = fails(Code::NotFound, bob.get(&sidecar.raise(&delete())));
    assert_eq!(too_low, "Your role, operator, is too low to see or answer this call.");
    let not_his = fails(Code::NotFound, bob.get(&sidecar.raise(&scale(1))));
    assert_eq!(not_his, "This call waits for other people's answers, so you cannot see it.");
    assert_eq!(fails(Code::NotFound, bob.get("ap_0")), "no such approval");
}

#[test]
fn standing_is_offered_only_where_it_would_be_taken() {
    let sidecar = start("{name: similar, effect: remember, remember: {scope: '[\"any\"]', for: 1h}}");
    assert!(!may(&sidecar, ALICE, &sidecar.raise(&delete())).stand);
    let id = sidecar.raise(&scale(1));
    assert!(may(&sidecar, ALICE, &id).stand);
    sidecar.record(stand(ALICE, &id, HOUR, 0)).recorded();
    assert!(!may(&sidecar, ALICE, &id).stand);
}

#[test]
fn neither_a_proposal_nor_a_closed_call_is_changeable() {
    let sidecar = start("{name: opinion, tools: [delete_volume], effect: propose}");
    let proposal = sidecar.check(&delete()).denied(Reason::ProposeOnly).approval.unwrap();
    assert!(!sidecar.approval(&proposal.id).changeable);
    let id = sidecar.raise(&scale(1));
    assert!(sidecar.approval(&id).changeable);
    sidecar.record(reject(ALICE, &id, "")).recorded();
    assert!(!sidecar.approval(&id).changeable);
}

#[test]
fn a_watcher_hears_when_a_freeze_begins_and_ends() {
    let sidecar = Sidecar::start();
    let untouched = sidecar.raise(&delete());
    let id = sidecar.raise(&scale(1));
    let mut watch = sidecar.client("approver").watch(Default::default()).unwrap();
    watch.shows(&untouched, ApprovalState::Pending);
    assert_eq!(watch.shows(&id, ApprovalState::Pending).freeze, None);

    let scaling = || Freeze { tool: "scale_*".into(), ..incident() };
    let freeze = sidecar.freeze(scaling());
    assert_eq!(watch.shows(&id, ApprovalState::Pending).freeze, Some(Freeze { id: freeze.clone(), ..incident() }));
    assert_eq!(sidecar.client("agent").get(&id).unwrap().freeze, None);
    sidecar.record(approve(ALICE, &id)).recorded();
    assert!(watch.shows(&id, ApprovalState::Approved).freeze.is_some());
    let card = sidecar.cli(&["approvals", "show", &id]).1;
    assert_has(&card, "a freeze stops this call, whatever is answered: \"incident\"");
    assert_lacks(&card, "to run");
    sidecar.thaw(&freeze);
    assert_eq!(watch.shows(&id, ApprovalState::Approved).freeze, None);

    sidecar.client("admin").freeze(scaling(), Some(Duration::from_secs(3))).unwrap();
    assert!(watch.shows(&id, ApprovalState::Approved).freeze.is_some());
    assert_eq!(watch.shows(&id, ApprovalState::Approved).freeze, None);
}
