mod reminders;
mod standing;
mod voting;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{
    approval::ApprovalState as State,
    call::{Level, Person, Role},
    policy::{Approvals, Freeze, People, Quorum, Roles, StandIns, Voter},
    reason::Reason,
    testing::{at, seeded, subject},
    time::{Span, Time},
};

const PENDING_FOR: i64 = 30;
const VALID_FOR: i64 = 10;
/// The first is the requester.
const PEOPLE: [(&str, Role); 6] = [
    ("alice", Role::Admin),
    ("dana", Role::Admin),
    ("bob", Role::Operator),
    ("eve", Role::Viewer),
    ("stranger", Role::None),
    ("service:bot", Role::Admin),
];

fn terms() -> Approvals {
    let pending_for = Span::seconds(PENDING_FOR);
    let valid_for = Span::seconds(VALID_FOR);
    Approvals {
        pending_for,
        valid_for,
        remind_every: None,
        rejected_for: Span::zero(),
        grant_for: valid_for,
        max_pending: 1,
        max_raised: 1,
    }
}

/// An approval that Alice raised at `at(0)`.
pub fn raised(quorum: Quorum) -> Approval {
    let key = Key {
        agent: "ops".into(),
        requester: subject("alice"),
        conversation: "c".into(),
        tool: "t".into(),
        level: Level::Confirm,
        hashes: Some(Hashes { args: "a".into(), preview: "p".into(), labels: String::new() }),
        quorum,
        proposal: false,
    };

    Approval::raise(key, &Person::named(subject("alice")), Code::random(0), None, terms(), at(0))
}

/// Everyone who is numbered is an admin too.
static ROLES: LazyLock<Roles> = LazyLock::new(|| {
    let numbered = (0..40).map(|number| (number.to_string(), Role::Admin));
    let subjects: BTreeMap<_, _> =
        PEOPLE.map(|(name, role)| (name.to_owned(), role)).into_iter().chain(numbered).collect();
    serde_json::from_value(json!({"default": "none", "subjects": subjects, "groups": {}})).unwrap()
});
static PERSONS: LazyLock<[Person; 6]> = LazyLock::new(|| PEOPLE.map(|(name, _)| Person::named(subject(name))));

fn voter(who: usize) -> Voter {
    ROLES.voter(&PERSONS[who])
}

fn ballot(person: &Person, now: Time) -> Ballot<'_> {
    Ballot { person, roles: &ROLES, message: String::new(), now, send_time: None }
}

fn people(names: &[&str]) -> People {
    People::new(&Vec::from_iter(names.iter().map(ToString::to_string))).unwrap()
}

/// The requester approves, or after some seconds an operator among these.
fn with_stand_ins(names: &[&str], seconds: i64) -> Quorum {
    let instead = StandIns { lists: [people(names)].into(), role: Role::Operator, after: Span::seconds(seconds) };
    Quorum { instead: Some(instead), ..ALONE }
}

/// Roles in which the group `sre` makes an admin.
fn roles_of(subjects: serde_json::Value) -> Roles {
    serde_json::from_value(json!({"default": "none", "subjects": subjects, "groups": {"sre": "admin"}})).unwrap()
}

fn member(name: &str, groups: &[&str]) -> Person {
    Person { groups: groups.iter().map(|group| subject(group)).collect(), ..Person::named(subject(name)) }
}

#[test]
fn each_refused_voter_hears_why() {
    let hears = |requester, others, who| raised(Quorum::new(requester, others, Role::Admin)).may_approve(&voter(who));
    assert_eq!(hears(true, 0, 1), Err(Reason::NotRequester));
    assert_eq!(hears(false, 1, 0), Err(Reason::SelfApproval));
    assert_eq!(hears(true, 1, 2), Err(Reason::RoleTooLow));
    assert_eq!(hears(true, 1, 5), Err(Reason::RoleTooLow));
}

#[test]
fn every_part_of_the_key_tells_calls_apart() {
    let key = raised(Quorum::new(true, 0, Role::Admin)).key;
    type Edit = fn(&mut Key);
    let edits: [(&str, Edit); 10] = [
        ("agent", |key| key.agent.push('x')),
        ("requester", |key| key.requester = subject("bob")),
        ("conversation", |key| key.conversation.push('x')),
        ("tool", |key| key.tool.push('x')),
        ("level", |key| key.level = Level::Destructive),
        ("arguments", |key| key.hashes.as_mut().unwrap().args.push('x')),
        ("preview", |key| key.hashes.as_mut().unwrap().preview.push('x')),
        ("labels", |key| key.hashes.as_mut().unwrap().labels.push('x')),
        ("quorum", |key| key.quorum.others = 1),
        ("propose-only status", |key| key.proposal = true),
    ];
    for (part, edit) in edits {
        let mut other = key.clone();
        edit(&mut other);
        assert_eq!(key.differences(&other), [part]);
        assert_ne!(key.digest(), other.digest(), "{part}");
        let is_what_is_asked = ["agent", "requester", "conversation", "tool", "arguments"].contains(&part);
        assert_eq!(key.digest_of_arguments() != other.digest_of_arguments(), is_what_is_asked, "{part}");
    }
}

