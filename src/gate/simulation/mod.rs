//! Several sidecars in one process, over a scripted authority. A schedule says who asks for what, whose attempt to commit
//! goes next, which are lost, and when a replica catches up. The committed events must then make sense in their order.
//!
//! Only one sidecar runs at a time, so a seed always gives the same history.

mod fleet;
mod model;

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use self::fleet::{Check, Fleet, SIDECARS};
use crate::{store::scripted_fleet::Fate, testing::seeded};

#[derive(Clone, Copy, Debug)]
enum Request {
    /// One of a few calls that need an approval, in one of two conversations.
    Ask {
        conversation: usize,
        call: usize,
    },
    /// A call that needs none, and counts against a limit.
    Unattended {
        conversation: usize,
    },
    /// A read that sets a mark, and is denied once that is set.
    Take {
        conversation: usize,
    },
    /// These name an approval or a grant by how far it is from the newest.
    Approve {
        back: usize,
        stands: bool,
    },
    Reject {
        back: usize,
    },
    Cancel {
        back: usize,
    },
    Retry {
        back: usize,
    },
    Revoke {
        back: usize,
    },
    Redeem {
        back: usize,
    },
    Freeze,
    Thaw,
    CatchUp,
}

/// A sidecar whose attempt is paused goes on, and that attempt meets this fate. Any other begins the request.
#[derive(Clone, Copy, Debug)]
struct Step {
    sidecar: usize,
    request: Request,
    fate: Fate,
    /// Whether it then runs to its answer, with nobody between its attempts.
    finishes: bool,
}

fn schedule() -> impl Strategy<Value = Vec<Step>> {
    let back = || prop_oneof![3 => Just(0), 1 => 1..3usize];
    let request = prop_oneof![
        6 => (0..2usize, 0..2usize).prop_map(|(conversation, call)| Request::Ask { conversation, call }),
        3 => (0..2usize).prop_map(|conversation| Request::Unattended { conversation }),
        2 => (0..2usize).prop_map(|conversation| Request::Take { conversation }),
        6 => (back(), prop::bool::weighted(0.3)).prop_map(|(back, stands)| Request::Approve { back, stands }),
        1 => back().prop_map(|back| Request::Reject { back }),
        1 => back().prop_map(|back| Request::Cancel { back }),
        8 => back().prop_map(|back| Request::Retry { back }),
        1 => back().prop_map(|back| Request::Revoke { back }),
        3 => back().prop_map(|back| Request::Redeem { back }),
        1 => Just(Request::Freeze),
        2 => Just(Request::Thaw),
        2 => Just(Request::CatchUp),
    ];
    let fate = prop_oneof![18 => Just(Fate::Arrives), 1 => Just(Fate::RequestIsLost), 1 => Just(Fate::AnswerIsLost)];
    let step = (0..SIDECARS, request, fate, prop::bool::weighted(0.6));
    prop::collection::vec(
        step.prop_map(|(sidecar, request, fate, finishes)| Step { sidecar, request, fate, finishes }),
        16,
    )
}

/// Runs schedules until one breaks a promise, and says which.
async fn first_violation(schedules: u32, removed: Option<Check>) -> Option<String> {
    let mut runner = TestRunner::new(seeded(schedules));
    let mut fleet = Fleet::start(removed).await;
    for number in 0..runner.config().cases {
        let steps = schedule().new_tree(&mut runner).unwrap().current();
        if let Err(violation) = model::check(&fleet.run(number, &steps).await) {
            return Some(format!("{violation}, in schedule {number}: {steps:?}"));
        }
    }
    None
}

#[tokio::test]
async fn no_schedule_breaks_a_promise() {
    assert_eq!(first_violation(100, None).await, None);
}

#[tokio::test]
async fn each_check_is_needed() {
    for (check, promise) in [
        (Check::Conversations, "an approval"),
        (Check::Limits, "a limit"),
        (Check::Marks, "a mark"),
        (Check::PendingCounts, "max_pending"),
        (Check::Freezes, "a freeze"),
        (Check::Lists, "a repeat"),
    ] {
        let violation = first_violation(2000, Some(check)).await.unwrap_or_else(|| panic!("{check:?} is not missed"));
        assert!(violation.starts_with(promise), "{check:?}: {violation}");
    }
}
