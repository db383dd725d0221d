//! Grants: each is issued with an ALLOW, and redeemed once.

use std::{sync::Arc, time::Instant};

use sayso_core::{
    approval::{Approval, Choice, Standing, Vote},
    call::{Declared, Json, Person, Subject},
    digest::sha256,
    policy::{Backer, Denial, Freeze, Marks, Plan, Policy, Question, Quorum, Roles, Target},
    reason::Reason,
    time::Time,
};

use super::{Error, Gate, events, guarded::Guarded, keys, wording};
use crate::{
    audit::Event,
    identity::{Approver, Backing, Caller, Circumstances, Claims, Grant},
    proto::{EventKind, Verdict},
    store::{Decided, Receipt, Record, StoreError, Txn},
};

/// The answer to RedeemGrant. Its verdict and reason are those of the receipt's event.
pub struct Redeemed {
    pub receipt: Receipt,
    pub names: GrantNames,
}

/// Empty unless the grant is genuine, and this agent's.
pub struct GrantNames {
    pub decision_id: String,
    pub requester: String,
    pub approvers: Vec<Subject>,
}

impl Redeemed {
    pub fn message(&self) -> String {
        wording::answer(self.receipt.event(), false)
    }
}

/// Signs a grant for a call that is being allowed, and returns it with its record.
pub fn issue(
    txn: &mut Txn,
    call: &Guarded,
    approval: Option<&Approval>,
    standing: &[Standing],
    plan: &Plan,
) -> Result<(String, Record), StoreError> {
    keys::publish(txn, &call.key.agent, &call.signing_key)?;
    let key = &call.key;
    let expire_time = txn.now + call.guard.terms.grant_for;
    let votes = approval.iter().flat_map(|approval| &approval.votes).filter(|vote| vote.choice == Choice::Approve);
    let mut approvers: Vec<_> =
        votes.map(|vote| &vote.subject).chain(standing.iter().map(|one| &one.approver)).cloned().collect();
    approvers.dedup();
    let signed = call.signing_key.sign(&Claims {
        jti: call.event.decision_id.clone(),
        // Rounded up to the second, so that a short grant is not born expired. The record has the exact time.
        exp: expire_time.timestamp() + i64::from(expire_time.timestamp_subsec_nanos() > 0),
        sub: key.requester.clone(),
        agent: key.agent.clone(),
        tool: key.tool.clone(),
        level: key.level,
        role: call.guard.role,
        args_hash: key.hashes.as_ref().map(|hashes| hashes.args.clone()).unwrap_or_default(),
        approvers,
        circumstances: call.circumstances.clone(),
    })?;
    let grant = Grant {
        decision_id: call.event.decision_id.clone(),
        digest: sha256(&signed),
        agent: key.agent.clone(),
        requester: Some(key.requester.clone()),
        conversation: key.conversation.clone(),
        tool: key.tool.clone(),
        level: key.level,
        approval_id: approval.map(|approval| approval.id.clone()),
        expire_time,
        set_back: txn.clock_steps()?.set_back,
        redeemed: false,
        reported: false,
        backing: approval.map(|approval| backing(call, approval)),
        standing_ids: standing.iter().map(|one| one.id.clone()).collect(),
        came_with_secret: call.came_with_secret,
        awaited: call.marks.awaited(plan),
    };
    Ok((signed, Record::Grant(grant)))
}

fn backing(call: &Guarded, approval: &Approval) -> Backing {
    let approver = |vote: &Vote| {
        let subject = vote.subject.clone();
        let may_step_in = vote.may_step_in;
        if subject != call.key.requester {
            return Approver { subject, groups: vote.groups.clone(), role: call.key.quorum.lowest_role(), may_step_in };
        }
        // The requester's role is the one that this very check found.
        let roles = &call.roles.policy.load().roles;
        let groups = call.guard.requester.groups.iter().filter(|group| roles.gives_a_role_to(group)).cloned().collect();
        Approver { subject, groups: Some(groups), role: call.guard.tool_role, may_step_in }
    };
    Backing { quorum: call.key.quorum.clone(), approvers: approval.votes.iter().map(approver).collect() }
}

