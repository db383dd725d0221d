//! Finds the files that a call's paths lead to, which only a program on the agent's machine can.

use std::{
    collections::{BTreeSet, VecDeque},
    ffi::OsStr,
    fs,
    path::{Component, Path, PathBuf},
};

use anyhow::Result;
use globset::GlobBuilder;
use sayso_core::call::limits;
use tonic::Code;

use crate::{
    client::Client,
    proto::{CheckToolRequest, ListPathsRequest, PathAccess, PathUse, ResolvedPaths},
};

/// Linux follows no more in one path.
const MOST_LINKS: usize = 40;
/// How many entries of folders the globs of one call may look at.
const MOST_GLOBBED: usize = 50_000;
/// How many entries a search for hidden files looks at, nearest first.
const MOST_SEARCHED: usize = 2_000;

/// Adds to `request` where its links and globs lead. Call it before each check, since they may have changed.
pub async fn resolve(sidecar: &Client, request: &mut CheckToolRequest) -> Result<()> {
    let check = CheckToolRequest { preview: None, resolved: None, requester: None, ..request.clone() };
    let named = match sidecar.call(sidecar.gate().list_paths(ListPathsRequest { check: Some(check) })).await {
        // The first release has no such RPC, and no rule that could use its answer.
        Err(failure) if matches!(failure.code, Code::Unimplemented | Code::PermissionDenied) => Vec::new(),
        answer => answer?.paths,
    };
    if named.is_empty() {
        request.resolved = None;
    } else {
        request.resolved = Some(tokio::task::spawn_blocking(move || resolved(&named)).await?);
    }
    Ok(())
}

/// Only what the paths' own text does not show.
fn resolved(named: &[PathUse]) -> ResolvedPaths {
    let mut found = BTreeSet::new();
    let mut entries_left = MOST_GLOBBED;
    for one in named {
        let written = Path::new(&one.path);
        let access = one.access();
        for path in if one.is_pattern { expand(written, &mut entries_left) } else { vec![written.to_owned()] } {
            // Deleting a link leaves its target alone, unless a slash follows it.
            let follows_the_last = access != PathAccess::Delete || one.path.ends_with('/') || one.path.ends_with("/.");
            let real = real_path(&path, follows_the_last);
            if access == PathAccess::SearchAll {
                found.extend(hidden_below(&real).into_iter().map(|hidden| (hidden, PathAccess::Search)));
            }
            if one.is_pattern || real != path.components().collect::<PathBuf>() {
                found.insert((real, access));
            }
        }
    }
    let mut size = 0;
    let paths = found.iter().map(|(path, access)| PathUse {
        path: path.to_string_lossy().into_owned(),
        access: (*access).into(),
        is_pattern: false,
    });
    let fits = |one: &PathUse| {
        size += one.path.len();
        size <= limits::RESOLVED_PATHS.0
    };
    let paths: Vec<_> = paths.take(limits::LIST.0).take_while(fits).collect();
    ResolvedPaths { incomplete: paths.len() < found.len() || entries_left == 0, paths }
}

/// As `realpath -m` does: a link to nothing is followed too, since writing to it makes its target.
pub(super) fn real_path(path: &Path, follows_the_last: bool) -> PathBuf {
    let parts = |path: &Path| path.components().map(|part| PathBuf::from(part.as_os_str())).rev().collect::<Vec<_>>();
    let mut waiting = parts(path);
    let mut real = PathBuf::new();
    let mut links = 0;
    while let Some(part) = waiting.pop() {
        // The links in there would lead to this process's files, and not to those of the one that makes the call.
        let leaves_proc = real == Path::new("/proc") && part == Path::new("..");
        if real.starts_with("/proc") && !leaves_proc {
            real.push(part);
            continue;
        }
        match part.components().next() {
            Some(Component::ParentDir) => drop(real.pop()),
            Some(Component::CurDir) => {}
            _ => real.push(part),
        }
        if (follows_the_last || !waiting.is_empty())
            && links < MOST_LINKS
            && let Ok(target) = fs::read_link(&real)
        {
            links += 1;
            real.pop();
            waiting.extend(parts(&target));
        }
    }
    real
}

/// The paths that bash could make of a pattern. One that matches nothing stays as it is.
fn expand(pattern: &Path, entries_left: &mut usize) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    for part in pattern.components() {
        let matches = matcher(&part.as_os_str().to_string_lossy());
        let mut longer = Vec::new();
        for folder in paths {
            // A folder's own name may have brackets, and the shell leaves alone whatever was in quotes.
            let literal = folder.join(part);
            longer.extend((matches.is_none() || literal.symlink_metadata().is_ok()).then_some(literal));
            let Some(matches) = &matches else { continue };
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten().take(*entries_left) {
                *entries_left -= 1;
                longer.extend(matches(&entry.file_name()).then(|| entry.path()));
            }
        }
        paths = longer;
    }
    let has_wildcards = pattern.to_string_lossy().contains(['*', '?', '[']);
    paths.retain(|path| !has_wildcards || path.symlink_metadata().is_ok());
    paths
}

/// `None` for a part without wildcards.
fn matcher(part: &str) -> Option<impl Fn(&OsStr) -> bool + use<>> {
    let (start, _) = part.split_once(['*', '?', '['])?;
    let start = start.to_owned();
    let takes_hidden = part.starts_with('.');
    // globset knows no classes such as `[[:alpha:]]`, and takes `?` for one byte. Then anything may follow the start.
    let glob = GlobBuilder::new(&part.replace("**", "*")).backslash_escape(false).build().ok();
    let glob = glob.filter(|_| !part.contains("[:")).map(|glob| glob.compile_matcher());
    Some(move |name: &OsStr| {
        let text = name.to_string_lossy();
        let may_match = glob.as_ref().is_none_or(|glob| !text.is_ascii() || glob.is_match(name));
        text.starts_with(&start) && (takes_hidden || !text.starts_with('.')) && may_match
    })
}

/// The policy says what is a credential. It cannot be sent every name, so it gets the hidden ones, and those of key files.
fn may_be_secret(name: &str, kind: Option<fs::FileType>) -> bool {
    let name = name.to_ascii_lowercase();
    let is_a_key = [".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".tfstate"].iter().any(|end| name.ends_with(end))
        || ["id_", "credentials", "secrets."].iter().any(|start| name.starts_with(start));
    name.starts_with('.') || (is_a_key && kind.is_some_and(|kind| kind.is_file()))
}

/// Where the files under `top` that may be secret lead, and the links, which `grep -R` follows.
fn hidden_below(top: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut folders = VecDeque::from([top.to_owned()]);
    let mut entries_left = MOST_SEARCHED;
    while let Some(folder) = folders.pop_front().filter(|_| entries_left > 0) {
        // A folder is read whole and sorted, so that the same files give the same result.
        let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().take(MOST_GLOBBED).collect();
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        entries_left = entries_left.saturating_sub(entries.len());
        for entry in entries {
            let kind = entry.file_type().ok();
            if may_be_secret(&entry.file_name().to_string_lossy(), kind) || kind.is_some_and(|kind| kind.is_symlink()) {
                found.push(real_path(&entry.path(), true));
            } else if kind.is_some_and(|kind| kind.is_dir()) {
                folders.push_back(entry.path());
            }
        }
    }
    found
}

#[cfg(test)]
mod tests;
