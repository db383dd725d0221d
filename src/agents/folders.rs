//! The labels that tell the sidecar where a coding agent's paths start.

use std::{
    env,
    path::{Path, PathBuf},
};

use sayso_core::call::Labels;

/// Returns `cwd`, `project` and `home`, with links resolved, less any that is unknown. `named_project` is what the
/// agent's host says.
pub fn labels(cwd: &Path, named_project: Option<PathBuf>) -> Labels {
    let cwd = &*real(cwd);
    let named_project = named_project.as_deref().map(real);
    let home = env::home_dir().as_deref().map(real);
    let is_narrow = |folder: &Path| is_narrow(folder, home.as_deref());
    let project = match &named_project {
        Some(named) => Some(named.as_path()).filter(|named| is_narrow(named)),
        None => cwd
            .ancestors()
            .find(|folder| folder.join(".git").exists())
            .into_iter()
            .chain([cwd])
            .find(|folder| is_narrow(folder)),
    };
    [("cwd", Some(cwd)), ("project", project), ("home", home.as_deref())]
        .into_iter()
        .filter_map(|(name, folder)| {
            Some((name.into(), folder.filter(|folder| folder.is_absolute())?.to_str()?.into()))
        })
        .collect()
}

/// Edits in the project count as easy to undo, so it must not be the root, or take in the whole home folder.
fn is_narrow(folder: &Path, home: Option<&Path>) -> bool {
    folder.parent().is_some() && home.is_none_or(|home| !home.starts_with(folder))
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
