//! What an admin sees of the rules' memory, which is marks and budgets, and clearing a mark.

use sayso_core::{
    call::{Secrets, limits},
    policy::{CountedCall, Mark, MarkValue, Owner, Plan, Used},
};

use super::{Error, Gate, events, marks};
use crate::{
    audit::Event,
    identity::Caller,
    proto::EventKind,
    store::{StoreError, View},
};

/// No less than one mark or budget on the wire.
const LARGEST_ENTRY: usize = 8 * limits::NAME.0;

/// Empty fields match everything.
pub struct MemoryFilter {
    /// Of a mark, or of a limit's rule.
    pub name: String,
    pub owner: Owner,
}

/// One window of a limit.
pub struct Budget {
    pub rule: String,
    pub owner: Owner,
    pub used: Used,
}

/// The entries, and the place to go on from, if there are more.
type Page<T> = (Vec<T>, Option<String>);

impl MemoryFilter {
    fn matches(&self, name: &str, owner: &Owner) -> bool {
        let wanted = &self.owner;
        [(&self.name, name), (&wanted.conversation, &owner.conversation), (&wanted.requester, &owner.requester)]
            .iter()
            .all(|(wanted, found)| wanted.is_empty() || wanted == found)
    }
}

impl Gate {
    /// This agent's marks that are set.
    pub async fn list_marks(&self, filter: MemoryFilter, (after, most): (String, usize)) -> Result<Page<Mark>, Error> {
        let (agent, now) = (self.agent.clone(), self.store.clock().read().steady);
        let is_wanted = move |mark: &Mark| {
            mark.is_set(now)
                && filter.matches(&mark.name, &mark.owner)
                && mark.slot == mark.owner.slot(&agent, &mark.name)
        };
        self.read_current(move |view| {
            page(view.all_marks(&after).filter(|one| one.as_ref().map_or(true, |(_, mark)| is_wanted(mark))), most)
        })
        .await
    }

    /// The windows of this agent's limits that hold any call.
    pub async fn list_budgets(
        &self,
        filter: MemoryFilter,
        (after, most): (String, usize),
    ) -> Result<Page<Budget>, Error> {
        let (policy, now) = (self.policy.load_full(), self.store.clock().read().steady);
        self.read_current(move |view| {
            let mut calls = view.counted_calls(&after).peekable();
            let windows = std::iter::from_fn(|| {
                let window = match calls.peek()? {
                    Ok(call) => call.window.clone(),
                    Err(error) => return Some(Err(error.clone())),
                };
                let is_in_it = |call: &Result<CountedCall, _>| call.as_ref().is_ok_and(|call| call.window == window);
                Some(Ok((window.clone(), std::iter::from_fn(|| calls.next_if(is_in_it)?.ok()).collect::<Vec<_>>())))
            });
            let budget = |(window, calls): (String, Vec<CountedCall>)| {
                let CountedCall { rule, owner, .. } = calls.last().cloned()?;
                let per = policy.rules.limit(&rule).filter(|_| filter.matches(&rule, &owner))?.per;
                let used = calls.iter().filter(|call| now < call.time + per).fold(Used::default(), Used::and);
                (used.calls > 0).then_some((window, Budget { rule, owner, used }))
            };
            page(windows.filter_map(|window| window.map(budget).transpose()), most)
        })
        .await
    }

    /// Clears one value of a mark, or all. Returns how many were set, or waited for a call's result.
    pub async fn clear_mark(
        &self,
        caller: &Caller,
        MemoryFilter { name, owner }: MemoryFilter,
        value: Option<String>,
    ) -> Result<usize, Error> {
        let slot = owner.slot(&self.agent, &name);
        let event = Event {
            conversation: owner.conversation,
            requester: owner.requester,
            mark_value: value.as_ref().map(|value| self.policy.load().redactor.text(value, &Secrets::default())),
            ..events::by(caller, self.event(EventKind::MarkCleared))
        };
        let values = value.map(|value| [MarkValue::new(value)]);
        let cleared = self.store.transact(move |txn| {
            let mut plan = Plan::default();
            plan.clear(&**txn, &slot, values.as_ref().map(|values| &values[..]), txn.steady)?;
            if !plan.cleared.is_empty() {
                let mut records = Vec::new();
                let event = marks::carry_out(&plan, event.clone(), &mut records);
                txn.put(records, event)?;
            }
            Ok(plan.marks().len())
        });
        Ok(cleared.await?)
    }

    /// Brings the replica forward, and reads it. A long listing in a transaction would hold up every check.
    async fn read_current<T: Send + 'static>(
        &self,
        read: impl FnOnce(&View) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Error> {
        let catch_up = self.store.transact(|txn| {
            txn.require_current();
            Ok(())
        });
        catch_up.await?;
        Ok(self.store.read(read).await?)
    }
}

/// `entries` each come with their place.
fn page<T>(entries: impl Iterator<Item = Result<(String, T), StoreError>>, most: usize) -> Result<Page<T>, StoreError> {
    let most = most.min(limits::RESPONSE / LARGEST_ENTRY);
    let mut found = entries.take(most + 1).collect::<Result<Vec<_>, _>>()?;
    let next = (found.len() > most).then(|| found[most - 1].0.clone());
    found.truncate(most);
    Ok((found.into_iter().map(|(_, entry)| entry).collect(), next))
}
