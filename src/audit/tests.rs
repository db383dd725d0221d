use std::{fs, path::Path, sync::Arc};

use sayso_core::{policy::Retention, time::Span};

use super::{segment::Segment, *};
use crate::proto::EventKind;

const SMALL: Retention = Retention { keep_for: Span::days(1), max_size: 4096 };

fn verify(dir: &Path) -> Result<Report, JournalError> {
    super::verify(dir, None, crate::system::clock::now())
}

fn check() -> Event {
    Event { args_json: "x".repeat(500), ..Event::new(EventKind::Checked) }
}

fn write() -> Event {
    Event::new(EventKind::ApprovalUsed)
}

/// Each segment is a header, a check, a write and a check.
fn journal_of(dir: &Path, segments: usize) -> Arc<Journal> {
    let journal = Journal::open(dir).unwrap();
    for segment in 0..segments {
        if segment > 0 {
            journal.rotate(Event::new(EventKind::Checkpoint)).unwrap();
        }
        [check(), write(), check()].into_iter().for_each(|event| journal.append(&[event]).unwrap());
    }
    journal.sync().unwrap();
    Arc::new(journal)
}

fn drain(source: &mut JournalSource, until: u64) -> Result<Vec<(u64, String)>, StreamError> {
    let page = source.decode(until, until)?;
    Ok(page.into_iter().map(|(event, cursor)| (event.sequence, cursor)).collect())
}

fn sequences(journal: &Arc<Journal>, cursor: &str) -> Result<Vec<u64>, StreamError> {
    let events = drain(&mut JournalSource::at(journal.clone(), cursor, None)?, journal.sync().unwrap())?;
    Ok(events.into_iter().map(|(sequence, _)| sequence).collect())
}

#[test]
fn a_cut_at_any_byte_leaves_a_group_whole_or_gone() {
    let dir = tempfile::tempdir().unwrap();
    let path = Segment::new(dir.path(), 1, false).path;
    let journal = Journal::open(dir.path()).unwrap();
    let header = path.metadata().unwrap().len() as usize;
    journal.append(&[write(), write()]).unwrap();
    let whole = fs::read(&path).unwrap();
    for length in (header..whole.len()).step_by(7).chain([0, header - 1, whole.len() - 1, whole.len()]) {
        fs::write(&path, &whole[..length]).unwrap();
        Journal::open(dir.path()).unwrap().append(&[check()]).unwrap();
        assert_eq!(verify(dir.path()).unwrap().events, if length == whole.len() { 4 } else { 2 }, "{length}");
    }
}

#[test]
fn every_changed_byte_and_every_missing_line_or_file_is_found() {
    let dir = tempfile::tempdir().unwrap();
    drop(journal_of(dir.path(), 3));
    let middle = Segment::new(dir.path(), 5, false).path;
    let whole = fs::read(&middle).unwrap();
    let is_damage = |bytes: &[u8]| {
        fs::write(&middle, bytes).unwrap();
        // A changed digit can turn the format into a later one, which is refused too.
        matches!(verify(dir.path()), Err(JournalError::Damaged { .. } | JournalError::Newer(_)))
    };
    assert!(!is_damage(&whole));
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1;
        assert!(is_damage(&changed), "byte {at}");
    }
    let lines: Vec<_> = whole.split_inclusive(|byte| *byte == b'\n').collect();
    for line in 0..lines.len() {
        assert!(is_damage(&[&lines[..line], &lines[line + 1..]].concat().concat()), "without line {line}");
        assert!(is_damage(&[&lines[..=line], &lines[line..]].concat().concat()), "with line {line} twice");
    }
    assert!(is_damage(b""));
    fs::remove_file(&middle).unwrap();
    assert!(matches!(Reader::new(dir.path(), 4).next(12), Err(JournalError::Damaged { .. })));
    assert!(matches!(verify(dir.path()), Err(JournalError::Damaged { .. })));
}

#[test]
fn thinning_keeps_writes_and_shows_if_one_goes() {
    let dir = tempfile::tempdir().unwrap();
    let journal = journal_of(dir.path(), 4);
    journal.prune(SMALL, u64::MAX, crate::system::clock::now()).unwrap();
    assert_eq!(sequences(&journal, "").unwrap(), [1, 3, 5, 7, 9, 11, 13, 14, 15, 16]);
    assert_eq!(verify(dir.path()).unwrap().thinned_checks, 6);
    assert_eq!(Segment::list(dir.path()).unwrap().len(), 2);

    let kept = Segment::new(dir.path(), 1, true).path;
    let text = fs::read_to_string(&kept).unwrap();
    for line in text.split_inclusive('\n') {
        fs::write(&kept, text.replace(line, "")).unwrap();
        assert!(matches!(verify(dir.path()), Err(JournalError::Damaged { .. })), "{line}");
    }
}

