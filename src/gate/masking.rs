//! A call's effects, as people and the audit may see them.

use sayso_core::{
    call::{MASK, Redactor, Secrets},
    content::Content,
};

/// A card has room for no more.
const MOST_EFFECTS: usize = 20;

/// The gravest come first. Where the arguments hold a secret, `of_masked` is the content of the masked ones.
pub fn effects(content: &Content, of_masked: Option<&Content>, redactor: &Redactor, secrets: &Secrets) -> Vec<String> {
    // An effect may have cut or respelt a secret, so it is shown whole only if it comes about without the secret too.
    let mask = |effect: &str| match of_masked {
        Some(masked) if !masked.effects.contains_key(effect) => {
            format!("{} {MASK}", effect.split_once(' ').map_or("do", |(verb, _)| verb))
        }
        _ => redactor.text(effect, secrets),
    };
    let all = content.effects_by_gravity();
    let rest = all.len().saturating_sub(MOST_EFFECTS);
    all.into_iter().take(MOST_EFFECTS).map(mask).chain((rest > 0).then(|| format!("and {rest} more"))).collect()
}
