//! The writing end of the journal.
//!
//! Events are appended inline, by whichever thread has them: a hand-off would cost more than the
//! write. Syncs run on other threads, and never hold up an append but to close a segment.

use std::{
    fs::{self, File},
    io::{self, Read, Seek},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use sayso_core::{digest::new_secret, policy::Retention, time::Time};
use tokio::sync::watch;

use super::{
    Event, FORMAT, JournalError,
    chain::{ChainLink, Head, Stamp, Unsealed},
    checkpoint::Checkpoint,
    retention,
    segment::Segment,
};
use crate::{
    identity::SigningKey,
    proto::EventKind,
    system::{clock, stall::StallTimer},
};

pub struct Journal {
    dir: PathBuf,
    chain: String,
    tail: Mutex<Tail>,
    /// Held for the length of a sync, and taken before `tail`.
    disk: Mutex<Disk>,
    synced: watch::Sender<u64>,
    /// The tail's fault, for those who must not wait for a write that is stuck.
    fault: Mutex<Option<String>>,
    writing: StallTimer,
    syncing: StallTimer,
}

struct Tail {
    file: Arc<File>,
    /// The current segment's first event.
    first: (u64, Time),
    /// The size of its first line, which restates live state and so could fill a segment by itself.
    header_size: u64,
    end: Mark,
    buffer: Vec<u8>,
    fault: Option<Fault>,
}

/// A place between two lines of the current segment.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Mark {
    offset: u64,
    head: Head,
}

/// What is known to be on the disk.
struct Disk {
    end: Mark,
    /// Whether the current segment's name is.
    has_name: bool,
}

/// Nothing is appended while there is one.
enum Fault {
    /// Part of a line may lie past the end. Short lines might still fit, but readiness would flap.
    Write(String),
    /// Lines may be lost though a later sync succeeds, so they must be rewritten.
    Sync(String),
}

impl Journal {
    /// Opens or creates the journal in `dir`. It checks the newest segment, and cuts a torn end.
    pub fn open(dir: &Path) -> Result<Self, JournalError> {
        fs::create_dir_all(dir)?;
        let mut segments = Segment::list(dir)?;
        while let Some(newest) = segments.pop() {
            match newest.header()? {
                Some(header) if !newest.thinned => return Self::resume(dir, &newest, header),
                // A crash came between creating the file and writing its first line.
                None if !segments.is_empty() || newest.first == 1 => fs::remove_file(&newest.path)?,
                _ => return Err(newest.open()?.damaged("the newest segment is missing or empty")),
            }
        }
        let chain = new_secret()?[..16].to_owned();
        let tail = Tail::create(dir, &chain, Head::EMPTY, Event::new(EventKind::Checkpoint))?;
        sync_dir(&dir.join(".."))?;
        Ok(Self::assemble(dir, chain, tail)?)
    }

    fn resume(dir: &Path, segment: &Segment, header: Event) -> Result<Self, JournalError> {
        let mut lines = segment.open()?;
        let mut end = Mark { offset: 0, head: Head::EMPTY };
        let mut header_size = None;
        while let Some(link) = lines.next()? {
            header_size.get_or_insert(lines.offset);
            if let (false, Some(head)) = (link.more, lines.head) {
                end = Mark { offset: lines.offset, head };
            }
        }
        let file = File::options().read(true).write(true).open(&segment.path)?;
        let torn = file.metadata()?.len() - end.offset;
        if torn > 0 {
            tracing::warn!(bytes = torn, "cut a torn write from the end of the journal");
            file.set_len(end.offset)?;
        }
        let first = (header.sequence, header.time);
        let header_size = header_size.unwrap_or(0);
        let tail = Tail { file: Arc::new(file), first, header_size, end, buffer: Vec::new(), fault: None };
        Ok(Self::assemble(dir, header.chain, tail)?)
    }

    fn assemble(dir: &Path, chain: String, tail: Tail) -> io::Result<Self> {
        tail.file.sync_data()?;
        sync_dir(dir)?;
        let disk = Mutex::new(Disk { end: tail.end, has_name: true });
        let synced = watch::Sender::new(tail.end.head.sequence);
        Ok(Self {
            dir: dir.to_owned(),
            chain,
            tail: Mutex::new(tail),
            disk,
            synced,
            fault: Mutex::default(),
            writing: StallTimer::default(),
            syncing: StallTimer::default(),
        })
    }

