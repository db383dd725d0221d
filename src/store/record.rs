//! What the store keeps, and the keys under which the replica finds it.
//!
//! A change only ever puts a whole record. Records go when their time is up, which each replica
//! sees for itself. So replaying changes, or restating them, needs no knowledge of the rules.

use std::sync::Arc;

use sayso_core::{
    approval::{Approval, ApprovalState, Claim, Code, Key, Standing},
    call::Subject,
    digest::{sha256, sha256_of_parts},
    policy::{CountedCall, Freeze, Mark, Roles, Scope},
    time::Time,
};
use serde::{Deserialize, Serialize};

use super::ClockSteps;
use crate::identity::{ConsoleToken, Grant, PublicKey};

/// Stored as JSON, in the journal too, except for the last two.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "a record is in memory only on its way to or from the store")]
pub enum Record {
    Approval(Approval),
    Claim(Claim),
    Grant(Grant),
    Freeze(Freeze),
    Standing(Standing),
    /// The agent has been told of this approval's rejection. Watchers need not hear of that, so it stands apart.
    RejectionTold {
        approval_id: String,
        /// From when that counts.
        time: Time,
    },
    #[serde(rename = "tally")]
    CountedCall(CountedCall),
    Mark(Mark),
    PublicKey(PublicKey),
    #[serde(rename = "pass")]
    ConsoleToken(ConsoleToken),
    /// In a fleet, who holds which role in an agent's policy.
    Agent {
        name: String,
        roles: Arc<Roles>,
        /// When its sidecar loaded that policy. `None` where a check put it back.
        load_time: Option<Time>,
    },
    ClockSteps(ClockSteps),
}

impl Record {
    pub fn key(&self) -> String {
        match self {
            Self::Approval(approval) => keys::approval(&approval.id),
            Self::Claim(claim) => keys::CLAIM.to_owned() + Claim::slot_of(&claim.id),
            Self::Grant(grant) => keys::GRANT.to_owned() + &grant.decision_id,
            Self::Freeze(freeze) => keys::FREEZE.to_owned() + &freeze.id,
            Self::Standing(standing) => keys::STANDING.to_owned() + &standing.id,
            Self::RejectionTold { approval_id, .. } => keys::REJECTION_TOLD.to_owned() + approval_id,
            Self::CountedCall(counted_call) => {
                keys::window(&counted_call.window) + &keys::time(counted_call.time) + &counted_call.decision_id
            }
            Self::Mark(mark) => keys::mark(&mark.slot, &mark.digest),
            Self::ConsoleToken(pass) => keys::CONSOLE_TOKEN.to_owned() + &pass.digest,
            Self::PublicKey(key) => keys::PUBLIC_KEY.to_owned() + &key.kid,
            Self::Agent { name, .. } => keys::agent(name),
            Self::ClockSteps(_) => keys::CLOCK_STEPS.to_owned(),
        }
    }

    /// When it is dropped, unless it changes first.
    pub fn forget_time(&self) -> Option<Time> {
        match self {
            Self::Approval(approval) => approval.close_time.map(|closed| closed + Approval::KEPT_FOR),
            Self::Claim(claim) => Some(claim.expire_time + Claim::KEPT_FOR),
            Self::Grant(grant) => Some(grant.expire_time + Grant::KEPT_FOR),
            Self::Freeze(freeze) => freeze.expire_time,
            Self::Standing(standing) => Some(standing.end_time.unwrap_or(standing.expire_time) + Standing::KEPT_FOR),
            Self::RejectionTold { time, .. } => Some(*time + Approval::KEPT_FOR),
            Self::CountedCall(counted_call) => Some(counted_call.expire_time),
            Self::Mark(mark) => Some(mark.end_time()),
            Self::ConsoleToken(pass) => Some(pass.expire_time),
            Self::PublicKey(_) | Self::Agent { .. } | Self::ClockSteps(_) => None,
        }
    }

    /// Whether sidecars need it at hand. A rejection bears on later calls, and a host may yet claim an answer. The rest
    /// of the closed approvals, and all grants, are only looked up now and then.
    pub fn is_live(&self) -> bool {
        match self {
            Self::Approval(one) => one.is_open() || one.awaits_host() || one.state == ApprovalState::Rejected,
            Self::Grant(_) => false,
            _ => true,
        }
    }

