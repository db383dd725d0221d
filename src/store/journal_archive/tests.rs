//! The archive over a real journal, against a map of each record's last version.

use std::{collections::BTreeSet, fs, path::PathBuf};

use proptest::prelude::*;
use sayso_core::policy::Retention;
use serde_json::{json, value::to_raw_value};
use tempfile::TempDir;

use super::*;
use crate::system::clock;

const THIN_ALL: Retention = Retention { keep_for: Span::days(1), max_size: 1 };

struct Fixture {
    dir: TempDir,
    archive: JournalArchive,
    start: Time,
}

impl Fixture {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let archive = Self::open(&dir);
        Self { start: archive.clock.read().steady, dir, archive }
    }

    fn open(dir: &TempDir) -> JournalArchive {
        let clock = RealClock::open(&dir.path().join("clock"), false).unwrap();
        JournalArchive::new(Arc::new(Journal::open(&dir.path().join("audit")).unwrap()), Arc::new(clock))
    }

    fn restart(&mut self) {
        self.archive = Self::open(&self.dir);
    }

    fn append(&self, record: &Record) {
        let event = Event { records: vec![to_raw_value(record).unwrap()], ..Event::new(EventKind::ApprovalUsed) };
        self.archive.journal.append(&[Event::new(EventKind::Checked), event, Event::new(EventKind::Checked)]).unwrap();
    }

    fn commit(&self, record: &Record) -> u64 {
        self.append(record);
        self.archive.journal.sync().unwrap()
    }

    fn rotate(&self) {
        self.archive.journal.rotate(Event::new(EventKind::Checkpoint)).unwrap();
    }

    fn files(&self, folder: &str) -> Vec<PathBuf> {
        let files = fs::read_dir(self.dir.path().join(folder)).into_iter().flatten();
        let files: BTreeSet<_> = files.map(|file| file.unwrap().path()).filter(|path| path.is_file()).collect();
        files.into_iter().collect()
    }

    /// The seed chooses its state, its times, and whether it has been forgotten.
    fn approval(&self, number: u8, seed: u8) -> Record {
        let minute = |count: u8| self.start - Span::minutes(count.into());
        let state = ["used", "cancelled", "pending", "used", "rejected"][usize::from(seed % 5)];
        let closed = if seed.is_multiple_of(7) { self.start - Span::hours(25) } else { minute(seed % 3) };
        let approval = json!({
            "id": format!("ap_{number}"), "code": format!("AC222{}", 2 + number % 3), "revision": seed, "state": state,
            "key": {
                "agent": "a", "requester": "r", "conversation": format!("c{}", number % 2), "tool": "t",
                "level": "confirm", "quorum": {"requester": true, "others": 0, "role": "operator"},
            },
            "valid_for_ms": 1, "create_time": minute(number / 2), "expire_time": self.start,
            "answer_time": minute(seed % 4), "close_time": (state != "pending").then_some(closed),
        });
        Record::Approval(serde_json::from_value(approval).unwrap())
    }

    fn grant(&self, number: u8, redeemed: bool) -> Record {
        let grant = json!({
            "decision_id": format!("dc_{number}"), "digest": "", "agent": "a", "requester": "r", "conversation": "c",
            "tool": "t", "level": "confirm", "expire_time": self.start, "redeemed": redeemed,
        });
        Record::Grant(serde_json::from_value(grant).unwrap())
    }

    fn is_redeemed(&self, number: u8) -> Found<Option<bool>> {
        let record = self.archive.record(&format!("grant/dc_{number}"))?;
        Ok(record.map(|record| matches!(record, Record::Grant(grant) if grant.redeemed)))
    }

    /// Grant 1 is issued in the first segment, and redeemed in the second. Grant 2 is issued in the third.
    fn with_a_redemption() -> Self {
        let fixture = Self::new();
        for (number, redeemed) in [(1, false), (1, true), (2, false)] {
            fixture.commit(&fixture.grant(number, redeemed));
            fixture.rotate();
        }
        assert_eq!(fixture.is_redeemed(1).unwrap(), Some(true));
        fixture
    }

    fn assert_agrees_with(&self, model: &HashMap<String, Record>, lists: &BTreeSet<String>, seed: u8) {
        let is_kept = |record: &&Record| !record.is_live() && record.forget_time().unwrap() > self.start;
        for (key, record) in model {
            assert_eq!(json!(self.archive.record(key).unwrap()), json!(Some(record).filter(is_kept)));
        }
        for list in lists {
            let place = |record: &Record| record.lists().into_iter().find(|(name, _)| name == list).map(|(_, at)| at);
            let mut all: Vec<_> = model.values().filter(is_kept).filter_map(|one| Some((place(one)?, one))).collect();
            all.sort_by_key(|(time, _)| *time);
            let from = self.start - Span::minutes((seed % 6).into());
            let count = 1 + usize::from(seed % 4);
            let last = all.last().map_or(from, |(time, _)| *time);
            let until = all.iter().map(|(time, _)| *time).filter(|time| *time >= from).nth(count - 1);
            let picks =
                [(Pick::Last, last..=last), (Pick::From { time: from, count }, from..=until.unwrap_or(Time::MAX_UTC))];
            for (pick, times) in picks {
                let expected = all.iter().filter(|(time, _)| times.contains(time));
                let mut expected: Vec<_> = expected.map(|(_, record)| json!(record).to_string()).collect();
                let found = self.archive.approvals(list, pick).unwrap().into_iter();
                let mut found: Vec<_> = found.map(|one| json!(Record::Approval(one)).to_string()).collect();
                expected.sort();
                found.sort();
                assert_eq!(found, expected);
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(16))]

    #[test]
    fn it_holds_the_last_version_of_all_that_is_not_live(
        steps in prop::collection::vec((0..30u8, 0..10u8, any::<u8>()), 30..60),
    ) {
        let mut fixture = Fixture::new();
        let mut model = HashMap::new();
        let mut lists = BTreeSet::new();
        for (step, number, seed) in steps {
            match step {
                0..16 => {
                    let record = if step < 12 { fixture.approval(number, seed) } else { fixture.grant(number % 3, seed > 99) };
                    fixture.commit(&record);
                    lists.extend(record.lists().into_iter().map(|(list, _)| list));
                    model.insert(record.key(), record);
                }
                16..21 => fixture.rotate(),
                21 => fixture.archive.journal.prune(THIN_ALL, 0, clock::now()).unwrap(),
                22 => fixture.archive.journal.settle(),
                23 => fixture.restart(),
                24 => fixture.files("audit/index").iter().for_each(|index| fs::write(index, [seed; 40]).unwrap()),
                _ => fixture.assert_agrees_with(&model, &lists, seed),
            }
        }
        fixture.assert_agrees_with(&model, &lists, 5);
    }
}

