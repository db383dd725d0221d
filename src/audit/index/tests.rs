//! The index of events against a scan, and compression. The store's tests cover the index of records.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use proptest::prelude::*;
use sayso_core::{policy::Retention, time::Span};

use crate::{
    audit::{
        Bundle, Event, Filter, Journal, JournalError, JournalSource, Source, chain::Head, segment::Segment, verify,
    },
    identity::SigningKey,
    proto::EventKind,
    system::clock,
};

const THIN_ALL: Retention = Retention { keep_for: Span::days(1), max_size: 1 };

fn event(kind: EventKind, seed: u8) -> Event {
    let name = |count: u8| Some(seed % count).filter(|at| *at > 0).map(|at| format!("n\"{at}")).unwrap_or_default();
    Event {
        approval_id: name(7),
        standing_ids: if seed % 4 == 1 { vec!["n\"1".into(), "n\"2".into()] } else { Vec::new() },
        conversation: name(5),
        requester: name(3),
        tool: name(2),
        decision_id: name(11),
        // A few of these fill a compressed block, or a page.
        args_json: "x".repeat(if seed > 240 { 70_000 } else { 10 }),
        ..Event::new(kind)
    }
}

fn filter(seed: u8) -> Filter {
    let mut filter = Filter::default();
    let mut approval_id = String::new();
    let Filter { conversation, requester, tool, decision_id, .. } = &mut filter;
    *[&mut approval_id, conversation, requester, tool, decision_id][usize::from(seed % 5)] =
        format!("n\"{}", 1 + seed / 200);
    filter.approval_ids.extend(Some(approval_id).filter(|id| !id.is_empty()));
    filter
}

fn rotate(journal: &Journal) {
    journal.rotate(Event::new(EventKind::Checkpoint)).unwrap();
}

fn indexes(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir.join("index")).into_iter().flatten().map(|file| file.unwrap().path()).collect()
}

fn flip(path: &Path, at: usize) {
    let mut bytes = fs::read(path).unwrap();
    let at = at % bytes.len();
    bytes[at] ^= 1;
    fs::write(path, bytes).unwrap();
}

/// The cursors of the matching events, and the error that ended them.
fn stream(journal: &Arc<Journal>, cursor: &str, filter: &Filter, is_indexed: bool) -> (Vec<String>, Option<String>) {
    let end = journal.sync().unwrap();
    let mut cursors = Vec::new();
    let outcome = JournalSource::at(journal.clone(), cursor, None).and_then(|mut source| {
        if is_indexed {
            source.narrow(filter);
        }
        while source.position() < end {
            // A scan drops the page in which it fails, so it is asked for one event at a time.
            let until = if is_indexed { end } else { source.position() + 1 };
            let page = source.decode(until, until)?.into_iter();
            cursors.extend(page.filter(|(event, _)| filter.matches(event)).map(|(_, cursor)| cursor));
        }
        Ok(())
    });
    (cursors, outcome.err().map(|error| error.to_string()))
}

proptest! {
    #![proptest_config(crate::testing::seeded(40))]

    #[test]
    fn the_index_gives_what_a_scan_gives(steps in prop::collection::vec((0..40u8, any::<u8>()), 20..70)) {
        let dir = tempfile::tempdir().unwrap();
        let mut journal = Arc::new(Journal::open(dir.path()).unwrap());
        let mut cursors = vec![String::new()];
        let mut is_damaged = false;
        for (step, seed) in steps {
            let segments = Segment::list(dir.path()).unwrap();
            let sealed = segments[..segments.len() - 1].get(usize::from(seed) % segments.len());
            match (step, sealed) {
                (0..10, _) => journal.append(&[event(EventKind::Checked, seed)]).unwrap(),
                (10..18, _) => journal.append(&[event(EventKind::ApprovalUsed, seed)]).unwrap(),
                (18..24, _) => rotate(&journal),
                (24, _) => assert!(journal.prune(THIN_ALL, 0, clock::now()).is_ok() || is_damaged),
                (25, _) => journal.settle(),
                (26, _) => indexes(dir.path()).iter().for_each(|index| flip(index, usize::from(seed) * 7)),
                (27, _) => journal = Arc::new(Journal::open(dir.path()).unwrap()),
                (28, Some(segment)) => {
                    if seed % 2 == 0 { fs::remove_file(&segment.path).unwrap() } else { flip(&segment.path, 99_991) }
                    is_damaged = true;
                    journal = Arc::new(Journal::open(dir.path()).unwrap());
                }
                _ => {
                    for cursor in [String::new(), cursors[usize::from(seed) % cursors.len()].clone()] {
                        let (scanned, error) = stream(&journal, &cursor, &filter(seed), false);
                        let (found, found_error) = stream(&journal, &cursor, &filter(seed), true);
                        assert_eq!(found_error, error);
                        assert!(found == scanned || (error.is_some() && scanned.starts_with(&found)));
                        cursors.extend(scanned);
                    }
                }
            }
        }
    }
}

