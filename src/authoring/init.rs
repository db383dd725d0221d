//! Generates a first policy, and tests that it passes.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, ensure};
use sayso_core::{
    call::{Level, Role},
    policy::{read_manifest, write_verb},
};

use crate::client::escape::quoted;

const SAMPLES: [(&str, Level, &str); 3] = [
    ("list_files", Level::Read, ""),
    ("rename_file", Level::Confirm, "can be changed back"),
    ("delete_file", Level::Destructive, "cannot be undone"),
];
const OTHER_PERSON: &str = "someone-else@example.com";

pub struct StarterFiles {
    pub policy: String,
    pub tests: String,
    pub levels: Vec<Level>,
    /// Tools that the manifest calls reads, and the policy holds, since their names say that they write.
    pub raised: Vec<String>,
}

/// Each tool's level, and the role that it needs.
type Tools = BTreeMap<String, (Level, Role)>;

pub fn check_admin(admin: &str) -> Result<()> {
    let is_a_person = !["group:", "service:"].iter().any(|kind| admin.trim().starts_with(kind))
        && !admin.trim().eq_ignore_ascii_case(OTHER_PERSON);
    ensure!(is_a_person, "--subject must be your own name, since the first admin approves");
    Ok(())
}

/// The policy refers to `manifest` by the path as given, so it must be written to the current folder.
pub fn generate(manifest: Option<&Path>, prefix: &str, admin: &str) -> Result<StarterFiles> {
    check_admin(admin)?;
    let mut tools = Tools::new();
    let mut raised = Vec::new();
    let listing = match manifest {
        None => {
            tools.extend(SAMPLES.map(|(name, level, _)| (name.to_owned(), (level, level.role()))));
            let line = |(name, level, reason): (_, _, &str)| {
                format!("  {name}: {{level: {level}{}{reason}}}\n", if reason.is_empty() { "" } else { ", reason: " })
            };
            format!(
                "# Put your own tools here. A read just runs; the others wait for the person who asked.\ntools:\n{}",
                SAMPLES.map(line).concat()
            )
        }
        Some(path) => {
            let mut overrides = String::new();
            for listed in read_manifest(path)? {
                let name = format!("{prefix}{}", listed.name);
                let mut needs = (listed.tool.level, listed.tool.role);
                if needs.0 == Level::Read && write_verb(&name).is_some() && !tools.contains_key(&name) {
                    needs = (Level::Confirm, needs.1.max(Role::Operator));
                    overrides += &format!("  {}: {{level: confirm, role: {}}}\n", quoted(&name), needs.1);
                    raised.push(name.clone());
                }
                tools.entry(name).or_insert(needs);
            }
            ensure!(!tools.is_empty(), "{} lists no tools", path.display());
            let file = quoted(&path.to_string_lossy());
            let entry = if prefix.is_empty() { file } else { format!("{{file: {file}, prefix: {}}}", quoted(prefix)) };
            let why = "\n# The manifest calls these reads, but their names say that they write. Where one is harmless,\n# use {level: read, lint_exempt: WHY}.\ntools:\n";
            format!(
                "# A read just runs; the others wait for the person who asked.\nmanifests:\n  - {entry}\n{}{overrides}",
                if raised.is_empty() { "" } else { why }
            )
        }
    };
    let admin = quoted(admin);
    let policy = format!(
        "version: 1

# A viewer reads, an operator also uses confirm tools, and an admin destructive ones.
roles:
  default: viewer
  admin: [{admin}]

# A tool that is not listed is refused, whatever its call declares.
unlisted_tools: deny

{listing}
rules:
  # Stops a loop, even one whose calls people keep approving.
  - {{name: storm, levels: [confirm, destructive], effect: limit, limit: {{calls: 30, per: 10m}}}}
  # A rule can look at the arguments:
  # - name: not-in-production
  #   levels: [confirm, destructive]
  #   when: has(args.namespace) && args.namespace == \"production\"
  #   effect: deny
"
    );
    Ok(StarterFiles {
        policy,
        tests: tests(&tools, &admin),
        levels: tools.values().map(|(level, _)| *level).collect(),
        raised,
    })
}

fn tests(tools: &Tools, admin: &str) -> String {
    let one =
        |wanted| tools.iter().find(|(_, (level, _))| *level == wanted).map(|(name, needs)| (quoted(name), *needs));
    let samples: Vec<_> = [Level::Read, Level::Confirm, Level::Destructive].into_iter().filter_map(one).collect();
    let row = |has: Role| {
        let cell = |(name, (level, role)): &(String, (Level, Role))| {
            format!(
                "{name}: {}",
                if has < *role {
                    "role_too_low"
                } else if *level == Level::Read {
                    "allow"
                } else {
                    "held"
                }
            )
        };
        samples.iter().map(cell).collect::<Vec<_>>().join(", ")
    };
    let mut text = format!(
        "# `sayso policy test` runs these against policy.yaml.
version: 1
cases:
  - name: who may use what
    table:
      {admin}: {{{}}}
      {OTHER_PERSON}: {{{}}}

  - name: a tool that is not listed is refused
    check: {{tool: not_listed, level: read, subject: {admin}}}
    expect: unknown_tool
",
        row(Role::Admin),
        row(Role::Viewer)
    );
    if let Some((tool, _)) = samples.last().filter(|(_, (level, _))| *level > Level::Read) {
        text += &format!(
            "
  - name: a write waits for the person who asked, and runs once
    story:
      - {{check: &write {{tool: {tool}, subject: {admin}}}, expect: held}}
      - {{reply: {{subject: {OTHER_PERSON}, text: approve}}, expect: not_requester}}
      - {{reply: {{subject: {admin}, text: approve}}, expect: approved}}
      - {{check: *write, expect: allow}}
      - {{check: *write, expect: held}}
"
        );
    }
    text
}
