//! The tokens folder: one file for each bearer token.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use rustix::io::Errno;
use sayso_core::{
    call::{Person, Subject},
    digest::{new_secret, sha256_of_parts},
    text::read_text,
};

use super::{Caller, Kind};

const KINDS: [(&str, Kind); 4] =
    [("agent", Kind::Agent), ("approver", Kind::Approver), ("executor", Kind::Executor), ("admin", Kind::Admin)];
const SHORTEST: usize = 32;

/// Tokens are kept by their hash, so that the time of a look-up says nothing about them.
#[derive(Default, PartialEq, Eq)]
pub struct Tokens {
    callers: HashMap<[u8; 32], Arc<Caller>>,
    /// Why some files are left out. None of it quotes a token.
    pub problems: Vec<String>,
}

impl Tokens {
    /// Creates the folder with one token of each kind, all or none. An existing folder is left as
    /// it is, since removing a file is how a kind is disabled.
    pub fn generate(dir: &Path) -> io::Result<()> {
        if dir.try_exists()? {
            return Ok(());
        }
        let draft = dir.with_extension("new");
        fs::create_dir_all(&draft)?;
        for (name, _) in KINDS {
            let mut file = File::create(draft.join(format!("{name}.token")))?;
            writeln!(file, "{}", new_secret()?)?;
            file.sync_data()?;
        }
        fs::rename(draft, dir)
    }

    /// An error says nothing about the files: the process is short of memory or file descriptors.
    pub fn read(dir: &Path) -> io::Result<Self> {
        let names = fs::read_dir(dir).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = match names {
            Ok(names) => names,
            Err(error) if is_shortage(&error) => return Err(error),
            Err(error) => {
                return Ok(Self {
                    problems: vec![format!("cannot read {}: {error}", dir.display())],
                    ..Self::default()
                });
            }
        };
        names.sort();
        let mut tokens = Self::default();
        let mut seen = HashMap::new();
        for name in names.iter().filter_map(|name| name.to_str()) {
            let Some(credential) = name.strip_suffix(".token").filter(|_| !name.starts_with('.')) else { continue };
            let path = dir.join(name);
            let text = match read_text(&path, 4096) {
                Err(error) if is_shortage(&error) => return Err(error),
                text => text.map_err(|error| error.to_string()),
            };
            match text.and_then(|text| parse(&text, credential)) {
                Err(problem) => tokens.problems.push(format!("{}: {problem}", path.display())),
                Ok((hash, caller)) => match seen.insert(hash, name) {
                    None => drop(tokens.callers.insert(hash, Arc::new(caller))),
                    Some(other) => {
                        tokens.callers.remove(&hash);
                        tokens
                            .problems
                            .push(format!("{}: {other} holds the same token; give each its own", path.display()));
                    }
                },
            }
        }
        Ok(tokens)
    }

    /// Stands for one token under one name, and cannot be used as it.
    pub fn fingerprint(credential: &str, token: &str) -> String {
        fingerprint(credential, &sayso_core::digest::sha256_bytes(token.as_bytes()))
    }

    pub fn fingerprints(&self) -> HashSet<String> {
        self.callers.iter().map(|(hash, caller)| fingerprint(&caller.credential, hash)).collect()
    }

    pub fn has(&self, kind: &Kind) -> bool {
        self.callers.values().any(|caller| caller.kind == *kind)
    }

    pub fn caller(&self, token: &str) -> Option<Arc<Caller>> {
        self.callers.get(&sayso_core::digest::sha256_bytes(token.as_bytes())).cloned()
    }
}

fn fingerprint(credential: &str, hash: &[u8; 32]) -> String {
    sha256_of_parts([credential.as_bytes(), hash])[..16].to_owned()
}

fn is_shortage(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM))
}

fn parse(text: &str, credential: &str) -> Result<([u8; 32], Caller), String> {
    let kind = match credential.split_once('.').unwrap_or((credential, "")) {
        ("person", name) => Subject::new(name)
            .map(|subject| Kind::Person(Arc::new(Person { verified: true, ..Person::named(subject) }))),
        (word, _) => KINDS.into_iter().find(|(name, _)| *name == word).map(|(_, kind)| kind),
    };
    let kind = kind.ok_or(
        "name the file KIND.token or KIND.NAME.token, for agent, approver, executor or admin; or person.SUBJECT.token",
    )?;
    let token = text.trim();
    if token.len() < SHORTEST || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(format!("a token is one word of at least {SHORTEST} bytes; make one with `openssl rand -hex 32`"));
    }
    Ok((sayso_core::digest::sha256_bytes(token.as_bytes()), Caller { kind, credential: credential.to_owned() }))
}