#[test]
fn a_line_counts_from_its_sync_and_a_cut_hides_earlier_grants() {
    let fixture = Fixture::new();
    let issued = fixture.commit(&fixture.grant(1, false));
    fixture.append(&fixture.grant(2, false));
    assert_eq!([1, 2].map(|number| fixture.is_redeemed(number).unwrap()), [Some(false), None]);
    fixture.archive.journal.sync().unwrap();
    fixture.archive.ignore_grants_through(issued);
    assert_eq!([1, 2].map(|number| fixture.is_redeemed(number).unwrap()), [None, Some(false)]);
}

#[test]
fn no_damage_to_an_index_revives_a_grant() {
    let mut fixture = Fixture::with_a_redemption();
    let indexes = fixture.files("audit/index");
    let whole = fs::read(&indexes[0]).unwrap();
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    let of_another_segment = fs::read(&indexes[1]).unwrap();
    for bytes in (0..whole.len()).step_by(3).map(flipped).chain([Vec::new(), of_another_segment]) {
        fs::write(&indexes[0], bytes).unwrap();
        fixture.restart();
        assert_eq!(fixture.is_redeemed(1).unwrap(), Some(true));
        assert_eq!(fs::read(&indexes[0]).unwrap(), whole);
    }
}

#[test]
fn a_redemption_that_cannot_be_read_is_an_error() {
    for (from, to) in [("\"redeemed\"", "\"redeemeD\""), ("previous_lasting", "previous_lastinG")] {
        let mut fixture = Fixture::with_a_redemption();
        let segment = &fixture.files("audit")[1];
        let text = fs::read_to_string(segment).unwrap();
        let (before, after) = text.rsplit_once(from).unwrap();
        fs::write(segment, [before, to, after].concat()).unwrap();
        assert!(fixture.is_redeemed(1).is_err(), "with its index");
        fs::remove_dir_all(fixture.dir.path().join("audit/index")).unwrap();
        fixture.restart();
        assert!(fixture.is_redeemed(1).is_err(), "without its index");
        assert_eq!(fixture.is_redeemed(2).unwrap(), Some(false));
    }
}

#[test]
fn a_redemption_disguised_as_a_read_in_the_current_segment_is_an_error() {
    for later in [false, true] {
        let fixture = Fixture::new();
        fixture.commit(&fixture.grant(1, false));
        fixture.commit(&fixture.grant(1, true));
        let segment = &fixture.files("audit")[0];
        let text = fs::read_to_string(segment).unwrap();
        let (before, after) = text.rsplit_once("previous_lasting").unwrap();
        fs::write(segment, [before, "previous_lastinG", after].concat()).unwrap();
        if later {
            fixture.commit(&fixture.grant(2, false));
        }
        assert!(fixture.is_redeemed(1).is_err());
    }
}

#[test]
fn nothing_older_than_a_missing_segment_is_returned() {
    let mut fixture = Fixture::with_a_redemption();
    fs::remove_file(&fixture.files("audit")[1]).unwrap();
    for _ in 0..2 {
        assert_eq!([1, 2].map(|number| fixture.is_redeemed(number).unwrap()), [None, Some(false)]);
        fixture.restart();
    }
}

#[test]
fn a_search_during_thinning_and_compression_misses_nothing() {
    let fixture = Fixture::with_a_redemption();
    std::thread::scope(|threads| {
        let upkeep = threads.spawn(|| {
            for _ in 0..30 {
                fixture.commit(&fixture.grant(3, false));
                fixture.rotate();
                fixture.archive.journal.settle();
                fixture.archive.journal.prune(THIN_ALL, 0, clock::now()).unwrap();
            }
        });
        while !upkeep.is_finished() {
            assert_eq!(fixture.is_redeemed(1).unwrap(), Some(true));
        }
    });
}

#[test]
fn a_grant_is_sought_back_to_its_issue_and_an_approval_for_two_days() {
    let fixture = Fixture::new();
    let Record::Grant(mut grant) = fixture.grant(1, false) else { unreachable!() };
    grant.decision_id = sayso_core::digest::new_id("dc");
    grant.expire_time += Span::days(7);
    let records = [Record::Grant(grant), fixture.approval(1, 2)];
    records.iter().for_each(|record| fixture.append(record));
    fixture.rotate();
    let found = |days| {
        fixture.archive.journal.search(|search| {
            let lookup = Lookup { search, steady: fixture.start + Span::days(days), grants_after: 0 };
            Ok(records.each_ref().map(|record| lookup.last_version(&record.key()).unwrap().is_some()))
        })
    };
    assert_eq!([1, 3, 9].map(|days| found(days).unwrap()), [[true, true], [true, false], [false, false]]);
}
