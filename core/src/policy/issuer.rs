//! An identity provider that the policy trusts, and what its tokens' claims come to.

use std::{collections::HashSet, path::Path, sync::Arc};

use serde_json::Value;

use super::{PolicyError, Sources, error::Mistake, file, include::Part};
use crate::{
    address::is_safe,
    call::{Person, Subject, limits},
    jwt::{JWKS_LIMIT, KeySet},
    time::{Span, Time},
};

/// An issuer's clock may be this far ahead. Expiry gets no such leeway.
const CLOCK_SKEW: Span = Span::seconds(30);

pub struct Issuer {
    pub name: String,
    pub keys: KeySource,
    requester_audience: Option<String>,
    pub(super) approver_audience: Option<String>,
    subject_claim: String,
    subject_prefix: String,
    groups_claim: String,
    groups_prefix: String,
}

pub enum KeySource {
    Url(String),
    File(Arc<KeySet>),
}

/// What a token is offered for.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// The agent presents the token to show whom it acts for.
    Requester,
    /// A person presents the token to act in their own name.
    Person,
}

/// Why a token is refused. It is fixed text, and so can hold no part of the token.
pub type Cause = &'static str;

/// A token whose signature is good.
pub struct Token {
    person: Arc<Person>,
    not_before: Time,
    expire_time: Time,
    as_requester: Result<(), Cause>,
    as_person: Result<(), Cause>,
}

impl Token {
    pub fn person(&self, purpose: Purpose, now: Time) -> Result<Arc<Person>, Cause> {
        if now >= self.expire_time {
            return Err("the token has expired");
        }
        if now + CLOCK_SKEW < self.not_before {
            return Err("the token is not valid yet; check the clocks");
        }
        match purpose {
            Purpose::Requester => self.as_requester,
            Purpose::Person => self.as_person,
        }
        .map(|()| self.person.clone())
    }
}

impl Issuer {
    /// Key files are read through `sources`, so that a new key reloads as a new policy does.
    pub(super) fn all(parts: &[Part], sources: &mut Sources) -> Result<Vec<Self>, PolicyError> {
        let mut issuers = Vec::new();
        let mut names = HashSet::new();
        for part in parts {
            for (index, entry) in part.file.identity.issuers.iter().enumerate() {
                let mistake =
                    |why| part.mistake(Mistake::at(entry.referenced, format!("identity.issuers[{index}]"), why));
                if !names.insert(&entry.value.issuer) {
                    return Err(mistake("this issuer is listed twice; keep one".into()));
                }
                issuers.push(Self::new(&entry.value, &part.path, sources).map_err(mistake)?);
            }
        }
        Ok(issuers)
    }

