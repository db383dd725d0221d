//! What a chat message means, and the short codes that people type in one.

use serde::{Deserialize, Serialize};

const APPROVING: [&str; 6] = ["approve", "approved", "confirm", "confirmed", "proceed", "go ahead"];
const REJECTING: [&str; 9] = ["no", "deny", "reject", "cancel", "stop", "abort", "don't", "don’t", "dont"];

/// Two letters and four or more digits, such as `KQ4827`: a shape that no word has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code(String);

impl Code {
    /// A random code, without characters that look alike. Each further `attempt` adds a digit, which makes another
    /// collision less likely.
    pub fn random(attempt: usize) -> Self {
        let pick = |from: &[u8]| char::from(from[(uuid::Uuid::now_v7().as_u128() as u32) as usize % from.len()]);
        let letters = std::iter::repeat_n(&b"ACDEFGHJKMNPQRTUVWXY"[..], 2);
        Self(letters.chain(std::iter::repeat_n(&b"23456789"[..], 4 + attempt)).map(pick).collect())
    }

    fn parse(word: &str) -> Option<Self> {
        let (letters, digits) = word.as_bytes().split_at_checked(2)?;
        let fits = letters.iter().all(u8::is_ascii_alphabetic) && digits.iter().all(u8::is_ascii_digit);
        (fits && (4..=16).contains(&digits.len())).then(|| Self(word.to_ascii_uppercase()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Meaning {
    Approve(Option<Code>),
    Reject(Option<Code>),
    Other,
}

impl Meaning {
    /// A message approves only if all of it is an approving phrase, but its first word is enough to reject.
    pub fn of(message: &str) -> Self {
        let message = message.trim();
        let text = message.strip_prefix('/').unwrap_or(message).to_ascii_lowercase();

        let mut words: Vec<&str> = text.strip_suffix(['.', '!']).unwrap_or(&text).split_whitespace().collect();
        let code = words.last().and_then(|word| Code::parse(word));
        words.truncate(words.len() - usize::from(code.is_some()));
        if APPROVING.contains(&words.join(" ").as_str()) {
            return Self::Approve(code);
        }

        Self::rejection(&text).or_else(|| Self::rejection(without_leading_markup(&text))).unwrap_or(Self::Other)
    }

    fn rejection(text: &str) -> Option<Self> {
        // `stop_container` and `no-op` are words of their own. Marks around a word, as in `_stop_`, are no part of it,
        // and two hyphens are a dash.
        let mut words = text
            .split(|c: char| !c.is_alphanumeric() && !"'’_-".contains(c))
            .flat_map(|word| word.split("--"))
            .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
            .filter(|word| !word.is_empty());
        REJECTING.contains(&words.next()?).then(|| Self::Reject(words.next().and_then(Code::parse)))
    }
}

/// Slack spells an emoji as `:x:` and a call to everyone as `<!here>`. Their letters are not the message's first word.
fn without_leading_markup(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|c: char| !c.is_alphanumeric() && c != ':' && c != '<');
        let emoji = text.strip_prefix(':').and_then(|rest| rest.split_once(':'));
        let emoji = emoji.filter(|(name, _)| !name.is_empty() && !name.contains(char::is_whitespace));
        text = match emoji.or_else(|| text.strip_prefix("<!")?.split_once('>')) {
            Some((_, rest)) => rest,
            None if text.starts_with(':') => &text[1..],
            None => return text,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_deliberate_message_approves() {
        for text in ["approve", " Approved. ", "/confirm", "CONFIRMED!", "proceed", "go  ahead", "/Go ahead!"] {
            assert_eq!(Meaning::of(text), Meaning::Approve(None), "{text}");
        }
        assert_eq!(Meaning::of("Go ahead kq4827."), Meaning::Approve(Some(Code("KQ4827".into()))));
        let others = ["", "ok", "yes", "approve?", "approve...", "approve it", "approve all", "I approve", "KQ4827"];
        for text in others.into_iter().chain(["approve KQ4827 but", "approve KQ4827 KQ4828", "> approve", "аpprove"]) {
            assert_eq!(Meaning::of(text), Meaning::Other, "{text}");
        }
    }

    #[test]
    fn a_first_word_rejects() {
        for text in ["no", "No, wrong cluster", "/deny", "STOP!!!", "don't do it", "Don’t", "abort.", "no - later"] {
            assert_eq!(Meaning::of(text), Meaning::Reject(None), "{text}");
        }
        assert_eq!(Meaning::of("reject: kq4827, too big"), Meaning::Reject(Some(Code("KQ4827".into()))));
        for text in ["nothing to add", "now", "stop_container failed", "no-op", "please stop", "cancelled?"] {
            assert_eq!(Meaning::of(text), Meaning::Other, "{text}");
        }
    }

    #[test]
    fn formatting_hides_no_rejection_and_makes_no_approval() {
        for (open, close) in
            [("*", "*"), ("_", "_"), ("~", "~"), ("*_", "_*"), ("```\n", "\n```"), ("> ", ""), ("🛑 ", "")]
        {
            let meaning = |text: &str| Meaning::of(&format!("{open}{text}{close}"));
            assert_eq!(meaning("stop"), Meaning::Reject(None), "{open}");
            assert_eq!(meaning("Don't do it"), Meaning::Reject(None), "{open}");
            assert_eq!(meaning("no KQ4827"), Meaning::Reject(Some(Code("KQ4827".into()))), "{open}");
            assert_eq!(meaning("stop_container"), Meaning::Other, "{open}");
            assert_eq!(meaning("approve"), Meaning::Other, "{open}");
        }
    }

    #[test]
    fn slacks_markup_hides_no_rejection_and_makes_no_approval() {
        for markup in [":octagonal_sign: ", ":x:", "*:-1::skin-tone-2: ", "<!here> ", "<!subteam^S1|@on call>: :x: "] {
            let meaning = |text: &str| Meaning::of(&format!("{markup}{text}"));
            assert_eq!(meaning("stop"), Meaning::Reject(None), "{markup}");
            assert_eq!(meaning("no KQ4827"), Meaning::Reject(Some(Code("KQ4827".into()))), "{markup}");
            for other in ["approve", "please stop", ""] {
                assert_eq!(meaning(other), Meaning::Other, "{markup}{other}");
            }
        }
        assert_eq!(Meaning::of("no--wrong cluster"), Meaning::Reject(None));
        for text in ["<@U1> stop", "approve :x:", "approve--", "git --abort", ":no_entry:"] {
            assert_eq!(Meaning::of(text), Meaning::Other, "{text}");
        }
    }

    proptest::proptest! {
    #![proptest_config(crate::testing::seeded(3000))]

    #[test]
    fn nothing_else_approves(bytes in proptest::prop_oneof![crate::testing::mangled("/Go ahead kq4827!"), crate::testing::mangled("don’t approve")]) {
    static DELIBERATE: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| regex::Regex::new(r"^\s*/?\s*(approved?|go\s+ahead)(\s+[a-z]{2}[0-9]{4,16})?\s*[.!]?\s*$").unwrap());
    let text = String::from_utf8_lossy(&bytes);
    assert_eq!(matches!(Meaning::of(&text), Meaning::Approve(_)), DELIBERATE.is_match(&text.to_ascii_lowercase()), "{text:?}");
    }
    }

    #[test]
    fn every_code_can_be_typed_back() {
        for attempt in 0..4 {
            let code = Code::random(attempt);
            assert_eq!(Meaning::of(&format!("approve {}", code.as_str().to_lowercase())), Meaning::Approve(Some(code)));
        }
    }
}