#[test]
fn a_key_without_labels_has_the_digest_that_format_1_stored() {
    let parts = ["ops", "alice", "c", "t", "confirm", "a", "p", "true 0 admin false"];
    assert_eq!(raised(ALONE).key.digest(), crate::digest::sha256_of_parts(parts));
}

#[test]
fn a_reply_from_a_fast_clock_still_finds_its_approval_when_delivered_again() {
    let mut approval = raised(Quorum::new(true, 0, Role::Admin));
    approval.approve(&Ballot { send_time: Some(at(20)), ..ballot(&PERSONS[0], at(1)) }).unwrap();
    assert!(approval.spend(at(2)));
    assert_eq!([0, 20, 21].map(|second| approval.was_pending_at(at(second))), [false, true, false]);
}

const ALONE: Quorum = Quorum::new(true, 0, Role::Admin);

#[test]
fn neither_a_proposal_nor_a_call_whose_hashes_are_lost_is_spent() {
    let spends = |edit: fn(&mut Approval)| {
        let mut approval = raised(ALONE);
        approval.approve(&ballot(&PERSONS[0], at(1))).unwrap();
        edit(&mut approval);
        (approval.awaits_host(), approval.spend(at(2)))
    };
    assert_eq!(spends(|_| ()), (true, true));
    assert_eq!(spends(|approval| approval.key.proposal = true), (false, false));
    assert_eq!(spends(|approval| approval.key.hashes = None), (true, false));
    assert_eq!(spends(|approval| approval.lapse(at(2))), (true, false));
    assert_eq!(spends(Approval::mark_resumed), (false, true));
}

#[test]
fn a_closed_approval_says_how_it_closed_and_a_repeat_of_a_used_one_says_so() {
    type Close = fn(&mut Approval) -> bool;
    let endings: [(Close, Reason); 4] = [
        (|approval| approval.spend(at(2)), Reason::ApprovalUsed),
        (|approval| approval.cancel(at(2)), Reason::ApprovalCancelled),
        (|approval| approval.reject(&ballot(&PERSONS[1], at(2))) == Ok(true), Reason::ApprovalRejected),
        (|approval| approval.expire(at(99)), Reason::ApprovalExpired),
    ];
    for (close, reason) in endings {
        let mut approval = raised(ALONE);
        approval.approve(&ballot(&PERSONS[0], at(1))).unwrap();
        assert!(close(&mut approval));
        assert_eq!(approval.status(at(2)), Status::Closed(reason));
        assert_eq!(
            approval.rejection().map(|vote| vote.subject.as_str()),
            (reason == Reason::ApprovalRejected).then_some("dana")
        );
        // The clock has stepped back, and the new one is the later all the same.
        let next = Approval::raise(
            approval.key.clone(),
            &approval.requester(),
            Code::random(0),
            Some(&approval),
            terms(),
            at(-5),
        );
        assert!(next.create_time > approval.create_time);
        assert_eq!(next.repeats_id, (reason == Reason::ApprovalUsed).then_some(approval.id));
    }
}

#[test]
fn a_call_with_a_secret_shows_neither_its_hash_nor_its_results_summary() {
    for (holds_secret, hash, summary) in [(false, "a", "done"), (true, "", "")] {
        let mut approval = raised(ALONE);
        approval.holds_secret = holds_secret;
        approval.report(true, "done");
        approval.mark_resumed();
        assert_eq!(
            (approval.public_args_hash(), approval.result.as_ref().unwrap().summary.as_str(), approval.revision),
            (hash, summary, 3)
        );
    }
}

#[test]
fn surplus_votes_are_not_kept_but_the_requesters_always_is() {
    let mut approval = raised(Quorum::new(true, 1, Role::Admin));
    let others = (0..40).map(|number| Person::named(subject(&number.to_string())));
    assert_eq!(others.filter(|other| approval.approve(&ballot(other, at(1))) == Ok(true)).count(), 32);
    assert_eq!(approval.approve(&ballot(&PERSONS[0], at(1))), Ok(true));
    assert_eq!(approval.status(at(1)), Status::Spendable);
}

#[test]
fn it_concerns_its_requester_and_those_who_may_approve() {
    let approval = raised(Quorum::new(false, 1, Role::Admin));
    assert_eq!([0, 1, 2].map(|who| approval.concerns(&voter(who))), [true, true, false]);
}

