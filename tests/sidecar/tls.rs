//! TLS on the TCP listeners and in the CLI.

use std::net::TcpStream;

use rcgen::CertifiedKey;

use crate::support::*;

/// Writes a new certificate and key for the sidecar, and the certificate again under this name.
fn certify(sidecar: &mut Sidecar, name: &str) {
    let CertifiedKey { cert, signing_key } = rcgen::generate_simple_self_signed(strings(&["127.0.0.1"])).unwrap();
    sidecar.write(name, cert.pem());
    sidecar.write("cert.pem", format!("\u{feff}{}", cert.pem().replace('\n', "\r\n")));
    sidecar.write("key.pem", signing_key.serialize_pem());
    let cert = sidecar.path("cert.pem");
    let key = sidecar.path("key.pem");
    sidecar.flag("--tls-cert", cert).flag("--tls-key", key);
}

fn status(sidecar: &Sidecar, address: &str, flags: &[&str]) -> (i32, String) {
    sidecar.cli(&[&["status", "--token-file", "state/tokens/admin.token", "--address", address], flags].concat())
}

#[test]
fn both_listeners_speak_only_tls_and_probes_need_none() {
    let mut sidecar = Sidecar::prepare(POLICY);
    certify(&mut sidecar, "other");
    certify(&mut sidecar, "ca");
    sidecar.flag("--probes", "127.0.0.1:0").launch();
    let _silent = TcpStream::connect(&sidecar.grpc).unwrap();
    assert_eq!(status(&sidecar, &sidecar.grpc, &["--tls-ca", "ca"]).0, 0);
    assert_has(&status(&sidecar, &sidecar.grpc, &["--tls-ca", "other"]).1, "certificate");
    assert_eq!(status(&sidecar, &sidecar.grpc, &["--tls"]).0, 2);
    assert_has(&status(&sidecar, &sidecar.grpc, &[]).1, "--tls");
    sidecar.on_socket().check(&read()).unwrap().allowed();

    #[expect(deprecated, reason = "the provider that the sidecar uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let ca = reqwest::Certificate::from_pem(&std::fs::read(sidecar.path("ca")).unwrap()).unwrap();
    let https = reqwest::Client::builder().no_proxy().tls_certs_only([ca]).build().unwrap();
    let get = |scheme| block_on(async { https.get(format!("{scheme}://{}/metrics", sidecar.http)).send().await });
    assert_eq!(get("https").unwrap().status(), 200);
    assert!(get("http").is_err());

    let probes = sidecar.probes.as_ref().unwrap();
    assert_eq!(["/healthz", "/readyz", "/metrics"].map(|path| http_get(probes, path).0), [200, 200, 404]);
    sidecar.drain();
}

#[test]
fn a_new_certificate_is_taken_up_and_half_of_one_is_not() {
    let mut sidecar = Sidecar::prepare(POLICY);
    certify(&mut sidecar, "old");
    sidecar.launch();
    sidecar.write("key.pem", rcgen::KeyPair::generate().unwrap().serialize_pem());
    wait_until("the refusal", || sidecar.log().contains("not a usable key"));
    assert_eq!(status(&sidecar, &sidecar.grpc, &["--tls-ca", "old"]).0, 0);

    certify(&mut sidecar, "new");
    wait_until("the new certificate", || status(&sidecar, &sidecar.grpc, &["--tls-ca", "new"]).0 == 0);
    assert_eq!(status(&sidecar, &sidecar.grpc, &["--tls-ca", "old"]).0, 2);

    sidecar.kill();
    sidecar.write("key.pem", "canary");
    assert_has(&sidecar.fails_to_launch(), "no private key");
    assert_lacks(&sidecar.log(), "canary");
}

#[test]
fn plain_text_beyond_loopback_takes_a_flag_on_both_ends() {
    for flag in ["--listen", "--http"] {
        assert_has(&Sidecar::prepare(POLICY).flag(flag, "0.0.0.0:0").fails_to_launch(), "--allow-plaintext");
    }
    let mut sidecar = Sidecar::prepare(POLICY);
    sidecar.flag("--listen", "0.0.0.0:0").env("SAYSO_ALLOW_PLAINTEXT", "true").launch();
    // On Linux that address leads to this machine, but it is not loopback by name.
    assert_eq!(status(&sidecar, &sidecar.grpc, &[]).0, 2);
    assert_eq!(status(&sidecar, &sidecar.grpc, &["--allow-plaintext"]).0, 0);
}