    fn change_tail<T>(&self, change: impl FnOnce(&mut Tail) -> T) -> T {
        let mut tail = self.tail.lock();
        let outcome = self.writing.time(|| change(&mut tail));
        *self.fault.lock() = tail.fault.as_ref().map(|(Fault::Write(why) | Fault::Sync(why))| why.clone());
        outcome
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The name of this journal's chain, which is also the sidecar's.
    pub fn chain(&self) -> &str {
        &self.chain
    }

    /// The last event that is on the disk.
    pub fn synced(&self) -> watch::Receiver<u64> {
        self.synced.subscribe()
    }

    /// Why events cannot be recorded, if they cannot.
    pub fn fault(&self) -> Option<String> {
        self.writing.fault().or_else(|| self.syncing.fault()).or_else(|| self.fault.lock().clone())
    }

    /// Hands the events to the operating system, all or none.
    pub fn append(&self, events: &[Event]) -> io::Result<()> {
        let events = events.iter().map(Unsealed::new).collect::<io::Result<Vec<_>>>()?;
        self.change_tail(|tail| tail.append(&self.chain, [&events[..]]))
    }

    /// The same for events that have nothing to do with each other, so that a crash may keep some.
    pub(super) fn append_apart(&self, events: &[Unsealed]) -> io::Result<()> {
        self.change_tail(|tail| tail.append(&self.chain, events.chunks(1)))
    }

    /// Appends a signature over all that came before, and returns the new end of the chain.
    pub fn checkpoint(&self, key: &SigningKey) -> io::Result<Head> {
        self.change_tail(|tail| {
            let signature = key.sign(&Checkpoint::of(&self.chain, &tail.end.head))?;
            let event = Unsealed::new(&Event { signature, ..Event::new(EventKind::Checkpoint) })?;
            tail.append(&self.chain, [&[event][..]]).map(|()| tail.end.head)
        })
    }

    pub(super) fn head(&self) -> Head {
        self.tail.lock().end.head
    }

    /// Puts all that was appended on the disk, and returns the last event's sequence.
    pub fn sync(&self) -> io::Result<u64> {
        self.sync_to(&mut self.disk.lock())
    }

    fn sync_to(&self, disk: &mut Disk) -> io::Result<u64> {
        self.syncing.time(|| {
            let synced = self.keep_in_place(disk).and_then(|()| self.sync_tail(disk));
            synced.inspect_err(|error| self.change_tail(|tail| tail.fault = Some(Fault::Sync(error.to_string()))))
        })
    }

    fn sync_tail(&self, disk: &mut Disk) -> io::Result<u64> {
        let (file, end, failed) = {
            let tail = self.tail.lock();
            (tail.file.clone(), tail.end, matches!(tail.fault, Some(Fault::Sync(_))))
        };
        if end != disk.end || failed {
            if failed {
                rewrite(&file, disk.end, end)?;
            }
            file.sync_data()?;
            if !disk.has_name {
                sync_dir(&self.dir)?;
            }
            if failed {
                self.change_tail(|tail| tail.fault = None);
            }
            *disk = Disk { end, has_name: true };
            self.synced.send_replace(end.head.sequence);
        }
        Ok(end.head.sequence)
    }

    /// Writes to a file go on succeeding after someone has deleted, replaced or emptied it. A deleted segment is put
    /// back. The other two are errors, since what is there now may be evidence.
    fn keep_in_place(&self, disk: &Disk) -> io::Result<()> {
        let (file, first) = {
            let tail = self.tail.lock();
            (tail.file.clone(), tail.first.0)
        };
        let path = Segment::new(&self.dir, first, false).path;
        let changed = |how| io::Error::other(format!("{} was {how} while in use; restart the sidecar", path.display()));
        if let Some(last) = disk.end.offset.checked_sub(1) {
            let mut byte = [0];
            if file.read_at(&mut byte, last)? == 0 || byte != *b"\n" {
                return Err(changed("cut"));
            }
        }
        match fs::metadata(&path) {
            Ok(found) if found.ino() == file.metadata()?.ino() => Ok(()),
            Ok(_) => Err(changed("replaced")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.change_tail(|tail| tail.put_back(&self.dir, &path, &self.chain))
            }
            Err(error) => Err(error),
        }
    }

    /// After a failed write, sees whether the disk takes data again.
    pub fn probe(&self) {
        self.change_tail(|tail| {
            if let Some(Fault::Write(_)) = tail.fault {
                let written = tail.file.write_all_at(&[0; 16 * 1024], tail.end.offset);
                if tail.file.set_len(tail.end.offset).and(written).is_ok() {
                    tail.fault = None;
                }
            }
        });
    }

    /// Whether the current segment is large or old enough to close.
    pub fn wants_rotation(&self, retention: Retention, now: Time) -> bool {
        let tail = self.tail.lock();
        let (first, since) = tail.first;
        let aged = tail.end.head.sequence > first && now - since >= retention::segment_age(retention);
        aged || tail.end.offset - tail.header_size >= retention::segment_size(retention)
    }

    /// Starts a new segment with `header`, which restates whatever must outlive the older ones.
    pub fn rotate(&self, header: Event) -> io::Result<()> {
        let mut disk = self.disk.lock();
        self.sync_to(&mut disk)?;
        self.change_tail(|tail| {
            // The old segment must be whole on the disk before a newer one can be.
            if tail.end != disk.end || tail.fault.is_some() {
                let closed = tail.file.set_len(tail.end.offset).and_then(|()| tail.file.sync_data());
                closed.inspect_err(|error| tail.fault = Some(Fault::Sync(error.to_string())))?;
            }
            let head = tail.end.head;
            *tail = Tail::create(&self.dir, &self.chain, head, header)?;
            *disk = Disk { end: Mark { offset: 0, head }, has_name: false };
            io::Result::Ok(())
        })?;
        self.sync_to(&mut disk).map(drop)
    }

    /// Applies retention. Age removes no event after `needed_after`.
    pub fn prune(&self, retention: Retention, needed_after: u64, now: Time) -> Result<(), JournalError> {
        let mut segments = Segment::list(&self.dir)?;
        // A segment may go only once its successor's first line is safe.
        let synced = *self.synced.borrow();
        segments.retain(|segment| segment.first <= synced);
        retention::apply(&self.dir, segments, retention, needed_after, now)
    }

    /// The first event of the current segment.
    pub fn segment_start(&self) -> u64 {
        self.tail.lock().first.0
    }

    /// The first event that is still kept.
    pub fn oldest(&self) -> io::Result<u64> {
        Ok(Segment::list(&self.dir)?.first().map_or(1, |segment| segment.first))
    }
}

impl Tail {
    fn create(dir: &Path, chain: &str, head: Head, header: Event) -> io::Result<Self> {
        let header = Unsealed::new(&Event { format: FORMAT, ..header })?;
        let path = Segment::new(dir, head.sequence + 1, false).path;
        let file = Arc::new(File::options().read(true).write(true).create_new(true).open(&path)?);
        let first = (head.sequence + 1, clock::now());
        let end = Mark { offset: 0, head };
        let mut tail = Self { file, first, header_size: 0, end, buffer: Vec::new(), fault: None };
        tail.append(chain, [&[header][..]]).inspect_err(|_| drop(fs::remove_file(&path)))?;
        tail.header_size = tail.end.offset;
        Ok(tail)
    }

