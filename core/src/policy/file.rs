//! The policy file, key by key, with its defaults. The comments on the keys are the JSON Schema's descriptions too.

mod rule;

use std::{collections::BTreeMap, fmt, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_saphyr::Spanned;

pub use self::rule::{By, Effect, Limit, Mark, Quorum, Remember, Rule};
use super::{
    error::Mistake,
    yaml::{self, written},
};
use crate::{
    call::{Autonomy, Level, Role, fixed_words},
    content::{Argv, ContentArguments, Entry, Sql},
    text::from_text,
    time::Span,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct File {
    /// Always 1.
    #[schemars(with = "u32", range(min = 1, max = 1))]
    pub version: Spanned<u32>,
    /// Other policy files, relative to this one. Their rules, roles and groups add to its own, and it wins for a tool or a single value.
    #[serde(default)]
    #[schemars(with = "Vec<PathBuf>")]
    pub include: Vec<Spanned<PathBuf>>,
    /// L2 reads only, L3 adds confirm tools, and L4, the default, adds destructive tools.
    #[serde(default, deserialize_with = "written")]
    pub autonomy: Option<Autonomy>,
    /// Whether a tool that is not listed takes the level that its call declares (the default), or is denied.
    #[serde(default, deserialize_with = "written")]
    pub unlisted_tools: Option<Unlisted>,
    /// Who holds which role. The highest match wins.
    #[serde(default)]
    pub roles: Roles,
    /// Groups besides those in people's tokens, for `group:NAME` in roles and quorums.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Group>")]
    pub groups: BTreeMap<String, Spanned<Group>>,
    /// Files that list tools, relative to this one.
    #[serde(default)]
    #[schemars(with = "Vec<ManifestEntry>")]
    pub manifests: Vec<Spanned<Manifest>>,
    /// Tools by name. Each replaces a manifest's entry of that name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Tool>")]
    pub tools: BTreeMap<String, Spanned<Tool>>,
    /// Programs of your own, for tools that take a command. Each replaces a built-in one of that name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Entry>")]
    pub programs: BTreeMap<String, Spanned<Entry>>,
    /// Time limits.
    #[serde(default)]
    pub approvals: Approvals,
    /// Their order does not matter: set_level runs first, and deny beats propose, which beats require_approval, which beats unattended and remember.
    #[serde(default)]
    #[schemars(with = "Vec<Rule>")]
    pub rules: Vec<Spanned<Rule>>,
    /// Redaction and retention.
    #[serde(default)]
    pub audit: Audit,
    /// Whose JWTs are believed.
    #[serde(default)]
    pub identity: Identity,
    /// Where people reach the console, and how they sign in.
    #[serde(default, deserialize_with = "written")]
    #[schemars(with = "Option<Console>")]
    pub console: Option<Spanned<Console>>,
}

impl File {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        let file: Self = yaml::parse(text, "a policy needs at least the line `version: 1`")?;
        if file.version.value != 1 {
            return Err(Mistake::at(file.version.referenced, "version", "this Sayso reads version 1 only"));
        }
        Ok(file)
    }
}

fixed_words! {
    Unlisted { Declared = "declared", Deny = "deny" }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Roles {
    /// Everyone else's role. The default is viewer.
    #[serde(deserialize_with = "written")]
    pub default: Option<Role>,
    /// Subjects, and `group:NAME`, who may use read tools.
    #[schemars(with = "Vec<String>")]
    pub viewer: Vec<Spanned<String>>,
    /// Those who may also use confirm tools.
    #[schemars(with = "Vec<String>")]
    pub operator: Vec<Spanned<String>>,
    /// Those who may also use destructive tools.
    #[schemars(with = "Vec<String>")]
    pub admin: Vec<Spanned<String>>,
}

/// A list of subjects, or a file with one a line.
#[derive(JsonSchema)]
#[serde(untagged)]
pub enum Group {
    Members(Vec<String>),
    File(GroupFile),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupFile {
    /// Relative to the policy, and reloaded with it.
    pub file: PathBuf,
}

impl<'de> Deserialize<'de> for Group {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct GroupVisitor;

        impl<'de> de::Visitor<'de> for GroupVisitor {
            type Value = Group;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of subjects, or {file: NAME}")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Group, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Group::Members)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Group, A::Error> {
                GroupFile::deserialize(de::value::MapAccessDeserializer::new(map)).map(Group::File)
            }
        }

        deserializer.deserialize_any(GroupVisitor)
    }
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it says for the schema what `Manifest` takes")]
enum ManifestEntry {
    Path(PathBuf),
    Prefixed(Manifest),
}

#[derive(Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(!remote)]
pub struct Manifest {
    /// Exported from decorators, or an MCP tool list.
    pub file: PathBuf,
    /// Goes before each tool's name.
    #[serde(default)]
    pub prefix: String,
}

impl<'de> Deserialize<'de> for Manifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ManifestVisitor;

        impl<'de> de::Visitor<'de> for ManifestVisitor {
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

        deserializer.deserialize_any(ManifestVisitor)
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    /// read changes nothing, confirm can be changed back, and destructive cannot.
    pub level: Level,
    /// Completes "This action ...".
    #[serde(default)]
    pub reason: String,
    /// Replaces the role that its level needs.
    #[serde(default, deserialize_with = "written")]
    pub role: Option<Role>,
    /// Replaces the autonomy that its level needs.
    #[serde(default, deserialize_with = "written")]
    pub autonomy: Option<Autonomy>,
    /// Why lint is wrong about this tool. It decides nothing.
    #[serde(default, deserialize_with = "written")]
    pub lint_exempt: Option<String>,
    /// The argument that holds a bash command line. What it does decides the call's level.
    #[serde(default, deserialize_with = "written")]
    pub shell: Option<String>,
    /// Likewise, the argument that holds one program's arguments.
    #[serde(default, deserialize_with = "written")]
    pub argv: Option<Argv>,
    /// Likewise, the argument that holds SQL.
    #[serde(default, deserialize_with = "written")]
    pub sql: Option<Sql>,
    /// The arguments that hold paths which it reads.
    #[serde(default)]
    pub reads: Vec<String>,
    /// The arguments that hold paths which it writes.
    #[serde(default)]
    pub writes: Vec<String>,
    /// The arguments that hold URLs which it connects to.
    #[serde(default)]
    pub urls: Vec<String>,
}

impl Tool {
    pub fn content(&self) -> ContentArguments {
        let Self { shell, argv, sql, reads, writes, urls, .. } = self.clone();
        ContentArguments { shell, argv, sql, reads, writes, urls }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    /// The time to answer. The default is 300s.
    #[serde(deserialize_with = "written")]
    pub pending_for: Option<PositiveDuration>,
    /// The time to run, from the last approving vote. The default is 120s.
    #[serde(deserialize_with = "written")]
    pub valid_for: Option<PositiveDuration>,
    /// How long the same call is denied after a rejection. The default is 60s.
    #[serde(deserialize_with = "some_duration")]
    #[schemars(with = "Option<PositiveDuration>")]
    pub rejected_for: Option<Span>,
    /// A grant's life. The default is 60s.
    #[serde(deserialize_with = "written")]
    pub grant_for: Option<PositiveDuration>,
    /// Unanswered calls for one agent and requester. The default is 100.
    #[serde(deserialize_with = "written")]
    pub max_pending: Option<std::num::NonZeroU64>,
    /// The size of the calls that one sidecar raises in ten minutes. The default is 64MiB.
    #[serde(deserialize_with = "byte_size")]
    #[schemars(with = "Option<String>")]
    pub max_raised: Option<u64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Identity {
    /// Whether a requester needs their own token, rather than the agent's word.
    #[serde(deserialize_with = "written")]
    pub require_verified: Option<bool>,
    /// Identity providers.
    #[schemars(with = "Vec<Issuer>")]
    pub issuers: Vec<Spanned<Issuer>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    /// Its tokens' `iss`.
    pub issuer: String,
    /// Where its keys are fetched from.
    #[serde(default, deserialize_with = "written")]
    pub jwks_url: Option<String>,
    /// Or a file with its keys.
    #[serde(default, deserialize_with = "written")]
    pub jwks_file: Option<PathBuf>,
    /// Or a file with a shared secret.
    #[serde(default, deserialize_with = "written")]
    pub hmac_secret_file: Option<PathBuf>,
    /// The `aud` of tokens that the agent holds.
    #[serde(default, deserialize_with = "written")]
    pub requester_audience: Option<String>,
    /// The `aud` of tokens with which people act. It must differ.
    #[serde(default, deserialize_with = "written")]
    pub approver_audience: Option<String>,
    /// The default is sub.
    #[serde(default, deserialize_with = "written")]
    pub subject_claim: Option<String>,
    /// Keeps two issuers' subjects apart.
    #[serde(default)]
    pub subject_prefix: String,
    /// A claim's name or a dotted path. The default is groups.
    #[serde(default, deserialize_with = "written")]
    pub groups_claim: Option<String>,
    /// The default is subject_prefix.
    #[serde(default, deserialize_with = "written")]
    pub groups_prefix: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    /// Keys whose values are secret, besides the built-in ones.
    pub redact: Vec<String>,
    /// The default is 90d.
    #[serde(deserialize_with = "written")]
    pub keep_for: Option<PositiveDuration>,
    /// Of this sidecar's journal. The default is 4GiB.
    #[serde(deserialize_with = "byte_size")]
    #[schemars(with = "Option<String>")]
    pub max_size: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Console {
    /// Its public address, with no path.
    #[serde(default, deserialize_with = "written")]
    pub url: Option<String>,
    /// OpenID Connect.
    #[serde(default, deserialize_with = "written")]
    pub sign_in: Option<SignIn>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    /// One of identity.issuers. Its approver_audience is the client's id.
    pub issuer: String,
    /// For a provider that wants one.
    #[serde(default, deserialize_with = "written")]
    pub client_secret_file: Option<PathBuf>,
    /// Besides openid. The default is email.
    #[serde(default, deserialize_with = "written")]
    pub scopes: Option<Vec<String>>,
}

/// A duration, such as 90s, 5m, 2h or 30d.
#[derive(Clone, Copy, JsonSchema)]
pub struct PositiveDuration(#[schemars(with = "String", regex(pattern = "^ *[0-9][0-9a-z. ]*$"))] pub Span);

impl<'de> Deserialize<'de> for PositiveDuration {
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

fn some_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Span>, D::Error> {
    duration(deserializer).map(Some)
}

pub(super) fn parse_duration(text: &str) -> Result<Span, String> {
    // To humantime `5M` is five months. Whoever wrote it may well have meant minutes.
    let lower_case = !text.contains(char::is_uppercase);
    let parsed = humantime::parse_duration(text).ok().filter(|_| lower_case).and_then(|d| Span::from_std(d).ok());
    parsed.filter(|span| span.num_days() <= 36_525).ok_or_else(|| {
        format!("`{text}` is not a duration; give a lower-case unit, as in 90s, 5m, 2h or 30d, up to 100 years")
    })
}

fn byte_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    from_text(deserializer, "a size", |text| {
        let size = text.parse::<bytesize::ByteSize>().ok().map(|size| size.0).filter(|size| *size >= 1 << 20);
        size.ok_or_else(|| format!("`{text}` is not a size of 1MiB or more; write it as in 512MiB or 4GiB"))
    })
    .map(Some)
}
