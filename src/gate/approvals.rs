//! Looking at approvals, withdrawing them, and letting them expire.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use tokio::sync::broadcast;

use super::{Error, Gate, events};
use crate::{
    approval::{Approval, Payload, Voter},
    call::{Role, Subject, limits},
    identity::{Caller, Kind},
    proto::{ApprovalState, EventKind},
    store::{StoreError, Txn, View},
};

/// How many approvals one transaction expires, or one step of a watch reads.
const STEP: usize = 512;

/// An approval with its arguments.
pub struct Shown {
    pub approval: Approval,
    pub payload: Payload,
}

impl Shown {
    pub(super) fn load(view: &View, approval: Approval) -> Result<Self, StoreError> {
        Ok(Self { payload: view.payload(&approval.id)?, approval })
    }

    /// As many as fit one message. Those that would not fit whole are abridged.
    pub(super) fn load_all(view: &View, approvals: Vec<Approval>) -> Result<Vec<Self>, StoreError> {
        let (mut all, mut size, mut has_room) = (Vec::new(), 0, true);
        for approval in approvals {
            let mut shown = Self { approval, payload: Payload { abridged: true, ..Payload::default() } };
            if has_room {
                let whole = Self::load(view, shown.approval.clone())?;
                has_room = all.is_empty() || size + whole.wire_size() <= limits::APPROVAL.0;
                shown = if has_room { whole } else { shown };
            }
            size += shown.wire_size();
            if size > limits::RESPONSE && !all.is_empty() {
                break;
            }
            all.push(shown);
        }
        Ok(all)
    }

    pub(super) fn wire_size(&self) -> usize {
        let votes = self.approval.votes.iter().map(|vote| vote.subject.as_str().len() + vote.message.len() + 32);
        self.payload.wire_size(&self.approval.key) + votes.sum::<usize>()
    }
}

/// Whose approvals a caller sees. To it, any other id is unknown.
#[derive(Clone, PartialEq, Eq)]
pub enum Viewer {
    Agent(String),
    /// Those that they raised or may approve.
    Person(Voter),
    Everyone,
}

impl Viewer {
    pub(super) fn sees(&self, approval: &Approval) -> bool {
        match self {
            Self::Agent(name) => approval.key.agent == *name,
            Self::Person(voter) => approval.concerns(voter),
            Self::Everyone => true,
        }
    }
}

/// Empty fields match everything.
#[derive(Clone)]
pub struct ApprovalFilter {
    pub approval_id: String,
    pub conversation: String,
    pub conversation_prefix: String,
    pub requester: Option<Subject>,
    pub agent: String,
}

impl ApprovalFilter {
    fn matches(&self, approval: &Approval) -> bool {
        let key = &approval.key;
        let fields =
            [(&self.approval_id, &approval.id), (&self.conversation, &key.conversation), (&self.agent, &key.agent)];
        fields.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found)
            && key.conversation.starts_with(&self.conversation_prefix)
            && self.requester.as_ref().is_none_or(|requester| *requester == key.requester)
    }
}

impl Gate {
    pub fn viewer(&self, caller: &Caller) -> Viewer {
        match &caller.kind {
            Kind::Agent | Kind::Executor => Viewer::Agent(self.agent.clone()),
            Kind::Approver | Kind::Admin => Viewer::Everyone,
            Kind::Person(person) | Kind::Inbox(person) => match self.policy.load().roles.of(Some(person)) {
                Role::Admin if matches!(caller.kind, Kind::Person(_)) => Viewer::Everyone,
                role => Viewer::Person(Voter { subject: person.subject.clone(), role }),
            },
        }
    }

    /// Asks the authority while it can, and otherwise the replica.
    pub async fn get(&self, viewer: Viewer, id: String) -> Result<Shown, Error> {
        let find = move |view: &View| {
            view.approval(&id)?.filter(|approval| viewer.sees(approval)).map(|one| Shown::load(view, one)).transpose()
        };
        let find_again = find.clone();
        let found = match self.store.transact(move |txn| find(txn)).await {
            Ok(found) => found,
            Err(error) => Some(self.store.read(find_again).await?.ok_or(error)?),
        };
        found.ok_or(Error::NotFound("approval"))
    }

