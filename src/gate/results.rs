//! ReportResult: how an allowed call ended. It closes the grant, reaches the approval, and sets the marks that waited.

use sayso_core::{
    call::{MASK, Secrets},
    policy::Plan,
};

use super::{Error, Gate, events, marks};
use crate::{
    audit::Event,
    identity::{AwaitedMarks, Caller, Grant, Kind},
    proto::EventKind,
    store::Record,
};

pub struct Report {
    pub decision_id: String,
    pub succeeded: bool,
    pub summary: String,
}

impl Gate {
    pub async fn report(&self, caller: &Caller, report: Report) -> Result<(), Error> {
        let message = self.policy.load().redactor.text(&report.summary, &Secrets::default());
        let agent = self.agent.clone();
        let caller = caller.clone();
        let refusal = self.store.transact(move |txn| {
            let mut grant = match txn.grant(&report.decision_id)?.filter(|grant| grant.agent == agent) {
                None => return Ok(Some("this agent was given no grant with that decision_id in the last day")),
                Some(grant) if grant.reported => return Ok(Some("that call's result has already been reported")),
                Some(grant) if grant.redeemed && caller.kind != Kind::Executor => {
                    return Ok(Some("an executor has redeemed that grant, so only an executor reports its result"));
                }
                Some(grant) => Grant { reported: true, ..grant },
            };
            let event = events::by(&caller, events::about_grant(&grant, EventKind::ResultReported));
            let message = if grant.came_with_secret && !message.is_empty() { MASK } else { &message };
            let event = Event { succeeded: Some(report.succeeded), message: message.to_owned(), ..event };
            let approval = grant.approval_id.as_ref().map(|id| txn.approval(id)).transpose()?.flatten();
            let approval = approval.map(|mut approval| {
                approval.report(report.succeeded, message);
                Record::Approval(approval)
            });
            let AwaitedMarks { call, marks: awaited } = grant.awaited.take().unwrap_or_default();
            let plan = Plan::of_result(&**txn, (&call, report.succeeded), &awaited, txn.steady)?;
            let mut records = approval.into_iter().chain([Record::Grant(grant)]).collect();
            let event = marks::carry_out(&plan, event, &mut records);
            txn.put(records, event).map(|()| None)
        });
        refusal.await?.map_or(Ok(()), |why| Err(Error::Precondition(why)))
    }
}
