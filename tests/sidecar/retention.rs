//! What the journal keeps as it grows and ages.

use std::fs;
use std::path::Path;

use crate::support::*;

fn is_thinned(segment: &Path) -> bool {
    segment.to_string_lossy().ends_with(".kept.jsonl")
}

/// Writes reads until the journal has moved on to a new segment. With `max_size: 1MiB`, one holds 128 KiB.
fn fill_segment(sidecar: &Sidecar, reads: usize) {
    let newest = || sidecar.segments().pop();
    let before = newest();
    let bulky = read().args(json!({"text": "x".repeat(50 * KIB)}));
    for _ in 0..reads {
        sidecar.check(&bulky).allowed();
    }
    wait_until("a new segment", || newest() != before);
}

/// The cursor of a read, which another read follows.
fn cursor_between_reads(sidecar: &Sidecar) -> String {
    sidecar.check(&read()).allowed();
    sidecar.check(&read()).allowed();
    let checks: Vec<_> = sidecar.client("admin").audit(of_kinds(&[EventKind::Checked])).unwrap().collect();
    checks[checks.len() - 2].clone().unwrap().cursor
}

#[track_caller]
fn assert_out_of_range(sidecar: &Sidecar, cursor: &str) {
    fails(Code::OutOfRange, sidecar.client("admin").audit(after(cursor)).and_then(|mut events| events.next().unwrap()));
}

#[test]
fn the_chain_runs_on_through_segments_that_each_open_with_a_checkpoint() {
    let mut sidecar = Sidecar::start_with("audit: {max_size: 1MiB}");
    fill_segment(&sidecar, 3);
    fill_segment(&sidecar, 3);
    sidecar.crash_and_restart();
    let events = sidecar.events(&[]);
    assert_unbroken(&events);
    let segments = sidecar.segments();
    for segment in &segments {
        let first: usize = segment.file_stem().unwrap().to_str().unwrap().parse().unwrap();
        assert_eq!(events[first - 1].kind(), EventKind::Checkpoint);
    }
    sidecar.drain();
    sidecar.assert_audit_verifies();

    fs::remove_file(&segments[1]).unwrap();
    assert_eq!(sidecar.verify_audit().0, 1, "a missing segment goes unnoticed");
}

#[test]
fn a_flood_of_reads_cannot_push_out_the_record_of_a_write() {
    let mut sidecar = Sidecar::start_with("audit: {max_size: 1MiB}");
    let used = sidecar.raise_and_approve(&delete());
    sidecar.check(&delete()).spends(&used);
    let open = sidecar.raise_and_approve(&scale(1));
    let story = |sidecar: &Sidecar| {
        let mut events = sidecar.audit(StreamAuditRequest { approval_id: used.clone(), ..Default::default() });
        events.retain(|event| event.kind() != EventKind::Checked || event.verdict() == Verdict::Allow);
        events
    };
    let before = story(&sidecar);
    assert_eq!(before.len(), 4);
    let cursor = cursor_between_reads(&sidecar);

    fill_segment(&sidecar, 40);
    let size = || sidecar.segments().iter().flat_map(fs::metadata).map(|file| file.len()).sum::<u64>();
    wait_until("the journal to shrink", || size() <= MIB as u64 && is_thinned(&sidecar.segments()[0]));
    assert_eq!(story(&sidecar), before);
    assert_out_of_range(&sidecar, &cursor);

    sidecar.kill();
    sidecar.assert_audit_verifies();
    sidecar.launch();
    sidecar.check(&delete().resuming(&used)).denied(Reason::ApprovalUsed);
    sidecar.check(&scale(1)).spends(&open);

    sidecar.kill();
    let thinned = &sidecar.segments()[0];
    let lines = fs::read_to_string(thinned).unwrap();
    let without_the_vote: String = lines.split_inclusive('\n').filter(|line| !line.contains(&before[1].hash)).collect();
    fs::write(thinned, without_the_vote).unwrap();
    assert_eq!(sidecar.verify_audit().0, 1, "an event removed from a thinned segment goes unnoticed");
}

#[test]
fn past_keep_for_whole_segments_go_and_live_state_stays() {
    let mut sidecar = Sidecar::start_with("audit: {max_size: 1MiB}");
    let open = sidecar.raise_and_approve(&scale(1));
    let used = sidecar.raise_and_approve(&delete());
    sidecar.check(&delete()).spends(&used);
    let cursor = cursor_between_reads(&sidecar);
    let oldest = sidecar.segments().remove(0);

    fill_segment(&sidecar, 3);
    sidecar.reload(&format!("{POLICY}audit: {{max_size: 1MiB, keep_for: 1s}}"));
    wait_until("the oldest segment to go", || !oldest.exists());
    assert!(sidecar.events(&[EventKind::ApprovalRequested]).is_empty());
    assert_out_of_range(&sidecar, &cursor);

    sidecar.kill();
    sidecar.assert_audit_verifies();
    sidecar.launch();
    assert_eq!(sidecar.check(&delete().resuming(&used)).verdict(), Verdict::Deny);
    sidecar.check(&scale(1)).spends(&open);
}

#[test]
fn a_mark_and_a_budget_outlast_the_segment_that_recorded_them() {
    let rules = r#"  fetch: {level: read}
  send: {level: read}
  refund: {level: confirm}
rules:
- {name: outside, tools: [fetch], effect: mark, mark: {name: untrusted, for: 8h}}
- {name: careful, tools: [send], when: 'marked("untrusted")', effect: deny}
- {name: alone, tools: [refund], effect: unattended}
- {name: refunds, tools: [refund], effect: limit, limit: {sum: args.amount, max: 10, per: 1d}}
"#;
    let refund = |amount: u32| call("refund").args(json!({"amount": amount}));
    let mut sidecar = Sidecar::start_with(&format!("{rules}audit: {{max_size: 1MiB}}"));
    sidecar.check(&call("fetch")).allowed();
    sidecar.check(&refund(7)).unattended();
    let oldest = sidecar.segments().remove(0);

    fill_segment(&sidecar, 3);
    sidecar.reload(&format!("{POLICY}{rules}audit: {{max_size: 1MiB, keep_for: 1s}}"));
    wait_until("the oldest segment to go", || !oldest.exists());
    sidecar.lose_replica();

    sidecar.check(&call("send")).denied(Reason::RuleDenied);
    sidecar.check(&refund(4)).denied(Reason::RateLimited);
    sidecar.check(&refund(3)).unattended();
}
