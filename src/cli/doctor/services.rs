//! The checks of what stands around the sidecar: identity providers, chat, and coding agents' hooks.

use std::{env, path::PathBuf};

use anyhow::{Result, bail};
use clap::ValueEnum;
use sayso_core::{
    address::safe_url,
    jwt::{JWKS_LIMIT, KeySet},
    policy::{Issuer, KeySource, Policy},
};

use super::{Check, Finding};
use crate::{
    agents::{
        hook::Agent,
        setup::{self, test_call},
    },
    approvers::{console, google_chat::ServiceAccount, slack::Slack},
    system::web,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Chat")]
pub struct Chat {
    /// Sign in to Slack with this bot's token
    #[arg(long, env = "SAYSO_SLACK_BOT_TOKEN_FILE", value_name = "FILE")]
    slack_bot_token_file: Option<PathBuf>,
    /// Slack's Web API
    #[arg(long, env = "SAYSO_SLACK_API_URL", value_name = "URL", default_value = "https://slack.com/api", value_parser = safe_url)]
    slack_api_url: String,
    /// Sign in to Google with this service account's key
    #[arg(long, env = "SAYSO_GOOGLE_KEY_FILE", value_name = "FILE")]
    google_key_file: Option<PathBuf>,
}

impl Chat {
    pub(super) async fn check(self) -> Vec<Finding> {
        let check = Check("chat");
        let mut findings = Vec::new();
        if let Some(file) = self.slack_bot_token_file {
            findings.push(match Slack::connect(self.slack_api_url, file).await {
                Ok(_) => check.ok("Slack takes the bot's token"),
                Err(error) => {
                    check.fault(format!("{error:#}"), "Copy the token from the app's OAuth & Permissions page.")
                }
            });
        }
        if let Some(file) = self.google_key_file {
            findings.push(match ServiceAccount::sign_in(file).await {
                Ok(_) => check.ok("Google takes the service account's key"),
                Err(error) => check.fault(format!("{error:#}"), "Make a new JSON key for the app's service account."),
            });
        }
        or_skipped(findings, check, "pass --slack-bot-token-file or --google-key-file")
    }
}

fn or_skipped(findings: Vec<Finding>, check: Check, why: &str) -> Vec<Finding> {
    if findings.is_empty() { vec![check.skipped(why)] } else { findings }
}

pub async fn providers(policy: Option<&Policy>) -> Vec<Finding> {
    let check = Check("provider");
    let mut findings = Vec::new();
    for issuer in policy.iter().flat_map(|policy| &policy.issuers) {
        let name = &issuer.name;
        findings.push(match unusable_keys(issuer).await {
            Ok(keys) if keys.is_empty() => check.ok(format!("{name} has keys that Sayso can use")),
            Ok(keys) => check.warning(
                format!("{name} has keys that Sayso cannot use: {}", keys.join("; ")),
                "That matters only if it signs tokens with those.",
            ),
            Err(error) => check
                .fault(format!("{name}: {error:#}"), "Its `jwks_url` is the `jwks_uri` of its OpenID configuration."),
        });
    }
    if let Some(sign_in) = policy.and_then(|policy| policy.console.sign_in.as_ref()) {
        findings.push(match console::Provider::discover(&sign_in.issuer).await {
            Ok(_) => check.ok(format!("{} offers sign-in", sign_in.issuer)),
            Err(error) => check.fault(
                format!("sign-in at {}: {error:#}", sign_in.issuer),
                "Write the `issuer` exactly as its OpenID configuration does.",
            ),
        });
    }
    or_skipped(findings, check, "the policy names none")
}

async fn unusable_keys(issuer: &Issuer) -> Result<Vec<String>> {
    Ok(match &issuer.keys {
        KeySource::File(keys) => keys.unusable(),
        KeySource::Url(url) => {
            KeySet::from_jwks(&web::get(url, JWKS_LIMIT).await?).map_err(anyhow::Error::msg)?.unusable()
        }
    })
}

pub async fn hooks() -> Vec<Finding> {
    let check = Check("hooks");
    let mut findings = Vec::new();
    for &agent in Agent::value_variants() {
        findings.extend(match try_hook(agent).await {
            Ok(is_installed) => {
                is_installed.then(|| check.ok(format!("a test read passed through {}'s hook", agent.title())))
            }
            Err(error) => Some(
                check.fault(format!("{}: {error:#}", agent.title()), format!("Run `sayso setup {}`.", agent.name())),
            ),
        });
    }
    or_skipped(findings, check, "no coding agent has any; `sayso setup` adds them")
}

/// Returns whether the agent has Sayso's hooks.
async fn try_hook(agent: Agent) -> Result<bool> {
    let Some(command) = setup::installed(agent)? else { return Ok(false) };
    if let Some(change) = setup::plan(agent, Some(&command))?.first() {
        bail!("Sayso's entries in {} are missing or have been changed", change.path.display());
    }
    if let Some(why) = test_call::read(agent, &command, &env::temp_dir().join("sayso-test-call.txt")).await? {
        bail!("a plain read did not pass: {why}");
    }
    Ok(true)
}
