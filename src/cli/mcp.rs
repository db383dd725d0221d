//! `sayso mcp`

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use http::{HeaderMap, HeaderName, HeaderValue};
use sayso_core::{address::safe_url, text::read_text};

use super::{
    Exit,
    connection::{Client, Connection, Credential},
    display::{escape, output},
    label_arg::LabelArg,
    logging::LogArg,
};
use crate::agents::mcp::{self, Settings, Target};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("server").required(true))]
pub struct Args {
    /// Who the calls are made for
    #[arg(long, env = "SAYSO_SUBJECT", required_unless_present_any = ["list_tools", "requester_token_file"])]
    subject: Option<String>,
    /// A file with that person's JWT, which is read for each call and verified by the sidecar. It replaces --subject
    #[arg(long, env = "SAYSO_REQUESTER_TOKEN_FILE", value_name = "FILE")]
    requester_token_file: Option<PathBuf>,
    /// How long a held call waits for its answer. Keep it under the client's own time-out
    #[arg(long, value_name = "DURATION", default_value = "45s", value_parser = humantime::parse_duration)]
    wait: Duration,
    /// Goes before each tool's name in the policy and the audit, as in github/
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    prefix: String,
    /// The conversation in which people are asked
    #[arg(long, default_value = "mcp")]
    conversation: String,
    #[command(flatten)]
    label: LabelArg,
    /// Print the server's tools as a manifest, to review and pin, and exit
    #[arg(long)]
    list_tools: bool,
    /// A Streamable HTTP server, in place of a command
    #[arg(long, group = "server")]
    url: Option<String>,
    /// A file of `Name: value` lines to send to that server, such as its Authorization
    #[arg(long, value_name = "FILE", requires = "url")]
    header_file: Option<PathBuf>,
    /// The server's own command, after --
    #[arg(last = true, group = "server")]
    command: Vec<OsString>,
    #[command(flatten)]
    log: LogArg,
    #[command(flatten)]
    connection: Connection,
}

/// No error quotes the file, because it holds credentials.
fn headers(path: &Path) -> Result<HeaderMap> {
    let text = read_text(path, 64 * 1024).with_context(|| format!("cannot read {}", path.display()))?;
    let header = |line: &str| {
        let (name, value) = line.split_once(':')?;
        Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::try_from(value.trim()).ok()?))
    };
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    lines
        .map(|(line, number)| {
            header(line).with_context(|| format!("{}:{number}: expected `Name: value`", path.display()))
        })
        .collect()
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    args.log.start(json);
    let target = match &args.url {
        // The URL is checked here because clap's error would quote it, and it may hold a key.
        Some(url) => Target::Url {
            url: safe_url(url).map_err(anyhow::Error::msg).context("--url")?,
            headers: args.header_file.as_deref().map(headers).transpose()?.unwrap_or_default(),
            header_file: args.header_file,
        },
        None => Target::Command(args.command),
    };
    if args.list_tools {
        let manifest = serde_json::to_string_pretty(&mcp::manifest(target, &args.prefix).await?)?;
        return output::print(&manifest.split('\n').map(escape::text).collect::<Vec<_>>().join("\n"))
            .map(|()| Exit::Ok);
    }
    if !args.prefix.is_empty() {
        let prefix = escape::text(&args.prefix);
        tracing::warn!(
            "with --prefix, the policy must name each tool `{prefix}NAME`: a rule for plain `NAME` does not apply"
        );
    }
    let settings = Settings {
        subject: args.subject.unwrap_or_default(),
        requester_token_file: args.requester_token_file,
        conversation: args.conversation,
        prefix: args.prefix,
        wait: args.wait,
        labels: args.label.labels()?,
    };
    mcp::run(settings, Client::connect_lazy(args.connection.options(Credential::Agent)?)?, target)
        .await
        .map(|()| Exit::Ok)
}