/// A grant as it was presented, with all that can be judged without the store.
struct Presented {
    /// `None` where the signature is not a sidecar's.
    claims: Option<Claims>,
    digest: String,
    review: Result<Option<(Quorum, Denial)>, Denial>,
    /// This sidecar's own. In a fleet the agent's published ones go before them.
    roles: Arc<Roles>,
    /// With the call that the executor is about to run.
    event: Event,
}

impl Gate {
    pub async fn redeem(
        self: &Arc<Self>,
        caller: &Caller,
        grant: String,
        (tool, args_json): (String, String),
    ) -> Result<Redeemed, Error> {
        let began = Instant::now();
        let kid = jsonwebtoken::decode_header(&grant).ok().and_then(|header| header.kid);
        let key = if let Some(kid) = kid { self.public_key(kid).await? } else { None };
        let waited = began.elapsed();
        let event = Event { tool, ..events::by(caller, self.event(EventKind::GrantRefused)) };
        let is_slow = self.policy.load().rules.may_be_slow(&event.tool, args_json.len());
        let presented = self.run_sized(args_json.len(), is_slow, move |gate, policy| {
            let claims = key.and_then(|key| key.key_set().verify(&grant).ok());
            gate.present(policy, claims, sha256(&grant), &args_json, event)
        });
        let presented = presented.await?;
        let (receipt, names) = self.store.commit(waited, move |txn| presented.decide(txn)).await?;
        Ok(Redeemed { receipt, names })
    }

    fn present(
        &self,
        policy: &Policy,
        claims: Option<Claims>,
        digest: String,
        args_json: &str,
        mut event: Event,
    ) -> Result<Presented, Error> {
        let args = Json::parse_args(args_json)?;
        let canonical = args.canonical();
        let args_hash = sha256(&canonical);
        let review = claims.as_ref().ok_or_else(wording::grant_invalid).and_then(|claims| {
            let parts = [
                ("agent", claims.agent != self.agent),
                ("tool", claims.tool != event.tool),
                ("arguments", claims.args_hash != args_hash),
            ];
            let differences: Vec<_> = parts.iter().filter(|(_, differs)| *differs).map(|(part, _)| *part).collect();
            if !differences.is_empty() {
                return Err(wording::grant_mismatch(&differences));
            }
            let Circumstances { labels, groups, agent_path, content, marks } = claims.circumstances.clone();
            let question = Question {
                resolved: None,
                agent: &self.agent,
                conversation: "",
                marks: &Marks::as_seen(marks),
                tool: &claims.tool,
                args: &args,
                labels: &labels,
                agent_path: &agent_path,
                declared: &Declared { level: Some(claims.level), content, ..Declared::default() },
                autonomy_cap: None,
                requester: Ok(Some(&Person { groups, ..Person::named(claims.sub.clone()) })),
                resumes: false,
                freezes: &[],
                now: self.store.clock().read().now,
            };
            policy.review(&question, claims.role)
        });
        let masked = policy.redactor.args(&canonical, &policy.redactor.secrets(&canonical, None, &[]));
        if masked.is_none() {
            event.args_hash = args_hash;
        }
        event.args_json = masked.unwrap_or(canonical);
        event.policy_version = policy.version.clone();
        events::shorten(&mut event);
        Ok(Presented { claims, digest, review, roles: policy.roles.clone(), event })
    }
}