    /// Copies the deleted file, which is still open, to its `path`, and goes on in the copy.
    fn put_back(&mut self, dir: &Path, path: &Path, chain: &str) -> io::Result<()> {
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
        let event = Unsealed::new(&Event { message: message.into(), ..Event::new(EventKind::Checkpoint) })?;
        self.append(chain, [&[event][..]])
    }

    fn append<'a>(&mut self, chain: &str, groups: impl IntoIterator<Item = &'a [Unsealed]>) -> io::Result<()> {
        if let Some(Fault::Write(why) | Fault::Sync(why)) = &self.fault {
            return Err(io::Error::other(why.clone()));
        }
        let time = Stamp::of(clock::now());
        let head = groups
            .into_iter()
            .try_fold(self.end.head, |head, events| head.seal(chain, &time, events, &mut self.buffer))?;
        let written = self.file.write_all_at(&self.buffer, self.end.offset);
        match &written {
            Ok(()) => self.end = Mark { offset: self.end.offset + self.buffer.len() as u64, head },
            Err(_) => drop(self.file.set_len(self.end.offset)),
        }
        self.fault = written.as_ref().err().map(|error| Fault::Write(error.to_string()));
        self.buffer.clear();
        self.buffer.shrink_to(128 * 1024);
        written
    }
}

/// After a failed sync, Linux counts the pages as clean. Writing them again makes the next sync real.
fn rewrite(file: &File, from: Mark, to: Mark) -> io::Result<()> {
    let mut bytes = vec![0; (to.offset - from.offset) as usize];
    file.read_exact_at(&mut bytes, from.offset)?;
    let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
    if lines.try_fold(from.head, |head, line| head.follow(&ChainLink::parse(line)?, false)) != Ok(to.head) {
        return Err(io::Error::other("the disk lost journal lines that it had accepted"));
    }
    file.write_all_at(&bytes, from.offset)?;
    file.set_len(to.offset)
}

pub(super) fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}
