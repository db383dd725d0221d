//! Seeded random histories, beside a naive model of what the manual says.

use std::collections::BTreeSet;

use proptest::prelude::*;

use crate::support::*;

const PEOPLE: [&str; 4] = [ALICE, BOB, CAROL, VICTOR];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Rules {
    two_people: bool,
    denies_first: bool,
    can_nag: bool,
    is_hasty: bool,
}

impl Rules {
    fn policy(self) -> String {
        let rules = [
            (self.two_people, "{name: two, effect: require_approval, quorum: {others: 1, role: admin}}"),
            (self.denies_first, "{name: no, when: args.replicas == 0, effect: deny}"),
        ];
        let rules: Vec<_> = rules.into_iter().filter(|(applies, _)| *applies).map(|(_, rule)| rule).collect();
        let rejected = if self.can_nag { "0s" } else { "1h" };
        let valid = if self.is_hasty { "1ms" } else { "1h" };
        format!(
            "{POLICY}approvals: {{pending_for: 1h, rejected_for: {rejected}, valid_for: {valid}}}\nrules: [{}]\n",
            rules.join(", ")
        )
    }
}

#[derive(Clone, Debug)]
enum Step {
    Check {
        who: usize,
        replicas: usize,
    },
    /// The numbers in these count back from the newest approval.
    Resume(usize),
    Vote {
        back: usize,
        who: usize,
        approves: bool,
    },
    Cancel(usize),
    Reply {
        who: usize,
        approves: bool,
    },
    Freeze,
    Reload(Rules),
    Restart,
}

fn steps() -> impl Strategy<Value = Step> {
    let who = || prop::sample::select(&[0, 0, 0, 1, 2, 2, 3]);
    let yes = || prop::bool::weighted(0.85);
    let rules =
        (any::<[bool; 3]>(), prop::bool::weighted(0.3)).prop_map(|([two_people, denies_first, can_nag], is_hasty)| {
            Rules { two_people, denies_first, can_nag, is_hasty }
        });
    prop_oneof![
        30 => (who(), 0..2usize).prop_map(|(who, replicas)| Step::Check { who, replicas }),
        15 => (0..3usize).prop_map(Step::Resume),
        25 => (0..3usize, who(), yes()).prop_map(|(back, who, approves)| Step::Vote { back, who, approves }),
        2 => (0..3usize).prop_map(Step::Cancel),
        15 => (who(), yes()).prop_map(|(who, approves)| Step::Reply { who, approves }),
        3 => Just(Step::Freeze),
        3 => rules.prop_map(Step::Reload),
        2 => Just(Step::Restart),
    ]
}

struct Asked {
    id: String,
    who: usize,
    replicas: usize,
    rules: Rules,
    yes: BTreeSet<usize>,
    state: ApprovalState,
}

impl Asked {
    fn is_open(&self) -> bool {
        matches!(self.state, ApprovalState::Pending | ApprovalState::Approved)
    }

    fn may_approve(&self, who: usize) -> bool {
        who == self.who || (self.rules.two_people && [ALICE, CAROL].contains(&PEOPLE[who]))
    }

    fn approve(&mut self, who: usize) {
        self.yes.insert(who);
        if self.yes.contains(&self.who) && self.yes.len() > usize::from(self.rules.two_people) {
            self.state = if self.rules.is_hasty { ApprovalState::Expired } else { ApprovalState::Approved };
        }
    }
}

#[derive(Default)]
struct Model {
    rules: Rules,
    freeze: Option<String>,
    asked: Vec<Asked>,
}

impl Model {
    fn check(&mut self, who: usize, replicas: usize, named: Option<usize>) -> Reason {
        let refusals = [
            (self.freeze.is_some(), Reason::Frozen),
            (PEOPLE[who] == VICTOR, Reason::RoleTooLow),
            (self.rules.denies_first && replicas == 0, Reason::RuleDenied),
        ];
        if let Some((_, reason)) = refusals.into_iter().find(|(applies, _)| *applies) {
            return reason;
        }
        let is_same =
            |one: &Asked| (one.who, one.replicas, one.rules.two_people) == (who, replicas, self.rules.two_people);
        let found = named.or_else(|| self.asked.iter().rposition(is_same));
        match (found.map(|index| (is_same(&self.asked[index]), &mut self.asked[index].state)), named.is_some()) {
            (Some((false, _)), _) => Reason::ApprovalMismatch,
            (Some((_, ApprovalState::Pending)), _) => Reason::AwaitingApproval,
            (Some((_, state @ ApprovalState::Approved)), _) => {
                *state = ApprovalState::Used;
                Reason::Approved
            }
            (Some((_, ApprovalState::Rejected)), named) if named || !self.rules.can_nag => Reason::ApprovalRejected,
            (Some((_, ApprovalState::Used)), true) => Reason::ApprovalUsed,
            (Some((_, ApprovalState::Cancelled)), true) => Reason::ApprovalCancelled,
            (_, true) => Reason::ApprovalExpired,
            (_, false) => {
                self.asked.push(Asked {
                    id: String::new(),
                    who,
                    replicas,
                    rules: self.rules,
                    yes: BTreeSet::new(),
                    state: ApprovalState::Pending,
                });
                Reason::AwaitingApproval
            }
        }
    }

