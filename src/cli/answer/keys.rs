//! Turns the bytes that a terminal sends into keys.

const ESCAPE: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// No key sends a longer sequence.
const LONGEST_SEQUENCE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Typed(char),
    Pasted(char),
    Enter,
    Backspace,
    ClearLine,
    Escape,
    /// Ctrl-C, or Ctrl-D.
    Interrupt,
    Other,
}

#[derive(Default)]
pub struct Decoder {
    /// The start of a character or an escape sequence, whose end has yet to be read.
    partial: Vec<u8>,
    in_paste: bool,
}

impl Decoder {
    /// Decodes the bytes of one read. Only their coming alone tells the Escape key from the start of a sequence.
    pub fn decode(&mut self, bytes: &[u8]) -> Vec<Key> {
        if bytes == [ESCAPE] && !self.in_paste {
            self.partial.clear();
            return vec![Key::Escape];
        }
        bytes.iter().filter_map(|byte| self.push(*byte)).collect()
    }

    fn push(&mut self, byte: u8) -> Option<Key> {
        self.partial.push(byte);
        let key = match &self.partial[..] {
            [.., 0x03 | 0x04] => Key::Interrupt,
            [ESCAPE] | [ESCAPE, b'[' | b'O'] => return None,
            [ESCAPE, b'[', .., b' '..=b'?'] if self.partial.len() < LONGEST_SEQUENCE => return None,
            marker @ (PASTE_START | PASTE_END) => {
                self.in_paste = marker == PASTE_START;
                Key::Other
            }
            [ESCAPE, ..] => Key::Other,
            bytes => match str::from_utf8(bytes) {
                Ok(text) => self.character(text.chars().next()?),
                Err(error) if error.error_len().is_none() => return None,
                Err(_) => Key::Other,
            },
        };
        self.partial.clear();
        Some(key)
    }

    fn character(&self, character: char) -> Key {
        match character {
            '\r' if self.in_paste => Key::Pasted('\n'),
            _ if self.in_paste => Key::Pasted(character),
            '\r' | '\n' => Key::Enter,
            '\x7f' | '\x08' => Key::Backspace,
            '\x15' => Key::ClearLine,
            _ if character.is_control() => Key::Other,
            _ => Key::Typed(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Key::*, *};

    fn byte_by_byte(bytes: &[u8]) -> Vec<Key> {
        let mut decoder = Decoder::default();
        bytes.iter().filter_map(|byte| decoder.push(*byte)).collect()
    }

    #[test]
    fn the_last_letter_of_a_sequence_is_not_a_key() {
        for sequence in ["\x1by", "\x1bOy", "\x1b[F", "\x1b[1;5F", "\x1b[4;1$y"] {
            assert_eq!(byte_by_byte(sequence.as_bytes()), [Other], "{sequence:?}");
        }
        assert_eq!(Decoder::default().decode(b"\x1b"), [Escape]);
    }

    #[test]
    fn a_paste_holds_no_key_and_no_enter() {
        assert_eq!(
            byte_by_byte(b"\x1b[200~y\r\x1b[201~y\r"),
            [Other, Pasted('y'), Pasted('\n'), Other, Typed('y'), Enter]
        );
    }

    #[test]
    fn a_character_may_span_reads_and_an_interrupt_ends_any_sequence() {
        assert_eq!(byte_by_byte("é語".as_bytes()), [Typed('é'), Typed('語')]);
        assert_eq!(byte_by_byte(b"\xff\x1b[2\x03"), [Other, Interrupt]);
    }
}
