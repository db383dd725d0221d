//! CEL's `matches`. The patterns that a policy spells out are compiled once, at load.

use std::{
    any::Any,
    cell::RefCell,
    collections::HashMap,
    num::NonZeroUsize,
    sync::{Arc, LazyLock},
};

use cel::common::{
    types::{CelString, DYN_TYPE, Type},
    value::{StaticVal, Val},
};
use lru::LruCache;
use parking_lot::Mutex;

use super::{Operands, Outcome, compare::boolean, failure, meter};
use crate::policy::pattern::{Pattern, PatternError};

/// The variable through which a condition's `Patterns` reach `matches`. No policy can spell it.
pub const PATTERNS: &str = "@patterns";

/// The sizes that a compiled pattern may have: in a policy, in a call, and in a call if it is to be remembered.
const LARGEST_WRITTEN: usize = 32 << 20;
const LARGEST_SENT: usize = 10 << 20;
const LARGEST_REMEMBERED: usize = 64 << 10;
const REMEMBERED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(63);

/// What it costs to compile a pattern during a call: one that is small enough to remember, and any other.
const TURNS_FOR_SMALL: usize = 1 << 10;
const TURNS_FOR_LARGE: usize = 1 << 17;

static RECENT: LazyLock<Mutex<LruCache<String, Arc<Pattern>>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(REMEMBERED)));

thread_local! {
    static PAID: RefCell<Option<Paid>> = const { RefCell::new(None) };
}

/// The patterns that this evaluation has paid for. To bound memory, it keeps only the latest of the large ones.
struct Paid {
    small: LruCache<String, Arc<Pattern>>,
    large: Option<(String, Arc<Pattern>)>,
}

/// Ends an evaluation, so that the next one pays for its own patterns.
pub fn forget_paid() {
    PAID.set(None);
}

/// The patterns of one condition that are known at load, by their source.
#[derive(Clone, Debug, Default)]
pub struct Patterns(HashMap<String, Arc<Pattern>>);

impl Patterns {
    pub fn add(&mut self, source: &str) -> Result<(), PatternError> {
        if !self.0.contains_key(source) {
            self.0.insert(source.to_owned(), Arc::new(Pattern::compile(source, LARGEST_WRITTEN)?));
        }
        Ok(())
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl Val for Patterns {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &DYN_TYPE
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Patterns {}

/// The operands are the text, the pattern, and the condition's `Patterns`.
pub fn matches<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    let text = |index: usize| operands[index].downcast_ref::<CelString<'_>>().map_or("", CelString::inner);
    let written = operands.get(2).and_then(|patterns| patterns.downcast_ref::<Patterns>()?.0.get(text(1)));
    let found = match written {
        Some(pattern) => pattern.is_match(text(0)),
        None => sent(text(1)).map_err(|error| failure(format!("the pattern of `matches` {error}")))?.is_match(text(0)),
    };
    Ok(boolean(found))
}

/// A pattern that depends on the call. An evaluation pays at its first use of one, even if an earlier call compiled
/// it, so that an answer does not depend on the calls before it.
fn sent(source: &str) -> Result<Arc<Pattern>, PatternError> {
    PAID.with_borrow_mut(|paid| {
        let paid = paid.get_or_insert_with(|| Paid { small: LruCache::new(REMEMBERED), large: None });
        let large = paid.large.as_ref().filter(|(known, _)| known == source).map(|(_, pattern)| pattern);
        if let Some(pattern) = large.or_else(|| paid.small.get(source)) {
            return Ok(pattern.clone());
        }
        meter::spend(TURNS_FOR_SMALL);
        match compile_small(source) {
            Err(PatternError::TooLarge) => {
                meter::spend(TURNS_FOR_LARGE);
                let large = Pattern::compile(source, LARGEST_SENT).map(Arc::new);
                large.inspect(|large| paid.large = Some((source.to_owned(), large.clone())))
            }
            small => small.inspect(|small| drop(paid.small.put(source.to_owned(), small.clone()))),
        }
    })
}

fn compile_small(source: &str) -> Result<Arc<Pattern>, PatternError> {
    if let Some(known) = RECENT.lock().get(source) {
        return Ok(known.clone());
    }
    let pattern = Arc::new(Pattern::compile(source, LARGEST_REMEMBERED)?);
    RECENT.lock().put(source.to_owned(), pattern.clone());
    Ok(pattern)
}
