//! Lets gRPC's C core, which Python's client is built on, call over a Unix socket with no option.
//!
//! It sends the socket's path as `:authority`, as in `run%2Fsayso.sock`. That is no host name, so the HTTP/2 library
//! resets the stream before a handler sees it. Nothing on the socket reads the authority, so its punctuation is
//! overwritten as it arrives. Every length stays the same, which keeps the two sides' HPACK tables in step.
//!
//! Only the C core's spelling is recognised: the name written out, and no Huffman coding. All else passes unchanged.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tonic::transport::server::Connected;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const FRAME_HEADER_LENGTH: usize = 9;
const HEADERS: u8 = 1;
const CONTINUATION: u8 = 9;
/// The name after its length. That length is a line feed, which no header's name or value may contain.
const NAME: &[u8] = b"\x0a:authority";

/// A connection on which a path is accepted as the authority.
pub struct AnyAuthority<T> {
    stream: T,
    frames: Frames,
}

impl<T> AnyAuthority<T> {
    pub fn new(stream: T) -> Self {
        Self { stream, frames: Frames::default() }
    }
}

/// Follows the client's frames, however reads divide them, so that a message's bytes are never touched.
#[derive(Default)]
struct Frames {
    preface_seen: usize,
    is_other_protocol: bool,
    header: [u8; FRAME_HEADER_LENGTH],
    header_seen: usize,
    payload_left: usize,
    field: Field,
}

impl Frames {
    fn rewrite(&mut self, mut bytes: &mut [u8]) {
        while !bytes.is_empty() && !self.is_other_protocol {
            let used = if self.preface_seen < PREFACE.len() {
                self.is_other_protocol = bytes[0] != PREFACE[self.preface_seen];
                self.preface_seen += 1;
                1
            } else if self.payload_left == 0 {
                self.read_header(bytes)
            } else {
                self.rewrite_payload(bytes)
            };
            bytes = &mut bytes[used..];
        }
    }

    /// Returns how many of the bytes belong to the frame's header.
    fn read_header(&mut self, bytes: &[u8]) -> usize {
        let used = bytes.len().min(FRAME_HEADER_LENGTH - self.header_seen);
        self.header[self.header_seen..][..used].copy_from_slice(&bytes[..used]);
        self.header_seen += used;
        if self.header_seen == FRAME_HEADER_LENGTH {
            let [high, middle, low, kind, ..] = self.header;
            self.header_seen = 0;
            self.payload_left = u32::from_be_bytes([0, high, middle, low]) as usize;
            if kind != CONTINUATION {
                self.field = Field::default();
            }
        }
        used
    }

    /// Returns how many of the bytes belong to the frame's payload.
    fn rewrite_payload(&mut self, bytes: &mut [u8]) -> usize {
        let used = bytes.len().min(self.payload_left);
        self.payload_left -= used;
        if let [_, _, _, HEADERS | CONTINUATION, ..] = self.header {
            for byte in &mut bytes[..used] {
                self.field = self.field.rewrite(byte);
            }
        }
        used
    }
}

/// How far into an `:authority` field a header block has come.
#[derive(Clone, Copy)]
enum Field {
    Name {
        matched: usize,
    },
    Length,
    /// A length of 127 or more goes on in further bytes, seven bits in each (RFC 7541, section 5.1).
    LongLength {
        sum: usize,
        shift: u32,
    },
    Value {
        left: usize,
    },
}

impl Default for Field {
    fn default() -> Self {
        Self::Name { matched: 0 }
    }
}

