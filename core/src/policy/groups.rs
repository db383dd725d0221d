//! The groups that a policy defines, in itself or in files beside it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use serde_saphyr::Spanned;

use super::{PolicyError, Sources, error::Mistake, file::Group, include::Part};
use crate::call::{Subject, limits};

/// Each group's members.
pub(super) type Groups = BTreeMap<Subject, BTreeSet<Subject>>;

const FILE_LIMIT: u64 = 1 << 20;

/// A group's name as it was written, with the file and the line.
pub(super) type Place = (String, Arc<Path>, u64);

pub(super) fn places(parts: &[Part]) -> Vec<Place> {
    written(parts).map(|(path, name, group)| (name.clone(), path.clone(), group.referenced.line())).collect()
}

fn written(parts: &[Part]) -> impl Iterator<Item = (&Arc<Path>, &String, &Spanned<Group>)> {
    parts.iter().flat_map(|part| part.file.groups.iter().map(|(name, group)| (&part.path, name, group)))
}

pub(super) fn load(parts: &[Part], sources: &mut Sources) -> Result<Groups, PolicyError> {
    let mut groups = Groups::new();
    for (path, name, group) in written(parts) {
        let here = |problem: String| Mistake::at(group.referenced, format!("groups.{name}"), problem).in_file(path);
        let members = match &group.value {
            Group::Members(entries) => entries.iter().map(|entry| member(entry).map_err(here)).collect(),
            Group::File(group) => {
                let list = path.with_file_name("").join(&group.file);
                let text = sources.read(&list, FILE_LIMIT).map_err(|error| {
                    here(format!("cannot read {} (paths are relative to the policy): {error}", list.display()))
                })?;
                members_in(&text).map_err(|mistake| mistake.in_file(&list))
            }
        };
        let name = Subject::new(name).filter(|name| !name.as_str().starts_with("group:"));
        let name = name.ok_or_else(|| here("give the group a plain name, without `group:`".into()))?;
        groups.entry(name).or_default().extend::<BTreeSet<_>>(members?);
    }
    Ok(groups)
}

/// Blank lines, and lines that start with `#`, name nobody.
fn members_in(text: &str) -> Result<BTreeSet<Subject>, Mistake> {
    // A line may also end with a lone CR, or a comment would swallow the names after it.
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let lines = lines.map(str::trim).zip(1..).filter(|(entry, _)| !entry.is_empty() && !entry.starts_with('#'));
    lines
        .map(|(entry, line)| {
            let is_one = !entry.contains(|c: char| c.is_whitespace() || ",;\"".contains(c));
            let subject = if is_one { member(entry) } else { Err("write one subject a line, and nothing else".into()) };
            subject.map_err(|problem| Mistake { line, key: String::new(), problem })
        })
        .collect()
}

fn member(entry: &str) -> Result<Subject, String> {
    limits::NAME.check("a member's name", entry.len()).map_err(|error| error.to_string())?;
    match Subject::new(entry) {
        None => Err("an entry names nobody; remove it".into()),
        Some(subject) if subject.as_str().starts_with("group:") => Err("a group holds subjects, not groups".into()),
        Some(subject) => Ok(subject),
    }
}
