//! From files on disk to a `Policy`.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Approvals, Issuer, Policy, PolicyError, Retention,
    catalog::{Catalog, Listing, Origin, Tool},
    console::Console,
    error::Mistake,
    file::{PositiveDuration, Unlisted},
    groups,
    include::{self, Part, last},
    manifest::{self, Listed},
    roles::Roles,
    rules::Rules,
};
use crate::{
    call::{Autonomy, Redactor},
    content::Programs,
    digest::{sha256, sha256_of_parts},
    text::read_text,
    time::Span,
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

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|source| &*source.path)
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
        let parts = include::parts(path, sources)?;
        let catalog = catalog(&parts, sources)?;
        let groups = groups::load(&parts, sources)?;
        // The version is computed before any key file is read, because it is public and must not change when a key is
        // rotated.
        let version = sha256_of_parts(sources.0.iter().filter_map(|source| source.digest.as_ref()))[..12].to_owned();
        let issuers = Issuer::all(&parts, sources)?;
        let console = parts.iter().rfind(|part| part.file.console.is_some()).map(|part| {
            Console::new(&part.file, &issuers, &part.path, sources).map_err(|mistake| part.mistake(mistake))
        });
        let redacted: Vec<_> = parts.iter().flat_map(|part| part.file.audit.redact.clone()).collect();
        Ok(Self {
            version,
            text: text(&parts),
            console: console.transpose()?.unwrap_or_default(),
            require_verified: last(&parts, |file| file.identity.require_verified).unwrap_or(false),
            issuers,
            autonomy: last(&parts, |file| file.autonomy).unwrap_or(Autonomy::L4),
            roles: Arc::new(Roles::new(&parts, groups)?),
            group_places: groups::places(&parts),
            programs: programs(&parts, &catalog)?,
            catalog,
            rules: Rules::new(&parts)?,
            approvals: approvals(&parts),
            redactor: Redactor::new(&redacted),
            retention: Retention {
                keep_for: last(&parts, |file| file.audit.keep_for).map_or(Span::days(90), |span| span.0),
                max_size: last(&parts, |file| file.audit.max_size).unwrap_or(4 << 30),
            },
        })
    }
}

fn text(parts: &[Part]) -> String {
    let texts = parts.iter().rev().enumerate().map(|(index, Part { name, text, .. })| match index {
        0 => text.clone(),
        _ => format!("\n---\n# Included: {}\n{text}", name.display()),
    });
    texts.collect()
}

fn approvals(parts: &[Part]) -> Approvals {
    let span = |written: Option<PositiveDuration>, seconds| written.map_or(Span::seconds(seconds), |span| span.0);
    Approvals {
        pending_for: span(last(parts, |file| file.approvals.pending_for), 300),
        valid_for: span(last(parts, |file| file.approvals.valid_for), 120),
        remind_every: None,
        rejected_for: last(parts, |file| file.approvals.rejected_for).unwrap_or(Span::seconds(60)),
        grant_for: span(last(parts, |file| file.approvals.grant_for), 60),
        max_pending: last(parts, |file| file.approvals.max_pending).map_or(100, Into::into),
        max_raised: last(parts, |file| file.approvals.max_raised).unwrap_or(64 << 20),
    }
}

/// The policy's own programs, each of whose examples must be what it is listed as.
fn programs(parts: &[Part], catalog: &Catalog) -> Result<Programs, PolicyError> {
    if catalog.tools.values().filter_map(|tool| tool.content.as_ref()).any(|content| content.takes_a_program()) {
        Programs::prepare();
    }
    let entries =
        parts.iter().flat_map(|part| part.file.programs.iter().map(move |(names, entry)| (names, (part, entry))));
    let entries: BTreeMap<_, _> = entries.collect();
    let mistake =
        |part: &Part, names, place, problem| part.mistake(Mistake::at(place, format!("programs.{names}"), problem));
    let mut programs = Programs::default();
    for (names, (part, entry)) in &entries {
        programs.add(names, &entry.value).map_err(|problem| mistake(part, names, entry.referenced, problem))?;
    }
    for (names, (part, entry)) in &entries {
        if let Some(problem) = programs.wrong_examples(&entry.value).into_iter().next() {
            return Err(mistake(part, names, entry.referenced, problem));
        }
    }
    Ok(programs)
}

fn listed(mut tool: Tool, listing: Listing) -> Tool {
    tool.origin = Origin(Some(Arc::new(listing)));
    tool
}

fn catalog(parts: &[Part], sources: &mut Sources) -> Result<Catalog, PolicyError> {
    let mut tools: HashMap<String, Tool> = HashMap::new();
    let is_settled = |name: &String| parts.iter().any(|part| part.file.tools.contains_key(name));
    let manifests = parts.iter().flat_map(|part| part.file.manifests.iter().enumerate().map(|one| (&part.path, one)));
    for (path, (index, entry)) in manifests {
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
            if tools.get(&name).is_some_and(|earlier| !earlier.is_like(&tool)) && !is_settled(&name) {
                let fix = "give a manifest a `prefix`, or settle it under `tools`";
                return Err(mistake(format!("the tool `{name}` is listed twice, differently; {fix}")));
            }
            tools.insert(name, listed(tool, Listing { file: source.clone(), line, lint_exempt: None, arguments }));
        }
    }
    for (path, (name, entry)) in parts.iter().flat_map(|part| part.file.tools.iter().map(|one| (&part.path, one))) {
        let written = &entry.value;
        let mut tool =
            Tool::new(name, written.level, written.reason.clone(), written.role, written.autonomy, written.content())
                .map_err(|problem| Mistake::at(entry.referenced, format!("tools.{name}"), problem).in_file(path))?;
        // Giving a tool another reason or role must not blind the rules to what its calls do.
        tool.content = tool.content.or_else(|| tools.get(name)?.content.clone());
        let arguments = tools.get(name).and_then(|earlier| earlier.origin.0.as_ref()?.arguments.clone());
        let listing = Listing {
            file: path.clone(),
            line: entry.referenced.line(),
            lint_exempt: written.lint_exempt.clone(),
            arguments,
        };
        tools.insert(name.clone(), listed(tool, listing));
    }
    Ok(Catalog { tools, trusts_declared: last(parts, |file| file.unlisted_tools) != Some(Unlisted::Deny) })
}
