//! The ready-made policy for coding agents.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::client::escape::quoted;

const PLACEHOLDER: &str = "you@example.com";

/// The policy and its tests, with `subject` as the admin.
pub fn coding(subject: &str) -> [String; 2] {
    let files = [include_str!("presets/coding.yaml"), include_str!("presets/coding.test.yaml")];
    files.map(|text| text.replace(PLACEHOLDER, &quoted(subject)))
}

/// Adds a rule that keeps the agent from these files and folders, which must be real paths.
pub fn deny_paths(policy: &str, paths: &[PathBuf]) -> Result<String> {
    // YAML could take any other character for the end of a line.
    let fits = |letter: char| letter == ' ' || !(letter.is_control() || letter.is_whitespace());
    let prefix = |path: &PathBuf| {
        let text = path.to_str().filter(|text| text.chars().all(fits));
        let text = text.with_context(|| format!("a policy cannot name {}", quoted(&path.to_string_lossy())))?;
        Ok(format!("{}/", text.to_ascii_lowercase()))
    };
    // A list of strings in JSON is also one in CEL.
    let prefixes = Value::from(paths.iter().map(prefix).collect::<Result<Vec<_>>>()?);
    let (head, rules) = policy.split_once("\nrules:\n").context("the preset has no rules")?;
    Ok(format!(
        r#"{head}
rules:
  # Sayso's own files on this machine, in lower case. Change these paths if you move them.
  - name: not-the-gate-on-this-machine
    when: |
      {prefixes}.exists(own,
        (call.reads + call.writes).exists(p, (p.lowerAscii() + "/").startsWith(own))
        || (tool == "Grep" ? call.reads : call.searches).exists(p, own.startsWith(p.lowerAscii() + "/")))
    effect: deny
    message: this would reach Sayso's state or its policy, which are not the agent's to touch

{rules}"#
    ))
}
