//! The file of the journal's current segment: appending to it, and repairing it after a failure.

use std::{
    fs::{self, File},
    io::{self, Read, Seek},
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use sayso_core::time::Time;

use super::{
    Event, FORMAT, JournalError,
    chain::{ChainLink, FormattedTime, Head, KEPT_BUFFER, Unsealed},
    segment::{Segment, sync_dir},
};
use crate::{proto::EventKind, system::clock};

pub struct SegmentWriter {
    /// The file is shared, so that a sync can run without the lock around this writer.
    pub file: Arc<File>,
    pub first_sequence: u64,
    pub first_time: Time,
    /// The size of the first line, which restates live state and so could fill a segment by itself.
    header_size: u64,
    pub end: LineBoundary,
    buffer: Vec<u8>,
    /// Nothing is appended while there is a fault.
    pub fault: Option<Fault>,
}

/// A point between two lines of the segment, as an offset in the file and as the chain's head there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LineBoundary {
    pub offset: u64,
    pub head: Head,
}

pub enum Fault {
    /// A write failed, and part of a line may lie past the end. Short lines might still fit on a full disk, but taking
    /// them would make readiness flap.
    Write(String),
    /// A sync failed. Lines may be lost even if a later sync succeeds, so they must be written again.
    Sync(String),
}

impl Fault {
    pub fn message(&self) -> &str {
        let (Self::Write(message) | Self::Sync(message)) = self;
        message
    }
}

impl SegmentWriter {
    /// Creates the segment that follows `head`, with `header` as its first line.
    pub fn create(dir: &Path, chain: &str, head: Head, header: Event) -> io::Result<Self> {
        let header = Unsealed::group(&[Event { format: FORMAT, ..header }])?;
        let path = Segment::new(dir, head.sequence + 1, false).path;
        let mut writer = Self {
            file: Arc::new(File::options().read(true).write(true).create_new(true).open(&path)?),
            first_sequence: head.sequence + 1,
            first_time: clock::now(),
            header_size: 0,
            end: LineBoundary { offset: 0, head },
            buffer: Vec::new(),
            fault: None,
        };
        writer.append(chain, &header).inspect_err(|_| drop(fs::remove_file(&path)))?;
        writer.header_size = writer.end.offset;
        Ok(writer)
    }

    /// Checks an existing segment, and cuts off whatever follows its last complete group of lines.
    pub fn resume(segment: &Segment, header: &Event) -> Result<Self, JournalError> {
        let mut lines = segment.open()?;
        let mut end = LineBoundary { offset: 0, head: Head::EMPTY };
        let mut header_size = None;
        while let Some(link) = lines.next()? {
            header_size.get_or_insert(lines.offset);
            if let (false, Some(head)) = (link.more, lines.head) {
                end = LineBoundary { offset: lines.offset, head };
            }
        }
        let file = File::options().read(true).write(true).open(&segment.path)?;
        let torn = file.metadata()?.len() - end.offset;
        if torn > 0 {
            tracing::warn!(bytes = torn, "cut a torn write from the end of the journal");
            file.set_len(end.offset)?;
        }
        Ok(Self {
            file: Arc::new(file),
            first_sequence: header.sequence,
            first_time: header.time,
            header_size: header_size.unwrap_or(0),
            end,
            buffer: Vec::new(),
            fault: None,
        })
    }

    pub fn size_after_header(&self) -> u64 {
        self.end.offset - self.header_size
    }

    /// Appends the events in one write.
    pub fn append(&mut self, chain: &str, events: &Unsealed) -> io::Result<()> {
        if let Some(fault) = &self.fault {
            return Err(io::Error::other(fault.message()));
        }
        let time = FormattedTime::of(clock::now());
        let head = self.end.head.seal(chain, &time, events, &mut self.buffer)?;
        let written = self.file.write_all_at(&self.buffer, self.end.offset);
        match &written {
            Ok(()) => self.end = LineBoundary { offset: self.end.offset + self.buffer.len() as u64, head },
            Err(_) => drop(self.file.set_len(self.end.offset)),
        }
        self.fault = written.as_ref().err().map(|error| Fault::Write(error.to_string()));
        self.buffer.clear();
        self.buffer.shrink_to(KEPT_BUFFER);
        written
    }

    /// Clears the fault of a failed write, if the disk takes data again.
    pub fn probe(&mut self) {
        if let Some(Fault::Write(_)) = self.fault {
            let written = self.file.write_all_at(&[0; 16 * 1024], self.end.offset);
            if self.file.set_len(self.end.offset).and(written).is_ok() {
                self.fault = None;
            }
        }
    }

    /// Cuts off what a failed write left behind, and syncs the rest.
    pub fn finish(&mut self) -> io::Result<()> {
        let finished = self.file.set_len(self.end.offset).and_then(|()| self.file.sync_data());
        finished.inspect_err(|error| self.fault = Some(Fault::Sync(error.to_string())))
    }

    /// Copies the file, which was deleted but is still open, back to its `path`, and goes on in the copy.
    pub fn restore(&mut self, dir: &Path, path: &Path, chain: &str) -> io::Result<()> {
        fs::create_dir_all(dir)?;
        let mut copy = tempfile::NamedTempFile::new_in(dir)?;
        (&*self.file).rewind()?;
        io::copy(&mut (&*self.file).take(self.end.offset), &mut copy)?;
        copy.as_file().sync_data()?;
        self.file = Arc::new(copy.persist_noclobber(path)?);
        self.fault = None;
        sync_dir(dir)?;
        sync_dir(&dir.join(".."))?;
        let message = "the journal's current segment was deleted, and has been put back; older ones may be lost";
        tracing::error!("{message}");
        let event = Unsealed::group(&[Event { message: message.into(), ..Event::new(EventKind::Checkpoint) }])?;
        self.append(chain, &event)
    }
}

/// After a failed sync, Linux counts the pages as clean. Writing them again makes the next sync real.
pub fn rewrite(file: &File, from: LineBoundary, to: LineBoundary) -> io::Result<()> {
    let mut bytes = vec![0; (to.offset - from.offset) as usize];
    file.read_exact_at(&mut bytes, from.offset)?;
    let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
    if lines.try_fold(from.head, |head, line| head.follow(&ChainLink::parse(line)?, false)) != Ok(to.head) {
        return Err(io::Error::other("the disk lost journal lines that it had accepted"));
    }
    file.write_all_at(&bytes, from.offset)?;
    file.set_len(to.offset)
}
