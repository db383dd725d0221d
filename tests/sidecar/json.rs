//! The RPCs as JSON over plain HTTP.

use std::{
    io::{Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
};

use serde_json::Value;

use crate::support::*;

const CHECK: &str = "POST /sayso.v1.GateService/CheckTool";
const JSON: &str = "content-type: application/json\r\n";

fn exchange(mut stream: impl Read + Write, line: &str, headers: &str, body: &str) -> (u16, String, Value) {
    let head = format!("{line} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {}\r\n", body.len());
    // A request that is refused early may not be read to its end.
    stream.write_all(format!("{head}{headers}\r\n{body}").as_bytes()).ok();
    let mut response = Vec::new();
    stream.read_to_end(&mut response).ok();
    let response = String::from_utf8(response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), head.to_lowercase(), serde_json::from_str(body).unwrap())
}

impl Sidecar {
    fn on_the_socket(&self, line: &str, headers: &str, body: &str) -> (u16, String, Value) {
        exchange(UnixStream::connect(&self.socket).unwrap(), line, headers, body)
    }

    fn post(&self, credential: &str, rpc: &str, body: Value) -> (u16, Value) {
        let token = Some(credential).filter(|name| !name.is_empty()).map(|name| self.token(name));
        let headers =
            JSON.to_owned() + &token.map(|token| format!("authorization: Bearer {token}\r\n")).unwrap_or_default();
        let stream = TcpStream::connect(self.grpc.trim_start_matches("http://")).unwrap();
        let (status, _, body) = exchange(stream, &format!("POST /sayso.v1.{rpc}"), &headers, &body.to_string());
        (status, body)
    }
}

#[test]
fn a_call_is_held_approved_and_spent_in_json_as_in_grpc() {
    let sidecar = Sidecar::start();
    let call =
        json!({"tool": "delete_volume", "args_json": delete().args_json, "subject": ALICE, "conversation": THREAD});
    let (status, _, held) =
        sidecar.on_the_socket(CHECK, "content-type: Application/JSON; charset=utf-8\r\n", &format!("\u{feff}{call}"));
    assert_eq!((status, &held["verdict"]), (200, &json!("VERDICT_APPROVAL_REQUIRED")));
    let id = held["approval"]["id"].as_str().unwrap();
    assert_eq!(sidecar.raise(&delete()), id);

    let vote = json!({"subject": ALICE, "decisions": {"items": [{"approvalId": id, "choice": "CHOICE_APPROVE"}]}});
    let (status, refusal) = sidecar.post("agent", "ApprovalService/RecordApproval", vote.clone());
    assert_eq!((status, &refusal["code"]), (403, &json!("permission_denied")));
    assert_eq!(sidecar.events(&[EventKind::AccessRefused]).len(), 1);
    assert_eq!(sidecar.post("", "ApprovalService/RecordApproval", vote.clone()).0, 401);
    assert_eq!(sidecar.post("approver", "ApprovalService/RecordApproval", vote).1["outcome"], "OUTCOME_RECORDED");

    let allowed = sidecar.post("agent", "GateService/CheckTool", call).1;
    assert_eq!(allowed["verdict"], "VERDICT_ALLOW");
    assert_eq!(allowed["decisionId"], sidecar.events(&[EventKind::Checked]).pop().unwrap().decision_id);
    assert_eq!(sidecar.post("agent", "ApprovalService/GetApproval", json!({"approvalId": "ap_0"})).0, 404);
}

#[test]
fn a_web_page_cannot_reach_it() {
    let sidecar = Sidecar::start();
    let call = json!({"tool": "list_pods", "conversation": THREAD}).to_string();
    for (line, headers, status) in [
        (CHECK, format!("{JSON}origin: https://example.com\r\n"), 403),
        (CHECK, format!("{JSON}origin: null\r\n"), 403),
        ("OPTIONS /sayso.v1.GateService/CheckTool", "origin: https://example.com\r\n".into(), 403),
        ("GET /sayso.v1.GateService/CheckTool", JSON.into(), 405),
        (CHECK, "content-type: text/plain\r\n".into(), 415),
        (CHECK, String::new(), 415),
    ] {
        let (found, head, _) = sidecar.on_the_socket(line, &headers, &call);
        assert_eq!(found, status, "{line} {headers}");
        assert_lacks(&head, "access-control");
    }
    assert_eq!(sidecar.events(&[EventKind::Checked]).len(), 0);
    assert_eq!(sidecar.on_the_socket(CHECK, JSON, &call).2["verdict"], "VERDICT_ALLOW");
}

#[test]
fn a_bad_request_names_its_cause_and_quotes_no_value() {
    let sidecar = Sidecar::start();
    let long = json!({"tool": "x".repeat(KIB + 1), "conversation": THREAD}).to_string();
    for (body, cause) in [
        (r#"{"tool": "list_pods", "subjekt": "hunter2"}"#, "subjekt"),
        (r#"{"tool": "list_pods", "argsJson": {"password": "hunter2"}}"#, "column"),
        (r#"{"tool": "list_pods", "mode": "MODE_LATER"}"#, "MODE_LATER"),
        (r#"{"tool": "list_pods"} hunter2"#, "column"),
        (r#"{"tool" hunter2}"#, "expected `:`"),
        (r#"{"tool": "list_pods", "labels": {"pin": 98765432}}"#, "integer (left out)"),
        ("{}", "is required"),
        (&long, "1 KiB"),
    ] {
        let (status, _, error) = sidecar.on_the_socket(CHECK, JSON, body);
        assert_eq!((status, &error["code"]), (400, &json!("invalid_argument")), "{body:.80}");
        assert_has(&error.to_string(), cause);
        assert_lacks(&error.to_string(), "hunter2");
    }
    assert_eq!(sidecar.on_the_socket(&CHECK.replace("Tool", "tool"), JSON, "{}").2["code"], "unimplemented");
    let (status, _, error) = sidecar.on_the_socket(CHECK, JSON, &" ".repeat(8 * MIB + 1));
    assert_eq!(status, 400);
    assert_has(&error.to_string(), "8 MiB");
    assert_eq!(sidecar.events(&[EventKind::Checked]).len(), 0);
}
