//! An approval can stand for a call's phrases, so these tests ask which calls one approval would cover.

use std::{collections::BTreeSet, sync::LazyLock};

use proptest::{prelude::*, sample::Index};
use serde_json::{Value, json};

use super::{Argv, Content, ContentArguments, Dialect, Kind, LONGEST, PathAccess, Programs, Sql, programs::examples};
use crate::{
    call::{Json, Labels},
    testing::seeded,
};

const IN_THE_PROJECT: [(&str, &str); 3] =
    [("cwd", "/home/you/app"), ("project", "/home/you/app"), ("home", "/home/you")];

fn read(arguments: ContentArguments, value: Value, labels: &[(&str, &str)]) -> Content {
    let text = json!({"it": value}).to_string();
    let labels: Labels = labels.iter().map(|(name, path)| ((*name).to_owned(), (*path).to_owned())).collect();
    arguments.read(&Json::parse_args(&text).unwrap(), &labels, None, &Programs::default())
}

fn shell_with(value: Value, labels: &[(&str, &str)]) -> Content {
    read(ContentArguments { shell: Some("it".into()), ..Default::default() }, value, labels)
}

fn shell(line: &str) -> Content {
    shell_with(json!(line), &IN_THE_PROJECT)
}

fn sql(query: &str) -> Content {
    let sql = Some(Sql { argument: "it".into(), dialect: Dialect::Postgres });
    read(ContentArguments { sql, ..Default::default() }, json!(query), &[])
}

fn covers(approved: &Content, later: &Content) -> bool {
    later.effects.keys().all(|effect| approved.effects.contains_key(effect))
}

#[track_caller]
fn assert_apart(judge: impl Fn(&str) -> Content, pairs: &[(&str, &str)]) {
    for (approved, later) in pairs {
        let found = judge(later);
        assert!(matches!(found.kind, Kind::Confirm | Kind::Unknown), "{later}: {}", found.cause);
        assert!(!covers(&judge(approved), &found), "`{approved}` covers `{later}`: {:?}", found.effects);
    }
}

#[test]
fn words_that_matter_are_in_a_phrase() {
    assert_apart(
        shell,
        &[
            ("cargo test", "cargo test --config 'target.x.runner=\"sh\"'"),
            ("cargo test --config a=1", "cargo test --config b=2 --config a=1"),
            ("cargo test --conf=a", "cargo test --conf=b"),
            ("cargo test", "LD_PRELOAD=x.so cargo test"),
            ("PYTHONPATH=src pytest", "PYTHONPATH=/tmp pytest"),
            ("pytest", "PYTHONPATH=src:$PWD/.. pytest"),
            ("pytest", "PYTHONPATH=${PWD}2 pytest"),
            ("pytest", "PYTHONPATH=$other pytest"),
            ("ls", "PYTHONPATH=. ls"),
            ("python a.py; cat /tmp/a.py", "python /tmp/a.py"),
            ("python a.py", "python -m pip install a"),
            ("python a.py", "python -m http.server"),
            ("mvn test -Dtest=A", "mvn test -Dtest=A -Djvm=/tmp/a"),
            ("PATH=/bin; ls", "PATH=/tmp; ls"),
            ("DATABASE_URL=a pytest", "DATABASE_URL=b pytest"),
            ("git push", "git -c core.sshCommand=x push"),
            ("git push host:a", "git push host:a --receive-pack=x"),
            ("git fetch --upload-pack=a", "git fetch --upload-pack=b"),
            ("pip install -r a.txt", "pip install -r b.txt -r a.txt"),
            ("pip install a", "pip install a --find-links=example.com"),
            ("kubectl run a --image=b", "kubectl run a --image=c"),
            ("sed '1e date' a", "sed '1e reboot' a"),
            ("awk -f a.awk", "awk -f b.awk"),
            ("shipit status", "shipit remove"),
            ("./deploy staging", "./deploy production"),
            ("/opt/test staging", "/opt/test production"),
            ("./a.py", "../a.py"),
            ("go run .", "go run example.com/a@latest"),
            ("npm run build", "npm run release"),
            ("curl example.com", "cat a > /dev/tcp/example.com/80"),
            ("bash deploy.sh staging", "bash deploy.sh production"),
            ("psql -d test -c 'insert into t values (1)'", "psql -d shop -c 'insert into t values (1)'"),
            ("sqlite3 a=b 'insert into t values (1)'", "sqlite3 a=c 'insert into t values (1)'"),
            ("psql host=a -c 'insert into t values (1)'", "psql host=b -c 'insert into t values (1)'"),
        ],
    );
}