    fn new(written: &file::Issuer, policy: &Path, sources: &mut Sources) -> Result<Self, String> {
        match (&written.requester_audience, &written.approver_audience) {
            (None, None) => return Err("add requester_audience, approver_audience or both".into()),
            (requester, approver) if requester == approver => {
                return Err("requester_audience and approver_audience must differ, or the agent could approve \
                            its own calls with the requester's token"
                    .into());
            }
            _ => {}
        }
        // The path is not quoted: a secret may have been pasted in its place.
        let mut read = |key: &str, path: &Path, parse: fn(&str) -> Result<KeySet, &'static str>| {
            let text = sources.read(&policy.with_file_name("").join(path), JWKS_LIMIT);
            let text =
                text.map_err(|error| format!("cannot read {key} (paths are relative to the policy): {error}"))?;
            parse(text.trim()).map(Arc::new).map(KeySource::File).map_err(|problem| format!("{key}: {problem}"))
        };
        let keys = match (&written.jwks_url, &written.jwks_file, &written.hmac_secret_file) {
            (Some(url), None, None) if is_safe(url) => KeySource::Url(url.clone()),
            (Some(_), None, None) => return Err("jwks_url must be https, or http to loopback, with no user".into()),
            (None, Some(path), None) => read("jwks_file", path, KeySet::from_jwks)?,
            (None, None, Some(path)) => read("hmac_secret_file", path, KeySet::from_secret)?,
            _ => return Err("give exactly one of jwks_url, jwks_file and hmac_secret_file".into()),
        };
        Ok(Self {
            name: written.issuer.clone(),
            keys,
            requester_audience: written.requester_audience.clone(),
            approver_audience: written.approver_audience.clone(),
            subject_claim: written.subject_claim.clone().unwrap_or_else(|| "sub".into()),
            subject_prefix: written.subject_prefix.clone(),
            groups_claim: written.groups_claim.clone().unwrap_or_else(|| "groups".into()),
            groups_prefix: written.groups_prefix.clone().unwrap_or_else(|| written.subject_prefix.clone()),
        })
    }

    /// Reads the claims of a token that this issuer has signed.
    pub fn token(&self, claims: &Value) -> Result<Token, Cause> {
        let time = |claim: &Value| Time::from_timestamp(claim.as_f64()? as i64, 0);
        let expire_time = time(&claims["exp"]).ok_or("the token has no valid `exp` claim")?;
        let not_before = claims.get("nbf").map_or(Some(Time::MIN_UTC), time);
        let not_before = not_before.ok_or("the token's `nbf` claim is not a time")?;

        let name = claim(claims, &self.subject_claim).as_str().filter(|name| name.len() <= limits::NAME.0);
        let subject = name.and_then(|name| prefixed(&self.subject_prefix, name));
        let subject = subject.ok_or("the claim that subject_claim names is missing, is not text, or is over 1 KiB")?;
        // Some providers send the word in quotes.
        let is_false =
            |value: &Value| *value == false || value.as_str().is_some_and(|s| s.eq_ignore_ascii_case("false"));
        if self.subject_claim == "email" && is_false(&claims["email_verified"]) {
            return Err("the issuer has not verified the token's email address");
        }
        // Entra does this for someone in over 200 groups. Going on with none would pass the rules that name one.
        let lists_them_elsewhere = !claims["_claim_names"][&self.groups_claim].is_null()
            || (self.groups_claim == "groups" && claims["hasgroups"] == true);
        if lists_them_elsewhere && claim(claims, &self.groups_claim).is_null() {
            return Err("the issuer left this person's groups out of the token, as too many; have it send only those \
                        assigned to the application, or set groups_claim to `roles`");
        }
        if words(&claims["aud"]).next().is_none() {
            return Err("the token has no `aud` claim; have the issuer add the audience that the policy names");
        }
        let groups = words(claim(claims, &self.groups_claim)).filter_map(|group| prefixed(&self.groups_prefix, group));
        let person = Arc::new(Person { subject, groups: groups.collect(), verified: true });

        let is_for = |audience: &Option<String>| words(&claims["aud"]).any(|one| Some(one) == audience.as_deref());
        let as_requester = match is_for(&self.requester_audience) {
            true => Ok(()),
            false => Err("the token's audience is not the issuer's requester_audience"),
        };
        let as_person = if as_requester.is_ok() {
            Err("a token with the requester_audience is one that the agent holds, so it cannot act as a person")
        } else if claims.get("act").is_some() {
            Err("a token with an `act` claim is a delegate's, so it cannot act as a person")
        } else if !is_for(&self.approver_audience) {
            Err("the token's audience is not the issuer's approver_audience")
        } else {
            Ok(())
        };
        Ok(Token { person, not_before, expire_time, as_requester, as_person })
    }
}

/// Finds a claim by its whole name first, since that may be a URL with dots in it, and then as a dotted path.
fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |value, step| &value[step]))
}

/// A claim that is one string, or a list of them.
fn words(claim: &Value) -> impl Iterator<Item = &str> {
    claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice).iter().filter_map(Value::as_str)
}

fn prefixed(prefix: &str, name: &str) -> Option<Subject> {
    Subject::new(&format!("{prefix}{}", Subject::new(name)?))
}
