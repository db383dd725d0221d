//! The policy file, key by key, with its defaults.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use serde::{Deserialize, Deserializer, de};
use serde_saphyr::Spanned;

use super::error::{Mistake, key_of};
use crate::{
    call::{Autonomy, Level, Role, fixed_words},
    clock::Span,
    parsed::from_text,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub version: Spanned<u32>,
    #[serde(default, deserialize_with = "written")]
    pub autonomy: Option<Autonomy>,
    #[serde(default, deserialize_with = "written")]
    pub unlisted_tools: Option<Unlisted>,
    #[serde(default)]
    pub roles: Roles,
    #[serde(default)]
    pub manifests: Vec<Spanned<Manifest>>,
    #[serde(default)]
    pub tools: BTreeMap<String, Spanned<Tool>>,
    #[serde(default)]
    pub approvals: Approvals,
    #[serde(default)]
    pub rules: Vec<Spanned<Rule>>,
    #[serde(default)]
    pub audit: Audit,
    #[serde(default)]
    pub identity: Identity,
    #[serde(default, deserialize_with = "written")]
    pub console: Option<Spanned<Console>>,
}

impl File {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
            return Err(Mistake::whole("the file is empty; a policy needs at least the line `version: 1`"));
        }
        let mut track = serde_path_to_error::Track::new();
        let file: Self = serde_saphyr::with_deserializer_from_str(text, |yaml| {
            Self::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
        })
        .map_err(|error| Mistake::from_yaml(&error, key_of(&track.path())))?;
        if file.version.value != 1 {
            return Err(Mistake::at(file.version.referenced, "version", "this Sayso reads version 1 only"));
        }
        Ok(file)
    }
}

/// A key that may be left out, but not left empty: a forgotten value must not mean the default.
fn written<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    let value = Option::deserialize(deserializer)?;
    value.map(Some).ok_or_else(|| de::Error::custom("the key has no value; give it one, or remove it"))
}

fixed_words! {
    Unlisted { Declared = "declared", Deny = "deny" }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Roles {
    #[serde(deserialize_with = "written")]
    pub default: Option<Role>,
    pub viewer: Vec<Spanned<String>>,
    pub operator: Vec<Spanned<String>>,
    pub admin: Vec<Spanned<String>>,
}

/// A path, or `{file, prefix}`.
#[derive(Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Manifest {
    pub file: PathBuf,
    #[serde(default)]
    pub prefix: String,
}