    /// A page of the approvals after the place `after`, and the place to go on from, if there are more.
    pub async fn list(
        &self,
        viewer: Viewer,
        filter: ApprovalFilter,
        states: Vec<ApprovalState>,
        (after, most): (String, usize),
    ) -> Result<(Vec<Shown>, Option<String>), Error> {
        if !after.is_empty() && !View::is_place(&after) {
            return Err(Error::BadPageToken);
        }
        let page = self.store.read(move |view| {
            let open_only =
                states.iter().all(|state| matches!(state, ApprovalState::Pending | ApprovalState::Approved));
            let (mut page, mut size) = (Vec::<Shown>::new(), 0);
            for approval in view.approvals(open_only, &after) {
                let approval = approval?;
                let in_state = if states.is_empty() { approval.is_open() } else { states.contains(&approval.state) };
                if !in_state || !filter.matches(&approval) || !viewer.sees(&approval) {
                    continue;
                }
                let shown = Shown::load(view, approval)?;
                size += shown.wire_size();
                if let Some(last) = page.last().filter(|_| page.len() == most || size > limits::RESPONSE) {
                    let next = View::place(&last.approval);
                    return Ok((page, Some(next)));
                }
                page.push(shown);
            }
            Ok((page, None))
        });
        Ok(page.await?)
    }

    pub async fn watch(self: &Arc<Self>, viewer: Viewer, filter: ApprovalFilter) -> Result<Watch, Error> {
        // Subscribe first, then look, so that no change falls between.
        let changes = self.store.subscribe();
        let (backlog, scan_from) = match filter.approval_id.as_str() {
            "" => (VecDeque::new(), Some(String::new())),
            id => {
                // The authority is asked only about one so new that the replica has not heard of it.
                let own = id.to_owned();
                let known = self.store.read(move |view| view.approval(&own)).await?.filter(|one| viewer.sees(one));
                let approval = if let Some(known) = known {
                    known
                } else {
                    self.get(viewer.clone(), id.to_owned()).await?.approval
                };
                (VecDeque::from([approval]), None)
            }
        };
        Ok(Watch { gate: self.clone(), viewer, filter, changes, backlog, scan_from, sent: HashMap::new() })
    }

    pub async fn cancel(&self, id: String) -> Result<Shown, Error> {
        let viewer = Viewer::Agent(self.agent.clone());
        let cancelled = self.store.transact(move |txn| {
            let Some(mut approval) = txn.approval(&id)?.filter(|approval| viewer.sees(approval)) else {
                return Ok(None);
            };
            if approval.cancel(txn.now) {
                txn.save(&approval, events::about(&approval, EventKind::ApprovalCancelled))?;
            }
            Shown::load(txn, approval).map(Some)
        });
        cancelled.await?.ok_or(Error::NotFound("approval"))
    }
}

/// The matching open approvals, then each change to a matching one.
pub struct Watch {
    gate: Arc<Gate>,
    viewer: Viewer,
    filter: ApprovalFilter,
    changes: broadcast::Receiver<Arc<Approval>>,
    backlog: VecDeque<Approval>,
    scan_from: Option<String>,
    /// The revisions that the first look sent, which a change from before it must not undo.
    sent: HashMap<String, u32>,
}

impl Watch {
    pub async fn next(&mut self) -> Result<Shown, Error> {
        loop {
            let approval = if let Some(approval) = self.backlog.pop_front() {
                if !self.wants(&approval) {
                    continue;
                }
                self.sent.insert(approval.id.clone(), approval.revision);
                approval
            } else if let Some(after) = self.scan_from.take() {
                self.backlog =
                    self.gate.store.read(move |view| view.approvals(true, &after).take(STEP).collect()).await?;
                self.scan_from = self.backlog.back().map(View::place);
                continue;
            } else {
                let change = self.changes.recv().await.map_err(|_| Error::Behind)?;
                if !self.wants(&change) || self.sent.get(&change.id).is_some_and(|sent| change.revision <= *sent) {
                    continue;
                }
                self.sent.remove(&change.id);
                Arc::unwrap_or_clone(change)
            };
            return Ok(self.gate.store.read(move |view| Shown::load(view, approval)).await?);
        }
    }

    fn wants(&self, approval: &Approval) -> bool {
        self.filter.matches(approval) && self.viewer.sees(approval)
    }
}

/// Closes the approvals whose time has run out, so that watchers and the audit hear of it unasked.
pub fn expire_due(txn: &mut Txn) -> Result<(), StoreError> {
    let due = txn.by_expiry().take(STEP).take_while(|next| !next.as_ref().is_ok_and(|next| next.expire_time > txn.now));
    for mut approval in due.collect::<Result<Vec<_>, _>>()? {
        if approval.expire(txn.now) {
            txn.save(&approval, events::about(&approval, EventKind::ApprovalExpired))?;
        }
    }
    Ok(())
}
