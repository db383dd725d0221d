//! A `limit` rule: so many allowed calls, or so much in all, in a sliding window.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    Denial, Owner,
    condition::{Condition, Facts},
    effect::Fault,
    file::{self, By},
    rules::Rule,
};
use crate::{
    digest::sha256_of_parts,
    reason::Reason,
    time::{Span, Time, in_words},
};

/// A limit's `calls` is bounded because the store keeps a record for each call in a window.
const MOST_CALLS: u32 = 10_000;
const DECIMALS: usize = 18;
/// Whole numbers up to this are read from the policy exactly.
const LARGEST_MAX: f64 = 1e15;

/// A number that is not negative, exact to 18 decimal places. Stored as text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Amount(u128);

impl Amount {
    /// The decimal that JSON or YAML spelt, since that is the shortest which reads as this double.
    pub(super) fn of(double: f64) -> Option<Self> {
        Self::parse(&(double + 0.0).to_string())
    }

    /// What has too many places is rounded up, and what is too large is over any `max`.
    pub(super) fn parse(decimal: &str) -> Option<Self> {
        let (whole, places) = decimal.split_once('.').unwrap_or((decimal, ""));
        if whole.is_empty() || !whole.bytes().chain(places.bytes()).all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let (kept, rest) = places.split_at(places.len().min(DECIMALS));
        let units = format!("{whole}{kept:0<DECIMALS$}").parse().unwrap_or(u128::MAX);
        Some(Self(units).plus(Self(rest.bytes().any(|digit| digit != b'0').into())))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn less(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub fn is_zero(&self) -> bool {
        self.0 == 0
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let one = 10_u128.pow(DECIMALS as u32);
        let places = format!(".{:0DECIMALS$}", self.0 % one);
        write!(f, "{}{}", self.0 / one, places.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl From<Amount> for String {
    fn from(amount: Amount) -> Self {
        amount.to_string()
    }
}

impl TryFrom<String> for Amount {
    type Error = &'static str;

    fn try_from(decimal: String) -> Result<Self, Self::Error> {
        Self::parse(&decimal).ok_or("not an amount")
    }
}

/// A limit as its rule has it.
pub struct LimitRule {
    pub calls: Option<u32>,
    /// What gives a call's amount, and the most that they may come to.
    pub sum: Option<(Condition, Amount)>,
    pub per: Span,
    by: By,
}

/// A limit as it applies to one call.
pub struct Limit {
    /// Calls with the same window id count against the same limit.
    pub window: String,
    owner: Owner,
    per: Span,
    calls: u64,
    amount: Amount,
    max: Amount,
    denial: Denial,
}

/// One allowed call, in one window. Stored as JSON, in the journal too.
#[derive(Clone, Serialize, Deserialize)]
pub struct CountedCall {
    pub window: String,
    pub decision_id: String,
    pub time: Time,
    pub expire_time: Time,
    #[serde(default, skip_serializing_if = "Amount::is_zero")]
    pub amount: Amount,
    /// Empty in format 1.
    #[serde(default)]
    pub rule: String,
    #[serde(flatten)]
    pub owner: Owner,
}

/// How much of one window has been used.
#[derive(Clone, Copy, Default)]
pub struct Used {
    pub calls: u64,
    pub sum: Amount,
}

/// Why a limit has no room for a call, and how long until it has, if it ever will.
pub struct Full {
    pub denial: Denial,
    pub wait: Option<Span>,
}

impl LimitRule {
    pub(super) fn new(written: &file::Limit) -> Result<Self, Fault> {
        let sum = match (&written.sum, written.max) {
            (Some(sum), Some(max)) => Some((
                Condition::compile(sum).map_err(|problem| ("limit.sum", problem))?,
                Amount::of(max).filter(|_| max <= LARGEST_MAX).ok_or(("limit.max", "it is from 0 to 1e15".into()))?,
            )),
            (None, None) if written.calls.is_some() => None,
            (None, None) => return Err(("limit", "give `calls`, or `sum` and `max`".into())),
            _ => return Err(("limit", "`sum` and `max` go together, as in `{sum: args.amount, max: 500}`".into())),
        };
        if written.calls.is_some_and(|calls| !(1..=MOST_CALLS).contains(&calls)) {
            return Err(("limit", format!("`calls` is from 1 to {MOST_CALLS}")));
        }
        Ok(Self { calls: written.calls, sum, per: written.per.0, by: written.by.unwrap_or(By::Agent) })
    }

    pub fn most_calls(&self) -> u32 {
        self.calls.unwrap_or(MOST_CALLS)
    }

    /// For a call that `rule` matches. An error is a clause.
    pub(super) fn apply(&self, rule: &Rule, facts: &Facts<'_>, conversation: &str) -> Result<Limit, String> {
        let owner = Owner::new(self.by, conversation, facts.requester);
        let in_conversation = Some(conversation).filter(|_| self.by == By::Conversation);
        let window = sha256_of_parts([&rule.name, facts.agent, &owner.requester].into_iter().chain(in_conversation));
        let (amount, max) = match &self.sum {
            Some((sum, max)) => (sum.amount(facts)?, *max),
            None => (Amount::default(), Amount(u128::MAX)),
        };
        let allows = match (self.calls, &self.sum) {
            (Some(calls), Some((sum, max))) => format!("{calls} such calls, and {max} in all of `{}`,", sum.source()),
            (None, Some((sum, max))) => format!("{max} in all of `{}`", sum.source()),
            (_, None) => format!("{} such calls", self.most_calls()),
        };
        let denial = rule.denial(Reason::RateLimited, &format!("allows {allows} in {}", in_words(self.per)));
        let calls = self.most_calls().into();
        Ok(Limit { window: window[..32].to_owned(), owner, per: self.per, calls, amount, max, denial })
    }
}

impl Limit {
    /// `counted` are the window's calls, oldest first, and `used` is what they come to. Some may have left the window
    /// by now, but such are soon forgotten, so while there is room few are read.
    pub fn full<E>(
        &self,
        mut used: Used,
        mut counted: impl Iterator<Item = Result<CountedCall, E>>,
        now: Time,
    ) -> Result<Option<Full>, E> {
        if self.amount > self.max {
            let why = format!("{}, and this call alone is over that", self.denial.why.trim_end_matches('.'));
            return Ok(Some(Full { denial: Denial { why, ..self.denial.clone() }, wait: None }));
        }
        let mut wait = Span::zero();
        while used.calls >= self.calls || used.sum.plus(self.amount) > self.max {
            let Some(oldest) = counted.next().transpose()? else { break };
            used = Used { calls: used.calls.saturating_sub(1), sum: used.sum.less(oldest.amount) };
            wait = oldest.time + self.per - now;
        }
        Ok((wait > Span::zero()).then(|| Full { denial: self.denial.clone(), wait: Some(wait) }))
    }

    pub fn counted_call(&self, decision_id: &str, now: Time) -> CountedCall {
        CountedCall {
            window: self.window.clone(),
            decision_id: decision_id.to_owned(),
            time: now,
            expire_time: now + self.per,
            amount: self.amount,
            rule: self.denial.rule.clone(),
            owner: self.owner.clone(),
        }
    }
}

impl Used {
    pub fn and(self, call: &CountedCall) -> Self {
        Self { calls: self.calls + 1, sum: self.sum.plus(call.amount) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_the_decimals_that_were_written() {
        let of = |double| Amount::of(double).unwrap();
        assert_eq!(of(0.1).plus(of(0.2)), of(0.3));
        let spelt = [0.0, -0.0, 500.0, 19.99, 1e-18, 1e-19, 1e15].map(|double| of(double).to_string());
        assert_eq!(
            spelt,
            ["0", "0", "500", "19.99", "0.000000000000000001", "0.000000000000000001", "1000000000000000"]
        );
        assert_eq!(of(1e300), Amount(u128::MAX));
        assert_eq!([-0.01, f64::NAN, f64::INFINITY].map(Amount::of), [None; 3]);
        assert_eq!(serde_json::from_value::<Amount>(serde_json::json!(of(19.99))).unwrap(), of(19.99));
        assert_eq!([0.0, 1e-18].map(|double| of(double).is_zero()), [true, false]);
    }
}
