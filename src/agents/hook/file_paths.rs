//! Finds the file that a built-in tool's path means.

use std::{
    env,
    path::{Component, Path, PathBuf},
};

use anyhow::{Result, ensure};

use crate::agents::paths::real_path;

/// JavaScript takes the first of these for white space and not the second, and Rust the other way round.
pub const AMBIGUOUS_SPACES: [char; 2] = ['\u{feff}', '\u{85}'];

/// Without whatever some agent takes for white space.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|letter: char| letter.is_whitespace() || AMBIGUOUS_SPACES.contains(&letter))
}

/// For every agent but Claude Code. They may take `~` for a name, and Codex drops tabs and line breaks.
pub fn ensure_literal(path: &str) -> Result<()> {
    ensure!(!Path::new(path).starts_with("~"), "`~` could mean either of two folders here; give the absolute path");
    ensure!(!path.contains(char::is_control), "a path with a control character could mean either of two files");
    Ok(())
}

/// Resolves the links in the part of an absolute path that exists, so that none takes a call past a rule.
pub fn follow_links(plain: &Path) -> Result<PathBuf> {
    ensure!(plain.ancestors().all(|part| !part.is_symlink() || part.exists()), "the path has a link to nothing");
    Ok(real_path(plain, true))
}

/// Resolves `~` and `..`, and leaves links as they are. It refuses a path that agents read in different ways.
pub fn absolute(cwd: &Path, path: &str) -> Result<PathBuf> {
    ensure!(path == trim(path), "a path that starts or ends with a space could mean either of two files");
    let in_home = Path::new(path).strip_prefix("~").ok().zip(env::home_dir()).map(|(rest, home)| home.join(rest));
    ensure!(
        in_home.is_none() || cwd.join("~").symlink_metadata().is_err(),
        "`~` is also a name in this folder; spell the path out"
    );
    let mut plain = PathBuf::new();
    for part in in_home.unwrap_or_else(|| cwd.join(path)).components() {
        if part == Component::ParentDir {
            ensure!(!plain.is_symlink(), "`..` after a link could mean either of two folders; spell the path out");
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    Ok(plain)
}

/// The name that a link gives to the file, if one does. A link on the way to `cwd` only renames the folders above it.
pub fn other_name(cwd: &Path, written: &Path, real: &Path) -> Option<PathBuf> {
    if written == real {
        return None;
    }
    let name = written.ancestors().find_map(|start| {
        let above = start.canonicalize().ok().filter(|folder| cwd.starts_with(folder))?;
        Some(above.join(written.strip_prefix(start).ok()?))
    });
    name.filter(|name| name != real)
}
