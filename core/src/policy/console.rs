//! Where people reach the console, and how they sign in.

use std::path::Path;

use super::{Issuer, Sources, error::Mistake, file};
use crate::address;

#[derive(Default)]
pub struct Console {
    /// The address has no path, and no slash at its end.
    pub url: Option<String>,
    pub sign_in: Option<SignIn>,
}

#[derive(Clone)]
pub struct SignIn {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub scope: String,
}

impl Console {
    pub(super) fn new(
        file: &file::File,
        issuers: &[Issuer],
        policy: &Path,
        sources: &mut Sources,
    ) -> Result<Self, Mistake> {
        let Some(written) = &file.console else { return Ok(Self::default()) };
        let mistake = |key: &str, problem| Mistake::at(written.referenced, format!("console.{key}"), problem);
        let url = written.value.url.as_deref().map(origin).transpose().map_err(|problem| mistake("url", problem))?;
        let sign_in = written.value.sign_in.as_ref().map(|written| SignIn::new(written, issuers, policy, sources));
        Ok(Self { url, sign_in: sign_in.transpose().map_err(|problem| mistake("sign_in", problem))? })
    }
}

/// Returns the URL's origin as a browser spells it, so that the two can be compared as text.
fn origin(url: &str) -> Result<String, String> {
    let parsed = url::Url::parse(url.trim()).ok().filter(|url| address::is_safe(url.as_str()) && url.path() == "/");
    let origin = parsed.map(|url| url.origin().ascii_serialization());
    origin.ok_or_else(|| "give an https address with no path, as in https://sayso.example.com".into())
}

impl SignIn {
    fn new(written: &file::SignIn, issuers: &[Issuer], policy: &Path, sources: &mut Sources) -> Result<Self, String> {
        let issuer = issuers.iter().find(|issuer| issuer.name == written.issuer);
        let client_id = issuer.and_then(|issuer| issuer.approver_audience.clone());
        let client_id =
            client_id.ok_or("name one of identity.issuers that has an approver_audience, which is the client's id")?;
        address::safe_url(&written.issuer)?;
        let secret =
            written.client_secret_file.as_ref().map(|path| sources.read(&policy.with_file_name("").join(path), 4096));
        let secret = secret
            .transpose()
            .map_err(|error| format!("cannot read client_secret_file (paths are relative to the policy): {error}"))?;
        let scopes = written.scopes.clone().unwrap_or_else(|| vec!["email".into()]);
        let others = scopes.iter().map(String::as_str).filter(|scope| *scope != "openid");
        Ok(Self {
            issuer: written.issuer.clone(),
            client_id,
            client_secret: secret.map(|secret| secret.trim().to_owned()),
            scope: ["openid"].into_iter().chain(others).collect::<Vec<_>>().join(" "),
        })
    }
}
