//! Getting, listing and watching approvals.

use crate::support::ApprovalState::{Approved, Cancelled, Pending, Rejected, Used};
use crate::support::*;

#[test]
fn lists_filter_by_field_and_by_state() {
    let sidecar = Sidecar::start();
    let web = sidecar.raise(&scale(1).within("slack/web"));
    let bobs = sidecar.raise(&scale(1).within("slack/web-2").by(BOB));
    let approved = sidecar.raise_and_approve(&scale(2));
    let rejected = sidecar.raise(&scale(3));
    sidecar.record(reject(ALICE, &rejected, "")).recorded();

    let list = |states: &[ApprovalState], narrow: &dyn Fn(&mut ApprovalFilter)| {
        let mut request = ListApprovalsRequest::default();
        narrow(request.filter.insert(ApprovalFilter::default()));
        states.iter().for_each(|&state| request.push_states(state));
        ids(&sidecar.pages(request).concat())
    };
    assert_eq!(list(&[], &|_| ()), [&*web, &bobs, &approved]);
    assert_eq!(list(&[Rejected, Approved], &|_| ()), [&*approved, &rejected]);
    assert_eq!(list(&[], &|filter| filter.conversation = "slack/web".into()), [&*web]);
    assert_eq!(list(&[], &|filter| filter.conversation_prefix = "slack/".into()), [&*web, &bobs]);
    assert_eq!(list(&[], &|filter| filter.requester = "Bob@Example.com".into()), [&*bobs]);
    assert_eq!(list(&[], &|filter| filter.approval_id = web.clone()), [&*web]);
    assert!(list(&[], &|filter| filter.agent = "other".into()).is_empty());
    fails(Code::NotFound, sidecar.client("approver").get("no-such-id"));
}

#[test]
fn pages_run_oldest_first_and_skip_nothing_when_earlier_items_close() {
    let sidecar = Sidecar::start_with("approvals: {max_pending: 200}");
    let raised: Vec<_> = (0..103).map(|n| sidecar.raise(&scale(n))).collect();
    let pages = sidecar.pages(ListApprovalsRequest::default());
    assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), [100, 3]);
    assert_eq!(ids(&pages.concat()), raised);

    let page = |page_token| {
        sidecar.client("agent").list(ListApprovalsRequest { page_size: 2, page_token, ..Default::default() }).unwrap()
    };
    let first = page(String::new());
    for approval in &first.approvals {
        sidecar.client("agent").cancel(&approval.id).unwrap();
    }
    assert_eq!(ids(&page(first.next_page_token).approvals), raised[2..4]);
}

#[test]
fn a_watch_sends_the_open_approvals_and_then_each_matching_change() {
    let sidecar = Sidecar::start();
    let closed = sidecar.raise(&scale(1));
    sidecar.client("agent").cancel(&closed).unwrap();
    let open = sidecar.raise(&scale(2));
    let filter = ApprovalFilter { conversation: THREAD.into(), ..Default::default() };
    let mut watch = sidecar.client("approver").watch(filter).unwrap();
    watch.shows(&open, Pending);

    sidecar.raise(&scale(3).within("thread-2"));
    let id = sidecar.raise_and_approve(&delete());
    sidecar.check(&delete()).spends(&id);
    sidecar.record(reject(BOB, &open, "")).recorded();
    for state in [Pending, Approved, Used] {
        watch.shows(&id, state);
    }
    watch.shows(&open, Rejected);

    sidecar.client("agent").watch(only(&closed)).unwrap().shows(&closed, Cancelled);
}

#[test]
fn a_watch_that_opens_during_an_approval_does_not_miss_it() {
    let sidecar = Sidecar::start();
    for round in 0..20 {
        let id = sidecar.raise(&scale(round));
        at_once(2, |thread| {
            if thread == 0 {
                sidecar.record(approve(ALICE, &id)).recorded();
            } else {
                let mut watch = sidecar.client("agent").watch(only(&id)).unwrap();
                assert!(watch.any(|item| item.unwrap().approval.unwrap().state() == Approved));
            }
        });
    }
}