    /// The archive's lists that it is in, each with the time that places it there.
    pub(super) fn lists(&self) -> Vec<(String, Time)> {
        let Self::Approval(approval) = self else { return Vec::new() };
        let Approval { key, code, create_time, answer_time, close_time, .. } = approval;
        let lists = [
            (keys::ALL.to_owned(), Some(*create_time)),
            (keys::latest(key), Some(*create_time)),
            (keys::code(&key.conversation, code), Some(*create_time)),
            (keys::conversation(&key.conversation), *answer_time),
            (keys::last_settled(key), close_time.filter(|_| approval.state == ApprovalState::Used)),
        ];
        lists.into_iter().filter(|_| !self.is_live()).filter_map(|(list, time)| Some((list, time?))).collect()
    }

    pub(super) fn is_in(&self, list: &str) -> bool {
        self.lists().iter().any(|(name, _)| name == list)
    }

    /// Whether only the sidecars of the agent that wrote it ever read it.
    pub(super) fn is_private(&self) -> bool {
        matches!(
            self,
            Self::Claim(_) | Self::Grant(_) | Self::RejectionTold { .. } | Self::CountedCall(_) | Self::Mark(_)
        )
    }

    pub(super) fn into_approval(self) -> Option<Approval> {
        if let Self::Approval(approval) = self { Some(approval) } else { None }
    }

    /// The form that the journal may hold.
    pub fn redacted(mut self) -> Self {
        if let Self::Approval(approval) = &mut self
            && approval.holds_secret
        {
            approval.key.hashes = None;
        }
        self
    }

    /// The index entries that point to it.
    pub(super) fn indexes(&self) -> Vec<String> {
        let key = self.key();
        let forget = self.forget_time().map(|time| format!("{}{}{key}", keys::FORGET, keys::time(time)));
        let mut indexes = Vec::from_iter(forget);
        if let Self::Claim(claim) = self
            && !claim.approval_ids.is_empty()
        {
            indexes.extend(keys::lease(claim));
        }
        if let Self::Standing(standing) = self
            && standing.end_time.is_none()
        {
            let Standing { id, agent, requester, conversation, scope, .. } = standing;
            let covering = keys::covering((agent, requester, conversation), scope);
            let phrases = scope.phrases.iter().filter(|_| standing.is_open());
            indexes.extend(phrases.map(|phrase| format!("{covering}{}/{id}", phrase.digest)));
            indexes.push(keys::standing_in(conversation) + id);
        }
        let Self::Approval(approval) = self else { return indexes };
        let order = keys::order(approval);
        let conversation = &approval.key.conversation;
        // A reply concerns those that are open, or were still pending when it was sent.
        let until = approval.answer_time.filter(|_| !approval.is_open()).unwrap_or(Time::MAX_UTC);
        indexes.extend([
            format!("{}{order}", keys::ALL),
            format!("{}{}{order}", keys::conversation(conversation), keys::time(until)),
            keys::code(conversation, &approval.code),
        ]);
        let slot = Claim::slot(&approval.key.agent, conversation);
        if approval.awaits_host() {
            indexes.push(keys::answered(&slot) + &order);
        } else if approval.state == ApprovalState::Pending && !approval.key.proposal {
            indexes.push(keys::waiting(&slot) + &order);
        }
        if approval.is_open() {
            indexes.push(format!("{}{order}", keys::OPEN));
            indexes.push(format!("{}{}{key}", keys::EXPIRY, keys::time(approval.due_time())));
        }
        indexes
    }
}

/// Changing any of these changes the replica's format. Those of whole records are in the database too.
pub(super) mod keys {
    use super::*;

