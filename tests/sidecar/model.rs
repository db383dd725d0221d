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
    /// How many calls a standing approval may cover. With none, there is no such rule.
    remembers: u32,
}

impl Rules {
    fn policy(self) -> String {
        let scope = r#"[args.replicas < 2 ? "few" : "many"] + (args.replicas == 3 ? ["few"] : [])"#;
        let remember = format!(
            "{{name: r, effect: remember, remember: {{scope: '{scope}', for: 1h, calls: {}}}}}",
            self.remembers
        );
        let rules = [
            (self.remembers > 0, remember.as_str()),
            (self.two_people, "{name: two, effect: require_approval, quorum: {others: 1, role: admin}}"),
            (self.denies_first, "{name: no, when: args.replicas == 0, effect: deny}"),
        ];
        let rules: Vec<_> = rules.into_iter().filter(|(applies, _)| *applies).map(|(_, rule)| rule).collect();
        let rejected = if self.can_nag { "0s" } else { "1h" };
        let valid = if self.is_hasty { "1ms" } else { "1h" };
        format!(
            "{POLICY}approvals: {{pending_for: 1h, grant_for: 1h, rejected_for: {rejected}, valid_for: {valid}}}\nrules: [{}]\n",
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
    /// The requester approves, and lets that stand.
    Stand(usize),
    Revoke(usize),
    /// The requester changes the call.
    Change {
        back: usize,
        replicas: usize,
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
    let rarely = || prop::bool::weighted(0.3);
    let rules = (rarely(), any::<[bool; 2]>(), rarely(), 0..4u32).prop_map(
        |(two_people, [denies_first, can_nag], is_hasty, remembers)| Rules {
            two_people,
            denies_first,
            can_nag,
            is_hasty,
            remembers,
        },
    );
    prop_oneof![
        45 => (who(), 0..4usize).prop_map(|(who, replicas)| Step::Check { who, replicas }),
        10 => (0..3usize).prop_map(Step::Resume),
        18 => (0..3usize, who(), yes()).prop_map(|(back, who, approves)| Step::Vote { back, who, approves }),
        12 => (0..2usize).prop_map(Step::Stand),
        2 => (0..3usize).prop_map(Step::Revoke),
        4 => (0..2usize, 0..4usize).prop_map(|(back, replicas)| Step::Change { back, replicas }),
        2 => (0..3usize).prop_map(Step::Cancel),
        10 => (who(), yes()).prop_map(|(who, approves)| Step::Reply { who, approves }),
        2 => Just(Step::Freeze),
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
    /// The agent has been told that it was rejected.
    is_told: bool,
    is_changed: bool,
    has_stood: bool,
    /// While it stands, how many calls it has covered.
    uses: Option<u32>,
}

fn phrases(replicas: usize) -> &'static [&'static str] {
    [&["few"][..], &["few"], &["many"], &["many", "few"]][replicas]
}

impl Asked {
    fn is_open(&self) -> bool {
        matches!(self.state, ApprovalState::Pending | ApprovalState::Approved)
    }

    fn reject(&mut self) {
        self.state = ApprovalState::Rejected;
        self.uses = None;
    }

    fn stands(&self) -> bool {
        self.uses.is_some_and(|uses| uses < self.rules.remembers)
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
    covered: usize,
    /// The approvals that were used or rejected, in that order.
    settled: Vec<usize>,
}

impl Model {
    fn refusal(&self, who: usize, replicas: usize) -> Option<Reason> {
        let refusals = [
            (self.freeze.is_some(), Reason::Frozen),
            (PEOPLE[who] == VICTOR, Reason::RoleTooLow),
            (self.rules.denies_first && replicas == 0, Reason::RuleDenied),
        ];
        refusals.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
    }

    fn is_same(&self, one: &Asked, who: usize, replicas: usize) -> bool {
        (one.who, one.replicas, one.rules.two_people) == (who, replicas, self.rules.two_people)
    }

    fn latest(&self, who: usize, replicas: usize) -> Option<usize> {
        self.asked.iter().rposition(|one| self.is_same(one, who, replicas))
    }

    fn last_rejected(&self, who: usize, replicas: usize) -> Option<&Asked> {
        let mut settled = self.settled.iter().rev().map(|index| &self.asked[*index]);
        settled
            .find(|one| (one.who, one.replicas) == (who, replicas))
            .filter(|one| one.state == ApprovalState::Rejected)
    }

    /// Counts a call against the oldest standing approvals that hold its phrases, if every phrase stands.
    fn cover(&mut self, who: usize, replicas: usize) -> Option<()> {
        let mut used = Vec::<usize>::new();
        for phrase in phrases(replicas) {
            let holds = |one: &Asked| one.who == who && one.stands() && phrases(one.replicas).contains(phrase);
            if !used.iter().any(|index| holds(&self.asked[*index])) {
                used.push(self.asked.iter().position(holds)?);
            }
        }
        used.into_iter().for_each(|index| self.asked[index].uses = self.asked[index].uses.map(|uses| uses + 1));
        self.covered += 1;
        Some(())
    }

    fn raise(&mut self, who: usize, replicas: usize) {
        self.asked.push(Asked {
            id: String::new(),
            who,
            replicas,
            rules: self.rules,
            yes: BTreeSet::new(),
            state: ApprovalState::Pending,
            is_told: false,
            is_changed: false,
            has_stood: false,
            uses: None,
        });
    }

    fn check(&mut self, who: usize, replicas: usize, named: Option<usize>) -> Reason {
        if let Some(reason) = self.refusal(who, replicas) {
            return reason;
        }
        if named.is_some_and(|index| !self.is_same(&self.asked[index], who, replicas)) {
            return Reason::ApprovalMismatch;
        }
        let found = named.or_else(|| self.latest(who, replicas));
        let is_answered = found.is_some_and(|index| self.asked[index].state == ApprovalState::Approved)
            || self.last_rejected(who, replicas).is_some();
        let is_covered =
            named.is_none() && !is_answered && !self.rules.two_people && self.cover(who, replicas).is_some();
        match (found.map(|index| &mut self.asked[index]), named.is_some()) {
            (Some(Asked { state: state @ ApprovalState::Pending, .. }), _) if is_covered => {
                *state = ApprovalState::Cancelled;
                Reason::StandingApproval
            }
            _ if is_covered => Reason::StandingApproval,
            (Some(Asked { state: ApprovalState::Pending, .. }), _) => Reason::AwaitingApproval,
            (Some(Asked { state: state @ ApprovalState::Approved, .. }), _) => {
                *state = ApprovalState::Used;
                Reason::Approved
            }
            (Some(one @ Asked { state: ApprovalState::Rejected, .. }), named)
                if named || !self.rules.can_nag || !one.is_told =>
            {
                one.is_told = true;
                if one.is_changed { Reason::ApprovalChanged } else { Reason::ApprovalRejected }
            }
            (Some(Asked { state: ApprovalState::Used, .. }), true) => Reason::ApprovalUsed,
            (Some(Asked { state: ApprovalState::Cancelled, .. }), true) => Reason::ApprovalCancelled,
            (_, true) => Reason::ApprovalExpired,
            (_, false) => {
                self.raise(who, replicas);
                Reason::AwaitingApproval
            }
        }
    }

    /// The index of the approval that takes the vote, unless the change is refused.
    fn change(&mut self, index: usize, replicas: usize) -> Option<usize> {
        let who = self.asked[index].who;
        if self.asked[index].replicas == replicas {
            return Some(index).filter(|_| self.asked[index].is_open());
        }
        let latest = self.latest(who, replicas).map(|index| (index, &self.asked[index]));
        let is_vetoed = self.last_rejected(who, replicas).is_some_and(|one| !one.is_changed && !self.rules.can_nag);
        if !self.asked[index].is_open() || is_vetoed || self.refusal(who, replicas).is_some() {
            return None;
        }
        let open = latest.filter(|(_, one)| one.is_open()).map(|(index, _)| index);
        self.asked[index].reject();
        self.asked[index].is_changed = true;
        open.or_else(|| {
            self.raise(who, replicas);
            Some(self.asked.len() - 1)
        })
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
                    (true, false) => one.reject(),
                    (false, false) if who == one.who => one.uses = None,
                    _ => {}
                }
            }
            Step::Stand(back) if let Some(index) = self.back(back) => {
                let one = &mut self.asked[index];
                let is_offered =
                    !one.rules.two_people && one.rules.remembers > 0 && one.rules.remembers == self.rules.remembers;
                let answer = sidecar.record(stand(PEOPLE[one.who], &one.id, HOUR, 0));
                assert_eq!(answer.outcome() == Outcome::Recorded, is_offered && one.is_open() && !one.has_stood);
                if answer.outcome() == Outcome::Recorded {
                    one.approve(one.who);
                    one.uses = Some(0);
                    one.has_stood = true;
                }
            }
            Step::Revoke(back) if let Some(one) = self.asked.iter_mut().rev().filter(|one| one.has_stood).nth(back) => {
                assert_eq!(sidecar.revoke(&one.id).len(), usize::from(one.stands()));
                one.uses = None;
            }
            Step::Change { back, replicas } if let Some(index) = self.back(back) => {
                let Asked { ref id, who, .. } = self.asked[index];
                let answer = sidecar.record(change(PEOPLE[who], id, json!({"replicas": replicas})));
                let changed = self.change(index, replicas);
                assert_eq!(answer.outcome() == Outcome::Recorded, changed.is_some(), "{}", answer.message);
                if let Some(changed) = changed {
                    self.asked[changed].id.clone_from(&answer.approvals[0].id);
                    self.asked[changed].approve(who);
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
                // One that is used up is ended too, for the sake of its last grant.
                let own = self.asked.iter_mut().filter(|one| one.who == who && !approves);
                let stopped = own.filter_map(|one| one.uses.take()).count();
                let mut reached: Vec<_> = self.asked.iter_mut().filter(reaches).collect();
                assert_eq!(
                    answer.outcome() == Outcome::Recorded,
                    if approves { reached.len() == 1 } else { reached.len() + stopped > 0 }
                );
                match (&mut reached[..], approves) {
                    ([only], true) => only.approve(who),
                    (all, false) => all.iter_mut().for_each(|one| one.reject()),
                    _ => {}
                }
            }
            Step::Freeze => match self.freeze.take() {
                Some(id) => sidecar.thaw(&id),
                None => self.freeze = Some(sidecar.freeze(incident())),
            },
            Step::Reload(rules) if rules != self.rules => {
                sidecar.reload(&rules.policy());
                self.asked
                    .iter_mut()
                    .filter(|one| one.rules.remembers != rules.remembers)
                    .for_each(|one| one.uses = None);
                self.rules = rules;
            }
            Step::Restart => sidecar.crash_and_restart(),
            _ => {}
        }
        for (index, one) in self.asked.iter().enumerate() {
            if matches!(one.state, ApprovalState::Used | ApprovalState::Rejected) && !self.settled.contains(&index) {
                self.settled.push(index);
            }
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
        let mut model = Model { rules: Rules { remembers: 2, can_nag: true, ..Rules::default() }, ..Model::default() };
        let mut sidecar = Sidecar::prepare(&model.rules.policy());
        sidecar.launch();
        let states = (1..=6).collect::<Vec<_>>();
        for (index, step) in history.iter().enumerate() {
            model.take(step, &mut sidecar);
            let listed = sidecar.pages(ListApprovalsRequest { states: states.clone(), ..Default::default() }).concat();
            let [real, naive] = [listed.iter().map(|one| (&one.id, one.state())).collect::<Vec<_>>(), model.asked.iter().map(|one| (&one.id, one.state)).collect()];
            prop_assert_eq!(real, naive, "after step {}: {:?}", index, step);
            let standing = model.asked.iter().filter(|one| one.stands()).map(|one| (one.id.clone(), one.uses.unwrap()));
            prop_assert_eq!(sidecar.standing(), standing.collect::<Vec<_>>(), "after step {}: {:?}", index, step);
        }
        let used = model.asked.iter().filter(|one| one.state == ApprovalState::Used).count();
        prop_assert_eq!(sidecar.events(&[EventKind::Checked]).iter().filter(|event| event.verdict() == Verdict::Allow).count(), used + model.covered);
    }
}
