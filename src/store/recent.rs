//! The records and payloads that have just left the replica, since a grant is soon redeemed and a result soon reported.
//!
//! It is changed only with the replica, and so is exactly as current.

use lru::LruCache;
use sayso_core::time::Time;

const MOST_BYTES: usize = 4 << 20;

pub struct Recent {
    /// Each value has the time at which it is forgotten.
    entries: LruCache<String, (Vec<u8>, Time)>,
    bytes: usize,
}

impl Default for Recent {
    fn default() -> Self {
        Self { entries: LruCache::unbounded(), bytes: 0 }
    }
}

impl Recent {
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.entries.peek(key).map(|(value, _)| value.clone())
    }

    pub fn insert(&mut self, key: String, value: Vec<u8>, forget_time: Time) {
        self.remove(&key);
        self.bytes += value.len();
        self.entries.put(key, (value, forget_time));
        while self.bytes > MOST_BYTES
            && let Some((_, (oldest, _))) = self.entries.pop_lru()
        {
            self.bytes -= oldest.len();
        }
    }

    pub fn remove(&mut self, key: &str) {
        self.bytes -= self.entries.pop(key).map_or(0, |(value, _)| value.len());
    }

    pub fn forget(&mut self, now: Time) {
        let due: Vec<_> =
            self.entries.iter().filter(|(_, (_, time))| *time <= now).map(|(key, _)| key.clone()).collect();
        due.iter().for_each(|key| self.remove(key));
    }
}
