//! Whether a pattern of the shell's or of SQL's could match a name.

/// Each of the `wildcards` is taken for any text at all, so false is certain and true is not.
pub fn may_match(pattern: &str, wildcards: &[char], name: &str) -> bool {
    let mut pieces = pattern.split(wildcards);
    let Some(rest) = pieces.next().and_then(|start| name.strip_prefix(start)) else { return false };
    let Some(end) = pieces.next_back() else { return rest.is_empty() };
    let middle = rest.strip_suffix(end);
    middle.and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}
