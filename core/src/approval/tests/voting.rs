use super::*;
use crate::policy::Part;

fn one_of(names: &[&str], role: Role) -> Quorum {
    Quorum { named: vec![Part { others: 1, role, from: Some(people(names)) }], ..Quorum::new(false, 0, role) }
}

fn may_answer(approval: &Approval, roles: &Roles) -> String {
    Vec::from_iter(approval.may_answer(roles).map(|subject| subject.as_str())).join(" ")
}

#[test]
fn someone_who_is_named_still_needs_the_role_and_a_stand_in_must_wait() {
    let listed = ["bob", "eve", "service:bot"];
    let [low, unnamed, other] = [Reason::RoleTooLow, Reason::NotNamed, Reason::NotRequester].map(Err);
    for (quorum, expected) in [
        (one_of(&listed, Role::Operator), [unnamed, Ok(()), low, low]),
        (with_stand_ins(&listed, 0), [other, Ok(()), low, low]),
        (with_stand_ins(&listed, 1), [other; 4]),
    ] {
        let approval = raised(quorum);
        assert_eq!([1, 2, 3, 5].map(|who| approval.may_approve(&voter(who))), expected, "{}", approval.key.quorum);
    }
}

#[test]
fn a_stand_in_gives_one_vote_and_is_the_one_who_can_best_be_spared() {
    let named = one_of(&["bob"], Role::Operator).named;
    let quorum = Quorum { named, ..with_stand_ins(&["bob", "dana"], 0) };
    for order in [[2, 1], [1, 2]] {
        let mut approval = raised(quorum.clone());
        let states = order.map(|who| approval.approve(&ballot(&PERSONS[who], at(1))).map(|_| approval.state));
        assert_eq!(states, [Ok(State::Pending), Ok(State::Approved)]);
    }
    // Until another comes, the vote is shown as one of the others', since the requester can still give their own.
    let mut approval = raised(quorum);
    approval.approve(&ballot(&PERSONS[2], at(1))).unwrap();
    assert_eq!(approval.waiting_for(&ROLES), ["alice or bob or dana"]);
}

#[test]
fn a_second_vote_counts_only_where_it_helps() {
    let mut approval = raised(Quorum { others: 1, role: Role::Operator, ..with_stand_ins(&["bob"], 5) });
    let votes = [2, 2, 1].map(|who| approval.approve(&ballot(&PERSONS[who], at(1))));
    assert_eq!(votes, [Ok(true), Ok(false), Ok(true)]);
    assert_eq!(approval.take_notice(at(5)), Some(Notice::StepIn));
    assert_eq!(approval.approve(&ballot(&PERSONS[2], at(5))), Ok(true));
    assert_eq!(approval.status(at(5)), Status::Spendable);
    assert_eq!(approval.approve(&ballot(&PERSONS[2], at(5))), Ok(false));
}

#[test]
fn a_vote_helps_where_it_lessens_what_is_missing_or_finds_nothing_missing() {
    let mut approval = raised(Quorum::new(true, 3, Role::Operator));
    approval.approve(&ballot(&PERSONS[2], at(1))).unwrap();
    assert_eq!([0, 1, 2].map(|who| approval.is_helped_by(&voter(who), &ROLES)), [true, true, false]);
    assert_eq!(approval.waiting_for(&ROLES), ["alice", "2 other people with at least the operator role"]);

    // Bob's vote came to suffice when he was promoted, and the next vote settles that.
    let named = one_of(&["bob"], Role::Admin).named;
    let mut approval = raised(Quorum { named, ..Quorum::new(false, 1, Role::Operator) });
    approval.approve(&ballot(&PERSONS[2], at(1))).unwrap();
    let promoted = roles_of(json!({"bob": "admin"}));
    assert_eq!(approval.approve(&Ballot { roles: &promoted, ..ballot(&PERSONS[2], at(2)) }), Ok(true));
    assert_eq!(approval.status(at(2)), Status::Spendable);
}

#[test]
fn a_vote_keeps_the_groups_that_give_a_role_or_are_named() {
    let roles = roles_of(json!({}));
    let mut approval = raised(one_of(&["group:dba"], Role::Admin));
    let mut vote = |groups| approval.approve(&Ballot { roles: &roles, ..ballot(&member("kim", groups), at(1)) });
    assert_eq!(vote(&["sre"]), Err(Reason::NotNamed));
    assert_eq!(vote(&["sre", "chess", "dba"]), Ok(true));
    assert_eq!(approval.votes[0].groups, Some(vec![subject("sre"), subject("dba")]));
    assert_eq!((approval.recount(&roles, Span::zero(), at(2)), approval.state), (Vec::new(), State::Approved));
}

#[test]
fn a_recount_drops_the_votes_of_the_demoted_and_reopens_what_then_falls_short() {
    let twice = Quorum { named: one_of(&["dana"], Role::Admin).named, ..Quorum::new(false, 1, Role::Operator) };
    let others = |count| Quorum::new(false, count, Role::Operator);
    for (quorum, dana, lost, state, expire_time, changes) in [
        (others(2), "operator", 0, State::Approved, 11, 0),
        (others(2), "viewer", 1, State::Pending, 102, 1),
        (others(1), "viewer", 1, State::Approved, 11, 1),
        (others(3), "viewer", 1, State::Pending, 30, 1),
        (twice, "operator", 0, State::Pending, 102, 1),
    ] {
        let mut approval = raised(quorum);
        [1, 2].into_iter().for_each(|who| assert_eq!(approval.approve(&ballot(&PERSONS[who], at(1))), Ok(true)));
        let taken = approval.recount(&roles_of(json!({"dana": dana, "bob": "operator"})), Span::seconds(100), at(2));
        let found = (taken.len(), approval.state, approval.expire_time, approval.revision - 3);
        assert_eq!(found, (lost, state, at(expire_time), changes), "{}", approval.key.quorum);
    }
}

#[test]
fn those_are_asked_whose_votes_are_still_of_use() {
    let roles = roles_of(json!({"alice": "admin", "dana": "admin", "bob": "operator", "service:bot": "admin"}));
    assert_eq!(may_answer(&raised(ALONE), &roles), "alice");
    assert_eq!(may_answer(&raised(one_of(&["bob", "eve"], Role::Operator)), &roles), "bob");
    let mut approval = raised(Quorum::new(true, 2, Role::Operator));
    assert_eq!(may_answer(&approval, &roles), "alice bob dana");
    approval.approve(&ballot(&PERSONS[2], at(1))).unwrap();
    assert_eq!(may_answer(&approval, &roles), "alice dana");
}
