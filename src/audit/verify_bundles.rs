//! Checks a fleet's audit: that no bundle is missing, and each chain and signature in them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    Bundle, Trust,
    chain::{ChainLink, Head},
    checkpoint::Checkpoint,
};

#[derive(Default, Serialize)]
pub struct FleetReport {
    pub chains: usize,
    pub events: u64,
    /// Events that came before a chain's oldest kept one.
    pub expired: u64,
    /// Checks that retention has taken from between the events that remain.
    pub thinned_checks: u64,
    /// Whether keys were given, and so every event's signature was checked.
    pub signed: bool,
    /// How many checkpoints kept elsewhere were found to be within their chains.
    pub kept_found: usize,
    /// How many are of a chain that is not here at all.
    pub kept_absent: usize,
}

pub struct FleetExaminer<'a> {
    trust: Option<&'a Trust>,
    /// Each chain's end so far, and the place of the bundle that it came from.
    chains: BTreeMap<String, (Head, u64)>,
    place: u64,
    report: FleetReport,
}

impl<'a> FleetExaminer<'a> {
    pub fn new(trust: Option<&'a Trust>) -> Self {
        Self { trust, chains: BTreeMap::new(), place: 0, report: FleetReport::default() }
    }

    /// The next bundle is at `place`, or would be. Retention has been no further than `trimmed`.
    pub fn reach(&mut self, place: u64, trimmed: u64) -> Result<(), String> {
        if place > self.place + 1 && place - 1 > trimmed {
            return Err(format!("bundle {} is missing, and retention did not remove it", place - 1));
        }
        self.place = place;
        Ok(())
    }

    pub fn bundle(&mut self, place: u64, bundle: &Bundle, trimmed: u64) -> Result<(), String> {
        self.reach(place, trimmed)?;
        self.examine(bundle, trimmed).map_err(|problem| format!("bundle {place}, of chain {}: {problem}", bundle.chain))
    }

    fn examine(&mut self, bundle: &Bundle, trimmed: u64) -> Result<(), String> {
        let links = bundle.each_line().map(ChainLink::parse).collect::<Result<Vec<_>, _>>()?;
        let first = links.first().ok_or("it is empty")?;
        let retained = links.iter().find_map(|link| link.previous_retained).unwrap_or(bundle.end.retained);
        let start = match self.chains.get(&bundle.chain) {
            Some((head, place)) if bundle.thinned || *place < trimmed => {
                let has_gap = first.sequence > head.sequence + 1;
                self.report.thinned_checks += first.sequence.saturating_sub(head.sequence + 1);
                if has_gap { Head { retained: head.retained, ..Head::before(first) } } else { *head }
            }
            Some((head, _)) => *head,
            None => {
                self.report.expired += first.sequence - 1;
                Head { retained, ..Head::before(first) }
            }
        };
        let end = links.iter().try_fold(start, |head, link| head.follow(link, bundle.thinned))?;
        let ends_in_a_gap = bundle.thinned && end.sequence < bundle.end.sequence && end.hash == bundle.end.retained;
        if end != bundle.end && !ends_in_a_gap {
            return Err("its lines do not end where it says: some were changed or removed".into());
        }
        self.report.events += links.len() as u64;
        self.report.thinned_checks += bundle.end.sequence - start.sequence - links.len() as u64;
        self.chains.insert(bundle.chain.clone(), (bundle.end, self.place));

        let Some(trust) = self.trust else { return Ok(()) };
        let name = bundle.chain.trim_end_matches('+');
        if trust.open(&bundle.signature).map_err(|why| format!("it {why}"))? != Checkpoint::of(name, &bundle.end) {
            return Err("its events are not the ones that were signed: they were rewritten".into());
        }
        let kept = |link: &ChainLink| trust.kept.get(&(bundle.chain.clone(), link.sequence));
        match links.iter().find(|link| kept(link).is_some_and(|kept| kept.hash.as_bytes() != link.hash)) {
            Some(link) => Err(format!("event {} is not the one in a kept checkpoint", link.sequence)),
            None => Ok(()),
        }
    }

    pub fn finish(mut self) -> Result<FleetReport, String> {
        self.report.chains = self.chains.len();
        self.report.signed = self.trust.is_some();
        for (chain, sequence) in self.trust.iter().flat_map(|trust| trust.kept.keys()) {
            match self.chains.get(chain) {
                Some((head, _)) if head.sequence < *sequence => {
                    return Err(format!(
                        "chain {chain} was cut: it ends at event {}, and once reached {sequence}",
                        head.sequence
                    ));
                }
                Some(_) => self.report.kept_found += 1,
                None => self.report.kept_absent += 1,
            }
        }
        if self.report.kept_found == 0 && self.trust.is_some_and(|trust| !trust.kept.is_empty()) {
            return Err("none of the kept checkpoints is of a chain in this database".into());
        }
        Ok(self.report)
    }
}
