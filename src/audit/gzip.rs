//! A compressed segment is a series of gzip members, called blocks, each of whole lines. So `zcat` reads it all, and an
//! index can start at any block.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
};

use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};

use super::{
    JournalError,
    segment::{Place, Segment},
};

/// A block ends with the line that takes it past this size.
const BLOCK_BYTES: usize = 64 << 10;
/// Far more than a block with the longest line, so that a forged file cannot exhaust the memory of whoever verifies it.
const MOST_BLOCK_BYTES: u64 = 256 << 20;

/// Writes the segment's lines, checked and unchanged, to `out`.
pub fn compress(segment: &Segment, out: &mut File) -> Result<(), JournalError> {
    let mut lines = segment.open()?;
    let mut block = Vec::new();
    loop {
        let is_over = lines.next()?.is_none();
        block.extend_from_slice(&lines.line);
        if block.len() >= BLOCK_BYTES || (is_over && !block.is_empty()) {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::new(4));
            encoder.write_all(&block)?;
            out.write_all(&encoder.finish()?)?;
            block.clear();
        }
        if is_over {
            return lines.must_have_ended_whole();
        }
    }
}

/// The block that is being read.
#[derive(Default)]
pub struct Block {
    /// Where it starts in the file.
    offset: u64,
    lines: io::Cursor<Vec<u8>>,
}

impl Block {
    /// Appends the next line to `line`, and returns where it started.
    pub fn read_line(&mut self, file: &mut BufReader<File>, line: &mut Vec<u8>) -> io::Result<Place> {
        while self.lines.fill_buf()?.is_empty() && !file.fill_buf()?.is_empty() {
            self.read_next(file)?;
        }
        let place = Place { offset: self.offset, skip: self.lines.position() };
        self.lines.read_until(b'\n', line).map(|_| place)
    }

    pub fn seek(&mut self, file: &mut BufReader<File>, place: Place) -> io::Result<()> {
        if place.offset != self.offset || self.lines.get_ref().is_empty() {
            file.seek(SeekFrom::Start(place.offset))?;
            self.read_next(file)?;
        }
        self.lines.set_position(place.skip);
        Ok(())
    }

    fn read_next(&mut self, file: &mut BufReader<File>) -> io::Result<()> {
        *self = Self { offset: file.stream_position()?, ..Self::default() };
        let mut lines = Vec::with_capacity(2 * BLOCK_BYTES);
        if GzDecoder::new(file).take(MOST_BLOCK_BYTES).read_to_end(&mut lines)? as u64 == MOST_BLOCK_BYTES {
            return Err(io::Error::other("the block is too large"));
        }
        self.lines = io::Cursor::new(lines);
        Ok(())
    }
}
