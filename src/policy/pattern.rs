//! CEL's `matches`. The crate's own compiles its pattern for each call, which costs ten times the rest of a check.

use std::{
    num::NonZeroUsize,
    sync::{Arc, LazyLock},
};

use cel::{
    Env, ExecutionError,
    common::{
        types::{CelBool, CelString, STRING_TYPE},
        value::CowVal,
    },
};
use lru::LruCache;
use parking_lot::Mutex;
use regex::{Regex, RegexBuilder};

const REMEMBERED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(255);
/// A pattern may come from a call's arguments, so a larger one is not kept.
const LARGEST_KEPT: usize = 256 << 10;

static COMPILED: LazyLock<Mutex<LruCache<String, Arc<Regex>>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(REMEMBERED)));

/// Without it, a policy that uses it does not load.
pub fn add_matches(mut env: Env) -> Env {
    env.add_overload("matches", "matches", vec![STRING_TYPE, STRING_TYPE], matches).ok();
    env.add_member_overload("matches", "string_matches_string", STRING_TYPE, vec![STRING_TYPE], matches).ok();
    env
}

fn matches<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let text = |index: usize| args.get(index)?.as_ref().downcast_ref::<CelString<'_>>().map(CelString::inner);
    let found = text(0).zip(text(1).and_then(compiled)).map(|(text, pattern)| pattern.is_match(text));
    found
        .map(|found| CowVal::owned(CelBool::from(found)))
        .ok_or_else(|| ExecutionError::function_error("matches", "the pattern is not valid"))
}

fn compiled(pattern: &str) -> Option<Arc<Regex>> {
    if let Some(known) = COMPILED.lock().get(pattern) {
        return Some(known.clone());
    }
    let small = (pattern.len() <= LARGEST_KEPT / 16)
        .then(|| RegexBuilder::new(pattern).size_limit(LARGEST_KEPT).dfa_size_limit(LARGEST_KEPT).build());
    let Some(Ok(small)) = small.map(|built| built.map(Arc::new)) else { return Regex::new(pattern).ok().map(Arc::new) };
    COMPILED.lock().put(pattern.to_owned(), small.clone());
    Some(small)
}
