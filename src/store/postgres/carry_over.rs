//! Takes a lone sidecar's live state into the fleet that it joins.
//!
//! The state goes in parts, each one event of a chain that is named after the sidecar's journal. The database takes each
//! event of a chain once. So a sidecar that is killed goes on where it was, and a copy of its folder revives nothing.

use super::{
    commit::{Author, Outcome},
    connection::Connection,
    follow::{self, Revision},
    rows,
};
use crate::{
    audit::{Event, Head},
    proto::EventKind,
    store::{
        ClockSteps, RealClock, Record, Replica, StoreError, Txn, View, authority::Position, embedded, queue::Lane,
        record::keys, scopes::Scopes,
    },
};

/// A part ends at this many records, or at this many bytes of payloads.
const PART_RECORDS: usize = 500;
const PART_BYTES: usize = 2 << 20;

/// The position of a replica whose state is on its way, as this chain. A lone sidecar refuses it, or an approval could
/// be spent on both sides.
fn half_way(chain: &str) -> Position {
    Position { sequence: 1, own: Some((chain.into(), 0)), ..follow::unknown_position() }
}

pub fn is_half_way(position: &Position) -> bool {
    position.sequence == 1 && position.source == follow::unknown_position().source
}

pub fn is_due(replica: &Replica) -> Result<bool, StoreError> {
    Ok(replica.position()?.is_some_and(|ours| is_half_way(&ours) || embedded::is_lone_position(&ours)))
}

pub fn run(
    connection: &mut Connection,
    author: &Author,
    newest: &Revision,
    replica: &Replica,
    clock: &RealClock,
) -> Result<(), StoreError> {
    let chain = format!("{}-lone", newest.chain);
    let found = connection.query("select sequence, hash, lasting from sayso.chains where chain = $1", &[&&*chain])?;
    let mut head = found.first().map_or(Ok(Head::EMPTY), rows::head)?;
    let begun = replica.position()?.filter(is_half_way);
    if begun.is_none() {
        if has_joined(connection, &chain[newest.fleet.len()..])? {
            tracing::warn!(
                "this state folder, or a copy of it, has joined this fleet before; its state is not taken again"
            );
            return Ok(());
        }
        replica.apply(replica.view()?, Some(&half_way(&chain)))?;
    }
    replica.sync()?;

    let fleet_steps = match fleet_record(connection, keys::CLOCK_STEPS)? {
        Some(Record::ClockSteps(steps)) => steps,
        _ => ClockSteps::default(),
    };
    let lone = replica.view()?;
    let mut records = live_records(&lone, &fleet_steps)?;
    // It began with another database, or before a restore. What had arrived may have been spent or revoked since.
    if begun.is_some_and(|begun| begun != half_way(&chain)) {
        tracing::warn!("this join began before a restore or with another database, so it carries over no approvals");
        records.retain(|record| !matches!(record, Record::Approval(_) | Record::Standing(_)));
    }
    let mut records = records.into_iter().peekable();
    for number in 1.. {
        if records.peek().is_none() {
            break;
        }
        let mut txn = Txn::new(replica.view()?, clock.read());
        let mut part = Vec::new();
        while let Some(record) = records.next_if(|_| part.len() < PART_RECORDS && txn.size < PART_BYTES) {
            if let Record::Approval(approval) = &record {
                txn.save_payload(approval, &lone.payload(approval)?)?;
            }
            part.push(record);
        }
        if number <= head.sequence {
            continue;
        }
        let (part, shared) = without_outlasted(connection, part)?;
        let message = format!("{} records were carried over from a lone sidecar", part.len());
        txn.put(part, Event { agent: author.agent.clone(), message, ..Event::new(EventKind::Checkpoint) })?;
        // Nobody else has the other records, so no other commit bears on them.
        txn.view.scopes.get_mut().read = shared.read;
        match author.commit(connection, newest, (&chain, head), &txn, Lane::Urgent)? {
            Outcome::Done(end) => head = end,
            _ => return Err(StoreError::Failed("the lone sidecar's state could not be carried over yet".into())),
        }
    }
    replica.apply(replica.view()?, Some(&follow::unknown_position()))
}

/// A chain's name begins with the fleet's, which a restore changes, so only its ending is compared.
fn has_joined(connection: &mut Connection, ending: &str) -> Result<bool, StoreError> {
    let sql = "select exists (select from sayso.chains where chain like '%' || $1)";
    Ok(connection.query_one(sql, &[&ending])?.try_get(0)?)
}

/// The fleet may have the same mark, or a claim on the same conversation, and then the one that lasts longer stays.
/// Also returns the scopes of those, which must not change meanwhile.
fn without_outlasted(connection: &mut Connection, part: Vec<Record>) -> Result<(Vec<Record>, Scopes), StoreError> {
    let mut scopes = Scopes { read: Default::default(), ..Scopes::default() };
    let mut kept = Vec::new();
    for record in part {
        if matches!(record, Record::Mark(_) | Record::Claim(_)) {
            scopes.read_record(&record);
            if fleet_record(connection, &record.key())?
                .is_some_and(|theirs| theirs.forget_time() >= record.forget_time())
            {
                continue;
            }
        }
        kept.push(record);
    }
    Ok((kept, scopes))
}

fn fleet_record(connection: &mut Connection, key: &str) -> Result<Option<Record>, StoreError> {
    let row = connection.query_one("select sayso.record($1)", &[&key])?;
    Ok(row.try_get::<_, Option<&[u8]>>(0)?.map(serde_json::from_slice).transpose()?)
}

/// Freezes come first, and rejections before the standing approvals that they hold back.
fn live_records(lone: &View, fleet_steps: &ClockSteps) -> Result<Vec<Record>, StoreError> {
    let set_back = lone.clock_steps()?.set_back;
    let kinds = [
        keys::FREEZE,
        keys::PUBLIC_KEY,
        keys::COUNTED_CALL,
        keys::MARK,
        keys::REJECTION_TOLD,
        keys::CLAIM,
        keys::APPROVAL,
        keys::STANDING,
    ];
    let mut records = kinds.iter().map(|kind| lone.records(kind)).collect::<Result<Vec<_>, _>>()?.concat();
    records.retain(|record| record.is_live() && !matches!(record, Record::Approval(one) if !lone.is_own(one)));
    for record in &mut records {
        if let Record::Standing(standing) = record {
            standing.expire_time = standing.deadline(set_back);
            standing.set_back = fleet_steps.set_back;
        }
    }
    Ok(records)
}