impl Field {
    /// Returns the state after this byte.
    fn rewrite(self, byte: &mut u8) -> Self {
        let low_bits = usize::from(*byte & 0x7f);
        let has_high_bit = *byte & 0x80 != 0;
        let value = |left| if left == 0 { Self::default() } else { Self::Value { left } };
        match self {
            Self::Name { matched } if *byte != NAME[matched] => Self::Name { matched: usize::from(*byte == NAME[0]) },
            Self::Name { matched } if matched + 1 < NAME.len() => Self::Name { matched: matched + 1 },
            Self::Name { .. } => Self::Length,
            // The high bit marks Huffman coding.
            Self::Length if has_high_bit => Self::default(),
            Self::Length if low_bits == 0x7f => Self::LongLength { sum: low_bits, shift: 0 },
            Self::Length => value(low_bits),
            Self::LongLength { sum, shift } if !has_high_bit => value(sum + (low_bits << shift)),
            Self::LongLength { sum, shift: 0 } => Self::LongLength { sum: sum + low_bits, shift: 7 },
            // No socket's path is this long.
            Self::LongLength { .. } => Self::default(),
            Self::Value { left } => {
                if !byte.is_ascii_alphanumeric() {
                    *byte = b'-';
                }
                value(left - 1)
            }
        }
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for AnyAuthority<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.frames.rewrite(&mut buffer.filled_mut()[before..]);
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for AnyAuthority<T> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl<T: Connected> Connected for AnyAuthority<T> {
    type ConnectInfo = T::ConnectInfo;

    fn connect_info(&self) -> Self::ConnectInfo {
        self.stream.connect_info()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::any};

    use super::*;

    const DATA: u8 = 0;

    fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
        [&(payload.len() as u32).to_be_bytes()[1..], &[kind, 0, 0, 0, 0, 1], payload].concat()
    }

    /// A header block in which the authority, with that encoded length, stands between two other fields.
    fn block(length: &[u8], authority: &str) -> Vec<u8> {
        [b"\x40\x05:path\x04/a/b\x40", NAME, length, authority.as_bytes(), b"\x40\x01x\x03%2F"].concat()
    }

    fn rewritten(mut bytes: Vec<u8>, read_size: usize) -> Vec<u8> {
        let mut frames = Frames::default();
        bytes.chunks_mut(read_size).for_each(|read| frames.rewrite(read));
        bytes
    }

    #[test]
    fn only_the_authority_changes_however_reads_and_frames_divide_it() {
        let lengths: [(&[u8], usize); 5] =
            [(&[0], 0), (&[126], 126), (&[127, 0], 127), (&[127, 127], 254), (&[127, 0x81, 1], 256)];
        for (length, count) in lengths {
            let sent = block(length, &"a%2F".repeat(64)[..count]);
            let wanted = block(length, &"a-2F".repeat(64)[..count]);
            for cut in 0..sent.len() {
                let connection = |block: &[u8]| {
                    let request =
                        [frame(HEADERS, &block[..cut]), frame(CONTINUATION, &block[cut..]), frame(DATA, &sent)];
                    [PREFACE, &request.concat().repeat(2)].concat()
                };
                for read_size in [1, 7, 4096] {
                    assert_eq!(rewritten(connection(&sent), read_size), connection(&wanted));
                }
            }
        }
    }

    #[test]
    fn other_spellings_and_other_protocols_pass_unchanged() {
        let huffman = frame(HEADERS, &block(&[0x83], "%%%"));
        let endless_length = frame(HEADERS, &block(&[0x7f, 0xff, 0xff, 0xff, 1], "%%%"));
        let cut_short = [frame(HEADERS, &[NAME, &[100]].concat()), frame(HEADERS, b"%%%")].concat();
        let http_1 = [&b"POST /a/b/c/d HTTP/1.1\r\n"[..], &frame(HEADERS, &block(&[3], "%%%"))].concat();
        for bytes in [huffman, endless_length, cut_short].map(|frames| [PREFACE, &frames].concat()) {
            assert_eq!(rewritten(bytes.clone(), 5), bytes);
        }
        assert_eq!(rewritten(http_1.clone(), 5), http_1);
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn no_header_block_makes_a_message_change(noise in vec(any::<u8>(), 0..40), read_size in 1..80_usize) {
            let message = frame(DATA, &block(&[3], "%%%"));
            let bytes = [PREFACE, &frame(HEADERS, &[NAME, &noise].concat()), &message].concat();
            assert!(rewritten(bytes, read_size).ends_with(&message));
        }
    }
}