#[test]
fn a_line_slipped_into_a_thinned_gap_is_found() {
    let dir = tempfile::tempdir().unwrap();
    let journal = Journal::open(dir.path()).unwrap();
    let header = journal.head();
    let mut forged = Vec::new();
    journal.append(&[check(), check(), write()]).unwrap();
    header
        .seal(
            journal.chain(),
            &chain::FormattedTime::of(crate::system::clock::now()),
            &chain::Unsealed::group(&[check()]).unwrap(),
            &mut forged,
        )
        .unwrap();

    let whole = Segment::new(dir.path(), 1, false).path;
    let text = fs::read(&whole).unwrap();
    let lines: Vec<_> = text.split_inclusive(|byte| *byte == b'\n').collect();
    fs::remove_file(whole).unwrap();
    for (between, verifies) in [(&b""[..], true), (&forged, false)] {
        fs::write(Segment::new(dir.path(), 1, true).path, [lines[0], between, lines[3]].concat()).unwrap();
        assert_eq!(verify(dir.path()).is_ok(), verifies);
    }
}

#[test]
fn a_reader_is_told_of_a_gap_unless_it_began_among_them() {
    let dir = tempfile::tempdir().unwrap();
    let journal = journal_of(dir.path(), 4);
    let mut slow = JournalSource::at(journal.clone(), "", None).unwrap();
    let (_, old_cursor) = drain(&mut slow, 3).unwrap().pop().unwrap();
    journal.prune(SMALL, u64::MAX, crate::system::clock::now()).unwrap();
    assert!(matches!(sequences(&journal, &old_cursor), Err(StreamError::Gone)));
    assert!(matches!(drain(&mut slow, 16), Err(StreamError::Gone)));

    let (_, new_cursor) = drain(&mut JournalSource::at(journal.clone(), "", None).unwrap(), 3).unwrap().pop().unwrap();
    assert_eq!(sequences(&journal, &new_cursor).unwrap(), [5, 7, 9, 11, 13, 14, 15, 16]);
}

#[test]
fn a_crash_while_thinning_repeats_and_loses_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let journal = journal_of(dir.path(), 4);
    let last_thinned = Segment::new(dir.path(), 9, false).path;
    let bytes = fs::read(&last_thinned).unwrap();
    journal.prune(SMALL, u64::MAX, crate::system::clock::now()).unwrap();
    fs::write(last_thinned, bytes).unwrap();
    assert_eq!(sequences(&journal, "").unwrap(), [1, 3, 5, 7, 9, 11, 12, 13, 14, 15, 16]);
    journal.prune(SMALL, u64::MAX, crate::system::clock::now()).unwrap();
    assert_eq!(sequences(&journal, "").unwrap(), [1, 3, 5, 7, 9, 11, 13, 14, 15, 16]);
}

#[test]
fn age_removes_only_what_the_store_no_longer_needs() {
    let dir = tempfile::tempdir().unwrap();
    let journal = journal_of(dir.path(), 4);
    let brief = Retention { keep_for: Span::zero(), max_size: 1 << 30 };
    for (needed_after, oldest) in [(3, 1), (7, 5), (16, 13)] {
        journal.prune(brief, needed_after, crate::system::clock::now()).unwrap();
        assert_eq!(verify(dir.path()).unwrap().first_sequence, oldest);
    }
}

#[test]
fn a_newer_format_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(Segment::new(dir.path(), 1, false).path, "{\"format\":3}\n").unwrap();
    assert!(matches!(Journal::open(dir.path()), Err(JournalError::Newer(3))));
}

/// A header, a check and a group of two, the same on every run.
fn sample() -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut head = Head::EMPTY;
    let time = chain::FormattedTime::of(crate::testing::at(0));
    for group in [
        vec![Event { format: FORMAT, ..Event::new(EventKind::Checkpoint) }],
        vec![Event::new(EventKind::Checked)],
        vec![write(), write()],
    ] {
        let group = chain::Unsealed::group(&group).unwrap();
        head = head.seal("0123456789abcdef", &time, &group, &mut bytes).unwrap();
    }
    bytes
}

proptest::proptest! {
#![proptest_config(crate::testing::seeded(400))]

#[test]
fn recovery_refuses_a_mangled_journal_or_keeps_a_true_start_of_it(bytes in crate::testing::mangled(sample())) {
let dir = tempfile::tempdir().unwrap();
let path = Segment::new(dir.path(), 1, false).path;
fs::write(&path, &bytes).unwrap();
match Journal::open(dir.path()) {
Err(_) => assert_eq!(fs::read(&path).unwrap(), bytes, "the evidence was changed"),
Ok(journal) => {
assert!(!bytes.contains(&b'\n') || sample().starts_with(&fs::read(&path).unwrap()));
journal.append(&[write()]).unwrap();
assert!([2, 3, 5].contains(&verify(dir.path()).unwrap().events));
}
}
}
}
