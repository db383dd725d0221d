//! Opens a replica that has an older format, or was another agent's, by copying its records into a new one.
//!
//! Copying builds today's indexes, and leaves other agents' arguments behind, which sled would not erase.

use std::{
    fs::{self, File},
    io,
    path::Path,
    thread,
    time::Duration,
};

use super::{
    Replica, StoreError,
    postgres::{is_fleet_position, unknown_position},
    record::{Record, keys},
    replica::Purpose,
};

const FORMAT: &str = "2";

/// The agent whose payloads it holds. Empty for all.
fn owner(purpose: &Purpose) -> &str {
    if let Purpose::Fleet(agent) = purpose { agent } else { "" }
}

pub fn open(dir: &Path, purpose: &Purpose) -> Result<Replica, StoreError> {
    let new_dir = dir.with_extension("new");
    let old_dir = dir.with_extension("old");
    // A crash came between the two renames below, so the copy is whole.
    if old_dir.try_exists()? && !dir.try_exists()? && new_dir.try_exists()? {
        fs::rename(&new_dir, dir)?;
    }
    remove_if_there(&new_dir)?;
    remove_if_there(&old_dir)?;

    let replica = Replica::open_as_it_is(dir, purpose.clone())?;
    label(&replica, purpose)?;
    let view = replica.view()?;
    let format = view.draft.get(keys::FORMAT)?.unwrap_or_default();
    let stored_owner = view.draft.get(keys::OWNER)?;
    drop(view);
    if format != "1" && format != FORMAT {
        return Err(StoreError::Misconfigured(format!("{} was written by a newer Sayso: run that one", dir.display())));
    }
    let mut position = replica.position()?;
    let was_in_a_fleet = position.as_ref().is_some_and(is_fleet_position);
    if was_in_a_fleet && *purpose == Purpose::Lone {
        return Err(StoreError::Misconfigured(format!(
            "this state folder belongs to a fleet, whose freezes and limits would be lost: pass --store as before. \
             To leave the fleet on purpose, delete {}",
            dir.display()
        )));
    }
    if stored_owner.as_ref().is_some_and(|stored| **stored == *owner(purpose).as_bytes()) {
        return Ok(replica);
    }
    if was_in_a_fleet && stored_owner.is_some() {
        // It lacks the payloads of its new agent, which only a snapshot brings.
        position = Some(unknown_position());
    }

    tracing::info!("rebuilding the local store");
    let copy = Replica::open_as_it_is(&new_dir, purpose.clone())?;
    label(&copy, purpose)?;
    copy_records(&replica, &copy)?;
    copy.apply(copy.view()?, position.as_ref())?;
    copy.flush()?;
    drop((replica, copy));
    rustix::fs::syncfs(File::open(&new_dir)?).map_err(io::Error::from)?;
    fs::rename(dir, &old_dir)?;
    fs::rename(&new_dir, dir)?;
    fs::remove_dir_all(&old_dir)?;
    // sled's own threads can hold its lock for a moment after it is dropped.
    let reopen = || Replica::open_as_it_is(dir, purpose.clone());
    reopen().or_else(|_| {
        thread::sleep(Duration::from_secs(1));
        reopen()
    })
}

/// Gives a new, empty replica its format and its owner.
pub fn label(replica: &Replica, purpose: &Purpose) -> Result<(), StoreError> {
    let mut view = replica.view()?;
    if view.draft.get(keys::FORMAT)?.is_none() {
        view.draft.set(keys::FORMAT, Some(FORMAT.as_bytes()));
        view.draft.set(keys::OWNER, Some(owner(purpose).as_bytes()));
    }
    replica.apply(view, None)
}

fn copy_records(from: &Replica, to: &Replica) -> Result<(), StoreError> {
    let source = from.view()?;
    for entry in keys::RECORDS.iter().flat_map(|prefix| source.draft.scan(prefix, "")) {
        let record: Record = serde_json::from_slice(&entry?.1)?;
        let mut view = to.view()?;
        if let Record::Approval(approval) = &record
            && view.is_own(approval)
        {
            view.store_payload(&approval.id, &source.stored_payload(&approval.id)?)?;
        }
        // An older archive may not have it.
        view.write(record, true)?;
        view.draft.apply(false)?;
    }
    Ok(())
}

fn remove_if_there(dir: &Path) -> io::Result<()> {
    if dir.try_exists()? { fs::remove_dir_all(dir) } else { Ok(()) }
}