    fn back(&self, back: usize) -> Option<usize> {
        self.asked.len().checked_sub(back + 1)
    }

    fn take(&mut self, step: &Step, sidecar: &mut Sidecar) {
        match *step {
            Step::Check { who, replicas } => {
                let answer = sidecar.check(&scale(replicas).by(PEOPLE[who]));
                assert_eq!(answer.reason(), self.check(who, replicas, None));
                if let Some(new) = self.asked.last_mut().filter(|last| last.id.is_empty()) {
                    new.id = answer.held().id;
                }
            }
            Step::Resume(back) if let Some(index) = self.back(back) => {
                let Asked { ref id, who, replicas, .. } = self.asked[index];
                assert_eq!(
                    sidecar.check(&scale(replicas).by(PEOPLE[who]).resuming(id)).reason(),
                    self.check(who, replicas, Some(index))
                );
            }
            Step::Vote { back, who, approves } if let Some(index) = self.back(back) => {
                let one = &mut self.asked[index];
                sidecar.record(if approves { approve(PEOPLE[who], &one.id) } else { reject(PEOPLE[who], &one.id, "") });
                match (one.is_open(), approves) {
                    (true, true) if one.may_approve(who) => one.approve(who),
                    (true, false) => one.state = ApprovalState::Rejected,
                    _ => {}
                }
            }
            Step::Cancel(back) if let Some(index) = self.back(back) => {
                sidecar.client("agent").cancel(&self.asked[index].id).unwrap();
                if self.asked[index].is_open() {
                    self.asked[index].state = ApprovalState::Cancelled;
                }
            }
            Step::Reply { who, approves } => {
                // A fleet's clock is an estimate, so the reply must be clearly later than what came before.
                std::thread::sleep(std::time::Duration::from_millis(if in_a_fleet() { 50 } else { 0 }));
                let answer = sidecar.record(reply(PEOPLE[who], if approves { "approve" } else { "no" }));
                let reaches = |one: &&mut Asked| {
                    one.may_approve(who) && if approves { one.state == ApprovalState::Pending } else { one.is_open() }
                };
                let mut reached: Vec<_> = self.asked.iter_mut().filter(reaches).collect();
                assert_eq!(
                    answer.outcome() == Outcome::Recorded,
                    if approves { reached.len() == 1 } else { !reached.is_empty() }
                );
                match (&mut reached[..], approves) {
                    ([only], true) => only.approve(who),
                    (all, false) => all.iter_mut().for_each(|one| one.state = ApprovalState::Rejected),
                    _ => {}
                }
            }
            Step::Freeze => match self.freeze.take() {
                Some(id) => sidecar.thaw(&id),
                None => self.freeze = Some(sidecar.freeze(incident())),
            },
            Step::Reload(rules) if rules != self.rules => {
                sidecar.reload(&rules.policy());
                self.rules = rules;
            }
            Step::Restart => sidecar.crash_and_restart(),
            _ => {}
        }
        // This is the history's only waiting: for the time to run to pass.
        for one in self.asked.iter().filter(|one| one.state == ApprovalState::Expired) {
            wait_until("its expiry", || sidecar.state(&one.id) != ApprovalState::Approved);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(3) })]

    #[test]
    fn the_sidecar_does_what_the_model_does(history in prop::collection::vec(steps(), 150)) {
        let mut sidecar = Sidecar::prepare(&Rules::default().policy());
        let mut model = Model::default();
        sidecar.launch();
        let states = (1..=6).collect::<Vec<_>>();
        for (index, step) in history.iter().enumerate() {
            model.take(step, &mut sidecar);
            let listed = sidecar.pages(ListApprovalsRequest { states: states.clone(), ..Default::default() }).concat();
            let [real, naive] = [listed.iter().map(|one| (&one.id, one.state())).collect::<Vec<_>>(), model.asked.iter().map(|one| (&one.id, one.state)).collect()];
            prop_assert_eq!(real, naive, "after step {}: {:?}", index, step);
        }
        let used = model.asked.iter().filter(|one| one.state == ApprovalState::Used).count();
        prop_assert_eq!(sidecar.events(&[EventKind::Checked]).iter().filter(|event| event.verdict() == Verdict::Allow).count(), used);
    }
}
