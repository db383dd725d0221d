//! An index as a file: pages of entries in the order of their terms, a footer, and the footer's size and checksum.
//!
//! The footer has each page's checksum, so no byte is believed unchecked. That is also why the file needs no sync.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use prost::Message;
use sayso_core::time::Time;

use super::{Entry, Extent, draft::Draft};
use crate::audit::chain::Head;

/// An index of another version is rebuilt.
const VERSION: u32 = 1;
/// A page ends with the term that takes it past this size.
const PAGE_BYTES: usize = 4096;
/// With these, the Bloom filter lets about one absent term in 250 through.
const TERMS_PER_WORD: usize = 4;
const BITS_PER_TERM: u32 = 5;

pub struct Table {
    path: PathBuf,
    pub extent: Extent,
    pages: Vec<Page>,
    /// A Bloom filter. An empty one rules nothing out.
    filter: Vec<u64>,
}

#[derive(Message)]
struct Footer {
    #[prost(uint32, tag = "1")]
    version: u32,
    /// The file's own name, which says what it is an index of.
    #[prost(string, tag = "2")]
    name: String,
    #[prost(message, repeated, tag = "3")]
    pages: Vec<Page>,
    #[prost(fixed64, repeated, tag = "4")]
    filter: Vec<u64>,
    #[prost(message, required, tag = "5")]
    before: StoredHead,
    #[prost(message, required, tag = "6")]
    end: StoredHead,
    #[prost(int64, tag = "7")]
    start_time: i64,
    #[prost(uint64, tag = "8")]
    retained_bytes: u64,
}

#[derive(Message)]
struct StoredHead {
    #[prost(uint64, tag = "1")]
    sequence: u64,
    #[prost(string, tag = "2")]
    hash: String,
    #[prost(string, tag = "3")]
    retained: String,
}

#[derive(Clone, Copy, Message)]
struct Page {
    #[prost(sfixed64, tag = "1")]
    last_term: i64,
    #[prost(uint64, tag = "2")]
    offset: u64,
    #[prost(uint32, tag = "3")]
    size: u32,
    #[prost(fixed32, tag = "4")]
    checksum: u32,
}

/// A page is a series of these, each preceded by its size.
#[derive(Message)]
struct Posting {
    #[prost(sfixed64, tag = "1")]
    term: i64,
    #[prost(message, repeated, tag = "2")]
    entries: Vec<Entry>,
}

impl Table {
    pub fn write(path: &Path, draft: &Draft, extent: Extent) -> io::Result<()> {
        let mut bytes = Vec::new();
        let mut pages = Vec::new();
        let mut filter = vec![0; draft.entries.len().div_ceil(TERMS_PER_WORD)];
        let mut start = 0;
        for (index, (&term, entries)) in draft.entries.iter().enumerate() {
            let (word, bits) = filter_bits(term, filter.len());
            filter[word] |= bits;
            Posting { term, entries: entries.clone() }.encode_length_delimited(&mut bytes)?;
            let page = &bytes[start..];
            if page.len() >= PAGE_BYTES || index + 1 == draft.entries.len() {
                let checksum = crc32fast::hash(page);
                pages.push(Page { last_term: term, offset: start as u64, size: page.len() as u32, checksum });
                start = bytes.len();
            }
        }
        let stored = |head: Head| {
            let [hash, retained] = head.text().map(str::to_owned);
            StoredHead { sequence: head.sequence, hash, retained }
        };
        let footer = Footer {
            version: VERSION,
            name: name_of(path),
            pages,
            filter,
            before: stored(extent.before),
            end: stored(extent.end),
            start_time: extent.start_time.timestamp_micros(),
            retained_bytes: extent.retained_bytes,
        };
        let footer = footer.encode_to_vec();
        bytes.extend(&footer);
        bytes.extend([footer.len() as u32, crc32fast::hash(&footer)].map(u32::to_le_bytes).as_flattened());
        // The journal's own folder is not made here, since its absence is for the journal to notice.
        path.parent().map(fs::create_dir);
        fs::write(path, bytes)
    }

    /// Returns `None` unless the file is there, has a sound footer, and was written under this name.
    pub fn open(path: &Path, keeps_filter: bool) -> Option<Self> {
        let file = File::open(path).ok()?;
        let end = file.metadata().ok()?.len().checked_sub(8)?;
        let mut trailer = [[0; 4]; 2];
        file.read_exact_at(trailer.as_flattened_mut(), end).ok()?;
        let [size, checksum] = trailer.map(u32::from_le_bytes);
        let footer = read_checked(&file, end.checked_sub(size.into())?, size, checksum)?;
        let footer = Footer::decode(&footer[..]).ok()?;
        let head = |head: &StoredHead| Head::from_text(head.sequence, &head.hash, &head.retained);
        let extent = Extent {
            before: head(&footer.before)?,
            end: head(&footer.end)?,
            start_time: Time::from_timestamp_micros(footer.start_time)?,
            retained_bytes: footer.retained_bytes,
        };
        let filter = if keeps_filter { footer.filter.to_vec() } else { Vec::new() };
        let table = Self { path: path.to_owned(), extent, pages: footer.pages, filter };
        (footer.version == VERSION && footer.name == name_of(path)).then_some(table)
    }

    /// The term's entries, oldest first, or `None` if the file is damaged or gone.
    pub fn find(&self, term: i64) -> Option<Vec<Entry>> {
        let (word, bits) = filter_bits(term, self.filter.len());
        if self.filter.get(word).is_some_and(|word| word & bits != bits) {
            return Some(Vec::new());
        }
        let Some(page) = self.pages.get(self.pages.partition_point(|page| page.last_term < term)) else {
            return Some(Vec::new());
        };
        let bytes = read_checked(&File::open(&self.path).ok()?, page.offset, page.size, page.checksum)?;
        let mut rest = &bytes[..];
        loop {
            let posting = Posting::decode_length_delimited(&mut rest).ok()?;
            if posting.term >= term {
                return Some(if posting.term == term { posting.entries } else { Vec::new() });
            }
        }
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn read_checked(file: &File, offset: u64, size: u32, checksum: u32) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, offset).ok()?;
    (crc32fast::hash(&bytes) == checksum).then_some(bytes)
}

/// A term is already a hash. Its high half chooses a word, and its low half the bits in it.
fn filter_bits(term: i64, words: usize) -> (usize, u64) {
    let term = term.cast_unsigned();
    let bits = (0..BITS_PER_TERM).fold(0, |bits, index| bits | 1 << ((term >> (6 * index)) % 64));
    ((term >> 32) as usize % words.max(1), bits)
}
