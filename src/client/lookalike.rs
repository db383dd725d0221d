//! Finds letters that make a word or a host pass for another, such as a Cyrillic `а` in `pаypal.com`.
//!
//! What looks like what comes from Unicode's list of confusables (UTS #39). Most Cyrillic and Greek words have such
//! letters, so one counts only among Latin letters: in the same word, or in the same dotted name.

use std::{iter, sync::LazyLock};

use regex::Regex;
use unicode_script::{Script, UnicodeScript};

/// Words joined by dots and hyphens. An escape is matched apart, since the `n` of `\n` is no part of the next word.
#[expect(clippy::expect_used, reason = "the pattern is a constant, and the tests compile it")]
static NAMES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\\u[0-9a-fA-F]{4}|\\[\\bfnrt]|(?:[0-9A-Za-z.-]|[^\x00-\x7f])+").expect("a valid pattern")
});

/// Returns the byte offsets of the lookalike characters, in order.
pub fn find(text: &str) -> Vec<usize> {
    let mut found = Vec::new();
    if text.is_ascii() {
        return found;
    }
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    for name in NAMES.find_iter(text).map(|name| name.as_str()) {
        if name.is_ascii() || !name.contains(|c: char| c.is_ascii_alphabetic()) {
            continue;
        }
        let is_host = name.trim_matches('.').contains('.');
        let labels = name.split(|c: char| c == '.' || !(c == '-' || c.is_alphanumeric()));
        for label in labels.filter(|label| !label.is_ascii()) {
            let is_imitation = is_host && label.chars().all(|c| c.is_ascii() || looks_like_a_letter(c));
            for word in label.split('-') {
                let suspect = if is_imitation { Suspect::Foreign } else { suspect_in(word, is_host) };
                found.extend(word.char_indices().filter(|(_, c)| suspect.covers(*c)).map(|(at, _)| offset(word) + at));
            }
        }
        found.extend(false_separators(name).map(|at| offset(name) + at));
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// Which letters of a word are out of place.
#[derive(Clone, Copy)]
enum Suspect {
    None,
    Foreign,
    Latin,
}

impl Suspect {
    fn covers(self, c: char) -> bool {
        match self {
            Self::None => false,
            Self::Foreign => is_foreign(c) || (!c.is_ascii() && looks_like_a_letter(c)),
            Self::Latin => c.is_ascii_alphabetic(),
        }
    }
}

fn suspect_in(word: &str, is_host: bool) -> Suspect {
    let latin = word.chars().filter(char::is_ascii_alphabetic).count();
    let foreign = || word.chars().filter(|c| is_foreign(*c));
    if latin == 0 || foreign().next().is_none() {
        return Suspect::None;
    }
    if is_host || foreign().all(looks_like_a_letter) {
        return Suspect::Foreign;
    }
    // One change of alphabet is a unit or an ending, as in `μs` or `Dockerом`, and its letters do not pass for Latin.
    let alphabets = || word.chars().filter(|c| c.is_ascii_alphabetic() || is_foreign(*c)).map(|c| c.is_ascii());
    match alphabets().zip(alphabets().skip(1)).filter(|(one, next)| one != next).count() {
        0 | 1 => Suspect::None,
        _ if foreign().count() > latin => Suspect::Latin,
        _ => Suspect::Foreign,
    }
}

/// Whether this is a letter of another alphabet. Scripts with no capitals, such as Japanese or Hebrew, do not count,
/// because they are often written next to Latin words without a space. Nor do accented Latin letters.
fn is_foreign(c: char) -> bool {
    !c.is_ascii() && (c.is_lowercase() || c.is_uppercase()) && c.script() != Script::Latin
}

fn skeleton(c: char) -> String {
    unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).collect()
}

fn looks_like_a_letter(c: char) -> bool {
    let is_full_width = matches!(c, 'Ａ'..='Ｚ' | 'ａ'..='ｚ');
    // The list gives `rn` for whatever looks like `m`.
    is_full_width || matches!(skeleton(c).as_bytes(), b"rn" | [b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z'])
}

/// Signs that pass for the dot or the slash that ends a host, between two Latin letters.
fn false_separators(name: &str) -> impl Iterator<Item = usize> {
    let neighbours = iter::once(' ').chain(name.chars()).zip(name.chars().skip(1));
    name.char_indices().zip(neighbours).filter_map(|((at, c), (before, after))| {
        let is_between = before.is_ascii_alphabetic() && after.is_ascii_alphabetic();
        (is_between && !c.is_ascii() && matches!(skeleton(c).as_str(), "." | "/")).then_some(at)
    })
}

#[cfg(test)]
mod tests {
    use super::{super::escape, *};

    #[test]
    fn a_letter_that_passes_for_another_is_spelt_out() {
        for marked in [
            r"https://p\u0430ypal.com/login",
            r"g\u03bf\u03bfgle.com",
            r"mi\u043arosoft.com",
            r"\u0430\u0440\u0440\u04cf\u0435.com",
            r"my-\u0430\u0440\u0440.example.com",
            r"example.\u0441\u043e",
            r"g\u0131thub.com \u0261oogle.com \uff47oogle.com",
            r"example.com\u2215login.example.net",
            r"kubectl -n \u0440rod",
            r"\ud835\udc1admin",
            r"п\u0070ивет",
            r"詳細はp\u0430ypal.comを参照",
        ] {
            let text: String = serde_json::from_str(&format!("\"{marked}\"")).unwrap();
            assert_eq!(escape::text(&text), marked);
        }
    }

    #[test]
    fn ordinary_text_in_any_language_is_not() {
        for text in [
            "Удалить сор и копию с сервера, т.е. всё. IT-отдел пользуется Dockerом (см.README)",
            "https://пример.рф/страница почта.example.com отчёт.pdf",
            "Ο χρήστης διαγράφει το αρχείο σε 5μs, ΔT και 10kΩ",
            "Dockerイメージをexample.comから削除します。ＰＣとAPIキー、第一ノード",
            "删除example.com上的Pod一个 Pod를 삭제 וGoogle",
            "bücher.de naïve ışık kapısı Việt straße.txt cœur.fr 1ºA",
            r#"{"text":"one\nоса\tсор"}"#,
        ] {
            assert_eq!(find(text), [0; 0], "{}", escape::text(text));
        }
    }
}
