//! A stored mark, and how calls and their results change it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{MOST_VALUES, MarkValue, Owner};
use crate::{
    policy::Denial,
    reason::Reason,
    time::{Span, Time},
};

/// How long after its check a call's success can still set a mark.
const AWAITED_FOR: Span = Span::days(1);

/// What one rule does to a mark, if its call is allowed.
#[derive(Clone)]
pub struct MarkChange {
    pub rule: String,
    pub name: String,
    pub owner: Owner,
    /// `None` sets the mark with no value, or clears all its values.
    pub values: Option<Vec<MarkValue>>,
    pub action: Action,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Set { duration: Span, after_success: bool },
    Clear,
}

/// One value of one mark. Stored as JSON, in the journal too.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    pub slot: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub digest: String,
    pub name: String,
    /// For people: it is redacted, and may be cut.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    #[serde(flatten)]
    pub owner: Owner,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setting: Option<Setting>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    awaited: Option<Awaited>,
    change_time: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Setting {
    /// The latest call to set it.
    pub call: MarkingCall,
    pub rule: String,
    pub time: Time,
    pub expire_time: Time,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MarkingCall {
    pub decision_id: String,
    pub tool: String,
    /// The start of its arguments, redacted.
    pub args: String,
}

/// The calls whose success would set the mark. Clearing it drops this, so they then no longer can.
#[derive(Clone, Serialize, Deserialize)]
struct Awaited {
    /// The first such call's decision, which the later ones share.
    since: String,
    calls: u32,
    expire_time: Time,
}

/// A mark that one call's success would set. It is kept with the call's grant, as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct AwaitedMark {
    slot: String,
    digest: String,
    since: String,
    rule: String,
    duration: Span,
}

impl Mark {
    pub fn is_set(&self, now: Time) -> bool {
        self.setting.as_ref().is_some_and(|setting| now < setting.expire_time)
    }

    /// From then on it bears on nothing.
    pub fn end_time(&self) -> Time {
        let set = self.setting.as_ref().map(|setting| setting.expire_time);
        set.max(self.awaited.as_ref().map(|awaited| awaited.expire_time)).unwrap_or(self.change_time)
    }

    fn takes_room(&self, now: Time) -> bool {
        self.is_set(now) || self.awaited.as_ref().is_some_and(|awaited| now < awaited.expire_time)
    }

    fn set(&mut self, call: &MarkingCall, rule: &str, duration: Span, now: Time) {
        let expire_time = self.setting.as_ref().map_or(now, |setting| setting.expire_time).max(now + duration);
        self.setting = Some(Setting { call: call.clone(), rule: rule.into(), time: now, expire_time });
    }

    /// Returns what the calls that it now waits for share.
    fn wait_for(&mut self, call: &MarkingCall, now: Time) -> String {
        let earlier = self.awaited.take().filter(|awaited| now < awaited.expire_time);
        let (since, calls) = earlier.map_or_else(|| (call.decision_id.clone(), 0), |one| (one.since, one.calls));
        let expire_time = now + AWAITED_FOR;
        self.awaited = Some(Awaited { since: since.clone(), calls: calls.saturating_add(1), expire_time });
        since
    }
}

/// Where marks are kept. What it gives may have ended.
pub trait MarkStore {
    type Error;

    fn mark(&self, slot: &str, digest: &str) -> Result<Option<Mark>, Self::Error>;

    fn marks(&self, slot: &str) -> Result<Vec<Mark>, Self::Error>;

    /// How many `marks` would give.
    fn mark_count(&self, slot: &str) -> Result<usize, Self::Error>;
}

/// The marks as a call, a result or an admin leaves them. Nothing is saved yet.
#[derive(Default)]
pub struct Plan {
    /// By slot and digest.
    marks: BTreeMap<(String, String), Mark>,
    pub awaited: Vec<AwaitedMark>,
    /// The names of the marks that it sets, and of those that it clears.
    pub set: BTreeSet<String>,
    pub cleared: BTreeSet<String>,
}