/// Each sealed segment has these events.
fn journal_of(dir: &Path, segments: usize, events: &[Event]) -> Arc<Journal> {
    let journal = Journal::open(dir).unwrap();
    for _ in 0..segments {
        journal.append(events).unwrap();
        rotate(&journal);
    }
    Arc::new(journal)
}

#[test]
fn the_index_reads_only_its_own_lines_and_checks_them_but_verification_reads_all() {
    let dir = tempfile::tempdir().unwrap();
    let journal = journal_of(dir.path(), 2, &[event(EventKind::Checked, 8), event(EventKind::Checked, 2)]);
    let whole = stream(&journal, "", &filter(0), true);
    assert_eq!((whole.0.len(), &whole.1), (2, &None));
    let path = Segment::new(dir.path(), 1, false).path;
    let text = fs::read_to_string(&path).unwrap();
    let modified = path.metadata().unwrap().modified().unwrap();
    let forge = |at: usize| {
        fs::write(&path, [&text[..at], "y", &text[at + 1..]].concat()).unwrap();
        fs::File::open(&path).unwrap().set_modified(modified).unwrap();
        assert!(matches!(verify(dir.path(), None, clock::now()), Err(JournalError::Damaged { .. })));
        stream(&Arc::new(Journal::open(dir.path()).unwrap()), "", &filter(0), true)
    };
    assert_eq!(forge(text.rfind("xx").unwrap()), whole);
    assert!(forge(text.find("xx").unwrap()).1.unwrap().contains("event 2 does not match its hash"));
}

#[test]
fn compression_keeps_every_byte_and_a_crash_in_it_loses_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let journal = journal_of(dir.path(), 2, &vec![event(EventKind::ApprovalUsed, 246); 5]);
    let plain = Segment::new(dir.path(), 1, false);
    let lines = fs::read(&plain.path).unwrap();
    let before = stream(&journal, "", &filter(0), false);
    journal.settle();
    let mut unpacked = Vec::new();
    let packed = fs::read(plain.in_form(true).path).unwrap();
    flate2::read::MultiGzDecoder::new(&packed[..]).read_to_end(&mut unpacked).unwrap();
    assert!(unpacked == lines && packed.len() < lines.len() / 10 && !plain.path.exists());
    assert_eq!((before.0.len(), stream(&journal, "", &filter(0), true)), (10, before.clone()));

    for length in [packed.len() / 2, packed.len() - 1] {
        fs::write(plain.in_form(true).path, &packed[..length]).unwrap();
        assert!(matches!(verify(dir.path(), None, clock::now()), Err(JournalError::Damaged { .. })));
    }
    // With both forms there, the plain one counts, and age removes both.
    fs::write(&plain.path, lines).unwrap();
    assert_eq!(stream(&journal, "", &filter(0), true), before);
    journal.prune(Retention { keep_for: Span::zero(), max_size: 1 << 30 }, u64::MAX, clock::now()).unwrap();
    assert_eq!((Segment::list(dir.path()).unwrap().len(), indexes(dir.path()).len()), (1, 0));
}

#[test]
fn a_busy_journal_compresses_writes_and_leaves_reads_alone() {
    for (kind, is_tended) in [(EventKind::Checked, false), (EventKind::ApprovalUsed, true)] {
        let dir = tempfile::tempdir().unwrap();
        let journal = journal_of(dir.path(), 1, &vec![event(kind, 250); 16]);
        journal.index_records(|_| Ok(Vec::new()));
        journal.tend().unwrap();
        assert_eq!(Segment::list(dir.path()).unwrap()[0].compressed, is_tended);
        assert_eq!(indexes(dir.path()).iter().any(|path| path.extension().unwrap() == "events"), is_tended);
        journal.prune(THIN_ALL, 0, clock::now()).unwrap();
        let oldest = Segment::list(dir.path()).unwrap().remove(0);
        assert_eq!((oldest.thinned, oldest.compressed), (true, is_tended));
    }
}

#[test]
fn a_bundle_has_the_terms_of_its_events_and_a_filter_has_one_of_each_match() {
    let dir = tempfile::tempdir().unwrap();
    SigningKey::generate(&dir.path().join("key")).unwrap();
    let key = SigningKey::read(&dir.path().join("key")).unwrap();
    let events: Vec<_> = (0..60).map(|seed| event(EventKind::Checked, seed)).collect();
    let mut terms = Bundle::seal("c", Head::EMPTY, "", clock::now(), &events, &key).unwrap().terms();
    let expected: std::collections::BTreeSet<_> = events.iter().flat_map(Event::terms).collect();
    terms.sort();
    assert_eq!((terms.len(), terms), (6 + 4 + 2 + 1, Vec::from_iter(expected)));
    for filter in [0, 1, 2, 3].map(filter) {
        assert!(events.iter().all(|event| filter.matches(event) == event.terms().contains(&filter.term().unwrap())));
    }
    assert_eq!(filter(4).term(), None);
}
