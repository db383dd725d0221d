//! Finding marks, and what limits have counted. Any that is found may have run out of time.

use sayso_core::{
    policy::{Amount, CountedCall, Lookup, Mark, MarkStore, Used},
    time::Time,
};

use super::{
    StoreError, View,
    record::{Record, keys},
    view::Found,
};

impl MarkStore for View {
    type Error = StoreError;

    fn mark(&self, slot: &str, digest: &str) -> Found<Option<Mark>> {
        self.scopes.borrow_mut().read(slot);
        Ok(self.record(&keys::mark(slot, digest))?.and_then(as_mark))
    }

    fn marks(&self, slot: &str) -> Found<Vec<Mark>> {
        self.marks_in(slot).collect()
    }

    fn mark_count(&self, slot: &str) -> Found<usize> {
        self.scopes.borrow_mut().read(slot);
        Ok(self.count(&keys::mark_count(slot))? as usize)
    }
}

impl View {
    /// Whether the answer to this lookup is now yes.
    pub fn is_marked(&self, slot: &str, lookup: &Lookup, now: Time) -> Found<bool> {
        let set = match &lookup.digest {
            Some(digest) => self.mark(slot, digest)?.filter(|mark| mark.is_set(now)),
            None => self.marks_in(slot).find(|mark| mark.as_ref().map_or(true, |mark| mark.is_set(now))).transpose()?,
        };
        Ok(set.is_some())
    }

    /// All that come after the place `after`, each with its own place.
    pub fn all_marks(&self, after: &str) -> impl Iterator<Item = Found<(String, Mark)>> + use<'_> {
        let placed = |mark: Mark| (keys::mark(&mark.slot, &mark.digest)[keys::MARK.len()..].to_owned(), mark);
        self.scan(keys::MARK, after, as_mark).map(move |mark| mark.map(placed))
    }

    /// What a limit's window has counted: in all, and call by call, oldest first.
    pub fn window(&self, window: &str) -> Found<(Used, impl Iterator<Item = Found<CountedCall>> + use<'_>)> {
        self.scopes.borrow_mut().read(window);
        let used = Used { calls: self.count(&keys::window_count(window))?, sum: self.window_sum(window)? };
        Ok((used, self.scan(&keys::window(window), "", as_counted_call)))
    }

    /// The calls of the windows whose ids come after `after`, window by window.
    pub fn counted_calls(&self, after: &str) -> impl Iterator<Item = Found<CountedCall>> + use<'_> {
        // `0` follows the `/` that ends a window's id.
        let after = if after.is_empty() { String::new() } else { format!("{after}0") };
        self.scan(keys::COUNTED_CALL, &after, as_counted_call)
    }

    pub(super) fn window_sum(&self, window: &str) -> Found<Amount> {
        let sum = self.draft.get(&keys::window_sum(window))?;
        Ok(sum.map(|json| serde_json::from_slice(&json)).transpose()?.unwrap_or_default())
    }

    fn marks_in(&self, slot: &str) -> impl Iterator<Item = Found<Mark>> + use<'_> {
        self.scopes.borrow_mut().read(slot);
        self.scan(&keys::marks(slot), "", as_mark)
    }
}

fn as_mark(record: Record) -> Option<Mark> {
    if let Record::Mark(mark) = record { Some(mark) } else { None }
}

fn as_counted_call(record: Record) -> Option<CountedCall> {
    if let Record::CountedCall(counted_call) = record { Some(counted_call) } else { None }
}
