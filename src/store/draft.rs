//! The replica's keys and values, with changes that are not applied yet laid over them.

use std::{collections::BTreeMap, iter, ops::Bound, sync::Arc};

use sled::IVec;

use super::{StoreError, db::Db};

pub struct Draft {
    db: Arc<Db>,
    /// `None` deletes.
    writes: BTreeMap<IVec, Option<IVec>>,
}

impl Draft {
    pub fn new(db: Arc<Db>) -> Self {
        Self { db, writes: BTreeMap::new() }
    }

    pub fn get(&self, key: &str) -> Result<Option<IVec>, StoreError> {
        self.writes.get(key.as_bytes()).map_or_else(|| Ok(self.db.get(key)?), |written| Ok(written.clone()))
    }

    pub fn set(&mut self, key: impl AsRef<[u8]>, value: Option<&[u8]>) {
        self.writes.insert(key.as_ref().into(), value.map(IVec::from));
    }

    /// The entries whose keys start with `prefix` and come after `prefix + after`, in order.
    pub fn scan(&self, prefix: &str, after: &str) -> impl Iterator<Item = Result<(IVec, IVec), StoreError>> + use<'_> {
        let start = Bound::Excluded(IVec::from([prefix, after].concat().as_bytes()));
        let range = (start, Bound::Excluded(IVec::from([prefix.as_bytes(), &[0xff]].concat())));
        let mut stored = self.db.range(range.clone()).peekable();
        let mut written = self.writes.range(range).peekable();
        iter::from_fn(move || {
            loop {
                let stored_key = stored.peek().map(|entry| entry.as_ref().ok().map(|(key, _)| key.clone()));
                let comes_first = |key: &IVec| stored_key.as_ref().is_none_or(|stored| Some(key) <= stored.as_ref());
                let Some((key, value)) = written.next_if(|(key, _)| comes_first(key)) else {
                    return stored.next().map(|entry| Ok(entry?));
                };
                stored.next_if(|entry| entry.as_ref().is_ok_and(|(shadowed, _)| shadowed == key));
                if let Some(value) = value {
                    return Some(Ok((key.clone(), value.clone())));
                }
            }
        })
    }

    /// Applies the changes, all or none. `flush` hands them to the operating system too.
    pub fn apply(self, flush: bool) -> sled::Result<()> {
        if self.writes.is_empty() {
            return Ok(());
        }
        let mut batch = sled::Batch::default();
        for (key, value) in self.writes {
            match value {
                Some(value) => batch.insert(key, value),
                // What came and went within this draft should leave no trace in sled's log.
                None if self.db.get(&key)?.is_none() => {}
                None => batch.remove(key),
            }
        }
        self.db.apply(batch)?;
        if flush { self.db.flush() } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(48))]

        #[test]
        fn a_scan_sees_what_a_plain_map_would(
            stored in prop::collection::btree_set("[ab]/[0-5]", 0..10),
            written in prop::collection::btree_map("[ab]/[0-5]", any::<bool>(), 0..10),
        ) {
            let dir = tempfile::tempdir().unwrap();
            let db = Arc::new(Db::open(dir.path(), Arc::default()).unwrap());
            let mut draft = Draft::new(db.clone());
            let mut model = BTreeMap::new();
            for key in stored {
                draft.set(&key, Some(b"old"));
                model.insert(key, "old");
            }
            draft.apply(false).unwrap();
            let mut draft = Draft::new(db);
            for (key, keep) in written {
                draft.set(&key, keep.then_some(b"new"));
                if keep { model.insert(key, "new") } else { model.remove(&key) };
            }
            let expected = model.iter().filter(|(key, _)| key.starts_with("a/") && key.as_str() > "a/1");
            let expected: Vec<_> = expected.map(|(key, value)| (IVec::from(key.as_str()), IVec::from(*value))).collect();
            prop_assert_eq!(draft.scan("a/", "1").map(Result::unwrap).collect::<Vec<_>>(), expected);
        }
    }
}
