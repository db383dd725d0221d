//! What the commands that read a range of the audit share.

use anyhow::{Result, ensure};
use chrono::{DateTime, TimeDelta, Utc};

use super::{
    connection::{Client, Connection, Credential},
    display::progress,
};
use crate::proto::{GetStatusRequest, StreamAuditRequest, StreamAuditResponse};

#[derive(clap::Args)]
pub struct AuditRange {
    /// Start this long ago (such as 7d), or at an RFC 3339 time [default: the oldest event kept]
    #[arg(long, value_name = "DURATION|TIME", value_parser = |text: &str| parse_time(text, Utc::now()))]
    pub since: Option<DateTime<Utc>>,
    /// End this long ago, or at an RFC 3339 time [default: now]
    #[arg(long, value_name = "DURATION|TIME", value_parser = |text: &str| parse_time(text, Utc::now()))]
    pub until: Option<DateTime<Utc>>,
    /// Whose events [default: the sidecar's own agent]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl AuditRange {
    /// Connects as the admin. It also returns the name of the agent whose events are wanted.
    pub async fn open(&self) -> Result<(Client, String)> {
        let client = self.connection.open(Credential::Admin).await?;
        let own = client.call(client.admin().get_status(GetStatusRequest::default())).await?.agent;
        Ok((client, self.agent.clone().unwrap_or(own)))
    }
}

pub async fn each_event(
    client: &Client,
    request: StreamAuditRequest,
    mut each: impl FnMut(StreamAuditResponse),
) -> Result<()> {
    // Any other filter that these commands send only saves time.
    let needs_filter = request.until.is_some();
    let spinner = progress("reading the audit");
    let mut count = 0_u64;
    let mut stream = client.call(client.admin().stream_audit(request)).await?;
    while let Some(item) = stream.message().await.map_err(|status| client.failure(&status))? {
        ensure_filtered(needs_filter, &item)?;
        each(item);
        count += 1;
        if count.is_multiple_of(1024) {
            spinner.set_message(format!("{count} events"));
        }
    }
    Ok(())
}

/// An older sidecar ignores the filters that it does not know, and its answer would pass for a filtered one.
pub fn ensure_filtered(needs_filter: bool, item: &StreamAuditResponse) -> Result<()> {
    ensure!(
        item.filtered || !needs_filter,
        "this sidecar is too old for --until, --actor, --verdict, --reason and --search; upgrade it, or leave them out"
    );
    Ok(())
}

pub fn parse_time(text: &str, now: DateTime<Utc>) -> Result<DateTime<Utc>, &'static str> {
    let ago = || now.checked_sub_signed(TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok()?);
    let time = DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc()).or_else(ago);
    let time = time.ok_or("expected a duration such as 15m, or a time such as 2030-01-31T09:00:00Z")?;
    Ok(time.max(DateTime::UNIX_EPOCH))
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_is_a_duration_or_a_time() {
        let now: DateTime<Utc> = "2030-01-31T09:00:00Z".parse().unwrap();
        assert_eq!(parse_time("90m", now), Ok(now - TimeDelta::minutes(90)));
        assert_eq!(parse_time("2030-01-31T10:00:00+01:00", now), Ok(now));
        assert_eq!(parse_time("5000y", now), Ok(DateTime::UNIX_EPOCH));
        for text in ["", "yesterday", "15", "2030-01-31", "99999999999y"] {
            assert!(parse_time(text, now).is_err(), "{text}");
        }
    }
}
