//! The hosts that a call connects to.

use url::Url;

use super::{Content, Kind, phrases::quoted};

/// An `http` or `https` URL, read as a browser reads it. Anything else is opaque.
pub fn note_url(content: &mut Content, text: &str, kind: Kind) {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    // Parsers disagree on where the host of such a URL ends, so the tool might connect to another.
    let authority = text.split_once("://").map(|(_, rest)| rest.split(['/', '?', '#']).next().unwrap_or_default());
    let is_plain = |authority: &str| {
        !authority.is_empty()
            && authority.matches('@').count() < 2
            && !authority.contains(|c: char| c.is_whitespace() || c.is_control() || "\\{}".contains(c))
    };
    match url.as_ref().and_then(Url::host_str).filter(|_| authority.is_some_and(is_plain)) {
        Some(host) => note_host(content, host, kind),
        None => content.note_opaque("an address is not a plain http or https URL"),
    }
}

/// An address as programs take it: a URL of any scheme or of none, or `user@host:path`.
pub fn note_address(content: &mut Content, text: &str, kind: Kind) {
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let without_path = match authority.rsplit_once(':') {
        Some((before, after)) if !after.contains(['@', ']']) => before,
        _ => authority,
    };
    note_url(content, &format!("http://{without_path}"), kind);
}

fn note_host(content: &mut Content, host: &str, kind: Kind) {
    // A closing dot names the same host.
    let host = host.trim_end_matches('.');
    if content.has_room(host.len()) {
        content.note(kind, format!("connect to {}", quoted(host)));
        content.hosts.insert(host.to_owned());
    }
}