impl Plan {
    /// For an allowed call. It clears before it sets, so the order of the rules decides nothing.
    pub fn of_call<S: MarkStore>(
        store: &S,
        (agent, call): (&str, &MarkingCall),
        changes: &[MarkChange],
        now: Time,
    ) -> Result<Result<Self, Denial>, S::Error> {
        let mut plan = Self::default();
        for MarkChange { name, owner, values, .. } in changes.iter().filter(|change| change.action == Action::Clear) {
            plan.clear(store, &owner.slot(agent, name), values.as_deref(), now)?;
        }
        for change in changes {
            let Action::Set { duration, after_success } = change.action else { continue };
            let MarkChange { rule, name, owner, values, .. } = change;
            let slot = owner.slot(agent, name);
            let mut has_grown = false;
            for value in values.as_deref().unwrap_or(&[MarkValue::default()]) {
                let old = plan.find(store, &slot, &value.digest)?.filter(|mark| mark.takes_room(now));
                has_grown |= old.is_none();
                let mut mark = old.unwrap_or_else(|| Mark {
                    slot: slot.clone(),
                    digest: value.digest.clone(),
                    name: name.clone(),
                    value: value.text.clone(),
                    owner: owner.clone(),
                    setting: None,
                    awaited: None,
                    change_time: now,
                });
                if after_success {
                    let since = mark.wait_for(call, now);
                    let (slot, digest) = (slot.clone(), value.digest.clone());
                    plan.awaited.push(AwaitedMark { slot, digest, since, rule: rule.clone(), duration });
                } else {
                    mark.set(call, rule, duration, now);
                    plan.set.insert(name.clone());
                }
                plan.put(mark, now);
            }
            if has_grown && plan.overfills(store, &slot, now)? {
                let why = format!("the mark `{name}` would have over {MOST_VALUES} values; wait for some to expire");
                return Ok(Err(Denial { reason: Reason::RateLimited, rule: rule.clone(), why }));
            }
        }
        Ok(Ok(plan))
    }

    /// For the result of a call that was `awaited`.
    pub fn of_result<S: MarkStore>(
        store: &S,
        (call, succeeded): (&MarkingCall, bool),
        awaited: &[AwaitedMark],
        now: Time,
    ) -> Result<Self, S::Error> {
        let mut plan = Self::default();
        for one in awaited {
            let Some(mut mark) = plan.find(store, &one.slot, &one.digest)? else { continue };
            let is_same = |wait: &Awaited| wait.since == one.since && now < wait.expire_time;
            let Some(wait) = mark.awaited.take().filter(is_same) else { continue };
            mark.awaited = (wait.calls > 1).then(|| Awaited { calls: wait.calls - 1, ..wait });
            if succeeded {
                mark.set(call, &one.rule, one.duration, now);
                plan.set.insert(mark.name.clone());
            }
            plan.put(mark, now);
        }
        Ok(plan)
    }

    /// Clears these values, or all.
    pub fn clear<S: MarkStore>(
        &mut self,
        store: &S,
        slot: &str,
        values: Option<&[MarkValue]>,
        now: Time,
    ) -> Result<(), S::Error> {
        let find = |value: &MarkValue| store.mark(slot, &value.digest).transpose();
        let found = values.map_or_else(|| store.marks(slot), |values| values.iter().filter_map(find).collect())?;
        for mark in found.into_iter().filter(|mark| mark.takes_room(now)) {
            self.cleared.insert(mark.name.clone());
            self.put(Mark { setting: None, awaited: None, ..mark }, now);
        }
        Ok(())
    }

    /// The marks to save.
    pub fn marks(&self) -> impl ExactSizeIterator<Item = &Mark> {
        self.marks.values()
    }

    fn find<S: MarkStore>(&self, store: &S, slot: &str, digest: &str) -> Result<Option<Mark>, S::Error> {
        let planned = self.marks.get(&(slot.to_owned(), digest.to_owned()));
        planned.map_or_else(|| store.mark(slot, digest), |mark| Ok(Some(mark.clone())))
    }

    fn put(&mut self, mark: Mark, now: Time) {
        self.marks.insert((mark.slot.clone(), mark.digest.clone()), Mark { change_time: now, ..mark });
    }

    fn overfills<S: MarkStore>(&self, store: &S, slot: &str, now: Time) -> Result<bool, S::Error> {
        if store.mark_count(slot)? + self.marks.len() <= MOST_VALUES {
            return Ok(false);
        }
        let mut stored = store.marks(slot)?;
        stored.retain(|mark| !self.marks.contains_key(&(slot.to_owned(), mark.digest.clone())));
        let planned = self.marks.values().filter(|mark| mark.slot == slot);
        Ok(stored.iter().chain(planned).filter(|mark| mark.takes_room(now)).count() > MOST_VALUES)
    }
}

/// Marks in memory, by slot and digest.
impl MarkStore for BTreeMap<String, BTreeMap<String, Mark>> {
    type Error = std::convert::Infallible;

    fn mark(&self, slot: &str, digest: &str) -> Result<Option<Mark>, Self::Error> {
        Ok(self.get(slot).and_then(|marks| marks.get(digest)).cloned())
    }

    fn marks(&self, slot: &str) -> Result<Vec<Mark>, Self::Error> {
        Ok(self.get(slot).into_iter().flat_map(BTreeMap::values).cloned().collect())
    }

    fn mark_count(&self, slot: &str) -> Result<usize, Self::Error> {
        Ok(self.get(slot).map_or(0, BTreeMap::len))
    }
}
