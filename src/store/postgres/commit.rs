//! One try at committing a transaction: its events as a signed bundle, its changes, and the scopes that it rests on.

use std::{collections::BTreeMap, sync::Arc};

use arc_swap::ArcSwap;
use sayso_core::policy::Policy;

use super::{connection::Connection, follow::Revision};
use crate::{
    audit::{Bundle, Head},
    identity::SigningKey,
    store::{
        StoreError, Txn,
        archive::number_of,
        queue::Lane,
        record::keys,
        scopes::{FLEET, Scope, Scopes},
    },
};

/// Scopes share this many locks, so that no commit can fill the database's table of them. Two that share one wait for
/// each other, and do not conflict.
const LOCKS: i64 = 1024;
/// The freezes' own. It comes last, so a freeze never waits for a commit that is itself waiting.
pub const FLEET_LOCK: i32 = LOCKS as i32 + 1;

const COMMIT: &str =
    "call sayso.commit($1, $2, $3, $4, $5, $6, $7, $8, $9, row(null, null, $10, $11, $12, $13, $14, $15,
    $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, false, null, null)::sayso.pending, null)";

pub enum Outcome {
    /// With the new end of the chain.
    Done(Head),
    /// Something that it read has changed, or a lock that it needs is taken.
    Stale,
    /// One of the archive's lists that it took to be empty is not.
    Listed,
}

/// What a sidecar's commits are made with.
pub struct Author {
    pub agent: String,
    pub policy: Arc<ArcSwap<Policy>>,
    pub signing_key: Arc<ArcSwap<SigningKey>>,
}

impl Author {
    /// Adds to the `chain` that ends at `head`, if the transaction still holds for a replica at this `revision`.
    pub fn commit(
        &self,
        connection: &mut Connection,
        revision: &Revision,
        (chain, head): (&str, Head),
        txn: &Txn,
        lane: Lane,
    ) -> Result<Outcome, StoreError> {
        let bundle = Bundle::seal(chain, head, &revision.hash, txn.now, &txn.events, &self.signing_key.load())?;
        let mut changes = (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (id, (agent, bytes)) in &txn.view.payloads {
            changes.extend([(keys::approval(id), true, Some(agent.clone()), None, bytes.clone())]);
        }
        let mut lists = (Vec::new(), Vec::new(), Vec::new());
        for record in &txn.view.changed {
            let agent = record.is_private().then(|| self.agent.clone());
            changes.extend([(record.key(), false, agent, record.forget_time(), serde_json::to_vec(record)?)]);
            let change = changes.0.len() as i32;
            lists.extend(record.lists().into_iter().map(|(list, time)| (number_of(&list), time, change)));
        }
        let mut terms: Vec<_> = txn.events.iter().flat_map(|event| event.terms()).collect();
        terms.sort_unstable();
        terms.dedup();

        let scopes = txn.view.scopes.borrow();
        let (read, slack) = reads(&scopes);
        let [hash, retained] = bundle.end.text();
        // A commit holds its locks for a moment. One that cannot have them soon is up against a turn, and should queue.
        let patience = if lane == Lane::Urgent { "2s" } else { "250ms" };
        let row = connection.query_one(
            COMMIT,
            &[
                &revision.fleet.as_str(),
                &(revision.sequence as i64),
                &revision.hash.as_str(),
                &(head.sequence as i64),
                &read,
                &slack,
                &scopes.taken_as_empty,
                &locks(&scopes),
                &patience,
                &chain,
                &(bundle.end.sequence as i64),
                &hash,
                &retained,
                &bundle.signature.as_str(),
                &txn.now,
                &(txn.steady + self.policy.load().retention.keep_for),
                &terms,
                &scopes.written,
                &lists.0,
                &lists.1,
                &lists.2,
                &changes.0,
                &changes.1,
                &changes.2,
                &changes.3,
                &changes.4,
                &bundle.lines.as_slice(),
            ],
        )?;
        Ok(match row.try_get(0)? {
            "done" => Outcome::Done(bundle.end),
            "listed" => Outcome::Listed,
            _ => Outcome::Stale,
        })
    }
}

/// Whether nothing has changed that a transaction read, which itself changes nothing.
pub fn still_holds(connection: &mut Connection, revision: &Revision, txn: &Txn) -> Result<bool, StoreError> {
    let (read, slack) = reads(&txn.view.scopes.borrow());
    let Revision { fleet, sequence, hash, chain, event, .. } = revision;
    let row = connection.query_one(
        "select sayso.still_holds($1, $2, $3, $4, $5, $6, $7)",
        &[&fleet.as_str(), &(*sequence as i64), &hash.as_str(), &chain.as_str(), &(*event as i64), &read, &slack],
    )?;
    Ok(row.try_get(0)?)
}

fn reads(scopes: &Scopes) -> (Vec<Scope>, Vec<i32>) {
    scopes.read.iter().map(|(scope, slack)| (*scope, i32::try_from(*slack).unwrap_or(i32::MAX))).unzip()
}

/// The locks of these scopes, in the one order in which all take them. Those that are only read are shared, and negative.
pub fn locks(scopes: &Scopes) -> Vec<i32> {
    let lock = |scope: &Scope| if *scope == FLEET { FLEET_LOCK } else { scope.rem_euclid(LOCKS) as i32 + 1 };
    let shared = scopes.read.keys().map(lock).map(|number| (number, -number));
    let exclusive = scopes.written.iter().map(lock).map(|number| (number, number));
    let mut locks = BTreeMap::from_iter(shared);
    locks.extend(exclusive);
    locks.into_values().collect()
}
