use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{call::Json, testing::seeded};

fn redactor() -> Redactor {
    Redactor::new(&["connection_string".into()])
}

fn canonical(args: &Value) -> String {
    Json::parse_args(&args.to_string()).unwrap().canonical()
}

fn secrets_of(args: Value) -> Secrets {
    let text = canonical(&args);
    let secrets = redactor().secrets(&text, None, &[]);
    assert!(!secrets.any() || redactor().may_hold_secret(&Json::parse_args(&text).unwrap()), "{text}");
    secrets
}

fn masked_args(args: Value) -> Option<Value> {
    let masked = redactor().args(&canonical(&args), &secrets_of(args));
    masked.map(|masked| serde_json::from_str(&masked).unwrap())
}

/// In each case, the parts between `«` and `»` must be masked, and nothing else.
fn assert_masks(style: Style, cases: &[&str]) {
    let wrong = cases.iter().filter_map(|case| {
        let parts: Vec<_> = case.split(['«', '»']).collect();
        let expected = parts.iter().step_by(2).copied().collect::<Vec<_>>().join(MASK);
        let masked = redactor().mask(&parts.concat(), style, &Secrets::default()).into_owned();
        (masked != expected).then_some((case, masked))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn what_a_mask_replaced_is_a_secret() {
    let args = r#"{"a":"to/canary-1/go","b":123456,"c":"say \"canary 2\""}"#;
    let mut secrets = Secrets::default();
    Redactor::add_masked(args, r#"{"a":"to/[REDACTED]/go","b":"[REDACTED]","c":"[REDACTED]"}"#, &mut secrets);
    let masked = redactor().text(r#"to canary-1, 123456 and say "canary 2""#, &secrets);
    assert_eq!(masked.trim_end_matches('"'), "to [REDACTED], [REDACTED] and [REDACTED]");
}

#[test]
fn the_quick_look_misses_no_kind_of_secret() {
    let shortest = ["xoxb-1abcdefghi", "://:1@", "curl -u:x", "<secret>x</", "token=x", "token:x", "--token abc"];
    let places = shortest.iter().flat_map(|text| [json!({"a": [{"b": text}]}), json!({*text: 1})]);
    let named = [json!({"a": {"token": 1}}), json!({"a": ["--token", 1]}), json!({"key": "token", "value": 1})];
    for args in places.chain(named) {
        assert!(secrets_of(args.clone()).any(), "{args}");
    }
    let plain = r#"{"name": "web", "args": ["--all", "token", 1, null], "url": "https://example.com/?q=a"}"#;
    assert!(!redactor().may_hold_secret(&Json::parse_args(plain).unwrap()));
}

#[test]
fn secret_keys_are_found_at_any_depth_in_any_spelling() {
    for key in ["password", "DB_PASS", "apiKey", "X-Api-Key", "STRIPE_KEY", "ConnectionString", "facebook_page_token"] {
        let masked = masked_args(json!({"a": [{key: {"b": 1234, "token": "x"}}], "pin": 1234}));
        assert_eq!(masked, Some(json!({"a": [{key: MASK}], "pin": MASK})));
    }
    for [name, value] in [["name", "value"], ["Name", "Value"], ["key", "Value"]] {
        assert_eq!(
            masked_args(json!({name: "DB_PASSWORD", value: "x"})),
            Some(json!({name: "DB_PASSWORD", value: MASK}))
        );
    }
    let masked = masked_args(json!({"argv": ["login", "--password", "x", "--no-password", "host"]}));
    assert_eq!(masked, Some(json!({"argv": ["login", "--password", MASK, "--no-password", "host"]})));
}

#[test]
fn ordinary_keys_stay() {
    let names = "max_tokens secret_name page_token pageToken next_page_token NextToken idempotency_token \
                 ContinuationToken imagePullSecrets first_pass sort_key PUBLIC_KEY PWD";
    for name in names.split(' ') {
        assert!(
            !secrets_of(json!({name: "abc123", "url": format!("https://example.com/?{name}=abc123")})).any(),
            "{name}"
        );
    }
    assert!(!secrets_of(json!({"name": "LOG_LEVEL", "use_token": true, "value": "debug"})).any());
    assert!(!secrets_of(json!({"about": "password", "value": "forgotten"})).any());
    assert!(Redactor::new(&["page_token".into()]).secrets(r#"{"page_token":"a"}"#, None, &[]).any());
}

#[test]
fn a_command_loses_its_secrets_and_nothing_else() {
    assert_masks(
        Style::Argument,
        &[
            "PGPASSWORD=«x» psql -h db -c 'drop table orders'",
            "export API_TOKEN=«'a b'»; make",
            "cd /srv && TOKEN=«abc»;rm -rf /",
            "TOKEN=«abc»&&reboot",
            r"PASSWORD=«a\ b» make",
            "TOKEN= make install",
            "login --token --verbose --password $PASSWORD",
            r#"echo "token=«abc» is set""#,
            "echo token: «abc1» def",
            r"printf token=«abc»\nreboot",
            "echo token=«abc»$(reboot)",
            "echo password=«{abc}def» password=«\"a`b\"» done",
            r#"echo {"secrets":«["a\"]", "b[", "c\\"]»,"d":1}"#,
            "connect(token=lexer.next())",
            "token: do not thaw",
            "secret: «open sesame»",
            "://:«a»@",
            r#"TOKEN=«"abc»$(rm -rf /)" make"#,
            r#"TOKEN="$(curl -d password=«abc» example.com)" make"#,
            "TOKEN=$(cat file) SECRET=`cat file` PASSWORD=$OLD API_KEY=${KEY} make",
            r#"grep "token=" file; rm "x""#,
            "echo password: «abc»; rm -rf /",
            "password: «abc»; rm -rf /",
            "# password: «abc»\n  rm -rf /",
            "mysql --password=«abc» --token «abc» --no-password host --api-key «\"a b\"»",
            "mysql -u root -p«abc» shop -e 'select 1'",
            "docker run -u 1000:1000 -p80:80 image",
            "curl -u bob:«abc» https://example.com",
            "curl -H 'Authorization: Bearer «abc»' -H \"Cookie: «a=b; c=d»\" -H 'X-Api-Key: «abc»' example.com",
            "curl -H \"Authorization: Basic «YTpi»\" -H \"Authorization: Bearer $TOKEN\" example.com",
            r#"curl -d "{\"password\": «\"abc\"», \"user\": \"bob\"}""#,
            "curl 'https://example.com/?access_token=«abc»&page=2'",
            "psql postgres://bob:«p@ss»@db:5432/shop redis://:«a/b»@cache",
            "git clone https://x-access-token:«abc»@example.com/a.git",
            "open http://example.com:8080/a@b ssh://git@example.com:22/a postgres://bob:${PASS}@db",
            "curl https://h:8443?email=a@b.c https://h:8443#a@b db://u:«1234»@h db://u:«12a?b»@h db://u:«123456#a»@h",
            "echo Authorization: «Splunk abc»; rm -rf /",
            r#"echo "sent Cookie: «a=b; c=d»" && echo Cookie: «a=b»; rm -rf /"#,
            "Server=db;Password=«abc»;Database=shop",
            "aws get arn:aws:secretsmanager:eu-west-1:1:secret:shop",
            "ALTER USER bob WITH PASSWORD '«abc»'; DROP TABLE orders",
        ],
    );
}

#[test]
fn a_file_loses_its_secrets_and_nothing_else() {
    let cases = [
        "user: bob\npassword: «old one»\r\nport: 1",
        "DB_PASSWORD=«p&s;w'd|»\nPORT=1\nSTRIPE_KEY=«abc» # live",
        "[default]\naws_secret_access_key = «ab/c d»\nregion = eu",
        r#"{"api_key":«"a\"b"»,"port":1,"secrets":«["a]",["b"]]»,"a":1}"#,
        "- name: DB_PASSWORD\n  value: «old»\n- name: PORT\n  value: 80",
        r#"{"Name":"API_KEY","Value":«"old"»}"#,
        "a:\n  private_key: «|\n    one\n\n    two»\n  port: 1",
        "{\"password\":\n «\"old\"»}",
        "PRIVATE_KEY=«\"one\ntwo\"»\nPORT=1",
        "\"secrets\": «[\n  \"old\"»\n]",
        "passwords:«\n- old»\nport: 1",
        "+ private_key: «!!binary |\n+   old»\n+ port: 1",
        "password:\nport: 1",
        "password:\n\"port\": 1",
        "curl -H 'Cookie: «a=b»' example.com",
        "secret:\n  secretName: shop\nautomountServiceAccountToken: false",
        "GET / HTTP/1.1\nAuthorization: Bearer «abc»\nCookie: «a=b; c=d»\nHost: example.com",
        "<user>bob</user><password>«abc»</password>",
        "password: str = «\"abc\"»\nenv['API_KEY'] = «'abc'»\n:secret => «'abc'»",
        "def f(password: str, token=None):\n    if token == other:\n        self.token = token",
        "token = lexer.next()\nsecret = os.environ['A']\nconnect(password=password)\nif token:\n    run()",
        "secrets:«\n  - name: db\n    value: hunter22»\nport: 1",
        "secrets:\n  - name: db\n  - name: cache\nport: 1",
        "Server=x;Password=«{Xk39fQ}»;User=a",
        r#"password: «"{Xk39fQz2w}"»"#,
        "DB_PASSWORD=«'$(9xQ2aa'»\nA_TOKEN=«Ab.cd(9xQ2»\nB_TOKEN=«Ab.cd(9x)Q2»\npassword: «my_pw(9xQ2»",
        "> Authorization: «Splunk hunter22abc»\n> Cookie: «a=b; sid=hunter22»\n> Host: example.com",
        "req Authorization: «SSWS 00abcDEF123»",
        r#"req Authorization: «Digest username="a", response="hunter22"»"#,
        "password = «\"\"\"hunter22\"\"\"»\nsecret = «'''\nhunter22\n'''»\nport = 1",
        r#"foo(secrets=«["aaaa1111", "bbbb2222"]», port=1)"#,
        "password: «'it''s-hunter22'»\ntoken: ''\nsecret: '{{ vault }}'",
        "private_key = «<<EOF\n  abcd\nEOF»\nport = 1",
        "PGPASSWORD=«x» psql -h db",
        "const token = await getToken();\nconst secret = new Secret(1);\nlet apiKey = load();",
        "password: «new horse battery»",
        "permissions:\n  id-token: write\nsecrets: inherit\nid_token: «abc»",
        "def f(password: bytes, token: Token):\n    return f'token={token}'",
    ];
    assert_masks(Style::File, &cases);
    assert_masks(Style::Argument, &cases);
}

#[test]
fn in_a_preview_a_value_fills_the_line_that_its_name_opens() {
    assert_masks(
        Style::File,
        &[
            "DB_PASSWORD= «hunter22»\nPORT=1",
            "DB_PASSWORD=«correct horse battery»\nPORT=1",
            "export DB_PASSWORD=«Xk3;9fQz2w» # prod",
            "DB_PASSWORD=«Xk3&fQ=z$(2w»",
            "password: «abc; def»\ntoken: «abcdef ghijkl»",
            "# password: «open sesame now»\n12\tpassword: «open sesame now»",
        ],
    );
}

#[test]
fn prose_loses_a_value_and_keeps_the_rest() {
    assert_masks(
        Style::Prose,
        &[
            "leaked token: do not thaw until Monday",
            "token: Rotating it now, see INC-42",
            "token: «abc123» leaked, do not thaw",
            "token: 漏えいしました",
            "password: «swordfish» was refused",
            "I used (password=«a;b|c»), and it failed",
            "the password: «`abc`» is old",
            "it said Authorization: Bearer «abc» and stopped",
            "it said Authorization: «SSWS 00abc» and Cookie: «a=b; c=d» and stopped",
            "the bearer of this token is unknown",
            "leaked secret: do not thaw",
            r#"its "token": «abc1» leaked"#,
            "it said Authorization: Bearer «abc» 401 times",
            r"it was password=«abc\» at first",
        ],
    );
}

#[test]
fn well_known_tokens_need_no_name() {
    let tail = "A1b2".repeat(10);
    let prefixes =
        "ghp_ github_pat_ glpat- xoxb-1 sk- sk-ant-api03- sk_live_ AIza ya29. npm_ hf_ hvs. eyJhbGciOiJ9.eyJh.";
    let tokens = prefixes.split(' ').map(|prefix| format!("{prefix}{tail}")).chain([format!("AKIA{}", "A1".repeat(8))]);
    for token in tokens {
        assert_masks(Style::Prose, &[&format!("use «{token}», é")]);
        assert_eq!(masked_args(json!({&token: 1})), Some(json!({MASK: 1})));
    }
    assert_masks(Style::Prose, &["task-management-service-account-name sk-learn-is-a-library-for-python ghp_short"]);
}

#[test]
fn a_key_block_loses_its_key_and_no_command() {
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
    let line = "Ab+/".repeat(16);
    assert_masks(
        Style::Argument,
        &[
            &format!("{begin}\r\n«{line}»\r\n«QQ==»\r\n{end}\nport: 1"),
            &format!("key: |\n  {begin}\n  Proc-Type: 4,ENCRYPTED\n\n  «{line}»\n  «QQ==»\n  {end}"),
            &format!(r#"{{"pem": "{begin}\n«{line}»\n«QQ==»\n{end}\n"}}"#),
            &format!("{begin} «{line}» «QQ==» {end}"),
            &format!("{begin}\n«{line}»\n(cut here)"),
            &format!("echo '{begin}'\nrm -rf /\necho '{end}'"),
            &format!("-----BEGIN CERTIFICATE-----\n{line}\n-----END CERTIFICATE-----"),
        ],
    );
}

#[test]
fn what_is_recognised_in_one_part_of_a_call_goes_from_the_others() {
    let args = canonical(&json!({"a": "one-1 two-2 three-3", "url": "db://u:four%2D4@db", "Cookie": "Bearer five-5"}));
    let preview = Preview { before: "password: \"one-1\"\nsecrets:\n- two-2".into(), after: "three-3 four-4".into() };
    let redactor = redactor();
    let secrets = redactor.secrets(&args, Some(&preview), &["its token=three-3"]);
    assert_eq!(
        redactor.args(&args, &secrets).unwrap().replace(MASK, "*"),
        r#"{"Cookie":"*","a":"* * *","url":"db://u:*@db"}"#
    );
    assert_eq!(redactor.preview(&preview, &secrets).after.replace(MASK, "*"), "* *");
    assert_eq!(redactor.text("one-1, four-4, five-5", &secrets).replace(MASK, "*"), "*, *, *");
}

#[test]
fn a_phrase_or_an_ordinary_word_stays_in_the_other_arguments() {
    for (args, expected) in [
        (json!({"command": "rm -rf /srv/data", "token": "rm -rf /srv/data"}), "rm -rf /srv/data"),
        (json!({"command": "rm -rf /srv/data", "token": "rm%20-rf%20/srv/data"}), "rm -rf /srv/data"),
        (json!({"command": r#"DROP TABLE users; # password="DROP TABLE users""#}), "DROP TABLE users; # password=*"),
        (json!({"command": "drop database prod", "credentials": {"user": "prod"}}), "drop database prod"),
        (json!({"command": "run -e POSTGRES_PASSWORD=postgres postgres:16"}), "run -e POSTGRES_PASSWORD=* postgres:16"),
        (json!({"command": "login swordfish", "password": "swordfish"}), "login *"),
        (json!({"command": "login 00abcDEF123", "Authorization": "SSWS 00abcDEF123"}), "login *"),
    ] {
        assert_eq!(masked_args(args).unwrap()["command"].as_str().unwrap().replace(MASK, "*"), expected);
    }
    let secrets = secrets_of(json!({"password": "open sesame", "token": "prod"}));
    assert_eq!(redactor().text("open sesame in prod", &secrets).replace(MASK, "*"), "* in *");
}

#[test]
fn whatever_is_recognised_in_the_preview_goes_from_the_arguments() {
    for (file, argument, expected) in [
        ("DB_PASSWORD=correct horse battery", "set correct horse battery now", "set * now"),
        ("password: sesame", "set sesame now", "set * now"),
        ("PGPASSWORD=hunter22 psql shop", "echo hunter22", "echo *"),
        ("PGPASSWORD=x psql -h db", "PGPASSWORD=x psql -h db", "PGPASSWORD=* psql -h db"),
        ("credentials: {user: \"prod\", pin: 1234}", "drop database prod 1234", "drop database prod *"),
    ] {
        let args = canonical(&json!({"a": argument}));
        let preview = Preview { before: file.into(), after: String::new() };
        let masked = redactor().args(&args, &redactor().secrets(&args, Some(&preview), &[])).unwrap();
        assert_eq!(masked.replace(MASK, "*"), canonical(&json!({"a": expected})));
    }
}

#[test]
fn a_secret_is_sought_in_each_form_that_could_give_it_away_and_in_no_other() {
    let words = "abcdefghijkl a1-b2-c3-d4-e5 short1 +abcdefghij1";
    for (secret, text, expected) in [
        (json!("ab\"cd"), r#"ab"cd ab\"cd"#, "* *"),
        (json!(r"ab\cd"), r"ab\cd ab\\cd", "* *"),
        (json!(-1234), "is -1234", "is *"),
        (json!("Bearer five-5"), "Bearer five-5", "Bearer *"),
        (json!({"hostname": true}), "hostname true", "hostname true"),
        (json!(format!("key {words}")), words, words),
        (json!("abcd"), r#"password="x"abcd"#, "password=*"),
    ] {
        assert_eq!(redactor().text(text, &secrets_of(json!({"secret": secret}))).replace(MASK, "*"), expected);
    }
}

#[test]
fn labels_lose_their_secrets_and_lend_them_to_the_rest_of_the_call() {
    let labels = |token: &str| Labels::from([("cwd".into(), "/a".into()), ("token".into(), token.into())]);
    let redactor = Redactor::new(redactor().keys());
    let mut secrets = Secrets::default();
    assert_eq!(redactor.labels(&labels("abc-1"), &mut secrets), labels(MASK));
    assert_eq!(redactor.args(r#"{"a":"abc-1"}"#, &secrets), Some(format!(r#"{{"a":"{MASK}"}}"#)));
    assert_eq!(redactor.args(r#"{"a":"b"}"#, &secrets), None);
    assert!(redactor.secrets(r#"{"connection_string":"a"}"#, None, &[]).any());
}

#[test]
fn one_secret_does_not_uncover_another() {
    let text = |args, text| redactor().text(text, &secrets_of(args));
    assert_eq!(text(json!({"credentials": {"type": "password"}}), "password: old"), "[REDACTED]: [REDACTED]");
    assert_eq!(text(json!({"token": "abcd", "secret": "abcdefgh"}), "1 abcdefgh 2"), "1 [REDACTED] 2");
    assert_eq!(text(json!({"token": "one\ntwo"}), r#"was "one\ntwo""#), r#"was "[REDACTED]""#);
}

#[test]
fn a_text_that_is_too_costly_to_search_goes_whole() {
    let repeating = secrets_of(json!({"secrets": ["aaaa", "aaaaa", "aaaaaa"]}));
    assert_eq!(redactor().text(&format!("b{}", "a".repeat(100)), &repeating), MASK);
    let repeating = secrets_of(json!({"secrets": ["aaaa", "aaaaa"]}));
    let masked = |length| redactor().text(&format!("b{}", "a".repeat(length)), &repeating).replace(MASK, "*");
    assert_eq!([9, 10].map(masked), ["b*", "*"]);

    let masked = |pieces| {
        let secret: String = (0..pieces).map(|n| format!("{n:x<64}")).collect();
        redactor().text(&format!("of {secret}"), &secrets_of(json!({"secret": secret}))).replace(MASK, "*")
    };
    assert_eq!([2048, 2049].map(masked), ["of *", "*"]);

    let large: String = (0..40_000).map(|n| n.to_string()).collect();
    let masked = masked_args(json!({"secret": large, "copy": format!("of {large}"), "name": "shop"}));
    assert_eq!(masked, Some(json!({"secret": MASK, "copy": MASK, "name": "shop"})));
}

fn fragments() -> impl Strategy<Value = String> {
    let words = "password|TOKEN|name|value|--token |Bearer |://|@|=|:| |\n|\"|'|`|\\|$(|;|&|[|{|]|é|語|abc1|curl -u |str = |Cookie: |<<E\n|} \
                 |-----BEGIN PRIVATE KEY-----|-----END";
    prop::collection::vec(prop::sample::select(words.split('|').collect::<Vec<_>>()), 0..14)
        .prop_map(|all| all.concat())
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn the_quick_look_misses_no_secret(key in fragments(), value in fragments()) {
        secrets_of(json!({&key: 1}));
        secrets_of(json!({"a": [&key, &value]}));
        secrets_of(json!({"name": key, "value": value}));
    }

    #[test]
    fn any_text_is_masked_into_json_that_lacks_a_known_secret(key in fragments(), before in fragments(), after in fragments()) {
        let text = format!("{before}canary-7{after}");
        let args = json!({"secret": "canary-7", "list": [{key: &text}, &after, 1]});
        prop_assert!(!redactor().text(&text, &secrets_of(args.clone())).contains("canary"));
        let preview = Preview { before: text, after };
        prop_assert!(!redactor().preview(&preview, &secrets_of(args.clone())).before.contains("canary"));
        prop_assert!(!masked_args(args).unwrap().to_string().contains("canary"));
    }
}
