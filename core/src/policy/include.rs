//! The files of one policy: its own, and those that it includes.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{PolicyError, Sources, error::Mistake, file::File, yaml};

const MOST_FILES: usize = 100;

pub(super) struct Part {
    pub path: Arc<Path>,
    /// The same, from the folder of the policy's own file.
    pub name: PathBuf,
    pub text: String,
    pub file: File,
}

/// Each file once, after those that it includes. So of two that give one value, the later wins.
pub(super) fn parts(path: &Path, sources: &mut Sources) -> Result<Vec<Part>, PolicyError> {
    let text = sources.read(path, yaml::FILE_LIMIT).map_err(|error| Mistake::whole(error).in_file(path))?;
    let mut reader = Reader { sources, parts: Vec::new(), seen: vec![real(path)], open: Vec::new() };
    reader.add(path, path.file_name().unwrap_or_default().into(), text)?;
    Ok(reader.parts)
}

/// The last value that any of them gives.
pub(super) fn last<T>(parts: &[Part], value: impl Fn(&File) -> Option<T>) -> Option<T> {
    parts.iter().rev().find_map(|part| value(&part.file))
}

struct Reader<'a> {
    sources: &'a mut Sources,
    parts: Vec<Part>,
    seen: Vec<PathBuf>,
    /// The files whose includes are being read.
    open: Vec<PathBuf>,
}

impl Reader<'_> {
    fn add(&mut self, path: &Path, name: PathBuf, text: String) -> Result<(), PolicyError> {
        let file = File::parse(&text).map_err(|mistake| mistake.in_file(path))?;
        self.open.push(real(path));
        for (index, entry) in file.include.iter().enumerate() {
            let mistake = |problem| Mistake::at(entry.referenced, format!("include[{index}]"), problem).in_file(path);
            let included = path.with_file_name("").join(&entry.value);
            let (shown, identity) = (included.display(), real(&included));
            if self.open.contains(&identity) {
                return Err(mistake(format!("{shown} leads back to this file; remove one `include` of the cycle")));
            }
            if self.seen.contains(&identity) {
                continue;
            }
            if self.seen.len() == MOST_FILES {
                return Err(mistake(format!("a policy may have {MOST_FILES} files")));
            }
            self.seen.push(identity);
            let text = self.sources.read(&included, yaml::FILE_LIMIT);
            let text =
                text.map_err(|why| mistake(format!("cannot read {shown} (paths are relative to this file): {why}")))?;
            self.add(&included, name.with_file_name("").join(&entry.value), text)?;
        }
        self.open.pop();
        self.parts.push(Part { path: path.into(), name, text, file });
        Ok(())
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

impl Part {
    pub fn mistake(&self, mistake: Mistake) -> PolicyError {
        mistake.in_file(&self.path)
    }
}
