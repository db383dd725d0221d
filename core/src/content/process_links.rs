//! Whether a path may pass through one of the links that Linux keeps for each process, such as /proc/self/cwd or
//! /dev/fd/3. Where those lead is settled only as the command runs, so no host can resolve them.

use super::environments::may_be;

/// `path` still has its `..`.
pub fn are_passed(path: &str) -> bool {
    if !path.starts_with('/') {
        return false;
    }
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if is_one(&parts) || (part == ".." && is_near_one(&parts)) {
            return true;
        }
        match part {
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    false
}

fn is_one(parts: &[&str]) -> bool {
    let is_any = |part: &str, names: &[&str]| names.iter().any(|name| may_be(part, name));
    let is_in_a_process = |rest: &[&str]| match *rest {
        [link] => is_any(link, &["cwd", "root"]),
        [folder, _] => may_be(folder, "fd"),
        _ => false,
    };
    match *parts {
        [top, name] => may_be(top, "dev") && is_any(name, &["stdin", "stdout", "stderr"]),
        [top, folder, _] if may_be(top, "dev") && may_be(folder, "fd") => true,
        [top, _, task, _, ref rest @ ..] if may_be(task, "task") && is_in_a_process(rest) => may_be(top, "proc"),
        [top, _, ref rest @ ..] => may_be(top, "proc") && is_in_a_process(rest),
        _ => false,
    }
}

/// /dev/fd and several folders of /proc are links into a process's own folder, so `..` leads there.
fn is_near_one(parts: &[&str]) -> bool {
    matches!(*parts, [top, below, ..] if may_be(top, "proc") || (may_be(top, "dev") && may_be(below, "fd")))
}