#[test]
fn a_freeze_stops_an_open_approval_that_it_matches_unless_that_is_a_proposal() {
    let is_frozen = |tool: &str, edit: fn(&mut Approval)| {
        let freeze = json!({"id": "f", "tool": tool, "from_level": "read", "note": "", "thawed": false});
        let mut approval = raised(ALONE);
        edit(&mut approval);
        approval.frozen_by(&[serde_json::from_value::<Freeze>(freeze).unwrap()]).is_some()
    };
    assert!(is_frozen("t", |_| ()));
    assert!(!is_frozen("other", |_| ()));
    assert!(!is_frozen("t", |approval| approval.key.proposal = true));
    assert!(!is_frozen("t", |approval| assert!(approval.cancel(at(1)))));
}

#[test]
fn a_rejection_says_whether_the_call_was_changed_and_is_remembered_in_short() {
    let mut approval = raised(ALONE);
    approval.reject(&Ballot { message: "é".repeat(600), ..ballot(&PERSONS[1], at(1)) }).unwrap();
    assert_eq!(approval.reject(&ballot(&PERSONS[1], at(2))), Ok(false));
    approval.changed_to_id = Some("another".into());
    assert_eq!(approval.status(at(2)), Status::Closed(Reason::ApprovalChanged));

    let mut next = raised(ALONE);
    next.follow(approval.rejection().unwrap());
    let Vote { subject, message, groups, .. } = next.earlier_rejection.unwrap();
    assert_eq!((subject.as_str(), message, groups), ("dana", "é".repeat(512), None));
}

#[test]
fn each_conversation_of_each_agent_has_one_slot_for_its_claims() {
    let claim = Claim::new("ops", "c", Vec::new(), at(0));
    assert_eq!(Claim::slot_of(&claim.id), Claim::slot("ops", "c"));
    let slots = [("ops", "c"), ("ops", "d"), ("dev", "c"), ("op", "sc")].map(|(agent, it)| Claim::slot(agent, it));
    assert_eq!(BTreeSet::from(slots).len(), 4);
}

#[derive(Clone, Debug)]
enum Step {
    Approve(usize),
    Reject(usize),
    Spend,
    Cancel,
    Expire,
    Wait(i64),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        16 => (0..PEOPLE.len()).prop_map(Step::Approve),
        1 => (0..PEOPLE.len()).prop_map(Step::Reject),
        5 => Just(Step::Spend),
        1 => Just(Step::Cancel),
        2 => Just(Step::Expire),
        5 => prop::sample::select(vec![1, 5, 10, 15]).prop_map(Step::Wait),
    ];
    prop::collection::vec(step, 0..40)
}

fn quorums() -> impl Strategy<Value = Quorum> {
    (any::<bool>(), 0..3u32, prop::sample::select(vec![Role::Viewer, Role::Operator, Role::Admin]))
        .prop_map(|(requester, others, role)| Quorum::new(requester || others == 0, others, role))
}

proptest! {
    #![proptest_config(seeded(4000))]

    /// The model keeps only who has said yes, the deadline, and whether anything has ended it.
    #[test]
    fn it_is_spent_exactly_when_a_naive_model_says(quorum in quorums(), steps in steps()) {
        let mut approval = raised(quorum.clone());
        let mut now = 0;
        let mut deadline = PENDING_FOR;
        let mut ended = false;
        let mut yes = BTreeSet::new();
        let met = |yes: &BTreeSet<usize>| {
            yes.contains(&0) == quorum.requester && yes.iter().filter(|who| **who != 0).count() >= quorum.others as usize
        };
        for step in steps {
            let before = approval.clone();
            let open = !ended && now < deadline;
            match step {
                Step::Wait(seconds) => now += seconds,
                Step::Approve(who) => {
                    let another = quorum.others > 0 && PEOPLE[who].1 >= quorum.role && who != 5;
                    let counts = open && if who == 0 { quorum.requester } else { another };
                    prop_assert_eq!(approval.approve(&ballot(&PERSONS[who], at(now))).is_ok(), counts);
                    let was_met = met(&yes);
                    if counts && yes.insert(who) && !was_met && met(&yes) {
                        deadline = now + VALID_FOR;
                    }
                }
                Step::Reject(who) => {
                    prop_assert_eq!(approval.reject(&ballot(&PERSONS[who], at(now))) == Ok(true), open && who < 4);
                    ended |= open && who < 4;
                }
                Step::Spend => {
                    prop_assert_eq!(approval.spend(at(now)), open && met(&yes));
                    ended |= open && met(&yes);
                }
                Step::Cancel => {
                    prop_assert_eq!(approval.cancel(at(now)), open);
                    ended |= open;
                }
                Step::Expire => {
                    prop_assert_eq!(approval.expire(at(now)), !ended && !open);
                    ended |= !open;
                }
            }
            prop_assert_eq!(approval.is_open(), !ended);
            prop_assert_eq!(approval.state == State::Approved, !ended && met(&yes));
            prop_assert_eq!(approval.revision > before.revision, approval != before);
            prop_assert!(before.is_open() || approval == before, "a closed approval changed");
        }
    }
}
