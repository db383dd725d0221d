//! Keeps secrets out of the audit. A secret is a value under a key that names one.

use super::{Json, redact_text};

pub(super) const MASK: &str = "[REDACTED]";

/// A key that ends in one of these is a secret: `db_password` and `apiKey`, but not `secret_name`.
const ENDINGS: [&str; 22] = [
    "password",
    "passwords",
    "passwordconfirmation",
    "passwd",
    "passphrase",
    "secret",
    "secrets",
    "secretstring",
    "secretvalue",
    "token",
    "apikey",
    "apikeys",
    "accesskey",
    "secretkey",
    "privatekey",
    "signingkey",
    "encryptionkey",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "cookies",
];

const LONGEST_ENDING: usize = 20;
/// Shorter secrets would match ordinary text.
const SHORTEST_SOUGHT: usize = 4;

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
            Json::Number(number) => self.add(Json::String(number.to_string().into())),
            Json::String(text) if text.len() >= SHORTEST_SOUGHT => self.values.push(text.into()),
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

pub(super) fn is_pair_name(key: &str) -> bool {
    key.eq_ignore_ascii_case("name") || key.eq_ignore_ascii_case("key")
}

impl Redactor {
    pub fn new(keys: &[String]) -> Self {
        Self { keys: keys.iter().map(|key| letters(key).collect()).collect() }
    }

    pub(super) fn names_a_secret(&self, key: &str) -> bool {
        let mut end = [0; LONGEST_ENDING];
        end.iter_mut().rev().zip(letters(key)).for_each(|(place, letter)| *place = letter);
        ENDINGS.iter().any(|ending| ending.as_bytes().last() == end.last() && end.ends_with(ending.as_bytes()))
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
                    is_pair_name(key) && matches!(name, Json::String(name) if self.names_a_secret(name))
                });
                for (key, value) in members {
                    let hides_nothing = matches!(value, Json::Null | Json::Bool(_));
                    if !hides_nothing
                        && (self.names_a_secret(key) || (secret_pair && key.eq_ignore_ascii_case("value")))
                    {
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
        redact_text::mask(self, text, &secrets.values)
    }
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
    fn one_secret_does_not_uncover_another() {
        let text = |args, text| Redactor::default().text(text, &masked(args).1);
        assert_eq!(text(r#"{"credentials":{"type":"password"}}"#, "password: old"), "[REDACTED]: [REDACTED]");
        assert_eq!(text(r#"{"token":"abcd","secret":"abcdefgh"}"#, "1 abcdefgh 2"), "1 [REDACTED] 2");
        assert_eq!(text(r#"{"token":"one\ntwo"}"#, r#"was "one\ntwo""#), r#"was "[REDACTED]""#);
        assert_eq!(masked(r#"{"Name":"DB_PASSWORD","Value":"x"}"#).0, r#"{"Name":"DB_PASSWORD","Value":"[REDACTED]"}"#);
    }

    #[test]
    fn a_text_with_more_matches_than_bytes_goes_whole() {
        let (_, secrets) = masked(r#"{"secrets":["aaaa","aaaaa","aaaaaa"]}"#);
        assert_eq!(Redactor::default().text(&format!("b{}", "a".repeat(100)), &secrets), MASK);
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
            (
                "- name: DB_PASSWORD\n  value: old\n- name: PORT\n  value: 80",
                "- name: DB_PASSWORD\n  value: [REDACTED]\n- name: PORT\n  value: 80",
            ),
            (r#"{"Name":"API_KEY","Value":"old"}"#, r#"{"Name":"API_KEY","Value":[REDACTED]}"#),
            ("a:\n  private_key: |\n    one\n\n    two\n  port: 1", "a:\n  private_key: [REDACTED]\n  port: 1"),
            ("{\"password\":\n \"old\"}", "{\"password\":[REDACTED]"),
            ("PRIVATE_KEY=\"one\ntwo\"\nPORT=1", "PRIVATE_KEY=[REDACTED]\nPORT=1"),
            ("\"secrets\": [\n  \"old\"\n]", "\"secrets\": [REDACTED]\n]"),
            ("passwords:\n- old\nport: 1", "passwords:[REDACTED]\nport: 1"),
            ("+ private_key: !!binary |\n+   old\n+ port: 1", "+ private_key: [REDACTED]\n+ port: 1"),
            ("password:\nport: 1", "password:\nport: 1"),
        ] {
            assert_eq!(Redactor::default().text(given, &secrets), expected);
        }
    }
}
