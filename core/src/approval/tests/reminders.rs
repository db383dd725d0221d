use super::*;

fn reminded(quorum: Quorum, seconds: i64) -> Approval {
    let Approval { key, code, .. } = raised(quorum);
    let terms = Approvals { remind_every: Some(Span::seconds(seconds)), pending_for: Span::seconds(1000), ..terms() };
    Approval::raise(key, &PERSONS[0], code, None, terms, at(0))
}

#[test]
fn each_notice_comes_once_when_it_is_due() {
    let mut approval = reminded(with_stand_ins(&["bob"], 15), 10);
    assert_eq!(approval.reminders.every(), Some(Span::seconds(10)));
    for (now, notice, due, may_step_in) in [
        (9, None, 10, false),
        (10, Some(Notice::Reminder), 15, false),
        (14, None, 15, false),
        (15, Some(Notice::StepIn), 20, true),
        (15, None, 20, true),
        (55, Some(Notice::Reminder), 65, true),
        (55, None, 65, true),
        (995, Some(Notice::Reminder), 1000, true),
        (1005, None, 1000, true),
    ] {
        let revision = approval.revision + u32::from(notice.is_some());
        assert_eq!(approval.take_notice(at(now)), notice, "{now}");
        let may_approve = approval.may_approve(&voter(2)).is_ok();
        assert_eq!((approval.due_time(), may_approve, approval.revision), (at(due), may_step_in, revision), "{now}");
        assert_eq!(serde_json::from_value::<Approval>(json!(approval)).unwrap(), approval);
    }
    assert_eq!(json!(raised(ALONE)).get("reminders"), None);
}

#[test]
fn reminders_end_with_an_answer_or_at_the_hundredth() {
    let mut approval = reminded(ALONE, 1);
    assert_eq!((1..200).filter_map(|now| approval.take_notice(at(now))).count(), 100);

    let mut approval = reminded(ALONE, 1);
    approval.approve(&ballot(&PERSONS[0], at(0))).unwrap();
    assert_eq!((approval.take_notice(at(1)), approval.due_time()), (None, at(VALID_FOR)));
    assert_eq!(approval.valid_for(), Span::seconds(VALID_FOR));
}

#[test]
fn every_deadline_goes_back_with_the_clock() {
    let mut approval = reminded(with_stand_ins(&["bob"], 15), 10);
    approval.set_back(Span::seconds(100));
    assert_eq!(
        (approval.expire_time, approval.due_time(), approval.reminders.step_in_time, approval.revision),
        (at(900), at(-90), Some(at(-85)), 2)
    );
}
