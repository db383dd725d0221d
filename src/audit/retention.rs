//! Retention. Age removes whole segments. Size only thins them down to their retained events, so
//! that a flood of checks cannot push out the record of a write.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
};

use sayso_core::{
    policy::Retention,
    time::{Span, Time},
};

use super::{
    JournalError,
    index::Catalog,
    segment::{Segment, sync_dir},
};

/// A thinned file grows until it passes this size. Each addition copies and indexes all of it again.
pub const MOST_JOINED_BYTES: u64 = 1 << 20;

pub fn segment_size(retention: Retention) -> u64 {
    (retention.max_size / 8).clamp(64 << 10, 8 << 20)
}

pub fn segment_age(retention: Retention) -> Span {
    (retention.keep_for / 8).min(Span::days(1))
}

/// Removes and thins `segments`, except for the last, which is still being written.
pub fn apply(
    dir: &Path,
    catalog: &Catalog,
    mut segments: Vec<Segment>,
    retention: Retention,
    needed_after: u64,
    now: Time,
) -> Result<(), JournalError> {
    // A segment's events are all older than the next one's first, unless the clock was set back between them.
    while let [oldest, next, ..] = &segments[..]
        && next.first - 1 <= needed_after
        && start_time(next)?.max(start_time(oldest)?) < now - retention.keep_for
    {
        catalog.change(|| oldest.remove())?;
        sync_dir(dir)?;
        segments.remove(0);
    }

    let (thinned, whole): (Vec<_>, Vec<_>) = segments.into_iter().partition(|segment| segment.thinned);
    let size =
        |segments: &[Segment]| -> io::Result<u64> { segments.iter().map(|s| Ok(s.path.metadata()?.len())).sum() };
    // A quarter of the space is always left for recent checks, however many retained events there are.
    let room = retention.max_size.saturating_sub(size(&thinned)?).max(retention.max_size / 4);
    let mut excess = size(&whole)?.saturating_sub(room);
    let mut target = thinned.into_iter().next_back();
    for segment in &whole[..whole.len().saturating_sub(1)] {
        if excess == 0 {
            break;
        }
        excess = excess.saturating_sub(segment.path.metadata()?.len());
        target = Some(thin(dir, catalog, segment, target, retention)?);
    }
    Ok(())
}

fn start_time(segment: &Segment) -> Result<Time, JournalError> {
    Ok(segment.header()?.map_or(Time::MAX_UTC, |header| header.time))
}

/// Moves the segment's retained events to the end of `previous`, or to a new file where that is
/// large or old. A crash leaves them in both places, which readers and the next pass allow for.
fn thin(
    dir: &Path,
    catalog: &Catalog,
    segment: &Segment,
    previous: Option<Segment>,
    retention: Retention,
) -> Result<Segment, JournalError> {
    let joined = match previous {
        Some(previous)
            if previous.first < segment.first
                && !previous.compressed
                && previous.path.metadata()?.len() < segment_size(retention).min(MOST_JOINED_BYTES)
                && start_time(segment)? - start_time(&previous)? < segment_age(retention) =>
        {
            Some(previous)
        }
        _ => None,
    };
    let draft_path = dir.join("thinning.tmp");
    let mut draft = BufWriter::new(File::create(&draft_path)?);
    let mut copied = 0;
    for source in joined.iter().chain([segment]) {
        let mut lines = source.open()?;
        while let Some(link) = lines.next()? {
            if link.previous_retained.is_some() && link.sequence > copied {
                draft.write_all(&lines.line)?;
                copied = link.sequence;
            }
        }
        lines.must_have_ended_whole()?;
    }
    draft.into_inner().map_err(io::Error::from)?.sync_data()?;
    let target = joined.unwrap_or_else(|| Segment::new(dir, segment.first, true));
    catalog.publish(&draft_path, &target)?;
    catalog.change(|| segment.remove())?;
    sync_dir(dir)?;
    // Otherwise a pass over many compressed segments could fill the disk with their plain lines.
    if segment.compressed && target.path.metadata()?.len() >= MOST_JOINED_BYTES {
        return catalog.compress(&target).map(|()| target.in_form(true));
    }
    Ok(target)
}