#[test]
fn a_path_that_leaves_the_project_is_in_a_phrase_whatever_runs() {
    let pairs = [
        ("go build ./...", "go build -o ~/bin/a ./..."),
        ("go test ./...", "go test -coverprofile=/tmp/c.out ./..."),
        ("ruff format .", "ruff format ../other"),
        ("python3 a.py", "python3 a.py /etc/passwd"),
        ("./a.py", "./a.py ../other"),
        ("cargo build", "cargo build --target-dir /tmp/x"),
        ("python3 -m venv .venv", "python3 -m venv ~/venv"),
        ("npx prettier --write .", "npx prettier --write ../other"),
        ("kill 1234", "kill -9 -1"),
    ];
    assert_apart(shell, &pairs);
    assert!(covers(&shell("pytest"), &shell("pytest tests/a.py /home/you/app/b.py")));
    assert!(shell("openssl rsa -in links/k").reads.contains("/home/you/app/links/k"));
}

#[test]
fn a_word_cannot_spell_another_phrase() {
    assert_apart(
        shell,
        &[
            ("cargo test", "'cargo test'"),
            ("cargo test", "./cargo test"),
            ("./cargo test", "/tmp/x/cargo test"),
            ("cargo", "bash cargo"),
            ("make a b", "make 'a b'"),
            ("kubectl scale a -n web", "kubectl scale a in web"),
            ("make 'a b' 'c d'", "make 'a b\" \"c d'"),
            ("make -C a", "make -- -C a"),
            ("cd /srv && make a", "make a, in /srv"),
        ],
    );
    assert_eq!(shell("touch '/x, run y\n'").effects_by_gravity(), ["write \"/x, run y\n\""]);
    assert_apart(sql, &[("insert into a.b values (1)", r#"insert into "a.b" values (1)"#)]);
    assert_eq!(sql(r#"insert into "a b" values (1)"#).effects_by_gravity(), [r#"insert into "a b""#]);
}

#[test]
fn a_phrase_that_is_cut_equals_no_other() {
    let [first, second] = ["a", "b"].map(|end| format!("touch /{}{end}", "é".repeat(400)));
    assert_apart(shell, &[(&first, &second)]);
    assert!(shell(&first).effects.keys().all(|effect| effect.len() < 350));
    let longest = format!("/{}", "a".repeat(293));
    assert_eq!(shell(&format!("touch {longest}")).effects_by_gravity(), [format!("write {longest}")]);
}

#[test]
fn a_phrase_says_where_a_command_runs() {
    assert_apart(
        shell,
        &[
            ("./run.sh", "cd sub && ./run.sh"),
            ("python a.py", "cd .. && python a.py"),
            ("cargo test", "cd ../other && cargo test"),
            ("git commit", "git -C ~/other commit"),
            ("ssh host 'touch /etc/a'", "touch /etc/a"),
        ],
    );
    let from = |cwd| shell_with(json!("python a.py"), &[("cwd", cwd)]);
    assert!(!covers(&from("/a"), &from("/b")));
    assert_apart(|line| shell_with(json!(line), &[]), &[("python a.py", "cd /b && python a.py")]);
    assert_eq!(shell_with(json!("python a.py"), &[]).effects_by_gravity(), ["run python", "run python a.py"]);
}

#[test]
fn a_vague_phrase_covers_only_the_same_call() {
    let pairs = [
        ("f=/tmp/a; touch -- \"$f\"", "f=/etc/a; touch -- \"$f\""),
        ("f=a.py; python \"./$f\"", "f=b.py; python \"./$f\""),
        ("d=a; cd -- \"$d\" && cargo test", "d=/; cd -- \"$d\" && cargo test"),
        ("d=a; cd -- \"$d\" && echo > b", "d=/; cd -- \"$d\" && echo > b"),
        ("p=a; PATH=$p ls", "p=b; PATH=$p ls"),
        ("f=a; cat < \"$f\"", "f=/dev/tcp/a/1; cat < \"$f\""),
        ("bash <<EOF\nread a\n#b\nEOF", "bash <<EOF\nread a\n#c\nEOF"),
        ("shipit <<< status", "shipit <<< remove"),
        ("echo a | kubectl apply -f -", "echo b | kubectl apply -f -"),
        ("p=a; export PATH=$p", "p=b; export PATH=$p"),
        ("read PATH <<< a", "read PATH <<< b"),
        ("echo a | xargs shipit", "echo b | xargs shipit"),
        ("echo 1< a > /dev/stdout", "echo 1< b > /dev/stdout"),
    ];
    assert_apart(shell, &pairs);
    assert_apart(|line| shell_with(json!(line), &[]), &pairs);
    assert!(pairs.iter().all(|(line, _)| covers(&shell(line), &shell(line))));
    assert_apart(
        sql,
        &[("copy t to stdout", "copy t to program 'sh'"), ("grant select on t to a", "grant all on t to b")],
    );
}

#[test]
fn calls_that_are_alike_share_their_phrases() {
    for (approved, later) in [
        ("pytest -x tests/a.py", "cd tests && pytest -k foo b.py | tail"),
        ("python -m pytest -x a.py", "python3 -m pytest -q b.py"),
        ("python -c 1", "cd tests && python3 ../manage.py test -v 2"),
        ("python a.py", "python3 -m unittest -v b"),
        ("python a.py", "PYTHONPATH=.:$(pwd)/src:$PYTHONPATH pytest"),
        ("python a.py", "./tests/b.py c"),
        ("scripts/test a", "scripts/test -k b"),
        ("npm run test", "npm run test -- --watch=false a.test.ts"),
        ("go run .", "go run ./cmd/a -v b"),
        ("node -e 1", "node ~/app/a.js"),
        ("mvn test", "mvn -q test -Dtest=A"),
        ("./gradlew test --tests A", "./gradlew test --tests B"),
        ("cargo test", "RUST_BACKTRACE=1 cargo test -p app --lib"),
        ("python3 -c 'print(1)'", "python3 <<'EOF'\nprint(2)\nEOF"),
        ("python3 -c 'print(1)'", "python3 - <<EOF\nprint(2)\nEOF"),
        ("PYTHONPATH=$PYTHONPATH:$(pwd) pytest a", "PYTHONPATH=$PYTHONPATH:$(pwd) pytest b"),
        ("export PATH=$PATH:$PWD/bin && pytest a", "export PATH=$PATH:$PWD/bin && pytest b"),
        ("echo > a", "sed -i '' 's/new/old/' b view/a.py"),
    ] {
        assert_eq!(shell(approved).effects, shell(later).effects, "{later}");
    }
}

#[test]
fn a_secret_that_is_set_is_in_no_phrase() {
    for line in ["PGPASSWORD=hush psql -l", "psql postgres://a:hush@b/c -c 'insert into t values (1)'"] {
        let found = shell(line);
        assert!(!format!("{:?} {}", found.effects, found.cause).contains("hush"), "{line}");
    }
}

#[test]
fn a_list_of_scripts_is_read_as_each_of_them() {
    let kind = |value| shell_with(value, &IN_THE_PROJECT).kind;
    assert_eq!(kind(json!(["ls", "git status | head"])), Kind::Read);
    assert_eq!(kind(json!(["ls #", "rm -rf /srv"])), Kind::Destructive);
    assert_eq!(kind(json!(["cd /", "rm -r etc"])), Kind::Destructive);
    assert_eq!(kind(json!(format!("echo {}", "a".repeat(LONGEST - 5)))), Kind::Read);
    let half = format!("echo {}", "a".repeat(LONGEST / 2));
    for value in [json!([]), json!(["ls", 1]), json!(null), json!([half, half]), json!(vec![""; 4097])] {
        assert_eq!(kind(value), Kind::Opaque);
    }
}

#[test]
fn arguments_that_a_tool_may_read_otherwise_are_opaque() {
    let argv = ContentArguments { argv: Some(Argv { argument: "it".into(), program: None }), ..Default::default() };
    let reads = ContentArguments { reads: vec!["it".into()], ..Default::default() };
    let urls = ContentArguments { urls: vec!["it".into()], ..Default::default() };
    let sql = Some(Sql { argument: "it".into(), dialect: Dialect::Sqlite });
    for (arguments, plain, odd) in [
        (
            ContentArguments { sql, ..Default::default() },
            json!("select 'a'"),
            vec![json!(["select 1"]), json!("select 'a\0'")],
        ),
        (argv.clone(), json!("ls 'a $b' c"), vec![json!("ls $a"), json!("ls #a"), json!("ls\t#a")]),
        (
            argv,
            json!(["echo", "a".repeat(LONGEST - 4)]),
            vec![json!([]), json!(["ls", "a\0"]), json!(["echo", "a".repeat(LONGEST)]), json!("ls | wc")],
        ),
        (reads, json!("a"), vec![json!(null), json!("a\0"), json!("file:///a"), json!("a".repeat(4097))]),
        (urls, json!("https://a.example"), vec![json!("ftp://a.example"), json!("https://a.example\\@b.example")]),
    ] {
        assert!(!read(arguments.clone(), plain, &[]).opaque);
        odd.into_iter().for_each(|value| assert!(read(arguments.clone(), value.clone(), &[]).opaque, "{value}"));
    }
}

#[test]
fn a_call_with_too_much_to_keep_is_opaque() {
    let writes = ContentArguments { writes: vec!["it".into()], ..Default::default() };
    let paths = |count| json!((0..count).map(|at| format!("/{at}{}", "a".repeat(4000))).collect::<Vec<_>>());
    assert!(!read(writes.clone(), paths(100), &[]).opaque);
    assert!(read(writes, paths(300), &[]).opaque);
}

#[test]
fn a_path_is_resolved_as_far_as_the_labels_allow() {
    let reads = ContentArguments { reads: vec!["it".into()], ..Default::default() };
    let longest = "a".repeat(4096);
    for (labels, path, expected) in [
        (&IN_THE_PROJECT[..], "~", "/home/you"),
        (&IN_THE_PROJECT, "~root/../a", "~root/../a"),
        (&IN_THE_PROJECT, "/../../etc", "/etc"),
        (&[], "../../a/./b/..", "../../a"),
        (&[], "a/..", "."),
        (&[], &longest, &longest),
    ] {
        assert_eq!(Vec::from_iter(read(reads.clone(), json!(path), labels).reads), [expected]);
    }
}

#[test]
fn a_host_is_given_each_absolute_path_and_pattern_to_resolve() {
    let paths = |content: Content| {
        Vec::from_iter(content.paths.into_iter().map(|used| used.path + if used.is_pattern { " pattern" } else { "" }))
    };
    for (line, expected) in [
        ("cat ../a", &["/home/you/app/../a"][..]),
        ("find . -name '*.pyc' -delete", &["/home/you/app/./*.pyc pattern", "/home/you/app/."]),
        ("cat /{a,b}* /{1..3}", &["/b* pattern", "/a* pattern", "/* pattern"]),
        ("cat \"$PWD/a\" \"$PWD/$b\"", &["/home/you/app/./a pattern"]),
    ] {
        assert_eq!(paths(shell(line)), expected);
    }
    assert_eq!(paths(shell_with(json!("cat a /b"), &[])), ["/b"]);
    let access = |line| shell(line).paths[0].access;
    assert_eq!(["ls", "rg a", "grep -r a"].map(access), [PathAccess::Read, PathAccess::Search, PathAccess::SearchAll]);
}

#[test]
fn a_host_is_named_only_where_every_parser_would_find_the_same() {
    let urls = ContentArguments { urls: vec!["it".into()], ..Default::default() };
    for url in ["https://a@b@c.example", "https://a b@c.example", "https://a\u{1}@c.example"] {
        assert!(read(urls.clone(), json!(url), &[]).opaque, "{url}");
    }
    for (address, host) in [("a:b@c.example", "c.example"), ("http://[::1]", "[::1]"), ("c.example:80/a", "c.example")]
    {
        assert_eq!(Vec::from_iter(shell(&format!("curl '{address}'")).hosts), [host]);
    }
}

static EXAMPLES: LazyLock<Vec<String>> = LazyLock::new(examples);

#[test]
fn every_example_that_is_no_read_has_a_phrase_of_its_kind() {
    for line in EXAMPLES.iter() {
        let found = shell(line);
        assert_eq!(found.effects.values().max().copied().unwrap_or(Kind::Read), found.kind, "{line}");
        assert!(!found.effects.contains_key(""), "{line}");
    }
}

/// The phrase that ties a vague call to its text is without its digest.
fn phrases(content: &Content) -> BTreeSet<&str> {
    content.effects.keys().map(|effect| if effect.starts_with("do what only") { "vague" } else { effect }).collect()
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn joining_commands_loses_no_phrase(first: Index, second: Index) {
        let first = first.get(&EXAMPLES);
        let second = second.get(&EXAMPLES);
        // A here-document has to end its line, and what follows a `cd` runs elsewhere.
        prop_assume!(!first.contains('\n') && !first.contains("cd") && !first.contains("pushd"));
        let parts = [shell(first), shell(second)];
        let joined = shell(&format!("{first} && {second}"));
        for part in &parts {
            prop_assert!(joined.kind >= part.kind.min(Kind::Opaque), "{first} && {second}");
            prop_assert!(joined.opaque || phrases(&joined).is_superset(&phrases(part)), "{first} && {second}");
        }
    }
}
