//! Keeps secrets out of the audit. A secret is a value under a key that names one.

use aho_corasick::{AhoCorasick, MatchKind};

use super::Json;

const MASK: &str = "[REDACTED]";

/// A key that ends in one of these is a secret: `db_password` and `apiKey`, but not `secret_name`.
const ENDINGS: [&str; 17] = [
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "secret",
    "secrets",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "signingkey",
    "encryptionkey",
    "credential",
    "credentials",
    "authorization",
    "cookie",
];

/// Shorter secrets would match ordinary text.
const SHORTEST_SOUGHT: usize = 4;
/// Past this many bytes of secrets, a search would cost more than the call: the text goes whole.
const MOST_SOUGHT: usize = 64 * 1024;

#[derive(Default)]
pub struct Redactor {
    /// The policy's own keys, as `letters` spells them.
    keys: Vec<Vec<u8>>,
}

/// The values that were taken out of a call's arguments.
#[derive(Default)]
pub struct Secrets {
    found: bool,
    values: Vec<String>,
}

impl Secrets {
    pub fn any(&self) -> bool {
        self.found
    }

    fn add(&mut self, value: Json<'_>) {
        self.found = true;
        match value {
            Json::String(text) | Json::Number(text) if text.len() >= SHORTEST_SOUGHT => self.values.push(text.into()),
            Json::Array(items) => items.into_iter().for_each(|item| self.add(item)),
            Json::Object(members) => members.into_iter().for_each(|(_, value)| self.add(value)),
            _ => {}
        }
    }
}

/// A key without its case or separators, last letter first.
fn letters(key: &str) -> impl Iterator<Item = u8> {
    key.bytes().rev().filter(|b| b.is_ascii_alphanumeric() || !b.is_ascii()).map(|b| b.to_ascii_lowercase())
}

impl Redactor {
    pub fn new(keys: &[String]) -> Self {
        Self { keys: keys.iter().map(|key| letters(key).collect()).collect() }
    }

    fn names_a_secret(&self, key: &str) -> bool {
        ENDINGS.iter().any(|ending| letters(key).take(ending.len()).eq(ending.bytes().rev()))
            || self.keys.iter().any(|own| letters(key).eq(own.iter().copied()))
    }

    /// Masks the secrets in `args`, at any depth, and returns them.
    pub fn mask(&self, args: &mut Json<'_>) -> Secrets {
        let mut secrets = Secrets::default();
        self.mask_into(args, &mut secrets);
        secrets
    }

    fn mask_into(&self, value: &mut Json<'_>, secrets: &mut Secrets) {
        match value {
            Json::Array(items) => items.iter_mut().for_each(|item| self.mask_into(item, secrets)),
            Json::Object(members) => {
                // As in a container's environment: {"name": "DB_PASSWORD", "value": "..."}.
                let secret_pair = members.iter().any(|(key, name)| {
                    matches!((key.as_ref(), name), ("name" | "key", Json::String(name)) if self.names_a_secret(name))
                });
                for (key, value) in members {
                    let hides_nothing = matches!(value, Json::Null | Json::Bool(_));
                    if !hides_nothing && (self.names_a_secret(key) || (secret_pair && key == "value")) {
                        secrets.add(std::mem::replace(value, Json::String(MASK.into())));
                    } else {
                        self.mask_into(value, secrets);
                    }
                }
            }
            _ => {}
        }
    }

    /// Free text without the call's `secrets`, and without what follows `password:` and the like.
    pub fn text(&self, text: &str, secrets: &Secrets) -> String {
        if text.is_empty() || secrets.values.is_empty() {
            return self.mask_assignments(text);
        }
        let sought = secrets.values.iter().filter(|value| value.len() <= text.len());
        let finder = (sought.clone().map(String::len).sum::<usize>() <= MOST_SOUGHT)
            .then(|| AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(sought));
        let Some(Ok(finder)) = finder else { return MASK.into() };
        self.mask_assignments(&finder.replace_all(text, &vec![MASK; finder.patterns_len()]))
    }

    fn mask_assignments(&self, text: &str) -> String {
        let mut masked = String::with_capacity(text.len());
        let mut rest = text;
        while let Some(sign) = rest.find([':', '=']) {
            let (before, after) = rest.split_at(sign + 1);
            let key = before[..sign].trim_end_matches([' ', '\t', '"', '\'']);
            let key = key.rsplit(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).next().unwrap_or(key);
            let value = after.trim_start_matches([' ', '\t']);
            let length = if self.names_a_secret(key) { value_length(value) } else { 0 };
            masked.extend([before, &after[..after.len() - value.len()], if length > 0 { MASK } else { "" }]);
            rest = &value[length..];
        }
        masked + rest
    }
}

/// How much of `text` is the value that it opens with: a quoted string, or else the whole line.
fn value_length(text: &str) -> usize {
    let mut escaped = false;
    for (at, c) in text.char_indices() {
        match c {
            '\r' | '\n' => return at,
            '"' if at > 0 && !escaped && text.starts_with('"') => return at + 1,
            _ => escaped = c == '\\' && !escaped,
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(args: &str) -> (String, Secrets) {
        let mut args = Json::parse_args(args).unwrap();
        let secrets = Redactor::new(&["connection_string".into()]).mask(&mut args);
        (args.canonical(), secrets)
    }

    #[test]
    fn secret_keys_are_found_at_any_depth_in_any_spelling() {
        for key in ["password", "DB_PASSWORD", "apiKey", "X-Api-Key", "client_secret", "ConnectionString"] {
            let (text, secrets) = masked(&format!(r#"{{"a":[{{"{key}":{{"b":1234}}}}]}}"#));
            assert_eq!(text, format!(r#"{{"a":[{{"{key}":"[REDACTED]"}}]}}"#));
            assert_eq!(secrets.values, ["1234"]);
        }
        let pair = r#"{"name":"DB_PASSWORD","value":"x"}"#;
        assert_eq!(masked(pair).0, r#"{"name":"DB_PASSWORD","value":"[REDACTED]"}"#);
    }

    #[test]
    fn ordinary_keys_stay() {
        let args = r#"{"max_tokens":5,"name":"LOG_LEVEL","secret_name":"db","use_token":true,"value":"debug"}"#;
        let (text, secrets) = masked(args);
        assert_eq!((text.as_str(), secrets.any()), (args, false));
    }

    #[test]
    fn free_text_loses_known_values_and_assignments() {
        let (_, secrets) = masked(r#"{"token":"s3cr3t"}"#);
        for (given, expected) in [
            ("set it to s3cr3t, é", "set it to [REDACTED], é"),
            ("user: bob\npassword: old one\r\nport: 1", "user: bob\npassword: [REDACTED]\r\nport: 1"),
            (r#"{"api_key":"a\"b","port":1}"#, r#"{"api_key":[REDACTED],"port":1}"#),
            ("DB_PASSWORD=old", "DB_PASSWORD=[REDACTED]"),
            ("replicas: 3", "replicas: 3"),
        ] {
            assert_eq!(Redactor::default().text(given, &secrets), expected);
        }
    }
}
