//! Verifies a fleet's audit, in which the bundles of many chains are interleaved and each bundle is signed.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    chain::{ChainVerifier, SignatureError},
    order::OrderVerifier,
    trust::Trust,
};
use crate::audit::{
    Bundle, BundlePage,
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

pub struct FleetVerifier<'a> {
    trust: Option<&'a Trust>,
    /// Each chain by its name, with the number of its latest bundle.
    chains: BTreeMap<String, (ChainVerifier<'a>, u64)>,
    /// The number of the latest bundle of any chain.
    latest: u64,
    order: OrderVerifier,
}

impl<'a> FleetVerifier<'a> {
    pub fn new(trust: Option<&'a Trust>) -> Self {
        Self { trust, chains: BTreeMap::new(), latest: 0, order: OrderVerifier::default() }
    }

    pub fn add_page(&mut self, page: &BundlePage) -> Result<(), String> {
        for (number, bundle) in &page.bundles {
            self.advance_to(*number, page.trimmed_through)?;
            self.add_bundle(bundle, page.trimmed_through)
                .map_err(|problem| format!("bundle {number}, of chain {}: {problem}", bundle.chain))?;
        }
        // An empty page is the end, so any bundle that has not been seen by now is missing.
        if page.bundles.is_empty() {
            self.advance_to(page.newest + 1, page.trimmed_through)?;
        }
        Ok(())
    }

    /// Only retention may leave a gap in the bundles' numbers.
    fn advance_to(&mut self, number: u64, trimmed_through: u64) -> Result<(), String> {
        if number > self.latest + 1 && number - 1 > trimmed_through {
            return Err(format!("bundle {} is missing, and retention did not remove it", number - 1));
        }
        self.latest = number;
        Ok(())
    }

    fn add_bundle(&mut self, bundle: &Bundle, trimmed_through: u64) -> Result<(), String> {
        let links = bundle.each_line().map(ChainLink::parse).collect::<Result<Vec<_>, _>>()?;
        let first = links.first().ok_or("it is empty")?;
        let (chain, previous_bundle) = self.chains.entry(bundle.chain.clone()).or_insert_with(|| {
            let retained = links.iter().find_map(|link| link.previous_retained).unwrap_or(bundle.end.retained);
            (ChainVerifier::new(&bundle.chain, Head { retained, ..Head::before(first) }, self.trust), 0)
        });
        // Retention may have removed checks since the chain's previous bundle, but never a retained event.
        if (bundle.thinned || *previous_bundle < trimmed_through) && first.sequence > chain.head.sequence + 1 {
            chain.skip_to(Head { retained: chain.head.retained, ..Head::before(first) });
        }
        *previous_bundle = self.latest;

        links.iter().try_for_each(|link| chain.follow(link, bundle.thinned))?;
        let ends_in_a_gap =
            bundle.thinned && chain.head.sequence < bundle.end.sequence && chain.head.hash == bundle.end.retained;
        if ends_in_a_gap {
            chain.skip_to(bundle.end);
        } else if chain.head != bundle.end {
            return Err("its lines do not end where it says: some were changed or removed".into());
        }

        // The shipper adds a `+` to the name of a journal that has forked, but signs under the journal's own name.
        let expected = Checkpoint::of(bundle.chain.trim_end_matches('+'), &bundle.end);
        let follows = chain.check_signature(&bundle.signature, &expected).map_err(|error| match error {
            SignatureError::Untrusted(why) => format!("it {why}"),
            SignatureError::Rewritten => "its events are not the ones that were signed: they were rewritten".into(),
        })?;
        self.order.add(bundle, follows.as_deref())?;
        match chain.first_conflict {
            Some(sequence) => Err(format!("event {sequence} is not the one in a kept checkpoint")),
            None => Ok(()),
        }
    }

    pub fn finish(self) -> Result<FleetReport, String> {
        let mut report =
            FleetReport { chains: self.chains.len(), signed: self.trust.is_some(), ..FleetReport::default() };
        for (name, (chain, _)) in &self.chains {
            let last = chain.head.sequence;
            if let Some(reached) = chain.kept_from(last + 1).next() {
                return Err(format!("chain {name} was cut: it ends at event {last}, and once reached {reached}"));
            }
            report.events += chain.events;
            report.expired += chain.expired;
            report.thinned_checks += chain.thinned_checks();
            report.kept_found += chain.kept_from(0).count();
        }
        report.kept_absent = self.trust.map_or(0, Trust::kept_count) - report.kept_found;
        if report.kept_found == 0 && report.kept_absent > 0 {
            return Err("none of the kept checkpoints is of a chain in this database".into());
        }
        Ok(report)
    }
}
