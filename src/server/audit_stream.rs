//! StreamAudit's events, from this sidecar's journal or from the whole fleet's database.

use std::collections::VecDeque;

use super::Sidecar;
use crate::{
    audit::{Filter, JournalStream, Page, Start, StreamError},
    store::postgres::FleetStream,
};

/// What the newest events may come to while they wait to be sent. Past it, fewer are sent.
const MOST_HELD_BYTES: usize = 8 << 20;

pub struct Query {
    pub filter: Filter,
    pub cursor: String,
    /// Zero for all.
    pub last: usize,
    pub follow: bool,
}

pub enum Events {
    Own(Box<JournalStream>),
    Fleet(Box<FleetStream>),
}

impl Events {
    pub async fn next(&mut self) -> Result<Option<Page>, StreamError> {
        match self {
            Self::Own(stream) => stream.next().await,
            Self::Fleet(stream) => stream.next().await,
        }
    }

    fn is_whole(&self) -> bool {
        match self {
            Self::Own(stream) => stream.is_whole,
            Self::Fleet(stream) => stream.is_whole,
        }
    }

    fn follow(&mut self) {
        match self {
            Self::Own(stream) => stream.follow(),
            Self::Fleet(stream) => stream.follow(),
        }
    }

    /// Reads to the end. Returns the last few events, and whether there were no more than those.
    async fn keep_last(&mut self, count: usize) -> Result<(Page, bool), StreamError> {
        let mut kept = VecDeque::new();
        let mut bytes = 0;
        let mut is_all = true;
        while let Some(page) = self.next().await? {
            for item in page {
                bytes += item.0.bulk();
                kept.push_back(item);
                while kept.len() > count || bytes > MOST_HELD_BYTES {
                    bytes -= kept.pop_front().map_or(bytes, |(event, _)| event.bulk());
                    is_all = false;
                }
            }
        }
        Ok((kept.into(), is_all))
    }
}

impl Sidecar {
    /// The first page, and the rest.
    pub(super) async fn events(&self, query: Query) -> Result<(Page, Events), StreamError> {
        if query.last == 0 {
            return Ok((Page::new(), self.open(Start::After(query.cursor), query.filter, query.follow).await?));
        }
        // The audit is read forwards, so this starts further and further back until it has enough.
        let mut back = 1;
        loop {
            let mut events = self.open(Start::Back(back), query.filter.clone(), false).await?;
            let (newest, is_all) = events.keep_last(query.last).await?;
            if !is_all || events.is_whole() {
                if query.follow {
                    events.follow();
                }
                return Ok((newest, events));
            }
            back *= 8;
        }
    }

    async fn open(&self, start: Start, filter: Filter, follow: bool) -> Result<Events, StreamError> {
        Ok(match self.shipper.clone() {
            Some(shipper) => Events::Fleet(FleetStream::open(shipper, start, filter, follow).await?.into()),
            None => Events::Own(JournalStream::open(self.gate.journal.clone(), start, filter, follow).await?.into()),
        })
    }
}
