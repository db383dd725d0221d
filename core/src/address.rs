//! Which addresses a secret may be sent to.

/// Whether a URL's host is this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<std::net::IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// Whether nobody on the way can read or answer a request to this address.
pub fn is_safe(url: &str) -> bool {
    let Ok(url) = url.parse::<http::Uri>() else { return false };
    let Some(authority) = url.authority().filter(|authority| !authority.as_str().contains('@')) else { return false };
    match url.scheme_str() {
        Some("https" | "wss") => true,
        Some("http" | "ws") => is_loopback(authority.host()),
        _ => false,
    }
}

pub fn safe_url(url: &str) -> Result<String, &'static str> {
    is_safe(url).then(|| url.to_owned()).ok_or("the address must be https, or http to loopback, with no user")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_only_over_tls_or_to_this_machine() {
        for url in ["https://a.example/b", "wss://a.example", "http://LocalHost:1", "http://127.0.0.2", "ws://[::1]:1"]
        {
            assert_eq!(safe_url(url).as_deref(), Ok(url));
        }
        for url in ["http://a.example", "http://localhost.example", "https://a@b.example", "ftp://localhost", "/a"] {
            assert!(safe_url(url).is_err(), "{url}");
        }
    }
}