    pub const FORMAT: &str = "format";
    pub const OWNER: &str = "owner";
    pub const HAS_EMPOWERED: &str = "has-empowered";
    /// The event at which a lone sidecar's journal was found to be cut.
    pub const CUT_AT: &str = "cut-at";
    pub const POSITION: &str = "position";
    pub const ALL: &str = "all/";
    pub const OPEN: &str = "open/";
    pub const EXPIRY: &str = "expiry/";
    pub const FORGET: &str = "forget/";
    pub const LEASE: &str = "lease/";
    pub const APPROVAL: &str = "approval/";
    pub const CLAIM: &str = "claim/";
    pub const GRANT: &str = "grant/";
    pub const FREEZE: &str = "freeze/";
    pub const COUNTED_CALL: &str = "tally/";
    pub const PUBLIC_KEY: &str = "key/";
    pub const CONSOLE_TOKEN: &str = "pass/";
    pub const AGENT: &str = "agent/";
    pub const CLOCK: &str = "clock/";
    pub const CLOCK_STEPS: &str = "clock/steps";
    pub const STANDING: &str = "standing/";
    pub const REJECTION_TOLD: &str = "told/";
    pub const MARK: &str = "mark/";
    pub const RECORDS: [&str; 12] = [
        APPROVAL,
        CLAIM,
        GRANT,
        FREEZE,
        COUNTED_CALL,
        PUBLIC_KEY,
        CONSOLE_TOKEN,
        AGENT,
        CLOCK,
        STANDING,
        REJECTION_TOLD,
        MARK,
    ];

    /// Sorts as the times do.
    pub fn time(time: Time) -> String {
        format!("{:016x}", time.timestamp_micros().max(0))
    }

    /// Sorts oldest first.
    pub fn order(approval: &Approval) -> String {
        time(approval.create_time) + &approval.id
    }

    pub fn approval(id: &str) -> String {
        format!("{APPROVAL}{id}")
    }

    pub fn agent(name: &str) -> String {
        format!("{AGENT}{}", &sha256(name)[..32])
    }

    pub fn answered(slot: &str) -> String {
        format!("answered/{slot}/")
    }

    pub fn waiting(slot: &str) -> String {
        format!("waiting/{slot}/")
    }

    pub fn leased(slot: &str) -> String {
        format!("leased/{slot}")
    }

    /// A claim's entries by its slot and by its end.
    pub fn lease(claim: &Claim) -> [String; 2] {
        let slot = Claim::slot_of(&claim.id);
        [leased(slot), format!("{LEASE}{}{slot}", time(claim.expire_time))]
    }

    /// Holds the keys of a conversation's two entries among the offers.
    pub fn offer(slot: &str) -> String {
        format!("offer/{slot}")
    }

    pub fn offers_by_age(agent: &str, has_pending: bool) -> String {
        format!("offers/{}/{has_pending}/age/", &sha256(agent)[..32])
    }

    pub fn offers_by_name(agent: &str, has_pending: bool) -> String {
        format!("offers/{}/{has_pending}/name/", &sha256(agent)[..32])
    }

    pub fn window_count(window: &str) -> String {
        format!("tallies/{window}")
    }

    pub fn window_sum(window: &str) -> String {
        format!("sum/{window}")
    }

    pub fn marks(slot: &str) -> String {
        format!("{MARK}{slot}/")
    }

    pub fn mark(slot: &str, digest: &str) -> String {
        format!("{}={digest}", marks(slot))
    }

    pub fn mark_count(slot: &str) -> String {
        format!("marks/{slot}")
    }

    pub fn window(window: &str) -> String {
        format!("{COUNTED_CALL}{window}/")
    }

    /// The standing approvals that one agent, requester and conversation have under a rule, by phrase.
    pub fn covering((agent, requester, conversation): (&str, &Subject, &str), scope: &Scope) -> String {
        format!("covering/{}/", &sha256_of_parts([agent, requester.as_str(), conversation, &scope.rule_digest])[..32])
    }

    pub fn standing_in(conversation: &str) -> String {
        format!("stands/{}/", &sha256(conversation)[..32])
    }

    pub fn payload(id: &str) -> String {
        format!("payload/{id}/")
    }

    pub fn latest(key: &Key) -> String {
        format!("latest/{}", key.digest())
    }

    pub fn last_settled(key: &Key) -> String {
        format!("settled/{}", &key.digest_of_arguments()[..32])
    }

    pub fn pending_count(key: &Key) -> String {
        format!("pending/{}", sha256_of_parts([&key.agent, key.requester.as_str()]))
    }

    pub fn conversation(conversation: &str) -> String {
        format!("conversation/{}/", &sha256(conversation)[..32])
    }

    pub fn code(conversation: &str, code: &Code) -> String {
        format!("code/{}/{}", &sha256(conversation)[..32], code.as_str())
    }
}
