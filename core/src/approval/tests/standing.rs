use super::*;
use crate::policy::{Offer, Scope};

/// It offers an operator a minute and two calls.
fn offered(quorum: Quorum) -> Approval {
    let scope = Scope { rule: "r".into(), rule_digest: "d".into(), tools: Vec::new(), phrases: Vec::new() };
    let offer = Offer { scope, duration: Span::seconds(60), calls: 2, role: Role::Operator };
    let mut approval = raised(quorum);
    approval.offer = Some(offer);
    approval
}

fn approved_by(who: usize) -> Approval {
    let mut approval = offered(Quorum::new(false, 1, Role::Viewer));
    approval.approve(&ballot(&PERSONS[who], at(1))).unwrap();
    approval
}

fn stand(approval: &mut Approval, who: usize, seconds: i64, calls: Option<u32>) -> Result<Standing, Reason> {
    approval.stand(&PERSONS[who].subject, &ROLES, Span::seconds(seconds), calls, at(2))
}

#[test]
fn only_its_approver_lets_it_stand_and_for_no_more_than_is_offered() {
    for (approver, asker, seconds, calls, expected) in [
        (2, 2, 60, None, Ok((at(62), 2))),
        (1, 1, 59, Some(1), Ok((at(61), 1))),
        (2, 2, 61, None, Err(Reason::NotOffered)),
        (2, 2, 60, Some(3), Err(Reason::NotOffered)),
        (2, 1, 60, None, Err(Reason::NotOffered)),
        (3, 3, 60, None, Err(Reason::RoleTooLow)),
    ] {
        let standing = stand(&mut approved_by(approver), asker, seconds, calls);
        assert_eq!(standing.map(|standing| (standing.expire_time, standing.calls)), expected, "{approver} {asker}");
    }
}

#[test]
fn it_stands_once_and_only_when_approved() {
    let mut approval = offered(Quorum::new(true, 1, Role::Viewer));
    approval.approve(&ballot(&PERSONS[2], at(1))).unwrap();
    assert_eq!(stand(&mut approval, 2, 60, None), Err(Reason::NotOffered));
    approval.approve(&ballot(&PERSONS[0], at(1))).unwrap();
    assert!(stand(&mut approval, 2, 60, None).is_ok());
    assert_eq!(stand(&mut approval, 2, 60, None), Err(Reason::NotOffered));
    assert_eq!(approval.revision, 4);
}

#[test]
fn the_groups_in_the_requesters_token_count_for_the_requester_alone() {
    for (who, expected) in [(0, Ok(vec![subject("sre")])), (3, Err(Reason::RoleTooLow))] {
        let mut approval = offered(Quorum::new(true, 1, Role::Viewer));
        approval.requester_groups = vec![subject("sre"), subject("chess")];
        [0, 3].into_iter().for_each(|who| assert_eq!(approval.approve(&ballot(&PERSONS[who], at(1))), Ok(true)));
        let standing = approval.stand(&PERSONS[who].subject, &roles_of(json!({})), Span::seconds(60), None, at(2));
        assert_eq!(standing.map(|standing| standing.approver_groups), expected);
    }
}

#[test]
fn it_ends_with_its_time_its_calls_or_a_revocation_and_matters_until_its_last_grant_has_expired() {
    let fresh = stand(&mut approved_by(2), 2, 60, None).unwrap();
    let used_up = fresh.clone().used(at(30)).used(at(20));
    let revoked = Standing { end_time: Some(at(3)), ..fresh.clone().used(at(30)) };
    let set_back = Standing { set_back: Span::seconds(20), ..fresh.clone() };
    for (standing, now, clock_set_back, expected) in [
        (&fresh, 61, 0, (true, true)),
        (&fresh, 62, 0, (false, false)),
        (&fresh.clone().used(at(30)), 40, 0, (true, true)),
        (&used_up, 29, 0, (false, true)),
        (&used_up, 30, 0, (false, false)),
        (&revoked, 4, 0, (false, false)),
        (&set_back, 51, 30, (true, true)),
        (&set_back, 52, 30, (false, false)),
        (&set_back, 62, 0, (false, false)),
    ] {
        let back = Span::seconds(clock_set_back);
        let found = (standing.is_in_force(at(now), back), standing.still_matters(at(now), back));
        assert_eq!(found, expected, "{standing:?} at {now}");
    }
}

#[test]
fn it_concerns_its_requester_and_its_approver_whose_role_is_looked_up_anew() {
    let standing = stand(&mut approved_by(2), 2, 60, None).unwrap();
    assert_eq!([0, 1, 2].map(|who| standing.concerns(&PERSONS[who].subject)), [true, false, true]);
    let holds = |role| standing.approver_holds(Role::Operator, &roles_of(json!({"bob": role})));
    assert_eq!(["viewer", "operator", "admin"].map(holds), [false, true, true]);
}
