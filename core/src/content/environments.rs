//! Whether a path may lead to a process's environment, which Linux shows in /proc/PID/environ.

use super::wildcards::may_match;

/// Braces that take more steps than this to spell out may spell anything.
const MOST_STEPS: usize = 64;

/// `path` still has its `..`, since one that follows a link does not lead where it seems to. With `is_searched`, all
/// the files below it are shown too.
pub fn is_reached(path: &str, is_searched: bool) -> bool {
    let mut parts = Vec::new();
    let mut has_entered_proc = false;
    let mut last = "";
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        // /dev/fd is a link to /proc/self/fd.
        has_entered_proc |= match parts[..] {
            [top] => path.starts_with('/') && may_be(top, "proc"),
            [top, below] => path.starts_with('/') && may_be(top, "dev") && may_be(below, "fd"),
            _ => false,
        };
        match part {
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
        last = part;
    }
    let is_a_process = last.ends_with("self") || last.bytes().all(|byte| byte.is_ascii_digit());
    let holds_one = || ["proc", "task", "root", "cwd"].iter().any(|folder| may_be(last, folder));
    let is_near_the_root = match parts[..] {
        [] => is_searched,
        [top] => top == "proc" || (is_searched && may_be(top, "proc")),
        _ => false,
    };
    last == "environ"
        || (path.starts_with('/') && is_near_the_root)
        || (has_entered_proc && (is_a_process || last == ".." || may_be(last, "environ")))
        || (has_entered_proc && is_searched && (holds_one() || last.contains(['*', '?', '['])))
}

/// Whether `test` holds for some word that the braces in `pattern` spell. A range counts as a wildcard.
pub fn any_spelling(pattern: &str, mut test: impl FnMut(&str) -> bool) -> bool {
    let mut waiting = vec![pattern.to_owned()];
    for _ in 0..MOST_STEPS {
        let Some(word) = waiting.pop() else { return false };
        let innermost = word.rsplit_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        match innermost {
            Some((before, (list, after))) if list.contains(',') => {
                waiting.extend(list.split(',').take(MOST_STEPS).map(|item| format!("{before}{item}{after}")));
            }
            Some((before, (_, after))) => waiting.push(format!("{before}*{after}")),
            None if test(&word) => return true,
            None => {}
        }
    }
    true
}

/// Whether one part of a path may become `name`. All from a bracket or an expansion onward may be anything.
pub fn may_be(part: &str, name: &str) -> bool {
    match part.split_once(['[', '$', '`']) {
        Some((start, _)) => may_match(&format!("{start}*"), &['*', '?'], name),
        None => may_match(part, &['*', '?'], name),
    }
}
