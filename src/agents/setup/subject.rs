//! Whom the calls are made for, when the user does not say.

use std::{env, path::Path, process::Command};

use sayso_core::text::read_text;
use serde::Deserialize;

#[derive(Deserialize)]
struct PolicyFile {
    roles: Roles,
}

#[derive(Deserialize)]
struct Roles {
    admin: Vec<String>,
}

/// Takes git's `user.email`, or else the login name. A policy that has admins must know the subject, so one of them
/// comes first.
pub fn find(policy: &Path) -> Option<String> {
    let email = output_of("git", &["config", "--global", "--includes", "user.email"]);
    let login = env::var("USER").ok().filter(|name| !name.is_empty()).or_else(|| output_of("id", &["-un"]));
    let own_names: Vec<_> = email.into_iter().chain(login).collect();
    let file = read_text(policy, 16 << 20).ok().and_then(|text| serde_saphyr::from_str::<PolicyFile>(&text).ok());
    let admins = file.map(|file| file.roles.admin).unwrap_or_default();
    let known = own_names.iter().find(|name| admins.contains(name));
    known.or(admins.iter().find(|name| !name.starts_with("group:"))).or(own_names.first()).cloned()
}

fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
}
