//! Each sidecar's word of itself, from which any of them can show the fleet.

use std::time::{Duration, Instant};

use super::{Shipper, audit_source, connection::Connection};
use crate::{
    audit::StreamError,
    proto::{self, SidecarStatus},
    store::StoreError,
};

const REPORT_EVERY: Duration = Duration::from_secs(10);

/// It also drops the rows of those that have been silent for a day.
const REPORT: &str = "with gone as (delete from sayso.sidecars where sidecar in (
        select sidecar from sayso.sidecars where sidecar <> $1 and contact_time < now() - interval '1 day' for update skip locked
    ))
    insert into sayso.sidecars values ($1, $2, $3, $4, $5, $6, $7, now()) on conflict (sidecar) do update
    set (agent, host, version, policy_version, policy_refused, executor, contact_time) = ($2, $3, $4, $5, $6, $7, now())";
const LIST: &str = "select *, contact_time < now() - interval '30 seconds' as silent from sayso.sidecars
    order by agent, host, sidecar limit 2000";

/// What the database was last told, and when.
#[derive(Default)]
pub struct Reported {
    last: Option<(SidecarStatus, Instant)>,
    has_left: bool,
}

impl Shipper {
    /// Tells the database, if anything has changed or that is due. It blocks. A failure shows as silence.
    pub fn report(&self, status: SidecarStatus) {
        let state = &mut *self.state.blocking_lock();
        let is_known = |(told, when): &(_, Instant)| *told == status && when.elapsed() < REPORT_EVERY;
        if state.reported.has_left || state.is_failing || state.reported.last.as_ref().is_some_and(is_known) {
            return;
        }
        let SidecarStatus { sidecar, agent, host, version, policy_version, policy_refused, executor, .. } = &status;
        let told = state.connection.query(
            REPORT,
            &[&&**sidecar, &&**agent, &&**host, &&**version, &&**policy_version, policy_refused, executor],
        );
        state.reported.last = told.ok().map(|_| (status, Instant::now()));
    }

    /// A sidecar that stops on purpose is not missed.
    pub async fn leave(&self, sidecar: String) {
        self.state.lock().await.reported.has_left = true;
        let leave = move |connection: &mut Connection| {
            connection.query("delete from sayso.sidecars where sidecar = $1", &[&&*sidecar]).map(drop)
        };
        audit_source::query(self, leave).await.ok();
    }

    pub async fn sidecars(&self) -> Result<Vec<SidecarStatus>, StreamError> {
        let status = |row: tokio_postgres::Row| -> Result<_, StoreError> {
            Ok(SidecarStatus {
                sidecar: row.try_get("sidecar")?,
                agent: row.try_get("agent")?,
                host: row.try_get("host")?,
                version: row.try_get("version")?,
                policy_version: row.try_get("policy_version")?,
                policy_refused: row.try_get("policy_refused")?,
                executor: row.try_get("executor")?,
                contact_time: Some(proto::timestamp(row.try_get("contact_time")?)),
                silent: row.try_get("silent")?,
            })
        };
        audit_source::query(self, move |connection| connection.query(LIST, &[])?.into_iter().map(status).collect())
            .await
    }
}
