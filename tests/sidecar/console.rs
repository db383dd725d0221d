//! Links into the console, and what their sessions may do. The pages themselves are tested in a browser.

use tonic::Status;

use crate::support::*;

fn link(client: &Client, subject: &str) -> Result<CreateConsoleLinkResponse, Status> {
    client.call(
        "ConsoleService/CreateConsoleLink",
        CreateConsoleLinkRequest { subject: subject.into(), ..Default::default() },
    )
}

fn open(sidecar: &Sidecar, link: &str) -> Result<String, Status> {
    let opened =
        sidecar.anonymous().call("ConsoleService/OpenConsoleSession", OpenConsoleSessionRequest { link: link.into() });
    opened.map(|opened: OpenConsoleSessionResponse| opened.session)
}

fn session(sidecar: &Sidecar, token: &str, subject: &str) -> Client {
    sidecar.bearer(&open(sidecar, &link(&sidecar.client(token), subject).unwrap().link).unwrap())
}

#[test]
fn a_link_works_once_and_is_no_credential() {
    let mut sidecar = Sidecar::start();
    let made = link(&sidecar.client("approver"), ALICE).unwrap();
    assert_eq!(made.url, format!("http://{}/#link={}", sidecar.http, made.link));
    fails(Code::Unauthenticated, sidecar.bearer(&made.link).list(Default::default()));
    let opened: Vec<_> = at_once(8, |_| open(&sidecar, &made.link).ok()).into_iter().flatten().collect();
    let [secret] = &opened[..] else { panic!("it opened {} sessions", opened.len()) };
    fails(Code::Unauthenticated, open(&sidecar, secret));

    sidecar.lose_replica();
    fails(Code::Unauthenticated, open(&sidecar, &made.link));
    let mut watch = sidecar.bearer(secret).watch(Default::default()).unwrap();
    let _: CloseConsoleSessionResponse = sidecar.bearer(secret).call("ConsoleService/CloseConsoleSession", ()).unwrap();
    fails(Code::Unauthenticated, watch.next().unwrap());
    fails(Code::Unauthenticated, sidecar.bearer(secret).list(Default::default()));
    let kept = sidecar.segments().iter().map(|path| std::fs::read_to_string(path).unwrap()).collect::<String>()
        + &sidecar.log();
    [secret, &made.link].iter().for_each(|secret| assert_lacks(&kept, secret));
}

#[test]
fn an_approvers_link_opens_one_inbox_even_for_an_admin() {
    let sidecar = Sidecar::start();
    let own = sidecar.raise(&delete());
    let other = sidecar.raise(&scale(2).by(BOB));
    let inbox = session(&sidecar, "approver", ALICE);
    assert_eq!(ids(&inbox.list(Default::default()).unwrap().approvals), [own.as_str()]);
    fails(Code::NotFound, inbox.get(&other));
    fails(Code::PermissionDenied, inbox.record(approve(BOB, &other)));
    fails(Code::PermissionDenied, inbox.freeze(incident(), None));
    fails(Code::PermissionDenied, inbox.check(&read()));
    fails(Code::PermissionDenied, link(&inbox, ALICE));
    inbox.record(approve("", &own)).unwrap().recorded();
    let vote = sidecar.events(&[EventKind::ApprovalGiven]).remove(0);
    assert_eq!((vote.actor.as_str(), vote.credential.as_str()), (ALICE, "console.approver"));
}

#[test]
fn a_link_opens_no_more_than_the_token_that_made_it() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise(&delete());
    fails(Code::PermissionDenied, link(&sidecar.client("admin"), ALICE));
    let admin = session(&sidecar, "admin", "");
    fails(Code::PermissionDenied, admin.record(approve(ALICE, &id)));
    fails(Code::PermissionDenied, link(&admin, ""));
    let policy: GetPolicyResponse = admin.call("AdminService/GetPolicy", ()).unwrap();
    assert_eq!((policy.text.as_str(), policy.tools.len()), (POLICY, 5));

    let own = format!("person.{ALICE}");
    replace_file(&sidecar.token_file(&own), "p".repeat(32));
    wait_until("her token", || sidecar.client(&own).status().is_ok());
    fails(Code::PermissionDenied, link(&sidecar.client(&own), BOB));
    let person = session(&sidecar, &own, "");
    person.record(approve("", &id)).unwrap().recorded();
    person.status().unwrap();
}

#[test]
fn a_jwt_cannot_outlive_itself_through_a_link() {
    let (sidecar, key) = Sidecar::with_issuer("subject_claim: sub", "");
    let person = sidecar.bearer(&key.for_person(json!({})));
    person.status().unwrap();
    fails(Code::PermissionDenied, link(&person, ""));
}

#[test]
fn an_approval_shows_its_result_but_not_one_that_may_quote_a_secret() {
    let sidecar = Sidecar::start();
    for (call, shown) in
        [(scale(2), "hunter2-canary was refused"), (delete().args(json!({"password": "hunter2-canary"})), "")]
    {
        let allowed = sidecar.allow(&call);
        let id = allowed.approval.unwrap().id;
        let mut watch = sidecar.client("approver").watch(only(&id)).unwrap();
        assert_eq!(watch.shows(&id, ApprovalState::Used).result, None);
        sidecar.client("agent").report(&allowed.decision_id, false, "hunter2-canary was refused").unwrap();
        let approval = watch.shows(&id, ApprovalState::Used);
        assert_eq!(approval.result, Some(CallResult { succeeded: false, summary: shown.into() }));
        assert_eq!(approval.holds_secret, shown.is_empty());
    }
}

#[test]
fn replacing_a_token_ends_the_sessions_that_it_made() {
    let sidecar = Sidecar::start();
    let admin = session(&sidecar, "admin", "");
    let inbox = session(&sidecar, "approver", ALICE);
    replace_file(&sidecar.token_file("admin"), "n".repeat(32));
    wait_until("the session to end", || admin.status().is_err());
    inbox.list(Default::default()).unwrap();
}

#[test]
fn a_session_ends_with_a_token_that_was_replaced_while_the_sidecar_was_stopped() {
    let mut sidecar = Sidecar::start();
    let [admins, inbox] = [("admin", ""), ("approver", ALICE)]
        .map(|(token, subject)| open(&sidecar, &link(&sidecar.client(token), subject).unwrap().link).unwrap());
    let unused = link(&sidecar.client("admin"), "").unwrap().link;
    sidecar.drain();
    replace_file(&sidecar.token_file("admin"), "another-admin-token-0123456789abcdef");
    sidecar.launch();
    fails(Code::Unauthenticated, sidecar.bearer(&admins).status());
    fails(Code::Unauthenticated, open(&sidecar, &unused));
    sidecar.bearer(&inbox).list(Default::default()).unwrap();
    session(&sidecar, "admin", "").status().unwrap();
}
