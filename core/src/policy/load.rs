//! From files on disk to a `Policy`.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Approvals, Issuer, Policy, PolicyError, Retention,
    catalog::{Catalog, Listing, Origin, Tool},
    console::Console,
    error::Mistake,
    file::{File, Unlisted},
    groups,
    manifest::{self, Listed},
    roles::Roles,
    rules::Rules,
    yaml,
};
use crate::{
    call::{Autonomy, Redactor},
    content::Programs,
    digest::{sha256, sha256_of_parts},
    text::read_text,
};

/// The files that a load read, and what each held, so that a change can be seen without parsing.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Sources(Vec<Source>);

#[derive(Clone, PartialEq, Eq)]
struct Source {
    path: PathBuf,
    limit: u64,
    /// `None` where it could not be read.
    digest: Option<String>,
}

impl Sources {
    pub(super) fn read(&mut self, path: &Path, limit: u64) -> std::io::Result<String> {
        let text = read_text(path, limit);
        self.0.push(Source { path: path.to_owned(), limit, digest: text.as_ref().ok().map(sha256) });
        text
    }

    /// The same files, as they are now.
    pub fn again(&self) -> Self {
        let mut now = Self::default();
        self.0.iter().for_each(|source| drop(now.read(&source.path, source.limit)));
        now
    }

    /// Whether some file was read by both, and differed.
    pub fn contradicts(&self, other: &Self) -> bool {
        self.0.iter().any(|ours| other.0.iter().any(|theirs| ours.path == theirs.path && ours != theirs))
    }
}

impl Policy {
    /// Loads the policy at `path`, and notes in `sources` each file that it reads.
    pub fn load(path: &Path, sources: &mut Sources) -> Result<Self, PolicyError> {
        let here = |mistake: Mistake| mistake.in_file(path);
        let text = sources.read(path, yaml::FILE_LIMIT).map_err(Mistake::whole).map_err(here)?;
        let file = File::parse(&text).map_err(here)?;
        let catalog = catalog(&file, path, sources)?;
        let groups = groups::load(&file, path, sources)?;
        // The version is computed before any key file is read, because it is public and must not change when a key is
        // rotated.
        let version = sha256_of_parts(sources.0.iter().filter_map(|source| source.digest.as_ref()))[..12].to_owned();
        let issuers = Issuer::all(&file.identity, path, sources).map_err(here)?;
        Ok(Self {
            version,
            text,
            console: Console::new(&file, &issuers, path, sources).map_err(here)?,
            require_verified: file.identity.require_verified.unwrap_or(false),
            issuers,
            autonomy: file.autonomy.unwrap_or(Autonomy::L4),
            roles: Arc::new(Roles::new(&file.roles, groups).map_err(here)?),
            programs: programs(&file, &catalog).map_err(here)?,
            catalog,
            rules: Rules::new(&file.rules).map_err(here)?,
            approvals: Approvals {
                pending_for: file.approvals.pending_for.0,
                valid_for: file.approvals.valid_for.0,
                remind_every: None,
                rejected_for: file.approvals.rejected_for,
                grant_for: file.approvals.grant_for.0,
                max_pending: file.approvals.max_pending.get(),
                max_raised: file.approvals.max_raised,
            },
            redactor: Redactor::new(&file.audit.redact),
            retention: Retention { keep_for: file.audit.keep_for.0, max_size: file.audit.max_size },
        })
    }
}

/// The policy's own programs, each of whose examples must be what it is listed as.
fn programs(file: &File, catalog: &Catalog) -> Result<Programs, Mistake> {
    if catalog.tools.values().filter_map(|tool| tool.content.as_ref()).any(|content| content.takes_a_program()) {
        Programs::prepare();
    }
    let mistake = |names, place, problem| Mistake::at(place, format!("programs.{names}"), problem);
    let mut programs = Programs::default();
    for (names, entry) in &file.programs {
        programs.add(names, &entry.value).map_err(|problem| mistake(names, entry.referenced, problem))?;
    }
    for (names, entry) in &file.programs {
        if let Some(problem) = programs.wrong_examples(&entry.value).into_iter().next() {
            return Err(mistake(names, entry.referenced, problem));
        }
    }
    Ok(programs)
}

fn listed(mut tool: Tool, listing: Listing) -> Tool {
    tool.origin = Origin(Some(Arc::new(listing)));
    tool
}

fn catalog(file: &File, path: &Path, sources: &mut Sources) -> Result<Catalog, PolicyError> {
    let mut tools: HashMap<String, Tool> = HashMap::new();
    for (index, entry) in file.manifests.iter().enumerate() {
        let mistake = |problem| Mistake::at(entry.referenced, format!("manifests[{index}]"), problem).in_file(path);
        let manifest_path = path.with_file_name("").join(&entry.value.file);
        let text = sources.read(&manifest_path, manifest::FILE_LIMIT).map_err(|error| {
            mistake(format!("cannot read {} (paths are relative to the policy): {error}", manifest_path.display()))
        })?;
        let source = Arc::<Path>::from(manifest_path.as_path());
        for Listed { name, tool, arguments, line } in
            manifest::parse(&text).map_err(|mistake| mistake.in_file(&source))?
        {
            let name = format!("{}{name}", entry.value.prefix);
            if tools.get(&name).is_some_and(|earlier| !earlier.is_like(&tool)) && !file.tools.contains_key(&name) {
                let fix = "give a manifest a `prefix`, or settle it under `tools`";
                return Err(mistake(format!("the tool `{name}` is listed twice, differently; {fix}")));
            }
            tools.insert(name, listed(tool, Listing { file: source.clone(), line, lint_exempt: None, arguments }));
        }
    }
    let source = Arc::<Path>::from(path);
    for (name, entry) in &file.tools {
        let written = &entry.value;
        let mut tool =
            Tool::new(name, written.level, written.reason.clone(), written.role, written.autonomy, written.content())
                .map_err(|problem| Mistake::at(entry.referenced, format!("tools.{name}"), problem).in_file(path))?;
        // Giving a tool another reason or role must not blind the rules to what its calls do.
        tool.content = tool.content.or_else(|| tools.get(name)?.content.clone());
        let arguments = tools.get(name).and_then(|earlier| earlier.origin.0.as_ref()?.arguments.clone());
        let listing = Listing {
            file: source.clone(),
            line: entry.referenced.line(),
            lint_exempt: written.lint_exempt.clone(),
            arguments,
        };
        tools.insert(name.clone(), listed(tool, listing));
    }
    Ok(Catalog { tools, trusts_declared: file.unlisted_tools != Some(Unlisted::Deny) })
}
