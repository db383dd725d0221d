//! Which keys, variables and flags name a secret. Unless it says otherwise, a list here ignores case and separators.

/// A person chooses these, so even an ordinary word may be one.
const PASSWORDS: [&str; 5] = ["password", "passwords", "passwordconfirmation", "passwd", "passphrase"];

/// A name that ends in one of these, or of the above, is a secret: `apiKey`, but not `secret_name`.
const ENDINGS: [&str; 21] = [
    "secret",
    "secrets",
    "secretstring",
    "secretvalue",
    "token",
    "apikey",
    "apikeys",
    "accesskey",
    "accountkey",
    "clientkeydata",
    "masterkey",
    "secretkey",
    "secretkeybase",
    "privatekey",
    "signingkey",
    "encryptionkey",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "cookies",
];

/// These mark a place in a list, a request or a text, and give access to nothing.
const HARMLESS_ENDINGS: [&str; 8] = [
    "nextpagetoken",
    "prevpagetoken",
    "previouspagetoken",
    "paginationtoken",
    "continuationtoken",
    "idempotencytoken",
    "cancellationtoken",
    "imagepullsecrets",
];

/// These are harmless only as a whole name: `facebook_page_token` is a credential.
const HARMLESS: [&str; 15] = [
    "pagetoken",
    "startpagetoken",
    "nexttoken",
    "nextforwardtoken",
    "nextbackwardtoken",
    "startingtoken",
    "synctoken",
    "nextsynctoken",
    "progresstoken",
    "clientrequesttoken",
    "bostoken",
    "eostoken",
    "padtoken",
    "unktoken",
    "stoptoken",
];

/// Exact endings, which name a secret in the capitals of an environment variable alone: `DB_PASS`, not `first_pass`.
const PASSWORD_VARIABLES: [&str; 3] = ["_PASS", "_PWD", "SSHPASS"];
/// What stands before `_KEY` in a variable that is no secret.
const HARMLESS_KEYS: [&str; 11] =
    ["CACHE", "FOREIGN", "IDEMPOTENCY", "ISSUE", "OBJECT", "PARTITION", "PRIMARY", "PROJECT", "PUBLIC", "S3", "SORT"];

/// Flags that begin so are switches, and the word after one is not its value.
const SWITCHES: [&str; 6] = ["no-", "ask-", "with-", "use-", "show-", "skip-"];

#[derive(Default)]
pub struct Names {
    /// The policy's own, as `letters` spells them.
    own: Vec<Vec<u8>>,
}

/// A name without its case or separators, last letter first.
fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().rev().filter(|b| b.is_ascii_alphanumeric() || !b.is_ascii()).map(|b| b.to_ascii_lowercase())
}

pub fn is_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.')
}

pub fn leading_name(text: &str) -> &str {
    &text[..text.find(|c| !is_name(c)).unwrap_or(text.len())]
}

/// No ending has fewer than four letters. Comparing those first is quick, and rules out nearly every name.
pub fn ends_in(name: &str, endings: &[&str]) -> bool {
    debug_assert!(endings.iter().all(|ending| ending.len() >= 4));
    let mut last = [0; 4];
    last.iter_mut().rev().zip(letters(name)).for_each(|(place, letter)| *place = letter);
    endings.iter().any(|ending| {
        ending.as_bytes().last_chunk() == Some(&last) && letters(name).take(ending.len()).eq(ending.bytes().rev())
    })
}

pub fn is_password(name: &str) -> bool {
    ends_in(name, &PASSWORDS) || PASSWORD_VARIABLES.iter().any(|ending| name.ends_with(ending))
}

/// The key that holds the name in `{"name": "DB_PASSWORD", "value": "..."}`.
pub fn is_pair_name(key: &str) -> bool {
    key.eq_ignore_ascii_case("name") || key.eq_ignore_ascii_case("key")
}

fn is_key_variable(name: &str) -> bool {
    name.strip_suffix("_KEY").is_some_and(|start| !HARMLESS_KEYS.iter().any(|harmless| start.ends_with(harmless)))
}

fn is_harmless(name: &str) -> bool {
    let field = name.rsplit('.').next().unwrap_or(name);
    ends_in(name, &HARMLESS_ENDINGS) || HARMLESS.iter().any(|harmless| letters(field).eq(harmless.bytes().rev()))
}

impl Names {
    pub fn new(own: &[String]) -> Self {
        Self { own: own.iter().map(|name| letters(name).collect()).collect() }
    }

    pub fn is_secret(&self, name: &str) -> bool {
        is_password(name)
            || (ends_in(name, &ENDINGS) && !is_harmless(name))
            || is_key_variable(name)
            || self.own.iter().any(|own| letters(name).eq(own.iter().copied()))
    }

    /// Whether the word after this one on a command line is a secret.
    pub fn is_secret_flag(&self, word: &str) -> bool {
        word.strip_prefix("--").is_some_and(|name| {
            name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
                && !SWITCHES.iter().any(|switch| name.starts_with(switch))
                && self.is_secret(name)
        })
    }
}
