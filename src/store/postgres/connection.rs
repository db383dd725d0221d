//! One connection, used by blocking calls that each have a deadline. Any failure drops it, and the
//! next call connects again.

use std::time::Duration;

use sayso_core::time::Time;
use tokio::{runtime::Runtime, task::JoinHandle, time::timeout};
use tokio_postgres::{
    Client, Row,
    error::SqlState,
    types::{ToSql, Type},
};

use super::{
    Target,
    error::{describe, is_misconfiguration},
};
use crate::store::StoreError;

/// How long one host may take to connect, or one statement to finish.
const DEADLINE: Duration = Duration::from_secs(2);
/// A migration gets longer, because it may rewrite a large table.
const MIGRATION_DEADLINE: Duration = Duration::from_secs(600);

/// Ends statements that have run past the deadline, since no sidecar is still waiting for them. Otherwise one that
/// waits for a lock would hold a connection, and one that was cut off halfway would hold the head row's lock for hours.
/// A statement that waits for a standby is spared, because ending it would show its commit before the standby has it.
const END_ABANDONED: &str = "select pg_terminate_backend(pid) from pg_stat_activity
    where application_name = 'sayso' and usename = current_user and datname = current_database() and state = 'active'
        and wait_event_type in ('Client', 'Lock') and query_start < now() - interval '2 seconds'";

pub struct Connection {
    target: Target,
    writes: bool,
    host: usize,
    open: Option<(Client, JoinHandle<()>)>,
    /// The caller's own thread runs this, and only during a call.
    runtime: Runtime,
}

/// Statements are not prepared, because a pooler would lose them, so each parameter has to state its type.
pub trait Param: ToSql + Sync {
    fn kind(&self) -> Type;
}

macro_rules! params {
    ($($rust:ty => $kind:ident),*) => {$(
        impl Param for $rust {
            fn kind(&self) -> Type {
                Type::$kind
            }
        }
    )*};
}

params!(
    bool => BOOL, i32 => INT4, i64 => INT8, &str => TEXT, Time => TIMESTAMPTZ, &[u8] => BYTEA, Option<Vec<u8>> => BYTEA,
    Vec<String> => TEXT_ARRAY, Vec<Option<String>> => TEXT_ARRAY,
    Vec<Vec<u8>> => BYTEA_ARRAY, Vec<Option<Time>> => TIMESTAMPTZ_ARRAY, Vec<Time> => TIMESTAMPTZ_ARRAY,
    Option<Time> => TIMESTAMPTZ, Option<i64> => INT8, Vec<i64> => INT8_ARRAY, Vec<i32> => INT4_ARRAY, Vec<bool> => BOOL_ARRAY
);

impl Connection {
    /// A connection that `writes` skips hosts that are read-only standbys.
    pub fn new(target: Target, writes: bool) -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
        Ok(Self { target, writes, host: 0, open: None, runtime })
    }

    pub fn query(&mut self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>, StoreError> {
        let params: Vec<_> = params.iter().map(|param| (*param as &(dyn ToSql + Sync), param.kind())).collect();
        self.run(DEADLINE, async |client| {
            loop {
                // Under a stricter default isolation level, this is how a statement loses a race.
                match client.query_typed(sql, &params).await {
                    Err(error) if error.code() == Some(&SqlState::T_R_SERIALIZATION_FAILURE) => {}
                    outcome => return outcome,
                }
            }
        })
    }

    pub fn query_one(&mut self, sql: &str, params: &[&dyn Param]) -> Result<Row, StoreError> {
        self.query(sql, params)?.pop().ok_or_else(|| StoreError::Failed("the database has lost its head row".into()))
    }

    /// Gives every commit and shipment so far its place, from which on it can be read.
    pub fn place_pending(&mut self) -> Result<(), StoreError> {
        self.query("select sayso.place(true)", &[]).map(drop)
    }

    /// Runs one or more statements that take no parameters.
    pub fn execute(&mut self, sql: &str) -> Result<(), StoreError> {
        self.run(DEADLINE, async |client| client.batch_execute(sql).await)
    }

    pub fn execute_migration(&mut self, sql: &str) -> Result<(), StoreError> {
        self.run(MIGRATION_DEADLINE, async |client| client.batch_execute(sql).await)
    }

    /// Returns false if `interrupt` came first. The connection is then dropped, which undoes the statements.
    pub fn execute_until(&mut self, sql: &str, interrupt: impl Future<Output = ()>) -> Result<bool, StoreError> {
        let finished = self.run(DEADLINE, async |client| {
            tokio::select! {
                biased;
                outcome = client.batch_execute(sql) => outcome.map(|()| true),
                () = interrupt => Ok(false),
            }
        })?;
        if !finished {
            self.close();
        }
        Ok(finished)
    }

    /// Drops the connection if the server closed it while it was idle, so that the next call connects instead of
    /// failing.
    pub fn discard_if_closed(&mut self) {
        // Yielding lets the runtime poll the socket, and then lets the driver's task see what arrived.
        self.runtime.block_on(async {
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
        });
        if self.open.as_ref().is_some_and(|(client, _)| client.is_closed()) {
            self.close();
        }
    }

    /// Closing also rolls back any open transaction.
    pub fn close(&mut self) {
        if let Some((_, driver)) = self.open.take() {
            driver.abort();
            self.runtime.block_on(driver).ok();
        }
    }

    fn run<T>(
        &mut self,
        deadline: Duration,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, StoreError> {
        let connection = self.open.take().map_or_else(|| self.connect(), Ok)?;
        let (client, _) = self.open.insert(connection);
        let outcome = match self.runtime.block_on(async { timeout(deadline, work(client)).await }) {
            Ok(answer) => answer.map_err(StoreError::from),
            Err(_) => Err(StoreError::Failed("the database did not answer in time".into())),
        };
        outcome.inspect_err(|_| self.close())
    }

    /// Tries each host once, beginning with the one that last worked.
    fn connect(&mut self) -> Result<(Client, JoinHandle<()>), StoreError> {
        let mut failures = Vec::new();
        let mut is_misconfigured = false;
        for _ in 0..self.target.count() {
            let settings = self.target.settings(self.host, self.writes);
            let (config, tls) = settings.map_err(|error| StoreError::Failed(format!("{error:#}")))?;
            let why = match self.runtime.block_on(async { timeout(DEADLINE, config.connect(tls)).await }) {
                Ok(Ok((client, connection))) => {
                    let driver = self.runtime.spawn(async { drop(connection.await) });
                    if self.writes {
                        self.runtime
                            .block_on(async { timeout(DEADLINE, client.batch_execute(END_ABANDONED)).await })
                            .ok();
                    }
                    return Ok((client, driver));
                }
                Ok(Err(error)) => {
                    is_misconfigured |= is_misconfiguration(&error);
                    describe(error)
                }
                Err(_) => "no answer in time".into(),
            };
            failures.push(format!("{}: {why}", self.target.name(self.host)));
            self.host = (self.host + 1) % self.target.count();
        }
        let variant = if is_misconfigured { StoreError::Misconfigured } else { StoreError::Failed };
        Err(variant(format!("cannot connect to the database at {}", failures.join("; or at "))))
    }
}
