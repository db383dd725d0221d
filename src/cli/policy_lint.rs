//! `sayso policy lint`

use std::path::PathBuf;

use anyhow::Result;
use sayso_core::policy::{Finding, Policy, PolicyError, Sources};
use serde_json::json;

use super::{
    Exit,
    display::{BAD, GOOD, escape, output, paint},
};

#[derive(clap::Args)]
pub struct Args {
    /// The policy
    #[arg(env = "SAYSO_POLICY", default_value = "policy.yaml")]
    file: PathBuf,
    /// `github` prints annotations for GitHub Actions
    #[arg(long, value_enum, default_value_t = Format::Text, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Github,
}

pub fn run(args: Args, json: bool) -> Result<Exit> {
    let findings = Policy::load(&args.file, &mut Sources::default())
        .map_or_else(|error| vec![invalid(error)], |policy| policy.lint());
    if json || args.format == Format::Json {
        output::print_json(&json!({"findings": findings}))?;
    } else if findings.is_empty() {
        output::print(&format!("{} no findings", paint(GOOD, "ok:")))?;
    } else {
        findings.iter().try_for_each(|finding| {
            output::print(&if args.format == Format::Github { annotation(finding) } else { line(finding) })
        })?;
    }
    Ok(if findings.is_empty() { Exit::Ok } else { Exit::Refused })
}

fn invalid(PolicyError { file, mistake }: PolicyError) -> Finding {
    let message =
        if mistake.key.is_empty() { mistake.problem } else { format!("{}: {}", mistake.key, mistake.problem) };
    Finding { check: "invalid", file: file.display().to_string(), line: mistake.line, tool: None, rule: None, message }
}

fn line(Finding { check, file, line, message, .. }: &Finding) -> String {
    format!("{}:{line}: {} {}", escape::text(file), paint(BAD, format!("{check}:")), escape::text(message))
}

fn annotation(Finding { check, file, line, message, .. }: &Finding) -> String {
    let [file, message] = [file, message].map(|text| escape::text(text).replace('%', "%25"));
    format!(
        "::error file={},line={},title={check}::{message}",
        file.replace(':', "%3A").replace(',', "%2C"),
        line.max(&1)
    )
}
