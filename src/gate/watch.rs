//! Watching approvals change.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use sayso_core::{approval::Approval, policy::Freeze};
use tokio::{
    sync::broadcast,
    time::{Instant, sleep_until},
};

use super::{ApprovalFilter, Error, FullApproval, Gate, Viewer};
use crate::store::View;

/// How many approvals one step of a scan reads.
const STEP: usize = 512;
/// A freeze may end by the clock, with no commit to announce it, so they are looked at this often.
const FREEZES_EVERY: Duration = Duration::from_millis(250);

/// The matching open approvals, then each change to a matching one.
pub struct Watch {
    gate: Arc<Gate>,
    viewer: Viewer,
    filter: ApprovalFilter,
    changes: broadcast::Receiver<Arc<Approval>>,
    backlog: VecDeque<Approval>,
    scan: Option<Scan>,
    /// The revisions that a scan sent, which a change from before it must not undo.
    sent: HashMap<String, u32>,
    /// The freezes in force when they were last looked at, and when to look again.
    freezes: Vec<Freeze>,
    next_look: Instant,
}

/// A pass over the open approvals.
#[derive(Default)]
struct Scan {
    after: String,
    /// If set, only the approvals that are stopped by one of these freezes, which have begun or ended.
    stopped_by: Option<Vec<Freeze>>,
}

impl Gate {
    pub async fn watch(self: &Arc<Self>, viewer: Viewer, filter: ApprovalFilter) -> Result<Watch, Error> {
        // Subscribe first, then look, so that no change falls between.
        let changes = self.store.subscribe();
        let freezes = self.freezes(&Viewer::Everyone);
        let (backlog, scan) = match filter.approval_id.as_str() {
            "" => (VecDeque::new(), Some(Scan::default())),
            id => {
                // The authority is asked only about one so new that the replica has not heard of it.
                let own = id.to_owned();
                let known = self.store.read(move |view| view.approval(&own)).await?;
                let known = known.filter(|approval| viewer.sees(approval, &self.store.agent_roles()));
                let approval = if let Some(known) = known {
                    known
                } else {
                    self.get(viewer.clone(), id.to_owned()).await?.approval
                };
                (VecDeque::from([approval]), None)
            }
        };
        let next_look = Instant::now();
        Ok(Watch {
            gate: self.clone(),
            viewer,
            filter,
            changes,
            backlog,
            scan,
            sent: HashMap::new(),
            freezes,
            next_look,
        })
    }
}

impl Watch {
    pub async fn next(&mut self) -> Result<FullApproval, Error> {
        loop {
            if let Some(approval) = self.backlog.pop_front() {
                if self.wants(&approval) {
                    self.sent.insert(approval.id.clone(), approval.revision);
                    return self.load(approval).await;
                }
            } else if let Some(scan) = self.scan.take() {
                self.step(scan).await?;
            } else {
                tokio::select! {
                    change = self.changes.recv() => {
                        let change = change.map_err(|_| Error::Behind)?;
                        if self.wants(&change) && self.sent.get(&change.id).is_none_or(|sent| change.revision > *sent) {
                            self.sent.remove(&change.id);
                            return self.load(Arc::unwrap_or_clone(change)).await;
                        }
                    }
                    () = sleep_until(self.next_look), if !matches!(self.viewer, Viewer::Agent(_)) => self.look_at_freezes(),
                }
            }
        }
    }

    async fn step(&mut self, Scan { after, stopped_by }: Scan) -> Result<(), Error> {
        self.backlog = self.gate.store.read(move |view| view.open_approvals(&after).take(STEP).collect()).await?;
        let after = self.backlog.back().map(View::place);
        if let Some(freezes) = &stopped_by {
            self.backlog.retain(|approval| approval.frozen_by(freezes).is_some());
        }
        self.scan = after.map(|after| Scan { after, stopped_by });
        Ok(())
    }

    fn look_at_freezes(&mut self) {
        self.next_look = Instant::now() + FREEZES_EVERY;
        let before = std::mem::replace(&mut self.freezes, self.gate.freezes(&Viewer::Everyone));
        let [old, new] = [&before, &self.freezes].map(|all| all.iter().map(|one| &one.id).collect::<HashSet<_>>());
        let begun = self.freezes.iter().filter(|freeze| !old.contains(&freeze.id));
        let ended = before.iter().filter(|freeze| !new.contains(&freeze.id));
        let changed: Vec<_> = begun.chain(ended).cloned().collect();
        self.scan = (!changed.is_empty()).then(|| Scan { after: String::new(), stopped_by: Some(changed) });
    }

    /// Each change is sent once, so it waits for another agent's payload rather than send it abridged.
    async fn load(&self, approval: Approval) -> Result<FullApproval, Error> {
        loop {
            let approval = approval.clone();
            let loaded = self.gate.store.read(move |view| match view.is_own(&approval) {
                true => FullApproval::load_or_abridge(view, approval).map(Some),
                false => Ok(FullApproval::load(view, approval).ok()),
            });
            match loaded.await? {
                Some(shown) => return Ok(shown),
                None => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
    }

    fn wants(&self, approval: &Approval) -> bool {
        self.filter.matches(approval) && self.viewer.sees(approval, &self.gate.store.agent_roles())
    }
}
