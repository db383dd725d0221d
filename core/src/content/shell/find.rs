//! What `find -delete` is limited to by the tests that stand before it.

use super::{invocation::Invocation, words::Word};

/// With one of these, a test does not limit what is deleted, or the search leaves the folder by a link.
const WIDENING: [&str; 7] = ["-o", "-or", "!", "-not", ",", "-L", "-follow"];
/// The search enters `.git`, whose files end in these or have no extension.
const GIT_ENDINGS: [&str; 7] = [".git", ".pack", ".idx", ".rev", ".ref", ".list", "."];

/// A name or pattern that all the deleted files match, and that git's own do not.
pub fn deleted_name(invocation: &Invocation<'_>) -> Option<Word> {
    let flags = &invocation.flags;
    if invocation.surprise().is_some() || flags.iter().any(|flag| WIDENING.contains(&flag.name.as_str())) {
        return None;
    }
    let tests = flags.iter().take_while(|flag| flag.name != "-delete");
    let names = tests.filter(|flag| matches!(flag.name.as_str(), "-name" | "-iname")).flat_map(|flag| &flag.values);
    let name = names.filter_map(Word::exact).find(|name| spares_git(name))?;
    Some(Word { is_pattern: name.contains(['*', '?']), ..Word::literal(name) })
}

fn spares_git(name: &str) -> bool {
    let ending = name.rsplit(['*', '?']).next().unwrap_or_default().to_ascii_lowercase();
    name.chars().all(|c| c.is_ascii_alphanumeric() || "*?._~-".contains(c))
        && ending.contains(['.', '_', '~'])
        && !GIT_ENDINGS.iter().any(|own| ending.ends_with(own))
}