impl Presented {
    fn decide(&self, txn: &mut Txn) -> Result<Decided<GrantNames>, StoreError> {
        let claims = self.claims.as_ref().filter(|claims| claims.agent == self.event.agent);
        let stored = claims.map(|claims| txn.grant(&claims.jti)).transpose()?.flatten();
        let stored = stored.filter(|grant| grant.digest == self.digest);
        let mut event = self.event.clone();
        if let Some(grant) = &stored {
            let Event { requester, conversation, level, decision_id, approval_id, standing_ids, .. } =
                events::about_grant(grant, event.kind);
            event = Event { requester, conversation, level, decision_id, approval_id, standing_ids, ..event };
            if grant.came_with_secret {
                // The check's event has the arguments, masked with all that its preview and prose gave away.
                event = Event { args_json: String::new(), args_hash: String::new(), args_truncated: false, ..event };
            }
        }
        let roles = txn.agent_roles().get(&self.event.agent).unwrap_or(&self.roles);
        let backers = match stored.as_ref().and_then(|grant| grant.backing.as_ref()) {
            Some(backing) => backing.counted(roles),
            None => claims.iter().flat_map(|claims| &claims.approvers).map(Backer::named).collect(),
        };
        let standing_ids = stored.iter().flat_map(|grant| &grant.standing_ids);
        let standing = standing_ids.map(|id| txn.standing(id)).collect::<Result<Vec<_>, _>>()?;
        let still_stands = standing.iter().try_for_each(|one| still_stands(one.as_ref(), roles));
        let steps = txn.clock_steps()?;
        let now = stored.as_ref().map_or(txn.now, |grant| steps.time_for(grant.set_back, txn.now));
        let (event, records) =
            match self.redeemable(txn, now, stored, &backers).and_then(|grant| still_stands.map(|()| grant)) {
                Ok(grant) => {
                    let reason = match grant.approval_id {
                        Some(_) => Reason::Approved,
                        None if standing.is_empty() => Reason::Unattended,
                        None => Reason::StandingApproval,
                    };
                    let event = Event { kind: EventKind::GrantRedeemed, verdict: Verdict::Allow, reason, ..event };
                    (event, vec![Record::Grant(Grant { redeemed: true, ..grant })])
                }
                Err(denial) => (events::denied(event, denial), Vec::new()),
            };
        let decision_id = claims.map(|claims| claims.jti.clone()).unwrap_or_default();
        let requester = claims.map(|claims| claims.sub.to_string()).unwrap_or_default();
        let approvers = backers.into_iter().map(|backer| backer.voter.subject).collect();
        Ok(Decided { event, records, rest: GrantNames { decision_id, requester, approvers } })
    }

    fn redeemable(&self, txn: &Txn, now: Time, stored: Option<Grant>, backers: &[Backer]) -> Result<Grant, Denial> {
        let claims = self.claims.as_ref().ok_or_else(wording::grant_invalid)?;
        if now.timestamp() >= claims.exp || stored.as_ref().is_some_and(|grant| now >= grant.expire_time) {
            return Err(Denial::new(Reason::GrantExpired, "its grant has expired"));
        }
        let backing = stored.as_ref().and_then(|grant| grant.backing.as_ref());
        // Whoever let an approval stand has not approved this very call. Roles were judged by the quorum that the votes met.
        let is_own = stored.as_ref().is_none_or(|grant| grant.standing_ids.is_empty());
        let of_this_call: Vec<_> = backers.iter().filter(|_| is_own).map(Backer::whatever_their_role).collect();
        let review = self.review.clone().and_then(|needed_now| match needed_now {
            _ if backing.is_some_and(|backing| !backing.quorum.is_met(&claims.sub, backers)) => {
                Err(wording::approver_lost_role())
            }
            Some((quorum, denial)) if !quorum.is_met(&claims.sub, &of_this_call) => Err(denial),
            _ => Ok(()),
        });
        review.clone().or_else(|denial| if denial.reason == Reason::GrantMismatch { Err(denial) } else { Ok(()) })?;
        let target =
            Target { agent: &claims.agent, requester: Some(&claims.sub), tool: &claims.tool, level: claims.level };
        target.passes(&Freeze::in_force(txn.freezes(), txn.steady))?;
        review?;
        match stored.ok_or_else(wording::grant_invalid)? {
            grant if grant.is_used() => Err(Denial::new(Reason::GrantUsed, "its grant has already been used")),
            grant => Ok(grant),
        }
    }
}

fn still_stands(standing: Option<&Standing>, roles: &Roles) -> Result<(), Denial> {
    match standing.filter(|standing| standing.end_time.is_none()) {
        None => Err(Denial::new(Reason::GrantRevoked, "the standing approval behind its grant has been ended")),
        Some(standing) if roles.is_unstated() || standing.approver_holds(standing.role, roles) => Ok(()),
        Some(_) => Err(wording::approver_lost_role()),
    }
}
