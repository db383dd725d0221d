//! Freezing and thawing.

use sayso_core::{approval::Approval, call::Secrets, policy::Freeze, time::Span};

use super::{Error, Gate, Viewer, events};
use crate::{
    audit::Event,
    identity::Caller,
    proto::EventKind,
    store::{Record, StoreError, Txn},
};

/// Every check looks at them all, and they must fit one response.
const MOST_FREEZES: usize = 200;

const NOT_ITS_ADMIN: &str = "only an admin of the frozen agent, or an admin token, can thaw this freeze";
const NOT_ADMIN_OF_ALL: &str =
    "only its author, an admin of every agent or an admin token can thaw a freeze of all agents";

impl Gate {
    pub async fn freeze(&self, caller: &Caller, mut freeze: Freeze, ttl: Option<Span>) -> Result<Freeze, Error> {
        freeze.note = self.policy.load().redactor.text(&freeze.note, &Secrets::default());
        freeze.author = caller.person().map(|person| person.subject.clone());
        let event = events::by(caller, self.event(EventKind::FreezeCreated));
        let agent = self.agent.clone();
        let created = self.store.transact_urgently(move |txn| {
            let in_force = Freeze::in_force(txn.freezes(), txn.steady);
            if in_force.len() >= MOST_FREEZES && !(ttl.is_none() && is_last_resort(&freeze, &agent, &in_force)) {
                return Ok(None);
            }
            save(txn, Freeze { expire_time: ttl.map(|ttl| txn.now + ttl), ..freeze.clone() }, &event).map(Some)
        });
        created.await?.ok_or(Error::Precondition(
            "the limit of 200 freezes is reached; thaw one, or freeze this whole agent with no time limit",
        ))
    }

    pub async fn thaw(&self, caller: &Caller, id: String) -> Result<(), Error> {
        let event = events::by(caller, self.event(EventKind::FreezeDeleted));
        let viewer = self.viewer(caller);
        let what = format!("DeleteFreeze of {id}");
        let thawed = self.store.transact_urgently(move |txn| {
            // The right to thaw may rest on every agent's roles.
            txn.require_current();
            let freeze = match txn.freezes().iter().find(|freeze| freeze.id == id && freeze.is_in_force(txn.steady)) {
                None => return Ok(Err(Error::NotFound("freeze"))),
                Some(freeze) if viewer.may_thaw(freeze, txn.agent_roles()) => freeze.clone(),
                Some(Freeze { agent: Some(_), .. }) => return Ok(Err(Error::Forbidden(NOT_ITS_ADMIN))),
                Some(_) => return Ok(Err(Error::Forbidden(NOT_ADMIN_OF_ALL))),
            };
            save(txn, Freeze { thawed: true, expire_time: Some(txn.steady), ..freeze }, &event).map(|_| Ok(()))
        });
        let thawed = thawed.await?;
        if let Err(Error::Forbidden(_)) = thawed {
            self.refuse_access(caller, &what).await.ok();
        }
        thawed
    }

    /// Those in force that this viewer may see, oldest first.
    pub fn freezes(&self, viewer: &Viewer) -> Vec<Freeze> {
        let mut freezes = Freeze::in_force(&self.store.freezes(), self.store.clock().read().steady).into_owned();
        freezes.retain(|freeze| viewer.sees_freeze(freeze, &self.store.agent_roles()));
        freezes
    }

    /// The oldest of those in force that stop this approval's call.
    pub fn freeze_on(&self, approval: &Approval) -> Option<Freeze> {
        approval.frozen_by(&Freeze::in_force(&self.store.freezes(), self.store.clock().read().steady)).cloned()
    }
}

/// A freeze of this whole agent, or of all, that stops something new for good. It is let past the limit, which other
/// agents' admins could fill. There can be only a few.
fn is_last_resort(freeze: &Freeze, agent: &str, in_force: &[Freeze]) -> bool {
    let is_wide = |freeze: &Freeze| freeze.tool.is_none() && freeze.requester.is_none() && freeze.expire_time.is_none();
    let repeats =
        |other: &Freeze| is_wide(other) && other.agent == freeze.agent && other.from_level <= freeze.from_level;
    is_wide(freeze) && freeze.agent.as_ref().is_none_or(|named| named == agent) && !in_force.iter().any(repeats)
}

fn save(txn: &mut Txn, freeze: Freeze, event: &Event) -> Result<Freeze, StoreError> {
    let event = Event { message: freeze.note.clone(), freeze: Some(Box::new(freeze.clone())), ..event.clone() };
    txn.put([Record::Freeze(freeze.clone())], event).map(|()| freeze)
}
