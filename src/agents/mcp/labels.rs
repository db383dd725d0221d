//! The labels that say which server a call is for, and where its paths start.

use std::{
    env,
    ffi::OsString,
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use ring::pbkdf2;
use sayso_core::{
    call::{Labels, SERVER_ID_LABEL, SERVER_LABEL},
    digest::sha256_of_parts,
};

use super::upstream::Target;
use crate::client::escape::truncate;

/// Programs whose first argument says more about the server than their own name does.
const LAUNCHERS: [&str; 9] = ["npx", "bunx", "uvx", "uv", "pipx", "node", "deno", "python", "python3"];
/// What may stand between a launcher and that argument. Any other flag could be followed by a secret.
const LAUNCHER_WORDS: [&str; 5] = ["-y", "--yes", "-m", "-u", "run"];
/// The id is audited, and made from text that may hold a password, so each guess at that must be slow.
const ID_ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();

pub struct ServerLabels {
    /// For every check.
    pub always: Labels,
    /// For a call that names a path. Other calls' approvals hold for a proxy that starts in another folder.
    pub with_folders: Labels,
}

impl ServerLabels {
    /// The labels that were `given` win over those that are found here.
    pub fn new(target: &Target, mut given: Labels) -> Result<Self> {
        ensure!(!given.contains_key(SERVER_ID_LABEL), "the proxy sets the label `{SERVER_ID_LABEL}` itself");
        let cwd = env::current_dir().context("cannot find the working folder")?;
        given.entry(SERVER_LABEL.into()).or_insert_with(|| truncate(&name(target), 100));
        given.insert(SERVER_ID_LABEL.into(), id(target, &cwd));
        let Target::Command(words) = target else { return Ok(Self { with_folders: given.clone(), always: given }) };

        for (_, folder) in given.iter_mut().filter(|(name, _)| ["cwd", "project", "home"].contains(&name.as_str())) {
            *folder = real(Path::new(folder)).unwrap_or_else(|| folder.clone());
        }
        let found = [("cwd", Some(named_folder(words).unwrap_or(cwd))), ("home", env::home_dir())];
        let found = found.into_iter().filter_map(|(name, folder)| Some((name.to_owned(), real(&folder?)?)));
        Ok(Self { with_folders: found.chain(given.clone()).collect(), always: given })
    }
}

fn real(folder: &Path) -> Option<String> {
    folder.canonicalize().ok()?.into_os_string().into_string().ok()
}

/// The command's words, with only the value of each `--flag=value`.
fn values(words: &[OsString]) -> impl Iterator<Item = &Path> {
    words.iter().map(|word| match word.to_str().and_then(|word| word.strip_prefix('-')?.split_once('=')) {
        Some((_, value)) => Path::new(value),
        None => Path::new(word),
    })
}

fn is_dotted(path: &Path) -> bool {
    path.starts_with(".") || path.starts_with("..")
}

/// A server that is given a folder starts its relative paths there, as `server-filesystem` does.
fn named_folder(words: &[OsString]) -> Option<PathBuf> {
    values(words).find(|path| (path.is_absolute() || is_dotted(path)) && path.is_dir()).map(Path::to_owned)
}

/// It leaves out the arguments, and the URL's path and query, since any of them may be a secret.
fn name(target: &Target) -> String {
    let words = match target {
        Target::Command(words) => words,
        Target::Url { url, .. } => {
            return url
                .parse::<http::Uri>()
                .ok()
                .and_then(|url| Some(url.authority()?.to_string()))
                .unwrap_or_default();
        }
    };
    let file_name = |word: &str| word.rsplit('/').next().unwrap_or_default().to_owned();
    let mut words = words.iter().map(|word| word.to_string_lossy());
    let program = file_name(&words.next().unwrap_or_default());
    let is_plain =
        |word: &str| !word.starts_with('-') && word.chars().all(|c| c.is_ascii_alphanumeric() || "@/._-".contains(c));
    match words.find(|word| !LAUNCHER_WORDS.contains(&word.as_ref())) {
        Some(word) if LAUNCHERS.contains(&program.as_str()) && is_plain(&word) => file_name(&word),
        _ => program,
    }
}

fn id(target: &Target, cwd: &Path) -> String {
    let parts: Vec<OsString> = match target {
        // The file stands for the account, and stays the same when its token is renewed.
        Target::Url { url, header_file, .. } => {
            let account = header_file.as_ref().map(|file| cwd.join(file)).unwrap_or_default();
            vec!["url".into(), url.into(), account.into()]
        }
        Target::Command(words) => {
            let is_relative = values(words).any(|path| is_dotted(path) || (path.is_relative() && path.exists()));
            let folder = if is_relative { cwd.into() } else { OsString::new() };
            ["command".into(), folder].into_iter().chain(words.iter().cloned()).collect()
        }
    };
    let digest = sha256_of_parts(parts.iter().map(|part| part.as_encoded_bytes()));
    let mut id = [0; 8];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ID_ROUNDS, SERVER_ID_LABEL.as_bytes(), digest.as_bytes(), &mut id);
    hex::encode(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_the_program_or_what_it_launches_and_never_another_argument() {
        for (command, expected) in [
            ("npx -y @modelcontextprotocol/server-filesystem /srv", "server-filesystem"),
            ("/usr/bin/python3 -m notes hunter2", "notes"),
            ("/opt/bin/notes hunter2", "notes"),
            ("uvx --token hunter2 notes", "uvx"),
            ("uvx git+https://me:hunter2@example.com", "uvx"),
            ("env KEY=hunter2 notes", "env"),
        ] {
            assert_eq!(name(&Target::Command(command.split(' ').map(Into::into).collect())), expected);
        }
    }
}
