//! `sayso init`

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use sayso_core::call::Level;
use serde_json::json;

use super::{
    Exit,
    display::{GOOD, STRONG, escape, output, paint},
};
use crate::authoring::{init, preset, test_runner::tests_of};

const POLICY: &str = "policy.yaml";
const PLACEHOLDER: &str = "you@example.com";

#[derive(clap::Args)]
pub struct Args {
    /// A manifest, or an MCP tool list [default: three sample tools]
    manifest: Option<PathBuf>,
    /// The first admin
    #[arg(long, env = "SAYSO_SUBJECT", default_value = PLACEHOLDER, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    subject: String,
    /// Goes before each tool's name, as with `sayso mcp --prefix`
    #[arg(long, value_name = "TEXT", requires = "manifest")]
    prefix: Option<String>,
    /// Write a ready-made policy
    #[arg(long, value_name = "NAME", conflicts_with = "manifest")]
    preset: Option<Preset>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Preset {
    /// For coding agents, behind `sayso hook`
    Coding,
}

pub fn run(args: Args, json: bool) -> Result<Exit> {
    let starter = match args.preset {
        Some(Preset::Coding) => {
            init::check_admin(&args.subject)?;
            let [policy, tests] = preset::coding(&args.subject);
            init::StarterFiles { policy, tests, levels: Vec::new(), raised: Vec::new() }
        }
        None => init::generate(args.manifest.as_deref(), &args.prefix.unwrap_or_default(), &args.subject)?,
    };
    let files = [(PathBuf::from(POLICY), &starter.policy), (tests_of(Path::new(POLICY)), &starter.tests)];
    for (path, _) in &files {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists already; move it, or run this in another folder",
            path.display()
        );
    }
    for (path, text) in &files {
        fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }

    let next = format!("sayso policy test && sayso serve --policy {POLICY}");
    if json {
        return output::print_json(
            &json!({"files": files.map(|(path, _)| path), "raised": starter.raised, "next": next}),
        )
        .map(|()| Exit::Ok);
    }
    let count = |wanted: Level| format!("{} {wanted}", starter.levels.iter().filter(|level| **level == wanted).count());
    let tools = match args.preset {
        Some(_) => String::new(),
        None => format!("; tools: {}", [Level::Read, Level::Confirm, Level::Destructive].map(count).join(", ")),
    };
    output::print(&format!("{} {POLICY} and {}{tools}", paint(GOOD, "wrote"), files[1].0.display()))?;
    if !starter.raised.is_empty() {
        output::print(&format!(
            "Raised to confirm, since their names say that they write: {}",
            escape::text(&starter.raised.join(", "))
        ))?;
    }
    if args.subject == PLACEHOLDER {
        output::print(&format!("The admin is {PLACEHOLDER}: put your own name in both files."))?;
    }
    output::print(&format!("Next:\n  {}", paint(STRONG, next))).map(|()| Exit::Ok)
}