impl<'de> Deserialize<'de> for Manifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> de::Visitor<'de> for Either {
            type Value = Manifest;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a file name, or {file: NAME, prefix: TEXT}")
            }

            fn visit_str<E>(self, file: &str) -> Result<Manifest, E> {
                Ok(Manifest { file: file.into(), prefix: String::new() })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Manifest, A::Error> {
                Manifest::deserialize(de::value::MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(Either)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub level: Level,
    #[serde(default)]
    pub reason: String,
    #[serde(default, deserialize_with = "written")]
    pub role: Option<Role>,
    #[serde(default, deserialize_with = "written")]
    pub autonomy: Option<Autonomy>,
    /// Why a tool that is named like a write is a read. It decides nothing.
    #[serde(default, deserialize_with = "written")]
    pub lint_exempt: Option<String>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    pub pending_for: Lasting,
    pub valid_for: Lasting,
    #[serde(deserialize_with = "duration")]
    pub rejected_for: Span,
    pub grant_for: Lasting,
    pub max_pending: std::num::NonZeroU64,
}

impl Default for Approvals {
    fn default() -> Self {
        Self {
            pending_for: Lasting(Span::seconds(300)),
            valid_for: Lasting(Span::seconds(120)),
            rejected_for: Span::seconds(60),
            grant_for: Lasting(Span::seconds(60)),
            max_pending: std::num::NonZeroU64::MIN.saturating_add(99),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    #[serde(default, deserialize_with = "written")]
    pub tools: Option<Spanned<Vec<String>>>,
    #[serde(default, deserialize_with = "written")]
    pub levels: Option<Spanned<Vec<Level>>>,
    #[serde(default, deserialize_with = "written")]
    pub when: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "written")]
    pub unless: Option<Spanned<String>>,
    pub effect: Effect,
    #[serde(default)]
    pub message: String,
    #[serde(default, deserialize_with = "written")]
    pub quorum: Option<Spanned<Quorum>>,
    #[serde(default, deserialize_with = "written")]
    pub limit: Option<Spanned<Limit>>,
}

fixed_words! {
    Effect {
        Deny = "deny",
        Propose = "propose",
        RequireApproval = "require_approval",
        Unattended = "unattended",
        Limit = "limit",
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quorum {
    #[serde(deserialize_with = "written")]
    pub requester: Option<bool>,
    pub others: u32,
    #[serde(deserialize_with = "written")]
    pub role: Option<Role>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub calls: u32,
    pub per: Lasting,
    #[serde(default, deserialize_with = "written")]
    pub by: Option<By>,
}

fixed_words! {
    By { Agent = "agent", Requester = "requester" }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Identity {
    #[serde(deserialize_with = "written")]
    pub require_verified: Option<bool>,
    pub issuers: Vec<Spanned<Issuer>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    pub issuer: String,
    #[serde(default, deserialize_with = "written")]
    pub jwks_url: Option<String>,
    #[serde(default, deserialize_with = "written")]
    pub jwks_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "written")]
    pub hmac_secret_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "written")]
    pub requester_audience: Option<String>,
    #[serde(default, deserialize_with = "written")]
    pub approver_audience: Option<String>,
    #[serde(default, deserialize_with = "written")]
    pub subject_claim: Option<String>,
    #[serde(default)]
    pub subject_prefix: String,
    #[serde(default, deserialize_with = "written")]
    pub groups_claim: Option<String>,
    #[serde(default, deserialize_with = "written")]
    pub groups_prefix: Option<String>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    pub redact: Vec<String>,
    pub keep_for: Lasting,
    #[serde(deserialize_with = "journal_size")]
    pub max_size: u64,
}

impl Default for Audit {
    fn default() -> Self {
        Self { redact: Vec::new(), keep_for: Lasting(Span::days(90)), max_size: 4 << 30 }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Console {
    #[serde(default, deserialize_with = "written")]
    pub url: Option<String>,
    #[serde(default, deserialize_with = "written")]
    pub sign_in: Option<SignIn>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub issuer: String,
    #[serde(default, deserialize_with = "written")]
    pub client_secret_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "written")]
    pub scopes: Option<Vec<String>>,
}

/// A duration above zero.
#[derive(Clone, Copy)]
pub struct Lasting(pub Span);

impl<'de> Deserialize<'de> for Lasting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a duration", |text| match parse_duration(text)? {
            span if span.is_zero() => Err("the duration must be above zero".into()),
            span => Ok(Self(span)),
        })
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Span, D::Error> {
    from_text(deserializer, "a duration", parse_duration)
}

fn parse_duration(text: &str) -> Result<Span, String> {
    // To humantime `5M` is five months. Whoever wrote it may well have meant minutes.
    let lower_case = !text.contains(char::is_uppercase);
    let parsed = humantime::parse_duration(text).ok().filter(|_| lower_case).and_then(|d| Span::from_std(d).ok());
    parsed.filter(|span| span.num_days() <= 36_525).ok_or_else(|| {
        format!("`{text}` is not a duration; give a lower-case unit, as in 90s, 5m, 2h or 30d, up to 100 years")
    })
}

fn journal_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    from_text(deserializer, "a size", |text| {
        let size = text.parse::<bytesize::ByteSize>().ok().map(|size| size.0).filter(|size| *size >= 1 << 20);
        size.ok_or_else(|| format!("`{text}` is not a size of 1MiB or more; write it as in 512MiB or 4GiB"))
    })
}
