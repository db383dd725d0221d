//! An issuer's keys change, and its server misbehaves.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::*;

/// Stands in for a provider's JWKS endpoint.
#[derive(Clone, Default)]
struct Provider(Arc<Mutex<Served>>);

#[derive(Default)]
struct Served {
    /// `None` leaves each request unanswered.
    answer: Option<(u16, String)>,
    requests: usize,
}

impl Provider {
    fn with_sidecar(status: u16, body: String) -> (Self, Sidecar) {
        let provider = Self::default();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        provider.answer(Some((status, body)));
        let url = format!("jwks_url: 'http://{}/keys?canary'", listener.local_addr().unwrap());
        let shared = provider.clone();
        let mut unanswered = Vec::new();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let mut served = shared.0.lock().unwrap();
                served.requests += 1;
                match &served.answer {
                    Some((status, body)) => drop(write!(stream, "HTTP/1.0 {status} -\r\n\r\n{body}")),
                    None => unanswered.push(stream),
                }
            }
        });
        let mut sidecar = Sidecar::prepare(&policy_trusting(&url));
        sidecar.launch();
        (provider, sidecar)
    }

    fn answer(&self, answer: Option<(u16, String)>) {
        self.0.lock().unwrap().answer = answer;
    }

    fn requests(&self) -> usize {
        self.0.lock().unwrap().requests
    }
}

fn accepts(sidecar: &Sidecar, token: &str) -> bool {
    sidecar.check(&read().by_token(token)).verdict() == Verdict::Allow
}

#[test]
fn a_new_key_is_fetched_and_a_withdrawn_one_stops_working() {
    let old = Key::new("old");
    let new = Key::new("new");
    let (provider, sidecar) = Provider::with_sidecar(200, jwks(&[&old]));
    let remembered = old.for_agent(json!({}));
    wait_until("the first keys", || accepts(&sidecar, &remembered));

    provider.answer(Some((200, jwks(&[&new]))));
    wait_until("the new key", || accepts(&sidecar, &new.for_agent(json!({}))));
    assert!(!accepts(&sidecar, &remembered));
    assert_eq!(provider.requests(), 2);
}

#[test]
fn an_issuer_may_withdraw_all_its_keys() {
    let key = Key::new("one");
    let (provider, sidecar) = Provider::with_sidecar(200, jwks(&[&key]));
    wait_until("the first keys", || accepts(&sidecar, &key.for_agent(json!({}))));
    provider.answer(Some((200, jwks(&[]))));
    assert!(!accepts(&sidecar, &Key::new("two").for_agent(json!({}))));
    wait_until("the withdrawal", || !accepts(&sidecar, &key.for_agent(json!({}))));
}

#[test]
fn a_flood_of_unknown_keys_causes_one_fetch_and_known_keys_outlast_the_provider() {
    for outage in [None, Some((500, String::new())), Some((200, "<html>".into())), Some((200, " ".repeat(2 * MIB)))] {
        let key = Key::new("known");
        let (provider, sidecar) = Provider::with_sidecar(200, jwks(&[&key]));
        wait_until("the first keys", || accepts(&sidecar, &key.for_agent(json!({}))));
        provider.answer(outage);
        for wave in 0..2 {
            at_once(20, |index| {
                assert!(!accepts(&sidecar, &key.sign_as(&format!("{wave}-{index}"), &claims("agent", json!({})))));
                assert!(accepts(&sidecar, &key.for_agent(json!({"jti": index, "wave": wave}))));
            });
        }
        assert_eq!(provider.requests(), 2);
        assert_lacks(&sidecar.log(), "canary");
    }
}

#[test]
fn a_provider_that_is_down_at_the_start_is_tried_again() {
    let key = Key::new("one");
    let (provider, sidecar) = Provider::with_sidecar(503, String::new());
    let call = read().by_token(&key.for_agent(json!({})));
    assert_has(&sidecar.check(&call).denied(Reason::InvalidToken).message, "could not be fetched");
    wait_until("the log", || sidecar.log().contains("503"));
    provider.answer(Some((200, jwks(&[&key]))));
    wait_until("the keys", || sidecar.check(&call).verdict() == Verdict::Allow);
}

#[test]
fn a_key_file_is_read_again_and_a_bad_one_changes_nothing() {
    let (sidecar, old) = Sidecar::with_issuer("", "");
    let remembered = old.for_agent(json!({}));
    let new = Key::new("two");
    sidecar.write("jwks.json", "{");
    wait_until("the error", || sidecar.status().policy_error.contains("jwks_file"));
    assert!(accepts(&sidecar, &remembered));

    sidecar.write("jwks.json", format!("\u{feff}{}\r\n", jwks(&[&new])));
    wait_until("the new key", || accepts(&sidecar, &new.for_agent(json!({}))));
    assert!(!accepts(&sidecar, &remembered));
}
